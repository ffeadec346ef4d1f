//! The `error` fault on allocations, frees and mappings: a failed one changes no memory.

use cufaultinj_tests::*;

use crate::{GIB, MIB};

/// More than any card holds, so a leak shows whatever other processes do with the card.
const TOO_MANY_GIB: u64 = 400;

fn failed_allocations_hold_no_memory(kind: &str, calls: [&str; 3]) {
    let mut steps = Steps::ready();
    let alloc = format!("alloc {kind} {GIB}");
    for call in calls {
        steps.set_rule(json!({"call": call, "code": "cudaErrorMemoryAllocation"}));
        steps.expect(&alloc, 2).expect("peek_error", 2);
        steps.expect("last_error", 2).ok("last_error");
        let results = vec![2; TOO_MANY_GIB as usize];
        steps.expect(format!("repeat {TOO_MANY_GIB} {alloc}"), results);
        steps.expect("last_error", 2);
        steps.expect_count("it", TOO_MANY_GIB + 1, TOO_MANY_GIB + 1);
        steps.api("clear_rules");
        steps.ok(&alloc).ok("free").ok("sync");
    }
    steps.finish();
}

#[test]
fn a_failed_plain_allocation_holds_no_memory() {
    failed_allocations_hold_no_memory("plain", ["cudaMalloc", "cuMemAlloc_v2", "@alloc"]);
}

#[test]
fn a_failed_pitched_allocation_holds_no_memory() {
    failed_allocations_hold_no_memory("pitched", ["cudaMallocPitch", "cuMemAllocPitch", "@alloc"]);
}

#[test]
fn a_failed_async_allocation_holds_no_memory() {
    failed_allocations_hold_no_memory("async", ["cudaMallocAsync", "cuMemAllocAsync", "@alloc"]);
}

#[test]
fn a_failed_pool_allocation_holds_no_memory() {
    let calls = [
        "cudaMallocFromPoolAsync",
        "cuMemAllocFromPoolAsync",
        "@alloc",
    ];
    failed_allocations_hold_no_memory("pool", calls);
}

#[test]
fn each_kind_of_allocation_is_in_one_group() {
    let mut steps = Steps::ready();
    for group in ["@alloc", "@hostAlloc"] {
        steps.set_rule(json!({"call": group}));
        for kind in [
            "plain", "pitched", "async", "pool", "managed", "host", "driver", "virtual",
        ] {
            let is_member = (kind == "host") == (group == "@hostAlloc");
            steps.expect(
                format!("borrow {kind} {}", 2 * MIB),
                if is_member { 2 } else { 0 },
            );
        }
    }
    steps.finish();
}

#[test]
fn a_failed_free_keeps_the_memory() {
    let mut steps = Steps::ready();
    for (kind, call) in [
        ("plain", "cudaFree"),
        ("plain", "@free"),
        ("driver", "cuMemFree"),
        ("async", "cudaFreeAsync"),
        ("host", "@free"),
    ] {
        steps.ok(format!("alloc {kind} {MIB}"));
        steps.set_rule(json!({"call": call, "code": 999, "times": 1}));
        steps
            .expect("free", 999)
            .ok("sync")
            .ok("look_up")
            .ok("free");
        steps.expect_count("it", 2, 1);
    }
    steps.finish();
}

#[test]
fn a_failed_mapping_can_be_made_again() {
    let mut steps = Steps::with_rule(json!({"call": "cuMemMap", "times": 1}));
    steps.ok(format!("alloc virtual {}", 2 * MIB));
    assert_ne!(steps.expect("map", 2).answer("retain"), 0);
    steps.ok("map").ok("unmap");
    steps.set_rule(json!({"call": "@map", "times": 1}));
    steps.expect("map", 2).ok("map").ok("unmap").ok("free");
    steps.finish();
}

/// The runtime tries these before it has given the thread a context, and then again.
#[test]
fn a_threads_first_stream_ordered_allocation_is_one_call() {
    let mut steps = Steps::ready();
    for stream in ["sync_stream", "create_stream"] {
        for (kind, name) in [
            ("async", "cudaMallocAsync"),
            ("pool", "cudaMallocFromPoolAsync"),
        ] {
            let borrow = format!("on_thread fresh borrow {kind} 256");
            for call in ["@alloc", name] {
                println!("{stream}, {kind}, {call}");
                steps
                    .set_rule(json!({"call": call, "device": 0, "skip": 1}))
                    .ok(stream);
                steps
                    .ok(&borrow)
                    .expect(&borrow, 2)
                    .expect_count("it", 2, 1);
            }
            steps.api("clear_rules");
            steps.api("set_memory_limit 255");
            steps.expect(&borrow, 2).api("set_memory_limit");
        }
    }
    steps.finish();
}

#[test]
fn the_runtimes_own_retry_does_not_undo_the_fault_of_a_runtime_rule() {
    // The runtime takes this code to mean that it has yet to make a context current.
    let mut steps = Steps::with_rule(json!({"call": "cudaMallocAsync", "code": 201, "times": 1}));
    steps.api("set_memory_limit 1GiB");
    steps
        .expect("alloc async 256", 201)
        .expect("last_error", 201)
        .expect_count("it", 1, 1);
    assert_eq!(steps.api("status")["memoryLimit"]["used"], 0);
    steps.ok("borrow async 256");
    steps.finish();
}
