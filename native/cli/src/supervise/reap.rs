//! Collects the supervisor's descendants. It is their subreaper, so none gets away by forking twice or by
//! starting a session of its own.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::unistd::Pid;

pub enum Reaped {
    Ended(Pid, ExitStatus),
    /// A traced thread, with its status.
    Stopped(Pid, i32),
    StillRunning,
    NoneLeft,
}

/// Collects one child, or one traced thread, that has ended or stopped.
pub fn reap() -> Reaped {
    let mut status = 0;
    // SAFETY: `status` outlives the call. (nix's wrapper loses deaths by real-time signals.)
    let pid = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::__WALL) };
    match pid {
        ..0 => Reaped::NoneLeft,
        0 => Reaped::StillRunning,
        _ if libc::WIFSTOPPED(status) => Reaped::Stopped(Pid::from_raw(pid), status),
        _ => Reaped::Ended(Pid::from_raw(pid), ExitStatus::from_raw(status)),
    }
}
