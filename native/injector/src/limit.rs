//! `memoryLimit`: books each allocation and free in the ledger, and fails those past the limit.

use std::num::NonZeroUsize;

use cufaultinj_core::Call;
use cufaultinj_core::memory::{Allocation, Charge, Ledger};

use crate::cupti::CudaCall;
use crate::driver::driver;
use crate::engine;
use crate::params::MemoryOp;

const OUT_OF_MEMORY: i32 = 2;

/// A call that is booked in part, until its exit tells whether it succeeded.
pub struct Booking(Entry);

enum Entry {
    Allocate {
        out: *const u64,
        allocation: Allocation,
    },
    Free {
        address: u64,
        allocation: Allocation,
    },
    Create {
        out: *const u64,
        charge: Charge,
    },
    Release {
        physical: u64,
    },
    Unmap {
        mappings: Vec<(u64, u64)>,
    },
    /// A call that is booked at its exit alone.
    Later(MemoryOp),
}

/// At a driver call's entry. An error is the code with which the call must fail.
pub fn enter(ledger: &Ledger, call: &CudaCall) -> Result<Option<Booking>, i32> {
    let Some(entry) = prepare(ledger, call) else {
        return Ok(None);
    };
    if let Entry::Allocate {
        allocation: Allocation { charge, .. },
        ..
    }
    | Entry::Create { charge, .. } = entry
        && !ledger.reserve(charge)
    {
        let (function, (free, _)) = (call.function().info().name, ledger.info(charge.device));
        let line = format_args!(
            "memoryLimit failed {function} of {} bytes; {free} are free",
            charge.bytes
        );
        engine().log_fault(&line);
        return Err(OUT_OF_MEMORY);
    }
    Ok(Some(Booking(entry)))
}

fn prepare(ledger: &Ledger, call: &CudaCall) -> Option<Entry> {
    Some(match call.params().memory()? {
        // A captured allocation is graph memory.
        MemoryOp::Allocate {
            stream: Some(stream),
            ..
        } if driver().ok()?.is_capturing(stream) => {
            return None;
        }
        MemoryOp::Allocate { bytes, out, stream } => {
            let charge = Charge {
                bytes,
                device: call.device()?,
            };
            let context = NonZeroUsize::new(call.context()).filter(|_| stream.is_none());
            Entry::Allocate {
                out,
                allocation: Allocation { charge, context },
            }
        }
        MemoryOp::Free { address } => Entry::Free {
            address,
            allocation: ledger.take(address)?,
        },
        MemoryOp::Create { bytes, out, device } => Entry::Create {
            out,
            charge: Charge {
                bytes,
                device: device?.cast_unsigned(),
            },
        },
        MemoryOp::Release { handle } => Entry::Release {
            physical: ledger.physical(handle)?,
        },
        MemoryOp::Unmap { address, bytes } => Entry::Unmap {
            mappings: ledger.take_mappings(address, bytes),
        },
        other => Entry::Later(other),
    })
}

impl Booking {
    /// At the call's exit, with the ledger of its entry.
    pub fn leave(self, ledger: &Ledger, call: &CudaCall, succeeded: bool) {
        // SAFETY: a call that succeeded has written through its out-pointer.
        let written = |out: *const u64| (succeeded && !out.is_null()).then(|| unsafe { *out });
        match self.0 {
            Entry::Allocate { out, allocation } => match written(out) {
                Some(address) => ledger.allocated(address, allocation),
                None => ledger.give_back(allocation.charge),
            },
            Entry::Create { out, charge } => match written(out) {
                Some(handle) => ledger.created(handle, charge),
                None => ledger.give_back(charge),
            },
            Entry::Free { allocation, .. } if succeeded => ledger.give_back(allocation.charge),
            Entry::Free {
                address,
                allocation,
            } => ledger.allocated(address, allocation),
            Entry::Unmap { mappings } => ledger.settle_mappings(mappings, succeeded),
            _ if !succeeded => {}
            Entry::Release { physical } => ledger.released(physical),
            Entry::Later(MemoryOp::Retain { out, address }) => {
                if let Some(handle) = written(out) {
                    ledger.retained(address, handle);
                }
            }
            Entry::Later(MemoryOp::Map { address, handle }) => {
                if let Some(physical) = ledger.physical(handle) {
                    ledger.mapped(address, physical);
                }
            }
            Entry::Later(MemoryOp::Info { free, total }) => {
                let (seems_free, limit) = ledger.info(call.device().unwrap_or_default());
                lower(free, seems_free);
                lower(total, limit);
            }
            Entry::Later(MemoryOp::Total { total }) => lower(total, ledger.usage().limit),
            Entry::Later(MemoryOp::DestroyContext { context }) => {
                ledger.drop_contexts(|owner, _| owner == context);
            }
            Entry::Later(MemoryOp::ResetDevice { device }) => {
                ledger.drop_contexts(|_, owner| owner == device.cast_unsigned());
            }
            Entry::Later(_) => {}
        }
    }
}

/// Lowers a size that the driver has just written.
fn lower(size: *mut usize, most: u64) {
    // SAFETY: the call succeeded, so its out-pointer is null or valid.
    if let Some(size) = unsafe { size.as_mut() } {
        *size = (*size).min(most as usize);
    }
}
