//! A call that meets armed rules and is not faulted allocates nothing.

use cufaultinj_tests::*;
use serde_json::{Value, json};

/// Not under the test wrapper: Valgrind would replace the program's counting `malloc`.
fn scenario() -> Scenario {
    Scenario::of(program("heap_use"))
}

fn allocations(outcome: &Outcome) -> u64 {
    outcome.stdout.trim().parse().unwrap()
}

fn quiet(call: &str, mut rule: Value) -> Value {
    rule["name"] = json!("quiet");
    rule["call"] = json!(call);
    rule["percent"] = json!(1e-15);
    rule
}

#[test]
fn a_rule_that_does_not_fire_allocates_nothing() {
    standin_only!();
    let bare = allocations(&scenario().run().expect_success());
    for rule in [
        quiet("*", json!({})),
        quiet("cudaMalloc", json!({"skip": 5, "every": 2, "times": 1})),
        quiet("@alloc", json!({"minBytes": 16, "device": 0})),
        quiet("@launch", json!({"kernel": "nothing*", "capturing": false})),
        quiet("@launch", json!({"caller": "main"})),
        quiet("@launch", json!({"thread": "heap*"})),
    ] {
        let outcome = scenario().rules(json!([rule])).run().expect_success();
        assert_eq!(allocations(&outcome), bare, "{rule}");
        let never_fired = outcome.stderr.contains("never fired");
        assert!(
            never_fired && !outcome.stderr.contains("(0 matches"),
            "{rule}"
        );
    }
}

#[test]
fn the_count_sees_the_librarys_allocations() {
    standin_only!();
    let firing = scenario().rules(json!([{"call": "cudaGetDevice"}]));
    assert!(
        allocations(&firing.run().expect_success())
            > allocations(&scenario().run().expect_success())
    );
}
