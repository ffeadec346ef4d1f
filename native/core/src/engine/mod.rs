//! The rules in force, their counts, and the decision for each call.
//!
//! Control calls build a new [`Plan`] under one mutex and publish it. Intercepted calls read it
//! through their thread's [`Lane`], with no lock.

mod burst;
mod call;
pub mod cluster;
mod control;
mod filter;
mod lane;
mod loading;
mod matches;
mod observe;
mod plan;
mod reach;
mod recording;
mod rule;
mod scope;
mod shot;
mod sweep;
mod tally;
mod trigger;
mod within;

use std::sync::atomic::Ordering::Release;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};

use arc_swap::ArcSwap;
use rand::TryRng;
use rustc_hash::FxHashSet;

pub use self::call::{Call, Thread};
use self::cluster::{Claims, Role};
pub use self::control::Status;
pub use self::lane::{Above, Lane};
pub use self::observe::OUT_OF_MEMORY;
use self::plan::Settings;
pub use self::plan::{Plan, Slot};
use self::recording::{is_limited, notes_of};
use self::rule::Rule;
pub use self::scope::{Keep, ScopeKind, ScopeStatus};
pub use self::shot::{Shot, Term};
pub use self::sweep::SweepRule;
use self::tally::{History, Origin};
use crate::config::MAX_RULES;
use crate::journal::Journal;
pub use crate::lock::lock;
use crate::record::Note;
use crate::{Error, RuleSpec};

/// What the engine needs from the process that it lives in.
pub trait Host: Send + Sync {
    /// Starts to report the calls that `plan` watches, besides those reported already.
    fn arm(&self, plan: &Plan) -> Result<(), Error>;

    /// `plan` is in force: stops reporting other calls, where that is safe.
    fn settle(&self, plan: &Plan);

    /// Hides these positions of the visible GPUs, unless they are hidden already.
    fn exclude_gpus(&self, positions: &[u32]) -> Result<(), Error>;

    fn spawn(&self, name: &str, work: Box<dyn FnOnce() + Send>) -> std::io::Result<()>;
}

/// What only control calls touch.
#[derive(Default)]
struct State {
    history: History,
    last_id: u64,
    scopes: scope::Scopes,
    /// Why the latest attempt to arm failed.
    unarmed: Option<Error>,
    logged_seed: Option<u64>,
    loaded: loading::Loaded,
    cluster: cluster::State,
}

impl State {
    fn compile(&mut self, spec: RuleSpec, origin: Origin, role: &Role) -> Result<Arc<Rule>, Error> {
        self.last_id += 1;
        let rule = Rule::new(spec, origin, self.last_id)?;
        self.cluster.admit(&rule, role)?;
        Ok(Arc::new(rule))
    }
}

/// One per process.
pub struct Engine {
    host: Box<dyn Host>,
    plan: ArcSwap<Plan>,
    /// The plan's generation, which lanes poll.
    generation: AtomicU64,
    state: Mutex<State>,
    journal: Mutex<Journal>,
    injected: AtomicU64,
    /// Where a lost record is marked.
    markers: ArcSwap<Vec<Arc<crate::loss::Marker>>>,
    has_lost: AtomicBool,
    /// The process that keeps the records, which its forked children add to.
    pid: AtomicU32,
    claims: Claims,
    permit: OnceLock<fn(&str, u64) -> bool>,
}

impl Engine {
    pub fn new(host: Box<dyn Host>) -> Self {
        // 53 bits, so that the seed survives JSON readers that know only doubles.
        let seed = rand::rngs::SysRng.try_next_u64().unwrap_or_default() >> 11;
        Self {
            host,
            plan: ArcSwap::from_pointee(Plan::unarmed(
                Settings {
                    seed,
                    ..Settings::default()
                },
                0,
            )),
            generation: AtomicU64::new(0),
            state: Mutex::default(),
            journal: Mutex::default(),
            injected: AtomicU64::new(0),
            markers: ArcSwap::default(),
            has_lost: AtomicBool::new(false),
            pid: AtomicU32::new(0),
            claims: Claims::default(),
            permit: OnceLock::new(),
        }
    }

    /// The plan in force.
    pub fn plan(&self) -> Arc<Plan> {
        self.plan.load_full()
    }

    /// Keeps every other thread out of the engine while the guard lives, for `fork`.
    pub fn freeze(&self) -> impl Sized {
        let (state, mut journal) = (lock(&self.state), lock(&self.journal));
        journal.forks += 1;
        (state, journal, lock(&matches::LENDING))
    }

    /// For the child of a `fork`, once the engine is no longer frozen.
    pub fn forked(&'static self) {
        let mut state = lock(&self.state);
        state.scopes.forked();
        lock(&self.journal).forked();
        if let Err(error) = self.start_watcher(&state) {
            log::error!("{error}");
        }
    }

    fn update<T>(
        &self,
        change: impl FnOnce(&mut Settings, &mut State) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.update_locked(&mut lock(&self.state), change)
    }

    /// Changes the settings as a whole, or not at all if they cannot be armed.
    fn update_locked<T>(
        &self,
        state: &mut State,
        change: impl FnOnce(&mut Settings, &mut State) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let old = self.plan();
        let mut settings = old.settings.clone();
        let result = change(&mut settings, state)?;
        if settings.rules.len() > MAX_RULES {
            return Err(Error::Invalid(format!(
                "at most {MAX_RULES} rules can be in force"
            )));
        }
        let Settings { stuck, rules, .. } = &mut settings;
        stuck.retain(|(rule, _)| rules.iter().any(|kept| Arc::ptr_eq(kept, rule)));

        let new = Arc::new(self.arm(settings, &old, state)?);
        if let (Some(ledger), Some(limit)) = (new.ledger(), new.settings.memory_limit) {
            ledger.set_limit(limit);
        }
        log::set_max_level(new.settings.log_level.filter());
        self.plan.store(Arc::clone(&new));
        self.generation.store(new.generation, Release);
        self.follow(state, &old, &new);
        self.host.settle(&new);
        Ok(result)
    }

    fn arm(&self, settings: Settings, old: &Plan, state: &mut State) -> Result<Plan, Error> {
        if settings.role == Role::Driver {
            return Ok(Plan::unarmed(settings, old.generation + 1));
        }
        let plan = Plan::armed(settings, old);
        state.unarmed = self.host.arm(&plan).err();
        match state.unarmed.clone() {
            None => Ok(plan),
            // These rules may be meant for the executors of a SparkContext that is yet to come.
            Some(_) if plan.settings.role == Role::Idle => {
                Ok(Plan::unarmed(plan.settings, plan.generation))
            }
            Some(error) => {
                self.host.settle(old);
                Err(error)
            }
        }
    }

    /// Brings the history, the scopes and the records up to a newly published plan.
    fn follow(&self, state: &mut State, old: &Plan, new: &Plan) {
        let Settings { rules, seed, .. } = &new.settings;
        let before = &old.settings.rules;
        let (gone, come) = (missing(before, rules), missing(rules, before));
        for rule in &gone {
            state.history.retire(&rule.tally);
            state.scopes.rule_removed(&rule.tally);
            state.cluster.retire(rule);
        }
        for rule in &come {
            state.history.add(&rule.tally);
            if !rule.tally.is_sweeps {
                state.scopes.rule_set(&rule.tally);
            }
            log::debug!(
                "set {}",
                serde_json::to_string(&rule.spec).unwrap_or_default()
            );
        }
        let has_own = rules.iter().any(|rule| !rule.tally.is_sweeps);
        if has_own && state.logged_seed.replace(*seed) != Some(*seed) {
            log::info!("seed {seed}");
        }
        if old.settings.memory_limit != new.settings.memory_limit {
            state.scopes.limit_changed();
        }
        state.cluster.version += 1;
        if old.settings.memory_limit.is_none() {
            state.cluster.refused = 0;
        }
        let limit = is_limited(&new.settings) && !is_limited(&old.settings);
        self.note(notes_of(gone.into_iter().chain(come)).chain(limit.then_some(Note::Limit)));
    }
}

/// Those of `rules` that `others` lacks.
fn missing<'a>(rules: &'a [Arc<Rule>], others: &[Arc<Rule>]) -> Vec<&'a Arc<Rule>> {
    let others = FxHashSet::from_iter(others.iter().map(Arc::as_ptr));
    Vec::from_iter(rules.iter().filter(|it| !others.contains(&Arc::as_ptr(it))))
}
