//! Where a rule listens. Rules with the same reach share one, so that a plan costs little more
//! for ten thousand rules on a group than for one.

use std::collections::HashSet;
use std::sync::Arc;

use crate::RuleSpec;
use crate::catalogue::{Api, FnId, FnSet, Group};

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Reach {
    /// Where the rule matches.
    pub calls: FnSet,
    /// The runtime calls under which it leaves driver calls alone: those that it matches, since
    /// an application call is one match, and those in `except`.
    pub above: FnSet,
    /// The groups of its driver calls, one bit each.
    driver_groups: u16,
}

impl Reach {
    fn new(spec: &RuleSpec, calls: FnSet) -> Self {
        let drivers = || calls.iter().filter(|id| id.api() == Api::Driver);
        let mut above = FnSet::default();
        if drivers().next().is_some() {
            let excepted = spec.excepted();
            let named = calls.iter().chain(excepted.iter());
            above.extend(named.filter(|id| id.api() == Api::Runtime));
        }
        let groups = drivers().filter_map(|id| id.info().group);
        let driver_groups = groups.fold(0, |bits, group| bits | 1 << group as u16);
        Self {
            calls,
            above,
            driver_groups,
        }
    }

    /// Whether the rule may match the driver calls that this runtime call makes.
    #[inline]
    pub fn sees_beneath(&self, runtime: FnId) -> bool {
        !self.above.contains(runtime)
    }

    pub fn has_driver_call_in(&self, group: Group) -> bool {
        self.driver_groups >> group as u16 & 1 != 0
    }
}

/// The reaches in use.
#[derive(Default)]
pub(super) struct Reaches(HashSet<Arc<Reach>>);

impl Reaches {
    pub fn share(&mut self, spec: &RuleSpec, calls: FnSet) -> Arc<Reach> {
        let reach = Reach::new(spec, calls);
        if let Some(known) = self.0.get(&reach) {
            return Arc::clone(known);
        }
        if self.0.len() == self.0.capacity() {
            self.0.retain(|known| Arc::strong_count(known) > 1);
            self.0.reserve(self.0.len());
        }
        let reach = Arc::new(reach);
        self.0.insert(Arc::clone(&reach));
        reach
    }
}
