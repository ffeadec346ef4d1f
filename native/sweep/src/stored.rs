//! A report as JSON.
//!
//! A suite has very many runs that are no findings, so their rows are short. Such a row keeps the
//! few frames that causes are worked out from, as numbers into the report's list of `frames`.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use cufaultinj_core::text_file;
use cufaultinj_stack::Frame;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::cause;
use crate::ending::signal_name;
use crate::last_words::Death;
use crate::report::{Report, Run, VERSION};
use crate::verdict::Verdict;

const REASON_CHARACTERS: usize = 160;
const LEFT_OUT: [&str; 7] = [
    "stack",
    "rule",
    "reproduce",
    "output",
    "leaks",
    "atSeconds",
    "kernel",
];

#[derive(Serialize)]
struct OfSuite<'a> {
    #[serde(flatten)]
    report: &'a Report,
    runs: Vec<Box<RawValue>>,
    frames: Vec<Box<RawValue>>,
}

/// Whether the rows are left for [`OfSuite`] to write.
pub(crate) fn are_of_tests(runs: &[Run]) -> bool {
    runs.first().is_some_and(|run| run.test.is_some())
}

fn raw(value: &impl Serialize) -> Box<RawValue> {
    to_raw_value(value).expect("a report has only text keys")
}

impl Run {
    /// Drops what a suite's report does not keep of a run that is no finding.
    pub(crate) fn shorten(&mut self) {
        if !self.is_finding() {
            self.target.stack = cause::telling_frames(self).into();
            self.reason = format!("{:.REASON_CHARACTERS$}", self.reason);
            (self.output, self.leaks) = Default::default();
        }
    }
}

impl Report {
    fn of_suite(&self) -> OfSuite<'_> {
        let (mut numbers, mut frames) = (HashMap::<Frame, usize>::new(), Vec::new());
        let row = |run: &Run| {
            if run.is_finding() {
                return raw(run);
            }
            let mut run = run.clone();
            run.shorten();
            let number = |frame: &Frame| {
                *numbers.entry(frame.clone()).or_insert_with(|| {
                    frames.push(raw(frame));
                    frames.len() - 1
                })
            };
            let stack = std::mem::take(&mut run.target.stack);
            run.frames = stack.iter().map(number).collect();
            run.seconds = (run.seconds * 1e4).round() / 1e4;
            let mut row = serde_json::json!(run);
            if let Value::Object(keys) = &mut row {
                keys.retain(|key, it| !LEFT_OUT.contains(&&**key) && !it.is_null() && *it != false);
            }
            raw(&row)
        };
        let runs = self.runs.iter().map(row).collect();
        let report = self;
        OfSuite {
            report,
            runs,
            frames,
        }
    }

    pub fn to_json(&self) -> String {
        let json = match are_of_tests(&self.runs) {
            true => serde_json::to_string_pretty(&self.of_suite()),
            false => serde_json::to_string_pretty(self),
        };
        json.expect("a report has only text keys") + "\n"
    }

    pub(crate) fn to_line(&self) -> String {
        let json = match are_of_tests(&self.runs) {
            true => raw(&self.of_suite()),
            false => raw(self),
        };
        format!("{json}\n")
    }

    /// Reads a JSON report of this or an earlier version. An error starts with the path.
    pub fn load(path: &Path) -> Result<Report, String> {
        let file = text_file::open(path).map_err(|error| error.to_string());
        (file.and_then(Report::read)).map_err(|why| format!("{}: {why}", path.display()))
    }

    pub fn read(json: impl Read) -> Result<Report, String> {
        Report::restore(serde_json::from_reader(json))
    }

    pub(crate) fn parse(json: &[u8]) -> Result<Report, String> {
        Report::restore(serde_json::from_slice(json))
    }

    fn restore(parsed: serde_json::Result<Report>) -> Result<Report, String> {
        let mut report = parsed.map_err(|error| format!("not a sweep's JSON report: {error}"))?;
        if !(1..=VERSION).contains(&report.version) {
            let found = report.version;
            return Err(format!(
                "report version {found}; this one reads up to {VERSION}"
            ));
        }
        let frames = std::mem::take(&mut report.frames);
        for run in &mut report.runs {
            if !run.frames.is_empty() {
                let stack = run.frames.drain(..).map(|at| frames.get(at).cloned());
                let stack: Option<Vec<_>> = stack.collect();
                run.target.stack = stack.ok_or("a run names a frame that is missing")?.into();
            }
            // Earlier releases gave the signal of a crash only in words.
            if run.verdict == Verdict::Crashed && run.death.is_none() {
                let words = |signal| format!("died of {}", signal_name(signal));
                let signal = (1..32).find(|&it| run.reason.contains(&words(it)));
                run.death = signal.map(|it| Death::of(it, &run.output));
            }
        }
        Ok(report)
    }
}
