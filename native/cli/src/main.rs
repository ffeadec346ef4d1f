//! The `cufaultinj` command. It never loads CUDA itself, except in `doctor`'s child.

mod calls;
mod check;
mod doctor;
mod failure;
mod foreground;
mod install;
mod job;
mod merge;
mod output;
mod replay;
mod run;
mod supervise;
mod sweep;
mod text;
mod trace;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use cufaultinj_sweep::ending;
use nix::sys::signal::{SigHandler, Signal, signal};

use failure::{FAILED, Failure};

/// Makes CUDA calls fail on purpose, to test how a program copes
#[derive(Parser)]
#[command(name = "cufaultinj", version, after_help = EXAMPLES)]
enum Command {
    Run(run::Args),
    Sweep(Box<sweep::Args>),
    Merge(merge::Args),
    Trace(trace::Args),
    Replay(replay::Args),
    Calls(calls::Args),
    Check(check::Args),
    Doctor(doctor::Args),
    /// Print the path of the library, for LD_PRELOAD, CUDA_INJECTION64_PATH and linking
    #[command(after_help = "Example:\n  export CUDA_INJECTION64_PATH=$(cufaultinj library)")]
    Library,
    /// Print the JSON Schema of config files, for editors
    #[command(after_help = "Example:\n  cufaultinj schema > cufaultinj.schema.json")]
    Schema,
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(cufaultinj completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// What this command starts as its own children. Apart, so that completions do not offer them.
#[derive(Parser)]
enum Helper {
    Supervise(supervise::Args),
    Probe(doctor::probe::Args),
}

const EXAMPLES: &str = r#"Examples:
  cufaultinj doctor
  cufaultinj run --rule '{"call": "@alloc", "skip": 2, "times": 1}' -- ./train
  cufaultinj sweep --jobs 8 --html sweep.html -- python train.py"#;

fn dispatch() -> Result<u8> {
    // SAFETY: this installs no handler. An inherited SIG_IGN would lose every child's status.
    unsafe { signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
    let first = std::env::args_os().nth(1).unwrap_or_default();
    if first
        .to_str()
        .is_some_and(<Helper as clap::Subcommand>::has_subcommand)
    {
        return match Helper::parse() {
            Helper::Supervise(args) => supervise::main(&args),
            Helper::Probe(args) => doctor::probe::main(&args),
        };
    }
    match Command::parse() {
        Command::Run(args) => run::main(&args),
        Command::Sweep(args) => sweep::main(&args),
        Command::Merge(args) => merge::main(args),
        Command::Trace(args) => trace::main(&args),
        Command::Replay(args) => replay::main(&args),
        Command::Calls(args) => calls::main(&args),
        Command::Check(args) => check::main(&args),
        Command::Doctor(args) => doctor::main(&args),
        Command::Library => {
            output::print(&format!("{}\n", install::library()?.display())).map(|()| 0)
        }
        Command::Schema => output::print_json(&cufaultinj_core::config::schema()).map(|()| 0),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "cufaultinj", &mut script);
            output::print(&String::from_utf8(script)?).map(|()| 0)
        }
    }
}

fn main() -> ExitCode {
    ExitCode::from(dispatch().unwrap_or_else(|error| {
        output::say(format!("{error:#}"));
        error.downcast_ref::<Failure>().map_or(FAILED, |f| f.status)
    }))
}
