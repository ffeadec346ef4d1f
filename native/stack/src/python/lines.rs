//! A code object's line table, as CPython's `lnotab_notes.txt` and `locations.md` describe it.

/// Stretches of bytecode: the instruction at which each ends, and its line, or 0 if it has none.
pub struct Lines(Vec<(u32, u32)>);

impl Lines {
    pub fn new(minor: u8, table: &[u8], first_line: i32) -> Lines {
        let (mut stretches, mut end, mut line) = (Vec::<(u32, u32)>::new(), 0, first_line);
        let mut add = |(instructions, change): (u8, Option<i32>)| {
            end += u32::from(instructions);
            line = line.wrapping_add(change.unwrap_or(0));
            let line = change.map_or(0, |_| line.max(0) as u32);
            stretches.pop_if(|last| last.1 == line);
            stretches.push((end, line));
        };
        if minor == 10 {
            table.as_chunks().0.iter().map(pair).for_each(&mut add);
        } else {
            let entries = table.chunk_by(|_, next| next & 0x80 == 0);
            entries.map(location).for_each(&mut add);
        }
        Lines(stretches)
    }

    #[inline]
    pub fn at(&self, instruction: usize) -> Option<u32> {
        let index = (self.0).partition_point(|&(end, _)| end as usize <= instruction);
        Some(self.0.get(index)?.1).filter(|&line| line > 0)
    }
}

/// How many instructions an entry of 3.10 covers, and by how much their line differs from the last.
fn pair(&[bytes, change]: &[u8; 2]) -> (u8, Option<i32>) {
    let change = Some(change.cast_signed()).filter(|&change| change != i8::MIN);
    (bytes / 2, change.map(i32::from))
}

/// The same from 3.11 on. Only an entry's first byte has its top bit set.
fn location(entry: &[u8]) -> (u8, Option<i32>) {
    let change = match entry[0] >> 3 & 15 {
        0..=9 => Some(0),
        form @ 10..=12 => Some(i32::from(form) - 10),
        13 | 14 => Some(signed(&entry[1..])),
        _ => None,
    };
    ((entry[0] & 7) + 1, change)
}

/// Six bits to a byte, the lowest first, with the sign in the lowest of all.
fn signed(bytes: &[u8]) -> i32 {
    let number = bytes.split_inclusive(|byte| byte & 0x40 == 0).next();
    let digits = number.unwrap_or_default().iter().rev();
    let value = digits.fold(0_u32, |value, byte| value << 6 | u32::from(byte & 0x3f));
    (value >> 1).cast_signed() * if value & 1 == 0 { 1 } else { -1 }
}
