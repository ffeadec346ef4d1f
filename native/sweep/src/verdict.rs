//! What is said of one run, and of a whole sweep.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Worst first.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Wrong,
    Crashed,
    Hung,
    Leaked,
    Damaged,
    Unchecked,
    Unreached,
    #[default]
    Reported,
    Recovered,
}

impl Verdict {
    pub const ALL: [Verdict; 9] = [
        Verdict::Wrong,
        Verdict::Crashed,
        Verdict::Hung,
        Verdict::Leaked,
        Verdict::Damaged,
        Verdict::Unchecked,
        Verdict::Unreached,
        Verdict::Reported,
        Verdict::Recovered,
    ];

    pub fn is_finding(self) -> bool {
        self <= Verdict::Damaged
    }

    /// Whether the program went on as if nothing had happened.
    pub fn is_absorbed(self) -> bool {
        matches!(self, Verdict::Recovered | Verdict::Unchecked)
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Verdict::Wrong => "gave another result, or failed an assertion",
            Verdict::Crashed => "died of a signal, a bug, a sanitizer's report or a GPU exception",
            Verdict::Hung => "ran past the time limit",
            Verdict::Leaked => "holds what a clean run gives back",
            Verdict::Damaged => "spoiled the run after it",
            Verdict::Unchecked => "finished, but the evidence does not decide",
            Verdict::Unreached => "nothing was injected",
            Verdict::Reported => "ended with an error",
            Verdict::Recovered => "finished with the same result",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Passed,
    /// It has new findings.
    Failed,
    #[default]
    Inconclusive,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:?}")
    }
}
