//! The live objects of each site.

use cufaultinj_tests::*;

use crate::MIB;
use crate::observing::{observe, sites, take, with_inventory};

#[track_caller]
fn expect_live(steps: &mut Steps, objects: u64, bytes: u64) -> &mut Steps {
    let observed = take(steps);
    let sum = |key| {
        (sites(&observed)
            .iter()
            .map(|site| site[key].as_u64().unwrap()))
        .sum::<u64>()
    };
    assert_eq!(
        (sum("live"), sum("liveBytes")),
        (objects, bytes),
        "{observed}"
    );
    steps
}

#[test]
fn every_kind_of_object_is_live_until_it_is_given_back() {
    let mut steps = with_inventory();
    for kind in "plain pitched async pool managed host driver virtual".split(' ') {
        expect_live(steps.ok(format!("alloc {kind} {}", 2 * MIB)), 1, 2 * MIB);
        expect_live(steps.ok("free"), 0, 0);
    }
    expect_live(steps.ok("register_host"), 1, 4096).ok("unregister_host");
    expect_live(steps.ok("create_stream").ok("create_event"), 2, 0);
    expect_live(steps.ok("destroy_stream").ok("destroy_event"), 0, 0);
    steps.finish();
}

#[test]
fn each_site_has_its_own_objects_and_is_listed_while_it_holds_them() {
    let mut steps = with_inventory();
    steps
        .ok("alloc plain 100")
        .ok("from_function alloc plain 7");
    steps.ok("from_library borrow plain 1");
    let live = |observed: Value| {
        Value::from_iter(
            sites(&observed)
                .iter()
                .map(|site| json!([site["calls"], site["liveBytes"]])),
        )
    };
    assert_eq!(live(take(&mut steps)), json!([[0, 100], [0, 7], [0, 0]]));
    assert_eq!(live(take(steps.ok("free"))), json!([[0, 100]]));
    steps.finish();
}

#[test]
fn a_captured_graph_is_an_object_and_its_memory_is_none() {
    let mut steps = with_inventory();
    steps.ok("begin_capture").ok("alloc async 256");
    expect_live(&mut steps, 0, 0).ok("free").ok("end_capture");
    let observed = take(&mut steps);
    let live = Vec::from_iter(sites(&observed).iter().map(|site| &site["live"]));
    assert_eq!(
        live,
        [0, 1],
        "the graph was destroyed, and its instance not"
    );
    expect_live(steps.ok("destroy_graph"), 0, 0);
    steps.finish();
}

#[test]
fn what_we_kept_from_being_freed_is_not_live_but_counts_against_the_limit() {
    let rules = [
        json!({"call": "@free", "code": 999}),
        json!({"call": "@free", "code": 999, "fault": "sticky"}),
        json!({"call": ["cudaFree", "cudaFreeAsync", "cuMemRelease"], "code": 999}),
    ];
    for rule in rules {
        let mut steps = with_inventory();
        steps.api("set_memory_limit 64MiB");
        for kind in ["plain", "async", "virtual"] {
            steps
                .ok(format!("alloc {kind} {}", 2 * MIB))
                .set_rule(rule.clone());
            expect_live(steps.expect("free", 999), 0, 0);
            assert_eq!(steps.api("status")["memoryLimit"]["used"], 2 * MIB);
            steps.api("clear_rules");
            expect_live(steps.ok("free"), 0, 0);
            assert_eq!(steps.api("status")["memoryLimit"]["used"], 0);
        }
        steps.finish();
    }
}

#[test]
fn a_sticky_error_excuses_only_what_the_program_tries_to_give_back() {
    let mut steps = with_inventory();
    steps
        .ok("alloc plain 1")
        .ok("alloc plain 2")
        .ok("create_event");
    steps.set_rule(json!({"call": "@sync", "fault": "sticky", "code": 719}));
    for step in ["sync", "free", "destroy_event"] {
        steps.expect(step, 719);
    }
    expect_live(&mut steps, 1, 1);
    steps.finish();
}

#[test]
fn an_object_that_the_program_was_not_told_of_is_not_live() {
    let mut steps = with_inventory();
    steps.api("set_memory_limit 1MiB");
    for call in ["@alloc", "cudaMalloc"] {
        steps.set_rule(json!({"call": call, "when": "after"}));
        expect_live(steps.expect("alloc plain 100", 2), 0, 0);
    }
    assert_eq!(steps.api("status")["memoryLimit"]["used"], 200);
    steps.set_rule(json!({"call": "cudaStreamEndCapture", "code": 999}));
    expect_live(steps.ok("begin_capture").expect("end_capture", 999), 0, 0);
    steps.set_rule(json!({"call": "@alloc", "when": "after", "fault": "delay", "millis": 1}));
    expect_live(steps.ok("alloc plain 100"), 1, 100);
    steps.finish();
}

#[test]
fn objects_die_with_a_reset_unless_they_are_stream_ordered() {
    let mut steps = with_inventory();
    steps
        .ok("alloc async 1")
        .ok("alloc plain 2")
        .ok("alloc host 4");
    expect_live(steps.ok("create_stream").ok("create_event"), 5, 7);
    // They count until the program goes on, since a last reset must not hide a leak.
    expect_live(steps.ok("reset_device"), 5, 7);
    expect_live(steps.ok("alloc plain 8"), 2, 9);
    steps.finish();
}

#[test]
fn the_last_release_of_a_context_ends_its_objects_except_at_exit() {
    let mut steps = Steps::of(Scenario::new("steps"));
    steps.ok("retain_context").ok("retain_context");
    // As the runtime's own, this runs before the driver's exit handler and after the library's.
    steps.ok(r#"at_exit after_release call {"op": "observed"}"#);
    observe(&mut steps, json!({"inventory": true}));
    expect_live(steps.ok("alloc driver 8").ok("release_context"), 1, 8);
    steps.ok("release_context").ok("retain_context");
    expect_live(steps.ok("alloc driver 8"), 1, 8);
    assert!(steps.finish().stdout.contains(r#""liveBytes":8"#));
}

#[test]
fn the_limit_and_the_inventory_each_count_from_their_own_start() {
    let mut steps = with_inventory();
    let used = |steps: &mut Steps| steps.api("status")["memoryLimit"]["used"].take();
    steps.ok("alloc plain 1").api("set_memory_limit 1MiB");
    assert_eq!(used(expect_live(steps.ok("alloc plain 2"), 2, 3)), 2);
    observe(&mut steps, json!({"inventory": true}));
    assert_eq!(used(expect_live(steps.ok("alloc plain 4"), 1, 4)), 6);
    steps.api("set_memory_limit");
    steps.api("set_memory_limit 1MiB");
    assert_eq!(used(expect_live(steps.ok("free").ok("free"), 0, 0)), 0);
    steps.finish();
}

#[test]
fn it_is_exact_under_threads() {
    let mut steps = with_inventory();
    steps.ok("threads 8 500 borrow async 256");
    expect_live(steps.ok("threads 8 20 alloc plain 256"), 160, 160 * 256);
    steps.finish();
}
