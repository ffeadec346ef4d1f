//! `sticky`, `delay` and `kill`.

use std::os::unix::process::ExitStatusExt;

use cufaultinj_tests::*;

use crate::BORROW;

#[test]
fn a_sticky_error_looks_fatal_until_its_rule_is_removed() {
    let mut steps = Steps::ready();
    steps
        .ok("create_event")
        .ok("fill pinned 1")
        .ok("fill device 2");
    let cases = [("@alloc", 214), ("cudaMalloc", 700), ("cuMemAlloc_v2", 719)];
    for (total, (call, code)) in (1..).zip(cases) {
        steps.set_rule(json!({"call": call, "fault": "sticky", "code": code, "skip": 1}));
        steps.ok(BORROW).ok("sync").expect(BORROW, code);
        // Reading the last error clears it, in a dead context too.
        steps.expect("last_error", code).ok("last_error");
        // With that, the first two are cuDF's test for a fatal error.
        for step in [
            "free_null",
            "sync",
            "peek_error",
            "launch chevrons",
            "copy sync pinned device",
            "memset device 3",
            "create_stream",
            "record_event",
            "query_stream",
            "memory_info",
            "begin_capture",
            "borrow driver 256",
            "on_thread other sync",
        ] {
            steps.expect(step, code);
        }
        assert_eq!(steps.api("count it")["injected"], 1);

        steps.api("remove_rule it");
        steps.answer("last_error");
        steps
            .ok(BORROW)
            .ok("launch chevrons")
            .ok("sync")
            .expect("total", total);
        steps.expect("differences device 2", json!([]));
    }
    steps.finish();
}

#[test]
fn a_sticky_error_that_starts_in_the_runtime_is_its_last_error() {
    let mut steps = Steps::with_rule(json!({"call": "cudaGetDeviceCount", "fault": "sticky"}));
    steps.expect("device_count", 214).expect("peek_error", 214);
    steps.expect("last_error", 214).ok("last_error");
    steps.finish();
}

#[test]
fn a_wait_fails_for_good_unless_the_rule_says_how() {
    let mut steps = Steps::with_rule(json!({"call": "@sync", "times": 1}));
    steps.expect("sync", 719).expect(BORROW, 719);
    for (key, value) in [("fault", json!("error")), ("code", json!(719))] {
        steps.set_rule(json!({"call": "@sync", "times": 1, key: value}));
        steps.expect("sync", 719).ok(BORROW).ok("sync");
    }
    steps.finish();
}

#[test]
fn a_sticky_error_is_ecc_by_default() {
    let mut steps = Steps::with_rule(json!({"call": "@launch", "fault": "sticky"}));
    steps
        .expect("launch chevrons", 214)
        .expect("sync", 214)
        .expect("total", 0);
    // A call for no bytes succeeds, with no memory.
    steps.expect("alloc plain 0", -1).expect(BORROW, 214);
    steps.finish();
}

#[test]
fn a_sticky_error_counts_once() {
    let mut steps = Steps::ready();
    for _ in 0..20 {
        steps.set_rule(json!({"call": "@sync", "fault": "sticky"}));
        steps.expect("threads 8 4 sync", 32);
        assert_eq!(steps.api("count it")["injected"], 1);
    }
    // A call that needs no device is failed only if it is the one that is hit.
    steps.set_rule(json!({"call": "cudaGetDeviceCount", "fault": "sticky"}));
    assert_eq!(steps.failures(3, "device_count"), [1]);
    steps.expect("sync", 214).expect_count("it", 3, 1);
    steps.finish();
}

#[test]
fn delay_makes_the_caller_wait_and_the_call_succeed() {
    let mut steps = Steps::ready();
    for (total, call) in (1..).zip(["@launch", "cudaLaunchKernel"]) {
        steps.set_rule(json!({"call": call, "fault": "delay", "millis": 200}));
        let timed = steps.answer("timed launch chevrons");
        assert!(timed[0] == 0 && timed[1].as_u64() >= Some(200), "{timed}");
        steps
            .ok("sync")
            .expect("total", total)
            .expect_count("it", 1, 1);
    }
    steps.finish();
}

#[test]
fn kill_leaves_its_event_behind() {
    let scenario =
        Scenario::new("steps").rules(json!([{"call": "@alloc", "fault": "kill", "skip": 1}]));
    let outcome = scenario.args([BORROW; 3]).run();
    assert_eq!(outcome.status.signal(), Some(libc::SIGKILL), "{outcome:#?}");
    assert_eq!(outcome.stdout, "0\n");
    let events = outcome.events();
    assert!(
        events.len() == 1 && events[0]["fault"] == "kill" && events[0]["n"] == 2,
        "{events:?}"
    );
}
