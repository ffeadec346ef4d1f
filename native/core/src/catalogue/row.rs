//! The shape of a row. Every `usize` here is an offset in a parameter struct, or among a call's words.

use super::Group;
use super::extras::{Count, Extras};

/// What is known about a function and its per-thread twin, which has the same parameters.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// CUPTI's name for the function, or for its parameter struct.
    pub(super) key: &'static str,
    pub(super) group: Option<Group>,
    /// Empty where those of the group will do.
    pub(super) errors: &'static [i32],
    pub(super) path: bool,
    /// It fills runs of bytes. A driver call's first parameter is their address, or a list of them.
    /// Or it is a 2D copy, which is how the runtime makes a linear one within the host.
    pub(super) linear: bool,
    pub(super) memory: Option<MemoryRole>,
    pub size: Size,
    pub stream: Stream,
    pub kernel: Option<usize>,
    /// For a library's function: how many words its arguments take.
    pub words: Option<u8>,
    pub extras: Option<&'static Extras>,
}

/// Where a call's size in bytes is.
#[derive(Clone, Copy, Debug)]
pub enum Size {
    None,
    /// The product of these fields, in elements of so many bytes.
    Fields(&'static [usize], u8),
    /// The product of fields of the struct that a parameter points to.
    Behind(usize, &'static [usize]),
    /// As `Behind`, unless one of the arrays in the last list is set: then the unit is unknown.
    Extent(usize, &'static [usize], &'static [usize]),
    /// The sum of a list of sizes.
    Batch {
        sizes: usize,
        count: usize,
    },
    /// The sum of a list of 3D operations; without a count, there is one.
    Operations {
        list: usize,
        count: Option<usize>,
    },
    /// The driver's array descriptor, with or without a depth.
    Array {
        descriptor: usize,
        depth: bool,
    },
    /// The runtime's channel format, and the dimensions beside it.
    Channels(usize, &'static [usize]),
    /// So many elements of the call's type.
    Elements(Count),
    /// That of the call's output.
    Output,
    /// The interceptor of cuFile or of the pools knows it.
    File,
}

/// Where a call's stream is.
#[derive(Clone, Copy, Debug)]
pub enum Stream {
    None,
    /// A synchronous call, on the default stream.
    Default,
    Field(usize),
    /// A field of the struct that a parameter points to.
    Behind(usize, usize),
    /// The one that is set in a library's handle.
    OfHandle(usize),
}

/// The kinds of object in the inventory, each with handles or addresses of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Memory,
    Pinned,
    Array,
    Stream,
    Event,
    Graph,
    GraphExec,
    Pool,
    /// A block that one of the process's own pools has handed out.
    Block,
}

/// What a driver call does to the inventory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryRole {
    /// Makes memory that counts against `memoryLimit`.
    Allocate,
    /// Makes an object that does not.
    Make(Kind),
    Register,
    EndCapture,
    Free(Kind),
    Create,
    Release,
    Retain,
    Map,
    Unmap,
    Info,
    Total,
    DestroyContext,
    ResetDevice,
    ReleaseDevice,
}

impl Row {
    pub(super) const EMPTY: Row = Row {
        key: "",
        group: None,
        errors: &[],
        path: false,
        linear: false,
        memory: None,
        size: Size::None,
        stream: Stream::None,
        kernel: None,
        words: None,
        extras: None,
    };
}

/// A list of rows, each `PARAMETER_STRUCT: fact(arguments)...;`, with the facts of [`fact`].
macro_rules! rows {
    ($($params:ident: $($fact:ident $arguments:tt)+;)*) => {
        &[$({
            let mut row = $crate::catalogue::Row::EMPTY;
            row.key = stringify!($params);
            $($crate::catalogue::row::fact!(row, $params, $fact $arguments);)+
            row
        }),*]
    };
}

/// Records one fact in a row, turning field names into offsets.
macro_rules! fact {
    ($r:ident, $p:ty, group($group:ident)) => { $r.group = Some(Group::$group) };
    ($r:ident, $p:ty, errors($($code:expr),+)) => { $r.errors = &[$($code),+] };
    ($r:ident, $p:ty, linear()) => { $r.linear = true };
    ($r:ident, $p:ty, memory($role:ident)) => { $r.memory = Some(MemoryRole::$role) };
    ($r:ident, $p:ty, makes($kind:ident)) => { $r.memory = Some(MemoryRole::Make(Kind::$kind)) };
    ($r:ident, $p:ty, frees($kind:ident)) => { $r.memory = Some(MemoryRole::Free(Kind::$kind)) };
    ($r:ident, $p:ty, kernel($field:ident)) => { $r.kernel = Some(offset_of!($p, $field)) };
    ($r:ident, $p:ty, stream()) => { $r.stream = Stream::Default };
    ($r:ident, $p:ty, stream(argument $position:literal)) => { $r.stream = Stream::Field(8 * $position) };
    ($r:ident, $p:ty, stream($field:ident)) => { $r.stream = Stream::Field(offset_of!($p, $field)) };
    ($r:ident, $p:ty, stream($pointer:ident -> $to:ty: $field:ident)) => {
        $r.stream = Stream::Behind(offset_of!($p, $pointer), offset_of!($to, $field))
    };
    ($r:ident, $p:ty, size($($($field:ident).+),+)) => {
        $r.size = Size::Fields(&[$(offset_of!($p, $($field).+)),+], 1)
    };
    ($r:ident, $p:ty, size($unit:literal * $($field:ident),+)) => {
        $r.size = Size::Fields(&[$(offset_of!($p, $field)),+], $unit)
    };
    ($r:ident, $p:ty, size($pointer:ident -> $to:ty: $($field:ident),+)) => {
        $r.size = Size::Behind(offset_of!($p, $pointer), &[$(offset_of!($to, $field)),+])
    };
    ($r:ident, $p:ty, extent($pointer:ident -> $to:ty)) => {
        $r.size = Size::Extent(
            offset_of!($p, $pointer),
            &[offset_of!($to, extent.width), offset_of!($to, extent.height), offset_of!($to, extent.depth)],
            &[offset_of!($to, srcArray), offset_of!($to, dstArray)],
        )
    };
    ($r:ident, $p:ty, batch()) => {
        $r.size = Size::Batch { sizes: offset_of!($p, sizes), count: offset_of!($p, count) }
    };
    ($r:ident, $p:ty, operation()) => {
        $r.size = Size::Operations { list: offset_of!($p, op), count: None }
    };
    ($r:ident, $p:ty, operations()) => {
        $r.size = Size::Operations { list: offset_of!($p, opList), count: Some(offset_of!($p, numOps)) }
    };
    ($r:ident, $p:ty, array($field:ident, depth: $depth:literal)) => {
        $r.size = Size::Array { descriptor: offset_of!($p, $field), depth: $depth }
    };
    ($r:ident, $p:ty, channels($($($field:ident).+),+)) => {
        $r.size = Size::Channels(offset_of!($p, desc), &[$(offset_of!($p, $($field).+)),+])
    };
}

pub(super) use {fact, rows};
