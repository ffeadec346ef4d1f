use cufaultinj_tests::{Outcome, Scenario, Value, json, product, standin_only};

use crate::{cli, on_script, on_steps, on_two_ranks, subject, text_of};

const REPLAY: [&str; 2] = ["replay", "events.jsonl"];

fn recording(rule: &str) -> [&str; 5] {
    ["run", "--events", "events.jsonl", "--rule", rule]
}

fn replay(scenario: Scenario, recorded: &Outcome) -> Outcome {
    let events = text_of(recorded, "events.jsonl");
    scenario.file("events.jsonl", events).run()
}

fn sorted_lines(outcome: &Outcome) -> Vec<&str> {
    let mut lines: Vec<_> = outcome.stdout.lines().collect();
    lines.sort_unstable();
    lines
}

#[test]
fn one_percent_of_calls_fail_again() {
    let (rule, steps) = (r#"{"call": "@alloc", "percent": 1}"#, "lists_failures=3000");
    let recorded = on_steps(&recording(rule), steps).run().expect_success();
    let events = recorded.events().len();
    assert!(events > 0 && recorded.stdout.lines().count() == events);
    let again = replay(on_steps(&REPLAY, steps), &recorded).expect_success();
    assert_eq!(again.stdout, recorded.stdout);
    again.expect_stderr(&format!("replayed {events} of {events} event"));
}

#[test]
fn the_same_bits_flip_from_a_configs_own_events() {
    let rules = json!([{"call": "@copy", "fault": "corrupt", "bits": 5, "times": 1}]);
    let recorded = Scenario::new("cli_steps").arg("computes=0").rules(rules);
    let recorded = recorded.run().expect_success();
    assert_ne!(recorded.stdout, "total 0\n");
    let again = replay(on_steps(&REPLAY, "computes=0"), &recorded);
    assert_eq!(again.expect_success().stdout, recorded.stdout);
}

#[test]
fn each_process_gets_its_own_faults() {
    let rule = r#"{"call": "@alloc", "skip": 5, "percent": 50}"#;
    let script = "steps lists_failures=3; echo next; steps lists_failures=60";
    let recorded = on_script(&recording(rule), script).run().expect_success();
    let again = replay(on_script(&REPLAY, script), &recorded).expect_success();
    assert_eq!(again.stdout, recorded.stdout);

    let Some(ranks) = on_two_ranks(&recording(rule), "lists_failures=60") else {
        return;
    };
    let recorded = ranks.run().expect_success();
    let ranks = on_two_ranks(&REPLAY, "lists_failures=60").unwrap();
    let again = replay(ranks, &recorded).expect_success();
    assert_eq!(sorted_lines(&again), sorted_lines(&recorded));
}

fn two_events() -> Outcome {
    let rule = r#"{"name": "oom", "call": "@alloc", "matches": [2, 8]}"#;
    let recorded = on_steps(&recording(rule), "lists_failures=9").run();
    recorded.expect_success()
}

#[test]
fn calls_that_differ_are_named() {
    let again = replay(on_steps(&REPLAY, "reports lists_failures=3"), &two_events());
    let again = again.expect_status(1).expect_stderr(
        "match 2 of rule \"oom\" was cuMemAlloc_v2 of 2 bytes, and is now cuMemAlloc_v2 of 1 bytes",
    );
    again.expect_stderr("match 8 of rule \"oom\" was cuMemAlloc_v2 of 8 bytes, and never came");
}

#[test]
fn a_cut_off_file_gives_its_whole_lines() {
    let events = text_of(&two_events(), "events.jsonl");
    let replay = |text: &str| on_steps(&REPLAY, "lists_failures=9").file("events.jsonl", text);
    let outcome = replay(&events[..events.len() - 30]).run().expect_success();
    let outcome = outcome.expect_stderr("events.jsonl:2: the file is cut off");
    assert_eq!(outcome.stdout, "1 failed\n");

    let nothing = replay(&events[..30]).run().expect_status(78);
    nothing.expect_stderr("no event to replay");
    let broken = replay(&format!("{}\n{events}", &events[..30])).run();
    broken
        .expect_status(78)
        .expect_stderr("events.jsonl:1: not an event");
    let endless = cli(&["replay", "/dev/zero", "--", "true"]).run();
    endless.expect_status(78).expect_stderr("too long");
}

#[test]
fn two_runs_in_one_file_need_a_choice() {
    let (first, second) = (two_events(), two_events());
    let both = text_of(&first, "events.jsonl") + &text_of(&second, "events.jsonl");
    let replay = |args| on_steps(args, "lists_failures=9").file("events.jsonl", &both);
    replay(&REPLAY)
        .run()
        .expect_status(78)
        .expect_stderr("--pid");
    let pid = format!("--pid={}", second.events()[0]["pid"]);
    let chosen = replay(&["replay", "events.jsonl", &pid]).run();
    assert_eq!(chosen.expect_success().stdout, second.stdout);
}

#[test]
fn damaged_files_are_replayed_or_refused() {
    standin_only!();
    let recorded = two_events();
    let text = text_of(&recorded, "events.jsonl").into_bytes();
    let mut files = Vec::new();
    for at in (0..text.len()).step_by(7) {
        let mut damaged = text.clone();
        damaged[at] = b"\0\xff\"{[9-\n,"[at % 9];
        files.push(damaged);
    }
    let event = &recorded.events()[0];
    for key in event.as_object().unwrap().keys() {
        for odd in [Value::Null, json!(0), json!(u64::MAX), json!(""), json!({})] {
            let mut event = event.clone();
            event[key] = odd;
            files.push(event.to_string().into_bytes());
        }
    }
    for file in files {
        let replay = on_steps(&REPLAY, "lists_failures=9").file("events.jsonl", &file);
        let outcome = replay.run();
        let shown = String::from_utf8_lossy(&file);
        let orderly = matches!(outcome.status.code(), Some(0 | 1 | 78));
        assert!(
            orderly && !outcome.messages().is_empty(),
            "{shown} {outcome:#?}"
        );
    }
}

#[test]
fn a_fault_that_is_taken_back_counts_in_neither_run_nor_replay() {
    standin_only!();
    // The trap leaves a dead context, in which the driver refuses the stall.
    let trap = r#"{"call": "@alloc", "fault": "trap", "when": "after"}"#;
    let stall = r#"{"name": "slow", "call": "@copy", "fault": "stall", "millis": 1}"#;
    let script = "steps computes=0 || true";
    let run = [&recording(trap)[..], &["--rule", stall]].concat();
    let recorded = on_script(&run, script).run().expect_status(1);
    let recorded = recorded.expect_stderr("rule \"slow\" never fired");
    let again = replay(on_script(&REPLAY, script), &recorded).expect_success();
    again.expect_stderr("replayed 1 of 1 event");
}

#[test]
fn a_recorded_code_holds_when_the_default_has_changed() {
    let events = text_of(&two_events(), "events.jsonl").replacen("\"code\":2,", "\"code\":999,", 1);
    let replay = on_steps(&REPLAY, "reports reports").file("events.jsonl", events);
    replay.run().expect_stderr("failed with 999");
}

#[test]
fn a_byte_order_mark_a_pipe_and_a_retraction_are_read() {
    let events = text_of(&two_events(), "events.jsonl");
    let first = events.lines().next().unwrap();
    let retraction = first.replacen('{', "{\"retracted\": true, ", 1);
    let script = r#"cat events.jsonl | "$0" replay /dev/stdin -- "$1" lists_failures=9"#;
    let shell = Scenario::of("sh").args(["-c", script]);
    let shell = shell.arg(product("cufaultinj")).arg(subject());
    let shell = shell.file("events.jsonl", format!("\u{feff}{events}{retraction}\n"));
    let outcome = shell.run().expect_success();
    assert_eq!(outcome.expect_stderr("1 of 1 event").stdout, "7 failed\n");
}

#[test]
fn utf_16_is_named() {
    let text = format!("\u{feff}{}", text_of(&two_events(), "events.jsonl"));
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<u8> = text.encode_utf16().flat_map(to_bytes).collect();
        let outcome = on_steps(&REPLAY, "reports").file("events.jsonl", bytes);
        outcome.run().expect_status(78).expect_stderr("UTF-16");
    }
}

#[test]
fn the_configs_memory_limit_holds_in_the_replay() {
    let config = json!({"memoryLimit": 4, "rules": [{"call": "@alloc", "times": 1}]});
    let run = ["run", "--events", "events.jsonl", "--config", "faults.json"];
    let run = on_steps(&run, "lists_failures=5").file("faults.json", config.to_string());
    let again = replay(on_steps(&REPLAY, "lists_failures=5"), &run.run());
    assert_eq!(again.expect_success().stdout, "0 failed\n4 failed\n");
}
