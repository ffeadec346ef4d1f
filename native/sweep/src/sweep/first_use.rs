//! Tries the calls that come only at first use, such as those that fill a cache or start a library.
//!
//! A test's ordinary run has reached such a place, and its warm runs do not. So a clean run in a new
//! process finds the place again, and each fault there gets a new process too.

use std::io;

use super::Sweep;
use super::discover::failure;
use crate::evidence::Evidence;

impl Sweep {
    /// Whether a place may be left that warm runs do not reach.
    pub(super) fn needs_first_use(&mut self) -> bool {
        let Some(selection) = &mut self.selection else {
            return false;
        };
        for place in &self.plan.places {
            selection.first_use.remove(&place.number);
        }
        let is_asked_for = |place: &u64| {
            selection
                .places
                .as_ref()
                .is_none_or(|it| it.contains(place))
                && (self.only.as_ref()).is_none_or(|it| it.place == format!("{place:016x}"))
        };
        selection.first_use.retain(is_asked_for);
        !selection.first_use.is_empty()
    }

    pub(super) fn record_first_use(&mut self, run: &Evidence) -> io::Result<()> {
        if let Some(how) = failure(run) {
            self.error = Some(format!(
                "the test fails without any fault in a new process ({how})\n{}",
                run.output
            ));
            return Ok(());
        }
        if let Some(selection) = &self.selection {
            (self.plan).add_first_uses(run, &selection.first_use, &mut self.symbols);
        }
        self.judge.learn_first_use(run);
        self.first_use_seconds = run.seconds;
        self.finish_planning();
        Ok(())
    }
}
