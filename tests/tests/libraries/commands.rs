//! The command line on libraries.

use cufaultinj_tests::*;

use crate::GEMM;

/// `cufaultinj ARGS -- PROGRAM STEPS`.
fn cli_on(name: &str, args: &[&str], steps: &[&str]) -> Scenario {
    let scenario = Scenario::of(product("cufaultinj")).args(args).arg("--");
    scenario.arg(program(name)).args(steps)
}

fn cli(args: &[&str], steps: &[&str]) -> Scenario {
    cli_on("library_steps", args, steps)
}

fn json_of(outcome: &Outcome) -> Value {
    serde_json::from_slice(&std::fs::read(outcome.folder().join("out.json")).unwrap()).unwrap()
}

#[test]
fn a_rule_fires_before_cuda_starts() {
    standin_only!();
    for (call, step, code) in [
        ("nvmlInit", "nvml 0", 9),
        ("@nvml", "nvml 0", 15),
        ("cublasCreate", "blas_create", 3),
        ("@dnn", "dnn_create", 4000),
    ] {
        let rule = json!({"call": call}).to_string();
        let outcome = cli(&["run", "--rule", &rule], &[step]).run();
        assert_eq!(outcome.expect_success().stdout, format!("{code}\n"));
    }
}

#[test]
fn except_shields_the_call_that_starts_cuda() {
    standin_only!();
    let rule = r#"{"call": "@alloc", "except": "@blas"}"#;
    let outcome = cli(&["run", "--rule", rule], &["blas_create", "alloc plain 1"]).run();
    assert_eq!(outcome.expect_success().stdout, "0\n2\n");
}

#[test]
fn nvml_shows_a_configs_limit_before_cuda_starts() {
    standin_only!();
    let steps = ["nvml 0", "nvml_memory", "get_device"];
    let scenario = cli(&["run", "--config", "limit.json"], &steps);
    let outcome = scenario.file("limit.json", r#"{"memoryLimit": "2MiB"}"#);
    assert!(outcome.run().stdout.contains("[2,2,0,2,0,2,0]"));
}

#[test]
fn a_limit_that_only_nvml_has_shown_has_had_an_effect() {
    standin_only!();
    for dynamic in [false, true] {
        let run = |steps: &[&str]| {
            let config = json!({"memoryLimit": "2MiB", "dynamic": dynamic}).to_string();
            (cli(&["run", "--config", "c.json"], steps).file("c.json", config)).run()
        };
        let shown = run(&["nvml 0", "nvml_memory"]).expect_success();
        assert_eq!(shown.stdout, "0\n[2,2,0,2,0,2,0]\n");
        let unseen = run(&["nvml 0"]).expect_status(1);
        unseen.expect_stderr("had no effect");
    }
}

#[test]
fn a_rule_still_fires_before_cuda_starts_once_nvml_has_shown_the_limit() {
    standin_only!();
    let config = json!({"memoryLimit": "2MiB", "rules": [{"call": "cublasCreate"}]});
    let steps = ["nvml 0", "blas_create", "get_device"];
    let run = cli(&["run", "--config", "c.json"], &steps);
    let outcome = run.file("c.json", config.to_string()).run();
    assert_eq!(outcome.expect_success().stdout, "0\n3\n0\n");
}

/// Records a launcher that asks NVML and then takes these steps, and replays it. Gives the output.
#[track_caller]
fn replayed_exactly(config: Value, steps: &[&str], events: usize) -> String {
    let steps = [&["nvml 0"], steps].concat();
    let args = ["run", "--config", "faults.json", "--events", "e.jsonl"];
    let run = cli(&args, &steps).file("faults.json", config.to_string());
    let run = run.run().expect_success();
    let log = run.folder().join("e.jsonl");
    let replay = cli(&["replay", log.to_str().unwrap()], &steps).run();
    let replay = replay.expect_success();
    let replay = replay.expect_stderr(&format!("replayed {events} of {events}"));
    assert_eq!(replay.stdout, run.stdout);
    replay.stdout
}

#[test]
fn workers_that_are_forked_after_nvml_has_shown_the_limit_can_be_replayed() {
    standin_only!();
    let config = json!({"memoryLimit": "2MiB", "rules": [{"call": "@alloc"}]});
    let output = replayed_exactly(config, &["fork alloc plain 1", "fork alloc plain 2"], 2);
    assert_eq!(output, "0\n2\n2\n");
}

#[test]
fn a_replayed_fork_gets_none_of_anothers_faults() {
    standin_only!();
    // Both forks have a first match, but only the first to come is hit.
    let steps = ["nvml 0", "fork nvml_memory", "fork nvml_memory"];
    let rule = r#"{"call": "nvmlDeviceGetMemoryInfo", "code": 4}"#;
    let args = ["run", "--once", "--rule", rule, "--events", "e.jsonl"];
    let run = cli(&args, &steps).run();
    assert_eq!(run.stdout, "0\n4\n0\n");
    let log = run.folder().join("e.jsonl");
    let replay = cli(&["replay", log.to_str().unwrap()], &steps).run();
    assert_eq!(replay.expect_success().stdout, run.stdout);
}

#[test]
fn each_worker_of_a_launcher_that_joined_at_nvml_gets_its_own_faults_again() {
    standin_only!();
    let big = json!({"call": "@alloc", "minBytes": 2});
    let config = json!({"dynamic": true, "rules": [big]});
    for start in ["fork", "spawn"] {
        let steps = [2, 1, 3].map(|bytes| format!("{start} alloc plain {bytes}"));
        let output = replayed_exactly(config.clone(), &steps.each_ref().map(|it| &**it), 2);
        assert_eq!(output, "0\n2\n0\n2\n");
    }
}

#[test]
fn a_replayed_fork_goes_on_with_its_parents_count() {
    standin_only!();
    let rule = json!({"call": "nvmlDeviceGetHandleByIndex", "skip": 1, "code": 4});
    let steps = ["fork nvml 0", "fork nvml 0", "nvml 0", "fork nvml 0"];
    let output = replayed_exactly(json!({"rules": [rule]}), &steps, 4);
    assert_eq!(output, "0\n4\n4\n4\n4\n");
}

#[test]
fn what_a_program_exports_after_it_has_asked_nvml_still_counts() {
    standin_only!();
    let rule = json!({"call": "@alloc", "env": {"ROLE": "trainer"}, "rank": 1});
    let config = json!({"dynamic": true, "excludedGpus": [0], "rules": [rule]});
    let exports = ["ROLE=trainer", "RANK=1", "CUDA_VISIBLE_DEVICES=2,1"];
    let outcome = cli(&["run", "--config", "faults.json"], &["nvml 0"])
        .args(exports.map(|it| format!("export {it}")))
        .args(["devices", "alloc plain 1"])
        .env("STANDIN_DEVICES", "3")
        .file("faults.json", config.to_string())
        .run();
    assert_eq!(outcome.expect_success().stdout, "0\n0\n0\n0\n[1]\n2\n");
}

#[test]
fn a_process_that_only_asks_nvml_is_left_out_of_other_faults() {
    standin_only!();
    let rule = r#"{"call": "@alloc"}"#;
    let outcome = cli(&["run", "--rule", rule], &["nvml 0"]).run();
    outcome.expect_status(1).expect_stderr("in 0 processes");
}

#[test]
fn run_says_that_a_library_was_out_of_reach() {
    standin_only!();
    for (program, step) in [
        ("library_steps", "free_null"),
        ("library_steps", "nvml 0"),
        ("library_steps_static", "blas_create"),
    ] {
        let run = cli_on(program, &["run", "--rule", r#"{"call": "@blas"}"#], &[step]);
        let outcome = run.run().expect_status(1);
        outcome.expect_stderr("cuBLAS was never loaded");
    }
}

#[test]
fn a_sweep_says_that_a_library_was_out_of_reach() {
    standin_only!();
    for (calls, status) in [("@blas", 1), ("@blas,@alloc", 0)] {
        let (args, steps) = (["sweep", "--calls", calls], ["or_exit blas_create"]);
        let outcome = cli_on("library_steps_static", &args, &steps).run();
        let outcome = outcome.expect_status(status);
        let said = "No call of cuBLAS was swept. If it is linked statically";
        let output = format!("{}{}", outcome.stdout, outcome.stderr);
        assert!(output.contains(said), "{output}");
    }
}

#[test]
fn a_sweep_drops_none_of_the_named_calls_in_silence() {
    standin_only!();
    let sweep = |option| {
        cli(
            &["sweep", "--calls=@nvml,@sync", option],
            &["or_exit result"],
        )
        .run()
    };
    let outcome = sweep("--code=700").expect_status(78);
    outcome.expect_stderr("this --code does not fit @nvml");
    let outcome = sweep("--fault=sticky").expect_success();
    outcome.expect_stderr("@nvml is left out");
}

#[test]
fn trace_counts_each_call_once() {
    standin_only!();
    let steps = ["nvml 0", "dnn_create", "dnn_execute", GEMM];
    let steps = [&["blas_create"], &steps[..]].concat();
    let outcome = cli(&["trace", "--json", "out.json"], &steps).run();
    let calls = json_of(&outcome.expect_success())["calls"].take();
    for (call, group, count) in [
        ("cudnnBackendExecute", "@dnn", 1),
        ("cublasSgemm_v2", "@blas", 2),
        ("nvmlDeviceGetHandleByIndex_v2", "@nvml", 1),
    ] {
        let row = json!({"call": call, "group": group, "count": count});
        assert!(calls.as_array().unwrap().contains(&row), "{calls}");
    }
}

#[test]
fn replay_fails_the_same_calls() {
    standin_only!();
    let steps = ["blas_create", "repeat 40 gemm 1 1"];
    let rule = r#"{"call": "cublasSgemm", "percent": 50, "code": 14}"#;
    let run = cli(&["run", "--rule", rule, "--events", "e.jsonl"], &steps).run();
    assert!(run.stdout.contains("14"), "{run:#?}");
    let events = run.folder().join("e.jsonl");
    let replay = cli(&["replay", events.to_str().unwrap()], &steps).run();
    assert_eq!(replay.expect_success().stdout, run.stdout);
}

#[test]
fn a_sweep_takes_them_only_when_asked() {
    standin_only!();
    let steps = ["or_exit blas_create", "repeat 1 gemm 1 1", "result"];
    let runs = |options: &[&str]| {
        let args = [&["sweep", "--json", "out.json"], options].concat();
        let mut report = json_of(&cli(&args, &steps).run());
        let text = |run: &Value| format!("{} {} {}", run["call"], run["code"], run["verdict"]);
        let runs = report["runs"].take();
        Vec::from_iter(runs.as_array().unwrap().iter().map(text))
    };
    let expected = [
        r#""cublasCreate_v2" "CUBLAS_STATUS_ALLOC_FAILED" "reported""#,
        r#""cublasSgemm_v2" "CUBLAS_STATUS_EXECUTION_FAILED" "wrong""#,
    ];
    assert_eq!(runs(&["--calls", "@blas"]), expected);
    let usual = runs(&[]);
    assert!(!usual.is_empty() && !usual.concat().contains("cublas"));
}
