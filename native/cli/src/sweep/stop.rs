//! Stops all of a sweep's runs: on Ctrl-C, after an error, and when the sweep is killed.

use std::ffi::OsString;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::ending::Ending;
use crate::failure::Failure;

pub struct Stop {
    /// Every supervisor watches this. A signal writes to it, and our death closes it.
    pub pipe: PipeReader,
    writer: PipeWriter,
    signal: Arc<AtomicUsize>,
}

impl Stop {
    pub fn on_signals() -> io::Result<Stop> {
        let (pipe, writer) = io::pipe()?;
        fcntl(&pipe, FcntlArg::F_SETFD(FdFlag::empty()))?;
        let signal = Arc::default();
        for number in [SIGINT, SIGTERM, SIGHUP] {
            if number == SIGHUP && is_ignored(SIGHUP) {
                continue;
            }
            signal_hook::flag::register_usize(number, Arc::clone(&signal), number as usize)?;
            signal_hook::low_level::pipe::register(number, writer.try_clone()?)?;
        }
        Ok(Stop {
            pipe,
            writer,
            signal,
        })
    }

    /// Starts a supervisor that watches the pipe, and keeps no end of its standard streams.
    pub fn spawn(
        &self,
        mut supervisor: Command,
        program: &[OsString],
        [stdin, stdout, stderr]: [OwnedFd; 3],
    ) -> io::Result<Child> {
        supervisor.arg(format!("--stop={}", self.pipe.as_raw_fd()));
        supervisor.stdin(stdin).stdout(stdout).stderr(stderr);
        supervisor.arg("--").args(program).spawn()
    }

    /// Ends the runs that are under way.
    pub fn now(&self) {
        let _ = (&self.writer).write_all(b"x");
    }

    /// Fails once a signal has come.
    pub fn check(&self) -> Result<(), Failure> {
        match self.signal.load(SeqCst) as u8 {
            0 => Ok(()),
            signal => Err(Failure {
                status: Ending::Signal(signal).shell_status(),
                message: "interrupted".into(),
            }),
        }
    }
}

/// As SIGHUP is under `nohup`.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: this only reads the signal's action, into a struct for which zeros are valid.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
