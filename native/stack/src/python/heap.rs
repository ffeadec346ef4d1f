//! Reads of an interpreter's objects. A pointer that leads nowhere gives `None`.

use crate::memory::{PAGE, keeping_errno, kernel_can_read};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// No name or line table is longer.
const MAX_BYTES: usize = 16 << 20;
const SETS: usize = 2048;

/// The last addresses of pages that have been readable. A thread's own frames keep their objects
/// alive, so asking the kernel once is enough: it is there to catch a layout that is not ours.
static READABLE: [[AtomicUsize; 2]; SETS] = [const { [const { AtomicUsize::new(0) }; 2] }; SETS];

#[inline]
fn is_readable(page: usize) -> bool {
    let (set, last) = (&READABLE[page % SETS], page * PAGE + (PAGE - 1));
    set[0].load(Relaxed) == last || set[1].load(Relaxed) == last || probe(set, last)
}

#[cold]
fn probe(set: &[AtomicUsize; 2], last: usize) -> bool {
    let readable = keeping_errno(|| kernel_can_read(last - 7));
    if readable {
        set[1].store(set[0].swap(last, Relaxed), Relaxed);
    }
    readable
}

/// The address of something that a frame of the calling thread holds on to.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Object(pub usize);

impl Object {
    /// For bytes that never change. They last until the CUDA call returns.
    #[inline]
    pub fn bytes<'call>(self, offset: usize, len: usize) -> Option<&'call [u8]> {
        let start = self.span(offset, len)?;
        // SAFETY: readable, and nothing writes there.
        Some(unsafe { std::slice::from_raw_parts(start, len) })
    }

    #[inline]
    pub fn array<const N: usize>(self, offset: usize) -> Option<[u8; N]> {
        // SAFETY: readable, and bytes need no alignment.
        Some(unsafe { self.span(offset, N)?.cast::<[u8; N]>().read() })
    }

    #[inline]
    pub fn word(self, offset: usize) -> Option<usize> {
        self.array(offset).map(usize::from_ne_bytes)
    }

    #[inline]
    pub fn int(self, offset: usize) -> Option<i32> {
        self.array(offset).map(i32::from_ne_bytes)
    }

    #[inline]
    pub fn field(self, offset: usize) -> Option<Object> {
        self.word(offset).map(Object)
    }

    #[inline]
    fn span(self, offset: usize, len: usize) -> Option<*const u8> {
        let start = self.0.checked_add(offset).filter(|_| len <= MAX_BYTES)?;
        let (first, last) = (start / PAGE, start.checked_add(len.max(1) - 1)? / PAGE);
        (is_readable(first) && (first + 1..last + 1).all(is_readable)).then_some(start as *const u8)
    }
}

#[test]
fn a_bad_pointer_is_not_followed() {
    let word = 7_usize;
    let good = Object(&raw const word as usize);
    assert_eq!(good.word(0), Some(7));
    assert_eq!(good.bytes(0, usize::MAX), None);
    for address in [0, 8, PAGE - 4, 1 << 60, usize::MAX - 8, usize::MAX] {
        assert_eq!(Object(address).word(0), None, "{address:#x}");
        assert_eq!(Object(address).bytes(16, 0), None, "{address:#x}");
    }
}
