//! A sweep's plan, verdicts, baselines and reports. It knows no arguments, processes or languages.
//!
//! Its caller asks a [`Sweep`] for the next [`Trial`], makes that run, and hands back the
//! [`Evidence`], until there is a [`Report`]. A [`session`] plans the sweeps of many tests.
#![forbid(unsafe_code)]

mod attempt;
mod baseline;
mod cause;
pub mod compare;
pub mod content;
pub mod ending;
pub mod evidence;
pub mod file;
mod join;
mod judge;
mod known;
pub mod last_words;
pub mod leak;
mod only;
mod plan;
pub mod render;
pub mod report;
mod row;
pub mod session;
mod stack;
mod stored;
mod sweep;
pub mod text;
pub mod thrown;
pub mod verdict;

pub use evidence::{Evidence, Trial};
pub use only::Only;
pub use plan::Template;
pub use report::Report;
pub use stack::Stack;
pub use sweep::{Host, Options, Progress, Reproduce, Rerun, Step, Sweep};
