//! The communicators that are broken, and those whose launch a fault waits for.

use parking_lot::Mutex;

use super::IN_PROGRESS;
use crate::driver::Handle;
use crate::faults::{Queued, hold};

/// Each with its error. They stay so when the rule goes: a lost link does not mend.
static BROKEN: Mutex<Vec<(Handle, i32)>> = Mutex::new(Vec::new());
/// A non-blocking one launches on a thread of its own, and the program polls for the end of that.
static LAUNCHING: Mutex<Vec<(Handle, Queued)>> = Mutex::new(Vec::new());

pub fn break_with(communicator: Handle, code: i32) {
    if communicator != 0 {
        BROKEN.lock().push((communicator, code));
    }
}

fn error_of(communicator: Handle) -> Option<i32> {
    let broken = BROKEN.lock();
    (broken.iter()).find_map(|&(it, code)| (it == communicator).then_some(code))
}

/// Comes before NCCL's abort, which waits for the communicator's kernels. They would leave when
/// told to, but a stalled one has yet to start.
pub fn abort(communicator: Handle) {
    if communicator != 0 {
        BROKEN.lock().retain(|&(it, _)| it != communicator);
        launched(communicator, "the communicator was aborted".into());
        hold::open_for(communicator);
    }
}

/// A stall holds this call up, as a hung collective does.
pub fn destroy(communicator: Handle) {
    if error_of(communicator).is_some() {
        abort(communicator);
    }
}

/// Puts a fault behind a collective whose launch has come to `status`.
pub fn follow_launch(communicator: Handle, fault: Queued, status: i32) {
    match status {
        IN_PROGRESS => LAUNCHING.lock().push((communicator, fault)),
        _ => follow(fault, failure(status).as_deref()),
    }
}

/// For what `ncclCommGetAsyncError` has answered.
pub fn amend(communicator: Handle, state: &mut i32) {
    if *state != IN_PROGRESS {
        launched(communicator, failure(*state).as_deref());
    }
    if *state == 0 {
        *state = error_of(communicator).unwrap_or(0);
    }
}

fn failure(status: i32) -> Option<String> {
    (status != 0).then(|| format!("NCCL status {status}"))
}

/// Keeps the lock, so that no thread learns of the launch before its faults are in the stream.
fn launched(communicator: Handle, failure: Option<&str>) {
    for (_, fault) in (LAUNCHING.lock()).extract_if(.., |(it, _)| *it == communicator) {
        follow(fault, failure);
    }
}

fn follow(fault: Queued, failure: Option<&str>) {
    match failure {
        None => _ = fault.carry_out(),
        Some(cause) => fault.give_up(cause),
    }
}
