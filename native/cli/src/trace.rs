//! `cufaultinj trace`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use cufaultinj_core::catalogue::{Api, Library};
use cufaultinj_core::job::Job;
use cufaultinj_core::observe::Observe;
use serde_json::json;

use crate::calls;
use crate::foreground::{Program, status};
use crate::job::{Folder, NO_CUDA};
use crate::output::{print, say};
use crate::text::table;

const EXAMPLES: &str = "Examples:
  cufaultinj trace -- python train.py
  cufaultinj trace --calls @alloc,@launch --json calls.json -- ./train";

/// Count the calls and kernels that a program uses
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The functions, globs or groups to count
    #[arg(long, value_delimiter = ',', default_values_t = everything())]
    calls: Vec<String>,
    #[command(flatten)]
    program: Program,
}

fn everything() -> Vec<String> {
    let groups = Library::all().map(|library| library.table().group);
    ["*"].into_iter().chain(groups).map(String::from).collect()
}

fn most_first(counts: BTreeMap<String, u64>) -> Vec<(String, u64)> {
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts
}

pub fn main(args: &Args) -> Result<u8> {
    calls::select(&args.calls)?;
    let folder = Folder::create(&Job {
        observe: Some(Observe {
            traced: args.calls.clone(),
            ..Observe::default()
        }),
        ..Job::default()
    })?;
    let ending = args.program.run(&folder)?;

    let processes = folder.processes();
    let (mut functions, mut launches) = (BTreeMap::new(), BTreeMap::<_, [u64; 2]>::new());
    let mut lost = folder.lost();
    for (number, _) in &processes {
        let observed = folder.observed_with(*number, |_| false);
        lost = lost.or(observed.lost);
        for seen in observed.sites {
            if let Some(kernel) = seen.kernel {
                let is_runtime =
                    calls::function(&seen.call).is_some_and(|f| f.id.api() == Api::Runtime);
                launches.entry(kernel).or_default()[usize::from(is_runtime)] += seen.calls;
            }
            *functions.entry(seen.call).or_default() += seen.calls;
        }
    }
    // A launch through the runtime is seen again at the driver, if both are traced.
    let kernels =
        (launches.into_iter()).map(|(name, [driver, runtime])| (name, driver.max(runtime)));
    let (functions, kernels) = (most_first(functions), most_first(kernels.collect()));
    let group = |name: &str| calls::function(name)?.group.map(|group| group.name());

    if processes.is_empty() {
        say(NO_CUDA);
    } else if !args.program.json.takes_stdout() {
        let row = |(name, count): &(String, u64)| {
            let group = group(name).unwrap_or_default();
            [count.to_string(), name.clone(), group.to_owned()]
        };
        let rows = functions.iter().map(row).collect();
        print(&table(["CALLS", "FUNCTION", "GROUP"], rows))?;
        if !kernels.is_empty() {
            let rows = (kernels.iter()).map(|(name, count)| [count.to_string(), name.clone()]);
            print("\n")?;
            print(&table(["LAUNCHES", "KERNEL"], rows.collect()))?;
        }
    }
    let call =
        |(name, count): &(String, u64)| json!({"call": name, "group": group(name), "count": count});
    let kernel = |(name, count): &(String, u64)| json!({"kernel": name, "count": count});
    args.program.json.write(&json!({
        "ending": ending,
        "processes": processes.len(),
        "calls": Vec::from_iter(functions.iter().map(call)),
        "kernels": Vec::from_iter(kernels.iter().map(kernel)),
    }))?;
    Ok(status(ending, lost.map(say).is_none()))
}
