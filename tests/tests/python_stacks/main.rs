//! The Python frames of unmodified programs, on every interpreter that can be had.

mod reading;
mod sweeps;
mod torch;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use cufaultinj_tests::{Scenario, Value, on_gpu, product, report_skipped, root};

/// Those of `build/FOLDER`.
fn built(folder: &str, versions: &[&str]) -> Vec<PathBuf> {
    let path = |version| root().join(format!("build/{folder}/{version}/bin/python"));
    let found = Vec::from_iter(versions.iter().map(path).filter(|path| path.exists()));
    if found.len() < versions.len() {
        report_skipped(&format!("micromamba, and `make {folder}`"));
    }
    found
}

/// Each supported version, the oldest first; on a GPU, the machine's own.
fn pythons() -> Vec<PathBuf> {
    match on_gpu() {
        true => vec!["python3".into()],
        false => built("pythons", &["3.10", "3.11", "3.12", "3.13", "3.14"]),
    }
}

/// `cufaultinj ARGS -- PYTHON`, in a folder that has the module `driver`.
fn cli(args: &[&str], python: impl AsRef<OsStr>) -> Scenario {
    let scenario = Scenario::of(product("cufaultinj")).args(args).arg("--");
    (scenario.arg(python).env("PYTHONDONTWRITEBYTECODE", "1"))
        .file("driver.py", include_str!("driver.py"))
}

/// The same with this text as `train.py`.
fn on_script(args: &[&str], python: &Path, script: &str) -> Scenario {
    cli(args, python).file("train.py", script).arg("train.py")
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The Python frames of an event, a run or a leak, each as `train.py:26`.
fn lines(holder: &Value) -> Vec<String> {
    let line = |frame: &Value| {
        let file = frame["file"].as_str().unwrap().rsplit('/').next().unwrap();
        format!("{file}:{}", frame["line"])
    };
    let frames = list(&holder["stack"]).iter();
    Vec::from_iter(frames.filter(|it| it["language"] == "python").map(line))
}
