//! Turns a template and the places of a clean run into rules.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use cufaultinj_core::catalogue::{self, Function, Group};
use cufaultinj_core::observe::Seen;
use cufaultinj_core::{Fault, RuleSpec};
use cufaultinj_stack::{Frame, Symbols};
use serde_json::{Value, json};

use crate::evidence::Evidence;
use crate::report::{Target, Untried};
use crate::site;
use crate::text::printable;

const RULE_NAME: &str = "sweep";
/// Past those that tell places apart, native frames mostly repeat an interpreter's loop.
const MAX_NATIVE_FRAMES: usize = 48;
/// Each is tried where the one before is absorbed.
pub const BURSTS: [u64; 3] = [1, 4, 32];
/// These try an allocation twice, so 4 in a row would also fail a handler's only retry, and leave it
/// unchecked. There that burst is first tried at half its length.
const TRY_TWICE: [&str; 2] = ["/libc10_cuda.so", "/numba/cuda/cudadrv/driver.py"];

/// What to inject, and into which calls: a rule without triggers.
#[derive(Clone, Debug)]
pub struct Template(RuleSpec);

impl Template {
    pub fn new(rule: RuleSpec) -> Result<Template, String> {
        // A real exception has `times: 1` by default.
        let own_times = rule
            .times
            .filter(|&n| n != 1 || rule.fault.exception_code().is_none());
        let triggers = [
            ("percent", rule.percent.is_some()),
            ("skip", rule.skip > 0),
            ("every", rule.every.is_some()),
            ("matches", rule.matches.is_some()),
            ("burst", rule.burst.is_some()),
            ("times", own_times.is_some()),
            ("afterMillis", rule.after_millis > 0),
            ("perExecutor", rule.per_executor),
        ];
        match triggers.into_iter().find(|(_, given)| *given) {
            Some((key, _)) => Err(format!(
                "a sweep chooses when its rule fires, so take {key:?} out of it; keep the calls, \
                 the fault and the filters"
            )),
            None => Ok(Template(RuleSpec { name: None, ..rule })),
        }
    }

    pub fn rule(&self) -> &RuleSpec {
        &self.0
    }

    /// Whether its faults are such as a program is meant to live through.
    pub fn fails_only_allocations(&self) -> bool {
        let calls = self.0.check().unwrap_or_default();
        self.returns_error() && calls.iter().all(|id| is_allocation(id.info()))
    }

    fn returns_error(&self) -> bool {
        self.0.fault == Fault::Error && self.0.code.is_none_or(|code| !code.is_fatal())
    }

    /// The rule that fails one call, as short as it can be written.
    fn aim(&self, place: &Place, aim: Aim) -> Value {
        let mut rule = json!({"name": RULE_NAME});
        let Value::Object(keys) = json!(self.0) else {
            unreachable!("a rule is an object");
        };
        let kept = keys
            .into_iter()
            .filter(|(key, _)| key != "except" && key != "mayNotFire");
        kept.for_each(|(key, value)| rule[key] = value);
        rule["call"] = place.function.name.into();
        let default = place.function.default_code();
        if self.0.fault == Fault::Error && self.0.code.is_none() {
            rule["code"] = default.name().into();
            // No GPU gives such an error just once.
            if default.is_fatal() {
                rule["fault"] = "sticky".into();
            }
        }
        if rule["fault"] == "error" {
            rule.as_object_mut().map(|keys| keys.shift_remove("fault"));
        }
        rule["place"] = place.id.as_str().into();
        if let Some((variable, rank)) = &place.rank {
            rule["env"][variable] = rank.as_str().into();
        }
        if aim.nth > 1 {
            rule["skip"] = (aim.nth - 1).into();
        }
        if aim.burst > 1 {
            (rule["burst"], rule["burstAnywhere"]) = (aim.burst.into(), true.into());
        }
        rule["times"] = aim.burst.into();
        rule
    }
}

pub fn is_allocation(function: &Function) -> bool {
    matches!(function.group, Some(Group::Alloc | Group::HostAlloc))
}

/// One row of the report, in its order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Aim {
    pub place: usize,
    pub nth: u64,
    pub burst: u64,
}

pub struct Place {
    pub function: &'static Function,
    pub id: String,
    kernel: Option<String>,
    pub stack: Arc<[Frame]>,
    /// From the process that is to be hit, and from all.
    pub calls: u64,
    all_calls: u64,
    at_seconds: f64,
    /// That process's rank variable and value.
    rank: Option<(String, String)>,
}

impl Place {
    pub fn untried(&self, why: &str) -> Untried {
        Untried {
            title: format!(
                "{} in {}",
                self.function.name,
                site::describe(&self.stack, &self.id)
            ),
            place: self.id.clone(),
            why: why.to_owned(),
        }
    }
}

/// A stack with its names.
pub fn named(stack: &[Frame], symbols: &mut Symbols) -> Arc<[Frame]> {
    let mut native = 0;
    let kept = stack.iter().filter(|frame| {
        let is_native = frame.language == cufaultinj_stack::Language::Native;
        native += usize::from(is_native);
        !is_native || native <= MAX_NATIVE_FRAMES
    });
    symbols.name(&Vec::from_iter(kept.cloned())).into()
}

/// A site, with the rank that is to be hit there and the calls of all processes.
type Reached<'a> = (&'a Seen, Option<&'a (String, String)>, u64);

fn reached(run: &Evidence) -> HashMap<(&str, u64), Reached<'_>> {
    let mut processes: Vec<_> = run.processes.iter().collect();
    // Each place goes to the lowest rank that reaches it, so that verdicts do not depend on a race.
    processes.sort_by_key(|p| p.rank.as_ref().map(|(_, rank)| rank.parse::<u32>().ok()));
    let has_ranks = processes.iter().any(|p| p.rank != processes[0].rank);
    let mut sites = HashMap::new();
    for process in processes {
        for seen in process.observed.sites.iter().filter(|seen| seen.calls > 0) {
            let rank = process.rank.as_ref().filter(|_| has_ranks);
            sites
                .entry((&*seen.call, seen.place))
                .or_insert((seen, rank, 0))
                .2 += seen.calls;
        }
    }
    sites
}

pub struct Plan {
    template: Template,
    /// In the order in which a warm run reaches them.
    pub places: Vec<Place>,
    /// Those that only the runs before it reached.
    pub cold: Vec<Untried>,
    /// The bursts whose half has been absorbed.
    whole: BTreeSet<Aim>,
}

impl Plan {
    pub fn empty(template: Template) -> Plan {
        Plan {
            template,
            places: Vec::new(),
            cold: Vec::new(),
            whole: BTreeSet::new(),
        }
    }

    pub fn find_places(&mut self, warm: &Evidence, earlier: &[Evidence], symbols: &mut Symbols) {
        let mut others: HashMap<_, _> = earlier.iter().flat_map(reached).collect();
        let mut sites = reached(warm);
        for (key, (_, rank, _)) in &mut sites {
            // Work that moves between ranks is failed wherever it turns up.
            let before = others.remove(key);
            rank.take_if(|ours| before.is_some_and(|(_, theirs, _)| theirs != Some(ours)));
        }
        let mut describe = |sites: HashMap<_, Reached>| -> Vec<Place> {
            let mut sites = Vec::from_iter(sites.into_values());
            sites.sort_by(|a, b| a.0.time.total_cmp(&b.0.time));
            let start = sites.first().map_or(0.0, |first| first.0.time);
            let place = |(seen, rank, all_calls): Reached| {
                let mut forms = catalogue::named(&seen.call)
                    .iter()
                    .map(|id| id.info())
                    .collect::<Vec<_>>();
                forms.retain(|function| function.name == seen.call);
                Some(Place {
                    function: forms.pop()?,
                    id: format!("{:016x}", seen.place),
                    kernel: seen.kernel.as_deref().map(printable),
                    stack: named(&seen.stack, symbols),
                    calls: seen.calls,
                    all_calls,
                    at_seconds: seen.time - start,
                    rank: rank.cloned(),
                })
            };
            sites.into_iter().filter_map(place).collect()
        };
        self.places = describe(sites);
        let cold = describe(others);
        self.cold = Vec::from_iter(
            cold.iter()
                .map(|it| it.untried("a warm run does not reach it")),
        );
    }

    /// The next run at this place, if this one's fault is absorbed.
    pub fn deeper(&self, aim: Aim) -> Option<Aim> {
        let deepens =
            self.template.returns_error() && is_allocation(self.places[aim.place].function);
        let burst = BURSTS
            .into_iter()
            .find(|&burst| deepens && burst > aim.burst)?;
        Some(Aim { burst, ..aim })
    }

    fn is_halved(&self, aim: Aim) -> bool {
        let tries_twice = |frame: &Frame| TRY_TWICE.iter().any(|it| frame.module.ends_with(it));
        aim.burst == BURSTS[1]
            && !self.whole.contains(&aim)
            && self.places[aim.place].stack.iter().any(tries_twice)
    }

    /// Gives a burst its whole length from now on. Returns whether it had less.
    pub fn lengthen(&mut self, aim: Aim) -> bool {
        self.is_halved(aim) && self.whole.insert(aim)
    }

    /// Of all processes.
    pub fn calls(&self) -> u64 {
        self.places.iter().map(|place| place.all_calls).sum()
    }

    fn rule(&self, aim: Aim) -> Value {
        let burst = aim.burst / if self.is_halved(aim) { 2 } else { 1 };
        (self.template).aim(&self.places[aim.place], Aim { burst, ..aim })
    }

    pub fn spec(&self, aim: Aim) -> RuleSpec {
        serde_json::from_value(self.rule(aim)).expect("a template's rules are valid")
    }

    pub fn title(&self, aim: Aim) -> String {
        self.target(aim, &|_| String::new()).title()
    }

    pub fn target(&self, aim: Aim, reproduce: &dyn Fn(&Value) -> String) -> Target {
        let (place, rule) = (&self.places[aim.place], self.rule(aim));
        let text = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
        Target {
            call: place.function.name.to_owned(),
            place: place.id.clone(),
            nth: aim.nth,
            burst: aim.burst,
            calls: place.calls,
            at_seconds: place.at_seconds,
            kernel: place.kernel.clone().filter(|_| aim.nth == 1),
            fault: rule.get("fault").map_or("error".into(), text),
            code: rule.get("code").map(text),
            stack: Arc::clone(&place.stack),
            reproduce: reproduce(&rule),
            rule,
        }
    }
}
