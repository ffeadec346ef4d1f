//! Reads of the stack that cannot fault, whatever the unwind tables or frame pointers say.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;

const WORD: usize = size_of::<usize>();
/// The smallest page size of either processor.
pub const PAGE: usize = 4096;
/// Under `ulimit -s unlimited` the main thread's stack is reported to reach down to the next
/// mapping, and later mappings land in that range. The kernel keeps this much clear of them.
const MAX_TRUSTED: usize = 64 << 20;

thread_local! {
    // Has no destructor, so it works in dying threads and at exit.
    static BOUNDS: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
}

pub struct StackMemory {
    known_readable: Range<usize>,
    /// A coroutine's or a signal handler's stack, whose end we do not know.
    foreign: bool,
}

impl StackMemory {
    pub fn above(sp: usize) -> StackMemory {
        let (low, high) = BOUNDS.get().unwrap_or_else(|| {
            let bounds = keeping_errno(thread_bounds);
            BOUNDS.set(Some(bounds));
            bounds
        });
        let foreign = !(low..high).contains(&sp);
        let end = if foreign {
            sp.next_multiple_of(PAGE)
        } else {
            high
        };
        StackMemory {
            known_readable: sp..end,
            foreign,
        }
    }

    #[inline]
    pub fn word(&mut self, address: usize) -> Option<usize> {
        let readable = address.is_multiple_of(WORD)
            && (self.known_readable.contains(&address) || self.probe(address));
        // SAFETY: an aligned word in a readable page.
        readable.then(|| unsafe { (address as *const usize).read_volatile() })
    }

    /// Extends the readable range of a foreign stack up to `address`. It goes page by page, so a
    /// guard page stops it before it reaches memory that another thread could unmap.
    #[cold]
    fn probe(&mut self, address: usize) -> bool {
        let range = &mut self.known_readable;
        if !self.foreign || address.wrapping_sub(range.start) > MAX_TRUSTED {
            return false;
        }
        while range.end <= address && keeping_errno(|| kernel_can_read(range.end)) {
            range.end += PAGE;
        }
        range.contains(&address)
    }
}

/// The kernel reads a signal set before it refuses what to do with it. Unlike `process_vm_readv`,
/// this call is allowed in every container.
pub fn kernel_can_read(address: usize) -> bool {
    const NO_SUCH_OPERATION: libc::c_long = -1;
    // SAFETY: the call always fails, and changes nothing.
    unsafe {
        libc::syscall(
            libc::SYS_rt_sigprocmask,
            NO_SUCH_OPERATION,
            address,
            0_usize,
            8_usize,
        )
    };
    std::io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)
}

fn thread_bounds() -> (usize, usize) {
    let mut attributes = MaybeUninit::uninit();
    let (mut low, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are used only once initialised, and then destroyed.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    let high = low as usize + size;
    (high - size.min(MAX_TRUSTED), high)
}

/// Runs `work`, and leaves the host's `errno` as it was.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the location is this thread's own, and lives as long as it does.
    unsafe {
        let errno = *libc::__errno_location();
        let result = work();
        *libc::__errno_location() = errno;
        result
    }
}

#[cfg(test)]
mod tests {
    use super::kernel_can_read;

    #[test]
    fn only_mapped_memory_is_readable() {
        let word = 0_u64;
        assert!(kernel_can_read(&raw const word as usize));
        assert!(!kernel_can_read(8));
    }
}
