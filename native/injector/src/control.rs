//! The requests that the C and Java entry points share: JSON in, JSON out.

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cufaultinj_core::config::Size;
use cufaultinj_core::engine::Thread as _;
use cufaultinj_core::engine::cluster::{OtherPlugins, Role};
use cufaultinj_core::engine::{Keep, ScopeKind, Status};
use cufaultinj_core::observe::Observe;
use cufaultinj_core::record::Child;
use cufaultinj_core::{Error, RuleSpec};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Number, json};

use crate::cupti::library::{self, InUse};
use crate::thread::{self, NoCancel, Thread};
use crate::{driver, engine, executors, gpus, loader, observe, process, sweep};

#[derive(Deserialize)]
#[serde(
    tag = "op",
    rename_all = "camelCase",
    rename_all_fields = "camelCase",
    deny_unknown_fields
)]
enum Request {
    CheckRule {
        rule: String,
    },
    SetRule {
        rule: String,
    },
    RemoveRule {
        name: String,
        id: Option<u64>,
    },
    ClearRules,
    Reset,
    Rules,
    LoadConfig {
        path: PathBuf,
    },
    /// With `peek`, an executor's failure stays for the next read.
    Count {
        name: String,
        id: Option<u64>,
        peek: Option<bool>,
    },
    Counts {
        peek: Option<bool>,
    },
    /// The total of `Counts`, without its list.
    Injected {
        peek: Option<bool>,
    },
    Events,
    /// Java's seeds are signed.
    SetSeed {
        seed: Number,
    },
    SetLabel {
        label: Option<String>,
    },
    SetMemoryLimit {
        size: Option<Size>,
    },
    Status,
    ThreadId,
    /// Python's `sys.path`, where NVIDIA's wheels may be.
    SetPackages {
        folders: Vec<PathBuf>,
    },

    // The test kits; see `Engine::open_scope` and `cufaultinj_core::record`.
    OpenTest {
        label: Option<String>,
        within: Option<u64>,
    },
    OpenPart,
    CloseScope {
        id: u64,
        #[serde(default)]
        keep: Keep,
    },
    /// For C, where only an error fails a test.
    CloseTest,
    FailScope {
        id: u64,
        message: String,
    },
    Scope,
    RecordAsChild {
        folder: PathBuf,
    },
    /// Kills what has the variable `CUFAULTINJ_CHILD_` and this token, and what that has started.
    EndChild {
        token: Option<String>,
        root: Option<u32>,
    },
    ReadChild {
        folder: PathBuf,
    },

    // A sweep inside the process; see `crate::observe`.
    /// Without `what`, it stops.
    Observe {
        what: Option<Box<Observe>>,
    },
    Observed {
        stacks: Option<bool>,
    },
    NextRun,
    Sweep(sweep::Request),
    Suite {
        request: Box<sweep::suite::Request>,
    },

    // Spark's plugin; see `cufaultinj_core::engine::cluster`.
    SetRole {
        role: String,
        executor: Option<String>,
        #[serde(default)]
        others: OtherPlugins,
        files: Option<PathBuf>,
        /// The ordinals of the GPUs that Spark has assigned to this executor.
        #[serde(default)]
        gpus: Vec<u32>,
    },
    SetTask {
        running: bool,
    },
    Export {
        since: u64,
    },
    Import {
        snapshot: String,
    },
    NextClaim {
        wait_millis: u32,
    },
    Grant {
        claim: String,
    },
    Answer {
        ticket: u64,
        answer: Option<String>,
        failure: Option<String>,
    },
    Drain,
    Merge {
        report: String,
    },
    Fail {
        message: String,
    },
    Executors(executors::Request),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Reply {
    Ok(Box<RawValue>),
    Error(Error),
}

/// Carries out one request.
pub fn handle(request: &[u8]) -> String {
    let _whole = NoCancel::begin();
    process::make_engine();
    process::IS_USED.store(true, Relaxed);
    let parsed =
        serde_json::from_slice(request).map_err(|e| Error::Invalid(format!("bad request: {e}")));
    let result = parsed.and_then(|request| {
        let failed = || Error::State("internal error in cufaultinj; see standard error".into());
        thread::with(|thread| run(request, thread)).ok_or_else(failed)?
    });
    reply(result)
}

pub fn reply(result: Result<Box<RawValue>, Error>) -> String {
    serde_json::to_string(&result.map_or_else(Reply::Error, Reply::Ok)).unwrap_or_default()
}

fn ok(value: impl Serialize) -> Result<Box<RawValue>, Error> {
    to_raw_value(&value).map_err(|error| Error::State(error.to_string()))
}

fn run(request: Request, thread: &mut Thread) -> Result<Box<RawValue>, Error> {
    use Request as R;
    let engine = engine();
    match request {
        // These must work whatever is wrong with the config that the environment names.
        R::CheckRule { .. } | R::ThreadId | R::SetRole { .. } | R::Fail { .. } => {}
        R::NextClaim { .. } | R::Answer { .. } | R::Drain | R::Status => {}
        R::Executors(_) | R::SetPackages { .. } => {}
        R::Scope | R::EndChild { .. } | R::ReadChild { .. } => {}
        _ => process::start()?,
    }
    if let R::Count { peek, .. } | R::Counts { peek } | R::Injected { peek } = request
        && peek != Some(true)
    {
        engine.check_executors()?;
    }
    match request {
        R::CheckRule { rule } => ok(RuleSpec::parse(&rule)?),
        R::SetRule { rule } => ok(engine.set_rule(RuleSpec::parse(&rule)?)?),
        R::RemoveRule { name, id } => engine.remove_rule(&name, id).and_then(ok),
        R::ClearRules => engine.clear_rules().and_then(ok),
        R::Reset => engine.reset().and_then(ok),
        R::Rules => ok(engine.rules()),
        R::LoadConfig { path } => engine.load_config(&path).and_then(ok),
        R::Count { name, id, .. } => ok(engine.count(&name, id)?),
        R::Counts { .. } => ok(engine.counts()),
        R::Injected { .. } => ok(engine.injected()),
        R::Events => ok(engine.events()),
        R::SetSeed { seed } => {
            let bits = seed.as_u64().or(seed.as_i64().map(i64::cast_unsigned));
            let bits =
                bits.ok_or_else(|| Error::Invalid(format!("the seed {seed} is no 64-bit number")))?;
            engine.set_seed(bits).and_then(ok)
        }
        R::SetLabel { label } => engine.set_label(label).and_then(ok),
        R::SetMemoryLimit { size } => ok(engine.set_memory_limit(size.map(|size| size.0))?),
        R::Status => ok(status(process::start().err())),
        R::SetPackages { folders } => {
            *library::PACKAGES.lock() = folders;
            ok(())
        }
        R::ThreadId => ok(thread.facts.id()),
        R::OpenTest { label, within } => ok(engine.open_scope(ScopeKind::Test { label, within })?),
        R::OpenPart => ok(engine.open_scope(ScopeKind::Part)?),
        R::CloseScope { id, keep } => ok(engine.close_scope(id, &keep)?),
        R::CloseTest => match engine.own_scope() {
            None => Err(Error::Invalid("this thread has no scope to close".into())),
            Some(id) => (engine.close_scope(id, &Keep::default())?)
                .map_or_else(|| ok(()), |failure| Err(Error::State(failure))),
        },
        R::FailScope { id, message } => {
            engine.fail_scope(id, &message);
            ok(())
        }
        R::Scope => ok(engine.scope()),
        R::RecordAsChild { folder } => engine.record_as_child(&folder).and_then(ok),
        R::EndChild { token, root } => {
            let variable = token.map(|token| format!("CUFAULTINJ_CHILD_{token}"));
            let variable = variable.as_deref();
            cufaultinj_guest::tree::Tree { root, variable }.end();
            ok(())
        }
        R::ReadChild { folder } => ok(Child::read(&folder)),
        R::Observe { what: Some(what) } => observe::start(&what).and_then(ok),
        R::Observe { what: None } => observe::stop().and_then(ok),
        R::Observed { stacks } => ok(observe::take(|_| stacks == Some(true))?),
        R::Sweep(request) => ok(sweep::handle(request)?),
        R::Suite { request } => ok(sweep::suite::handle(*request)?),
        R::Executors(request) => ok(executors::handle(request)?),
        R::NextRun => {
            observe::next_run();
            ok(())
        }
        R::SetRole {
            role,
            executor,
            others,
            files,
            gpus,
        } => {
            *library::SHIPPED_FILES.lock() = files;
            *gpus::ASSIGNED.lock() = gpus;
            engine
                .set_role(parse_role(&role, executor)?, others)
                .and_then(ok)
        }
        R::SetTask { running } => {
            thread::find_spark();
            thread.facts.set_task(running);
            engine.release_held().and_then(ok)
        }
        R::Export { since } => {
            let (version, snapshot) = engine.export(since);
            ok(json!({"version": version, "snapshot": snapshot}))
        }
        R::Import { snapshot } => engine.import(&snapshot).and_then(ok),
        R::NextClaim { wait_millis } => {
            ok(engine.next_claim(Duration::from_millis(wait_millis.into())))
        }
        R::Grant { claim } => ok(engine.grant(&claim)?),
        R::Answer {
            ticket,
            answer,
            failure,
        } => {
            engine.answer(
                ticket,
                answer.as_deref().ok_or_else(|| failure.unwrap_or_default()),
            );
            ok(())
        }
        R::Drain => ok(engine.drain()),
        R::Merge { report } => engine.merge(&report).and_then(ok),
        R::Fail { message } => {
            engine.fail(message);
            ok(())
        }
    }
}

fn parse_role(role: &str, executor: Option<String>) -> Result<Role, Error> {
    Ok(match (role, executor) {
        ("awaiting", _) => Role::Awaiting,
        ("local", _) => Role::Local,
        ("driver", _) => Role::Driver,
        ("idle", _) => Role::Idle,
        ("executor", Some(id)) => Role::Executor(id),
        _ => return Err(Error::Invalid(format!("bad request: the role {role:?}"))),
    })
}

fn status(start_failure: Option<Error>) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Full {
        version: &'static str,
        library: String,
        cupti: Option<InUse>,
        driver_version: Option<i32>,
        #[serde(flatten)]
        engine: Status,
    }
    let mut status = engine().status();
    status.reason = start_failure
        .map(|error| error.to_string())
        .or(status.reason);
    Full {
        version: env!("CARGO_PKG_VERSION"),
        library: loader::this_library().1.display().to_string(),
        cupti: library::in_use(),
        driver_version: driver::load().ok().and_then(driver::Driver::version),
        engine: status,
    }
}
