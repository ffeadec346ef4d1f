//! Follows the loader, which calls an empty function for debuggers around each change to its list.
//!
//! A debugger keeps a breakpoint on that function, so the function cannot be hooked. The loader's
//! few calls of it are pointed at a stub of ours instead, which ends in the function.

use std::panic::catch_unwind;
use std::sync::OnceLock;

use cufaultinj_guest::sanitizers::Ignored;
use cufaultinj_guest::with_large_stack;
use cufaultinj_stack::{find_image, keeping_errno, loaded};

use crate::call::{Call, Hook};
use crate::code::Writable;
use crate::library::hook_new_libraries;
use crate::room::{NO_ROOM, Rooms};
use crate::{Error, arch};

struct Following {
    /// The stub points to it.
    _hook: Box<Hook>,
    report: fn(Error),
}

static FOLLOWED: OnceLock<Following> = OnceLock::new();

/// From now on a library is hooked as it is loaded, before any of its code runs. If that fails,
/// `report` is called, under the loader's lock. Searches of modules no longer take that lock.
///
/// Call it while no other thread can be in the loader, as from a library's constructor.
pub fn follow_loader(report: fn(Error)) -> Result<(), Error> {
    if FOLLOWED.get().is_some() {
        return Ok(());
    }
    let unfit = |why: &str| Error::Unfit {
        function: "the loader's _dl_debug_state".into(),
        why: why.into(),
    };
    let notice = loaded::notice().ok_or_else(|| unfit("the executable does not lead to it"))?;
    let calls = calls_of(notice);
    if calls.is_empty() {
        return Err(unfit("the loader does not call it as glibc's does"));
    }
    let stub = Rooms::new().near(notice)?.map(|room| room.start);
    let stub = stub.ok_or_else(|| unfit(NO_ROOM))?;
    let redirect = |&at: &usize| {
        // SAFETY: this is a call in the loader's code.
        unsafe { arch::redirected(at, stub) }.map(|bytes| (at, bytes))
    };
    let calls: Option<Vec<_>> = calls.iter().map(redirect).collect();
    let calls = calls.ok_or_else(|| unfit(NO_ROOM))?;

    let mut hook = Box::new(Hook::new(list_changes, 0, notice));
    hook.original = notice;
    hook.switch(true);
    let entry = arch::entry(stub, (&raw const *hook).addr());
    let changes = Vec::from_iter([(stub, entry)].into_iter().chain(calls));
    let code = Writable::open(changes.iter().map(|(at, bytes)| *at..at + bytes.len()))?;
    FOLLOWED.get_or_init(|| Following {
        _hook: hook,
        report,
    });
    // SAFETY: no thread is in the loader, and from now on each of its notices updates the list.
    unsafe {
        changes
            .iter()
            .for_each(|(at, bytes)| code.write(*at, bytes));
        code.publish();
        loaded::update();
    }
    Ok(())
}

/// The calls of a function in its own module.
fn calls_of(function: usize) -> Vec<usize> {
    let calls = find_image(|image| {
        let segment = image.code().find(|it| it.contains(&function))?;
        let code = image.bytes_from(segment.start)?;
        Some(arch::calls_of(function, code).collect())
    });
    calls.unwrap_or_default()
}

fn list_changes(_: &Call) -> Option<u64> {
    let catch_up = || {
        // SAFETY: this is the loader's notice.
        let is_stable = unsafe { loaded::update() };
        if let Some(following) = FOLLOWED.get().filter(|_| is_stable) {
            hook_new_libraries().into_iter().for_each(following.report);
        }
    };
    let _ignored = Ignored::begin();
    let _ = keeping_errno(|| catch_unwind(|| with_large_stack(catch_up)));
    None
}
