//! One allocation from a pool as the engine sees it, and the decision on it.

use std::ffi::CStr;

use cufaultinj_core::catalogue::FnId;
use cufaultinj_core::engine::{Lane, Thread};
use cufaultinj_core::observe::SiteTally;
use cufaultinj_core::{Call, Fault, Shot};

use crate::driver::{Handle, driver};
use crate::thread::{Facts, NoCancel};
use crate::{faults, observe};

pub struct PoolCall<'a> {
    pub pool: FnId,
    pub bytes: u64,
    /// The device and the stream, if the pool's function has them among its arguments.
    pub device: Option<u32>,
    pub stream: Option<Handle>,
    /// The name that a program's own pool has given.
    pub name: Option<&'a CStr>,
    pub facts: &'a Facts,
}

impl PoolCall<'_> {
    /// Counts the call, and gives `site` its site if it is observed. If a rule wants it to fail,
    /// this gives that rule's shot, which is not committed yet. Other faults are carried out here.
    #[inline(always)]
    pub fn decide(&self, lane: &mut Lane, site: &mut Option<&'static SiteTally>) -> Option<Shot> {
        if lane.refresh().slot(self.pool).observed && lane.observes(self, None) {
            *site = observe::count(self);
        }
        let shot = lane.decide(self, None, true)?;
        if shot.spec().fault == Fault::Error {
            return Some(shot);
        }
        let _whole = NoCancel::begin();
        faults::strike_on_host(shot, self);
        None
    }

    /// Gives whether the allocation must now fail.
    pub fn commit(&self, shot: &mut Shot) -> bool {
        let _whole = NoCancel::begin();
        shot.commit(self)
    }
}

impl Call for PoolCall<'_> {
    #[inline]
    fn function(&self) -> FnId {
        self.pool
    }

    fn thread(&self) -> &impl Thread {
        self.facts
    }

    #[inline]
    fn bytes(&self) -> Option<u64> {
        Some(self.bytes)
    }

    fn device(&self) -> Option<u32> {
        // A thread that has no context yet will get the runtime's default device.
        self.device
            .or_else(|| Some(driver().ok()?.device().unwrap_or(0)))
    }

    fn capturing(&self) -> bool {
        (self.stream).is_some_and(|stream| driver().is_ok_and(|it| it.is_capturing(stream)))
    }

    fn pool(&self) -> Option<String> {
        Some(self.name?.to_string_lossy().into_owned())
    }
}
