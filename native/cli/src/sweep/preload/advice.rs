//! Suggests `--preload`, by Python's own account of its imports.

use std::ffi::OsString;
use std::io::{self, BufRead};
use std::path::Path;

use anyhow::Result;
use cufaultinj_sweep::content::Content;

use crate::supervise::Outcome;

/// Less than this in each run is not worth a word.
const LEAST_SECONDS: f64 = 0.5;
/// Nor is a module that takes a smaller share of the imports.
const LEAST_SHARE: f64 = 0.05;
/// Runs its arguments, and prints only the times of their imports.
const TIMED: &str = r#"PYTHONPROFILEIMPORTTIME=1 "$@" 2>&1 >/dev/null | grep -a '^import time:'"#;

struct Import {
    module: String,
    /// How many imports it lies within.
    depth: usize,
    /// With those within it.
    seconds: f64,
}

pub fn is_most(seconds: f64, of_run: f64) -> bool {
    seconds > LEAST_SECONDS.max(of_run / 2.0)
}

/// `import time:  212 |  1500 |   json.decoder`, in microseconds.
fn parse(line: &str) -> Option<Import> {
    let mut columns = line.split('|').skip(1);
    let (micros, indented) = (columns.next()?, columns.next()?);
    let module = indented.trim_start();
    Some(Import {
        module: module.to_owned(),
        depth: (indented.len() - module.len()) / 2,
        seconds: micros.trim().parse::<f64>().ok()? / 1e6,
    })
}

/// The outermost slow imports that are `wanted`, in their order. Each comes after those within it.
fn outermost(imports: &[Import], least: f64, wanted: impl Fn(&str) -> bool) -> Vec<&str> {
    let (mut modules, mut taken_at) = (Vec::new(), usize::MAX);
    for import in imports.iter().rev() {
        if import.depth <= taken_at {
            let module = import.module.as_str();
            let is_taken = import.seconds >= least && wanted(module);
            taken_at = if is_taken { import.depth } else { usize::MAX };
            modules.extend((is_taken && !modules.contains(&module)).then_some(module));
        }
    }
    modules.reverse();
    modules
}

/// Has `run` make one more run without faults, if the command is Python.
pub fn advice(
    command: &[OsString],
    run: impl FnOnce(&[OsString]) -> Result<(Outcome, Content)>,
) -> Result<Option<String>> {
    if !matches!(super::python::unfit(command), Ok(None)) {
        return Ok(None);
    }
    let shell = ["sh", "-c", TIMED, "sh"].map(OsString::from);
    let (outcome, times) = run(&[&shell, command].concat())?;
    let lines = times.open()?.lines().map_while(io::Result::ok);
    // Up to `site`, they are the interpreter's own.
    let imports = lines.filter_map(|line| parse(&line));
    let imports = Vec::from_iter(imports.skip_while(|it| it.module != "site").skip(1));
    let outer = imports.iter().filter(|it| it.depth == 0);
    // Children that import side by side are counted too.
    let seconds = outer.map(|it| it.seconds).sum::<f64>().min(outcome.seconds);

    // The program's own modules often start CUDA, so those that they import come first.
    let scripts = command.iter().map(Path::new).filter(|it| it.is_file());
    let folders = Vec::from_iter(scripts.filter_map(Path::parent).chain([Path::new("")]));
    let is_installed = |module: &str| {
        let package = module.split('.').next().unwrap_or_default();
        let mut paths = folders.iter().map(|folder| folder.join(package));
        !paths.any(|path| path.is_dir() || path.with_extension("py").is_file())
    };
    let mut modules = outermost(&imports, LEAST_SHARE * seconds, is_installed);
    let named = imports.iter().filter(|it| modules.contains(&&*it.module));
    if named.map(|it| it.seconds).sum::<f64>() < LEAST_SECONDS.min(seconds / 2.0) {
        modules = outermost(&imports, LEAST_SHARE * seconds, |_| true);
    }
    let is_worth_it = is_most(seconds, outcome.seconds) && !modules.is_empty();
    Ok(is_worth_it.then(|| {
        format!(
            "Imports take {seconds:.1} s of a run's {:.1} s. To make them once, add --preload {}",
            outcome.seconds,
            modules.join(",")
        )
    }))
}
