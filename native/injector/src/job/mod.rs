//! The library's side of `cufaultinj run`, `trace`, `sweep`, `replay` and `doctor`.

mod hit;
mod witness;

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cufaultinj_core::catalogue::Library;
use cufaultinj_core::job::SESSION_VARIABLE;
use cufaultinj_core::job::{CONFIG_VARIABLE, FOLDER_VARIABLE, JOB_FILE, Job, Part, Process};
use cufaultinj_core::job::{LIMIT_SHOWN_FILE, NUMBERS_FILE, STDERR_PIPE, early_file, process_name};
use cufaultinj_core::{Engine, Error};
use cufaultinj_guest::{accept_standard_error, without_signals};

/// This process's part in a job.
struct Member {
    job: Job,
    folder: PathBuf,
    pid: u32,
    /// Its number and its name. With none, the folder had no room, and it keeps no records.
    seat: Option<(usize, String)>,
}

static MEMBER: OnceLock<Member> = OnceLock::new();

/// Joins the job that the environment names, if any. True if it supplied the config.
pub fn start(engine: &'static Engine) -> Result<bool, Error> {
    let Some(folder) = std::env::var_os(FOLDER_VARIABLE).map(PathBuf::from) else {
        return Ok(false);
    };
    if let Some(member) = MEMBER.get() {
        // The last attempt could not arm.
        return member.configure(engine).map(|()| true);
    }
    if is_of_session() && !folder.exists() {
        return Ok(true);
    }
    let member = Member::join(&folder, engine).map_err(|error| {
        Error::State(format!(
            "cannot join the job in {}: {error}. If the cufaultinj command that started this \
             process has ended, or ran on another machine, unset {FOLDER_VARIABLE}",
            folder.display()
        ))
    })?;
    MEMBER.get_or_init(|| member).configure(engine)?;
    Ok(true)
}

/// Whether the job is that of a test session.
pub fn is_of_session() -> bool {
    std::env::var_os(SESSION_VARIABLE).is_some()
}

/// Gives a child that was forked before CUDA started a record of its own for what is observed.
pub fn start_with_cuda(engine: &Engine) -> Result<(), Error> {
    let Some(member) = MEMBER.get().filter(|it| it.pid != std::process::id()) else {
        return Ok(());
    };
    let Some(observe) = &member.job.observe else {
        return Ok(());
    };
    seat(&member.folder, engine).map_or(Ok(()), |(number, _)| {
        crate::observe::for_job(observe, &member.folder, number)
    })
}

/// The job that the environment names, if any, without joining it.
pub fn waiting() -> Option<io::Result<Job>> {
    std::env::var_os(FOLDER_VARIABLE).map(|folder| read(folder.as_ref()))
}

fn read(folder: &Path) -> io::Result<Job> {
    Ok(serde_json::from_slice(&fs::read(folder.join(JOB_FILE))?)?)
}

/// Creates an empty file in the job's folder, if there is a job.
fn mark(name: &str) {
    if let Some(folder) = std::env::var_os(FOLDER_VARIABLE) {
        let _whole = crate::thread::NoCancel::begin();
        let path = Path::new(&folder).join(name);
        if let Err(error) = File::create(&path) {
            crate::gaps::report(format!("cannot write {}: {error}", path.display()));
        }
    }
}

/// The memory limit has had an effect, even if no process starts CUDA.
pub fn note_limit_shown() {
    static IS_NOTED: AtomicBool = AtomicBool::new(false);
    if !IS_NOTED.swap(true, Relaxed) {
        mark(LIMIT_SHOWN_FILE);
    }
}

/// This process is about to join at a call of `library`.
pub fn note_early(library: Library) {
    mark(&early_file(library));
}

/// Whether a `delay` must keep its thread busy, as in a sweep's control run.
pub fn has_busy_delays() -> bool {
    MEMBER.get().is_some_and(|member| member.job.busy_delays)
}

pub fn is_joined() -> bool {
    MEMBER.get().is_some()
}

impl Member {
    fn join(folder: &Path, engine: &Engine) -> io::Result<Member> {
        accept_standard_error(&folder.join(STDERR_PIPE));
        let job = read(folder)?;
        engine.report_losses_to(folder);
        let seat = seat(folder, engine);
        if let Some((number, name)) = &seat {
            let early = Library::all().filter(|&it| folder.join(early_file(it)).exists());
            engine.set_process(
                name.clone(),
                early.map(|it| it.table().name.into()).collect(),
            );
            engine.record_events(folder, *number);
        }
        Ok(Member {
            job,
            folder: folder.to_owned(),
            pid: std::process::id(),
            seat,
        })
    }

    /// May be tried again after a failure.
    fn configure(&self, engine: &'static Engine) -> Result<(), Error> {
        let job = &self.job;
        witness::offer(self);
        if job.once {
            engine.set_permit(|_, _| MEMBER.get().is_some_and(hit::claim));
        } else if self
            .seat
            .as_ref()
            .is_some_and(|(_, name)| job.has_forks(name))
        {
            engine.set_permit(|rule, n| {
                let own = MEMBER.get().zip(crate::engine().process());
                own.is_some_and(|(member, process)| member.job.is_due(&process, rule, n))
            });
        }
        let own =
            std::env::var_os(CONFIG_VARIABLE).filter(|path| job.own_configs && !path.is_empty());
        if let Some(path) = job.config.clone().or(own.map(PathBuf::from)) {
            engine.load_config(&path)?;
        }
        let setup = match &self.seat {
            Some((number, name)) => job.setup_of(name, *number),
            None => job.setup.clone(),
        };
        if let Some(seed) = setup.seed {
            engine.set_seed(seed)?;
        }
        for rule in setup.rules {
            engine.set_rule(rule)?;
        }
        let Some((number, _)) = self.seat else {
            return Ok(());
        };
        if let Some(observe) = &job.observe {
            crate::observe::for_job(observe, &self.folder, number)?;
        }
        // Only now: a rule that start-up itself has replaced was never meant to fire.
        engine.record_rules(&self.folder, number);
        Ok(())
    }
}

fn seat(folder: &Path, engine: &Engine) -> Option<(usize, String)> {
    let lose = |e| engine.lose(format_args!("cannot write in {}: {e}", folder.display()));
    without_signals(|| take_seat(folder)).map_err(lose).ok()
}

fn take_seat(folder: &Path) -> io::Result<(usize, String)> {
    let rank = cufaultinj_core::rank::own().map(|(name, rank)| (name.to_owned(), rank.to_string()));
    let value = rank.as_ref().map(|(_, value)| &**value);
    let earlier = take_number(&folder.join(format!("rank{}", value.unwrap_or_default())))?;
    let process = Process {
        pid: std::process::id(),
        name: process_name(value, earlier),
        rank,
    };
    let number = take_number(&folder.join(NUMBERS_FILE))?;
    fs::write(
        Part::Process.path(folder, number),
        serde_json::to_vec(&process)?,
    )?;
    Ok((number, process.name))
}

/// Counts from 0, and gives no two processes the same: appending to a file is one step.
fn take_number(path: &Path) -> io::Result<usize> {
    let mut file = File::options().create(true).append(true).open(path)?;
    file.write_all(b".")?;
    Ok(file.stream_position()? as usize - 1)
}
