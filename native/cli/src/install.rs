//! The files that ship with this command.

use std::path::PathBuf;

use anyhow::{Context, Result};

pub const LIBRARY: &str = "libcufaultinj.so";

/// Looks beside the executable, in `../lib` as in the archive, and in the Python package that came
/// in the same wheel.
pub fn library() -> Result<PathBuf> {
    let executable = std::env::current_exe()?;
    let beside = executable.parent().unwrap_or(&executable);
    // One prefix may serve several versions of Python, each with another release of ours.
    let release = concat!("cufaultinj-", env!("CARGO_PKG_VERSION"), ".dist-info");
    let escaped = glob::Pattern::escape(&beside.to_string_lossy());
    let records = glob::glob(&format!("{escaped}/../lib*/python3*/*-packages/{release}"))?;
    let packages = records.flatten().map(|it| it.with_file_name("cufaultinj"));
    // `pip install --target` puts the package beside `bin`.
    let [own, archive, target] = [".", "../lib", "../cufaultinj"].map(|it| beside.join(it));
    let mut folders = [own, target].into_iter().chain(packages).chain([archive]);
    let found = folders.find_map(|folder| folder.join(LIBRARY).canonicalize().ok());
    found.with_context(|| {
        let executable = executable.display();
        format!("{LIBRARY} must be beside {executable}, or in ../lib from there")
    })
}

/// This executable, for starting helpers, even after an upgrade has replaced its file.
pub fn myself() -> std::process::Command {
    let mut command = std::process::Command::new("/proc/self/exe");
    std::os::unix::process::CommandExt::arg0(&mut command, "cufaultinj");
    command
}
