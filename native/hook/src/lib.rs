//! Puts hooks on the functions of loaded libraries, while other threads are calling them.
//!
//! A function's first instructions are moved to a stub nearby, and a jump to the stub takes their
//! place. So a hook sees every call, however the caller came by the address. It is never taken out:
//! switched off, its stub goes straight on.

#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
mod arch;
mod call;
mod code;
mod library;
mod loader;
mod maps;
mod patch;
mod room;
mod search;
mod threads;

use std::{fmt, io};

pub use call::{Call, Handler};
pub use library::{Function, Library, guard_forks};
pub use loader::follow_loader;
pub use search::{Found, Search, Switch};

/// Why nothing was changed.
#[derive(Debug)]
pub enum Error {
    Unfit {
        function: String,
        why: String,
    },
    /// It could not be shown to be clear of the bytes that were to change.
    Thread {
        id: i32,
        name: String,
    },
    Forbidden(io::Error),
    /// `/proc/self` cannot be read.
    Blind(io::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unfit { function, why } => write!(f, "{function} cannot be hooked safely: {why}"),
            Self::Thread { id, name } => write!(
                f,
                "no hook was put in, since thread {id} ({name:?}) neither slept nor took a signal \
                 within a second, and may be inside the code to be changed; set the rule before \
                 that thread starts, or while it rests"
            ),
            Self::Forbidden(cause) => write!(
                f,
                "this system forbids a process to change its code ({cause}), which hooks need; \
                 allow that: SELinux calls it execmem and execmod, and systemd \
                 MemoryDenyWriteExecute=no"
            ),
            Self::Blind(cause) => write!(f, "hooks need /proc/self, which is unreadable: {cause}"),
        }
    }
}

impl std::error::Error for Error {}
