//! What the sweeps of a suite's tests share: one baseline, and one pair of reports.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use cufaultinj_core::engine::lock;
use cufaultinj_core::{Error, text_file};
use cufaultinj_guest::without_signals;
use cufaultinj_sweep::file::{draft_beside, is_stream, target_of, write_whole};
use cufaultinj_sweep::render::{self, html, terminal};
use cufaultinj_sweep::text::printable;
use cufaultinj_sweep::{Fate, Report};
use serde::Deserialize;
use serde_json::{Value, json};

/// Read once, however many tests there are.
static BASELINE: Mutex<Option<(PathBuf, Arc<Report>)>> = Mutex::new(None);

pub fn read_baseline(path: &Path) -> Result<Report, Error> {
    let file = text_file::open(path).map_err(|error| error.to_string());
    file.and_then(Report::read)
        .map_err(|why| Error::Invalid(format!("the baseline {}: {why}", path.display())))
}

fn read(path: &Path) -> Result<(PathBuf, Arc<Report>), Error> {
    let report = read_baseline(path)?;
    if report.tests.is_empty() && !report.runs.is_empty() {
        return Err(Error::Invalid(format!(
            "the baseline {} names no tests; give the JSON report of a whole test session",
            path.display()
        )));
    }
    Ok((path.to_owned(), Arc::new(report)))
}

/// The suite's baseline. It excuses a cause whichever test leads to it.
pub fn baseline(file: &Path) -> Result<Arc<Report>, Error> {
    let mut known = lock(&BASELINE);
    let whole = known.take().filter(|(known, _)| known == file);
    let (_, whole) = known.insert(whole.map_or_else(|| read(file), Ok)?);
    Ok(Arc::clone(whole))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    command: String,
    /// The folder that the names of the tests start from.
    directory: String,
    baseline: Option<PathBuf>,
    json: Option<PathBuf>,
    html: Option<PathBuf>,
}

fn is_page(file: File) -> bool {
    let mut start = Vec::new();
    let _ = file.take(1000).read_to_end(&mut start);
    String::from_utf8_lossy(&start).contains("<title>cufaultinj sweep")
}

impl Suite {
    /// Before the first test: refuses what would fail at the end, or lose one of the user's files.
    pub fn check(&self) -> Result<(), Error> {
        *lock(&BASELINE) = self.baseline.as_deref().map(read).transpose()?;
        let mut taken = Vec::from_iter(self.baseline.as_deref().map(target_of));
        let paths = self.json.iter().chain(&self.html);
        for path in paths.filter(|path| !is_stream(path)) {
            let refuse = |why: &dyn std::fmt::Display| {
                Error::Invalid(format!("cannot write {}: {why}", path.display()))
            };
            let target = target_of(path);
            if taken.contains(&target) {
                return Err(refuse(&"it is the baseline, or the other report"));
            }
            let is_ours = read_baseline(path).is_ok() || File::open(path).is_ok_and(is_page);
            if !is_ours && path.metadata().is_ok_and(|it| it.len() > 0) {
                return Err(refuse(&"it exists, and is no sweep's report"));
            }
            let folder = target.ancestors().skip(1).find(|it| it.exists());
            draft_beside(&folder.unwrap_or(path).join("report")).map_err(|error| refuse(&error))?;
            taken.push(target);
        }
        // If the suite is killed, an earlier one's reports must not pass for its own.
        for path in &taken[usize::from(self.baseline.is_some())..] {
            let _ = File::options().write(true).truncate(true).open(path);
        }
        Ok(())
    }

    /// Writes the reports, and gives the outcome and a summary.
    pub fn end(&self, tests: Vec<(String, Fate)>, doubt: Option<String>) -> Value {
        let mut report = Report::of_suite(&self.command, &self.directory, tests, doubt);
        let mut written = Vec::new();
        let renderers: [fn(&Report) -> String; 2] = [html::render, render::json];
        for (path, render) in [&self.html, &self.json].into_iter().zip(renderers) {
            let Some(path) = path else { continue };
            let text = render(&report);
            let _ = path.parent().map(fs::create_dir_all);
            match without_signals(|| write_whole(path, |file| file.write_all(text.as_bytes()))) {
                Ok(()) => written.push(format!("Report: {}", path.display())),
                Err(error) => report.doubts.push(error.to_string()),
            }
            report.conclude();
        }
        let text = terminal::brief(&report) + &written.join("\n");
        json!({"outcome": report.outcome, "text": printable(&text)})
    }
}
