//! What a sweep asks its caller to run, and what the caller hands back.

use std::collections::BTreeMap;
use std::time::Duration;

use cufaultinj_core::RuleSpec;
use cufaultinj_core::observe::{Observe, Observed};
use serde::{Deserialize, Serialize};

use crate::content::Part;
use crate::ending::Ending;
use crate::leak::Leak;
use crate::thrown::Thrown;

/// Fixed, so that `corrupt` flips the same bits when a finding is reproduced.
pub const SEED: u64 = 1;
/// How long a cluster may take to replace an executor.
pub const EXECUTOR_START: Duration = Duration::from_secs(60);

/// One run to make.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    pub id: u64,
    /// Says which run is under way.
    pub title: String,
    /// To fire once in all processes together, with its burst, under [`SEED`]. None in a clean run.
    pub rule: Option<RuleSpec>,
    /// The rule only delays a call, and must keep its thread busy meanwhile.
    pub is_control: bool,
    /// It has a rule in the first runs, from which the plan is made.
    pub observe: Observe,
    /// No other run is under way until this one is recorded, so its files are its own.
    pub alone: bool,
    /// In seconds.
    pub timeout: Option<f64>,
    /// Inside a test: the process that made the last run is gone or unfit, so start another.
    pub fresh: bool,
    /// Inside a test: the frameworks' caches must be emptied, so that allocations reach the driver.
    pub empty_caches: bool,
}

/// What a run did. Its default is a run that is still under way at the time limit.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// None at the time limit. A body in a test has status 0 if it returned, and 1 if it threw.
    pub ending: Option<Ending>,
    pub thrown: Thrown,
    pub seconds: f64,
    /// The end of what it printed, for the report.
    pub output: String,
    /// Those that used CUDA.
    pub processes: Vec<Process>,
    /// The injections that stand.
    pub injected: u64,
    /// Files count only if this run has written them.
    pub results: Vec<Part>,
    /// What the user's check said, if it was asked: nothing, or how it failed.
    pub check: Option<Result<(), String>>,
    /// The lines that tell a sanitizer's error reports apart.
    pub sanitizer: Vec<String>,
    /// Inside a test: by how much each gauge has grown in this run.
    pub gauges: BTreeMap<String, i64>,
    /// Why the evidence is not whole, and what to do.
    pub lost: Option<String>,
    /// A process that used CUDA, and had to be stopped after the command had ended.
    pub cut_short: Option<String>,
    /// Inside a test: a scheduler's tasks did the work, on threads that take other turns in each run.
    pub in_tasks: bool,
    /// Inside a test: the process that ran the body has ended.
    pub gone: bool,
    /// In the first runs: what the program is made of, each with something that changes with it.
    pub inputs: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    /// The variable in which a launcher gave its rank, and the value.
    pub rank: Option<(String, String)>,
    /// How it ended, if it did so by itself and that could be seen.
    pub ending: Option<Ending>,
    /// It got the fault.
    pub hit: bool,
    /// It is the command itself.
    pub root: bool,
    pub executor: Option<Executor>,
    /// Inside a test, `live` is what this run has added.
    pub observed: Observed,
    /// Inside a test: the functions and places of which it holds fewer objects than before this
    /// run, and how many fewer.
    pub given_back: Vec<(String, u64, u64)>,
}

/// A cluster's worker process, which is replaced when it ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Executor {
    pub id: String,
    /// It has had no task before this run, so it may still be filling its caches.
    pub is_cold: bool,
}

impl Process {
    pub fn is_cold(&self) -> bool {
        self.executor.as_ref().is_some_and(|it| it.is_cold)
    }
}

impl Evidence {
    pub fn finished(&self) -> bool {
        self.ending == Some(Ending::SUCCESS) && !self.gone
    }

    /// Whether this run has freed what an earlier one was left holding. A test's own gauge cannot
    /// show that: it also falls when the set-up makes a new pool, or when a collector is late.
    pub fn gives_back(&self, leak: &Leak) -> bool {
        let mut sites = self.processes.iter().flat_map(|it| &it.given_back);
        sites.any(|(call, place, objects)| {
            (call, &format!("{place:016x}")) == (&leak.call, &leak.place)
                && *objects >= leak.objects
        })
    }

    /// The gauges that this run has left higher, and by how much.
    pub fn grown(&self) -> impl Iterator<Item = (&String, i64)> {
        let gauges = self.gauges.iter().map(|(name, &growth)| (name, growth));
        gauges.filter(|&(_, growth)| growth > 0)
    }

    pub fn is_on_cluster(&self) -> bool {
        self.processes.iter().any(|it| it.executor.is_some())
    }

    /// The id of an executor that has ended, and how it has.
    pub fn lost_executor(&self) -> Option<(String, Ending)> {
        let lost = |it: &Process| Some((it.executor.as_ref()?.id.clone(), it.ending?));
        self.processes.iter().find_map(lost)
    }

    pub fn exception(&self) -> Option<i32> {
        self.processes.iter().find_map(|p| p.observed.exception)
    }

    /// Whether it met a shortage that we did not inject: of device memory, or of the host's, which
    /// Linux answers with SIGKILL.
    pub fn starved(&self) -> bool {
        let killed = Some(Ending::Signal(libc::SIGKILL as u8));
        let starved =
            |it: &Process| it.observed.shortage || ((it.hit || it.root) && it.ending == killed);
        self.processes.iter().any(starved)
    }

    pub fn loss(&self) -> Option<&String> {
        let observed = || self.processes.iter().find_map(|p| p.observed.lost.as_ref());
        self.lost.as_ref().or_else(observed)
    }
}
