//! Starts a sweep's runs, each under a supervisor, and stops them all on Ctrl-C.

use std::ffi::OsString;
use std::io::PipeReader;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use anyhow::{Context, Result};
use cufaultinj_core::job::{Job, Setup};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::model::{Comparison, Run, Target, Verdict};
use super::options::{Args, RULE_NAME};
use super::verdict::{self, Hit};
use crate::ending::Ending;
use crate::failure::Failure;
use crate::job::Folder;
use crate::supervise::{Digest, Outcome};

/// Fixed, so that `corrupt` flips the same bits in a finding's own command.
pub const SEED: u64 = 1;
const STDOUT_FILE: &str = "stdout";

pub struct Runner<'a> {
    pub args: &'a Args,
    pub timeout: Option<f64>,
    pub comparison: Comparison,
    pub clean_stdout: Digest,
    /// Every supervisor's standard input. A signal writes to the other end, and our death closes it.
    stop: PipeReader,
    signal: Arc<AtomicUsize>,
}

impl<'a> Runner<'a> {
    pub fn new(args: &'a Args) -> Result<Runner<'a>> {
        let (stop, writer) = std::io::pipe()?;
        let signal = Arc::default();
        for number in [SIGINT, SIGTERM, SIGHUP] {
            if number == SIGHUP && is_ignored(SIGHUP) {
                continue;
            }
            signal_hook::flag::register_usize(number, Arc::clone(&signal), number as usize)?;
            signal_hook::low_level::pipe::register(number, writer.try_clone()?)?;
        }
        Ok(Runner {
            args,
            timeout: args.timeout,
            comparison: Comparison::Output,
            clean_stdout: Digest::default(),
            stop,
            signal,
        })
    }

    fn check_interruption(&self) -> Result<(), Failure> {
        match self.signal.load(SeqCst) as u8 {
            0 => Ok(()),
            signal => Err(Failure {
                status: Ending::Signal(signal).shell_status(),
                message: "interrupted".into(),
            }),
        }
    }

    fn supervisor(&self, folder: &Folder) -> Result<Command> {
        let mut command = crate::install::myself();
        command.args(["supervise", "--folder"]).arg(folder.path());
        command.args(self.timeout.map(|seconds| format!("--timeout={seconds}")));
        command.stdin(self.stop.try_clone()?);
        command.stderr(Stdio::inherit());
        Ok(command)
    }

    fn wait(&self, mut supervisor: Command, program: &[OsString]) -> Result<Outcome> {
        self.check_interruption()?;
        let printed = supervisor.arg("--").args(program).output();
        // What ended during an interruption may have ended because of it.
        self.check_interruption()?;
        let outcome: Result<Outcome, Failure> =
            serde_json::from_slice(&printed?.stdout).context("a run's supervisor failed")?;
        Ok(outcome?)
    }

    pub fn execute(&self, job: &Job) -> Result<(Outcome, Folder)> {
        let folder = Folder::create(job)?;
        let mut supervisor = self.supervisor(&folder)?;
        folder.attach(&mut supervisor)?;
        if self.args.check.is_some() {
            let saved = folder.path().join(STDOUT_FILE);
            supervisor.arg("--save-stdout").arg(saved);
        }
        Ok((self.wait(supervisor, &self.args.command)?, folder))
    }

    /// The verdict on a run that exited with 0. What a failing check printed joins the output.
    pub fn judge_result(&self, outcome: &mut Outcome, run: &Folder) -> Result<(Verdict, String)> {
        let Some(check) = &self.args.check else {
            let (clean, got) = (self.clean_stdout, outcome.stdout);
            return Ok(verdict::by_output(self.comparison, clean, got));
        };
        let folder = Folder::create(&Job::default())?;
        let mut supervisor = self.supervisor(&folder)?;
        supervisor.arg("--stdin").arg(run.path().join(STDOUT_FILE));
        let checked = self.wait(supervisor, &["sh".into(), "-c".into(), check.clone()])?;
        let how = match checked.ending {
            Some(Ending::SUCCESS) => {
                return Ok((Verdict::Recovered, "status 0, and the check passed".into()));
            }
            Some(ending) => ending.to_string(),
            None => "ran past the time limit".into(),
        };
        let both = format!("{}\n{}", outcome.output, checked.output);
        outcome.output = both.trim_matches('\n').to_owned();
        Ok((Verdict::Wrong, format!("status 0, but the check {how}")))
    }

    /// Injects one fault and judges the run.
    pub fn try_target(&self, target: &Target, alone: bool) -> Result<Run> {
        let (mut outcome, folder) = self.execute(&Job {
            setup: Setup {
                rules: vec![serde_json::from_value(target.rule.clone())?],
                seed: Some(SEED),
            },
            once: true,
            witnessed: true,
            ..Job::default()
        })?;
        // The library takes back an exception that had no effect.
        let injected = |&number: &usize| {
            let counts = folder.counts(number).unwrap_or_default();
            !(counts.iter()).any(|count| count.name == RULE_NAME && count.injected == 0)
        };
        let hit = folder.hit().filter(injected).map(|number| Hit {
            is_rank: (folder.processes().iter()).any(|(n, p)| *n == number && p.rank.is_some()),
            exited: folder.counts(number).is_some(),
            killed: target.fault == "kill",
        });
        let (verdict, reason) = match verdict::by_ending(&outcome, hit) {
            Some(judged) => judged,
            None => self.judge_result(&mut outcome, &folder)?,
        };
        // Neighbours can take a run's memory or time, or write the files that a check reads.
        let doubtful = match verdict {
            Verdict::Reported => false,
            Verdict::Recovered => self.args.check.is_some(),
            Verdict::Unreached => outcome.ending != Some(Ending::SUCCESS),
            Verdict::Wrong | Verdict::Crashed | Verdict::Hung => true,
        };
        Ok(Run {
            verdict,
            reason,
            target: target.clone(),
            ending: outcome.ending,
            seconds: outcome.seconds,
            output: outcome.output,
            provisional: doubtful && !alone,
            known: false,
        })
    }
}

/// As SIGHUP is under `nohup`.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: this only reads the signal's action, into a struct for which zeros are valid.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
