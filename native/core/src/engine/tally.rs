//! Counters, which outlive their rules.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::lock;
use super::matches::Matches;
use crate::catalogue::{Function, Library, pools};
use crate::config::MAX_RULES;
use crate::{Count, RuleSpec, Setting};

/// Who set a rule, and so who may replace it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    File,
    Api,
    /// A sweep inside this process.
    Sweep,
    /// Spark's driver, where the rule has this id.
    Driver(u64),
}

/// The counters of one setting of a rule.
#[derive(Default)]
pub(super) struct Tally {
    pub matched: Matches,
    pub name: String,
    pub id: u64,
    pub must_fire: bool,
    pub text: u64,
    hint: Cow<'static, str>,
    /// What the environment has against the rule.
    pub why_not_here: Mutex<Option<&'static str>>,
    libraries: BTreeSet<Library>,
    /// Whether the rule names only the driver's allocations, and whether it names only pools.
    names_only: (bool, bool),
    pub is_copy: bool,
    pub is_anothers: AtomicBool,
    pub is_sweeps: bool,
    /// The process that set it.
    pub pid: u32,
    pub injected: AtomicU64,
    /// Injections made or about to be, held against `times`.
    pub reserved: AtomicU64,
    pub retired: AtomicBool,
}

/// Takes one off, unless a reset came in between.
pub(super) fn decrement(counter: &AtomicU64) {
    let _ = counter.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
}

impl Tally {
    /// Returns injections to the budget, unless it has started again since.
    pub fn give_back(&self, count: u64) {
        let _ = (self.reserved).fetch_update(Relaxed, Relaxed, |taken| taken.checked_sub(count));
    }

    pub fn new(spec: &RuleSpec, origin: Origin, id: u64) -> Self {
        let Setting {
            count, text, hint, ..
        } = Setting::of(spec);
        let names_only = |is_it: fn(&Function) -> bool| {
            let mut named = spec.call.iter().flat_map(|it| it.functions().iter());
            named.all(|id| is_it(id.info()))
        };
        Self {
            name: count.name,
            id,
            must_fire: count.must_fire,
            is_copy: matches!(origin, Origin::Driver(_)),
            is_sweeps: origin == Origin::Sweep,
            text,
            hint,
            libraries: spec.libraries(),
            names_only: (
                names_only(Function::allocates_from_driver),
                names_only(Function::is_pool),
            ),
            pid: std::process::id(),
            ..Self::default()
        }
    }

    /// Why a rule on allocations may have met none, where the loaded pools can explain that.
    fn hint_about_pools(&self) -> Option<&'static str> {
        let is_idle = self.hint.is_empty() && self.matched.total() == 0;
        match self.names_only {
            (true, _) if is_idle && pools::is_any_loaded() => Some(
                ": a pool may have served the allocations without the driver, so name @poolAlloc",
            ),
            (_, true) if is_idle && !pools::is_any_loaded() => {
                Some(": no pool that cufaultinj knows was loaded")
            }
            _ => None,
        }
    }

    pub fn setting(&self) -> Setting {
        let absent = self.libraries.iter().filter(|library| library.is_absent());
        let why_not_here = *lock(&self.why_not_here);
        let hint = why_not_here.or_else(|| self.hint_about_pools());
        Setting {
            count: self.read(),
            text: self.text,
            hint: hint.map_or(self.hint.clone(), Cow::from),
            absent: absent.map(|library| library.table().name.into()).collect(),
            is_copy: self.is_copy,
            is_anothers: self.is_anothers.load(Relaxed),
        }
    }

    pub fn read(&self) -> Count {
        Count {
            name: self.name.clone(),
            id: self.id,
            injected: self.injected.load(Relaxed),
            matched: self.matched.total(),
            active: !self.retired.load(Relaxed),
            must_fire: self.must_fire,
        }
    }
}

/// The tallies of the rules in force, and a bounded number of earlier ones.
#[derive(Default)]
pub(super) struct History {
    latest: HashMap<String, Arc<Tally>>,
    /// Those of `latest` that are retired, by id.
    removed: BTreeMap<u64, Arc<Tally>>,
    /// Earlier settings of a name, for handles that are still open.
    replaced: VecDeque<Arc<Tally>>,
    /// A sweep's latest, for what executors report of it.
    sweeps: Option<Arc<Tally>>,
}

impl History {
    const MAX_REPLACED: usize = 1000;

    pub fn add(&mut self, tally: &Arc<Tally>) {
        if tally.is_sweeps {
            self.sweeps = Some(Arc::clone(tally));
        } else if let Some(earlier) = self.latest.insert(tally.name.clone(), Arc::clone(tally)) {
            self.removed.remove(&earlier.id);
            self.replaced.push_front(earlier);
            self.replaced.truncate(Self::MAX_REPLACED);
        }
    }

    pub fn retire(&mut self, tally: &Arc<Tally>) {
        tally.retired.store(true, Relaxed);
        if tally.is_sweeps {
            return;
        }
        self.removed.insert(tally.id, Arc::clone(tally));
        if self.removed.len() > MAX_RULES
            && let Some((_, oldest)) = self.removed.pop_first()
        {
            self.latest.remove(&oldest.name);
        }
    }

    /// The setting `id` of a name, or its latest.
    pub fn find(&self, name: &str, id: Option<u64>) -> Option<&Arc<Tally>> {
        let sweeps = self.sweeps.iter().filter(|_| id.is_some());
        let latest = self.latest.get(name).into_iter().chain(sweeps);
        let mut settings = latest.chain(&self.replaced);
        settings.find(|tally| tally.name == name && id.is_none_or(|id| id == tally.id))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.latest.keys().map(String::as_str)
    }

    /// The latest setting of each name, oldest first.
    pub fn read(&self) -> Vec<Count> {
        let mut counts: Vec<_> = self.latest.values().map(|tally| tally.read()).collect();
        counts.sort_unstable_by_key(|count| count.id);
        counts
    }
}
