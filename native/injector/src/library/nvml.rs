//! Makes NVML's answers agree with `memoryLimit`, and with a sticky ECC error.

use std::ffi::{CStr, c_char};
use std::slice;

use cufaultinj_core::catalogue::FnId;
use cufaultinj_core::catalogue::extras::Report;
use cufaultinj_core::engine::Plan;
use cufaultinj_hook::Call;

use crate::driver::{self, check, driver, fetch};
use crate::loader::{Shared, function_beside};

const UNCORRECTED: u32 = 1;
const DEVICE_MEMORY: u32 = 2;
/// The fields that count double-bit errors: volatile and aggregate, in all and in device memory.
const UNCORRECTED_FIELDS: [u32; 4] = [4, 6, 12, 23];

/// `nvmlMemory_t`.
#[repr(C)]
struct Memory {
    total: u64,
    free: u64,
    used: u64,
}

/// `nvmlMemory_v2_t`.
#[repr(C)]
struct MemoryV2 {
    version: u32,
    total: u64,
    reserved: u64,
    free: u64,
    used: u64,
}

/// `nvmlFieldValue_t`.
#[repr(C)]
struct Field {
    id: u32,
    scope: u32,
    times: [i64; 2],
    kind: u32,
    status: i32,
    value: u64,
}

/// # Safety
/// The call must have succeeded, so that its pointers are valid.
pub(super) unsafe fn amend(call: &Call, plan: &Plan) -> Option<()> {
    // SAFETY: as required of the caller; the arguments are those that `nvml.h` gives each function.
    unsafe {
        let word = |position| call.words().add(position).read();
        let ordinal = || ordinal(call.address(), word(0));
        let has_error = || ordinal().is_some_and(|device| plan.has_ecc_error(device));
        let is_asked = || word(1) as u32 == UNCORRECTED && has_error();
        let seeming = || {
            let sizes = plan.ledger()?.info(ordinal());
            crate::job::note_limit_shown();
            Some(sizes)
        };
        match FnId::from_index(call.tag()).info().reports()? {
            Report::Memory => {
                let ((free, total), it) = (seeming()?, &mut *(word(1) as *mut Memory));
                (it.total, it.free) = (it.total.min(total), it.free.min(free));
                it.used = it.total.saturating_sub(it.free);
            }
            Report::MemoryV2 => {
                let ((free, total), it) = (seeming()?, &mut *(word(1) as *mut MemoryV2));
                // The program can have all of the limit.
                it.reserved = it.reserved.saturating_sub(it.total.saturating_sub(total));
                (it.total, it.free) = (it.total.min(total), it.free.min(free));
                it.used = it.total.saturating_sub(it.free + it.reserved);
            }
            Report::EccTotal if is_asked() => *(word(3) as *mut u64) += 1,
            Report::EccDetails if is_asked() => {
                *(word(3) as *mut u64).add(DEVICE_MEMORY as usize) += 1;
            }
            Report::EccCounter if word(3) as u32 == DEVICE_MEMORY && is_asked() => {
                *(word(4) as *mut u64) += 1;
            }
            Report::EccFields if word(1) as i32 > 0 && has_error() => {
                let count = word(1) as u32 as usize;
                for field in slice::from_raw_parts_mut(word(2) as *mut Field, count) {
                    field.value +=
                        u64::from(field.status == 0 && UNCORRECTED_FIELDS.contains(&field.id));
                }
            }
            _ => {}
        }
    }
    Some(())
}

/// CUDA's number for one of NVML's devices, if CUDA has started and shows it.
///
/// # Safety
/// `device` is a handle of the copy of NVML at `origin`.
unsafe fn ordinal(origin: usize, device: u64) -> Option<u32> {
    type NvmlUuid = unsafe extern "C" fn(u64, *mut c_char, u32) -> i32;
    type CudaUuid = unsafe extern "C" fn(*mut [u8; 16], i32) -> i32;
    let (cuda, mut text) = (Shared::loaded(driver::SONAME)?, [0; 96]);
    // SAFETY: the types follow NVIDIA's headers, and each buffer has the size that is given.
    unsafe {
        let count = fetch(|count| driver().map_or(1, |it| (it.cuDeviceGetCount)(count)));
        let get = function_beside(origin, "nvmlDeviceGetUUID")?;
        let get = std::mem::transmute::<usize, NvmlUuid>(get);
        check(get(device, text.as_mut_ptr(), text.len() as u32)).ok()?;
        // As in `GPU-8f3e...` or `MIG-8f3e...`.
        let (_, digits) = CStr::from_ptr(text.as_ptr())
            .to_str()
            .ok()?
            .split_once('-')?;
        let uuid = u128::from_str_radix(&digits.replace('-', ""), 16).ok()?;
        // Under MIG the second gives the instance's, and the first its GPU's.
        let getters = ["cuDeviceGetUuid", "cuDeviceGetUuid_v2"].map(|name| cuda.function(name));
        let has_it = |&ordinal: &i32| {
            let gives = |get: &CudaUuid| fetch(|out| get(out, ordinal)) == Ok(uuid.to_be_bytes());
            getters.iter().flatten().any(gives)
        };
        (0..count.ok()?).find(has_it).map(i32::cast_unsigned)
    }
}
