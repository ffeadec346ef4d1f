//! One set of rules and counts for a whole Spark application.
//!
//! The driver's engine keeps the rules, budgets, counts and events. An executor's engine copies
//! the rules, and asks before each injection. The plugin only carries their messages.

mod claims;
mod driver;
mod executor;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(super) use self::claims::Claims;
pub use self::claims::Ticket;
use super::rule::Rule;
use super::tally::Origin;
use super::{Engine, lock};
use crate::catalogue::Group;
use crate::config::LogLevel;
use crate::{Error, Event, RuleSpec};

/// What this process is to Spark.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Role {
    /// There is no plugin.
    #[default]
    Standalone,
    /// There is no SparkContext, and one that runs locally will get the plugin.
    Awaiting,
    /// Driver and executor in one, as under `local[n]`.
    Local,
    /// A cluster's driver, which arms nothing.
    Driver,
    /// A driver between two SparkContexts. It arms if it can.
    Idle,
    /// The executor with this id.
    Executor(String),
}

impl Role {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Standalone | Self::Awaiting => "standalone",
            Self::Local => "local",
            Self::Driver => "driver",
            Self::Idle => "idle",
            Self::Executor(_) => "executor",
        }
    }

    pub(super) fn executor(&self) -> Option<&str> {
        match self {
            Self::Local => Some("driver"),
            Self::Executor(id) => Some(id),
            _ => None,
        }
    }
}

/// What an application's other plugins mean for rules.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OtherPlugins {
    /// One of them starts before ours.
    pub start_earlier: bool,
    /// One of them allocates device memory only as it starts: why, and what to do about it.
    pub fixed_pool: Option<String>,
    /// One of them moves its objects to the host when an allocation fails.
    pub spills: bool,
}

#[derive(Default)]
pub(super) struct State {
    /// Moves on whenever executors have something new to learn.
    pub version: u64,
    others: OtherPlugins,
    /// An executor's reason for not arming, until a count read has thrown it.
    pub failure: Option<String>,
    /// The allocations that the memory limit has refused, as far as the driver has been told.
    pub refused: u64,
    last_hit: Option<String>,
    /// Removed rules whose last matches the driver has not been told of.
    unreported: Vec<Arc<Rule>>,
}

impl State {
    /// Refuses a rule that cannot work in this role.
    pub fn admit(&self, rule: &Rule, role: &Role) -> Result<(), Error> {
        let spec = &rule.spec;
        let problem = match (role, spec.spark_key()) {
            _ if matches!(rule.origin, Origin::Driver(_)) => return Ok(()),
            (Role::Standalone, Some(key)) => format!(
                "{key:?} needs Spark's plugin: add io.cufaultinj.plugin.FaultInjectorPlugin to \
                 spark.plugins, and start the SparkContext before setting the rule"
            ),
            (Role::Local | Role::Driver, _) if spec.during_startup && self.others.start_earlier => {
                "\"duringStartup\" needs FaultInjectorPlugin to come first in spark.plugins".into()
            }
            (Role::Local, _) if spec.executor.as_ref().is_some_and(|id| id != "driver") => {
                "under local[n] the only \"executor\" is \"driver\"".into()
            }
            (Role::Driver, _) if spec.thread_id.is_some() => {
                "a thread of the driver never runs on an executor; match threads by name".into()
            }
            _ => match &self.others.fixed_pool {
                Some(advice) if needs_later_allocations(rule) => format!(
                    "{advice}; or name @poolAlloc; or give the rule \"duringStartup\", or \
                     \"mayNotFire\" if other code allocates"
                ),
                _ => return Ok(()),
            },
        };
        Err(Error::State(format!("rule {:?}: {problem}", rule.name())))
    }

    pub fn retire(&mut self, rule: &Arc<Rule>) {
        if matches!(rule.origin, Origin::Driver(_)) {
            self.unreported.push(Arc::clone(rule));
        }
    }
}

fn needs_later_allocations(rule: &Rule) -> bool {
    let mut calls = rule.reach.calls.iter();
    rule.spec.must_fire()
        && !rule.spec.during_startup
        && calls.all(|id| id.info().group == Some(Group::Alloc))
}

/// Driver to executor: the settings.
#[derive(Serialize, Deserialize)]
struct Snapshot {
    rules: Vec<SharedRule>,
    seed: u64,
    label: Option<String>,
    log_level: LogLevel,
    memory_limit: Option<u64>,
    excluded_gpus: Vec<u32>,
    /// A sweep is observing.
    observed: bool,
}

#[derive(Serialize, Deserialize)]
struct SharedRule {
    id: u64,
    spec: Arc<RuleSpec>,
    spent: bool,
}

/// Executor to driver: may this injection happen?
#[derive(Serialize, Deserialize)]
struct Claim {
    id: u64,
    event: Event,
}

/// Driver to executor.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Answer {
    granted: bool,
    /// There is no use in asking again.
    spent: bool,
}

/// Executor to driver: what has changed since the last report.
#[derive(Serialize, Deserialize)]
struct Report {
    changes: Vec<Change>,
    /// By the memory limit.
    refused: u64,
}

/// What has changed for one rule.
#[derive(Default, Serialize, Deserialize)]
struct Change {
    name: String,
    id: u64,
    matched: u64,
    /// An injection that was granted and did not happen.
    refund: Option<Box<Event>>,
    /// A call went on without its fault, for want of the driver's answer: why.
    missed: Option<String>,
}

pub fn encode(message: &impl Serialize) -> String {
    serde_json::to_string(message).expect("messages have only string keys")
}

pub fn decode<T: serde::de::DeserializeOwned>(message: &str) -> Result<T, Error> {
    serde_json::from_str(message).map_err(|error| {
        Error::State(format!(
            "cannot read a message of the plugin ({error}); use one version of cufaultinj on the \
             driver and the executors"
        ))
    })
}

impl Engine {
    /// Changes the role, and keeps rules and counts.
    ///
    /// A rule that cannot work in the new role does not stop Spark from starting: it fails the
    /// next count read.
    pub fn set_role(&self, role: Role, others: OtherPlugins) -> Result<(), Error> {
        self.update(|settings, state| {
            state.cluster.others = others;
            if let Some(error) = settings
                .rules
                .iter()
                .find_map(|r| state.cluster.admit(r, &role).err())
            {
                log::error!("{error}");
                state.cluster.failure = Some(error.to_string());
            }
            settings.held_below = match role {
                Role::Local => state.last_id + 1,
                Role::Executor(_) => u64::MAX,
                _ => 0,
            };
            settings.role = role;
            Ok(())
        })
    }

    /// The id of the executor that this process is, if it is one.
    pub fn executor(&self) -> Option<String> {
        self.plan().settings.role.executor().map(str::to_owned)
    }

    /// Whether faults act in a cluster's executors, and not here.
    pub fn drives_cluster(&self) -> bool {
        self.plan().settings.role == Role::Driver
    }

    /// Whether a failed allocation may free objects that the program has leaked.
    pub fn spills(&self) -> bool {
        lock(&self.state).cluster.others.spills
    }

    /// Start-up is over: arms the rules that were waiting for that.
    pub fn release_held(&self) -> Result<(), Error> {
        if self.plan.load().settings.held_below == 0 {
            return Ok(());
        }
        self.update(|settings, _| {
            settings.held_below = 0;
            Ok(())
        })
    }
}
