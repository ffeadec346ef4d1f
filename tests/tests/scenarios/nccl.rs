//! NCCL's groups and communicators. On a GPU, `CUFAULTINJ_TEST_NCCL` names the library.

use std::time::Duration;

use cufaultinj_tests::*;

const SYSTEM_ERROR: i32 = 2;
const INVALID_USAGE: i32 = 5;
const REMOTE_ERROR: i32 = 6;
const NOT_READY: i32 = 600;

fn nothing() -> Value {
    json!([[0, 4096]])
}

/// 256 floats, with every byte 1.
fn everything() -> Value {
    json!([[1, 1024], [0, 3072]])
}

/// A communicator of one rank that has worked, and so has loaded its kernels.
fn ready(mode: &str) -> Option<Steps> {
    let standin = || scenario_library("libnccl.so.0").display().to_string();
    let library = on_gpu().then(|| std::env::var("CUFAULTINJ_TEST_NCCL").ok());
    let Some(library) = library.unwrap_or_else(|| Some(standin())) else {
        report_skipped("CUFAULTINJ_TEST_NCCL");
        return None;
    };
    let scenario = Scenario::new("nccl_steps").timeout(Duration::from_secs(40));
    let mut steps = Steps::of(scenario).prepared();
    steps.ok(format!("load_nccl {library}")).ok("create_stream");
    steps
        .ok(format!("settled init 1 {mode}"))
        .ok("fill device 1");
    expect_sound(&mut steps);
    Some(steps)
}

fn queue_transfer(steps: &mut Steps) -> &mut Steps {
    steps.ok("group_start").ok("send").ok("receive")
}

#[track_caller]
fn expect_sound(steps: &mut Steps) {
    steps.ok("fill device2 0");
    queue_transfer(steps).ok("settled group_end");
    steps.expect("received", everything()).ok("async_error");
    steps.ok("fill device2 0");
}

#[track_caller]
fn expect_held(steps: &mut Steps) {
    std::thread::sleep(Duration::from_millis(100));
    steps.expect("query_stream", NOT_READY);
}

fn once(call: &str, fault: &str) -> Value {
    json!({"call": call, "fault": fault, "times": 1})
}

fn failing(call: &str) -> Value {
    json!({"call": call, "code": "ncclSystemError", "times": 1})
}

#[test]
fn a_failed_call_moves_nothing_and_takes_its_group_with_it() {
    let Some(mut steps) = ready("blocking") else {
        return;
    };
    steps.set_rule(failing("@nccl"));
    steps.expect("all_reduce", SYSTEM_ERROR);
    steps.expect("received", nothing()).ok("async_error");

    steps.set_rule(failing("ncclAllReduce")).ok("group_start");
    queue_transfer(&mut steps).expect("all_reduce", SYSTEM_ERROR);
    steps.ok("group_end").expect("group_end", SYSTEM_ERROR);
    steps.expect("received", nothing());

    steps.set_rule(failing("ncclGroupEnd"));
    queue_transfer(&mut steps).expect("group_end", SYSTEM_ERROR);
    steps.expect("received", nothing());

    steps.set_rule(failing("ncclCommInitRankConfig"));
    steps
        .ok("group_start")
        .expect("init 1 blocking", SYSTEM_ERROR);
    steps.expect("group_end", SYSTEM_ERROR);

    steps.expect("group_end", INVALID_USAGE);
    expect_sound(&mut steps);
    steps.finish();
}

#[test]
fn a_non_blocking_communicator_keeps_the_error_of_its_failed_call() {
    let Some(mut steps) = ready("non_blocking") else {
        return;
    };
    steps.set_rule(failing("ncclGroupEnd"));
    queue_transfer(&mut steps).expect("group_end", SYSTEM_ERROR);
    steps.expect("async_error", SYSTEM_ERROR).ok("abort_comm");

    steps
        .ok("settled init 1 non_blocking")
        .set_rule(failing("@nccl"));
    steps.expect("all_reduce", SYSTEM_ERROR).api("clear_rules");
    steps.expect("async_error", SYSTEM_ERROR);
    steps.expect("all_reduce", SYSTEM_ERROR);
    steps.expect("received", nothing()).ok("abort_comm");
    steps.finish();
}

#[test]
fn sticky_breaks_one_communicator_until_it_is_aborted() {
    let Some(mut steps) = ready("blocking") else {
        return;
    };
    steps.ok("swap").ok("init 1 blocking").ok("swap");
    steps.set_rule(json!({"call": "@nccl", "fault": "sticky"}));
    steps.ok("all_reduce").expect("async_error", REMOTE_ERROR);
    expect_held(&mut steps);
    steps.expect("all_reduce", REMOTE_ERROR);
    steps.ok("swap").ok("async_error").ok("swap");

    steps
        .ok("abort_comm")
        .ok("sync_stream")
        .ok("init 1 blocking");
    expect_sound(&mut steps);
    assert_eq!(steps.api("count it")["injected"], 1);

    let after = json!({"call": "@nccl", "fault": "sticky", "code": 2, "when": "after"});
    steps.set_rule(after).ok("all_reduce");
    steps.expect("received", everything()).api("clear_rules");
    steps.expect("async_error", SYSTEM_ERROR).ok("destroy_comm");
    steps.ok("init 1 blocking").ok("async_error");
    steps.finish();
}

#[test]
fn only_the_programs_own_question_for_the_error_is_a_match() {
    let Some(mut steps) = ready("blocking") else {
        return;
    };
    steps.set_rule(json!({"call": "ncclCommGetAsyncError", "fault": "sticky", "skip": 1}));
    steps.ok("all_reduce").ok("all_reduce").ok("async_error");
    steps
        .expect("async_error", REMOTE_ERROR)
        .expect_count("it", 2, 1);
    steps.finish();
}

#[test]
fn a_stalled_collective_waits_for_its_rule_or_for_an_abort() {
    let Some(mut steps) = ready("blocking") else {
        return;
    };
    for when in ["before", "after"] {
        steps.set_rule(json!({"call": "ncclRecv", "fault": "stall", "when": when}));
        queue_transfer(&mut steps).ok("group_end");
        expect_held(&mut steps);
        steps.ok("async_error").api("clear_rules");
        steps.expect("received", everything()).ok("fill device2 0");
    }
    steps.set_rule(once("ncclRecv", "stall"));
    queue_transfer(&mut steps).ok("group_end");
    expect_held(&mut steps);
    steps.ok("abort_comm").ok("sync_stream");
    steps.finish();
}

fn nan(call: &str) -> Value {
    json!({"call": call, "fault": "corrupt", "value": "nan", "times": 1})
}

/// The event's element has all its bits set, among `count` elements of `size` bytes.
#[track_caller]
fn expect_nan(steps: &mut Steps, size: u64, count: u64) {
    assert_eq!(steps.api("count it")["injected"], 1);
    let at = steps.last_event()["element"].as_u64().unwrap();
    let runs = [
        (1, at),
        (255, 1),
        (1, count - at - 1),
        (0, 4096 / size - count),
    ];
    let runs = runs.iter().filter(|(_, length)| *length > 0);
    let runs = Vec::from_iter(runs.map(|(byte, length)| json!([byte, length * size])));
    steps.expect("received", runs).ok("fill device2 0");
}

#[test]
fn a_nan_follows_its_collective_also_in_a_group_and_on_a_non_blocking_communicator() {
    for mode in ["blocking", "non_blocking"] {
        let Some(mut steps) = ready(mode) else {
            return;
        };
        for (kind, size) in [(6, 2), (8, 8), (9, 2), (10, 1), (7, 4)] {
            steps.ok(format!("type {kind}")).set_rule(nan("@nccl"));
            steps.ok("settled all_gather");
            expect_nan(&mut steps, size, 256);
        }
        steps.set_rule(nan("@nccl")).ok("group_start");
        queue_transfer(&mut steps).ok("group_end");
        steps.ok("settled group_end");
        expect_nan(&mut steps, 4, 256);
        steps.finish();
    }
}

#[test]
fn a_nan_is_not_counted_in_integers_or_in_a_group_that_fails() {
    let Some(mut steps) = ready("blocking") else {
        return;
    };
    steps.set_rule(nan("@nccl")).ok("type 2").ok("all_reduce");
    steps
        .expect("received", everything())
        .expect_count("it", 0, 0);

    steps.ok("type 7").ok("fill device2 0");
    steps.set_rule(json!({"name": "end", "call": "ncclGroupEnd", "code": 2}));
    queue_transfer(&mut steps).expect("group_end", SYSTEM_ERROR);
    steps.expect("received", nothing()).expect_count("it", 1, 0);
    steps.finish();
}

#[test]
fn corrupt_reaches_every_ranks_part_and_only_a_rank_that_receives() {
    standin_only!();
    let mut steps = ready("blocking").unwrap();
    steps.ok("init 4 blocking").set_rule(nan("@nccl"));
    steps.ok("reduce 0").expect_count("it", 0, 0).ok("reduce 3");
    expect_nan(&mut steps, 4, 256);

    steps.set_rule(json!({"call": "@nccl", "fault": "corrupt", "bits": 100}));
    let bits = steps.ok("all_gather").last_event()["flipped"].take();
    assert!(bits[99].as_u64() > Some(8 * 3072), "{bits}");
    steps.expect("differences device2 1", bits);
    steps.finish();
}

#[test]
fn collectives_go_straight_on_once_the_last_rule_has_gone() {
    standin_only!();
    let mut steps = ready("blocking").unwrap();
    let failing = |call| json!({"call": call, "code": SYSTEM_ERROR});
    steps.set_rule(failing("ncclGroupEnd"));
    steps.ok("all_reduce").expect("came_straight", 0);
    steps.ok("group_start").expect("group_end", SYSTEM_ERROR);
    steps.api("clear_rules");
    steps.ok("all_reduce").expect("came_straight", 1);
    steps.set_rule(failing("ncclAllReduce"));
    steps.expect("all_reduce", SYSTEM_ERROR);
    steps.finish();
}
