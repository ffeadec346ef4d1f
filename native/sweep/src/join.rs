//! Joins the reports of tests into that of a session, and those of sessions into one.

use std::collections::{BTreeMap, HashMap, HashSet};

use xxhash_rust::xxh3::xxh3_64;

use crate::baseline::count_lines;
use crate::cause::Blame;
use crate::render::words::assign_causes;
use crate::report::{HELD_ONCE, MAX_HELD_NOTES, Report, Run, Test};
use crate::text::{counted, printable};
use crate::verdict::Outcome;

const NO_TEST: &str = "no test was swept, so nothing was injected. A test is swept if it passes, \
    and makes one of the calls outside its fixtures";
pub(crate) const NO_TIME: &str =
    "the budget was spent before the first fault, so nothing was injected. Give a larger one";

impl Test {
    pub(crate) fn of(name: &str, report: &Report) -> Test {
        let has_outcome = !report.runs.is_empty() || !report.doubts.is_empty();
        Test {
            name: printable(name),
            outcome: has_outcome.then_some(report.outcome),
            left_alone: None,
            complete: report.complete && report.doubts.is_empty(),
            places: report.places,
            calls: report.calls,
        }
    }
}

impl Report {
    /// Fills a session's report, which has only its command and its own doubts so far.
    pub(crate) fn of_tests(mut all: Report, mut tests: Vec<Report>) -> Report {
        all.complete = all.doubts.is_empty();
        // Workers finish in any order.
        tests.sort_by(|a, b| a.tests[0].name.cmp(&b.tests[0].name));
        for mut one in tests {
            let name = &one.tests[0].name;
            (one.doubts.iter_mut()).for_each(|it| *it = format!("{name}: {it}"));
            (one.untried.iter_mut()).for_each(|it| it.title = format!("{name}: {}", it.title));
            one.complete = one.tests[0].complete;
            all.add(one);
        }
        if all.runs.is_empty() && all.doubts.is_empty() {
            let why = if all.complete { NO_TEST } else { NO_TIME };
            all.doubts.push(why.into());
        }
        all.sum_up()
    }

    /// Joins the reports of several machines. One that has no tests counts as a single test.
    pub fn merge(reports: Vec<Report>) -> Report {
        let mut all = Report {
            complete: true,
            merged: true,
            ..Report::blank()
        };
        let (mut commands, mut seen) = (Vec::new(), HashSet::new());
        let is_new = |it: &Report| seen.insert(xxh3_64(it.to_line().as_bytes()));
        for mut one in reports.into_iter().filter(is_new) {
            // Another shard may have all the tests that use CUDA.
            one.doubts.retain(|it| it != NO_TEST);
            if one.tests.is_empty() && !one.runs.is_empty() {
                one.tests.push(Test::of(&one.command, &one));
                (one.runs.iter_mut()).for_each(|run| run.test = Some(one.command.clone()));
            }
            if commands.is_empty() {
                (all.directory, all.comparison) = (one.directory.clone(), one.comparison);
                all.fingerprint = one.fingerprint.clone();
            } else if all.fingerprint != one.fingerprint {
                all.fingerprint.clear();
            }
            commands.extend((!commands.contains(&one.command)).then(|| one.command.clone()));
            // Reports of version 1 have neither an outcome nor doubts.
            if one.doubts.is_empty() && one.version == 1 && !one.complete {
                let why = one.error.as_deref().unwrap_or("the sweep was cut short");
                one.doubts.push(format!("{}: {why}", one.command));
            }
            all.seconds += one.seconds;
            all.add(one);
        }
        all.command = commands.join("\n");
        all.tests.sort_by(|a, b| a.name.cmp(&b.name));
        all.runs.sort_by(|a, b| a.test.cmp(&b.test));
        if all.runs.is_empty() && all.doubts.is_empty() {
            all.doubts.push(NO_TEST.into());
        }
        all.sum_up()
    }

    fn add(&mut self, one: Report) {
        self.complete &= one.complete;
        self.places += one.places;
        self.calls += one.calls;
        self.planned += one.planned;
        self.timeout_seconds = self.timeout_seconds.max(one.timeout_seconds);
        self.doubts.extend(one.doubts);
        self.notes.extend(one.notes);
        self.runs.extend(one.runs);
        self.untried.extend(one.untried);
        self.tests.extend(one.tests);
    }

    fn sum_up(mut self) -> Report {
        let mut seen = HashSet::new();
        self.notes.retain(|note| seen.insert(note.clone()));
        let mut room = 0..MAX_HELD_NOTES;
        (self.notes).retain(|note| !note.starts_with(HELD_ONCE) || room.next().is_some());
        assign_causes(&mut self.runs);
        if self.runs.iter().any(|run| run.known) {
            let blame = Blame::new(self.runs.iter());
            count_lines(&mut self.runs, &blame);
        }
        let failing = self.runs.iter().filter(|run| run.fails_sweep());
        let failing = HashSet::<_>::from_iter(failing.flat_map(|run| &run.test));
        for test in self
            .tests
            .iter_mut()
            .filter(|it| failing.contains(&it.name))
        {
            test.outcome = Some(Outcome::Failed);
        }
        self.conclude();
        self
    }

    /// The reports of a session's tests, as far as they are needed to resume it.
    pub(crate) fn split(self) -> impl Iterator<Item = Report> {
        let mut runs = HashMap::<_, Vec<_>>::new();
        for run in self.runs {
            runs.entry(run.test.clone()).or_default().push(run);
        }
        self.tests.into_iter().map(move |test| {
            let runs = runs.remove(&Some(test.name.clone())).unwrap_or_default();
            let mut one = Report {
                complete: test.complete,
                places: test.places,
                calls: test.calls,
                planned: runs.len(),
                runs,
                ..Report::blank()
            };
            // A test that is not taken up again must not lose its doubt.
            if test.outcome == Some(Outcome::Inconclusive) {
                one.doubts.push("its earlier sweep was inconclusive".into());
            }
            one.tests.push(test);
            one.conclude();
            one
        })
    }

    /// Gives it the outcome that its runs and doubts call for.
    pub fn conclude(&mut self) {
        self.outcome = match () {
            _ if self.runs.iter().any(Run::fails_sweep) => Outcome::Failed,
            _ if self.doubts.is_empty() => Outcome::Passed,
            _ => Outcome::Inconclusive,
        };
    }

    /// Says which of its tests and places a sweep has tried, unless a single sweep has tried all.
    pub(crate) fn extent(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.tests.len() > 1 || self.tests.iter().any(|it| it.left_alone.is_some()) {
            let swept = self.tests.iter().filter(|it| it.outcome.is_some()).count();
            lines.push(format!("Swept {}.", counted(swept, "test")));
            let mut left_alone = BTreeMap::<_, usize>::new();
            for why in self.tests.iter().flat_map(|it| &it.left_alone) {
                *left_alone.entry(why).or_default() += 1;
            }
            let line = |(why, tests)| format!("Left alone ({why}): {}.", counted(tests, "test"));
            lines.extend(left_alone.into_iter().map(line));
        }
        let tried = self.runs.iter().map(|it| (&it.test, &it.target.place));
        let tried = HashSet::<_>::from_iter(tried).len();
        if !self.complete && tried > 0 {
            let all = self.places.max(tried);
            let (share, all) = (100 * tried / all, counted(all, "place"));
            lines.push(format!("Tried {tried} of {all} ({share}%)."));
        }
        lines
    }
}
