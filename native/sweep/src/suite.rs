//! One report from the sweeps of many tests.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::report::{Comparison, Report, Run, TOOL, Test, VERSION};
use crate::text::{counted, printable};
use crate::verdict::Outcome;

/// What has come of one test.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Fate {
    /// With its JSON report.
    Swept(String),
    /// Why the sweep that it was to get could not be made.
    Refused(String),
    /// Why it needs none.
    LeftAlone(String),
}

impl Report {
    /// The report of these tests, each with its name. A doubt is one about the suite as a whole.
    pub fn of_suite(
        command: &str,
        directory: &str,
        mut tests: Vec<(String, Fate)>,
        doubt: Option<String>,
    ) -> Report {
        let mut all = Report {
            version: VERSION,
            tool: TOOL.into(),
            command: printable(command),
            directory: printable(directory),
            complete: doubt.is_none(),
            doubts: Vec::from_iter(doubt.as_deref().map(printable)),
            comparison: Comparison::Assertions,
            ..Report::default()
        };
        // Workers finish in any order.
        tests.sort_by(|a, b| a.0.cmp(&b.0));
        let mut left_alone = BTreeMap::<_, usize>::new();
        for (name, fate) in tests {
            let mut test = Test {
                name: printable(&name),
                outcome: None,
                left_alone: None,
            };
            let refused = |why: String| Report {
                doubts: vec![printable(&why)],
                ..Report::default()
            };
            match fate {
                Fate::Swept(json) => all.add(
                    &mut test,
                    Report::read(json.as_bytes()).unwrap_or_else(refused),
                ),
                Fate::Refused(why) => all.add(&mut test, refused(why)),
                Fate::LeftAlone(why) => {
                    *left_alone.entry(printable(&why)).or_default() += 1;
                    test.left_alone = Some(printable(&why));
                }
            }
            all.tests.push(test);
        }
        let swept = all.tests.iter().filter(|it| it.outcome.is_some()).count();
        if swept == 0 {
            let why = "no test was swept, so nothing was injected. A test is swept if it passes, \
                and makes one of the calls itself, outside its fixtures";
            all.doubts.push(why.into());
        }
        all.notes.push(format!("Swept {}.", counted(swept, "test")));
        let note = |(why, tests)| format!("Left alone ({why}): {}.", counted(tests, "test"));
        all.notes.extend(left_alone.into_iter().map(note));
        crate::render::words::assign_causes(&mut all.runs);
        all.conclude();
        all
    }

    fn add(&mut self, test: &mut Test, one: Report) {
        test.outcome = Some(one.outcome);
        let name = &test.name;
        self.complete &= one.complete;
        self.places += one.places;
        self.calls += one.calls;
        self.planned += one.planned;
        self.seconds += one.seconds;
        self.timeout_seconds = self.timeout_seconds.max(one.timeout_seconds);
        (self.doubts).extend(one.doubts.iter().map(|it| format!("{name}: {it}")));
        for note in one.notes {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        self.runs.extend(one.runs.into_iter().map(|run| Run {
            test: Some(name.clone()),
            ..run
        }));
        self.untried.extend(one.untried.into_iter().map(|mut it| {
            it.title = format!("{name}: {}", it.title);
            it
        }));
    }

    /// Gives it the outcome that its runs and doubts call for.
    pub fn conclude(&mut self) {
        self.outcome = match () {
            _ if self.runs.iter().any(Run::fails_sweep) => Outcome::Failed,
            _ if self.doubts.is_empty() => Outcome::Passed,
            _ => Outcome::Inconclusive,
        };
    }
}
