//! What a fault does to a transfer, whichever function makes it.

use std::fs;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::mpsc;

use cufaultinj_core::catalogue::codes::Code;
use cufaultinj_core::{Fault, Shot};

use super::call::{File, FileCall, Request};
use crate::driver::{Handle, driver, fetch};
use crate::{faults, thread};

/// A piece of memory. It has the layout of `CUfileIOVec_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Run {
    pub address: u64,
    pub length: u64,
}

/// What becomes of a transfer that a rule has hit.
pub enum Action {
    /// It is made as it stands. Its fault, a delay, is over.
    Proceed,
    Fail(Code),
    /// It moves only so many bytes, which may be none.
    Shorten(u64),
    /// It is made, and then [`finish`] gets the shot.
    Follow(Shot),
}

/// Counts a transfer, and does what comes before it. `read_from` is a read's place in its file.
#[inline]
pub fn begin(request: &Request, read_from: Option<i64>, may_fire: bool) -> Option<Action> {
    request.decide(may_fire, |mut shot, call| {
        if shot.spec().fault == Fault::Short {
            // A read that the end of the file cuts as short anyway would show no fault.
            let left = read_from.and_then(|offset| left_in(request.file, offset));
            let whole = request.bytes?.min(left.unwrap_or(u64::MAX));
            let part = shot.spec().bytes.map_or(whole.div_ceil(2), |bytes| bytes.0);
            return (part < whole && shot.commit(call)).then_some(Action::Shorten(part));
        }
        if !faults::comes_first(&shot) {
            return Some(Action::Follow(shot));
        }
        let code = shot.code();
        faults::strike_on_host(shot, call)?;
        Some(code.map_or(Action::Proceed, Action::Fail))
    })
}

fn left_in(file: File, offset: i64) -> Option<u64> {
    let file = fs::metadata(file.link()?)
        .ok()
        .filter(fs::Metadata::is_file)?;
    Some(file.len().saturating_sub(offset.try_into().ok()?))
}

/// Where a transfer has put its bytes.
pub enum Destination<'a> {
    Memory(&'a [Run]),
    File { offset: i64 },
}

impl<'a> Destination<'a> {
    pub fn of(is_write: bool, runs: &'a [Run], offset: i64) -> Self {
        if is_write {
            Self::File { offset }
        } else {
            Self::Memory(runs)
        }
    }
}

/// Does what follows a transfer that has moved `moved` bytes, or failed if that is negative.
/// Returns the error to report in its place, if any.
///
/// # Safety
/// Memory in `destination` is what the transfer has written.
pub unsafe fn finish(
    request: &Request,
    shot: Shot,
    destination: Destination,
    moved: isize,
) -> Option<Code> {
    if shot.spec().fault != Fault::Corrupt {
        return strike_after(request, shot);
    }
    // SAFETY: as required of the caller.
    request.resume(|call| unsafe { corrupt(shot, call, destination, moved.try_into().ok()?) });
    None
}

/// A fault with `when: after`.
pub fn strike_after(request: &Request, shot: Shot) -> Option<Code> {
    let code = shot.code();
    request
        .resume(|call| faults::strike_on_host(shot, call))
        .and(code)
}

unsafe fn corrupt(
    mut shot: Shot,
    call: &FileCall,
    destination: Destination,
    moved: u64,
) -> Option<()> {
    let bits = shot.commit_bits(call, moved)?;
    let flipped = match destination {
        // SAFETY: as for `finish`.
        Destination::Memory(runs) => unsafe { flip_in_memory(runs, &bits) },
        Destination::File { offset } => flip_in_file(call.request.file, offset as u64, &bits),
    };
    flipped.map_err(|cause| faults::retract(shot, cause)).ok()
}

unsafe fn flip_in_memory(runs: &[Run], bits: &[u64]) -> io::Result<()> {
    const PER_THREAD_STREAM: Handle = 2;
    const CONTEXT: u32 = 1;
    let driver = driver().map_err(io::Error::other)?;
    let ranges: Vec<_> = runs.iter().map(|run| (run.address, run.length)).collect();
    // SAFETY: as for `finish`, and the thread gets its context back.
    let flipped = unsafe {
        // libcufile goes by the buffer's context, so the calling thread may have none.
        let current = fetch(|out| (driver.cuCtxGetCurrent)(out)).unwrap_or_default();
        let owner = fetch(|out: *mut Handle| {
            (driver.cuPointerGetAttribute)(out.cast(), CONTEXT, ranges[0].0)
        });
        let borrowed =
            current == 0 && owner.is_ok_and(|owner| (driver.cuCtxSetCurrent)(owner) == 0);
        let flipped = faults::corrupt::flip(driver, &ranges, bits, PER_THREAD_STREAM, false);
        if borrowed {
            (driver.cuCtxSetCurrent)(0);
        }
        flipped
    };
    flipped.map_err(|status| io::Error::other(format!("CUDA status {status}")))
}

/// The program's own descriptor may be write-only, or take only whole blocks. Closing another
/// would release its `fcntl` locks on the file, so a thread with descriptors of its own does this.
fn flip_in_file(file: File, offset: u64, bits: &[u64]) -> io::Result<()> {
    let link = file
        .link()
        .ok_or_else(|| io::Error::other("the handle has no file descriptor"))?;
    let (bits, (done, outcome)) = (bits.to_vec(), mpsc::channel());
    thread::spawn("cufaultinj-flip", move || {
        // SAFETY: only this thread's table changes. The first call needs Linux 5.9, and containers
        // may forbid the second.
        unsafe {
            if libc::syscall(
                libc::SYS_close_range,
                0,
                u32::MAX,
                libc::CLOSE_RANGE_UNSHARE,
            ) != 0
            {
                libc::unshare(libc::CLONE_FILES);
            }
        }
        let _ = done.send(flip_at(&link, offset, &bits));
    })?;
    outcome.recv().map_err(io::Error::other)?
}

fn flip_at(link: &str, offset: u64, bits: &[u64]) -> io::Result<()> {
    let file = fs::File::options().read(true).write(true).open(link)?;
    for bit in bits {
        let (mut byte, at) = ([0], offset + bit / 8);
        file.read_exact_at(&mut byte, at)?;
        file.write_all_at(&[byte[0] ^ 1 << (bit % 8)], at)?;
    }
    // Direct reads go past the page cache.
    file.sync_data()
}
