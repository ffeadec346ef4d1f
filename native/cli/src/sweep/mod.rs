//! `cufaultinj sweep`: makes the runs that the sweep's crate asks for, each in processes of its own.

mod files;
mod input;
mod options;
mod preload;
mod progress;
mod runner;
mod sanitizers;
mod shared;
mod stop;

use std::io::Write;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::Result;
use cufaultinj_sweep::render::terminal;
use cufaultinj_sweep::verdict::Outcome;
use cufaultinj_sweep::{Evidence, Report, Step, Sweep, Trial};

use crate::failure::{FAILED, refused};
use crate::job::NO_CUDA;
use crate::output::{print, say, write_whole};
use files::Files;
pub use options::Args;
use progress::Display;
use runner::Runner;

/// How much work a sweep that is killed outright may lose.
const SAVE_EVERY: Duration = Duration::from_secs(30);

struct Driver<'a> {
    args: &'a Args,
    sweep: Sweep,
    files: Files,
    display: Display,
    /// Whether the state file is this sweep's.
    saved: bool,
    last_save: Instant,
}

pub fn main(args: &Args) -> Result<u8> {
    let options = args.options()?;
    let template = options.template.rule().clone();
    let mut driver = Driver {
        args,
        saved: options.earlier.is_some(),
        sweep: Sweep::new(options),
        files: Files::new(&args.outputs, &args.ignored_files)?,
        display: Display::default(),
        last_save: Instant::now(),
    };
    if let Some(only) = &args.shared().only {
        driver.sweep.only(only.clone());
    }
    let runner = Runner::new(args, &template)?;
    say("finding the places, in two runs without faults");
    let finished = driver.make_runs(&runner);
    driver.display = Display::default();
    if let Some(why) = driver.sweep.refusal() {
        return Err(refused(why).into());
    }
    runner.input.account_for(&mut driver.sweep);
    driver
        .files
        .account_for(&mut driver.sweep, finished.is_ok());
    driver.conclude(&driver.sweep.report(), finished)
}

impl Driver<'_> {
    fn make_runs(&mut self, runner: &Runner) -> Result<()> {
        let (sender, receiver) = mpsc::channel();
        std::thread::scope(|scope| {
            let mut make_all = || loop {
                let (id, evidence) = match self.sweep.step() {
                    Step::Done => return Ok(()),
                    Step::Wait => receiver.recv()?,
                    Step::Run(trial) if trial.alone => (trial.id, self.run_alone(runner, &trial)),
                    Step::Run(trial) => {
                        let sender = sender.clone();
                        scope.spawn(move || drop(sender.send((trial.id, runner.run(&trial)))));
                        continue;
                    }
                };
                let progress = self.sweep.record(id, evidence?);
                progress.into_iter().for_each(|it| self.display.show(it));
                if let Some(note) = runner.sanitizers.note() {
                    self.sweep.note(note);
                }
                if runner.starts_slowly() && self.sweep.report().planned > 0 {
                    self.suggest_preloading(runner);
                }
                if self.last_save.elapsed() > SAVE_EVERY {
                    // A folder that cannot be written must not end a sweep that needs no file.
                    let _ = self.save(&self.sweep.report());
                }
            };
            make_all().inspect_err(|_: &anyhow::Error| runner.stop.now())
        })
    }

    /// Only such a run has files of its own, for the sweep or a check to look at.
    fn run_alone(&mut self, runner: &Runner, trial: &Trial) -> Result<Evidence> {
        let before = self.files.before_run();
        let mut evidence = runner.run(trial)?;
        if !evidence.finished() {
            return Ok(evidence);
        }
        let is_first = trial.observe.rule.is_some();
        match self.files.written(&before, is_first) {
            Ok(parts) => evidence.results.extend(parts),
            Err(error) => evidence.lost = Some(format!("a result was lost: {error:#}")),
        }
        if is_first {
            evidence.inputs.extend(self.files.scripts());
            let no_cuda = evidence
                .processes
                .is_empty()
                .then(|| format!("nothing was injected: {NO_CUDA}"));
            if let Some(why) = no_cuda.or_else(|| self.files.unfit_output(&evidence.results)) {
                self.sweep.give_up(why);
            }
        }
        runner.check(trial, &mut evidence)?;
        Ok(evidence)
    }

    fn suggest_preloading(&mut self, runner: &Runner) {
        let timeout = self.sweep.report().timeout_seconds;
        let advice = preload::advice(&self.args.command, |it| runner.unjudged(it, timeout));
        // What has kept it from running will show in the next run.
        if let Ok(Some(advice)) = advice {
            say(&advice);
            self.sweep.note(advice);
        }
    }

    fn save(&mut self, report: &Report) -> Result<()> {
        self.last_save = Instant::now();
        // Until there are runs, the file may hold an earlier sweep's.
        if !report.runs.is_empty() {
            let json = report.to_json();
            write_whole(&self.args.state_file(), |it| it.write_all(json.as_bytes()))?;
            self.saved = true;
        }
        Ok(())
    }

    fn conclude(&mut self, report: &Report, finished: Result<()>) -> Result<u8> {
        if report.planned == 0 {
            finished?;
            // Reports say so too, lest an old one pass for this sweep's; but saved work is kept.
            if !self.saved {
                self.args.shared().outputs.write(report)?;
            }
            report.doubts.iter().chain(&report.notes).for_each(say);
            print(&format!("INCONCLUSIVE: {}\n", report.headline()))?;
            return Ok(FAILED);
        }
        let written = self.args.shared().outputs.write(report);
        // After a hang-up the terminal is gone, and the work must be saved all the same.
        let printed = print(&terminal::render(report));
        let file = self.args.state_file();
        if !report.complete {
            self.save(report)?;
            say(format!(
                "what is done is in {}; add --resume to go on",
                file.display()
            ));
        } else if self.saved && self.args.json_file().is_none() {
            std::fs::remove_file(file)?;
        }
        finished?;
        written?;
        printed?;
        Ok(if report.outcome == Outcome::Passed {
            0
        } else {
            FAILED
        })
    }
}
