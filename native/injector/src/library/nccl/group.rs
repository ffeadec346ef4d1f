//! The calling thread's group. NCCL launches its collectives only when the outermost one ends.

use std::cell::RefCell;
use std::mem::{ManuallyDrop, take};

use super::communicators;
use crate::driver::Handle;
use crate::faults::Queued;

#[derive(Default)]
struct Group {
    depth: u32,
    /// The communicator of one of its collectives, or 0.
    member: Handle,
    failure: Option<i32>,
    /// The faults that must follow its collectives, with their communicators.
    waiting: Vec<(Handle, Queued)>,
}

thread_local! {
    // With no destructor it still works in `atexit`. Between groups it owns nothing.
    static GROUP: RefCell<ManuallyDrop<Group>> = RefCell::default();
}

pub fn start() {
    GROUP.with_borrow_mut(|group| group.depth += 1);
}

pub fn join(communicator: Handle, fault: Option<Queued>) {
    GROUP.with_borrow_mut(|group| {
        group.member = communicator;
        (group.waiting).extend(fault.map(|fault| (communicator, fault)));
    });
}

/// If there is a group: it is to end with `code`, and this is its member.
pub fn fail(code: i32) -> Option<Handle> {
    GROUP.with_borrow_mut(|group| {
        (group.depth > 0).then(|| {
            group.failure = Some(code);
            group.member
        })
    })
}

/// NCCL has ended a group with `status`. Gives the one that the program is to see.
pub fn end(status: i32) -> i32 {
    let ended = GROUP.with_borrow_mut(|group| {
        group.depth = group.depth.saturating_sub(1);
        (group.depth == 0).then(|| take(&mut **group))
    });
    let Some(group) = ended else { return status };
    let status = group.failure.unwrap_or(status);
    for (communicator, fault) in group.waiting {
        communicators::follow_launch(communicator, fault, status);
    }
    status
}
