//! The way from a stub to its handler, and what else differs between processors.

mod plan;

use std::arch::{asm, naked_asm};
use std::mem::offset_of;
use std::ops::Range;

pub use self::plan::{GATE, REACH, STUB, calls_of, entry, plan, redirected};
use crate::call::dispatch;

/// As much of an instruction as one store changes.
pub type Head = [u8; 4];

/// The start of what `enter` has saved.
#[repr(C)]
pub struct Saved {
    pub floats: [[u64; 2]; 8],
}

/// Comes in place of a function, with its hook in x17. It saves the arguments in registers just
/// below those on the stack.
#[unsafe(naked)]
pub unsafe extern "C" fn enter() {
    naked_asm!(
        ".cfi_startproc",
        "hint 34", // bti c
        "sub sp, sp, 224",
        ".cfi_def_cfa_offset 224",
        "stp x29, x30, [sp, 144]",
        ".cfi_offset x29, -80",
        ".cfi_offset x30, -72",
        "add x29, sp, 144",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "str q\\n, [sp, 16 * \\n]",
        "str x\\n, [sp, 160 + 8 * \\n]",
        ".endr",
        "str x8, [sp, 128]",
        "mov x0, x17",
        "mov x1, sp",
        "add x2, sp, 160",
        "bl {dispatch}",
        "mov x16, x1",
        "cbz x16, 2f",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "ldr q\\n, [sp, 16 * \\n]",
        "ldr x\\n, [sp, 160 + 8 * \\n]",
        ".endr",
        "ldr x8, [sp, 128]",
        "2: ldp x29, x30, [sp, 144]",
        "add sp, sp, 224",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "cbz x16, 3f",
        "br x16",
        "3: ret",
        ".cfi_endproc",
        dispatch = sym dispatch,
    )
}

/// The flags that Linux gives a signal's context, and where that has its program counter.
pub const FRAME_FLAGS: Range<usize> = 0..1;
pub const PC_OFFSET: usize = offset_of!(libc::ucontext_t, uc_mcontext.pc);

/// Where a signal's context has its program counter, and its stack pointer.
pub unsafe fn place(context: *mut libc::ucontext_t) -> (*mut usize, usize) {
    // SAFETY: the caller has a context.
    let registers = unsafe { &mut (*context).uc_mcontext };
    ((&raw mut registers.pc).cast(), registers.sp as usize)
}

pub unsafe fn store(at: usize, bytes: Head) {
    // SAFETY: the caller may write there, and an instruction is aligned.
    unsafe { (at as *mut u32).write_volatile(u32::from_ne_bytes(bytes)) };
}

/// Carries changed code from the data cache to every core's instruction cache.
pub fn flush(code: Range<usize>) {
    for at in code.step_by(size_of::<Head>()) {
        // SAFETY: Linux lets a process maintain the caches for its own memory.
        unsafe { asm!("dc cvau, {0}", "dsb ish", "ic ivau, {0}", "dsb ish", "isb", in(reg) at) };
    }
}
