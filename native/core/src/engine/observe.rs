//! Which calls are observed.

use std::sync::Arc;

use super::Engine;
use super::rule::Rule;
use super::tally::Origin;
use crate::catalogue::{Api, FnId, FnSet, Kind, MemoryRole};
use crate::observe::Observe;
use crate::{Error, RuleSpec};

pub const OUT_OF_MEMORY: i32 = 2;

/// An [`Observe`] in force.
#[derive(Clone, Default)]
pub(super) struct Observing {
    pub traced: FnSet,
    /// It is among no plan's rules, so it neither fires nor changes what they match.
    pub template: Option<Arc<Rule>>,
    pub inventory: bool,
    /// Reported only so that the interceptor can amend their results.
    pub also_watched: FnSet,
}

impl Observing {
    /// Whether the inventory needs this call's effect, or the status that the driver gives it.
    pub fn books(&self, id: FnId) -> bool {
        let function = id.info();
        let can_tell = function.needs_device || function.errors.contains(&OUT_OF_MEMORY);
        let of_driver = id.api() == Api::Driver && (can_tell || function.memory().is_some());
        self.inventory && (of_driver || function.is_pool())
    }
}

/// Whether `memoryLimit` needs this call.
pub(super) fn limit_books(id: FnId) -> bool {
    use MemoryRole::{EndCapture, Free, Make, Register};
    id.info().memory().is_some_and(|role| match role {
        Make(_) | Register | EndCapture => false,
        Free(kind) => kind == Kind::Memory,
        _ => true,
    })
}

impl Engine {
    /// Has the interceptor see what `observe` needs, and `also_watched`. Objects that were made
    /// before are no longer live at their sites.
    pub fn observe(&self, observe: &Observe, also_watched: FnSet) -> Result<(), Error> {
        let traced = crate::select(&observe.traced).map_err(Error::Invalid)?;
        let before = self.update(|settings, state| {
            let compile = |spec: &RuleSpec| {
                spec.check().map_err(Error::Invalid)?;
                let spec = RuleSpec {
                    burst_anywhere: false,
                    ..spec.clone()
                };
                let rule = Rule::new(spec, Origin::Api, u64::MAX)?;
                state.cluster.admit(&rule, &settings.role)?;
                Ok::<_, Error>(Arc::new(rule))
            };
            settings.observing = Observing {
                traced,
                template: observe.rule.as_ref().map(compile).transpose()?,
                inventory: observe.inventory,
                also_watched,
            };
            Ok(self.plan())
        })?;
        if let Some(inventory) = before.inventory() {
            inventory.forget_sites();
        }
        Ok(())
    }
}
