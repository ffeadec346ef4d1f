//! A rule has fired: from the reserved injection to its count and its event.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::burst::{Turn, cost};
use super::rule::Rule;
use super::tally::Origin;
use super::tally::Tally;
use super::{Call, Engine, Plan, Thread, lock};
use crate::catalogue::FnId;
use crate::catalogue::codes::{Code, ECC_UNCORRECTABLE, NCCL_REMOTE_ERROR};
use crate::{Event, Fault, RuleSpec};

/// One injection, held against the rule's budget. Dropped without `commit`, it goes back.
pub struct Shot(Box<Inner>);

struct Inner {
    engine: &'static Engine,
    plan: Arc<Plan>,
    rule: Arc<Rule>,
    turn: Turn,
    function: FnId,
    /// Once it is committed.
    event: Option<Arc<Event>>,
}

/// The time for which one setting of a rule is in force.
pub struct Term(Arc<Tally>);

impl Term {
    pub fn is_over(&self) -> bool {
        self.0.retired.load(Relaxed)
    }
}

impl Shot {
    #[cold]
    pub(super) fn new(
        engine: &'static Engine,
        plan: &Arc<Plan>,
        rule: &Arc<Rule>,
        turn: Turn,
        function: FnId,
    ) -> Self {
        let (plan, rule) = (Arc::clone(plan), Arc::clone(rule));
        Self(Box::new(Inner {
            engine,
            plan,
            rule,
            turn,
            function,
            event: None,
        }))
    }

    pub fn spec(&self) -> &RuleSpec {
        &self.0.rule.spec
    }

    pub fn term(&self) -> Term {
        Term(Arc::clone(&self.0.rule.tally))
    }

    /// The code that goes with the fault, if it has one.
    pub fn code(&self) -> Option<Code> {
        let spec = self.spec();
        match spec.fault {
            Fault::Error => spec
                .code
                .or_else(|| Some(self.0.function.info().default_code())),
            Fault::Sticky if self.0.function.info().is_cuda() => {
                spec.code.or(Some(Code::Cuda(ECC_UNCORRECTABLE)))
            }
            Fault::Sticky => spec.code.or(Some(NCCL_REMOTE_ERROR)),
            fault => fault.exception_code().map(Code::Cuda),
        }
    }

    /// `count` different numbers below `all`, sorted. A replay draws the same.
    fn draw(&self, count: u64, all: u64) -> Vec<u64> {
        let Inner {
            plan, rule, turn, ..
        } = &*self.0;
        let mut random = Xoshiro256PlusPlus::seed_from_u64(rule.trigger.draw(plan.seed, turn.n));
        let chosen = rand::seq::index::sample(&mut random, all as usize, count.min(all) as usize);
        let mut numbers: Vec<_> = chosen.iter().map(|number| number as u64).collect();
        numbers.sort_unstable();
        numbers
    }

    /// As `commit`, for `corrupt` on a destination of this size. Gives the sorted offsets of the
    /// bits to flip.
    pub fn commit_bits(&mut self, call: &impl Call, bytes: u64) -> Option<Vec<u64>> {
        let bits = self.draw(self.spec().bits.unwrap_or(1), bytes.saturating_mul(8));
        let note = |event: &mut Event| event.flipped = Some(bits.clone());
        (!bits.is_empty() && self.commit_with(call, note)).then_some(bits)
    }

    /// The same for a destination with this many elements. Gives the one that gets the `value`.
    pub fn commit_element(&mut self, call: &impl Call, elements: u64) -> Option<u64> {
        let element = self.draw(1, elements).pop()?;
        (self.commit_with(call, |event| event.element = Some(element))).then_some(element)
    }

    /// Counts the injection and records its event. The fault must follow if and only if this
    /// returns true: the rule may be gone by now, or Spark's driver may refuse.
    #[must_use]
    pub fn commit(&mut self, call: &impl Call) -> bool {
        self.commit_with(call, |_| {})
    }

    fn commit_with(&mut self, call: &impl Call, note: impl FnOnce(&mut Event)) -> bool {
        let Inner { engine, rule, .. } = &*self.0;
        if rule.tally.retired.load(Relaxed) {
            return false;
        }
        // A sticky error counts once. A call that matched while it was setting in only meets it.
        let stuck = (rule.spec.fault == Fault::Sticky).then(|| lock(&rule.stuck));
        if stuck.as_deref() == Some(&true) {
            return self.0.function.info().needs_device;
        }
        let refuses = |allows: &fn(&str, u64) -> bool| !allows(rule.name(), self.0.turn.n);
        // The first of such a burst has got the permit for the rest.
        if self.0.turn.in_burst <= Some(1) && engine.permit.get().is_some_and(refuses) {
            return false;
        }
        let mut event = self.event(call);
        note(&mut event);
        if let Origin::Driver(id) = rule.origin
            && !engine.claim(rule, id, &event)
        {
            return false;
        }
        let Some(event) = engine.record(&rule.tally, event) else {
            return false;
        };
        stuck.into_iter().for_each(|mut stuck| *stuck = true);
        self.0.event = Some(event);
        self.0.set_opened(true);
        true
    }

    /// Takes back a committed injection whose fault did not take effect.
    pub fn retract(mut self) {
        let Some(event) = self.0.event.take() else {
            return;
        };
        let Inner { engine, rule, .. } = &*self.0;
        engine.retract(&rule.tally, &event);
        if let Origin::Driver(id) = rule.origin {
            engine.claims.refund(id, &event);
        }
    }

    /// Starts the simulated sticky error of a committed shot.
    pub fn stick(&self, code: i32) {
        let Inner { engine, rule, .. } = &*self.0;
        let stuck = engine.update(|settings, _| {
            if !settings
                .stuck
                .iter()
                .any(|(stuck, _)| Arc::ptr_eq(stuck, rule))
            {
                settings.stuck.push((Arc::clone(rule), code));
            }
            Ok(())
        });
        if let Err(error) = stuck {
            log::error!(
                "the error of rule {:?} cannot be made sticky: {error}",
                rule.name()
            );
        }
    }

    fn event(&self, call: &impl Call) -> Event {
        let Inner {
            engine,
            plan,
            rule,
            turn,
            function,
            ..
        } = &*self.0;
        let journal = lock(&engine.journal);
        let (process, early) = (journal.process.clone(), journal.early.clone());
        drop(journal);
        Event {
            time: humantime::format_rfc3339_micros(SystemTime::now()).to_string(),
            pid: std::process::id(),
            thread: call.thread().name().text().to_owned(),
            rule: rule.name().to_owned(),
            n: turn.n,
            in_burst: turn.in_burst,
            call: function.info().name.to_owned(),
            fault: rule.spec.fault,
            code: self.code().map(|code| code.number()),
            seed: plan.settings.seed,
            kernel: call.kernel().map(|name| name.text().to_owned()),
            bytes: call.bytes(),
            device: call.device(),
            path: call.path().map(str::to_owned),
            pool: call.pool(),
            stack: cufaultinj_stack::nearest_frames(),
            process,
            early,
            executor: plan.settings.role.executor().map(str::to_owned),
            task: call.thread().task(),
            label: plan.settings.label.clone(),
            memory_limit: plan.settings.configured_limit,
            excluded_gpus: plan.settings.excluded_gpus.clone(),
            spec: Some(Arc::clone(&rule.event_spec)),
            ..Event::default()
        }
    }
}

impl Inner {
    fn set_opened(&self, stands: bool) {
        if let Some(opened) = &self.turn.opens {
            opened.store(stands, Relaxed);
        }
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if self.event.is_none() {
            self.set_opened(false);
            (self.rule.tally).give_back(cost(&self.rule.spec, self.turn.in_burst));
        }
    }
}
