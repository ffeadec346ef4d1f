//! Drives `tests/scenarios/steps.c`, whose steps are described in `tests/scenarios/steps/`.

use std::fmt::Display;
use std::ops::{Deref, DerefMut};

use serde_json::Value;

use crate::{Outcome, Scenario, Session, library};

pub struct Steps(Session);

impl Steps {
    /// Starts a scenario of `steps` or `no_cuda` and loads the library, which starts no CUDA.
    pub fn of(scenario: Scenario) -> Self {
        let mut steps = Self::without_api(scenario);
        steps.ok(format!("load {}", library().display()));
        steps
    }

    /// A program that knows nothing of the library.
    pub fn without_api(scenario: Scenario) -> Self {
        Self(scenario.start())
    }

    /// CUDA has started, and the steps for launches and copies have their memory.
    pub fn ready() -> Self {
        Self::of(Scenario::new("steps")).prepared()
    }

    /// Like `ready`, with one rule set through the API.
    #[track_caller]
    pub fn with_rule(rule: Value) -> Self {
        let mut steps = Self::ready();
        steps.set_rule(rule);
        steps
    }

    pub fn prepared(mut self) -> Self {
        self.ok("prepare_launches").ok("prepare_copies");
        self
    }

    #[track_caller]
    pub fn answer(&mut self, step: impl Display) -> Value {
        let answer = self.0.ask(&step.to_string());
        match serde_json::from_str(&answer) {
            Ok(value) => value,
            Err(error) => panic!("{step} answered {answer:?}: {error}"),
        }
    }

    #[track_caller]
    pub fn expect(&mut self, step: impl Display, expected: impl Into<Value>) -> &mut Self {
        let (answer, expected) = (self.answer(&step).to_string(), expected.into().to_string());
        assert!(
            answer == expected,
            "{step}: {answer:.300}, not {expected:.300}"
        );
        self
    }

    #[track_caller]
    pub fn ok(&mut self, step: impl Display) -> &mut Self {
        self.expect(step, 0)
    }

    /// Runs a step `count` times. Returns which runs failed, counted from 1.
    #[track_caller]
    pub fn failures(&mut self, count: usize, step: &str) -> Vec<usize> {
        let results = self.answer(format!("repeat {count} {step}"));
        (1..=count).filter(|run| results[run - 1] != 0).collect()
    }

    /// Calls a function of the C API, which must succeed, and returns its value.
    #[track_caller]
    pub fn api(&mut self, step: impl Display) -> Value {
        let mut reply = self.answer(&step);
        assert!(reply.get("ok").is_some(), "{step}: {reply}");
        reply["ok"].take()
    }

    /// Calls a function of the C API, which must fail so, and returns its message.
    #[track_caller]
    pub fn api_error(&mut self, step: impl Display, kind: &str) -> String {
        let reply = self.answer(&step);
        assert_eq!(
            reply["error"]["kind"],
            kind,
            "{:.200}: {reply}",
            step.to_string()
        );
        reply["error"]["message"].as_str().unwrap().to_owned()
    }

    /// Sets a rule, which is called "it" unless it has a name.
    #[track_caller]
    pub fn set_rule(&mut self, mut rule: Value) -> &mut Self {
        rule.as_object_mut()
            .unwrap()
            .entry("name")
            .or_insert("it".into());
        self.api(format!("set_rule {rule}"));
        self
    }

    #[track_caller]
    pub fn expect_count(&mut self, rule: &str, matched: u64, injected: u64) -> &mut Self {
        let count = self.api(format!("count {rule}"));
        let holds = count["matched"] == matched && count["injected"] == injected;
        assert!(
            holds,
            "not {matched} matched and {injected} injected: {count}"
        );
        self
    }

    #[track_caller]
    pub fn last_event(&mut self) -> Value {
        let mut events = self.api("events");
        events.as_array_mut().unwrap().pop().expect("no event")
    }

    /// Ends the program, however it goes.
    #[track_caller]
    pub fn wait(self) -> Outcome {
        self.0.wait()
    }

    /// Ends the program, which must go well.
    #[track_caller]
    pub fn finish(self) -> Outcome {
        let outcome = self.wait().expect_success();
        assert!(!outcome.stderr.contains("disagrees"), "{outcome:#?}");
        outcome
    }
}

impl Deref for Steps {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.0
    }
}

impl DerefMut for Steps {
    fn deref_mut(&mut self) -> &mut Session {
        &mut self.0
    }
}
