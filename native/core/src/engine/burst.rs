//! Whose turn it is: the bursts under way on one thread, and the budget that each injection takes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::rule::Rule;
use crate::RuleSpec;
use crate::catalogue::{FnId, Group};

/// A match that fires.
pub(super) struct Turn {
    /// Its number among the rule's matches.
    pub n: u64,
    /// With `burstAnywhere`, its number in its burst.
    pub in_burst: Option<u64>,
    /// If it opens a burst: set for as long as it stands as an injection.
    pub opens: Option<Arc<AtomicBool>>,
}

struct Burst {
    rule: Arc<Rule>,
    /// With `burstAnywhere`.
    group: Option<Group>,
    taken: u64,
    opened: Arc<AtomicBool>,
}

impl Burst {
    /// Its first shot may still be waiting for the end of its call.
    fn may_go_on(&self) -> bool {
        Arc::strong_count(&self.opened) > 1 || self.opened.load(Relaxed)
    }
}

#[derive(Default)]
pub(super) struct Bursts(Vec<Burst>);

impl Bursts {
    pub fn drop_retired(&mut self) {
        self.0
            .retain(|burst| !burst.rule.tally.retired.load(Relaxed));
    }

    /// The position of the rule's burst that a call of `function` would go on with.
    #[inline(always)]
    pub fn find(&self, rule: &Arc<Rule>, function: FnId) -> Option<usize> {
        if self.0.is_empty() {
            return None;
        }
        self.0.iter().position(|burst| {
            Arc::ptr_eq(&burst.rule, rule)
                && match burst.group {
                    None => burst.may_go_on(),
                    // Nothing else holds these injections back.
                    group => group == function.info().group && burst.opened.load(Relaxed),
                }
        })
    }

    /// Takes the turn of the nth match, which is due, if the budget allows.
    #[cold]
    pub fn take_turn(
        &mut self,
        rule: &Arc<Rule>,
        function: FnId,
        n: u64,
        burst: Option<usize>,
    ) -> Option<Turn> {
        let taken = burst.map_or(0, |at| self.0[at].taken) + 1;
        let in_burst = rule.spec.burst_anywhere.then_some(taken);
        if !rule.has_started() || !rule.reserve(cost(&rule.spec, in_burst)) {
            return None;
        }
        let (length, mut opens) = (rule.spec.burst.unwrap_or(1), None);
        match burst {
            Some(at) if taken == length => drop(self.0.swap_remove(at)),
            Some(at) => self.0[at].taken = taken,
            None if length > 1 => {
                self.0.retain(Burst::may_go_on);
                self.0.push(Burst {
                    rule: Arc::clone(rule),
                    group: in_burst.and(function.info().group),
                    taken,
                    opened: Arc::clone(opens.insert(Arc::default())),
                });
            }
            None => {}
        }
        Some(Turn { n, in_burst, opens })
    }
}

/// What an injection takes of `times`. With `burstAnywhere`, the first takes for all.
pub(super) fn cost(spec: &RuleSpec, in_burst: Option<u64>) -> u64 {
    match in_burst {
        None => 1,
        Some(1) => spec.burst.unwrap_or(1),
        Some(_) => 0,
    }
}
