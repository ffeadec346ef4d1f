//! The C API, the one state of a process, and CUPTI's one subscription.

use std::fs;

use cufaultinj_tests::*;

use crate::BORROW;

#[test]
fn a_rule_works_before_and_after_cuda_has_started() {
    for (injected, started) in [(false, false), (false, true), (true, false), (true, true)] {
        let scenario = Scenario::new("steps");
        let mut steps = Steps::of(if injected {
            scenario.injected()
        } else {
            scenario
        });
        if started {
            steps.ok(BORROW);
        }
        steps.set_rule(json!({"call": "@alloc", "times": 1}));
        steps.expect(BORROW, 2).ok(BORROW).expect_count("it", 2, 1);
        steps.finish();
    }
}

#[test]
fn a_programs_own_pool_asks_whether_to_fail() {
    let mut steps = Steps::of(Scenario::new("steps"));
    steps.set_rule(json!({"call": "@poolAlloc", "minBytes": 100, "skip": 1, "times": 1}));
    for (bytes, answer) in [(99, 0), (100, 0), (200, 1), (300, 0)] {
        steps.expect(format!("should_fail {bytes}"), answer);
    }
    let event = steps.api("events")[0].clone();
    assert_eq!(
        [&event["call"], &event["pool"], &event["bytes"]],
        [&json!("pool:own"), &json!("arena"), &json!(200)]
    );
    steps.expect_count("it", 3, 1);
    steps.finish();
}

#[test]
fn rules_are_listed_removed_and_still_counted() {
    let mut steps = Steps::with_rule(json!({"call": "@alloc"}));
    let unnamed = steps.api(r#"set_rule {"call": "@sync", "code": 999}"#)["name"].clone();
    let rules = steps.api("rules");
    assert_eq!(
        [&rules[0]["name"], &rules[1]["name"]],
        [&json!("it"), &unnamed]
    );
    steps.expect(BORROW, 2).expect("sync", 999);

    steps.api("remove_rule it");
    steps
        .ok(BORROW)
        .expect("sync", 999)
        .expect_count("it", 1, 1);
    assert_eq!(steps.api("count it")["active"], false);

    steps.api("clear_rules");
    steps.ok("sync");
    assert_eq!(steps.api("rules"), json!([]));
    assert_eq!(steps.api("counts")["injected"], 3);
    assert_eq!(steps.api(r#"call {"op": "counts"}"#), steps.api("counts"));
    steps.finish();
}

#[test]
fn reset_drops_every_rule_count_and_limit() {
    let mut steps = Steps::with_rule(json!({"call": "@sync", "code": 999}));
    steps.api("set_memory_limit 100");
    steps.expect("sync", 999).expect(BORROW, 2);
    steps.api("reset");
    steps.ok("sync").ok(BORROW).api_error("count it", "invalid");
    assert_eq!(steps.api("counts"), json!({"injected": 0, "rules": []}));
    assert_eq!(steps.api("events"), json!([]));
    steps.finish();
}

#[test]
fn load_config_replaces_only_the_files_rules() {
    let other = json!({"rules": [{"call": "@create", "code": 214}]});
    let scenario = Scenario::new("steps").file("other.json", other.to_string());
    let mut steps = Steps::of(scenario.rules(json!([{"call": "@alloc"}])));
    steps
        .set_rule(json!({"call": "@sync", "code": 999}))
        .expect(BORROW, 2);
    steps.api("load_config other.json");
    steps
        .ok(BORROW)
        .expect("create_stream", 214)
        .expect("sync", 999);
    assert_eq!(steps.api("counts")["injected"], 3);
    steps.finish();
}

#[test]
fn only_the_latest_events_are_kept() {
    let mut steps = Steps::with_rule(json!({"call": "@alloc"}));
    steps.expect(format!("threads 1 1500 {BORROW}"), 1500);
    let events = steps.api("events");
    assert_eq!(events.as_array().unwrap().len(), 1000);
    assert_eq!([&events[0]["n"], &events[999]["n"]], [501, 1500]);
}

#[test]
fn status_says_what_is_in_use() {
    let mut steps = Steps::ready();
    let idle = steps.api("status");
    assert_eq!(
        [&idle["armed"], &idle["cupti"]],
        [&json!(false), &Value::Null]
    );
    assert!(idle["reason"].is_string(), "{idle}");
    let armed = steps.set_rule(json!({"call": "cudaMalloc"})).api("status");
    println!("{armed}");
    assert_eq!(armed["armed"], true);
    assert_eq!(armed["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(armed["library"], json!(library()));
    assert!(armed["driverVersion"].as_u64() >= Some(12000));
    if let Ok(named) = std::env::var("CUFAULTINJ_CUPTI_PATH") {
        assert!(!on_gpu() || armed["cupti"]["path"] == named.as_str());
    }
    assert!(
        armed["cupti"]["path"]
            .as_str()
            .unwrap()
            .contains("libcupti")
    );
}

/// Loads a copy of the library, as the jar does: under a fresh name, deleted at once.
fn load_copy(steps: &mut Steps, name: &str) {
    let copy = steps.path(name);
    fs::copy(library(), &copy).unwrap();
    steps.ok(format!("load {}", copy.display()));
    fs::remove_file(copy).unwrap();
}

#[test]
fn copies_of_the_library_share_one_state_in_either_order() {
    for injected_first in [true, false] {
        let scenario = Scenario::new("steps").rules(json!([{"name": "file", "call": "@alloc"}]));
        let mut steps = Steps::without_api(scenario);
        if injected_first {
            steps.ok("free_null");
        }
        load_copy(&mut steps, "first.so");
        steps.set_rule(json!({"call": "@sync", "code": 999}));
        steps.expect(BORROW, 2).expect("sync", 999);

        load_copy(&mut steps, "second.so");
        steps.expect_count("file", 1, 1).expect_count("it", 1, 1);
        steps
            .ok(format!("load {}", library().display()))
            .api("remove_rule it");
        steps.ok("sync");
        let outcome = steps.finish();
        assert_eq!(outcome.events().len(), 2);
        assert!(!outcome.stderr.contains("never fired"), "{outcome:#?}");
    }
}

/// The step by which the program subscribes to the CUPTI that the library uses.
pub fn subscribe_step() -> String {
    let mut steps = Steps::of(Scenario::new("steps"));
    let status = steps.set_rule(json!({"call": "cudaMalloc"})).api("status");
    format!("subscribe {}", status["cupti"]["path"].as_str().unwrap())
}

#[test]
fn the_subscription_is_held_only_while_a_rule_names_the_runtime() {
    let (subscribe, mut steps) = (subscribe_step(), Steps::ready());
    steps.ok(&subscribe).ok("unsubscribe");
    let ways = [
        (
            r#"set_rule {"name": "it", "call": "cudaMalloc"}"#,
            "remove_rule it",
        ),
        (r#"set_rule {"call": "cudaMalloc"}"#, "clear_rules"),
        (r#"set_rule {"call": "cudaMal*"}"#, "reset"),
    ];
    for (take, give_back) in ways {
        steps.api(take);
        steps.expect(&subscribe, 39).expect(BORROW, 2);
        steps.api(give_back);
        steps.ok(&subscribe).ok(BORROW).ok("unsubscribe");
    }
    steps.finish();
}

#[test]
fn other_rules_and_the_limit_work_beside_a_profiler_and_never_load_cupti() {
    for beside_a_profiler in [false, true] {
        let mut steps = Steps::ready();
        if beside_a_profiler {
            steps.ok(subscribe_step());
        }
        for setting in [
            r#"set_rule {"call": ["@alloc", "@copy", "@memset"], "code": 2}"#,
            r#"set_rule {"call": "cuMemAlloc*"}"#,
            r#"set_rule {"call": "@alloc", "fault": "sticky", "code": 2}"#,
            "set_memory_limit 100",
        ] {
            steps.api(setting);
            steps.expect(BORROW, 2).expect(BORROW, 2).api("reset");
            steps.ok(BORROW);
        }
        steps.set_rule(json!({"call": "@copy", "fault": "corrupt", "mayNotFire": true}));
        assert_eq!(steps.api("status")["cupti"], Value::Null);
        steps.finish();
    }
}

#[test]
fn closing_a_scope_removes_its_rules_and_fails_if_one_never_fired() {
    let mut steps = Steps::ready();
    steps.api("open_scope first");
    steps.set_rule(json!({"call": "@alloc"})).expect(BORROW, 2);
    assert_eq!(steps.last_event()["label"], "first");
    steps.api("close_scope");
    steps.ok(BORROW).api("open_scope second");
    steps.set_rule(json!({"call": "@alloc"})).api("reset");
    let failure = steps.api_error("close_scope", "state");
    assert!(failure.contains("\"it\" never fired"), "{failure}");
    steps.api_error("close_scope", "invalid");
    steps.finish();
}
