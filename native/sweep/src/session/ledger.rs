//! A session's report while it grows.
//!
//! Each process that sweeps appends to a journal of its own, in a folder that all of them share. A
//! line is the report of one test, and replaces the earlier line about that test. From time to time
//! one of the processes joins the journals into the user's JSON file.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cufaultinj_guest::without_signals;

use crate::file::{Outputs, check_replaceable, draft_beside, is_stream, target_of};
use crate::report::Report;

/// Has the report without any test. It exists once the files for the reports have been checked.
const HEAD: &str = "head.json";
/// The journal that has the tests of the report from which the session resumes.
const EARLIER: &str = "earlier.journal";
/// Says why every process is to stop.
const STOP: &str = "stop";
const UNENDED: &str = "the session was cut short: a process that sweeps has not come to its end";
/// The least time between two saves, and how many times as long as a save a pause lasts.
const SAVE_EVERY: (Duration, u32) = (Duration::from_secs(5), 30);

pub struct Ledger {
    folder: PathBuf,
    pub outputs: Outputs,
    next_save: Instant,
}

/// A line that is still being written is left out.
fn lines(journal: &Path) -> impl Iterator<Item = Report> + use<> {
    let lines = File::open(journal).into_iter();
    let lines = lines.flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
    lines.filter_map(|line| Report::parse(&line).ok())
}

fn append(journal: &Path, report: &Report) -> Result<(), String> {
    let line = report.to_line();
    let file = File::options().create(true).append(true).open(journal);
    let written = file.and_then(|mut file| without_signals(|| file.write_all(line.as_bytes())));
    written.map_err(|error| format!("cannot write {}: {error}", journal.display()))
}

impl Ledger {
    pub fn new(folder: PathBuf, outputs: Outputs) -> Ledger {
        Ledger {
            folder,
            outputs,
            next_save: Instant::now() + SAVE_EVERY.0,
        }
    }

    /// Refuses what would fail at the end, or lose one of the user's files.
    pub fn check(&self, baseline: Option<&Path>) -> Result<(), String> {
        let mut taken = Vec::from_iter(baseline.map(target_of));
        for path in self.outputs.paths().filter(|path| !is_stream(path)) {
            let refuse = |why: &str| format!("cannot write {}: {why}", path.display());
            let target = target_of(path);
            if taken.contains(&target) {
                return Err(refuse("it is the baseline, or the other report"));
            }
            check_replaceable(path, |_| true)?;
            let made = target.parent().map_or(Ok(()), fs::create_dir_all);
            let drafted = made.and_then(|()| draft_beside(&target));
            drafted.map_err(|error| refuse(&error.to_string()))?;
            taken.push(target);
        }
        Ok(())
    }

    /// Replaces the reports at once, so that an earlier session's do not pass for this one's.
    pub fn open(&self, head: &Report, earlier: Option<Report>) -> Result<(), String> {
        append(&self.folder.join(HEAD), head)?;
        for test in earlier.into_iter().flat_map(Report::split) {
            append(&self.folder.join(EARLIER), &test)?;
        }
        let report = self.joined(Some(UNENDED.into()));
        let written = self.outputs.without_streams().write(&report);
        written.map_err(|error| error.to_string())
    }

    pub fn is_open(&self) -> bool {
        self.folder.join(HEAD).exists()
    }

    /// The reports of the tests in the session that is resumed, by their names.
    pub fn earlier(&self) -> BTreeMap<String, Report> {
        let named = |report: Report| Some((report.tests.first()?.name.clone(), report));
        BTreeMap::from_iter(lines(&self.folder.join(EARLIER)).filter_map(named))
    }

    /// Takes the report of one test. A report without a test says that this process has ended.
    pub fn add(&self, report: &Report) -> Result<(), String> {
        let name = format!("{}.journal", std::process::id());
        append(&self.folder.join(name), report)
    }

    pub fn is_save_due(&self) -> bool {
        Instant::now() > self.next_save
    }

    /// Brings the JSON file up to date. The last write says so if that cannot be done.
    pub fn save(&mut self) {
        let started = Instant::now();
        let json = Outputs {
            json: self.outputs.without_streams().json,
            ..Outputs::default()
        };
        // The lock keeps a slow process from replacing a newer report with an older one.
        let head = File::open(self.folder.join(HEAD));
        if head.as_ref().is_ok_and(|it| it.try_lock().is_ok()) && json.json.is_some() {
            let _ = json.write(&self.joined(Some(UNENDED.into())));
        }
        self.next_save = Instant::now() + SAVE_EVERY.0.max(SAVE_EVERY.1 * started.elapsed());
    }

    /// Waits for a save that is under way, and allows no more.
    pub fn close(&self, doubt: Option<String>) -> io::Result<Report> {
        let head = File::open(self.folder.join(HEAD))?;
        head.lock()?;
        let report = self.joined(doubt);
        fs::remove_file(self.folder.join(HEAD)).map(|()| report)
    }

    pub fn stop_all(&self, why: &str) {
        let _ = File::create_new(self.folder.join(STOP)).map(|mut it| it.write(why.as_bytes()));
    }

    pub fn why_stopped(&self) -> Option<String> {
        let why = fs::read_to_string(self.folder.join(STOP)).ok();
        why.filter(|it| !it.is_empty())
    }

    fn joined(&self, doubt: Option<String>) -> Report {
        let (mut earlier, mut tests) = (self.earlier(), Vec::new());
        let mut head = lines(&self.folder.join(HEAD)).next().unwrap_or_default();
        let (mut seconds, mut has_all) = (0.0_f64, true);
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let is_journal = |it: &PathBuf| {
            it.extension().is_some_and(|it| it == "journal") && !it.ends_with(EARLIER)
        };
        for journal in files.map(|it| it.path()).filter(is_journal) {
            let mut latest = BTreeMap::new();
            for report in lines(&journal) {
                latest.insert(report.tests.first().map(|it| it.name.clone()), report);
            }
            let end = latest.remove(&None);
            has_all &= end.is_some();
            for end in end.into_iter() {
                seconds = seconds.max(end.seconds);
                head.doubts.extend(end.doubts);
            }
            for (name, report) in latest {
                earlier.remove(&name.unwrap_or_default());
                tests.push(report);
            }
        }
        // The first reason is enough, and a process's own is the most exact.
        (head.doubts).extend(doubt.or((!has_all).then(|| UNENDED.into())));
        head.doubts.truncate(1);
        head.seconds += seconds;
        tests.extend(earlier.into_values());
        Report::of_tests(head, tests)
    }
}
