//! `run` and `trace`.

use cufaultinj_tests::*;

use crate::{cli, on_script, on_steps, on_two_ranks, printed_json, signal, subject};

const ONE_OOM: &str = r#"{"name": "oom", "call": "@alloc", "times": 1}"#;

#[test]
fn run_injects_and_sums_up() {
    let args = ["run", "--rule", ONE_OOM, "--expect-injections", "1"];
    let outcome = on_steps(&args, "lists_failures=3").run().expect_success();
    let outcome = outcome.expect_stderr("rule \"oom\": 1 injection in 3 matches");
    assert_eq!(outcome.stdout, "0 failed\n");
}

#[test]
fn run_takes_a_config_and_rules_together() {
    let config = json!({"rules": [{"call": "@alloc", "matches": [2]}]}).to_string();
    let args = ["run", "--config", "faults.json", "--rule", ONE_OOM];
    let run = on_script(&args, "cd / && steps lists_failures=3").file("faults.json", config);
    assert_eq!(run.run().expect_success().stdout, "0 failed\n1 failed\n");
}

#[test]
fn run_keeps_the_config_that_a_script_names_and_trace_does_not() {
    let config = format!(r#"{{"rules": [{ONE_OOM}]}}"#);
    let script = "export FAULT_INJECTOR_CONFIG_PATH=faults.json; steps ignores";
    let under = |command| {
        on_script(&[command], script)
            .file("faults.json", &config)
            .run()
    };
    let run = under("run").expect_stderr("rule \"oom\": 1 injection");
    assert_eq!(run.expect_success().stdout, "answer 0\n");
    assert!(under("trace").stdout.starts_with("answer 42\n"));
}

#[test]
fn the_preload_and_the_drivers_way_in_each_suffice() {
    let run = [
        "run",
        "--rule",
        r#"{"call": "@alloc"}"#,
        "--expect-injections",
        "1",
    ];
    // A tool takes the variable, a script drops the preload, and Nsight wants the variable unset.
    let as_nsight =
        r#"cp /bin/sh ncu; ./ncu -c '[ -z "$CUDA_INJECTION64_PATH" ] && "$@"' ncu "$0""#;
    for start in [
        r#"CUDA_INJECTION64_PATH= "$0""#,
        r#"LD_PRELOAD= "$0""#,
        as_nsight,
    ] {
        let outcome = on_script(&run, &format!("{start} lists_failures=1")).run();
        outcome.expect_success().expect_stderr("in 1 process");
    }
}

#[test]
fn too_few_injections_fail_the_run() {
    let args = ["run", "--rule", ONE_OOM, "--expect-injections", "2"];
    let outcome = on_steps(&args, "retries").run().expect_status(1);
    outcome.expect_stderr("expected at least 2 injections, but got 1");
}

#[test]
fn a_rule_that_never_fires_fails_the_run_and_is_named_once() {
    let late = r#"{"name": "late", "call": "@alloc", "skip": 9}"#;
    let outcome = on_script(&["run", "--rule", late], "steps reports; steps reports").run();
    let outcome = outcome.expect_status(1);
    assert_eq!(outcome.stderr.matches("never fired").count(), 1);
    outcome.expect_stderr("rule \"late\" never fired (2 matches)");

    let quits = on_steps(&["run", "--rule", late], "reports quits=0").run();
    quits.expect_status(1).expect_stderr("never fired");
    let no_cuda = cli(&["run", "--rule", late, "--", "true"]).run();
    let no_cuda = no_cuda.expect_status(1).expect_stderr("never fired");
    no_cuda.expect_stderr("no process started CUDA");
    for excuse in [r#""mayNotFire": true"#, r#""percent": 0"#] {
        let rule = format!(r#"{{"call": "@launch", {excuse}}}"#);
        let excused = on_steps(&["run", "--rule", &rule], "reports");
        excused.run().expect_success();
    }
}

#[test]
fn an_injection_counts_in_any_child_however_it_ends() {
    let second = r#"{"call": "@alloc", "matches": [2]}"#;
    let script = "steps reports; steps reports ignores aborts; steps reports ignores quits=0";
    let outcome = on_script(&["run", "--rule", second, "--json"], script).run();
    let summary = printed_json(&outcome.expect_success());
    assert_eq!(summary["processes"], 3);
    assert_eq!(summary["rules"][0]["injected"], 2);
    assert_eq!(summary["rules"][0]["matched"], 5);
}

#[test]
fn once_covers_all_processes() {
    let args = ["run", "--once", "--rule", r#"{"call": "@alloc"}"#];
    let Some(run) = on_two_ranks(&args, "lists_failures=3") else {
        return;
    };
    assert_eq!(run.run().expect_success().stdout, "0 failed\n");
}

#[test]
fn a_rank_is_hit_once_across_a_restart_and_one_that_never_came_fails_the_run() {
    let attempt = "for RANK in 0 1; do export RANK; steps lists_failures=2; done; echo -";
    let run = |rank: u32| {
        let rule = json!({"call": "@alloc", "rank": rank}).to_string();
        let script = format!("{attempt}; {attempt}");
        let run = on_script(&["run", "--once", "--rule", &rule], &script);
        run.env("WORLD_SIZE", "3").run()
    };
    assert_eq!(run(1).expect_success().stdout, "0 failed\n-\n-\n");
    run(2).expect_status(1).expect_stderr("never fired");
}

#[test]
fn a_failing_status_is_passed_on() {
    let run = |steps| on_steps(&["run", "--rule", ONE_OOM], steps).run();
    run("reports").expect_status(3);
    run("crashes").expect_status(139).expect_stderr("SIGSEGV");
}

#[test]
fn signals_are_passed_on() {
    let script = "trap 'exit 42' TERM; echo ready; while :; do sleep 0.1; done";
    let mut session = on_script(&["run"], script).start();
    assert_eq!(session.next_line().as_deref(), Some("ready"));
    signal(session.pid(), libc::SIGTERM);
    session.wait().expect_status(42);
}

#[test]
fn the_library_is_found_in_an_installed_layout() {
    let script = r#"mkdir -p 'a b/bin' 'a b/lib' && cp "$0" 'a b/bin' && ln -s 'a b/bin/cufaultinj'
        ./cufaultinj run -- true; cp "${1%.so}"*.so 'a b/lib'
        ./cufaultinj run --rule "$2" -- "$3" ignores"#;
    let shell = Scenario::of("sh").args(["-c", script]);
    let shell = shell.arg(product("cufaultinj")).arg(library());
    let outcome = shell.arg(ONE_OOM).arg(subject()).run().expect_success();
    let outcome = outcome.expect_stderr("libcufaultinj.so must be beside");
    assert!(!outcome.stderr.contains("LD_PRELOAD"), "{outcome:#?}");
    assert_eq!(outcome.stdout, "answer 0\n");
}

#[test]
fn trace_counts_calls_and_kernels_even_if_a_process_crashes() {
    let script = "steps computes=5; steps computes=2 aborts; true";
    let outcome = on_script(&["trace", "--json"], script).run();
    let trace = printed_json(&outcome.expect_success());
    let count = |name: &str| {
        let mut calls = trace["calls"].as_array().unwrap().iter();
        let call = calls.find(|call| call["call"].as_str().unwrap().starts_with(name));
        call.map(|call| call["count"].clone())
    };
    assert_eq!(count("cudaMalloc"), Some(json!(2)), "{trace:#}");
    assert_eq!(count("cuLaunchKernel"), Some(json!(7)), "{trace:#}");
    let kernels = json!([{"kernel": "add(int*, int)", "count": 7}]);
    assert_eq!(trace["kernels"], kernels);

    let table = on_steps(&["trace", "--calls", "@free"], "computes=1").run();
    let expected = "total 1\nCALLS  FUNCTION      GROUP\n    1  cuMemFree_v2  @free\n";
    assert_eq!(table.expect_success().stdout, expected);
}

#[test]
fn trace_counts_are_not_shifted_by_a_forked_childs_calls() {
    standin_only!();
    let steps = ["free_null", "fork device_count", "repeat 5 sync"];
    let command = cli(&[
        "trace",
        "--calls",
        "cudaFree,cudaGetDeviceCount,cudaDeviceSynchronize",
    ]);
    let command = command.args(["--json", "calls.json", "--"]);
    let outcome = command.arg(program("steps")).args(steps).run();
    let trace = crate::text_of(&outcome, "calls.json");
    let trace: Value = serde_json::from_str(&trace).unwrap();
    let calls = trace["calls"].as_array().unwrap().iter();
    let counts: Vec<_> = calls.map(|it| json!([it["call"], it["count"]])).collect();
    let expected = [("cudaDeviceSynchronize", 5), ("cudaFree", 1)];
    assert_eq!(json!(counts), json!(expected));
}
