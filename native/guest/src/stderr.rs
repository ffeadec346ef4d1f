//! Our lines on standard error.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, RawFd};
use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use crate::{Identity, without_signals};

static FIRST: LazyLock<Option<Identity>> =
    LazyLock::new(|| Identity::of(&stream(libc::STDERR_FILENO)).ok());
static ACCEPTED: OnceLock<Identity> = OnceLock::new();

/// Not std's streams, whose locks another thread may have held at a `fork`.
fn stream(descriptor: RawFd) -> ManuallyDrop<File> {
    // SAFETY: it is never closed here, and if the program has closed it each use is an error.
    ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) })
}

/// Remembers which file standard error is, before the program can close it.
pub fn note_standard_error() {
    LazyLock::force(&FIRST);
}

/// Takes this file, if there is one, for standard error too: a fork may have been given its own.
pub fn accept_standard_error(path: &Path) {
    if let Ok(facts) = path.metadata() {
        let _ = ACCEPTED.set(facts.into());
    }
}

/// False if the program has closed standard error, and one of its own files may have the number.
fn is_standard_error(file: &File) -> bool {
    // SAFETY: this only reads the descriptor's flags. A stream that is passed on has none.
    let is_passed_on = unsafe { libc::fcntl(libc::STDERR_FILENO, libc::F_GETFD) } == 0;
    let now = Identity::of(file).ok();
    let is_output = || now == Identity::of(&stream(libc::STDOUT_FILENO)).ok();
    let is_accepted = ACCEPTED.get().is_some_and(|it| now == Some(*it));
    is_passed_on && (now == *FIRST || is_accepted || file.is_terminal() || is_output())
}

/// The program's standard error. What is written after the program has closed it is dropped.
pub struct StandardError;

impl Write for StandardError {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut file = stream(libc::STDERR_FILENO);
        match is_standard_error(&file) {
            true => without_signals(|| file.write(bytes)),
            false => Ok(bytes.len()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes a line to standard error at any level of logging. It takes no lock, so a panic may use it.
pub fn say(line: impl Display) {
    let _ = StandardError.write_all(format!("cufaultinj: {line}\n").as_bytes());
}
