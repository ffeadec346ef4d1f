//! Reaches the processes that a test starts.
//!
//! They join a job as they start CUDA, as they would under the command line. The job's folder lasts
//! for the whole session, since a process may outlive its test. Only while a test's body runs does
//! the job have anything to observe or to inject.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use cufaultinj_core::Error;
use cufaultinj_core::engine::lock;
use cufaultinj_core::job::{FOLDER_VARIABLE, HIT_FILE, INJECTION_VARIABLE, JOB_FILE};
use cufaultinj_core::job::{Job, Part, SESSION_VARIABLE, Setup};
use cufaultinj_core::job_folder::JobFolder;
use cufaultinj_core::observe::{Observe, file};
use cufaultinj_guest::witness::Witness;
use cufaultinj_sweep::evidence::{Process, SEED};
use cufaultinj_sweep::{Evidence, Trial};
use nix::poll::{PollFd, PollFlags, poll};

const FOLDER: &str = "job";
/// The job for the next body, and the one for the time between two bodies.
const ARMED: &str = "armed.json";
const IDLE: &str = "idle.json";
const UNTRACED: &str = "a process that the test has started could not be traced, so a crash of it \
    would not be seen. Allow ptrace, as with Docker's --cap-add=SYS_PTRACE";

pub struct Started {
    folder: JobFolder,
    /// The processes with lower numbers have been read.
    next: usize,
    witness: Option<Arc<Mutex<Witness>>>,
}

fn failed(error: io::Error) -> Error {
    Error::State(format!(
        "cannot reach the processes that a test starts: {error}. Set TMPDIR to a folder with room"
    ))
}

fn idle() -> Job {
    Job {
        own_configs: true,
        ..Job::default()
    }
}

/// Comes as the body starts, in the process that runs it. True if there is a job for that body.
pub fn arm(parent: &Path) -> bool {
    let folder = parent.join(FOLDER);
    fs::rename(folder.join(ARMED), folder.join(JOB_FILE)).is_ok()
}

/// Comes as the body ends.
pub fn disarm(parent: &Path) -> Result<(), Error> {
    let folder = parent.join(FOLDER);
    let _ = fs::remove_file(folder.join(ARMED));
    let copied = fs::copy(folder.join(IDLE), folder.join(ARMED));
    (copied.and_then(|_| fs::rename(folder.join(ARMED), folder.join(JOB_FILE)))).map_err(failed)
}

impl Started {
    /// `parent` is the folder of the children that make the runs.
    pub fn create(parent: &Path) -> Result<Started, Error> {
        let path = parent.join(FOLDER);
        let create = || {
            fs::create_dir(&path)?;
            fs::write(path.join(IDLE), serde_json::to_vec(&idle())?)?;
            JobFolder::create(&path, &idle())
        };
        Ok(Started {
            folder: create().map_err(failed)?,
            next: 0,
            witness: None,
        })
    }

    pub fn parent(&self) -> &Path {
        self.folder.path().parent().unwrap_or(self.folder.path())
    }

    /// The variables that make a process join. There are none under another job or another tool.
    pub fn environment(&self) -> BTreeMap<&'static str, PathBuf> {
        let has_tool = std::env::var(INJECTION_VARIABLE)
            .is_ok_and(|tool| !tool.is_empty() && !tool.contains("cufaultinj"));
        if has_tool || std::env::var_os(FOLDER_VARIABLE).is_some() {
            return BTreeMap::new();
        }
        BTreeMap::from([
            (INJECTION_VARIABLE, crate::loader::this_library().1),
            (FOLDER_VARIABLE, self.folder.path().into()),
            (SESSION_VARIABLE, "1".into()),
        ])
    }

    fn prepare(&mut self, job: &Job) -> io::Result<()> {
        self.next = self.folder.numbers().end;
        let _ = fs::remove_file(self.folder.path().join(HIT_FILE));
        fs::write(self.folder.path().join(ARMED), serde_json::to_vec(job)?)
    }

    /// For a test's ordinary run, whose body starts now.
    pub fn watch(&mut self, observe: Observe) -> Result<(), Error> {
        let observe = Some(observe);
        self.prepare(&Job { observe, ..idle() }).map_err(failed)?;
        arm(self.parent());
        Ok(())
    }

    /// For a run of a sweep, whose process [arms](arm) the job.
    pub fn expect(&mut self, trial: &Trial) -> Result<(), Error> {
        let job = Job {
            setup: Setup {
                rules: trial.rule.iter().cloned().collect(),
                seed: Some(SEED),
            },
            observe: Some(trial.observe.clone()),
            once: true,
            witnessed: true,
            ..Job::default()
        };
        if self.witness.is_none() {
            let witness = Witness::listen(self.folder.path(), false).map_err(failed)?;
            let witness = Arc::downgrade(self.witness.insert(Arc::new(witness.into())));
            crate::thread::spawn("cufaultinj-trace", move || trace(&witness)).map_err(failed)?;
        }
        self.prepare(&job).map_err(failed)
    }

    /// Adds the processes that have started CUDA during the body. True if one has set a rule.
    pub fn add_to(&mut self, run: &mut Evidence) -> Result<bool, Error> {
        disarm(self.parent())?;
        let (folder, mut has_rules) = (&self.folder, false);
        let mut witnessed = (self.witness.as_ref()).map(|it| lock(it));
        for number in self.next..folder.numbers().end {
            let sites = file::path(folder.path(), number);
            // A process that has joined between two bodies observes nothing.
            let Some(process) = folder.process(number).filter(|_| sites.exists()) else {
                continue;
            };
            let (hit, record) = (folder.hit() == Some(number), folder.record(number));
            run.injected += if hit { record.injected() } else { 0 };
            has_rules |= !record.settings.is_empty() || record.limited;
            let mut traced = witnessed.iter().flat_map(|it| &it.processes);
            let traced = traced.rfind(|it| it.pid == process.pid);
            if hit && !record.exited && traced.is_some_and(|it| !it.is_traced) {
                run.lost = Some(UNTRACED.into());
            }
            run.processes.push(Process {
                pid: process.pid,
                rank: process.rank,
                ending: traced.and_then(|it| it.status).map(Into::into),
                hit,
                observed: folder.observed(number),
                ..Process::default()
            });
            // One that lives on, as a pool's worker does, still writes to its files.
            if !Path::new(&format!("/proc/{}", process.pid)).exists() {
                let parts = [Part::Process, Part::Events].map(|it| it.path(folder.path(), number));
                (parts.iter().chain([&sites])).for_each(|it| drop(fs::remove_file(it)));
            }
        }
        if let Some(witness) = &mut witnessed {
            witness.forget_ended();
        }
        self.next = folder.numbers().end;
        Ok(has_rules)
    }
}

/// Only the thread that has begun to trace a process can learn of its end.
fn trace(witness: &Weak<Mutex<Witness>>) {
    let Some(Ok(pipe)) = witness.upgrade().map(|it| lock(&it).pipe.try_clone()) else {
        return;
    };
    let mut wait = 0_u8;
    loop {
        let has_offer = poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], wait) == Ok(1);
        let Some(witness) = witness.upgrade() else {
            return;
        };
        let mut witness = lock(&witness);
        if has_offer && let Err(error) = witness.answer() {
            log::error!("{}", failed(error));
        }
        wait = if witness.collect() { 1 } else { 200 };
    }
}
