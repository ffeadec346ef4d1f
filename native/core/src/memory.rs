//! The accounts of `memoryLimit`: the live bytes on each device.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::Serialize;

/// More than a process can see.
const MAX_DEVICES: usize = 256;

/// The limit and its use, for `status`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Usage {
    pub limit: u64,
    /// Live bytes, over all devices.
    pub used: u64,
    /// How many allocations were failed.
    pub refused: u64,
}

/// Bytes are reserved before the driver allocates them, so the limit is exact under threads.
pub struct Ledger {
    limit: AtomicU64,
    refused: AtomicU64,
    used: [AtomicU64; MAX_DEVICES],
}

impl Default for Ledger {
    fn default() -> Self {
        Self {
            limit: AtomicU64::new(0),
            refused: AtomicU64::new(0),
            used: [const { AtomicU64::new(0) }; MAX_DEVICES],
        }
    }
}

impl Ledger {
    pub(crate) fn set_limit(&self, limit: u64) {
        self.limit.store(limit, Relaxed);
    }

    fn used(&self, device: u32) -> &AtomicU64 {
        &self.used[device as usize % MAX_DEVICES]
    }

    pub fn usage(&self) -> Usage {
        Usage {
            limit: self.limit.load(Relaxed),
            used: self.used.iter().map(|used| used.load(Relaxed)).sum(),
            refused: self.refused.load(Relaxed),
        }
    }

    /// The free and the total bytes that `device` seems to have, or one that CUDA does not show.
    pub fn info(&self, device: impl Into<Option<u32>>) -> (u64, u64) {
        let limit = self.limit.load(Relaxed);
        let used = device.into().map_or(0, |it| self.used(it).load(Relaxed));
        (limit.saturating_sub(used), limit)
    }

    /// Takes the bytes, unless that would pass the limit.
    pub(crate) fn reserve(&self, device: u32, bytes: u64) -> bool {
        let limit = self.limit.load(Relaxed);
        let take = |used: u64| used.checked_add(bytes).filter(|&after| after <= limit);
        let taken = self.used(device).fetch_update(Relaxed, Relaxed, take);
        taken
            .inspect_err(|_| _ = self.refused.fetch_add(1, Relaxed))
            .is_ok()
    }

    pub(crate) fn give_back(&self, device: u32, bytes: u64) {
        self.used(device).fetch_sub(bytes, Relaxed);
    }
}
