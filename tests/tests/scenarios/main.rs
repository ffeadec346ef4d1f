//! What users are promised, tested alike on the stand-in driver and on a GPU.

mod allocations;
mod api;
mod bad_input;
mod bursts;
mod config;
mod corrupt;
mod errors;
mod exceptions;
mod excluded_gpus;
mod faults;
mod filters;
mod holds;
mod inventory;
mod memory_limit;
mod nccl;
mod nvidia;
mod observing;
mod reload;
mod sweep;
mod tracing;
mod triggers;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// A step that makes one allocation, and frees it if it succeeds.
const BORROW: &str = "borrow plain 256";
