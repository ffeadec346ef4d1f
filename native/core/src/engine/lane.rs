//! The hot path: one thread's view of the engine, and the decision for each of its calls.

use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use cufaultinj_stack::Stack;

use super::burst::{Bursts, Turn};
use super::filter::{Filter, LazyStack};
use super::matches::ShareId;
use super::rule::Rule;
use super::within::Within;
use super::{Call, Engine, Plan, Shot};
use crate::catalogue::FnId;

/// The runtime call from inside which a driver call was made.
#[derive(Clone, Copy)]
pub struct Above {
    pub function: FnId,
    /// Its own rules are still to be decided, together with this call's.
    pub undecided: bool,
}

/// What the engine keeps for each thread.
pub struct Lane {
    engine: &'static Engine,
    plan: Arc<Plan>,
    bursts: Bursts,
    share_id: ShareId,
    pub within: Within,
}

impl Lane {
    pub fn new(engine: &'static Engine) -> Self {
        Self {
            engine,
            plan: engine.plan(),
            bursts: Bursts::default(),
            share_id: ShareId::next(),
            within: Within::default(),
        }
    }

    /// Catches up with the engine: one load, unless the settings have changed.
    #[inline]
    pub fn refresh(&mut self) -> &Plan {
        if self.engine.generation.load(Acquire) != self.plan.generation {
            self.take_new_plan();
        }
        &self.plan
    }

    #[cold]
    fn take_new_plan(&mut self) {
        self.plan = self.engine.plan();
        self.bursts.drop_retired();
    }

    #[inline]
    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// Whether to count a call of an observed function, made inside the runtime call `above`.
    #[inline(never)]
    pub fn observes(&self, call: &impl Call, above: Option<FnId>) -> bool {
        let (observing, function) = (&self.plan.settings.observing, call.function());
        let matches = |rule: &Rule| {
            above.is_none_or(|above| rule.reach.sees_beneath(above))
                && !self.within.hides_from(&rule.reach)
                && (rule.filters.is_empty() || passes_alone(rule, call))
        };
        observing.traced.contains(function) || observing.template.as_deref().is_some_and(matches)
    }

    /// Counts the call for every rule that it matches. If `may_fire`, the first of them that
    /// fires gives a shot.
    #[inline(always)]
    pub fn decide(
        &mut self,
        call: &impl Call,
        above: Option<Above>,
        may_fire: bool,
    ) -> Option<Shot> {
        let (plan, function) = (&*self.plan, call.function());
        let inherits = above.is_some_and(|above| above.undecided);
        // Most calls meet one rule, and need none of the general case's set-up.
        let rule = match *plan.positions(function) {
            [position] if !inherits && plan.rule(position).anywhere.is_none() => {
                plan.rule(position)
            }
            _ => return self.decide_in_order(call, above, may_fire),
        };
        if above.is_some_and(|above| !rule.reach.sees_beneath(above.function))
            || self.within.hides_from(&rule.reach)
            || !(rule.filters.is_empty() || passes_alone(rule, call))
        {
            return None;
        }
        let turn = count(
            rule,
            function,
            plan.seed,
            may_fire,
            self.share_id,
            &mut self.bursts,
        )?;
        Some(Shot::new(self.engine, &self.plan, rule, turn, function))
    }

    #[inline(never)]
    fn decide_in_order(
        &mut self,
        call: &impl Call,
        above: Option<Above>,
        may_fire: bool,
    ) -> Option<Shot> {
        let (plan, function) = (&*self.plan, call.function());
        let mut own = plan.positions(function);
        let mut inherited = match above {
            Some(Above {
                function,
                undecided: true,
            }) => plan.positions(function),
            _ => &[],
        };
        let stack = LazyStack::new(Stack::capture);
        let mut winner = None;
        loop {
            let from_above = inherited
                .first()
                .is_some_and(|p| own.first().is_none_or(|o| p <= o));
            let list = if from_above { &mut inherited } else { &mut own };
            let Some(&position) = list.split_off_first() else {
                break;
            };
            let rule = plan.rule(position);
            let visible =
                from_above || above.is_none_or(|above| rule.reach.sees_beneath(above.function));
            let named = (above.filter(|_| from_above)).map_or(function, |above| above.function);
            let may_fire = may_fire && winner.is_none();
            let matches = || match &rule.anywhere {
                None => passes(&rule.filters, call, &stack),
                Some(anywhere) if may_fire && self.bursts.find(rule, named).is_some() => {
                    passes(&anywhere.filters, call, &stack)
                }
                Some(anywhere) => {
                    anywhere.starts.contains(named) && passes(&rule.filters, call, &stack)
                }
            };
            if visible
                && !self.within.hides_from(&rule.reach)
                && matches()
                && let Some(turn) = count(
                    rule,
                    named,
                    plan.seed,
                    may_fire,
                    self.share_id,
                    &mut self.bursts,
                )
            {
                winner = Some((rule, turn, named));
            }
        }
        let (rule, turn, named) = winner?;
        Some(Shot::new(self.engine, &self.plan, rule, turn, named))
    }
}

#[inline(always)]
fn passes(filters: &[Filter], call: &impl Call, stack: &LazyStack) -> bool {
    filters.iter().all(|f| f.holds(call, stack))
}

/// Out of line, with its room for a stack, so that rules without filters do not pay for it.
#[inline(never)]
fn passes_alone(rule: &Rule, call: &impl Call) -> bool {
    passes(&rule.filters, call, &LazyStack::new(Stack::capture))
}

/// Counts a match, and gives its turn if it fires.
#[inline(always)]
fn count(
    rule: &Arc<Rule>,
    function: FnId,
    seed: u64,
    may_fire: bool,
    share_id: ShareId,
    bursts: &mut Bursts,
) -> Option<Turn> {
    let burst = bursts.find(rule, function);
    let n = (rule.tally.matched).count(share_id, &rule.trigger, seed, burst.is_some())?;
    let due = may_fire && (burst.is_some() || rule.trigger.fires(seed, n));
    due.then(|| bursts.take_turn(rule, function, n, burst))?
}
