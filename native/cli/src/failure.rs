//! Exit statuses, and errors that carry one.

use std::fmt;

/// The command ran, and what it checks does not hold.
pub const FAILED: u8 = 1;
/// A config, rule, pattern or input file was refused (`EX_CONFIG`).
pub const REFUSED: u8 = 78;

/// An error that ends the command with a status other than [`FAILED`].
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Failure {
    pub status: u8,
    pub message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

pub fn refused(message: impl fmt::Display) -> Failure {
    Failure {
        status: REFUSED,
        message: message.to_string(),
    }
}

/// The statuses are a shell's: 127 for a missing program, 126 for one that cannot be run.
pub fn cannot_start(program: &std::ffi::OsStr, error: &std::io::Error) -> Failure {
    let (status, why) = match error.kind() {
        std::io::ErrorKind::NotFound => (127, "command not found".to_owned()),
        _ => (126, error.to_string()),
    };
    let message = format!("cannot run {}: {why}", crate::text::quote(program));
    Failure { status, message }
}
