//! The RAPIDS Accelerator's allocations. RmmSpark raises the exception, through the functions behind
//! `RmmSpark.forceRetryOOM` and `RmmSpark.forceSplitAndRetryOOM`.

use std::ffi::c_void;
use std::mem::transmute;

use cufaultinj_core::catalogue::codes::Code;
use cufaultinj_core::catalogue::pools::Helper;
use cufaultinj_hook::Call;
use cufaultinj_stack::java::jni_env;

use super::allocate::{self, Course};
use super::blocks;
use super::find::Bound;
use super::values::{self, argument, arguments};
use crate::thread;

/// What RmmSpark knows of the calling thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// RmmSpark does not know the thread, or the function is not one of RmmSpark's.
    Unmanaged,
    Managed,
    /// The thread is in the middle of another allocation, for which it is making room.
    Spilling,
}

/// The first arguments of RmmSpark's JNI functions: the JNI environment, a class that is not used,
/// the adaptor and the thread.
type Head = (*mut c_void, usize, u64, libc::pthread_t);

#[inline]
fn head(hooked: &Call, bound: &Bound) -> Option<Head> {
    let adaptor = argument(hooked, bound.line.adaptor)?;
    // SAFETY: this only reads the thread's own pointer.
    Some((jni_env()?.cast(), 0, adaptor, unsafe {
        libc::pthread_self()
    }))
}

#[inline]
pub fn standing(hooked: &Call, bound: &Bound) -> Standing {
    type State = unsafe extern "C" fn(*mut c_void, usize, u64, libc::pthread_t) -> i32;
    let Some((env, class, adaptor, thread)) = head(hooked, bound) else {
        return Standing::Unmanaged;
    };
    let state = bound.helper(Helper::State);
    // SAFETY: this is `getStateOf`, and the program is calling the same adaptor. It takes the lock
    // that the program's call is about to take.
    match unsafe { transmute::<usize, State>(state)(env, class, adaptor, thread) } {
        -1 => Standing::Unmanaged,
        1 | 2 => Standing::Spilling,
        _ => Standing::Managed,
    }
}

/// Makes the call after asking RmmSpark to fail it. Gives its result, and whether it has failed.
pub fn raise(hooked: &Call, bound: &Bound, code: Code) -> (u64, bool) {
    type Force = unsafe extern "C" fn(*mut c_void, usize, u64, libc::pthread_t, i32, i32, i32);
    const CPU: i32 = 1;
    const GPU: i32 = 2;
    let memory = if bound.line.is_host { CPU } else { GPU };
    let force = bound.helper(match code.is_split() {
        true => Helper::Split,
        false => Helper::Retry,
    });
    if let Some((env, class, adaptor, thread)) = head(hooked, bound) {
        // SAFETY: as in `standing`. The last arguments ask for one failure, with none skipped.
        thread::with(|_| unsafe {
            transmute::<usize, Force>(force)(env, class, adaptor, thread, 1, memory, 0);
        });
    }
    // The adaptor throws a C++ exception. A JNI function returns, with a Java exception pending.
    (
        values::proceed(hooked, arguments(hooked)),
        is_exception_pending(),
    )
}

fn is_exception_pending() -> bool {
    let env = jni_env().map(|env| env.cast::<jni::sys::JNIEnv>());
    // SAFETY: the thread is attached to the JVM.
    env.is_some_and(|env| unsafe { ((**env).v1_2.ExceptionCheck)(env) })
}

/// The accelerator gets host memory in Java, between this call and an `end`. What the thread takes
/// from another pool meanwhile belongs to this allocation.
pub fn begin_host_allocation(hooked: &Call, bound: &Bound) -> Option<u64> {
    let bytes = argument(hooked, bound.line.bytes)?;
    let course = thread::with(|thread| {
        let state = &thread.calls.pool;
        if state.host_depth > 0 {
            return Some(Course::Unseen);
        }
        let is_match =
            bytes > 0 && !state.is_inside() && standing(hooked, bound) == Standing::Managed;
        is_match.then(|| allocate::decide(hooked, bound, bound.line.pool, bytes, thread))
    })??;
    let result = match course {
        Course::Fails(failing) => failing.carry_out(hooked, bound, bytes),
        _ => values::proceed(hooked, arguments(hooked)),
    };
    // No `end` follows an exception.
    if !is_exception_pending() {
        thread::with(|thread| thread.calls.pool.host_depth += 1);
    }
    Some(result)
}

pub fn end_host_allocation(hooked: &Call, bound: &Bound) -> Option<u64> {
    thread::with(|thread| {
        let depth = &mut thread.calls.pool.host_depth;
        *depth = depth.checked_sub(1)?;
        (*depth == 0).then_some(())
    })??;
    blocks::book(hooked, bound, 0);
    None
}
