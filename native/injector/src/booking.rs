//! Books each driver call that makes or frees an object, and fails allocations past `memoryLimit`.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cufaultinj_core::Call;
use cufaultinj_core::catalogue::Kind;
use cufaultinj_core::engine::Plan;
use cufaultinj_core::inventory::{Inventory, Key, Object, Release};
use cufaultinj_core::observe::SiteTally;

use crate::call::CudaCall;
use crate::driver::driver;
use crate::params::{MemoryOp, Name};
use crate::{engine, observe};

/// A call that is booked in part, until its exit tells how it ended.
pub enum Booking {
    Make {
        /// Physical memory has none.
        kind: Option<Kind>,
        name: Name,
        object: Object,
        site: Option<&'static SiteTally>,
    },
    Free(Key, Object),
    Release {
        physical: u64,
    },
    Unmap(Vec<(u64, u64)>),
    ReleasePrimary {
        device: i32,
        context: usize,
    },
    /// A call that is booked at its exit alone.
    Later(MemoryOp),
    /// Only its status matters.
    Nothing,
}

/// The allocation would pass the limit.
pub struct PastLimit;

/// Whether the process has begun to exit, when the runtime lets go of its contexts.
static EXITING: AtomicBool = AtomicBool::new(false);
static WATCHES_EXIT: Once = Once::new();

/// Comes after CUDA has started, so the handler runs before CUDA's own.
fn watch_exit() {
    extern "C" fn exiting() {
        EXITING.store(true, Relaxed);
    }
    // SAFETY: the handler is never unloaded.
    WATCHES_EXIT.call_once(|| _ = unsafe { libc::atexit(exiting) });
}

impl Booking {
    /// At the entry of a driver call that asks for `op`. Its `site` may be known. What is made
    /// for a pool's cache counts at no site, since the pool's blocks do.
    pub fn enter(
        plan: &Plan,
        call: &CudaCall,
        op: MemoryOp,
        site: Option<&'static SiteTally>,
        is_cached: bool,
    ) -> Result<Self, PastLimit> {
        let MemoryOp::Make {
            kind,
            name,
            bytes,
            device,
            limited,
        } = op
        else {
            let booking = plan.inventory().and_then(|it| Self::take(it, op));
            return Ok(booking.unwrap_or(Self::Nothing));
        };
        // Only stream-ordered allocations have a stream. A captured one is graph memory.
        let stream = call.params.stream();
        if stream.is_some_and(|stream| driver().is_ok_and(|it| it.is_capturing(stream))) {
            return Ok(Self::Nothing);
        }
        let outlives = stream.is_some() || matches!(kind, None | Some(Kind::Graph | Kind::Pool));
        let device = device.or_else(|| call.device()).unwrap_or_default();
        let mut object = Object::new(bytes, device, if outlives { 0 } else { call.context() });
        if let Some(ledger) = plan.ledger().filter(|_| limited)
            && !object.charge(ledger)
        {
            let (function, (free, _)) = (call.function().info().name, ledger.info(device));
            engine().log_fault(&format_args!(
                "memoryLimit failed {function} of {bytes} bytes; {free} are free"
            ));
            return Err(PastLimit);
        }
        let site = (plan.has_sites() && !is_cached).then(|| site.or_else(|| observe::site(call)));
        Ok(Self::Make {
            kind,
            name,
            object,
            site: site.flatten(),
        })
    }

    fn take(inventory: &Inventory, op: MemoryOp) -> Option<Self> {
        Some(match op {
            MemoryOp::Free(key) => Self::Free(key, inventory.take(key)?),
            MemoryOp::Release { handle } => Self::Release {
                physical: inventory.physical(handle)?,
            },
            MemoryOp::Unmap { address, bytes } => {
                Self::Unmap(inventory.take_mappings(address, bytes))
            }
            MemoryOp::ReleaseDevice { device } => {
                let matters = WATCHES_EXIT.is_completed() && !EXITING.load(Relaxed);
                let context = driver().ok().filter(|_| matters)?.primary_context(device)?;
                Self::ReleasePrimary { device, context }
            }
            other => Self::Later(other),
        })
    }

    /// At the call's exit, with the plan of its entry. `Release::Done` stands for any success, and
    /// `told` is whether the program learns of it.
    pub fn leave(self, plan: &Plan, call: &CudaCall, how: Release, told: bool) {
        let Some(inventory) = plan.inventory() else {
            return;
        };
        let end_contexts = |ends: &dyn Fn(usize, u32) -> bool, is_reset| {
            inventory.end_contexts(ends, how, is_reset);
            observe::note_reset(how != Release::Refused);
        };
        match self {
            Self::Free(key, mut object) => {
                if how == Release::Done && observe::is_collecting(call.facts) {
                    object.abandon();
                }
                inventory.settle(key, object, how);
            }
            Self::Release { physical } => inventory.settle_handle(physical, how),
            Self::Unmap(mappings) => inventory.settle_mappings(mappings, how),
            Self::Later(MemoryOp::DestroyContext { context }) => {
                end_contexts(&|owner, _| owner == context, false);
            }
            Self::Later(MemoryOp::ResetDevice { device }) => {
                end_contexts(&|_, owner| owner == device.cast_unsigned(), true);
            }
            _ if how != Release::Done => {}
            Self::Make {
                kind,
                name,
                mut object,
                site,
            } => {
                let Some(name) = read(name) else { return };
                watch_exit();
                observe::note_reset(false);
                if let Some(site) = site.filter(|_| told) {
                    object.hold(site);
                }
                match kind {
                    Some(kind) => inventory.add((kind, name), object),
                    None => inventory.add_physical(name, object),
                }
            }
            Self::ReleasePrimary { device, context } => {
                if driver().is_ok_and(|driver| !driver.has_primary_context(device)) {
                    end_contexts(&|owner, _| owner == context, false);
                }
            }
            Self::Later(MemoryOp::Retain { out, address }) => {
                if let Some(handle) = read(Name::Written(out)) {
                    inventory.retained(address, handle);
                }
            }
            Self::Later(MemoryOp::Map { address, handle }) => inventory.mapped(address, handle),
            Self::Later(MemoryOp::Info { free, total }) => {
                if let Some(ledger) = plan.ledger() {
                    let (seems_free, limit) = ledger.info(call.device().unwrap_or_default());
                    lower(free, seems_free);
                    lower(total, limit);
                }
            }
            Self::Later(_) | Self::Nothing => {}
        }
    }
}

/// For a call that has succeeded. An allocation of no bytes makes nothing.
fn read(name: Name) -> Option<u64> {
    match name {
        Name::Given(address) => Some(address),
        // SAFETY: the call has written through its out-pointer, unless that is null.
        Name::Written(out) => unsafe { out.as_ref() }.copied().filter(|&name| name != 0),
    }
}

/// Lowers a size that the driver has just written.
fn lower(size: *mut usize, most: u64) {
    // SAFETY: the call succeeded, so its out-pointer is null or valid.
    if let Some(size) = unsafe { size.as_mut() } {
        *size = (*size).min(most as usize);
    }
}
