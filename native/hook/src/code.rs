//! Writes to memory that other threads may be running.

use std::collections::BTreeSet;
use std::ops::Range;
use std::{io, ptr};

use cufaultinj_stack::{keeping_errno, kernel_can_read};
use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE};

use crate::{Error, arch, maps};

/// Every page starts at a multiple of this.
pub const PAGE: usize = 4096;

pub fn page_size() -> usize {
    // SAFETY: it only reads a constant.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Safe in a signal handler.
pub fn is_readable(address: usize) -> bool {
    keeping_errno(|| kernel_can_read(address))
}

/// Pages of code that can be written while this lives, each run with the protection that it had.
/// They never stop being executable.
pub struct Writable(Vec<(Range<usize>, i32)>);

impl Writable {
    pub fn open(ranges: impl Iterator<Item = Range<usize>>) -> Result<Self, Error> {
        let size = page_size();
        let pages = ranges.flat_map(|bytes| bytes.start / size..bytes.end.div_ceil(size));
        let pages = BTreeSet::from_iter(pages.map(|page| page * size));
        let mut open = Self(Vec::new());
        for mapping in maps::read()? {
            let inside = Vec::from_iter(pages.range(mapping.range));
            for run in inside.chunk_by(|a, b| *a + size == **b) {
                let run = *run[0]..run[0] + run.len() * size;
                protect(&run, PROT_READ | PROT_WRITE | PROT_EXEC).map_err(Error::Forbidden)?;
                open.0.push((run, mapping.protection));
            }
        }
        let opened: usize = open.0.iter().map(|(run, _)| run.len()).sum();
        match opened == pages.len() * size {
            true => Ok(open),
            false => Err(Error::Blind(io::Error::other("it does not list all code"))),
        }
    }

    /// # Safety
    /// The bytes must be among those opened, and no thread may come to them meanwhile.
    pub unsafe fn write(&self, at: usize, bytes: &[u8]) {
        // SAFETY: as required of the caller.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), at as *mut u8, bytes.len()) };
        arch::flush(at..at + bytes.len());
    }

    /// Writes in one store.
    ///
    /// # Safety
    /// The bytes must be among those opened, and lie at the start of one instruction.
    pub unsafe fn swap(&self, at: usize, bytes: arch::Head) {
        // SAFETY: as required of the caller.
        unsafe { arch::store(at, bytes) };
        arch::flush(at..at + bytes.len());
    }

    /// Makes every core that runs this process drop the instructions that it has fetched.
    pub fn publish(&self) {
        // SAFETY: this system call touches no memory.
        let membarrier =
            |command: i32| unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) };
        // Only a process's first registration takes time.
        membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE);
        if membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE) != 0 {
            unmap_a_page();
        }
    }
}

/// For gVisor, and Linux before 4.16, which lack that `membarrier`. Taking away a page that is in
/// use interrupts the other cores, but not on Arm or on newer AMD processors.
fn unmap_a_page() {
    let (access, kind) = (PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
    // SAFETY: the page is our own.
    unsafe {
        let page = libc::mmap(ptr::null_mut(), PAGE, access, kind, -1, 0);
        if page != MAP_FAILED {
            page.cast::<u8>().write_volatile(1);
            libc::munmap(page, PAGE);
        }
    }
}

impl Drop for Writable {
    fn drop(&mut self) {
        for (run, protection) in &self.0 {
            // If this fails the pages stay writable, and the program runs as before.
            let _ = protect(run, *protection);
        }
    }
}

fn protect(pages: &Range<usize>, access: i32) -> io::Result<()> {
    // SAFETY: these are pages of code, and keep at least the access that they had.
    match unsafe { libc::mprotect(pages.start as _, pages.len(), access) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
