//! The name by which a test asks for one run again.

use std::fmt;
use std::str::FromStr;

use cufaultinj_core::catalogue::codes::{self, Code};
use serde_json::Value;

use crate::report::Target;

/// Written `PLACE/NTH/BURST`, or `PLACE/NTH/split`.
#[derive(Clone, Debug)]
pub struct Only {
    pub(crate) place: String,
    pub(crate) nth: u64,
    pub(crate) burst: u64,
    pub(crate) split: bool,
}

impl Only {
    pub(crate) fn of_target(target: &Target) -> Only {
        Only {
            place: target.place.clone(),
            nth: target.nth,
            burst: target.burst,
            split: target.is_split(),
        }
    }

    /// The run that has this rule.
    pub fn of(rule: &Value) -> Only {
        Only {
            place: rule["place"].as_str().unwrap_or_default().to_owned(),
            nth: rule["skip"].as_u64().unwrap_or(0) + 1,
            burst: rule["burst"].as_u64().unwrap_or(1),
            split: rule["code"]
                .as_str()
                .and_then(codes::by_name)
                .is_some_and(Code::is_split),
        }
    }
}

impl fmt::Display for Only {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.split {
            true => write!(f, "{}/{}/split", self.place, self.nth),
            false => write!(f, "{}/{}/{}", self.place, self.nth, self.burst),
        }
    }
}

impl FromStr for Only {
    type Err = String;

    fn from_str(text: &str) -> Result<Only, String> {
        let read = || {
            let [place, nth, burst] = Vec::from_iter(text.split('/')).try_into().ok()?;
            let split = burst == "split";
            let burst = if split { "1" } else { burst };
            Some(Only {
                split,
                place: (place.len() == 16).then(|| place.to_owned())?,
                nth: nth.parse::<u32>().ok().filter(|&nth| nth > 0)?.into(),
                burst: (burst.parse().ok()).filter(|it| crate::plan::BURSTS.contains(it))?,
            })
        };
        read().ok_or_else(|| format!("\"{text:.60}\" names no run; copy the name from a finding"))
    }
}
