//! A sweep from its first clean run to its report.

mod discover;
mod first_use;
mod noise;
mod pools;
mod queue;
mod record;
mod summary;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use cufaultinj_core::observe::{Observe, Seen};
use cufaultinj_stack::Symbols;
use serde_json::Value;

use crate::attempt::Attempt;
use crate::compare::{Setting, Tolerance};
use crate::evidence::{Evidence, Trial};
use crate::judge::Judge;
use crate::only::Only;
use crate::plan::{Aim, Plan, Template};
use crate::report::{Report, Run};
use crate::row::Row;
use crate::verdict::Verdict;
use queue::{Queue, Task, Test};

/// Where the runs are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    /// Each in processes of its own, so many at a time.
    Processes { jobs: usize },
    /// One after another in one process, which can be replaced if it is `isolated`.
    Test { isolated: bool },
}

pub type Reproduce = Box<dyn Fn(&Value) -> String + Send>;
pub type Rerun = Box<dyn Fn(&[Setting]) -> String + Send>;

pub struct Options {
    pub template: Template,
    pub host: Host,
    /// One run for each call, and not only for the first and the last from each place.
    pub every_call: bool,
    /// In seconds. Default: by how long clean runs take.
    pub timeout: Option<f64>,
    pub max_exceptions: usize,
    pub tolerance: Tolerance,
    /// The verdicts that pass after a single fault, if not all that are no findings.
    pub expect: Option<Vec<Verdict>>,
    /// The names of the exceptions' classes that may come. Without any, all may.
    pub allow: Vec<String>,
    pub baseline: Option<Arc<Report>>,
    /// No new fault is tried after this time.
    pub deadline: Option<Instant>,
    /// An interrupted sweep to go on with.
    pub earlier: Option<Report>,
    /// What is swept, and where, for the report.
    pub command: String,
    pub directory: String,
    /// Whatever else the verdicts depend on, for the fingerprint.
    pub settings: String,
    /// What a user writes to repeat the run that has this rule.
    pub reproduce: Reproduce,
    /// The command that makes this sweep again with more settings, where there is one.
    pub rerun: Option<Rerun>,
    /// What to do where there is nothing to compare.
    pub how_to_check: &'static str,
}

impl Options {
    pub const MAX_EXCEPTIONS: usize = 5;
}

/// The part of a test's sweep that its session asks for.
pub(crate) struct Selection {
    pub test: String,
    /// The places to try now, if not all.
    pub places: Option<HashSet<u64>>,
    /// The places to try in a new process if warm runs do not reach them.
    pub first_use: HashSet<u64>,
    /// What earlier parts have found.
    pub earlier: Option<Box<Report>>,
}

pub enum Step {
    Run(Box<Trial>),
    /// For the evidence of a run that is under way.
    Wait,
    Done,
}

/// What has happened, for someone who is watching.
pub enum Progress {
    Note(String),
    /// A row has a new attempt. `done` of `planned` rows have one.
    Ran {
        run: Box<Run>,
        repeat: bool,
        done: usize,
        planned: usize,
    },
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Progress::Note(note) => f.write_str(note),
            Progress::Ran {
                run,
                repeat,
                done,
                planned,
            } => {
                let what = if *repeat { "again" } else { "run" };
                let doubt = if run.provisional { "?" } else { "" };
                write!(
                    f,
                    "[{what} {done}/{planned}] {}{doubt}: {}",
                    run.verdict,
                    run.target.title()
                )
            }
        }
    }
}

pub struct Sweep {
    options: Options,
    /// What the template says, which is slow to work out.
    empty_caches: bool,
    only: Option<Only>,
    selection: Option<Selection>,
    /// The rows of earlier parts whose places this part has not met.
    carried: Vec<Run>,
    /// It tries no new fault, and only repeats those that it has begun with.
    is_paused: bool,
    has_plan: bool,
    first_use_seconds: f64,
    started: Instant,
    symbols: Symbols,
    queue: Queue,
    /// The first clean runs, until there are enough.
    first_runs: Vec<Evidence>,
    plan: Plan,
    judge: Judge,
    /// Every planned row; one that is still to be tried has no attempts.
    rows: BTreeMap<Aim, Row>,
    /// How many of them have a verdict.
    done: usize,
    fingerprint: String,
    earlier_seconds: f64,
    timeout: Option<f64>,
    /// Inside a test: the attempt that waits for the clean run after it.
    unconfirmed: Option<(Aim, Attempt)>,
    /// What that attempt has left, if its fault was at a first use.
    left_by_first_use: Vec<Seen>,
    /// The attempts whose results differ, until it is known what is noise.
    differing: BTreeMap<Aim, Attempt>,
    /// For a place and one of its calls, whether the control run has passed.
    controls: BTreeMap<(usize, u64), bool>,
    clean_seconds: f64,
    /// The hashes of the results that a clean run gave before any fault.
    clean_results: Vec<u64>,
    /// The title of the latest fault that has had its clean run.
    last_fault: String,
    crowd_failed: bool,
    /// Whether a fault has been injected since the last clean run.
    dirty: bool,
    closing_runs: usize,
    /// The runs that have gone into trying stray handles more often.
    spare_tries: usize,
    exceptions: usize,
    /// The bytes of results that are kept to be judged again.
    kept_bytes: u64,
    error: Option<String>,
    refusal: Option<String>,
    /// Why it has ended early.
    stopped: Option<String>,
    doubts: Vec<String>,
    notes: Vec<String>,
    progress: Vec<Progress>,
}

impl Sweep {
    pub fn new(options: Options) -> Sweep {
        let mut queue = Queue::default();
        queue.first(Task::Discover);
        Sweep {
            empty_caches: options.template.needs_empty_caches(),
            only: None,
            selection: None,
            carried: Vec::new(),
            is_paused: false,
            has_plan: false,
            first_use_seconds: 0.0,
            started: Instant::now(),
            symbols: Symbols::new(&[]),
            queue,
            first_runs: Vec::new(),
            plan: Plan::empty(options.template.clone()),
            judge: Judge::default(),
            rows: BTreeMap::new(),
            done: 0,
            fingerprint: String::new(),
            earlier_seconds: 0.0,
            timeout: options.timeout,
            unconfirmed: None,
            left_by_first_use: Vec::new(),
            differing: BTreeMap::new(),
            controls: BTreeMap::new(),
            clean_seconds: 0.0,
            clean_results: Vec::new(),
            last_fault: String::new(),
            crowd_failed: false,
            dirty: false,
            closing_runs: 0,
            spare_tries: 0,
            exceptions: 0,
            kept_bytes: 0,
            error: None,
            refusal: None,
            stopped: None,
            doubts: Vec::new(),
            notes: Vec::new(),
            progress: Vec::new(),
            options,
        }
    }

    /// `symbols` has the names that the session's earlier sweeps have looked up.
    pub(crate) fn of_test(options: Options, part: Selection, symbols: Option<Symbols>) -> Sweep {
        let sweep = Sweep::new(options);
        Sweep {
            selection: Some(part),
            symbols: symbols.unwrap_or(sweep.symbols),
            ..sweep
        }
    }

    pub(crate) fn into_symbols(self) -> Symbols {
        self.symbols
    }

    /// How many runs have met a real GPU exception.
    pub(crate) fn exceptions(&self) -> usize {
        self.exceptions
    }

    pub(crate) fn has_plan(&self) -> bool {
        self.has_plan
    }

    /// Whether nothing has gone wrong that a later part of this sweep would not know of.
    pub fn can_go_on(&self) -> bool {
        self.error.is_none() && self.stopped.is_none() && self.doubts.is_empty()
    }

    /// Tries no new fault. Unlike a [stop](Self::stop), that is no reason for doubt.
    pub fn pause(&mut self) {
        self.is_paused = true;
    }

    /// The same at once: the run that is under way will never be recorded.
    pub fn abandon(&mut self) {
        (self.is_paused, self.queue) = (true, Queue::default());
    }

    /// Has the sweep make no run with a fault but this one.
    pub fn only(&mut self, run: Only) {
        self.note(format!("Only the run {run} was asked for."));
        self.only = Some(run);
    }

    /// Whether the first runs have passed, and shown beyond doubt that there is no place to fail.
    pub fn has_no_places(&self) -> bool {
        self.has_plan
            && self.plan.places.is_empty()
            && self.carried.is_empty()
            && self.doubts.is_empty()
    }

    fn in_test(&self) -> bool {
        matches!(self.options.host, Host::Test { .. })
    }

    /// The next run to make. Ask again at once, until it says to wait.
    pub fn step(&mut self) -> Step {
        self.is_paused |= (self.options.deadline).is_some_and(|it| Instant::now() >= it);
        if self.is_paused {
            self.queue.retain(|task| match task {
                Task::Discover | Task::FirstUse | Task::Crowd => false,
                Task::Fault(aim) => !self.rows[aim].attempts.is_empty(),
                _ => true,
            });
        }
        if self.queue.is_idle() && self.dirty && !self.in_test() {
            // It leaves the program's files right again, and shows more of what varies.
            self.queue.first(Task::Close);
        }
        // No more may be under way than could still raise a real exception.
        let left = self.options.max_exceptions.saturating_sub(self.exceptions);
        let most = if self.exceptions > 0 {
            left.max(1)
        } else {
            usize::MAX
        };
        let Some((id, task, alone)) = self.queue.take(most) else {
            return if self.queue.is_idle() {
                Step::Done
            } else {
                Step::Wait
            };
        };
        let (aim, delay) = match task {
            Task::Fault(aim) => (Some(aim), None),
            Task::Noise {
                aim,
                test: Test::Control,
                ..
            } => (Some(aim), Some(self.delay(aim))),
            _ => (None, None),
        };
        self.dirty |= aim.is_some();
        let is_first_use = aim.is_some_and(|aim| self.plan.places[aim.place].first_use);
        let is_learning = matches!(task, Task::Discover | Task::FirstUse);
        // On a crowded machine a busy thread needs longer.
        let longer =
            10.0 * delay.unwrap_or(0.0) + 5.0 * self.first_use_seconds * f64::from(is_first_use);
        let title = match (aim, &self.unconfirmed) {
            (Some(aim), _) => self.plan.title(aim),
            (None, Some((aim, _))) => {
                format!("the run without faults after {}", self.plan.title(*aim))
            }
            (None, None) => "a run without faults".to_owned(),
        };
        Step::Run(Box::new(Trial {
            id,
            title,
            rule: aim.map(|aim| {
                delay.map_or_else(|| self.plan.spec(aim), |it| self.plan.control(aim, it))
            }),
            is_control: delay.is_some(),
            observe: Observe {
                rule: is_learning.then(|| self.options.template.rule().clone()),
                by_stack: true,
                inventory: true,
                ..Observe::default()
            },
            alone,
            timeout: self.timeout.map(|it| it + longer),
            fresh: is_first_use || matches!(task, Task::Restart | Task::FirstUse),
            empty_caches: self.empty_caches,
        }))
    }

    /// Takes in what the trial with this id did.
    pub fn record(&mut self, id: u64, mut evidence: Evidence) -> Vec<Progress> {
        evidence.thrown.allow(&self.options.allow);
        if let Some((task, crowded)) = self.queue.finish(id).filter(|_| self.error.is_none()) {
            if let Some(lost) = evidence.loss() {
                self.doubt(lost.clone());
            }
            if task == Task::Discover {
                self.note_out_of_reach(&evidence);
            }
            let recorded = match task {
                Task::Discover => self.discover(evidence),
                Task::FirstUse => self.record_first_use(&evidence),
                Task::Crowd => self.record_crowd(&evidence),
                Task::Fault(aim) => self.record_fault(aim, &evidence, crowded),
                Task::Follow | Task::Retry | Task::Restart => self.record_follower(task, &evidence),
                Task::Noise { aim, test, .. } => self.record_noise(aim, test, &evidence, crowded),
                Task::Close => self.record_closing(&evidence),
            };
            if let Err(error) = recorded {
                self.stop(format!(
                    "a result was lost: {error}. Set TMPDIR to a folder with room"
                ));
            }
        }
        std::mem::take(&mut self.progress)
    }

    /// Makes no more runs with faults, for this reason.
    pub fn stop(&mut self, why: String) {
        self.queue.clear();
        self.stopped.get_or_insert(why);
    }

    /// Says that the program cannot be swept at all.
    pub fn give_up(&mut self, why: String) {
        self.queue.clear();
        self.error = Some(why);
    }

    /// Makes the sweep inconclusive at best. The text says why, and what to do.
    pub fn doubt(&mut self, why: String) {
        const MOST: usize = 20;
        if !self.doubts.contains(&why) && self.doubts.len() < MOST {
            self.doubts.push(why);
        }
    }

    /// Puts a remark into the report.
    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Why the interrupted sweep cannot be resumed, if so. The report is then of no use.
    pub fn refusal(&self) -> Option<&str> {
        self.refusal.as_deref()
    }

    fn reason(&self, attempt: &Attempt) -> String {
        crate::render::words::reason(attempt, self.in_test(), self.judge.comparison())
    }

    fn say(&mut self, note: String) {
        self.progress.push(Progress::Note(note));
    }
}
