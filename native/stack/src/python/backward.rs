//! PyTorch runs a backward pass on threads of its own, while the thread that began it waits. Their
//! stacks go on with the Python frames that this thread had as it began.

use super::Call;
use crate::{Image, Stack, in_use};
use parking_lot::Mutex;
use std::ops::Range;

const LIBRARY: &str = "libtorch_cpu.so";
/// How the linked name of `torch::autograd::Engine::thread_init` starts.
const WORKER: &str = "_ZN5torch8autograd6Engine11thread_initE";

enum Began {
    Nobody,
    One(libc::pthread_t, Vec<Call>),
    /// The workers serve them all, so whose call one makes is not known.
    Several,
}

/// For those who hold [`in_use`].
static BEGAN: Mutex<Began> = Mutex::new(Began::Nobody);

/// Whether this is the library that has the autograd engine.
pub fn has_engine(image: &Image) -> bool {
    image.soname() == Some(LIBRARY)
}

/// The offsets in this module of the function that is outermost in each worker.
pub fn worker(image: &Image) -> Option<Range<usize>> {
    let functions = has_engine(image).then(|| image.exports())??;
    let (_, start, size) = (functions.defined()).find(|(name, ..)| name.starts_with(WORKER))?;
    Some(start..start + size)
}

/// The calling thread begins a pass. One that a worker begins is part of the pass under way.
pub fn begin() {
    let stack = Stack::capture();
    // SAFETY: it cannot fail.
    let thread = unsafe { libc::pthread_self() };
    let _in_use = in_use();
    let began = &mut *BEGAN.lock();
    match began {
        _ if stack.is_worker => {}
        Began::One(other, _) if *other != thread => *began = Began::Several,
        Began::Several => {}
        _ => *began = Began::One(thread, stack.python),
    }
}

/// For when passes may begin unseen.
pub fn forget() {
    let _in_use = in_use();
    *BEGAN.lock() = Began::Nobody;
}

/// Adds the waiting thread's calls to a worker's. For those who hold [`in_use`].
pub(crate) fn add_waiting(calls: &mut Vec<Call>) {
    if let Began::One(_, waiting) = &*BEGAN.lock() {
        let beyond = |call: &Call| Call::new(call.code.clone(), call.line, usize::MAX);
        calls.extend(waiting.iter().map(beyond));
    }
}
