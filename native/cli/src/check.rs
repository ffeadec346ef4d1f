//! `cufaultinj check`.

use std::path::PathBuf;

use anyhow::Result;
use cufaultinj_core::Config;
use cufaultinj_core::Setting;

use crate::failure::refused;
use crate::output::{print, print_json, say};
use crate::text::{counted, table};

const EXAMPLES: &str = "Examples:
  cufaultinj check faults.json
  cufaultinj check --json nvidia-format.json > faults.json

The status is 78 if the file is refused.";

/// Validate a config file, without a GPU
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The config, in our format or NVIDIA's
    file: PathBuf,
    /// Print the resulting config in its canonical form
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args) -> Result<u8> {
    let config = Config::read(&args.file).map_err(refused)?;
    let mut rows = Vec::new();
    for rule in &config.rules {
        let name = rule.name.clone().unwrap_or_default();
        if rule.percent == Some(0.0) && rule.must_fire() {
            say(format!(
                "rule {name:?} never fires{}",
                Setting::of(rule).hint
            ));
        }
        let functions = rule.check().map_err(refused)?.len();
        let calls: Vec<_> = rule.call.iter().map(|pattern| pattern.as_str()).collect();
        let fault = match rule.code {
            Some(code) => format!("{} {}", rule.fault, code.name()),
            None => rule.fault.to_string(),
        };
        rows.push([name, calls.join(", "), functions.to_string(), fault]);
    }
    if args.json {
        return print_json(&config).map(|()| 0);
    }
    let (file, rules) = (args.file.display(), counted(rows.len(), "rule"));
    print(&format!("{file} is valid: {rules}\n"))?;
    if !rows.is_empty() {
        print(&table(["RULE", "CALL", "FUNCTIONS", "FAULT"], rows))?;
    }
    Ok(0)
}
