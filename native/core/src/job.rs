//! How the command line and the library inside its child processes talk: through files in one
//! folder, named in the environment. Files outlive a crash, and any number of processes can join.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::RuleSpec;
use crate::catalogue::Library;
use crate::config::Pattern;
use crate::observe::Observe;

pub const FOLDER_VARIABLE: &str = "CUFAULTINJ_JOB";
/// Names the library that the driver loads.
pub const INJECTION_VARIABLE: &str = "CUDA_INJECTION64_PATH";
pub const CONFIG_VARIABLE: &str = "FAULT_INJECTOR_CONFIG_PATH";
/// Set where the job is that of a test session, which the process may outlive. A fork of the
/// process that runs the tests joins that job too.
pub const SESSION_VARIABLE: &str = "CUFAULTINJ_SESSION";
/// Holds the [`Job`].
pub const JOB_FILE: &str = "job.json";
/// Each process appends a byte, and takes that byte's position as its number.
pub const NUMBERS_FILE: &str = "numbers";
/// Created by the process that makes a job's only injection.
pub const HIT_FILE: &str = "hit";
/// Created by a process in which NVML has shown the memory limit. It need not have joined.
pub const LIMIT_SHOWN_FILE: &str = "limit-shown";
/// The pipes that a run has for its output if it is forked from a process with its imports made.
pub const STDOUT_PIPE: &str = "stdout";
pub const STDERR_PIPE: &str = "stderr";

/// Created by a process that joins at a call of this library, before CUDA starts.
pub fn early_file(library: Library) -> String {
    format!("early-{}", library.table().name)
}

/// The same in each run of a command: a process's rank, and how many of that rank came before it.
pub fn process_name(rank: Option<&str>, earlier: usize) -> String {
    match rank {
        Some(rank) => format!("rank{rank}.{earlier}"),
        None => earlier.to_string(),
    }
}

/// The process that joined the job: this one, or the one that it descends from by forks.
pub fn joiner(name: &str) -> &str {
    name.split_once('/').map_or(name, |(joiner, _)| joiner)
}

/// What every process is to do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    pub config: Option<PathBuf>,
    /// A process that has [`CONFIG_VARIABLE`] loads that file, unless there is a `config`.
    pub own_configs: bool,
    pub setup: Setup,
    /// Replaces `setup` in the process with that name, or with that number after a `#`.
    pub setups: BTreeMap<String, Setup>,
    /// Processes join at a call of these libraries, even if no rule names them.
    pub early: BTreeSet<String>,
    pub observe: Option<Observe>,
    /// Inject once in all processes together.
    pub once: bool,
    /// A supervisor traces a thread of each process, to learn how that ends.
    pub witnessed: bool,
    /// A `delay` keeps its thread busy, so that CPU time passes too.
    #[serde(default)]
    pub busy_delays: bool,
}

impl Job {
    /// Whether a call of this library must start a process's part in it.
    pub fn names(&self, library: Library) -> bool {
        let setups = self.setups.values().chain([&self.setup]);
        let templates = self.observe.iter().flat_map(|observe| &observe.rule);
        let mut rules = setups.flat_map(|setup| &setup.rules).chain(templates);
        let traced = self.observe.iter().flat_map(|observe| &observe.traced);
        let mut traced = traced.flat_map(|text| text.parse::<Pattern>());
        rules.any(|rule| rule.names(library))
            || traced.any(|pattern| pattern.library() == Some(library))
            || self.early.contains(library.table().name)
    }

    /// Whether there are setups for the forks of this process.
    pub fn has_forks(&self, name: &str) -> bool {
        (self.setups.keys()).any(|key| key != name && joiner(key) == name)
    }

    /// What a process sets as it joins. Its forks inherit its rules and counts, so it takes their
    /// `matches` too, and [`Self::is_due`] tells whose each is.
    pub fn setup_of(&self, name: &str, number: usize) -> Setup {
        let mut family = self.setups.iter().filter(|(key, _)| joiner(key) == name);
        let first = family.next().map(|(_, setup)| setup);
        let first = first.or_else(|| self.setups.get(&format!("#{number}")));
        let mut all = first.unwrap_or(&self.setup).clone();
        for rule in family.flat_map(|(_, setup)| &setup.rules) {
            match all.rules.iter_mut().find(|it| it.name == rule.name) {
                Some(it) => {
                    (it.matches.get_or_insert_default()).extend(rule.matches.iter().flatten())
                }
                None => all.rules.push(rule.clone()),
            }
        }
        all
    }

    /// Whether the process's own setup lists this match. The lists must be sorted.
    pub fn is_due(&self, process: &str, rule: &str, n: u64) -> bool {
        let mut rules = self
            .setups
            .get(process)
            .into_iter()
            .flat_map(|it| &it.rules);
        let own = rules.find(|it| it.name.as_deref() == Some(rule));
        own.and_then(|it| it.matches.as_ref())
            .is_some_and(|it| it.binary_search(&n).is_ok())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Setup {
    pub rules: Vec<RuleSpec>,
    pub seed: Option<u64>,
}

/// A process that has started CUDA.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    /// See [`process_name`].
    pub name: String,
    /// The variable in which a launcher gave its rank, and the value.
    pub rank: Option<(String, String)>,
}

/// The files of one process.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    /// Its [`Process`].
    Process,
    /// Its events, one a line.
    Events,
    /// A [`Note`](crate::record::Note) a line.
    Notes,
}

impl Part {
    /// Processes are numbered from 0 in the order in which they start CUDA.
    pub fn path(self, folder: &Path, number: usize) -> PathBuf {
        folder.join(format!("{number}.{self:?}"))
    }
}
