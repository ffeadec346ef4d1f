//! The hook on the driver's functions. A call that is to fail is not made.

use std::sync::Arc;

use cufaultinj_core::Call;
use cufaultinj_core::catalogue::codes::Code;
use cufaultinj_core::catalogue::{FnId, Group};
use cufaultinj_core::engine::{Above, Lane, OUT_OF_MEMORY, Plan};
use cufaultinj_core::inventory::Release;
use cufaultinj_core::observe::SiteTally;
use cufaultinj_hook as hook;

use super::{INIT, hit};
use crate::booking::{Booking, PastLimit};
use crate::call::CudaCall;
use crate::driver::driver;
use crate::params::{MemoryOp, Params};
use crate::thread::{Calls, Facts, Hit, RuntimeCall};
use crate::{hooks, observe, thread};

/// What is left to do once the call has been made, or left out.
struct Rest {
    hit: Hit,
    is_made: bool,
    /// With the plan of the call's entry.
    booking: Option<(Booking, Arc<Plan>)>,
}

#[inline]
fn describe<'a>(hooked: &'a hook::Call, facts: &'a Facts) -> CudaCall<'a> {
    CudaCall {
        // SAFETY: these are the arguments of the function with this tag.
        params: unsafe { Params::new(FnId::from_index(hooked.tag()), hooked.words().cast()) },
        facts,
        symbol: None,
    }
}

pub fn intercept(hooked: &hook::Call) -> Option<u64> {
    if hooked.tag() == INIT.index() {
        hooks::note_first_use();
    }
    let mut rest = None;
    thread::with(|thread| {
        let (call, lane) = (describe(hooked, &thread.facts), &mut thread.lane);
        let booked = lane.refresh().slot(call.function()).booked;
        let mut site = None;
        let hit = decide(&call, lane, &mut thread.calls, &mut site);
        if booked || hit.is_due() {
            rest = Some(begin(&call, hit, lane, &mut thread.calls, site));
        }
    });
    rest.map(|rest| finish(hooked, rest))
}

/// Gives `site` the call's, if it is counted there.
#[inline(always)]
fn decide(
    call: &CudaCall,
    lane: &mut Lane,
    calls: &mut Calls,
    site: &mut Option<&'static SiteTally>,
) -> Hit {
    let (plan, function) = (lane.plan(), call.function());
    let (slot, pinned) = (*plan.slot(function), calls.runtime_hit.is_some());
    let failing = |code| Hit { shot: None, code };
    (calls.runtime).take_if(|above| !pinned && !plan.has_watched(above.function, above.generation));
    if slot.sticky
        && let code @ Some(_) = plan.sticky_code(call)
    {
        return failing(code);
    }
    if call.lacks_context() {
        return Hit::default();
    }
    if calls.pool.starving.is_some() && calls.pool.starves_driver(function.info().group) {
        return failing(Some(OUT_OF_MEMORY));
    }
    let does_the_work = |above: &RuntimeCall| above.is_done_by(function);
    // After some codes the runtime tries again, which must not undo the fault.
    if let Some(above) = &calls.runtime
        && above.failed.is_some()
        && does_the_work(above)
    {
        return failing(above.failed);
    }
    if slot.observed && lane.observes(call, calls.runtime.as_ref().map(|above| above.function)) {
        *site = observe::count(call);
    }
    let above = calls.runtime.as_mut().map(|above| {
        let undecided = above.undecided && does_the_work(above);
        above.undecided &= !undecided;
        Above {
            function: above.function,
            undecided,
        }
    });
    let may_fire = !pinned && calls.runtime.as_ref().is_none_or(|above| !above.faulted);
    let mut shot = lane.decide(call, above, may_fire);
    if let Some((handed_down, _)) = &mut calls.runtime_hit
        && calls.runtime.as_ref().is_some_and(does_the_work)
    {
        shot = handed_down.shot.take();
    }
    Hit { shot, code: None }
}

/// Out of line, so that other calls do not pay for it.
#[inline(never)]
fn begin(
    call: &CudaCall,
    mut hit: Hit,
    lane: &Lane,
    calls: &mut Calls,
    site: Option<&'static SiteTally>,
) -> Rest {
    let (plan, function) = (lane.plan(), call.function());
    if hit.shot.is_some()
        && hit::before(&mut hit, call)
        && let Some(above) = &mut calls.runtime
    {
        above.faulted = true;
        above.failed = hit.code.filter(|_| above.is_done_by(function));
    }
    let book = || {
        let is_in_vain = |op: &MemoryOp| {
            matches!(op, MemoryOp::Make { .. }) && (hit.code.is_some() || call.lacks_context())
        };
        let op = call.params.memory().filter(|op| !is_in_vain(op));
        let booking = op.map(|op| {
            let is_cached = matches!(op, MemoryOp::Make { .. }) && calls.pool.asks_driver();
            Booking::enter(plan, call, op, site, is_cached)
        });
        let booking = booking.unwrap_or(Ok(Booking::Nothing));
        let booking = booking.inspect_err(|PastLimit| hit.code = Some(OUT_OF_MEMORY));
        Some((booking.ok()?, Arc::clone(plan)))
    };
    let booking = plan.slot(function).booked.then(book).flatten();
    let group = function.info().group;
    if hit.code.is_some()
        && group == Some(Group::Launch)
        && let (Ok(driver), Some(stream)) = (driver(), call.params.stream())
    {
        driver.break_capture(stream);
    }
    Rest {
        is_made: hit.code.is_none() || group == Some(Group::Sync),
        hit,
        booking,
    }
}

#[inline(never)]
fn finish(hooked: &hook::Call, rest: Rest) -> u64 {
    // SAFETY: each of the driver's functions returns a status, and takes far fewer arguments.
    let own = rest.is_made.then(|| unsafe { hooked.proceed() } as i32);
    let mut status = rest.hit.code.or(own);
    thread::with(|thread| {
        let (call, calls) = (describe(hooked, &thread.facts), &mut thread.calls);
        if let (Some(own @ 1..), Some((_, plan))) = (own, &rest.booking)
            && plan.has_sites()
        {
            observe::note_failure(own);
            calls.last_errors.failed(own);
        }
        if rest.hit.is_due() {
            status = hit::after(rest.hit, &call, own, &mut calls.last_errors).or(own);
        }
        if let Some((booking, plan)) = rest.booking {
            let how = match own {
                Some(0) => Release::Done,
                Some(own) if !Code::Cuda(own).is_fatal() => Release::Refused,
                _ => Release::Thwarted,
            };
            let fails_above = (calls.runtime_hit.as_ref()).is_some_and(|(hit, _)| hit.fails());
            booking.leave(&plan, &call, how, status == Some(0) && !fails_above);
        }
    });
    status.unwrap_or_default().cast_unsigned().into()
}
