//! Faults in cuFile. The programs are in `tests/cufile` and `examples/cufile`.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use cufaultinj_tests::*;

// As in cufile_io.c.
const SIZE: usize = 1 << 16;
const HALF: usize = SIZE / 2;
const AT: usize = 4096;
const FILE_BYTE: u8 = 0x0f;
const MEMORY_BYTE: u8 = 0xf0;
const COMPLETE: u32 = 0x10;
const FAILED: u32 = 0x40;

const FORMS: [&str; 3] = ["plain", "vector", "async"];
const DIRECTIONS: [&str; 2] = ["read", "write"];

fn preloaded(scenario: Scenario) -> Scenario {
    scenario.env("LD_PRELOAD", library())
}

fn not_preloaded(program: &str, form: &str, direction: &str) -> Scenario {
    Scenario::new(program)
        .args([form, direction])
        .file("data.bin", [FILE_BYTE; AT + SIZE])
        .file("memory.bin", [MEMORY_BYTE; SIZE])
}

fn io(form: &str, direction: &str) -> Scenario {
    preloaded(not_preloaded("cufile_io", form, direction))
}

/// One run of `cufile_io`.
struct Transfer {
    outcome: Outcome,
    said: Value,
    /// What the source holds, and what the destination held at first.
    bytes: (u8, u8),
    destination: Vec<u8>,
}

impl Transfer {
    fn run(form: &str, direction: &str, rule: Value) -> Self {
        println!("{form} {direction}: {rule}");
        Self::of(io(form, direction).rules(json!([rule])), direction)
    }

    /// Also checks that nothing but the destination has changed.
    fn of(scenario: Scenario, direction: &str) -> Self {
        let outcome = scenario.run().expect_success();
        println!("{}{}", outcome.stdout, outcome.stderr);
        let read = |name| fs::read(outcome.folder().join(name)).unwrap();
        let (mut head, memory) = (read("data.bin"), read("memory.bin"));
        let file = head.split_off(AT);
        let (source, destination, bytes) = match direction {
            "read" => (file, memory, (FILE_BYTE, MEMORY_BYTE)),
            _ => (memory, file, (MEMORY_BYTE, FILE_BYTE)),
        };
        assert!(head == [FILE_BYTE; AT] && source.iter().all(|&byte| byte == bytes.0));
        let said = serde_json::from_str(&outcome.stdout).unwrap();
        Self {
            outcome,
            said,
            bytes,
            destination,
        }
    }

    #[track_caller]
    fn expect_moved(&self, moved: impl Fn(usize) -> bool) {
        let wanted = |at| {
            if moved(at) {
                self.bytes.0
            } else {
                self.bytes.1
            }
        };
        assert_eq!(
            (0..SIZE).find(|&at| self.destination[at] != wanted(at)),
            None
        );
    }

    fn flipped(&self) -> Vec<usize> {
        differing_bits(&self.destination, &[self.bytes.0; SIZE])
    }
}

fn differing_bits(a: &[u8], b: &[u8]) -> Vec<usize> {
    assert_eq!(a.len(), b.len());
    let bytes = (0..a.len()).filter(|&at| a[at] != b[at]);
    let bits = bytes.flat_map(|at| at * 8..at * 8 + 8);
    bits.filter(|bit| (a[bit / 8] ^ b[bit / 8]) >> (bit % 8) & 1 == 1)
        .collect()
}

fn each_transfer(test: impl Fn(&str, &str)) {
    FORMS.iter().for_each(|form| {
        DIRECTIONS
            .iter()
            .for_each(|direction| test(form, direction))
    });
}

#[test]
fn a_transfer_that_no_rule_fails_is_whole() {
    each_transfer(|form, direction| {
        let run = Transfer::run(form, direction, json!({"call": "@file", "percent": 0}));
        assert_eq!(run.said["result"], SIZE);
        run.expect_moved(|_| true);
    });
}

#[test]
fn a_failed_transfer_moves_nothing() {
    each_transfer(|form, direction| {
        let run = Transfer::run(form, direction, json!({"call": "@file", "code": "ENOSPC"}));
        if form == "async" {
            assert_eq!(run.said["result"], -1);
        } else {
            assert_eq!(
                [&run.said["result"], &run.said["errno"]],
                [-1, libc::ENOSPC]
            );
        }
        run.expect_moved(|_| false);
        assert_eq!(run.outcome.events().len(), 1);
    });
}

#[test]
fn a_cufile_code_is_a_negative_result() {
    for form in FORMS {
        let run = Transfer::run(
            form,
            "read",
            json!({"call": "cuFileRead*", "code": "CU_FILE_INTERNAL_ERROR"}),
        );
        assert_eq!(run.said["result"], -5030);
    }
}

#[test]
fn an_error_after_the_call_lets_it_move_its_data() {
    for form in ["plain", "async"] {
        let run = Transfer::run(
            form,
            "write",
            json!({"call": "cuFileWrite*", "when": "after", "code": 5030}),
        );
        assert_eq!(run.said["result"], -5030);
        run.expect_moved(|_| true);
    }
}

#[test]
fn set_up_calls_return_their_own_codes() {
    for (call, form, code) in [
        ("cuFileDriverOpen", "plain", 5001),
        ("cuFileHandleRegister", "plain", 5008),
        ("cuFileBufRegister", "plain", 5036),
        ("cuFileStreamRegister", "async", 5001),
        ("cuFileBatchIOSetUp", "batch", 5030),
    ] {
        let run = Transfer::run(form, "read", json!({"call": call}));
        assert_eq!(
            run.said,
            json!({"failed": call, "code": code, "ended": true})
        );
    }
}

#[test]
fn a_short_transfer_moves_what_it_says() {
    each_transfer(|form, direction| {
        let bytes = HALF + 100;
        let run = Transfer::run(
            form,
            direction,
            json!({"call": "@file", "fault": "short", "bytes": bytes}),
        );
        assert_eq!(run.said["result"], bytes);
        run.expect_moved(|at| at < bytes);
    });
}

#[test]
fn short_is_half_unless_told_and_may_be_nothing() {
    for (bytes, moved) in [(None, HALF), (Some(0), 0)] {
        for form in ["plain", "async"] {
            let run = Transfer::run(
                form,
                "read",
                json!({"call": "@file", "fault": "short", "bytes": bytes}),
            );
            assert_eq!(run.said["result"], moved);
            run.expect_moved(|at| at < moved);
        }
    }
}

#[test]
fn a_short_that_would_change_nothing_does_not_count() {
    let rule = |bytes| json!([{"call": "@file", "fault": "short", "bytes": bytes}]);
    let too_long = io("plain", "read").rules(rule(SIZE)).run();
    too_long.expect_stderr("never fired (0 matches)");
    for form in ["plain", "async"] {
        let at_the_end = io(form, "read").file("data.bin", [0; AT + 10]);
        let outcome = at_the_end
            .rules(rule(10))
            .run()
            .expect_stderr("never fired");
        assert!(outcome.stdout.contains("\"result\": 10,"), "{form}");
    }
}

#[test]
fn corrupt_flips_the_recorded_bits_of_the_destination() {
    let corrupt = |form: &str, direction: &str| {
        let run = Transfer::run(
            form,
            direction,
            json!({"call": "@file", "fault": "corrupt", "bits": 9}),
        );
        assert_eq!(
            (&run.said["result"], run.flipped().len()),
            (&json!(SIZE), 9)
        );
        assert_eq!(run.outcome.events()[0]["flipped"], json!(run.flipped()));
    };
    each_transfer(corrupt);
    corrupt("thread", "read");
}

#[test]
fn corrupt_stays_within_what_was_read() {
    let rules = json!([{"call": "@file", "fault": "corrupt", "bits": 8}]);
    let outcome = io("plain", "read")
        .file("data.bin", [FILE_BYTE; AT + 1])
        .rules(rules)
        .run();
    let memory = fs::read(outcome.folder().join("memory.bin")).unwrap();
    assert_eq!(
        outcome.events()[0]["flipped"],
        json!([0, 1, 2, 3, 4, 5, 6, 7])
    );
    assert_eq!(memory[0], !FILE_BYTE);
}

#[test]
fn a_fault_in_a_batch_hits_one_entry() {
    for direction in DIRECTIONS {
        let failed = Transfer::run("batch", direction, json!({"call": "@file", "code": "EIO"}));
        assert_eq!(failed.said["statuses"], json!([FAILED, COMPLETE]));
        assert_eq!(failed.said["results"], json!([-libc::EIO, HALF]));
        failed.expect_moved(|at| at >= HALF);

        let short = Transfer::run(
            "batch",
            direction,
            json!({"call": "@file", "fault": "short", "skip": 1}),
        );
        assert_eq!(short.said["results"], json!([HALF, HALF / 2]));
        short.expect_moved(|at| at < HALF + HALF / 2);

        let corrupt = Transfer::run(
            "batch",
            direction,
            json!({"call": "@file", "fault": "corrupt", "skip": 1}),
        );
        let bit = corrupt.outcome.events()[0]["flipped"][0].as_u64().unwrap() as usize;
        assert_eq!(corrupt.said["results"], json!([HALF, HALF]));
        assert_eq!(corrupt.flipped(), [HALF * 8 + bit]);
    }
}

#[test]
fn a_cufile_code_refuses_a_whole_batch() {
    let run = Transfer::run(
        "batch",
        "write",
        json!({"call": "cuFileBatchIOSubmit", "code": 5035}),
    );
    assert_eq!(run.said["code"], 5035);
    run.expect_moved(|_| false);
}

#[test]
fn delay_lets_the_transfer_through_and_kill_does_not() {
    let run = Transfer::run(
        "plain",
        "read",
        json!({"call": "cuFileRead", "fault": "delay", "millis": 1}),
    );
    run.expect_moved(|_| true);
    assert_eq!(run.outcome.events()[0]["fault"], "delay");
    let killed = io("plain", "write")
        .rules(json!([{"call": "cuFileWrite", "fault": "kill"}]))
        .run();
    assert_eq!(killed.status.signal(), Some(libc::SIGKILL));
    assert!(fs::read(killed.folder().join("data.bin")).unwrap() == [FILE_BYTE; AT + SIZE]);
}

#[test]
fn filters_pick_by_path_and_size() {
    let rules = json!([
        {"call": "@file", "path": "*/other.bin"},
        {"call": "cuFileRead", "minBytes": SIZE + 1},
        {"call": "cuFileRead", "maxBytes": SIZE - 1},
        {"name": "this", "call": "cuFileRead", "path": "*/data.bin", "minBytes": SIZE},
    ]);
    let outcome = io("plain", "read").rules(rules).run();
    let path = outcome.folder().canonicalize().unwrap().join("data.bin");
    let [event] = &outcome.events()[..] else {
        panic!("{outcome:?}")
    };
    assert_eq!(
        json!([event["rule"], event["path"], event["bytes"]]),
        json!(["this", path, SIZE])
    );

    let run = Transfer::run(
        "plain",
        "read",
        json!({"call": "@file", "path": "*/data.bin"}),
    );
    assert_eq!(run.said["failed"], "cuFileHandleRegister");
}

#[test]
fn a_program_that_loads_libcufile_by_hand_is_reached() {
    for form in ["plain", "batch"] {
        let scenario = preloaded(not_preloaded("cufile_io_dlsym", form, "read"));
        let run = Transfer::of(
            scenario.rules(json!([{"call": "@file", "fault": "corrupt"}])),
            "read",
        );
        assert_eq!(run.flipped().len(), 1);
    }
}

fn with_late_rule(scenario: Scenario) -> Transfer {
    let rule = json!({"call": "cuFileRead", "path": "*/data.bin"}).to_string();
    Transfer::of(
        scenario.env("LIBRARY", library()).env("LATE_RULE", rule),
        "read",
    )
}

#[test]
fn a_rule_set_after_the_registration_knows_the_path() {
    assert_eq!(with_late_rule(io("plain", "read")).said["errno"], libc::EIO);
}

#[test]
fn a_library_that_comes_late_says_what_it_may_have_missed() {
    let scenario = || not_preloaded("cufile_io", "plain", "read");
    let injected = Transfer::of(scenario().rules(json!([{"call": "cuFileRead"}])), "read");
    let rule = json!({"call": "cuFileRead"}).to_string();
    let loaded = Transfer::of(
        scenario().env("LIBRARY", library()).env("LATE_RULE", rule),
        "read",
    );
    for run in [injected, loaded] {
        assert_eq!(run.said["errno"], libc::EIO);
        run.outcome
            .expect_stderr("cuFile was in use before")
            .expect_stderr("LD_PRELOAD");
    }
}

#[test]
fn a_code_that_the_call_cannot_report_is_refused() {
    for rule in [
        json!({"call": "cuFileRead", "code": "cudaErrorMemoryAllocation"}),
        json!({"call": "cuFileDriverOpen", "code": "EIO"}),
        json!({"call": "@alloc", "code": "CU_FILE_INTERNAL_ERROR"}),
    ] {
        let outcome = io("plain", "read").rules(json!([rule])).run();
        let code = rule["code"].as_str().unwrap();
        outcome.expect_status(78).expect_stderr(code);
    }
}

#[test]
fn without_libcufile_a_rule_says_why_it_never_fired() {
    let scenario = preloaded(Scenario::new("cufile_absent"));
    let outcome = scenario.rules(json!([{"call": "@file"}])).run();
    outcome
        .expect_stderr("never fired")
        .expect_stderr("cuFile was never loaded");
}

#[test]
fn the_copy_inside_cudf_is_reached_if_it_has_symbols() {
    standin_only!();
    let with = |file| {
        let scenario = Scenario::new("cufile_absent").arg("./cufilejni123.so");
        let scenario = scenario.file("cufilejni123.so", fs::read(scenario_library(file)).unwrap());
        scenario.rules(json!([{"call": "cuFileDriverOpen", "code": 5033}]))
    };
    // Without a preload its file is gone by then, and a copy of that has the symbols.
    for scenario in [preloaded(with("libcufilejni.so")), with("libcufilejni.so")] {
        assert_eq!(scenario.run().expect_success().stdout, "5033\n");
    }
    let outcome = with("libcaller.so").run();
    outcome
        .expect_status(78)
        .expect_stderr("hides their symbols");
}

/// The example, as `cufaultinj ARGUMENTS -- cufile_copy VERSION in.bin out.bin`.
fn example(arguments: &[&str], version: &str) -> Outcome {
    let input: Vec<_> = (0..31u32 << 20).map(|at| (at % 251) as u8).collect();
    let command = Scenario::of(product("cufaultinj"))
        .file("in.bin", input)
        .args(arguments)
        .arg("--");
    command
        .arg(program("cufile_copy"))
        .args([version, "in.bin", "out.bin"])
        .run()
}

#[test]
fn the_examples_digests_differ_by_exactly_the_flipped_bit() {
    let whole = example(
        &["run", "--rule", r#"{"call": "@file", "percent": 0}"#],
        "careful",
    );
    assert!(
        whole
            .expect_success()
            .stdout
            .ends_with("the digests match\n")
    );
    for call in ["cuFileRead", "cuFileWrite"] {
        let rule = json!({"call": call, "fault": "corrupt"}).to_string();
        let outcome = example(&["run", "--rule", &rule], "careful").expect_status(1);
        assert!(outcome.stdout.ends_with("the digests differ\n"));
        let read = |name| fs::read(outcome.folder().join(name)).unwrap();
        assert_eq!(differing_bits(&read("in.bin"), &read("out.bin")).len(), 1);
    }
}

#[test]
fn errors_reach_the_examples_error_paths() {
    for (rule, message) in [
        (
            r#"{"call": "@file", "code": "EIO"}"#,
            "cuFileRead failed: Input/output error",
        ),
        (
            r#"{"call": "cuFileHandleRegister"}"#,
            "cuFileHandleRegister failed: error 5008",
        ),
    ] {
        example(&["run", "--rule", rule], "careful")
            .expect_status(1)
            .expect_stderr(message);
    }
}

#[test]
fn a_sweep_of_short_transfers_tells_careless_from_careful() {
    for (version, verdict) in [("careless", "wrong"), ("careful", "recovered")] {
        let outcome = example(
            &[
                "sweep",
                "--fault",
                "short",
                "--jobs",
                "1",
                "--json",
                "sweep.json",
            ],
            version,
        );
        let report = fs::read(outcome.folder().join("sweep.json"))
            .unwrap_or_else(|_| panic!("{outcome:#?}"));
        let report: Value = serde_json::from_slice(&report).unwrap();
        let verdicts: Vec<_> = report["runs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|run| &run["verdict"])
            .collect();
        assert_eq!(verdicts, [verdict; 2], "{outcome:#?}");
        assert_eq!(outcome.status.success(), verdict == "recovered");
    }
}

#[test]
fn a_corrupted_write_leaves_the_programs_lock() {
    standin_only!();
    let rules = json!([{"call": "cuFileWrite", "fault": "corrupt"}]);
    let run = Transfer::of(io("plain", "write").env("LOCK", "1").rules(rules), "write");
    assert_eq!((run.flipped().len(), &run.said["locked"]), (1, &json!(1)));
}

#[test]
fn a_forked_child_finds_no_lock_taken() {
    standin_only!();
    let rules = json!([{"call": "cuFileBatchIOSubmit", "percent": 0}]);
    let outcome = preloaded(Scenario::new("cufile_fork")).rules(rules).run();
    assert_eq!(outcome.expect_success().stdout, "300 children finished\n");
}
