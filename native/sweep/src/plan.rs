//! Turns a template and the places of a clean run into rules.

use std::collections::{BTreeSet, HashMap, HashSet};

use cufaultinj_core::catalogue::codes::Code;
use cufaultinj_core::catalogue::{self, Function, Group};
use cufaultinj_core::engine::OUT_OF_MEMORY;
use cufaultinj_core::observe::Seen;
use cufaultinj_core::{Fault, RuleSpec};
use cufaultinj_stack::Symbols;
use serde_json::{Value, json};

use crate::cause::allocates;
use crate::evidence::Evidence;
use crate::known::{START_UP_CALLS, lists};
use crate::report::{Target, Untried};
use crate::stack::Stack;
use crate::text::printable;

const RULE_NAME: &str = "sweep";
/// The most calls that are failed at a place whose callers cannot be read.
const MAX_HIDDEN_CALLS: u64 = 1000;
/// Each is tried where the one before is absorbed.
pub const BURSTS: [u64; 3] = [1, 4, 32];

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

    /// The calls that make a context or load a module. A sweep fails them with out-of-memory.
    pub fn start_up_calls() -> impl Iterator<Item = &'static str> {
        START_UP_CALLS.split(' ')
    }

    /// Whether it can leave a kernel waiting for ever, which only the end of the process stops.
    pub fn can_hang_gpu(&self) -> bool {
        let skips_launches = self.0.fault == Fault::Error && self.has(Group::Launch);
        skips_launches || (self.0.fault == Fault::Stall && self.0.millis.is_none())
    }

    fn has(&self, group: Group) -> bool {
        let calls = self.0.check().unwrap_or_default();
        calls.iter().any(|id| id.info().group == Some(group))
    }

    pub fn rule(&self) -> &RuleSpec {
        &self.0
    }

    /// Whether its faults are such as a program is meant to live through.
    pub fn fails_only_allocations(&self) -> bool {
        let calls = self.0.check().unwrap_or_default();
        self.returns_error() && calls.iter().all(|id| allocates(id.info()))
    }

    /// Whether the template can match the function with this name.
    pub fn names(&self, call: &str) -> bool {
        let calls = self.0.check().unwrap_or_default();
        catalogue::named(call).iter().any(|id| calls.contains(id))
    }

    /// Whether it fails the driver's allocations and not the pools', so that a warm pool hides them.
    pub fn needs_empty_caches(&self) -> bool {
        (self.has(Group::Alloc) || self.has(Group::HostAlloc)) && !self.has(Group::POOL_ALLOC)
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
        let split = place.split().filter(|_| aim.split);
        let full = place.starts_up().then_some(Code::Cuda(OUT_OF_MEMORY));
        let default = split.or(full).unwrap_or(place.function.default_code());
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

/// One row of the report, in its order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Aim {
    pub place: usize,
    pub nth: u64,
    pub burst: u64,
    /// The run asks a retry block for a split, and not for a plain retry.
    pub split: bool,
}

pub struct Place {
    pub function: &'static Function,
    pub number: u64,
    /// That number as rules and reports have it.
    pub id: String,
    /// Only a new process comes to it.
    pub first_use: bool,
    kernel: Option<String>,
    pub stack: Stack,
    /// From the process that is to be hit, and from all.
    pub calls: u64,
    all_calls: u64,
    /// The last of its calls that both of the latest clean runs have made.
    last: u64,
    at_seconds: f64,
    /// That process's rank variable and value.
    rank: Option<(String, String)>,
}

impl Place {
    fn split(&self) -> Option<Code> {
        self.function.codes().find(|code| code.is_split())
    }

    fn starts_up(&self) -> bool {
        lists(START_UP_CALLS, self.function.name)
    }

    /// Whether its calls may come from different lines, and are too many to fail them all.
    pub fn hides_too_many(&self) -> bool {
        self.last > MAX_HIDDEN_CALLS && self.stack.hides_callers()
    }

    /// Which of its calls are failed. A loop has most to roll back at its end.
    pub fn calls_to_fail(&self, every_call: bool) -> impl Iterator<Item = u64> + use<> {
        let (last, step) = match () {
            _ if every_call => (self.calls, 1),
            _ if self.last <= MAX_HIDDEN_CALLS && self.stack.hides_callers() => (self.last, 1),
            _ => (self.last, self.last.max(2) - 1),
        };
        (1..=last).step_by(step as usize)
    }

    pub fn untried(&self, why: &str) -> Untried {
        let place = self.stack.describe(&self.id);
        Untried {
            title: format!("{} in {place}", self.function.name),
            place: self.id.clone(),
            why: why.to_owned(),
        }
    }
}

/// A site, with the rank that is to be hit there and the calls of all processes.
type Reached<'a> = (&'a Seen, Option<&'a (String, String)>, u64);

/// By function and place.
type Sites<'a> = HashMap<(&'a str, u64), Reached<'a>>;

fn reached(run: &Evidence) -> Sites<'_> {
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

/// The places of these sites of `run`, in the order in which it has reached them. `previous` has
/// the sites of the run before.
fn describe(
    sites: Sites,
    previous: Option<&Sites>,
    run: &Evidence,
    symbols: &mut Symbols,
) -> Vec<Place> {
    let mut sites = Vec::from_iter(sites.into_values());
    sites.sort_by(|a, b| a.0.time.total_cmp(&b.0.time));
    let start = sites.first().map_or(0.0, |first| first.0.time);
    let place = |(seen, rank, all_calls): Reached| {
        let ids = catalogue::named(&seen.call);
        let forms = Vec::from_iter(ids.iter().map(|id| id.info()));
        let before = previous.and_then(|it| it.get(&(&*seen.call, seen.place)));
        let last = before.map_or(seen.calls, |it| it.0.calls.min(seen.calls));
        Some(Place {
            function: forms.into_iter().rfind(|it| it.name == seen.call)?,
            number: seen.place,
            id: format!("{:016x}", seen.place),
            first_use: false,
            kernel: seen.kernel.as_deref().map(printable),
            stack: Stack::named(&seen.stack, symbols),
            // Each executor counts calls by itself, and gets other tasks in each run.
            last: if run.is_on_cluster() { 1 } else { last },
            calls: seen.calls,
            all_calls,
            at_seconds: seen.time - start,
            rank: rank.cloned(),
        })
    };
    sites.into_iter().filter_map(place).collect()
}

pub struct Plan {
    template: Template,
    /// In the order in which a warm run reaches them.
    pub places: Vec<Place>,
    /// Those that only the runs before it reached.
    pub cold: Vec<Untried>,
}

impl Plan {
    pub fn empty(template: Template) -> Plan {
        Plan {
            template,
            places: Vec::new(),
            cold: Vec::new(),
        }
    }

    pub fn find_places(&mut self, warm: &Evidence, earlier: &[Evidence], symbols: &mut Symbols) {
        let mut others: HashMap<_, _> = earlier.iter().flat_map(reached).collect();
        let (mut sites, previous) = (reached(warm), earlier.last().map(reached));
        for (key, (_, rank, _)) in &mut sites {
            // Work that moves between ranks is failed wherever it turns up.
            let before = others.remove(key);
            rank.take_if(|ours| before.is_some_and(|(_, theirs, _)| theirs != Some(ours)));
        }
        self.places = describe(sites, previous.as_ref(), warm, symbols);
        // Where the runtime starts up inside an allocation, that call's own run stands for it.
        let allocations = self.places.iter().filter(|it| allocates(it.function));
        let allocations = Vec::from_iter(allocations.map(|it| it.stack.clone()));
        let is_covered = |it: &Place| {
            allocations
                .iter()
                .any(|other| it.stack.is_in_same_call(other))
        };
        self.places.retain(|it| !(it.starts_up() && is_covered(it)));
        let cold = describe(others, previous.as_ref(), warm, symbols);
        self.cold = Vec::from_iter(
            cold.iter()
                .map(|it| it.untried("a warm run does not reach it")),
        );
    }

    /// Adds those of these places that a clean run in a new process has reached.
    pub fn add_first_uses(&mut self, run: &Evidence, wanted: &HashSet<u64>, symbols: &mut Symbols) {
        let mut sites = reached(run);
        sites.retain(|(_, place), _| wanted.contains(place));
        let mut missed = BTreeSet::from_iter(wanted.iter().copied());
        sites.keys().for_each(|(_, place)| _ = missed.remove(place));
        for place in missed.iter().map(|it| format!("{it:016x}")) {
            if !self.cold.iter().any(|it| it.place == place) {
                self.cold.push(Untried {
                    title: format!("the place {place}"),
                    place,
                    why: "only the ordinary run has reached it, after other tests".into(),
                });
            }
        }
        for mut place in describe(sites, None, run, symbols) {
            place.first_use = true;
            self.places.push(place);
        }
    }

    /// The next run at this place, if this one's fault is absorbed.
    pub fn deeper(&self, aim: Aim) -> Option<Aim> {
        let place = &self.places[aim.place];
        // A retry block can absorb any number of failures, so its split takes the place of bursts.
        let deepens =
            self.template.returns_error() && allocates(place.function) && place.split().is_none();
        let burst = BURSTS
            .into_iter()
            .find(|&burst| deepens && burst > aim.burst)?;
        Some(Aim { burst, ..aim })
    }

    /// Whether a retry block is asked to split at this place, after its plain retry.
    pub fn splits(&self, place: usize) -> bool {
        let rule = self.template.rule();
        rule.fault == Fault::Error && rule.code.is_none() && self.places[place].split().is_some()
    }

    /// Of all processes.
    pub fn calls(&self) -> u64 {
        self.places.iter().map(|place| place.all_calls).sum()
    }

    fn rule(&self, aim: Aim) -> Value {
        self.template.aim(&self.places[aim.place], aim)
    }

    pub fn spec(&self, aim: Aim) -> RuleSpec {
        serde_json::from_value(self.rule(aim)).expect("a template's rules are valid")
    }

    /// The rule of a control run, which only delays that call.
    pub fn control(&self, aim: Aim, seconds: f64) -> RuleSpec {
        let mut rule = self.spec(Aim { burst: 1, ..aim });
        (rule.fault, rule.millis) = (Fault::Delay, Some((seconds * 1000.0) as u64));
        (rule.code, rule.bits, rule.value, rule.bytes) = (None, None, None, None);
        rule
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
            first_use: place.first_use,
            kernel: place.kernel.clone().filter(|_| aim.nth == 1),
            fault: rule.get("fault").map_or("error".into(), text),
            code: rule.get("code").map(text),
            stack: place.stack.clone(),
            reproduce: reproduce(&rule),
            rule,
        }
    }
}
