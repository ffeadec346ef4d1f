//! Opens the files that release 0.1.0 wrote, as `tests/fixtures/0.1.0/record.sh` had it do.

use std::path::PathBuf;
use std::{env, fs};

use cufaultinj_tests::{Value, program, read_events, root, standin_only};

use crate::{cli, on_steps, printed_json, report, runs, sweep_with};

fn stored(name: &str) -> PathBuf {
    root().join("tests/fixtures/0.1.0").join(name)
}

fn text(name: &str) -> String {
    fs::read_to_string(stored(name)).unwrap()
}

fn json(name: &str) -> Value {
    serde_json::from_str(&text(name)).unwrap()
}

#[test]
fn configs_give_the_same_rules() {
    standin_only!();
    for name in ["every-key", "nvidia"] {
        let canonical = format!("configs/{name}.canonical.json");
        for file in [&format!("configs/{name}.json"), &canonical] {
            let check = cli(&["check", "--json"]).arg(stored(file));
            let today = printed_json(&check.run().expect_success());
            assert_eq!(today, json(&canonical), "{file}");
        }
    }
}

#[test]
fn recordings_replay_and_the_program_meets_the_same_faults() {
    standin_only!();
    let programs = program("steps").with_file_name("");
    let path = format!("{}:{}", programs.display(), env::var("PATH").unwrap());
    let files = fs::read_dir(stored("events")).unwrap();
    let mut recordings: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    recordings.retain(|file| file.extension().is_some_and(|it| it == "jsonl"));
    assert!(!recordings.is_empty());
    for recording in recordings {
        let then = fs::read_to_string(recording.with_extension("txt")).unwrap();
        let (script, printed) = then.split_once('\n').unwrap();
        let replay = cli(&["replay"]).arg(&recording).env("PATH", &path);
        let outcome = replay.args(["--", "sh", "-c", script]).run();
        let events = read_events(&recording).len();
        let outcome = outcome.expect_stderr(&format!("replayed {events} of {events} event"));
        assert_eq!(outcome.expect_success().stdout, printed, "{recording:?}");
    }
}

/// The verdicts of a report's findings, or of those that its baseline knew.
fn findings(report: &Value, only_known: bool) -> Vec<&str> {
    let runs = runs(report).iter();
    let runs = runs.filter(|run| !only_known || run["known"] == true);
    let verdicts = runs.filter_map(|run| run["verdict"].as_str());
    let is_finding = |verdict: &&str| ["wrong", "crashed", "hung"].contains(verdict);
    verdicts.filter(is_finding).collect()
}

/// Gives the status of a sweep that must know each finding of the stored report.
fn status_with_baseline(name: &str, options: &[&str], steps: &str) -> Option<i32> {
    let options = sweep_with(&[&["--baseline", "known.json"], options].concat());
    let sweep = on_steps(&options, steps).file("known.json", text(name));
    let (outcome, then) = (sweep.run(), json(name));
    assert!(!findings(&then, false).is_empty());
    assert_eq!(
        findings(&report(&outcome), true),
        findings(&then, false),
        "{outcome:#?}"
    );
    outcome.status.code()
}

#[test]
fn reports_serve_as_baselines() {
    standin_only!();
    let (verdicts, steps) = ("reports/verdicts.json", "ignores reports crashes hangs");
    assert_eq!(
        status_with_baseline(verdicts, &["--timeout", "3"], steps),
        Some(0)
    );
    let corrupt = ["--fault", "corrupt", "--every-call"];
    assert_eq!(
        status_with_baseline("reports/corrupt.json", &corrupt, "computes=2"),
        Some(0)
    );
}

#[test]
fn an_interrupted_report_excuses_only_what_it_found_and_is_not_resumed() {
    standin_only!();
    let name = "reports/interrupted.json";
    let more = "ignores crashes raises=11";
    assert_eq!(status_with_baseline(name, &[], more), Some(1));

    let resume = on_steps(&sweep_with(&["--resume"]), "ignores crashes hangs reports");
    let refused = resume.file("sweep.json", text(name)).run();
    assert_eq!(report(&refused.expect_status(78)), json(name));
}

#[test]
fn a_seed_picks_the_same_calls() {
    standin_only!();
    let rule = r#"{"call": "@alloc", "percent": 10, "burst": 2}"#;
    let run = on_steps(&["run", "--seed", "7", "--rule", rule], "lists_failures=30");
    let failures = run.run().expect_success().stdout;
    assert!(text("events/path-percent.txt").ends_with(&format!("?\n{failures}status 0\n")));
}
