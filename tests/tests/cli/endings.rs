//! How a run's end is judged against the ends of clean runs.

use cufaultinj_tests::standin_only;

use crate::{on_script, on_steps, report, runs, sweep_with, verdicts};

#[test]
fn a_crash_that_does_not_come_again_is_flaky_and_still_fails_the_sweep() {
    for jobs in ["1", "2"] {
        let outcome = on_steps(&sweep_with(&["--jobs", jobs]), "crashes_once crashes").run();
        let report = report(&outcome.expect_status(1));
        assert_eq!(
            verdicts(&report),
            ["crashes_once crashed", "crashes crashed"]
        );
        let flaky: Vec<_> = runs(&report).iter().map(|run| &run["flaky"]).collect();
        assert_eq!(flaky, [true, false]);
    }
}

#[test]
fn a_worker_that_always_gets_sigterm_has_not_crashed_but_another_signal_is_a_crash() {
    let script = "steps retries terminates; echo ok";
    let outcome = on_script(&sweep_with(&[]), script).run().expect_success();
    assert_eq!(verdicts(&report(&outcome)), ["retries recovered"]);
    let outcome = on_script(&sweep_with(&[]), &script.replace("retries", "crashes")).run();
    assert_eq!(
        verdicts(&report(&outcome.expect_status(1))),
        ["crashes crashed"]
    );
}

#[test]
fn a_launchers_variable_does_not_make_a_lone_process_a_rank() {
    let sweep = on_script(&sweep_with(&[]), "steps raises=15 || exit 1");
    let report = report(&sweep.env("SLURM_PROCID", "0").run().expect_status(1));
    assert_eq!(verdicts(&report), ["raises crashed"]);
    assert!(runs(&report)[0]["rule"]["env"].is_null());
}

#[test]
fn a_crash_in_another_process_than_the_one_that_was_hit_counts() {
    let script = "steps reports || steps retries aborts; echo ok";
    let report = report(&on_script(&sweep_with(&[]), script).run().expect_status(1));
    let reason = runs(&report)[0]["reason"].as_str().unwrap();
    assert!(
        reason.starts_with("another process died of SIGABRT"),
        "{reason}"
    );
}

#[test]
fn a_sanitizers_report_is_a_crash_unless_clean_runs_have_one() {
    let says = "echo '==1==ERROR: AddressSanitizer: SEGV on unknown address' >&2";
    let script = format!("steps reports || {{ {says}; exit 1; }}");
    let found = report(&on_script(&sweep_with(&[]), &script).run().expect_status(1));
    assert_eq!(verdicts(&found), ["reports crashed"]);
    let always = format!("{says}; {script}");
    on_script(&sweep_with(&[]), &always).run().expect_success();
}

#[test]
fn a_daemon_is_waited_for_and_one_that_never_ends_is_named() {
    let outcome = on_steps(
        &sweep_with(&["--calls=@alloc"]),
        "detaches sleeps=3 crashes",
    )
    .run();
    assert_eq!(
        verdicts(&report(&outcome.expect_status(1))),
        ["crashes crashed"]
    );
    standin_only!();
    let endless = on_steps(
        &sweep_with(&["--timeout=3", "--check=true"]),
        "detaches retries sleeps=600",
    );
    let report = report(&endless.run().expect_status(1));
    let doubt = report["doubts"][0].as_str().unwrap();
    assert!(
        doubt.starts_with("a process of \"cli_steps\" outlived the command"),
        "{doubt}"
    );
}

#[test]
fn a_lock_that_a_failed_run_leaves_makes_the_sweep_inconclusive() {
    let script = "mkdir lock && steps reports crashes && rmdir lock";
    let outcome = on_script(&sweep_with(&[]), script).run().expect_status(1);
    let report = report(&outcome);
    assert_eq!(verdicts(&report), ["reports reported", "crashes unreached"]);
    assert_eq!(report["outcome"], "inconclusive");
    let doubt = report["doubts"][0].as_str().unwrap();
    assert!(
        doubt.contains("the first was cuMemAlloc_v2 in crashes"),
        "{doubt}"
    );
}

#[test]
fn a_real_gpu_exception_is_a_crash_and_the_sweep_stops_after_enough() {
    let options = sweep_with(&["--calls=@alloc", "--every-call", "--max-exceptions=2"]);
    let outcome = on_steps(&options, &["launches_blindly"; 3].join(" ")).run();
    let outcome = outcome.expect_status(1).expect_stderr("--resume");
    let report = report(&outcome);
    assert_eq!(verdicts(&report), ["launches_blindly crashed"; 2]);
    assert!(
        runs(&report)[0]["reason"]
            .as_str()
            .unwrap()
            .contains("cudaErrorIllegalAddress")
    );
    assert!(
        outcome.stdout.contains("stopped after 2 of 3 runs"),
        "{outcome:#?}"
    );
}

#[test]
fn an_exception_that_the_program_never_waits_for_is_a_crash_too() {
    let sweep = on_script(
        &sweep_with(&["--calls=@alloc"]),
        "steps launches_blindly=1; echo ok",
    );
    assert_eq!(
        verdicts(&report(&sweep.run())),
        ["launches_blindly crashed"]
    );
}

#[test]
fn a_program_that_ends_with_its_last_thread_is_not_kept_alive() {
    // The real driver's own threads keep such a program alive.
    standin_only!();
    let outcome = on_steps(&sweep_with(&["--timeout=20"]), "retries leaves_main").run();
    assert_eq!(
        verdicts(&report(&outcome.expect_success())),
        ["retries recovered"]
    );
}
