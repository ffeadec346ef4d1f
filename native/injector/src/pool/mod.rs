//! The interceptor of the memory pools inside a process, which works from the catalogue's table.
//!
//! `find` chooses the functions to hook. `allocate` decides on each allocation, and `fail` makes the
//! pool fail it. `blocks` keeps the inventory. `spark` and `own` serve the RAPIDS Accelerator and a
//! program's own pool.

mod allocate;
mod blocks;
mod call;
mod fail;
mod find;
pub mod own;
mod runtimes;
mod spark;
mod values;

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use cufaultinj_core::Error;
use cufaultinj_core::catalogue::pools::{self, Role};
use cufaultinj_core::engine::{Plan, Slot};
use cufaultinj_hook::{Call, Search};

pub use self::fail::is_any_failing;
use self::find::Bound;
use crate::{hooks, observe};

static SEARCH: Search = Search {
    find: find::in_module,
    refused: find::refused,
    is_on,
    hooked: fail::note_hook,
    handler: intercept,
};

/// What the hooks are on for, as a set of the following bits.
static NEEDS: AtomicU8 = AtomicU8::new(0);
const CALLS: u8 = 1;
const BLOCKS: u8 = 2;

fn needs(plan: &Plan) -> u8 {
    let any = |holds: fn(&Slot) -> bool| u8::from(pools::all().any(|it| holds(plan.slot(it))));
    (any(Slot::is_watched) * CALLS) | (any(|slot| slot.booked) * BLOCKS)
}

/// All pools are on together, since one that is failing must also fail the pools beneath it.
fn is_on(tag: usize) -> bool {
    let needed = match Bound::of(tag).line.role {
        Role::Search => return is_any_failing(),
        Role::Free | Role::HandOut => BLOCKS,
        // A thread that has begun a host allocation must see its end, also if the rule has gone.
        Role::End => return true,
        _ => CALLS,
    };
    NEEDS.load(Relaxed) & needed != 0
}

fn switch(needs: u8) {
    if NEEDS.swap(needs, Relaxed) != needs {
        SEARCH.switch();
    }
}

/// Intercepts the pools that `plan` watches. Refuses a rule on a pool that is out of reach.
pub fn arm(plan: &Plan) -> Result<(), Error> {
    let needs = needs(plan);
    if needs == 0 {
        return Ok(());
    }
    let refuse = |error| Error::State(format!("the pools cannot be hooked: {error}"));
    hooks::check_loader()?;
    // SAFETY: the table lists C++ and JNI functions that take only integers and pointers.
    unsafe { SEARCH.run() }.map_err(refuse)?;
    for pool in pools::with_bits(observe::pools_out_of_reach()) {
        if let Some(rule) = plan.rule_at(pool) {
            let name = pool.info().name;
            return Err(Error::State(format!(
                "rule {rule:?}: {}. Put {name} into the rule's \"except\", or name @alloc to fail \
                 only the driver's allocations",
                pools::out_of_reach(name)
            )));
        }
    }
    switch(needs | NEEDS.load(Relaxed));
    Ok(())
}

/// Lets the calls that `plan` does not need go straight on again.
pub fn settle(plan: &Plan) {
    if !is_any_failing() {
        switch(needs(plan));
    }
}

fn intercept(call: &Call) -> Option<u64> {
    let bound = Bound::of(call.tag());
    match bound.line.role {
        Role::Allocate => allocate::intercept(call, bound),
        Role::Search => fail::search(call, bound),
        Role::Grow => allocate::grow(call, bound),
        Role::Note => allocate::note(call, bound),
        Role::HandOut => blocks::hand_out(call, bound),
        Role::Free => blocks::free(call, bound),
        Role::Begin => spark::begin_host_allocation(call, bound),
        Role::End => spark::end_host_allocation(call, bound),
        Role::Uses(_) => None,
    }
}
