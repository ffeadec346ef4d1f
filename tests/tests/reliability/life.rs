//! `fork`, `dlclose`, dying threads and exit.

use cufaultinj_tests::*;

use crate::BORROW;

/// Uses everything that the library keeps for a thread.
fn elaborate_rule() -> Value {
    json!({"name": "it", "call": "@alloc", "thread": "*", "caller": "*", "device": 0, "burst": 2})
}

#[test]
fn a_forked_child_finds_no_lock_taken() {
    standin_only!();
    let rule = json!({"call": ["@alloc", "cudaGetDeviceCount"], "code": 2});
    let config = json!({"dynamic": true, "eventsPath": "/dev/null", "rules": [rule]});
    let mut steps = Steps::of(Scenario::new("steps").config(config));
    let set_rule = r#"set_rule {"name": "churn", "call": "@sync", "percent": 0}"#;
    steps.expect(BORROW, 2).ok(format!("background 2 {BORROW}"));
    steps.ok(format!("background 1 {set_rule}"));
    steps.expect("repeat 50 fork device_count", vec![2; 50]);
    steps.expect(format!("repeat 50 fork {set_rule}"), vec![0; 50]);
    steps.finish();
}

#[test]
fn a_child_forked_during_a_stack_walk_can_load_libraries_and_walk_its_own() {
    standin_only!();
    let mut steps = Steps::of(Scenario::new("steps"));
    steps.set_rule(json!({"call": "cudaGetDeviceCount", "code": 2, "caller": "libcaller.so"}));
    steps.ok("device_count").ok("background 3 device_count");
    steps.expect("repeat 100 fork from_library device_count", vec![2; 100]);
    steps.finish();
}

#[test]
fn a_child_forked_during_a_booking_can_read_the_memory_limit() {
    standin_only!();
    let mut steps = Steps::of(Scenario::new("steps"));
    steps.api("set_memory_limit 1GiB");
    steps.ok(BORROW).ok("background 3 memory_info");
    steps.expect("repeat 100 fork status", vec![0; 100]);
    steps.finish();
}

#[test]
fn a_thread_that_is_cancelled_during_a_fault_ends_its_call_first() {
    standin_only!();
    let mut steps = Steps::with_rule(json!({"call": "@alloc", "fault": "delay", "millis": 500}));
    steps.ok(format!("start {BORROW}"));
    eventually("the delay", || steps.api("count it")["injected"] == 1);
    steps.ok("cancel").ok("join");
    steps.finish();
}

#[test]
fn a_child_forked_before_cuda_starts_is_faulted_under_its_own_pid() {
    let rules = json!([{"name": "it", "call": "@alloc"}, {"name": "idle", "call": "@launch"}]);
    let mut steps = Steps::of(Scenario::new("steps").rules(rules));
    steps
        .expect(format!("fork {BORROW}"), 2)
        .expect(BORROW, 2)
        .expect_count("it", 1, 1);
    let (parent, events) = (steps.pid(), steps.finish().events());
    assert!(
        events[0]["pid"] != parent && events[1]["pid"] == parent,
        "{events:?}"
    );
}

#[test]
fn a_forked_child_has_its_own_events_file_and_leaves_the_report_to_its_parent() {
    standin_only!();
    let rules = json!([{"call": "cudaGetDeviceCount", "code": 100}, {"call": "@launch"}]);
    let config = json!({"eventsPath": "%p.jsonl", "rules": rules});
    let mut steps = Steps::of(Scenario::new("steps").config(config));
    steps
        .expect("device_count", 100)
        .expect("fork device_count", 100);
    let outcome = steps.finish();
    assert_eq!(
        outcome.stderr.matches("never fired").count(),
        1,
        "{outcome:#?}"
    );
    let files = std::fs::read_dir(outcome.folder())
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let logs = files.filter(|file| file.extension().is_some_and(|it| it == "jsonl"));
    assert_eq!(
        logs.map(|file| read_events(&file).len())
            .collect::<Vec<_>>(),
        [1, 1]
    );
}

#[test]
fn rules_outlive_dlclose() {
    let mut steps = Steps::with_rule(json!({"call": "@alloc"}));
    steps
        .ok("unload")
        .expect(BORROW, 2)
        .expect(format!("on_thread other {BORROW}"), 2);
    steps
        .ok(format!("load {}", library().display()))
        .expect_count("it", 2, 2);
    steps.ok("unload");
    steps.finish();
}

#[test]
fn calls_from_exit_handlers_are_faulted_and_counted() {
    standin_only!();
    // Registered before the library is loaded, so it runs after any handler of the library.
    let scenario = Scenario::new("steps")
        .arg(format!("at_exit {BORROW}"))
        .arg("free_null");
    let outcome = scenario
        .rules(json!([elaborate_rule()]))
        .run()
        .expect_success();
    assert_eq!(outcome.stdout, "0\n0\n2\n");
    assert_eq!(outcome.events().len(), 1);
    assert!(!outcome.stderr.contains("never fired"), "{outcome:#?}");
}

#[test]
fn the_api_works_from_exit_handlers() {
    standin_only!();
    let mut steps = Steps::of(Scenario::new("steps"));
    steps.ok(r#"at_exit set_rule {"name": "late", "call": "@alloc", "percent": 50}"#);
    steps.set_rule(elaborate_rule()).expect(BORROW, 2);
    let outcome = steps.finish().expect_stderr("\"late\" never fired");
    assert!(outcome.stdout.starts_with("{\"ok\""), "{outcome:#?}");
}

#[test]
fn calls_from_dying_threads_are_faulted() {
    standin_only!();
    let mut steps = Steps::with_rule(elaborate_rule());
    steps.expect(format!("repeat 20 on_dying_thread {BORROW}"), vec![2; 20]);
    steps.expect_count("it", 40, 40);
    steps.finish();
}

#[test]
fn threads_that_come_and_go_leave_no_memory_behind() {
    standin_only!();
    let mut steps = Steps::with_rule(elaborate_rule());
    let mut resident_after = |threads: usize| {
        steps.expect(
            format!("repeat {threads} on_dying_thread {BORROW}"),
            vec![2; threads],
        );
        steps.answer("resident_kib").as_i64().unwrap()
    };
    let (warm, end) = (resident_after(1000), resident_after(10_000));
    assert!(end - warm < 1024, "from {warm} KiB to {end} KiB");
}

#[test]
fn the_process_exits_while_other_threads_are_in_callbacks() {
    standin_only!();
    let rules = json!([
        {"name": "sleeper", "call": "@sync", "fault": "delay", "millis": 600_000},
        {"name": "it", "call": "@alloc", "percent": 50, "caller": "*"},
    ]);
    for _ in 0..10 {
        let config = json!({"dynamic": true, "eventsPath": "events.jsonl", "rules": rules});
        let mut steps = Steps::of(Scenario::new("steps").config(config));
        steps
            .ok("background 1 sync")
            .ok(format!("background 4 {BORROW}"));
        for rule in ["count sleeper", "count it"] {
            eventually("a fault", || steps.api(rule)["injected"] != 0);
        }
        assert!(!steps.finish().events().is_empty());
    }
}

#[test]
fn a_call_keeps_its_code_when_its_rule_goes_while_it_waits() {
    standin_only!();
    let mut steps = Steps::ready();
    for call in ["@sync", "cudaDeviceSynchronize"] {
        steps
            .set_rule(json!({"call": call, "code": 999}))
            .ok("hold 60000")
            .ok("start sync");
        eventually("the match", || steps.api("count it")["injected"] == 1);
        steps.api("clear_rules");
        steps.ok("let_go").expect("join", 999).ok("sync");
        let subscribe = format!("subscribe {}", scenario_library("libcupti.so.13").display());
        eventually("the subscription's end", || steps.answer(&subscribe) == 0);
        steps.ok("unsubscribe");
    }
    steps.finish();
}
