//! One run of a command under the library: its folder, its environment, and what came back.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Deref;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use cufaultinj_core::job::{
    CONFIG_VARIABLE, FOLDER_VARIABLE, INJECTION_VARIABLE, JOB_FILE, Job, LIMIT_SHOWN_FILE, Part,
};
use cufaultinj_core::job_folder::JobFolder;
use cufaultinj_core::record;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tempfile::TempDir;

use crate::install;
use crate::output::say;

pub const NO_CUDA: &str = "no process started CUDA. If the program does use it, see that \
    `cufaultinj doctor` passes, and that nothing (sudo, ssh, a container) clears its environment";

/// A job's folder, which is removed with this.
pub struct Folder {
    records: JobFolder,
    _temporary: TempDir,
}

impl Deref for Folder {
    type Target = JobFolder;

    fn deref(&self) -> &JobFolder {
        &self.records
    }
}

impl Folder {
    pub fn create(job: &Job) -> Result<Folder> {
        Folder::create_in(&std::env::temp_dir(), job)
    }

    pub fn create_in(parent: &Path, job: &Job) -> Result<Folder> {
        let folder = TempDir::with_prefix_in("cufaultinj-", parent);
        let folder = folder.context("cannot make a temporary folder; set TMPDIR")?;
        let records = JobFolder::create(folder.path(), job);
        Ok(Folder {
            records: records.context("cannot write in the temporary folder; set TMPDIR")?,
            _temporary: folder,
        })
    }

    /// Makes `command`, and all that it starts, join the job once they use CUDA.
    pub fn attach(&self, command: &mut Command) -> Result<()> {
        let mut library = install::library()?;
        // LD_PRELOAD has no way to quote its separators.
        if library.to_string_lossy().contains([' ', ':']) {
            let link = self.path().join(install::LIBRARY);
            std::os::unix::fs::symlink(library, &link)?;
            library = link;
        }
        let inherited = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let joined = |parts: [Option<OsString>; 2]| {
            Vec::from_iter(parts.into_iter().flatten()).join(OsStr::new(":"))
        };
        // The driver's way in serves where a launcher drops LD_PRELOAD, unless a profiler has it.
        if inherited(INJECTION_VARIABLE)
            .is_none_or(|tool| tool.to_string_lossy().contains("cufaultinj"))
        {
            command.env(INJECTION_VARIABLE, &library);
        }
        let preloaded = joined([inherited("LD_PRELOAD"), Some(library.into())]);
        command
            .env("LD_PRELOAD", preloaded)
            .env(FOLDER_VARIABLE, self.path())
            .env_remove(CONFIG_VARIABLE);
        // AddressSanitizer otherwise refuses to start behind any preloaded library.
        let lenient = Some("verify_asan_link_order=0".into());
        command.env("ASAN_OPTIONS", joined([lenient, inherited("ASAN_OPTIONS")]));
        Ok(())
    }

    /// How long it took until a process started CUDA.
    pub fn time_before_cuda(&self) -> Option<Duration> {
        let written = |path| fs::metadata(path).ok()?.modified().ok();
        let joined = written(Part::Process.path(self.path(), 0))?;
        (joined.duration_since(written(self.path().join(JOB_FILE))?)).ok()
    }

    /// Whether NVML has shown a memory limit to any process.
    pub fn has_shown_limit(&self) -> bool {
        self.path().join(LIMIT_SHOWN_FILE).exists()
    }

    /// Those that stand, each as a `T` with only the keys that the caller needs, since there may
    /// be millions.
    pub fn events<T: DeserializeOwned>(&self, number: usize) -> impl Iterator<Item = T> {
        record::lines(self.path(), Part::Events, number)
    }

    pub fn copy_events(&self, to: &mut File) -> io::Result<()> {
        let mut to = io::BufWriter::new(to);
        for event in (self.numbers()).flat_map(|number| self.events::<Box<RawValue>>(number)) {
            writeln!(to, "{event}")?;
        }
        to.flush()
    }

    /// Says so if a record was lost, and gives whether they are whole.
    pub fn check_whole(&self) -> bool {
        self.lost().map(say).is_none()
    }
}
