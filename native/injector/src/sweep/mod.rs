//! A sweep inside a test.
//!
//! The caller, in Java, Python or C, runs the body and says what came of it. The [`Planner`] chooses the
//! runs and judges them; the [`Runner`] arms each and gathers its evidence. Both are in one
//! process, or else the runner is in a child, and they talk over a [`link`].
//!
//! After `begin`, the caller asks for the `next` thing to do until that is `done`, and then sends
//! `end`. Each run is `arm`, the body, `disarm` and `record`.

mod exit;
mod files;
mod isolated;
mod last_words;
mod link;
mod local;
mod output;
mod planner;
mod probe;
mod runner;
mod settings;
mod started;
pub mod suite;
mod wait;

use std::path::PathBuf;
use std::sync::Mutex;

use cufaultinj_core::Error;
use cufaultinj_core::engine::lock;
use cufaultinj_sweep::Trial;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::isolated::{Child, Parent};
use self::local::Local;
use self::planner::Planner;
use self::runner::{Returned, Runner};
use self::settings::Settings;

#[derive(Deserialize)]
#[serde(tag = "step", rename_all = "camelCase", deny_unknown_fields)]
pub enum Request {
    /// Checks a template, and says whether its sweep had better be isolated.
    NeedsIsolation {
        rule: Option<Value>,
    },
    /// Says whether a sweep of this template must not be made in the test's own process.
    CanHangGpu {
        rule: Option<Value>,
    },
    /// Starts to watch for the calls of a template. `Probed` stops, and says whether one came.
    Probe {
        rule: Option<Value>,
    },
    Probed,
    /// Whether a rule or a limit is in force, or since `Probe` a rule was set or a sweep begun.
    HasOwnFaults,

    Begin {
        settings: Box<Settings>,
    },
    /// With how the child has ended, if it has, as a shell gives that.
    Next {
        status: Option<u8>,
    },
    Arm,
    Disarm,
    /// Waits for the GPU, in a sweep or outside.
    Synchronize,
    /// On Spark, before `Record`: whether it is worth waiting for memory to be freed.
    HoldsMore {
        collect: bool,
    },
    Record {
        returned: Returned,
    },
    /// With a reason, the sweep is cut short.
    End {
        why: Option<String>,
    },

    /// In the parent, before it starts a child that keeps its records and `output` in this folder.
    /// The hint is a likely reason, should the child never come to the sweep.
    Attach {
        folder: PathBuf,
        hint: Option<String>,
    },
    /// In that child, as it starts: it ends with its parent from now on, as does all that has
    /// this environment variable.
    Adopt {
        folder: PathBuf,
        variable: String,
    },
    /// In the child, in place of `Begin`. Gives a folder that ends with it.
    Serve,
    /// Before that, in a child that serves many sweeps: gives the `order` of the next one's errand.
    AwaitErrand,
    /// In its parent: has the child leave its sweep, tear down and end. False if it has hung.
    Dismiss {
        folder: PathBuf,
    },
}

/// What the caller is to do.
#[derive(Serialize)]
#[serde(tag = "do", rename_all = "camelCase")]
enum Next {
    /// `learning`: it is one of the first clean runs. The limit is in seconds.
    #[serde(rename_all = "camelCase")]
    Run {
        learning: bool,
        limit: Option<f64>,
        empty_caches: bool,
    },
    /// Kill the child if there is one, and start another.
    Start,
    /// Ask again.
    Wait,
    /// `ending`: the child has been told to end, and may take a moment; or it awaits an errand.
    Done { ending: bool },
}

impl Next {
    fn run(trial: &Trial) -> Next {
        Next::Run {
            learning: runner::is_learning(trial),
            limit: trial.timeout,
            empty_caches: trial.empty_caches,
        }
    }
}

enum Session {
    Local(Local),
    Parent(Parent),
    Child(Child),
}

static SESSION: Mutex<Option<Session>> = Mutex::new(None);

pub fn handle(request: Request) -> Result<Value, Error> {
    use {Request as R, Session as S};
    // Without the lock, which the watchdog needs if this never ends.
    if let R::Synchronize = request {
        return Ok(json!(wait::for_every_context()));
    }
    let mut session = lock(&SESSION);
    Ok(match (request, &mut *session) {
        (R::NeedsIsolation { rule }, _) => {
            let is_mild = settings::template(rule)?.fails_only_allocations();
            json!(!is_mild && !crate::engine().drives_cluster())
        }
        (R::CanHangGpu { rule }, _) => {
            json!(settings::template(rule)?.can_hang_gpu() && !crate::engine().drives_cluster())
        }
        (R::Begin { .. } | R::Serve | R::Probe { .. }, Some(_)) => {
            return Err(Error::State(
                "a sweep cannot start while another is under way: each would take the other's \
                 faults"
                    .into(),
            ));
        }
        (R::Probe { rule }, None) => json!(probe::start(&settings::template(rule)?, false)?),
        (R::Probed, None) => json!(probe::stop(false)?.0),
        (R::HasOwnFaults, _) => json!(probe::has_own_faults()),
        (R::AwaitErrand, None) => isolated::await_errand()?,
        (R::Dismiss { .. }, Some(S::Parent(parent))) => json!(parent.dismiss()?),
        (R::Dismiss { folder }, _) => json!(isolated::dismiss(&folder)?),
        (R::Adopt { folder, variable }, None) => json!(link::adopt(folder, variable)?),
        (R::Serve, None) => {
            *session = Some(S::Child(Child::new(Runner::new()?)?));
            json!(link::parent()?.folder.to_string_lossy())
        }
        (R::Begin { mut settings }, None) => {
            probe::note_sweep();
            let errand = settings.errand.take();
            let (runner, isolated) = (Runner::new()?, settings.start_limit);
            let planner = Planner::new(*settings)?;
            *session = Some(match isolated {
                Some(start_limit) => S::Parent(Parent::new(planner, start_limit, errand)?),
                None => S::Local(Local::new(planner, runner)?),
            });
            Value::Null
        }

        (R::Next { .. }, Some(S::Local(local))) => json!(local.next()?),
        (R::Next { status }, Some(S::Parent(parent))) => json!(parent.next(status)?),
        (R::Next { .. }, Some(S::Child(child))) => json!(child.next()?),
        (R::Attach { folder, hint }, Some(S::Parent(parent))) => {
            json!(parent.attach(folder, hint)?)
        }
        (R::Arm, Some(S::Local(local))) => json!(local.runner.arm()?),
        (R::Arm, Some(S::Child(child))) => json!(child.arm()?),
        (R::Disarm, Some(S::Local(local))) => json!(local.runner.disarm()?),
        (R::Disarm, Some(S::Child(child))) => json!(child.disarm()?),
        (
            R::HoldsMore { collect },
            Some(S::Local(Local { runner, .. }) | S::Child(Child { runner, .. })),
        ) => json!(runner.holds_more(collect)?),
        (R::Record { returned }, Some(S::Local(local))) => json!(local.record(returned)?),
        (R::Record { returned }, Some(S::Child(child))) => json!(child.record(returned)?),
        (R::End { why }, Some(_)) => match session.take() {
            Some(S::Local(local)) => local.end(why)?,
            Some(S::Parent(parent)) => parent.end(why)?,
            _ => Value::Null,
        },
        _ => return Err(Error::State("no sweep is waiting for this request".into())),
    })
}
