//! JUnit XML. maud escapes what XML needs escaped, and a report holds no control characters.

use std::collections::{BTreeSet, HashMap};

use maud::{PreEscaped, html};

use super::terminal::details;
use crate::report::{Report, Run};
use crate::verdict::{Outcome, Verdict};

fn is_skipped(run: &Run) -> bool {
    run.known || matches!(run.verdict, Verdict::Unreached | Verdict::Unchecked)
}

/// Names without lines or addresses, so that a test's history outlasts a rebuild. Places of one name
/// are numbered in the order of their source, which threads do not change.
fn names(runs: &[Run]) -> impl Iterator<Item = String> {
    let identify = |Run { target, test, .. }: &Run| {
        let own = target.stack.own().filter(|it| it.function.is_some());
        let function = own.map_or("code without names".into(), |frame| frame.short_name());
        let test = String::from_iter(test.iter().map(|it| format!("{it}: ")));
        let order = Vec::from_iter(target.stack.iter().map(|it| (it.line, it.offset)));
        (
            format!("{test}{} in {function}", target.call),
            (order, target.place.clone()),
        )
    };
    let mut alike = HashMap::<_, BTreeSet<_>>::new();
    for (name, place) in runs.iter().map(identify) {
        alike.entry(name).or_default().insert(place);
    }
    runs.iter().map(move |run| {
        let ((name, place), depth) = (identify(run), run.target.depth());
        match alike[&name].range(..=place).count() {
            1 => format!("{name}{depth}"),
            number => format!("{name} #{number}{depth}"),
        }
    })
}

pub fn render(report: &Report) -> String {
    let count = |holds: fn(&Run) -> bool| report.runs.iter().filter(|run| holds(run)).count();
    let problem = (report.outcome == Outcome::Inconclusive).then(|| report.doubts.join("\n"));
    let errors = usize::from(problem.is_some());
    let (tests, failures) = (report.runs.len() + errors, count(Run::fails_sweep));
    let seconds = |seconds: f64| format!("{seconds:.3}");
    let xml = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites tests=(tests) failures=(failures) errors=(errors) {
            testsuite name={ "cufaultinj sweep: " (report.command) } tests=(tests)
                failures=(failures) errors=(errors) skipped=(count(is_skipped))
                time=(seconds(report.seconds))
            {
                @if let Some(problem) = &problem {
                    testcase classname="cufaultinj.sweep" name="the sweep" {
                        error message=(report.headline()) { (problem) }
                    }
                }
                @for (run, name) in report.runs.iter().zip(names(&report.runs)) {
                    @let message = format!("{}: {}", run.verdict, run.reason);
                    "\n"
                    testcase classname={ "cufaultinj.sweep." (run.target.call) }
                        name=(name)
                        time=(seconds(run.seconds))
                    {
                        @if run.fails_sweep() {
                            failure type=(run.verdict) message=(message) {
                                (run.target.title()) "\n" (details(run, usize::MAX, usize::MAX))
                            }
                        } @else if is_skipped(run) {
                            skipped message={ @if run.known { "known, " } (message) } {}
                        } @else {
                            system-out { (message) }
                        }
                    }
                }
            }
        }
        "\n"
    };
    xml.into_string()
}
