//! The interceptors for CUDA: hooks on the driver, and CUPTI for rules that name the runtime.

mod driver;
mod hit;
mod runtime;

use std::sync::LazyLock;

use cufaultinj_core::Error;
use cufaultinj_core::catalogue::{Api, FnId};
use cufaultinj_core::engine::Plan;
use cufaultinj_hook::Library;
use cufaultinj_stack::Listing;

use crate::cupti::subscription;
use crate::driver::{SONAME, driver};
use crate::hooks::{Hooked, helper};

const INIT: FnId = FnId::of(Api::Driver, 1).unwrap();

pub static DRIVER: Hooked = Hooked::new(
    "the NVIDIA driver",
    |id| id.api() == Api::Driver,
    Library {
        find: |image| (image.soname()? == SONAME).then_some(Listing::Exported),
        handler: driver::intercept,
    },
    // It starts a preloaded library, also in a forked child.
    LazyLock::new(|| vec![helper("cuInit", INIT.index())]),
);

/// Intercepts the calls that `plan` watches, or says why they cannot be reached.
pub fn arm(plan: &Plan) -> Result<(), Error> {
    if plan.foreseen().iter().any(|id| id.api() == Api::Driver) {
        match driver().or_else(|_| crate::driver::load()) {
            Err(error) if plan.needs_driver() => return Err(error),
            Ok(driver) if plan.has_kernel_filters() && !driver.names_kernels() => {
                return Err(Error::State(
                    "\"kernel\" needs a driver for CUDA 12.3 or later, which can name kernels"
                        .into(),
                ));
            }
            _ => {}
        }
    }
    DRIVER.arm(plan)?;
    if plan.slot(INIT).has_rules() {
        DRIVER.say_if_late("the first cuInit");
    }
    subscription::arm(plan, runtime::callback)
}

/// Lets go of what `plan` does not watch, as far as is safe.
pub fn settle(plan: &Plan) {
    // A faulted runtime call may have yet to come to the driver call that does its work.
    if subscription::settle(plan) && !crate::pool::is_any_failing() {
        DRIVER.settle(plan);
    }
}
