//! Waits for the work that a run has queued, whose errors would otherwise show in the next.

use cufaultinj_core::catalogue::codes::Code;
use serde::Serialize;

use crate::driver::{SONAME, driver, fetch};
use crate::loader::{Shared, functions};
use crate::observe;

functions! {
    Waits {
        cuCtxSynchronize();
    }
}

#[derive(Default, Serialize)]
pub struct Waited {
    /// Those that have a primary context.
    devices: Vec<i32>,
    /// That of a dead context.
    error: Option<String>,
}

/// Starts neither CUDA nor a context.
pub fn for_every_context() -> Waited {
    let waits = Shared::loaded(SONAME).and_then(|library| Waits::load(&library).ok());
    let Some((waits, driver)) = waits.and_then(|waits| Some((waits, driver().ok()?))) else {
        return Waited::default();
    };
    // SAFETY: `fetch` passes a valid pointer.
    let count = fetch(|count| unsafe { (driver.cuDeviceGetCount)(count) }).unwrap_or(0);
    let primary = |device| Some((device, driver.primary_context(device)?));
    let (devices, mut contexts): (_, Vec<_>) = (0..count).filter_map(primary).unzip();
    let own = driver.context();
    contexts.extend((own != 0 && !contexts.contains(&own)).then_some(own));
    let mut error = None;
    for context in contexts {
        // SAFETY: the contexts are live, and the thread gets its own back.
        let status = unsafe {
            (driver.cuCtxSetCurrent)(context);
            let status = (waits.cuCtxSynchronize)();
            (driver.cuCtxSetCurrent)(own);
            status
        };
        if Code::Cuda(status).is_fatal() {
            observe::note_failure(status);
            error = Some(format!("{} ({status})", Code::Cuda(status).name()));
        }
    }
    Waited { devices, error }
}
