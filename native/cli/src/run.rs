//! `cufaultinj run`.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use cufaultinj_core::job::{CONFIG_VARIABLE, Job, Setup};
use cufaultinj_core::{Config, RuleSpec};
use serde::Serialize;
use serde_json::json;

use crate::failure::refused;
use crate::foreground::{Program, status};
use crate::job::{Folder, NO_CUDA};
use crate::output::{check_writable, is_stream, say, write_whole};
use crate::text::counted;

const EXAMPLES: &str = r#"Examples:
  cufaultinj run --rule '{"call": "@alloc", "skip": 2, "times": 1}' -- ./train
  cufaultinj run --config faults.json --events faults.jsonl -- mpirun -n 4 ./solver

The status is the program's if that fails, and otherwise 1 if a rule never fired."#;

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

/// One rule in all processes together.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Total {
    name: String,
    /// A lower bound if a process skipped its exit handlers.
    matched: u64,
    injected: u64,
    must_fire: bool,
    #[serde(skip)]
    hint: &'static str,
}

#[derive(Default)]
struct Totals {
    rules: Vec<Total>,
    indexes: HashMap<String, usize>,
}

impl Totals {
    fn of(&mut self, name: &str) -> &mut Total {
        let index = *self.indexes.entry(name.to_owned()).or_insert_with(|| {
            self.rules.push(Total {
                name: name.to_owned(),
                ..Total::default()
            });
            self.rules.len() - 1
        });
        &mut self.rules[index]
    }

    fn expect(&mut self, rule: &RuleSpec) {
        let total = self.of(rule.name.as_deref().unwrap_or_default());
        (total.must_fire, total.hint) = (rule.must_fire(), hint(rule));
    }

    fn add_process(&mut self, folder: &Folder, number: usize) {
        for count in folder.counts(number).unwrap_or_default() {
            // A reload or the program may have replaced the rule that we started with.
            self.of(&count.name).must_fire = count.must_fire;
        }
        for (name, tally) in folder.tallies(number) {
            let total = self.of(&name);
            total.matched += tally.matched;
            total.injected += tally.injected;
        }
    }
}

/// The likely reason why a rule never fires, if its text shows one.
pub fn hint(rule: &RuleSpec) -> &'static str {
    if rule.percent == Some(0.0) {
        ": it needs a \"percent\", and any \"interceptionCount\", above 0"
    } else if rule.place.is_some() {
        ": a \"place\" holds only for the build in which a sweep found it"
    } else {
        ""
    }
}

pub fn main(args: &Args) -> Result<u8> {
    let (job, mut totals) = prepare(args)?;
    let folder = Folder::create(&job)?;
    let ending = args.program.run(&folder)?;

    let processes = folder.processes();
    for (number, _) in &processes {
        totals.add_process(&folder, *number);
    }
    let injected: u64 = totals.rules.iter().map(|rule| rule.injected).sum();
    let mut as_expected = true;
    for rule in &totals.rules {
        let (name, matches) = (&rule.name, format!("{} matches", rule.matched));
        if rule.injected == 0 && rule.must_fire {
            say(format!(
                "rule {name:?} never fired ({matches}){}",
                rule.hint
            ));
            as_expected = false;
        } else {
            let injections = counted(rule.injected, "injection");
            say(format!("rule {name:?}: {injections} in {matches}"));
        }
    }
    if processes.is_empty() {
        say(NO_CUDA);
    }
    if let Some(expected) = args.expect_injections.filter(|&n| injected < n) {
        let expected = counted(expected, "injection");
        say(format!("expected at least {expected}, but got {injected}"));
        as_expected = false;
    }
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
        "rules": totals.rules,
    }))?;
    Ok(status(ending, as_expected))
}

/// Checks every input before the program starts, and notes the rules that must fire.
fn prepare(args: &Args) -> Result<(Job, Totals)> {
    args.events.as_deref().map(check_writable).transpose()?;
    let mut totals = Totals::default();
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
        let config = Config::read(path).map_err(refused)?;
        config.rules.iter().for_each(|rule| totals.expect(rule));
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
    job.setup.rules.iter().for_each(|rule| totals.expect(rule));
    Ok((job, totals))
}
