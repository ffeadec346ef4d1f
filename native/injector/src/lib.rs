//! The injected library.
//!
//! A call flows from an interceptor (`cuda`, `cufile`, `library`, `pool`) through the engine to a fault. Control
//! flows from an `entry` point through `control` to the engine.

mod booking;
mod call;
mod control;
mod cuda;
mod cufile;
mod cupti;
mod driver;
mod entry;
mod executors;
mod faults;
mod gaps;
mod gpus;
mod hooks;
mod instance;
mod job;
mod last_error;
mod library;
mod loader;
mod logger;
mod observe;
mod params;
mod pool;
mod process;
mod sweep;
mod thread;

use instance::engine;
