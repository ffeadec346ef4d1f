//! Observes this process: for a job, in a file, or for a sweep inside it, in memory.

pub mod backward;
mod mapped;
mod sites;

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use cufaultinj_core::catalogue::codes::Code;
use cufaultinj_core::catalogue::{FnId, FnSet, pools};
use cufaultinj_core::engine::{OUT_OF_MEMORY, Thread};
use cufaultinj_core::observe::{Observe, Observed, Seen, SiteTally, Troubles, file};
use cufaultinj_core::{Call, Error};
use cufaultinj_stack::{Caller, Frame, Stack};
use rustc_hash::FxBuildHasher;

use self::sites::{Key, Sites};
use crate::{engine, last_error};

static SITES: RwLock<Option<Sites>> = RwLock::new(None);
static BY_STACK: AtomicBool = AtomicBool::new(false);
/// Whether `start` is in force.
static STARTED: AtomicBool = AtomicBool::new(false);
/// The real GPU exceptions that we have raised or are raising.
static RAISED: AtomicUsize = AtomicUsize::new(0);

/// The pools that are loaded and cannot be hooked, by `pools::bit`.
static OUT_OF_REACH: AtomicU64 = AtomicU64::new(0);

static ON_EXCEPTION: OnceLock<fn(i32)> = OnceLock::new();

fn sites() -> RwLockReadGuard<'static, Option<Sites>> {
    SITES.read().unwrap_or_else(PoisonError::into_inner)
}

fn sites_mut() -> RwLockWriteGuard<'static, Option<Sites>> {
    SITES.write().unwrap_or_else(PoisonError::into_inner)
}

/// Observes this process for the job in `folder`, where it has this number.
pub fn for_job(observe: &Observe, folder: &Path, number: usize) -> Result<(), Error> {
    if !sites().as_ref().is_some_and(Sites::is_in_file) {
        let path = file::path(folder, number);
        let lose = |error| engine().lose(format_args!("cannot write {}: {error}", path.display()));
        let created = Sites::in_file(path.clone()).map_err(lose).ok();
        *sites_mut() = created;
    }
    BY_STACK.store(observe.by_stack, Relaxed);
    record_out_of_reach();
    engine().observe(observe, FnSet::default())
}

/// Starts to observe in memory, or starts again: nothing is counted yet, and nothing is live.
pub fn start(observe: &Observe) -> Result<(), Error> {
    start_with(observe, last_error::getters())
}

/// The same where no last error has to be hidden, which leaves CUPTI to the program's profiler.
pub fn start_one_run(observe: &Observe) -> Result<(), Error> {
    start_with(observe, FnSet::default())
}

fn start_with(observe: &Observe, also_watched: FnSet) -> Result<(), Error> {
    // A process that a test has started may make a sweep of its own.
    if crate::job::is_of_session() {
        forked();
    }
    if sites_mut()
        .get_or_insert_with(Sites::in_memory)
        .is_in_file()
    {
        return Err(Error::State(
            "the cufaultinj command that started this process is observing it; run the program \
             without `trace` or `sweep`"
                .into(),
        ));
    }
    record_out_of_reach();
    engine().observe(observe, also_watched)?;
    BY_STACK.store(observe.by_stack, Relaxed);
    STARTED.store(true, Relaxed);
    next_run();
    take(|_| false).map(drop)
}

/// Drops the sites of earlier tests, which would otherwise cost time in each later run.
pub fn forget_sites() {
    sites_mut().iter_mut().for_each(Sites::forget);
}

/// Comes between two runs, once the rule of the first is gone: no last error of ours shows in the
/// second, and it has the places of a run before any fault.
pub fn next_run() {
    if STARTED.load(Relaxed) {
        last_error::forget();
        crate::cupti::subscription::restore_places();
    }
}

/// Ends what `start` began, if it did.
pub fn stop() -> Result<(), Error> {
    if STARTED.load(Relaxed) {
        engine().observe(&Observe::default(), FnSet::default())?;
        STARTED.store(false, Relaxed);
    }
    Ok(())
}

/// What has happened since `start` or the last time, and what is live now. It lists the sites that
/// were reached or hold objects, with their stacks where `wants_stack` holds.
pub fn take(wants_stack: impl Fn(&Seen) -> bool) -> Result<Observed, Error> {
    let sites = sites();
    let started = sites.as_ref().filter(|_| STARTED.load(Relaxed));
    let mut observed = (started.and_then(|sites| sites.take(wants_stack)))
        .ok_or_else(|| Error::State("nothing is being observed".into()))?;
    observed.lost = observed.lost.or_else(crate::gaps::latest);
    Ok(observed)
}

/// The stacks of these functions and places.
pub fn stacks(wanted: &HashSet<(String, u64)>) -> Vec<((String, u64), Vec<Frame>)> {
    let sites = sites();
    let known = sites.iter().flat_map(Sites::known);
    (known.map(|site| ((site.call.clone(), site.place), site)))
        .filter(|(key, _)| wanted.contains(key))
        .map(|(key, site)| (key, site.stack.clone()))
        .collect()
}

/// The site of a call, now reached; none if it cannot be recorded.
#[inline(never)]
pub fn site(call: &impl Call) -> Option<&'static SiteTally> {
    let tally = if BY_STACK.load(Relaxed) {
        let stack = Stack::capture();
        find(call, stack.place(), Some(&stack))
    } else {
        let kernel = call.kernel();
        let place = FxBuildHasher.hash_one(kernel.as_ref().map(|name| name.text()));
        find(call, place, None)
    };
    tally.inspect(|tally| tally.reach())
}

/// Counts a call, and gives its site.
pub fn count(call: &impl Call) -> Option<&'static SiteTally> {
    site(call).inspect(|tally| tally.count())
}

#[inline]
fn find(call: &impl Call, place: u64, stack: Option<&Stack>) -> Option<&'static SiteTally> {
    let key = (call.function(), place);
    let guard = sites();
    let (known, closed) = (guard.as_ref()).map(|sites| (sites.get(key), sites.lost.is_some()))?;
    drop(guard);
    if known.is_some() || closed {
        return known;
    }
    add(call, key, stack)
}

#[cold]
fn add(call: &impl Call, key: Key, stack: Option<&Stack>) -> Option<&'static SiteTally> {
    let site = Seen {
        call: call.function().info().name.to_owned(),
        kernel: call.kernel().map(|name| name.text().to_owned()),
        place: key.1,
        stack: stack.map(Stack::frames).unwrap_or_default(),
        ..Seen::default()
    };
    let mut guard = sites_mut();
    let sites = guard.as_mut()?;
    let why = match sites.add(key, site) {
        Ok(tally) => return Some(tally),
        Err(error) => format!("some calls are not counted: {error}"),
    };
    sites.lost = Some(why.clone());
    let in_file = sites.is_in_file();
    drop(guard);
    if in_file {
        engine().lose(why);
    }
    None
}

fn troubles() -> Option<&'static Troubles> {
    sites().as_ref().map(|sites| sites.troubles)
}

/// A pool has served an allocation without asking the driver.
pub fn note_served() {
    troubles().inspect(|troubles| troubles.served());
}

/// Notes that a context has ended, or that the program has gone on to make an object.
pub fn note_reset(is_latest: bool) {
    static WAS_LATEST: AtomicBool = AtomicBool::new(false);
    if is_latest || WAS_LATEST.load(Relaxed) {
        WAS_LATEST.store(is_latest, Relaxed);
        troubles().inspect(|troubles| troubles.ends_with_reset(is_latest));
    }
}

/// A pool is loaded and cannot be hooked.
pub fn note_out_of_reach(pool: FnId) {
    OUT_OF_REACH.fetch_or(pools::bit(pool), SeqCst);
    record_out_of_reach();
}

pub fn pools_out_of_reach() -> u64 {
    OUT_OF_REACH.load(SeqCst)
}

fn record_out_of_reach() {
    troubles().inspect(|troubles| troubles.out_of_reach(pools_out_of_reach()));
}

/// Notes a failure that the driver itself has reported.
#[cold]
pub fn note_failure(status: i32) {
    let Some(troubles) = troubles() else {
        return;
    };
    if status == OUT_OF_MEMORY {
        troubles.shortage();
    } else if Code::Cuda(status).is_fatal() && RAISED.load(SeqCst) == 0 {
        troubles.exception(status);
        ON_EXCEPTION.get().inspect(|tell| tell(status));
    }
}

/// Has each sign of a real GPU exception that we did not cause told at once.
pub fn on_exception(tell: fn(i32)) {
    ON_EXCEPTION.get_or_init(|| tell);
}

/// Whether a sweep inside the process is under way, and Java's garbage collector runs on this thread:
/// through a finalizer, a `Cleaner` or cuDF's own. The RAPIDS Accelerator means its broadcasts to
/// go that way.
pub fn is_collecting(thread: &impl Thread) -> bool {
    const THREADS: [&str; 5] = [
        "Finalizer",
        "Secondary finalizer",
        "Reference Handler",
        "Cleaner-",
        "Cleaner Thread",
    ];
    static BROADCAST: LazyLock<Caller> =
        LazyLock::new(|| Caller::new("org.apache.spark.sql.rapids.execution.Serialize*.finalize"));
    STARTED.load(Relaxed) && {
        let thread = thread.name();
        THREADS.iter().any(|name| thread.text().starts_with(name))
            && !BROADCAST.matches(&Stack::capture())
    }
}

/// Runs `raise`, which gives `Some` if it has killed a context. Other threads may meet that first.
pub fn raising<T>(raise: impl FnOnce() -> Option<T>) -> Option<T> {
    RAISED.fetch_add(1, SeqCst);
    let raised = raise();
    RAISED.fetch_sub(raised.is_none().into(), SeqCst);
    raised
}

/// Holds the locks of the sites and the inventory, for `fork`.
pub fn freeze() -> impl Sized {
    let inventory = engine().plan().inventory().cloned().map(|inventory| {
        // SAFETY: the guard is dropped before the reference count beside it.
        (unsafe { &*Arc::as_ptr(&inventory) }.freeze(), inventory)
    });
    (sites_mut(), inventory)
}

/// For the child of a `fork`, once nothing is frozen.
pub fn forked() {
    if let Some(parents) = sites_mut().take_if(|sites| sites.is_in_file()) {
        parents.detach();
    }
}
