//! Verdicts.

use cufaultinj_tests::{Scenario, on_gpu};

use crate::{
    is_alive, on_script, on_steps, on_two_ranks, report, runs, sweep_with as with, verdicts,
};

const SWEEP: [&str; 3] = ["sweep", "--json", "sweep.json"];
const PLANTED: &str = "retries reports ignores crashes hangs exits_139 vanishes=2";

#[track_caller]
fn finds_what_was_planted(sweep: Scenario) {
    let outcome = sweep.timeout(std::time::Duration::from_secs(300)).run();
    let report = report(&outcome.expect_status(1));
    let mut found = verdicts(&report);
    found.sort();
    let planted = [
        "crashes crashed",
        "exits_139 reported",
        "hangs hung",
        "ignores wrong",
        "reports reported",
        "retries recovered",
        "vanishes unreached",
    ];
    assert_eq!(found, planted, "{report:#}");

    let hung = runs(&report).iter().find(|run| run["verdict"] == "hung");
    assert!(
        hung.unwrap()["advice"]
            .as_str()
            .unwrap()
            .contains("--timeout")
    );
    let output = hung.unwrap()["output"].as_str().unwrap();
    let orphans: Vec<_> = output
        .lines()
        .filter_map(|l| l.strip_prefix("orphan "))
        .collect();
    assert_eq!(orphans.len(), 1, "one process is hit: {output}");
    assert!(!is_alive(orphans[0]), "the hung run left a process behind");
}

#[test]
fn each_planted_behaviour_gets_its_verdict() {
    finds_what_was_planted(on_steps(&SWEEP, PLANTED));
}

#[test]
fn a_delay_without_end_hangs_the_rank_that_it_names() {
    let rule = r#"{"call": "@alloc", "fault": "delay", "rank": 1}"#;
    let script = "RANK=0 steps retries; RANK=1 steps reports";
    let sweep = on_script(&with(&["--rule", rule, "--timeout=5"]), script);
    let report = report(&sweep.run().expect_status(1));
    assert_eq!(verdicts(&report), ["reports hung"], "{report:#}");
}

#[test]
fn verdicts_hold_behind_a_script_that_hides_the_status() {
    finds_what_was_planted(on_script(&SWEEP, &format!("steps {PLANTED} || exit 1")));
}

#[test]
fn verdicts_hold_under_mpirun() {
    if let Some(sweep) = on_two_ranks(&SWEEP, &PLANTED.replace("=2", "=4")) {
        finds_what_was_planted(sweep);
    }
}

#[test]
fn a_correct_program_passes_and_its_loop_is_failed_at_both_ends() {
    let outcome = on_steps(&with(&["--jobs", "3"]), "retries computes=1000").run();
    let outcome = outcome.expect_success();
    assert!(
        outcome.stdout.contains("PASSED: no findings in 9 runs"),
        "{outcome:#?}"
    );
    let report = report(&outcome);
    let expected = [&["retries recovered"][..], &["computes reported"; 7]].concat();
    assert_eq!(verdicts(&report), expected);
    let launch = &runs(&report)[4];
    assert_eq!(
        (&launch["calls"], &report["calls"]),
        (&1000.into(), &1006.into())
    );
    assert_eq!(runs(&report)[5]["nth"], 1000);
    assert_eq!(launch["kernel"], "add(int*, int)");
}

#[test]
fn calls_and_every_call_narrow_and_widen() {
    let options = with(&["--calls", "cudaMalloc", "--every-call", "--code", "700"]);
    let outcome = on_script(&options, "steps lists_failures=3 >&2; echo ok").run();
    let report = report(&outcome.expect_success());
    assert_eq!(runs(&report).len(), 3);
    for (index, run) in runs(&report).iter().enumerate() {
        let output = run["output"].as_str().unwrap();
        assert!(output.contains("error 700 into cudaMalloc"), "{output}");
        assert!(output.contains(&format!("{index} failed")), "{output}");
    }
}

#[test]
fn another_fault_is_tried_only_where_it_applies() {
    let outcome = on_steps(&with(&["--fault", "corrupt"]), "computes=3").run();
    assert_eq!(
        verdicts(&report(&outcome.expect_status(1))),
        ["computes wrong"; 2]
    );
    let killed = on_steps(&with(&["--fault", "kill"]), "retries").run();
    assert_eq!(
        verdicts(&report(&killed.expect_success())),
        ["retries reported"]
    );
}

#[test]
fn a_place_is_failed_once_however_many_processes_reach_it() {
    let outcome = on_script(&SWEEP, "steps ignores; steps ignores").run();
    let report = report(&outcome.expect_status(1));
    assert_eq!(verdicts(&report), ["ignores wrong"]);
    let output = runs(&report)[0]["output"].as_str().unwrap();
    assert!(
        output.contains("answer 0") && output.contains("answer 42"),
        "{output}"
    );
}

#[test]
fn a_shortage_caused_by_parallel_runs_is_no_finding() {
    // With a fatal code there are no bursts, which would fail the request for more room too.
    let options = with(&["--jobs", "3", "--every-call", "--code", "700"]);
    let outcome = on_script(
        &options,
        "steps needs_room needs_room needs_room && echo ok",
    )
    .run();
    let report = report(&outcome.expect_success());
    assert_eq!(verdicts(&report), ["needs_room recovered"; 3]);
}

#[test]
fn fewer_runs_go_at_once_if_the_program_needs_the_room() {
    // The second copy to come leaves a mark, and the first waits for it, so they surely meet.
    let script = "echo >> runs; [ $(wc -l < runs) -le 2 ] || [ -e met ] || \
        if mkdir first; then until [ -e met ]; do sleep 0.1; done; else touch met; exit 9; fi; \
        steps retries reports";
    let outcome = on_script(&with(&["--jobs", "2"]), script)
        .run()
        .expect_success();
    assert_eq!(
        verdicts(&report(&outcome)),
        ["retries recovered", "reports reported"]
    );
    outcome.expect_stderr("fails when 2 copies run at once, even without faults; using 1");
}

#[test]
fn a_finding_shows_its_source_and_its_command_reproduces_it() {
    let awkward = [
        "two words",
        "it's \"quoted\"",
        "$HOME `id` *",
        "",
        "\x1b[1m\n",
    ];
    let script = "printf '[%s]' \"$@\"; steps ignores";
    let outcome = on_script(&SWEEP, script)
        .args(awkward)
        .run()
        .expect_status(1);
    let report = report(&outcome);
    let command = runs(&report)[0]["reproduce"].as_str().unwrap();
    assert!(outcome.stdout.contains(command), "{outcome:#?}");
    // The GPU's programs are built without debug information.
    assert!(
        on_gpu()
            || outcome
                .stdout
                .contains("wrong: cuMemAlloc_v2 in ignores (cli_steps.c:")
    );

    let again = Scenario::of("sh")
        .args(["-c", command])
        .run()
        .expect_success();
    assert_eq!(again.stdout, format!("[{}]answer 0\n", awkward.join("][")));
}

#[test]
fn the_time_limit_allows_for_a_delay_and_for_the_check() {
    let delay = with(&["--fault", "delay", "--millis", "12000"]);
    let delayed = report(
        &on_script(&delay, "steps reports && echo ok")
            .run()
            .expect_success(),
    );
    assert_eq!(verdicts(&delayed), ["reports recovered"]);
    let checked = on_steps(&with(&["--check", "sleep 1"]), "reports").run();
    assert!(report(&checked)["timeoutSeconds"].as_f64() >= Some(15.0));
}
