//! Works out the jump and the stub for one function.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, Operand};

use crate::patch::{Patch, Target};
use crate::threads::Move;

/// A branch to itself.
pub const GATE: super::Head = B.to_le_bytes();
/// Less than the 4 GiB of a far jump, since the copied branches must reach the library too.
pub const REACH: usize = 3 << 30;
pub const STUB: usize = 256;

const B: u32 = 0x1400_0000;
const NOP: u32 = 0xd503_201f;
/// `mov x17, x17`, as often as covers UCX's jump.
const PAD: [u32; 5] = [0xaa11_03f1; 5];

const SHORT: &str = "it is too short for a jump";
const UNMOVABLE: &str = "one of its first instructions cannot be moved";

fn decode(word: u32) -> Option<Instruction> {
    (InstDecoder::default().decode(&mut U8Reader::new(&word.to_le_bytes()))).ok()
}

/// The address that an instruction at `at` gives relative to its own.
fn relative(instruction: &Instruction, at: usize) -> Option<usize> {
    let base = match instruction.opcode {
        Opcode::ADRP => at & !0xfff,
        _ => at,
    };
    instruction
        .operands
        .iter()
        .find_map(|operand| match operand {
            Operand::PCOffset(offset) => Some(base.wrapping_add_signed(*offset as isize)),
            _ => None,
        })
}

/// # Safety
/// The target must be readable.
pub unsafe fn plan(
    target: &Target,
    stub: usize,
    hook: usize,
    padded: bool,
) -> Result<Patch, &'static str> {
    let (start, end) = (target.address, target.address + target.size);
    // SAFETY: a page of code does not end within the filling up to the next function.
    let code = unsafe {
        std::slice::from_raw_parts(start as *const u32, (end.next_multiple_of(16) - start) / 4)
    };
    let (code, filling) = code.split_at(target.size / 4);
    let mut patch = Code(start, if padded { PAD.into() } else { Vec::new() });
    patch.jump(stub)?;
    let (moved, beyond) = (&code[..patch.1.len().min(code.len())], patch.1.len());
    let filling = filling.get(..beyond - moved.len()).ok_or(SHORT)?;
    if moved.is_empty() || filling.iter().any(|&word| word != NOP && word != 0) {
        return Err(SHORT);
    }
    let resume = start + size_of_val(moved);
    let leads_inside = |(&word, at)| {
        let branch = decode(word).filter(|it| !matches!(it.opcode, Opcode::BL | Opcode::ADRP));
        (branch.and_then(|it| relative(&it, at))).is_some_and(|to| (start..resume).contains(&to))
    };
    if code.iter().zip((start..).step_by(4)).any(leads_inside) {
        return Err("it jumps back into its first instructions");
    }

    let mut out = Code(stub, Vec::new());
    out.enter(hook);
    let original = out.here();
    let mut moves = Vec::new();
    for (&word, from) in moved.iter().zip((start..).step_by(4)) {
        let to = out.here();
        moves.push(Move { from, to });
        out.copy(word, from, from + 4 == resume)?;
    }
    out.jump(resume)?;
    Ok(Patch {
        at: start,
        bytes: patch.bytes(),
        stub: out.bytes(),
        original,
        moves: moves.split_off(1),
    })
}

/// `b` and `bl` differ in this bit.
const LINKS: u32 = 1 << 31;

/// The `b` from `from` to `to`, if that is within reach.
fn branch(from: usize, to: usize) -> Option<u32> {
    let words = to.wrapping_sub(from).cast_signed() / 4;
    (-1 << 25..1 << 25)
        .contains(&words)
        .then_some(B | words as u32 & 0x03ff_ffff)
}

/// The direct calls of `function` in `code`, and the direct jumps to it.
pub fn calls_of(function: usize, code: &[u8]) -> impl Iterator<Item = usize> {
    code.as_chunks().0.iter().filter_map(move |word| {
        let at = word.as_ptr().addr();
        (u32::from_le_bytes(*word) & !LINKS == branch(at, function)?).then_some(at)
    })
}

/// The instruction at `call` with `to` as its target, if that is within reach.
///
/// # Safety
/// `call` must come from [`calls_of`].
pub unsafe fn redirected(call: usize, to: usize) -> Option<Vec<u8>> {
    // SAFETY: as required of the caller.
    let links = unsafe { *(call as *const u32) } & LINKS;
    Some((branch(call, to)? | links).to_le_bytes().into())
}

/// A stub at `stub` that only goes to the hook.
pub fn entry(stub: usize, hook: usize) -> Vec<u8> {
    let mut out = Code(stub, Vec::new());
    out.enter(hook);
    out.bytes()
}

/// An address, and the code so far.
struct Code(usize, Vec<u32>);

impl Code {
    fn here(&self) -> usize {
        self.0 + 4 * self.1.len()
    }

    fn bytes(&self) -> Vec<u8> {
        self.1.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    fn enter(&mut self, hook: usize) {
        self.constant(17, hook);
        self.1.extend([0xf940_0230, 0xd61f_0200]); // ldr x16, [x17]; br x16
    }

    /// `movz` and three `movk`.
    fn constant(&mut self, register: u32, value: usize) {
        self.1.extend((0..4).map(|part| {
            let opcode = if part == 0 { 0xd280_0000 } else { 0xf280_0000 };
            opcode | part << 21 | u32::from((value >> (16 * part)) as u16) << 5 | register
        }));
    }

    /// A far one goes through x16, and by `ret`, which needs no landing pad.
    fn jump(&mut self, to: usize) -> Result<(), &'static str> {
        let pages = (to >> 12).wrapping_sub(self.here() >> 12).cast_signed();
        if let Some(near) = branch(self.here(), to) {
            self.1.push(near);
        } else if (-1 << 20..1 << 20).contains(&pages) {
            let pages = pages as u32;
            self.1.extend([
                0x9000_0010 | (pages & 3) << 29 | (pages >> 2 & 0x7_ffff) << 5, // adrp
                0x9100_0210 | (to as u32 & 0xfff) << 10,                        // add
                0xd65f_0200,
            ]);
        } else {
            return Err("its stub is out of reach");
        }
        Ok(())
    }

    fn copy(&mut self, word: u32, from: usize, is_last: bool) -> Result<(), &'static str> {
        use Opcode::*;
        let instruction = decode(word).ok_or(UNMOVABLE)?;
        let text = instruction.to_string();
        let mnemonic = text.split(' ').next().unwrap_or_default();
        let leaves = mnemonic == "b" || mnemonic.starts_with("br") || mnemonic.starts_with("ret");
        let uses_x16 = (text.split([' ', ',', '[', ']'])).any(|it| it == "x16" || it == "w16");
        match (instruction.opcode, relative(&instruction, from)) {
            (BRK, _) => return Err("it has a debugger's breakpoint"),
            _ if leaves && !is_last => return Err(SHORT),
            _ if uses_x16 || mnemonic.starts_with("blr") => return Err(UNMOVABLE),
            (SVC | UDF, _) => return Err(UNMOVABLE),
            (_, None) => self.1.push(word),
            (ADR | ADRP, Some(address)) => self.constant(word & 31, address),
            (B, Some(to)) => self.jump(to)?,
            // A call returns to the function itself, since a stub has no unwind tables.
            (BL, Some(to)) if is_last => {
                self.constant(30, from + 4);
                self.jump(to)?;
            }
            (BL, _) => return Err("a call returns into its first instructions"),
            // Taken, it comes to a jump that is else skipped.
            (opcode @ (Bcc(_) | CBZ | CBNZ | TBZ | TBNZ), Some(to)) => {
                let bits = if matches!(opcode, TBZ | TBNZ) { 14 } else { 19 };
                self.1
                    .extend([word & !(((1 << bits) - 1) << 5) | 2 << 5, 0]);
                let skip = self.1.len() - 1;
                self.jump(to)?;
                self.1[skip] = self::B | (self.1.len() - skip) as u32;
            }
            _ => return Err(UNMOVABLE),
        }
        Ok(())
    }
}
