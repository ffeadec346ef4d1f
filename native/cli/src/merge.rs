//! `cufaultinj merge`: joins the reports of several machines.

use std::path::PathBuf;

use anyhow::Result;
use cufaultinj_sweep::Report;
use cufaultinj_sweep::file::{Outputs, check_replaceable};
use cufaultinj_sweep::render::terminal;
use cufaultinj_sweep::verdict::Outcome;

use crate::failure::{FAILED, refused};
use crate::output::{check_writable, print};

const EXAMPLE: &str = "Example:
  cufaultinj merge --json all.json --html all.html shard-*.json

The status is 0 if the joined sweep has passed, and 1 if it has new findings or is inconclusive.";

/// Join the JSON reports of several sweeps into one
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// Write the joined report as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write it as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write it as JUnit XML, with one test case for each run
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// The reports to join
    #[arg(required = true, value_name = "REPORT")]
    reports: Vec<PathBuf>,
}

pub fn main(args: Args) -> Result<u8> {
    let (json, html, junit) = (args.json, args.html, args.junit);
    let outputs = Outputs { json, html, junit };
    for path in outputs.paths() {
        check_writable(path)?;
        // In `--json shard-*.json`, the shell makes the first shard the file to write.
        check_replaceable(path, |it| it.merged).map_err(refused)?;
    }
    let reports = args.reports.iter().map(|path| Report::load(path));
    let report = Report::merge(reports.collect::<Result<_, _>>().map_err(refused)?);
    outputs.write(&report)?;
    print(&terminal::brief(&report))?;
    Ok(match report.outcome {
        Outcome::Passed => 0,
        _ => FAILED,
    })
}
