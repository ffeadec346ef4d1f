//! The library's side of the preloaded shim.

use std::ffi::{CStr, c_char, c_void};
use std::os::fd::RawFd;
use std::sync::OnceLock;

use cufaultinj_core::Error;
use libloading::os::unix::Library;

pub struct Shim {
    route: unsafe extern "C" fn(*const c_char, *const c_void) -> bool,
    descriptor: extern "C" fn(usize) -> RawFd,
}

static SHIM: OnceLock<Shim> = OnceLock::new();

pub fn in_use() -> Option<&'static Shim> {
    SHIM.get()
}

pub fn find() -> Result<&'static Shim, Error> {
    if let Some(shim) = in_use() {
        return Ok(shim);
    }
    let process = Library::this();
    // SAFETY: these are the shim's signatures, and a preloaded library is never unloaded.
    let load = || unsafe {
        Some(Shim {
            route: *process.get("cufaultinj_shim_route").ok()?,
            descriptor: *process.get("cufaultinj_shim_descriptor").ok()?,
        })
    };
    let shim = load().ok_or_else(|| {
        Error::State(
            "cuFile calls cannot be reached without the shim; start the program with \
             LD_PRELOAD=/path/to/libcufaultinj_cufile.so, or with `cufaultinj run`"
                .into(),
        )
    })?;
    Ok(SHIM.get_or_init(|| shim))
}

impl Shim {
    /// # Safety
    /// `interceptor` is null, or takes the function `name` followed by its arguments.
    pub unsafe fn route(&self, name: &CStr, interceptor: *const c_void) -> Result<(), Error> {
        // SAFETY: as required of the caller.
        let known = unsafe { (self.route)(name.as_ptr(), interceptor) };
        known.then_some(()).ok_or_else(|| {
            Error::State(format!(
                "the preloaded shim lacks {name:?}; use this version's shim"
            ))
        })
    }

    /// The file descriptor that a handle was registered with.
    pub fn descriptor(&self, handle: usize) -> Option<RawFd> {
        Some((self.descriptor)(handle)).filter(|&descriptor| descriptor >= 0)
    }
}

/// Whether a mapped file's name holds `part`. Unlike the loader, this can be asked during exit.
fn is_mapped(part: &str) -> bool {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let named = |line: &str| {
        line.rsplit_once('/')
            .is_some_and(|(_, name)| name.contains(part))
    };
    String::from_utf8_lossy(&maps).lines().any(named)
}

pub fn has_libcufile() -> bool {
    is_mapped("libcufile.so")
}

/// Refuses a process whose only cuFile is the one inside cuDF's JNI library.
pub fn refuse_static_copy() -> Result<(), Error> {
    if is_mapped("cufilejni") && !has_libcufile() {
        return Err(Error::State(
            "this process uses cuDF's libcufilejni, which links libcufile statically, so cuFile \
             rules cannot reach it; fail the CUDA calls beneath it instead"
                .into(),
        ));
    }
    Ok(())
}
