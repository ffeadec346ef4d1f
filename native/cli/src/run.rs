//! `cufaultinj run`.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use cufaultinj_core::Setting;
use cufaultinj_core::job::{CONFIG_VARIABLE, Job, Setup};
use cufaultinj_core::record::Summary;
use cufaultinj_core::{Config, Count, RuleSpec};
use serde_json::json;

use crate::failure::refused;
use crate::foreground::{Program, status};
use crate::job::{Folder, NO_CUDA};
use crate::output::{check_recordable, is_stream, say, write_whole};
use crate::text::counted;

const EXAMPLES: &str = r#"Examples:
  cufaultinj run --rule '{"call": "@alloc", "skip": 2, "times": 1}' -- ./train
  cufaultinj run --config faults.json --events faults.jsonl -- mpirun -n 4 ./solver

The status is the program's if that fails, and otherwise 1 if a rule never fired, nothing was
set, a library was out of reach, or a record was lost."#;

/// Run a program with faults, and sum up what was injected
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A config file
    #[arg(long, value_name = "FILE", env = CONFIG_VARIABLE)]
    config: Option<PathBuf>,
    /// A rule; may be repeated
    #[arg(long = "rule", value_name = "JSON")]
    rules: Vec<String>,
    /// The seed for `percent` and `corrupt` [default: the config's, or random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Inject only once, in whichever process gets there first
    #[arg(long)]
    once: bool,
    /// Fail if there were fewer injections, in all processes together
    #[arg(long, value_name = "N")]
    expect_injections: Option<u64>,
    /// Save the events of all processes, for `cufaultinj replay`
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,
    #[command(flatten)]
    program: Program,
}

pub fn main(args: &Args) -> Result<u8> {
    let (job, config) = prepare(args)?;
    let folder = Folder::create(&job)?;
    let ending = args.program.run(&folder)?;

    let (processes, mut summary) = (folder.processes(), Summary::default());
    for (number, _) in &processes {
        summary.add(folder.record(*number));
    }
    summary.expect(&[&config.rules[..], &job.setup.rules].concat());
    let rules = by_name(&summary);
    let injected: u64 = rules.iter().map(|rule| rule.injected).sum();
    for rule in rules.iter().filter(|it| it.injected > 0 || !it.must_fire) {
        let (name, injections) = (&rule.name, counted(rule.injected, "injection"));
        let matches = counted(rule.matched, "match");
        say(format!("rule {name:?}: {injections} in {matches}"));
    }
    // With records missing, these would be guesses.
    let mut failures = Vec::from_iter(folder.lost());
    if failures.is_empty() {
        // Hidden GPUs show only through CUDA.
        let is_felt =
            summary.cuda_started || (folder.has_shown_limit() && config.excluded_gpus.is_empty());
        failures = idleness(&summary, &config, is_felt);
        if let Some(expected) = args.expect_injections.filter(|&n| injected < n) {
            let expected = counted(expected, "injection");
            failures.push(format!("expected at least {expected}, but got {injected}"));
        }
        if !is_felt && injected == 0 {
            say(NO_CUDA);
        }
    }
    failures.iter().for_each(say);
    let (injections, among) = (counted(injected, "injection"), processes.len());
    let among = counted(among, "process");
    say(format!("{injections} in {among}; the program {ending}"));

    if let Some(path) = &args.events {
        write_whole(path, |file| folder.copy_events(file))?;
    }
    args.program.json.write(&json!({
        "ending": ending,
        "processes": processes.len(),
        "injected": injected,
        "rules": Vec::from_iter(rules.iter().map(|rule| json!({
            "name": rule.name,
            "matched": rule.matched,
            "injected": rule.injected,
            "mustFire": rule.must_fire,
        }))),
        "failures": failures,
    }))?;
    Ok(status(ending, failures.is_empty()))
}

/// Each way in which the run would pass only because nothing was injected. With
/// `is_felt`, the program has made a call that a limit applies to.
fn idleness(summary: &Summary, config: &Config, is_felt: bool) -> Vec<String> {
    let mut idle = Vec::from_iter(summary.settings.iter().filter_map(Setting::never_fired));
    let limited =
        summary.limited || config.memory_limit.is_some() || !config.excluded_gpus.is_empty();
    if limited && !is_felt {
        idle.push("the memory limit or the excluded GPUs had no effect".into());
    } else if !limited && summary.settings.is_empty() {
        idle.push("no rule was set, so nothing was injected: give --rule or --config".into());
    }
    idle
}

/// The settings of each name together, in the order they first came.
fn by_name(summary: &Summary) -> Vec<Count> {
    let (mut totals, mut positions) = (Vec::<Count>::new(), HashMap::new());
    for Setting { count, .. } in &summary.settings {
        let position = *positions.entry(&count.name).or_insert(totals.len());
        match totals.get_mut(position) {
            Some(total) => {
                total.matched += count.matched;
                total.injected += count.injected;
                total.must_fire |= count.must_fire;
            }
            None => totals.push(count.clone()),
        }
    }
    totals
}

/// Checks every input before the program starts. Gives the job, and the config that it names.
fn prepare(args: &Args) -> Result<(Job, Config)> {
    args.events.as_deref().map(check_recordable).transpose()?;
    let mut file = Config::default();
    let mut job = Job {
        setup: Setup {
            rules: Vec::new(),
            seed: args.seed,
        },
        // A finding's command must repeat the sweep's run, which had no config.
        own_configs: !args.once,
        once: args.once,
        ..Job::default()
    };
    if let Some(path) = &args.config {
        if is_stream(path) {
            let why = "--config must be a file, not a pipe: each process reads it again";
            return Err(refused(why).into());
        }
        file = Config::read(path).map_err(refused)?;
        // Not resolved further: a dynamic config may be replaced by swapping a link.
        job.config = Some(std::path::absolute(path)?);
    }
    let rules: Result<_, _> = args
        .rules
        .iter()
        .map(|text| RuleSpec::parse(text))
        .collect();
    let config = Config {
        rules: rules.map_err(refused)?,
        ..Config::default()
    };
    // Named here, so that a rule has the same name in every process.
    job.setup.rules = config.canonical().map_err(refused)?.rules;
    Ok((job, file))
}
