//! NCCL, where a fault outlasts its call: in a group, or in a communicator.
//!
//! Before it queues a collective, NCCL asks its own `ncclCommGetAsyncError` whether all is well. We
//! fail a collective through that answer. So NCCL itself gives up the rest of the group and marks a
//! non-blocking communicator, as after a real failure.

mod communicators;
mod group;
mod role;

use std::cell::Cell;
use std::sync::LazyLock;

use cufaultinj_core::catalogue::{FnId, Library};
use cufaultinj_core::{Call, Fault, Shot};
use cufaultinj_hook as hook;

use self::role::Role;
use super::{Inside, decide, describe, door, find, proceed};
use crate::call::CudaCall;
use crate::driver::Handle;
use crate::faults::{self, Queued, stall};
use crate::hooks::{self, Hooked};
use crate::instance::ENGINE;
use crate::params::library::Output;
use crate::thread::{self, NoCancel};

const IN_PROGRESS: i32 = 7;

pub static NCCL: Hooked = Hooked::new(
    "NCCL",
    |id| id.info().library == Some(Library::NCCL),
    hook::Library {
        find: |image| find(image, |library| library == Library::NCCL),
        handler: intercept,
    },
    LazyLock::new(|| {
        // The state that they change, or ask for inside NCCL, outlasts any rule.
        let helps = |(_, name, facts): &&(_, &str, &str)| {
            name.starts_with("ncclGroup")
                || name.starts_with("ncclComm")
                || facts.contains("stream=")
        };
        let helpers = Library::NCCL.table().calls.iter().filter(helps);
        Vec::from_iter(helpers.map(|&(id, name, _)| hooks::helper(name, id.index())))
    }),
);

thread_local! {
    /// What NCCL is to hear the next time that it asks after a communicator.
    static REFUSAL: Cell<Option<i32>> = const { Cell::new(None) };
}

/// What is left to do once the rules have seen a call.
enum Course {
    /// The shot has been committed.
    Fails(i32, Shot),
    /// It is made, and then its communicator has this error.
    Breaks(i32),
    /// It is made, and the shot follows. The output cannot be asked for during a launch.
    Precedes(Shot, Option<Output>),
    Plain,
}

fn intercept(hooked: &hook::Call) -> Option<u64> {
    door::knock(FnId::from_index(hooked.tag()));
    ENGINE.get()?;
    let role = Role::of(hooked);
    if role == Role::Other {
        return super::intercept(hooked);
    }
    if role == Role::AsyncError
        && let Some(code) = REFUSAL.take()
    {
        // SAFETY: NCCL is asking, with a variable of its own.
        unsafe { *async_error(hooked) = code };
        return Some(0);
    }
    let (communicator, course) = thread::with(|thread| {
        let (call, lane) = (describe(hooked, &thread.facts), &mut thread.lane);
        let is_nccls = |outer: FnId| outer.info().library == Some(Library::NCCL);
        let is_inner = role == Role::AsyncError && lane.within.innermost().is_some_and(is_nccls);
        let is_programs = !is_inner && REFUSAL.get().is_none();
        let shot = is_programs.then(|| decide(&call, lane)).flatten();
        let course = begin(shot, &call);
        let communicator = call.params.communicator().unwrap_or(0);
        match (role, &course) {
            (_, Course::Fails(..)) => {}
            (Role::Abort, _) => communicators::abort(communicator),
            (Role::Destroy, _) => communicators::destroy(communicator),
            _ => {}
        }
        (communicator, course)
    })?;
    let status = match course {
        Course::Fails(code, shot) => fail(hooked, role, communicator, code, shot),
        course => {
            let status = make(hooked);
            let finish = |thread: &mut thread::Thread| {
                finish(
                    hooked,
                    &describe(hooked, &thread.facts),
                    role,
                    course,
                    status,
                )
            };
            thread::with(finish).unwrap_or(status)
        }
    };
    Some(status.cast_unsigned().into())
}

fn make(hooked: &hook::Call) -> i32 {
    let function = FnId::from_index(hooked.tag());
    let _inside = thread::with(|thread| thread.lane.within.enter(function)).map(|()| Inside);
    proceed(hooked) as i32
}

/// Where `ncclCommGetAsyncError` puts its answer.
fn async_error(hooked: &hook::Call) -> *mut i32 {
    // SAFETY: it has two arguments.
    unsafe { *hooked.words().add(1) as *mut i32 }
}

fn begin(shot: Option<Shot>, call: &CudaCall) -> Course {
    let mut shot = match shot {
        Some(shot) if faults::comes_first(&shot) => shot,
        Some(shot) => return Course::Precedes(shot, call.params.output()),
        None => return Course::Plain,
    };
    let Some(code) = shot.code().map(|code| code.number()) else {
        faults::strike(shot, call);
        return Course::Plain;
    };
    let _whole = NoCancel::begin();
    if !shot.commit(call) {
        return Course::Plain;
    }
    if shot.spec().fault == Fault::Error {
        return Course::Fails(code, shot);
    }
    // The collective that meets a lost link is queued, and does not end.
    if let (Some(stream), Some(communicator)) = (call.params.stream(), call.params.communicator())
        && !call.capturing()
        && let Err(status) = stall::hold_stream(&shot, stream, communicator)
    {
        log::warn!("the stream of a broken communicator goes on (CUDA status {status})");
    }
    Course::Breaks(code)
}

/// Makes a call in which NCCL finds `code` in the communicator; or gives the call's status.
fn refusing(code: i32, call: impl FnOnce() -> i32) -> Result<(), i32> {
    REFUSAL.set(Some(code));
    let status = call();
    REFUSAL.take().map_or(Ok(()), |_| Err(status))
}

#[cold]
fn fail(hooked: &hook::Call, role: Role, communicator: Handle, code: i32, shot: Shot) -> i32 {
    match role {
        Role::Collective if communicator != 0 => {
            if let Err(status) = refusing(code, || make(hooked)) {
                thread::with(|_| faults::retract(shot, "NCCL did not check its communicator"));
                return status;
            }
        }
        Role::GroupEnd => {
            spoil_group(hooked, code);
            make(hooked);
            thread::with(|_| group::end(code));
        }
        Role::Collective | Role::Abort | Role::Destroy | Role::Grouped => spoil_group(hooked, code),
        Role::AsyncError | Role::GroupStart | Role::Other => {}
    }
    code
}

/// Has NCCL give up the thread's group, if it has one, by failing an empty collective in it.
fn spoil_group(hooked: &hook::Call, code: i32) {
    type AllReduce = unsafe extern "C" fn(usize, usize, usize, i32, i32, Handle, Handle) -> i32;
    // SAFETY: the type follows `nccl.h`, and NCCL refuses a null communicator.
    unsafe {
        let found = thread::with(|thread| {
            let params = describe(hooked, &thread.facts).params;
            Some((
                group::fail(code)?,
                params.beside::<AllReduce>("ncclAllReduce")?,
            ))
        });
        if let Some((member, all_reduce)) = found.flatten() {
            let _ = refusing(code, || all_reduce(0, 0, 0, 0, 0, member, 0));
        }
    }
}

/// Gives the status that the call is to return.
fn finish(hooked: &hook::Call, call: &CudaCall, role: Role, course: Course, status: i32) -> i32 {
    let communicator = call.params.communicator().unwrap_or(0);
    let is_accepted = matches!(status, 0 | IN_PROGRESS);
    let (mut queued, mut injected) = (None, None);
    match course {
        Course::Breaks(code) => communicators::break_with(communicator, code),
        Course::Precedes(mut shot, output) => {
            let _whole = NoCancel::begin();
            match (shot.spec().fault, shot.code()) {
                (Fault::Sticky, Some(code)) => {
                    if shot.commit(call) {
                        communicators::break_with(communicator, code.number());
                    }
                }
                (Fault::Stall | Fault::Corrupt, _) => {
                    queued = is_accepted
                        .then(|| Queued::commit(shot, call, output))
                        .flatten();
                }
                _ => injected = faults::strike(shot, call).flatten(),
            }
        }
        _ => {}
    }
    let status = match role {
        // Outside a group, it is a group of its own.
        Role::Collective if is_accepted => {
            group::start();
            group::join(communicator, queued);
            group::end(status)
        }
        Role::GroupStart if status == 0 => {
            group::start();
            status
        }
        Role::GroupEnd => group::end(status),
        Role::AsyncError if status == 0 => {
            // SAFETY: the call has just written there.
            communicators::amend(communicator, unsafe { &mut *async_error(hooked) });
            status
        }
        _ => status,
    };
    injected.unwrap_or(status)
}
