//! What a test asks of its sweep.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use cufaultinj_core::{Error, RuleSpec};
use cufaultinj_sweep::compare::Tolerance;
use cufaultinj_sweep::session::Shared;
use cufaultinj_sweep::verdict::Verdict;
use cufaultinj_sweep::{Host, Only, Options, Report, Sweep, Template};
use serde::Deserialize;
use serde_json::{Value, json};

use super::suite::{self, Suite};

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
    #[serde(default)]
    pub reports: PathBuf,
    /// What repeats one run, as the text before and after its name.
    reproduce: (String, String),
    only: Option<String>,
    /// If it is isolated: the seconds that a child may take to come to the sweep, and for each of
    /// the first runs.
    pub start_limit: Option<f64>,
    /// If it is isolated, and its child may serve one sweep after another.
    pub errand: Option<Errand>,
    /// It is one of a [suite](super::suite)'s, whose session has the options and the report.
    #[serde(default)]
    pub in_suite: bool,
    /// Nobody has asked for this test in particular, so it may have nothing to sweep.
    #[serde(default)]
    pub optional: bool,
    every_call: Option<bool>,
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
    template_in(&Shared::default(), rule)
}

/// A test's rule that names no calls adds its keys to the session's rule.
pub fn template_in(shared: &Shared, own: Option<Value>) -> Result<Template, Error> {
    let mut rule = match (&shared.rule, &shared.calls[..]) {
        (Some(rule), _) => rule.clone(),
        (None, []) => json!({"call": ["@alloc", "@hostAlloc", "@poolAlloc"]}),
        (None, calls) => json!({"call": calls}),
    };
    match (&mut rule, own) {
        (_, None) => {}
        (Value::Object(all), Some(Value::Object(own))) if !own.contains_key("call") => {
            all.extend(own);
        }
        (_, Some(own)) => rule = own,
    }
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

    /// `shared` has the options of the test's session, which hold where the test gives none.
    fn options(&self, shared: &Shared) -> Result<Options, Error> {
        self.check().map_err(|why| Error::Invalid(why.into()))?;
        let mut tolerance = Tolerance::default();
        tolerance.rtol = self.rtol.unwrap_or(tolerance.rtol);
        let directory = std::env::current_dir().unwrap_or_default();
        let baseline = self.baseline.as_deref().map(Report::load).transpose();
        let baseline = baseline.map_err(|why| Error::Invalid(format!("the baseline {why}")))?;
        let max_exceptions = self.max_exceptions.or(shared.max_exceptions);
        Ok(Options {
            template: template_in(shared, self.rule.clone())?,
            host: Host::Test {
                isolated: self.start_limit.is_some(),
            },
            every_call: self.every_call.unwrap_or(shared.every_call),
            timeout: self.timeout.or(shared.timeout),
            max_exceptions: max_exceptions.map_or(Options::MAX_EXCEPTIONS, usize::from),
            tolerance,
            expect: self.expect.clone().or(shared.expect.clone()),
            allow: shared.allow.clone(),
            baseline: baseline.map(Arc::new),
            deadline: None,
            earlier: None,
            command: self.name.clone(),
            directory: directory.to_string_lossy().into_owned(),
            settings: String::new(),
            reproduce: self.reproduce(),
            rerun: None,
            how_to_check: HOW_TO_CHECK,
        })
    }

    pub fn sweep(&self) -> Result<Sweep, Error> {
        let only = self.only.as_deref().map(str::parse::<Only>).transpose();
        let mut only = only.map_err(Error::Invalid)?;
        let mut sweep = match self.in_suite {
            false => Sweep::new(self.options(&Shared::default())?),
            true => suite::with(|Suite { session, .. }| {
                only = session.setup.options.only.clone().or(only.take());
                let options = self.options(&session.setup.options)?;
                session.begin(options).map_err(Error::State)
            })?,
        };
        only.into_iter().for_each(|only| sweep.only(only));
        Ok(sweep)
    }
}
