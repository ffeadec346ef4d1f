//! The sites of this process. Memory and files grow with them, not with the calls.

use std::collections::hash_map::Entry;
use std::io;
use std::path::PathBuf;

use cufaultinj_core::catalogue::FnId;
use cufaultinj_core::observe::{MAX_SITES, Observed, Seen, SiteTally, Troubles, file};
use rustc_hash::FxHashMap;

use super::mapped::Mapped;

/// A function and a place.
pub type Key = (FnId, u64);

enum Store {
    File(Mapped),
    Memory(Vec<(Seen, &'static SiteTally)>),
}

pub struct Sites {
    pub troubles: &'static Troubles,
    /// Why no more sites are added.
    pub lost: Option<String>,
    tallies: FxHashMap<Key, &'static SiteTally>,
    store: Store,
}

impl Sites {
    pub fn in_file(path: PathBuf) -> io::Result<Self> {
        let (mapped, troubles) = Mapped::create(path)?;
        Ok(Self::new(Store::File(mapped), troubles))
    }

    /// Its tallies are never freed, since objects and calls under way point to them. So a process
    /// makes only one.
    pub fn in_memory() -> Self {
        Self::new(Store::Memory(Vec::new()), Box::leak(Box::default()))
    }

    fn new(store: Store, troubles: &'static Troubles) -> Self {
        Self {
            troubles,
            lost: None,
            tallies: FxHashMap::default(),
            store,
        }
    }

    pub fn is_in_file(&self) -> bool {
        matches!(self.store, Store::File(_))
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<&'static SiteTally> {
        self.tallies.get(&key).copied()
    }

    pub fn add(&mut self, key: Key, site: Seen) -> io::Result<&'static SiteTally> {
        let full = self.tallies.len() == MAX_SITES;
        let entry = match self.tallies.entry(key) {
            Entry::Occupied(known) => return Ok(known.get()),
            _ if full => return Err(io::Error::other(format!("more than {MAX_SITES} places"))),
            Entry::Vacant(entry) => entry,
        };
        Ok(entry.insert(match &mut self.store {
            Store::File(mapped) => mapped.add(&file::describe(site)?)?,
            Store::Memory(list) => {
                let tally = &*Box::leak(Box::default());
                list.push((site, tally));
                tally
            }
        }))
    }

    /// What has happened since the last time, unless that is for a job to read.
    pub fn take(&self, wants_stack: impl Fn(&Seen) -> bool) -> Option<Observed> {
        let Store::Memory(list) = &self.store else {
            return None;
        };
        let take = |(site, tally): &(Seen, &SiteTally)| {
            let mut seen = tally.take(site)?;
            if wants_stack(&seen) {
                seen.stack.clone_from(&site.stack);
            }
            Some(seen)
        };
        Some(Observed {
            sites: list.iter().filter_map(take).collect(),
            lost: self.lost.clone(),
            ..self.troubles.take()
        })
    }

    pub fn forget(&mut self) {
        if let Store::Memory(list) = &mut self.store {
            list.clear();
            self.tallies.clear();
            self.lost = None;
        }
    }

    /// Those in memory, each with its stack.
    pub fn known(&self) -> impl Iterator<Item = &Seen> {
        let list = match &self.store {
            Store::Memory(list) => &list[..],
            Store::File(_) => &[],
        };
        list.iter().map(|(site, _)| site)
    }

    /// For a forked child, which must not disturb its parent's numbers.
    pub fn detach(self) {
        if let Store::File(mapped) = self.store {
            mapped.detach();
        }
    }
}
