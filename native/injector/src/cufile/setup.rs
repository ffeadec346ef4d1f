//! The calls that open and register things, and return a status.

use std::ffi::{c_int, c_uint, c_void};
use std::mem::offset_of;

use cudarc::cufile::sys::{CUfileDescr_t, CUfileFileHandleType};

use super::call::{File, Request};
use super::descriptors::descriptors;
use crate::faults;

/// `CUfileError_t`, with its enums as integers.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Status {
    code: c_int,
    cuda: c_int,
}

impl Status {
    pub const OK: Status = Status { code: 0, cuda: 0 };

    pub fn error(code: i32) -> Status {
        const CUDA_DRIVER_ERROR: i32 = 5011;
        const CUDA_UNKNOWN: i32 = 999;
        let cuda = if code == CUDA_DRIVER_ERROR {
            CUDA_UNKNOWN
        } else {
            0
        };
        Status { code, cuda }
    }

    pub fn is_ok(self) -> bool {
        self.code == 0
    }
}

fn intercept(request: Request, real: impl FnOnce() -> Status) -> Status {
    let mut later = None;
    let code = request.decide(true, |shot, call| {
        if faults::comes_first(&shot) {
            return faults::strike_on_host(shot, call)?;
        }
        later = Some(shot);
        None
    });
    if let Some(code) = code {
        return Status::error(code);
    }
    let status = real();
    let code = later.and_then(|shot| request.resume(|call| faults::strike_on_host(shot, call)?));
    code.map_or(status, Status::error)
}

pub unsafe extern "C-unwind" fn open(
    real: unsafe extern "C-unwind" fn() -> Status,
    tag: usize,
) -> Status {
    // SAFETY: it is the program's call.
    intercept(Request::new(tag, File::None, None), || unsafe { real() })
}

pub unsafe extern "C-unwind" fn file(
    real: unsafe extern "C-unwind" fn(*mut usize, *const c_int) -> Status,
    tag: usize,
    out: *mut usize,
    description: *const c_int,
) -> Status {
    let by_descriptor = CUfileFileHandleType::CU_FILE_HANDLE_TYPE_OPAQUE_FD as c_int;
    // SAFETY: it is the program's call, and a description starts with the kind of its handle.
    unsafe {
        let file = if description.as_ref() == Some(&by_descriptor) {
            File::Descriptor(*description.byte_add(offset_of!(CUfileDescr_t, handle)))
        } else {
            File::None
        };
        intercept(Request::new(tag, file, None), || {
            let status = real(out, description);
            if let (true, File::Descriptor(descriptor)) = (status.is_ok(), file) {
                descriptors().insert(*out, descriptor);
            }
            status
        })
    }
}

pub unsafe extern "C-unwind" fn forget(
    real: unsafe extern "C-unwind" fn(usize),
    _: usize,
    file: usize,
) {
    descriptors().remove(&file);
    // SAFETY: it is the program's call.
    unsafe { real(file) };
}

pub unsafe extern "C-unwind" fn buffer(
    real: unsafe extern "C-unwind" fn(u64, u64, c_int) -> Status,
    tag: usize,
    buffer: u64,
    length: u64,
    flags: c_int,
) -> Status {
    let request = Request::new(tag, File::None, Some(length));
    // SAFETY: it is the program's call.
    intercept(request, || unsafe { real(buffer, length, flags) })
}

pub unsafe extern "C-unwind" fn stream(
    real: unsafe extern "C-unwind" fn(usize, c_uint) -> Status,
    tag: usize,
    stream: usize,
    flags: c_uint,
) -> Status {
    // SAFETY: it is the program's call.
    intercept(Request::new(tag, File::None, None), || unsafe {
        real(stream, flags)
    })
}

pub unsafe extern "C-unwind" fn batch(
    real: unsafe extern "C-unwind" fn(*mut c_void, c_uint) -> Status,
    tag: usize,
    out: *mut c_void,
    capacity: c_uint,
) -> Status {
    // SAFETY: it is the program's call.
    intercept(Request::new(tag, File::None, None), || unsafe {
        real(out, capacity)
    })
}
