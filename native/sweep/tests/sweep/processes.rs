//! Repeats, bursts and limits, where each run has processes of its own.

use cufaultinj_sweep::content::Source;
use cufaultinj_sweep::ending::Ending;
use cufaultinj_sweep::verdict::{Outcome, Verdict};
use cufaultinj_sweep::{Evidence, Host, Options, Trial};

use crate::support::{aim, good, options, part, rows, sweep};

fn ended(trial: &Trial, places: u64, ending: Option<Ending>) -> Evidence {
    let mut run = good(trial, places);
    (run.ending, run.processes[0].ending, run.processes[0].root) = (ending, ending, true);
    run
}

const SEGV: Option<Ending> = Some(Ending::Signal(11));
const FAILED: Option<Ending> = Some(Ending::Status(1));

#[test]
fn an_absorbed_allocation_is_failed_4_and_then_32_times() {
    let (report, _) = sweep(options(Host::Processes { jobs: 1 }), |trial| {
        match aim(trial) {
            Some((1, _) | (2, 4)) => ended(trial, 3, FAILED),
            Some((3, 32)) => ended(trial, 3, SEGV),
            _ => good(trial, 3),
        }
    });
    let expected = [
        "1 reported",
        "2 recovered",
        "2x4 reported",
        "3 recovered",
        "3x4 recovered",
        "3x32 crashed",
    ];
    assert_eq!(rows(&report), expected);
    assert_eq!((report.outcome, report.planned), (Outcome::Failed, 6));
}

#[test]
fn passing_alone_clears_only_a_hang_or_a_shortage() {
    let mut seen = [false; 5];
    let (report, most) = sweep(options(Host::Processes { jobs: 4 }), |trial| {
        let Some((place, _)) = aim(trial) else {
            return good(trial, 4);
        };
        let is_first = !std::mem::replace(&mut seen[place as usize], true);
        let mut run = match place {
            1 | 2 if is_first => ended(trial, 4, SEGV),
            3 if is_first => ended(trial, 4, None),
            4 if !is_first => ended(trial, 4, SEGV),
            _ => ended(trial, 4, FAILED),
        };
        run.processes[0].observed.shortage = is_first && place % 2 == 0;
        run
    });
    assert_eq!(
        rows(&report),
        ["1 crashed flaky", "2 reported", "3 reported", "4 crashed"]
    );
    assert_eq!(most, 4);
}

#[test]
fn files_are_judged_only_in_a_run_that_was_alone() {
    let (report, _) = sweep(options(Host::Processes { jobs: 2 }), |trial| {
        let mut run = good(trial, 2);
        let is_right = trial.alone && aim(trial).is_none_or(|(place, _)| place == 1);
        run.results = vec![part(
            Source::Found,
            if is_right { "sum 10" } else { "sum 0" },
        )];
        run
    });
    assert_eq!(
        rows(&report),
        ["1 recovered", "1x4 recovered", "1x32 recovered", "2 wrong"]
    );
}

#[test]
fn it_stops_after_so_many_real_exceptions_and_says_what_is_left() {
    let mut raised = 0;
    let limited = Options {
        max_exceptions: 2,
        ..options(Host::Processes { jobs: 1 })
    };
    let (report, _) = sweep(limited, |trial| {
        let mut run = good(trial, 5);
        run.processes[0].observed.exception = aim(trial).map(|_| 700);
        raised += run.exception().iter().count();
        run
    });
    assert_eq!(
        (rows(&report), raised),
        (vec!["1 crashed".into(), "2 crashed".into()], 2)
    );
    assert!(
        !report.complete
            && report.doubts[0].starts_with("stopped after 2 of 5 runs; the limit is 2 real GPU")
    );
    assert_eq!(report.untried.len(), 3);
    assert_eq!(
        report.untried[0].title,
        "cuMemAlloc_v2 in Job.step3 (Job.java:3)"
    );
}

#[test]
fn over_a_tenth_unreached_is_inconclusive() {
    for (places, outcome) in [(10, Outcome::Passed), (9, Outcome::Inconclusive)] {
        let (report, _) = sweep(options(Host::Processes { jobs: 1 }), |trial| {
            match aim(trial) {
                Some((1, _)) => Evidence {
                    injected: 0,
                    ..good(trial, places)
                },
                Some(_) => ended(trial, places, FAILED),
                None => good(trial, places),
            }
        });
        assert_eq!(report.outcome, outcome);
    }
}

#[test]
fn a_lost_record_is_inconclusive() {
    let (report, _) = sweep(options(Host::Processes { jobs: 1 }), |trial| Evidence {
        lost: aim(trial).map(|_| "the disk is full".into()),
        ..good(trial, 1)
    });
    assert_eq!(
        (report.outcome, &*report.headline()),
        (Outcome::Inconclusive, "the disk is full")
    );
}

#[test]
fn a_crash_on_a_stray_handle_is_found_although_it_is_rare() {
    let mut runs = 0;
    let (report, _) = sweep(options(Host::Processes { jobs: 1 }), |trial| {
        runs += usize::from(aim(trial).is_some());
        let is_hit = aim(trial).is_some_and(|(place, _)| place == 1) && runs == 12;
        let mut run = ended(trial, 5, if is_hit { SEGV } else { Some(Ending::SUCCESS) });
        let sites = run.processes[0].observed.sites.iter_mut();
        sites.for_each(|site| site.call = "cuStreamCreate".into());
        run
    });
    assert_eq!(rows(&report)[..2], ["1 crashed flaky", "2 recovered"]);
    assert_eq!(runs, 5 * 4 + 20);
}

fn printing(trial: &Trial, text: &str) -> Evidence {
    Evidence {
        results: vec![part(Source::Output, text)],
        ..good(trial, 1)
    }
}

#[test]
fn a_control_run_tells_a_time_from_a_result_and_is_made_once() {
    for (faulted, verdict) in [
        ("speed 23 m/s\nwe needed 0.3", Verdict::Recovered),
        ("speed 0 m/s\nwe needed 0.3", Verdict::Wrong),
    ] {
        let mut controls = Vec::new();
        let (report, _) = sweep(options(Host::Processes { jobs: 1 }), |trial| {
            match aim(trial) {
                Some(_) => printing(trial, faulted),
                None if trial.is_control => {
                    controls.push(trial.rule.clone().unwrap());
                    printing(trial, "speed 23 m/s\nwe needed 1.1")
                }
                None => printing(trial, "speed 23 m/s\nwe needed 0.0"),
            }
        });
        assert!(
            report
                .runs
                .iter()
                .all(|run| run.verdict == verdict && !run.flaky)
        );
        assert_eq!(
            report.notes,
            ["Left out as noise:\n    result: we needed *"]
        );
        assert!(controls.len() == 1 && controls[0].millis > Some(1000));
    }
}

#[test]
fn a_difference_is_unchecked_if_the_control_run_fails_and_a_baseline_settles_it() {
    let program = |trial: &Trial| match aim(trial) {
        Some(_) => printing(trial, "sum 0"),
        None if trial.is_control => ended(trial, 1, FAILED),
        None => good(trial, 1),
    };
    let host = Host::Processes { jobs: 1 };
    let (report, _) = sweep(options(host), program);
    assert_eq!(
        (&*rows(&report)[0], report.outcome),
        ("1 unchecked", Outcome::Inconclusive)
    );
    assert!(report.settle.as_ref().unwrap().contains("^sum"));
    let baseline = Some(report.into());
    assert_eq!(
        sweep(
            Options {
                baseline,
                ..options(host)
            },
            program
        )
        .0
        .outcome,
        Outcome::Passed
    );
}

#[test]
fn a_sanitizers_report_in_clean_runs_excuses_only_that_report() {
    let (report, _) = sweep(options(Host::Processes { jobs: 1 }), |trial| {
        let mut run = ended(
            trial,
            2,
            aim(trial).map_or(Some(Ending::SUCCESS), |_| FAILED),
        );
        run.sanitizer = vec![format!("a.c:3:5: runtime error: {} overflows", trial.id)];
        let other = aim(trial).filter(|(place, _)| *place == 2);
        (run.sanitizer).extend(other.map(|_| "a.c:9:5: runtime error: 1 overflows".into()));
        run
    });
    assert_eq!(rows(&report), ["1 reported", "2 crashed"]);
}

#[test]
fn a_place_is_failed_at_both_ends_and_at_every_call_if_its_callers_are_hidden() {
    let failed = |calls: u64, module: &str| {
        let (report, _) = sweep(options(Host::Processes { jobs: 1 }), |trial| {
            let mut run = ended(
                trial,
                1,
                aim(trial).map_or(Some(Ending::SUCCESS), |_| FAILED),
            );
            let site = &mut run.processes[0].observed.sites[0];
            (site.calls, site.stack) = (calls, vec![crate::support::native(module, Some("f"))]);
            run
        });
        (
            Vec::from_iter(report.runs.iter().map(|run| run.target.nth)),
            report.outcome,
        )
    };
    assert_eq!(failed(4, "/lib/libc.so.6"), (vec![1, 4], Outcome::Passed));
    assert_eq!(
        failed(4, "/bin/jitted"),
        (vec![1, 2, 3, 4], Outcome::Passed)
    );
    assert_eq!(
        failed(5000, "/bin/jitted"),
        (vec![1, 5000], Outcome::Inconclusive)
    );
}
