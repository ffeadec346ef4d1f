//! Real GPU exceptions: a kernel from `kernels/` that kills the context.

use std::env;
use std::ffi::{CStr, CString};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::ptr::null_mut;

use cufaultinj_core::{Error, Fault, Shot};
use parking_lot::Mutex;

use crate::call::CudaCall;
use crate::driver::{Driver, Handle, check, driver, fetch};

/// The statuses of a context that a kernel has killed.
const DEAD: RangeInclusive<i32> = 700..=719;

const UNDER_MPS: &str = "a real GPU exception is refused under MPS, where it would hit other \
    processes too; use the fault \"sticky\", or run without MPS";

fn kernel(fault: Fault) -> (&'static CStr, &'static str) {
    macro_rules! ptx {
        ($name:literal) => {
            include_str!(concat!("../../../../kernels/", $name, ".ptx"))
        };
    }
    match fault {
        Fault::Assert => (c"cufaultinj_assert", ptx!("assert")),
        Fault::IllegalAddress => (c"cufaultinj_illegal_address", ptx!("illegal_address")),
        Fault::MisalignedAddress => (c"cufaultinj_misaligned_address", ptx!("misaligned_address")),
        _ => (c"cufaultinj_trap", ptx!("trap")),
    }
}

/// The check that works before CUDA has started: a client finds MPS by its control socket.
pub fn refuse_under_mps() -> Result<(), Error> {
    let pipes = env::var_os("CUDA_MPS_PIPE_DIRECTORY").unwrap_or_else(|| "/tmp/nvidia-mps".into());
    if PathBuf::from(pipes).join("control").exists() {
        return Err(Error::State(UNDER_MPS.into()));
    }
    Ok(())
}

/// Kills the current context and returns its code. With no live context nothing is counted, and
/// the rule's budget stays for a later match.
pub(super) fn strike(mut shot: Shot, call: &CudaCall) -> Option<i32> {
    const MPS_ENABLED: u32 = 133;
    // One at a time, so that a second thread finds the context dead and counts nothing.
    static TURN: Mutex<()> = Mutex::new(());
    let driver = driver().ok()?;
    let device = driver.device().ok()?.cast_signed();
    // SAFETY: `fetch` passes a valid pointer.
    if fetch(|on| unsafe { (driver.cuDeviceGetAttribute)(on, MPS_ENABLED, device) }) == Ok(1) {
        crate::engine().log_fault(&UNDER_MPS);
        return None;
    }
    let _turn = TURN.lock();
    driver.relaxed(|| {
        let mut launch = Launch {
            driver,
            module: 0,
            function: 0,
            stream: 0,
        };
        if let Err(status) = launch.prepare(shot.spec().fault) {
            if !DEAD.contains(&status) {
                let line =
                    format_args!("cannot load the kernel of a GPU exception: CUDA status {status}");
                crate::engine().log_fault(&line);
            }
            return None;
        }
        if !shot.commit(call) {
            return None;
        }
        let status = launch.run().err().unwrap_or(0);
        let effect = if DEAD.contains(&status) {
            Ok(())
        } else {
            Err(status)
        };
        super::confirm(shot, effect).then_some(status)
    })
}

/// A kernel and a private stream, which no capture of the program's can include.
struct Launch {
    driver: &'static Driver,
    module: Handle,
    function: Handle,
    stream: Handle,
}

impl Launch {
    fn prepare(&mut self, fault: Fault) -> Result<(), i32> {
        const NON_BLOCKING: u32 = 1;
        let (driver, (name, ptx)) = (self.driver, kernel(fault));
        let ptx = CString::new(ptx).expect("PTX is text");
        // SAFETY: the strings end in NUL, and `fetch` passes valid pointers.
        unsafe {
            self.module = fetch(|out| (driver.cuModuleLoadData)(out, ptx.as_ptr()))?;
            self.function =
                fetch(|out| (driver.cuModuleGetFunction)(out, self.module, name.as_ptr()))?;
            self.stream = fetch(|out| (driver.cuStreamCreate)(out, NON_BLOCKING))?;
        }
        Ok(())
    }

    fn run(&self) -> Result<(), i32> {
        let Self {
            driver,
            function,
            stream,
            ..
        } = *self;
        // SAFETY: the handles are live, and the kernel takes no parameters.
        unsafe {
            check((driver.cuLaunchKernel)(
                function,
                1,
                1,
                1,
                1,
                1,
                1,
                0,
                stream,
                null_mut(),
                null_mut(),
            ))?;
            check((driver.cuStreamSynchronize)(stream))
        }
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        // SAFETY: the handles are ours. In a dead context these calls fail and do nothing.
        unsafe {
            if self.stream != 0 {
                (self.driver.cuStreamDestroy_v2)(self.stream);
            }
            if self.module != 0 {
                (self.driver.cuModuleUnload)(self.module);
            }
        }
    }
}
