//! The requests of a test runner's adapter, which drive a [`Session`].

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Mutex;

use cufaultinj_core::engine::lock;
use cufaultinj_core::observe::{Observe, Seen};
use cufaultinj_core::{Error, rank};
use cufaultinj_sweep::Evidence;
use cufaultinj_sweep::session::{Description, Session, Setup};
use serde::Deserialize;
use serde_json::{Value, json};

use super::started::Started;
use super::{probe, settings};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
#[serde(deny_unknown_fields)]
pub enum Request {
    /// In the process that owns the report, before the first test. It may come at the end instead,
    /// and changes nothing if it comes again. `program` changes with the code.
    Open {
        session: Description,
        program: String,
    },
    /// In any process. The reason goes into the report.
    Stop {
        session: Description,
        why: String,
    },
    /// Gives the `outcome` and a `text`.
    Close {
        session: Description,
        why: Option<String>,
    },

    /// In each process that runs tests. `children` is the folder of the children that make its
    /// runs. Gives the environment variables for the processes that tests start.
    Join {
        session: Description,
        children: PathBuf,
        test_files: HashSet<String>,
        stops_early: bool,
    },
    /// Says whether the frameworks' caches must be emptied before `Watch`.
    NeedsEmptyCaches {
        rule: Option<Value>,
    },
    /// These two go around the body of a test's ordinary run. The rule has the keys that the test
    /// itself gives.
    Watch {
        rule: Option<Value>,
    },
    Watched {},
    /// After that run. Gives true if the test's result must wait for its sweep.
    List {
        name: String,
        seconds: f64,
        is_asked_for: bool,
    },
    LeaveAlone {
        name: String,
        why: String,
    },
    /// Gives the text of the test's failure.
    Refuse {
        name: String,
        why: String,
    },
    /// After the last ordinary run, until it gives null.
    NextTurn {},
    /// The sweep of this turn could not be made.
    Fail {
        test: usize,
        why: String,
    },
}

/// What the ordinary run of a test has done.
#[derive(Default)]
struct Watched {
    sites: Vec<Seen>,
    /// It has made one of the calls, or may have made one unseen.
    has_calls: bool,
    has_own_faults: bool,
    starts_processes: bool,
}

pub struct Suite {
    pub session: Session,
    pub started: Started,
    /// The names of the tests that start processes which use CUDA.
    pub starters: HashSet<String>,
    latest: Watched,
}

static SUITE: Mutex<Option<Suite>> = Mutex::new(None);

pub fn with<T>(work: impl FnOnce(&mut Suite) -> Result<T, Error>) -> Result<T, Error> {
    let mut suite = lock(&SUITE);
    let absent = || Error::State("this process is in no session".into());
    work(suite.as_mut().ok_or_else(absent)?)
}

fn setup(description: Description) -> Result<Setup, Error> {
    if let Some(variable) = rank::launcher_of_several() {
        return Err(Error::Invalid(format!(
            "this session is one of several ranks, whose sweeps would wait for each other in vain. \
             Sweep the launcher instead, one test at a time: cufaultinj sweep --check true -- \
             LAUNCHER ... If the ranks do not work together, unset {variable}"
        )));
    }
    Setup::new(description).map_err(Error::Invalid)
}

fn open(setup: &Setup, program: &str) -> Result<(), Error> {
    if setup.is_open() {
        return Ok(());
    }
    // Without a driver, each test would fail with the same words.
    probe::start(&settings::template_in(&setup.options, None)?, false)?;
    probe::stop(false)?;
    setup.open(program).map_err(Error::Invalid)
}

pub fn handle(request: Request) -> Result<Value, Error> {
    use Request as R;
    let done = |result: Result<(), String>| result.map(|()| Value::Null).map_err(Error::State);
    match request {
        R::Open { session, program } => Ok(json!(open(&setup(session)?, &program)?)),
        R::Stop { session, why } => Ok(json!(setup(session)?.stop(&why))),
        R::Close { session, why } => {
            let (outcome, text) = setup(session)?.close(why).map_err(Error::State)?;
            Ok(json!({"outcome": outcome, "text": text}))
        }
        R::Join {
            session,
            children,
            test_files,
            stops_early,
        } => {
            let session = Session::new(setup(session)?, test_files, stops_early);
            let suite = Suite {
                session: session.map_err(Error::Invalid)?,
                started: Started::create(&children)?,
                starters: HashSet::new(),
                latest: Watched::default(),
            };
            Ok(json!(lock(&SUITE).insert(suite).started.environment()))
        }
        R::NeedsEmptyCaches { rule } => with(|it| {
            let template = settings::template_in(&it.session.setup.options, rule)?;
            Ok(json!(template.needs_empty_caches()))
        }),
        R::Watch { rule } => with(|it| Ok(json!(it.watch(rule)?))),
        R::Watched {} => with(|it| Ok(json!(it.end_watch()?))),
        R::List {
            name,
            seconds,
            is_asked_for,
        } => with(|it| Ok(json!(it.list(name, seconds, is_asked_for)?))),
        R::LeaveAlone { name, why } => with(|it| done(it.session.leave_alone(&name, &why))),
        R::Refuse { name, why } => {
            with(|it| Ok(json!(it.session.refuse(&name, &why).map_err(Error::State)?)))
        }
        R::NextTurn {} => with(|it| Ok(json!(it.session.next_turn().map_err(Error::State)?))),
        R::Fail { test, why } => with(|it| done(it.session.fail(test, &why))),
    }
}

impl Suite {
    fn watch(&mut self, rule: Option<Value>) -> Result<(), Error> {
        self.latest = Watched::default();
        let template = settings::template_in(&self.session.setup.options, rule)?;
        self.started.watch(Observe {
            rule: Some(template.rule().clone()),
            by_stack: true,
            ..Observe::default()
        })?;
        probe::start(&template, true)
    }

    fn end_watch(&mut self) -> Result<(), Error> {
        let (has_calls, mut sites) = probe::stop(true)?;
        let mut others = Evidence::default();
        let has_own_faults = self.started.add_to(&mut others)? || probe::has_own_faults();
        let starts_processes = !others.processes.is_empty();
        let is_blind = others.loss().is_some()
            || (others.processes.iter()).any(|it| !it.observed.out_of_reach.is_empty());
        sites.extend((others.processes.into_iter()).flat_map(|it| it.observed.sites));
        sites.retain(|seen| seen.calls > 0);
        self.latest = Watched {
            has_calls: has_calls || is_blind || !sites.is_empty(),
            sites,
            has_own_faults,
            starts_processes,
        };
        Ok(())
    }

    fn list(&mut self, name: String, seconds: f64, is_asked_for: bool) -> Result<bool, Error> {
        let run = std::mem::take(&mut self.latest);
        let excuse = match () {
            _ if is_asked_for => None,
            _ if run.has_own_faults => Some("sets faults of its own"),
            _ if !run.has_calls => Some("makes none of the calls"),
            _ => None,
        };
        match excuse {
            Some(why) => self.session.leave_alone(&name, why),
            None => self.session.list(&name, seconds, is_asked_for, &run.sites),
        }
        .map_err(Error::State)?;
        self.starters.extend(run.starts_processes.then_some(name));
        Ok(excuse.is_none())
    }
}
