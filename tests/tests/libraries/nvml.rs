//! NVML fails, and agrees with the other faults.

use cufaultinj_tests::*;

use crate::steps;

/// CUDA's devices 0 and 1 are NVML's 2 and 0.
fn renumbered() -> Steps {
    let scenario = Scenario::new("library_steps").env("STANDIN_DEVICES", "3");
    Steps::of(scenario.env("CUDA_VISIBLE_DEVICES", "2,0"))
}

#[test]
fn a_query_fails_with_its_code() {
    standin_only!();
    let mut steps = steps();
    let rule = json!({"call": "@nvml", "code": "NVML_ERROR_NO_PERMISSION", "times": 1});
    steps.ok("nvml 0").set_rule(rule).expect("nvml_memory", 4);
    assert_eq!(steps.answer("nvml_memory")[0], 80 << 10);
    assert_eq!(steps.last_event()["device"], Value::Null);
    steps.finish();
}

#[test]
fn it_shows_the_memory_limit_and_what_each_gpu_has_used() {
    standin_only!();
    let mut steps = renumbered();
    let real = steps.ok("nvml 2").answer("nvml_memory");
    let using = |used: u64| json!([64, 64 - used, used, 64, 0, 64 - used, used]);
    steps.api("set_memory_limit 64MiB");
    steps.expect("nvml_memory", using(0));
    steps.ok("alloc plain 8388608").ok("set_device 1");
    steps.ok("alloc plain 2097152");
    for (index, used) in [(0, 2), (1, 0), (2, 8)] {
        steps.ok(format!("nvml {index}"));
        steps.expect("nvml_memory", using(used));
    }
    steps.api("set_memory_limit 1TiB");
    steps.expect("nvml_memory", real.clone());
    steps.api("set_memory_limit");
    steps.expect("nvml_memory", real);
    steps.finish();
}

#[test]
fn a_memory_limit_does_not_load_it() {
    standin_only!();
    let scenario = Scenario::new("library_steps").env("LD_DEBUG", "files");
    let scenario = scenario.config(json!({"memoryLimit": "1MiB"}));
    let outcome = scenario.arg("alloc plain 2097152").run();
    assert_eq!(outcome.stdout, "2\n");
    assert!(outcome.stderr.contains("libcuda") && !outcome.stderr.contains("libnvidia-ml"));
}

#[test]
fn it_counts_a_sticky_ecc_error_on_that_gpu_alone() {
    standin_only!();
    let (before, after) = (json!([5, 5, 0, 5]), json!([6, 6, 0, 6]));
    let mut steps = renumbered();
    steps.ok("nvml 2");
    for (code, seen) in [(719, &before), (214, &after)] {
        steps.set_rule(json!({"call": "@alloc", "fault": "sticky", "code": code, "device": 0}));
        steps.expect("nvml_errors uncorrected", before.clone());
        steps.expect("alloc plain 1", code);
        steps.expect("nvml_errors uncorrected", seen.clone());
    }
    steps.expect("nvml_errors corrected", before.clone());
    steps.ok("nvml 0").expect("nvml_errors uncorrected", before);
    steps.finish();
}

#[test]
fn counting_the_gpus_to_exclude_meets_no_rule() {
    standin_only!();
    let scenario = Scenario::new("library_steps").env("STANDIN_DEVICES", "2");
    let mut steps = Steps::of(scenario.file("one.json", r#"{"excludedGpus": [0]}"#));
    steps.set_rule(json!({"call": "nvml*"}));
    steps.api("load_config one.json");
    steps.expect("devices", json!([1])).expect_count("it", 0, 0);
    steps.expect("nvml 0", 9);
    steps.finish();
}
