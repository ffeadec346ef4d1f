//! Finds noise by experiment. A run whose results differ waits for a fresh clean run and a control
//! run, in which the same call is only delayed. Whatever changes in those is noise.

use std::io;

use cufaultinj_core::Fault;

use super::Sweep;
use super::discover::failure;
use super::queue::{Task, Test};
use crate::attempt::Attempt;
use crate::content::{Part, Source};
use crate::evidence::Evidence;
use crate::plan::Aim;

/// Over a second, so that a clock that counts whole seconds moves too.
const LEAST_DELAY: f64 = 1.1;
/// So many control runs speak for all calls from one place.
const MAX_CONTROLS: usize = 3;
/// Of results that differ, on disk.
const MAX_KEPT_BYTES: u64 = 1 << 30;
/// A wrong result that comes only now and then may be one that varies by itself, seldom.
const MAX_CLOSING_RUNS: usize = 6;

impl Sweep {
    /// Whether the control run for this call has passed. None if it is still to be made.
    fn control(&self, aim: Aim) -> Option<bool> {
        let here = self.controls.range((aim.place, 0)..(aim.place + 1, 0));
        let others = (here.clone().count() >= MAX_CONTROLS).then(|| here.clone().any(|it| *it.1));
        self.controls.get(&(aim.place, aim.nth)).copied().or(others)
    }

    /// The seconds for which a control run is delayed: at least as long as the fault has cost.
    pub(super) fn delay(&self, aim: Aim) -> f64 {
        LEAST_DELAY.max(self.differing[&aim].seconds - self.clean_seconds)
    }

    /// Takes an attempt whose results differ from a clean run's.
    pub(super) fn examine(&mut self, aim: Aim, mut attempt: Attempt) -> io::Result<()> {
        let Some(has_control) = self.control(aim) else {
            self.differing.insert(aim, attempt);
            self.ask_for(aim, Test::Fresh, self.judge.needs_files());
            return Ok(());
        };
        self.judge.judge_again(&mut attempt, has_control)?;
        let parts = attempt.results.iter().flat_map(|(parts, _)| parts);
        self.kept_bytes += parts.map(|part| part.content.bytes).sum::<u64>();
        (attempt.results).take_if(|_| self.kept_bytes > MAX_KEPT_BYTES);
        self.add_attempt(aim, attempt);
        Ok(())
    }

    fn ask_for(&mut self, aim: Aim, test: Test, alone: bool) {
        if self.stopped.is_none() {
            self.queue.first(Task::Noise { aim, test, alone });
        }
    }

    pub(super) fn record_noise(
        &mut self,
        aim: Aim,
        test: Test,
        run: &Evidence,
        crowded: bool,
    ) -> io::Result<()> {
        let has_passed = failure(run).is_none() && (test == Test::Fresh || run.injected > 0);
        if has_passed {
            if test == Test::Control {
                self.doubt_lasting_change(aim, run);
            }
            self.judge.learn_noise(run)?;
        } else if crowded {
            self.ask_for(aim, test, true);
            return Ok(());
        }
        // Where the fault is a delay, a control run would only repeat it.
        if test == Test::Fresh && self.options.template.rule().fault != Fault::Delay {
            self.ask_for(aim, Test::Control, !crowded);
            return Ok(());
        }
        (self.controls).insert((aim.place, aim.nth), has_passed && test == Test::Control);
        let attempt = self.differing.remove(&aim);
        attempt.map_or(Ok(()), |attempt| self.examine(aim, attempt))
    }

    /// A file may carry a wrong result into every later run, where it would pass for noise. The
    /// control run then writes the very bytes that the run with the fault wrote.
    fn doubt_lasting_change(&mut self, aim: Aim, control: &Evidence) {
        let attempt = self.differing.get(&aim).and_then(|it| it.results.as_ref());
        let mut parts = attempt.into_iter().flat_map(|(parts, _)| parts);
        let lasts = |part: &&Part| {
            matches!(part.source, Source::Found | Source::Named)
                && !self.clean_results.contains(&part.content.hash)
                && (control.results.iter()).any(|it| it.content.hash == part.content.hash)
        };
        if let Some(Part { name, .. }) = parts.find(lasts) {
            self.doubt(format!(
                "{name} has changed for good after {}. If later runs read that file, the fault has \
                 damaged it: remove it at the start of each run. If it has only a clock's time, \
                 leave that line out with --ignore",
                self.plan.title(aim)
            ));
        }
    }

    /// The last clean run. All that differed is judged again, by all that is now known to be noise.
    pub(super) fn record_closing(&mut self, run: &Evidence) -> io::Result<()> {
        self.dirty = false;
        self.closing_runs += 1;
        if let Some(how) = failure(run) {
            self.doubt(format!(
                "the last run failed with no fault ({how}). An earlier one has left something \
                 behind, such as a lock file; remove that at the start of each run"
            ));
            return Ok(());
        }
        self.judge.learn_noise(run)?;
        for aim in Vec::from_iter(self.rows.keys().copied()) {
            let has_control = self.control(aim) != Some(false);
            let row = self.rows.get_mut(&aim).expect("rows are never removed");
            let before = row.verdict();
            for attempt in &mut row.attempts {
                self.judge.judge_again(attempt, has_control)?;
            }
            if row.verdict() != before {
                self.follow_up(aim);
            }
        }
        let mut rows = self.rows.values();
        self.dirty = self.closing_runs < MAX_CLOSING_RUNS
            && rows
                .any(|row| row.verdict() == Some(crate::verdict::Verdict::Wrong) && row.is_flaky());
        Ok(())
    }
}
