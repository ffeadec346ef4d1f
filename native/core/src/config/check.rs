//! Whether a rule can work at all, and on which calls.

use std::collections::BTreeSet;

use super::rule::{MAX_BITS, MAX_MILLIS};
use super::{Fault, Pattern, RuleSpec, When};
use crate::catalogue::codes::{self, Code};
use crate::catalogue::{FnSet, Function, Library};

/// One in 2^64, the finest share that a draw can tell.
const LEAST_PERCENT: f64 = 100.0 / u64::MAX as f64;
const MAX_NAME: usize = 256;

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise()) }
}

/// A part of a rule that applies only to some functions: which, and those in words.
type Need = (fn(&Function) -> bool, &'static str);

const CUDA: Need = (Function::is_cuda, "CUDA calls");
const DEVICE: Need = (Function::is_on_device, "calls that work on a device");
const STREAM: Need = (Function::has_stream, "calls that use a stream");
const GROUP: Need = (|f| f.group.is_some(), "calls in a group");
const NO_POOL: Need = (|f| !f.is_pool(), "calls of CUDA and its libraries");
const SIZE: Need = (Function::has_bytes, "calls that have a size");
const ELEMENTS: Need = (
    Function::has_output,
    "matrix products and collectives, whose elements have a known type",
);

fn can_lose_its_link(function: &Function) -> bool {
    function.library == Some(Library::NCCL)
        && (function.has_stream() || function.name == "ncclCommGetAsyncError")
}

impl RuleSpec {
    /// Checks the rule, and returns the functions at which it can match.
    pub fn check(&self) -> Result<FnSet, String> {
        self.check_ranges()?;
        self.check_can_fire()?;
        self.check_fault_keys()?;
        let calls = self.applicable_calls()?;
        match self.code {
            Some(code) => able_to_return(read_in(code, &calls)?, &calls),
            None => Ok(calls),
        }
    }

    /// `code`, with a number read in the library of the calls. It stays if the rule is bad.
    pub(super) fn meant_code(&self) -> Option<Code> {
        match self.code? {
            code @ Code::Number(_) => {
                let meant = (self.applicable_calls()).and_then(|calls| read_in(code, &calls));
                Some(meant.unwrap_or(code))
            }
            code => Some(code),
        }
    }

    /// The functions that `except` covers.
    pub(crate) fn excepted(&self) -> FnSet {
        self.except
            .iter()
            .flat_map(|pattern| pattern.functions().iter())
            .collect()
    }

    /// The libraries that `call` names. The pools are not among them.
    pub fn libraries(&self) -> BTreeSet<Library> {
        let named = self.call.iter().filter_map(Pattern::library);
        named.filter(|&library| library != Library::POOLS).collect()
    }

    /// Whether it must see this library's calls, to match them or to shield what is beneath.
    pub(crate) fn names(&self, library: Library) -> bool {
        (self.call.iter().chain(&self.except)).any(|pattern| pattern.library() == Some(library))
    }

    /// The first key that only the Spark plugin can honour.
    pub fn spark_key(&self) -> Option<&'static str> {
        let keys = [
            ("executor", self.executor.is_some()),
            ("stage", self.stage.is_some()),
            ("stageAttempt", self.stage_attempt.is_some()),
            ("partition", self.partition.is_some()),
            ("attempt", self.attempt.is_some()),
            ("perExecutor", self.per_executor),
            ("duringStartup", self.during_startup),
        ];
        keys.into_iter().find_map(|(key, used)| used.then_some(key))
    }

    /// The smallest call that can match, by `minBytes` and by what the fault needs.
    pub(crate) fn least_bytes(&self) -> Option<u64> {
        let for_fault = match self.fault {
            Fault::Corrupt => self.bits.unwrap_or(1).div_ceil(8),
            Fault::Short => self.bytes.map_or(2, |size| size.0.saturating_add(1)),
            _ => 0,
        };
        let least = self
            .min_bytes
            .map_or(for_fault, |size| size.0.max(for_fault));
        (least > 0).then_some(least)
    }

    pub(crate) fn place_hash(&self) -> Option<u64> {
        u64::from_str_radix(self.place.as_ref()?, 16).ok()
    }

    fn check_ranges(&self) -> Result<(), String> {
        let counts = [
            ("millis", self.millis, MAX_MILLIS),
            ("bits", self.bits, MAX_BITS),
            ("afterMillis", Some(self.after_millis.max(1)), MAX_MILLIS),
            ("every", self.every, u64::MAX),
            ("burst", self.burst, u64::MAX),
            ("times", self.times, u64::MAX),
        ];
        for (key, value, most) in counts {
            require(value != Some(0), || format!("{key:?} must be at least 1"))?;
            require(value <= Some(most), || {
                format!("{key:?} must be at most {most}")
            })?;
        }
        let texts = [
            ("name", &self.name),
            ("kernel", &self.kernel),
            ("thread", &self.thread),
            ("caller", &self.caller),
            ("path", &self.path),
            ("executor", &self.executor),
        ];
        for (key, text) in texts {
            require(text.as_deref() != Some(""), || format!("{key:?} is empty"))?;
        }
        if self.burst_anywhere {
            let burst = self.burst.ok_or("\"burstAnywhere\" needs \"burst\"")?;
            require(self.times.is_none_or(|times| burst <= times), || {
                "with \"burstAnywhere\", \"times\" must have room for a whole \"burst\"".into()
            })?;
        }
        let percent = self.percent.unwrap_or(100.0);
        require((0.0..=100.0).contains(&percent), || {
            format!("\"percent\" must be from 0 to 100, not {percent}")
        })?;
        require(
            self.name.as_ref().is_none_or(|name| name.len() <= MAX_NAME),
            || format!("\"name\" is longer than {MAX_NAME} bytes"),
        )?;
        if let (Some(least), Some(most)) = (self.least_bytes(), self.max_bytes) {
            require(least <= most.0, || {
                format!(
                    "the rule needs {least} bytes, more than \"maxBytes\", so no call can match"
                )
            })?;
        }
        require(self.place.is_some() == self.place_hash().is_some(), || {
            "\"place\" must be the hexadecimal number that a sweep prints".into()
        })?;
        require(
            self.matches
                .as_ref()
                .is_none_or(|n| !n.is_empty() && !n.contains(&0)),
            || "\"matches\" must list at least one match, counted from 1".into(),
        )?;
        require(
            self.env
                .keys()
                .all(|key| !key.is_empty() && !key.contains(['=', '\0'])),
            || "\"env\" has a key that cannot name a variable".into(),
        )
    }

    /// Refuses keys that are each in range, but let no call through.
    fn check_can_fire(&self) -> Result<(), String> {
        let (skip, every) = (self.skip, self.every.unwrap_or(1));
        let is_taken = |n: &u64| *n > skip && (n - skip).is_multiple_of(every);
        let obstacles = [
            (
                skip.checked_add(every).is_none(),
                "\"skip\" and \"every\" pass over every match",
            ),
            (
                (self.matches.as_ref()).is_some_and(|listed| !listed.iter().any(is_taken)),
                "\"skip\" and \"every\" leave none of \"matches\", which counts all matches from 1",
            ),
            (
                self.percent
                    .is_some_and(|percent| percent > 0.0 && percent < LEAST_PERCENT),
                "\"percent\" is too small",
            ),
            (
                self.thread_id == Some(0),
                "no thread has the \"threadId\" 0",
            ),
            (
                self.env.values().any(|value| value.contains('\0')),
                "no variable can hold a NUL, as \"env\" asks",
            ),
        ];
        match obstacles.into_iter().find(|(holds, _)| *holds) {
            Some((_, why)) => Err(format!("the rule can never fire: {why}")),
            None => Ok(()),
        }
    }

    fn check_fault_keys(&self) -> Result<(), String> {
        let fault = self.fault;
        let waits = matches!(fault, Fault::Delay | Fault::Stall);
        let changes_data = matches!(fault, Fault::Corrupt | Fault::Short);
        let keys = [
            (
                "\"code\"",
                self.code.is_some(),
                matches!(fault, Fault::Error | Fault::Sticky),
            ),
            ("\"millis\"", self.millis.is_some(), waits),
            ("\"bits\"", self.bits.is_some(), fault == Fault::Corrupt),
            ("\"value\"", self.value.is_some(), fault == Fault::Corrupt),
            ("\"bytes\"", self.bytes.is_some(), fault == Fault::Short),
            (
                "\"when\": \"after\"",
                self.when == When::After,
                !changes_data,
            ),
            (
                "\"capturing\": true",
                self.capturing == Some(true),
                !matches!(fault, Fault::Stall | Fault::Corrupt),
            ),
        ];
        for (key, given, applies) in keys {
            require(applies || !given, || {
                format!("{key} does not go with the fault \"{fault}\"")
            })?;
        }
        require(self.bits.is_none() || self.value.is_none(), || {
            "give either \"bits\" or \"value\"".into()
        })
    }

    fn applicable_calls(&self) -> Result<FnSet, String> {
        let mut calls = FnSet::default();
        for pattern in &self.call {
            calls |= &pattern.targets();
        }
        require(!calls.is_empty(), || "\"call\" names no function".into())?;
        calls -= &self.excepted();
        require(!calls.is_empty(), || {
            "\"except\" leaves none of the calls in \"call\"".into()
        })?;

        let fault: Option<Need> = match self.fault {
            Fault::Error => Some((|f| f.returns_status, "calls that return a status")),
            Fault::Sticky => Some((
                |f| (f.is_cuda() && f.returns_status) || can_lose_its_link(f),
                "CUDA calls with a status, NCCL's collectives and ncclCommGetAsyncError",
            )),
            Fault::Stall => Some((
                |f| f.has_stream() && !f.is_pool(),
                "calls of CUDA and its libraries that use a stream",
            )),
            Fault::Corrupt => Some((
                |f| f.is_linear_copy() || f.has_output(),
                "linear copies, cuFile transfers, matrix products and collectives",
            )),
            Fault::Short => Some((Function::is_transfer, "cuFile reads and writes")),
            Fault::Delay | Fault::Kill => None,
            Fault::Trap | Fault::Assert | Fault::IllegalAddress | Fault::MisalignedAddress => {
                Some(CUDA)
            }
        };
        let needs: [(&str, Option<Need>); 10] = [
            (&self.fault.to_string(), fault),
            ("when", (self.when == When::After).then_some(NO_POOL)),
            ("value", self.value.map(|_| ELEMENTS)),
            ("burstAnywhere", self.burst_anywhere.then_some(GROUP)),
            (
                "kernel",
                self.kernel
                    .as_ref()
                    .map(|_| (Function::has_kernel as _, "kernel launches")),
            ),
            ("minBytes", self.min_bytes.map(|_| SIZE)),
            ("maxBytes", self.max_bytes.map(|_| SIZE)),
            ("device", self.device.map(|_| DEVICE)),
            (
                "capturing",
                (self.capturing == Some(true)).then_some(STREAM),
            ),
            (
                "path",
                self.path
                    .as_ref()
                    .map(|_| (Function::has_path as _, "calls on a cuFile handle")),
            ),
        ];
        for (key, need) in needs {
            let Some((applies, those)) = need else {
                continue;
            };
            calls = calls.iter().filter(|id| applies(id.info())).collect();
            require(!calls.is_empty(), || {
                format!(
                    "{key:?} can never apply to {:?}: it is for {those}",
                    self.call
                )
            })?;
        }
        Ok(calls)
    }
}

fn owner(library: Option<Library>) -> &'static str {
    library.map_or("CUDA", |library| library.table().name)
}

fn read_in(code: Code, calls: &FnSet) -> Result<Code, String> {
    let Code::Number(number) = code else {
        return Ok(code);
    };
    // A pool takes CUDA's number for an out-of-memory, and its other codes go by name.
    let numbered = |library: &Library| *library != Library::POOLS;
    let mut libraries = calls.iter().map(|id| id.info().library.filter(numbered));
    let library = libraries.next().flatten();
    if let Some(other) = libraries.find(|&other| other != library) {
        let (one, other) = (owner(library), owner(other));
        return Err(format!(
            "{one} and {other} each have their own codes, so {number} cannot be for both; write \
             a rule for each"
        ));
    }
    codes::by_number(library, number.into())
        .ok_or_else(|| format!("unknown code {number}: no {} error has it", owner(library)))
}

fn able_to_return(code: Code, calls: &FnSet) -> Result<FnSet, String> {
    let (name, functions) = (code.name(), || calls.iter().map(|id| id.info()));
    let is_foreign = |function: &&Function| {
        function.library != code.library() && !(function.is_pool() && code.library().is_none())
    };
    if let Some(other) = functions().find(is_foreign) {
        return Err(format!(
            "{} cannot return {name}, which is for {} calls",
            other.name,
            owner(code.library())
        ));
    }
    let able: FnSet = functions()
        .filter(|f| f.can_return(code))
        .map(|f| f.id)
        .collect();
    require(!able.is_empty(), || {
        match functions().all(Function::is_pool) {
            true => format!("none of these pools raises {name}; leave \"code\" out"),
            false => format!(
                "only cuFile's reads and writes report {name}; use one of cuFile's own codes"
            ),
        }
    })?;
    Ok(able)
}
