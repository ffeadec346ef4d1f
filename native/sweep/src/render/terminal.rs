//! The report as text.

use console::{Style, style};

use super::{difference_lines, endings, facts, reproduce, shown_frames, tags};
use crate::report::{Report, Run};
use crate::stack::{Stack, is_native};
use crate::text::{counted, last_lines};
use crate::verdict::Verdict;

const FRAMES: usize = 12;
const OUTPUT_LINES: usize = 10;
/// A longer name is shown without its parameters and template arguments.
const LONG_NAME: usize = 80;
/// Of any list; the files have the rest.
const LISTED: usize = 8;

fn colour(verdict: Verdict) -> Style {
    match verdict {
        _ if verdict.is_finding() => Style::new().red().bold(),
        Verdict::Reported | Verdict::Recovered => Style::new().green(),
        _ => Style::new().yellow(),
    }
}

/// At most `most` frames. Where libraries lie between the call and the program, the room is shared
/// by their nearest native frames, their nearest in another language, and the program's.
fn stack(lines: &mut Vec<String>, stack: &Stack, most: usize) {
    let frames = shown_frames(stack);
    let own = frames.iter().position(|(_, is_own)| *is_own).unwrap_or(0);
    let managed = (frames.iter()).position(|(it, _)| !is_native(it));
    let (library, share) = (managed.unwrap_or(0)..own, most / 4);
    let is_wanted = |at: &usize| {
        own + 2 <= most
            || *at < if library.start == 0 { 2 * share } else { share }
            || library.contains(at) && at - library.start < share
            || at + 1 >= own
    };
    let mut next = 0;
    for at in (0..frames.len()).filter(is_wanted).take(most) {
        lines.extend((at != next).then(|| "    ...".into()));
        let (frame, _) = frames[at];
        lines.push(match &frame.function {
            Some(name)
                if name.len() > LONG_NAME || name.starts_with(crate::known::GENERATED_NAMES) =>
            {
                format!("    {} at {}", frame.short_name(), frame.location())
            }
            _ => format!("    {frame}"),
        });
        next = at + 1;
    }
    lines.extend((next < frames.len()).then(|| "    ...".into()));
}

fn list(lines: &mut Vec<String>, heading: &str, items: Vec<String>) {
    let mut alike = Vec::from_iter(items.chunk_by(|a, b| a == b));
    let more: usize = alike.drain(LISTED.min(alike.len())..).map(<[_]>::len).sum();
    lines.extend((!items.is_empty()).then(|| heading.to_owned()));
    lines.extend(alike.iter().map(|alike| match alike.len() {
        1 => format!("    {}", alike[0]),
        places => format!("    {} ({places} places)", alike[0]),
    }));
    lines.extend((more > 0).then(|| format!("    and {more} more")));
}

/// All that is needed to fix a finding, in plain text.
pub(super) fn details(run: &Run, frames: usize, output_lines: usize) -> String {
    let target = &run.target;
    let mut lines = vec![format!("  injected: {}", target.injected())];
    lines.extend(target.kernel.iter().map(|name| format!("  kernel: {name}")));
    // A leak's reason is its first leak.
    lines.extend((run.verdict != Verdict::Leaked).then(|| format!("  result: {}", run.reason)));
    if let Some([at, expected, got]) = run.difference.as_ref().and_then(difference_lines) {
        lines.push(format!("  difference in {at}:\n    {expected}\n    {got}"));
    }
    lines.extend(facts(run).map(|(label, text)| format!("  {label}: {text}")));
    for leak in run.leaks.iter().take(frames / 4) {
        lines.push(format!("  leaked: {}", leak.title()));
        stack(&mut lines, &leak.stack, frames);
    }
    lines.push("  stack:".into());
    stack(&mut lines, &target.stack, frames);
    if !run.output.is_empty() && output_lines > 0 {
        lines.push("  end of output:".into());
        let output = last_lines(&run.output, output_lines).lines();
        lines.extend(output.map(|line| format!("    | {line}")));
    }
    lines.push(format!("  reproduce:\n    {}", reproduce(target)));
    lines.join("\n")
}

/// "crashed (flaky): cuMemAlloc_v2 in load (train.c:31)".
fn headline(run: &Run) -> String {
    let tags: String = tags(run).map(|tag| format!(" ({tag})")).collect();
    let verdict = colour(run.verdict).apply_to(run.verdict);
    format!("{verdict}{tags}: {}", run.target.title())
}

pub fn render(report: &Report) -> String {
    let mut lines = Vec::new();
    for runs in report.by_cause() {
        let (_, first) = runs[0];
        lines.push(style(headline(first)).bold().to_string());
        lines.push(details(first, FRAMES, OUTPUT_LINES));
        let cause = first.cause.as_deref().unwrap_or_default();
        let heading = format!(
            "  {} with the same cause, {cause}:",
            counted(runs.len() - 1, "more run")
        );
        list(
            &mut lines,
            &heading,
            runs[1..].iter().map(|(_, run)| headline(run)).collect(),
        );
        lines.push(String::new());
    }
    let those = |holds: fn(&Run) -> bool| {
        report
            .runs
            .iter()
            .filter(|run| holds(run))
            .map(headline)
            .collect()
    };
    let is_open = |run: &&Run| run.verdict == Verdict::Unchecked && !run.known;
    let mut shown = std::collections::HashSet::new();
    let unchecked = report.runs.iter().filter(is_open);
    for run in unchecked
        .filter(|it| shown.insert(format!("{:?}", it.options)))
        .take(LISTED)
    {
        lines.extend([headline(run), details(run, FRAMES, 0), String::new()]);
    }
    list(&mut lines, "In the baseline:", those(|run| run.known));
    list(
        &mut lines,
        "Not reached:",
        those(|run| run.verdict == Verdict::Unreached),
    );
    let untried = report
        .untried
        .iter()
        .map(|it| format!("{}: {}", it.title, it.why));
    list(&mut lines, "Not tried:", untried.collect());
    lines.extend(
        lines
            .last()
            .filter(|line| !line.is_empty())
            .map(|_| String::new()),
    );
    totals(&mut lines, report, report.doubts.iter().map(String::as_str));
    lines.join("\n")
}

/// The end of a suite, whose tests have shown their findings in full.
pub fn brief(report: &Report) -> String {
    let mut lines = Vec::new();
    for runs in report.by_cause() {
        let (_, first) = runs[0];
        lines.push(headline(first));
        lines.extend(first.cause.iter().map(|it| format!("  cause: {it}")));
        lines.extend(facts(first).map(|(label, text)| format!("  {label}: {text}")));
        let mut tests = Vec::from_iter(runs.iter().filter_map(|(_, run)| run.test.clone()));
        tests.dedup();
        let (runs, among) = (counted(runs.len(), "run"), counted(tests.len(), "test"));
        list(&mut lines, &format!("  in {runs} of {among}:"), tests);
        lines.push(format!("  reproduce:\n    {}\n", first.target.reproduce));
    }
    let doubts = report.doubts.iter().filter_map(|it| it.lines().next());
    let more = report.doubts.len().saturating_sub(2 * LISTED);
    let more = (more > 0).then(|| format!("{more} more, which the report lists"));
    let doubts = doubts.take(2 * LISTED).chain(more.as_deref());
    totals(&mut lines, report, doubts);
    lines.join("\n")
}

fn totals<'a>(lines: &mut Vec<String>, report: &Report, doubts: impl Iterator<Item = &'a str>) {
    for verdict in Verdict::ALL.into_iter().filter(|&v| report.count(v) > 0) {
        let (count, name) = (report.count(verdict), colour(verdict).apply_to(verdict));
        lines.push(format!("{count:>6}  {name:<9}  {}", verdict.meaning()));
        if verdict == Verdict::Reported {
            lines.extend(endings(report).iter().map(|it| format!("{:19}{it}", "")));
        }
    }
    lines.extend((!report.runs.is_empty()).then(|| report.how_compared()));
    lines.extend(report.notes.iter().cloned());
    lines.extend(report.extent());
    lines.extend(doubts.map(|doubt| format!("{}: {doubt}", style("In doubt").yellow())));
    lines.push(format!(
        "{}: {} ({} from {}, {:.1} s)\n",
        report.outcome.to_string().to_uppercase(),
        report.headline(),
        counted(report.calls, "call"),
        counted(report.places, "place"),
        report.seconds
    ));
}
