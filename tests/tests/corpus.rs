//! Sweeps every program of `tests/corpus`: no planted bug may pass, and no correct program fail.
//!
//! A correct program may be inconclusive, if the command that its sweep prints then passes.
//!
//! A program's first comment may give `expect:` (its verdict), `options:` and `input:`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use cufaultinj_tests::{Scenario, Value, product, root, standin_only};

/// Most of the time goes by in waiting.
const AT_ONCE: usize = 4;

fn key<'a>(source: &'a str, name: &str) -> Option<&'a str> {
    let comments = source.lines().take_while(|line| {
        line.starts_with("//") || line.starts_with("# ") || line.starts_with("#!")
    });
    let mut values = comments.filter_map(|line| {
        line.split_once(' ')?
            .1
            .strip_prefix(name)?
            .strip_prefix(": ")
    });
    values.next()
}

/// What is wrong with the sweep of one program, if anything.
fn misjudged(path: &Path) -> Option<String> {
    let (source, built) = (
        fs::read_to_string(path).unwrap(),
        root().join("build/standin/corpus"),
    );
    let command: Vec<PathBuf> = match path.extension().unwrap().to_str().unwrap() {
        "py" => vec!["python3".into(), path.into()],
        "sh" => vec![path.into(), built],
        _ => vec![built.join(path.file_stem().unwrap())],
    };
    let sweep = Scenario::of(product("cufaultinj")).args(["sweep", "--json", "sweep.json"]);
    let options = key(&source, "options")
        .unwrap_or_default()
        .split_whitespace();
    let run = |sweep: Scenario| {
        let mut session = sweep.start();
        key(&source, "input").inspect(|line| session.send(line));
        let outcome = session.wait();
        let report = fs::read(outcome.folder().join("sweep.json")).unwrap_or_default();
        (
            outcome,
            serde_json::from_slice::<Value>(&report).unwrap_or_default(),
        )
    };
    let (mut outcome, mut report) = run(sweep.args(options).arg("--").args(command));
    let is_right = match key(&source, "expect") {
        None => {
            if let Some(command) = report["settle"]
                .as_str()
                .filter(|_| report["outcome"] == "inconclusive")
            {
                // Only lines of its own, or an object that it keeps, may stand in its way.
                if !command.contains("--check true") {
                    (outcome, report) = run(Scenario::of("sh").args(["-c", command]));
                }
            }
            report["outcome"] == "passed" && outcome.status.success()
        }
        Some(verdict) => {
            let mut runs = report["runs"].as_array().into_iter().flatten();
            runs.any(|run| run["verdict"] == verdict) && outcome.status.code() == Some(1)
        }
    };
    (!is_right).then(|| {
        format!(
            "=== {}\n{}{}",
            path.display(),
            outcome.stdout,
            outcome.stderr
        )
    })
}

#[track_caller]
fn sweep_all(folder: &str, has_bugs: bool) {
    let entries = fs::read_dir(root().join("tests/corpus").join(folder)).unwrap();
    let paths: Vec<_> = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
        .collect();
    assert!(paths.len() >= 30);
    for path in &paths {
        let source = fs::read_to_string(path).unwrap();
        assert_eq!(key(&source, "expect").is_some(), has_bugs, "{path:?}");
    }
    let (waiting, wrong) = (Mutex::new(paths), Mutex::new(Vec::new()));
    let next = || waiting.lock().unwrap().pop();
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                for complaint in std::iter::from_fn(next).filter_map(|path| misjudged(&path)) {
                    wrong.lock().unwrap().push(complaint);
                }
            });
        }
    });
    let wrong = wrong.into_inner().unwrap();
    assert!(
        wrong.is_empty(),
        "{} misjudged:\n{}",
        wrong.len(),
        wrong.join("\n")
    );
}

#[test]
fn no_planted_bug_is_passed() {
    standin_only!();
    sweep_all("buggy", true);
}

#[test]
fn no_correct_program_is_failed() {
    standin_only!();
    sweep_all("correct", false);
}
