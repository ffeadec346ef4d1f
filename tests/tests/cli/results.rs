//! What a sweep takes for a program's result, and what it gives each run as input.

use cufaultinj_tests::{Outcome, Scenario, product};

use crate::{on_script, on_steps, report, runs, subject, sweep_with, text_of, verdicts};

fn sweep(options: &[&str], script: &str) -> Outcome {
    on_script(&sweep_with(options), script).run()
}

/// Runs a shell script in which `sweep` sweeps and `$1` is the subject.
fn shell(script: &str) -> Scenario {
    let script = format!("sweep() {{ \"$0\" sweep --json sweep.json \"$@\"; }}; {script}");
    let shell = Scenario::of("sh").args(["-c", &script]);
    shell.arg(product("cufaultinj")).arg(subject())
}

#[test]
fn a_time_or_a_pid_does_not_stop_the_comparison_and_the_difference_is_shown() {
    let outcome = sweep(
        &[],
        "echo took $(date +%N) ns; steps prints_pid retries ignores",
    );
    let outcome = outcome.expect_status(1);
    let report = report(&outcome);
    assert_eq!(verdicts(&report), ["retries recovered", "ignores wrong"]);
    assert_eq!(report["outcome"], "failed");
    let shown = "standard output, line 4:\n    clean run: answer 42\n    this run:  answer 0\n";
    assert!(outcome.stdout.contains(shown), "{outcome:#?}");
}

#[test]
fn with_nothing_to_compare_a_sweep_is_inconclusive_until_it_has_a_check() {
    for script in [
        "steps ignores >&2",
        "steps ignores >&2; echo >> runs; echo step 1 loss $(wc -l < runs).25",
    ] {
        let blind = sweep(&["--junit", "sweep.xml"], script).expect_status(1);
        assert_eq!(verdicts(&report(&blind)), ["ignores unchecked"]);
        assert_eq!(report(&blind)["outcome"], "inconclusive");
        assert!(blind.stdout.contains("INCONCLUSIVE: ") && blind.stdout.contains("--check true"));
        assert!(text_of(&blind, "sweep.xml").contains("errors=\"1\""));
        sweep(&["--check", "true"], script).expect_success();
    }
    let checked = on_steps(
        &sweep_with(&["--check", "grep -q 'answer 42'"]),
        "retries ignores",
    );
    let report = report(&checked.run().expect_status(1));
    assert_eq!(verdicts(&report), ["retries recovered", "ignores wrong"]);
    let useless = sweep(&["--check", "false"], "steps retries").expect_status(1);
    useless.expect_stderr("without any fault (status 0, but the check");
}

#[test]
fn a_file_is_a_result_and_is_right_again_afterwards() {
    for jobs in ["1", "3"] {
        let script =
            "mkdir -p out; steps retries ignores > out/$$; mv out/$$ out/sum.txt; date +%N >> log";
        let outcome = sweep(&["--jobs", jobs], script).expect_status(1);
        let report = report(&outcome);
        assert_eq!(verdicts(&report), ["retries recovered", "ignores wrong"]);
        assert_eq!(
            report["results"].to_string(),
            r#"["standard output","log","out/sum.txt"]"#
        );
        assert_eq!(text_of(&outcome, "out/sum.txt"), "allocated\nanswer 42\n");
    }
}

#[test]
fn a_stale_file_is_wrong_even_if_the_check_passes() {
    let script = "steps reports && echo 42 > out.txt; true";
    for options in [&[][..], &["--check", "grep -q 42 out.txt"]] {
        let report = report(&sweep(options, script).expect_status(1));
        assert_eq!(verdicts(&report), ["reports wrong"]);
        assert_eq!(
            runs(&report)[0]["reason"],
            "status 0, but it did not write out.txt"
        );
    }
}

#[test]
fn a_changed_binary_file_is_unchecked_until_it_is_named_or_ignored() {
    let script = "echo done; { printf '\\0'; steps ignores; } > out.bin";
    let found = report(&sweep(&[], script).expect_status(1));
    assert_eq!(verdicts(&found), ["ignores unchecked"]);
    let settle = found["settle"].as_str().unwrap();
    assert!(settle.contains("--ignore-file out.bin --"), "{settle}");
    Scenario::of("sh")
        .args(["-c", settle])
        .run()
        .expect_success();
    let named = report(&sweep(&["--output", "./out.bin"], script).expect_status(1));
    assert_eq!(verdicts(&named), ["ignores wrong"]);
    let absent = sweep(&["--output", "other.bin"], script).expect_status(1);
    absent.expect_stderr("does not write the --output other.bin");
}

#[test]
fn the_sweeps_own_output_is_no_result() {
    let script = r#"sweep --html page.html -- "$1" retries 2>&1 | tee log.txt; sweep -- "$1" retries >all.txt 2>&1"#;
    let report = report(&shell(script).run().expect_success());
    assert_eq!(report["results"].to_string(), r#"["standard output"]"#);
}

#[test]
fn a_control_run_keeps_its_thread_busy() {
    // A run that retries counts as slow, and so does one whose children have used a processor much.
    let script = "steps retries 2> err || exit; times > t; grep -q 'error 2' err || tail -1 t | grep -qv '^0m0.0'; \
        echo quick $?; rm err t; echo sum 10";
    let outcome = sweep(&[], script).expect_success();
    assert_eq!(verdicts(&report(&outcome)), ["retries recovered"]);
    assert!(
        outcome.stdout.contains("standard output: quick *"),
        "{outcome:#?}"
    );
}

#[test]
fn a_wrong_result_that_later_runs_read_does_not_pass_for_noise() {
    let script =
        "touch best; { cat best; steps ignores; } | sort | head -1 > new; mv new best; echo sum 10";
    let outcome = sweep(&[], script).expect_status(1);
    assert!(
        outcome.stdout.contains("best has changed for good"),
        "{outcome:#?}"
    );
}

#[test]
fn expect_narrows_what_passes_and_the_summary_shows_how_runs_ended() {
    let passed = sweep(&[], "steps retries reports").expect_success();
    assert!(
        passed.stdout.contains("runs exited with status 3"),
        "{passed:#?}"
    );
    let strict = sweep(&["--expect", "recovered"], "steps retries reports").expect_status(1);
    assert!(
        strict
            .stdout
            .contains("reported (not allowed): cuMemAlloc_v2 in reports")
    );
}

#[test]
fn allow_names_the_exceptions_that_a_program_may_print() {
    let script = "steps reports || { echo 'my.pool.FullException: no room' >&2; exit 1; }";
    sweep(&["--allow", "Other,FullException"], script).expect_success();
    let strict = sweep(&["--allow", "Exception"], script).expect_status(1);
    assert!(strict.stdout.contains("reported (not allowed)"));
}

#[test]
fn a_budget_ends_a_sweep_that_can_still_pass_and_only_picks_one_run() {
    let script = "steps reports retries || { sleep 4; exit 1; }";
    let cut = sweep(&["--budget", "3s"], script).expect_success();
    assert!(cut.stdout.contains("Tried 1 of "), "{cut:#?}");
    let place = &report(&cut)["runs"][0]["place"];
    let only = format!("{}/1/1", place.as_str().unwrap());
    let one = sweep(&["--only", &only], script).expect_success();
    assert_eq!(report(&one)["runs"].as_array().unwrap().len(), 1);
    let none = sweep(&["--budget", "0.0001"], script).expect_status(1);
    assert!(none.stdout.contains("the budget was spent"), "{none:#?}");
}

#[test]
fn ignore_and_rtol_loosen_the_comparison() {
    let script = "echo ok; steps ignores | sed 's/42/1.000/; s/ 0/ 1.040/'";
    sweep(&[], script).expect_status(1);
    sweep(&["--rtol", "0.05"], script).expect_success();
    sweep(&["--ignore", "^answer"], script).expect_success();
}

#[test]
fn output_that_was_the_same_twice_by_chance_gives_no_false_finding() {
    // As a clock does that moves on after the two clean runs.
    for later in ["echo at 2; echo b", "echo b; echo at 1"] {
        let script = format!(
            "echo >> runs; steps retries ignores; \
             if [ $(wc -l < runs) -le 2 ]; then echo at 1; echo b; else {later}; fi"
        );
        let report = report(&sweep(&[], &script));
        assert_eq!(verdicts(&report), ["retries recovered", "ignores wrong"]);
        assert_eq!(
            runs(&report)[1]["burst"],
            4,
            "it goes deeper once it is cleared"
        );
    }
}

/// Sweeps a program whose input says which step to take.
const READS: &str = r#"sweep -- sh -c 'exec "$0" $(head -n 1)' "$1""#;

#[test]
fn every_run_gets_the_input_from_a_file_or_from_a_pipe_that_never_ends() {
    let ways = [
        format!("printf 'reports\\ncrashes\\n' > in; {{ read -r first; {READS}; }} < in"),
        format!("echo crashes | {READS}"),
        format!("yes crashes | {READS}"),
        format!("mkfifo in; exec 3<>in; echo crashes >&3; {READS} < in"),
        format!(
            "mkfifo in; exec 3<>in; echo crashes >&3; {} < in",
            READS.replace("head -n 1", "cat")
        ),
    ];
    for way in ways {
        let report = report(&shell(&way).run().expect_status(1));
        assert_eq!(verdicts(&report), ["crashes crashed"], "{way}");
    }
}

#[test]
fn input_that_comes_after_runs_were_given_its_end_is_inconclusive() {
    let program = r#"sweep -- sh -c 'cat; echo late >&3; exec "$0" retries' "$1""#;
    let outcome = shell(&format!("mkfifo in; exec 3<>in; {program} < in")).run();
    let report = report(&outcome.expect_status(1));
    assert!(
        report["doubts"][0]
            .as_str()
            .unwrap()
            .starts_with("standard input went on")
    );
}

#[test]
fn a_file_behind_a_link_is_a_result() {
    let script = r#"mkdir scratch here; cd here; ln -s ../scratch out; ln -s . loop
        sweep -- sh -c 'echo ok; "$0" ignores > out/sum.txt' "$1"; mv sweep.json .."#;
    assert_eq!(verdicts(&report(&shell(script).run())), ["ignores wrong"]);
}

#[test]
fn a_named_file_that_is_appended_to_is_refused() {
    let outcome = sweep(
        &["--output", "all.txt"],
        "echo ok; steps ignores >> all.txt",
    );
    outcome
        .expect_status(1)
        .expect_stderr("appends to the --output all.txt");
}
