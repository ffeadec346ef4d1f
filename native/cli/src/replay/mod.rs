//! `cufaultinj replay`.

mod injection;
mod recording;

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use cufaultinj_core::job::{Job, joiner};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::ending::Ending;
use crate::foreground::{Program, status};
use crate::job::{Folder, NO_CUDA};
use crate::output::say;
use crate::text::counted;
use injection::{Injection, Injections};
use recording::{Recorded, Recording};

const SHOWN: usize = 20;

const EXAMPLES: &str = r#"Example:
  cufaultinj run --rule '{"call": "@launch", "percent": 1}' --events faults.jsonl -- ./train
  cufaultinj replay faults.jsonl -- ./train

The status is the program's if that fails, and otherwise 1 if an injection differed."#;

/// Inject the faults of an earlier run again, at the same calls
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The run's events: from `run --events`, or a config's eventsPath
    #[arg(required = true)]
    events: Vec<PathBuf>,
    /// Use only the events with this process id
    #[arg(long)]
    pid: Option<u32>,
    #[command(flatten)]
    program: Program,
}

#[derive(Serialize)]
struct Difference<'a> {
    /// Of the recorded process.
    pid: u32,
    recorded: &'a Injection,
    /// None if that match never came, or its fault had no effect.
    replayed: Option<&'a Injection>,
}

#[derive(Deserialize)]
struct Replayed {
    process: String,
    #[serde(flatten)]
    injection: Injection,
}

#[derive(Serialize)]
struct Report<'a> {
    ending: Ending,
    events: usize,
    differences: &'a [Difference<'a>],
}

pub fn main(args: &Args) -> Result<u8> {
    let mut recording = Recording::default();
    for path in &args.events {
        recording.read(path, args.pid)?;
    }
    let recorded = recording.finish()?;
    let setups = recorded
        .iter()
        .flat_map(|p| Some((p.key.clone()?, p.setup())));
    let config = NamedTempFile::new().context("cannot make a temporary file; set TMPDIR")?;
    serde_json::to_writer(&config, &recorded[0].machine)?;
    let job = Job {
        config: Some(config.path().to_owned()),
        setups: setups.collect(),
        early: recorded.iter().flat_map(|p| p.early.clone()).collect(),
        ..Job::default()
    };
    let folder = Folder::create(&job)?;
    let ending = args.program.run(&folder)?;

    let mut numbers = HashMap::new();
    for (number, process) in folder.processes() {
        numbers.extend([(process.name, number), (format!("#{number}"), number)]);
    }
    if numbers.is_empty() {
        say(NO_CUDA);
    }
    let replay_of = |process: &Recorded| {
        let key = process.key.as_deref().unwrap_or_default();
        // A process and its forks write to one file.
        let (number, has_forks) = (numbers.get(joiner(key)), job.has_forks(joiner(key)));
        let mut replayed = Injections::default();
        let events = number
            .into_iter()
            .flat_map(|&number| folder.events::<Replayed>(number));
        let own = events.filter(|event| !has_forks || event.process == key);
        own.for_each(|event| replayed.push(event.injection));
        (replayed.list).sort_unstable_by(|a, b| a.key().cmp(&b.key()));
        replayed.list
    };
    let replayed: Vec<_> = recorded.iter().map(replay_of).collect();
    let pairs = recorded.iter().zip(&replayed);
    let differences: Vec<_> = pairs.flat_map(|(old, new)| compare(old, new)).collect();
    for difference in differences.iter().take(SHOWN) {
        say(difference.describe(recorded.len() > 1));
    }
    let all: usize = recorded.iter().map(|p| p.injections.list.len()).sum();
    let (same, events) = (all - differences.len(), counted(all, "event"));
    say(format!(
        "replayed {same} of {events} exactly; the program {ending}"
    ));
    args.program.json.write(&Report {
        ending,
        events: all,
        differences: &differences,
    })?;
    Ok(status(
        ending,
        folder.check_whole() && differences.is_empty(),
    ))
}

/// `replayed` is sorted by key.
fn compare<'a>(
    process: &'a Recorded,
    replayed: &'a [Injection],
) -> impl Iterator<Item = Difference<'a>> {
    // A rule that was set again counts from 1 again, so a match may be recorded twice.
    let mut taken = vec![false; replayed.len()];
    process.injections.list.iter().filter_map(move |recorded| {
        let found = replayed.binary_search_by_key(&recorded.key(), Injection::key);
        let found = (found.ok()).filter(|&at| !std::mem::replace(&mut taken[at], true));
        let replayed = found.map(|at| &replayed[at]);
        (replayed.is_none_or(|now| !recorded.is_repeated_by(now))).then_some(Difference {
            pid: process.pid,
            recorded,
            replayed,
        })
    })
}

impl Difference<'_> {
    fn describe(&self, name_process: bool) -> String {
        let ((rule, n), was) = (self.recorded.key(), self.recorded.describe_call());
        let now = match self.replayed.map(Injection::describe_call) {
            None => "never came or had no effect".to_owned(),
            Some(now) if now == was => "got another fault".to_owned(),
            Some(now) => format!("is now {now}"),
        };
        let process = name_process.then(|| format!("pid {}, ", self.pid));
        let process = process.unwrap_or_default();
        format!("differs: {process}match {n} of rule {rule:?} was {was}, and {now}")
    }
}
