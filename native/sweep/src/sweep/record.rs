//! What follows from a run: a verdict, and repeats, deeper runs and clean runs to be sure of it.

use std::io;

use cufaultinj_core::catalogue::Group;

use super::discover::failure;
use super::queue::Task;
use super::{Host, Progress, Sweep};
use crate::evidence::{Evidence, Process};
use crate::judge::Attempt;
use crate::plan::Aim;
use crate::row::Again;
use crate::text::counted;
use crate::verdict::Verdict;

/// Of wrong results, on disk.
const MAX_KEPT_BYTES: u64 = 1 << 30;
/// A wrong result that comes only now and then may be one that varies by itself, seldom.
const MAX_CLOSING_RUNS: usize = 6;
/// A program that goes on without the handle that it asked for may use whatever was in its place,
/// and then crashes only now and then: cuBLASLt in as few as one run of five. Each such place gets
/// the least number of tries, and the most while the sweep has runs to spare.
const TRIES_AFTER_CREATE: (usize, usize) = (4, 20);

/// Whether the process that runs the body can make no more runs. On a cluster an `exception` ends
/// at most an executor.
fn is_dead(run: &Evidence, exception: bool) -> bool {
    run.gone || run.ending.is_none() || (exception && !run.is_on_cluster())
}

impl Sweep {
    pub(super) fn record_fault(
        &mut self,
        aim: Aim,
        run: &Evidence,
        crowded: bool,
    ) -> io::Result<()> {
        let fault = self.plan.spec(aim).fault;
        let mut attempt = self
            .judge
            .attempt(run, Some(fault), crowded, &mut self.symbols)?;
        let parts = attempt.results.iter().flat_map(|(parts, _)| parts);
        self.kept_bytes += parts.map(|part| part.content.bytes).sum::<u64>();
        attempt
            .results
            .take_if(|_| self.kept_bytes > MAX_KEPT_BYTES);
        self.exceptions += usize::from(attempt.exception);

        self.add_row(aim).on_spark |= run.on_spark;
        let is_dead = is_dead(run, attempt.exception || fault.exception_code().is_some());
        let was_clean = attempt.verdict == Verdict::Unreached && run.finished();
        if !self.in_test() || was_clean {
            self.add_attempt(aim, attempt);
        } else if is_dead {
            self.add_attempt(aim, attempt);
            self.restart(&format!("after {}", self.plan.title(aim)));
        } else {
            self.unconfirmed = Some((aim, attempt));
            self.queue.first(Task::Follow);
        }
        if self.exceptions >= self.options.max_exceptions && self.done < self.rows.len() {
            let exceptions = counted(self.exceptions, "real GPU exception");
            self.stop(format!(
                "the limit is {exceptions}, since a cluster's monitoring may act on them. Mend \
                 them, leave their calls out, or allow more"
            ));
        }
        Ok(())
    }

    fn add_attempt(&mut self, aim: Aim, attempt: Attempt) {
        let row = self.add_row(aim);
        let repeat = !row.attempts.is_empty();
        row.attempts.push(attempt);
        self.done += usize::from(!repeat);
        self.allow_for_stray_handle(aim);
        match self.rows[&aim].again() {
            _ if self.stopped.is_some() => {}
            Again::Yes => self.queue.first(Task::Fault(aim)),
            Again::Alone => self.queue.alone(Task::Fault(aim)),
            Again::No => {}
        }
        self.deepen(aim);
        let (done, planned) = (self.done, self.rows.len());
        let run = self.conclude(aim).map(Box::new);
        self.progress.extend(run.map(|run| Progress::Ran {
            run,
            repeat,
            done,
            planned,
        }));
    }

    fn allow_for_stray_handle(&mut self, aim: Aim) {
        let (least, most) = TRIES_AFTER_CREATE;
        let creates = self.plan.places[aim.place].function.group == Some(Group::Create);
        let can_spare = self.spare_tries < most.max(self.rows.len() / 4);
        let row = self.add_row(aim);
        let tried = row.attempts.len();
        if creates
            && row.verdict().is_some_and(Verdict::is_absorbed)
            && (tried < least || (can_spare && tried < most))
        {
            row.tries = tried + 1;
            self.spare_tries += usize::from(tried >= least);
        }
    }

    /// Plans the next burst where a failed allocation is absorbed.
    pub(super) fn deepen(&mut self, aim: Aim) {
        let absorbed = self.rows[&aim].is_absorbed();
        if let Some(deeper) = self
            .plan
            .deeper(aim)
            .filter(|it| absorbed && self.only.is_none() && !self.rows.contains_key(it))
        {
            self.add_row(deeper);
            if self.stopped.is_none() {
                self.queue.first(Task::Fault(deeper));
            }
        }
    }

    /// Inside a test: a clean run, which shows whether the process is still fit for the next fault.
    pub(super) fn record_follower(&mut self, task: Task, run: &Evidence) -> io::Result<()> {
        let clean = self.judge.attempt(run, None, false, &mut self.symbols)?;
        let is_fit = clean.verdict.is_absorbed();
        let after = match self.unconfirmed.take() {
            Some((aim, mut attempt)) => {
                if !is_fit && !attempt.verdict.is_finding() && attempt.verdict != Verdict::Unreached
                {
                    attempt.verdict = Verdict::Damaged;
                    attempt.reason =
                        format!("{}; then, with no fault, {}", attempt.reason, clean.reason);
                    (attempt.difference, attempt.output) = (clean.difference, clean.output);
                }
                // A cache may hold a fallback's objects until their successors come. Spark spills
                // what has leaked, too.
                (attempt.leaks).retain(|leak| run.on_spark || !run.gives_back(leak));
                self.exceptions += usize::from(clean.exception);
                self.add_attempt(aim, attempt);
                self.last_fault = self.plan.title(aim);
                &self.last_fault
            }
            None => &self.last_fault,
        };
        let is_dead = is_dead(run, clean.exception);
        let is_warming = self.stopped.is_none() && run.processes.iter().any(Process::is_cold);
        match task {
            _ if is_fit && is_warming && !self.queue.is_idle() => self.queue.first(Task::Retry),
            _ if is_fit => {}
            Task::Restart => {
                let output = crate::text::last_lines(&run.output, 20);
                let why = format!(
                    "with no fault, in a new process, {}\n{output}",
                    clean.reason
                );
                self.stop(why.trim_end().to_owned());
            }
            // What is left behind may spoil only one run.
            Task::Follow if !is_dead && self.stopped.is_none() => self.queue.first(Task::Retry),
            _ => self.restart(&format!("after {after}")),
        }
        Ok(())
    }

    fn restart(&mut self, when: &str) {
        match self.options.host {
            _ if self.stopped.is_some() || self.queue.is_idle() => {}
            Host::Test { isolated: true } => self.queue.first(Task::Restart),
            _ => self.stop(format!(
                "{when} this process is unfit for more runs. Isolate the sweep to go on in a new one"
            )),
        }
    }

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
        // What agreed twice may have done so by chance, as a clock does within one second.
        self.judge.learn(run)?;
        let mut cleared = Vec::new();
        for (aim, row) in &mut self.rows {
            let before = row.verdict();
            for attempt in &mut row.attempts {
                self.judge.judge_again(attempt)?;
            }
            cleared.extend((row.verdict() != before).then_some(*aim));
        }
        if !cleared.is_empty() {
            let runs = counted(cleared.len(), "run");
            self.say(format!(
                "a later run without faults has other results too; judging {runs} again"
            ));
        }
        for aim in cleared {
            if self.rows[&aim].again() != Again::No && self.stopped.is_none() {
                self.queue.alone(Task::Fault(aim));
            }
            self.deepen(aim);
        }
        let mut rows = self.rows.values();
        self.dirty = self.closing_runs < MAX_CLOSING_RUNS
            && rows.any(|row| row.verdict() == Some(Verdict::Wrong) && row.is_flaky());
        Ok(())
    }
}
