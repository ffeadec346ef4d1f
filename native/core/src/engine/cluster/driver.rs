//! The driver's side: it shares the settings, grants injections and adds up the counts.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Answer, Claim, Report, SharedRule, Snapshot, decode, encode};
use crate::Error;
use crate::engine::burst::cost;
use crate::engine::rule::Rule;
use crate::engine::{Engine, lock};

fn is_spent(rule: &Rule) -> bool {
    let next = cost(&rule.spec, rule.spec.burst_anywhere.then_some(1));
    !rule.spec.per_executor
        && rule.tally.reserved.load(Relaxed).saturating_add(next) > rule.budget()
}

impl Engine {
    /// The current version, and the settings unless `since` is that version.
    pub fn export(&self, since: u64) -> (u64, Option<String>) {
        let state = lock(&self.state);
        let version = state.cluster.version;
        if version == since {
            return (version, None);
        }
        let settings = &self.plan().settings;
        let share = |rule: &Arc<Rule>| SharedRule {
            id: rule.tally.id,
            spec: Arc::clone(&rule.spec),
            spent: is_spent(rule),
        };
        let snapshot = Snapshot {
            rules: settings.rules.iter().map(share).collect(),
            seed: settings.seed,
            label: settings.label.clone(),
            log_level: settings.log_level,
            memory_limit: settings.memory_limit,
            excluded_gpus: settings.excluded_gpus.clone(),
            observed: settings.observing.inventory || settings.observing.template.is_some(),
        };
        (version, Some(encode(&snapshot)))
    }

    /// Answers a claim. A granted one is counted and recorded here before it acts there.
    pub fn grant(&self, claim: &str) -> Result<String, Error> {
        let Claim { id, event } = decode(claim)?;
        let mut state = lock(&self.state);
        let plan = self.plan();
        let Some(rule) = plan.settings.rules.iter().find(|rule| rule.tally.id == id) else {
            return Ok(encode(&Answer {
                granted: false,
                spent: true,
            }));
        };
        let executor = event.executor.clone();
        let granted = (rule.spec.per_executor || rule.reserve(cost(&rule.spec, event.in_burst)))
            && self.record(&rule.tally, event).is_some();
        if granted {
            state.cluster.last_hit = executor;
        }
        let spent = is_spent(rule);
        state.cluster.version += u64::from(granted && spent);
        Ok(encode(&Answer { granted, spent }))
    }

    /// Adds an executor's report to the counts.
    pub fn merge(&self, report: &str) -> Result<(), Error> {
        let Report { changes, refused } = decode(report)?;
        let state = &mut *lock(&self.state);
        state.cluster.refused += refused;
        for change in changes {
            let Some(tally) = state.history.find(&change.name, Some(change.id)) else {
                continue;
            };
            tally.matched.elsewhere.fetch_add(change.matched, Relaxed);
            if let Some(event) = change.refund {
                self.retract(tally, &event);
                tally.give_back(event.spec.map_or(1, |spec| cost(&spec, event.in_burst)));
                state.cluster.version += 1;
            }
            if let Some(cause) = change.missed {
                state.cluster.failure.get_or_insert(format!(
                    "rule {:?} missed an injection, since an executor did not reach Spark's \
                     driver: {cause}",
                    change.name
                ));
            }
        }
        Ok(())
    }

    /// The executor that was granted the latest injection.
    pub fn last_hit(&self) -> Option<String> {
        lock(&self.state).cluster.last_hit.clone()
    }

    /// Notes why rules do not reach an executor.
    pub fn fail(&self, reason: String) {
        lock(&self.state).cluster.failure.get_or_insert(reason);
    }

    /// Returns a noted failure, once.
    pub fn check_executors(&self) -> Result<(), Error> {
        lock(&self.state)
            .cluster
            .failure
            .take()
            .map_or(Ok(()), |reason| Err(Error::State(reason)))
    }
}
