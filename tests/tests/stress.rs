//! 16 threads make calls while rules are set, replaced, removed and reloaded.
//!
//! `tests/scenarios/stress.c` checks each call; these check its totals.

use std::time::Duration;

use cufaultinj_tests::*;

const CALLS: u64 = 10_000_000;
const MOST_GROWTH_KIB: i64 = 4096;

fn stress(threads: &str, mode: &str) -> Value {
    // A GPU is stressed for a time, the stand-in for a number of calls.
    let (calls, seconds) = if on_gpu() {
        (u64::MAX >> 1, 60)
    } else {
        (CALLS, 900)
    };
    let scenario = Scenario::new("stress")
        .arg(library())
        .timeout(Duration::from_secs(seconds + 60));
    let outcome = scenario
        .args([threads, &calls.to_string(), &seconds.to_string(), mode])
        .run();
    let outcome = outcome.expect_success();
    assert!(!outcome.stderr.contains("disagrees"), "{outcome:#?}");
    println!("{mode}: {}", outcome.stdout);

    let totals: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let number = |key: &str| totals[key].as_i64().unwrap();
    assert!(on_gpu() || number("calls") >= CALLS as i64);
    assert!(number("failures") > 0 && number("changes") > 13);
    assert_eq!(
        totals["counts"]["ok"]["injected"],
        number("failures") + number("steadyFailures")
    );
    assert!(number("endKiB") - number("warmKiB") < MOST_GROWTH_KIB);
    totals
}

#[test]
fn a_rule_that_stays_counts_every_call() {
    let totals = stress("16", "steady");
    let rules = totals["counts"]["ok"]["rules"].as_array().unwrap();
    let steady = rules.iter().find(|rule| rule["name"] == "steady").unwrap();
    let calls = totals["steadyCalls"].as_u64().unwrap();
    assert_eq!(steady["matched"], calls);
    assert_eq!(steady["injected"], calls / 100);
    assert_eq!(totals["steadyFailures"], calls / 100);
}

#[test]
fn the_subscription_comes_and_goes() {
    let totals = stress("16", "vanishing");
    assert_eq!(totals["steadyFailures"], 0);
    assert!(totals["handovers"].as_u64().unwrap() > 0);
}

/// On few cores, 16 busy threads leave little time for changing the rules.
#[test]
fn rules_change_fast_under_few_threads() {
    standin_only!();
    assert_eq!(stress("2", "vanishing")["steadyFailures"], 0);
}
