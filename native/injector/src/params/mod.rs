//! All reading of a call's parameters, by the catalogue's offsets.

mod fields;
pub mod library;
#[cfg(test)]
mod tests;

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::offset_of;

use cudarc::cupti::sys as cupti;
use cufaultinj_core::catalogue::row::{Size, Stream};
use cufaultinj_core::catalogue::{Api, FnId, Kind, MemoryRole, Row};
use cufaultinj_core::inventory::Key;

use self::fields::{Fields, array_bytes, device, only_row, operation_bytes, sum};

const LEGACY_STREAM: usize = 1;
const PER_THREAD_STREAM: usize = 2;

/// A new object's handle or address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    Given(u64),
    Written(*const u64),
}

/// What a driver call does to the inventory. Pointers are written through once it has succeeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryOp {
    Make {
        /// Physical memory has none.
        kind: Option<Kind>,
        name: Name,
        bytes: u64,
        /// If the call names one.
        device: Option<u32>,
        /// Whether it counts against `memoryLimit`.
        limited: bool,
    },
    Free(Key),
    Release {
        handle: u64,
    },
    Retain {
        out: *const u64,
        address: u64,
    },
    Map {
        address: u64,
        handle: u64,
    },
    Unmap {
        address: u64,
        bytes: u64,
    },
    Info {
        free: *mut usize,
        total: *mut usize,
    },
    DestroyContext {
        context: usize,
    },
    ResetDevice {
        device: i32,
    },
    ReleaseDevice {
        device: i32,
    },
}

/// The parameters of one call in flight.
#[derive(Clone, Copy)]
pub struct Params<'a> {
    id: FnId,
    fields: Fields,
    /// For a library's call: an address in the copy that was called.
    origin: usize,
    call: PhantomData<&'a c_void>,
}

impl Params<'_> {
    /// # Safety
    /// `raw` is null, or leads to the words of a driver call's arguments or to CUPTI's struct of a
    /// runtime call's, and stays valid meanwhile. Its pointers are null or as valid as the function requires.
    #[inline]
    pub unsafe fn new(id: FnId, raw: *const c_void) -> Self {
        Params {
            id,
            fields: Fields(raw.cast()),
            origin: 0,
            call: PhantomData,
        }
    }

    #[inline]
    pub fn function(&self) -> FnId {
        self.id
    }

    #[inline]
    fn row(&self) -> &'static Row {
        self.id.info().row
    }

    /// How many bytes the call asks for, where its parameters tell.
    #[inline]
    pub fn bytes(&self) -> Option<u64> {
        match self.row().size {
            // SAFETY: by `Params::new`, the offsets of the row are those of this struct.
            Size::Fields(&[at], 1) => unsafe { self.fields.get(at) },
            size => self.computed_bytes(size),
        }
    }

    fn computed_bytes(&self, size: Size) -> Option<u64> {
        let fields = self.fields;
        // SAFETY: by `Params::new`, the offsets of the row are those of this struct.
        unsafe {
            match size {
                Size::None | Size::File => None,
                Size::Elements(count) => self.count(count)?.checked_mul(self.element()?.bytes()),
                Size::Output => self.output().map(|output| output.bytes()),
                Size::Fields(factors, unit) => {
                    Some(fields.product(factors)?.saturating_mul(unit.into()))
                }
                Size::Behind(pointer, factors) => fields.behind(pointer)?.product(factors),
                Size::Extent(pointer, factors, arrays) => {
                    let copy = fields.behind(pointer)?;
                    let linear = arrays.iter().all(|&at| copy.get(at) == Some(0usize));
                    copy.product(factors).filter(|_| linear)
                }
                Size::Batch { sizes, count } => {
                    let sizes = fields.behind(sizes)?;
                    sum(fields.get(count)?, |i| sizes.get(i * size_of::<usize>()))
                }
                Size::Operations { list, count } => {
                    let list = fields.behind(list)?;
                    let count = count.map_or(Some(1), |at| fields.get(at))?;
                    sum(count, |i| operation_bytes(list, i))
                }
                Size::Array { descriptor, depth } => array_bytes(fields.behind(descriptor)?, depth),
                Size::Channels(format, dimensions) => {
                    let bits: [u32; 4] = fields.behind(format)?.get(0)?;
                    let element = bits.into_iter().map(u64::from).sum::<u64>() / 8;
                    Some(fields.elements(dimensions)?.saturating_mul(element))
                }
            }
        }
    }

    /// The call's stream. A default stream is given by its explicit handle.
    #[inline]
    pub fn stream(&self) -> Option<usize> {
        // SAFETY: by `Params::new`, the offsets of the row are those of this struct.
        let stream = unsafe {
            match self.row().stream {
                Stream::None => return None,
                Stream::Default => 0,
                Stream::Field(at) => self.fields.get(at)?,
                Stream::Behind(pointer, at) => self.fields.behind(pointer)?.get(at)?,
                Stream::OfHandle(at) => self.stream_of(self.fields.get(at)?)?,
            }
        };
        Some(match stream {
            0 if self.id.info().per_thread => PER_THREAD_STREAM,
            0 => LEGACY_STREAM,
            stream => stream,
        })
    }

    #[inline]
    pub fn uses_default_stream(&self) -> bool {
        matches!(self.stream(), Some(LEGACY_STREAM | PER_THREAD_STREAM))
    }

    pub fn is_async(&self) -> bool {
        !matches!(self.row().stream, Stream::None | Stream::Default)
    }

    pub fn is_plane(&self) -> bool {
        self.id.info().name.starts_with("cuMemcpy2D")
    }

    /// The address and length of each run of bytes that a linear driver copy fills.
    pub fn destinations(&self) -> Vec<(u64, u64)> {
        let function = self.id.info();
        // SAFETY: by `Params::new`, this is a copy's struct, which has its destination first.
        unsafe {
            // The runtime makes a copy from host to host as a 2D copy of one row.
            if self.is_plane() {
                return self
                    .fields
                    .behind(0)
                    .and_then(|copy| only_row(copy))
                    .into_iter()
                    .collect();
            }
            if self.id.api() != Api::Driver || !function.is_linear_copy() {
                return Vec::new();
            }
            let Size::Batch { sizes, count } = self.row().size else {
                return self.fields.get(0).zip(self.bytes()).into_iter().collect();
            };
            let run = |i| {
                let item = |list| self.fields.behind(list)?.get(i * size_of::<u64>());
                item(0).zip(item(sizes))
            };
            (0..self.fields.get(count).unwrap_or(0))
                .map_while(run)
                .collect()
        }
    }

    /// The kernel that a launch names, as its API knows it.
    pub fn kernel(&self) -> Option<usize> {
        // SAFETY: by `Params::new`, the offsets of the row are those of this struct.
        unsafe { self.fields.get(self.row().kernel?) }
    }

    pub fn memory(&self) -> Option<MemoryOp> {
        let fields = self.fields;
        let make = |kind, name, device, limited| MemoryOp::Make {
            kind,
            name,
            bytes: self.bytes().unwrap_or(0),
            device,
            limited,
        };
        // SAFETY: by `Params::new`, this is the struct of a function with that role.
        unsafe {
            // Most of these functions have their subject, or the place for their result, first.
            let out = |at| fields.get(at).map(Name::Written);
            Some(match self.id.info().memory()? {
                MemoryRole::Allocate => make(Some(Kind::Memory), out(0)?, None, true),
                MemoryRole::Make(kind) => make(Some(kind), out(0)?, None, false),
                MemoryRole::Register => {
                    make(Some(Kind::Pinned), Name::Given(fields.get(0)?), None, false)
                }
                MemoryRole::EndCapture => {
                    let graph = out(offset_of!(cupti::cuStreamEndCapture_params, phGraph))?;
                    make(Some(Kind::Graph), graph, None, false)
                }
                MemoryRole::Create => {
                    // Without a device, it is host memory.
                    let device =
                        device(fields.behind(offset_of!(cupti::cuMemCreate_params, prop))?);
                    make(
                        None,
                        out(0)?,
                        device.map(i32::cast_unsigned),
                        device.is_some(),
                    )
                }
                MemoryRole::Free(kind) => MemoryOp::Free((kind, fields.get(0)?)),
                MemoryRole::Release => MemoryOp::Release {
                    handle: fields.get(0)?,
                },
                MemoryRole::Retain => MemoryOp::Retain {
                    out: fields.get(0)?,
                    address: fields
                        .get(offset_of!(cupti::cuMemRetainAllocationHandle_params, addr))?,
                },
                MemoryRole::Map => MemoryOp::Map {
                    address: fields.get(0)?,
                    handle: fields.get(offset_of!(cupti::cuMemMap_params, handle))?,
                },
                MemoryRole::Unmap => MemoryOp::Unmap {
                    address: fields.get(0)?,
                    bytes: self.bytes()?,
                },
                MemoryRole::Info => MemoryOp::Info {
                    free: fields.get(0)?,
                    total: fields.get(offset_of!(cupti::cuMemGetInfo_v2_params, total))?,
                },
                MemoryRole::Total => MemoryOp::Info {
                    free: std::ptr::null_mut(),
                    total: fields.get(0)?,
                },
                MemoryRole::DestroyContext => MemoryOp::DestroyContext {
                    context: fields.get(0)?,
                },
                MemoryRole::ResetDevice => MemoryOp::ResetDevice {
                    device: fields.get(0)?,
                },
                MemoryRole::ReleaseDevice => MemoryOp::ReleaseDevice {
                    device: fields.get(0)?,
                },
            })
        }
    }
}
