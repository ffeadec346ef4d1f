//! Where a rule listens.

use std::collections::BTreeSet;

use super::filter::Filter;
use crate::RuleSpec;
use crate::catalogue::{Api, FnId, FnSet, Group, Library};

pub(super) struct Reach {
    /// Where the rule matches.
    pub calls: FnSet,
    /// The calls of the runtime and of libraries under which it leaves others alone: those that it
    /// matches, since an application call is one match, and those in `except`.
    pub above: FnSet,
    driver_groups: BTreeSet<Group>,
}

impl Reach {
    pub fn new(spec: &RuleSpec, calls: FnSet) -> Self {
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

/// What a rule with `burstAnywhere` has besides.
pub(super) struct Anywhere {
    /// The calls at which a burst can start.
    pub starts: FnSet,
    /// Those that the fault itself needs, which hold within a burst too.
    pub filters: Vec<Filter>,
}

impl Anywhere {
    /// Also adds to the rule's `calls` the rest of their groups, as far as the fault applies.
    pub fn new(spec: &RuleSpec, calls: &mut FnSet) -> Self {
        let starts = calls.clone();
        let is_named = |group| starts.iter().any(|id| id.info().group == Some(group));
        let groups = Group::all().filter(|&group| is_named(group));
        let bare = RuleSpec {
            call: groups.flat_map(|group| group.name().parse()).collect(),
            except: spec.except.clone(),
            fault: spec.fault,
            code: spec.code,
            millis: spec.millis,
            bits: spec.bits,
            value: spec.value,
            bytes: spec.bytes,
            ..RuleSpec::default()
        };
        // A runtime call is met at the driver, where its work is done.
        let others = bare.check().unwrap_or_default();
        calls.extend(others.iter().filter(|id| id.api() != Api::Runtime));
        Self {
            starts,
            filters: Filter::of(&bare),
        }
    }
}
