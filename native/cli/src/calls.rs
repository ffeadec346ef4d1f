//! `cufaultinj calls`.

use anyhow::Result;
use cufaultinj_core::catalogue::{self, Api, FnSet, Function, Group};
use cufaultinj_core::config::Pattern;
use serde_json::{Value, json};

use crate::failure::refused;
use crate::output::{print, print_json};
use crate::text::table;

const EXAMPLES: &str = "Examples:
  cufaultinj calls @alloc
  cufaultinj calls 'cudaMemcpy*' --json";

/// List functions with their group, their plausible errors, and whether a failed call has no effect
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A function, a glob or a group, as in a rule's "call" [default: all functions]
    pattern: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The functions at which a rule with these patterns matches.
pub fn select(patterns: &[String]) -> Result<FnSet> {
    let refuse = |why| refused(format!("--calls: {why}"));
    Ok(cufaultinj_core::select(patterns).map_err(refuse)?)
}

/// The function with exactly this name.
pub fn function(name: &str) -> Option<&'static Function> {
    let forms = catalogue::named(name);
    forms.iter().map(|id| id.info()).find(|f| f.name == name)
}

pub fn main(args: &Args) -> Result<u8> {
    let mut functions: Vec<&Function> = match &args.pattern {
        Some(text) => {
            let pattern: Pattern = text.parse().map_err(refused)?;
            pattern.functions().iter().map(|id| id.info()).collect()
        }
        None => catalogue::functions().collect(),
    };
    functions.sort_by_key(|f| (f.group.is_none(), f.group, f.name));
    if args.json {
        return print_json(&Vec::from_iter(functions.into_iter().map(describe))).map(|()| 0);
    }
    let row = |f: &Function| {
        let failed = match (f.returns_status, f.no_effect()) {
            (false, _) => "has no status",
            (true, true) => "has no effect",
            (true, false) => "may still run",
        };
        let errors: Vec<_> = f.codes().map(|code| code.name()).collect();
        let group = f.group.map(Group::name).unwrap_or_default();
        [f.name, group, failed, &errors.join(", ")].map(String::from)
    };
    let header = ["FUNCTION", "GROUP", "A FAILED CALL", "PLAUSIBLE ERRORS"];
    print(&table(header, functions.into_iter().map(row).collect())).map(|()| 0)
}

fn describe(function: &Function) -> Value {
    let errors = (function.codes()).map(|code| json!({"name": code.name(), "code": code.number()}));
    json!({
        "call": function.name,
        "api": match (function.library, function.id.api()) {
            (Some(library), _) => library.table().name,
            (None, Api::Driver) => "driver",
            (None, _) => "runtime",
        },
        "id": function.is_cuda().then(|| function.id.cbid()),
        "group": function.group.map(Group::name),
        "returnsStatus": function.returns_status,
        "noEffect": function.no_effect(),
        "errors": Vec::from_iter(errors),
    })
}
