//! The report, for people and for CI.

pub mod html;
pub mod junit;
pub mod terminal;
pub(crate) mod words;

use cufaultinj_stack::Frame;

use crate::compare::Difference;
use crate::known;
use crate::only::Only;
use crate::report::{Report, Run, Target};
use crate::stack::Stack;
use crate::verdict::Verdict;

/// A short row has no command of its own.
fn reproduce(target: &Target) -> String {
    match target.reproduce.is_empty() {
        true => format!("sweep this test with only={}", Only::of_target(target)),
        false => target.reproduce.clone(),
    }
}

fn tags(run: &Run) -> impl Iterator<Item = &'static str> {
    let tags = [
        (run.known, "known"),
        (run.flaky, "flaky"),
        (run.unexpected, "not allowed"),
        (run.provisional, "not yet repeated"),
    ];
    tags.into_iter()
        .filter_map(|(holds, tag)| holds.then_some(tag))
}

/// The frames that are worth reading, each with whether it is the program's own nearest. Of the
/// runtime's frames, that is only its entry point.
fn shown_frames(stack: &Stack) -> Vec<(&Frame, bool)> {
    let (own, runtime) = (stack.own(), stack.runtime_frames());
    let is_own = |frame| own.is_some_and(|own| std::ptr::eq(own, frame));
    let frames = stack.iter().enumerate().skip(runtime.saturating_sub(1));
    let shown = frames.filter(|&(at, it)| at < runtime || is_own(it) || !known::is_noise(it));
    shown.map(|(_, frame)| (frame, is_own(frame))).collect()
}

/// How the `reported` runs have ended, as in "3 runs ended in MemoryError". The rarest come first.
fn endings(report: &Report) -> Vec<String> {
    let mut counts = std::collections::BTreeMap::<_, usize>::new();
    for run in report
        .runs
        .iter()
        .filter(|it| it.verdict == Verdict::Reported)
    {
        let thrown = run.thrown.as_ref().map(|class| format!("ended in {class}"));
        let how = thrown.or(run.ending.map(|it| it.to_string()));
        *counts.entry(how.unwrap_or_default()).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| *count);
    let line = |(how, count)| format!("{} {how}", crate::text::counted(count, "run"));
    counts.into_iter().map(line).collect()
}

/// What else a reader needs to know of a run, each with its label.
fn facts(run: &Run) -> impl Iterator<Item = (&'static str, &String)> {
    let what = run.death.iter().flat_map(|it| &it.what);
    let added = run.added.iter().map(|it| ("added", it));
    (what.map(|it| ("what()", it)).chain(added)).chain(run.advice.iter().map(|it| ("advice", it)))
}

/// None for a file that was not written, of which the reason says all.
fn difference_lines(difference: &Difference) -> Option<[String; 3]> {
    let Difference {
        result,
        line,
        expected,
        got,
    } = difference;
    expected.as_ref().or(got.as_ref())?;
    let show = |side: &Option<String>| side.clone().unwrap_or("(no such line)".into());
    Some([
        line.map_or(result.clone(), |line| format!("{result}, line {line}")),
        format!("clean run: {}", show(expected)),
        format!("this run:  {}", show(got)),
    ])
}
