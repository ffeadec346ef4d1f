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
    pub unsafe fn proceed(&self) -> u64 {
        // A coroutine's stack may end just above its first call.
        let count = match self.words_in_page() {
            left if left < WORDS && !is_readable(self.words.wrapping_add(left).addr()) => left,
            _ => WORDS,
        };
        // SAFETY: these words are readable, and the rest is required of the caller.
        unsafe { self.proceed_with(count) }
    }

    fn words_in_page(&self) -> usize {
        (self.words.addr().next_multiple_of(PAGE) - self.words.addr()) / size_of::<u64>()
    }

    /// As `proceed`, but quicker.
    ///
    /// # Safety
    /// As there, and the function must have `count` words of arguments.
    #[inline]
    pub unsafe fn proceed_with(&self, count: usize) -> u64 {
        let floats = &self.saved.floats;
        macro_rules! call {
            (@ $index:literal $type:ty) => { $type };
            ($words:expr; $($word:literal)*) => { call!($words; 0 1 2 3 4 5 6 7; $($word)*) };
            ($words:expr; $($float:literal)*; $($word:literal)*) => {{
                type Any = unsafe extern "C-unwind" fn(
                    $(call!(@ $float f64),)* $(call!(@ $word u64),)*
                ) -> u64;
                let function = std::mem::transmute::<usize, Any>(self.hook.original);
                function($(f64::from_bits(floats[$float][0]),)* $($words.add($word).read(),)*)
            }};
                    }
        // SAFETY: only readable words are read, and a C function ignores arguments beyond its own.
        unsafe {
            if count <= 6 {
                return call!(self.words; 0 1 2 3 4 5);
            }
            let (mut words, mut copy) = (self.words, None);
            if count < WORDS && self.words_in_page() < WORDS {
                let copy = copy.insert([0; WORDS]);
                words.copy_to_nonoverlapping(copy.as_mut_ptr(), count);
                words = copy.as_ptr();
            }
            call!(words;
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
