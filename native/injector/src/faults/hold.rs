//! What a fault holds, a thread or a stream, and what lets it go: its time, or the end of its rule.
//!
//! A stream waits at a gate, which is a word of host memory that the GPU watches. That takes no
//! kernel, and none of the driver's threads.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};
use std::{io, ptr};

use cufaultinj_core::engine::{Term, lock};
use memmap2::{Advice, MmapMut};
use nix::time::{ClockId, clock_gettime};

use crate::driver::Handle;

/// A multiple of the page size on any processor.
pub const BLOCK_BYTES: usize = 65536;

/// It is open once `word` has reached `value`. So the word can serve again at once, with the next
/// value, though a stream has yet to pass.
#[derive(Clone, Copy)]
pub struct Gate {
    /// The memory that holds the word. It serves one context, since a registration ends with that.
    pub block: *mut u8,
    pub word: &'static AtomicU32,
    pub value: u32,
    context: Handle,
}

// SAFETY: the block is never unmapped, and is only written through its atomic words.
unsafe impl Send for Gate {}

struct Closed {
    gate: Gate,
    term: Term,
    owner: Handle,
}

struct Gates {
    closed: Vec<Closed>,
    spare: Vec<Gate>,
}

static GATES: Mutex<Gates> = Mutex::new(Gates {
    closed: Vec::new(),
    spare: Vec::new(),
});
static RULES_CHANGED: Condvar = Condvar::new();

/// Blocks until the rule is gone, or `limit` has passed.
pub fn wait(term: &Term, limit: Option<Duration>) {
    let limit = limit.unwrap_or(Duration::MAX);
    if crate::job::has_busy_delays() {
        return spin(term, limit);
    }
    drop(RULES_CHANGED.wait_timeout_while(lock(&GATES), limit, |_| !term.is_over()));
}

/// Keeps the thread busy for `limit`, and on a crowded machine until it has had a second of CPU time.
fn spin(term: &Term, limit: Duration) {
    let used = || clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from);
    let (start, enough) = (Instant::now(), used().map(|it| it + Duration::from_secs(1)));
    let has_had_enough = || used().ok() >= enough.ok();
    while !term.is_over() && (start.elapsed() < limit || !has_had_enough()) {
        (0..10_000).for_each(|_| std::hint::spin_loop());
    }
}

/// Lets go of all that was held by rules that are gone.
pub fn follow_rules() {
    open(|closed| closed.term.is_over());
    RULES_CHANGED.notify_all();
}

/// Lets go of the streams that were held for this object.
pub fn open_for(owner: Handle) {
    open(|closed| closed.owner == owner);
}

pub fn open_all() {
    open(|_| true);
}

fn open(is_due: impl Fn(&Closed) -> bool) {
    let Gates { closed, spare } = &mut *lock(&GATES);
    for Closed { gate, .. } in closed.extract_if(.., |closed| is_due(closed)) {
        gate.word.store(gate.value, SeqCst);
        spare.push(gate);
    }
}

impl Gate {
    /// A gate for a stream of `context`, which stays closed for no longer than `term`.
    pub fn close(context: Handle, term: Term, owner: Handle) -> io::Result<Self> {
        let Gates { closed, spare } = &mut *lock(&GATES);
        let found = spare.iter().rposition(|gate| gate.context == context);
        let mut gate = match found {
            Some(position) => spare.swap_remove(position),
            None => {
                spare.extend(Self::of_new_block(context)?);
                spare.swap_remove(spare.len() - 1)
            }
        };
        if term.is_over() {
            spare.push(gate);
        } else {
            gate.value = gate.value.wrapping_add(1);
            closed.push(Closed { gate, term, owner });
        }
        Ok(gate)
    }

    fn of_new_block(context: Handle) -> io::Result<impl Iterator<Item = Self>> {
        let memory = MmapMut::map_anon(BLOCK_BYTES)?;
        // After a `fork`, a write could otherwise go to a copy of the page that the GPU watches.
        memory.advise(Advice::DontFork)?;
        let block = std::mem::ManuallyDrop::new(memory).as_mut_ptr();
        // SAFETY: the memory is aligned, zeroed and never unmapped.
        let words: &[AtomicU32] =
            unsafe { std::slice::from_raw_parts(block.cast(), BLOCK_BYTES / 4) };
        Ok(words.iter().map(move |word| Self {
            block,
            word,
            value: 0,
            context,
        }))
    }

    pub fn open(self) {
        open(|Closed { gate, .. }| ptr::eq(gate.word, self.word) && gate.value == self.value);
    }
}

/// For `fork`.
pub fn freeze() -> impl Sized {
    lock(&GATES)
}

/// The child of a `fork` has none of the blocks.
pub fn forked() {
    let gates = &mut *lock(&GATES);
    gates.closed.clear();
    gates.spare.clear();
}
