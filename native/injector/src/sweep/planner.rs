//! The planner's side of a sweep: its runs, its progress and its reports.

use std::time::{Duration, Instant};

use cufaultinj_core::Error;
use cufaultinj_sweep::render::terminal;
use cufaultinj_sweep::text::printable;
use cufaultinj_sweep::verdict::Outcome;
use cufaultinj_sweep::{Evidence, Progress, Step, Sweep, Trial};
use serde_json::{Value, json};

use super::files::Files;
use super::runner::{Ran, is_learning};
use super::settings::Settings;
use cufaultinj_guest::say;

/// Between two lines of progress.
const PAUSE: Duration = Duration::from_secs(5);
/// How many findings are shown as they come.
const SHOWN: usize = 10;

pub struct Planner {
    pub sweep: Sweep,
    pub files: Files,
    name: String,
    optional: bool,
    in_suite: bool,
    reproduce: Box<dyn Fn(&Value) -> String + Send>,
    /// The id of the run under way, and whether it is learnt from.
    under_way: (u64, bool),
    /// The latest rule, which a clean run after it may suffer from.
    last_rule: Option<Value>,
    last_line: Instant,
    pub findings: usize,
    /// The runs that have met a real GPU exception.
    exceptions: usize,
}

impl Planner {
    pub fn new(settings: Settings) -> Result<Planner, Error> {
        let sweep = settings.sweep()?;
        Ok(Planner {
            files: Files::create(&settings, sweep.report())?,
            sweep,
            name: printable(&settings.name).replace('\n', " "),
            optional: settings.optional,
            in_suite: settings.in_suite,
            reproduce: settings.reproduce(),
            under_way: (0, true),
            last_rule: None,
            last_line: Instant::now(),
            findings: 0,
            exceptions: 0,
        })
    }

    pub fn say(&self, line: impl std::fmt::Display) {
        if !self.in_suite {
            say(format_args!("sweep of {}: {line}", self.name));
        }
    }

    /// The next run, which the files name from now on as being under way.
    pub fn next(&mut self) -> Option<Trial> {
        let Step::Run(trial) = self.sweep.step() else {
            return None;
        };
        if self.under_way.1 && !is_learning(&trial) {
            self.files.planned(self.sweep.report());
        }
        self.under_way = (trial.id, is_learning(&trial));
        self.last_rule = (trial.rule.as_ref().map(|rule| json!(rule))).or(self.last_rule.take());
        let again = (self.last_rule.as_ref())
            .map(|rule| format!(". To repeat it: {}", (self.reproduce)(rule)));
        self.files.under_way(&format!(
            "the process ended during {}{}",
            trial.title,
            again.unwrap_or_default()
        ));
        Some(*trial)
    }

    /// `amend` adds what only the process around the run can know.
    pub fn record(&mut self, mut ran: Ran, amend: impl FnOnce(&mut Evidence)) {
        if let Some(why) = ran.returned.refusal.take() {
            self.sweep.give_up(why);
        }
        if let Some(note) = ran.returned.note.take() {
            self.sweep.note(note);
        }
        let mut evidence = ran.evidence();
        amend(&mut evidence);
        self.exceptions += usize::from(evidence.exception().is_some());
        for progress in self.sweep.record(self.under_way.0, evidence) {
            let mut is_news = true;
            if let Progress::Ran { run, repeat, .. } = &progress {
                self.files.add(run, *repeat);
                let is_found = run.is_finding() && !run.provisional;
                self.findings += usize::from(is_found);
                is_news = is_found && self.findings <= SHOWN;
            }
            if is_news || self.last_line.elapsed() > PAUSE {
                self.say(progress);
                self.last_line = Instant::now();
            }
        }
    }

    /// Writes the reports, and gives what the caller needs of them; null if there was nothing to
    /// sweep, and that is allowed.
    pub fn end(mut self, why: Option<String>) -> Result<Value, Error> {
        why.into_iter().for_each(|why| self.sweep.stop(why));
        if self.optional && self.sweep.has_no_places() {
            self.say("a warm run has no place to fail, so the test is left alone");
            self.files.remove();
            return Ok(Value::Null);
        }
        let mut report = self.sweep.report();
        if self.in_suite {
            self.files.remove();
            // A test runner's short list shows the first line.
            let text = printable(&terminal::render(&report));
            return Ok(json!({
                "outcome": report.outcome,
                "text": match report.outcome {
                    Outcome::Inconclusive => format!("inconclusive: {}\n\n{text}", report.headline()),
                    _ => text,
                },
                "json": serde_json::to_string(&report).expect("a report has only text keys"),
                "error": report.error,
                "exceptions": self.exceptions,
            }));
        }
        let (json, written) = self.files.write(&report);
        if let Err(error) = written {
            self.sweep.doubt(error);
            report = self.sweep.report();
        }
        let page = self.files.html.display();
        let outcome = report.outcome.to_string().to_uppercase();
        self.say(format_args!("{outcome}: {}; see {page}", report.headline()));
        let text = format!("{}Report: {page}", printable(&terminal::render(&report)));
        let findings = (report.runs.iter().enumerate()).filter(|(_, run)| run.fails_sweep());
        Ok(json!({
            "outcome": report.outcome,
            "text": match report.outcome {
                Outcome::Passed => text,
                _ => format!("{}\n\n{text}", report.headline()),
            },
            "findings": Vec::from_iter(findings.map(|(at, _)| at)),
            "json": json,
            "jsonFile": self.files.json.to_string_lossy(),
            "htmlFile": self.files.html.to_string_lossy(),
        }))
    }
}
