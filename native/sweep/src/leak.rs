//! Which of the objects that a run still holds have leaked.

use std::collections::{HashMap, HashSet};

use cufaultinj_core::catalogue::{self, pools};
use cufaultinj_core::observe::{Observed, Seen};
use cufaultinj_stack::Symbols;
use serde::{Deserialize, Serialize};

use crate::stack::Stack;
use crate::text::counted;

/// What a run still holds from one place, or by how much a gauge has grown.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Leak {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gauge: Option<String>,
    /// The function that made the objects, and its place and stack.
    pub call: String,
    pub place: String,
    pub objects: u64,
    /// For a gauge, its growth.
    pub bytes: u64,
    pub stack: Stack,
}

impl Leak {
    pub fn is_from_same_place(&self, other: &Leak) -> bool {
        (&self.gauge, &self.call, &self.place) == (&other.gauge, &other.call, &other.place)
    }

    /// The name of the program's function that has made the objects.
    pub(crate) fn maker(&self) -> String {
        self.stack.own().map_or(String::new(), |it| it.short_name())
    }

    pub fn title(&self) -> String {
        let from = format!("from {} in {}", self.call, self.stack.describe(&self.place));
        let objects = counted(self.objects, "object");
        match (&self.gauge, self.bytes) {
            (Some(gauge), growth) => format!("{growth} more on the gauge {gauge:?}"),
            (None, 0) => format!("{objects} {from}"),
            (None, bytes) => format!("{} in {objects} {from}", counted(bytes, "byte")),
        }
    }
}

fn is_from_pool(seen: &Seen) -> bool {
    (catalogue::named(&seen.call).iter()).any(|id| id.info().is_pool())
}

/// The call and the framework's cache that have made these objects of the driver, if a cache has.
/// Which line made the cache grow says nothing of who holds the objects later.
fn cache_of(seen: &Seen) -> Option<(String, usize)> {
    let cache = pools::cache_in(&seen.stack).filter(|_| !is_from_pool(seen))?;
    Some((seen.call.clone(), cache))
}

/// The objects and bytes that are held at all these sites.
fn total<'a>(sites: impl Iterator<Item = &'a Seen>) -> (u64, u64) {
    sites.fold((0, 0), |all, it| (all.0 + it.live, all.1 + it.live_bytes))
}

/// What clean runs hold at their end.
#[derive(Default)]
pub(crate) struct Holdings {
    /// For each place that makes objects, the most objects and bytes that a run was left with.
    most: HashMap<(String, u64), (u64, u64)>,
    /// The calls of frameworks' caches from which a run has ended holding some.
    caches: HashSet<(String, usize)>,
    /// The most objects and bytes that a run was left with in all.
    total: (u64, u64),
    /// Clean runs end by resetting the device, or by destroying their context.
    ends_with_reset: bool,
}

impl Holdings {
    pub fn learn<'a>(&mut self, processes: impl Iterator<Item = &'a Observed> + Clone) {
        self.ends_with_reset |= processes.clone().any(|it| it.ends_with_reset);
        let sites = processes.flat_map(|it| &it.sites);
        let total = total(sites.clone());
        self.total = (self.total.0.max(total.0), self.total.1.max(total.1));
        for seen in sites {
            let most = (self.most.entry((seen.call.clone(), seen.place))).or_default();
            *most = (most.0.max(seen.live), most.1.max(seen.live_bytes));
            self.caches.extend(cache_of(seen).filter(|_| seen.live > 0));
        }
    }

    /// What a fault at first use has `left`, and the `next` run has made again instead of using it.
    /// These holdings are those of a clean first use, and `warm` has those of later runs.
    pub fn made_twice(
        &self,
        warm: &Holdings,
        left: &[Seen],
        next: &Observed,
        symbols: &mut Symbols,
    ) -> Vec<Leak> {
        let surplus = |seen: &Seen| {
            let site = (seen.call.clone(), seen.place);
            let again = (next.sites.iter()).find(|it| (&it.call, it.place) == (&site.0, site.1))?;
            let [first, later] = [self, warm].map(|it| it.most.get(&site).copied());
            let (first, later) = (first?, later.unwrap_or_default());
            Some(Seen {
                live: (seen.live + again.live).saturating_sub(first.0 + later.0),
                live_bytes: (seen.live_bytes + again.live_bytes).saturating_sub(first.1 + later.1),
                ..seen.clone()
            })
        };
        let own = left.iter().filter(|seen| cache_of(seen).is_none());
        let observed = Observed {
            sites: own.filter_map(surplus).collect(),
            ..Observed::default()
        };
        (Holdings::default().excess(std::iter::once(&observed), true, symbols)).0
    }

    /// What these processes hold beyond a clean run, the largest first. The second list has
    /// objects from places that clean runs never reach, which may be a cache or a leak.
    pub fn excess<'a>(
        &self,
        processes: impl Iterator<Item = &'a Observed> + Clone,
        in_test: bool,
        symbols: &mut Symbols,
    ) -> (Vec<Leak>, Vec<Leak>) {
        let holds_nothing = self.most.values().all(|most| most.0 == 0);
        // A reset that clean runs do not make is a recovery, and gives everything back.
        let counts = |it: &&Observed| in_test || self.ends_with_reset || !it.ends_with_reset;
        let sites = processes.filter(counts).flat_map(|it| &it.sites);
        // A fallback's objects may only stand in for those that clean runs keep.
        let (objects, bytes) = total(sites.clone());
        let holds_more = |seen: &Seen| match seen.live_bytes {
            0 => objects > self.total.0,
            _ => bytes > self.total.1,
        };
        let (mut leaks, mut kept) = (Vec::<Leak>::new(), Vec::new());
        for seen in sites.filter(|seen| seen.live > 0) {
            let most = self.most.get(&(seen.call.clone(), seen.place));
            let is_more = match most {
                // Inside a test a repeat shows whether a place that clean runs lack is a cache.
                None => in_test || holds_nothing || (holds_more(seen) && !is_from_pool(seen)),
                Some((0, _)) => true,
                // At exit, a pool has whatever an interpreter has not cared to free.
                Some(_) if in_test || is_from_pool(seen) => false,
                Some(&(objects, bytes)) => {
                    seen.live > objects && (seen.live_bytes > bytes || bytes == 0)
                }
            };
            let is_cached = |cache| seen.live_bytes == 0 || self.caches.contains(&cache);
            if !is_more || cache_of(seen).is_some_and(is_cached) {
                continue;
            }
            let (objects, bytes) = most.copied().unwrap_or_default();
            let leak = Leak {
                gauge: None,
                call: seen.call.clone(),
                place: format!("{:016x}", seen.place),
                objects: seen.live - objects,
                bytes: seen.live_bytes - bytes,
                stack: Stack::named(&seen.stack, symbols),
            };
            match leaks.iter_mut().find(|it| it.is_from_same_place(&leak)) {
                _ if pools::is_workspace(&leak.stack) => {}
                Some(it) => {
                    (it.objects, it.bytes) = (it.objects + leak.objects, it.bytes + leak.bytes)
                }
                None if most.is_some() || in_test || (holds_nothing && seen.live > 1) => {
                    leaks.push(leak)
                }
                // A library may keep what it has made on a path of its own.
                None if !holds_nothing && !leak.stack.is_called_by_program() => {}
                None => kept.push(leak),
            }
        }
        leaks.sort_by_key(|leak| std::cmp::Reverse(leak.bytes));
        (leaks, kept)
    }
}
