//! How a process tells whoever reads its records that one is missing, even on a full disk.
//!
//! The folder starts with a file whose presence says that nothing is lost. Removing it takes no
//! space and no descriptor. A process that has given up the right to do so leaves only its reason.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cufaultinj_guest::{Mapping, without_signals};

const WHOLE: &str = "nothing-lost";
/// Has its space from the start.
const REASON: &str = "why-lost";
/// Exists only if there is a gap, which it describes.
const GAP: &str = "gap";
const ROOM: usize = 1024;

/// Comes before any record is written into the folder.
pub fn prepare(folder: &Path) -> io::Result<()> {
    without_signals(|| fs::write(folder.join(REASON), [b' '; ROOM]))?;
    File::create(folder.join(WHOLE)).map(drop)
}

/// A folder that [`prepare`] has prepared.
pub(crate) struct Marker {
    folder: PathBuf,
    reason: Option<Mapping>,
}

impl Marker {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            reason: Mapping::open(&folder.join(REASON)).ok(),
        }
    }

    /// The first reason stays.
    pub fn mark(&self, reason: &str) {
        let marked = without_signals(|| {
            fs::remove_file(self.folder.join(WHOLE))?;
            let mut file = File::options().write(true).open(self.folder.join(REASON))?;
            file.write_all(reason.as_bytes())
        });
        // Only as a last resort: on a full disk that copies on writing, it would raise SIGBUS.
        if let (Err(error), Some(mapping)) = (marked, &self.reason)
            && error.kind() == io::ErrorKind::PermissionDenied
        {
            mapping.write(format!("{reason:ROOM$}").as_bytes());
        }
    }
}

/// Leaves a whole message that says which calls a process could not reach or tell apart.
pub fn note_gap(folder: &Path, gap: &str) -> io::Result<()> {
    without_signals(|| fs::write(folder.join(GAP), gap))
}

/// A whole message, if a record is missing from the folder or a process has noted a gap.
pub fn read(folder: &Path) -> Option<String> {
    let reason = fs::read(folder.join(REASON)).unwrap_or_default();
    let reason = String::from_utf8_lossy(&reason);
    if folder.join(WHOLE).exists() && reason.trim().is_empty() {
        return fs::read_to_string(folder.join(GAP)).ok();
    }
    Some(match reason.trim() {
        "" => format!("records were lost from {}", folder.display()),
        reason => format!("records were lost: {reason}"),
    })
}
