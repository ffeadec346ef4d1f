//! Turns reasons and causes into sentences.

use cufaultinj_core::catalogue::codes::Code;
use cufaultinj_stack::file_name;

use crate::attempt::{Attempt, Reason, Victim};
use crate::cause::{Blame, Cause, Kind};
use crate::compare::Doubt;
use crate::ending::Ending;
use crate::report::{Comparison, Run};
use crate::text::{counted, printable};
use crate::verdict::Verdict;

/// "exited with status 3", "threw ...".
pub fn how_it_ended(run: &Attempt) -> String {
    match (&run.exception_text, run.ending) {
        (Some(text), _) => format!("threw {text}"),
        (None, Some(ending)) => ending.to_string(),
        (None, None) => format!("was still running after {:.1} s", run.seconds),
    }
}

pub fn doubt(doubt: &Doubt) -> String {
    printable(&match doubt {
        Doubt::Added(name, lines) => format!("it adds {} to {name}", counted(lines.len(), "line")),
        Doubt::Binary(name) => format!("the binary file {name} differs, perhaps only by rounding"),
        Doubt::Unknown(name, why) => format!("{name} {why}"),
        Doubt::Blind(why) => (*why).into(),
        Doubt::NoControl => "no control run could show whether the difference is noise".into(),
        Doubt::Kept(what) => format!("it still holds {what}, which is a cache or a leak"),
    })
}

pub fn reason(run: &Attempt, in_test: bool, comparison: Comparison) -> String {
    let (subject, finished) = match in_test {
        true => ("the body", "the body returned"),
        false => ("the program", "status 0"),
    };
    let ended = format!("{subject} {}", how_it_ended(run));
    let signal = Ending::Signal(run.death.as_ref().and_then(|it| it.signal).unwrap_or(0));
    let command = match run.ending {
        Some(ending @ Ending::Status(_)) => format!("; the command {ending}"),
        _ => String::new(),
    };
    // After damage, the difference is that of the clean run.
    let difference = run.difference.as_ref().filter(|_| run.spoiled.is_none());
    let mut text = match &run.reason {
        Reason::Ending => ended,
        Reason::Unreached => format!("the place was not reached; {ended}"),
        Reason::Lingered(it) => format!("{ended}, but {it} was still running at the time limit"),
        Reason::Sanitizer(report) => format!("a sanitizer reported: {report}"),
        &Reason::GpuException(code) => {
            let name = Code::Cuda(code).name();
            format!("it led to a real GPU exception, {name} ({code})")
        }
        Reason::Died(Victim::Hit) => format!("the process that was hit {signal}{command}"),
        Reason::Died(Victim::Other) => format!("another process {signal}{command}"),
        Reason::Died(Victim::Executor(id)) => format!("executor {id} {signal}"),
        Reason::Died(Victim::Command) => format!("the program {signal}"),
        Reason::PrintedError => format!("{ended} after {}", run.thrown.as_deref().unwrap_or("")),
        Reason::Check(how) => format!("status 0, but the check {how}"),
        Reason::ExitedEarly => "the process exited with status 0 in the middle of the body".into(),
        Reason::Compared => match (run.doubts.last(), difference, comparison) {
            (Some(why), ..) => format!("{finished}, but {}", doubt(why)),
            (_, Some(it), _) if it.expected.is_none() && it.got.is_none() => {
                format!("{finished}, but it did not write {}", it.result)
            }
            (_, Some(it), _) => format!("{finished}, but {} differs", it.result),
            (.., Comparison::Check) => format!("{finished}, and the check passed"),
            (.., Comparison::Assertions) => format!("{finished}, and its assertions held"),
            _ => format!("{finished}, and the result is the same"),
        },
        Reason::Stored(text) => text.clone(),
    };
    if let Some((id, ending)) = &run.lost_executor {
        text = format!("executor {id} {ending}; {text}");
    }
    if let Some(clean) = &run.spoiled {
        let then = reason(clean, in_test, comparison);
        text += &format!("; then, with no fault, {then}");
    }
    text
}

fn cause(it: &Cause) -> String {
    let line = it.line.map(|line| format!(":{line}")).unwrap_or_default();
    let source = it
        .file
        .as_ref()
        .map(|file| format!("{}{line}", file_name(file)));
    let place =
        (source.as_ref()).map_or(it.function.clone(), |at| format!("{} ({at})", it.function));
    let what = match (it.signal, it.verdict) {
        (Some(signal), _) => crate::ending::signal_name(signal),
        (_, Verdict::Leaked) => "a leak".into(),
        (_, verdict) => verdict.to_string(),
    };
    match (&it.kind, &it.library, source.unwrap_or_default()) {
        (Kind::Leak, ..) => format!("a leak from {place}"),
        (Kind::Check(_), _, at) if it.signal.is_some() => format!("{what} at the check in {at}"),
        (Kind::Check(class), _, at) => format!("{class} in {at}"),
        (_, Some(library), _) => format!("{what} after a failure in {library}, beneath {place}"),
        _ => format!("{what} after a failure in {place}"),
    }
}

/// Gives each finding the text of its cause.
pub fn assign_causes(runs: &mut [Run]) {
    if runs.iter().any(Run::is_finding) {
        let blame = Blame::new(runs.iter());
        let mut files = std::collections::HashMap::new();
        for run in runs.iter_mut().filter(|run| run.is_finding()) {
            let found = blame.cause(run);
            let mut text = cause(&found);
            // Files of one name differ in their nearest folder.
            let path = found.file.as_deref().map(std::path::Path::new);
            let folder = path.and_then(|it| Some(it.parent()?.file_name()?.display().to_string()));
            if *files.entry(text.clone()).or_insert(folder.clone()) != folder {
                text.extend(folder.map(|it| format!(", in {it}/")));
            }
            run.cause = Some(printable(&text));
        }
    }
}
