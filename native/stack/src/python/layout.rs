//! Where each version of CPython keeps what a stack needs, in bytes, on both processors.

use super::heap::Object;

#[derive(Clone, Copy)]
pub struct Layout {
    pub minor: u8,
    /// Before 3.13, the thread state's record of the interpreter's innermost loop.
    pub innermost_loop: usize,
    /// Before 3.12, that record's link to the next.
    pub outer_loop: usize,
    /// In the thread state; in 3.11 and 3.12, in that record.
    pub innermost_frame: usize,

    // In a frame.
    pub previous: usize,
    pub code: usize,
    /// A pointer; in 3.10, an index.
    pub instruction: usize,
    /// What tells that a loop was entered with this frame: `is_entry` in 3.11, and then `owner`.
    pub entry: usize,

    // In a code object.
    pub file: usize,
    /// In 3.10 it is not qualified.
    pub name: usize,
    pub first_line: usize,
    pub line_table: usize,
    pub bytecode: usize,

    /// The size of a string's header, if it is ASCII and if not.
    pub ascii: usize,
    pub unicode: usize,
}

const V3_10: Layout = Layout {
    minor: 10,
    innermost_loop: 48,
    outer_loop: 8,
    innermost_frame: 24,
    previous: 24,
    code: 32,
    instruction: 96,
    entry: 0,
    file: 104,
    name: 112,
    first_line: 40,
    line_table: 120,
    bytecode: 0,
    ascii: 48,
    unicode: 72,
};

const V3_11: Layout = Layout {
    minor: 11,
    innermost_loop: 56,
    outer_loop: 16,
    innermost_frame: 8,
    previous: 48,
    instruction: 56,
    entry: 68,
    file: 112,
    name: 128,
    first_line: 72,
    line_table: 136,
    bytecode: 184,
    ..V3_10
};

const V3_12: Layout = Layout {
    minor: 12,
    innermost_frame: 0,
    previous: 8,
    code: 0,
    entry: 70,
    first_line: 68,
    bytecode: 192,
    ascii: 40,
    unicode: 56,
    ..V3_11
};

impl Layout {
    /// `runtime` is `_PyRuntime`. None for a version or a kind of build that is not known.
    pub fn of(version: &str, runtime: Object) -> Option<Layout> {
        let (minor, _) = version.strip_prefix("3.")?.split_once('.')?;
        match minor.parse().ok()? {
            10 => Some(V3_10),
            11 => Some(V3_11),
            12 => Some(V3_12),
            13 => published(13, runtime, [23, 29, 30, 31, 33, 35, 37, 38, 39, 43]),
            14 => published(14, runtime, [26, 32, 33, 34, 36, 40, 42, 43, 44, 48]),
            _ => None,
        }
    }
}

/// From 3.13 the runtime starts with `_Py_DebugOffsets`, which has them as these words.
fn published(minor: u8, runtime: Object, words: [usize; 10]) -> Option<Layout> {
    let word = |index: usize| runtime.word(index * size_of::<usize>());
    let is_free_threaded = word(2)? != 0;
    (runtime.array(0)? == *b"xdebugpy" && !is_free_threaded).then_some(())?;
    let offset = |position: usize| word(words[position]);
    Some(Layout {
        minor,
        innermost_frame: offset(0)?,
        previous: offset(1)?,
        code: offset(2)?,
        instruction: offset(3)?,
        entry: offset(4)?,
        file: offset(5)?,
        name: offset(6)?,
        line_table: offset(7)?,
        first_line: offset(8)?,
        bytecode: offset(9)?,
        ..V3_12
    })
}
