//! Judges one run by what clean runs do.

use std::collections::{BTreeMap, HashSet};
use std::io;

use cufaultinj_core::observe::Seen;
use cufaultinj_core::{Fault, RuleSpec};
use cufaultinj_stack::Symbols;

use crate::attempt::{Attempt, Reason, Victim};
use crate::compare::{Doubt, Expectation, Setting, Tolerance};
use crate::content::Part;
use crate::ending::Ending;
use crate::evidence::{Evidence, Process};
use crate::last_words::{self, Death, sanitizer_key};
use crate::leak::{Holdings, Leak};
use crate::report::Comparison;
use crate::text::printable;
use crate::thrown::{Injected, is_named, verdict_of_class};
use crate::verdict::Verdict;

/// What runs without faults have shown. Each excuse covers only what one of them has done.
#[derive(Default)]
pub struct Judge {
    in_test: bool,
    checked: bool,
    pub expectation: Expectation,
    pub holdings: Holdings,
    /// What a clean run in a new process holds, and whether a gauge has grown in it.
    first_use: (Holdings, bool),
    /// The names of the exceptions' classes that may come. Without any, all may.
    pub allow: Vec<String>,
    /// The functions whose objects may stay.
    ignored_leaks: Vec<String>,
    /// For each signal, the most processes that died of it in one run.
    deaths: BTreeMap<u8, usize>,
    sanitizer: HashSet<String>,
    exceptions: HashSet<i32>,
    threads_die: bool,
    /// The program runs out of memory by itself, as one does that tries how much there is.
    pub starves: bool,
    pub cut_short: Option<String>,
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

impl Judge {
    pub fn new(reference: &Evidence, tolerance: &Tolerance, in_test: bool) -> Judge {
        let checked = reference.check.is_some();
        // Ranks run side by side, and may have printed in one order twice by chance.
        let ranks = HashSet::<_>::from_iter(reference.processes.iter().flat_map(|it| &it.rank));
        let any_order = ranks.len() > 1;
        let mut judge = Judge {
            in_test,
            checked,
            expectation: Expectation::new(&reference.results, tolerance, any_order, checked),
            ignored_leaks: tolerance.ignored_leaks.clone(),
            ..Judge::default()
        };
        judge.learn_ending(reference);
        judge
    }

    /// Takes in which parts of the results vary by themselves.
    pub fn learn_noise(&mut self, run: &Evidence) -> io::Result<()> {
        let pids: Vec<_> = run.processes.iter().map(|process| process.pid).collect();
        self.expectation.learn(&run.results, &pids)
    }

    pub fn learn_ending(&mut self, clean: &Evidence) {
        for (signal, count) in deaths(clean) {
            let most = self.deaths.entry(signal).or_default();
            *most = count.max(*most);
        }
        (self.sanitizer).extend(clean.sanitizer.iter().map(|it| sanitizer_key(it)));
        self.starves |= clean.starved();
        self.exceptions.extend(clean.exception());
        self.threads_die |= !clean.thrown.in_threads.is_empty();
        self.cut_short = self.cut_short.take().or(clean.cut_short.clone());
    }

    pub fn learn_first_use(&mut self, clean: &Evidence) {
        (self.first_use.0).learn(clean.processes.iter().map(|it| &it.observed));
        self.first_use.1 = clean.grown().next().is_some();
    }

    /// The leaks that show only in the clean run after a fault at first use, which has `left` these.
    pub fn made_twice(&self, left: &[Seen], next: &Evidence, symbols: &mut Symbols) -> Vec<Leak> {
        let Some(root) = next.processes.iter().find(|it| it.root) else {
            return Vec::new();
        };
        let mut leaks =
            (self.first_use.0).made_twice(&self.holdings, left, &root.observed, symbols);
        leaks.retain(|leak| !self.ignored_leaks.contains(&leak.maker()));
        leaks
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

    pub fn needs_files(&self) -> bool {
        self.checked || self.expectation.has_files()
    }

    /// `aimed` is what was to be injected, if anything, and whether that was at a first use.
    /// `crowded`: other runs were under way.
    pub fn attempt(
        &self,
        run: &Evidence,
        aimed: Option<(&RuleSpec, bool)>,
        crowded: bool,
        symbols: &mut Symbols,
    ) -> io::Result<Attempt> {
        let (rule, is_first_use) = (aimed.map(|it| it.0), aimed.is_some_and(|it| it.1));
        let fault = rule.map(|rule| rule.fault);
        let mut attempt = ending(run, Injected(rule.and_then(|it| it.code)), self.threads_die);
        if let (Some(class), [], [_, ..]) = (&attempt.thrown, &run.thrown.raised[..], &*self.allow)
            && attempt.exception_text.is_none()
        {
            // A whole program has printed this class.
            attempt.forbidden = !is_named(class, &self.allow);
            (attempt.verdict, attempt.reason) = (Verdict::Reported, Reason::Ending);
            attempt.death = None;
        }
        attempt.exception = (run.exception()).is_some_and(|it| !self.exceptions.contains(&it));
        let lingers = run.cut_short.as_ref().filter(|_| self.cut_short.is_none());
        if fault.is_some() && run.injected == 0 {
            (attempt.verdict, attempt.reason) = (Verdict::Unreached, Reason::Unreached);
            attempt.forbidden = false;
        } else if let Some((reason, signal)) = self.crash(run, fault) {
            (attempt.verdict, attempt.reason) = (Verdict::Crashed, reason);
            attempt.death =
                Some(signal.map_or_else(Death::default, |it| Death::of(it, &run.output)));
        } else if run.ending.is_none() {
            attempt.verdict = Verdict::Hung;
        } else if let Some(process) = lingers {
            (attempt.verdict, attempt.reason) = (Verdict::Hung, Reason::Lingered(process.clone()));
        } else {
            // A dead context takes nothing back.
            let context_lives =
                fault.is_none_or(|f| f != Fault::Sticky && f.exception_code().is_none());
            if context_lives && !run.gone && (self.in_test || run.finished()) {
                self.find_leaks(run, is_first_use, &mut attempt, symbols);
            }
            if let Some(Err(how)) = &run.check {
                (attempt.verdict, attempt.reason) = (Verdict::Wrong, Reason::Check(how.clone()));
            } else if run.gone && run.ending == Some(Ending::SUCCESS) {
                (attempt.verdict, attempt.reason) = (Verdict::Wrong, Reason::ExitedEarly);
            } else if run.finished() && attempt.exception_text.is_none() {
                self.judge_results(&mut attempt, &run.results, !crowded)?;
            }
            // The cluster has done the work again elsewhere, but the executor itself gave up.
            let gave_up = |it: &Process| matches!(it.ending, Some(Ending::Status(_)));
            attempt.lost_executor = run.lost_executor();
            if attempt.lost_executor.is_some()
                && fault.is_some()
                && run.processes.iter().any(gave_up)
            {
                attempt.verdict = attempt.verdict.min(Verdict::Reported);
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

    /// Brings an attempt up to what is now known to be noise. Without a control run that has
    /// passed, a difference proves nothing.
    pub fn judge_again(&self, attempt: &mut Attempt, has_control: bool) -> io::Result<()> {
        if let Some((results, with_files)) = attempt.results.take() {
            self.judge_results(attempt, &results, with_files)?;
            if attempt.verdict == Verdict::Wrong && !has_control {
                attempt.verdict = Verdict::Unchecked;
                attempt.doubts = vec![Doubt::NoControl];
            }
            attempt.doubtful |= !with_files && self.needs_files() && attempt.verdict.is_absorbed();
        } else if attempt.verdict == Verdict::Recovered {
            self.add_doubts(attempt);
        }
        Ok(())
    }

    /// For a run that has finished.
    fn judge_results(&self, it: &mut Attempt, parts: &[Part], with_files: bool) -> io::Result<()> {
        let injected = it.injected;
        let judgement =
            (self.expectation).judge(parts, with_files, &|line| injected.is_in(line))?;
        let differs = judgement.difference.is_some() || !judgement.doubts.is_empty();
        it.results = (differs && !self.in_test).then(|| (parts.to_vec(), with_files));
        (it.reason, it.doubts, it.settings) =
            (Reason::Compared, judgement.doubts, judgement.settings);
        it.difference = judgement.difference;
        self.add_doubts(it);
        if it.difference.is_some() {
            (it.verdict, it.doubts) = (Verdict::Wrong, Vec::new());
        }
        Ok(())
    }

    /// Adds the doubts that remain even if the results are the same, and gives the verdict.
    fn add_doubts(&self, attempt: &mut Attempt) {
        let kept = attempt.kept.iter();
        let kept = kept.map(|it| (Doubt::Kept(it.title()), Setting::IgnoreLeak(it.maker())));
        let blind = (self.blindness()).map(|why| (Doubt::Blind(why), Setting::TrustStatus));
        let (doubts, settings): (Vec<_>, Vec<_>) = kept.chain(blind).unzip();
        attempt.doubts.extend(doubts);
        attempt.settings.extend(settings);
        attempt.verdict = match attempt.doubts[..] {
            [] => Verdict::Recovered,
            _ => Verdict::Unchecked,
        };
    }

    /// Why the run counts as a crash, and its signal.
    fn crash(&self, run: &Evidence, fault: Option<Fault>) -> Option<(Reason, Option<u8>)> {
        // These say more than the signal that they may end in.
        let mut reports = run.sanitizer.iter();
        if let Some(report) = reports.find(|it| !self.sanitizer.contains(&sanitizer_key(it))) {
            return Some((Reason::Sanitizer(report.clone()), None));
        }
        if let Some(code) = run.exception().filter(|it| !self.exceptions.contains(it)) {
            return Some((Reason::GpuException(code), None));
        }
        let deaths = deaths(run);
        let crash = |process: &Process| {
            let Ending::Signal(signal) = process.ending? else {
                return None;
            };
            let is_the_fault = process.hit && fault == Some(Fault::Kill);
            // When one of several processes reports a failure, whoever started them ends the rest.
            let may_be_told = !process.root && (run.processes.len() > 1 || !process.hit);
            let excused = match i32::from(signal) {
                libc::SIGKILL => is_the_fault || may_be_told,
                libc::SIGTERM | libc::SIGINT | libc::SIGHUP | libc::SIGPIPE => may_be_told,
                _ => false,
            };
            (!excused && deaths.get(&signal) > self.deaths.get(&signal)).then_some(signal)
        };
        let died = run.processes.iter().filter_map(|it| Some((it, crash(it)?)));
        let (victim, signal) = match (died.max_by_key(|(it, _)| it.hit), run.ending) {
            (Some((process, signal)), _) => match &process.executor {
                Some(executor) => (Victim::Executor(executor.id.clone()), signal),
                None if process.hit => (Victim::Hit, signal),
                None => (Victim::Other, signal),
            },
            // A shell passes on its last command's death, and a script may end itself over a failure.
            (None, Some(Ending::Signal(signal)))
                if fault != Some(Fault::Kill) || i32::from(signal) != libc::SIGKILL =>
            {
                (Victim::Command, signal)
            }
            _ => return None,
        };
        Some((Reason::Died(victim), Some(signal)))
    }

    fn find_leaks(
        &self,
        run: &Evidence,
        is_first_use: bool,
        attempt: &mut Attempt,
        symbols: &mut Symbols,
    ) {
        // A worker that has failed and ended holds nothing any more.
        let lived_on = |process: &&Process| match process.ending {
            Some(ending) => ending == Ending::SUCCESS,
            None if process.is_cold() => false,
            None if self.in_test => process.root || process.executor.is_some(),
            None => run.processes.len() == 1,
        };
        let (holdings, gauges_grow) = match is_first_use {
            true => (&self.first_use.0, self.first_use.1),
            false => (&self.holdings, false),
        };
        // Only in a process that makes run after run can a repeat tell a cache from a leak.
        let repeats =
            |it: &Process| self.in_test && !is_first_use && (it.root || it.executor.is_some());
        for is_repeated in [true, false] {
            let processes = run.processes.iter().filter(lived_on);
            let processes = processes.filter(|it| repeats(it) == is_repeated);
            let observed = processes.map(|it| &it.observed);
            let (leaks, kept) = holdings.excess(observed, is_repeated, symbols);
            attempt.leaks.extend(leaks);
            attempt.kept.extend(kept);
        }
        for leaks in [&mut attempt.leaks, &mut attempt.kept] {
            leaks.retain(|leak| !self.ignored_leaks.contains(&leak.maker()));
        }
        let grown = run.grown().filter(|_| !gauges_grow);
        attempt.leaks.extend(grown.map(|(name, growth)| Leak {
            gauge: Some(printable(name)),
            bytes: growth.unsigned_abs(),
            ..Leak::default()
        }));
    }
}

/// Judges a run only by the exception that has ended it, if one has.
pub fn ending(run: &Evidence, injected: Injected, threads_die: bool) -> Attempt {
    let mut attempt = Attempt {
        injected,
        ending: run.ending,
        seconds: run.seconds,
        output: run.output.clone(),
        forbidden: (run.thrown.raised.first()).is_some_and(|it| it.allowed == Some(false)),
        ..Attempt::default()
    };
    if let Some((verdict, exception)) = run.thrown.judge(injected, threads_die) {
        let first = exception.text.lines().next().unwrap_or_default();
        attempt.exception_text = Some(printable(&format!("{first:.300}")));
        (attempt.verdict, attempt.thrown) = (verdict, exception.class());
        attempt.death = (verdict == Verdict::Crashed).then(|| exception.death());
    } else if matches!(run.ending, Some(Ending::Status(1..)))
        && let Some((class, death)) = last_words::printed_exception(&run.output)
    {
        // A whole program gives no facts but what its runtime prints.
        let verdict = verdict_of_class(&class);
        if verdict == Verdict::Crashed && !last_words::prints_excuse(&run.output) {
            (attempt.verdict, attempt.reason) = (verdict, Reason::PrintedError);
            attempt.death = Some(death);
        }
        attempt.thrown = Some(class);
    }
    attempt
}
