//! Config files and rules: their types, how they are read, and how they are checked.

mod check;
pub(crate) mod nvidia;
mod outline;
mod pattern;
mod reader;
mod rule;
mod schema;
mod values;

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

pub use self::outline::Outline;
pub use self::pattern::{Pattern, select};
use self::rule::{Checked, is_default};
pub use self::rule::{Fault, MAX_BITS, MAX_MILLIS, Planted, RuleSpec, When};
pub use self::schema::schema;
pub use self::values::{LogLevel, Size};
use crate::catalogue::extras::Report;
use crate::catalogue::{self, Function, Library};
use crate::error::{Error, quoted};
use crate::hash::stable_hash;

/// The largest config or rule text.
pub const MAX_BYTES: usize = 1 << 20;
/// The most rules in a config, and in force at once.
pub const MAX_RULES: usize = 10_000;

/// A cufaultinj config.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// Fixes which matches fire. Default: random, and logged.
    pub seed: Option<u64>,
    /// Reload this file whenever it is saved.
    #[serde(skip_serializing_if = "is_default")]
    pub dynamic: bool,
    /// 0 (trace) to 6 (off), or the name. Default: info.
    pub log_level: Option<LogLevel>,
    /// A JSON Lines file that gets one event per injection. `%p` is the process id.
    pub events_path: Option<String>,
    /// The device seems to have this much memory.
    pub memory_limit: Option<Size>,
    /// Positions in the visible list of GPUs to hide at start-up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub excluded_gpus: Vec<u32>,
    /// The first rule in order that fires wins.
    #[serde(deserialize_with = "checked_rules")]
    #[schemars(with = "Vec<RuleSpec>", length(max = MAX_RULES))]
    pub rules: Vec<RuleSpec>,
    /// NVIDIA's format, for the runtime API: a function, callback id or "*" to what happens.
    #[serde(deserialize_with = "nvidia::runtime", skip_serializing)]
    #[schemars(with = "BTreeMap<String, nvidia::Entry>")]
    pub cuda_runtime_faults: Vec<RuleSpec>,
    /// NVIDIA's format, for the driver API.
    #[serde(deserialize_with = "nvidia::driver", skip_serializing)]
    #[schemars(with = "BTreeMap<String, nvidia::Entry>")]
    pub cuda_driver_faults: Vec<RuleSpec>,
}

impl Config {
    /// Reads and checks a config file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let source = path.display().to_string();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| {
                Error::Invalid(format!(
                    "cannot read the config {source:.500}: {error}; check its path"
                ))
            })?;
        if bytes.len() > MAX_BYTES {
            return Err(too_large(&source));
        }
        let text = String::from_utf8(bytes).map_err(|error| {
            Error::Invalid(format!(
                "{source}: not UTF-8 text ({error}); save it as UTF-8"
            ))
        })?;
        Self::parse(&text, &source)
    }

    /// Reads and checks a config; `source` names it in errors. The result is canonical: NVIDIA's
    /// sections have become rules, and every rule has a name.
    pub fn parse(text: &str, source: &str) -> Result<Self, Error> {
        let config: Self = reader::read(text, source).map_err(|error| {
            let hint = match Outline::of(text) {
                outline if outline.is_rule() => "this is one rule; a config has its rules in",
                outline if outline.is_list => "this is a list; a config has its rules in",
                _ => return error,
            };
            Error::Invalid(format!("{source}:1:1: {hint} {{\"rules\": [...]}}"))
        })?;
        config
            .canonical()
            .map_err(|problem| Error::Invalid(format!("{source}: {problem}")))
    }

    /// Whether it has a rule for this library, or may come to.
    pub fn concerns(&self, library: Library) -> bool {
        self.dynamic || self.rules.iter().any(|rule| rule.names(library))
    }

    /// The memory limit, if this library reports sizes that must agree with it.
    pub fn limit_shown_by(&self, library: Library) -> Option<u64> {
        let reports_memory = |f: &Function| {
            f.library == Some(library) && f.reports().is_some_and(Report::is_of_memory)
        };
        let limit = self.memory_limit?.0;
        catalogue::functions().any(reports_memory).then_some(limit)
    }

    /// Gathers every rule in `rules`, and names those that have no name.
    pub fn canonical(mut self) -> Result<Self, String> {
        self.excluded_gpus.sort_unstable();
        self.excluded_gpus.dedup();
        self.rules.append(&mut self.cuda_runtime_faults);
        self.rules.append(&mut self.cuda_driver_faults);
        if self.rules.len() > MAX_RULES {
            return Err(format!(
                "{} rules are more than the limit of {MAX_RULES}",
                self.rules.len()
            ));
        }
        // A name made from the content stays the same when a reload moves the rule.
        let (mut names, mut copies) = (HashSet::new(), BTreeMap::new());
        for rule in &mut self.rules {
            if rule.name.is_none() {
                let hash = stable_hash(&*rule) >> 40;
                rule.name = Some(
                    match copies.entry(hash).and_modify(|n| *n += 1).or_insert(1) {
                        1 => rule.made_up_name(format_args!("{hash:06x}")),
                        copy => rule.made_up_name(format_args!("{hash:06x}-{copy}")),
                    },
                );
            }
            let name = rule.name.as_deref().unwrap_or_default();
            if !names.insert(name) {
                return Err(format!("two rules are named {}", quoted(name)));
            }
        }
        Ok(self)
    }
}

fn too_large(source: &str) -> Error {
    Error::Invalid(format!("{source}: larger than the limit of 1 MiB"))
}

/// Stops at the limit, so that an oversized list is refused before it is checked to its end.
fn checked_rules<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<RuleSpec>, D::Error> {
    struct Rules;

    impl<'de> de::Visitor<'de> for Rules {
        type Value = Vec<RuleSpec>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a list of rules")
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
            let mut rules = Vec::new();
            while let Some(Checked(rule)) = list.next_element()? {
                if rules.len() == MAX_RULES {
                    return Err(de::Error::custom(format_args!(
                        "more than the limit of {MAX_RULES} rules"
                    )));
                }
                rules.push(rule);
            }
            Ok(rules)
        }
    }

    input.deserialize_seq(Rules)
}
