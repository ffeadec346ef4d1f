//! Runs a command as if the user had started it: with our terminal, and with our signals.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::Result;
use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill};
use nix::sys::signalfd::SignalFd;
use nix::unistd::Pid;

use crate::ending::Ending;
use crate::failure::{FAILED, cannot_start};
use crate::job::Folder;
use crate::output::JsonOption;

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
            command.stdout(std::io::stderr());
        }

        let awaited = SigSet::from_iter(PASSED_ON) | Signal::SIGCHLD;
        let inherited = awaited.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // SAFETY: setting the mask is allowed between fork and exec.
        unsafe { command.pre_exec(move || Ok(inherited.thread_set_mask()?)) };
        let mut child = (command.spawn()).map_err(|e| cannot_start(&self.command[0], &e))?;
        let signals = SignalFd::new(&awaited)?;
        loop {
            if let Some(status) = child.try_wait()? {
                inherited.thread_set_mask()?;
                return Ok(status.into());
            }
            let Some(received) = signals.read_signal()? else {
                continue;
            };
            let signal = Signal::try_from(received.ssi_signo as i32)?;
            // The terminal sends Ctrl-C to the child as well, and twice may mean more than once.
            let typed = received.ssi_code == libc::SI_KERNEL && signal != Signal::SIGHUP;
            if signal != Signal::SIGCHLD && !typed {
                let _ = kill(Pid::from_raw(child.id() as i32), signal);
            }
        }
    }
}

/// The program's status if that is a failure, and otherwise whether our own checks held.
pub fn status(ending: Ending, checks_held: bool) -> u8 {
    match ending {
        Ending::SUCCESS if !checks_held => FAILED,
        _ => ending.shell_status(),
    }
}
