//! Whom a finding is blamed on.

use std::path::Path;
use std::process::Command;

use cufaultinj_core::RuleSpec;
use cufaultinj_stack::{Frame, Language};
use cufaultinj_sweep::evidence::Source;
use cufaultinj_sweep::render::terminal;
use cufaultinj_sweep::{Host, Options, Report, Template};

use crate::support::{aim, good, options, part, site, sweep};

fn native(module: &str, function: Option<&str>) -> Frame {
    Frame {
        module: module.into(),
        function: function.map(Into::into),
        ..Frame::default()
    }
}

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
fn wrong_under_cusparse(call: &str, script: &str) -> Report {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    wrong_in_file(call, file.path())
}

fn wrong_in_file(call: &str, script: &Path) -> Report {
    let stack = vec![
        native("/lib/libcusparse.so.12", None),
        native("/lib/libcusparse.so.12", Some("cusparseSpMV")),
        native("/lib/libffi.so.8", Some("ffi_call")),
        managed(Language::Python, script.to_str().unwrap(), "solve", 4),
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
fn a_library_is_blamed_for_an_error_that_the_python_above_it_cannot_catch() {
    let cause = |call, script| {
        wrong_under_cusparse(call, script).runs[0]
            .cause
            .clone()
            .unwrap()
    };
    let after = "def solve():\n  try: pass\n  finally: pass\n  a @ x\n";
    let inside = "def solve():\n  try:\n    for x in xs:\n      a @ x\n  except: pass\n";
    let quiet = "def solve():\n  with suppress(Exception):\n\n    a @ x\n";
    assert_eq!(
        cause("cuLaunchKernel", after),
        "wrong after a failure in cusparseSpMV"
    );
    for (call, script) in [
        ("cuLaunchKernel", inside),
        ("cuLaunchKernel", quiet),
        ("cuMemAlloc_v2", after),
    ] {
        assert!(cause(call, script).starts_with("wrong after a failure in solve ("));
    }
}

#[test]
fn a_script_that_came_through_a_pipe_is_not_waited_for() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("script");
    assert!(
        Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );
    let cause = wrong_in_file("cuLaunchKernel", &pipe).runs[0].cause.clone();
    assert_eq!(cause.unwrap(), "wrong after a failure in solve (script)");
}

fn printed_stack(report: &Report) -> Vec<String> {
    let text = terminal::render(report);
    let lines = text.lines().skip_while(|line| *line != "  stack:").skip(1);
    let name = |line: &str| Some(line.strip_prefix("    ")?.split(' ').next()?.to_owned());
    lines.map_while(name).collect()
}

#[test]
fn a_printed_stack_has_only_frames_that_tell_something() {
    let report = wrong_under_cusparse("cuLaunchKernel", "");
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
