//! Readings of counts, and whether a rule has failed by never firing.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::RuleSpec;
use crate::hash::stable_hash;

/// A reading of one rule's counts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Count {
    pub name: String,
    /// Tells apart the settings of one name.
    pub id: u64,
    pub matched: u64,
    pub injected: u64,
    /// Whether the rule is still in force.
    pub active: bool,
    /// Whether it is a failure if the rule never fires.
    pub must_fire: bool,
}

/// A reading of one rule, with all that is needed to judge it, here or in another process.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Setting {
    pub count: Count,
    /// A hash of the rule's text.
    pub text: u64,
    /// The likely reason, should it never fire.
    pub hint: Cow<'static, str>,
    /// The libraries of its calls that have not been loaded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub absent: Vec<Cow<'static, str>>,
    /// An executor's copy of a rule of Spark's driver, which counts and judges for all of them.
    pub is_copy: bool,
    /// It is for another rank, so it can only be judged there, or for the job as a whole.
    pub is_anothers: bool,
}

impl Setting {
    /// A rule that has met no call yet.
    pub fn of(spec: &RuleSpec) -> Self {
        let hint = if spec.percent == Some(0.0) {
            ": it needs a \"percent\", and any \"interceptionCount\", above 0"
        } else if spec.place.is_some() {
            ": a \"place\" holds only for the build in which a sweep found it"
        } else {
            ""
        };
        Self {
            count: Count {
                name: spec.name.clone().unwrap_or_default(),
                must_fire: spec.must_fire(),
                ..Count::default()
            },
            text: stable_hash(spec),
            hint: hint.into(),
            absent: Vec::new(),
            is_copy: false,
            is_anothers: false,
        }
    }

    /// Says so if the rule should have fired and has not. Everything that fails for that asks here.
    pub fn never_fired(&self) -> Option<String> {
        let Count { name, matched, .. } = &self.count;
        let is_judged = self.count.must_fire && !self.is_copy && !self.is_anothers;
        (is_judged && self.count.injected == 0).then(|| {
            let hint = match &self.absent[..] {
                absent @ [_, ..] if *matched == 0 && self.hint.is_empty() => &format!(
                    ": {} was never loaded, or is linked statically and so out of reach",
                    absent.join(" or ")
                ),
                _ => &*self.hint,
            };
            format!("rule {name:?} never fired ({matched} matches){hint}")
        })
    }

    /// Adds the same rule's counts from another process.
    pub(crate) fn add(&mut self, other: Self) {
        if self.is_copy != other.is_copy {
            if self.is_copy {
                *self = other;
            }
            return;
        }
        self.count.matched += other.count.matched;
        self.count.injected += other.count.injected;
        self.absent.retain(|name| other.absent.contains(name));
        if self.hint != other.hint {
            self.hint = Cow::default();
        }
    }
}

/// A reading of every count.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Counts {
    pub injected: u64,
    pub rules: Vec<Count>,
}

/// What a test fails with, given a line for each rule that never fired.
pub(crate) fn failure_for(idle: &[String]) -> Option<String> {
    (!idle.is_empty()).then(|| {
        format!(
            "{}. If that is allowed, give it mayNotFire.",
            idle.join("; ")
        )
    })
}
