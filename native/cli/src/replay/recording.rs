//! Reads events files, and works out which process is to get which rules.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use cufaultinj_core::catalogue::codes::Code;
use cufaultinj_core::job::{Setup, process_name};
use cufaultinj_core::{Fault, RuleSpec, events_file, rank};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::injection::{Injection, Injections, Kind};
use crate::failure::refused;
use crate::output::say;

const MAX_EVENTS: usize = 1_000_000;
/// The most that is taken from a pipe.
const MAX_PIPED: u64 = 2 << 30;

#[derive(Deserialize)]
struct Line {
    time: String,
    pid: u32,
    process: Option<String>,
    #[serde(default)]
    early: Vec<String>,
    seed: u64,
    /// Checked once for each rule, not for each event.
    spec: Value,
    #[serde(flatten)]
    injection: Injection,
    #[serde(flatten)]
    machine: Machine,
}

/// The part of a config that makes no events of its own.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Machine {
    memory_limit: Option<u64>,
    excluded_gpus: Vec<u32>,
}

/// The events of one process.
#[derive(Default)]
pub struct Recorded {
    pub pid: u32,
    /// Its key in `Job::setups`, once `Recording::finish` has run.
    pub key: Option<String>,
    /// At its first event.
    pub machine: Machine,
    pub early: Vec<String>,
    first_time: String,
    seed: u64,
    rules: Vec<RuleSpec>,
    /// From the text of an event's `spec`, and its `former_default`, to a position in `rules`.
    positions: HashMap<(String, Option<Code>), usize>,
    pub injections: Injections,
}

#[derive(Default)]
pub struct Recording {
    processes: HashMap<(u32, Option<String>), Recorded>,
    events: usize,
}

impl Recording {
    pub fn read(&mut self, path: &Path, only_pid: Option<u32>) -> Result<()> {
        let name = path.display();
        let unreadable = |error| refused(format!("cannot read {name}: {error}"));
        let lines = open(path).and_then(events_file::standing);
        for line in lines.map_err(unreadable)? {
            let events_file::Line { number, text } = line.map_err(unreadable)?;
            let refuse = |why: &dyn std::fmt::Display| refused(format!("{name}:{number}: {why}"));
            match serde_json::from_slice::<Line>(&text) {
                Ok(line) if only_pid.is_some_and(|pid| pid != line.pid) => {}
                Ok(line) => self.add(line).map_err(|why| refuse(&why))?,
                // What a process leaves that dies while it writes.
                Err(error) if error.is_eof() && !text.ends_with(b"\n") => {
                    say(refuse(&"the file is cut off; leaving out this last line"));
                }
                Err(_) if number == 1 && text.contains(&0) => {
                    return Err(refuse(&"not UTF-8 text; if it is UTF-16, save it as UTF-8").into());
                }
                Err(error) => return Err(refuse(&format!("not an event: {error}")).into()),
            }
        }
        Ok(())
    }

    fn add(&mut self, line: Line) -> Result<(), String> {
        self.events += 1;
        if self.events > MAX_EVENTS {
            return Err(format!("more than the limit of {MAX_EVENTS} events"));
        }
        let mut injection = line.injection;
        if injection.n == 0 {
            return Err("not an event: \"n\" counts from 1".into());
        }
        let known = self.processes.entry((line.pid, line.process.clone()));
        let process = known.or_insert_with(|| Recorded {
            pid: line.pid,
            key: line.process,
            machine: line.machine,
            early: line.early,
            first_time: line.time,
            seed: line.seed,
            ..Recorded::default()
        });
        let code = former_default(&injection.kind).filter(|_| line.spec.get("code").is_none());
        let spec = (line.spec.to_string(), code);
        let position = match process.positions.get(&spec) {
            Some(&position) => position,
            None => process.add_rule(spec, &injection.kind.rule)?,
        };
        let rule = &mut process.rules[position];
        rule.matches.get_or_insert_default().push(injection.n);
        Rc::make_mut(&mut injection.kind).rule = rule.name.clone().unwrap_or_default();
        process.injections.push(injection);
        Ok(())
    }

    /// The processes in the order of their first events, each with its key.
    pub fn finish(self) -> Result<Vec<Recorded>> {
        let mut processes: Vec<_> = self.processes.into_values().collect();
        processes.sort_by_key(|process| (process.first_time.clone(), process.pid));
        let mut owners = HashMap::new();
        let mut unnamed = 0;
        for process in &mut processes {
            let key = (process.key.take().or_else(|| process.rank())).unwrap_or_else(|| {
                unnamed += 1;
                format!("#{}", unnamed - 1)
            });
            if let Some(earlier) = owners.insert(key.clone(), process.pid) {
                let later = process.pid;
                return Err(refused(format!(
                    "the events are from more than one run; choose with --pid {earlier} or --pid {later}"
                ))
                .into());
            }
            process.key = Some(key);
        }
        if processes.is_empty() {
            return Err(refused("there is no event to replay").into());
        }
        if processes
            .iter()
            .any(|it| it.machine != processes[0].machine)
        {
            let why = "the processes differ in memoryLimit or excludedGpus; choose one with --pid";
            return Err(refused(why).into());
        }
        if unnamed > 1 {
            say(format!(
                "these events do not say which of {unnamed} processes is which, so they go to \
                 processes in starting order; `cufaultinj run --events` records that"
            ));
        }
        Ok(processes)
    }
}

/// Events are read twice, so those from a pipe are kept in a temporary file.
fn open(path: &Path) -> io::Result<File> {
    let mut file = File::open(path)?;
    if file.stream_position().is_ok() {
        return Ok(file);
    }
    let mut copy = tempfile::tempfile()?;
    if io::copy(&mut file.take(MAX_PIPED), &mut copy)? == MAX_PIPED {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    copy.rewind()?;
    Ok(copy)
}

/// The recorded CUDA error, if this release would give the call another by default.
fn former_default(kind: &Kind) -> Option<Code> {
    let code = Code::Cuda(kind.code.filter(|_| kind.fault == Fault::Error)?);
    let function = crate::calls::function(&kind.call)?;
    (function.can_return(code) && function.default_code() != code).then_some(code)
}

impl Recorded {
    /// Keeps a rule's calls, filters and fault, and drops its triggers.
    fn add_rule(&mut self, spec: (String, Option<Code>), name: &str) -> Result<usize, String> {
        let rule = RuleSpec::parse(&spec.0).map_err(|error| format!("bad \"spec\": {error}"))?;
        if let Some(key) = (rule.spark_key()).or(rule.thread_id.map(|_| "threadId")) {
            return Err(format!(
                "a rule with {key:?} cannot be replayed from outside the program"
            ));
        }
        let position = self.rules.len();
        if position == cufaultinj_core::config::MAX_RULES {
            return Err("too many rules".into());
        }
        // A name that was set again stands for two rules.
        let taken = self.rules.iter().any(|r| r.name.as_deref() == Some(name));
        let rule = RuleSpec {
            name: Some(if taken {
                format!("{name}#{position}")
            } else {
                name.to_owned()
            }),
            code: rule.code.or(spec.1),
            percent: None,
            skip: 0,
            every: None,
            matches: None,
            // Only the burst leads to the calls that the filters would not.
            burst: rule.burst.filter(|_| rule.burst_anywhere),
            times: None,
            after_millis: 0,
            ..rule
        };
        rule.check()?;
        self.rules.push(rule);
        self.positions.insert(spec, position);
        Ok(position)
    }

    /// The process that a rule's `rank` or `env` singles out.
    fn rank(&self) -> Option<String> {
        let rank_in = |rule: &RuleSpec| {
            let in_env = rank::VARIABLES.iter().find_map(|&v| rule.env.get(v));
            (rule.rank.map(|rank| rank.to_string())).or(in_env.cloned())
        };
        Some(process_name(Some(&self.rules.iter().find_map(rank_in)?), 0))
    }

    pub fn setup(&self) -> Setup {
        let mut rules = self.rules.clone();
        (rules.iter_mut().flat_map(|it| &mut it.matches)).for_each(|it| it.sort_unstable());
        Setup {
            rules,
            seed: Some(self.seed),
        }
    }
}
