//! The first process of a run: the supervisor's child, in a process group of its own.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;
use cufaultinj_core::job::{STDERR_PIPE, STDOUT_PIPE};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::{Pid, setsid};

use crate::failure::{Failure, cannot_start};

pub struct Root {
    pub pid: Pid,
    /// Standard output and standard error.
    pub pipes: [Option<File>; 2],
}

impl Root {
    pub fn spawn(command: &[OsString]) -> Result<Result<Root, Failure>> {
        // Without a terminal, Ctrl-C reaches only the sweep, which decides what is kept.
        setsid()?;
        // A sweep makes crashes by the dozen; a finding's own command gives its core file.
        let (_, hard_limit) = getrlimit(Resource::RLIMIT_CORE)?;
        setrlimit(Resource::RLIMIT_CORE, 0, hard_limit)?;
        let spawned = Command::new(&command[0])
            .args(&command[1..])
            .process_group(0)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let spawned = spawned.map_err(|error| cannot_start(&command[0], &error));
        Ok(spawned.map(|child| Root {
            pid: Pid::from_raw(child.id() as i32),
            pipes: [
                child.stdout.map(OwnedFd::from).map(File::from),
                child.stderr.map(OwnedFd::from).map(File::from),
            ],
        }))
    }

    /// Lets a child go on that was forked from one that `spawn` made. It waits for its pipes' reader.
    pub fn release(pid: Pid, folder: &Path) -> Result<Root> {
        let mut options = File::options();
        // The child may have died.
        options.read(true).custom_flags(libc::O_NONBLOCK);
        let open = |name| options.open(folder.join(name)).map(Some);
        let pipes = [open(STDOUT_PIPE)?, open(STDERR_PIPE)?];
        Ok(Root { pid, pipes })
    }
}
