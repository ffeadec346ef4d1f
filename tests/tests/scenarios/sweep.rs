//! A sweep inside a C program.

use std::fs;

use cufaultinj_tests::*;

fn sweep(options: &str) -> Outcome {
    let scenario = Scenario::new("sweep_body").arg(library()).arg(options);
    scenario.run().expect_success()
}

#[test]
fn errors_checks_values_and_gauges_are_judged() {
    let outcome = sweep(r#"{"name": "five"}"#);
    assert!(outcome.stdout.starts_with("outcome 1\n3 findings"));
    let files = fs::read_dir(outcome.folder().join("cufaultinj-reports")).unwrap();
    let mut files = Vec::from_iter(files.map(|file| file.unwrap().path()));
    files.sort();
    let [_html, json] = &files[..] else {
        panic!("{files:?}");
    };
    let report: Value = serde_json::from_slice(&fs::read(json).unwrap()).unwrap();
    let verdicts = report["runs"].as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(verdicts.map(|run| run["verdict"].as_str().unwrap())).join(" "),
        "reported wrong wrong leaked recovered recovered recovered"
    );
    assert_eq!(report["command"], "five");
    assert!(!outcome.stderr.contains("never fired"));
    assert!(outcome.messages().len() < 8, "{}", outcome.stderr);
}

#[test]
fn a_sweep_that_injects_nothing_is_inconclusive() {
    let outcome = sweep(r#"{"rule": {"call": "@copy"}}"#);
    assert!((outcome.stdout).starts_with("outcome 2\nnothing was injected"));
}

#[test]
fn a_run_that_is_held_without_end_is_hung_and_then_let_go() {
    // The limit also holds for the first run, which starts CUDA.
    let timeout = if on_gpu() { 15 } else { 3 };
    let options = json!({"rule": {"call": "@alloc", "fault": "delay"}, "timeout": timeout});
    let outcome = sweep(&options.to_string());
    assert!(outcome.stdout.starts_with("outcome 1\n"), "{outcome:#?}");
    assert!(outcome.stdout.contains("hung"), "{outcome:#?}");
}

#[test]
fn bad_options_are_refused() {
    for (options, why) in [
        ("[]", "must be a JSON object"),
        (r#"{"rule": {"call": "@launch"}}"#, "can hang the GPU"),
        (r#"{"rtoll": 1}"#, "unknown field `rtoll`"),
        (r#"{"rule": {"call": "@alloc", "skip": 1}}"#, "\"skip\""),
        (r#"{"reports": "/dev/null/reports"}"#, "another folder"),
    ] {
        let printed = sweep(options).stdout;
        assert!(printed.starts_with("outcome 3\n"), "{printed}");
        assert!(printed.contains(why), "{printed}");
    }
}
