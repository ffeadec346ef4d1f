//! The options that every runner takes. `options.txt` lists them, and each runner spells their
//! names in its own way.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use crate::file::Outputs;
use crate::only::Only;
use crate::verdict::Verdict;

/// A line of `options.txt`.
pub struct Spelling {
    pub name: &'static str,
    /// What its value is called in the help. An option without one is a switch.
    pub value: Option<&'static str>,
    pub help: &'static str,
}

#[derive(Clone, Debug, Default)]
pub struct Shared {
    pub calls: Vec<String>,
    /// The rule, if `calls` was given as JSON.
    pub rule: Option<Value>,
    pub every_call: bool,
    pub timeout: Option<f64>,
    pub max_exceptions: Option<NonZeroUsize>,
    pub expect: Option<Vec<Verdict>>,
    pub allow: Vec<String>,
    pub baseline: Option<PathBuf>,
    pub only: Option<Only>,
    pub budget: Option<Duration>,
    pub resume: bool,
    pub outputs: Outputs,
}

fn seconds(text: &str) -> Option<f64> {
    let units = [("s", 1.0), ("m", 60.0), ("h", 3600.0), ("", 1.0)];
    let seconds = (units.iter())
        .find_map(|(unit, scale)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * scale));
    seconds.filter(|it| *it > 0.0 && *it <= 1e9)
}

fn passing(text: &str) -> Option<Verdict> {
    let mut verdicts = [Verdict::Reported, Verdict::Recovered].into_iter();
    verdicts.find(|it| it.to_string() == text)
}

impl Shared {
    pub fn spellings() -> impl Iterator<Item = Spelling> {
        include_str!("options.txt").lines().map(|line| {
            let (usage, help) = line.split_once(" | ").expect("each option has its help");
            let mut words = usage.split(' ');
            let (name, value) = (words.next().unwrap_or_default(), words.next());
            Spelling { name, value, help }
        })
    }

    /// Takes an option as the user has written it. A list adds to the earlier ones, and a relative
    /// path starts from `folder`. The error says what to write instead.
    pub fn set(&mut self, name: &str, text: &str, folder: &Path) -> Result<(), String> {
        let list = || text.split(',').map(|it| it.trim().to_owned());
        let switch = || text.parse().map_err(|_| "give true or false");
        let path = || (!text.is_empty()).then(|| Some(folder.join(text)));
        let path = || path().ok_or("give the name of a file");
        match name {
            "calls" if text.trim_start().starts_with('{') => {
                let rule = serde_json::from_str(text);
                self.rule = Some(rule.map_err(|why| format!("this rule is not JSON: {why}"))?);
            }
            "calls" => self.calls.extend(list()),
            "every-call" => self.every_call = switch()?,
            "timeout" => {
                self.timeout = Some(seconds(text).ok_or("give a number of seconds above 0")?);
            }
            "max-exceptions" => {
                self.max_exceptions = Some(text.parse().map_err(|_| "give a number above 0")?);
            }
            "expect" => {
                let verdicts: Option<Vec<_>> = list().map(|it| passing(&it)).collect();
                let verdicts = verdicts.ok_or("give reported, recovered or both")?;
                self.expect.get_or_insert_default().extend(verdicts);
            }
            "allow" if list().any(|it| it.is_empty() || it.contains(' ')) => {
                return Err("give the names of classes, separated by commas".into());
            }
            "allow" => self.allow.extend(list()),
            "baseline" => self.baseline = path()?,
            "only" => self.only = Some(text.parse()?),
            "budget" => {
                let seconds = seconds(text).ok_or("give a time above 0, such as 90, 10m or 2h")?;
                self.budget = Some(Duration::from_secs_f64(seconds));
            }
            "resume" => self.resume = switch()?,
            "json" => self.outputs.json = path()?,
            "html" => self.outputs.html = path()?,
            "junit" => self.outputs.junit = path()?,
            _ => return Err("there is no such option".into()),
        }
        Ok(())
    }
}
