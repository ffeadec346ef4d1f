//! The few driver calls that the library makes itself. Statuses are plain integers.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use cufaultinj_core::Error;
use cufaultinj_stack::loaded::generation;

use crate::loader::{Shared, functions};

pub const SONAME: &str = "libcuda.so.1";

/// A context, module, function or stream.
pub type Handle = usize;

functions! {
    /// Calls made inside `thread::with` reach no rule.
    Driver {
        cuDriverGetVersion(*mut i32);
        cuDeviceGetCount(*mut i32);
        cuDeviceTotalMem_v2(*mut u64, i32);
        cuDeviceGetAttribute(*mut i32, u32, i32);
        cuDevicePrimaryCtxGetState(i32, *mut u32, *mut i32);
        cuDevicePrimaryCtxRetain(*mut Handle, i32);
        cuDevicePrimaryCtxRelease_v2(i32);
        cuCtxGetDevice(*mut i32);
        cuCtxGetCurrent(*mut Handle);
        cuCtxSetCurrent(Handle);
        cuThreadExchangeStreamCaptureMode(*mut u32);
        cuModuleLoadData(*mut Handle, *const c_char);
        cuModuleGetFunction(*mut Handle, Handle, *const c_char);
        cuModuleUnload(Handle);
        cuStreamCreate(*mut Handle, u32);
        cuStreamDestroy_v2(Handle);
        cuStreamGetCtx(Handle, *mut Handle);
        cuStreamWaitValue32_v2(Handle, u64, u32, u32);
        cuStreamIsCapturing(Handle, *mut u32);
        cuStreamQuery(Handle);
        cuStreamSynchronize(Handle);
        cuLaunchKernel(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *mut *mut c_void, *mut *mut c_void);
        cuLaunchHostFunc(Handle, extern "C" fn(*mut c_void), *mut c_void);
        cuPointerGetAttribute(*mut u32, u32, u64);
        cuMemcpyAsync(u64, u64, usize, Handle);
        cuMemsetD8Async(u64, u8, usize, Handle);
        cuMemHostRegister_v2(*mut u8, usize, u32);
        cuMemHostGetDevicePointer_v2(*mut u64, *mut u8, u32);
    }
}

functions! {
    /// Since CUDA 12.3.
    Names {
        cuFuncGetName(*mut usize, Handle);
        cuKernelGetName(*mut usize, Handle);
    }
}

/// The functions of the driver that is loaded.
#[derive(PartialEq)]
struct Tables(Driver, Option<Names>);

/// Never freed. It is replaced only if the program unloads the driver and loads it elsewhere.
static TABLES: AtomicPtr<Tables> = AtomicPtr::new(ptr::null_mut());
/// The loader's generation in which those were last found to be right.
static CHECKED: AtomicU64 = AtomicU64::new(0);

#[inline]
fn tables() -> Result<&'static Tables, Error> {
    let now = generation();
    let is_current = CHECKED.load(Acquire) == now;
    // SAFETY: it is null, or leaked.
    match unsafe { TABLES.load(Acquire).as_ref() } {
        Some(tables) if is_current => Ok(tables),
        known => find(known, now),
    }
}

#[cold]
fn find(known: Option<&'static Tables>, now: u64) -> Result<&'static Tables, Error> {
    let library = Shared::loaded(SONAME).ok_or_else(|| missing("it is not loaded".into()))?;
    let found = Tables(
        Driver::load(&library).map_err(missing)?,
        Names::load(&library).ok(),
    );
    let tables = (known.filter(|&it| *it == found)).unwrap_or_else(|| Box::leak(found.into()));
    TABLES.store(ptr::from_ref(tables).cast_mut(), Release);
    CHECKED.store(now, Release);
    Ok(tables)
}

fn missing(cause: String) -> Error {
    Error::State(format!(
        "there is no NVIDIA driver ({cause}); run on a machine that has one, or give the \
         container its GPU"
    ))
}

/// The driver, if it is loaded. This never waits for the loader.
#[inline]
pub fn driver() -> Result<&'static Driver, Error> {
    tables().map(|tables| &tables.0)
}

/// The driver, which is loaded if need be. This waits for the loader.
pub fn load() -> Result<&'static Driver, Error> {
    Shared::open(SONAME).map_err(missing)?;
    driver()
}

fn names() -> Option<&'static Names> {
    tables().ok()?.1.as_ref()
}

pub fn check(status: i32) -> Result<(), i32> {
    if status == 0 { Ok(()) } else { Err(status) }
}

/// Makes a call that writes one value.
pub fn fetch<T: Default>(call: impl FnOnce(*mut T) -> i32) -> Result<T, i32> {
    let mut value = T::default();
    check(call(&mut value)).map(|()| value)
}

/// Runs `work` relaxed, in the context of the program's `stream`. The caller need not have one.
pub fn on_stream(
    stream: Handle,
    work: impl FnOnce(&Driver, Handle) -> Result<(), i32>,
) -> Result<(), i32> {
    const NOT_INITIALIZED: i32 = 3;
    let driver = driver().map_err(|_| NOT_INITIALIZED)?;
    let current = driver.context();
    // SAFETY: the program is passing the same stream on, and the thread gets its context back.
    driver.relaxed(|| unsafe {
        let context = fetch(|out| (driver.cuStreamGetCtx)(stream, out))?;
        if context == current {
            return work(driver, context);
        }
        check((driver.cuCtxSetCurrent)(context))?;
        let result = work(driver, context);
        (driver.cuCtxSetCurrent)(current);
        result
    })
}

impl Driver {
    /// As 13000 for CUDA 13.0. It needs no `cuInit`.
    pub fn version(&self) -> Option<i32> {
        // SAFETY: `fetch` passes a valid pointer.
        fetch(|version| unsafe { (self.cuDriverGetVersion)(version) }).ok()
    }

    /// The calling thread's context, or 0.
    #[inline]
    pub fn context(&self) -> Handle {
        // SAFETY: `fetch` passes a valid pointer.
        fetch(|context| unsafe { (self.cuCtxGetCurrent)(context) }).unwrap_or(0)
    }

    pub fn names_kernels(&self) -> bool {
        names().is_some()
    }

    /// A launch takes a module's function or a library's kernel, and each kind has its own getter.
    ///
    /// # Safety
    /// `handle` must be one of the two, and the name lasts only as long.
    pub unsafe fn kernel_name<'a>(&self, handle: Handle, of_library: bool) -> Option<&'a CStr> {
        let getter = match of_library {
            true => names()?.cuKernelGetName,
            false => names()?.cuFuncGetName,
        };
        // SAFETY: `fetch` passes a valid pointer, and the driver gives a C string.
        unsafe {
            let name = fetch(|name| getter(name, handle)).ok()?;
            (name != 0).then(|| CStr::from_ptr(name as *const c_char))
        }
    }

    /// The device of the current context.
    pub fn device(&self) -> Result<u32, i32> {
        // SAFETY: `fetch` passes a valid pointer.
        fetch(|device| unsafe { (self.cuCtxGetDevice)(device) }).map(i32::cast_unsigned)
    }

    /// The size of the current device's memory.
    pub fn total_memory(&self) -> Result<u64, i32> {
        let device = self.device()?.cast_signed();
        // SAFETY: `fetch` passes a valid pointer.
        fetch(|bytes| unsafe { (self.cuDeviceTotalMem_v2)(bytes, device) })
    }

    pub fn has_primary_context(&self, device: i32) -> bool {
        // SAFETY: both pointers are valid.
        fetch(|active| unsafe { (self.cuDevicePrimaryCtxGetState)(device, &mut 0, active) })
            != Ok(0)
    }

    /// The handle of a device's primary context, if that exists.
    pub fn primary_context(&self, device: i32) -> Option<Handle> {
        // SAFETY: `fetch` passes a valid pointer, and we release only what we have retained.
        self.has_primary_context(device).then(|| unsafe {
            let context = fetch(|out| (self.cuDevicePrimaryCtxRetain)(out, device)).ok()?;
            (self.cuDevicePrimaryCtxRelease_v2)(device);
            Some(context)
        })?
    }

    /// Whether the program's `stream` is being captured, or would break a capture.
    pub fn is_capturing(&self, stream: Handle) -> bool {
        const CAPTURE_IMPLICIT: i32 = 906;
        // SAFETY: the program is passing the same stream to the driver.
        let status = fetch(|status| unsafe { (self.cuStreamIsCapturing)(stream, status) });
        matches!(status, Ok(1..) | Err(CAPTURE_IMPLICIT))
    }

    /// Invalidates the capture of the program's `stream`, if it has one, as a failed launch does.
    pub fn break_capture(&self, stream: Handle) {
        if self.is_capturing(stream) {
            // SAFETY: as there. A capture does not allow this call, so it does not wait.
            unsafe { (self.cuStreamSynchronize)(stream) };
        }
    }

    /// Runs `work` so that it cannot invalidate a graph capture in any thread.
    pub fn relaxed<T>(&self, work: impl FnOnce() -> T) -> T {
        const RELAXED: u32 = 2;
        let mut mode = RELAXED;
        // SAFETY: `mode` is valid, and the second call restores what the first replaced.
        let mut exchange = || unsafe { (self.cuThreadExchangeStreamCaptureMode)(&mut mode) };
        let exchanged = exchange() == 0;
        let result = work();
        if exchanged {
            exchange();
        }
        result
    }

    /// Lets the GPU reach our memory. That ends with the context, so it is asked before each use.
    ///
    /// # Safety
    /// The memory must never be freed.
    pub unsafe fn pin(&self, memory: *mut u8, bytes: usize) -> Result<(), i32> {
        const PORTABLE_AND_MAPPED: u32 = 3;
        const ALREADY_REGISTERED: i32 = 712;
        // SAFETY: as the caller promises.
        match unsafe { (self.cuMemHostRegister_v2)(memory, bytes, PORTABLE_AND_MAPPED) } {
            ALREADY_REGISTERED => Ok(()),
            status => check(status),
        }
    }

    /// Has the driver run `work` on a thread of its own when `stream` gets this far.
    pub fn enqueue<F: FnOnce() + Send + 'static>(
        &self,
        stream: Handle,
        work: F,
    ) -> Result<(), i32> {
        extern "C" fn run<F: FnOnce()>(work: *mut c_void) {
            // SAFETY: this is the box made below, and the driver calls once.
            let work = unsafe { Box::from_raw(work.cast::<F>()) };
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        }
        let work = Box::into_raw(Box::new(work));
        // SAFETY: the box goes to `run`, or back to us if the driver refuses it.
        unsafe {
            check((self.cuLaunchHostFunc)(stream, run::<F>, work.cast()))
                .inspect_err(|_| drop(Box::from_raw(work)))
        }
    }
}
