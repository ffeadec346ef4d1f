//! The files that ship with this command.

use std::path::PathBuf;

use anyhow::{Context, Result};

pub const LIBRARY: &str = "libcufaultinj.so";

/// Looks beside the executable, in `../lib` as in the archive and the wheel, and in the Python
/// package, where `pip install --target` leaves the only copy.
pub fn find(name: &str) -> Result<PathBuf> {
    let executable = std::env::current_exe()?;
    let inside = |folder| {
        executable
            .with_file_name(folder)
            .join(name)
            .canonicalize()
            .ok()
    };
    ([".", "../lib", "../cufaultinj"]
        .into_iter()
        .find_map(inside))
    .with_context(|| {
        let executable = executable.display();
        format!("{name} must be beside {executable}, or in ../lib from there")
    })
}

/// This executable, for starting helpers, even after an upgrade has replaced its file.
pub fn myself() -> std::process::Command {
    let mut command = std::process::Command::new("/proc/self/exe");
    std::os::unix::process::CommandExt::arg0(&mut command, "cufaultinj");
    command
}
