//! Learns how the process that was hit ends, even when it is some other process's child.
//!
//! Linux tells that only to the parent and to a tracer. So just before the fault the library starts
//! an idle thread with every signal blocked, and the supervisor traces that thread alone: it ends
//! with the status of its process, while the program's own threads and signals are left alone.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cufaultinj_core::job::{WITNESS_PIPE, WITNESS_SEEN, WITNESS_THREAD};
use nix::sys::ptrace;
use nix::sys::signal::Signal;
use nix::sys::stat::Mode;
use nix::unistd::{Pid, mkfifo};

pub struct Witness {
    folder: PathBuf,
    pub pipe: File,
    /// The thread being traced, once there is one.
    pub thread: Option<Pid>,
}

impl Witness {
    pub fn listen(folder: &Path) -> io::Result<Witness> {
        let path = folder.join(WITNESS_PIPE);
        mkfifo(&path, Mode::S_IRUSR | Mode::S_IWUSR)?;
        Ok(Witness {
            folder: folder.to_owned(),
            // Open for writing too, so that neither side waits for the other.
            pipe: File::options().read(true).write(true).open(path)?,
            thread: None,
        })
    }

    /// Reads a thread's id from the pipe, traces it where that is allowed, and lets the fault go on.
    pub fn answer(&mut self) -> io::Result<()> {
        let mut id = [0; 4];
        self.pipe.read_exact(&mut id)?;
        let thread = Pid::from_raw(i32::from_ne_bytes(id));
        // An id from another process namespace would name a stranger here.
        let name = fs::read_to_string(format!("/proc/{thread}/comm")).unwrap_or_default();
        if name.trim_end() == WITNESS_THREAD
            && ptrace::seize(thread, ptrace::Options::empty()).is_ok()
        {
            self.thread = Some(thread);
        }
        fs::write(self.folder.join(WITNESS_SEEN), "")
    }
}

/// Lets a traced thread go on after a stop, with the signal that it stopped for.
pub fn resume(thread: Pid, status: i32) {
    let is_group_stop = status >> 16 != 0;
    let signal = Signal::try_from(libc::WSTOPSIG(status)).ok();
    let _ = ptrace::cont(thread, signal.filter(|_| !is_group_stop));
}
