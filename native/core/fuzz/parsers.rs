//! Coverage-guided fuzzing of the parsers for configs, rules, sizes and events.
#![no_main]

#[path = "../tests/core/parsers.rs"]
mod parsers;

libfuzzer_sys::fuzz_target!(|text: &str| parsers::check(text));
