//! One self-contained page. All of it is rendered here, escaped by maud; its script only filters.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{difference_lines, endings, facts, reproduce, shown_frames, tags};
use crate::cause::tested_frame;
use crate::report::{Report, Run, Test};
use crate::stack::Stack;
use crate::text::counted;
use crate::verdict::{Outcome, Verdict};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// The page shows at most so many runs, and so many lines of any list, so that it opens quickly
/// however large the suite is. The JSON has them all.
const MOST_SHOWN: usize = 1000;
const MOST_LISTED: usize = 200;

/// The runs to show, worst first. Every cause comes before a cause's second run does.
fn shown(report: &Report) -> Vec<(usize, &Run)> {
    let (runs, mut counts) = (report.worst_first(), HashMap::<_, usize>::new());
    let rank = |(at, (_, run)): (usize, &(usize, &Run))| {
        let kind = (run.verdict, run.cause.clone(), run.thrown.clone());
        let count = counts.entry(kind).or_default();
        *count += 1;
        (*count, at)
    };
    let mut ranks = Vec::from_iter(runs.iter().enumerate().map(rank));
    ranks.sort_unstable();
    ranks.truncate(MOST_SHOWN);
    ranks.sort_unstable_by_key(|(_, at)| *at);
    ranks.into_iter().map(|(_, at)| runs[at]).collect()
}

fn list(items: impl ExactSizeIterator<Item = Markup>) -> Markup {
    let more = items.len().saturating_sub(MOST_LISTED);
    html! {
        ul {
            @for item in items.take(MOST_LISTED) { li { (item) } }
            @if more > 0 { li { "The JSON report has " (more) " more." } }
        }
    }
}

pub fn render(report: &Report) -> String {
    let first_of_cause = HashSet::<_>::from_iter(report.by_cause().iter().map(|runs| runs[0].0));
    let shown = shown(report);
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
                (causes(report))
                @if !report.tests.is_empty() && !report.runs.is_empty() { (files(report)) }
                (remarks(report))
                @if !report.runs.is_empty() {
                    @if report.tests.is_empty() { (picture(report, &shown)) }
                    (filters(report, shown.len()))
                    main {
                        @for &(index, run) in &shown { (entry(index, run, first_of_cause.contains(&index))) }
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
            @for doubt in report.doubts.iter().take(5) { pre .warning { (doubt) } }
            @if let Some(more @ [_, ..]) = report.doubts.get(5..) {
                details .quiet {
                    summary { (counted(more.len(), "more doubt")) }
                    (list(more.iter().map(|it| html! { pre { (it) } })))
                }
            }
            @if report.error.is_none() {
                p .quiet {
                    (counted(report.calls, "call")) " from " (counted(report.places, "place"))
                    (format!(", swept in {:.1} s. ", report.seconds))
                    (format!("A run's time limit is {:.0} s.", report.timeout_seconds))
                }
                p .quiet { (report.how_compared()) " " (report.extent().join(" ")) }
            }
        }
    }
}

/// What else there is to say of the sweep as a whole.
fn remarks(report: &Report) -> Markup {
    let mut tests = Vec::from_iter(&report.tests);
    tests.sort_by_key(|it| (it.outcome == Some(Outcome::Passed), it.outcome.is_none()));
    let test = |it: &&Test| {
        html! {
            code { (it.name) } ": "
            @match (it.outcome, &it.left_alone) {
                (Some(outcome), _) => (outcome.to_string().to_lowercase()),
                (_, Some(why)) => { "left alone; " (why) },
                _ => "not swept yet",
            }
        }
    };
    let untried = (report.untried.iter()).map(|it| html! { code { (it.title) } ": " (it.why) });
    html! {
        section #remarks {
            @for ending in endings(report) { p .quiet { "Reported: " (ending) "." } }
            @for note in report.notes.iter().take(MOST_LISTED) { p .quiet.note { (note) } }
            @if !tests.is_empty() {
                details .quiet {
                    summary { (counted(tests.len(), "test")) }
                    (list(tests.iter().map(test)))
                }
            }
            @if !report.untried.is_empty() {
                details .quiet {
                    summary { (counted(report.untried.len(), "place")) " not tried" }
                    (list(untried))
                }
            }
        }
    }
}

/// For each source file, how many places were tried and what came of them.
fn files(report: &Report) -> Markup {
    #[derive(Default)]
    struct Tried<'a> {
        lines: BTreeSet<u32>,
        places: HashSet<&'a str>,
        runs: usize,
        findings: usize,
    }
    let mut files = BTreeMap::<_, Tried>::new();
    for run in &report.runs {
        let frame = tested_frame(run);
        let file = frame.map_or("(unknown)", |it| it.file.as_ref().unwrap_or(&it.module));
        let file = Path::new(file)
            .strip_prefix(&report.directory)
            .unwrap_or(file.as_ref());
        let tried = files.entry(file).or_default();
        tried.lines.extend(frame.and_then(|it| it.line));
        let has_key = !run.key.is_empty();
        (tried.places).insert(if has_key { &run.key } else { &run.target.place });
        tried.runs += 1;
        tried.findings += usize::from(run.fails_sweep());
    }
    let mut files = Vec::from_iter(files);
    files.sort_by_key(|(_, tried)| Reverse(tried.findings));
    let lines = |tried: &Tried| Vec::from_iter(tried.lines.iter().map(u32::to_string)).join(", ");
    html! {
        section {
            h2 { "Places tried, by source file" }
            table #files {
                tr { th { "File" } th { "Places" } th { "Runs" } th { "Findings" } }
                @for (file, tried) in &files {
                    tr {
                        td { details {
                            summary { code { (file.display()) } }
                            p .quiet { "Lines: " (lines(tried)) }
                        } }
                        td { (tried.places.len()) } td { (tried.runs) } td { (tried.findings) }
                    }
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
fn picture(report: &Report, shown: &[(usize, &Run)]) -> Markup {
    let width = 100.0 / report.runs.len() as f64;
    let last = report.runs.last().map_or(0.0, |run| run.target.at_seconds);
    html! {
        section {
            h2 { "Along the program’s run" }
            div #picture {
                @for verdict in Verdict::ALL.into_iter().filter(|&v| report.count(v) > 0) {
                    span .quiet { (verdict) }
                    div .lane.(verdict) {
                        @for &(index, run) in shown {
                            @if run.verdict == verdict {
                                @let left = index as f64 * width;
                                a href={ "#run-" (index + 1) } title=(run.target.title())
                                    style=(format!("left:{left:.3}%;width:{width:.3}%")) {}
                            }
                        }
                    }
                }
                span {}
                div .axis.quiet {
                    span { "first place reached" }
                    span { (format!("last, {:.1?} later", Duration::from_secs_f64(last.clamp(0.0, 1e9)))) }
                }
            }
        }
    }
}

fn filters(report: &Report, shown: usize) -> Markup {
    html! {
        section {
            h2 { "Runs, worst first" }
            @if shown < report.runs.len() {
                p .quiet {
                    "This page has " (shown) " of the " (report.runs.len()) " runs, with some of "
                    "each cause and ending. The JSON report has them all."
                }
            }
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
                dd .reproduce { pre { (reproduce(target)) } button type="button" { "Copy" } }
            }
        }
    }
}
