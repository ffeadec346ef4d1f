//! What is observed of a process: its calls by place, and the objects that each place holds.

pub mod file;
mod tally;

use cufaultinj_stack::Frame;
use serde::{Deserialize, Serialize};

pub use self::tally::{SiteTally, Troubles};
use crate::RuleSpec;

/// The most sites that one process records.
pub const MAX_SITES: usize = 1 << 18;

/// What to observe.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Observe {
    /// Count the calls that this rule would match, whatever its triggers. It never fires.
    pub rule: Option<RuleSpec>,
    /// Count every call of these functions, globs and groups, also one made inside another.
    pub traced: Vec<String>,
    /// Tell calls of one function apart by their stack, not by their kernel.
    pub by_stack: bool,
    /// Keep account of live objects, and watch for failures that we did not inject.
    pub inventory: bool,
}

/// A site: the calls of one function from one place.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Seen {
    pub call: String,
    pub kernel: Option<String>,
    pub place: u64,
    /// Empty unless the reader has asked for it.
    pub stack: Vec<Frame>,
    /// When it was first reached, in seconds since 1970; 0 if it only holds earlier objects.
    pub time: f64,
    /// The calls that were counted; 0 for a site that has only made objects.
    pub calls: u64,
    /// The objects that were made here and not given back.
    pub live: u64,
    pub live_bytes: u64,
}

/// What was observed of one process.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Observed {
    /// In the order in which the process first reached them.
    pub sites: Vec<Seen>,
    /// The code of the first GPU exception that we did not cause.
    pub exception: Option<i32>,
    /// Whether memory really ran out.
    pub shortage: bool,
    /// Whether it has reset a device or destroyed a context, and has made no object since.
    #[serde(default)]
    pub ends_with_reset: bool,
    /// How many allocations the pools have served without asking the driver.
    #[serde(default)]
    pub served: u64,
    /// The names of the pools that are loaded and cannot be hooked.
    #[serde(default)]
    pub out_of_reach: Vec<String>,
    /// Why this record is not whole.
    pub lost: Option<String>,
}
