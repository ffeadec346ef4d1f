//! The record of one injection.

use std::fmt;
use std::sync::Arc;

use cufaultinj_stack::Frame;
use serde::{Deserialize, Serialize};

use crate::{Fault, RuleSpec};

/// The Spark task that a thread works for.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub stage: u64,
    /// Version 0.1 did not record it.
    pub stage_attempt: Option<u64>,
    pub partition: u64,
    pub attempt: u64,
    pub id: u64,
}

/// One injection: a line of the events file.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// RFC 3339, in UTC.
    pub time: String,
    pub pid: u32,
    pub thread: String,
    pub rule: String,
    /// The `id` of the rule's counts, which tells apart the settings of one name.
    #[serde(rename = "ruleId")]
    pub rule_id: Option<u64>,
    /// Which of the rule's matches this was, counted from 1.
    pub n: u64,
    /// With `burstAnywhere`: which of its burst this was, counted from 1.
    #[serde(rename = "inBurst")]
    pub in_burst: Option<u64>,
    pub call: String,
    pub fault: Fault,
    #[serialize_always]
    pub code: Option<i32>,
    pub seed: u64,
    pub kernel: Option<String>,
    pub bytes: Option<u64>,
    pub device: Option<u32>,
    pub path: Option<String>,
    /// The name that a program's own pool has given itself.
    pub pool: Option<String>,
    /// The Python and Java frames of the call's place, nearest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<Frame>,
    /// The flipped bits: 8 times the byte's offset in the destination, plus the bit's number.
    pub flipped: Option<Vec<u64>>,
    /// The one that got the rule's `value`, counted from 0 in the order of memory, without gaps.
    pub element: Option<u64>,
    /// Under the command line: which process of the run this was, the same in every run.
    pub process: Option<String>,
    /// The libraries at whose calls processes of the run had joined it before CUDA. A replay must
    /// start at the same, or it would name its processes otherwise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub early: Vec<String>,
    pub executor: Option<String>,
    pub task: Option<Task>,
    pub label: Option<String>,
    /// The config's, like `excluded_gpus`: a replay needs the same machine.
    #[serde(rename = "memoryLimit")]
    pub memory_limit: Option<u64>,
    #[serde(
        rename = "excludedGpus",
        default,
        skip_serializing_if = "Vec::is_empty"
    )]
    pub excluded_gpus: Vec<u32>,
    /// The rule itself, so that the event can be replayed.
    pub spec: Option<Arc<RuleSpec>>,
    /// This line takes back the same line before it: the fault did not take effect.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retracted: bool,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "injected {}", self.fault)?;
        if let Some(code) = self.code {
            write!(f, " {code}")?;
        }
        write!(
            f,
            " into {} (rule {:?}, match {}",
            self.call, self.rule, self.n
        )?;
        if let Some(executor) = &self.executor {
            write!(f, ", executor {executor}")?;
        }
        f.write_str(")")
    }
}
