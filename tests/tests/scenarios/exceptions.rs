//! Real GPU exceptions. On a GPU this file raises eleven, and no other file raises any.

use cufaultinj_tests::*;

use crate::BORROW;

fn expect_dead(steps: &mut Steps, code: i32) {
    steps.expect("sync", code).expect("last_error", code);
    steps.expect("free_null", code).expect(BORROW, code);
}

fn kills_the_context(fault: &str, call: &str, code: i32) {
    let mut steps = Steps::with_rule(json!({"call": call, "fault": fault, "skip": 1}));
    steps
        .ok("launch chevrons")
        .ok("sync")
        .expect("launch chevrons", code);
    expect_dead(&mut steps, code);
    steps.expect("total", 1).expect_count("it", 2, 1);
    let event = steps.last_event();
    assert_eq!(
        (&event["fault"], &event["code"]),
        (&json!(fault), &json!(code))
    );
    steps.api("clear_rules");
    expect_dead(&mut steps, code);
    steps.finish();
}

#[test]
fn trap_gives_719() {
    kills_the_context("trap", "@launch", 719);
}

#[test]
fn assert_gives_710() {
    kills_the_context("assert", "cudaLaunchKernel", 710);
}

#[test]
fn illegal_address_gives_700() {
    kills_the_context("illegalAddress", "cuLaunchKernel", 700);
}

#[test]
fn misaligned_address_gives_716() {
    kills_the_context("misalignedAddress", "@launch", 716);
}

#[test]
fn with_when_after_the_next_call_sees_it() {
    let mut steps =
        Steps::with_rule(json!({"call": "cudaMalloc", "fault": "trap", "when": "after"}));
    steps.ok("alloc plain 256");
    expect_dead(&mut steps, 719);
    steps.finish();
}

#[test]
fn the_first_call_of_a_program_can_raise_one() {
    let rule = json!({"call": "cudaMalloc", "fault": "illegalAddress"});
    let outcome = Scenario::new("steps")
        .rules(json!([rule]))
        .args([BORROW, "sync"])
        .run();
    assert_eq!(outcome.stdout, "700\n700\n", "{outcome:#?}");
    assert_eq!(outcome.events().len(), 1);
}

#[test]
fn it_works_during_a_capture() {
    let mut steps = Steps::with_rule(json!({"call": "@launch", "fault": "trap"}));
    steps
        .ok("create_stream")
        .ok("begin_capture")
        .expect("launch chevrons", 719);
    steps.expect_count("it", 1, 1);
    steps.finish();
}

#[test]
fn only_the_one_that_took_effect_is_counted() {
    let mut steps = Steps::with_rule(json!({"call": "@sync", "fault": "trap", "times": 50}));
    steps.expect("threads 8 4 sync", 32);
    assert_eq!(steps.api("counts")["injected"], 1);
    steps.finish();
}

#[test]
fn a_call_with_no_context_leaves_the_budget_to_a_later_one() {
    let rule = json!({"name": "it", "call": "cudaGetDeviceCount", "fault": "trap"});
    let mut steps = Steps::of(Scenario::new("steps").rules(json!([rule])));
    steps.ok("device_count").expect_count("it", 1, 0);
    steps
        .ok("free_null")
        .expect("device_count", 719)
        .expect_count("it", 2, 1);
    steps.finish();
}

#[test]
fn nvidias_injection_types_come_after_the_call() {
    for (injection_type, code) in [(0, 719), (1, 710)] {
        let entry =
            json!({"percent": 100, "injectionType": injection_type, "interceptionCount": 1});
        let config = json!({"cudaRuntimeFaults": {"cudaMalloc": entry}});
        let scenario = Scenario::new("steps").config(config);
        let outcome = scenario
            .args(["alloc plain 256", "sync"])
            .run()
            .expect_success();
        assert_eq!(outcome.stdout, format!("0\n{code}\n"));
    }
}

#[test]
fn they_are_refused_where_an_mps_daemon_listens() {
    standin_only!();
    let scenario = Scenario::new("steps")
        .file("control", "")
        .env("CUDA_MPS_PIPE_DIRECTORY", ".");
    let mut steps = Steps::of(scenario);
    let message = steps.api_error(r#"set_rule {"call": "@alloc", "fault": "trap"}"#, "state");
    assert!(message.contains("MPS"), "{message}");
    steps.ok(BORROW);
}

#[test]
fn they_are_not_raised_on_a_device_under_mps() {
    standin_only!();
    let scenario = Scenario::new("steps").env("STANDIN_MPS", "1");
    let scenario = scenario.rules(json!([{"call": "@alloc", "fault": "trap"}]));
    let outcome = scenario.args([BORROW, "sync"]).run().expect_stderr("MPS");
    assert_eq!(outcome.stdout, "0\n0\n");
    outcome.expect_stderr("never fired");
}
