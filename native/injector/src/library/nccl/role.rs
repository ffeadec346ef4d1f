//! What each of NCCL's functions does to groups and communicators.

use cufaultinj_core::catalogue::FnId;
use cufaultinj_hook as hook;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It has a stream.
    Collective,
    AsyncError,
    GroupStart,
    GroupEnd,
    /// It stops the communicator's kernels.
    Abort,
    Destroy,
    /// Any other that a group carries out at its end.
    Grouped,
    Other,
}

impl Role {
    pub fn of(hooked: &hook::Call) -> Self {
        const SHRINK_ABORT: u64 = 1;
        let function = FnId::from_index(hooked.tag()).info();
        match function.name {
            _ if function.has_stream() => Self::Collective,
            "ncclCommGetAsyncError" => Self::AsyncError,
            "ncclGroupStart" => Self::GroupStart,
            "ncclGroupEnd" | "ncclGroupSimulateEnd" => Self::GroupEnd,
            "ncclCommAbort" | "ncclCommRevoke" => Self::Abort,
            // SAFETY: its flags are its sixth argument.
            "ncclCommShrink" if unsafe { *hooked.words().add(5) } & SHRINK_ABORT != 0 => {
                Self::Abort
            }
            "ncclCommDestroy" => Self::Destroy,
            "ncclCommShrink" | "ncclCommSplit" | "ncclCommFinalize" => Self::Grouped,
            name if name.starts_with("ncclCommInit") => Self::Grouped,
            _ => Self::Other,
        }
    }
}
