//! A sweep's reports. The JSON one is whole at any moment, since the process may die in any run.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use cufaultinj_core::Error;
use cufaultinj_core::engine::lock;
use cufaultinj_guest::without_signals;
use cufaultinj_sweep::Report;
use cufaultinj_sweep::file::write_whole;
use cufaultinj_sweep::render::html;
use cufaultinj_sweep::report::Run;
use cufaultinj_sweep::text::printable;
use cufaultinj_sweep::verdict::Outcome;
use rustc_hash::FxBuildHasher;

use super::settings::Settings;

/// The most that a report keeps of one run's output.
pub const OUTPUT_BYTES: usize = 4000;
const START: &str = r#"{"runs":["#;

/// The start of an exception's text.
pub fn shown(text: &str) -> String {
    printable(&format!("{text:.OUTPUT_BYTES$}"))
}

/// Safe in a path, and the same in each run of the suite but no other sweep's.
fn stem(settings: &Settings) -> String {
    static USED: Mutex<BTreeMap<String, u32>> = Mutex::new(BTreeMap::new());
    let words = settings.name.split(|c: char| !c.is_ascii_alphanumeric());
    let words = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    let hash = FxBuildHasher.hash_one((&settings.name, &settings.id)) as u32;
    let stem = format!("sweep-{words:.100}-{hash:08x}");
    let mut used = lock(&USED);
    match *used
        .entry(stem.clone())
        .and_modify(|n| *n += 1)
        .or_insert(1)
    {
        1 => stem,
        n => format!("{stem}-{n}"),
    }
}

/// Replaces what a file holds from `offset` on.
pub fn rewrite(path: &Path, offset: u64, bytes: &[u8]) -> io::Result<()> {
    // Opened each time, since the body may close any descriptor.
    let file = File::options().write(true).open(path)?;
    without_signals(|| {
        file.write_all_at(bytes, offset)?;
        file.set_len(offset + bytes.len() as u64)
    })
}

pub struct Files {
    pub json: PathBuf,
    pub html: PathBuf,
    /// All of the report so far but its runs, which come first in the file.
    rest: Report,
    started: Instant,
    has_baseline: bool,
    /// Where the rows end that cannot change any more.
    settled: u64,
    /// What follows there: more such rows, and the latest, which a repeat replaces.
    unwritten: String,
    latest: String,
}

impl Files {
    pub fn create(settings: &Settings, empty: Report) -> Result<Files, Error> {
        let folder = std::path::absolute(&settings.reports).unwrap_or_default();
        let base = folder.join(stem(settings));
        let (json, html) = (base.with_extension("json"), base.with_extension("html"));
        let baseline = (settings.baseline.as_ref()).and_then(|path| path.canonicalize().ok());
        if baseline.is_some() && baseline == json.canonicalize().ok() {
            return Err(Error::Invalid(format!(
                "this sweep would overwrite its baseline; copy {} to another folder",
                json.display()
            )));
        }
        // An earlier sweep's page must not pass for this one's.
        let _ = fs::remove_file(&html);
        let created =
            fs::create_dir_all(&folder).and_then(|()| without_signals(|| fs::write(&json, START)));
        created.map_err(|error| {
            Error::State(format!(
                "cannot write {}: {error}. Name another folder for the reports",
                json.display()
            ))
        })?;
        Ok(Files {
            json,
            html,
            rest: empty,
            started: Instant::now(),
            has_baseline: baseline.is_some(),
            settled: START.len() as u64,
            unwritten: String::new(),
            latest: String::new(),
        })
    }

    /// Takes the report of a sweep that has its plan, and no runs yet.
    pub fn planned(&mut self, mut report: Report) {
        report.untried.clear();
        self.rest = report;
    }

    pub fn add(&mut self, run: &Run, repeat: bool) {
        if !repeat {
            self.unwritten += &self.latest;
            self.rest.planned += usize::from(run.target.burst > 1);
        }
        // Only the whole report knows which findings a baseline has.
        if run.is_finding() && !self.has_baseline {
            self.rest.outcome = Outcome::Failed;
        }
        let is_first = self.settled == START.len() as u64 && self.unwritten.is_empty();
        let row = serde_json::to_string(run).expect("a row has only text keys");
        self.latest = format!("{}\n{row}", if is_first { "" } else { "," });
    }

    /// Brings the JSON up to date, with what it is to say if this is the last time.
    pub fn under_way(&mut self, last_words: &str) {
        self.rest.doubts = vec![last_words.to_owned()];
        self.rest.seconds = self.started.elapsed().as_secs_f64();
        let rest = serde_json::to_string(&self.rest).expect("a report has only text keys");
        let rest = rest[1..].replacen(r#""runs":[],"#, "", 1);
        let end = format!("{}{}\n],{rest}\n", self.unwritten, self.latest);
        // The last write says so if the disk is full.
        if rewrite(&self.json, self.settled, end.as_bytes()).is_ok() {
            self.settled += std::mem::take(&mut self.unwritten).len() as u64;
        }
    }

    pub fn last_words(&self) -> &str {
        self.rest.doubts.first().map_or("", String::as_str)
    }

    /// Writes both reports whole. Gives the JSON, and why a file is missing.
    pub fn write(&self, report: &Report) -> (String, Result<(), String>) {
        let write = |path: &Path, text: &str| {
            write_whole(path, |file| file.write_all(text.as_bytes()))
                .map_err(|error| error.to_string())
        };
        let json = report.to_json();
        let written = write(&self.json, &json).and(write(&self.html, &html::render(report)));
        (json, written)
    }

    pub fn remove(&self) {
        let _ = fs::remove_file(&self.json);
    }
}
