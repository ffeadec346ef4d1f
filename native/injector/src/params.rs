//! All reading and writing of CUPTI's parameter structs, by the catalogue's offsets.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::offset_of;

use cudarc::cupti::sys as cupti;
use cudarc::driver::sys::{
    CUDA_ARRAY_DESCRIPTOR, CUDA_ARRAY3D_DESCRIPTOR, CUDA_MEMCPY3D_BATCH_OP, CUmemAllocationProp,
    CUmemLocationType, CUmemcpy3DOperandType,
};
use cufaultinj_core::catalogue::row::{Size, Stream};
use cufaultinj_core::catalogue::{Api, FnId, MemoryRole, Row};

const LEGACY_STREAM: usize = 1;
const PER_THREAD_STREAM: usize = 2;

/// What a driver call does to device memory. The `out` pointers are filled once it has succeeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryOp {
    Allocate {
        bytes: u64,
        out: *const u64,
        stream: Option<usize>,
    },
    Free {
        address: u64,
    },
    /// Without a device, it is host memory.
    Create {
        bytes: u64,
        out: *const u64,
        device: Option<i32>,
    },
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
    Total {
        total: *mut usize,
    },
    DestroyContext {
        context: usize,
    },
    ResetDevice {
        device: i32,
    },
}

/// A parameter struct, or a struct or list that one points to. It may be null.
#[derive(Clone, Copy)]
struct Fields(*const u8);

impl Fields {
    /// Enums are read as integers, since programs may pass values that cudarc does not know.
    fn get<T: Copy>(self, offset: usize) -> Option<T> {
        // SAFETY: by `Params::new`, the struct is the one that the offset was taken from.
        (!self.0.is_null()).then(|| unsafe { self.0.add(offset).cast::<T>().read_unaligned() })
    }

    fn behind(self, offset: usize) -> Option<Fields> {
        self.get(offset).map(Fields)
    }

    fn product(self, offsets: &[usize]) -> Option<u64> {
        let times = |product: u64, &at| Some(product.saturating_mul(self.get(at)?));
        offsets.iter().try_fold(1, times)
    }

    /// As `product`, for an array, whose unused dimensions are 0.
    fn elements(self, offsets: &[usize]) -> Option<u64> {
        let times = |product: u64, &at| Some(product.saturating_mul(self.get::<u64>(at)?.max(1)));
        offsets.iter().try_fold(1, times)
    }
}

/// The parameters of one call in flight.
#[derive(Clone, Copy)]
pub struct Params<'a> {
    id: FnId,
    fields: Fields,
    call: PhantomData<&'a c_void>,
}

impl Params<'_> {
    /// # Safety
    /// `raw` is null or the parameter struct of a call of `id`, and stays valid and writable while
    /// this is used. Its pointers are null or as valid as the function requires.
    #[inline]
    pub unsafe fn new(id: FnId, raw: *const c_void) -> Self {
        Params {
            id,
            fields: Fields(raw.cast()),
            call: PhantomData,
        }
    }

    fn row(&self) -> &'static Row {
        self.id.info().row
    }

    /// How many bytes the call asks for, where its parameters tell.
    pub fn bytes(&self) -> Option<u64> {
        let fields = self.fields;
        match self.row().size {
            Size::None | Size::File => None,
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

    /// The call's stream. A default stream is given by its explicit handle.
    pub fn stream(&self) -> Option<usize> {
        let stream = match self.row().stream {
            Stream::None => return None,
            Stream::Default => 0,
            Stream::Field(at) => self.fields.get(at)?,
            Stream::Behind(pointer, at) => self.fields.behind(pointer)?.get(at)?,
        };
        Some(match stream {
            0 if self.id.info().per_thread => PER_THREAD_STREAM,
            0 => LEGACY_STREAM,
            stream => stream,
        })
    }

    pub fn is_async(&self) -> bool {
        matches!(self.row().stream, Stream::Field(_) | Stream::Behind(..))
    }

    /// The address and length of each run of bytes that a linear driver copy fills.
    pub fn destinations(&self) -> Vec<(u64, u64)> {
        if self.id.api() != Api::Driver || !self.id.info().is_linear_copy() {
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

    /// Makes a driver call do nothing, and gives the statuses that it may then return.
    pub fn spoil(&self) -> Option<&'static [i32]> {
        let spoil = self.row().spoil.filter(|_| !self.fields.0.is_null())?;
        // The driver may accept a call for no bytes before it looks at the other parameters.
        let empty = self.bytes() == Some(0);
        // SAFETY: the field lies inside the struct, which is writable by `Params::new`.
        unsafe {
            self.fields
                .0
                .add(spoil.offset)
                .cast_mut()
                .write_bytes(0, spoil.width)
        };
        Some(if empty { &[0, 1, 400] } else { spoil.statuses })
    }

    pub fn memory(&self) -> Option<MemoryOp> {
        let fields = self.fields;
        // Each of these functions has its subject, or the place for its result, first.
        Some(match self.id.info().memory()? {
            MemoryRole::Allocate => MemoryOp::Allocate {
                bytes: self.bytes()?,
                out: fields.get(0)?,
                stream: self.stream(),
            },
            MemoryRole::Free => MemoryOp::Free {
                address: fields.get(0)?,
            },
            MemoryRole::Create => MemoryOp::Create {
                bytes: self.bytes()?,
                out: fields.get(0)?,
                device: device(fields.behind(offset_of!(cupti::cuMemCreate_params, prop))?),
            },
            MemoryRole::Release => MemoryOp::Release {
                handle: fields.get(0)?,
            },
            MemoryRole::Retain => MemoryOp::Retain {
                out: fields.get(0)?,
                address: fields.get(offset_of!(cupti::cuMemRetainAllocationHandle_params, addr))?,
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
            MemoryRole::Total => MemoryOp::Total {
                total: fields.get(0)?,
            },
            MemoryRole::DestroyContext => MemoryOp::DestroyContext {
                context: fields.get(0)?,
            },
            MemoryRole::ResetDevice => MemoryOp::ResetDevice {
                device: fields.get(0)?,
            },
        })
    }
}

fn sum(count: usize, item: impl Fn(usize) -> Option<u64>) -> Option<u64> {
    (0..count).try_fold(0, |sum: u64, i| Some(sum.saturating_add(item(i)?)))
}

/// The size of one operation of a 3D batch, whose layout both APIs share. With an array at either
/// end the extent is in elements of unknown size.
fn operation_bytes(list: Fields, index: usize) -> Option<u64> {
    type Op = CUDA_MEMCPY3D_BATCH_OP;
    let base = index * size_of::<Op>();
    let pointer = CUmemcpy3DOperandType::CU_MEMCPY_OPERAND_TYPE_POINTER as u32;
    let ends = [offset_of!(Op, src.type_), offset_of!(Op, dst.type_)];
    let linear = ends.iter().all(|at| list.get(base + at) == Some(pointer));
    let extent = [
        offset_of!(Op, extent.width),
        offset_of!(Op, extent.height),
        offset_of!(Op, extent.depth),
    ];
    list.product(&extent.map(|at| base + at)).filter(|_| linear)
}

/// The size of an array (its first level) in one of the plain formats.
fn array_bytes(descriptor: Fields, depth: bool) -> Option<u64> {
    type Flat = CUDA_ARRAY_DESCRIPTOR;
    type Deep = CUDA_ARRAY3D_DESCRIPTOR;
    let (dimensions, format, channels): (&[usize], _, _) = if depth {
        let dimensions = &[
            offset_of!(Deep, Width),
            offset_of!(Deep, Height),
            offset_of!(Deep, Depth),
        ];
        (
            dimensions,
            offset_of!(Deep, Format),
            offset_of!(Deep, NumChannels),
        )
    } else {
        let dimensions = &[offset_of!(Flat, Width), offset_of!(Flat, Height)];
        (
            dimensions,
            offset_of!(Flat, Format),
            offset_of!(Flat, NumChannels),
        )
    };
    // CUarray_format: unsigned, signed and floating point, by width.
    let channel = match descriptor.get::<u32>(format)? {
        0x01 | 0x08 => 1,
        0x02 | 0x09 | 0x10 => 2,
        0x03 | 0x0a | 0x20 => 4,
        _ => return None,
    };
    let element = channel * u64::from(descriptor.get::<u32>(channels)?);
    Some(descriptor.elements(dimensions)?.saturating_mul(element))
}

/// The device that allocation properties name.
fn device(properties: Fields) -> Option<i32> {
    let at = offset_of!(CUmemAllocationProp, location);
    let [kind, id]: [i32; 2] = properties.get(at)?;
    (kind == CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as i32).then_some(id)
}
