//! The books of `memoryLimit`: the live bytes on each device.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasherDefault;
use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::engine::lock;
use crate::hash::AddressHasher;

/// More than a process can see.
const MAX_DEVICES: usize = 256;

/// Bytes that count against a device's limit.
#[derive(Debug, Clone, Copy)]
pub struct Charge {
    pub bytes: u64,
    pub device: u32,
}

/// A live allocation. One that is not stream-ordered dies with its context.
#[derive(Debug, Clone, Copy)]
pub struct Allocation {
    pub charge: Charge,
    pub context: Option<NonZeroUsize>,
}

/// The limit and its use, for `status`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Usage {
    pub limit: u64,
    /// Live bytes, over all devices.
    pub used: u64,
    /// How many allocations were failed.
    pub refused: u64,
}

/// Physical memory lives until its last handle is released and its last mapping is gone.
struct Physical {
    charge: Charge,
    handle: u64,
    handles: u32,
    mappings: u32,
}

#[derive(Default)]
struct Books {
    allocations: HashMap<u64, Allocation, BuildHasherDefault<AddressHasher>>,
    /// Keyed by a serial number, since the driver may reuse a released handle.
    physical: FxHashMap<u64, Physical>,
    serial: u64,
    by_handle: FxHashMap<u64, u64>,
    by_address: BTreeMap<u64, u64>,
}

impl Books {
    /// Gives the charge if the change ends the memory's life.
    fn change_physical(
        &mut self,
        serial: u64,
        change: impl FnOnce(&mut Physical),
    ) -> Option<Charge> {
        let memory = self.physical.get_mut(&serial)?;
        change(memory);
        if memory.handles > 0 {
            return None;
        }
        let (charge, handle, mappings) = (memory.charge, memory.handle, memory.mappings);
        if self.by_handle.get(&handle) == Some(&serial) {
            self.by_handle.remove(&handle);
        }
        (mappings == 0).then(|| {
            self.physical.remove(&serial);
            charge
        })
    }
}

/// Bytes are reserved before the driver allocates them, so the limit is exact under threads.
pub struct Ledger {
    limit: AtomicU64,
    refused: AtomicU64,
    used: [AtomicU64; MAX_DEVICES],
    books: Mutex<Books>,
}

impl Default for Ledger {
    fn default() -> Self {
        Self {
            limit: AtomicU64::new(0),
            refused: AtomicU64::new(0),
            used: [const { AtomicU64::new(0) }; MAX_DEVICES],
            books: Mutex::default(),
        }
    }
}

impl Ledger {
    pub(crate) fn set_limit(&self, limit: u64) {
        self.limit.store(limit, Relaxed);
    }

    /// Holds the lock, for `fork`.
    pub fn freeze(&self) -> impl Sized {
        lock(&self.books)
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

    /// The free and the total bytes that `device` seems to have.
    pub fn info(&self, device: u32) -> (u64, u64) {
        let limit = self.limit.load(Relaxed);
        (limit.saturating_sub(self.used(device).load(Relaxed)), limit)
    }

    /// Takes the bytes, unless that would pass the limit.
    pub fn reserve(&self, charge: Charge) -> bool {
        let limit = self.limit.load(Relaxed);
        let take = |used: u64| {
            used.checked_add(charge.bytes)
                .filter(|&after| after <= limit)
        };
        let taken = self
            .used(charge.device)
            .fetch_update(Relaxed, Relaxed, take);
        taken
            .inspect_err(|_| _ = self.refused.fetch_add(1, Relaxed))
            .is_ok()
    }

    /// Returns reserved bytes.
    pub fn give_back(&self, charge: Charge) {
        self.used(charge.device).fetch_sub(charge.bytes, Relaxed);
    }

    /// Books reserved bytes under their address.
    pub fn allocated(&self, address: u64, allocation: Allocation) {
        let mut books = lock(&self.books);
        if let Some(gone) = books.allocations.insert(address, allocation) {
            self.give_back(gone.charge);
        }
    }

    /// Takes an allocation off its address before the driver can hand that out again. Its bytes
    /// stay reserved.
    pub fn take(&self, address: u64) -> Option<Allocation> {
        lock(&self.books).allocations.remove(&address)
    }

    /// Gives back every allocation that died with its context.
    pub fn drop_contexts(&self, died: impl Fn(usize, u32) -> bool) {
        let mut books = lock(&self.books);
        let dead =
            |_: &u64, a: &mut Allocation| a.context.is_some_and(|c| died(c.get(), a.charge.device));
        let gone: Vec<_> = books.allocations.extract_if(dead).collect();
        gone.into_iter()
            .for_each(|(_, allocation)| self.give_back(allocation.charge));
    }

    /// Books reserved bytes of physical memory under their handle.
    pub fn created(&self, handle: u64, charge: Charge) {
        let mut books = lock(&self.books);
        books.serial += 1;
        let serial = books.serial;
        books.physical.insert(
            serial,
            Physical {
                charge,
                handle,
                handles: 1,
                mappings: 0,
            },
        );
        books.by_handle.insert(handle, serial);
    }

    /// Which physical memory a handle stands for now.
    pub fn physical(&self, handle: u64) -> Option<u64> {
        lock(&self.books).by_handle.get(&handle).copied()
    }

    /// Books another reference to the memory mapped at `address`. The driver gives the handle that
    /// it was mapped with, even if that has been released since.
    pub fn retained(&self, address: u64, handle: u64) {
        let books = &mut *lock(&self.books);
        if let Some((_, &serial)) = books.by_address.range(..=address).next_back()
            && let Some(memory) = books.physical.get_mut(&serial)
            && memory.handle == handle
        {
            memory.handles += 1;
            books.by_handle.insert(handle, serial);
        }
    }

    pub fn released(&self, physical: u64) {
        let release = |memory: &mut Physical| memory.handles = memory.handles.saturating_sub(1);
        if let Some(charge) = lock(&self.books).change_physical(physical, release) {
            self.give_back(charge);
        }
    }

    pub fn mapped(&self, address: u64, physical: u64) {
        let mut books = lock(&self.books);
        books.change_physical(physical, |memory| memory.mappings += 1);
        books.by_address.insert(address, physical);
    }

    /// Takes the mappings in a range off their addresses, as `take` does for an allocation.
    pub fn take_mappings(&self, address: u64, bytes: u64) -> Vec<(u64, u64)> {
        let range = address..address.saturating_add(bytes);
        lock(&self.books)
            .by_address
            .extract_if(range, |_, _| true)
            .collect()
    }

    /// Ends taken mappings, or puts them back if the driver did not unmap them.
    pub fn settle_mappings(&self, mappings: Vec<(u64, u64)>, unmapped: bool) {
        let mut books = lock(&self.books);
        for (address, physical) in mappings {
            if !unmapped {
                books.by_address.insert(address, physical);
            } else if let Some(charge) = books.change_physical(physical, |m| m.mappings -= 1) {
                self.give_back(charge);
            }
        }
    }
}
