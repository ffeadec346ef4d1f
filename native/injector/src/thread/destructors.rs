//! Runs the destructors of this library's thread-local values.
//!
//! Rust registers them with glibc's `__cxa_thread_atexit_impl`, which takes the loader's lock. A
//! thread's first hooked call would then hang while a library's constructor waits for that thread.
//! So this library has a function of that name, which no other library sees.

use std::arch::global_asm;
use std::ffi::{c_int, c_void};
use std::sync::LazyLock;

use cufaultinj_guest::sanitizers::Ignored;

#[cfg(target_arch = "x86_64")]
macro_rules! jump {
    () => {
        "jmp {}"
    };
}
#[cfg(target_arch = "aarch64")]
macro_rules! jump {
    () => {
        "b {}"
    };
}

// In Rust itself, a function with a fixed name would be exported.
global_asm!(
    ".weak __cxa_thread_atexit_impl",
    ".hidden __cxa_thread_atexit_impl",
    ".type __cxa_thread_atexit_impl, %function",
    ".balign 4",
    "__cxa_thread_atexit_impl:",
    jump!(),
    sym register,
);

type Destroy = unsafe extern "C" fn(*mut c_void);

/// One of a thread's destructors, in a list that starts with the latest.
struct Pending {
    destroy: Destroy,
    value: *mut c_void,
    earlier: *mut Pending,
}

/// Holds each thread's list. If the program has used up all keys, values are not destroyed.
static KEY: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| {
    let mut key = 0;
    // SAFETY: `run` takes what `register` stores.
    (unsafe { libc::pthread_key_create(&mut key, Some(run)) } == 0).then_some(key)
});

/// Has `destroy(value)` called as this thread ends.
///
/// # Safety
/// That call must then be safe.
pub(super) unsafe extern "C" fn register(destroy: Destroy, value: *mut c_void) -> c_int {
    let Some(key) = *KEY else { return -1 };
    // SAFETY: the key is valid. If it is set while the thread ends, glibc calls `run` again.
    unsafe {
        let earlier = libc::pthread_getspecific(key).cast();
        let pending = Box::new(Pending {
            destroy,
            value,
            earlier,
        });
        libc::pthread_setspecific(key, Box::into_raw(pending).cast())
    }
}

unsafe extern "C" fn run(latest: *mut c_void) {
    let (_ignored, mut next) = (Ignored::begin(), latest.cast::<Pending>());
    while !next.is_null() {
        // SAFETY: this is a box from `register`, whose caller has vouched for the call.
        unsafe {
            let pending = Box::from_raw(next);
            (pending.destroy)(pending.value);
            next = pending.earlier;
        }
    }
}
