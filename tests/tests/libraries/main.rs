//! cuBLAS, cuDNN and NVML, on their stand-ins. `tests/gpu/libraries.sh` has the real ones.

mod calls;
mod commands;
mod nans;
mod nvml;

use cufaultinj_tests::*;

/// A product with one element.
const GEMM: &str = "gemm 1 1";

fn steps() -> Steps {
    Steps::of(Scenario::new("library_steps"))
}

/// cuBLAS and cuDNN have their handles, and then this rule is set.
#[track_caller]
fn with_rule(rule: Value) -> Steps {
    let mut steps = steps();
    steps.ok("blas_create").ok("dnn_create").set_rule(rule);
    steps
}
