//! Rules, config, the catalogue of calls and errors, the engine and events.
#![forbid(unsafe_code)]

pub mod catalogue;
