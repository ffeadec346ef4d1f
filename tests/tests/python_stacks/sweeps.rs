//! The places, titles and causes of Python programs.

use std::fs;
use std::path::Path;

use cufaultinj_tests::{Outcome, Scenario, Value, json, standin_only};

use crate::{built, cli, lines, list, on_script, pythons};

pub const SWEEP: [&str; 5] = ["sweep", "--calls", "@alloc", "--json", "sweep.json"];

fn text(outcome: &Outcome, file: &str) -> String {
    fs::read_to_string(outcome.folder().join(file)).unwrap_or_else(|_| panic!("{outcome:#?}"))
}

/// The runs of a single fault.
pub fn runs(outcome: &Outcome) -> Vec<Value> {
    let report: Value = serde_json::from_str(&text(outcome, "sweep.json")).unwrap();
    let single = list(&report["runs"]).iter().filter(|run| run["burst"] == 1);
    single.cloned().collect()
}

pub fn each(runs: &[Value], key: &str) -> Value {
    runs.iter().map(|run| run[key].clone()).collect()
}

const THREE_LINES: &str = "import sys; from ctypes import byref, c_uint64; from driver import cuda
a, b, c = c_uint64(), c_uint64(), c_uint64()
if cuda.cuMemAlloc_v2(byref(a), 16): sys.exit(1)
if cuda.cuMemAlloc_v2(byref(b), 16): sys.exit(1)
cuda.cuMemAlloc_v2(byref(c), 16)
print('have buffer:', c.value != 0)";

#[test]
fn each_line_is_a_place_and_titles_its_finding() {
    for python in pythons() {
        let args = [&SWEEP[..], &["--html", "page", "--junit", "junit"]].concat();
        let outcome = on_script(&args, &python, THREE_LINES).run();
        let runs = runs(&outcome);
        let verdicts = json!(["reported", "reported", "wrong"]);
        assert_eq!(each(&runs, "verdict"), verdicts, "{python:?}");
        assert_eq!(lines(&runs[2]), ["train.py:5"]);
        assert_eq!(
            runs[2]["cause"],
            "wrong after a failure in <module> (train.py:5)"
        );
        let title = "cuMemAlloc_v2 in <module> (train.py:5)";
        assert!(outcome.stdout.contains(title), "{outcome:#?}");
        let escaped = title.replace('<', "&lt;").replace('>', "&gt;");
        assert!(text(&outcome, "page").contains(&escaped));
        assert!(text(&outcome, "junit").contains(&escaped));
        assert!(!outcome.stdout.contains("--every-call"));
        assert!(!text(&outcome, "sweep.json").contains("PyEval"));
    }
}

#[test]
fn every_call_is_failed_if_lines_cannot_be_told_apart() {
    standin_only!();
    for python in built("unreadable-pythons", &["3.9"]) {
        let outcome = on_script(&SWEEP, &python, THREE_LINES).run();
        let verdicts = json!(["reported", "reported", "wrong"]);
        assert_eq!(each(&runs(&outcome), "verdict"), verdicts);
    }
}

#[test]
fn warming_up_and_recursion_make_no_more_places() {
    standin_only!();
    for python in pythons() {
        let outcome = on_script(&SWEEP, &python, include_str!("warm.py")).run();
        let runs = runs(&outcome.expect_success());
        assert_eq!(
            each(&runs, "calls"),
            json!([200; 2 * 7].to_vec()),
            "{python:?}"
        );
    }
}

#[test]
fn a_place_is_the_same_in_any_folder_and_under_any_runner() {
    standin_only!();
    let script = "import sys; from driver import allocate\nprint(allocate() > 0 or sys.exit(1))";
    let package = "def run(file): exec(compile(open(file).read(), file, 'exec'))";
    for python in pythons() {
        let place = |args: &[&str]| {
            let scenario = cli(&SWEEP, &python).file("train.py", script).args(args);
            fs::create_dir(scenario.folder().join("cufaultinj")).unwrap();
            let outcome = scenario.file("cufaultinj/__init__.py", package).run();
            let runs = runs(&outcome.expect_success());
            assert_eq!(lines(&runs[0]), ["driver.py:16", "train.py:2"]);
            each(&runs, "place")
        };
        let plain = place(&["train.py"]);
        for args in [
            ["-m", "train"],
            ["-c", "import runpy; runpy.run_path('train.py')"],
            ["-c", "import cufaultinj; cufaultinj.run('train.py')"],
        ] {
            assert_eq!(place(&args), plain, "{python:?} {args:?}");
        }
    }
}

#[test]
fn native_frames_lie_between_the_python_ones() {
    let script = "import ctypes, sys; from driver import allocate
def compare(a, b): return allocate() and 0
def sort():
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, ctypes.CFUNCTYPE(*[ctypes.c_int] * 3)(compare))
sort(); print('sorted')";
    for python in pythons() {
        let runs = runs(&on_script(&SWEEP, &python, script).run());
        let name = |frame: &Value| match frame["module"].as_str().unwrap() {
            _ if frame["language"] == "python" => frame["function"].as_str().map(str::to_owned),
            module => module.contains("/libc.so").then(|| "libc".to_owned()),
        };
        let mut names = Vec::from_iter(list(&runs[0]["stack"]).iter().filter_map(name));
        names.dedup();
        let expected = ["allocate", "compare", "libc", "sort", "<module>"];
        assert_eq!(names, expected, "{python:?}");
    }
}

/// A program whose allocations an installed package makes.
fn with_package(args: &[&str], python: &Path, script: &str) -> Scenario {
    let scenario = on_script(args, python, script).env("PYTHONPATH", "site-packages");
    let at = |path| scenario.folder().join(path);
    fs::create_dir(at("site-packages")).unwrap();
    fs::rename(at("driver.py"), at("site-packages/driver.py")).unwrap();
    scenario
}

const LEAKS: &str = "from driver import allocate, cuda
def step():
    first = allocate()
    if not first: raise SystemExit(1)
    second = allocate()
    if not second: return
    cuda.cuMemFree_v2(first), cuda.cuMemFree_v2(second)
step(); print('done')";

#[test]
fn a_leak_is_named_by_the_users_line_and_stays_known_after_an_edit_elsewhere() {
    let Some(python) = pythons().pop() else {
        return;
    };
    let first = with_package(&SWEEP, &python, LEAKS).run();
    let leaked = &runs(&first)[1];
    assert_eq!(leaked["cause"], "a leak from step (train.py:3)");
    let stack = ["driver.py:16", "train.py:3", "train.py:8"];
    assert_eq!(lines(&leaked["leaks"][0]), stack);
    assert!(first.stdout.contains("cuMemAlloc_v2 in step (train.py:5)"));

    let again = |script: &str| {
        let args = [&SWEEP[..], &["--baseline", "known.json"]].concat();
        let scenario = with_package(&args, &python, script);
        scenario
            .file("known.json", text(&first, "sweep.json"))
            .run()
    };
    let edited = again(&format!("def more():\n    pass\n{LEAKS}")).expect_success();
    assert_eq!(each(&runs(&edited), "known"), json!([false, true]));
    let another = again(&LEAKS.replace("step", "other"));
    assert_eq!(runs(&another)[1]["verdict"], "leaked");
    assert_eq!(each(&runs(&another), "known"), json!([false, false]));
}
