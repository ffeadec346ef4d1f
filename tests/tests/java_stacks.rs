//! The places of a Java program that has no jar of ours, and deletes its library once loaded.

use std::fs;
use std::path::Path;
use std::process::Command;

use cufaultinj_tests::{Outcome, Scenario, Value, json, product, report_skipped, scenario_library};
use tempfile::TempDir;

const SOURCE: &str = include_str!("../scenarios/Cuda.java");
const CLASS: &str = "io.cufaultinj.fixture.Cuda";

/// A folder with `app.jar`, whose manifest alone names the jar with the library.
fn build() -> Option<TempDir> {
    if Command::new("javac").arg("-version").output().is_err() {
        report_skipped("javac");
        return None;
    }
    let folder = TempDir::new().unwrap();
    let at = |name| folder.path().join(name);
    fs::write(at("Cuda.java"), SOURCE).unwrap();
    fs::write(at("manifest"), "Class-Path: native.jar\n").unwrap();
    fs::copy(scenario_library("libjavacuda.so"), at("libjavacuda.so")).unwrap();
    let script = format!(
        "javac -d . Cuda.java && jar cfme app.jar manifest {CLASS} io && \
         jar cf native.jar libjavacuda.so && rm libjavacuda.so"
    );
    let mut shell = Command::new("sh");
    let built = shell.args(["-c", &script]).current_dir(&folder).status();
    assert!(built.unwrap().success());
    Some(folder)
}

fn on_app(args: &[&str], folder: &Path, options: &str) -> Outcome {
    let java = Scenario::of(product("cufaultinj"))
        .args(args)
        .args(["--", "java"]);
    java.args(options.split(' '))
        .arg("-jar")
        .arg(folder.join("app.jar"))
        .run()
}

/// Where a comment marks a line of the program.
fn line(mark: &str) -> u64 {
    let ending = format!("// {mark}");
    SOURCE
        .lines()
        .position(|line| line.ends_with(&ending))
        .unwrap() as u64
        + 1
}

fn sweep(folder: &Path, options: &str) -> Vec<Value> {
    let args = ["sweep", "--calls", "@alloc", "--json", "sweep.json"];
    let outcome = on_app(&args, folder, options).expect_success();
    let report = fs::read(outcome.folder().join("sweep.json")).unwrap();
    let report: Value = serde_json::from_slice(&report).unwrap();
    report["runs"].as_array().unwrap().clone()
}

#[test]
fn each_line_is_one_place_whether_compiled_or_interpreted() {
    let Some(folder) = build() else { return };
    let compiled = sweep(folder.path(), "-Xbatch -XX:CompileThresholdScaling=0.05");
    let summary = |run: &Value| {
        let main = run["stack"].as_array().unwrap().last().unwrap();
        assert_eq!(main["function"], format!("{CLASS}.main"));
        json!([
            main["language"],
            main["file"],
            main["line"],
            run["calls"],
            run["verdict"]
        ])
    };
    let expected = [("first", 1), ("second", 1), ("hot", 3000), ("hot", 3000)]
        .map(|(mark, calls)| json!(["java", "Cuda.java", line(mark), calls, "reported"]));
    assert_eq!(compiled.iter().map(summary).collect::<Vec<_>>(), expected);

    let places = |runs: &[Value]| {
        runs.iter()
            .map(|run| run["place"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(places(&compiled), places(&sweep(folder.path(), "-Xint")));

    let stack = compiled[0]["stack"].as_array().unwrap();
    let entry = stack
        .iter()
        .rfind(|frame| frame["language"] == "native")
        .unwrap();
    assert_eq!(entry["function"], "Java_io_cufaultinj_fixture_Cuda_malloc");
    assert!(entry["file"].as_str().unwrap().ends_with("libjavacuda.c"));
}

#[test]
fn a_caller_is_a_java_line_and_the_event_shows_it() {
    let Some(folder) = build() else { return };
    let rule = json!({"call": "@alloc", "caller": format!("Cuda.java:{}", line("second"))});
    let args = [
        "run",
        "--rule",
        &rule.to_string(),
        "--events",
        "events.jsonl",
    ];
    let events = on_app(&args, folder.path(), "-Xcheck:jni")
        .expect_status(1)
        .events();
    let [event] = &events[..] else {
        panic!("{events:?}")
    };
    let stack = event["stack"].as_array().unwrap();
    let functions: Vec<_> = stack
        .iter()
        .map(|f| f["function"].as_str().unwrap())
        .collect();
    assert_eq!(
        functions,
        ["malloc", "allocate", "main"].map(|name| format!("{CLASS}.{name}"))
    );
    assert_eq!(stack[2]["line"], line("second"));
}
