//! The interceptor of each library whose table says all that is needed. A call that is to fail is
//! not made. Any other is made outside `thread::with`, so that rules see the calls made inside.

mod door;
mod nccl;
mod nvml;

use std::sync::LazyLock;

use cufaultinj_core::catalogue::{FnId, Library};
use cufaultinj_core::engine::{Lane, Plan};
use cufaultinj_core::{Call, Error, Shot};
use cufaultinj_hook as hook;
use cufaultinj_stack::{Image, Listing};

use crate::call::CudaCall;
use crate::hooks::{self, Hooked};
use crate::instance::ENGINE;
use crate::params::Params;
use crate::thread::Facts;
use crate::{faults, observe, thread};

static LIBRARIES: Hooked = Hooked::new(
    "a library",
    |id| id.info().library.is_some_and(is_ours),
    hook::Library {
        find: |image| find(image, is_ours),
        handler: intercept,
    },
    LazyLock::new(Vec::new),
);

fn is_ours(library: Library) -> bool {
    ![Library::CUFILE, Library::NCCL, Library::POOLS].contains(&library)
}

fn find(image: &Image, is_wanted: fn(Library) -> bool) -> Option<Listing> {
    let library = Library::with_soname(image.soname()?).filter(|&it| is_wanted(it))?;
    library.note_found();
    Some(Listing::Exported)
}

/// For a preloaded cufaultinj, which `start` may start at a library's first call.
pub fn watch_from_the_start(start: fn(Library)) {
    door::shut_all(start);
    let ours = Library::all().filter(|&library| is_ours(library));
    LIBRARIES.watch_from_the_start(ours.flat_map(hooks::doors));
    nccl::NCCL.watch_from_the_start(hooks::doors(Library::NCCL));
}

/// Intercepts the calls that `plan` watches, or says why they cannot be reached.
pub fn arm(plan: &Plan) -> Result<(), Error> {
    nccl::NCCL.arm(plan)?;
    LIBRARIES.arm(plan).or_else(|error| {
        let is_named = |id: FnId| {
            id.info().library.is_some_and(is_ours)
                && (plan.slot(id).has_rules() || plan.slot(id).observed || !plan.slot(id).amended)
        };
        if plan.watched().iter().any(is_named) {
            return Err(error);
        }
        log::warn!("NVML will not show the memory limit or an ECC error: {error}");
        Ok(())
    })
}

pub fn settle(plan: &Plan) {
    nccl::NCCL.settle(plan);
    LIBRARIES.settle(plan);
}

#[inline]
fn describe<'a>(hooked: &'a hook::Call, facts: &'a Facts) -> CudaCall<'a> {
    let (function, words) = (FnId::from_index(hooked.tag()), hooked.words().cast());
    CudaCall {
        // SAFETY: these are the arguments of the function with this tag.
        params: unsafe { Params::new(function, words) }.made_at(hooked.address()),
        facts,
        symbol: None,
    }
}

/// What becomes of a call.
enum Course {
    /// It only passes on the call around it, as cuDNN's dispatcher does.
    Unseen,
    Fails(i32),
    Made {
        /// A fault that comes after it.
        shot: Option<Shot>,
        amended: bool,
    },
}

/// The thread is inside a library's call for as long as this lives, whatever is thrown.
struct Inside;

impl Drop for Inside {
    #[inline]
    fn drop(&mut self) {
        thread::with(|thread| thread.lane.within.leave());
    }
}

#[inline(always)]
fn decide(call: &CudaCall, lane: &mut Lane) -> Option<Shot> {
    if lane.refresh().slot(call.function()).observed && lane.observes(call, None) {
        observe::count(call);
    }
    lane.decide(call, None, true)
}

#[inline]
fn proceed(hooked: &hook::Call) -> u64 {
    // SAFETY: a table has only functions that a hook can pass on, with their headers' counts.
    unsafe {
        match FnId::from_index(hooked.tag()).info().row.words {
            Some(count) => hooked.proceed_with(count.into()),
            None => hooked.proceed(),
        }
    }
}

fn intercept(hooked: &hook::Call) -> Option<u64> {
    let function = FnId::from_index(hooked.tag());
    door::knock(function);
    ENGINE.get()?;
    let course = thread::with(|thread| {
        let (call, lane) = (describe(hooked, &thread.facts), &mut thread.lane);
        let outer = lane.within.innermost();
        if outer == Some(function) {
            return Course::Unseen;
        }
        let mut shot = decide(&call, lane);
        if let Some(first) = shot.take_if(|shot| faults::comes_first(shot))
            && let Some(Some(code)) = faults::strike(first, &call)
        {
            return Course::Fails(code);
        }
        lane.within.enter(function);
        let is_own = |outer: FnId| outer.info().library == function.info().library;
        let amended = lane.plan().slot(function).amended && !outer.is_some_and(is_own);
        Course::Made { shot, amended }
    })?;
    let (shot, amended) = match course {
        Course::Unseen => return None,
        Course::Fails(code) => return Some(code.cast_unsigned().into()),
        Course::Made { shot, amended } => (shot, amended),
    };
    let inside = Inside;
    let result = proceed(hooked);
    drop(inside);
    if shot.is_none() && !amended {
        return Some(result);
    }
    let code = finish(hooked, result as i32, shot, amended);
    Some(code.map_or(result, |code| code.cast_unsigned().into()))
}

/// Gives the code that the call is to return in place of its `status`.
#[cold]
fn finish(hooked: &hook::Call, status: i32, shot: Option<Shot>, amended: bool) -> Option<i32> {
    thread::with(|thread| {
        if amended && status == 0 {
            // SAFETY: the call has succeeded.
            unsafe { nvml::amend(hooked, thread.lane.plan()) };
        }
        let call = describe(hooked, &thread.facts);
        let shot = shot.filter(|shot| faults::can_follow(shot, &call, Some(status)))?;
        faults::strike(shot, &call)?
    })?
}
