//! A sweep whose runs are made in a child process, which the caller starts and kills.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use cufaultinj_core::engine::lock;
use cufaultinj_core::job::Part;
use cufaultinj_core::{Error, Event, record};
use cufaultinj_sweep::ending::Ending;
use cufaultinj_sweep::evidence::Process;
use cufaultinj_sweep::{Evidence, Sweep, Trial};
use serde_json::Value;

use super::Next;
use super::link::{self, Answer, Order, ToChild, ToParent};
use super::output;
use super::planner::Planner;
use super::runner::{Ran, Returned, Runner};
use super::settings::Errand;
use super::started;
use super::suite::{self, Suite};

/// The children that are between two sweeps, by their folders.
static KEPT: Mutex<BTreeMap<PathBuf, Remote>> = Mutex::new(BTreeMap::new());

fn take_kept(folder: &Path) -> Option<Remote> {
    let mut kept = lock(&KEPT);
    kept.retain(|folder, _| folder.exists());
    kept.remove(folder)
}

/// For a child between two sweeps; see [`Remote::dismiss`].
pub fn dismiss(folder: &Path) -> Result<bool, Error> {
    lock(&KEPT).get(folder).map_or(Ok(false), Remote::dismiss)
}

/// What the parent knows of one child.
struct Remote {
    folder: PathBuf,
    link: ToChild,
    hint: Option<String>,
    /// Whether it has come to the sweep.
    is_ready: bool,
    /// Whether it has yet to finish a run of this sweep.
    is_cold: bool,
    /// Whether its latest run had no fault, and passed.
    is_fit: bool,
    has_hung: bool,
    /// When it was started, or given the run under way, and how long its output was then.
    since: (Instant, u64),
    /// In the runs that it has finished.
    injected: u64,
    exception: Option<i32>,
}

impl Remote {
    /// Tells it to leave its sweep, and then to tear down and end. False if it will not hear that.
    fn dismiss(&self) -> Result<bool, Error> {
        self.link.send(&Order::End)?;
        self.link.send(&Order::End).map(|()| !self.has_hung)
    }

    fn send(&mut self, order: &Order) -> Result<(), Error> {
        let printed = self.folder.join("output").metadata();
        self.since = (Instant::now(), printed.map_or(0, |it| it.len()));
        self.link.send(order)
    }

    /// One that is not ready gets the run once it is.
    fn ask_for(&mut self, trial: &Trial) -> Result<(), Error> {
        match self.is_ready {
            true => self.send(&Order::Run(Box::new(trial.clone()))),
            false => Ok(()),
        }
    }

    /// The end of what it has printed in this run.
    fn output(&self) -> String {
        output::end_of(&self.folder.join("output"), self.since.1)
    }

    /// What can be known of a run that the child never finished. An event is written before its
    /// fault acts.
    fn unfinished(&self, trial: &Trial) -> Ran {
        let name = trial.rule.as_ref().and_then(|rule| rule.name.as_ref());
        let events = record::lines::<Event>(&self.folder, Part::Events, 0);
        let all = events.filter(|event| Some(&event.rule) == name).count() as u64;
        let injected = all.saturating_sub(self.injected);
        let mut process = Process {
            hit: injected > 0,
            root: true,
            ..Process::default()
        };
        process.observed.exception = self.exception;
        Ran {
            seconds: self.since.0.elapsed().as_secs_f64(),
            injected,
            processes: vec![process],
            ..Ran::default()
        }
    }
}

pub struct Parent {
    pub planner: Planner,
    start_limit: f64,
    errand: Option<Errand>,
    child: Option<Remote>,
    /// Whether that child can make no more runs.
    is_lost: bool,
    /// The run under way, or the one that waits for a child.
    trial: Option<Trial>,
    /// Whether the first child of this sweep had served an earlier one.
    was_used: bool,
    /// Whether the body starts processes that use CUDA, which only a suite can reach.
    starts_processes: bool,
}

impl Parent {
    pub fn new(planner: Planner, start_limit: f64, errand: Option<Errand>) -> Result<Self, Error> {
        let kept = errand.as_ref().and_then(|it| take_kept(&it.folder));
        let was_used = kept.as_ref().is_some_and(|child| child.is_fit);
        let is_starter = |it: &mut Suite| Ok(it.starters.contains(&planner.name));
        let mut parent = Parent {
            starts_processes: planner.files.is_none() && suite::with(is_starter)?,
            was_used,
            planner,
            start_limit,
            errand,
            is_lost: !was_used,
            child: kept,
            trial: None,
        };
        parent.send_errand().map(|()| parent)
    }

    fn send_errand(&mut self) -> Result<(), Error> {
        let (Some(child), Some(errand), false) = (&mut self.child, &self.errand, self.is_lost)
        else {
            return Ok(());
        };
        (child.is_ready, child.is_cold) = (false, true);
        child.send(&Order::Errand(errand.order.clone()))
    }

    /// A child that has errands is kept even if it is unfit: the end of its link would end the
    /// process that forks its successor.
    pub fn end(mut self, why: Option<String>) -> Result<Value, Error> {
        let is_fit = why.is_none() && self.can_go_on();
        if let Some(mut child) = self.child.take_if(|_| self.errand.is_some()) {
            child.is_fit = is_fit;
            lock(&KEPT).insert(child.folder.clone(), child);
        }
        match self.planner.files {
            Some(_) => self.planner.end(why),
            None => self.planner.end_in_suite(why, self.was_used),
        }
    }

    pub fn dismiss(&self) -> Result<bool, Error> {
        self.child.as_ref().map_or(Ok(false), Remote::dismiss)
    }

    /// Whether the child will do for another sweep. What a finding has left would mislead that.
    fn can_go_on(&self) -> bool {
        let is_fit = self.child.as_ref().is_some_and(|child| child.is_fit);
        let is_whole = |sweep: &Sweep| sweep.has_no_places() || sweep.can_go_on();
        is_fit && !self.is_lost && self.planner.findings == 0 && is_whole(&self.planner.sweep)
    }

    pub fn attach(&mut self, folder: PathBuf, hint: Option<String>) -> Result<(), Error> {
        let _ = fs::remove_file(Part::Events.path(&folder, 0));
        self.child = Some(Remote {
            link: ToChild::create(&folder).map_err(link::broken)?,
            folder,
            hint,
            is_ready: false,
            is_cold: false,
            is_fit: false,
            has_hung: false,
            since: (Instant::now(), 0),
            injected: 0,
            exception: None,
        });
        self.is_lost = false;
        self.send_errand()
    }

    pub fn next(&mut self, status: Option<u8>) -> Result<Next, Error> {
        if self.trial.is_some() {
            self.listen(status)?;
            return Ok(Next::Wait);
        }
        self.trial = self.planner.next();
        if let Some(trial) = self.trial.as_ref().filter(|_| self.starts_processes) {
            suite::with(|it| it.started.expect(trial))?;
        }
        let ending = self.errand.is_none() || (self.trial.is_none() && self.can_go_on());
        match (&self.trial, self.child.as_mut().filter(|_| !self.is_lost)) {
            (None, None) => Ok(Next::Done { ending: false }),
            (None, Some(child)) => child.send(&Order::End).map(|()| Next::Done { ending }),
            (Some(trial), Some(child)) if !trial.fresh => child.ask_for(trial).map(|()| Next::Wait),
            (Some(_), _) => Ok(Next::Start),
        }
    }

    /// Takes in the child's next answer, or else its end, or that its time is up.
    fn listen(&mut self, status: Option<u8>) -> Result<(), Error> {
        let (Some(child), Some(trial)) = (&mut self.child, &self.trial) else {
            return Err(link::broken("no child was started"));
        };
        let add_started = |run: &mut Evidence| {
            if self.starts_processes
                && let Err(error) = suite::with(|it| it.started.add_to(run))
            {
                run.lost = Some(error.to_string());
            }
        };
        // A first run may have to make what many tests share. A fault's limit allows for that.
        let is_timed = child.is_ready && (!child.is_cold || trial.rule.is_some());
        let limit = trial.timeout.filter(|_| is_timed);
        let is_late = child.since.0.elapsed().as_secs_f64() > limit.unwrap_or(self.start_limit);
        match child.link.receive()? {
            Some(Answer::Ready) => {
                child.is_ready = true;
                child.ask_for(trial)?;
            }
            Some(Answer::Exception(code)) => child.exception = child.exception.or(Some(code)),
            Some(Answer::Ran(ran)) => {
                child.injected += ran.injected;
                self.trial = None;
                self.planner.record(*ran, |evidence| {
                    add_started(evidence);
                    child.is_cold = false;
                    child.is_fit =
                        evidence.finished() && evidence.injected == 0 && child.exception.is_none();
                    let both = [child.output(), std::mem::take(&mut evidence.output)];
                    evidence.output = both.join("\n").trim().to_owned();
                });
            }
            None if status.is_none() && !is_late => {}
            None => {
                let ending = status.map(Ending::from_shell);
                child.has_hung = ending.is_none();
                let mut ran = child.unfinished(trial);
                ran.processes[0].ending = ending;
                if !child.is_ready {
                    let how = ending.map_or("ran out of time".into(), |it| it.to_string());
                    self.planner.sweep.give_up(format!(
                        "the child process {how} before it came to the sweep. {}\n{}",
                        (child.hint.as_deref())
                            .unwrap_or("It runs only this test, which must not depend on others."),
                        child.output()
                    ));
                }
                (self.trial, self.is_lost) = (None, true);
                self.planner.record(ran, |evidence| {
                    (evidence.ending, evidence.gone) = (ending, ending.is_some());
                    evidence.output = child.output();
                    add_started(evidence);
                });
            }
        }
        Ok(())
    }
}

/// In a child, between two sweeps: waits to be told the next one. Null if there is none.
pub fn await_errand() -> Result<Value, Error> {
    match link::parent()?.receive()? {
        Order::Errand(errand) => Ok(errand),
        _ => Ok(Value::Null),
    }
}

pub struct Child {
    pub runner: Runner,
    parent: &'static ToParent,
    /// Whether the processes that the body starts have a job, which `disarm` must take back.
    has_job: bool,
}

impl Child {
    pub fn new(runner: Runner) -> Result<Child, Error> {
        let parent = link::parent()?;
        parent.send(&Answer::Ready)?;
        Ok(Child {
            runner,
            parent,
            has_job: false,
        })
    }

    pub fn arm(&mut self) -> Result<(), Error> {
        self.has_job |= started::arm(&self.parent.folder);
        self.runner.arm()
    }

    pub fn disarm(&mut self) -> Result<(), Error> {
        if std::mem::take(&mut self.has_job) {
            started::disarm(&self.parent.folder)?;
        }
        self.runner.disarm()
    }

    pub fn next(&mut self) -> Result<Next, Error> {
        let Order::Run(mut trial) = self.parent.receive()? else {
            return Ok(Next::Done { ending: false });
        };
        // The parent keeps the time.
        trial.timeout = None;
        let next = Next::run(&trial);
        self.runner.begin(*trial).map(|()| next)
    }

    pub fn record(&mut self, returned: Returned) -> Result<(), Error> {
        let ran = self.runner.finish(returned)?.unwrap_or_default();
        self.parent.send(&Answer::Ran(Box::new(ran)))
    }
}
