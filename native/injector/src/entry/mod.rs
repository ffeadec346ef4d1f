//! The exported functions, and the one state behind them.
//!
//! A process may hold several copies of the library: the injected file, and one that the jar
//! extracts for each class loader. Every copy passes its requests to the first.

mod c;
mod c_sweep;
mod injection;
mod java;

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::LazyLock;

use cufaultinj_guest::sanitizers::Ignored;
use cufaultinj_guest::with_large_stack;

use crate::loader::{Shared, library_at, this_library};
use crate::{control, pool};

/// The entry points of the first copy in the process.
struct FirstCopy {
    call: unsafe extern "C" fn(*const c_char) -> *mut c_char,
    initialize: extern "C" fn() -> i32,
    /// A copy of release 0.2 lacks it, and has no rule on pools either.
    should_fail: Option<unsafe extern "C" fn(*const c_char, usize) -> i32>,
}

/// `None` in the first copy itself.
static FIRST_COPY: LazyLock<Option<FirstCopy>> = LazyLock::new(|| {
    let library = Shared::loaded("libcufaultinj.so")?;
    // SAFETY: the types are those of our own exports.
    let first = unsafe {
        FirstCopy {
            call: library.function("cufaultinj_call").ok()?,
            initialize: library.function("InitializeInjection").ok()?,
            should_fail: library.function("cufaultinj_should_fail").ok(),
        }
    };
    (library_at(first.call as *const c_void)?.0 != this_library().0).then_some(first)
});

fn dispatch(request: &[u8]) -> Vec<u8> {
    let _ignored = Ignored::begin();
    // A request with a NUL is no JSON, and any copy may say so.
    let Some((first, Ok(request))) = FIRST_COPY
        .as_ref()
        .map(|first| (first, CString::new(request)))
    else {
        return with_large_stack(|| control::handle(request)).into_bytes();
    };
    // SAFETY: the reply is a C string from `malloc`, which is ours to free.
    unsafe {
        let reply = (first.call)(request.as_ptr());
        let text = CStr::from_ptr(reply).to_bytes().to_vec();
        libc::free(reply.cast());
        text
    }
}

#[inline]
fn should_fail(name: Option<&CStr>, bytes: usize) -> bool {
    let Some(first) = &*FIRST_COPY else {
        return pool::own::should_fail(name, bytes as u64);
    };
    let name = name.map_or(std::ptr::null(), CStr::as_ptr);
    // SAFETY: the function takes null or a C string.
    (first.should_fail).is_some_and(|ask| unsafe { ask(name, bytes) } != 0)
}
