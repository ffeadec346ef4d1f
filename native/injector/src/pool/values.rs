//! Reads the arguments and the result of a pool's function.

use std::mem::transmute;

use cufaultinj_core::catalogue::pools::{Step, Value};
use cufaultinj_hook::Call;

use super::find::Bound;
use super::runtimes::PYTHON;

/// The table lists only functions whose arguments are in registers.
const WORDS: usize = 6;

#[inline]
pub fn arguments(call: &Call) -> [u64; WORDS] {
    // SAFETY: a hook has saved at least this many registers.
    unsafe { call.words().cast::<[u64; WORDS]>().read() }
}

#[inline]
pub fn argument(call: &Call, position: Option<usize>) -> Option<u64> {
    Some(arguments(call)[position?])
}

/// Calls the pool's function with these arguments. It may throw.
#[inline]
pub fn proceed(call: &Call, [a, b, c, d, e, f]: [u64; WORDS]) -> u64 {
    type Function = unsafe extern "C-unwind" fn(u64, u64, u64, u64, u64, u64) -> u64;
    // SAFETY: the function ignores the arguments beyond its own, and returns at most one word.
    unsafe { transmute::<usize, Function>(call.original())(a, b, c, d, e, f) }
}

/// Whether an `allocate` that has returned this has succeeded. Those with no result throw instead.
#[inline]
pub fn has_succeeded(bound: &Bound, result: u64) -> bool {
    result != 0 || (bound.line.address).is_some_and(|value| value.argument.is_some())
}

/// The address of the block that a call is about, unless it is null.
pub fn address(call: &Call, bound: &Bound, result: u64) -> Option<u64> {
    let Value { argument: at, step } = bound.line.address?;
    let base = Some(argument(call, at).unwrap_or(result)).filter(|&base| base != 0)?;
    // SAFETY: the table says what this word points to. A Cython function runs with the GIL.
    let address = unsafe {
        match step {
            Step::Itself => base,
            Step::Behind(offset) => (base as *const u64).byte_add(offset).read(),
            Step::Attribute => PYTHON.get()?.ptr_of(base as usize),
        }
    };
    (address != 0).then_some(address)
}
