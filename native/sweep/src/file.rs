//! The files of a report, which are replaced in one step.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use cufaultinj_core::text_file;
use cufaultinj_guest::without_signals;
use tempfile::NamedTempFile;

use crate::render::{html, junit};
use crate::report::Report;

/// A pipe or a device, such as /dev/stdout, is written to and not replaced.
pub fn is_stream(path: &Path) -> bool {
    let is_standard = path.starts_with("/dev/stdout") || path.starts_with("/dev/stderr");
    is_standard || fs::metadata(path).is_ok_and(|m| !m.is_file() && !m.is_dir())
}

/// The file that writing to `path` creates or replaces: behind every link, also one to nothing yet.
pub fn target_of(path: &Path) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let mut path = std::path::absolute(path).unwrap_or_default();
    for _ in 0..MOST_LINKS {
        let Ok(next) = fs::read_link(&path) else {
            break;
        };
        path.pop();
        path.push(next);
    }
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    match (folder, path.file_name()) {
        (Some(folder), Some(name)) => folder.join(name),
        _ => path,
    }
}

/// Refuses a file with anything in it but a page, XML, or a JSON report that `may_go`.
pub fn check_replaceable(path: &Path, may_go: fn(&Report) -> bool) -> Result<(), String> {
    const MARKS: [&str; 2] = ["<title>cufaultinj sweep", "name=\"cufaultinj sweep"];
    if is_stream(path) || !path.metadata().is_ok_and(|it| it.len() > 0) {
        return Ok(());
    }
    let mut start = Vec::new();
    let _ = text_file::open(path).and_then(|file| file.take(1000).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    let why = match Report::load(path) {
        Ok(report) if may_go(&report) => return Ok(()),
        Ok(_) => "it is the report of a sweep; remove it, or name another file",
        Err(_) if MARKS.iter().any(|mark| start.contains(mark)) => return Ok(()),
        Err(_) => "it exists, and is no sweep's report",
    };
    Err(format!("cannot write {}: {why}", path.display()))
}

pub fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(".cufaultinj-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(path))
}

/// Replaces `path` in one step, so that it is never seen or left half-written.
pub fn write_whole(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let write = || {
        if is_stream(path) {
            return fill(&mut File::options().append(true).open(path)?);
        }
        let target = target_of(path);
        let mut draft = draft_beside(&target)?;
        fill(draft.as_file_mut())?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(target).map(drop)?)
    };
    without_signals(write).map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("cannot write {}: {error}", path.display()),
        )
    })
}

/// Where a report is to be written.
#[derive(Clone, Debug, Default)]
pub struct Outputs {
    pub json: Option<PathBuf>,
    pub html: Option<PathBuf>,
    pub junit: Option<PathBuf>,
}

impl Outputs {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.html, &self.junit, &self.json].into_iter().flatten()
    }

    /// Those that can be written more than once.
    pub fn without_streams(&self) -> Outputs {
        let file = |path: &Option<PathBuf>| path.clone().filter(|it| !is_stream(it));
        Outputs {
            json: file(&self.json),
            html: file(&self.html),
            junit: file(&self.junit),
        }
    }

    /// Writes every report that can be written, and then gives the first error.
    pub fn write(&self, report: &Report) -> io::Result<()> {
        let write = |path: &Option<PathBuf>, render: fn(&Report) -> String| match path {
            Some(path) => write_whole(path, |file| file.write_all(render(report).as_bytes())),
            None => Ok(()),
        };
        let json = write(&self.json, Report::to_json);
        let junit = write(&self.junit, junit::render);
        json.and(junit).and(write(&self.html, html::render))
    }
}
