//! A rule as users write it. These types are also the canonical form and the JSON Schema.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pattern::{Pattern, one_or_many};
use super::schema::Patterns;
use super::{Size, reader};
use crate::Error;
use crate::catalogue::codes::Code;

/// A year: the most for `millis` and `afterMillis`.
pub const MAX_MILLIS: u64 = 365 * 24 * 3_600_000;
/// The most bits that one `corrupt` flips.
pub const MAX_BITS: u64 = 1024;

/// What happens to a call that is hit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Fault {
    /// This one call has no effect and returns `code`.
    #[default]
    Error,
    /// A real GPU exception, 719. The context is dead afterwards.
    Trap,
    /// A real device-side assert, 710. The context is dead afterwards.
    Assert,
    /// A real illegal address, 700. The context is dead afterwards.
    IllegalAddress,
    /// A real misaligned address, 716. The context is dead afterwards.
    MisalignedAddress,
    /// Every call that needs the device returns `code` until the rule is removed. On NCCL, one
    /// communicator reports it until it is aborted.
    Sticky,
    /// The calling thread waits.
    Delay,
    /// The call's stream waits; the caller goes on.
    Stall,
    /// A copy, transfer, product or collective succeeds with `bits` flipped in its destination,
    /// or with a `value` there.
    Corrupt,
    /// A cuFile transfer moves only `bytes`.
    Short,
    /// The process gets SIGKILL.
    Kill,
}

impl Fault {
    /// The code that CUDA reports, if this is a real GPU exception.
    pub fn exception_code(self) -> Option<i32> {
        match self {
            Self::Trap => Some(719),
            Self::Assert => Some(710),
            Self::IllegalAddress => Some(700),
            Self::MisalignedAddress => Some(716),
            _ => None,
        }
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What `corrupt` puts into one element.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Planted {
    Nan,
}

/// Whether the fault comes before the real call or after it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum When {
    #[default]
    Before,
    After,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Which calls to hit, with what, and when.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(rename = "Rule")]
pub struct RuleSpec {
    /// Names the rule in counts and events. Setting a name again replaces that rule.
    pub name: Option<String>,
    /// A function, a glob, a group, or a list of these.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Patterns")]
    pub call: Vec<Pattern>,
    /// Calls to leave alone, in the same forms as `call`.
    #[serde(
        default,
        deserialize_with = "one_or_many",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(with = "Patterns")]
    pub except: Vec<Pattern>,

    /// Default: `error`; but `sticky` if there is no `code` and each call's default error is fatal.
    #[serde(default)]
    pub fault: Fault,
    /// For `error` and `sticky`: a name, or a number of the call's library. Default: the call's most plausible error.
    pub code: Option<Code>,
    /// For `delay` and `stall`: how long to wait. Default, and at most: until the rule is removed.
    #[schemars(range(min = 1, max = MAX_MILLIS))]
    pub millis: Option<u64>,
    /// For `corrupt`: how many bits to flip. Default: 1.
    #[schemars(range(min = 1, max = MAX_BITS))]
    pub bits: Option<u64>,
    /// For `corrupt`, in place of `bits`: what one element of a product or collective becomes.
    pub value: Option<Planted>,
    /// For `short`: how much the transfer moves. Default: half.
    pub bytes: Option<Size>,

    /// The share of matches that fire. Default: 100. 0 switches the rule off.
    #[schemars(range(min = 0, max = 100))]
    pub percent: Option<f64>,
    /// Let this many matches pass first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip: u64,
    /// Then take every nth.
    #[schemars(range(min = 1))]
    pub every: Option<u64>,
    /// Fire on exactly these matches, counted from 1.
    pub matches: Option<Vec<u64>>,
    /// Once the rule fires, that thread's next matches fire too, this many in all.
    #[schemars(range(min = 1))]
    pub burst: Option<u64>,
    /// Within a burst, any call of the same group on that thread fires, whatever the filters say.
    #[serde(default, skip_serializing_if = "is_default")]
    pub burst_anywhere: bool,
    /// The most injections. Default: no limit, or 1 for a real GPU exception.
    #[schemars(range(min = 1))]
    pub times: Option<u64>,
    /// Fire no sooner than this long after the rule was set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub after_millis: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub when: When,
    /// It is no failure if this rule never fires.
    pub may_not_fire: Option<bool>,

    /// A glob on the kernel's demangled name.
    pub kernel: Option<String>,
    /// Only calls of at least this size.
    pub min_bytes: Option<Size>,
    /// Only calls of at most this size.
    pub max_bytes: Option<Size>,
    /// Only calls made while this device is current.
    pub device: Option<u32>,
    /// A glob on the thread's name.
    pub thread: Option<String>,
    /// Only the thread with this Linux id.
    pub thread_id: Option<u32>,
    /// Only calls inside a graph capture, or only those outside one.
    pub capturing: Option<bool>,
    /// A glob on a library, a function or a Java line in the stack.
    pub caller: Option<String>,
    /// Only the stack with this hash, as a sweep prints it.
    pub place: Option<String>,
    /// Only in a process whose environment has these values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Only in the process with this rank, as torchrun, MPI or Slurm gives it.
    pub rank: Option<u32>,
    /// A glob on the file of a cuFile handle.
    pub path: Option<String>,

    /// Spark: only on the executor with this id.
    pub executor: Option<String>,
    /// Spark: only in tasks of this stage.
    pub stage: Option<u64>,
    /// Spark: only in this attempt of a stage, counted from 0. Default: any, but 0 with `attempt`.
    pub stage_attempt: Option<u64>,
    /// Spark: only in tasks for this partition.
    pub partition: Option<u64>,
    /// Spark: only in this attempt of a task, counted from 0.
    pub attempt: Option<u64>,
    /// Spark: `times` is each executor's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub per_executor: bool,
    /// Spark: in force while an executor starts, not only from its first task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub during_startup: bool,
}

impl RuleSpec {
    /// Reads and checks one rule.
    pub fn parse(text: &str) -> Result<Self, Error> {
        reader::read(text, "rule").map(|Checked(rule)| rule)
    }

    /// Whether it is a failure if this rule never fires.
    pub fn must_fire(&self) -> bool {
        !self.may_not_fire.unwrap_or(self.percent == Some(0.0))
    }

    /// Why the rule does not apply to this process, if it does not.
    pub(crate) fn why_not_here(&self) -> Option<&'static str> {
        let is_set =
            |(key, value): (_, &String)| std::env::var_os(key).is_some_and(|it| it == **value);
        match (self.rank, crate::rank::own()) {
            (Some(_), None) => Some(": it has a \"rank\", and no launcher gave the process one"),
            (Some(rank), Some((_, own))) if rank != own => {
                Some(": its \"rank\" is not the process's")
            }
            _ if !self.env.iter().all(is_set) => Some(": its \"env\" does not match this process"),
            _ => None,
        }
    }

    /// How long a `delay` or `stall` lasts, if its rule stays.
    pub fn length(&self) -> Option<Duration> {
        self.millis.map(Duration::from_millis)
    }

    /// The name for a rule that has none; `#` sets the made-up part apart.
    pub(crate) fn made_up_name(&self, suffix: impl std::fmt::Display) -> String {
        format!("{}#{suffix}", self.call.first().map_or("", Pattern::as_str))
    }

    /// Gives each meaning one spelling.
    pub(crate) fn canonical(mut self) -> Self {
        self.code = self.meant_code();
        for count in [&mut self.every, &mut self.burst] {
            count.take_if(|count| *count == 1);
        }
        self.burst_anywhere &= self.burst.is_some();
        self.percent.take_if(|percent| *percent == 100.0);
        if self.percent != Some(0.0) {
            self.may_not_fire.take_if(|may| !*may);
        }
        if self.fault == Fault::Corrupt && self.value.is_none() {
            self.bits.get_or_insert(1);
        }
        if self.fault.exception_code().is_some() && self.matches.is_none() {
            self.times.get_or_insert(1);
        }
        if let Some(matches) = &mut self.matches {
            matches.sort_unstable();
            matches.dedup();
        }
        self
    }
}

/// A rule that is checked as it is read, so that a refusal has the rule's position.
#[derive(Deserialize)]
#[serde(try_from = "(RuleSpec, Given)")]
pub(super) struct Checked(pub RuleSpec);

/// What a rule's text says, where leaving a key out is not the same as giving its default.
#[derive(Deserialize)]
pub(super) struct Given {
    fault: Option<Fault>,
}

impl TryFrom<(RuleSpec, Given)> for Checked {
    type Error = String;

    fn try_from((mut rule, given): (RuleSpec, Given)) -> Result<Self, String> {
        let calls = rule.check()?;
        let mut defaults = calls.iter().map(|id| id.info().default_code());
        // No GPU gives a fatal error just once.
        if given.fault.is_none()
            && rule.code.is_none()
            && let Some(code) = defaults.next().filter(|code| code.is_fatal())
            && defaults.all(Code::is_fatal)
        {
            (rule.fault, rule.code) = (Fault::Sticky, Some(code));
        }
        Ok(Self(rule.canonical()))
    }
}
