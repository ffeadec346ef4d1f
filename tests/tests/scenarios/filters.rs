//! Each filter lets some calls pass unmatched, and the others fail.

use cufaultinj_tests::*;

use crate::{BORROW, MIB};

#[test]
fn kernel_matches_the_demangled_name() {
    let mut steps = Steps::ready();
    steps
        .ok("begin_capture")
        .ok("launch chevrons")
        .ok("end_capture");
    for call in ["@launch", "cudaLaunchKernel", "cuLaunchKernel"] {
        for glob in ["add_one(int*)", "*_one*"] {
            steps.set_rule(json!({"call": call, "kernel": glob, "code": 701}));
            steps
                .ok("launch other")
                .ok("launch graph")
                .expect("launch chevrons", 701);
            steps.expect_count("it", 1, 1);
        }
    }
    steps.set_rule(json!({"call": "@launch", "kernel": "add_one*", "code": 701}));
    steps
        .expect("launch driver", 701)
        .expect("launch extended", 701);
    steps.finish();
}

#[test]
fn kernel_is_not_fooled_by_a_reused_handle() {
    let mut steps = Steps::with_rule(json!({"call": "@launch", "kernel": "bad", "code": 701}));
    for _ in 0..5 {
        steps.ok("launch_ptx fit").expect("launch_ptx bad", 701);
    }
    steps.finish();
}

#[test]
fn sizes_are_inclusive() {
    let mut steps = Steps::ready();
    for call in ["@alloc", "cudaMalloc*"] {
        steps.set_rule(json!({"call": call, "minBytes": "1MiB", "maxBytes": 2 * MIB}));
        for kind in ["plain", "async", "pool"] {
            for (bytes, code) in [(MIB - 1, 0), (MIB, 2), (2 * MIB, 2), (2 * MIB + 1, 0)] {
                steps.expect(format!("borrow {kind} {bytes}"), code);
            }
        }
        steps
            .ok("borrow pitched 8192")
            .expect(format!("borrow pitched {MIB}"), 2);
        steps.expect_count("it", 7, 7);
    }
    steps.finish();
}

#[test]
fn the_size_of_a_batch_is_its_sum() {
    let mut steps = Steps::ready();
    for (min_bytes, code) in [(4096, 999), (4097, 0)] {
        steps.set_rule(json!({"call": ["@copy", "@memset"], "minBytes": min_bytes, "code": 999}));
        steps
            .expect("copy batch pinned device", code)
            .expect("copy async pinned device", code);
        steps.expect("memset device 0", code);
    }
    steps.finish();
}

#[test]
fn device_is_the_current_one() {
    let mut steps = Steps::with_rule(json!({"call": "@alloc", "device": 1}));
    steps
        .ok(BORROW)
        .set_rule(json!({"call": "@alloc", "device": 0}))
        .expect(BORROW, 2);
}

#[test]
fn device_follows_set_device() {
    standin_only!();
    let mut steps = Steps::of(Scenario::new("steps").env("STANDIN_DEVICES", "4"));
    for call in ["@alloc", "cudaMalloc"] {
        steps.set_rule(json!({"call": call, "device": 2}));
        for (device, code) in [(0, 0), (2, 2), (3, 0), (2, 2)] {
            steps
                .ok(format!("set_device {device}"))
                .expect(BORROW, code);
        }
        assert_eq!(steps.last_event()["device"], 2);
        steps.ok(format!("on_thread fresh {BORROW}"));
    }
    steps.finish();
}

#[test]
fn thread_matches_its_name() {
    let mut steps = Steps::with_rule(json!({"call": "@alloc", "thread": "worker-*"}));
    steps.ok(BORROW).ok(format!("on_thread reader-1 {BORROW}"));
    steps
        .expect(format!("on_thread worker-7 {BORROW}"), 2)
        .expect_count("it", 1, 1);
    steps.finish();
}

#[test]
fn thread_id_picks_one_thread() {
    let mut steps = Steps::ready();
    let id = steps.api(r#"call {"op": "threadId"}"#);
    steps.set_rule(json!({"call": "@alloc", "threadId": id}));
    steps
        .ok(format!("on_thread other {BORROW}"))
        .expect(BORROW, 2);
    steps.finish();
}

#[test]
fn capturing_tells_a_capture_from_the_rest() {
    let mut steps = Steps::ready();
    for call in ["@launch", "cudaLaunchKernel"] {
        steps.set_rule(json!({"call": call, "capturing": true, "code": 701}));
        steps
            .ok("launch chevrons")
            .ok("begin_capture")
            .expect("launch chevrons", 701);
        steps.expect("end_capture", 901).expect("last_error", 901);

        steps.set_rule(json!({"call": call, "capturing": false, "code": 701}));
        steps
            .ok("begin_capture")
            .ok("launch chevrons")
            .ok("end_capture");
        steps.expect("launch chevrons", 701).ok("create_stream");
    }
    // A call with no stream is never captured.
    steps.set_rule(json!({"call": "@alloc", "capturing": false}));
    steps.expect("alloc plain 256", 2);
    steps.finish();
}

#[test]
fn caller_matches_a_library_or_a_symbol() {
    let mut steps = Steps::ready();
    let cases = [
        ("libcaller.so", [0, 2, 0]),
        ("*/libcall*", [0, 2, 0]),
        ("call_through", [0, 2, 0]),
        ("spill_to_host*", [0, 0, 2]),
    ];
    for call in ["@alloc", "cudaMalloc"] {
        for (glob, expected) in cases {
            steps.set_rule(json!({"call": call, "caller": glob}));
            let results = ["", "from_library ", "from_function "]
                .map(|from| steps.answer(format!("{from}{BORROW}")));
            assert_eq!(results, expected, "{glob} on {call}");
        }
    }
    steps.finish();
}

#[test]
fn env_picks_one_process() {
    let rule = json!({"call": "cudaGetDeviceCount", "code": 2, "env": {"RANK": "1", "_JOB": "a"}});
    for (rank, job, expected) in [("1", "a", "2\n"), ("0", "a", "0\n"), ("1", "b", "0\n")] {
        let scenario = Scenario::new("steps").env("RANK", rank).env("_JOB", job);
        assert_eq!(
            scenario
                .rules(json!([rule]))
                .arg("device_count")
                .run()
                .stdout,
            expected
        );
    }
}

#[test]
fn rank_picks_one_process_and_only_its_peers_excuse_the_rule() {
    let launched: [(&[_], _, _); 7] = [
        (&[("RANK", "1")], "2\n", false),
        (&[("SLURM_PROCID", "1")], "2\n", false),
        (&[("PMI_RANK", "0"), ("PMI_SIZE", "2")], "0\n", false),
        (
            &[("RANK", "0"), ("WORLD_SIZE", "2"), ("SLURM_PROCID", "1")],
            "0\n",
            false,
        ),
        (&[("RANK", "0"), ("WORLD_SIZE", "1")], "0\n", true),
        (&[("RANK", "0")], "0\n", true),
        (&[], "0\n", true),
    ];
    let rules = json!([{"call": "cudaGetDeviceCount", "code": 2, "rank": 1}]);
    for (variables, expected, is_reported) in launched {
        let scenario = Scenario::new("steps")
            .rules(rules.clone())
            .arg("device_count");
        let scenario = (variables.iter()).fold(scenario, |it, (name, value)| it.env(name, value));
        let outcome = scenario.run();
        let said = ["never fired", "\"rank\""].map(|text| outcome.stderr.contains(text));
        assert_eq!(
            (&*outcome.stdout, said),
            (expected, [is_reported; 2]),
            "{variables:?}"
        );
    }
}

#[test]
fn all_filters_must_hold_and_skip_counts_what_is_left() {
    let rule = json!({"call": "@alloc", "thread": "big", "minBytes": 1000, "skip": 1});
    let mut steps = Steps::with_rule(rule);
    steps
        .ok("borrow plain 1000")
        .ok("on_thread big borrow plain 999");
    steps
        .ok("on_thread big borrow plain 1000")
        .expect("on_thread big borrow plain 1000", 2);
    steps.expect_count("it", 2, 1);
    steps.finish();
}
