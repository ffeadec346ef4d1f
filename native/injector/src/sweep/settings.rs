//! What a test asks of its sweep.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use cufaultinj_core::{Error, RuleSpec};
use cufaultinj_sweep::compare::Tolerance;
use cufaultinj_sweep::verdict::Verdict;
use cufaultinj_sweep::{Host, Only, Options, Sweep, Template};
use serde::Deserialize;
use serde_json::{Value, json};

use super::suite::{self, read_baseline};

const HOW_TO_CHECK: &str = "Have the body return numbers, text, or arrays or collections of them, \
    or check its own result and return nothing";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    pub name: String,
    /// Tells apart tests that have one name.
    #[serde(default)]
    pub id: String,
    rule: Option<Value>,
    /// The folder for the reports.
    pub reports: PathBuf,
    /// What repeats one run, as the text before and after its name.
    reproduce: (String, String),
    only: Option<String>,
    /// If it is isolated: the seconds that a child may take to come to the sweep, and for each of
    /// the first runs.
    pub start_limit: Option<f64>,
    /// If it is isolated, and its child may serve one sweep after another.
    pub errand: Option<Errand>,
    /// It is one of a [suite](super::suite)'s, which has the baseline, and says and writes all.
    #[serde(default)]
    pub in_suite: bool,
    /// Nobody has asked for this test in particular, so it may have nothing to sweep.
    #[serde(default)]
    pub optional: bool,
    #[serde(default)]
    every_call: bool,
    timeout: Option<f64>,
    rtol: Option<f64>,
    max_exceptions: Option<NonZeroUsize>,
    expect: Option<Vec<Verdict>>,
    pub baseline: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Errand {
    /// Of every child for this sweep, and of the one that an earlier sweep may have left.
    pub folder: PathBuf,
    pub order: Value,
}

pub fn template(rule: Option<Value>) -> Result<Template, Error> {
    let rule = rule.unwrap_or_else(|| json!({"call": ["@alloc", "@hostAlloc", "@poolAlloc"]}));
    Template::new(RuleSpec::parse(&rule.to_string())?).map_err(Error::Invalid)
}

impl Settings {
    fn check(&self) -> Result<(), &'static str> {
        let may_pass =
            |verdict: &Verdict| matches!(verdict, Verdict::Reported | Verdict::Recovered);
        let is_sound = |verdicts: &Vec<_>| !verdicts.is_empty() && verdicts.iter().all(may_pass);
        if (self.timeout).is_some_and(|seconds| seconds <= 0.0 || seconds > 1e9) {
            Err("give a timeout above 0, and of at most 30 years")
        } else if self.rtol.is_some_and(|rtol| !(0.0..1.0).contains(&rtol)) {
            Err("give an rtol from 0 to under 1, such as 1e-3")
        } else if !self.expect.iter().all(is_sound) {
            Err("expect reported, recovered or both; to let known findings pass, give a baseline")
        } else {
            Ok(())
        }
    }

    pub fn reproduce(&self) -> Box<dyn Fn(&Value) -> String + Send> {
        let (before, after) = self.reproduce.clone();
        Box::new(move |rule| format!("{before}{}{after}", Only::of(rule)))
    }

    pub fn sweep(&self) -> Result<Sweep, Error> {
        self.check().map_err(|why| Error::Invalid(why.into()))?;
        let only = self.only.as_deref().map(str::parse::<Only>).transpose();
        let mut tolerance = Tolerance::default();
        tolerance.rtol = self.rtol.unwrap_or(tolerance.rtol);
        let directory = std::env::current_dir().unwrap_or_default();
        let baseline = |file| match self.in_suite {
            true => suite::baseline(file),
            false => read_baseline(file).map(Arc::new),
        };
        let mut sweep = Sweep::new(Options {
            template: template(self.rule.clone())?,
            host: Host::Test {
                isolated: self.start_limit.is_some(),
            },
            every_call: self.every_call,
            timeout: self.timeout,
            max_exceptions: (self.max_exceptions).map_or(Options::MAX_EXCEPTIONS, usize::from),
            tolerance,
            expect: self.expect.clone(),
            baseline: self.baseline.as_deref().map(baseline).transpose()?,
            earlier: None,
            command: self.name.clone(),
            directory: directory.to_string_lossy().into_owned(),
            settings: String::new(),
            reproduce: self.reproduce(),
            rerun: None,
            how_to_check: HOW_TO_CHECK,
        });
        if let Some(only) = only.map_err(Error::Invalid)? {
            sweep.only(only);
        }
        Ok(sweep)
    }
}
