//! Books the blocks that pools hand out, in the same inventory as the driver's objects.

use cufaultinj_core::catalogue::Kind;
use cufaultinj_core::inventory::Object;
use cufaultinj_hook::Call;

use super::find::Bound;
use super::values;
use crate::observe;
use crate::thread::{self, Thread};

/// Books the thread's allocation at the address that this call has, once it has succeeded.
#[inline(never)]
pub fn book(hooked: &Call, bound: &Bound, result: u64) {
    let address = values::address(hooked, bound, result);
    thread::with(|thread| add(thread, address?));
}

fn add(thread: &mut Thread, address: u64) -> Option<()> {
    let allocation = thread.calls.pool.allocation.take()?;
    if !allocation.has_asked_driver {
        observe::note_served();
    }
    let mut object = Object::new(allocation.bytes, 0, 0);
    object.hold(allocation.site?);
    let inventory = thread.lane.refresh().inventory()?;
    inventory.add((Kind::Block, address), object);
    Some(())
}

pub fn hand_out(hooked: &Call, bound: &Bound) -> Option<u64> {
    if !thread::with(|thread| thread.calls.pool.is_inside())? {
        book(hooked, bound, 0);
    }
    None
}

/// The block leaves the inventory before it is freed, since another thread may get it at once.
pub fn free(hooked: &Call, bound: &Bound) -> Option<u64> {
    let key = (Kind::Block, values::address(hooked, bound, 0)?);
    thread::with(|thread| {
        let mut object = thread.lane.refresh().inventory()?.take(key)?;
        observe::is_collecting(&thread.facts).then(|| object.abandon())
    });
    None
}
