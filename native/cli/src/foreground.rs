//! Runs a command as if the user had started it: with our terminal, and with our signals.
//!
//! A guard process stands between us and the program, and ends all that the program has started if
//! we are killed. The program stays in our process group, while the guard leaves the session: so
//! job control is as without it, and a signal to the whole group spares it.

use std::ffi::OsString;
use std::io::{self, PipeWriter};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use cufaultinj_guest::tree::Tree;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill};
use nix::sys::signalfd::SignalFd;
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork, getpid, getppid, setsid};

use crate::ending::Ending;
use crate::failure::{FAILED, Failure, cannot_start};
use crate::job::Folder;
use crate::output::JsonOption;
use crate::supervise::reap::{Reaped, reap};

const PASSED_ON: [Signal; 7] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
];

#[derive(clap::Args)]
pub struct Program {
    #[command(flatten)]
    pub json: JsonOption,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Program {
    pub fn run(&self, folder: &Folder) -> Result<Ending> {
        self.json.check()?;
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        folder.attach(&mut command)?;
        if self.json.takes_stdout() {
            command.stdout(io::stderr());
        }

        let awaited = SigSet::from_iter(PASSED_ON) | Signal::SIGCHLD;
        let inherited = awaited.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // SAFETY: setting the mask is allowed between fork and exec.
        unsafe { command.pre_exec(move || Ok(inherited.thread_set_mask()?)) };
        let (signals, us) = (SignalFd::new(&awaited)?, getpid());
        let (from_guard, to_us) = io::pipe()?;
        // SAFETY: the commands that come here have started no thread.
        let ForkResult::Parent { child: guard } = (unsafe { fork() })? else {
            if guard(&mut command, us, &signals, to_us).is_ok() {
                let _ = std::fs::remove_dir_all(folder.path());
            }
            // SAFETY: the rest of this process's state is the parent's.
            unsafe { libc::_exit(0) }
        };
        drop(to_us);
        loop {
            let sources = [from_guard.as_fd(), signals.as_fd()];
            let mut sources = sources.map(|source| PollFd::new(source, PollFlags::POLLIN));
            poll(&mut sources, PollTimeout::NONE)?;
            if sources[0].any() != Some(false) {
                break;
            }
            pass_on_a_signal(&signals, Some(guard))?;
        }
        let ending = serde_json::from_reader::<_, Result<Ending, Failure>>(from_guard).ok();
        // What a program leaves behind when it ends by itself may stay.
        kill(guard, Signal::SIGKILL)?;
        waitpid(guard, None)?;
        inherited.thread_set_mask()?;
        Ok(ending.context("the program's parent process has died, and the program with it")??)
    }
}

/// Runs the program and reports its ending. Returns when `parent` has died, and the program's whole
/// tree after it. A living parent dismisses the guard, since the signal that has ended the program
/// may be about to end the parent too.
fn guard(command: &mut Command, parent: Pid, signals: &SignalFd, to: PipeWriter) -> Result<()> {
    // Under our own name, `killall -9 cufaultinj` would kill the guard too.
    prctl::set_name(c"fault-guard")?;
    // QEMU's user mode refuses this. There the program still ends with us, but its orphans may not.
    let _ = prctl::set_child_subreaper(true);
    prctl::set_pdeathsig(Signal::SIGCHLD)?;
    // SAFETY: this is one system call.
    unsafe { command.pre_exec(|| Ok(prctl::set_pdeathsig(Signal::SIGKILL)?)) };
    let mut to = Some(to);
    let mut report = |ending: Result<Ending, Failure>| {
        let _ = to.take().map(|to| serde_json::to_writer(to, &ending));
    };
    let mut program = (command
        .spawn()
        .map(|child| Pid::from_raw(child.id() as i32)))
    .map_err(|error| report(Err(cannot_start(command.get_program(), &error))))
    .ok();
    setsid()?;
    while getppid() == parent {
        match reap() {
            Reaped::Ended(pid, ending) if program.take_if(|it| *it == pid).is_some() => {
                report(Ok(ending.into()));
            }
            Reaped::Ended(..) => {}
            _ => pass_on_a_signal(signals, program)?,
        }
    }
    loop {
        match reap() {
            Reaped::Ended(..) | Reaped::Stopped(..) => {}
            Reaped::StillRunning => {
                Tree::beneath_us().kill();
                signals.read_signal()?;
            }
            Reaped::NoneLeft => return Ok(()),
        }
    }
}

/// Waits for a signal, and sends it to `child` if it is meant for the program.
fn pass_on_a_signal(signals: &SignalFd, child: Option<Pid>) -> io::Result<()> {
    if let Some(received) = signals.read_signal()? {
        let signal = Signal::try_from(received.ssi_signo as i32)?;
        // The terminal sends Ctrl-C to the program as well, and twice may mean more than once.
        let typed = received.ssi_code == libc::SI_KERNEL && signal != Signal::SIGHUP;
        if let Some(child) = child.filter(|_| signal != Signal::SIGCHLD && !typed) {
            let _ = kill(child, signal);
        }
    }
    Ok(())
}

/// The program's status if that is a failure, and otherwise whether our own checks held.
pub fn status(ending: Ending, checks_held: bool) -> u8 {
    match ending {
        Ending::SUCCESS if !checks_held => FAILED,
        _ => ending.shell_status(),
    }
}
