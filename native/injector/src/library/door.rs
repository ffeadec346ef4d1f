//! Starts a preloaded cufaultinj at the first call of a library, which may come before `cuInit`.
//!
//! It does so only if what is to be set concerns that library. Launchers and monitors ask NVML
//! too, and would otherwise count among the processes that use CUDA.

use std::panic::catch_unwind;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use cufaultinj_core::catalogue::{FnId, Library};
use cufaultinj_guest::with_large_stack;
use cufaultinj_stack::keeping_errno;

static START: OnceLock<fn(Library)> = OnceLock::new();
/// The libraries that are yet to be called, one bit each.
static UNUSED: AtomicU64 = AtomicU64::new(0);

/// Has `start` called at the first use of each library, and again in a forked child.
pub(super) fn shut_all(start: fn(Library)) {
    extern "C" fn shut() {
        UNUSED.store(
            Library::all().map(|library| 1 << library.index()).sum(),
            Release,
        );
    }
    START.get_or_init(|| start);
    shut();
    // SAFETY: the handler lives as long as the process, since the library is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(shut)) };
}

#[inline]
pub(super) fn knock(function: FnId) {
    let unused = UNUSED.load(Acquire);
    if unused != 0
        && let Some(library) = function.info().library
        && unused >> library.index() & 1 != 0
    {
        open(library);
    }
}

#[cold]
fn open(library: Library) {
    let start = || with_large_stack(|| START.get().map(|start| start(library)));
    let _ = keeping_errno(|| catch_unwind(start));
    UNUSED.fetch_and(!(1 << library.index()), Release);
}
