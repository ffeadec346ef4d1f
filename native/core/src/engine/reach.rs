//! Where a rule listens. Rules with the same reach share one, so that a plan costs little more
//! for ten thousand rules on a group than for one.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crate::RuleSpec;
use crate::catalogue::{Api, FnId, FnSet, Group, Library};

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Reach {
    /// Where the rule matches.
    pub calls: FnSet,
    /// The calls of the runtime and of libraries under which it leaves others alone: those that it
    /// matches, since an application call is one match, and those in `except`.
    pub above: FnSet,
    driver_groups: BTreeSet<Group>,
}

impl Reach {
    fn new(spec: &RuleSpec, calls: FnSet) -> Self {
        let drivers = || calls.iter().filter(|id| id.api() == Api::Driver);
        let (has_drivers, excepted) = (drivers().next().is_some(), spec.excepted());
        let encloses = |id: &FnId| match id.api() {
            Api::Driver => false,
            Api::Runtime => has_drivers,
            Api::Library => id.info().library != Some(Library::CUFILE),
        };
        let above = calls
            .iter()
            .chain(excepted.iter())
            .filter(encloses)
            .collect();
        let driver_groups = drivers().filter_map(|id| id.info().group).collect();
        Self {
            calls,
            above,
            driver_groups,
        }
    }

    /// Whether the rule may match the calls that this one makes.
    #[inline]
    pub fn sees_beneath(&self, outer: FnId) -> bool {
        !self.above.contains(outer)
    }

    pub fn has_driver_call_in(&self, group: Group) -> bool {
        self.driver_groups.contains(&group)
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
