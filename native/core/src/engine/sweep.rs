//! The rule of one run of a sweep inside this process.
//!
//! It is none of the test's: no scope answers for it, no count lists it, and it is not logged.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::tally::Origin;
use super::tally::Tally;
use super::{Engine, lock};
use crate::{Error, RuleSpec};

pub struct SweepRule {
    tally: Arc<Tally>,
    seed_before: u64,
}

impl SweepRule {
    /// The injections that stand.
    pub fn injected(&self) -> u64 {
        self.tally.injected.load(Relaxed)
    }
}

impl Engine {
    /// The seed holds for as long as the rule does.
    pub fn set_sweep_rule(&self, spec: RuleSpec, seed: u64) -> Result<SweepRule, Error> {
        self.update(|settings, state| {
            let rule = state.compile(spec, Origin::Sweep, &settings.role)?;
            let tally = Arc::clone(&rule.tally);
            settings.rules.push(rule);
            let seed_before = std::mem::replace(&mut settings.seed, seed);
            Ok(SweepRule { tally, seed_before })
        })
    }

    pub fn remove_sweep_rule(&self, rule: &SweepRule) -> Result<(), Error> {
        self.update(|settings, _| {
            (settings.rules).retain(|it| !Arc::ptr_eq(&it.tally, &rule.tally));
            settings.seed = rule.seed_before;
            Ok(())
        })
    }

    /// For a fork, whose injections the sweep would never hear of.
    pub fn remove_sweep_rules(&self) -> Result<(), Error> {
        self.update(|settings, _| {
            (settings.rules).retain(|it| it.origin != Origin::Sweep);
            Ok(())
        })
    }

    /// How many rules have ever been set, a sweep's too.
    pub fn rules_set(&self) -> u64 {
        lock(&self.state).last_id
    }
}
