//! Input past a stated limit is refused at once, with 256 MiB of address space and 10 s of CPU.

use std::fs::File;

use cufaultinj_tests::*;

use crate::BORROW;

fn capped() -> Scenario {
    let scenario = Scenario::of(program("steps")).limit(libc::RLIMIT_AS, 256 << 20);
    scenario.limit(libc::RLIMIT_CPU, 10)
}

fn with_rules(count: usize, call: &str) -> Value {
    let rules = (0..count).map(|n| json!({"name": n.to_string(), "call": call}));
    json!({"logLevel": "error", "rules": Vec::from_iter(rules)})
}

#[track_caller]
fn refused(scenario: Scenario, reason: &str) {
    let outcome = scenario
        .arg(BORROW)
        .run()
        .expect_status(78)
        .expect_stderr(reason);
    assert!(
        outcome.stderr.len() < 1000,
        "{} bytes of message",
        outcome.stderr.len()
    );
}

#[test]
fn a_config_past_one_mebibyte() {
    standin_only!();
    let padded = |length: usize| format!("{{}}{}", " ".repeat(length - 2));
    capped()
        .config(padded(1 << 20))
        .arg(BORROW)
        .run()
        .expect_success();
    refused(capped().config(padded((1 << 20) + 1)), "1 MiB");

    let huge = capped().config("");
    File::create(huge.folder().join("faults.json"))
        .unwrap()
        .set_len(64 << 30)
        .unwrap();
    refused(huge, "1 MiB");
    refused(
        capped()
            .injected()
            .env("FAULT_INJECTOR_CONFIG_PATH", "/dev/zero"),
        "/dev/zero",
    );
}

#[test]
fn more_than_ten_thousand_rules() {
    standin_only!();
    refused(capped().config(with_rules(10_001, "@alloc")), "10000");

    let mut steps = Steps::of(capped().config(with_rules(10_000, "@alloc")));
    steps
        .expect(BORROW, 2)
        .api_error(r#"set_rule {"call": "@sync"}"#, "invalid");
    steps.ok("sync").expect(BORROW, 2);
}

#[test]
fn ten_thousand_rules_on_every_call_fit() {
    standin_only!();
    let mut steps = Steps::of(capped().config(with_rules(10_000, "*")));
    assert_ne!(steps.answer(BORROW), 0);
    assert_eq!(steps.api("counts")["injected"], 1);
}

#[test]
fn text_that_is_built_to_be_slow() {
    standin_only!();
    let rule = |call: String| json!({"rules": [{"call": call}]}).to_string();
    let texts = [
        "[".repeat(1 << 20),
        format!("{{\"_x\": {}", "{\"a\":".repeat(100_000)),
        format!("{{\"{}\": 1}}", "k".repeat(1_000_000)),
        format!("{{\"seed\": {}}}", "9".repeat(1_000_000)),
        format!("{{\"memoryLimit\": \"{}GiB\"}}", "9".repeat(1_000_000)),
        rule("a".repeat(1_000_000)),
        rule("*a".repeat(500_000)),
    ];
    for text in texts {
        println!("{text:.40}");
        refused(capped().config(text), "faults.json");
    }
}

#[test]
fn oversized_arguments_to_the_api_lose_nothing() {
    standin_only!();
    let mut steps = Steps::of(capped());
    steps.set_rule(json!({"call": "@alloc"}));
    let long = "x".repeat(8 << 20);
    let requests = [
        format!(
            "set_rule {}",
            json!({"name": "it", "call": "@alloc", "thread": long})
        ),
        format!(
            "set_rule {}",
            json!({"name": "it", "call": "@copy", "fault": "corrupt", "bits": 1025})
        ),
        format!("set_label {long}"),
        format!("count {long}"),
        format!("load_config {long}"),
        format!("set_memory_limit {long}"),
        format!("call {}", "[".repeat(1 << 20)),
    ];
    for request in requests {
        let message = steps.api_error(&request, "invalid");
        assert!(
            message.len() < 1000,
            "{request:.40}: {} bytes of message",
            message.len()
        );
    }
    steps.expect(BORROW, 2);
    steps.finish();
}
