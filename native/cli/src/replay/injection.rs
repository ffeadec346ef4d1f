//! What must come out the same in a replay, in a form of which millions fit into memory.

use std::collections::HashSet;
use std::rc::Rc;

use cufaultinj_core::Fault;
use cufaultinj_core::catalogue::Api;
use serde::{Deserialize, Serialize};

use crate::calls::function;

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Injection {
    #[serde(flatten)]
    pub kind: Rc<Kind>,
    pub n: u64,
    pub bytes: Option<u64>,
    pub flipped: Option<Box<[u64]>>,
    pub element: Option<u64>,
}

/// The part that many injections have in common.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Kind {
    pub rule: String,
    pub call: String,
    pub fault: Fault,
    pub code: Option<i32>,
    pub kernel: Option<String>,
}

/// A list that holds each kind once.
#[derive(Default)]
pub struct Injections {
    pub list: Vec<Injection>,
    kinds: HashSet<Rc<Kind>>,
}

impl Injections {
    pub fn push(&mut self, mut injection: Injection) {
        match self.kinds.get(&injection.kind) {
            Some(known) => injection.kind = Rc::clone(known),
            None => drop(self.kinds.insert(Rc::clone(&injection.kind))),
        }
        self.list.push(injection);
    }
}

impl Injection {
    /// The match that it was.
    pub fn key(&self) -> (&str, u64) {
        (&self.kind.rule, self.n)
    }

    /// Release 0.1.0 recorded some of a group's calls at the runtime, which now match at the driver.
    pub fn is_repeated_by(&self, now: &Self) -> bool {
        let group = |it: &Self, api| function(&it.kind.call).filter(|f| f.id.api() == api)?.group;
        let is_beneath = || {
            let kind = Kind {
                call: self.kind.call.clone(),
                ..Kind::clone(&now.kind)
            };
            group(self, Api::Runtime).is_some_and(|was| group(now, Api::Driver) == Some(was))
                && (&*self.kind, self.n, self.bytes, &self.flipped)
                    == (&kind, now.n, now.bytes, &now.flipped)
        };
        self == now || is_beneath()
    }

    pub fn describe_call(&self) -> String {
        let mut text = self.kind.call.clone();
        text.extend(self.kind.kernel.iter().map(|name| format!(" of {name}")));
        text.extend(self.bytes.map(|bytes| format!(" of {bytes} bytes")));
        text
    }
}
