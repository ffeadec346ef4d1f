//! One self-contained page. All of it is rendered here, escaped by maud; its script only filters.

use std::time::Duration;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{difference_lines, endings, facts, shown_frames, tags};
use crate::report::{Report, Run};
use crate::stack::Stack;
use crate::text::counted;
use crate::verdict::{Outcome, Verdict};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub fn render(report: &Report) -> String {
    let first_of_cause: Vec<_> = report.by_cause().iter().map(|runs| runs[0].0).collect();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { "cufaultinj sweep: " (report.headline()) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                (summary(report))
                @if !report.runs.is_empty() {
                    (causes(report))
                    (picture(report))
                    (filters(report))
                    main {
                        @for (index, run) in report.worst_first() { (entry(index, run, first_of_cause.contains(&index))) }
                        p #nothing hidden { "No run matches these filters." }
                    }
                    script { (PreEscaped(include_str!("page.js"))) }
                }
                footer { (report.tool) ", run in " code { (report.directory) } }
            }
        }
    };
    page.into_string()
}

fn summary(report: &Report) -> Markup {
    html! {
        header {
            p .product { "cufaultinj sweep" }
            h1 {
                @let colour = match report.outcome {
                    Outcome::Passed => Verdict::Recovered,
                    Outcome::Failed => Verdict::Wrong,
                    Outcome::Inconclusive => Verdict::Unchecked,
                };
                span .result.(colour) { (report.outcome) }
                " " (report.headline())
            }
            pre { (report.command) }
            @for doubt in &report.doubts { pre .warning { (doubt) } }
            @if report.error.is_none() {
                p .quiet {
                    (counted(report.calls, "call")) " from " (counted(report.places, "place"))
                    (format!(", swept in {:.1} s. ", report.seconds))
                    (format!("A run's time limit is {:.0} s.", report.timeout_seconds))
                }
                p .quiet { (report.how_compared()) }
            }
            @for ending in endings(report) { p .quiet { "Reported: " (ending) "." } }
            @for note in &report.notes { p .quiet.note { (note) } }
            @if !report.tests.is_empty() {
                details .quiet {
                    summary { (counted(report.tests.len(), "test")) }
                    ul { @for it in &report.tests { li {
                        code { (it.name) } ": "
                        @if let Some(outcome) = it.outcome { (outcome.to_string().to_lowercase()) }
                        @if let Some(why) = &it.left_alone { "left alone; " (why) }
                    } } }
                }
            }
            @if !report.untried.is_empty() {
                details .quiet {
                    summary { (counted(report.untried.len(), "place")) " not tried" }
                    ul { @for it in &report.untried { li { code { (it.title) } ": " (it.why) } } }
                }
            }
        }
    }
}

fn causes(report: &Report) -> Markup {
    let causes = report.by_cause();
    html! {
        @if !causes.is_empty() {
            section {
                h2 { "Findings by cause" }
                ol #causes {
                    @for runs in &causes {
                        @let (index, first) = runs[0];
                        li .(first.verdict) {
                            span .badge { (first.verdict) } " "
                            a href={ "#run-" (index + 1) } { (first.cause.as_deref().unwrap_or_default()) }
                            " " span .quiet { (counted(runs.len(), "run")) }
                        }
                    }
                }
            }
        }
    }
}

fn stack(frames: &Stack) -> Markup {
    html! {
        ol .stack {
            @for (frame, is_own) in shown_frames(frames) {
                li .site[is_own] {
                    (frame.function.as_deref().unwrap_or("??")) " "
                    span .quiet { (frame.location()) }
                }
            }
        }
    }
}

/// One lane for each verdict, and one column for each run.
fn picture(report: &Report) -> Markup {
    let is_suite = !report.tests.is_empty();
    let width = 100.0 / report.runs.len() as f64;
    let last = report.runs.last().map_or(0.0, |run| run.target.at_seconds);
    html! {
        section {
            h2 { @if is_suite { "Test by test" } @else { "Along the program’s run" } }
            div #picture {
                @for verdict in Verdict::ALL.into_iter().filter(|&v| report.count(v) > 0) {
                    span .quiet { (verdict) }
                    div .lane.(verdict) {
                        @for (index, run) in report.runs.iter().enumerate() {
                            @if run.verdict == verdict {
                                @let left = index as f64 * width;
                                a href={ "#run-" (index + 1) } title=(run.target.title())
                                    style=(format!("left:{left:.3}%;width:{width:.3}%")) {}
                            }
                        }
                    }
                }
                @if !is_suite {
                    span {}
                    div .axis.quiet {
                        span { "first place reached" }
                        span { (format!("last, {:.1?} later", Duration::from_secs_f64(last.clamp(0.0, 1e9)))) }
                    }
                }
            }
        }
    }
}

fn filters(report: &Report) -> Markup {
    html! {
        section {
            h2 { "Runs, worst first" }
            form #filters {
                @for verdict in Verdict::ALL {
                    @let count = report.count(verdict);
                    label .(verdict) title=(verdict.meaning()) {
                        input type="checkbox" value=(verdict) checked[count > 0] disabled[count == 0];
                        (verdict) " " b { (count) }
                    }
                }
                input #search type="search" aria-label="Search"
                    placeholder="Search calls, stacks, output";
            }
        }
    }
}

fn entry(index: usize, run: &Run, open: bool) -> Markup {
    let target = &run.target;
    html! {
        details #{ "run-" (index + 1) } .run.(run.verdict) data-verdict=(run.verdict)
            open[open]
        {
            summary {
                span .badge { (run.verdict) }
                span .what { (target.title()) }
                @for tag in tags(run) { span .tag { (tag) } }
                span .quiet { "#" (index + 1) }
            }
            dl {
                @if let Some(test) = &run.test {
                    dt { "Test" }
                    dd { code { (test) } }
                }
                dt { "Injected" }
                dd { code { (target.injected()) } ", in call " (target.nth) " of " (target.calls) " from here" }
                @if let Some(kernel) = &target.kernel {
                    dt { "Kernel" }
                    dd { code { (kernel) } }
                }
                dt { "Result" }
                dd { (run.reason) }
                @if let Some(lines) = run.difference.as_ref().and_then(difference_lines) {
                    dt { "Difference" }
                    dd { pre .difference { (lines.join("\n")) } }
                }
                @for (label, text) in facts(run) { dt { (label) } dd { pre { (text) } } }
                @for leak in &run.leaks {
                    dt { "Leaked" }
                    dd { (leak.title()) @if !leak.stack.is_empty() { (stack(&leak.stack)) } }
                }
                dt { "Stack" }
                dd { (stack(&target.stack)) }
                @if !run.output.is_empty() {
                    dt { "End of output" }
                    dd { pre .output { (run.output) } }
                }
                dt { "Reproduce" }
                dd .reproduce { pre { (target.reproduce) } button type="button" { "Copy" } }
            }
        }
    }
}
