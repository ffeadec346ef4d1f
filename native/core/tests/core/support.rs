//! An engine with no process around it, and calls made by hand.

use std::rc::Rc;

use cufaultinj_core::catalogue::{self, FnId};
use cufaultinj_core::engine::{Above, Host, Lane, Plan, Thread};
use cufaultinj_core::{Call, Engine, Error, Name, RuleSpec};
use proptest::test_runner::{Config, RngSeed};

/// Arms anything but a plan that watches this function.
pub const UNARMABLE: &str = "cuProfilerStart";

struct Nowhere;

impl Host for Nowhere {
    fn arm(&self, plan: &Plan) -> Result<(), Error> {
        let only = plan.watched().len() < 100 && plan.watched().contains(id(UNARMABLE));
        if only {
            Err(Error::State("no CUPTI".into()))
        } else {
            Ok(())
        }
    }

    fn settle(&self, _: &Plan) {}

    fn exclude_gpus(&self, _: &[u32]) -> Result<(), Error> {
        Ok(())
    }

    fn spawn(&self, _: &str, work: Box<dyn FnOnce() + Send>) -> std::io::Result<()> {
        std::thread::Builder::new().spawn(work).map(drop)
    }
}

pub fn engine(rules: &[&str]) -> &'static Engine {
    let engine = Box::leak(Box::new(Engine::new(Box::new(Nowhere))));
    for text in rules {
        engine.set_rule(rule(text)).unwrap();
    }
    engine
}

pub fn rule(text: &str) -> RuleSpec {
    RuleSpec::parse(text).unwrap()
}

pub fn id(name: &str) -> FnId {
    catalogue::functions()
        .find(|function| function.name == name)
        .unwrap()
        .id
}

pub struct Fake(pub FnId, pub u64);

impl Thread for Fake {
    fn name(&self) -> Rc<Name> {
        Rc::new(Name::new(vec!["main".into()]))
    }

    fn id(&self) -> u32 {
        1
    }
}

impl Call for Fake {
    fn function(&self) -> FnId {
        self.0
    }

    fn thread(&self) -> &impl Thread {
        self
    }

    fn bytes(&self) -> Option<u64> {
        Some(self.1)
    }
}

/// Makes one call, and gives the name of the rule that injected.
pub fn call_under(lane: &mut Lane, call: &Fake, above: Option<Above>) -> Option<String> {
    lane.refresh();
    let mut shot = lane.decide(call, above, true)?;
    shot.commit(call).then(|| shot.spec().name.clone().unwrap())
}

/// Makes `calls` allocations on one thread, and gives those that were hit, counted from 1.
pub fn hits(engine: &'static Engine, calls: u64) -> Vec<u64> {
    let (mut lane, call) = (Lane::new(engine), Fake(id("cuMemAlloc_v2"), 4096));
    (1..=calls)
        .filter(|_| call_under(&mut lane, &call, None).is_some())
        .collect()
}

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(41),
        failure_persistence: None,
        ..Config::default()
    }
}
