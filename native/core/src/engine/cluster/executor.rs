//! An executor's side: it copies the driver's settings, asks before it injects, and reports.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::{Change, Claim, Report, SharedRule, Snapshot, Ticket, decode, encode};
use crate::engine::rule::Rule;
use crate::engine::tally::Origin;
use crate::engine::{Engine, lock};
use crate::{Error, Event};

fn driver_id(rule: &Rule) -> Option<u64> {
    match rule.origin {
        Origin::Driver(id) => Some(id),
        _ => None,
    }
}

impl Engine {
    /// Replaces the rules that came from the driver. Those that stay keep their counts. Gives
    /// whether a sweep on the driver is observing.
    pub fn import(&self, snapshot: &str) -> Result<bool, Error> {
        let snapshot: Snapshot = decode(snapshot)?;
        self.update(|settings, state| {
            let before = std::mem::take(&mut settings.rules);
            let names: HashSet<_> = snapshot
                .rules
                .iter()
                .filter_map(|r| r.spec.name.as_deref())
                .collect();
            let own = |rule: &&Arc<Rule>| driver_id(rule).is_none() && !names.contains(rule.name());
            settings.rules.extend(before.iter().filter(own).cloned());
            let known: HashMap<_, _> = before.iter().map(|rule| (driver_id(rule), rule)).collect();
            for SharedRule { id, spec, spent } in snapshot.rules {
                let rule = match known.get(&Some(id)) {
                    Some(&rule) => Arc::clone(rule),
                    None => state.compile(
                        Arc::unwrap_or_clone(spec),
                        Origin::Driver(id),
                        &settings.role,
                    )?,
                };
                rule.spent.store(spent, Relaxed);
                settings.rules.push(rule);
            }
            // What an executor's own config file has set stands, unless the driver sets it too.
            let has_file = state.loaded.is_any();
            if !snapshot.excluded_gpus.is_empty()
                && settings.excluded_gpus != snapshot.excluded_gpus
            {
                self.host.exclude_gpus(&snapshot.excluded_gpus)?;
                settings.excluded_gpus = snapshot.excluded_gpus;
            }
            if snapshot.memory_limit.is_some() || !state.loaded.set_the_limit {
                settings.memory_limit = snapshot.memory_limit;
                state.loaded.set_the_limit = false;
            }
            if !has_file || settings.rules.iter().any(|rule| driver_id(rule).is_some()) {
                (settings.seed, settings.log_level) = (snapshot.seed, snapshot.log_level);
            }
            settings.label = snapshot.label;
            Ok(snapshot.observed)
        })
    }

    /// Asks the driver for an injection, and waits a bounded time for the answer.
    pub(in crate::engine) fn claim(&self, rule: &Rule, id: u64, event: &Event) -> bool {
        let claim = encode(&Claim {
            id,
            event: event.clone(),
        });
        match self.claims.ask(id, event, claim) {
            Ok(answer) => {
                rule.spent.fetch_or(answer.spent, Relaxed);
                answer.granted
            }
            Err(cause) => {
                log::error!(
                    "rule {:?} did not inject, since Spark's driver was not reached: {cause}",
                    rule.name()
                );
                self.claims.miss(rule.name(), id, cause);
                false
            }
        }
    }

    /// The next claim to carry to the driver, if one comes in time.
    pub fn next_claim(&self, wait: Duration) -> Option<Ticket> {
        self.claims.next(wait)
    }

    /// Delivers the driver's answer to a claim, or why there is none.
    pub fn answer(&self, ticket: u64, answer: Result<&str, String>) {
        let answer = answer.and_then(|text| decode(text).map_err(|error| error.to_string()));
        self.claims.answer(ticket, answer);
    }

    /// What has changed since the last report, if anything has.
    pub fn drain(&self) -> Option<String> {
        let mut state = lock(&self.state);
        let (plan, removed) = (self.plan(), std::mem::take(&mut state.cluster.unreported));
        let mut changes = self.claims.take_unreported();
        for rule in plan.settings.rules.iter().chain(&removed) {
            let total = rule.tally.matched.total();
            let matched = total - rule.reported.swap(total, Relaxed);
            if let (Some(id), 1..) = (driver_id(rule), matched) {
                changes.push(Change {
                    name: rule.name().to_owned(),
                    id,
                    matched,
                    ..Change::default()
                });
            }
        }
        let total = plan.ledger().map_or(0, |ledger| ledger.usage().refused);
        let refused = total.saturating_sub(std::mem::replace(&mut state.cluster.refused, total));
        (!changes.is_empty() || refused > 0).then(|| encode(&Report { changes, refused }))
    }
}
