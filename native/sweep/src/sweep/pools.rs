//! What a sweep has to say about the memory pools inside the program.

use std::collections::BTreeMap;

use cufaultinj_core::catalogue::pools;

use super::Sweep;
use crate::evidence::Evidence;
use crate::report::Run;
use crate::text::counted;
use crate::verdict::Verdict;

impl Sweep {
    /// A sweep that was to fail a pool cannot pass without it.
    pub(super) fn note_out_of_reach(&mut self, run: &Evidence) {
        for pool in (run.processes.iter()).flat_map(|it| &it.observed.out_of_reach) {
            let why = pools::out_of_reach(pool);
            if self.options.template.names(pool) {
                self.doubt(format!(
                    "{why}. To sweep only the driver's allocations, name the calls @alloc,@hostAlloc"
                ));
            } else {
                self.note(format!("{why}. Leaks inside it are not seen."));
            }
        }
    }

    /// A sweep of the driver's allocations says how many others it has had no way to fail.
    pub(super) fn note_served(&mut self, warm: &Evidence) {
        let served: u64 = warm.processes.iter().map(|it| it.observed.served).sum();
        if self.empty_caches && served > 0 {
            self.note(format!(
                "Pools served {} without the driver, out of this sweep's reach. Name @poolAlloc to \
                 fail them.",
                counted(served, "allocation")
            ));
        }
    }
}

/// One note for each line at which a request for a plain retry has failed the job.
pub(super) fn outside_retry_blocks(runs: &[Run]) -> Vec<String> {
    let mut lines = BTreeMap::<_, usize>::new();
    for Run {
        verdict, target, ..
    } in runs
    {
        if *verdict == Verdict::Reported && target.is_retry() && target.nth == 1 {
            *lines
                .entry(target.stack.describe(&target.place))
                .or_default() += 1;
        }
    }
    let note = |(line, places)| {
        format!(
            "Outside any retry block: {line}, {}.",
            counted(places, "place")
        )
    };
    lines.into_iter().map(note).collect()
}
