//! A hook, and a call that has come to it.

use std::sync::atomic::{AtomicUsize, Ordering::Release};

use crate::arch::{self, Saved};
use crate::code::{PAGE, is_readable};

/// Gives what the call returns, or `None` to let it go on as if there were no hook.
pub type Handler = fn(&Call) -> Option<u64>;

#[repr(C)]
pub(crate) struct Hook {
    /// Where the stub jumps: to `arch::enter`, or to `original`.
    next: AtomicUsize,
    /// The function as it was.
    pub original: usize,
    handler: Handler,
    pub tag: usize,
    address: usize,
}

impl Hook {
    pub fn new(handler: Handler, tag: usize, address: usize) -> Self {
        Self {
            next: AtomicUsize::new(0),
            original: 0,
            handler,
            tag,
            address,
        }
    }

    pub fn switch(&self, on: bool) {
        let enter = arch::enter as *const () as usize;
        (self.next).store(if on { enter } else { self.original }, Release);
    }
}

/// A call at the start of a hooked function.
pub struct Call<'a> {
    hook: &'a Hook,
    saved: &'a Saved,
    words: *const u64,
}

/// The most words of arguments that a call may have, if it is to `proceed`.
const WORDS: usize = 32;

impl Call<'_> {
    /// The tag of the [`Function`](crate::Function).
    #[inline]
    pub fn tag(&self) -> usize {
        self.hook.tag
    }

    /// Where the function is in its library.
    #[inline]
    pub fn address(&self) -> usize {
        self.hook.address
    }

    /// The address at which the function can be called past the hook.
    pub fn original(&self) -> usize {
        self.hook.original
    }

    /// The integer and pointer arguments in order, one word each. A narrower one has anything in
    /// its upper bits.
    #[inline]
    pub fn words(&self) -> *const u64 {
        self.words
    }

    /// Makes the call, for a handler that has more to do after it.
    ///
    /// # Safety
    /// The function must return a word or less, take no vectors, and have at most 32 words of
    /// arguments.
    #[inline]
    pub unsafe fn proceed(&self) -> u64 {
        let next_page = self.words.addr().next_multiple_of(PAGE);
        let left = (next_page - self.words.addr()) / size_of::<u64>();
        // SAFETY: only readable words are read, and the rest is required of the caller.
        unsafe {
            // A coroutine's stack may end just above its first call.
            if left < WORDS && !is_readable(next_page) {
                let mut words = [0; WORDS];
                self.words.copy_to_nonoverlapping(words.as_mut_ptr(), left);
                return self.proceed_with(words.as_ptr());
            }
            self.proceed_with(self.words)
        }
    }

    unsafe fn proceed_with(&self, words: *const u64) -> u64 {
        let floats = self.saved.floats.map(|[low, _]| f64::from_bits(low));
        macro_rules! call {
            ($($float:literal)*; $($word:literal)*) => {{
                type Any = unsafe extern "C-unwind" fn(
                    $(call!(@ $float f64),)* $(call!(@ $word u64),)*
                ) -> u64;
                let function = std::mem::transmute::<usize, Any>(self.hook.original);
                function($(floats[$float],)* $(words.add($word).read(),)*)
            }};
            (@ $index:literal $type:ty) => { $type };
        }
        // SAFETY: these words are readable, and a C function ignores arguments beyond its own.
        unsafe {
            call!(0 1 2 3 4 5 6 7;
                0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
        }
    }
}

/// Comes back in two registers.
#[repr(C)]
pub(crate) struct Next {
    result: u64,
    /// Where to jump with the call's own arguments; with 0, `result` is returned.
    onward: usize,
}

pub(crate) extern "C-unwind" fn dispatch(hook: &Hook, saved: &Saved, words: *const u64) -> Next {
    let result = (hook.handler)(&Call { hook, saved, words });
    Next {
        result: result.unwrap_or(0),
        onward: if result.is_some() { 0 } else { hook.original },
    }
}
