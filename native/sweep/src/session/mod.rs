//! The sweeps of a whole test suite, with one plan, one budget, one baseline and one report.
//!
//! A runner's adapter makes the ordinary run of each test, and [lists](Session::list) the test with
//! the places that it has reached. When all ordinary runs are over and their fixtures are gone, the
//! adapter asks for the [next](Session::next_turn) thing to do until there is none. Where several
//! workers share the tests, each has a `Session`, and one process opens and closes the report.

mod ledger;
mod options;
mod schedule;
mod setup;

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use cufaultinj_core::observe::Seen;
use cufaultinj_stack::Symbols;
use serde::Serialize;

pub use options::{Shared, Spelling};
pub use setup::{Description, Setup};

use self::schedule::{Reached, Slice};
use crate::render::terminal;
use crate::report::{Report, Run, Test};
use crate::sweep::{Options, Selection, Sweep};
use crate::text::printable;
use crate::verdict::Outcome;

/// What the adapter is to do. Tests are numbered in the order in which they were listed.
#[derive(Debug, Serialize)]
#[serde(tag = "do", rename_all = "camelCase")]
pub enum Turn {
    /// Make a sweep of this test, between [`Session::begin`] and [`Session::end`].
    Sweep { test: usize },
    /// Give the runner the result of this test. It has passed unless there is a text.
    #[serde(rename_all = "camelCase")]
    Report {
        test: usize,
        failure: Option<String>,
        /// Why its sweep was not made to its end.
        cut_short: Option<String>,
    },
}

struct Listed {
    name: String,
    /// Of its ordinary run.
    seconds: f64,
    /// Somebody has asked for this test in particular, so it must have something to sweep.
    is_asked_for: bool,
    reached: Vec<Reached>,
    /// The report so far, until the test has its result.
    report: Option<Box<Report>>,
    has_result: bool,
}

pub struct Session {
    pub setup: Setup,
    baseline: Option<Arc<Report>>,
    earlier: BTreeMap<String, Report>,
    /// The names of the files that have tests, without their folders.
    test_files: HashSet<String>,
    /// Whether a test gets its result at its first finding, since the runner may then stop.
    stops_early: bool,
    tests: Vec<Listed>,
    /// When the ordinary runs were over.
    started: Option<Instant>,
    has_ended: bool,
    /// The first is the one under way.
    slices: VecDeque<Slice>,
    results: VecDeque<Turn>,
    /// The `first_use_key` of each place that has been tried in a new process.
    first_uses: HashSet<u64>,
    /// The names that earlier sweeps have looked up, between two sweeps.
    symbols: Option<Symbols>,
    exceptions: usize,
}

fn cut_short(why: &str) -> String {
    format!("the session was cut short: {}", printable(why))
}

impl Session {
    pub fn new(
        setup: Setup,
        test_files: HashSet<String>,
        stops_early: bool,
    ) -> Result<Self, String> {
        Ok(Session {
            baseline: setup.baseline()?.map(Arc::new),
            earlier: setup.ledger.earlier(),
            setup,
            test_files,
            stops_early,
            tests: Vec::new(),
            started: None,
            has_ended: false,
            slices: VecDeque::new(),
            results: VecDeque::new(),
            first_uses: HashSet::new(),
            symbols: None,
            exceptions: 0,
        })
    }

    /// Notes a test that needs no sweep. It keeps the runs of the session that is resumed.
    pub fn leave_alone(&mut self, name: &str, why: &str) -> Result<(), String> {
        if (self.earlier.get(&printable(name))).is_some_and(|it| !it.runs.is_empty()) {
            return Ok(());
        }
        let mut report = Report::blank().of_test(name);
        (report.tests[0].left_alone, report.tests[0].complete) = (Some(printable(why)), true);
        self.setup.ledger.add(&report)
    }

    /// Notes a test that cannot get the sweep that it should, and gives the text of its failure.
    pub fn refuse(&mut self, name: &str, why: &str) -> Result<String, String> {
        let failure = format!("the test cannot be swept: {}", printable(why));
        let mut report = Report::blank();
        report.doubts.push(failure.clone());
        let mut report = report.of_test(name);
        report.tests[0].outcome = Some(Outcome::Inconclusive);
        self.setup.ledger.add(&report).map(|()| failure)
    }

    /// Takes a test that has passed, with the sites of its ordinary run.
    pub fn list(
        &mut self,
        name: &str,
        seconds: f64,
        is_asked_for: bool,
        sites: &[Seen],
    ) -> Result<(), String> {
        let reach = |it: &Seen| Reached::new(it.place, &it.call, &it.stack, &self.test_files);
        let mut reached = Vec::from_iter(sites.iter().map(reach));
        reached.sort_by_key(|it| it.place);
        reached.dedup_by_key(|it| it.place);
        let report = self.earlier.remove(&printable(name)).map(Box::new);
        let report = report.filter(|it| !it.runs.is_empty());
        if report.is_none() {
            let mut waiting = Report::blank();
            waiting.places = reached.len();
            self.setup.ledger.add(&waiting.of_test(name))?;
        }
        self.tests.push(Listed {
            name: name.to_owned(),
            seconds,
            is_asked_for,
            reached,
            report,
            has_result: false,
        });
        Ok(())
    }

    fn plan(&mut self) {
        let key = |run: &Run| {
            let stored = u64::from_str_radix(&run.key, 16).ok();
            stored.unwrap_or_else(|| self.key(run))
        };
        let known = HashSet::from_iter(self.baseline.iter().flat_map(|it| &it.runs).map(key));
        let earlier = self.tests.iter().flat_map(|it| &it.report);
        let tried = HashSet::from_iter(earlier.flat_map(|it| &it.runs).map(key));
        let tests = Vec::from_iter(self.tests.iter().map(|it| (it.seconds, &it.reached[..])));
        self.slices = schedule::plan(&tests, &known, &tried);
        // A test with findings is taken up again, since the baseline may be another one now.
        let is_done = |it: &Report| it.complete && !it.runs.iter().any(Run::is_open);
        for test in 0..self.tests.len() {
            if self.tests[test].report.as_deref().is_some_and(is_done) {
                self.finish(test, None, None);
            }
        }
    }

    fn key(&self, run: &Run) -> u64 {
        schedule::key(&run.target.call, &run.target.stack, &self.test_files)
    }

    fn deadline(&self) -> Option<Instant> {
        Some(self.started? + self.setup.options.budget?)
    }

    /// None when every listed test has its result.
    pub fn next_turn(&mut self) -> Result<Option<Turn>, String> {
        if self.started.is_none() {
            self.started = Some(Instant::now());
            self.plan();
        }
        while (self.slices.front()).is_some_and(|it| self.tests[it.test].has_result) {
            self.slices.pop_front();
        }
        if let Some(result) = self.results.pop_front() {
            return Ok(Some(result));
        }
        let stopped = self.setup.ledger.why_stopped().map(|why| cut_short(&why));
        let has_time = self.deadline().is_none_or(|it| Instant::now() < it);
        if let Some(slice) = (self.slices.front()).filter(|_| has_time && stopped.is_none()) {
            return Ok(Some(Turn::Sweep { test: slice.test }));
        }
        let waiting = (0..self.tests.len()).filter(|&test| !self.tests[test].has_result);
        let waiting = Vec::from_iter(waiting);
        for &test in &waiting {
            let report = self.tests[test].report.as_deref();
            self.finish(test, report.and_then(failure), stopped.clone());
        }
        let mut end = Report::blank();
        end.seconds = self.started.map_or(0.0, |it| it.elapsed().as_secs_f64());
        (end.doubts).extend(stopped.filter(|_| !waiting.is_empty()));
        if !std::mem::replace(&mut self.has_ended, true) {
            self.setup.ledger.add(&end)?;
        }
        self.slices.clear();
        Ok(self.results.pop_front())
    }

    fn finish(&mut self, test: usize, failure: Option<String>, cut_short: Option<String>) {
        let listed = &mut self.tests[test];
        (listed.has_result, listed.report, listed.reached) = (true, None, Vec::new());
        self.results.push_back(Turn::Report {
            test,
            cut_short: cut_short.filter(|_| failure.is_none()),
            failure,
        });
    }

    fn under_way(&self) -> Result<&Slice, String> {
        let slice = self.slices.front().filter(|_| self.started.is_some());
        slice.ok_or_else(|| "the session has not asked for a sweep".into())
    }

    /// Makes the sweep that the latest turn has asked for, from the options of its test.
    pub fn begin(&mut self, mut options: Options) -> Result<Sweep, String> {
        let Slice { test, places } = self.under_way()?.clone();
        let listed = &self.tests[test];
        let most = self.most_exceptions().saturating_sub(self.exceptions);
        options.max_exceptions = options.max_exceptions.min(most.max(1));
        options.baseline.clone_from(&self.baseline);
        options.directory.clone_from(&self.setup.directory);
        options.deadline = self.deadline();
        let is_untried = |it: &&Reached| !self.first_uses.contains(&it.first_use_key);
        let selection = Selection {
            test: printable(&listed.name),
            places,
            first_use: (listed.reached.iter().filter(is_untried).map(|it| it.place)).collect(),
            earlier: listed.report.clone(),
        };
        Ok(Sweep::of_test(options, selection, self.symbols.take()))
    }

    fn most_exceptions(&self) -> usize {
        (self.setup.options.max_exceptions).map_or(Options::MAX_EXCEPTIONS, usize::from)
    }

    pub fn is_stopped(&self) -> bool {
        self.setup.ledger.why_stopped().is_some()
    }

    /// Comes between two runs. It saves the work so far from time to time, and stops the sweep if
    /// another process has asked for that.
    pub fn look_in(&mut self, sweep: &mut Sweep) {
        if self.is_stopped() {
            sweep.pause();
        }
        if self.setup.ledger.is_save_due() {
            if sweep.has_plan() {
                let _ = self.note(&mut sweep.report());
            }
            self.setup.ledger.save();
        }
    }

    /// Puts the report of the test under way into the journal.
    fn note(&self, report: &mut Report) -> Result<(), String> {
        let name = &self.tests[self.under_way()?.test].name;
        for run in report.runs.iter_mut().filter(|run| run.key.is_empty()) {
            run.key = format!("{:016x}", self.key(run));
        }
        *report = std::mem::take(report).of_test(name);
        self.setup.ledger.add(report)
    }

    /// Takes the sweep back. `was_used`: its process had run other tests before.
    pub fn end(&mut self, sweep: Sweep, was_used: bool) -> Result<(), String> {
        let Slice { test, places } = self.under_way()?.clone();
        let may_be_empty = places.is_some() || !self.tests[test].is_asked_for;
        let is_empty = sweep.has_no_places() && may_be_empty;
        let (mut report, can_go_on) = (sweep.report(), sweep.can_go_on());
        let has_plan = sweep.has_plan();
        self.exceptions += sweep.exceptions();
        self.symbols = Some(sweep.into_symbols());
        if self.exceptions >= self.most_exceptions() {
            (self.setup).stop("the limit of real GPU exceptions is reached");
        }
        // Another test may be to blame for an error, so this one gets a process of its own.
        if (report.error.is_some() && was_used && !is_empty) || (can_go_on && !has_plan) {
            return Ok(());
        }
        if is_empty && places.is_none() {
            let name = self.tests[test].name.clone();
            self.leave_alone(&name, "makes the calls only in its first runs")?;
            self.finish(test, None, None);
        } else if !is_empty {
            self.note(&mut report)?;
            let first_uses = report.runs.iter().filter(|run| run.target.first_use);
            let first_uses = HashSet::<_>::from_iter(first_uses.map(|run| &run.target.place));
            let reached = self.tests[test].reached.iter();
            let tried = reached.filter(|it| first_uses.contains(&format!("{:016x}", it.place)));
            self.first_uses.extend(tried.map(|it| it.first_use_key));
            let is_last = places.is_none() && report.complete;
            if is_last || !can_go_on || (self.stops_early && report.outcome == Outcome::Failed) {
                self.finish(test, failure(&report), None);
            } else {
                report.runs.iter_mut().for_each(Run::shorten);
                self.tests[test].report = Some(Box::new(report));
            }
        }
        self.slices.pop_front();
        Ok(())
    }

    /// Ends the turn of a test whose sweep could not be made, unless `end` has done that.
    pub fn fail(&mut self, test: usize, why: &str) -> Result<(), String> {
        if self.tests.get(test).is_none_or(|it| it.has_result) {
            return Ok(());
        }
        let name = self.tests[test].name.clone();
        let failure = self.refuse(&name, why)?;
        self.finish(test, Some(failure), None);
        Ok(())
    }
}

/// The text of a test's failure. A runner's short list shows the first line.
fn failure(report: &Report) -> Option<String> {
    let text = || printable(&terminal::render(report));
    match report.outcome {
        Outcome::Passed => None,
        Outcome::Failed => Some(text()),
        Outcome::Inconclusive => Some(format!("inconclusive: {}\n\n{}", report.headline(), text())),
    }
}

impl Report {
    /// Makes it the report of this test alone.
    fn of_test(mut self, name: &str) -> Report {
        self.tests = vec![Test::of(name, &self)];
        self
    }
}
