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
use super::suite;
use cufaultinj_guest::say;

/// Between two lines of progress.
const PAUSE: Duration = Duration::from_secs(5);
/// How many findings are shown as they come.
const SHOWN: usize = 10;

pub struct Planner {
    pub sweep: Sweep,
    /// None in a suite, whose session says and writes all.
    pub files: Option<Files>,
    pub name: String,
    optional: bool,
    reproduce: Box<dyn Fn(&Value) -> String + Send>,
    /// The id of the run under way, and whether it is learnt from.
    under_way: (u64, bool),
    /// The latest rule, which a clean run after it may suffer from.
    last_rule: Option<Value>,
    last_line: Instant,
    pub findings: usize,
}

impl Planner {
    pub fn new(settings: Settings) -> Result<Planner, Error> {
        let sweep = settings.sweep()?;
        let files = (!settings.in_suite).then(|| Files::create(&settings, sweep.report()));
        Ok(Planner {
            files: files.transpose()?,
            sweep,
            name: settings.name.clone(),
            optional: settings.optional,
            reproduce: settings.reproduce(),
            under_way: (0, true),
            last_rule: None,
            last_line: Instant::now(),
            findings: 0,
        })
    }

    pub fn say(&self, line: impl std::fmt::Display) {
        if self.files.is_some() {
            let name = printable(&self.name).replace('\n', " ");
            say(format_args!("sweep of {name}: {line}"));
        }
    }

    /// The next run, which the files name from now on as being under way.
    pub fn next(&mut self) -> Option<Trial> {
        if self.files.is_none() {
            let _ = suite::with(|it| Ok(json!(it.session.look_in(&mut self.sweep))));
        }
        let Step::Run(trial) = self.sweep.step() else {
            return None;
        };
        let is_planned = self.under_way.1 && !is_learning(&trial);
        self.under_way = (trial.id, is_learning(&trial));
        if let Some(files) = &mut self.files {
            if is_planned {
                files.planned(self.sweep.report());
            }
            let rule = trial.rule.as_ref().map(|rule| json!(rule));
            self.last_rule = rule.or(self.last_rule.take());
            let again = (self.last_rule.as_ref())
                .map(|rule| format!(". To repeat it: {}", (self.reproduce)(rule)));
            let (title, again) = (&trial.title, again.unwrap_or_default());
            files.under_way(&format!("the process ended during {title}{again}"));
        }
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
        for progress in self.sweep.record(self.under_way.0, evidence) {
            let mut is_news = true;
            if let Progress::Ran { run, repeat, .. } = &progress {
                self.files.iter_mut().for_each(|it| it.add(run, *repeat));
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

    /// Hands the sweep to its session. The reason is why it has ended early, if it has.
    pub fn end_in_suite(mut self, why: Option<String>, was_used: bool) -> Result<Value, Error> {
        suite::with(|it| {
            match why {
                Some(_) if it.session.is_stopped() => self.sweep.abandon(),
                Some(why) => self.sweep.stop(why),
                None => {}
            }
            Ok(json!(
                it.session.end(self.sweep, was_used).map_err(Error::State)?
            ))
        })
    }

    /// Writes the reports, and gives what the caller needs of them; null if there was nothing to
    /// sweep, and that is allowed.
    pub fn end(mut self, why: Option<String>) -> Result<Value, Error> {
        why.into_iter().for_each(|why| self.sweep.stop(why));
        let files = self.files.as_ref().expect("a sweep by itself has files");
        if self.optional && self.sweep.has_no_places() {
            self.say("a warm run has no place to fail, so the test is left alone");
            files.remove();
            return Ok(Value::Null);
        }
        let mut report = self.sweep.report();
        let (json, written) = files.write(&report);
        if let Err(error) = written {
            self.sweep.doubt(error);
            report = self.sweep.report();
        }
        let page = files.html.display();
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
            "jsonFile": files.json.to_string_lossy(),
            "htmlFile": files.html.to_string_lossy(),
        }))
    }
}
