//! Makes a pool fail an allocation, in the way that the table gives.

use std::ffi::CString;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed, Ordering::SeqCst, fence};

use arc_swap::ArcSwap;
use cufaultinj_core::Shot;
use cufaultinj_core::catalogue::pools::{Failure, Helper, Role, Step, Value};
use cufaultinj_hook::{Call, Switch};

use super::call::PoolCall;
use super::find::Bound;
use super::runtimes::CXX;
use super::spark;
use super::values::{self, arguments};
use crate::driver::driver;
use crate::{faults, thread};

/// How many threads are failing an allocation.
static FAILING: AtomicUsize = AtomicUsize::new(0);

/// The hooks on the pools' `search` functions. They are off until an allocation is to fail, so that
/// a rule which does not fire does not pay for them.
static SEARCHES: LazyLock<ArcSwap<Vec<Switch>>> = LazyLock::new(ArcSwap::default);

pub fn note_hook(tag: usize, switch: Switch) {
    if Bound::of(tag).line.role == Role::Search {
        SEARCHES.rcu(|known| [&known[..], &[switch]].concat());
    }
}

/// While this holds, the hooks on the pools and the driver must stay on, even if the rule has gone.
/// Otherwise a pool could really get the size that has been enlarged.
pub fn is_any_failing() -> bool {
    fence(SeqCst);
    FAILING.load(SeqCst) != 0
}

/// A committed injection, until the pool has failed.
pub struct Failing(Option<Shot>);

impl Failing {
    #[cold]
    pub fn commit(mut shot: Shot, call: &PoolCall) -> Option<Self> {
        // This comes first: either `commit` sees that the rule has gone, or its remover sees this.
        FAILING.fetch_add(1, SeqCst);
        let mut failing = Self(None);
        failing.0 = Some(call.commit(&mut shot).then_some(shot)?);
        SEARCHES.load().iter().for_each(|switch| switch.turn_on());
        Some(failing)
    }

    /// Gives the function's result, unless it throws.
    #[cold]
    pub fn carry_out(mut self, hooked: &Call, bound: &Bound, bytes: u64) -> u64 {
        let code = self.0.as_ref().and_then(Shot::code);
        let (result, has_failed) = match code.filter(|code| code.is_retry() || code.is_split()) {
            Some(code) => spark::raise(hooked, bound, code),
            None => {
                let result = fail(hooked, bound, bytes);
                (result, !values::has_succeeded(bound, result))
            }
        };
        if let Some(shot) = self.0.take().filter(|_| !has_failed) {
            thread::with(|_| faults::retract(shot, "the pool found memory all the same"));
        }
        result
    }
}

impl Drop for Failing {
    fn drop(&mut self) {
        FAILING.fetch_sub(1, SeqCst);
    }
}

/// Keeps a pool that is failing from finding a free block.
#[inline]
pub fn search(hooked: &Call, bound: &Bound) -> Option<u64> {
    if FAILING.load(Relaxed) == 0 {
        return None;
    }
    let (is_host, bytes) = thread::with(|thread| thread.calls.pool.starving)??;
    (is_host == bound.line.is_host).then(|| fail(hooked, bound, bytes))
}

/// Fails one function of a pool that was asked for `bytes`.
#[cold]
pub fn fail(hooked: &Call, bound: &Bound, bytes: u64) -> u64 {
    match (bound.line.failure, CXX.get()) {
        (Failure::Zero, _) => 0,
        (Failure::Throw, Some(cxx)) => {
            let message = format!("Maximum pool size exceeded (failed to allocate {bytes} bytes)");
            let message = CString::new(message).unwrap_or_default();
            // SAFETY: the table says that this is the constructor of the pool's exception.
            unsafe { cxx.throw(bound.helper(Helper::Error), &message) }
        }
        (Failure::Starve | Failure::Throw, _) => values::proceed(hooked, arguments(hooked)),
        (Failure::Enlarge(size), _) => enlarged(hooked, size, bytes, too_large(bound.line.is_host)),
    }
}

/// A size that no free block has. A pool may reserve addresses for the size that it is asked for,
/// so for device memory this is no more than the card's.
fn too_large(is_host: bool) -> u64 {
    let card = || thread::with(|_| driver().ok()?.total_memory().ok())?;
    (!is_host).then(card).flatten().unwrap_or(1 << 50)
}

fn enlarged(hooked: &Call, size: Value, bytes: u64, larger: u64) -> u64 {
    let (mut words, at) = (arguments(hooked), size.argument.unwrap_or_default());
    let Step::Behind(offset) = size.step else {
        words[at] = words[at].max(larger);
        return values::proceed(hooked, words);
    };
    let is_the_size =
        |word: u64| word.is_multiple_of(256) && (bytes..=2 * bytes + 512).contains(&word);
    // SAFETY: the table says that the argument points to a struct which has these words.
    unsafe {
        // Releases differ in what they keep before the size, and nothing else must be changed.
        let mut fields = (0..4).map(|index| (words[at] as *mut u64).byte_add(offset).add(index));
        let field = fields.find(|field| is_the_size(field.read()));
        let rounded = field.map(|field| (field, field.replace(field.read().max(larger))));
        let result = values::proceed(hooked, words);
        rounded.inspect(|&(field, size)| field.write(size));
        result
    }
}
