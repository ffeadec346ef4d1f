//! Runs the programs of `tests/scenarios` as child processes, with a config and a timeout.
//!
//! They run on the stand-in driver, or on the GPU if `CUFAULTINJ_TEST_BACKEND` is `gpu`.

mod backend;
mod outcome;
mod scenario;
mod session;
mod steps;

pub use backend::{
    command, library, on_gpu, product, program, report_skipped, root, scenario_library,
};
pub use outcome::{Outcome, read_events};
pub use scenario::Scenario;
pub use serde_json::{Value, json};
pub use session::{Session, eventually};
pub use steps::Steps;

/// Ends the test as skipped unless it runs on a GPU.
#[macro_export]
macro_rules! gpu_only {
    () => {
        if !$crate::on_gpu() {
            return $crate::report_skipped("a GPU");
        }
    };
}

/// Ends the test as skipped unless it runs on the stand-in.
#[macro_export]
macro_rules! standin_only {
    () => {
        if $crate::on_gpu() {
            return $crate::report_skipped("the stand-in driver");
        }
    };
}
