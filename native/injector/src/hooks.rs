//! Keeps a library's hooks in step with the plan.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, OnceLock};

use cufaultinj_core::Error;
use cufaultinj_core::catalogue::{FnId, FnSet, Group, Library};
use cufaultinj_core::engine::{Plan, lock};
use cufaultinj_hook::{self as hook, Function};
use cufaultinj_stack::find_image;

use crate::gaps;

/// One or more of NVIDIA's libraries, with one handler. A function's tag is its index in the catalogue.
pub struct Hooked {
    name: &'static str,
    owns: fn(FnId) -> bool,
    library: hook::Library,
    /// Hooked with the first of the others and left on, since they keep track of things; NCCL's
    /// collectives only while another is on. Those outside the catalogue have tags beyond it.
    helpers: LazyLock<Vec<Function>>,
    /// It was loaded before its hooks could be, and that has not been said.
    is_older: AtomicBool,
    /// Changes only under the engine's lock, which `fork` holds.
    state: LazyLock<Mutex<State>>,
}

#[derive(Default)]
struct State {
    asked: FnSet,
    /// Those of `asked` that the loaded library lacks.
    missing: FnSet,
    on: FnSet,
    /// What `FAILURES` was when `asked` was last hooked.
    failures: usize,
}

/// Starts a preloaded library.
pub static AT_FIRST_USE: OnceLock<fn()> = OnceLock::new();

/// For a call that may be the first by which the program uses CUDA.
pub fn note_first_use() {
    if let Some(start) = AT_FIRST_USE.get() {
        start();
    }
}

/// Why the loader is not followed, if so.
static UNFOLLOWED: OnceLock<String> = OnceLock::new();
/// How often a library could not be hooked as it was loaded.
static FAILURES: AtomicUsize = AtomicUsize::new(0);

/// For the library's constructor.
pub fn follow_loader() {
    let report = |error| {
        FAILURES.fetch_add(1, Relaxed);
        gaps::report_unhooked_at_load(&error);
    };
    if let Err(error) = hook::follow_loader(report) {
        gaps::report_unhooked(&error, &Vec::from_iter(Library::all().map(Some)));
        UNFOLLOWED.get_or_init(|| error.to_string());
    }
}

/// Refuses a rule if libraries that are loaded later would be out of its reach.
pub fn check_loader() -> Result<(), Error> {
    (UNFOLLOWED.get()).map_or(Ok(()), |why| Err(Error::State(why.clone())))
}

pub fn helper(name: &'static str, tag: usize) -> Function {
    Function {
        name,
        tag,
        shared: false,
    }
}

/// The calls with which a program can begin to use a library.
pub fn doors(library: Library) -> impl Iterator<Item = Function> {
    (library.table().doors()).map(|(id, name)| helper(name, id.index()))
}

fn function(id: FnId) -> Function {
    use Group::{Alloc, Free, HostAlloc, Map};
    let about = id.info();
    Function {
        name: about.name,
        tag: id.index(),
        shared: matches!(about.group, Some(Alloc | HostAlloc | Map | Free))
            || about.name.starts_with("cuModuleGetGlobal"),
    }
}

impl Hooked {
    pub const fn new(
        name: &'static str,
        owns: fn(FnId) -> bool,
        library: hook::Library,
        helpers: LazyLock<Vec<Function>>,
    ) -> Self {
        Self {
            name,
            owns,
            library,
            helpers,
            is_older: AtomicBool::new(false),
            state: LazyLock::new(Mutex::default),
        }
    }

    fn hook(
        &'static self,
        functions: impl Iterator<Item = Function>,
    ) -> Result<Option<Vec<usize>>, hook::Error> {
        let functions = Vec::from_iter(functions.chain(self.helpers.iter().copied()));
        // SAFETY: these are C functions, and the handler knows each by its tag.
        unsafe { self.library.hook(&functions) }
    }

    /// Sends these and the helpers to the handler, now or once the library is loaded.
    pub fn watch_from_the_start(&'static self, doors: impl Iterator<Item = Function>) {
        let doors = Vec::from_iter(doors);
        if let Err(error) = self.hook(doors.iter().copied()) {
            let libraries = doors
                .iter()
                .map(|it| FnId::from_index(it.tag).info().library);
            gaps::report_unhooked(&error, &Vec::from_iter(libraries));
        }
        self.library.switch(|_| true);
    }

    /// For a library that was not preloaded.
    pub fn note_if_older(&self) {
        let is_loaded = find_image(self.library.find).is_some();
        self.is_older.store(is_loaded, Relaxed);
    }

    pub fn say_if_late(&self, missed: &str) {
        if self.is_older.swap(false, Relaxed) {
            log::warn!(
                "{} was in use before cufaultinj was loaded, so rules may miss {missed}; start the \
                 program with `cufaultinj run`, or with libcufaultinj.so in LD_PRELOAD",
                self.name
            );
        }
    }

    fn own(&self, ids: &FnSet) -> FnSet {
        ids.iter().filter(|id| (self.owns)(*id)).collect()
    }

    /// Hooks what `plan` needs, besides what is on already.
    pub fn arm(&'static self, plan: &Plan) -> Result<(), Error> {
        let needed = self.own(plan.foreseen());
        if needed.is_empty() {
            return Ok(());
        }
        let state = &mut *lock(&self.state);
        let libraries = needed.iter().filter_map(|id| id.info().library);
        libraries.for_each(Library::note_sought);
        let unmatched = |missing: &FnSet| plan.rule_within(missing);
        check_loader()?;
        let failures = FAILURES.load(Relaxed);
        if needed.iter().any(|id| !state.asked.contains(id))
            || unmatched(&state.missing).is_some()
            || failures != state.failures
        {
            let refuse = |error: hook::Error| Error::State(error.to_string());
            let found = self.hook(needed.iter().map(function)).map_err(refuse)?;
            state.failures = failures;
            state.asked |= &needed;
            let is_missing = |id: &FnId| {
                // The other libraries come in several files, and more of those may be loaded yet.
                id.info().library.is_none_or(|it| it == Library::CUFILE)
                    && found.as_ref().is_some_and(|it| !it.contains(&id.index()))
            };
            state.missing = state.asked.iter().filter(is_missing).collect();
        }
        if let Some(rule) = unmatched(&state.missing) {
            return Err(Error::State(format!(
                "{} in this process has none of the calls of rule {rule:?}, or hides their symbols",
                self.name
            )));
        }
        let mut on = self.own(plan.watched());
        on |= &state.on;
        self.switch(state, on);
        Ok(())
    }

    /// Lets every call that `plan` does not watch go straight on again.
    pub fn settle(&'static self, plan: &Plan) {
        self.switch(&mut lock(&self.state), self.own(plan.watched()));
    }

    fn switch(&'static self, state: &mut State, on: FnSet) {
        // A collective only tells a rule that fails its group which communicator that is.
        let rests = |tag| tag < FnId::COUNT && FnId::from_index(tag).info().has_stream();
        let is_idle = on.is_empty();
        let helps = |tag| self.helpers.iter().any(|it| it.tag == tag) && !(is_idle && rests(tag));
        (self.library).switch(|tag| helps(tag) || on.contains(FnId::from_index(tag)));
        state.on = on;
    }
}
