//! Finds the findings that a baseline has too.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use cufaultinj_stack::file_name;

use crate::cause::{Blame, Cause, Kind};
use crate::known::in_package;
use crate::report::{Report, Run};
use crate::verdict::Verdict;

/// What a cause has that edits, builds and checkouts change.
struct Position {
    line: Option<u32>,
    build: Option<String>,
    /// Its file from the report's directory or from the folder of its package, if it is in either.
    path: Option<String>,
}

fn split(mut cause: Cause, directory: &str) -> (Cause, Position) {
    let file = cause.file.take();
    cause.file = file.as_deref().map(|it| file_name(it).into());
    let below = |it: &str| {
        let path = in_package(it).or_else(|| Path::new(it).strip_prefix(directory).ok()?.to_str());
        path.map(String::from)
    };
    let position = Position {
        line: cause.line.take(),
        build: cause.build.take(),
        path: file.as_deref().and_then(below),
    };
    (cause, position)
}

impl Position {
    /// A test's directory is always its project's, but a command may be started in any folder.
    fn may_be(&self, then: &Position, is_test: bool) -> bool {
        let is_same_file = match (&self.path, &then.path) {
            (Some(a), Some(b)) if is_test => a == b,
            (Some(a), Some(b)) => Path::new(a).ends_with(b) || Path::new(b).ends_with(a),
            _ => true,
        };
        is_same_file && (then.build.is_none() || then.build == self.build)
    }
}

/// Marks the findings that have the verdict and the cause of one in the baseline, and the
/// `unchecked` runs that it settles. `directory` is that of the runs' report.
pub fn mark_known(runs: &mut [Run], directory: &str, baseline: Option<&Report>) {
    for run in runs.iter_mut() {
        (run.known, run.known_lines) = Default::default();
    }
    let Some(baseline) = baseline.filter(|_| runs.iter().any(Run::is_open)) else {
        return;
    };
    let blame = Blame::new(runs.iter().chain(&baseline.runs));
    let mut then = HashMap::<_, Vec<_>>::new();
    for run in baseline.runs.iter().filter(|run| run.is_open()) {
        let (cause, position) = split(blame.cause(run), &baseline.directory);
        then.entry(cause).or_default().push((position, run));
    }
    for run in runs.iter_mut().filter(|run| run.is_open()) {
        let alike = |cause: Cause| {
            let ((cause, now), is_test) = (split(cause, directory), run.test.is_some());
            let all = then.get(&cause).into_iter().flatten();
            all.filter(move |it| now.may_be(&it.0, is_test))
        };
        let cause = blame.cause(run);
        // An earlier release saw a pool's leak only on a gauge, and took some doubts for `wrong`.
        let mut former = blame.failure(run);
        if run.verdict == Verdict::Unchecked {
            former.verdict = Verdict::Wrong;
        }
        let was_other =
            (cause.kind == Kind::Leak || !run.is_finding()) && alike(former).count() > 0;
        let is_settled = |it: &Run| it.options.is_empty() || run.options == it.options;
        let same = alike(cause).filter(|it| run.is_finding() || is_settled(it.1));
        let lines = BTreeSet::from_iter(same.map(|it| it.0.line));
        run.known = was_other || !lines.is_empty();
        run.known_lines = Vec::from_iter(lines.into_iter().flatten().filter(|_| !was_other));
    }
    count_lines(runs, &blame);
}

/// Edits move lines, so any line of a function may be the known one. But if the function now has
/// more such lines than the baseline, only the baseline's own stay known. Only the runs of all tests
/// together can show that.
pub fn count_lines(runs: &mut [Run], blame: &Blame) {
    let split = |run: &Run| {
        let mut cause = blame.cause(run);
        (cause.line.take(), cause)
    };
    let mut lines = HashMap::<_, HashSet<_>>::new();
    for (line, cause) in runs.iter().filter(|run| run.is_open()).map(split) {
        lines.entry(cause).or_default().insert(line);
    }
    for run in runs.iter_mut().filter(|it| !it.known_lines.is_empty()) {
        let (line, cause) = split(run);
        let is_old = line.is_some_and(|it| run.known_lines.contains(&it));
        run.known &= is_old || lines.get(&cause).map_or(0, HashSet::len) <= run.known_lines.len();
    }
}
