//! Judges one run by what clean runs do.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;

use cufaultinj_core::Fault;
use cufaultinj_core::catalogue::codes::Code;
use cufaultinj_core::catalogue::pools;
use cufaultinj_core::observe::Seen;
use cufaultinj_stack::Symbols;

use crate::compare::{Difference, Expectation, Judgement, Tolerance};
use crate::ending::Ending;
use crate::evidence::{Evidence, Part, Process};
use crate::plan;
use crate::report::{Comparison, Leak};
use crate::verdict::Verdict;

/// One try of one fault.
#[derive(Clone, Debug)]
pub struct Attempt {
    /// Leaks aside.
    pub verdict: Verdict,
    pub reason: String,
    pub ending: Option<Ending>,
    pub seconds: f64,
    pub output: String,
    pub difference: Option<Difference>,
    pub leaks: Vec<Leak>,
    /// Runs beside it may be to blame, or it has not been judged by its files.
    pub doubtful: bool,
    /// It met a real GPU exception, which should not be raised again without need.
    pub exception: bool,
    pub forbidden: bool,
    /// A wrong run's results and whether its files count, until clean runs have shown what varies.
    pub results: Option<(Vec<Part>, bool)>,
}

/// What runs without faults have shown.
#[derive(Default)]
pub struct Judge {
    in_test: bool,
    checked: bool,
    pub expectation: Expectation,
    /// For each signal, the most processes that died of it in one run.
    deaths: BTreeMap<u8, usize>,
    sanitizer: bool,
    exception: bool,
    /// The program runs out of memory by itself, as one does that tries how much there is.
    pub starves: bool,
    pub cut_short: Option<String>,
    /// For each place that makes objects, whether a run has ended holding some.
    keeps: HashMap<(String, u64), bool>,
    /// The calls of frameworks' caches from which a run has ended holding some.
    caches: HashSet<(String, usize)>,
}

fn deaths(run: &Evidence) -> BTreeMap<u8, usize> {
    let mut deaths = BTreeMap::new();
    for process in &run.processes {
        if let Some(Ending::Signal(signal)) = process.ending {
            *deaths.entry(signal).or_default() += 1;
        }
    }
    deaths
}

/// The call and the framework's cache that have made these objects of the driver, if a cache has.
/// Which line made the cache grow says nothing of who holds the objects later.
fn cache_of(seen: &Seen) -> Option<(String, usize)> {
    let cache = pools::cache_in(&seen.stack).filter(|_| !plan::is_pool(&seen.call))?;
    Some((seen.call.clone(), cache))
}

impl Judge {
    pub fn new(reference: &Evidence, tolerance: &Tolerance, in_test: bool) -> Judge {
        let checked = reference.check.is_some();
        // Several printers may have kept one order twice by chance.
        let any_order = !in_test && reference.processes.len() > 1;
        let mut judge = Judge {
            in_test,
            checked,
            expectation: Expectation::new(&reference.results, tolerance, any_order, checked),
            ..Judge::default()
        };
        judge.learn_ending(reference);
        judge.learn_objects(reference);
        judge
    }

    pub fn learn(&mut self, clean: &Evidence) -> io::Result<()> {
        self.learn_ending(clean);
        let pids: Vec<_> = clean.processes.iter().map(|process| process.pid).collect();
        self.expectation.learn(&clean.results, &pids)
    }

    fn learn_ending(&mut self, clean: &Evidence) {
        for (signal, count) in deaths(clean) {
            let most = self.deaths.entry(signal).or_default();
            *most = count.max(*most);
        }
        self.sanitizer |= clean.sanitizer.is_some();
        self.starves |= clean.starved();
        self.exception |= clean.exception().is_some();
        self.cut_short = self.cut_short.take().or(clean.cut_short.clone());
    }

    pub fn learn_objects(&mut self, clean: &Evidence) {
        for seen in clean.sites() {
            *self
                .keeps
                .entry((seen.call.clone(), seen.place))
                .or_default() |= seen.live > 0;
            self.caches.extend(cache_of(seen).filter(|_| seen.live > 0));
        }
    }

    pub fn comparison(&self) -> Comparison {
        match () {
            _ if self.checked => Comparison::Check,
            _ if self.in_test && self.expectation.names().is_empty() => Comparison::Assertions,
            _ if self.expectation.blindness().is_some() => Comparison::None,
            _ if self.in_test => Comparison::Value,
            _ if self.expectation.in_any_order() => Comparison::Lines,
            _ => Comparison::Output,
        }
    }

    /// Why a run that finishes cannot be checked, if so.
    pub fn blindness(&self) -> Option<&'static str> {
        (self.expectation.blindness()).filter(|_| self.comparison() == Comparison::None)
    }

    /// `fault` is what was to be injected, if anything. `crowded`: other runs were under way.
    pub fn attempt(
        &self,
        run: &Evidence,
        fault: Option<Fault>,
        crowded: bool,
        symbols: &mut Symbols,
    ) -> io::Result<Attempt> {
        let subject = if self.in_test {
            "the body"
        } else {
            "the program"
        };
        let ended = format!("{subject} {}", run.how_it_ended());
        let mut attempt = Attempt {
            verdict: Verdict::Reported,
            reason: ended.clone(),
            ending: run.ending,
            seconds: run.seconds,
            output: run.output.clone(),
            difference: None,
            leaks: Vec::new(),
            doubtful: false,
            exception: run.exception().is_some() && !self.exception,
            forbidden: run.thrown.as_ref().is_some_and(|thrown| thrown.forbidden),
            results: None,
        };
        let lingers = run.cut_short.as_ref().filter(|_| self.cut_short.is_none());
        if fault.is_some() && run.injected == 0 {
            attempt.verdict = Verdict::Unreached;
            attempt.reason = format!("the place was not reached; {ended}");
            attempt.forbidden = false;
        } else if let Some(how) = self.crash(run, fault) {
            (attempt.verdict, attempt.reason) = (Verdict::Crashed, how);
        } else if run.ending.is_none() {
            attempt.verdict = Verdict::Hung;
        } else if let Some(process) = lingers {
            attempt.verdict = Verdict::Hung;
            attempt.reason = format!("{ended}, but {process} was still running at the time limit");
        } else {
            if run.finished() {
                self.judge_results(&mut attempt, &run.results, !crowded)?;
            }
            if let Some(Err(how)) = &run.check {
                attempt.verdict = Verdict::Wrong;
                attempt.reason = format!("status 0, but the check {how}");
                attempt.results = None;
            } else if run.thrown.as_ref().is_some_and(|thrown| thrown.assertion) {
                attempt.verdict = Verdict::Wrong;
            } else if run.gone && run.ending == Some(Ending::SUCCESS) {
                attempt.verdict = Verdict::Wrong;
                attempt.reason =
                    "the process exited with status 0 in the middle of the body".into();
            }
            // Spark has done the work again elsewhere, but the executor itself gave up.
            let gave_up = |it: &Process| matches!(it.ending, Some(Ending::Status(_)));
            if let Some(lost) = run.lost_executor() {
                attempt.reason = format!("{lost}; {}", attempt.reason);
                if fault.is_some() && run.processes.iter().any(gave_up) {
                    attempt.verdict = attempt.verdict.min(Verdict::Reported);
                }
            }
            // A dead context takes nothing back.
            let context_lives =
                fault.is_none_or(|f| f != Fault::Sticky && f.exception_code().is_none());
            if context_lives && !run.gone && (self.in_test || run.finished()) {
                attempt.leaks = self.leaks(run, symbols);
            }
        }
        attempt.doubtful = crowded
            && match attempt.verdict {
                Verdict::Hung => true,
                Verdict::Unreached => !run.finished(),
                Verdict::Recovered | Verdict::Unchecked if self.needs_files() => true,
                Verdict::Recovered | Verdict::Unchecked if attempt.leaks.is_empty() => false,
                _ => fault != Some(Fault::Kill) && run.starved(),
            };
        // What it holds may be a cache, so the fault must be tried on one that is warm.
        attempt.doubtful |=
            !attempt.verdict.is_finding() && run.processes.iter().any(|it| it.hit && it.is_cold());
        Ok(attempt)
    }

    /// Brings an attempt up to what later clean runs have shown to vary.
    pub fn judge_again(&self, attempt: &mut Attempt) -> io::Result<()> {
        if let Some((results, with_files)) = attempt.results.take() {
            self.judge_results(attempt, &results, with_files)?;
            attempt.doubtful |= !with_files && self.needs_files() && attempt.verdict.is_absorbed();
        }
        if let Some(why) = self
            .blindness()
            .filter(|_| attempt.verdict == Verdict::Recovered)
        {
            (attempt.verdict, attempt.reason) =
                (Verdict::Unchecked, format!("status 0, but {why}"));
        }
        Ok(())
    }

    fn needs_files(&self) -> bool {
        self.checked || self.expectation.has_files()
    }

    /// For a run that has finished.
    fn judge_results(
        &self,
        attempt: &mut Attempt,
        results: &[Part],
        with_files: bool,
    ) -> io::Result<()> {
        let judgement = self.expectation.judge(results, with_files)?;
        let finished = if self.in_test {
            "the body returned"
        } else {
            "status 0"
        };
        let (verdict, why) = match (&judgement, self.comparison()) {
            (Judgement::Other(it), _) if it.expected.is_none() && it.got.is_none() => (
                Verdict::Wrong,
                format!("but it did not write {}", it.result),
            ),
            (Judgement::Other(it), _) => (Verdict::Wrong, format!("but {} differs", it.result)),
            (Judgement::Unchecked(why), _) => (Verdict::Unchecked, format!("but {why}")),
            (_, Comparison::None) => {
                let why = self.expectation.blindness().unwrap_or_default();
                (Verdict::Unchecked, format!("but {why}"))
            }
            (_, Comparison::Check) => (Verdict::Recovered, "and the check passed".into()),
            (_, Comparison::Assertions) => (Verdict::Recovered, "and its assertions held".into()),
            _ => (Verdict::Recovered, "and the result is the same".into()),
        };
        (attempt.verdict, attempt.reason) = (verdict, format!("{finished}, {why}"));
        attempt.difference = match judgement {
            Judgement::Other(difference) => Some(difference),
            _ => None,
        };
        let may_be_chance = verdict == Verdict::Wrong && !self.in_test;
        attempt.results = may_be_chance.then(|| (results.to_vec(), with_files));
        Ok(())
    }

    fn crash(&self, run: &Evidence, fault: Option<Fault>) -> Option<String> {
        let deaths = deaths(run);
        let is_crash = |process: &Process, signal: u8| {
            let is_the_fault = process.hit && fault == Some(Fault::Kill);
            // When one of several processes reports a failure, whoever started them ends the rest.
            let may_be_told = !process.root && (run.processes.len() > 1 || !process.hit);
            let excused = match i32::from(signal) {
                libc::SIGKILL => is_the_fault || may_be_told,
                libc::SIGTERM | libc::SIGINT | libc::SIGHUP | libc::SIGPIPE => may_be_told,
                _ => false,
            };
            !excused && deaths.get(&signal) > self.deaths.get(&signal)
        };
        let died = run
            .processes
            .iter()
            .filter_map(|process| match process.ending? {
                Ending::Signal(signal) if is_crash(process, signal) => Some((process, signal)),
                _ => None,
            });
        // It says more than the exception that it may end in.
        if let Some(report) = run.sanitizer.as_ref().filter(|_| !self.sanitizer) {
            return Some(format!("a sanitizer reported: {report}"));
        }
        if let Some(code) = run.exception().filter(|_| !self.exception) {
            let name = Code::Cuda(code).name();
            return Some(format!("it led to a real GPU exception, {name} ({code})"));
        }
        let command = match run.ending {
            Some(Ending::Status(status)) => format!("; the command exited with status {status}"),
            _ => String::new(),
        };
        if let Some((process, signal)) = died.max_by_key(|(process, _)| process.hit) {
            if let Some(executor) = &process.executor {
                return Some(format!(
                    "executor {} {}",
                    executor.id,
                    Ending::Signal(signal)
                ));
            }
            let which = if process.hit {
                "the process that was hit"
            } else {
                "another process"
            };
            return Some(format!("{which} {}{command}", Ending::Signal(signal)));
        }
        // A shell passes on its last command's death, and a script may end itself over a failure.
        let Some(ending @ Ending::Signal(signal)) = run.ending else {
            return None;
        };
        let is_the_fault = fault == Some(Fault::Kill) && i32::from(signal) == libc::SIGKILL;
        (!is_the_fault).then(|| format!("the program {ending}"))
    }

    fn leaks(&self, run: &Evidence, symbols: &mut Symbols) -> Vec<Leak> {
        // A worker that has failed and ended holds nothing any more.
        let lived_on = |process: &&Process| match process.ending {
            Some(ending) => ending == Ending::SUCCESS,
            None if process.is_cold() => false,
            None => self.in_test || run.processes.len() == 1,
        };
        let mut leaks = Vec::<Leak>::new();
        let sites = run
            .processes
            .iter()
            .filter(lived_on)
            .flat_map(|p| &p.observed.sites);
        for seen in sites.filter(|seen| seen.live > 0) {
            // Inside a test a repeat shows whether a place that clean runs lack is a cache.
            let keeps = self.keeps.get(&(seen.call.clone(), seen.place));
            let is_cached = |cache| seen.live_bytes == 0 || self.caches.contains(&cache);
            if keeps.copied().unwrap_or(!self.in_test) || cache_of(seen).is_some_and(is_cached) {
                continue;
            }
            let leak = Leak {
                gauge: None,
                call: seen.call.clone(),
                place: format!("{:016x}", seen.place),
                objects: seen.live,
                bytes: seen.live_bytes,
                stack: plan::named(&seen.stack, symbols),
            };
            match leaks.iter_mut().find(|it| it.is_from_same_place(&leak)) {
                _ if pools::is_workspace(&leak.stack) => {}
                Some(it) => {
                    (it.objects, it.bytes) = (it.objects + leak.objects, it.bytes + leak.bytes)
                }
                None => leaks.push(leak),
            }
        }
        leaks.sort_by_key(|leak| std::cmp::Reverse(leak.bytes));
        leaks.extend(run.grown().map(|(name, growth)| Leak {
            gauge: Some(crate::text::printable(name)),
            bytes: growth.unsigned_abs(),
            ..Leak::default()
        }));
        leaks
    }
}
