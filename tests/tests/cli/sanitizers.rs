//! Sweeps of programs that are built with the compiler's real sanitizers.

use cufaultinj_tests::{Scenario, Value, standin_only};

use crate::programs::built;
use crate::{cli, report, runs, sweep_with};

const SOURCE: &str = include_str!("programs/sanitized.c");

/// The report of a sweep of this script, which ends with this status.
#[track_caller]
fn swept(sanitizer: &str, script: &str, status: i32) -> Value {
    let scenario = cli(&sweep_with(&["--calls=@alloc"])).args(["--", "sh", "-c", script]);
    // At its exit ThreadSanitizer would wait a second for other threads.
    let scenario = scenario.env("TSAN_OPTIONS", "atexit_sleep_ms=0");
    let scenario = built(scenario, SOURCE, &format!("-fsanitize={sanitizer} -o p"));
    report(&scenario.run().expect_status(status))
}

#[test]
fn a_correct_program_passes_with_default_options() {
    standin_only!();
    for sanitizer in ["address", "leak", "thread", "address,undefined"] {
        let scenario = cli(&sweep_with(&["--calls=@alloc"])).args(["--", "./p", "recovers"]);
        let scenario = built(scenario, SOURCE, &format!("-fsanitize={sanitizer} -o p"));
        let report = report(&scenario.run().expect_success());
        assert!(runs(&report).len() >= 2, "{report:#}");
        assert!(runs(&report).iter().all(|it| it["verdict"] == "recovered"));
        assert!(!report["notes"].to_string().contains("host memory"));
    }
}

#[test]
fn an_error_on_the_error_path_is_a_crash_even_where_a_script_hides_it() {
    standin_only!();
    for (sanitizer, bug, said) in [
        ("address", "overruns", "heap-buffer-overflow"),
        ("thread", "races", "data race"),
        ("undefined", "overflows", "signed integer overflow"),
    ] {
        let report = swept(sanitizer, &format!("./p {bug} 2>/dev/null; true"), 1);
        let run = &runs(&report)[0];
        assert_eq!(run["verdict"], "crashed", "{run:#}");
        assert!(run["reason"].as_str().unwrap().contains(said), "{run:#}");
        assert!(run["output"].as_str().unwrap().contains("program.c:"));
    }
}

#[test]
fn a_host_leak_counts_only_where_the_program_would_have_exited_with_0() {
    standin_only!();
    for sanitizer in ["address", "leak"] {
        // It leaks another block in every run, which neither counts nor hides the first.
        for script in ["exec ./p leaks", "./p leaks always 2>/dev/null"] {
            let report = swept(sanitizer, script, 1);
            let run = &runs(&report)[0];
            assert_eq!(run["verdict"], "leaked", "{run:#}");
            let [leak] = &run["leaks"].as_array().unwrap()[..] else {
                panic!("{run:#}")
            };
            assert_eq!(leak["bytes"], 24);
            assert_eq!(leak["gauge"], "host bytes from lose_staging");
            assert!(run["output"].as_str().unwrap().contains("in lose_staging"));
            let is_noted = report["notes"].to_string().contains("from lose_table");
            assert_eq!(is_noted, script.contains("always"));
        }
        let report = swept(sanitizer, "exec ./p leaks_and_fails", 0);
        assert_eq!(runs(&report)[0]["verdict"], "reported");
        let report = swept(sanitizer, "./p leaks_and_fails || echo result 1", 0);
        assert_eq!(runs(&report)[0]["verdict"], "recovered");
    }
}

#[test]
fn a_sweep_inside_a_sanitized_test_draws_no_report() {
    standin_only!();
    for sanitizer in ["address", "leak", "thread"] {
        let options = format!("-fsanitize={sanitizer} -DIN_TEST -lcufaultinj -o p");
        let scenario = Scenario::of("sh").args(["-c", "exec ./p"]);
        let outcome = built(scenario, SOURCE, &options).run().expect_success();
        assert!(outcome.stdout.contains("PASSED"), "{outcome:#?}");
        assert!(!outcome.stderr.contains("Sanitizer"), "{outcome:#?}");
    }
}
