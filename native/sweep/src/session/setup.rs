//! What all processes of a session know, and the start and the end of its report.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::ledger::Ledger;
use super::options::Shared;
use crate::baseline::mark_known;
use crate::file::{Outputs, is_stream};
use crate::render::terminal;
use crate::report::{Comparison, Report, VERSION};
use crate::text::printable;
use crate::verdict::Outcome;

/// What a runner says of its session. Each of its processes says the same.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Description {
    command: String,
    /// The folder that the names of the tests start from.
    directory: String,
    /// The folder that relative paths start from.
    started_in: PathBuf,
    /// As the user has written them, under the names of `options.txt`.
    options: BTreeMap<String, String>,
    /// What the runner puts before those names.
    prefix: String,
    /// The path of the reports without an extension, if the options name none.
    reports: PathBuf,
    /// A temporary folder, which the runner makes and removes.
    folder: PathBuf,
}

pub struct Setup {
    pub options: Shared,
    pub(super) ledger: Ledger,
    command: String,
    pub(super) directory: String,
}

/// `report-only.json` for `report.json`.
fn for_one_run(path: &Path) -> PathBuf {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let named = path.with_file_name(format!("{stem}-only.extension"));
    named.with_extension(path.extension().unwrap_or_default())
}

impl Setup {
    pub fn new(given: Description) -> Result<Setup, String> {
        let mut options = Shared::default();
        for (name, text) in &given.options {
            let set = options.set(name, text, &given.started_in);
            set.map_err(|why| format!("{}{name}={text:.80}: {why}", given.prefix))?;
        }
        let mut outputs = options.outputs.clone();
        let has_names = outputs.paths().next().is_some();
        let usual = |kind| Some(given.started_in.join(&given.reports).with_extension(kind));
        if !has_names {
            outputs.html = usual("html");
        }
        // A later session may want to resume this one.
        if !has_names || options.resume || options.budget.is_some() {
            outputs.json = outputs.json.or(usual("json"));
        }
        if options.only.is_some() {
            // The command that repeats a finding must leave the report alone in which it stands.
            (options.resume, options.budget) = (false, None);
            let Outputs { json, html, junit } = &mut outputs;
            for path in [json, html, junit].into_iter().flatten() {
                if !has_names || (path.exists() && !is_stream(path)) {
                    *path = for_one_run(path);
                }
            }
        }
        Ok(Setup {
            options,
            ledger: Ledger::new(given.folder, outputs),
            command: given.command,
            directory: given.directory,
        })
    }

    pub(super) fn baseline(&self) -> Result<Option<Report>, String> {
        let Some(path) = &self.options.baseline else {
            return Ok(None);
        };
        let report = Report::load(path).map_err(|why| format!("the baseline {why}"))?;
        if report.tests.is_empty() && !report.runs.is_empty() {
            return Err(format!(
                "the baseline {} names no tests; give the JSON report of a whole test session",
                path.display()
            ));
        }
        Ok(Some(report))
    }

    /// Comes once, in the process that will [close](Self::close) the report. `program` changes with
    /// the tests and the code under test.
    pub fn open(&self, program: &str) -> Result<(), String> {
        let it = &self.options;
        let baseline = self.baseline()?;
        self.ledger.check(it.baseline.as_deref())?;
        let all = (&it.calls, &it.rule, it.every_call, &it.expect, &it.allow);
        let all = serde_json::json!([all, it.only.is_some(), program]).to_string();
        let mut head = Report {
            command: printable(&self.command),
            directory: printable(&self.directory),
            fingerprint: format!("{:016x}", xxhash_rust::xxh3::xxh3_64(all.as_bytes())),
            comparison: Comparison::Assertions,
            ..Report::blank()
        };
        let stored = self.ledger.outputs.without_streams().json;
        let stored = stored.filter(|path| it.resume && path.metadata().is_ok_and(|m| m.len() > 0));
        let earlier = stored.as_deref().map(Report::load).transpose()?;
        let mut earlier = earlier.filter(|report| !report.runs.is_empty());
        if let Some(earlier) = &mut earlier {
            if earlier.version != VERSION || earlier.fingerprint != head.fingerprint {
                let why = "cannot resume: the options, the code or an installed package has changed \
                    since that report. Leave the option out to start afresh";
                return Err(why.into());
            }
            head.seconds = earlier.seconds;
            mark_known(&mut earlier.runs, &earlier.directory, baseline.as_ref());
        } else if it.resume {
            head.notes.push("There was nothing to resume.".into());
        }
        self.ledger.open(&head, earlier)
    }

    pub fn is_open(&self) -> bool {
        self.ledger.is_open()
    }

    /// Has each process of the session stop after the run that is under way.
    pub fn stop(&self, why: &str) {
        self.ledger.stop_all(why);
    }

    /// Writes the reports, and gives the outcome and a summary.
    pub fn close(&self, why_cut_short: Option<String>) -> Result<(Outcome, String), String> {
        let doubt = why_cut_short.as_deref().map(super::cut_short);
        let mut report = self.ledger.close(doubt).map_err(|it| it.to_string())?;
        let outputs = &self.ledger.outputs;
        let mut paths = Vec::from_iter(outputs.paths());
        if let Err(error) = outputs.write(&report) {
            paths.clear();
            report.doubts.push(error.to_string());
            report.conclude();
        }
        let paths = Vec::from_iter(paths.iter().map(|it| format!("Report: {}", it.display())));
        let text = terminal::brief(&report) + &paths.join("\n");
        Ok((report.outcome, printable(&text)))
    }
}
