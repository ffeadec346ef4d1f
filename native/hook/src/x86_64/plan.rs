//! Works out the jump and the stub for one function.

use iced_x86::{Code, Decoder, Encoder, FlowControl, Instruction, Mnemonic, Register};

use crate::patch::{Patch, Target};
use crate::threads::Move;

/// A jump to itself.
pub const GATE: super::Head = [0xeb, 0xfe];
/// Less than a jump's 2 GiB, since the copied instructions must reach the library's data too.
pub const REACH: usize = 1792 << 20;
pub const STUB: usize = 128;

const JUMP: usize = 5;
/// `sub rsp, 0` twice, which covers UCX's longer jump of 12 bytes.
const PAD: [[u8; 7]; 2] = [[0x48, 0x81, 0xec, 0, 0, 0, 0]; 2];

fn decode(code: &[u8], at: usize) -> impl Iterator<Item = Instruction> {
    Decoder::with_ip(64, code, at as u64, 0).into_iter()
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
    let code =
        unsafe { std::slice::from_raw_parts(start as *const u8, end.next_multiple_of(16) - start) };

    let mut out = Stub(stub, Vec::new());
    // The gate takes two bytes that are fetched together. So it goes behind any instruction that is
    // shorter or straddles a fetch, which the stub undoes.
    let mut kept = Vec::new();
    for it in decode(code, start).take(8) {
        let is_short = it.len() == 1 && matches!(it.mnemonic(), Mnemonic::Push | Mnemonic::Nop);
        let is_in_the_way = straddles(it.ip() as usize) && can_undo(&it, &kept);
        if !(it.code() == Code::Endbr64 || is_short || is_in_the_way) {
            break;
        }
        kept.push(it);
    }
    let at = kept.last().map_or(start, |last| last.next_ip() as usize);
    let mut bytes = if padded { PAD.concat() } else { Vec::new() };
    let moved = displace(&code[at - start..], at, bytes.len() + JUMP, end)?;
    let resume = moved[moved.len() - 1].next_ip();
    let leads_inside = |it: Instruction| {
        it.flow_control() != FlowControl::Call
            && (start as u64..resume).contains(&it.near_branch_target())
    };
    if decode(&code[..target.size], start).any(leads_inside) {
        return Err("it jumps back into its first instructions");
    }

    for undoing in kept.iter().rev().filter_map(undo) {
        out.copy(undoing)?;
    }
    let original = out.enter(hook);
    kept.iter().try_for_each(|&it| out.copy(it))?;
    let mut moves = Vec::new();
    for &instruction in &moved {
        moves.push(Move {
            from: instruction.ip() as usize,
            to: out.here(),
        });
        out.copy(instruction)?;
    }
    out.1.extend(jump(out.here(), resume as usize)?);
    bytes.extend(jump(at + bytes.len(), stub)?);
    Ok(Patch {
        at,
        bytes,
        stub: out.1,
        original,
        moves: moves.split_off(1),
    })
}

/// The direct calls of `function` in `code`, and the direct jumps to it.
///
/// It does not decode: other bytes look like one of these about once in 2^39, and every preloaded
/// process is spared the milliseconds in which iced builds its tables.
pub fn calls_of(function: usize, code: &[u8]) -> impl Iterator<Item = usize> {
    let candidates = code.windows(JUMP).filter(|it| matches!(it[0], 0xe8 | 0xe9));
    candidates.filter_map(move |it| {
        let (at, distance) = (
            it.as_ptr().addr(),
            i32::from_le_bytes(it[1..].try_into().ok()?),
        );
        ((at + JUMP).wrapping_add_signed(distance as isize) == function).then_some(at)
    })
}

/// The instruction at `call` with `to` as its target, if that is within reach.
///
/// # Safety
/// `call` must come from [`calls_of`].
pub unsafe fn redirected(call: usize, to: usize) -> Option<Vec<u8>> {
    // SAFETY: as required of the caller.
    let opcode = unsafe { *(call as *const u8) };
    Some(
        [opcode]
            .into_iter()
            .chain(jump(call, to).ok()?.skip(1))
            .collect(),
    )
}

/// A stub at `stub` that only goes to the hook.
pub fn entry(stub: usize, hook: usize) -> Vec<u8> {
    let mut out = Stub(stub, Vec::new());
    out.enter(hook);
    out.1
}

/// Instructions are fetched 16 bytes at a time.
fn straddles(at: usize) -> bool {
    at % 16 == 15
}

/// Whether the arguments and the caller's registers can be had back after `it`.
fn can_undo(it: &Instruction, earlier: &[Instruction]) -> bool {
    let register = it.op0_register().full_register();
    let saves =
        |push: &Instruction| push.code() == Code::Push_r64 && push.op0_register() == register;
    match it.mnemonic() {
        Mnemonic::Test | Mnemonic::Cmp => true,
        Mnemonic::Mov | Mnemonic::Lea => register == Register::RAX || earlier.iter().any(saves),
        // What it clears was no argument.
        Mnemonic::Pxor => it.op0_register() == it.op1_register(),
        _ => undo(it).is_some(),
    }
}

/// What takes back its change to the stack.
fn undo(it: &Instruction) -> Option<Instruction> {
    match (it.code(), it.op0_register()) {
        (Code::Push_r64, register) => Instruction::with1(Code::Pop_r64, register).ok(),
        (Code::Sub_rm64_imm8 | Code::Sub_rm64_imm32, Register::RSP) => {
            Instruction::with2(Code::Add_rm64_imm32, Register::RSP, it.immediate(1) as i32).ok()
        }
        _ => None,
    }
}

/// The instructions that `length` bytes at `at` overwrite, in a function that ends at `end`.
fn displace(
    code: &[u8],
    at: usize,
    length: usize,
    end: usize,
) -> Result<Vec<Instruction>, &'static str> {
    use FlowControl as Flow;
    const SHORT: &str = "it is too short for a jump";
    let (mut moved, mut covered) = (Vec::<Instruction>::new(), 0);
    for it in decode(code, at) {
        if covered >= length {
            break;
        }
        covered += it.len();
        if it.ip() as usize >= end {
            match it.mnemonic() {
                Mnemonic::Nop | Mnemonic::Int3 => continue,
                _ => return Err(SHORT),
            }
        }
        match moved.last().map(Instruction::flow_control) {
            None | Some(Flow::Next | Flow::ConditionalBranch) => {}
            Some(Flow::Call | Flow::IndirectCall) => {
                return Err("a call returns into its first instructions");
            }
            Some(_) => return Err(SHORT),
        }
        match it.flow_control() {
            Flow::Interrupt => return Err("it has a debugger's breakpoint"),
            Flow::Exception | Flow::XbeginXabortXend => return Err(UNMOVABLE),
            Flow::Call if !it.is_call_near() => return Err(UNMOVABLE),
            _ => moved.push(it),
        }
    }
    match &moved[..] {
        _ if covered < length => Err(SHORT),
        [] => Err(SHORT),
        _ if straddles(at) => Err("it is not aligned"),
        [first, _, ..] if first.len() < GATE.len() => Err(UNMOVABLE),
        _ => Ok(moved),
    }
}

const UNMOVABLE: &str = "one of its first instructions cannot be moved";

fn jump(from: usize, to: usize) -> Result<impl Iterator<Item = u8> + use<>, &'static str> {
    let distance = i32::try_from(to.wrapping_sub(from + JUMP).cast_signed());
    let distance = distance.map_err(|_| "its stub is out of reach")?;
    Ok([0xe9].into_iter().chain(distance.to_le_bytes()))
}

/// An address, and the code so far.
struct Stub(usize, Vec<u8>);

impl Stub {
    fn here(&self) -> usize {
        self.0 + self.1.len()
    }

    /// Gives the address behind the jump to the hook.
    fn enter(&mut self, hook: usize) -> usize {
        self.1.extend([0x49, 0xbb]); // mov r11, hook
        self.1.extend(hook.to_le_bytes());
        self.1.extend([0x41, 0xff, 0x23]); // jmp [r11]
        self.here()
    }

    fn copy(&mut self, mut instruction: Instruction) -> Result<(), &'static str> {
        // A call returns to the function itself, since a stub has no unwind tables.
        if instruction.is_call_near() || instruction.is_call_near_indirect() {
            if instruction.memory_base() == Register::RSP {
                return Err(UNMOVABLE);
            }
            let back = instruction.next_ip().to_le_bytes();
            self.1.push(0x68); // push the lower half
            self.1.extend(&back[..4]);
            self.1.extend([0xc7, 0x44, 0x24, 0x04]); // mov [rsp + 4], the upper half
            self.1.extend(&back[4..]);
            instruction.set_code(match instruction.is_call_near() {
                true => Code::Jmp_rel32_64,
                false => Code::Jmp_rm64,
            });
        }
        instruction.as_near_branch();
        let mut encoder = Encoder::new(64);
        (encoder.encode(&instruction, self.here() as u64)).map_err(|_| UNMOVABLE)?;
        self.1.extend(encoder.take_buffer());
        Ok(())
    }
}
