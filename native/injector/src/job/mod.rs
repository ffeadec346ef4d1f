//! The library's side of the command line.

use cufaultinj_core::{Call, Engine, Error};

/// Whether a job of the command line has supplied the config.
pub fn start(_engine: &'static Engine) -> Result<bool, Error> {
    Ok(false)
}

/// Sees each call of the functions given to `Engine::observe`.
pub fn observe(_call: &impl Call) {}

/// Whether the command line reports the rules that never fired.
pub fn finish(_engine: &Engine) -> bool {
    false
}
