//! Watches a test's ordinary run, to see whether it is one to sweep.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cufaultinj_core::Error;
use cufaultinj_core::catalogue::pools;
use cufaultinj_core::observe::{Observe, Seen};
use cufaultinj_sweep::Template;

use super::runner;
use crate::{engine, observe};

/// How many rules had been set when the latest probe started, unless a sweep has begun since.
static RULES_BEFORE: AtomicU64 = AtomicU64::new(0);

pub fn start(template: &Template, by_stack: bool) -> Result<(), Error> {
    RULES_BEFORE.store(engine().rules_set(), Relaxed);
    observe::forget_sites();
    runner::start(&Observe {
        by_stack,
        rule: Some(template.rule().clone()),
        ..Observe::default()
    })
}

/// Whether one of the template's calls has come, or may have come unseen, as from a pool that is out
/// of reach. False if a sweep has come in between. Also gives the sites.
pub fn stop(with_stacks: bool) -> Result<(bool, Vec<Seen>), Error> {
    let processes = runner::observed(|_, _| with_stacks).unwrap_or_default();
    let mut sites = processes.iter().flat_map(|it| &it.observed.sites);
    let (plan, unseen) = (engine().plan(), observe::pools_out_of_reach());
    let is_blind = pools::with_bits(unseen).any(|pool| plan.slot(pool).observed)
        || processes.iter().any(|it| it.observed.lost.is_some());
    let has_calls = is_blind || sites.any(|seen| seen.calls > 0);
    let sites = processes.into_iter().flat_map(|it| it.observed.sites);
    runner::stop().map(|()| (has_calls, sites.collect()))
}

pub fn note_sweep() {
    RULES_BEFORE.store(u64::MAX, Relaxed);
}

pub fn has_own_faults() -> bool {
    RULES_BEFORE.load(Relaxed) != engine().rules_set()
        || !engine().rules().is_empty()
        || engine().status().memory_limit.is_some()
}
