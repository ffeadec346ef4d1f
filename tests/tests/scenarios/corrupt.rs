//! `corrupt`: exactly the recorded bits are flipped, in the destination and in stream order.

use cufaultinj_tests::*;

fn flipping(steps: &mut Steps, call: &str, bits: usize) {
    steps.set_rule(json!({"call": call, "fault": "corrupt", "bits": bits, "times": 1}));
}

#[track_caller]
fn flipped(steps: &mut Steps, bits: usize) -> Value {
    assert_eq!(steps.api("count it")["injected"], 1);
    let flipped = steps.last_event()["flipped"].take();
    assert_eq!(flipped.as_array().unwrap().len(), bits);
    flipped
}

fn corrupts(how: &str, call: &str, routes: &[(&str, &str)]) {
    let mut steps = Steps::ready();
    for stream in ["sync_stream", "legacy_stream", "create_stream"] {
        // A batch cannot go to the legacy stream.
        if (how, stream) == ("batch", "legacy_stream") {
            continue;
        }
        steps.ok(stream);
        for (from, to) in routes {
            println!("{stream}: {from} to {to}");
            steps
                .ok(format!("fill {from} 165"))
                .ok(format!("fill {to} 0"));
            flipping(&mut steps, call, 5);
            steps.ok(format!("copy {how} {from} {to}")).ok("sync");
            let bits = flipped(&mut steps, 5);
            steps.expect(format!("differences {to} 165"), bits);
            steps.expect(format!("differences {from} 165"), json!([]));
        }
    }
    steps.finish();
}

const WITH_THE_DEVICE: [(&str, &str); 7] = [
    ("pinned", "device"),
    ("pageable", "device"),
    ("device", "device2"),
    ("device", "pinned"),
    ("device", "pageable"),
    ("device", "managed"),
    ("managed", "pinned"),
];

#[test]
fn a_synchronous_copy() {
    corrupts("sync", "cudaMemcpy", &WITH_THE_DEVICE);
}

#[test]
fn an_async_copy() {
    corrupts("async", "@copy", &WITH_THE_DEVICE);
}

#[test]
fn a_driver_copy() {
    corrupts("driver", "cuMemcpyAsync", &WITH_THE_DEVICE);
}

#[test]
fn a_batch_copy() {
    corrupts("batch", "cudaMemcpyBatchAsync", &WITH_THE_DEVICE);
}

#[test]
fn a_copy_within_the_host() {
    for how in ["inferred", "sync", "async"] {
        corrupts(
            how,
            "@copy",
            &[("pinned", "pinned2"), ("pageable", "pageable2")],
        );
    }
}

#[test]
fn a_synchronous_copy_is_corrupt_on_return() {
    let mut steps = Steps::ready();
    for to in ["pinned", "pageable"] {
        flipping(&mut steps, "@copy", 1);
        steps
            .ok("fill device 7")
            .ok(format!("copy sync device {to}"));
        let seen = steps.answer(format!("differences_now {to} 7"));
        assert_eq!(seen, flipped(&mut steps, 1));
    }
    steps.finish();
}

#[test]
fn the_flip_keeps_its_place_in_the_stream() {
    let mut steps = Steps::ready();
    steps.ok("create_stream").ok("fill device 7");
    for through in ["device2", "pinned2"] {
        flipping(&mut steps, "@copy", 3);
        steps
            .ok("hold 200")
            .ok(format!("copy async device {through}"));
        steps
            .ok(format!("copy driver {through} managed"))
            .ok(format!("copy driver device {through}"));
        let bits = flipped(&mut steps, 3);
        steps.expect("differences managed 7", bits);
        steps.expect(format!("differences {through} 7"), json!([]));
    }
    steps.finish();
}

#[test]
fn the_caller_of_an_async_copy_does_not_wait() {
    let mut steps = Steps::ready();
    steps.ok("create_stream").ok("fill pinned 7");
    flipping(&mut steps, "@copy", 1);
    steps
        .ok("hold 20000")
        .ok("copy async pinned device")
        .expect("query_stream", 600)
        .ok("let_go");
    let bits = flipped(&mut steps, 1);
    steps.expect("differences device 7", bits);
    steps.finish();
}

#[test]
fn the_same_seed_flips_the_same_bits() {
    let mut steps = Steps::ready();
    let mut with_seed = |seed: u64| {
        steps.api(format!("set_seed {seed}"));
        flipping(&mut steps, "@copy", 8);
        steps
            .ok("fill device 0")
            .ok("copy sync device pinned")
            .answer("differences pinned 0")
    };
    assert_eq!(with_seed(1), with_seed(1));
    assert_ne!(with_seed(1), with_seed(2));
}

#[test]
fn it_does_not_match_inside_a_capture() {
    let mut steps = Steps::ready();
    flipping(&mut steps, "@copy", 1);
    steps
        .ok("fill pinned 7")
        .ok("begin_capture")
        .ok("copy async pinned device")
        .ok("end_capture");
    steps
        .ok("launch graph")
        .expect("differences device 7", json!([]))
        .expect_count("it", 0, 0);
}
