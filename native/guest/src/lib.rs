//! Works inside another program, which must not suffer from that.
//!
//! The program may close any descriptor and get its number for a file of its own, and it has not
//! asked for the signals that a failed write raises. Its threads may have small stacks, and it may
//! be built with a sanitizer.

mod appender;
mod mapping;
pub mod sanitizers;
mod stderr;
pub mod tree;
pub mod witness;

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;
use std::{mem, ptr};

pub use appender::Appender;
pub use mapping::Mapping;
pub use stderr::{StandardError, accept_standard_error, note_standard_error, say};

/// Tells files apart. The time of birth does so where an inode's number has been used again.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Identity(u64, u64, Option<SystemTime>);

impl Identity {
    fn of(file: &File) -> io::Result<Self> {
        file.metadata().map(Self::from)
    }
}

impl From<Metadata> for Identity {
    fn from(facts: Metadata) -> Self {
        Self(facts.dev(), facts.ino(), facts.created().ok())
    }
}

/// Runs `work` on a temporary stack if the thread has little left of its own.
///
/// A walk of the stack from inside `work` may therefore not reach the caller's frames.
pub fn with_large_stack<T>(work: impl FnOnce() -> T) -> T {
    // Demangling a deeply nested name takes the most, which is just under 128 KiB.
    const NEEDED: usize = 160 << 10;
    const TEMPORARY: usize = 1 << 20;
    stacker::maybe_grow(NEEDED, TEMPORARY, work)
}

/// Runs writes so that a lost reader or a limit on file sizes is an error, and no signal.
pub fn without_signals<T>(write: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let set_of = |signals: &[i32]| {
        // SAFETY: all zeros is the empty set, and the signals exist.
        unsafe {
            let mut set = mem::zeroed();
            for &signal in signals {
                libc::sigaddset(&mut set, signal);
            }
            set
        }
    };
    let (both, mut before, mut pending) = (
        set_of(&[libc::SIGPIPE, libc::SIGXFSZ]),
        set_of(&[]),
        set_of(&[]),
    );
    // SAFETY: the sets are valid, and the thread's mask is put back.
    unsafe {
        libc::pthread_sigmask(libc::SIG_BLOCK, &both, &mut before);
        libc::sigpending(&mut pending);
        let result = write();
        let raised = match result.as_ref().map_err(io::Error::raw_os_error) {
            Err(Some(libc::EPIPE)) => Some(libc::SIGPIPE),
            Err(Some(libc::EFBIG)) => Some(libc::SIGXFSZ),
            _ => None,
        };
        // One that was pending already is the program's.
        if let Some(signal) = raised.filter(|&signal| libc::sigismember(&pending, signal) == 0) {
            libc::sigtimedwait(&set_of(&[signal]), ptr::null_mut(), &mem::zeroed());
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        result
    }
}
