//! Reads and writes: plain, with a list of buffers, and queued on a stream.

use std::ffi::{c_uint, c_void};

use cufaultinj_core::catalogue::codes::Code;
use cufaultinj_core::{Fault, Shot};

use super::call::{File, Request};
use super::fault::{self, Action, Destination, Run};
use super::setup::Status;
use crate::driver::{Handle, check, driver};
use crate::thread;

/// What a transfer gives in place of its count.
fn failure(code: Code) -> isize {
    match code {
        Code::Errno(_) => -1,
        code => -(code.number() as isize),
    }
}

/// Intercepts a transfer that is over on return. `real` makes it with the runs that it is given.
#[inline]
unsafe fn intercept(
    request: Request,
    is_write: bool,
    runs: &[Run],
    offset: i64,
    real: impl FnOnce(&[Run]) -> isize,
) -> isize {
    let code = match fault::begin(&request, (!is_write).then_some(offset), true) {
        None | Some(Action::Proceed) => return real(runs),
        Some(Action::Shorten(0)) => return 0,
        Some(Action::Shorten(bytes)) => return real(&first(bytes, runs)),
        Some(Action::Fail(code)) => code,
        Some(Action::Follow(shot)) => {
            let (moved, destination) = (real(runs), Destination::of(is_write, runs, offset));
            // SAFETY: the transfer has just been made with these runs.
            match unsafe { fault::finish(&request, shot, destination, moved) } {
                None => return moved,
                Some(code) => code,
            }
        }
    };
    if let Code::Errno(errno) = code {
        // SAFETY: `errno` is this thread's own.
        unsafe { *libc::__errno_location() = errno };
    }
    failure(code)
}

/// The runs that hold the first `bytes`.
fn first(mut bytes: u64, runs: &[Run]) -> Vec<Run> {
    let cut = |run: &Run| {
        let part = (bytes > 0).then(|| Run {
            length: run.length.min(bytes),
            ..*run
        })?;
        bytes -= part.length;
        Some(part)
    };
    runs.iter().map_while(cut).collect()
}

pub unsafe extern "C-unwind" fn plain<const WRITES: bool>(
    real: unsafe extern "C-unwind" fn(usize, u64, u64, i64, i64) -> isize,
    tag: usize,
    file: usize,
    buffer: u64,
    length: u64,
    offset: i64,
    skip: i64,
) -> isize {
    let request = Request::new(tag, File::Handle(file), Some(length));
    let runs = [Run {
        address: buffer.wrapping_add_signed(skip),
        length,
    }];
    // SAFETY: it is the program's call, or a part of it.
    unsafe {
        intercept(request, WRITES, &runs, offset, |runs| {
            real(file, buffer, runs[0].length, offset, skip)
        })
    }
}

pub unsafe extern "C-unwind" fn vector<const WRITES: bool>(
    real: unsafe extern "C-unwind" fn(usize, *const Run, usize, i64, c_uint) -> isize,
    tag: usize,
    file: usize,
    runs: *const Run,
    count: usize,
    offset: i64,
    flags: c_uint,
) -> isize {
    // SAFETY: it is the program's call, or a part of it.
    unsafe {
        if runs.is_null() {
            return real(file, runs, count, offset, flags);
        }
        let runs = std::slice::from_raw_parts(runs, count);
        let bytes = runs
            .iter()
            .fold(0, |sum: u64, run| sum.saturating_add(run.length));
        let request = Request::new(tag, File::Handle(file), Some(bytes));
        intercept(request, WRITES, runs, offset, |runs| {
            real(file, runs.as_ptr(), runs.len(), offset, flags)
        })
    }
}

/// The size and offsets are read, and the result is written, when the stream gets to the transfer.
#[allow(clippy::too_many_arguments)]
pub unsafe extern "C-unwind" fn queued<const WRITES: bool>(
    real: unsafe extern "C-unwind" fn(
        usize,
        u64,
        *mut u64,
        *mut i64,
        *mut i64,
        *mut isize,
        Handle,
    ) -> Status,
    tag: usize,
    file: usize,
    buffer: u64,
    size: *mut u64,
    offset: *mut i64,
    skip: *mut i64,
    moved: *mut isize,
    stream: Handle,
) -> Status {
    // SAFETY: it is the program's call, whose pointers stay valid until the stream has made it.
    unsafe {
        let submit = |size| real(file, buffer, size, offset, skip, moved, stream);
        if size.is_null() || offset.is_null() || skip.is_null() || moved.is_null() {
            return submit(size);
        }
        let request = Request {
            stream: Some(stream),
            ..Request::new(tag, File::Handle(file), Some(*size))
        };
        let report = |result| in_order(stream, move || *moved = result);
        let shot: Shot = match fault::begin(&request, (!WRITES).then_some(*offset), true) {
            None | Some(Action::Proceed) => return submit(size),
            Some(Action::Fail(code)) => return report(failure(code)),
            Some(Action::Shorten(0)) => return report(0),
            Some(Action::Shorten(bytes)) => return shorten(stream, size, bytes, submit),
            Some(Action::Follow(shot)) => shot,
        };
        let status = submit(size);
        if !status.is_ok() {
            return status;
        }
        if shot.spec().fault != Fault::Corrupt {
            return fault::strike_after(&request, shot)
                .map_or(status, |code| report(failure(code)));
        }
        // Only once it has run is it known how much it moved, and where to.
        let wait =
            |_: &mut _| driver().is_ok_and(|driver| (driver.cuStreamSynchronize)(stream) == 0);
        if thread::with(wait) == Some(true) {
            let runs = [Run {
                address: buffer.wrapping_add_signed(*skip),
                length: *size,
            }];
            fault::finish(
                &request,
                shot,
                Destination::of(WRITES, &runs, *offset),
                *moved,
            );
        }
        status
    }
}

/// Submits the transfer with a size of our own, which follows the program's up to `bytes`.
unsafe fn shorten(
    stream: Handle,
    size: *mut u64,
    bytes: u64,
    submit: impl FnOnce(*mut u64) -> Status,
) -> Status {
    let own = Box::into_raw(Box::new(bytes));
    // SAFETY: the program keeps its size until the stream has made the transfer, as we do ours.
    unsafe {
        let status = in_order(stream, move || *own = bytes.min(*size));
        let status = if status.is_ok() { submit(own) } else { status };
        if !is_capturing(stream) {
            in_order(stream, move || drop(Box::from_raw(own)));
        }
        status
    }
}

fn is_capturing(stream: Handle) -> bool {
    thread::with(|_| driver().is_ok_and(|driver| driver.is_capturing(stream))) == Some(true)
}

/// Runs `work` when `stream` gets this far. In a graph that is at every launch, so it is kept.
///
/// # Safety
/// `work` must be sound on the driver's thread.
unsafe fn in_order<F: Fn()>(stream: Handle, work: F) -> Status {
    const CUDA_DRIVER_ERROR: i32 = 5011;
    extern "C" fn run<F: Fn(), const ONCE: bool>(work: *mut c_void) {
        // SAFETY: this is the box made below, and outside a graph the driver calls once.
        unsafe {
            (*work.cast::<F>())();
            if ONCE {
                drop(Box::from_raw(work.cast::<F>()));
            }
        }
    }
    let run = if is_capturing(stream) {
        run::<F, false>
    } else {
        run::<F, true>
    };
    let queued = thread::with(|_| {
        let driver = driver().ok()?;
        // SAFETY: `run` takes this box. cuFile makes a transfer on the null stream at once.
        unsafe {
            check((driver.cuLaunchHostFunc)(
                stream,
                run,
                Box::into_raw(Box::new(work)).cast(),
            ))
            .ok()?;
            (stream != 0 || (driver.cuStreamSynchronize)(stream) == 0).then_some(())
        }
    });
    queued
        .flatten()
        .map_or(Status::error(CUDA_DRIVER_ERROR), |()| Status::OK)
}
