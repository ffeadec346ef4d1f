//! The format of NVIDIA's libcufaultinj, and its translation into rules.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::pattern::{DRIVER, Pattern, RUNTIME};
use super::{Fault, RuleSpec, When};
use crate::catalogue::{self, Api, FnSet};
use crate::error::quoted;

/// One of the two sections.
#[derive(Clone, Copy)]
struct Section {
    key: &'static str,
    api: Api,
    prefix: &'static str,
}

const SECTIONS: [Section; 2] = [
    Section {
        key: "cudaRuntimeFaults",
        api: Api::Runtime,
        prefix: RUNTIME,
    },
    Section {
        key: "cudaDriverFaults",
        api: Api::Driver,
        prefix: DRIVER,
    },
];

pub(super) fn runtime<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<RuleSpec>, D::Error> {
    input.deserialize_struct("section", &[], SECTIONS[0])
}

pub(super) fn driver<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<RuleSpec>, D::Error> {
    input.deserialize_struct("section", &[], SECTIONS[1])
}

/// Whether the rule of this name was an entry in NVIDIA's format.
pub(crate) fn is_entry(name: &str) -> bool {
    name.split_once('.')
        .is_some_and(|(key, _)| SECTIONS.iter().any(|section| section.key == key))
}

/// What to do to one function, callback id or "*".
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(rename = "NvidiaEntry")]
pub(super) struct Entry {
    /// The share of calls that fire. Without it the entry never fires.
    #[schemars(range(min = 0, max = 100))]
    percent: Option<f64>,
    /// 0: trap, 1: assert, 2 (default): return `substituteReturnCode`.
    #[schemars(range(max = 2))]
    injection_type: Option<u64>,
    #[schemars(with = "Option<catalogue::codes::Code>")]
    substitute_return_code: Option<String>,
    /// The most injections.
    interception_count: Option<i64>,
}

/// An entry as a rule that has no calls yet.
#[derive(Deserialize)]
#[serde(try_from = "Entry")]
struct Action(RuleSpec);

impl TryFrom<Entry> for Action {
    type Error = String;

    fn try_from(entry: Entry) -> Result<Self, String> {
        let (fault, when) = match entry.injection_type.unwrap_or(2) {
            0 => (Fault::Trap, When::After),
            1 => (Fault::Assert, When::After),
            2 => (Fault::Error, When::Before),
            other => {
                return Err(format!(
                    "\"injectionType\" must be 0 (trap), 1 (assert) or 2 (return code), not {other}"
                ));
            }
        };
        let spent = entry.interception_count.is_some_and(|count| count <= 0);
        let percent = entry.percent.filter(|_| !spent).unwrap_or(0.0);
        let code = match entry.substitute_return_code {
            _ if fault != Fault::Error || percent == 0.0 => None,
            Some(code) => Some(
                code.trim()
                    .parse()
                    .map_err(|e| format!("\"substituteReturnCode\": {e}"))?,
            ),
            None => {
                return Err(
                    "\"injectionType\" 2, the default, needs a \"substituteReturnCode\"".into(),
                );
            }
        };
        Ok(Self(RuleSpec {
            fault,
            when,
            code,
            percent: Some(percent),
            times: entry
                .interception_count
                .filter(|_| !spent)
                .map(i64::unsigned_abs),
            // Only an explicit 0 switches an entry off in silence.
            may_not_fire: (entry.percent != Some(0.0)).then_some(false),
            ..RuleSpec::default()
        }))
    }
}

/// A key of a section. Keys sort by precedence: ids, names, globs, and the narrower first.
struct Key {
    rank: (u8, usize, String),
    pattern: Pattern,
}

impl<'de> de::DeserializeSeed<'de> for Section {
    type Value = Key;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Key, D::Error> {
        let key = String::deserialize(input)?.trim().to_owned();
        if let Some(api) = catalogue::named(&key).iter().next().map(|id| id.api())
            && api != self.api
        {
            let home = SECTIONS
                .iter()
                .find(|other| other.api == api)
                .map_or("rules", |s| s.key);
            return Err(de::Error::custom(format_args!(
                "{} belongs in {home:?}",
                quoted(&key)
            )));
        }
        let (rank, prefix) = match key.parse::<u32>() {
            Ok(_) => (0, self.prefix),
            Err(_) if key.contains(['*', '?', '@']) => (2, self.prefix),
            Err(_) => (1, ""),
        };
        let pattern: Pattern = format!("{prefix}{key}")
            .parse()
            .map_err(de::Error::custom)?;
        Ok(Key {
            rank: (rank, pattern.functions().len(), key),
            pattern,
        })
    }
}

impl<'de> de::Visitor<'de> for Section {
    type Value = Vec<RuleSpec>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = map.next_key_seed(self)? {
            entries.push((key, map.next_value()?));
        }
        self.translate(entries).map_err(de::Error::custom)
    }
}

impl Section {
    /// Each function belongs to the first entry that covers it; later ones get an `except`.
    fn translate(self, mut entries: Vec<(Key, Action)>) -> Result<Vec<RuleSpec>, String> {
        entries.sort_by(|(a, _), (b, _)| a.rank.cmp(&b.rank));
        let (mut rules, mut earlier, mut taken) =
            (Vec::new(), Vec::<Pattern>::new(), FnSet::default());
        for (
            Key {
                rank: (_, _, key),
                pattern,
            },
            Action(action),
        ) in entries
        {
            let covered = pattern.functions();
            if covered.iter().all(|id| taken.contains(id)) {
                continue;
            }
            let overlaps =
                |other: &&Pattern| other.functions().iter().any(|id| covered.contains(id));
            let rule = RuleSpec {
                name: Some(format!("{}.{key}", self.key)),
                call: vec![pattern.clone()],
                except: earlier.iter().filter(overlaps).cloned().collect(),
                ..action
            };
            match rule.check() {
                Ok(_) => rules.push(rule.canonical()),
                // A shield has done its work by now, even on a function that could not fail.
                Err(_) if !rule.must_fire() => {}
                Err(problem) => return Err(format!("{}: {problem}", quoted(&key))),
            }
            taken |= covered;
            earlier.push(pattern);
        }
        Ok(rules)
    }
}
