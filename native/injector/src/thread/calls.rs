//! What a thread's runtime call and the driver calls beneath it tell each other.

use std::any::Any;

use cufaultinj_core::Shot;
use cufaultinj_core::catalogue::FnId;

use super::pool::PoolState;
use crate::last_error::LastErrors;

#[derive(Default)]
pub struct Calls {
    /// The runtime call under way, if it is watched.
    pub runtime: Option<RuntimeCall>,
    /// Its fault, and what keeps its exit from being lost.
    pub runtime_hit: Option<(Hit, Box<dyn Any>)>,
    pub last_errors: LastErrors,
    /// A code that was returned past the runtime, which has therefore not set its last error.
    pub unrecorded: Option<i32>,
    pub pool: PoolState,
}

pub struct RuntimeCall {
    pub function: FnId,
    /// Of the plan at its entry. Its exit is lost if its callback has been off since.
    pub generation: u64,
    pub undecided: bool,
    /// It asks for the last error, which an earlier run may have left.
    pub amended: bool,
    /// It asks for the last error while this one is sticky.
    pub asks_under: Option<i32>,
    pub faulted: bool,
    /// The code with which a rule has failed its driver call.
    pub failed: Option<i32>,
}

impl RuntimeCall {
    #[inline]
    pub fn is_done_by(&self, driver_call: FnId) -> bool {
        let group = self.function.info().group;
        group.is_some() && group == driver_call.info().group
    }
}

/// What is left to do of a call's fault.
#[derive(Default)]
pub struct Hit {
    pub shot: Option<Shot>,
    /// What the call is to return.
    pub code: Option<i32>,
}

impl Hit {
    #[inline]
    pub fn is_due(&self) -> bool {
        self.shot.is_some() || self.code.is_some()
    }

    /// Whether the call is to return an error of ours.
    pub fn fails(&self) -> bool {
        self.code.is_some() || self.shot.as_ref().is_some_and(|shot| shot.code().is_some())
    }
}
