//! Whom a finding is blamed on.

use cufaultinj_core::RuleSpec;
use cufaultinj_stack::{Frame, Language};
use cufaultinj_sweep::content::Source;
use cufaultinj_sweep::ending::Ending;
use cufaultinj_sweep::render::terminal;
use cufaultinj_sweep::{Host, Options, Report, Template};

use crate::support::{aim, good, native, options, part, site, sweep};

fn managed(language: Language, file: &str, function: &str, line: u32) -> Frame {
    Frame {
        module: file.into(),
        function: Some(function.into()),
        file: Some(file.into()),
        line: Some(line),
        language,
        ..Frame::default()
    }
}

/// Sweeps a script that is wrong after a failure beneath its line 4.
fn wrong_under_cusparse(call: &str) -> Report {
    let stack = vec![
        native("/lib/libcusparse.so.12", None),
        native("/lib/libcusparse.so.12", Some("cusparseSpMV")),
        native("/lib/libffi.so.8", Some("ffi_call")),
        managed(Language::Python, "/home/solve.py", "solve", 4),
    ];
    let rule = RuleSpec::parse(&format!(r#"{{"call": "{call}"}}"#)).unwrap();
    let options = Options {
        template: Template::new(rule).unwrap(),
        ..options(Host::Test { isolated: false })
    };
    let (report, _) = sweep(options, |trial| {
        let mut run = good(trial, 1);
        let seen = &mut run.processes[0].observed.sites[0];
        (seen.call, seen.stack) = (call.into(), stack.clone());
        run.results = vec![part(Source::Value, aim(trial).map_or("10", |_| "0"))];
        run
    });
    report
}

#[test]
fn a_cause_names_the_library_beneath_a_failed_launch() {
    let cause = |call| wrong_under_cusparse(call).runs[0].cause.clone().unwrap();
    assert_eq!(
        cause("cuLaunchKernel"),
        "wrong after a failure in cusparseSpMV, beneath solve (solve.py)"
    );
    assert_eq!(
        cause("cuMemAlloc_v2"),
        "wrong after a failure in solve (solve.py)"
    );
}

/// Each place is a stack of functions, nearest first, and the signal that its failure leads to.
fn crashes(places: &[(&str, u8)], output: &str, baseline: Option<Report>) -> Report {
    let baseline = baseline.map(Into::into);
    let options = Options {
        baseline,
        ..options(Host::Processes { jobs: 1 })
    };
    let (report, _) = sweep(options, |trial| {
        let mut run = good(trial, places.len() as u64);
        for (site, (stack, _)) in run.processes[0].observed.sites.iter_mut().zip(places) {
            site.stack = stack
                .split(' ')
                .map(|it| native("/home/a", Some(it)))
                .collect();
        }
        if let Some((place, _)) = aim(trial) {
            run.output = output.into();
            run.ending = Some(match places[place as usize - 1].1 {
                0 => Ending::Status(1),
                signal => Ending::Signal(signal),
            });
        }
        run
    });
    report
}

#[test]
fn two_bugs_above_a_helper_are_two_causes_and_one_abort_is_one() {
    let causes = |places: &[(&str, u8)]| {
        let report = crashes(places, "", None);
        let causes = report
            .runs
            .iter()
            .filter_map(|run| run.cause.as_ref()?.rsplit(' ').next());
        Vec::from_iter(causes).join(" ")
    };
    assert_eq!(
        causes(&[("get load main", 11), ("get save main", 11)]),
        "load save"
    );
    assert_eq!(
        causes(&[("my_alloc load", 11), ("my_alloc save", 11)]),
        "load save"
    );
    assert_eq!(
        causes(&[("get load", 6), ("get save", 6), ("get fine", 0)]),
        "load save"
    );
    assert_eq!(
        causes(&[("get a main", 6), ("get b main", 6), ("get c main", 6)]),
        "get get get"
    );
}

#[test]
fn an_aborts_message_is_shown_however_much_follows_it() {
    let output = format!(
        "terminate called\n  what():  no room\n{}",
        "frame\n".repeat(20)
    );
    let report = crashes(&[("get main", 6)], &output, None);
    assert!(terminal::render(&report).contains("what(): no room"));
    assert!(terminal::brief(&report).contains("what(): no room"));
}

#[test]
fn a_baseline_knows_a_cause_whichever_test_leads_to_it() {
    // As release 0.2.0 wrote it, with no `death`.
    let mut stored = serde_json::to_value(crashes(&[("step test_a", 11)], "", None)).unwrap();
    stored["runs"][0]
        .as_object_mut()
        .unwrap()
        .remove("death")
        .unwrap();
    let baseline = Report::read(stored.to_string().as_bytes()).unwrap();
    let places = [("step test_b", 11), ("step test_c", 6), ("save test_a", 11)];
    let report = crashes(&places, "", Some(baseline));
    assert_eq!(
        Vec::from_iter(report.runs.iter().map(|run| run.known)),
        [true, false, false]
    );
}

#[test]
fn a_leak_that_a_gauge_showed_at_the_driver_is_known_at_the_pool() {
    let leaking = |call: &str, baseline: Option<Report>| {
        let has_gauge = baseline.is_none();
        let baseline = baseline.map(Into::into);
        let options = Options {
            baseline,
            ..options(Host::Test { isolated: false })
        };
        let (report, _) = sweep(options, |trial| {
            let mut run = good(trial, 1);
            let (site, is_hit) = (
                &mut run.processes[0].observed.sites[0],
                aim(trial).is_some(),
            );
            (site.call, site.live) = (call.into(), (is_hit && !has_gauge).into());
            run.gauges
                .insert("pool".into(), (is_hit && has_gauge).into());
            run
        });
        report
    };
    let then = leaking("cuMemAlloc_v2", None);
    let pool = cufaultinj_core::catalogue::pools::all()
        .next()
        .unwrap()
        .info()
        .name;
    let now = &leaking(pool, Some(then)).runs[0];
    assert!(now.known && now.leaks[0].call == pool);
}

fn printed_stack(report: &Report) -> Vec<String> {
    let text = terminal::render(report);
    let lines = text.lines().skip_while(|line| *line != "  stack:").skip(1);
    let name = |line: &str| Some(line.strip_prefix("    ")?.split(' ').next()?.to_owned());
    lines.map_while(name).collect()
}

#[test]
fn a_printed_stack_has_only_frames_that_tell_something() {
    let report = wrong_under_cusparse("cuLaunchKernel");
    assert_eq!(printed_stack(&report), ["cusparseSpMV", "solve"]);
}

#[test]
fn a_java_library_is_blamed_for_what_it_makes_and_loses_within_one_call() {
    let stack = |line| {
        vec![
            managed(
                Language::Java,
                "View.java",
                "ai.rapids.cudf.View.nest",
                line,
            ),
            managed(Language::Java, "Job.java", "Job.load", 7),
        ]
    };
    let (report, _) = sweep(options(Host::Test { isolated: false }), |trial| {
        let mut run = good(trial, 0);
        let mut sites = vec![site(1, (aim(trial) == Some((2, 1))).into()), site(2, 0)];
        (sites[0].stack, sites[1].stack) = (stack(1), stack(2));
        run.processes[0].observed.sites = sites;
        run
    });
    let causes = report.runs.iter().filter_map(|run| run.cause.as_deref());
    assert_eq!(
        Vec::from_iter(causes),
        ["a leak from ai.rapids.cudf.View.nest (View.java:1)"]
    );
}

#[test]
fn a_deep_stack_shows_the_frameworks_nearest_line_and_the_programs() {
    let python = |file: &str, n| managed(Language::Python, file, &format!("f{n}"), 1);
    let mut stack = vec![native("/lib/libc10.so", Some("grow")); 20];
    stack.extend((0..20).map(|n| python("/lib/python3.12/site-packages/torch/adam.py", n)));
    stack.push(python("/home/train.py", 99));
    let (report, _) = sweep(options(Host::Test { isolated: false }), |trial| {
        let mut run = good(trial, 1);
        run.processes[0].observed.sites[0].stack = stack.clone();
        run.results = vec![part(Source::Value, aim(trial).map_or("10", |_| "0"))];
        run
    });
    let shown = "grow grow grow ... f0 f1 f2 ... f19 f99";
    assert_eq!(printed_stack(&report).join(" "), shown);
}
