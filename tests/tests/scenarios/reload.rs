//! `dynamic`: the config follows its file.

use std::fs;
use std::os::unix::fs::symlink;

use cufaultinj_tests::*;

use crate::BORROW;

fn failing_with(code: i32) -> String {
    let rule = json!({"name": "it", "call": "@alloc", "code": code});
    json!({"dynamic": true, "rules": [rule]}).to_string()
}

fn await_code(steps: &mut Steps, code: i32) {
    eventually(&format!("the code {code}"), || steps.answer(BORROW) == code);
}

fn follows(save: impl Fn(&Steps, i32)) {
    let mut steps = Steps::of(Scenario::new("steps").config(failing_with(2)));
    steps.expect(BORROW, 2);
    // Of the same length, so that the size tells nothing.
    for code in [214, 999, 700, 214] {
        save(&steps, code);
        await_code(&mut steps, code);
    }
    steps.finish();
}

#[test]
fn saving_in_place() {
    follows(|steps, code| fs::write(steps.path("faults.json"), failing_with(code)).unwrap());
}

#[test]
fn saving_by_rename() {
    follows(|steps, code| {
        fs::write(steps.path("next"), failing_with(code)).unwrap();
        fs::rename(steps.path("next"), steps.path("faults.json")).unwrap();
    });
}

#[test]
fn saving_by_moving_the_old_file_away() {
    follows(|steps, code| {
        fs::rename(steps.path("faults.json"), steps.path("faults.json~")).unwrap();
        fs::write(steps.path("faults.json"), failing_with(code)).unwrap();
    });
}

#[test]
fn saving_by_swapping_a_link() {
    follows(|steps, code| {
        fs::write(steps.path(&format!("{code}.json")), failing_with(code)).unwrap();
        symlink(format!("{code}.json"), steps.path("next")).unwrap();
        fs::rename(steps.path("next"), steps.path("faults.json")).unwrap();
    });
}

#[test]
fn a_save_whose_hooks_are_refused_is_tried_again() {
    let mut steps = Steps::of(Scenario::new("steps").config(json!({"dynamic": true})));
    steps.ok(BORROW).ok("deaf_thread 1");
    fs::write(steps.path("faults.json"), failing_with(2)).unwrap();
    let refusal = "will try again: no hook was put in, since thread";
    eventually("the refusal", || steps.stderr().contains(refusal));
    steps.ok(BORROW).ok("deaf_thread 0");
    await_code(&mut steps, 2);
    assert_eq!(steps.finish().stderr.matches(refusal).count(), 1);
}

/// Saves the config with one more rule, and waits until that is in force.
fn save(steps: &mut Steps, mut config: Value, marker: &str) {
    let rule = json!({"name": marker, "call": "@memset", "percent": 0});
    config["rules"].as_array_mut().unwrap().push(rule);
    fs::write(steps.path("faults.json"), config.to_string()).unwrap();
    eventually("the reload", || {
        steps.api("rules").to_string().contains(marker)
    });
}

#[test]
fn unchanged_rules_keep_their_counts_and_changed_ones_start_again() {
    let rules = json!([{"name": "it", "call": "@alloc", "times": 2}, {"call": "@sync", "code": 719, "times": 1}]);
    let mut config = json!({"dynamic": true, "rules": rules});
    let mut steps = Steps::of(Scenario::new("steps").config(&config));
    steps.expect(BORROW, 2);
    assert_eq!(steps.failures(2, "sync"), [1]);

    save(&mut steps, config.clone(), "first-save");
    assert_eq!(steps.failures(3, BORROW), [1]);
    steps.expect_count("it", 4, 2).ok("sync");

    config["rules"][0]["times"] = 1.into();
    save(&mut steps, config, "second-save");
    assert_eq!(steps.failures(3, BORROW), [1]);
    steps.expect_count("it", 3, 1);
    steps.finish();
}

#[test]
fn nvidias_entries_start_their_budgets_again() {
    let entry = json!({"percent": 100, "substituteReturnCode": 2, "interceptionCount": 2});
    let config = json!({"dynamic": true, "rules": [], "cudaRuntimeFaults": {"cudaMalloc": entry}});
    let mut steps = Steps::of(Scenario::new("steps").config(&config));
    assert_eq!(steps.failures(4, BORROW), [1, 2]);
    save(&mut steps, config.clone(), "first-save");
    // Takes the engine's lock, so the reload is over when it returns.
    steps.api("counts");
    assert_eq!(steps.failures(4, BORROW), [1, 2]);
    steps.finish();
}

#[test]
fn rules_from_the_api_stay() {
    let mut steps = Steps::of(Scenario::new("steps").config(failing_with(2)));
    steps
        .set_rule(json!({"name": "mine", "call": "@sync", "code": 999}))
        .expect(BORROW, 2);
    save(
        &mut steps,
        json!({"dynamic": true, "rules": []}),
        "first-save",
    );
    steps.ok(BORROW).expect("sync", 999);
    steps.finish();
}

#[test]
fn a_bad_save_keeps_the_last_good_rules() {
    let mut steps = Steps::of(Scenario::new("steps").config(failing_with(2)));
    steps.expect(BORROW, 2);
    let misspelt = failing_with(999).replace("@alloc", "cudaMaloc");
    fs::write(steps.path("faults.json"), misspelt).unwrap();
    eventually("the complaint", || steps.stderr().contains("cudaMaloc"));
    steps.expect(BORROW, 2);
    fs::write(steps.path("faults.json"), failing_with(214)).unwrap();
    await_code(&mut steps, 214);
    steps.finish();
}

#[test]
fn a_config_that_starts_empty_arms_later() {
    let mut steps = Steps::without_api(Scenario::new("steps").config(json!({"dynamic": true})));
    steps.ok(BORROW);
    fs::write(steps.path("faults.json"), failing_with(2)).unwrap();
    await_code(&mut steps, 2);
    steps.finish();
}

#[test]
fn only_a_dynamic_config_starts_a_thread() {
    standin_only!();
    for (dynamic, threads) in [(false, 1), (true, 2)] {
        let config = json!({"dynamic": dynamic, "rules": [{"call": "@alloc"}]});
        let mut steps = Steps::without_api(Scenario::new("steps").config(config));
        steps.expect(BORROW, 2);
        assert_eq!(
            fs::read_dir(format!("/proc/{}/task", steps.pid()))
                .unwrap()
                .count(),
            threads
        );
    }
}
