//! The `cufaultinj` command, as users run it. Its subject is `tests/scenarios/cli_steps.c`.

mod bad_input;
mod byte_order_mark;
mod doctor;
mod endings;
mod findings;
mod gaps;
mod history;
mod host;
mod killed;
mod offline;
mod overwrite;
mod preload;
mod programs;
mod rebuilds;
mod records;
mod replay;
mod reports;
mod results;
mod run;
mod sanitizers;
mod stored;
mod sweep;

use std::path::{Path, PathBuf};

use cufaultinj_tests::{Outcome, Scenario, Value, product, program, report_skipped};

fn cli(args: &[&str]) -> Scenario {
    Scenario::of(product("cufaultinj")).args(args)
}

/// The subject's path, as text for a script.
fn subject() -> String {
    program("cli_steps").display().to_string()
}

/// `cufaultinj ARGS -- cli_steps STEPS`.
fn on_steps(args: &[&str], steps: &str) -> Scenario {
    cli(args).arg("--").arg(subject()).args(steps.split(' '))
}

/// `cufaultinj ARGS -- sh -c SCRIPT`, where `steps` in the script runs the subject.
fn on_script(args: &[&str], script: &str) -> Scenario {
    let script = format!("steps() {{ \"$0\" \"$@\"; }}; {script}");
    cli(args).args(["--", "sh", "-c", &script]).arg(subject())
}

/// `cufaultinj ARGS -- mpirun -n 2 cli_steps STEPS`, or none if the test is skipped.
fn on_two_ranks(args: &[&str], steps: &str) -> Option<Scenario> {
    let scenario = cli(args).arg("--").arg(tool("mpirun")?);
    let scenario = scenario.args(["-n", "2"]).arg(subject());
    let open_mpi = [
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ("OMPI_MCA_hwloc_base_binding_policy", "none"),
        ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ];
    let scenario = scenario.args(steps.split(' '));
    Some((open_mpi.iter()).fold(scenario, |s, (name, value)| s.env(name, value)))
}

/// Finds a program, or reports the test as skipped.
fn tool(name: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let mut paths = std::env::split_paths(&folders).map(|folder| folder.join(name));
    let found = paths.find(|path| path.is_file());
    if found.is_none() {
        report_skipped(name);
    }
    found
}

#[track_caller]
fn printed_json(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.stdout).unwrap_or_else(|error| panic!("{error}: {outcome:#?}"))
}

#[track_caller]
fn text_of(outcome: &Outcome, file: &str) -> String {
    let text = std::fs::read_to_string(outcome.folder().join(file));
    text.unwrap_or_else(|error| panic!("{file}: {error}: {outcome:#?}"))
}

/// The `sweep.json` that a sweep wrote.
#[track_caller]
fn report(outcome: &Outcome) -> Value {
    serde_json::from_str(&text_of(outcome, "sweep.json")).unwrap()
}

fn runs(report: &Value) -> &[Value] {
    report["runs"].as_array().unwrap()
}

/// `sweep --json sweep.json OPTIONS`.
fn sweep_with<'a>(options: &[&'a str]) -> Vec<&'a str> {
    [&["sweep", "--json", "sweep.json"], options].concat()
}

/// Each run of a single fault as "step verdict", where the step is the function that `main` called.
fn verdicts(report: &Value) -> Vec<String> {
    let describe = |run: &Value| {
        let stack = run["stack"].as_array().unwrap().iter();
        let names = stack.filter_map(|frame| frame["function"].as_str());
        let step = names.take_while(|&name| name != "main").last();
        let step = step.unwrap_or_else(|| panic!("no step in {run:#}"));
        let verdict = run["verdict"].as_str().unwrap();
        format!("{} {verdict}", step.split(['(', '.']).next().unwrap())
    };
    let single = runs(report).iter().filter(|run| run["burst"] == 1);
    single.map(describe).collect()
}

fn signal(pid: u32, signal: i32) {
    // SAFETY: the process is a child of the test that has not been reaped.
    assert_eq!(unsafe { libc::kill(pid as i32, signal) }, 0);
}

fn is_alive(pid: &str) -> bool {
    Path::new("/proc").join(pid).exists()
}
