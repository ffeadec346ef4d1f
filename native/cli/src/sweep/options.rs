//! A sweep's command line.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use cufaultinj_core::catalogue::Group;
use cufaultinj_core::{Fault, RuleSpec};
use cufaultinj_sweep::compare::{Setting, Tolerance};
use cufaultinj_sweep::evidence::SEED;
use cufaultinj_sweep::session::Shared;
use cufaultinj_sweep::{Host, Options, Report, Reproduce, Template};
use regex::Regex;
use serde_json::{Value, json};

use super::shared::SharedArgs;
use crate::failure::refused;
use crate::output::check_writable;
use crate::text::command_line;

/// Keeps an unfinished sweep that has no `--json`.
const STATE_FILE: &str = "cufaultinj-sweep.json";

const FAULTS: [&str; 11] = [
    "error",
    "sticky",
    "corrupt",
    "short",
    "delay",
    "stall",
    "kill",
    "trap",
    "assert",
    "illegalAddress",
    "misalignedAddress",
];

const HOW_TO_CHECK: &str = "Give the program a seed, name its result with --output FILE, or judge \
    it with --check CMD; --check true suits a program that checks itself";

const EXAMPLES: &str = r#"Examples:
  cufaultinj sweep -- ./train
  cufaultinj sweep --jobs 8 --calls @alloc --html sweep.html -- python train.py
  cufaultinj sweep --preload torch,torchvision -- python train.py
  cufaultinj sweep --rule '{"call": "@alloc", "minBytes": "1MiB"}' --output model.bin -- ./train
  cufaultinj sweep --baseline known.json --check true --junit sweep.xml -- ./unit-tests

By default it fails every group of CUDA's and cuFile's, the pools, and the calls that make a context
or load a module. The status is 0 if the sweep passes, and 1 if it has new findings or is inconclusive."#;

/// Fail each place where a program calls CUDA, one run each, and judge each run
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    shared: SharedArgs,
    /// What to inject; places where it cannot apply are left out
    #[arg(long, default_value = "error", value_parser = FAULTS)]
    fault: String,
    /// The error to return [default: each function's most plausible one]
    #[arg(long)]
    code: Option<String>,
    /// How long a delay or a stall lasts
    #[arg(long, default_value_t = 1000, value_name = "N")]
    millis: u64,
    /// A rule without triggers, which gives the calls, the fault and any filters
    #[arg(long, value_name = "JSON", conflicts_with_all = ["calls", "fault", "code", "millis"])]
    rule: Option<String>,
    /// How many runs to make at once
    #[arg(long, short, default_value = "1", value_name = "N")]
    jobs: NonZeroUsize,
    /// Import these Python modules once, and fork each run after that; may be repeated
    #[arg(long, value_name = "MODULE", value_delimiter = ',', value_parser = module)]
    pub preload: Vec<String>,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "CMD")]
    pub command: Vec<OsString>,
    /// Take this file for a result, which may be binary or lie elsewhere; may be repeated
    #[arg(long = "output", value_name = "FILE", help_heading = "Results")]
    pub outputs: Vec<PathBuf>,
    /// Leave out the lines that this matches; may be repeated
    #[arg(long, value_name = "REGEX", help_heading = "Results")]
    ignore: Vec<Regex>,
    /// Leave out the files whose path matches; may be repeated
    #[arg(long = "ignore-file", value_name = "GLOB", help_heading = "Results")]
    pub ignored_files: Vec<String>,
    /// Let the objects stay that this function has made; may be repeated
    #[arg(
        long = "ignore-leak",
        value_name = "FUNCTION",
        help_heading = "Results"
    )]
    ignored_leaks: Vec<String>,
    /// How far numbers that are not whole may differ, relatively
    #[arg(long, value_name = "X", value_parser = rtol, help_heading = "Results")]
    #[arg(default_value_t = Tolerance::default().rtol)]
    rtol: f64,
    /// Judge runs that exit with 0 by this shell command, which reads their standard output
    #[arg(long, value_name = "CMD", help_heading = "Results")]
    pub check: Option<OsString>,
}

fn module(text: &str) -> Result<String, &'static str> {
    let is_word = |it: &str| !it.is_empty() && it.chars().all(|c| c.is_alphanumeric() || c == '_');
    let name = text.split('.').all(is_word).then(|| text.to_owned());
    name.ok_or("give a module's name as `import` takes it, such as torch")
}

fn rtol(text: &str) -> Result<f64, &'static str> {
    let rtol = text.parse().ok().filter(|rtol| (0.0..1.0).contains(rtol));
    rtol.ok_or("give a number from 0 to under 1, such as 1e-3")
}

/// This program by name if the user's PATH has it, and otherwise by a path that works from anywhere.
fn own_name() -> Result<OsString> {
    Ok(match std::env::args_os().next() {
        Some(name) if name == "cufaultinj" => name,
        _ => std::env::current_exe()?.into(),
    })
}

/// The command of this sweep with more options, to start it afresh.
fn rerun(program: &OsString, settings: &[Setting]) -> String {
    let mut words = Vec::from_iter(std::env::args_os());
    let command = words.split_off(
        words
            .iter()
            .position(|it| it == "--")
            .unwrap_or(words.len()),
    );
    words[0].clone_from(program);
    words.retain(|word| word != "--resume");
    for setting in settings {
        let (option, value) = match setting {
            Setting::Ignore(pattern) => ("--ignore", pattern.clone()),
            Setting::IgnoreFile(name) if name.starts_with('-') => {
                ("--ignore-file", format!("./{name}"))
            }
            Setting::IgnoreFile(name) => ("--ignore-file", name.clone()),
            Setting::IgnoreLeak(function) => ("--ignore-leak", function.clone()),
            Setting::Timeout(seconds) => ("--timeout", seconds.to_string()),
            Setting::TrustStatus => ("--check", "true".into()),
        };
        words.extend([option.into(), value.into()]);
    }
    command_line(words.into_iter().chain(command))
}

fn read(path: &Path) -> Result<Report> {
    Ok(Report::load(path).map_err(refused)?)
}

impl Args {
    pub fn shared(&self) -> &Shared {
        &self.shared.0
    }

    /// Refuses, before anything runs, what cannot work.
    pub fn options(&self) -> Result<Options> {
        let shared = self.shared();
        let template = Template::new(self.template()?).map_err(refused)?;
        (shared.outputs.paths()).try_for_each(|path| check_writable(path))?;
        let state = self.state_file();
        let real = state.canonicalize().ok();
        if (shared.baseline.as_ref())
            .is_some_and(|it| real.is_some() && it.canonicalize().ok() == real)
        {
            let why = "this sweep would overwrite its baseline; give --json another file";
            return Err(refused(why).into());
        }
        let earlier = (shared.resume && state.exists()).then(|| read(&state));
        let earlier = earlier
            .transpose()?
            .filter(|report| !report.runs.is_empty());
        if shared.resume && earlier.is_none() {
            crate::output::say(format!("nothing to resume in {}", state.display()));
        }
        let program = own_name()?;
        Ok(Options {
            reproduce: self.reproduce(template.rule().fault)?,
            template,
            host: Host::Processes {
                jobs: self.jobs.get(),
            },
            every_call: shared.every_call,
            timeout: shared.timeout,
            max_exceptions: (shared.max_exceptions).map_or(Options::MAX_EXCEPTIONS, usize::from),
            tolerance: Tolerance {
                rtol: self.rtol,
                ignore: self.ignore.clone(),
                ignored_leaks: self.ignored_leaks.clone(),
            },
            expect: shared.expect.clone(),
            allow: shared.allow.clone(),
            baseline: (shared.baseline.as_deref().map(read).transpose()?).map(Arc::new),
            deadline: shared.budget.map(|budget| Instant::now() + budget),
            earlier,
            command: command_line(&self.command),
            directory: std::env::current_dir()?.to_string_lossy().into_owned(),
            settings: format!("{:?}", (&self.check, &self.outputs, &self.ignored_files)),
            rerun: Some(Box::new(move |settings| rerun(&program, settings))),
            how_to_check: HOW_TO_CHECK,
        })
    }

    fn template(&self) -> Result<RuleSpec> {
        let shared = self.shared();
        if let Some(rule) = (self.rule.clone()).or(shared.rule.as_ref().map(Value::to_string)) {
            return Ok(RuleSpec::parse(&rule).map_err(refused)?);
        }
        let mut calls = shared.calls.clone();
        if calls.is_empty() {
            calls.extend(Group::USUAL.map(|group| group.name().to_owned()));
            if self.fault == "error" && self.code.is_none() {
                calls.extend(Template::start_up_calls().map(String::from));
            }
        }
        crate::calls::select(&calls)?;
        let on = |calls: &[String]| {
            let mut rule = json!({"call": calls, "fault": self.fault});
            if matches!(self.fault.as_str(), "delay" | "stall") {
                rule["millis"] = self.millis.into();
            }
            if let Some(code) = &self.code {
                rule["code"] = code.parse::<i64>().map_or(json!(code), Value::from);
            }
            RuleSpec::parse(&rule.to_string())
        };
        let mut fitting = Vec::new();
        for call in &calls {
            match on(std::slice::from_ref(call)) {
                Ok(_) => fitting.push(call.clone()),
                Err(_) if shared.calls.is_empty() => {}
                Err(why) if self.code.is_some() => {
                    return Err(refused(format!("this --code does not fit {call}: {why}")).into());
                }
                Err(why) => crate::output::say(format!("{call} is left out: {why}")),
            }
        }
        let rule = on(if fitting.is_empty() { &calls } else { &fitting });
        Ok(rule.map_err(|why| refused(format!("this fault fits none of the calls: {why}")))?)
    }

    fn reproduce(&self, fault: Fault) -> Result<Reproduce> {
        let mut before = vec![own_name()?];
        before.extend(["run".into(), "--once".into()]);
        before.extend((fault == Fault::Corrupt).then(|| format!("--seed={SEED}").into()));
        let (before, command) = (command_line(before), command_line(&self.command));
        Ok(Box::new(move |rule| {
            format!(
                "{before} --rule {} -- {command}",
                command_line([rule.to_string()])
            )
        }))
    }

    /// The report that doubles as the record of an unfinished sweep, if there is one.
    pub fn json_file(&self) -> Option<&PathBuf> {
        (self.shared().outputs.json.as_ref()).filter(|path| !crate::output::is_stream(path))
    }

    pub fn state_file(&self) -> PathBuf {
        self.json_file().cloned().unwrap_or(STATE_FILE.into())
    }
}
