//! What a result may replace, and what it may not.

use cufaultinj_tests::{Outcome, Scenario, product};

use crate::{subject, text_of};

const CONFIG: &str = "// mine\n{\"rules\": [{\"call\": \"@alloc\", \"times\": 1}]}";
const MISTAKEN: &str = r#"{"sede": 1, "rules": [{"call": "@aloc" "times": 1}"#;
const RECORDING: &str = include_str!("../../fixtures/0.1.0/events/processes.jsonl");

/// Runs a script in which `cli` is the command and `$1` its subject.
fn shell(script: &str) -> Outcome {
    let script = format!("cli() {{ \"$0\" \"$@\"; }}; {script}");
    let shell = Scenario::of("sh").args(["-c", &script]);
    let shell = shell.arg(product("cufaultinj")).arg(subject());
    let shell = shell.file("config", CONFIG).file("mistaken", MISTAKEN);
    let shell = shell.file("recording", RECORDING).file("data", "1 2 3");
    shell.run()
}

#[track_caller]
fn expect_refusal(script: &str, why: &str) {
    let outcome = shell(&format!("{script} -- touch ran data"));
    let outcome = outcome.expect_status(78).expect_stderr(why);
    assert!(!outcome.folder().join("ran").exists(), "{script}");
    let kept = ["config", "mistaken", "recording", "data"].map(|file| text_of(&outcome, file));
    assert_eq!(kept, [CONFIG, MISTAKEN, RECORDING, "1 2 3"], "{script}");
}

#[test]
fn no_report_replaces_a_recording_or_a_config() {
    let options = [
        "run --json",
        "trace --json",
        "replay recording --json",
        "sweep --json",
        "sweep --junit",
        "sweep --html",
    ];
    for option in options {
        expect_refusal(&format!("cli {option} recording"), "is a recording");
        expect_refusal(&format!("cli {option} config"), "is a config");
    }
    expect_refusal("cli run --events config", "is a config");
    expect_refusal("cli run --json mistaken", "is a config");
    expect_refusal("ln -s recording link; cli run --json link", "a recording");
    expect_refusal("cp recording a; cli replay --json a recording", "recording");
}

#[test]
fn no_output_is_a_file_that_the_command_also_uses() {
    for script in [
        "cli run --events new --json ./new",
        "cli sweep --junit=new --html new",
        "ln -s new link; cli sweep --junit new --html link",
        "ln -s . here; cli sweep --json new --html here/new",
        "ln data link; cli trace --json link",
        "cli run --events data",
        "echo >input; cli run --json input <input",
        "echo {} >empty; cli run --config empty --json empty",
    ] {
        expect_refusal(script, "also uses it");
    }
}

#[test]
fn a_recording_that_the_run_itself_makes_is_kept() {
    let outcome = shell(
        r#"echo '{"eventsPath": "new", "rules": [{"call": "@alloc"}]}' >config
        cli run --config config --json new -- "$1" ignores"#,
    );
    assert!(text_of(&outcome, "new").contains("\"spec\""));
    outcome.expect_status(78).expect_stderr("is a recording");
}

#[test]
fn earlier_reports_and_recordings_are_replaced() {
    let outcome = shell(
        r#"for round in 1 2; do
            cli run --config config --events recording --json run.json -- "$1" retries &&
            cli replay recording --json replay.json -- "$1" retries &&
            cli trace --json trace.json -- "$1" retries &&
            cli sweep --json sweep.json --junit /dev/null --html /dev/null -- "$1" retries || exit
        done"#,
    );
    let recording = text_of(&outcome.expect_success(), "recording");
    assert_eq!(recording.lines().count(), 1);
}
