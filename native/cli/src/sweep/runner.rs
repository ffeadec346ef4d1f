//! Makes a sweep's runs, each under a supervisor.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use anyhow::{Context, Result};
use cufaultinj_core::catalogue::{Api, FnId, Group};
use cufaultinj_core::job::{Job, Setup};
use cufaultinj_core::observe::Observe;
use cufaultinj_core::{Fault, RuleSpec};
use cufaultinj_sweep::content::{Content, Part, Source};
use cufaultinj_sweep::evidence::{Process, SEED};
use cufaultinj_sweep::{Evidence, Trial};

use super::input::{Input, fed};
use super::options::Args;
use super::preload::{self, Server};
use super::stop::Stop;
use super::{files, sanitizers};
use crate::ending::Ending;
use crate::job::Folder;
use crate::supervise::{self, Outcome};

pub struct Runner<'a> {
    args: &'a Args,
    pub input: Input,
    /// The template, if it names a runtime call that makes objects. The runtime takes another path
    /// to the driver while it is watched, so then every run must watch it, or leaks change places.
    watched: Option<RuleSpec>,
    pub stop: Stop,
    pub sanitizers: sanitizers::Reader,
    server: Option<Server>,
    starts_slowly: AtomicBool,
    /// A process outlives even a clean run's command and its time, so there is no use in waiting.
    never_ends: AtomicBool,
}

impl<'a> Runner<'a> {
    pub fn new(args: &'a Args, template: &RuleSpec) -> Result<Runner<'a>> {
        let stop = Stop::on_signals()?;
        let input = Input::open().context("cannot keep standard input for the runs; set TMPDIR")?;
        let start = || Server::start(args, input.for_run()?, &stop);
        let server = (!args.preload.is_empty()).then(start).transpose()?;
        let makes_objects = |id: FnId| {
            let group = id.info().group;
            id.api() == Api::Runtime
                && matches!(group, Some(Group::Alloc | Group::HostAlloc | Group::Create))
        };
        let calls = template.check().unwrap_or_default();
        Ok(Runner {
            args,
            watched: calls.iter().any(makes_objects).then(|| template.clone()),
            input,
            stop,
            sanitizers: sanitizers::Reader::default(),
            server,
            starts_slowly: AtomicBool::new(false),
            never_ends: AtomicBool::new(false),
        })
    }

    /// Gives the outcome and the program's standard output. The program is forked if there is a
    /// `server`.
    fn wait(
        &self,
        mut supervisor: Command,
        program: &[OsString],
        input: OwnedFd,
        server: Option<(&Server, &Folder)>,
    ) -> Result<(Outcome, io::Result<Content>)> {
        self.stop.check()?;
        let ((stdout, to_stdout), (mut stderr, to_stderr)) = (io::pipe()?, io::pipe()?);
        let streams = [input, to_stdout.into(), to_stderr.into()];
        let child = match server {
            Some((server, folder)) => {
                supervisor.arg("--").arg(&program[0]);
                (server.fork(folder, &supervisor, streams, &self.stop)).map(|()| None)
            }
            None => Ok(Some(self.stop.spawn(supervisor, program, streams)?)),
        };
        let stdout = Content::keep(stdout);
        let mut said = Vec::new();
        let read = stderr.read_to_end(&mut said);
        let ended = child.and_then(|it| Ok(it.map(|mut it| it.wait()).transpose()?));
        // What ended during an interruption may have ended because of it.
        self.stop.check()?;
        server.map_or(Ok(()), |(server, _)| server.check(&said))?;
        ended?;
        read?;
        Ok((Outcome::read(&said)?, stdout))
    }

    /// The standard output of a command that gets no faults.
    pub fn unjudged(&self, program: &[OsString], timeout: f64) -> Result<(Outcome, Content)> {
        let folder = Folder::create(&Job::default())?;
        let mut supervisor = supervise::command(&folder, Some(timeout));
        folder.attach(&mut supervisor)?;
        let (outcome, stdout) = self.wait(supervisor, program, self.input.for_run()?, None)?;
        Ok((outcome, stdout?))
    }

    /// Whether most of a first run has passed before it started CUDA, since this was last asked.
    pub fn starts_slowly(&self) -> bool {
        self.starts_slowly.swap(false, SeqCst)
    }

    pub fn run(&self, trial: &Trial) -> Result<Evidence> {
        let job = Job {
            setup: Setup {
                rules: trial.rule.iter().cloned().collect(),
                seed: Some(SEED),
            },
            observe: Some(Observe {
                rule: trial.observe.rule.clone().or_else(|| self.watched.clone()),
                ..trial.observe.clone()
            }),
            once: true,
            witnessed: true,
            busy_delays: trial.is_control,
            ..Job::default()
        };
        let folder = match &self.server {
            Some(server) => server.folder_for(&job),
            None => Folder::create(&job),
        }?;
        let mut supervisor = supervise::command(&folder, trial.timeout);
        folder.attach(&mut supervisor)?;
        sanitizers::set_options(&mut supervisor, folder.path());
        supervisor.args(trial.observe.rule.is_some().then_some("--inputs"));
        supervisor.args((!self.never_ends.load(SeqCst)).then_some("--linger"));
        let (input, server) = (
            self.input.for_run()?,
            self.server.as_ref().zip(Some(&folder)),
        );
        let (outcome, stdout) = self.wait(supervisor, &self.args.command, input, server)?;
        (self.never_ends).fetch_or(trial.rule.is_none() && outcome.cut_short.is_some(), SeqCst);

        let (processes, injected) = processes(&folder, &outcome);
        if trial.observe.rule.is_some() && server.is_none() {
            // What a launcher imports is of no use to its children.
            let before = folder
                .time_before_cuda()
                .filter(|_| processes.iter().any(|it| it.root));
            let is_slow =
                before.is_some_and(|it| preload::is_most(it.as_secs_f64(), outcome.seconds));
            self.starts_slowly.store(is_slow, SeqCst);
        }
        let is_killed = trial
            .rule
            .as_ref()
            .is_some_and(|it| it.fault == Fault::Kill);
        let unseen = unseen_ending(&processes, &outcome, is_killed);
        let unsaved =
            |error| format!("standard output was lost: {error}. Set TMPDIR to a folder with room");
        let part = |content| Part {
            name: "standard output".into(),
            source: Source::Output,
            content,
        };
        let arguments = self.args.command.iter().filter_map(|word| word.to_str());
        let inputs = outcome.inputs.iter().map(String::as_str).chain(arguments);
        let mut run = Evidence {
            ending: outcome.ending,
            seconds: outcome.seconds,
            processes,
            injected,
            lost: stdout
                .as_ref()
                .err()
                .map(unsaved)
                .or(folder.lost())
                .or(unseen),
            results: stdout.into_iter().map(part).collect(),
            inputs: inputs
                .filter(|_| trial.observe.rule.is_some())
                .filter_map(files::mark)
                .collect(),
            output: outcome.output,
            sanitizer: outcome.sanitizer,
            cut_short: outcome.cut_short,
            ..Evidence::default()
        };
        let servers_folder = server.map(|(server, _)| server.folder().path());
        (self.sanitizers).add(
            &mut run,
            trial.rule.is_none(),
            folder.path(),
            servers_folder,
        );
        Ok(run)
    }

    /// Asks `--check`, if there is one. What a failing check printed joins the output.
    pub fn check(&self, trial: &Trial, run: &mut Evidence) -> Result<()> {
        let stdout = run
            .results
            .iter()
            .find(|part| part.source == Source::Output);
        let (Some(check), Some(stdout)) = (&self.args.check, stdout) else {
            return Ok(());
        };
        let (mut stdout, folder) = (stdout.content.open()?, Folder::create(&Job::default())?);
        let input = fed(move |mut check| io::copy(&mut stdout, &mut check).map(drop))?;
        let supervisor = supervise::command(&folder, trial.timeout);
        let shell = ["sh".into(), "-c".into(), check.clone()];
        let (checked, _) = self.wait(supervisor, &shell, input, None)?;
        run.seconds += checked.seconds;
        run.check = Some(match checked.ending {
            Some(Ending::SUCCESS) => Ok(()),
            ending => {
                run.output = format!("{}\n{}", run.output, checked.output)
                    .trim_matches('\n')
                    .to_owned();
                Err(ending.map_or("ran past the time limit".into(), |it| it.to_string()))
            }
        });
        Ok(())
    }
}

/// Says so if a process could not be traced, and may have crashed. `is_killed`: the fault is `kill`.
fn unseen_ending(processes: &[Process], outcome: &Outcome, is_killed: bool) -> Option<String> {
    let is_known = |pid: &u32| {
        let is_explained = |it: &Process| it.root || it.ending.is_some() || (it.hit && is_killed);
        processes
            .iter()
            .any(|it| it.pid == *pid && is_explained(it))
    };
    (!outcome.untraced.iter().all(is_known)).then(|| {
        "a process that used CUDA ended without running its exit handlers, and may have crashed. \
         The sweep could not trace it: allow ptrace, as with Docker's --cap-add=SYS_PTRACE, or \
         sweep that program itself, with no script or debugger around it"
            .into()
    })
}

/// The processes that used CUDA, and how many injections stand.
fn processes(folder: &Folder, outcome: &Outcome) -> (Vec<Process>, u64) {
    let (hit, mut endings) = (folder.hit(), outcome.endings.clone());
    let (mut processes, mut injected) = (Vec::new(), 0);
    for (number, process) in folder.processes() {
        let (is_hit, is_untraced) = (hit == Some(number), outcome.untraced.contains(&process.pid));
        let record = (is_hit || is_untraced).then(|| folder.record(number));
        injected += record.as_ref().map_or(0, |record| record.injected());
        let root = process.pid == outcome.pid;
        // Where tracing is forbidden, go by the status that shells and launchers make of a signal.
        // A process that has run its exit handlers is taken to have exited as the command did.
        let inferred = match (outcome.ending, &record) {
            (Some(Ending::Status(status @ 129..=192)), Some(record))
                if is_hit && !record.exited =>
            {
                Some(Ending::Signal(status - 128))
            }
            (Some(status @ Ending::Status(_)), Some(record)) if is_untraced && record.exited => {
                Some(status)
            }
            _ => None,
        };
        let witnessed = endings.remove(&process.pid);
        processes.push(Process {
            pid: process.pid,
            rank: process.rank,
            ending: if root {
                outcome.ending
            } else {
                witnessed.or(inferred)
            },
            hit: is_hit,
            root,
            observed: folder.observed(number),
            ..Process::default()
        });
    }
    // Children that were forked once CUDA had started, and got the fault.
    processes.extend(endings.into_iter().map(|(pid, ending)| Process {
        pid,
        ending: Some(ending),
        ..Process::default()
    }));
    (processes, injected)
}
