//! What a sweep found. This is also the JSON report, which a later sweep reads back.

use cufaultinj_core::catalogue::codes::{self, Code};
use cufaultinj_stack::Frame;
use serde::{Deserialize, Serialize};

use crate::compare::{Difference, Setting};
use crate::ending::Ending;
use crate::last_words::Death;
use crate::leak::Leak;
use crate::stack::Stack;
use crate::text::counted;
use crate::verdict::{Outcome, Verdict};

/// Raised when a key changes its meaning or goes away.
pub const VERSION: u32 = 3;
/// How a note begins about an object that was held too seldom, and how many such notes a report has.
pub(crate) const HELD_ONCE: &str = "Too seldom to count as a leak";
pub(crate) const MAX_HELD_NOTES: usize = 10;
const TOOL: &str = concat!("cufaultinj ", env!("CARGO_PKG_VERSION"));

/// How a run that finishes is told right from wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Comparison {
    #[default]
    Output,
    Lines,
    Check,
    Value,
    Assertions,
    None,
}

fn one() -> u64 {
    1
}

/// One fault to try.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub call: String,
    pub place: String,
    /// Which of the place's calls is failed, from 1.
    pub nth: u64,
    /// How many of that thread's allocations fail in a row.
    #[serde(default = "one")]
    pub burst: u64,
    /// How often a clean run calls from this place.
    pub calls: u64,
    /// When a clean run first did, counted from its first call.
    #[serde(default)]
    pub at_seconds: f64,
    /// Only a new process comes to this place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub first_use: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    pub fault: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    #[serde(default)]
    pub stack: Stack,
    #[serde(default)]
    pub rule: serde_json::Value,
    #[serde(default)]
    pub reproduce: String,
}

impl Target {
    fn known_code(&self) -> Option<Code> {
        codes::by_name(self.code.as_ref()?)
    }

    /// Whether a retry block was asked for a plain retry.
    pub fn is_retry(&self) -> bool {
        self.known_code().is_some_and(Code::is_retry)
    }

    /// Whether it was asked for a split.
    pub fn is_split(&self) -> bool {
        self.known_code().is_some_and(Code::is_split)
    }

    /// What sets this run apart from the first at its place.
    pub fn depth(&self) -> String {
        let nth = (self.nth > 1).then(|| format!(", call {}", self.nth));
        let burst = (self.burst > 1).then(|| format!(", {} in a row", self.burst));
        let split = self.is_split().then(|| ", split".to_owned());
        let first_use = self.first_use.then(|| ", at first use".to_owned());
        [nth, burst, split, first_use]
            .into_iter()
            .flatten()
            .collect()
    }

    pub fn title(&self) -> String {
        let place = self.stack.describe(&self.place);
        format!("{} in {place}{}", self.call, self.depth())
    }

    /// "cudaErrorMemoryAllocation", or "short".
    pub fn injected(&self) -> String {
        match &self.code {
            Some(code) if self.fault == "error" => code.clone(),
            Some(code) => format!("{} {code}", self.fault),
            None => self.fault.clone(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// In a suite's report: the test that was run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    /// In a suite's report: the same for this place in the code under test, from whichever test.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub key: String,
    pub verdict: Verdict,
    /// Why, in a few words.
    pub reason: String,
    #[serde(flatten)]
    pub target: Target,
    /// Only in the JSON of a short row, where it stands for the stack.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) frames: Vec<usize>,
    /// How the command ended; null if it was stopped at the time limit.
    pub ending: Option<Ending>,
    pub seconds: f64,
    #[serde(default)]
    pub output: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub difference: Option<Difference>,
    /// The first of the lines that it has added to the results.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub added: Vec<String>,
    /// The settings under which it would pass, if the program is right.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<Setting>,
    /// The same for a reader.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub death: Option<Death>,
    /// The class of the exception that has ended it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thrown: Option<String>,
    #[serde(default)]
    pub leaks: Vec<Leak>,
    /// The same for findings that have one cause.
    #[serde(default)]
    pub cause: Option<String>,
    /// A finding that did not come again in every repeat.
    #[serde(default)]
    pub flaky: bool,
    /// It is a finding because the test does not allow this verdict, or this exception.
    #[serde(default)]
    pub unexpected: bool,
    /// The sweep ended before this run had been repeated.
    #[serde(default)]
    pub provisional: bool,
    /// The baseline has this finding, or this `unchecked` run, too.
    #[serde(default)]
    pub known: bool,
    /// The lines that the baseline has for this cause, if causes of its kind have a line.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub known_lines: Vec<u32>,
}

impl Run {
    pub fn is_finding(&self) -> bool {
        self.verdict.is_finding() || self.unexpected
    }

    /// Whether it keeps a sweep from passing, unless a baseline has it.
    pub fn is_open(&self) -> bool {
        self.is_finding() || self.verdict == Verdict::Unchecked
    }

    pub fn fails_sweep(&self) -> bool {
        self.is_finding() && !self.known
    }
}

/// A place that has no run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Untried {
    pub title: String,
    pub place: String,
    pub why: String,
}

/// One of a suite's tests. With neither an outcome nor a reason to leave it alone, it still waits
/// for its sweep.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Test {
    pub name: String,
    pub outcome: Option<Outcome>,
    pub left_alone: Option<String>,
    /// Whether a resumed session has nothing left to do for it.
    #[serde(default)]
    pub complete: bool,
    #[serde(default)]
    pub places: usize,
    #[serde(default)]
    pub calls: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub version: u32,
    pub tool: String,
    #[serde(default)]
    pub outcome: Outcome,
    /// Why the sweep proves less than it should, each with what to do.
    #[serde(default)]
    pub doubts: Vec<String>,
    /// What else a reader should know.
    #[serde(default)]
    pub notes: Vec<String>,
    /// The command under which the `unchecked` runs pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settle: Option<String>,
    pub command: String,
    pub directory: String,
    /// Changes with the options and with what the program is made of.
    pub fingerprint: String,
    pub complete: bool,
    /// It was joined from other reports.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub merged: bool,
    /// Why the program could not be swept, if so.
    pub error: Option<String>,
    pub comparison: Comparison,
    /// The names of what is compared.
    #[serde(default)]
    pub results: Vec<String>,
    pub places: usize,
    pub calls: u64,
    pub planned: usize,
    pub timeout_seconds: f64,
    pub seconds: f64,
    /// In the order in which a clean run first reaches their places.
    #[serde(skip_serializing_if = "crate::stored::are_of_tests")]
    pub runs: Vec<Run>,
    /// Only in the JSON of a suite: the frames that its short rows refer to.
    #[serde(default, skip_serializing)]
    pub(crate) frames: Vec<Frame>,
    #[serde(default)]
    pub untried: Vec<Untried>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<Test>,
}

impl Report {
    /// A report of this release, with nothing in it.
    pub(crate) fn blank() -> Report {
        Report {
            version: VERSION,
            tool: TOOL.into(),
            ..Report::default()
        }
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.runs.iter().filter(|r| r.verdict == verdict).count()
    }

    /// The runs with their positions: new findings before known ones, each cause together.
    pub fn worst_first(&self) -> Vec<(usize, &Run)> {
        let mut first = std::collections::HashMap::new();
        let mut runs: Vec<_> = self.runs.iter().enumerate().collect();
        for (at, run) in &runs {
            first.entry(&run.cause).or_insert(*at);
        }
        runs.sort_by_key(|(_, run)| {
            (
                !run.fails_sweep(),
                !run.known,
                run.verdict,
                first[&run.cause],
            )
        });
        runs
    }

    /// The new findings with their positions, a list for each cause.
    pub fn by_cause(&self) -> Vec<Vec<(usize, &Run)>> {
        let mut findings = self.worst_first();
        findings.retain(|(_, run)| run.fails_sweep());
        let groups = findings.chunk_by(|(_, a), (_, b)| a.cause == b.cause);
        groups.map(<[_]>::to_vec).collect()
    }

    /// One line, such as "3 findings in 48 runs".
    pub fn headline(&self) -> String {
        let new = self.runs.iter().filter(|run| run.fails_sweep()).count();
        let known = self.runs.iter().filter(|run| run.known).count();
        let mut findings = match (new, known, self.doubts.first()) {
            (0, _, Some(doubt)) => {
                let why = doubt.split(['\n', ';']).next().unwrap_or_default();
                return why.split(". ").next().unwrap_or(why).to_owned();
            }
            (0, 0, _) => "no findings".to_owned(),
            (_, 0, _) => counted(new, "finding"),
            _ => counted(new, "new finding"),
        };
        let causes = self.by_cause().len();
        if causes < new {
            findings += &format!(" with {}", counted(causes, "cause"));
        }
        if known > 0 {
            findings += &format!(" and {known} known");
        }
        format!("{findings} in {}", counted(self.runs.len(), "run"))
    }

    /// "Compared: standard output, out.txt."
    pub fn how_compared(&self) -> String {
        const NAMED: usize = 5;
        let mut names: Vec<_> = self.results.iter().take(NAMED).cloned().collect();
        let more = self.results.len().saturating_sub(NAMED);
        names.extend((more > 0).then(|| format!("{more} more")));
        let names = names.join(", ");
        match self.comparison {
            Comparison::Output | Comparison::Value => {
                format!("Compared with a clean run: {names}.")
            }
            Comparison::Lines => {
                format!("Compared with a clean run: {names}. Lines may come in any order.")
            }
            Comparison::Check => "Results are judged by the check.".to_owned(),
            Comparison::Assertions => "Results are judged by the test's own assertions.".to_owned(),
            Comparison::None => "Results cannot be compared.".to_owned(),
        }
    }
}
