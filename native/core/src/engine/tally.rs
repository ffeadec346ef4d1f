//! Counts, which outlive their rules.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::lock;
use super::matches::Matches;
use super::rule::Origin;
use crate::RuleSpec;
use crate::catalogue::Library;
use crate::config::MAX_RULES;
use crate::hash::stable_hash;

/// A reading of one rule's counts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Count {
    pub name: String,
    /// Tells apart the settings of one name.
    pub id: u64,
    pub matched: u64,
    pub injected: u64,
    /// Whether the rule is still in force.
    pub active: bool,
    /// Whether it is a failure if the rule never fires.
    pub must_fire: bool,
}

/// A reading of one rule, with all that is needed to judge it, here or in another process.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Setting {
    pub count: Count,
    /// A hash of the rule's text.
    pub text: u64,
    /// The likely reason, should it never fire.
    pub hint: Cow<'static, str>,
    /// The libraries of its calls that have not been loaded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub absent: Vec<Cow<'static, str>>,
    /// An executor's copy of a rule of Spark's driver, which counts and judges for all of them.
    pub is_copy: bool,
    /// It is for another rank, so it can only be judged there, or for the job as a whole.
    pub is_anothers: bool,
}

impl Setting {
    /// A rule that has met no call yet.
    pub fn of(spec: &RuleSpec) -> Self {
        let hint = if spec.percent == Some(0.0) {
            ": it needs a \"percent\", and any \"interceptionCount\", above 0"
        } else if spec.place.is_some() {
            ": a \"place\" holds only for the build in which a sweep found it"
        } else {
            ""
        };
        Self {
            count: Count {
                name: spec.name.clone().unwrap_or_default(),
                must_fire: spec.must_fire(),
                ..Count::default()
            },
            text: stable_hash(spec),
            hint: hint.into(),
            absent: Vec::new(),
            is_copy: false,
            is_anothers: false,
        }
    }

    /// Says so if the rule should have fired and has not. Everything that fails for that asks here.
    pub fn never_fired(&self) -> Option<String> {
        let Count { name, matched, .. } = &self.count;
        let is_judged = self.count.must_fire && !self.is_copy && !self.is_anothers;
        (is_judged && self.count.injected == 0).then(|| {
            let hint = match &self.absent[..] {
                absent @ [_, ..] if *matched == 0 && self.hint.is_empty() => &format!(
                    ": {} was never loaded, or is linked statically and so out of reach",
                    absent.join(" or ")
                ),
                _ => &*self.hint,
            };
            format!("rule {name:?} never fired ({matched} matches){hint}")
        })
    }

    /// Adds the same rule's counts from another process.
    pub(crate) fn add(&mut self, other: Self) {
        if self.is_copy != other.is_copy {
            if self.is_copy {
                *self = other;
            }
            return;
        }
        self.count.matched += other.count.matched;
        self.count.injected += other.count.injected;
        self.absent.retain(|name| other.absent.contains(name));
        if self.hint != other.hint {
            self.hint = Cow::default();
        }
    }
}

/// A reading of every count.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Counts {
    pub injected: u64,
    pub rules: Vec<Count>,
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
        Self {
            name: count.name,
            id,
            must_fire: count.must_fire,
            is_copy: matches!(origin, Origin::Driver(_)),
            is_sweeps: origin == Origin::Sweep,
            text,
            hint,
            libraries: spec.libraries(),
            pid: std::process::id(),
            ..Self::default()
        }
    }

    pub fn setting(&self) -> Setting {
        let absent = self.libraries.iter().filter(|library| library.is_absent());
        Setting {
            count: self.read(),
            text: self.text,
            hint: lock(&self.why_not_here).map_or(self.hint.clone(), Cow::from),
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
