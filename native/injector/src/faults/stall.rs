//! `stall`: the stream waits at a gate, and the caller goes on.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use cufaultinj_core::Shot;

use super::hold::{self, BLOCK_BYTES, Gate};
use crate::driver::{self, Driver, Handle, check, fetch};
use crate::thread;

static IS_EXITING: AtomicBool = AtomicBool::new(false);

extern "C" fn end_stalls() {
    IS_EXITING.store(true, SeqCst);
    hold::open_all();
}

/// From then on no stream is held.
pub(super) fn is_exiting() -> bool {
    IS_EXITING.load(SeqCst)
}

/// Holds the stream until the rule or its time ends, or `hold::open_for` names the `owner`.
pub fn hold_stream(shot: &Shot, stream: Handle, owner: Handle) -> Result<(), i32> {
    const OUT_OF_MEMORY: i32 = 2;
    static AT_EXIT: Once = Once::new();
    // It runs before the program's earlier handlers, which may wait for the device.
    AT_EXIT.call_once(|| {
        // SAFETY: the handler is never unloaded.
        unsafe { libc::atexit(end_stalls) };
    });
    driver::on_stream(stream, |driver, context| {
        let gate = Gate::close(context, shot.term(), owner).map_err(|_| OUT_OF_MEMORY)?;
        let held = enqueue(driver, shot, gate, stream);
        if held.is_err() || is_exiting() {
            gate.open();
        }
        held
    })
}

fn enqueue(driver: &Driver, shot: &Shot, gate: Gate, stream: Handle) -> Result<(), i32> {
    const AT_LEAST: u32 = 0;
    // SAFETY: the block is never unmapped.
    let address = unsafe {
        driver.pin(gate.block, BLOCK_BYTES)?;
        fetch(|out| (driver.cuMemHostGetDevicePointer_v2)(out, gate.word.as_ptr().cast(), 0))?
    };
    if let Some(length) = shot.spec().length() {
        // The time counts from when the stream gets here.
        let term = shot.term();
        driver.enqueue(stream, move || {
            let timer = thread::spawn("cufaultinj-stall", move || {
                hold::wait(&term, Some(length));
                gate.open();
            });
            if let Err(error) = timer {
                log::error!("a stall ends early, since no thread can time it: {error}");
                gate.open();
            }
        })?;
    }
    // SAFETY: the address is the GPU's for a word that lasts.
    check(unsafe { (driver.cuStreamWaitValue32_v2)(stream, address, gate.value, AT_LEAST) })
}
