//! `corrupt` on a product or a collective. Its output's elements count as one run, without gaps.

use cufaultinj_core::Shot;
use cufaultinj_core::config::Planted;

use super::corrupt;
use crate::call::CudaCall;
use crate::driver::{self, Driver, Handle, check, fetch};
use crate::params::library::Output;

pub struct Damage {
    output: Output,
    kind: Kind,
}

enum Kind {
    Nan { element: u64 },
    Flips { bits: Vec<u64> },
}

impl Damage {
    pub fn commit(shot: &mut Shot, call: &CudaCall, output: Output) -> Option<Self> {
        let kind = match shot.spec().value {
            Some(Planted::Nan) => {
                let element = shot.commit_element(call, output.bytes() / output.element.bytes())?;
                Kind::Nan { element }
            }
            None => Kind::Flips {
                bits: shot.commit_bits(call, output.bytes())?,
            },
        };
        Some(Self { output, kind })
    }

    /// # Safety
    /// The output must be writable when `stream` gets this far.
    pub unsafe fn inflict(&self, stream: Handle) -> Result<(), i32> {
        let size = self.output.element.bytes();
        driver::on_stream(stream, |driver, _| {
            // SAFETY: as required of the caller. Each address is within the output.
            unsafe {
                let address = |offset| self.address(driver, stream, offset);
                match &self.kind {
                    // With all its bits set, a number of any of the floating types is a NaN.
                    Kind::Nan { element } => {
                        let at = address(element * size)?;
                        check((driver.cuMemsetD8Async)(at, u8::MAX, size as usize, stream))
                    }
                    Kind::Flips { bits } => {
                        let flips =
                            corrupt::by_byte(bits).map(|(at, mask)| Ok((address(at)?, mask)));
                        let flips = flips.collect::<Result<Vec<_>, i32>>()?;
                        corrupt::flip_bytes(driver, flips, stream, true)
                    }
                }
            }
        })
    }

    /// That of the byte at `offset`. To read a list of matrices, it waits for the stream.
    unsafe fn address(&self, driver: &Driver, stream: Handle, offset: u64) -> Result<u64, i32> {
        let it = &self.output;
        let size = it.element.bytes();
        let (run, within) = (offset / (it.rows * size), offset % (it.rows * size));
        let (batch, column) = (run / it.columns, run % it.columns);
        let matrix = match it.is_list {
            // SAFETY: the list has an address for each batch, and the copy is waited for.
            true => fetch(|out: *mut u64| unsafe {
                match (driver.cuMemcpyAsync)(out as u64, it.address + 8 * batch, 8, stream) {
                    0 => (driver.cuStreamSynchronize)(stream),
                    status => status,
                }
            })?,
            false => (it.address).wrapping_add_signed(it.stride * (batch * size).cast_signed()),
        };
        Ok(matrix + column * it.leading * size + within)
    }
}
