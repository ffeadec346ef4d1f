//! What is known about each code object, remembered for all threads.

use super::heap::Object;
use super::layout::Layout;
use super::lines::Lines;
use super::origin::{Origin, is_harness, lasting_name};
use crate::frame::printable;
use crate::memo::Memo;
use crate::{mix, name_hash};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

// Alike in every version.
const TYPE: usize = 8;
const LENGTH: usize = 16;
const TYPE_NAME: usize = 24;
const BYTES: usize = 32;
const STRING_STATE: usize = 32;

/// It outlives its code object.
pub struct Code {
    /// No other has it.
    pub id: u64,
    pub file: String,
    pub function: String,
    pub origin: Origin,
    pub is_harness: bool,
    /// Its share of a place.
    pub hash: u64,
    pub lines: Lines,
    /// A freed code object's address is soon another's, so each use compares this.
    source: Source<Box<[u8]>>,
}

/// All that a [`Code`] is made from.
struct Source<Bytes> {
    /// The file, the function and the line table.
    parts: [Bytes; 3],
    /// The bytes to a character, in the first two.
    widths: [u8; 2],
    first_line: i32,
}

impl<'a> Source<&'a [u8]> {
    #[inline]
    fn read(code: Object<'a>, layout: &Layout) -> Option<Self> {
        let (file, file_width) = string(code.field(layout.file)?, layout)?;
        let (name, name_width) = string(code.field(layout.name)?, layout)?;
        let table = code.field(layout.line_table)?;
        Some(Source {
            parts: [file, name, table.bytes(BYTES, table.word(LENGTH)?)?],
            widths: [file_width, name_width],
            first_line: code.int(layout.first_line)?,
        })
    }

    #[inline]
    fn is(&self, known: &Source<Box<[u8]>>) -> bool {
        (self.widths, self.first_line) == (known.widths, known.first_line)
            && (self.parts.iter().zip(&known.parts)).all(|(now, then)| **now == **then)
    }

    /// A byte of a file's name that is not UTF-8 is a lone surrogate here, and is replaced.
    fn text(&self, part: usize) -> String {
        let points = self.parts[part].chunks(self.widths[part].into());
        let number = |point: &[u8]| point.iter().rfold(0, |n, &byte| n << 8 | u32::from(byte));
        let character = |point| char::from_u32(number(point)).unwrap_or('\u{fffd}');
        printable(&points.map(character).collect::<String>())
    }
}

/// The characters of a `str`, and the size of each.
#[inline]
fn string<'a>(object: Object<'a>, layout: &Layout) -> Option<(&'a [u8], u8)> {
    let [state] = object.array(STRING_STATE)?;
    let (width, is_compact, is_ascii) = (state >> 2 & 7, state & 32 != 0, state & 64 != 0);
    let len = object.word(LENGTH)?.checked_mul(width.into())?;
    let characters = match (is_compact, is_ascii) {
        (true, true) => object.bytes(layout.ascii, len),
        (true, false) => object.bytes(layout.unicode, len),
        (false, _) => object.field(layout.unicode)?.bytes(0, len),
    };
    Some((characters?, width)).filter(|_| width.is_power_of_two())
}

impl Code {
    #[cold]
    fn new(object: Object, source: &Source<&[u8]>, minor: u8) -> Option<Code> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        (object.field(TYPE)?.field(TYPE_NAME)?.array(0)? == *b"code\0").then_some(())?;
        let (file, function) = (source.text(0), source.text(1));
        let names = [lasting_name(&file), &function].map(|name| name_hash(name.as_bytes()));
        Some(Code {
            id: MADE.fetch_add(1, Relaxed),
            origin: Origin::of(&file),
            is_harness: is_harness(&file, &function),
            hash: mix(names[0], names[1]),
            lines: Lines::new(minor, source.parts[2], source.first_line),
            source: Source {
                parts: source.parts.map(Box::from),
                widths: source.widths,
                first_line: source.first_line,
            },
            file,
            function,
        })
    }
}

/// None if one is no code object. For those who hold [`in_use`](crate::in_use).
pub fn of_all(objects: &[Object], layout: &Layout) -> Option<Vec<Arc<Code>>> {
    static CODES: Memo<usize, Arc<Code>> = Memo::new();
    let current = |(known, &object): (Option<Arc<Code>>, &Object)| {
        let source = Source::read(object, layout)?;
        known.filter(|code| source.is(&code.source)).or_else(|| {
            let code = Code::new(object, &source, layout.minor)?;
            Some(CODES.learn(object.address(), Arc::new(code)))
        })
    };
    let known = CODES
        .get_all(objects.iter().map(|it| it.address()))
        .into_iter();
    known.zip(objects).map(current).collect()
}
