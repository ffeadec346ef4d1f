//! The life of the library in a process: start-up, `fork` and exit.

use std::any::Any;
use std::cell::RefCell;
use std::env;
use std::io;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use cufaultinj_core::catalogue::Library;
use cufaultinj_core::engine::{Host, Plan, lock};
use cufaultinj_core::job::{CONFIG_VARIABLE, Job};
use cufaultinj_core::record::Note;
use cufaultinj_core::{Config, EXIT_CONFIG, Engine, Error};
use cufaultinj_guest::{say, with_large_stack};
use rand::TryRng;
use rand::rngs::SysRng;

use crate::instance::ENGINE;
use crate::{
    cuda, cufile, cupti, engine, faults, gaps, gpus, hooks, job, library, loader, logger, observe,
    pool, thread,
};

/// Whether the config that the environment names has been loaded.
static STARTED: Mutex<bool> = Mutex::new(false);
/// It has started at a library's call. Until CUDA starts too, the program may yet change its
/// environment, as one does that counts the GPUs and then gives each worker its own.
static IS_EARLY: AtomicBool = AtomicBool::new(false);
/// Whether this process is a fork that has not started CUDA yet.
static IS_FORK: AtomicBool = AtomicBool::new(false);
/// Whether this process has called `cufaultinj_should_fail`.
static HAS_POOL: AtomicBool = AtomicBool::new(false);
/// Whether a job, a config or a caller of the API has had the chance to set something.
pub static IS_USED: AtomicBool = AtomicBool::new(false);

/// Comes first on every way in.
pub fn make_engine() {
    ENGINE.get_or_init(|| {
        logger::start();
        // This library's own hook: the default one writes to whatever has descriptor 2.
        std::panic::set_hook(Box::new(|panic| {
            gaps::report(format!(
                "an internal error may have kept faults from being injected: {panic}"
            ))
        }));
        // SAFETY: the handlers live as long as the process, since the library is never unloaded.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(in_child)) };
        Engine::new(Box::new(Process))
    });
}

/// Loads the config that the environment names, once, whichever way in comes first.
pub fn start() -> Result<(), Error> {
    let mut started = lock(&STARTED);
    if !*started
        && !job::start(engine())?
        && let Some(path) = env::var_os(CONFIG_VARIABLE).filter(|path| !path.is_empty())
    {
        IS_USED.store(true, Relaxed);
        engine().load_config(&find_config(path.into()))?;
    }
    *started = true;
    Ok(())
}

/// A relative path that names nothing here may name a file that was shipped beside the library:
/// Spark starts Python workers in folders of their own.
fn find_config(path: PathBuf) -> PathBuf {
    let beside = loader::this_library().1.with_file_name(&path);
    if !path.exists() && beside.exists() {
        beside
    } else {
        path
    }
}

/// The program is about to start CUDA. It ends here if its config cannot be armed.
pub fn start_with_cuda() {
    /// The process that this has been done in: a forked child may be the one to use CUDA.
    static DONE_IN: AtomicU32 = AtomicU32::new(0);
    let pid = std::process::id();
    let once = || {
        take_part()?;
        let _turn = lock(&STARTED);
        if IS_EARLY.swap(false, Relaxed) {
            engine().follow_environment()?;
        }
        if DONE_IN.load(Acquire) != pid {
            engine().note([Note::CudaStarted]);
            DONE_IN.store(pid, Release);
        }
        Ok(())
    };
    if DONE_IN.load(Acquire) != pid {
        start_or_end(|| gpus::during_cu_init(once));
    }
}

/// The program's own pool asks about an allocation, which takes the place of starting CUDA.
#[inline]
pub fn start_with_pool() {
    if !HAS_POOL.load(Acquire) {
        start_with_cuda();
        HAS_POOL.store(true, Release);
    }
}

/// The job and the config that this process will start with. None if the job cannot be read.
fn waiting() -> Option<(Option<Job>, Result<Config, Error>)> {
    let own = env::var_os(CONFIG_VARIABLE).filter(|path| !path.is_empty());
    let own = own.map(|path| find_config(path.into()));
    let job = job::waiting().transpose().ok()?;
    let path = match &job {
        Some(job) => job.config.clone().or(own.filter(|_| job.own_configs)),
        None => own,
    };
    Some((
        job,
        path.map_or_else(|| Ok(Config::default()), |it| Config::read(&it)),
    ))
}

fn names(job: &Option<Job>, config: &Config, library: Library) -> bool {
    config.concerns(library) || job.as_ref().is_some_and(|job| job.names(library))
}

/// Whether what this process starts with has a rule on the library.
pub fn awaits(library: Library) -> bool {
    matches!(waiting(), Some((job, Ok(config))) if names(&job, &config, library))
}

/// The program has come to its first call of a library. A bad config is for `start` to report.
fn start_with_library(library: Library) {
    let Some((job, config)) = waiting() else {
        return;
    };
    let Ok(config) = config else {
        return start_or_end(|| start_early(library));
    };
    let is_named = |it| names(&job, &config, it);
    match config.limit_shown_by(library) {
        // A launcher that counts the GPUs sees the limit, and takes no part in the job. The limit's
        // plan watches no door, so it cannot come first if a rule waits behind one.
        Some(limit) if !Library::all().any(is_named) => start_or_end(|| show_limit(limit)),
        None if !is_named(library) => {}
        _ => start_or_end(|| start_early(library)),
    }
}

fn show_limit(limit: u64) -> Result<(), Error> {
    let started = lock(&STARTED);
    if !*started {
        IS_USED.store(true, Relaxed);
        engine().set_memory_limit(Some(limit))?;
    }
    Ok(())
}

fn start_early(library: Library) -> Result<(), Error> {
    let started = lock(&STARTED);
    if !*started {
        IS_EARLY.store(true, Relaxed);
        job::note_early(library);
    }
    drop(started);
    take_part()
}

/// Starts, and gives a forked child its own record.
fn take_part() -> Result<(), Error> {
    static DONE_IN: AtomicU32 = AtomicU32::new(0);
    if IS_FORK.swap(false, Relaxed) && job::is_of_session() && !job::is_joined() {
        engine().remove_sweep_rules()?;
        *lock(&STARTED) = false;
    }
    start()?;
    let (_turn, pid) = (lock(&STARTED), std::process::id());
    if DONE_IN.load(Relaxed) != pid {
        job::start_with_cuda(engine())?;
        DONE_IN.store(pid, Relaxed);
    }
    Ok(())
}

fn start_or_end(start: impl FnOnce() -> Result<(), Error>) {
    let _whole = thread::NoCancel::begin();
    let started = with_large_stack(|| {
        make_engine();
        thread::with(|_| start())
    });
    if let Some(Err(error)) = started {
        say(error);
        // SAFETY: `_exit`, since exit handlers would call CUDA while `cuInit` is under way.
        unsafe { libc::_exit(EXIT_CONFIG.into()) };
    }
}

struct Process;

impl Host for Process {
    fn arm(&self, plan: &Plan) -> Result<(), Error> {
        if plan.has_real_exceptions() {
            faults::exception::refuse_under_mps()?;
        }
        cufile::arm(plan)?;
        library::arm(plan)?;
        pool::arm(plan)?;
        cuda::arm(plan)
    }

    fn settle(&self, plan: &Plan) {
        faults::hold::follow_rules();
        cufile::CUFILE.settle(plan);
        library::settle(plan);
        pool::settle(plan);
        cuda::settle(plan);
        gaps::settle(plan);
        observe::backward::follow(plan);
    }

    fn exclude_gpus(&self, positions: &[u32]) -> Result<(), Error> {
        match IS_EARLY.load(Relaxed) {
            true => Ok(()),
            false => gpus::exclude(positions),
        }
    }

    fn spawn(&self, name: &str, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        thread::spawn(name, work)
    }
}

/// The locks held across a `fork`, so that the child finds none taken by a thread it lacks.
static FORK_LOCKS: ForkLocks = ForkLocks(RefCell::new(None));

struct ForkLocks(RefCell<Option<Box<dyn Any>>>);

// SAFETY: only the thread that holds the locks inside touches it.
unsafe impl Sync for ForkLocks {}

// A fork from inside the library, as by NVML, holds those locks already; `with` then does nothing.
extern "C" fn before_fork() {
    thread::with(|_| {
        let locks = (
            lock(&STARTED),
            engine().freeze(),
            cupti::subscription::freeze(),
            cufaultinj_stack::freeze(),
            observe::freeze(),
            cufile::freeze(),
            faults::hold::freeze(),
        );
        FORK_LOCKS.0.replace(Some(Box::new(locks)));
    });
}

extern "C" fn after_fork() {
    thread::with(|_| drop(FORK_LOCKS.0.take()));
}

extern "C" fn in_child() {
    HAS_POOL.store(false, Relaxed);
    IS_FORK.store(true, Relaxed);
    after_fork();
    thread::with(|thread| {
        thread.facts = Default::default();
        // That nothing was set is for the parent to say.
        IS_USED.store(true, Relaxed);
        logger::renew();
        observe::forked();
        faults::hold::forked();
        engine().forked();
    });
}

/// The first copy of the library has been loaded. If it was preloaded, the program may have no use
/// for CUDA, so nothing starts before a call that shows that it has.
pub fn at_load(is_preloaded: bool) {
    cufaultinj_hook::guard_forks();
    hooks::follow_loader();
    // The first use looks up a function, which takes the loader's lock. The engine's seed needs it.
    let _ = SysRng.try_next_u64();
    if is_preloaded {
        hooks::AT_FIRST_USE.get_or_init(|| start_with_cuda);
        cuda::DRIVER.watch_from_the_start([].into_iter());
        cufile::CUFILE.watch_from_the_start(cufile::doors());
        library::watch_from_the_start(start_with_library);
    } else {
        cuda::DRIVER.note_if_older();
        cufile::CUFILE.note_if_older();
    }
}

/// Runs after the program's own exit handlers, in which rules may still fire.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

extern "C" fn at_exit() {
    let Some(engine) = ENGINE.get() else { return };
    thread::with(|_| {
        engine.close();
        let report = engine.exit_report();
        // The command line judges all of its processes together.
        if !job::is_joined() {
            report.iter().for_each(say);
            if !IS_USED.load(Relaxed) {
                say(format_args!(
                    "nothing was set, so nothing was injected: name a config in {CONFIG_VARIABLE}"
                ));
            }
        }
    });
}
