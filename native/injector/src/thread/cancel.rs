//! `pthread_cancel` would unwind through the library at a write or a sleep, which aborts the process.

use std::ffi::c_int;

const PTHREAD_CANCEL_DISABLE: c_int = 1;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, before: *mut c_int) -> c_int;
}

/// While it lives, a cancellation of this thread waits.
pub struct NoCancel(c_int);

impl NoCancel {
    pub fn begin() -> Self {
        let mut before = 0;
        // SAFETY: it changes only this thread's state, and `before` is valid.
        unsafe { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut before) };
        Self(before)
    }
}

impl Drop for NoCancel {
    fn drop(&mut self) {
        // SAFETY: as in `begin`.
        unsafe { pthread_setcancelstate(self.0, &mut 0) };
    }
}
