//! What follows from a run: a verdict, and repeats, deeper runs and clean runs to be sure of it.

use std::io;

use cufaultinj_core::catalogue::Group;

use super::queue::Task;
use super::{Host, Progress, Sweep};
use crate::attempt::Attempt;
use crate::evidence::{Evidence, Process};
use crate::plan::Aim;
use crate::row::Again;
use crate::text::counted;
use crate::verdict::Verdict;

/// A program that goes on without the handle that it asked for may use whatever was in its place,
/// and then crashes only now and then. Each such place gets the least number of tries, and the
/// most while the sweep has runs to spare.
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
        let rule = self.plan.spec(aim);
        let fault = Some((&rule, self.plan.places[aim.place].first_use));
        let attempt = (self.judge).attempt(run, fault, crowded, &mut self.symbols)?;
        self.exceptions += usize::from(attempt.exception);

        self.add_row(aim).in_tasks |= run.in_tasks;
        let is_dead = is_dead(
            run,
            attempt.exception || rule.fault.exception_code().is_some(),
        );
        let was_clean = attempt.verdict == Verdict::Unreached && run.finished();
        if attempt.results.is_some() {
            self.examine(aim, attempt)?;
        } else if !self.in_test() || was_clean {
            self.add_attempt(aim, attempt);
        } else if is_dead {
            self.add_attempt(aim, attempt);
            self.restart(&format!("after {}", self.plan.title(aim)));
        } else {
            let is_first_use = self.plan.places[aim.place].first_use;
            let root = run.processes.iter().filter(|it| it.root && is_first_use);
            self.left_by_first_use = root.flat_map(|it| it.observed.sites.clone()).collect();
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

    pub(super) fn add_attempt(&mut self, aim: Aim, attempt: Attempt) {
        let row = self.add_row(aim);
        let repeat = !row.attempts.is_empty();
        row.attempts.push(attempt);
        self.done += usize::from(!repeat);
        self.allow_for_stray_handle(aim);
        self.follow_up(aim);
        let (done, planned) = (self.done, self.rows.len());
        let run = self.conclude(aim).map(Box::new);
        self.progress.extend(run.map(|run| Progress::Ran {
            run,
            repeat,
            done,
            planned,
        }));
    }

    /// Asks for the repeat or the deeper run that a row's verdict calls for.
    pub(super) fn follow_up(&mut self, aim: Aim) {
        match self.rows[&aim].again() {
            _ if self.stopped.is_some() => {}
            Again::Yes => self.queue.first(Task::Fault(aim)),
            Again::Alone => self.queue.alone(Task::Fault(aim)),
            Again::No => {}
        }
        self.deepen(aim);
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
        let (is_fit, reason) = (clean.verdict.is_absorbed(), self.reason(&clean));
        let after = match self.unconfirmed.take() {
            Some((aim, mut attempt)) => {
                if !is_fit && !attempt.verdict.is_finding() && attempt.verdict != Verdict::Unreached
                {
                    attempt.verdict = Verdict::Damaged;
                    (attempt.difference, attempt.output) =
                        (clean.difference.clone(), clean.output.clone());
                    attempt.spoiled = Some(Box::new(clean.clone()));
                }
                // A cache may hold a fallback's objects until their successors come. Tasks may
                // spill what has leaked, too.
                (attempt.leaks).retain(|leak| run.in_tasks || !run.gives_back(leak));
                if attempt.leaks.is_empty() && !self.left_by_first_use.is_empty() {
                    let left = &self.left_by_first_use;
                    attempt.leaks = self.judge.made_twice(left, run, &mut self.symbols);
                }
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
                let why = format!("with no fault, in a new process, {reason}\n{output}");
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
}
