//! The books of live objects, for `memoryLimit` and for finding leaks.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use crate::catalogue::Kind;
use crate::lock::lock;
use crate::memory::Ledger;
use crate::observe::SiteTally;

/// An object's kind, and its handle or address.
pub type Key = (Kind, u64);

/// Something that the program must give back. Dropping it ends all that it counts towards.
pub struct Object {
    bytes: u64,
    device: u32,
    /// The context that it dies with.
    context: Option<NonZeroUsize>,
    ledger: Option<Arc<Ledger>>,
    site: Option<&'static SiteTally>,
}

impl Object {
    /// With a `context` of 0, it outlives them all.
    pub fn new(bytes: u64, device: u32, context: usize) -> Self {
        Self {
            bytes,
            device,
            context: NonZeroUsize::new(context),
            ledger: None,
            site: None,
        }
    }

    /// Counts it against the limit, unless that would pass the limit.
    pub fn charge(&mut self, ledger: &Arc<Ledger>) -> bool {
        self.ledger = (ledger.reserve(self.device, self.bytes)).then(|| Arc::clone(ledger));
        self.ledger.is_some()
    }

    /// Counts it as live at the site that made it.
    pub fn hold(&mut self, site: &'static SiteTally) {
        site.hold(self.bytes);
        self.site = Some(site);
    }

    /// It stays live at its site when it ends, since the program itself never gave it back.
    pub fn abandon(&mut self) {
        self.site = None;
    }

    /// It lives on, but through no fault of the program's.
    pub fn excuse(&mut self) {
        if let Some(site) = self.site.take() {
            site.let_go(self.bytes);
        }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        self.excuse();
        if let Some(ledger) = &self.ledger {
            ledger.give_back(self.device, self.bytes);
        }
    }
}

/// How a call that gives objects back has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Release {
    Done,
    /// The program was wrong to ask.
    Refused,
    /// We failed the call, or the context is dead.
    Thwarted,
}

/// Physical memory lives until its last handle is released and its last mapping is gone.
struct Physical {
    object: Object,
    handle: u64,
    handles: u32,
    mappings: u32,
}

#[derive(Default)]
struct Books {
    objects: FxHashMap<Key, Object>,
    /// Keyed by a serial number, since the driver may reuse a released handle.
    physical: FxHashMap<u64, Physical>,
    serial: u64,
    by_handle: FxHashMap<u64, u64>,
    by_address: BTreeMap<u64, u64>,
    lost_with_contexts: u64,
    /// The objects that have ended with their contexts since the last one was made, each with
    /// whether a reset has ended it. If the program ends now, it has never given them back.
    ended: Vec<(Object, bool)>,
}

impl Books {
    /// Settles the end of a handle or of a mapping, whichever `count` picks.
    fn release(&mut self, serial: u64, how: Release, count: fn(&mut Physical) -> &mut u32) {
        let Entry::Occupied(mut entry) = self.physical.entry(serial) else {
            return;
        };
        let memory = entry.get_mut();
        match how {
            Release::Done => *count(memory) = count(memory).saturating_sub(1),
            Release::Refused => {}
            Release::Thwarted => memory.object.excuse(),
        }
        if memory.handles == 0 && self.by_handle.get(&memory.handle) == Some(&serial) {
            self.by_handle.remove(&memory.handle);
        }
        if memory.handles == 0 && memory.mappings == 0 {
            entry.remove();
        }
    }
}

/// Once a call has freed a handle or an address, another thread may get it before that call has
/// ended. So an object is taken from the books at the call's entry, and settled at its exit.
#[derive(Default)]
pub struct Inventory(Mutex<Books>);

impl Inventory {
    /// Holds the lock, for `fork`.
    pub fn freeze(&self) -> impl Sized {
        lock(&self.0)
    }

    pub fn add(&self, key: Key, object: Object) {
        let books = &mut *lock(&self.0);
        books.ended.clear();
        books.objects.insert(key, object);
    }

    pub fn take(&self, key: Key) -> Option<Object> {
        lock(&self.0).objects.remove(&key)
    }

    /// Ends a taken object, or puts it back.
    pub fn settle(&self, key: Key, mut object: Object, how: Release) {
        if how == Release::Thwarted {
            object.excuse();
        }
        if how != Release::Done {
            self.add(key, object);
        }
    }

    /// Settles the objects of the contexts that `ends` picks, by their handle and their device.
    /// They stay live at their sites until the program goes on to make another object, or resets
    /// their device a second time.
    pub fn end_contexts(&self, ends: impl Fn(usize, u32) -> bool, how: Release, is_reset: bool) {
        let books = &mut *lock(&self.0);
        let ends = |it: &Object| (it.context).is_some_and(|context| ends(context.get(), it.device));
        if how == Release::Thwarted {
            let objects = books.objects.values_mut();
            objects.filter(|it| ends(it)).for_each(Object::excuse);
        } else if how == Release::Done {
            (books.ended).retain(|(object, was_reset)| !(is_reset && *was_reset && ends(object)));
            for (_, mut object) in books.objects.extract_if(|_, object| ends(object)) {
                let site = object.site.take();
                let ended = Object {
                    ledger: None,
                    site,
                    ..object
                };
                books.ended.push((ended, is_reset));
                books.lost_with_contexts += 1;
            }
        }
    }

    /// How many objects have ended with their contexts, and were never freed.
    pub fn lost_with_contexts(&self) -> u64 {
        lock(&self.0).lost_with_contexts
    }

    /// Leaves nothing live at any site, and keeps only what the limit needs.
    pub(crate) fn forget_sites(&self) {
        let books = &mut *lock(&self.0);
        books.ended.clear();
        books.objects.retain(|_, object| object.ledger.is_some());
        let physical = books.physical.values_mut().map(|memory| &mut memory.object);
        (books.objects.values_mut().chain(physical)).for_each(Object::excuse);
    }

    pub fn add_physical(&self, handle: u64, object: Object) {
        let books = &mut *lock(&self.0);
        books.serial += 1;
        let memory = Physical {
            object,
            handle,
            handles: 1,
            mappings: 0,
        };
        books.physical.insert(books.serial, memory);
        books.by_handle.insert(handle, books.serial);
    }

    /// Which physical memory a handle stands for now.
    pub fn physical(&self, handle: u64) -> Option<u64> {
        lock(&self.0).by_handle.get(&handle).copied()
    }

    /// Books another reference to the memory mapped at `address`. The driver gives the handle that
    /// it was mapped with, even if that has been released since.
    pub fn retained(&self, address: u64, handle: u64) {
        let books = &mut *lock(&self.0);
        if let Some((_, &serial)) = books.by_address.range(..=address).next_back()
            && let Some(memory) = books.physical.get_mut(&serial)
            && memory.handle == handle
        {
            memory.handles += 1;
            books.by_handle.insert(handle, serial);
        }
    }

    pub fn settle_handle(&self, physical: u64, how: Release) {
        lock(&self.0).release(physical, how, |memory| &mut memory.handles);
    }

    pub fn mapped(&self, address: u64, handle: u64) {
        let books = &mut *lock(&self.0);
        if let Some(&serial) = books.by_handle.get(&handle)
            && let Some(memory) = books.physical.get_mut(&serial)
        {
            memory.mappings += 1;
            books.by_address.insert(address, serial);
        }
    }

    /// Takes the mappings in a range, each an address and its physical memory.
    pub fn take_mappings(&self, address: u64, bytes: u64) -> Vec<(u64, u64)> {
        let range = address..address.saturating_add(bytes);
        (lock(&self.0).by_address.extract_if(range, |_, _| true)).collect()
    }

    /// Ends taken mappings, or puts them back.
    pub fn settle_mappings(&self, mappings: Vec<(u64, u64)>, how: Release) {
        let mut books = lock(&self.0);
        for (address, physical) in mappings {
            books.release(physical, how, |memory| &mut memory.mappings);
            if how != Release::Done {
                books.by_address.insert(address, physical);
            }
        }
    }
}
