//! A sweep whose runs are made in the planner's own process.

use std::sync::Arc;
use std::time::Duration;

use cufaultinj_core::Error;
use cufaultinj_core::engine::lock;
use serde_json::Value;

use super::exit::NoSuccess;
use super::files::Files;
use super::last_words::LastWords;
use super::planner::Planner;
use super::runner::{Returned, Runner};
use super::{Next, SESSION, Session};

/// How often the time limit is looked at.
const TICK: Duration = Duration::from_millis(100);

pub struct Local {
    planner: Planner,
    pub runner: Runner,
    last_words: LastWords,
    _no_success: NoSuccess,
    /// The watchdog has the other reference, and ends when it is alone.
    _watched: Arc<()>,
}

impl Local {
    pub fn new(planner: Planner, runner: Runner) -> Result<Local, Error> {
        let refuse = |error| Error::State(format!("cannot start a sweep: {error}"));
        let files = planner.files.as_ref();
        let files = files.ok_or(Error::Invalid("a suite's sweeps must be isolated".into()))?;
        let last_words = LastWords::new(files.json.with_extension("running"));
        let watched = Arc::new(());
        let theirs = Arc::clone(&watched);
        crate::thread::spawn("cufaultinj-hang", move || watch(&theirs)).map_err(refuse)?;
        Ok(Local {
            planner,
            runner,
            last_words: last_words.map_err(refuse)?,
            _no_success: NoSuccess::begin()?,
            _watched: watched,
        })
    }

    fn files(&self) -> &Files {
        self.planner.files.as_ref().expect("`new` has seen to that")
    }

    pub fn next(&mut self) -> Result<Next, Error> {
        let Some(trial) = self.planner.next() else {
            return Ok(Next::Done { ending: false });
        };
        let files = self.files();
        let (words, report) = (files.last_words(), files.json.display());
        (self.last_words).set(&format!("{words}. The report so far is {report}"));
        let next = Next::run(&trial);
        self.runner.begin(trial).map(|()| next)
    }

    pub fn record(&mut self, returned: Returned) -> Result<(), Error> {
        self.check_time()?;
        if let Some(ran) = self.runner.finish(returned)? {
            self.planner.record(ran, |_| {});
        }
        Ok(())
    }

    /// Judges a run that is past its limit, and writes the reports: it may never end.
    fn check_time(&mut self) -> Result<(), Error> {
        if self.runner.is_overdue()
            && let Some(ran) = self.runner.finish(Returned::default())?
        {
            let during = self.files().last_words();
            let hung = during.replacen("the process ended", "the body has hung", 1);
            self.planner.record(ran, |evidence| evidence.ending = None);
            let (_, written) = self.files().write(&self.planner.sweep.report());
            let page = self.files().html.display();
            let line = format!("{hung}. The report so far is {page}");
            self.last_words.set(&line);
            self.planner.say(line);
            written.map_err(Error::State)?;
        }
        Ok(())
    }

    pub fn end(self, why: Option<String>) -> Result<Value, Error> {
        drop(self.runner);
        self.planner.end(why)
    }
}

fn watch(watched: &Arc<()>) {
    while Arc::strong_count(watched) > 1 {
        if let Some(Session::Local(local)) = &mut *lock(&SESSION)
            && let Err(error) = local.check_time()
        {
            log::error!("{error}");
        }
        std::thread::sleep(TICK);
    }
}
