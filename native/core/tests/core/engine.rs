use cufaultinj_core::config::MAX_RULES;
use cufaultinj_core::engine::{Above, Lane};
use cufaultinj_core::{Config, Error};

use crate::support::{Fake, UNARMABLE, call_under, engine, hits, id, rule};

#[test]
fn each_trigger_takes_the_matches_that_it_names() {
    for (trigger, expected) in [
        (r#""skip": 2, "times": 1"#, &[3][..]),
        (r#""every": 4"#, &[4, 8, 12]),
        (r#""skip": 1, "every": 5"#, &[6, 11]),
        (r#""every": 5, "burst": 3"#, &[5, 6, 7, 10, 11, 12]),
        (r#""every": 5, "burst": 3, "times": 4"#, &[5, 6, 7, 10]),
        (r#""matches": [9, 2]"#, &[2, 9]),
        (r#""afterMillis": 600000"#, &[]),
        (r#""percent": 0"#, &[]),
    ] {
        let engine = engine(&[&format!(r#"{{"name": "r", "call": "@alloc", {trigger}}}"#)]);
        assert_eq!(hits(engine, 12), expected, "{trigger}");
        let count = engine.count("r", None).unwrap();
        assert_eq!((count.matched, count.injected), (12, expected.len() as u64));
    }
}

#[test]
fn a_seed_keeps_its_pattern_from_one_setting_and_release_to_the_next() {
    let engine = engine(&[]);
    let pattern = |seed| {
        engine.reset().unwrap();
        engine.set_seed(seed).unwrap();
        engine
            .set_rule(rule(r#"{"call": "@alloc", "percent": 10}"#))
            .unwrap();
        hits(engine, 60)
    };
    let recorded = [7, 8, 10, 16, 18, 22, 38, 39, 50];
    assert_eq!(pattern(41), recorded);
    assert_eq!(
        pattern(41),
        recorded,
        "set again, under another made-up name"
    );
    assert_ne!(pattern(42), pattern(41));
}

#[test]
fn times_is_exact_under_threads() {
    let engine =
        engine(&[r#"{"name": "r", "call": "@alloc", "times": 100, "percent": 50, "burst": 3}"#]);
    let threads: Vec<_> = (0..12)
        .map(|_| std::thread::spawn(move || hits(engine, 1000).len()))
        .collect();
    assert_eq!(
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum::<usize>(),
        100
    );
    assert_eq!(engine.count("r", None).unwrap().matched, 12_000);
}

#[test]
fn a_shot_that_is_dropped_or_retracted_goes_back_to_the_budget() {
    let engine = engine(&[r#"{"name": "r", "call": "@alloc", "times": 1}"#]);
    let (mut lane, call) = (Lane::new(engine), Fake(id("cuMemAlloc_v2"), 1));
    drop(lane.decide(&call, None, true).unwrap());
    let mut shot = lane.decide(&call, None, true).unwrap();
    assert!(shot.commit(&call));
    shot.retract();
    assert_eq!((engine.injected(), engine.events().len()), (0, 0));
    assert_eq!(hits(engine, 3), [1]);
}

#[test]
fn a_rule_on_both_apis_matches_an_application_call_once() {
    let engine = engine(&[
        r#"{"name": "both", "call": "*", "percent": 0}"#,
        r#"{"name": "not", "call": "@alloc", "except": "cudaMalloc"}"#,
    ]);
    let mut lane = Lane::new(engine);
    let above = Some(Above {
        function: id("cudaMalloc"),
        undecided: false,
    });
    assert_eq!(
        call_under(&mut lane, &Fake(id("cudaMalloc"), 1), None),
        None
    );
    assert_eq!(
        call_under(&mut lane, &Fake(id("cuMemAlloc_v2"), 1), above),
        None
    );
    assert_eq!(engine.count("both", None).unwrap().matched, 1);
    assert_eq!(hits(engine, 1), [1]);
}

#[test]
fn a_driver_rule_wins_over_a_later_runtime_rule() {
    let rules = [
        r#"{"name": "driver", "call": "@alloc", "times": 1}"#,
        r#"{"name": "runtime", "call": "cudaMalloc"}"#,
    ];
    let mut lane = Lane::new(engine(&rules));
    assert!(lane.plan().slot(id("cudaMalloc")).deferred);
    let above = Some(Above {
        function: id("cudaMalloc"),
        undecided: true,
    });
    let mut winner = || call_under(&mut lane, &Fake(id("cuMemAlloc_v2"), 1), above).unwrap();
    assert_eq!([winner(), winner()], ["driver", "runtime"]);
    assert!(
        !engine(&[rules[1], rules[0]])
            .plan()
            .slot(id("cudaMalloc"))
            .deferred
    );
}

#[test]
fn a_replaced_rule_keeps_its_place_and_its_handle_its_counts() {
    let engine = engine(&[
        r#"{"name": "a", "call": "@alloc"}"#,
        r#"{"name": "b", "call": "@free"}"#,
    ]);
    hits(engine, 2);
    let old = engine.count("a", None).unwrap();
    engine
        .set_rule(rule(r#"{"name": "a", "call": "@copy"}"#))
        .unwrap();
    engine.remove_rule("a", Some(old.id)).unwrap();
    assert_eq!(engine.rules()[0].call[0].as_str(), "@copy");
    assert_eq!(engine.count("a", Some(old.id)).unwrap().injected, 2);
    assert_eq!(engine.count("a", None).unwrap().injected, 0);
    assert!(matches!(engine.count("c", None), Err(Error::Invalid(_))));
}

#[test]
fn a_change_that_cannot_be_armed_changes_nothing() {
    let engine = engine(&[r#"{"name": "a", "call": "@alloc"}"#]);
    let refused = engine.set_rule(rule(&format!(r#"{{"name": "a", "call": "{UNARMABLE}"}}"#)));
    assert!(matches!(refused, Err(Error::State(_))));
    assert_eq!(hits(engine, 1), [1]);
    assert_eq!(engine.counts().rules.len(), 1);
}

#[test]
fn a_config_replaces_only_the_files_rules() {
    let engine = engine(&[r#"{"name": "api", "call": "@free"}"#]);
    let text = r#"{"rules": [{"name": "kept", "call": "@alloc", "times": 1}],
        "cudaDriverFaults": {"cuMemAlloc": {"percent": 100, "substituteReturnCode": 2, "interceptionCount": 2}}}"#;
    let apply = |text| {
        engine
            .apply_config(Config::parse(text, "").unwrap())
            .unwrap()
    };
    apply(text);
    assert_eq!(hits(engine, 5), [1, 2, 3]);
    apply(text);
    assert_eq!(hits(engine, 5), [1, 2], "only NVIDIA's entry starts again");
    assert_eq!(engine.count("kept", None).unwrap().matched, 10);
    apply("{}");
    assert_eq!(engine.rules().len(), 1);
}

#[test]
fn the_exit_report_names_the_rules_that_should_have_fired() {
    let engine = engine(&[
        r#"{"name": "fired", "call": "@alloc"}"#,
        r#"{"name": "off", "call": "@free", "percent": 0}"#,
        r#"{"name": "optional", "call": "@free", "mayNotFire": true}"#,
        r#"{"name": "removed", "call": "@alloc"}"#,
    ]);
    hits(engine, 2);
    engine.remove_rule("removed", None).unwrap();
    assert_eq!(
        engine.exit_report(),
        [r#"rule "removed" never fired (2 matches)"#]
    );
}

#[test]
fn rules_past_the_limit_are_refused() {
    let text = format!(
        r#"{{"rules": [{}]}}"#,
        r#"{"call": "cuMemFree"},"#.repeat(MAX_RULES)
    );
    let engine = engine(&[]);
    engine
        .apply_config(Config::parse(&text, "").unwrap())
        .unwrap();
    assert!(matches!(
        engine.set_rule(rule(r#"{"call": "@alloc"}"#)),
        Err(Error::Invalid(_))
    ));
    assert_eq!(engine.rules().len(), MAX_RULES);
}

#[test]
fn nothing_is_injected_once_the_process_is_ending() {
    let engine = engine(&[r#"{"call": "@alloc"}"#]);
    assert_eq!(hits(engine, 1), [1]);
    engine.close();
    assert!(hits(engine, 3).is_empty());
    assert_eq!((engine.injected(), engine.events().len()), (1, 1));
}

#[test]
fn a_burst_whose_first_shot_is_not_committed_ends_and_returns_its_budget() {
    for anywhere in [false, true] {
        let keys = format!(r#""burst": 3, "burstAnywhere": {anywhere}, "times": 3"#);
        let engine = engine(&[&format!(r#"{{"call": "@alloc", "every": 2, {keys}}}"#)]);
        let (mut lane, call) = (Lane::new(engine), Fake(id("cuMemAlloc_v2"), 1));
        assert!(lane.decide(&call, None, true).is_none());
        assert!(lane.decide(&call, None, true).is_some());
        let hit = (3..9).filter(|_| call_under(&mut lane, &call, None).is_some());
        assert_eq!(Vec::from_iter(hit), [4, 5, 6]);
    }
}
