//! A rule in force: checked, resolved to functions, and counting.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::filter::Filter;
use super::lock;
use super::reach::{Anywhere, Reach};
use super::tally::{Origin, Tally};
use super::trigger::Trigger;
use crate::{Error, RuleSpec};

pub(super) struct Rule {
    pub spec: Arc<RuleSpec>,
    /// What events carry: no `matches`, with which a long replay's events would grow quadratically.
    pub event_spec: Arc<RuleSpec>,
    pub origin: Origin,
    pub tally: Arc<Tally>,
    pub reach: Reach,
    pub filters: Vec<Filter>,
    pub anywhere: Option<Box<Anywhere>>,
    pub trigger: Trigger,
    /// Whether `env` and `rank` hold in this process.
    pub env_holds: AtomicBool,
    starts: Option<Instant>,
    /// Whether its `sticky` error has been counted in this process.
    pub stuck: Mutex<bool>,
    /// On an executor: the driver has said that the budget is spent.
    pub spent: AtomicBool,
    /// On an executor: the matches that the driver has been told of.
    pub reported: AtomicU64,
}

impl Rule {
    pub fn new(spec: RuleSpec, origin: Origin, id: u64) -> Result<Self, Error> {
        let mut calls = spec.check().map_err(Error::Invalid)?;
        let mut spec = spec.canonical();
        let name = spec.name.take().unwrap_or_else(|| spec.made_up_name(id));
        spec.name = Some(name);

        let spec = Arc::new(spec);
        let wait = Duration::from_millis(spec.after_millis);
        let anywhere = (spec.burst_anywhere).then(|| Box::new(Anywhere::new(&spec, &mut calls)));
        let rule = Self {
            origin,
            tally: Arc::new(Tally::new(&spec, origin, id)),
            reach: Reach::new(&spec, calls),
            filters: Filter::of(&spec),
            anywhere,
            trigger: Trigger::new(&spec),
            env_holds: AtomicBool::new(false),
            starts: (!wait.is_zero()).then(|| Instant::now() + wait),
            stuck: Mutex::new(false),
            spent: AtomicBool::new(false),
            reported: AtomicU64::new(0),
            event_spec: match spec.matches {
                Some(_) => Arc::new(RuleSpec {
                    matches: None,
                    ..RuleSpec::clone(&spec)
                }),
                None => Arc::clone(&spec),
            },
            spec,
        };
        rule.read_environment();
        Ok(rule)
    }

    /// Judges `env` and `rank`, for the plans to come.
    pub fn read_environment(&self) {
        let why_not_here = self.spec.why_not_here();
        let is_anothers = self.spec.rank.is_some_and(crate::rank::is_anothers);
        self.env_holds.store(why_not_here.is_none(), Relaxed);
        self.tally.is_anothers.store(is_anothers, Relaxed);
        *lock(&self.tally.why_not_here) = why_not_here;
    }

    pub fn name(&self) -> &str {
        &self.tally.name
    }

    pub fn has_started(&self) -> bool {
        self.starts.is_none_or(|starts| Instant::now() >= starts)
    }

    /// The `times` that this process enforces. Spark's driver keeps the application's budget.
    pub fn budget(&self) -> u64 {
        let shared = matches!(self.origin, Origin::Driver(_)) && !self.spec.per_executor;
        self.spec.times.filter(|_| !shared).unwrap_or(u64::MAX)
    }

    /// Claims this many injections from the budget, or none.
    pub fn reserve(&self, count: u64) -> bool {
        // Without `times`, even a burst of any length fits.
        let take =
            |taken: u64| Some(taken.saturating_add(count)).filter(|&all| all <= self.budget());
        let reserved = &self.tally.reserved;
        count == 0
            || (!self.spent.load(Relaxed) && reserved.fetch_update(Relaxed, Relaxed, take).is_ok())
    }
}
