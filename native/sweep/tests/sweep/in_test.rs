//! Runs that share one process.

use cufaultinj_core::observe::Seen;
use cufaultinj_sweep::content::Source;
use cufaultinj_sweep::ending::Ending;
use cufaultinj_sweep::thrown::{Exception, Thrown};
use cufaultinj_sweep::verdict::{Outcome, Verdict};
use cufaultinj_sweep::{Evidence, Host, Options, Trial};

use crate::support::{aim, good, options, part, rows, site, sweep};

const SHARED: Host = Host::Test { isolated: false };
const ISOLATED: Host = Host::Test { isolated: true };

fn returned(trial: &Trial, places: u64, value: &str) -> Evidence {
    Evidence {
        results: vec![part(Source::Value, value)],
        ..good(trial, places)
    }
}

fn threw(trial: &Trial, places: u64, assertion: bool) -> Evidence {
    let class = if assertion {
        "java.lang.AssertionError"
    } else {
        "Oops"
    };
    let thrown = Thrown {
        raised: vec![Exception {
            classes: vec![class.into()],
            ..Exception::default()
        }],
        ..Thrown::default()
    };
    Evidence {
        ending: Some(Ending::Status(1)),
        thrown,
        results: Vec::new(),
        ..good(trial, places)
    }
}

#[test]
fn values_and_assertions_are_judged() {
    let (report, _) = sweep(options(SHARED), |trial| match aim(trial) {
        Some((1, _)) => returned(trial, 3, "0"),
        Some((place, _)) => threw(trial, 3, place == 2),
        None => returned(trial, 3, "10"),
    });
    assert_eq!(rows(&report), ["1 wrong", "2 wrong", "3 reported"]);
}

#[test]
fn a_body_that_returns_nothing_passes_by_its_assertions_unless_the_test_expects_otherwise() {
    for (expect, outcome) in [
        (None, Outcome::Passed),
        (Some(vec![Verdict::Recovered]), Outcome::Failed),
    ] {
        let (report, _) = sweep(
            Options {
                expect,
                ..options(SHARED)
            },
            |trial| match aim(trial) {
                Some((1, _) | (2, 4)) => threw(trial, 2, false),
                _ => Evidence {
                    results: Vec::new(),
                    ..good(trial, 2)
                },
            },
        );
        assert_eq!(rows(&report), ["1 reported", "2 recovered", "2x4 reported"]);
        assert_eq!(
            (report.outcome, report.runs[2].unexpected),
            (outcome, false)
        );
    }
}

#[test]
fn a_leak_counts_after_an_exception_too_but_only_if_it_grows_again() {
    let mut cache_is_filled = false;
    let (report, _) = sweep(options(SHARED), |trial| {
        let Some((place, _)) = aim(trial) else {
            return returned(trial, 3, "10");
        };
        let mut run = threw(trial, 3, false);
        match place {
            1 => run.processes[0].observed.sites[1].live = 1,
            2 => {
                run.processes[0].observed.sites[0].live =
                    u64::from(!std::mem::replace(&mut cache_is_filled, true))
            }
            _ => run.gauges.extend([("pool".into(), 256)]),
        }
        run
    });
    assert_eq!(rows(&report), ["1 leaked", "2 reported", "3 leaked"]);
    assert_eq!(report.runs[0].leaks[0].stack[0].line, Some(2));
    assert!(
        report.runs[2]
            .reason
            .contains("256 more on the gauge \"pool\"")
    );
}

#[test]
fn damage_is_blamed_on_the_run_that_did_it_and_on_no_later_one() {
    let damaging = |host, lasts_for: u32| {
        let mut broken = 0;
        let program = |trial: &Trial| {
            broken = if trial.fresh { 0 } else { broken };
            match aim(trial) {
                _ if broken > 0 => {
                    broken -= 1;
                    returned(trial, 2, "0")
                }
                Some((place, _)) => {
                    broken = if place == 1 { lasts_for } else { 0 };
                    threw(trial, 2, false)
                }
                None => returned(trial, 2, "10"),
            }
        };
        sweep(options(host), program).0
    };
    assert_eq!(rows(&damaging(SHARED, 1)), ["1 damaged", "2 reported"]);
    assert_eq!(rows(&damaging(ISOLATED, 1000)), ["1 damaged", "2 reported"]);
    let stuck = damaging(SHARED, 1000);
    assert_eq!(
        (rows(&stuck), stuck.complete),
        (vec!["1 damaged".into()], false)
    );
}

#[test]
fn an_isolated_sweep_goes_on_in_a_new_process_if_that_passes_a_clean_run() {
    for starts_again in [true, false] {
        let mut is_alive = true;
        let (report, _) = sweep(options(ISOLATED), |trial| {
            assert!(is_alive || trial.fresh);
            is_alive = aim(trial).is_none_or(|(place, _)| place != 1);
            match aim(trial) {
                Some((1, _)) => Evidence {
                    ending: Some(Ending::Signal(6)),
                    gone: true,
                    ..good(trial, 2)
                },
                None if starts_again || !trial.fresh => returned(trial, 2, "10"),
                _ => threw(trial, 2, false),
            }
        });
        let expected = ["1 crashed", "2 reported"];
        assert_eq!(rows(&report), expected[..1 + usize::from(starts_again)]);
        assert_eq!(
            report
                .doubts
                .iter()
                .any(|it| it.contains("in a new process")),
            !starts_again
        );
    }
}

#[test]
fn on_spark_a_leak_may_take_a_race_and_each_thread_may_keep_a_handle() {
    let mut tries = [0; 5];
    let (report, _) = sweep(options(SHARED), |trial| {
        let Some((place, _)) = aim(trial) else {
            return returned(trial, 4, "10");
        };
        tries[place as usize] += 1;
        let nth = tries[place as usize];
        let (live_bytes, is_held) = match place {
            1 => (256, nth % 4 == 1),
            2 => (256, nth <= 2),
            3 => (0, nth <= 8),
            _ => (0, true),
        };
        let mut run = threw(trial, 4, false);
        let held = Seen {
            live_bytes,
            ..site(100 + place, is_held.into())
        };
        run.processes[0].observed.sites.push(held);
        Evidence {
            in_tasks: true,
            ..run
        }
    });
    assert_eq!(
        rows(&report),
        ["1 leaked flaky", "2 reported", "3 reported", "4 leaked"]
    );
    assert_eq!(report.notes.len(), 2);
}
