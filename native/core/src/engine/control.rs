//! What the Java and C interfaces and the command line ask of the engine.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde::Serialize;

use super::cluster::Role;
use super::rule::Rule;
use super::tally::Origin;
use super::{Engine, State, lock};
use crate::error::unknown;
use crate::memory::Usage;
use crate::{Count, Counts, Error, Event, RuleSpec};

/// The engine's part of `status`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub armed: bool,
    /// Why it is not armed.
    pub reason: Option<String>,
    pub seed: u64,
    pub role: &'static str,
    pub memory_limit: Option<Usage>,
}

fn no_such_rule(name: &str, state: &State) -> Error {
    Error::Invalid(unknown("rule", name, state.history.names()))
}

pub(super) fn check_label(label: Option<&str>) -> Result<(), Error> {
    const MAX_LABEL: usize = 4096;
    if label.is_some_and(|label| label.len() > MAX_LABEL) {
        return Err(Error::Invalid(format!(
            "the label is longer than {MAX_LABEL} bytes"
        )));
    }
    Ok(())
}

impl Engine {
    /// Adds a rule after the others, or in the place of the one with its name.
    pub fn set_rule(&self, spec: RuleSpec) -> Result<Count, Error> {
        self.update(|settings, state| {
            let rule = state.compile(spec, Origin::Api, &settings.role)?;
            let count = rule.tally.read();
            let earlier = state.history.find(rule.name(), None);
            let is_it = |old: &Rule, earlier| Arc::ptr_eq(&old.tally, earlier);
            match earlier.and_then(|it| settings.rules.iter_mut().find(|old| is_it(old, it))) {
                Some(old) => *old = rule,
                None => settings.rules.push(rule),
            }
            Ok(count)
        })
    }

    /// Removes a rule. With an `id`, only that setting of it, if it is still in force.
    pub fn remove_rule(&self, name: &str, id: Option<u64>) -> Result<(), Error> {
        self.update(|settings, state| {
            match state.history.find(name, id) {
                Some(tally) => settings
                    .rules
                    .retain(|rule| !Arc::ptr_eq(&rule.tally, tally)),
                None if id.is_none() => return Err(no_such_rule(name, state)),
                None => {}
            }
            Ok(())
        })
    }

    pub fn clear_rules(&self) -> Result<(), Error> {
        self.update(|settings, _| {
            settings.rules.clear();
            Ok(())
        })
    }

    /// Drops every rule, count, event and limit, and any label but the open test's. Scopes still
    /// answer for the rules that never fired.
    pub fn reset(&self) -> Result<(), Error> {
        let mut state = lock(&self.state);
        self.update_locked(&mut state, |settings, state| {
            settings.rules.clear();
            (settings.memory_limit, settings.label) = (None, state.scopes.label());
            Ok(())
        })?;
        state.history = Default::default();
        state.cluster.failure = None;
        self.injected.store(0, Relaxed);
        lock(&self.journal).clear();
        Ok(())
    }

    /// Does again all that depends on the environment: `env`, `rank` and `excludedGpus`.
    pub fn follow_environment(&self) -> Result<(), Error> {
        self.update(|settings, _| {
            (settings.rules.iter()).for_each(|rule| rule.read_environment());
            match settings.role {
                Role::Driver => Ok(()),
                _ => self.host.exclude_gpus(&settings.excluded_gpus),
            }
        })
    }

    pub fn set_seed(&self, seed: u64) -> Result<(), Error> {
        self.update(|settings, _| {
            settings.seed = seed;
            Ok(())
        })
    }

    pub fn set_label(&self, label: Option<String>) -> Result<(), Error> {
        check_label(label.as_deref())?;
        self.update(|settings, _| {
            settings.label = label;
            Ok(())
        })
    }

    /// Sets or lifts the memory limit, and returns the one before.
    pub fn set_memory_limit(&self, limit: Option<u64>) -> Result<Option<u64>, Error> {
        self.update(|settings, state| {
            state.loaded.set_the_limit = false;
            Ok(std::mem::replace(&mut settings.memory_limit, limit))
        })
    }

    /// From now on an injection happens only if `allows` says so just before it is counted. It is
    /// given the rule's name and the match's number.
    pub fn set_permit(&self, allows: fn(&str, u64) -> bool) {
        self.permit.get_or_init(|| allows);
    }

    /// Gives the `process` and the `early` of events.
    pub fn set_process(&self, name: String, early: Vec<String>) {
        let mut journal = lock(&self.journal);
        (journal.process, journal.early, journal.forks) = (Some(name), early, 0);
    }

    pub fn process(&self) -> Option<String> {
        lock(&self.journal).process.clone()
    }

    /// Logs a fault that is no rule's, within the same rate limit as injections.
    pub fn log_fault(&self, line: &dyn Display) {
        lock(&self.journal).log(line);
    }

    /// The rules in force, in order.
    pub fn rules(&self) -> Vec<Arc<RuleSpec>> {
        self.plan()
            .settings
            .rules
            .iter()
            .map(|rule| Arc::clone(&rule.spec))
            .collect()
    }

    /// The counts of the setting `id` of a rule, or of its latest.
    pub fn count(&self, name: &str, id: Option<u64>) -> Result<Count, Error> {
        let state = lock(&self.state);
        let tally = state
            .history
            .find(name, id)
            .ok_or_else(|| no_such_rule(name, &state))?;
        Ok(tally.read())
    }

    pub fn counts(&self) -> Counts {
        Counts {
            injected: self.injected(),
            rules: lock(&self.state).history.read(),
        }
    }

    /// Every injection since the start or the last reset.
    pub fn injected(&self) -> u64 {
        self.injected.load(Relaxed)
    }

    pub fn events(&self) -> Vec<Event> {
        lock(&self.journal).latest()
    }

    pub fn status(&self) -> Status {
        let (state, plan) = (lock(&self.state), self.plan());
        let settings = &plan.settings;
        let armed = !plan.watched().is_empty();
        let reason = match &state.unarmed {
            _ if settings.role == Role::Driver => "this is Spark's driver; executors arm".into(),
            Some(error) => error.to_string(),
            None if settings.rules.is_empty() => "there is no rule and no memory limit".into(),
            None => "no rule applies to this process now".into(),
        };
        let unused = |limit| Usage {
            limit,
            used: 0,
            refused: state.cluster.refused,
        };
        Status {
            armed,
            reason: (!armed).then_some(reason),
            seed: settings.seed,
            role: settings.role.name(),
            memory_limit: plan
                .ledger()
                .map(|l| l.usage())
                .or(settings.memory_limit.map(unused)),
        }
    }
}
