//! The injected library.

pub mod params;
