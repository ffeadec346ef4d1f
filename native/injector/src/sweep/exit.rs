//! Keeps a process from ending with status 0 in the middle of a sweep, which would pass for success.
//!
//! Every way to exit ends in the C library's `_exit`, so a hook there sees them all.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use cufaultinj_core::Error;
use cufaultinj_hook::{Call, Found, Search};
use cufaultinj_stack::{Image, Listing};

/// The process whose sweep is under way, or 0. A child that it forks may exit as it likes.
static SWEEPER: AtomicU32 = AtomicU32::new(0);

static EXIT: Search = Search {
    find,
    refused: |_, error| {
        crate::gaps::report(format!(
            "an exit in the middle of the sweep could pass for success: {error}. Isolate the sweep"
        ));
    },
    hooked: |_, _| {},
    is_on: |_| SWEEPER.load(SeqCst) != 0,
    handler,
};

fn find(image: &Image) -> Vec<Vec<Found>> {
    let (name, tag, mut found) = ("_exit", 0, Vec::new());
    if image.soname().is_some_and(|it| it.starts_with("libc.so")) {
        image.each_function(Listing::Exported, |linked, address, size| {
            if linked == name {
                found = vec![vec![Found {
                    name,
                    tag,
                    address,
                    size,
                }]];
            }
        });
    }
    found
}

fn handler(call: &Call) -> Option<u64> {
    // SAFETY: `_exit` has one argument, of which only the lowest byte counts.
    let status = unsafe { call.words().read() } as u8;
    if status == 0 && SWEEPER.load(SeqCst) == std::process::id() {
        // SAFETY: a plain system call, which the caller was about to make.
        unsafe { libc::syscall(libc::SYS_exit_group, 1) };
    }
    None
}

/// For as long as this lives, an exit with status 0 gives status 1.
pub struct NoSuccess(());

impl NoSuccess {
    pub fn begin() -> Result<NoSuccess, Error> {
        SWEEPER.store(std::process::id(), SeqCst);
        let guard = NoSuccess(());
        // SAFETY: the handler only reads the argument of `_exit`.
        let hooked = unsafe { EXIT.run() };
        hooked.map_err(|error| Error::State(format!("cannot start a sweep: {error}")))?;
        EXIT.switch();
        Ok(guard)
    }
}

impl Drop for NoSuccess {
    fn drop(&mut self) {
        SWEEPER.store(0, SeqCst);
        EXIT.switch();
    }
}
