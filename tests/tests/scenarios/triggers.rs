//! Which matches fire, and which rule wins.

use std::thread::sleep;
use std::time::Duration;

use cufaultinj_tests::*;

use crate::BORROW;

#[test]
fn skip_every_times_and_burst_pick_the_matches() {
    let mut steps = Steps::ready();
    let cases = [
        (json!({"skip": 9}), vec![10, 11, 12]),
        (json!({"times": 2}), vec![1, 2]),
        (json!({"every": 5}), vec![5, 10]),
        (json!({"skip": 2, "every": 3, "times": 2}), vec![5, 8]),
        (json!({"every": 5, "burst": 2}), vec![5, 6, 10, 11]),
        (
            json!({"every": 5, "burst": 3, "times": 4}),
            vec![5, 6, 7, 10],
        ),
        (json!({"matches": [2, 7]}), vec![2, 7]),
        (json!({"percent": 0}), vec![]),
    ];
    for call in ["@alloc", "cudaMalloc", "cuMemAlloc_v2"] {
        for (mut rule, expected) in cases.clone() {
            rule["call"] = call.into();
            assert_eq!(
                steps.set_rule(rule.clone()).failures(12, BORROW),
                expected,
                "{rule}"
            );
            steps.expect_count("it", 12, expected.len() as u64);
        }
    }
    steps.finish();
}

#[test]
fn a_burst_stays_on_its_thread() {
    let mut steps = Steps::with_rule(json!({"call": "@alloc", "matches": [1], "burst": 3}));
    steps
        .expect(BORROW, 2)
        .ok(format!("on_thread other {BORROW}"));
    assert_eq!(steps.failures(4, BORROW), [1, 2]);
    steps.finish();
}

#[test]
fn after_millis_counts_from_the_setting() {
    let mut steps = Steps::with_rule(json!({"call": "@alloc", "afterMillis": 600_000}));
    steps.ok(BORROW);
    steps.set_rule(json!({"call": "@alloc", "afterMillis": 50}));
    sleep(Duration::from_millis(60));
    steps.expect(BORROW, 2);
    steps.finish();
}

#[test]
fn times_is_exact_under_twelve_threads() {
    let mut steps = Steps::ready();
    for _ in 0..7 {
        for call in ["@alloc", "cudaMallocAsync", "cuMemAllocAsync"] {
            steps.set_rule(json!({"call": call, "times": 100}));
            steps
                .expect("threads 12 50 borrow async 256", 100)
                .expect_count("it", 600, 100);
        }
    }
    steps.finish();
}

fn pattern(seed: Option<u64>) -> (Vec<usize>, u64) {
    let mut config = json!({"rules": [{"call": "@alloc", "percent": 30}]});
    if let Some(seed) = seed {
        config["seed"] = seed.into();
    }
    let mut steps = Steps::of(Scenario::new("steps").config(config));
    let failures = steps.failures(200, "borrow async 256");
    assert!((20..=100).contains(&failures.len()), "{failures:?}");
    let seed = steps.last_event()["seed"].as_u64().unwrap();
    steps.finish().expect_stderr(&format!("seed {seed}"));
    (failures, seed)
}

#[test]
fn the_logged_seed_gives_the_same_pattern_again() {
    let (first, seed) = pattern(None);
    assert_eq!(pattern(Some(seed)).0, first);
    assert_ne!(pattern(None).0, first);
}

#[test]
fn the_pattern_depends_on_neither_threads_nor_other_rules() {
    let mut steps = Steps::ready();
    let mut fired = |step: &str, other: bool| {
        steps.api("reset");
        steps.api("set_seed 7");
        if other {
            steps.set_rule(json!({"name": "other", "call": "@launch", "percent": 50}));
        }
        steps
            .set_rule(json!({"call": "@alloc", "percent": 12.5}))
            .answer(step);
        let events = steps.api("events");
        let mut n: Vec<_> = events
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["n"].as_u64())
            .collect();
        n.sort_unstable();
        n
    };
    let alone = fired("repeat 800 borrow async 256", false);
    assert!((50..=150).contains(&alone.len()), "{alone:?}");
    assert_eq!(fired("threads 8 100 borrow async 256", true), alone);
}

#[test]
fn unnamed_rules_on_the_same_calls_draw_apart() {
    let rules = [2, 999].map(|code| json!({"call": "@alloc", "percent": 30, "code": code}));
    let mut steps = Steps::of(Scenario::new("steps").rules(json!(rules)));
    let results = steps.answer(format!("repeat 200 {BORROW}"));
    let has = |code| results.as_array().unwrap().contains(&json!(code));
    assert!(has(0) && has(2) && has(999), "{results}");
    steps.finish();
}

#[test]
fn the_first_rule_that_fires_wins_whichever_api_it_names() {
    let mut steps = Steps::ready();
    let calls = ["cudaMalloc", "cuMemAlloc_v2", "@alloc"];
    for first in calls {
        for second in calls {
            steps.api("reset");
            steps.set_rule(json!({"name": "first", "call": first, "code": 2, "every": 2}));
            steps.set_rule(json!({"name": "second", "call": second, "code": 999}));
            let results = steps.answer(format!("repeat 4 {BORROW}"));
            assert_eq!(results, json!([999, 2, 999, 2]), "{first} before {second}");
            steps
                .expect_count("first", 4, 2)
                .expect_count("second", 4, 2);
        }
    }
    steps.finish();
}

#[test]
fn a_call_matches_once_and_gets_one_fault() {
    let mut steps = Steps::ready();
    for call in [json!(["cudaMalloc", "cuMemAlloc_v2", "@alloc"]), json!("*")] {
        steps.set_rule(json!({"call": call, "fault": "delay", "millis": 1}));
        steps.ok("alloc plain 256").expect_count("it", 1, 1);
    }
    steps.finish();
}

#[test]
fn a_replaced_rule_keeps_its_place() {
    let mut steps = Steps::with_rule(json!({"call": "@alloc", "code": 2}));
    steps
        .set_rule(json!({"name": "later", "call": "@alloc", "code": 999}))
        .expect(BORROW, 2);
    steps
        .set_rule(json!({"call": "@alloc", "code": 214}))
        .expect(BORROW, 214);
    steps.api("remove_rule it");
    steps.expect(BORROW, 999);
}

#[test]
fn names_ids_globs_and_except_choose_the_calls() {
    let mut steps = Steps::ready();
    let cases = [
        (json!({"call": "cudaMalloc"}), [2, 0, 0]),
        (json!({"call": "runtime:20"}), [2, 0, 0]),
        (json!({"call": "driver:243"}), [2, 0, 2]),
        (json!({"call": "cudaMalloc*"}), [2, 2, 0]),
        (
            json!({"call": "cuMemAlloc*", "except": "*Async*"}),
            [2, 0, 2],
        ),
        (
            json!({"call": "@alloc", "except": "cuMemAlloc_v2"}),
            [0, 2, 0],
        ),
        (json!({"call": "@alloc", "except": "cudaMalloc"}), [0, 2, 2]),
    ];
    for (rule, expected) in cases {
        steps.set_rule(rule.clone());
        let results =
            ["plain", "async", "driver"].map(|it| steps.answer(format!("borrow {it} 256")));
        assert_eq!(results, expected, "{rule}");
    }
    steps.finish();
}
