//! How a process ended.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    Status(u8),
    Signal(u8),
}

impl Ending {
    pub const SUCCESS: Ending = Ending::Status(0);

    /// As a shell gives it, and as process libraries do.
    pub fn from_shell(status: u8) -> Ending {
        match status {
            129..=192 => Ending::Signal(status - 128),
            _ => Ending::Status(status),
        }
    }

    /// What `$?` would be.
    pub fn shell_status(self) -> u8 {
        match self {
            Ending::Status(status) => status,
            Ending::Signal(signal) => 128 + signal,
        }
    }
}

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Ending {
        match status.signal() {
            Some(signal) => Ending::Signal(signal as u8),
            None => Ending::Status(status.code().unwrap_or(1) as u8),
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Ending::Status(status) => write!(f, "exited with status {status}"),
            Ending::Signal(number) => write!(f, "died of {}", signal_name(number)),
        }
    }
}

pub(crate) fn signal_name(number: u8) -> String {
    Signal::try_from(i32::from(number)).map_or(format!("signal {number}"), |it| it.to_string())
}
