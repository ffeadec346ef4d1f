//! JUnit XML. maud escapes what XML needs escaped, and a report holds no control characters.

use maud::{PreEscaped, html};

use super::terminal::details;
use crate::report::{Report, Run};
use crate::verdict::{Outcome, Verdict};
use crate::{baseline, site};

fn is_skipped(run: &Run) -> bool {
    run.known || matches!(run.verdict, Verdict::Unreached | Verdict::Unchecked)
}

/// Names without lines or addresses, so that a test's history outlasts a rebuild.
fn names(runs: &[Run]) -> impl Iterator<Item = String> {
    let numbered = baseline::number_alike(runs, |target| {
        let own = target.stack.get(site::own_index(&target.stack));
        let function = own.filter(|frame| frame.function.is_some());
        let function = function.map_or("code without names".into(), |frame| frame.short_name());
        format!("{} in {function}", target.call)
    });
    (numbered.into_iter().zip(runs)).map(|((name, number, _), run)| match number {
        1 => format!("{name}{}", run.target.depth()),
        _ => format!("{name} #{number}{}", run.target.depth()),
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
