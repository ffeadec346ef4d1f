//! Rules on a library's calls.

use cufaultinj_tests::*;

use crate::{GEMM, steps, with_rule};

#[test]
fn a_failed_call_returns_its_librarys_status_and_does_nothing() {
    standin_only!();
    for (call, step, name, code) in [
        ("@blas", GEMM, "cublasSgemm_v2", 13),
        ("cublasSgemm", GEMM, "cublasSgemm_v2", 13),
        ("cublasLt*", GEMM, "cublasLtMatmul", 13),
        ("@dnn", "dnn_execute", "cudnnBackendExecute", 5000),
    ] {
        let mut steps = with_rule(json!({"call": call, "times": 1}));
        steps.expect(step, code).expect("result", 0);
        steps.ok("last_error").ok(step).expect("result", 1);
        let event = steps.expect_count("it", 2, 1).last_event();
        let seen = json!([event["call"], event["code"], event["device"]]);
        assert_eq!(seen, json!([name, code, 0]));
        steps.finish();
    }
}

#[test]
fn a_library_that_is_loaded_after_the_rule_is_reached() {
    standin_only!();
    let mut steps = steps();
    steps.set_rule(json!({"call": ["@blas", "@dnn"], "times": 2}));
    steps.expect("blas_create", 3).expect("dnn_create", 4000);
    steps.ok("dnn_create").expect_count("it", 3, 2);
    steps.finish();
}

#[test]
fn a_call_made_inside_another_counts_once_under_one_rule() {
    standin_only!();
    let mut steps = with_rule(json!({"call": "@dnn", "percent": 0}));
    let others = [
        ("blas", json!({"call": "@blas"}), 2),
        ("both", json!({"call": ["@dnn", "@blas"]}), 2),
        ("driver", json!({"call": "cuLaunchHostFunc"}), 2),
        ("all", json!({"call": ["@dnn", "cuLaunchHostFunc"]}), 2),
        ("own", json!({"call": "@blas", "except": "@dnn"}), 1),
        ("bare", json!({"call": "driver:cuL*", "except": "@blas"}), 0),
    ];
    for (name, mut rule, _) in others.clone() {
        (rule["name"], rule["percent"]) = (name.into(), 0.into());
        steps.set_rule(rule);
    }
    steps.ok("dnn_execute").ok(GEMM).expect_count("it", 1, 0);
    for (name, _, matched) in others {
        steps.expect_count(name, matched, 0);
    }
    steps.finish();
}

#[test]
fn only_a_glob_with_its_prefix_reaches_a_library() {
    standin_only!();
    for (glob, matched) in [("*", 0), ("cu*", 0), ("cud*", 0), ("cudnn*", 1)] {
        let mut steps = with_rule(json!({"call": glob, "percent": 0}));
        steps.ok("dnn_stream").expect_count("it", matched, 0);
        steps.finish();
    }
}

#[test]
fn a_glob_covers_a_function_that_has_only_later_forms() {
    standin_only!();
    let mut steps = with_rule(json!({"call": "cublas?gemm"}));
    steps.expect(GEMM, 13).expect_count("it", 1, 1);
    steps.finish();
}

#[test]
fn a_number_is_read_in_the_library_of_the_call() {
    standin_only!();
    let mut steps = with_rule(json!({"call": "@blas", "code": 3}));
    let event = steps.expect(GEMM, 3).last_event();
    assert_eq!(event["spec"]["code"], "CUBLAS_STATUS_ALLOC_FAILED");
    for (rule, why) in [
        (json!({"call": "@blas", "code": 2}), "no cuBLAS error"),
        (json!({"call": ["@blas", "@alloc"], "code": 3}), "own codes"),
        (json!({"call": "@dnn", "code": "ncclRemoteError"}), "NCCL"),
        (json!({"call": "@nvml", "device": 0}), "work on a device"),
        (json!({"call": "cudnnGetVersion"}), "return a status"),
    ] {
        let message = steps.api_error(format!("set_rule {rule}"), "invalid");
        assert!(message.contains(why), "{message}");
    }
    steps.finish();
}

#[test]
fn every_argument_and_the_whole_result_pass_through() {
    standin_only!();
    let rule = json!({"call": "cudnnNormalizationBackward", "skip": 1, "when": "after"});
    let mut steps = with_rule(rule);
    steps.expect("dnn_normalize", json!([0, 1354.5]));
    steps.expect("dnn_normalize", json!([5000, 1354.5]));
    steps.set_rule(json!({"call": "cudnnGetVersion", "fault": "delay", "millis": 1}));
    steps.expect("dnn_version", 9u64 << 40);
    steps.expect_count("it", 1, 1);
    steps.finish();
}

#[test]
fn a_products_size_is_that_of_its_output() {
    standin_only!();
    for call in ["cublasSgemm", "cublasLtMatmul"] {
        let mut steps = with_rule(json!({"call": call, "minBytes": 60}));
        steps.ok("gemm 7 2").expect("gemm 5 3", 13);
        assert_eq!(steps.last_event()["bytes"], 60);
        steps.finish();
    }
}

#[test]
fn a_calls_stream_is_its_handles() {
    standin_only!();
    for (group, set_stream, step, code) in [
        ("@blas", "blas_stream", GEMM, 13),
        ("@dnn", "dnn_stream", "dnn_execute", 5000),
    ] {
        let mut steps = with_rule(json!({"call": group, "capturing": true}));
        steps.ok("create_stream").ok(set_stream).ok(step);
        steps.ok("begin_capture").expect(step, code);
        steps.ok("end_capture");
        steps.set_rule(json!({"call": group, "fault": "stall"}));
        steps.ok(step).expect("query_stream", 600);
        steps.api("clear_rules");
        steps.expect("result", 2);
        steps.finish();
    }
}

#[test]
fn a_scope_says_that_a_library_was_never_loaded() {
    standin_only!();
    for (loads, is_said) in [("get_device", true), ("blas_create", false)] {
        let mut steps = steps();
        steps.api("open_scope test");
        steps.set_rule(json!({"call": "cublasSgemm"})).ok(loads);
        let said = steps.answer("close_scope").to_string();
        assert!(said.contains("never fired"), "{said}");
        assert_eq!(said.contains("cuBLAS was never loaded"), is_said, "{said}");
        steps.finish();
    }
}

#[test]
fn a_copy_that_is_linked_statically_is_reported_at_exit() {
    standin_only!();
    let scenario = Scenario::new("library_steps_static").args(["blas_create", GEMM]);
    let outcome = scenario.rules(json!([{"call": "@blas"}])).run();
    outcome.expect_stderr("cuBLAS was never loaded, or is linked statically");
}
