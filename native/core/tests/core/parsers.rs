//! What must hold for any text at all. The fuzzer and the seeded tests both call this.

use cufaultinj_core::config::Size;
use cufaultinj_core::{Config, Event, RuleSpec};

/// No parser panics, and what one accepts it writes in a form that reads back the same.
pub fn check(text: &str) {
    if let Ok(config) = Config::parse(text, "fuzz") {
        let canonical = serde_json::to_string(&config).unwrap();
        assert_eq!(Config::parse(&canonical, "canonical"), Ok(config));
    }
    if let Ok(rule) = RuleSpec::parse(text) {
        let canonical = serde_json::to_string(&rule).unwrap();
        assert_eq!(serde_json::from_str::<RuleSpec>(&canonical).unwrap(), rule);
    }
    if let Ok(Size(bytes)) = text.parse() {
        assert_eq!(bytes.to_string().parse(), Ok(Size(bytes)));
    }
    if let Ok(event) = serde_json::from_str::<Event>(text) {
        let line = serde_json::to_string(&event).unwrap();
        assert_eq!(serde_json::from_str::<Event>(&line).unwrap(), event);
    }
}
