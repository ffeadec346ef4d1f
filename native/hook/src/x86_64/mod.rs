//! The way from a stub to its handler, and what else differs between processors.

mod plan;

use std::arch::{asm, naked_asm};
use std::mem::offset_of;
use std::ops::Range;

pub use self::plan::{GATE, REACH, STUB, calls_of, entry, plan, redirected};
use crate::call::dispatch;

/// As much of an instruction as one store changes.
pub type Head = [u8; 2];

/// The start of what `enter` has saved.
#[repr(C)]
pub struct Saved {
    pub floats: [[u64; 2]; 8],
}

/// Comes in place of a function, with its hook in r11. It moves the return address down, so that
/// the arguments in registers lie just below those on the stack.
#[unsafe(naked)]
pub unsafe extern "C" fn enter() {
    naked_asm!(
        ".cfi_startproc",
        "mov r10, [rsp]",
        ".cfi_register rip, r10",
        "mov [rsp], r9",
        ".irp register, r8, rcx, rdx, rsi, rdi, r10, rbp",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        ".cfi_offset rip, -56",
        ".cfi_offset rbp, -64",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "sub rsp, 144",
        "and rsp, -16",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movaps [rsp + 16 * \\n], xmm\\n",
        ".endr",
        "mov [rsp + 128], rax",
        "mov rdi, r11",
        "mov rsi, rsp",
        "lea rdx, [rbp + 16]",
        "call {dispatch}",
        "mov r11, rdx",
        "test r11, r11",
        "cmovnz rax, [rsp + 128]",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movaps xmm\\n, [rsp + 16 * \\n]",
        ".endr",
        "leave",
        ".cfi_def_cfa rsp, 56",
        ".cfi_restore rbp",
        "mov r10, [rsp]",
        ".cfi_register rip, r10",
        ".irp register, rdi, rdi, rsi, rdx, rcx, r8",
        "pop \\register",
        ".cfi_adjust_cfa_offset -8",
        ".endr",
        "mov r9, [rsp]",
        "mov [rsp], r10",
        ".cfi_offset rip, -8",
        "jz 2f",
        "jmp r11",
        "2: ret",
        ".cfi_endproc",
        dispatch = sym dispatch,
    )
}

/// The flags that Linux gives a signal's context, and where that has its program counter.
pub const FRAME_FLAGS: Range<usize> = 1..8;
pub const PC_OFFSET: usize =
    offset_of!(libc::ucontext_t, uc_mcontext.gregs) + 8 * libc::REG_RIP as usize;

/// Where a signal's context has its program counter, and its stack pointer.
pub unsafe fn place(context: *mut libc::ucontext_t) -> (*mut usize, usize) {
    // SAFETY: the caller has a context.
    let registers = unsafe { &mut (*context).uc_mcontext.gregs };
    let sp = registers[libc::REG_RSP as usize] as usize;
    ((&raw mut registers[libc::REG_RIP as usize]).cast(), sp)
}

pub unsafe fn store(at: usize, bytes: Head) {
    // SAFETY: the caller may write there. It need not be aligned, which Rust's atomics must.
    unsafe { asm!("mov [{}], {:x}", in(reg) at, in(reg) u16::from_ne_bytes(bytes)) };
}

/// The processor sees changed code by itself. Valgrind must be told to translate it again.
pub fn flush(code: Range<usize>) {
    const DISCARD_TRANSLATIONS: usize = 0x1002;
    ask_valgrind([DISCARD_TRANSLATIONS, code.start, code.len(), 0, 0, 0]);
}

pub fn is_under_valgrind() -> bool {
    const RUNNING_ON_VALGRIND: usize = 0x1001;
    ask_valgrind([RUNNING_ON_VALGRIND, 0, 0, 0, 0, 0]) != 0
}

fn ask_valgrind(request: [usize; 6]) -> usize {
    let mut answer = 0;
    // SAFETY: this is valgrind.h's client request, which on a processor does nothing.
    unsafe {
        asm!("rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") &request, inout("rdx") answer);
    }
    answer
}
