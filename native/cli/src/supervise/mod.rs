//! Runs one command to its end or its time limit, and leaves nothing of it behind.
//!
//! Each run has a supervisor process of its own (`cufaultinj supervise`). That tells the orphans of
//! parallel runs apart, and cleans up even when the sweep is killed.

mod capture;
pub mod reap;
mod root;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use cufaultinj_guest::tree::Tree;
use cufaultinj_guest::witness::Witness;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SigSet, Signal, killpg};
use nix::sys::signalfd::SignalFd;
use nix::unistd::{Pid, dup2_stdout};
use serde::{Deserialize, Serialize};

use crate::ending::Ending;
use crate::failure::Failure;
use crate::job::Folder;
use capture::Capture;
use reap::{Reaped, reap};
use root::Root;

/// What a process gets to finish by itself: after SIGTERM, or after the command has ended.
const GRACE: Duration = Duration::from_secs(2);
/// How long a process that uses CUDA may outlive the command where there is no time limit.
const LINGER: Duration = Duration::from_secs(15);
/// How long a killed process may stay in the driver before the sweep gives up.
const KILL_LIMIT: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Args {
    #[arg(long)]
    folder: PathBuf,
    #[arg(long)]
    timeout: Option<f64>,
    /// The descriptor of a pipe that becomes readable when the run is to stop.
    #[arg(long)]
    stop: RawFd,
    /// Wait for processes that use CUDA and outlive the command.
    #[arg(long)]
    linger: bool,
    #[arg(long)]
    inputs: bool,
    /// The command is this child, which was forked before this process became a supervisor.
    #[arg(long)]
    forked: Option<i32>,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

/// A supervisor, still without `--stop` and the program.
pub fn command(folder: &Folder, timeout: Option<f64>) -> Command {
    let mut command = crate::install::myself();
    command.args(["supervise", "--folder"]).arg(folder.path());
    command.args(timeout.map(|seconds| format!("--timeout={seconds}")));
    command
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub pid: u32,
    /// How the command ended; `None` if it had to be stopped.
    pub ending: Option<Ending>,
    /// Of the processes that used CUDA, where they ended by themselves and could be watched.
    pub endings: BTreeMap<u32, Ending>,
    /// Those that could not be watched, and have ended by themselves.
    pub untraced: BTreeSet<u32>,
    /// One of those that outlived the command, and had to be stopped.
    pub cut_short: Option<String>,
    pub seconds: f64,
    /// The end of standard output and standard error together.
    pub output: String,
    pub sanitizer: Vec<String>,
    pub inputs: BTreeSet<String>,
}

impl Outcome {
    /// From a supervisor's standard error.
    pub fn read(said: &[u8]) -> Result<Outcome> {
        let outcome: Result<Outcome, Failure> = serde_json::from_slice(said).map_err(|_| {
            let said = String::from_utf8_lossy(said);
            anyhow::anyhow!("a run's supervisor failed: {said}")
        })?;
        Ok(outcome?)
    }
}

/// Passes on the program's standard output, and then prints a `Result<Outcome, Failure>` as JSON
/// on standard error.
pub fn main(args: &Args) -> Result<u8> {
    // SAFETY: the sweep has left this descriptor open for us, and nothing else here knows it.
    let stop = unsafe { OwnedFd::from_raw_fd(args.stop) };
    fcntl(&stop, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    let outcome = match Supervisor::start(args, stop.as_fd())? {
        Ok(supervisor) => Ok(supervisor.finish(args)?),
        Err(failure) => Err(failure),
    };
    if poll(&mut [PollFd::new(stop.as_fd(), PollFlags::empty())], 0_u8)? > 0 {
        // The pipe has no writer, so the sweep was killed outright.
        std::fs::remove_dir_all(&args.folder)?;
    }
    dup2_stdout(File::open("/dev/null")?)?;
    io::stderr().write_all(&serde_json::to_vec(&outcome)?)?;
    Ok(0)
}

struct Supervisor<'a> {
    root: Pid,
    started: Instant,
    signals: SignalFd,
    witness: Witness,
    stop: BorrowedFd<'a>,
    /// Standard output and standard error, until each is closed.
    pipes: [Option<File>; 2],
    buffer: Vec<u8>,
    capture: Capture,
    ending: Option<Ending>,
    told_to_stop: bool,
    tree_is_gone: bool,
}

impl<'a> Supervisor<'a> {
    fn start(args: &Args, stop: BorrowedFd<'a>) -> Result<Result<Self, Failure>> {
        nix::sys::prctl::set_child_subreaper(true)?;
        let witness = Witness::listen(&args.folder, args.inputs)?;
        let started = Instant::now();
        let root = match args.forked {
            Some(pid) => Root::release(Pid::from_raw(pid), &args.folder)?,
            None => match Root::spawn(&args.command)? {
                Ok(root) => root,
                Err(failure) => return Ok(Err(failure)),
            },
        };
        // Blocked only now, because the child would inherit the mask.
        let signals = SigSet::from_iter([Signal::SIGCHLD, Signal::SIGTERM]);
        signals.thread_block()?;
        Ok(Ok(Supervisor {
            root: root.pid,
            started,
            signals: SignalFd::new(&signals)?,
            witness,
            stop,
            pipes: root.pipes,
            buffer: vec![0; 1 << 16],
            capture: Capture::default(),
            ending: None,
            told_to_stop: false,
            tree_is_gone: false,
        }))
    }

    fn finish(mut self, args: &Args) -> Result<Outcome> {
        let timeout = args.timeout.map(Duration::from_secs_f64);
        let over = |s: &Self| s.ending.is_some() || s.told_to_stop;
        let watched = self.serve(timeout.unwrap_or(Duration::MAX), over);
        let mut seconds = self.started.elapsed();
        let mut cut_short = None;
        if self.ending.is_some() {
            let _ = self.serve(GRACE, |s| s.tree_is_gone);
            // A daemon does the program's work after the command has ended.
            if args.linger && self.witness.survivor().is_some() {
                let left = timeout.map_or(LINGER, |it| it.saturating_sub(self.started.elapsed()));
                let _ = self.serve(left, |s| s.told_to_stop || s.witness.survivor().is_none());
                seconds = self.started.elapsed();
            }
            cut_short = self.witness.survivor();
        }
        // From here on, deaths are our doing and say nothing about the program.
        let processes = self.witness.processes.iter();
        let mut outcome = Outcome {
            pid: self.root.as_raw() as u32,
            ending: self.ending,
            untraced: (processes.clone())
                .filter(|it| !it.is_traced && self.ending.is_some() && !it.is_running())
                .map(|it| it.pid)
                .collect(),
            endings: processes
                .filter_map(|it| Some((it.pid, it.status?.into())))
                .collect(),
            cut_short,
            seconds: seconds.as_secs_f64(),
            output: self.capture.tail(),
            ..Outcome::default()
        };
        self.end_tree(outcome.ending.is_none())?;
        watched?;
        self.serve(GRACE, |s| s.pipes.iter().all(Option::is_none))?;
        if outcome.ending.is_some() {
            outcome.output = self.capture.tail();
        }
        outcome.sanitizer = self.capture.sanitizer.into_values().collect();
        outcome.inputs = self.witness.inputs.unwrap_or_default();
        Ok(outcome)
    }

    fn end_tree(&mut self, root_is_running: bool) -> Result<()> {
        if root_is_running {
            // Launchers remove their shared memory and session files on SIGTERM.
            let _ = killpg(self.root, Signal::SIGTERM);
            let _ = self.serve(GRACE, |s| s.tree_is_gone);
        }
        let started = Instant::now();
        while !self.tree_is_gone {
            anyhow::ensure!(
                started.elapsed() < KILL_LIMIT,
                "a process of this run outlives SIGKILL, so the GPU may be stuck"
            );
            Tree::beneath_us().kill();
            let _ = self.serve(Duration::from_millis(20), |s| s.tree_is_gone);
        }
        Ok(())
    }

    /// Reads output and collects deaths until `done` holds or `limit` has passed.
    fn serve(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) -> io::Result<()> {
        let started = Instant::now();
        self.collect_deaths();
        while !done(self) && started.elapsed() < limit {
            let left = limit.saturating_sub(started.elapsed());
            let [stdout, stderr, signal, witness, sweep] = self.wait(left)?;
            for (index, ready) in [stdout, stderr].into_iter().enumerate() {
                if ready {
                    self.read_pipe(index)?;
                }
            }
            if witness {
                self.witness.answer()?;
            }
            if signal {
                let received = self.signals.read_signal()?;
                self.told_to_stop |= received.is_some_and(|s| s.ssi_signo == libc::SIGTERM as u32);
                self.collect_deaths();
            }
            self.told_to_stop |= sweep;
        }
        Ok(())
    }

    fn wait(&self, limit: Duration) -> io::Result<[bool; 5]> {
        let sources: [Option<BorrowedFd>; 5] = [
            self.pipes[0].as_ref().map(File::as_fd),
            self.pipes[1].as_ref().map(File::as_fd),
            Some(self.signals.as_fd()),
            Some(self.witness.pipe.as_fd()),
            (!self.told_to_stop).then_some(self.stop),
        ];
        let open = sources.iter().flatten();
        let mut polled: Vec<_> = open.map(|&fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        poll(&mut polled, limit.as_millis().clamp(1, 60_000) as u16)?;
        let mut ready = polled.iter().map(|fd| fd.any().unwrap_or(true));
        Ok(sources.map(|source| source.is_some() && ready.next() == Some(true)))
    }

    fn read_pipe(&mut self, index: usize) -> io::Result<()> {
        let Some(pipe) = &mut self.pipes[index] else {
            return Ok(());
        };
        let length = pipe.read(&mut self.buffer)?;
        let bytes = &self.buffer[..length];
        self.capture.keep(bytes);
        if length == 0 {
            self.pipes[index] = None;
        } else if index == 0 {
            // If the sweep has gone, the stop pipe says so.
            let _ = io::stdout()
                .write_all(bytes)
                .and_then(|()| io::stdout().flush());
        }
        Ok(())
    }

    fn collect_deaths(&mut self) {
        loop {
            match reap() {
                Reaped::Ended(pid, status) if pid == self.root => self.ending = Some(status.into()),
                Reaped::Ended(thread, status) => self.witness.ended(thread, status),
                Reaped::Stopped(thread, status) => self.witness.resume(thread, status),
                Reaped::StillRunning => return,
                Reaped::NoneLeft => return self.tree_is_gone = true,
            }
        }
    }
}
