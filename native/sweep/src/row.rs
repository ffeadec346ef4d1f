//! The attempts at one fault: whether another is needed, and what they add up to.

use crate::attempt::{Attempt, Reason};
use crate::compare::Doubt;
use crate::ending::Ending;
use crate::leak::Leak;
use crate::report::{Run, Target};
use crate::verdict::Verdict;

/// Threads and tasks take other turns in each run.
const TRIES_TO_REACH: usize = 3;
/// Where tasks do the work, memory may leak only if one is killed at the right moment, so it gets
/// many tries. Libraries keep a stream or an event for each thread, so a handle must leak in all.
const TRIES_IN_TASKS: usize = 12;
const MEMORY_LEAKS_IN_TASKS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Again {
    No,
    Yes,
    Alone,
}

#[derive(Default)]
pub struct Row {
    pub attempts: Vec<Attempt>,
    /// A leak counts only if it grows again, as inside a test, where a cache may still be filling.
    pub confirms_leaks: bool,
    pub in_tasks: bool,
    /// How often to try a fault that is absorbed.
    pub tries: usize,
    /// From an interrupted sweep, and in need of no more attempts.
    pub settled: Option<Run>,
}

impl Row {
    /// Takes over a row of an interrupted sweep. What it had found stays found.
    pub fn resume(&mut self, run: Run) {
        if !run.provisional {
            self.settled = Some(run);
        } else if run.verdict.is_finding() && run.verdict != Verdict::Hung {
            let leaked = run.verdict == Verdict::Leaked;
            self.attempts.push(Attempt {
                verdict: if leaked {
                    Verdict::Recovered
                } else {
                    run.verdict
                },
                reason: Reason::Stored(run.reason),
                ending: run.ending,
                seconds: run.seconds,
                output: run.output,
                difference: run.difference,
                leaks: run.leaks,
                death: run.death,
                thrown: run.thrown,
                settings: run.options,
                ..Attempt::default()
            });
        }
    }

    fn leaks<'a>(&'a self, attempt: &'a Attempt) -> impl Iterator<Item = &'a Leak> {
        (attempt.leaks.iter()).filter(|leak| self.times_to_go(leak) == 0)
    }

    /// In how many more attempts this must be held, to count as a leak.
    fn times_to_go(&self, leak: &Leak) -> usize {
        let needed = match (self.confirms_leaks, self.in_tasks) {
            (false, _) => 1,
            (true, false) => 2,
            (true, true) if leak.bytes > 0 => MEMORY_LEAKS_IN_TASKS,
            (true, true) => TRIES_IN_TASKS,
        };
        let has_it = |other: &&Attempt| other.leaks.iter().any(|it| it.is_from_same_place(leak));
        needed.saturating_sub(self.attempts.iter().filter(has_it).count())
    }

    fn may_yet_leak_in_tasks(&self) -> bool {
        let reached = self.firm().filter(|it| it.verdict != Verdict::Unreached);
        let left = TRIES_IN_TASKS.saturating_sub(reached.count());
        let mut leaks = self.attempts.iter().flat_map(|it| &it.leaks);
        self.attempts.len() < 2 * TRIES_IN_TASKS && leaks.any(|it| self.times_to_go(it) <= left)
    }

    /// Something that it held, if it has had its repeats and too few held the same.
    pub fn held_once(&self) -> Option<&Leak> {
        let is_cleared = self.again() == Again::No && !self.verdict()?.is_finding();
        let mut leaks = self.attempts.iter().flat_map(|it| &it.leaks);
        leaks.next().filter(|_| is_cleared)
    }

    fn verdict_of(&self, attempt: &Attempt) -> Verdict {
        match self.leaks(attempt).next() {
            Some(_) => attempt.verdict.min(Verdict::Leaked),
            None => attempt.verdict,
        }
    }

    fn firm(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(|attempt| !attempt.doubtful)
    }

    /// The first of the worst attempts that nothing else can be blamed for.
    pub fn deciding(&self) -> Option<&Attempt> {
        let rank = |attempt: &&Attempt| {
            let verdict = self.verdict_of(attempt);
            (verdict == Verdict::Unreached, verdict, !attempt.forbidden)
        };
        self.firm().min_by_key(rank).or(self.attempts.last())
    }

    pub fn verdict(&self) -> Option<Verdict> {
        let settled = self.settled.as_ref().map(|run| run.verdict);
        settled.or_else(|| Some(self.verdict_of(self.deciding()?)))
    }

    /// For good: it needs no more attempts.
    pub fn is_absorbed(&self) -> bool {
        self.again() == Again::No && self.verdict().is_some_and(Verdict::is_absorbed)
    }

    pub fn is_flaky(&self) -> bool {
        let verdict = self.verdict().filter(|verdict| verdict.is_finding());
        verdict.is_some_and(|verdict| self.firm().any(|it| self.verdict_of(it) != verdict))
    }

    pub fn again(&self) -> Again {
        let (Some(last), Some(verdict)) = (self.attempts.last(), self.verdict()) else {
            return if self.settled.is_some() {
                Again::No
            } else {
                Again::Yes
            };
        };
        let tries = self.firm().count();
        let seen = self
            .attempts
            .iter()
            .filter(|it| self.verdict_of(it) == verdict)
            .count();
        let has_leaks = self.attempts.iter().any(|it| !it.leaks.is_empty());
        let enough = match verdict {
            _ if last.exception && !last.doubtful => true,
            _ if last.doubtful && (tries == 0 || !verdict.is_absorbed()) => return Again::Alone,
            _ if verdict.is_finding() => tries.max(seen) > 1,
            _ if has_leaks && self.in_tasks => !self.may_yet_leak_in_tasks(),
            // Once more if the repeat has missed the place.
            _ if has_leaks => tries >= 2 + usize::from(last.verdict == Verdict::Unreached),
            Verdict::Unreached => last.ending != Some(Ending::SUCCESS) || tries >= TRIES_TO_REACH,
            _ if verdict.is_absorbed() => self.attempts.len() >= self.tries,
            _ => true,
        };
        if enough { Again::No } else { Again::Yes }
    }

    pub fn conclude(&self, target: Target, reason: impl Fn(&Attempt) -> String) -> Option<Run> {
        if let Some(run) = &self.settled {
            return Some(Run {
                target,
                ..run.clone()
            });
        }
        let attempt = self.deciding()?;
        let verdict = self.verdict_of(attempt);
        let leaks: Vec<_> = self.leaks(attempt).cloned().collect();
        let added = attempt.doubts.iter().flat_map(Doubt::lines);
        Some(Run {
            test: None,
            key: String::new(),
            frames: Vec::new(),
            verdict,
            reason: match leaks.first() {
                Some(leak) if verdict == Verdict::Leaked => {
                    format!("it still holds {}", leak.title())
                }
                _ => reason(attempt),
            },
            target,
            ending: attempt.ending,
            seconds: attempt.seconds,
            output: attempt.output.clone(),
            difference: attempt.difference.clone(),
            added: added.cloned().collect(),
            options: attempt.settings.clone(),
            advice: None,
            death: attempt.death.clone(),
            thrown: attempt.thrown.clone(),
            leaks,
            cause: None,
            flaky: self.is_flaky(),
            unexpected: attempt.forbidden && verdict == Verdict::Reported,
            provisional: self.again() != Again::No,
            known: false,
            known_lines: Vec::new(),
        })
    }
}
