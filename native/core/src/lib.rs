//! Rules, config, the catalogue of calls and errors, the engine and events.
#![forbid(unsafe_code)]

pub mod catalogue;
pub mod config;
mod count;
pub mod engine;
mod error;
mod event;
pub mod events_file;
mod hash;
pub mod inventory;
pub mod job;
pub mod job_folder;
mod journal;
mod lock;
pub mod loss;
pub mod memory;
mod name;
pub mod observe;
pub mod rank;
pub mod record;
pub mod text_file;

pub use config::{Config, Fault, RuleSpec, When, select};
pub use count::{Count, Counts, Setting};
pub use engine::{Call, Engine, Shot};
pub use error::{EXIT_CONFIG, Error};
pub use event::{Event, Task};
pub use name::Name;
