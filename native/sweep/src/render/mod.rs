//! The report, for people and for CI.

pub mod html;
pub mod junit;
pub mod terminal;

use cufaultinj_stack::Frame;

use crate::compare::Difference;
use crate::report::{Report, Run};
use crate::site;

pub fn json(report: &Report) -> String {
    serde_json::to_string_pretty(report).expect("a report has only text keys") + "\n"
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
fn shown_frames(stack: &[Frame]) -> Vec<(&Frame, bool)> {
    let (own, runtime) = (site::own_index(stack), site::runtime_frames(stack));
    let frames = stack.iter().enumerate().skip(runtime.saturating_sub(1));
    let shown = frames.filter(|&(at, frame)| at < runtime || at == own || !site::is_noise(frame));
    shown.map(|(at, frame)| (frame, at == own)).collect()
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
