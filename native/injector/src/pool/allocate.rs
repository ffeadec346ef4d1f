//! The hooks on a pool's allocations. The pool's function is called outside `thread::with`, so that
//! it may throw, and so that the calls which it makes are seen.

use cufaultinj_core::catalogue::FnId;
use cufaultinj_hook::Call;

use super::blocks;
use super::call::PoolCall;
use super::fail::{self, Failing};
use super::find::Bound;
use super::spark::{self, Standing};
use super::values::{self, argument, arguments};
use crate::observe;
use crate::thread::{self, Allocation, PoolState, Thread};

/// What becomes of an allocation.
pub enum Course {
    /// It goes on with no more attention, as one does that is made on behalf of another.
    Unseen,
    /// It is made on behalf of one that is failing.
    Starved,
    Made,
    Fails(Failing),
}

/// The thread is inside a pool for as long as this lives, whatever is thrown.
struct Inside;

impl Inside {
    /// The caller makes the guard once it has left `thread::with`.
    #[inline]
    fn enter(thread: &mut Thread, pool: FnId, is_cached: bool) {
        thread.lane.within.enter(pool);
        thread.calls.pool.is_in_call = true;
        thread.calls.pool.caches = is_cached;
    }
}

impl Drop for Inside {
    #[inline]
    fn drop(&mut self) {
        thread::with(|thread| {
            thread.lane.within.leave();
            thread.calls.pool.is_in_call = false;
            thread.calls.pool.starving = None;
        });
    }
}

/// Decides on an allocation from `pool`. If it is to be booked, the thread remembers it.
#[inline(always)]
pub fn decide(hooked: &Call, bound: &Bound, pool: FnId, bytes: u64, thread: &mut Thread) -> Course {
    let (line, state) = (bound.line, &mut thread.calls.pool);
    // An ordinal is as narrow as a byte in PyTorch.
    let device = argument(hooked, line.device).map(|word| u32::from(word as u8));
    let call = PoolCall {
        pool,
        bytes,
        device: device.or(state.noted_device.take()),
        stream: argument(hooked, line.stream).map(|word| word as usize),
        name: None,
        facts: &thread.facts,
    };
    let mut site = None;
    state.allocation = None;
    if let Some(shot) = call.decide(&mut thread.lane, &mut site)
        && let Some(failing) = Failing::commit(shot, &call)
    {
        return Course::Fails(failing);
    }
    if thread.lane.plan().has_sites() && line.is_cached {
        state.allocation = Some(Allocation {
            bytes,
            site: site.or_else(|| observe::site(&call)),
            has_asked_driver: false,
        });
    }
    Course::Made
}

/// The pool that an allocation counts as, unless it is made on behalf of another.
#[inline(always)]
fn pool_of(hooked: &Call, bound: &Bound, state: &mut PoolState) -> Option<FnId> {
    let (line, noted) = (bound.line, state.noted_pool.take());
    match line.adaptor {
        _ if state.is_inside() => None,
        None => noted.or(Some(line.pool)),
        Some(_) => match spark::standing(hooked, bound) {
            Standing::Unmanaged => line.counts_as,
            Standing::Managed => Some(line.pool),
            Standing::Spilling => None,
        },
    }
}

pub fn intercept(hooked: &Call, bound: &Bound) -> Option<u64> {
    let (line, mut bytes, mut is_booked) = (bound.line, 0, false);
    // A function with no address only comes before the allocation, and has nothing beneath it.
    let encloses = line.address.is_some();
    let course = thread::with(|thread| {
        let state = &mut thread.calls.pool;
        bytes = argument(hooked, line.bytes).unwrap_or(state.noted_bytes);
        let pool = match pool_of(hooked, bound, state) {
            _ if bytes == 0 => return Course::Unseen,
            None if state.starves(line.is_host) => return Course::Starved,
            None => return Course::Unseen,
            Some(pool) => pool,
        };
        let course = decide(hooked, bound, pool, bytes, thread);
        if line.is_innermost && thread.lane.plan().ends_at_pools() && matches!(course, Course::Made)
        {
            return Course::Unseen;
        }
        if encloses {
            Inside::enter(thread, pool, line.is_cached);
            let state = &mut thread.calls.pool;
            state.starving = matches!(course, Course::Fails(_)).then_some((line.is_host, bytes));
            is_booked = state.allocation.is_some();
        }
        course
    })?;
    match course {
        Course::Unseen => None,
        Course::Starved => Some(fail::fail(hooked, bound, bytes)),
        Course::Fails(failing) => {
            let _inside = encloses.then(|| Inside);
            Some(failing.carry_out(hooked, bound, bytes))
        }
        Course::Made => {
            let inside = encloses.then(|| Inside)?;
            let result = values::proceed(hooked, arguments(hooked));
            drop(inside);
            if is_booked && values::has_succeeded(bound, result) {
                blocks::book(hooked, bound, result);
            }
            Some(result)
        }
    }
}

/// What the pool asks of the driver or of another pool as it grows is part of its own allocation.
pub fn grow(hooked: &Call, bound: &Bound) -> Option<u64> {
    thread::with(|thread| {
        let is_outermost = !thread.calls.pool.is_inside();
        is_outermost.then(|| Inside::enter(thread, bound.line.pool, true))
    })??;
    let _inside = Inside;
    Some(values::proceed(hooked, arguments(hooked)))
}

pub fn note(hooked: &Call, bound: &Bound) -> Option<u64> {
    thread::with(|thread| {
        let state = &mut thread.calls.pool;
        if let Some(bytes) = argument(hooked, bound.line.bytes) {
            state.noted_bytes = bytes;
        }
        state.noted_device = argument(hooked, bound.line.device).map(|word| word as u32);
        state.noted_pool = bound.line.counts_as;
    });
    None
}
