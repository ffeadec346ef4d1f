//! CUPTI's one subscription, and which callbacks are enabled.
//!
//! A callback that is disabled between a call's entry and its exit loses that exit, and a spoiled
//! call would return the wrong code. So a call that is hit pins its callbacks until it ends.

use std::sync::{LazyLock, Mutex, TryLockError};

use cufaultinj_core::Error;
use cufaultinj_core::catalogue::{Api, FnId, FnSet};
use cufaultinj_core::engine::{Plan, lock};

use super::intercept::{DRIVER_DOMAIN, RUNTIME_DOMAIN, callback};
use super::library::{Cupti, cupti, in_use};
use crate::driver::fetch;
use crate::{engine, process};

const INVALID_PARAMETER: i32 = 1;
const MULTIPLE_SUBSCRIBERS: i32 = 39;

#[derive(Default)]
struct Subscription {
    subscriber: Option<(&'static Cupti, usize)>,
    /// What the plan in force needs, and the one about to be.
    wanted: FnSet,
    enabled: FnSet,
    /// Ids that are newer than this CUPTI.
    unknown: FnSet,
    pins: rustc_hash::FxHashMap<FnId, u32>,
}

static SUBSCRIPTION: LazyLock<Mutex<Subscription>> = LazyLock::new(Mutex::default);

fn watched(plan: &Plan) -> FnSet {
    plan.watched()
        .iter()
        .filter(|id| id.api() != Api::File)
        .collect()
}

/// Enables what `plan` needs, besides what is enabled already.
pub fn arm(plan: &Plan) -> Result<(), Error> {
    let needed = watched(plan);
    if needed.is_empty() {
        return Ok(());
    }
    let mut subscription = lock(&SUBSCRIPTION);
    subscription.subscribe()?;
    subscription.wanted |= &needed;
    for id in needed.iter() {
        subscription.enable(id).map_err(|status| {
            Error::State(format!(
                "CUPTI cannot report {}: its error {status}",
                id.info().name
            ))
        })?;
    }
    match plan.rule_within(&subscription.unknown) {
        None => Ok(()),
        Some(rule) => Err(Error::State(format!(
            "{} knows none of the calls of rule {rule:?}; use a newer CUPTI",
            in_use().map_or("CUPTI".into(), |cupti| cupti.path)
        ))),
    }
}

/// Disables what `plan` does not need, and gives the subscription back if it needs nothing.
pub fn settle(plan: &Plan) {
    let mut subscription = lock(&SUBSCRIPTION);
    subscription.wanted = watched(plan);
    let mut spare = subscription.enabled.clone();
    spare -= &subscription.wanted;
    spare
        .iter()
        .for_each(|id| subscription.disable_if_spare(id));
    subscription.unsubscribe_if_idle();
}

/// Holds the lock, for `fork`.
pub fn freeze() -> impl Sized {
    lock(&SUBSCRIPTION)
}

impl Subscription {
    fn subscribe(&mut self) -> Result<(), Error> {
        if self.subscriber.is_some() {
            return Ok(());
        }
        let cupti = cupti()?;
        // SAFETY: the callback has CUPTI's signature and is never unloaded.
        let subscribed =
            fetch(|out| unsafe { (cupti.cuptiSubscribe)(out, callback, std::ptr::null_mut()) });
        let subscriber = subscribed.map_err(|status| {
            Error::State(match status {
                MULTIPLE_SUBSCRIBERS => "another subscriber holds CUPTI, which allows only one: a \
                    profiler (Nsight, torch.profiler, the RAPIDS profiler) or another fault \
                    injector; run without it"
                    .into(),
                _ => format!(
                    "CUPTI refused the subscription with its error {status}; check that there is \
                     a GPU, and that CUPTI is not newer than the driver"
                ),
            })
        })?;
        self.subscriber = Some((cupti, subscriber));
        Ok(())
    }

    fn switch(&self, id: FnId, on: bool) -> i32 {
        let Some((cupti, subscriber)) = self.subscriber else {
            return 0;
        };
        let domain = if id.api() == Api::Driver {
            DRIVER_DOMAIN
        } else {
            RUNTIME_DOMAIN
        };
        // SAFETY: the subscriber is live, and CUPTI checks the id.
        unsafe { (cupti.cuptiEnableCallback)(on.into(), subscriber, domain, id.cbid()) }
    }

    fn enable(&mut self, id: FnId) -> Result<(), i32> {
        if !self.enabled.contains(id) && !self.unknown.contains(id) {
            match self.switch(id, true) {
                0 => self.enabled.insert(id),
                INVALID_PARAMETER => self.unknown.insert(id),
                status => return Err(status),
            };
        }
        Ok(())
    }

    fn disable_if_spare(&mut self, id: FnId) {
        if self.enabled.contains(id) && !self.wanted.contains(id) && !self.pins.contains_key(&id) {
            self.switch(id, false);
            self.enabled.remove(id);
        }
    }

    fn is_idle(&self) -> bool {
        self.wanted.is_empty() && self.pins.is_empty()
    }

    fn unsubscribe_if_idle(&mut self) {
        let idle = self.is_idle();
        if let Some((cupti, subscriber)) = self.subscriber.take_if(|_| idle) {
            // SAFETY: the subscriber is live, and is not used again.
            unsafe { (cupti.cuptiUnsubscribe)(subscriber) };
        }
    }
}

/// Keeps callbacks enabled while it lives.
pub struct Pin(Vec<FnId>);

impl Pin {
    /// For a call whose callback an enclosing call has pinned.
    pub fn none() -> Self {
        Self(Vec::new())
    }

    /// Pins the callback of a call that began under the plan `generation`, and enables `more`.
    /// `None` if the call's exit may be lost already: it must then be left alone.
    pub fn take(call: FnId, generation: u64, more: impl Iterator<Item = FnId>) -> Option<Self> {
        let is_watched = || engine().plan().has_watched(call, generation);
        // No blocking: the holder may be unsubscribing, and CUPTI may make it wait for us.
        let mut subscription = loop {
            match SUBSCRIPTION.try_lock() {
                Ok(guard) => break guard,
                Err(TryLockError::Poisoned(guard)) => break guard.into_inner(),
                Err(TryLockError::WouldBlock) if is_watched() => std::thread::yield_now(),
                Err(TryLockError::WouldBlock) => return None,
            }
        };
        if !is_watched() {
            return None;
        }
        let functions: Vec<_> = more.chain([call]).collect();
        for &id in &functions {
            if let Err(status) = subscription.enable(id) {
                log::error!("CUPTI cannot report {}: its error {status}", id.info().name);
            }
            *subscription.pins.entry(id).or_default() += 1;
        }
        Some(Self(functions))
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        let mut subscription = lock(&SUBSCRIPTION);
        for &id in &self.0 {
            match subscription.pins.get_mut(&id) {
                Some(pins @ 2..) => *pins -= 1,
                _ => drop(subscription.pins.remove(&id)),
            }
            subscription.disable_if_spare(id);
        }
        // The last rule went while this call was under way. A callback must not unsubscribe.
        if subscription.is_idle() {
            let _ = process::spawn("cufaultinj-end", || {
                lock(&SUBSCRIPTION).unsubscribe_if_idle()
            });
        }
    }
}
