//! Reads of an interpreter's objects. A pointer that leads nowhere gives `None`.

use crate::memory::{PAGE, keeping_errno, kernel_can_read};
use std::marker::PhantomData;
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

/// The address of something that the interpreter keeps alive for `'a`. The default is null.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Object<'a>(usize, PhantomData<&'a [u8]>);

impl<'a> Object<'a> {
    /// # Safety
    /// What is read of this object, and of those that its fields lead to, must be neither freed
    /// nor changed during `'a`. That holds for what the calling thread's frames hold on to.
    #[inline]
    pub unsafe fn at(address: usize) -> Self {
        Object(address, PhantomData)
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0
    }

    #[inline]
    pub fn bytes(self, offset: usize, len: usize) -> Option<&'a [u8]> {
        let start = self.span(offset, len)?;
        // SAFETY: the bytes are readable, and the caller of `at` has vouched that they last.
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
    pub fn field(self, offset: usize) -> Option<Self> {
        self.tagged_field(offset, 0)
    }

    /// A field that has flags in the bits `tags`.
    #[inline]
    pub fn tagged_field(self, offset: usize, tags: usize) -> Option<Self> {
        Some(Object(self.word(offset)? & !tags, PhantomData))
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
    // SAFETY: the word lasts, and the other addresses cannot be read.
    let at = |address| unsafe { Object::at(address) };
    let good = at(&raw const word as usize);
    assert_eq!(good.word(0), Some(7));
    assert_eq!(good.bytes(0, usize::MAX), None);
    for address in [0, 8, PAGE - 4, 1 << 60, usize::MAX - 8, usize::MAX] {
        assert_eq!(at(address).word(0), None, "{address:#x}");
        assert_eq!(at(address).bytes(16, 0), None, "{address:#x}");
    }
}
