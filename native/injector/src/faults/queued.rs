//! The faults that go into a call's stream, which may have to wait until its work is there.

use cufaultinj_core::{Fault, Shot};

use super::output::Damage;
use super::stall;
use crate::call::CudaCall;
use crate::driver::Handle;
use crate::params::library::Output;
use crate::thread::NoCancel;

/// A committed `stall`, or `corrupt` of a library's output.
pub struct Queued {
    shot: Shot,
    stream: Handle,
    effect: Effect,
}

enum Effect {
    Stall { communicator: Handle },
    Damage(Damage),
}

impl Queued {
    /// `output` is the call's, for `corrupt`.
    pub fn commit(mut shot: Shot, call: &CudaCall, output: Option<Output>) -> Option<Self> {
        let stream = call.params.stream()?;
        let effect = if shot.spec().fault == Fault::Stall {
            let communicator = call.params.communicator().unwrap_or(0);
            let stands = !stall::is_exiting() && shot.commit(call);
            stands.then_some(Effect::Stall { communicator })?
        } else {
            Effect::Damage(Damage::commit(&mut shot, call, output?)?)
        };
        Some(Self {
            shot,
            stream,
            effect,
        })
    }

    /// Whether it stands.
    pub fn carry_out(self) -> bool {
        let _whole = NoCancel::begin();
        let result = match self.effect {
            Effect::Stall { communicator } => {
                stall::hold_stream(&self.shot, self.stream, communicator)
            }
            // SAFETY: the work that writes this output is the last in the stream.
            Effect::Damage(damage) => unsafe { damage.inflict(self.stream) },
        };
        super::confirm(self.shot, result)
    }

    pub fn give_up(self, cause: &str) {
        let _whole = NoCancel::begin();
        super::retract(self.shot, cause);
    }
}
