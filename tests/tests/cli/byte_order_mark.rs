//! Each file that the command reads may start with a byte-order mark.

use crate::{cli, on_steps, sweep_with, text_of};

fn marked(text: &str) -> String {
    format!("\u{feff}{text}")
}

#[test]
fn a_marked_report_serves_as_a_baseline() {
    let found = on_steps(&sweep_with(&[]), "ignores").run().expect_status(1);
    let again = on_steps(&["sweep", "--baseline=known.json"], "ignores");
    let again = again.file("known.json", marked(&text_of(&found, "sweep.json")));
    again.run().expect_success();
}

#[test]
fn a_marked_config_is_run_and_its_marked_events_are_replayed() {
    let config = marked(r#"{"rules": [{"call": "@alloc", "times": 1}]}"#);
    let check = cli(&["check", "faults.json"]).file("faults.json", &config);
    check.run().expect_success();
    let run = on_steps(
        &["run", "--config=faults.json", "--events=events.jsonl"],
        "retries",
    );
    let ran = run.file("faults.json", config).run().expect_success();
    assert_eq!(ran.events().len(), 1);
    let replay = on_steps(&["replay", "events.jsonl"], "retries");
    let replay = replay.file("events.jsonl", marked(&text_of(&ran, "events.jsonl")));
    replay.run().expect_success();
}
