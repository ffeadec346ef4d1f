//! An immutable snapshot of the settings, indexed by function for the hot path.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Call;
use super::cluster::Role;
use super::observe::{Observing, limit_books};
use super::rule::Rule;
use super::tally::Origin;
use crate::Fault;
use crate::catalogue::codes::ECC_UNCORRECTABLE;
use crate::catalogue::{self, Api, FnId, FnSet, Group};
use crate::config::LogLevel;
use crate::hash::stable_hash;
use crate::inventory::Inventory;
use crate::memory::Ledger;

/// Everything that users set.
#[derive(Clone, Default)]
pub(super) struct Settings {
    pub rules: Vec<Arc<Rule>>,
    /// The `sticky` rules that have fired, with their codes.
    pub stuck: Vec<(Arc<Rule>, i32)>,
    pub seed: u64,
    pub label: Option<String>,
    pub log_level: LogLevel,
    pub memory_limit: Option<u64>,
    /// The config's, whatever an API has set since.
    pub configured_limit: Option<u64>,
    pub excluded_gpus: Vec<u32>,
    pub observing: Observing,
    pub role: Role,
    /// Rules with a lower id wait for Spark's first task.
    pub held_below: u64,
}

impl Settings {
    fn arms(&self, rule: &Rule) -> bool {
        let own =
            matches!(self.role, Role::Executor(_)) && !matches!(rule.origin, Origin::Driver(_));
        let held = self.held_below != 0
            && rule.tally.id < self.held_below
            && !rule.spec.during_startup
            && !own;
        let elsewhere =
            (rule.spec.executor.as_deref()).is_some_and(|id| Some(id) != self.role.executor());
        rule.env_holds.load(Relaxed) && !held && !elsewhere
    }

    /// The rules that apply here and now, with their positions.
    fn armed_rules(&self) -> impl Iterator<Item = (&Arc<Rule>, u16)> {
        (self.rules.iter().zip(0..)).filter(|(rule, _)| self.arms(rule))
    }
}

/// What the plan holds for one function.
#[derive(Clone, Copy, Default)]
pub struct Slot {
    /// The generation since which the function has been watched without a break; 0 if it is not.
    since: u64,
    /// Its rules, as a range of `Plan::positions`.
    start: u32,
    end: u32,
    /// For a runtime call: an earlier rule names the driver call beneath, so to keep the order
    /// of rules all are decided there.
    pub deferred: bool,
    pub observed: bool,
    pub sticky: bool,
    /// The inventory needs its effect or its status.
    pub booked: bool,
    /// Its result may have to be amended.
    pub amended: bool,
}

impl Slot {
    pub fn is_watched(&self) -> bool {
        self.since != 0
    }

    pub fn has_rules(&self) -> bool {
        self.start != self.end
    }
}

pub struct Plan {
    pub generation: u64,
    pub(super) settings: Settings,
    /// The seed of this process's draws.
    pub(super) seed: u64,
    slots: Box<[Slot; FnId::COUNT]>,
    /// For one function after another, the positions of its armed rules in `settings.rules`.
    positions: Vec<u16>,
    watched: FnSet,
    foreseen: FnSet,
    needs_driver: bool,
    needs_runtime: bool,
    ends_at_pools: bool,
    real_exceptions: bool,
    kernel_filters: bool,
    ledger: Option<Arc<Ledger>>,
    inventory: Option<Arc<Inventory>>,
}

/// The driver calls that may do the work of a runtime call in this group.
fn beneath(group: Group) -> impl Iterator<Item = FnId> {
    let members = catalogue::functions().filter(move |f| f.group == Some(group));
    members.map(|f| f.id).filter(|id| id.api() == Api::Driver)
}

impl Plan {
    /// A plan that watches nothing.
    pub(super) fn unarmed(settings: Settings, generation: u64) -> Self {
        let seed = match &settings.role {
            Role::Executor(id) => stable_hash(&(settings.seed, id)),
            _ => settings.seed,
        };
        Self {
            generation,
            settings,
            seed,
            slots: vec![Slot::default(); FnId::COUNT]
                .try_into()
                .ok()
                .expect("the length is right"),
            positions: Vec::new(),
            watched: FnSet::default(),
            foreseen: FnSet::default(),
            needs_driver: false,
            needs_runtime: false,
            ends_at_pools: false,
            real_exceptions: false,
            kernel_filters: false,
            ledger: None,
            inventory: None,
        }
    }

    pub(super) fn armed(settings: Settings, previous: &Self) -> Self {
        let mut plan = Self::unarmed(settings, previous.generation + 1);
        let may_stick = plan.index_rules();
        plan.defer_for_order();
        let (stuck, limited) = (
            !plan.settings.stuck.is_empty(),
            plan.settings.memory_limit.is_some(),
        );
        plan.ledger = limited.then(|| previous.ledger.clone().unwrap_or_default());
        // The driver's failures are enough, unless the error was returned past the runtime.
        let names_runtime =
            |rule: &Rule| rule.reach.calls.iter().any(|id| id.api() == Api::Runtime);
        let runtime_sticks = (plan.settings.stuck.iter()).any(|(rule, _)| names_runtime(rule));
        let sticks = |id: FnId| match (id.api(), id.info()) {
            (Api::Runtime, it) => runtime_sticks && (it.needs_device || it.reads_last_error()),
            // The runtime would not get over the failure of its own look-ups.
            (_, it) => it.needs_device && !it.internal,
        };
        let observing = &plan.settings.observing;
        plan.inventory = (limited || observing.inventory)
            .then(|| previous.inventory.clone().unwrap_or_default());
        let mut observed = observing.traced.clone();
        if let Some(template) = (observing.template.as_ref()).filter(|it| plan.settings.arms(it)) {
            observed |= &template.reach.calls;
            plan.watched |= &template.reach.above;
            plan.kernel_filters |= template.spec.kernel.is_some();
        }
        let has_ecc = (plan.settings.stuck.iter()).any(|&(_, code)| code == ECC_UNCORRECTABLE);
        let mut amended = FnSet::default();
        for (index, slot) in plan.slots.iter_mut().enumerate() {
            let id = FnId::from_index(index);
            slot.observed = observed.contains(id);
            slot.sticky = stuck && sticks(id);
            slot.booked = (limited && limit_books(id)) || observing.books(id);
            slot.amended = match id.info().reports() {
                Some(report) if report.is_of_memory() => limited,
                Some(_) => has_ecc,
                None => observing.also_watched.contains(id),
            };
            if slot.amended {
                amended.insert(id);
            }
            if slot.has_rules() || slot.observed || slot.sticky || slot.booked {
                plan.watched.insert(id);
            }
            let reports_ecc = id.info().reports().is_some_and(|it| !it.is_of_memory());
            if may_stick && (sticks(id) || reports_ecc) {
                plan.foreseen.insert(id);
            }
        }
        let runtime = Vec::from_iter(plan.watched.iter().filter(|id| id.api() == Api::Runtime));
        let groups = BTreeSet::from_iter(runtime.iter().filter_map(|id| id.info().group));
        plan.needs_runtime = !runtime.is_empty();
        plan.watched.extend(groups.into_iter().flat_map(beneath));
        plan.watched |= &amended;
        let is_asked_for = |id: FnId| {
            let slot = plan.slot(id);
            id.api() != Api::Library && (slot.has_rules() || slot.observed)
        };
        plan.needs_driver = limited || may_stick || plan.watched.iter().any(is_asked_for);
        let is_pool = |id| catalogue::pools::all().any(|pool| pool == id);
        plan.ends_at_pools = plan.inventory.is_none() && plan.watched.iter().all(is_pool);
        // A pool that is to fail must get no memory from the driver.
        if catalogue::pools::all().any(|pool| plan.slot(pool).has_rules()) {
            (plan.watched).extend(
                [Group::Alloc, Group::HostAlloc]
                    .into_iter()
                    .flat_map(beneath),
            );
        }
        plan.foreseen |= &plan.watched;
        for id in plan.watched.iter() {
            let before = previous.slot(id);
            plan.slots[id.index()].since = match before.is_watched() {
                true => before.since,
                false => plan.generation,
            };
        }
        plan
    }

    /// Gives whether one of them is `sticky`.
    fn index_rules(&mut self) -> bool {
        let (mut lists, mut may_stick) = (vec![Vec::new(); FnId::COUNT], false);
        for (rule, position) in self.settings.armed_rules() {
            self.real_exceptions |= rule.spec.fault.exception_code().is_some();
            self.kernel_filters |= rule.spec.kernel.is_some();
            may_stick |= rule.spec.fault == Fault::Sticky;
            self.watched |= &rule.reach.above;
            (rule.reach.calls.iter()).for_each(|id| lists[id.index()].push(position));
        }
        for (slot, list) in self.slots.iter_mut().zip(lists) {
            slot.start = self.positions.len() as u32;
            self.positions.extend(list);
            slot.end = self.positions.len() as u32;
        }
        may_stick
    }

    fn defer_for_order(&mut self) {
        let functions = (0..FnId::COUNT).map(FnId::from_index);
        for runtime in functions.filter(|id| id.api() == Api::Runtime) {
            let Some(&last) = self.positions(runtime).last() else {
                continue;
            };
            let Some(group) = runtime.info().group else {
                continue;
            };
            let earlier = self.settings.armed_rules().take_while(|&(_, at)| at < last);
            self.slots[runtime.index()].deferred = (earlier.map(|(rule, _)| &rule.reach))
                .any(|reach| reach.has_driver_call_in(group) && reach.sees_beneath(runtime));
        }
    }

    #[inline]
    pub fn slot(&self, function: FnId) -> &Slot {
        &self.slots[function.index()]
    }

    #[inline(always)]
    pub(super) fn positions(&self, function: FnId) -> &[u16] {
        let slot = self.slot(function);
        &self.positions[slot.start as usize..slot.end as usize]
    }

    #[inline]
    pub(super) fn rule(&self, position: u16) -> &Arc<Rule> {
        &self.settings.rules[usize::from(position)]
    }

    /// The functions that an interceptor must report.
    pub fn watched(&self) -> &FnSet {
        &self.watched
    }

    /// Those, and the ones that it will have to once a `sticky` rule fires, when it is too late
    /// to refuse the rule.
    pub fn foreseen(&self) -> &FnSet {
        &self.foreseen
    }

    /// Whether something that was asked for cannot work without the driver. A program's own pool
    /// can be failed and swept without one.
    pub fn needs_driver(&self) -> bool {
        self.needs_driver
    }

    /// Whether a runtime function is watched for more than amending its result.
    pub fn needs_runtime(&self) -> bool {
        self.needs_runtime
    }

    /// Whether nothing beneath the pools matters while their allocations succeed.
    #[inline]
    pub fn ends_at_pools(&self) -> bool {
        self.ends_at_pools
    }

    pub fn has_kernel_filters(&self) -> bool {
        self.kernel_filters
    }

    /// Whether a call that began under `generation` is sure to report its end.
    #[inline]
    pub fn has_watched(&self, function: FnId, generation: u64) -> bool {
        (1..=generation).contains(&self.slot(function).since)
    }

    /// The name of an armed rule all of whose calls are among `lost`, if there is one.
    pub fn rule_within(&self, lost: &FnSet) -> Option<&str> {
        let mut rules = self.settings.armed_rules().map(|(rule, _)| rule);
        let rule = rules.find(|rule| rule.reach.calls.iter().all(|id| lost.contains(id)))?;
        Some(rule.name())
    }

    /// The name of an armed rule that matches at this function, if there is one.
    pub fn rule_at(&self, function: FnId) -> Option<&str> {
        Some(self.rule(*self.positions(function).first()?).name())
    }

    pub fn has_real_exceptions(&self) -> bool {
        self.real_exceptions
    }

    /// The books of live objects, if anything needs them.
    pub fn inventory(&self) -> Option<&Arc<Inventory>> {
        self.inventory.as_ref()
    }

    /// Whether objects are booked with the sites that made them.
    pub fn has_sites(&self) -> bool {
        self.settings.observing.inventory
    }

    /// The accounts of the memory limit, if there is one.
    pub fn ledger(&self) -> Option<&Arc<Ledger>> {
        self.ledger.as_ref()
    }

    /// Whether a simulated uncorrectable ECC error is in force on this device.
    pub fn has_ecc_error(&self, device: u32) -> bool {
        self.settings.stuck.iter().any(|(rule, code)| {
            *code == ECC_UNCORRECTABLE && rule.spec.device.is_none_or(|it| it == device)
        })
    }

    /// The simulated sticky error that this call must return, if any.
    pub fn sticky_code(&self, call: &impl Call) -> Option<i32> {
        let on_device = |rule: &Rule| rule.spec.device.is_none_or(|d| call.device() == Some(d));
        self.settings
            .stuck
            .iter()
            .find(|(rule, _)| on_device(rule))
            .map(|&(_, code)| code)
    }
}
