//! What cannot work is an error at once, in one message that says what to do.

use std::fs;

use cufaultinj_tests::*;

use crate::BORROW;
use crate::api::subscribe_step;

const RULE: &str = r#"set_rule {"call": "cudaMalloc"}"#;

#[track_caller]
fn expect_words(message: &str, words: &[&str]) {
    for word in words {
        assert!(message.contains(word), "no {word:?} in {message:?}");
    }
}

/// The program must end in its first CUDA call.
#[track_caller]
pub fn expect_refusal(scenario: Scenario, words: &[&str]) {
    let outcome = scenario
        .arg("error_name 0")
        .arg(BORROW)
        .arg("error_name 1")
        .run();
    let outcome = outcome.expect_status(78);
    assert!(!outcome.stdout.contains("InvalidValue"), "{outcome:#?}");
    assert_eq!(outcome.messages().len(), 1, "{outcome:#?}");
    expect_words(outcome.messages()[0], words);
}

#[test]
fn a_bad_config_ends_the_process_with_status_78() {
    let cases: [(&str, &[&str]); 9] = [
        (
            "{\"rules\": [\n  {\"call\": \"cudaMaloc\"}]}",
            &["faults.json:2:", "cudaMalloc"],
        ),
        (
            r#"{"rules": [{"call": "cudaNothing*"}]}"#,
            &["cudaNothing*"],
        ),
        (
            r#"{"rules": [{"call": "@alloc", "percent": 150}]}"#,
            &["percent"],
        ),
        (
            r#"{"cudaDriverFaults": {"cuMemAlloc_v2": {"precent": 10}}}"#,
            &["precent", "percent"],
        ),
        (
            r#"{"cudaDriverFaults": {"cuMemAlloc_v2": {"percent": 10}}}"#,
            &["substituteReturnCode"],
        ),
        (
            r#"{"cudaRuntimeFaults": {"cuMemAlloc_v2": {"percent": 0}}}"#,
            &["cudaDriverFaults"],
        ),
        (r#"{"seed": 1, "seed": 2}"#, &["seed", "duplicate"]),
        (
            r#"{"rules": [{"call": "@alloc", "stage": 1}]}"#,
            &["stage", "plugin"],
        ),
        ("", &["faults.json"]),
    ];
    for (text, words) in cases {
        expect_refusal(Scenario::new("steps").config(text), words);
    }
}

#[test]
fn a_missing_config_is_named() {
    let scenario = Scenario::new("steps")
        .injected()
        .env("FAULT_INJECTOR_CONFIG_PATH", "gone.json");
    expect_refusal(scenario, &["gone.json"]);
}

#[test]
fn an_unwritable_events_path_is_named() {
    let config = json!({"eventsPath": "no/such/folder/e.jsonl", "rules": [{"call": "@alloc"}]});
    expect_refusal(
        Scenario::new("steps").config(config),
        &["eventsPath", "no/such", "writable"],
    );
}

#[test]
fn a_wrong_cupti_path_is_named() {
    let scenario = || Scenario::new("steps").env("CUFAULTINJ_CUPTI_PATH", "/no/libcupti.so");
    let words = [
        "CUFAULTINJ_CUPTI_PATH",
        "/no/libcupti.so",
        "pip install",
        "@alloc",
    ];
    expect_refusal(scenario().rules(json!([{"call": "cudaMalloc"}])), &words);

    let mut steps = Steps::of(scenario());
    expect_words(&steps.api_error(RULE, "state"), &words);
    expect_words(steps.api("status")["reason"].as_str().unwrap(), &words);
    assert_eq!(steps.ok(BORROW).api("rules"), json!([]));
}

#[test]
fn a_machine_without_cupti_is_told_where_to_get_it() {
    standin_only!();
    // Empty files end the loader's search.
    let scenario = Scenario::new("steps")
        .file("libcupti.so.13", "")
        .file("libcupti.so.12", "");
    let driver = fs::read(scenario_library("libcuda.so.1")).unwrap();
    let scenario = scenario
        .file("libcuda.so.1", driver)
        .env("LD_LIBRARY_PATH", ".");
    let variables = ["CUFAULTINJ_CUPTI_PATH", "CUDA_HOME", "CUDA_PATH"];
    let scenario = variables.into_iter().fold(scenario, Scenario::env_remove);
    if fs::exists("/usr/local/cuda").unwrap() {
        return report_skipped("a machine with no CUDA toolkit");
    }
    let words = ["CUPTI is missing", "pip install", "CUFAULTINJ_CUPTI_PATH"];
    expect_refusal(scenario.rules(json!([{"call": "cudaMalloc"}])), &words);
}

#[test]
fn cupti_is_found_beside_the_library() {
    standin_only!();
    let scenario = Scenario::new("steps").env_remove("CUFAULTINJ_CUPTI_PATH");
    let mut steps = Steps::without_api(scenario);
    let (copy, cupti) = (steps.path("libcufaultinj.so"), steps.path("libcupti.so.13"));
    fs::copy(library(), &copy).unwrap();
    fs::copy(scenario_library("libcupti.so.13"), &cupti).unwrap();
    steps.ok(format!("load {}", copy.display())).api(RULE);
    assert_eq!(
        steps.expect(BORROW, 2).api("status")["cupti"]["path"],
        json!(cupti)
    );
}

#[test]
fn a_missing_driver_is_named() {
    // An empty file ends the loader's search, also on a machine that has a driver.
    let scenario = Scenario::new("no_cuda")
        .file("libcuda.so.1", "")
        .env("LD_LIBRARY_PATH", ".");
    let mut steps = Steps::of(scenario);
    expect_words(&steps.api_error(RULE, "state"), &["libcuda.so.1", "driver"]);
    assert_eq!(steps.api("status")["armed"], false);
    steps.finish();
}

#[test]
fn a_rule_on_a_function_that_the_driver_lacks_is_refused() {
    let mut steps = Steps::ready();
    let said = steps.api_error(r#"set_rule {"name": "it", "call": "cuD3D9Begin"}"#, "state");
    expect_words(&said, &["driver", "none of the calls of rule \"it\""]);
    steps.finish();
}

#[test]
fn a_second_subscriber_is_named() {
    let (subscribe, words) = (subscribe_step(), ["another subscriber", "profiler"]);
    let mut steps = Steps::ready();
    expect_words(&steps.ok(&subscribe).api_error(RULE, "state"), &words);
    steps.ok(BORROW).ok("unsubscribe").api(RULE);
    steps.expect(BORROW, 2);

    let scenario = Scenario::new("steps").rules(json!([{"call": "cudaMalloc"}]));
    expect_refusal(scenario.arg(subscribe), &words);
}

#[test]
fn a_rule_that_can_never_apply_is_refused_with_the_reason() {
    let mut steps = Steps::of(Scenario::new("no_cuda"));
    let cases = [
        (json!({"call": "@alloc", "kernel": "add*"}), "kernel"),
        (json!({"call": "@launch", "fault": "corrupt"}), "corrupt"),
        (json!({"call": "@launch", "minBytes": 1}), "minBytes"),
        (json!({"call": "@alloc", "path": "*"}), "path"),
        (
            json!({"call": "cudaMalloc", "fault": "stall", "millis": 1}),
            "stall",
        ),
        (
            json!({"call": "@copy", "fault": "delay", "millis": 0}),
            "at least 1",
        ),
        (json!({"call": "cudaGetErrorName"}), "status"),
        (json!({"call": "@alloc", "code": 0}), "0"),
        (
            json!({"call": "@alloc", "code": "cudaErrorMemoryAlocation"}),
            "cudaErrorMemoryAllocation",
        ),
        (json!({"call": "@aloc"}), "@alloc"),
        (json!({"times": 1}), "call"),
    ];
    for (rule, word) in cases {
        expect_words(
            &steps.api_error(format!("set_rule {rule}"), "invalid"),
            &[word],
        );
    }
    assert_eq!(steps.finish().stderr, "");
}

#[test]
fn bad_arguments_to_the_c_api_are_errors() {
    let mut steps = Steps::of(Scenario::new("no_cuda").file("latin1.json", b"{\"\xe9\": 1}"));
    let null_pointers = ["set_rule", "remove_rule", "load_config", "count", "call"];
    let nonsense = [
        "set_rule {",
        "set_rule []",
        "count nobody",
        "remove_rule nobody",
        "load_config latin1.json",
        "load_config .",
        "set_memory_limit lots",
        "set_memory_limit -1",
        r#"call {"op": "explode"}"#,
    ];
    for step in null_pointers.into_iter().chain(nonsense) {
        steps.api_error(step, "invalid");
    }
    steps.finish();
}
