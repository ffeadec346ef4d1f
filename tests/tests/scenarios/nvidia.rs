//! The config format of NVIDIA's tool, and the faults of that tool. Its leaks are in
//! `allocations`, the launches that it lets run in `errors`, its inexact counts in `triggers`, its
//! missed saves in `reload`, and its silence about misspelt names in `bad_input`.

use std::time::{Duration, Instant};

use cufaultinj_tests::*;

use crate::BORROW;

fn returning(code: i32) -> Value {
    json!({"percent": 100, "injectionType": 2, "substituteReturnCode": code})
}

/// Loads the config once CUDA has started.
fn with_config(config: Value) -> Steps {
    let scenario = Scenario::new("steps").file("nvidia.json", config.to_string());
    let mut steps = Steps::of(scenario).prepared();
    steps.api("load_config nvidia.json");
    steps
}

#[test]
fn interception_count_is_a_budget() {
    let entry = json!({"percent": 100, "substituteReturnCode": 2, "interceptionCount": 2});
    let config = json!({"logLevel": 1, "cudaDriverFaults": {"cuMemAlloc_v2": entry}});
    let mut steps = Steps::of(Scenario::new("steps").config(config));
    assert_eq!(steps.failures(4, BORROW), [1, 2]);
    steps.expect_count("cudaDriverFaults.cuMemAlloc_v2", 4, 2);
    steps.finish();
}

#[test]
fn the_id_wins_over_the_name_and_the_name_over_the_star() {
    let mut steps = with_config(json!({"cudaRuntimeFaults": {
        "*": returning(999),
        "cudaMalloc": returning(214),
        "cudaMallocAsync": returning(214),
        "20": returning(2),
    }}));
    steps
        .expect(BORROW, 2)
        .expect("borrow async 256", 214)
        .expect("sync", 999);
    steps.finish();
}

#[test]
fn percent_zero_shields_a_function_from_the_star() {
    let entries = json!({"*": returning(999), "cudaMalloc": {"percent": 0}});
    let mut steps = with_config(json!({"cudaRuntimeFaults": entries}));
    steps.ok("alloc plain 256").expect("sync", 999);
    let outcome = steps.finish();
    assert!(!outcome.stderr.contains("never fired"), "{outcome:#?}");
}

#[test]
fn id_214_is_the_launch_with_per_thread_streams() {
    let mut steps = with_config(json!({"cudaRuntimeFaults": {"214": returning(701)}}));
    steps
        .expect("launch chevrons", 701)
        .ok("sync")
        .expect("total", 0);
    steps.finish();
}

#[test]
fn an_entry_without_percent_never_fires_and_is_reported() {
    let config = json!({"cudaRuntimeFaults": {"cudaMalloc": {"substituteReturnCode": 2}}});
    let outcome = Scenario::new("steps").config(config).arg(BORROW).run();
    assert_eq!(outcome.stdout, "0\n");
    outcome.expect_stderr("\"cudaRuntimeFaults.cudaMalloc\" never fired");
}

#[test]
fn a_graph_launch_survives_a_runtime_rule() {
    let entries = json!({"*": {"percent": 0}, "cudaMalloc": returning(2)});
    let mut steps = with_config(json!({"cudaRuntimeFaults": entries}));
    steps
        .ok("begin_capture")
        .ok("launch chevrons")
        .ok("end_capture");
    steps
        .ok("launch graph")
        .ok("sync")
        .expect("total", 1)
        .expect(BORROW, 2);
    steps.finish();
}

#[test]
fn cuda_get_error_name_survives_the_star() {
    let mut steps = with_config(json!({"cudaRuntimeFaults": {"*": returning(999)}}));
    steps
        .expect("get_device", 999)
        .expect("error_name 2", "cudaErrorMemoryAllocation");
    steps.finish();
}

#[test]
fn a_dynamic_config_does_not_hold_up_the_exit() {
    // NVIDIA's tool waits for almost five seconds every time. A busy machine gets three tries.
    let exits_at_once = |_| {
        let config = json!({"dynamic": true, "cudaRuntimeFaults": {"cudaMalloc": returning(2)}});
        let mut steps = Steps::without_api(Scenario::new("steps").config(config));
        steps.expect(BORROW, 2);
        let start = Instant::now();
        steps.finish();
        start.elapsed() < Duration::from_secs(4)
    };
    assert!((0..3).any(exits_at_once));
}
