//! Where results go: the standard streams, and files that are replaced in one step.

use std::fmt::Display;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use tempfile::NamedTempFile;

use crate::failure::refused;

/// One message on standard error.
pub fn say(message: impl Display) {
    let line = crate::text::printable(&format!("cufaultinj: {message}\n"));
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Writes to standard output. A reader that has had enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("results have only text keys") + "\n"
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&json(value))
}

// The option of commands whose result would mix with a program's own output.
#[derive(clap::Args)]
pub struct JsonOption {
    /// Give the result as JSON: in FILE, or on standard output, and the program's output then goes
    /// to standard error
    #[arg(long, value_name = "FILE")]
    json: Option<Option<PathBuf>>,
}

impl JsonOption {
    pub fn check(&self) -> Result<()> {
        (self.json.iter().flatten()).try_for_each(|path| check_writable(path))
    }

    pub fn takes_stdout(&self) -> bool {
        self.json == Some(None)
    }

    pub fn write(&self, value: &impl Serialize) -> Result<()> {
        match &self.json {
            Some(Some(path)) => write_whole(path, |file| file.write_all(json(value).as_bytes())),
            Some(None) => print_json(value),
            None => Ok(()),
        }
    }
}

/// A pipe or a device, such as /dev/stdout, is written to and not replaced.
pub fn is_stream(path: &Path) -> bool {
    path.starts_with("/dev/stdout") || fs::metadata(path).is_ok_and(|m| !m.is_file() && !m.is_dir())
}

/// Finds out before the work, not after it, that its result cannot be written.
pub fn check_writable(path: &Path) -> Result<()> {
    let tried = match path {
        _ if is_stream(path) => Ok(()),
        _ if path.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        _ => draft_beside(path).map(drop),
    };
    let refuse = |e: io::Error| refused(format!("cannot write {}: {}", path.display(), e.kind()));
    Ok(tried.map_err(refuse)?)
}

fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    let path = std::path::absolute(path)?;
    tempfile::Builder::new()
        .prefix(".cufaultinj-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(&path))
}

/// Replaces `path` in one step, so that it is never seen or left half-written.
pub fn write_whole(path: &Path, fill: impl FnOnce(&mut fs::File) -> io::Result<()>) -> Result<()> {
    let write = || {
        if is_stream(path) {
            return fill(&mut fs::File::options().append(true).open(path)?);
        }
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let mut draft = draft_beside(&target)?;
        fill(draft.as_file_mut())?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(target).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
