//! The faults. Each commits its shot, which counts it and writes its event, and then acts.

pub mod corrupt;
pub mod exception;
pub mod hold;
mod output;
mod queued;
pub mod stall;

use cufaultinj_core::catalogue::Api;
use cufaultinj_core::{Call, Fault, Shot, When};

pub use self::queued::Queued;
use crate::call::CudaCall;
use crate::thread::NoCancel;

/// `None`: nothing was injected after all. Else the code that the call must return, if any.
pub type Outcome = Option<Option<i32>>;

/// Whether the fault acts before the real call.
pub fn comes_first(shot: &Shot) -> bool {
    shot.spec().when == When::Before && shot.spec().fault != Fault::Corrupt
}

/// Whether the fault can act on a call that has ended with `status`. Only what the driver or a
/// library has written can be corrupted.
pub fn can_follow(shot: &Shot, call: &CudaCall, status: Option<i32>) -> bool {
    shot.spec().fault != Fault::Corrupt
        || (status == Some(0) && call.function().api() != Api::Runtime)
}

/// Injects a fault into a CUDA call.
pub fn strike(shot: Shot, call: &CudaCall) -> Outcome {
    let _whole = NoCancel::begin();
    match shot.spec().fault {
        Fault::Trap | Fault::Assert | Fault::IllegalAddress | Fault::MisalignedAddress => {
            let before = shot.spec().when == When::Before;
            exception::strike(shot, call).map(|code| before.then_some(code))
        }
        Fault::Corrupt if call.function().api() == Api::Driver => {
            corrupt::strike(shot, call).then_some(None)
        }
        Fault::Stall | Fault::Corrupt => {
            let queued = Queued::commit(shot, call, call.params.output())?;
            queued.carry_out().then_some(None)
        }
        _ => strike_on_host(shot, call),
    }
}

/// Injects a fault that needs no GPU into a call of any API.
pub fn strike_on_host(mut shot: Shot, call: &impl Call) -> Outcome {
    if !shot.commit(call) {
        return None;
    }
    let code = shot.code().map(|code| code.number());
    match (shot.spec().fault, code) {
        (Fault::Sticky, Some(code)) => shot.stick(code),
        (Fault::Delay, _) => hold::wait(&shot.term(), shot.spec().length()),
        (Fault::Kill, _) => {
            // SAFETY: signalling our own process touches no memory.
            unsafe { libc::raise(libc::SIGKILL) };
        }
        _ => {}
    }
    Some(code)
}

/// Keeps a committed shot if the driver carried its fault out, and else takes it back.
fn confirm(shot: Shot, result: Result<(), i32>) -> bool {
    if let Err(status) = result {
        retract(shot, format_args!("CUDA status {status}"));
    }
    result.is_ok()
}

/// Takes back a committed shot whose fault could not be carried out.
pub fn retract(shot: Shot, cause: impl std::fmt::Display) {
    log::error!(
        "the {} of rule {:?} did not take effect ({cause}), and is not counted",
        shot.spec().fault,
        shot.spec().name.as_deref().unwrap_or_default()
    );
    shot.retract();
}
