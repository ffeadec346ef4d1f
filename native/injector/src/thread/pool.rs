//! What a pool's functions on one thread, and the driver calls beneath them, tell each other.

use cufaultinj_core::catalogue::{FnId, Group};
use cufaultinj_core::observe::SiteTally;

#[derive(Default)]
pub struct PoolState {
    /// Whether the thread is inside a pool's function.
    pub is_in_call: bool,
    /// How many of the accelerator's host allocations it has begun and not ended.
    pub host_depth: u32,
    /// Whether the pool that it is inside keeps what it gets from the driver.
    pub caches: bool,
    /// For an allocation that is to fail: whether it is of host memory, and its size.
    pub starving: Option<(bool, u64)>,
    /// The allocation under way, if it is to be booked.
    pub allocation: Option<Allocation>,
    /// What the latest `note` function has told of the next allocation.
    pub noted_bytes: u64,
    pub noted_device: Option<u32>,
    pub noted_pool: Option<FnId>,
}

pub struct Allocation {
    pub bytes: u64,
    pub site: Option<&'static SiteTally>,
    pub has_asked_driver: bool,
}

impl PoolState {
    #[inline]
    pub fn is_inside(&self) -> bool {
        self.is_in_call || self.host_depth > 0
    }

    /// Whether every allocation of host memory, or else of device memory, must fail now.
    #[inline]
    pub fn starves(&self, is_host: bool) -> bool {
        self.starving.is_some_and(|(host, _)| host == is_host)
    }

    /// The same for a driver call of this group.
    pub fn starves_driver(&self, group: Option<Group>) -> bool {
        match group {
            Some(Group::Alloc) => self.starves(false),
            Some(Group::HostAlloc) => self.starves(true),
            _ => false,
        }
    }

    /// The driver is asked for an object. Gives whether that is for a pool to keep.
    pub fn asks_driver(&mut self) -> bool {
        if let Some(allocation) = self.allocation.as_mut().filter(|_| self.is_in_call) {
            allocation.has_asked_driver = true;
        }
        self.is_in_call && self.caches
    }
}
