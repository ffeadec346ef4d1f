//! `memoryLimit`: the device seems small.

use cufaultinj_tests::*;

use crate::MIB;

const LIMIT: u64 = 64 * MIB;

fn limited() -> Steps {
    let mut steps = Steps::ready();
    steps.api("set_memory_limit 64MiB");
    steps
}

#[track_caller]
fn expect_used(steps: &mut Steps, used: u64) {
    steps.expect("memory_info", json!([LIMIT - used, LIMIT]));
}

fn alloc(kind: &str, mib: u64) -> String {
    format!("alloc {kind} {}", mib * MIB)
}

#[test]
fn every_kind_of_allocation_counts_and_frees_give_back() {
    let mut steps = limited();
    for kind in ["plain", "pitched", "async", "pool", "driver", "virtual"] {
        steps.ok(alloc(kind, 40));
        expect_used(&mut steps, 40 * MIB);
        steps.expect(alloc(kind, 26), 2);
        steps.expect(
            "last_error",
            if ["driver", "virtual"].contains(&kind) {
                0
            } else {
                2
            },
        );
        steps
            .ok(alloc(kind, 24))
            .expect("alloc plain 1", 2)
            .expect("last_error", 2);
        steps.ok("free").ok("free");
        expect_used(&mut steps, 0);
    }
    let usage = json!({"limit": LIMIT, "used": 0, "refused": 12});
    assert_eq!(steps.api("status")["memoryLimit"], usage);
    assert_eq!(steps.api("counts")["injected"], 0);
    steps.finish();
}

#[test]
fn it_can_come_from_the_config() {
    let scenario = Scenario::new("steps").config(json!({"memoryLimit": "64MiB"}));
    let mut steps = Steps::without_api(scenario);
    steps.expect(alloc("plain", 65), 2).ok(alloc("plain", 64));
    expect_used(&mut steps, LIMIT);
    steps.finish();
}

#[test]
fn managed_host_and_graph_memory_do_not_count() {
    let mut steps = Steps::ready();
    steps.api("set_memory_limit 1MiB");
    steps.ok(alloc("managed", 2)).ok(alloc("host", 2));
    steps
        .ok("begin_capture")
        .ok(alloc("async", 2))
        .ok("free")
        .ok("end_capture");
    steps
        .ok("launch graph")
        .ok("sync")
        .ok(alloc("plain", 1))
        .expect(alloc("plain", 1), 2);
    steps.finish();
}

#[test]
fn earlier_memory_neither_counts_nor_gives_back() {
    let mut steps = Steps::ready();
    steps.ok(alloc("plain", 100)).api("set_memory_limit 64MiB");
    expect_used(&mut steps, 0);
    steps.ok("free").expect(alloc("plain", 65), 2);
    expect_used(&mut steps, 0);
    steps.finish();
}

#[test]
fn it_can_be_changed_and_lifted() {
    let mut steps = limited();
    steps.ok(alloc("plain", 40));
    assert_eq!(steps.api("set_memory_limit 32MiB"), LIMIT);
    steps
        .expect("memory_info", json!([0, 32 * MIB]))
        .expect("total_memory", 32 * MIB)
        .expect("alloc plain 1", 2);
    assert_eq!(steps.api("set_memory_limit"), 32 * MIB);
    assert!(steps.ok(alloc("plain", 100)).answer("memory_info")[1].as_u64() > Some(LIMIT));
    steps.finish();
}

#[test]
fn virtual_memory_counts_until_its_last_handle_and_mapping_are_gone() {
    let mut steps = limited();
    steps.ok(alloc("virtual", 16)).ok("map").ok("free");
    expect_used(&mut steps, 16 * MIB);
    steps.ok("retain").ok("unmap");
    expect_used(&mut steps, 16 * MIB);
    expect_used(steps.ok("free"), 0);
    steps.finish();
}

#[test]
fn calls_that_a_rule_fails_are_not_booked() {
    let mut steps = limited();
    steps.set_rule(json!({"call": "@alloc", "times": 1, "code": 999}));
    steps.set_rule(json!({"name": "free", "call": "cudaFree", "times": 1, "code": 999}));
    expect_used(steps.expect(alloc("plain", 8), 999), 0);
    expect_used(steps.ok(alloc("plain", 8)).expect("free", 999), 8 * MIB);
    expect_used(steps.ok("free"), 0);
    steps.finish();
}

#[test]
fn a_device_reset_gives_everything_back() {
    let mut steps = limited();
    expect_used(steps.ok(alloc("plain", 40)).ok("reset_device"), 0);
    steps.finish();
}

#[test]
fn it_is_exact_under_threads() {
    let mut steps = limited();
    steps.ok(format!("threads 12 200 borrow async {MIB}"));
    expect_used(&mut steps, 0);
    steps.expect(format!("threads 12 20 {}", alloc("plain", 1)), 12 * 20 - 64);
    expect_used(&mut steps, LIMIT);
    steps.finish();
}

#[test]
fn each_device_has_the_limit() {
    standin_only!();
    let scenario = Scenario::new("steps").env("STANDIN_DEVICES", "2");
    let mut steps = Steps::of(scenario.config(json!({"memoryLimit": LIMIT})));
    steps
        .ok(alloc("plain", 64))
        .ok("set_device 1")
        .ok(alloc("plain", 60));
    steps
        .expect(alloc("plain", 5), 2)
        .ok("set_device 0")
        .ok("free");
    expect_used(&mut steps, LIMIT);
    expect_used(steps.ok("set_device 1"), 0);
}
