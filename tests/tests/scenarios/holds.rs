//! `delay` and `stall`: what they hold, and what lets it go.

use std::time::{Duration, Instant};

use cufaultinj_tests::*;

use crate::BORROW;

const NOT_READY: i32 = 600;
/// Past PyTorch's time-out for NCCL, and the scenario's.
const AN_HOUR: Option<u64> = Some(3_600_000);

fn holding(fault: &str, call: &str, millis: Option<u64>) -> Value {
    let mut rule = json!({"name": "it", "call": call, "fault": fault, "times": 1});
    millis.inspect(|&millis| rule["millis"] = millis.into());
    rule
}

/// The kernel has been loaded, which may wait for the device.
fn stalling(call: &str, millis: Option<u64>) -> Steps {
    let mut steps = Steps::ready();
    steps.ok("launch chevrons").ok("sync");
    steps.set_rule(holding("stall", call, millis));
    steps
}

fn expect_held(steps: &mut Steps) {
    std::thread::sleep(Duration::from_millis(100));
    steps.expect("query_stream", NOT_READY).expect("total", 1);
}

#[test]
fn a_stalled_stream_goes_on_after_millis() {
    let (mut steps, start) = (stalling("cudaLaunchKernel", Some(300)), Instant::now());
    steps.ok("launch chevrons").ok("sync_stream");
    assert!(start.elapsed() >= Duration::from_millis(300));
    steps.expect("total", 2);
    steps.finish();
}

#[test]
fn a_stalls_time_counts_from_when_the_stream_gets_there() {
    let mut steps = stalling("cudaLaunchKernel", Some(300));
    steps.ok("hold 60000").ok("launch chevrons");
    std::thread::sleep(Duration::from_millis(300));
    let start = Instant::now();
    steps.ok("let_go").ok("sync_stream");
    assert!(start.elapsed() >= Duration::from_millis(300));
    steps.finish();
}

#[test]
fn a_stall_holds_neither_the_caller_nor_other_streams_nor_host_functions_nor_the_exit() {
    for (stream, millis) in [("create_stream", AN_HOUR), ("sync_stream", None)] {
        let mut steps = stalling("@launch", millis);
        steps.ok(stream).ok("launch chevrons");
        expect_held(&mut steps);
        steps.ok("create_stream").ok("hold 1").ok("launch chevrons");
        steps.ok("sync_stream").expect("total", 2);
        steps.finish();
    }
}

#[test]
fn a_stall_ends_with_its_rule_and_not_with_its_budget_or_another_rule() {
    let replace = format!("set_rule {}", json!({"name": "it", "call": "@map"}));
    let ends = [
        ("remove_rule it", None),
        ("reset", AN_HOUR),
        (&replace, None),
    ];
    for (end, millis) in ends {
        let mut steps = stalling("@launch", millis);
        steps.ok("launch chevrons").ok("launch chevrons");
        steps.set_rule(json!({"name": "other", "call": "@map"}));
        steps.api("remove_rule other");
        expect_held(&mut steps);
        steps.api(end);
        steps.ok("sync_stream").expect("total", 3);
        steps.finish();
    }
}

#[test]
fn a_gate_that_has_been_open_holds_again_also_after_a_reset_of_the_device() {
    let mut steps = Steps::of(Scenario::new("steps"));
    for reset in [false, true, false] {
        steps
            .ok("sync")
            .set_rule(holding("stall", "cuLaunchHostFunc", None));
        steps.ok("hold 1");
        std::thread::sleep(Duration::from_millis(100));
        steps.expect("query_stream", NOT_READY).api("clear_rules");
        steps.ok("sync");
        if reset {
            steps.ok("reset_device");
        }
    }
    steps.finish();
}

#[test]
fn a_forked_child_that_exits_leaves_its_parents_stall_alone() {
    standin_only!();
    let mut steps = stalling("@launch", None);
    steps.ok("launch chevrons").ok("fork let_go");
    expect_held(&mut steps);
    steps.api("clear_rules");
    steps.ok("sync_stream").expect("total", 2);
    steps.finish();
}

#[test]
fn stall_does_not_match_inside_a_capture() {
    let mut steps = stalling("@launch", None);
    steps.ok("begin_capture").ok("launch chevrons");
    steps.ok("end_capture").expect_count("it", 0, 0);
    steps.api("clear_rules");
    steps.ok("launch graph").ok("sync").expect("total", 2);
}

#[test]
fn a_delay_ends_with_its_rule() {
    for (call, millis) in [("@launch", None), ("cudaLaunchKernel", AN_HOUR)] {
        let mut steps = Steps::with_rule(holding("delay", call, millis));
        steps.ok("start launch chevrons");
        eventually("the delay", || steps.api("count it")["injected"] == 1);
        std::thread::sleep(Duration::from_millis(100));
        steps.ok("sync").expect("total", 0).api("remove_rule it");
        steps.ok("join").ok("sync").expect("total", 1);
        steps.finish();
    }
}

#[test]
fn a_delay_ends_when_the_config_is_saved_without_its_rule() {
    let config = |rules| json!({"dynamic": true, "rules": rules});
    let scenario = Scenario::new("steps").config(config(json!([holding("delay", "@alloc", None)])));
    let mut steps = Steps::of(scenario);
    steps.ok("device_count").ok(format!("start {BORROW}"));
    eventually("the delay", || steps.api("count it")["injected"] == 1);
    std::fs::write(steps.path("faults.json"), config(json!([])).to_string()).unwrap();
    steps.ok("join");
    steps.finish();
}
