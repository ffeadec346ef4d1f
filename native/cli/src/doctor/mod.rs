//! `cufaultinj doctor`. The checks run in a child, which a broken driver may crash or hang.

mod calls;
mod faults;
pub mod probe;

use std::process::Stdio;

use anyhow::Result;
use console::style;
use cufaultinj_core::job::Job;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::ending::Ending;
use crate::failure::FAILED;
use crate::install;
use crate::job::Folder;
use crate::output::{print, print_json};
use crate::text::printable;

const EXAMPLES: &str = "Examples:
  cufaultinj doctor
  CUFAULTINJ_CUPTI_PATH=/opt/cupti/libcupti.so.13 cufaultinj doctor --json";

/// Find the driver, and prove on this machine that hooks and faults take effect
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Also raise a real GPU exception. It ends only the check's own context, but the driver logs
    /// an Xid error, which a cluster's monitoring may act on
    #[arg(long)]
    exception: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, Deserialize)]
struct Check {
    name: String,
    ok: bool,
    /// What was found, or what is wrong and what to do about it.
    detail: String,
}

impl Check {
    fn of(name: &str, result: Result<String>) -> Check {
        Check {
            name: name.to_owned(),
            ok: result.is_ok(),
            detail: result.unwrap_or_else(|error| format!("{error:#}")),
        }
    }
}

pub fn main(args: &Args) -> Result<u8> {
    let checks = examine(args).unwrap_or_else(|error| vec![Check::of("library", Err(error))]);
    let ok = checks.iter().all(|check| check.ok);
    if args.json {
        print_json(&json!({"ok": ok, "checks": checks}))?;
    } else {
        for check in &checks {
            let mark = match check.ok {
                true => style("ok").green(),
                false => style("FAILED").red().bold(),
            };
            let (name, detail) = (&check.name, printable(&check.detail));
            print(&format!("{mark:<6}  {name:<10}  {detail}\n"))?;
        }
        print(match ok {
            true => "Faults take effect on this machine.\n",
            false => "Faults cannot be relied on here until that is mended.\n",
        })?;
    }
    Ok(if ok { 0 } else { FAILED })
}

fn examine(args: &Args) -> Result<Vec<Check>> {
    let folder = Folder::create(&Job::default())?;
    let mut command = install::myself();
    command.arg("probe").arg(install::library()?);
    command.args(args.exception.then_some("--exception"));
    folder.attach(&mut command)?;
    let output = command.stdin(Stdio::null()).output()?;

    let lines = output.stdout.split(|&byte| byte == b'\n');
    let mut checks: Vec<Check> = lines.flat_map(serde_json::from_slice).collect();
    let ending = Ending::from(output.status);
    if ending != Ending::SUCCESS {
        let said = String::from_utf8_lossy(&output.stderr);
        let said = cufaultinj_sweep::text::last_lines(&said, 3);
        let error = anyhow::anyhow!("the process that makes the checks {ending}\n{said}");
        checks.push(Check::of("next check", Err(error)));
    }
    Ok(checks)
}
