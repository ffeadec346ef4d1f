//! `corrupt`: flips bits in the destination of a copy, in the order of its stream.

use cufaultinj_core::Shot;
use parking_lot::Mutex;

use crate::call::CudaCall;
use crate::driver::{Driver, Handle, check, driver, fetch};

/// The address of a byte, and the bits to flip in it.
type Flip = (u64, u8);

pub(super) fn strike(mut shot: Shot, call: &CudaCall) -> bool {
    let params = call.params;
    let (Ok(driver), Some(stream)) = (driver(), params.stream()) else {
        return false;
    };
    let destinations = params.destinations();
    let bytes = destinations.iter().map(|(_, length)| length).sum();
    let Some(bits) = shot.commit_bits(call, bytes) else {
        return false;
    };
    // SAFETY: the copy that has just succeeded writes to these destinations.
    let flipped = unsafe { flip(driver, &destinations, &bits, stream, params.is_async()) };
    super::confirm(shot, flipped)
}

/// Flips the sorted `bits`, counted through the `(address, length)` ranges, when `stream` gets
/// this far. Unless `is_async` it is done on return.
///
/// # Safety
/// The ranges must be writable, in host or device memory, until then.
pub unsafe fn flip(
    driver: &Driver,
    ranges: &[(u64, u64)],
    bits: &[u64],
    stream: Handle,
    is_async: bool,
) -> Result<(), i32> {
    let address = |mut offset: u64| {
        ranges.iter().find_map(|&(start, length)| {
            let here = (offset < length).then(|| start + offset);
            offset = offset.saturating_sub(length);
            here
        })
    };
    let flips = by_byte(bits).filter_map(|(offset, mask)| Some((address(offset)?, mask)));
    // SAFETY: as required of the caller.
    unsafe { flip_bytes(driver, flips, stream, is_async) }
}

/// The offset of each byte that the sorted `bits` touch, with its bits.
pub(super) fn by_byte(bits: &[u64]) -> impl Iterator<Item = (u64, u8)> {
    let mask = |bits: &[u64]| bits.iter().fold(0, |mask, bit| mask | 1 << (bit % 8));
    (bits.chunk_by(|a, b| a / 8 == b / 8)).map(move |bits| (bits[0] / 8, mask(bits)))
}

/// # Safety
/// As for [`flip`].
pub(super) unsafe fn flip_bytes(
    driver: &Driver,
    flips: impl IntoIterator<Item = Flip>,
    stream: Handle,
    is_async: bool,
) -> Result<(), i32> {
    const MEMORY_TYPE: u32 = 2;
    const HOST: u32 = 1;
    let (mut pinned, mut device, mut pageable) = (Vec::new(), Vec::new(), Vec::new());
    for flip in flips {
        // SAFETY: `fetch` passes a valid pointer, and the driver only looks the address up.
        match fetch(|kind| unsafe { (driver.cuPointerGetAttribute)(kind, MEMORY_TYPE, flip.0) }) {
            Ok(HOST) => pinned.push(flip),
            Ok(2..) => device.push(flip),
            Ok(0) | Err(1) => pageable.push(flip),
            Err(status) => return Err(status),
        }
    }
    // SAFETY: each kind of memory is written where it can be, after the copy and before any
    // later work in the stream.
    driver.relaxed(|| unsafe {
        if !device.is_empty() {
            flip_on_device(driver, &device, stream)?;
        }
        if !pinned.is_empty() {
            driver.enqueue(stream, move || flip_on_host(&pinned))?;
        }
        // A copy to pageable memory has made its caller wait anyway.
        if !is_async || !pageable.is_empty() {
            check((driver.cuStreamSynchronize)(stream))?;
            flip_on_host(&pageable);
        }
        Ok(())
    })
}

unsafe fn flip_on_host(flips: &[Flip]) {
    for &(address, mask) in flips {
        // SAFETY: the caller vouches for the addresses.
        unsafe { *(address as *mut u8) ^= mask };
    }
}

/// Room for the most bytes that one fault touches, on a page of its own on any processor.
#[repr(align(65536))]
struct Scratch {
    _bytes: [u8; cufaultinj_core::config::MAX_BITS as usize],
}

/// Copies the bytes out, flips them in a host function and copies them back. Unlike a kernel,
/// this needs no module, whose loading may wait for the GPU, and reaches other devices' memory.
unsafe fn flip_on_device(driver: &Driver, flips: &[Flip], stream: Handle) -> Result<(), i32> {
    static SPARE: Mutex<Vec<u64>> = Mutex::new(Vec::new());
    let fresh = || Box::into_raw(Box::<Scratch>::new_uninit()) as u64;
    let scratch = SPARE.lock().pop().unwrap_or_else(fresh);
    let staged: Vec<Flip> = flips
        .iter()
        .zip(scratch..)
        .map(|(&(_, mask), at)| (at, mask))
        .collect();
    let places = || flips.iter().map(|&(address, _)| address).zip(scratch..);
    // SAFETY: the scratch is never freed, and is this fault's alone until the last step.
    unsafe {
        driver.pin(scratch as *mut u8, size_of::<Scratch>())?;
        places()
            .try_for_each(|(byte, copy)| check((driver.cuMemcpyAsync)(copy, byte, 1, stream)))?;
        driver.enqueue(stream, move || flip_on_host(&staged))?;
        places()
            .try_for_each(|(byte, copy)| check((driver.cuMemcpyAsync)(byte, copy, 1, stream)))?;
    }
    driver.enqueue(stream, move || SPARE.lock().push(scratch))
}
