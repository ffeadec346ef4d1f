//! Learns how each process that uses CUDA ends, even when it is some other process's child.
//!
//! Linux tells that only to the parent and to a tracer. So the library starts an idle thread with
//! every signal blocked, and the supervisor traces that thread alone: it ends with the status of
//! its process, while the program's own threads and signals are left alone.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use nix::sys::ptrace::{self, Options};
use nix::sys::stat::Mode;
use nix::unistd::{Pid, mkfifo};

/// Each process writes the id of a thread to this pipe, for a sweep to trace...
pub const WITNESS_PIPE: &str = "witness";
/// ...gives the thread this name...
pub const WITNESS_THREAD: &str = "cufaultinj-idle";

/// ...and waits for this file.
pub fn witness_seen(folder: &Path, thread: i32) -> PathBuf {
    folder.join(format!("witnessed-{thread}"))
}

pub struct Witnessed {
    thread: Pid,
    pub pid: u32,
    /// False where tracing is forbidden, under a debugger, and in another process namespace.
    pub is_traced: bool,
    /// None while it runs, and where tracing is forbidden.
    pub status: Option<ExitStatus>,
}

impl Witnessed {
    pub fn is_running(&self) -> bool {
        self.status.is_none() && read_proc(self.thread, "comm").trim() == WITNESS_THREAD
    }
}

pub struct Witness {
    folder: PathBuf,
    pub pipe: File,
    pub processes: Vec<Witnessed>,
    /// If asked for: the code that the processes have loaded, and the files that their arguments name.
    pub inputs: Option<BTreeSet<String>>,
}

fn read_proc(id: impl std::fmt::Display, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{id}/{file}")).unwrap_or_default())
        .into_owned()
}

impl Witness {
    pub fn listen(folder: &Path, with_inputs: bool) -> io::Result<Witness> {
        let path = folder.join(WITNESS_PIPE);
        mkfifo(&path, Mode::S_IRUSR | Mode::S_IWUSR)?;
        Ok(Witness {
            folder: folder.to_owned(),
            // Open for writing too, so that neither side waits for the other.
            pipe: File::options().read(true).write(true).open(path)?,
            processes: Vec::new(),
            inputs: with_inputs.then(BTreeSet::new),
        })
    }

    /// Reads the ids of a thread and its process from the pipe, traces the thread where that is
    /// allowed, and lets the process go on.
    pub fn answer(&mut self) -> io::Result<()> {
        let mut ids = [[0; 4]; 2];
        self.pipe.read_exact(ids.as_flattened_mut())?;
        let thread = Pid::from_raw(i32::from_ne_bytes(ids[0]));
        let mut process = Witnessed {
            thread,
            pid: u32::from_ne_bytes(ids[1]),
            is_traced: false,
            status: None,
        };
        // An id from another process namespace would name a stranger here.
        if process.is_running() {
            // By its end a process has loaded all of its libraries.
            let stops = self.inputs.as_ref().map(|_| Options::PTRACE_O_TRACEEXIT);
            process.is_traced = ptrace::seize(thread, stops.unwrap_or(Options::empty())).is_ok();
            self.note_inputs(thread);
        }
        self.processes.push(process);
        fs::write(witness_seen(&self.folder, thread.as_raw()), "")
    }

    fn note_inputs(&mut self, thread: Pid) {
        let Some(inputs) = &mut self.inputs else {
            return;
        };
        let maps = read_proc(thread, "maps");
        let code = maps
            .lines()
            .filter(|line| line.split(' ').nth(1).is_some_and(|it| it.contains('x')));
        inputs.extend(code.filter_map(|line| Some(line[line.find('/')?..].to_owned())));
        inputs.extend(
            read_proc(thread, "cmdline")
                .split(['\0', ':', '='])
                .map(String::from),
        );
    }

    /// Lets a traced thread go on after a stop, with the signal that it stopped for.
    pub fn resume(&mut self, thread: Pid, status: i32) {
        let event = status >> 16;
        if event == libc::PTRACE_EVENT_EXIT {
            self.note_inputs(thread);
        }
        // nix has no real-time signals, and `setuid` waits until each thread has handled one.
        let signal = if event == 0 {
            libc::WSTOPSIG(status)
        } else {
            0
        };
        // SAFETY: this request takes only numbers. It fails only if the thread has been killed.
        unsafe { libc::ptrace(libc::PTRACE_CONT, thread.as_raw(), 0_usize, signal as usize) };
    }

    pub fn ended(&mut self, thread: Pid, status: ExitStatus) {
        let process = self.processes.iter_mut().rfind(|it| it.thread == thread);
        process
            .into_iter()
            .for_each(|process| process.status = Some(status));
    }

    /// For a tracer that has children of its own to leave alone: takes in each stop and end of a
    /// traced thread. True if one is still traced.
    pub fn collect(&mut self) -> bool {
        let traced = |it: &&Witnessed| it.is_traced && it.status.is_none();
        let threads = Vec::from_iter(self.processes.iter().filter(traced).map(|it| it.thread));
        for &thread in &threads {
            let (mut status, flags) = (0, libc::WNOHANG | libc::__WALL);
            // SAFETY: `status` outlives the call.
            match unsafe { libc::waitpid(thread.as_raw(), &mut status, flags) } {
                ..=0 => {}
                _ if libc::WIFSTOPPED(status) => self.resume(thread, status),
                _ => self.ended(thread, ExitStatus::from_raw(status)),
            }
        }
        !threads.is_empty()
    }

    pub fn forget_ended(&mut self) {
        for it in (self.processes).extract_if(.., |it| !it.is_traced || it.status.is_some()) {
            let _ = fs::remove_file(witness_seen(&self.folder, it.thread.as_raw()));
        }
    }

    /// The name of a process that has used CUDA and is still running.
    pub fn survivor(&self) -> Option<String> {
        let process = self.processes.iter().find(|it| it.is_running())?;
        Some(format!(
            "a process of {:?}",
            read_proc(process.pid, "comm").trim()
        ))
    }
}
