//! Config and events files that misbehave.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use cufaultinj_tests::*;
use tempfile::TempDir;

use crate::BORROW;

fn failing_with(code: i32) -> String {
    json!({"dynamic": true, "rules": [{"call": "@alloc", "code": code}]}).to_string()
}

fn complaints(steps: &Steps) -> usize {
    steps.stderr().matches("faults.json").count()
}

#[test]
fn a_full_disk_is_reported_once_and_faults_go_on() {
    let config = json!({"eventsPath": "/dev/full", "rules": [{"name": "it", "call": "@alloc"}]});
    let mut steps = Steps::of(Scenario::new("steps").config(config));
    steps
        .expect(format!("repeat 100 {BORROW}"), vec![2; 100])
        .expect_count("it", 100, 100);
    let outcome = steps.finish();
    assert_eq!(
        outcome.stderr.matches("No space left").count(),
        1,
        "{outcome:#?}"
    );
}

#[test]
fn a_half_written_config_changes_nothing_until_it_is_whole() {
    let mut steps = Steps::of(Scenario::new("steps").config(failing_with(2)));
    steps.expect(BORROW, 2);
    let text = failing_with(999);
    let (first, second) = text.split_at(text.len() / 2);
    let mut file = File::create(steps.path("faults.json")).unwrap();
    eventually("a complaint about the empty file", || {
        complaints(&steps) == 1
    });
    steps.expect(BORROW, 2);
    file.write_all(first.as_bytes()).unwrap();
    eventually("a complaint about the half", || complaints(&steps) == 2);
    steps.expect(BORROW, 2);
    file.write_all(second.as_bytes()).unwrap();
    eventually("the reload", || steps.answer(BORROW) == 999);
    steps.finish();
}

#[test]
fn a_deleted_config_keeps_its_rules_and_is_read_when_it_comes_back() {
    let mut steps = Steps::of(Scenario::new("steps").config(failing_with(2)));
    steps.expect(BORROW, 2);
    fs::remove_file(steps.path("faults.json")).unwrap();
    eventually("the complaint", || complaints(&steps) > 0);
    steps.expect(BORROW, 2);
    fs::write(steps.path("faults.json"), failing_with(999)).unwrap();
    eventually("the reload", || steps.answer(BORROW) == 999);
    steps.finish();
}

#[test]
fn a_config_that_becomes_a_pipe_blocks_neither_calls_nor_the_exit() {
    let mut steps = Steps::of(Scenario::new("steps").config(failing_with(2)));
    steps.expect(BORROW, 2);
    assert!(
        Command::new("mkfifo")
            .arg(steps.path("pipe"))
            .status()
            .unwrap()
            .success()
    );
    fs::rename(steps.path("pipe"), steps.path("faults.json")).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert_eq!(steps.expect(BORROW, 2).api("counts")["injected"], 2);
    steps.finish();
}

#[test]
fn many_processes_share_one_events_file() {
    const PROCESSES: usize = 8;
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("events.jsonl");
    let start = |_| {
        let config = json!({"eventsPath": path, "rules": [{"call": "@alloc"}]});
        let mut steps = Steps::of(Scenario::new("steps").config(config));
        // Lines longer than a page.
        steps.api(format!("set_label {}", "x".repeat(4000)));
        steps
    };
    let mut all: Vec<_> = (0..PROCESSES).map(start).collect();
    all.iter_mut()
        .for_each(|steps| steps.send(&format!("threads 4 100 {BORROW}")));
    let pids: Vec<_> = all.iter().map(|steps| steps.pid()).collect();
    all.into_iter()
        .for_each(|steps| assert_eq!(steps.finish().stdout, "400\n"));

    let events = read_events(&path);
    assert_eq!(events.len(), PROCESSES * 400);
    for pid in pids {
        let own = events.iter().filter(|event| event["pid"] == pid);
        let mut matches: Vec<_> = own.map(|event| event["n"].as_u64().unwrap()).collect();
        matches.sort_unstable();
        assert_eq!(matches, Vec::from_iter(1..=400));
    }
}
