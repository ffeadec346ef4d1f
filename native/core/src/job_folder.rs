//! Reads what the processes of a job have left in its folder.

use std::fs;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::job::{HIT_FILE, JOB_FILE, Job, NUMBERS_FILE, Part, Process};
use crate::loss;
use crate::observe::{Observed, Seen, file};
use crate::record::Record;

pub struct JobFolder(PathBuf);

impl JobFolder {
    /// Puts a job into an empty folder.
    pub fn create(path: &Path, job: &Job) -> io::Result<JobFolder> {
        fs::write(path.join(JOB_FILE), serde_json::to_vec(job)?)?;
        loss::prepare(path).map(|()| JobFolder(path.to_owned()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The numbers that processes have taken so far.
    pub fn numbers(&self) -> Range<usize> {
        let taken = fs::metadata(self.0.join(NUMBERS_FILE));
        0..taken.map_or(0, |file| file.len() as usize)
    }

    pub fn process(&self, number: usize) -> Option<Process> {
        serde_json::from_slice(&fs::read(Part::Process.path(&self.0, number)).ok()?).ok()
    }

    /// The processes that started CUDA or used the API, with their numbers.
    pub fn processes(&self) -> Vec<(usize, Process)> {
        let read = |number| Some((number, self.process(number)?));
        self.numbers().filter_map(read).collect()
    }

    /// A whole message, if a process could not keep a record. Ask after reading the records.
    pub fn lost(&self) -> Option<String> {
        loss::read(&self.0)
    }

    /// The number of the process that took a job's only injection.
    pub fn hit(&self) -> Option<usize> {
        fs::read_to_string(self.0.join(HIT_FILE)).ok()?.parse().ok()
    }

    /// A process's rules, the injections that stand, and whether it ran its exit handlers.
    pub fn record(&self, number: usize) -> Record {
        Record::read(&self.0, number)
    }

    /// Right however the process ended. Sites with calls or live objects have their stacks.
    pub fn observed(&self, number: usize) -> Observed {
        self.observed_with(number, |site| site.calls > 0 || site.live > 0)
    }

    /// As `observed`, with only the stacks that are wanted: reading them takes most of the time.
    pub fn observed_with(&self, number: usize, wants_stack: impl Fn(&Seen) -> bool) -> Observed {
        let path = file::path(&self.0, number);
        let mut observed = file::read(&path, wants_stack).unwrap_or_else(|error| Observed {
            lost: Some(format!("records were lost: {}: {error}", path.display())),
            ..Observed::default()
        });
        observed.lost = self.lost().or(observed.lost);
        observed
    }
}
