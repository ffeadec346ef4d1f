//! All that differs between processors.

use std::arch::asm;

/// What it takes to find a frame's caller.
#[derive(Clone, Copy)]
pub struct Registers {
    /// A return address: just past the instruction that the frame is in.
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
}

#[cfg(target_arch = "x86_64")]
mod names {
    pub const SP: gimli::Register = gimli::X86_64::RSP;
    pub const FP: gimli::Register = gimli::X86_64::RBP;
    pub const VENDOR: gimli::Vendor = gimli::Vendor::Default;
    pub const ADDRESS_BITS: usize = usize::MAX;
}

#[cfg(target_arch = "aarch64")]
mod names {
    pub const SP: gimli::Register = gimli::AArch64::SP;
    pub const FP: gimli::Register = gimli::AArch64::X29;
    pub const VENDOR: gimli::Vendor = gimli::Vendor::AArch64;
    /// Pointer authentication signs return addresses in the bits above these.
    pub const ADDRESS_BITS: usize = (1 << 48) - 1;
}

pub use names::*;

/// The registers of the function that this is inlined into, which must have made a call already,
/// so that its own return address is on the stack.
#[inline(always)]
pub fn registers() -> Registers {
    let (pc, sp, fp);
    // SAFETY: only copies registers. The outputs are named so that none can be the frame pointer.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp",
            out("rax") pc, out("rcx") sp, out("rdx") fp, options(preserves_flags));
        #[cfg(target_arch = "aarch64")]
        asm!("adr x0, .+4", "mov x1, sp", "mov x2, x29",
            out("x0") pc, out("x1") sp, out("x2") fp, options(preserves_flags));
    }
    Registers { pc, sp, fp }
}
