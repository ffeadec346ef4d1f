//! What only a library's row has. Every `usize` is an offset among a call's words.

/// The type of the numbers in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Integer {
        bytes: u8,
    },
    E4M3,
    E5M2,
    F16,
    BF16,
    F32,
    F64,
    /// A pair of `F32`.
    C32,
    /// A pair of `F64`.
    C64,
}

impl Element {
    pub(super) fn named(name: &str) -> Self {
        match name {
            "i8" => Self::Integer { bytes: 1 },
            "i32" => Self::Integer { bytes: 4 },
            "i64" => Self::Integer { bytes: 8 },
            "e4m3" => Self::E4M3,
            "e5m2" => Self::E5M2,
            "f16" => Self::F16,
            "bf16" => Self::BF16,
            "f32" => Self::F32,
            "f64" => Self::F64,
            "c32" => Self::C32,
            "c64" => Self::C64,
            _ => panic!("a table has the unknown element {name:?}"),
        }
    }

    pub fn bytes(self) -> u64 {
        match self {
            Self::Integer { bytes } => bytes.into(),
            Self::E4M3 | Self::E5M2 => 1,
            Self::F16 | Self::BF16 => 2,
            Self::F32 => 4,
            Self::F64 | Self::C32 => 8,
            Self::C64 => 16,
        }
    }
}

/// Where the type of a call's elements is.
#[derive(Clone, Copy, Debug)]
pub enum Type {
    Fixed(Element),
    Field(usize),
}

/// An argument that counts something.
#[derive(Clone, Copy, Debug)]
pub struct Count {
    pub at: usize,
    pub is_int: bool,
}

/// How the elements of an output lie.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Run(Count),
    /// One run for each rank of the communicator, end to end.
    Runs(Count),
    Matrix {
        rows: Count,
        columns: Count,
        leading: Count,
    },
    /// The library's descriptor of a matrix tells, also the type and the batches.
    Layout(usize),
}

#[derive(Debug, Default)]
pub struct Extras {
    pub communicator: Option<usize>,
    pub element: Option<Type>,
    pub output: Option<usize>,
    /// `output` leads to a list of addresses in device memory, one for each batch.
    pub is_list: bool,
    pub shape: Option<Shape>,
    pub batches: Option<Count>,
    pub stride: Option<Count>,
    /// The only rank that has the output.
    pub root: Option<usize>,
    pub reports: Option<Report>,
}

/// The form of an answer that must agree with a fault of ours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    Memory,
    MemoryV2,
    EccTotal,
    EccDetails,
    EccCounter,
    EccFields,
}

impl Report {
    /// Whether that fault is the memory limit, and not a sticky ECC error.
    pub fn is_of_memory(self) -> bool {
        matches!(self, Self::Memory | Self::MemoryV2)
    }
}

pub(super) fn count(word: &str) -> Count {
    let position = word.trim_end_matches('i').parse::<usize>();
    Count {
        at: 8 * position.expect("a table has a position here"),
        is_int: word.ends_with('i'),
    }
}

impl Extras {
    pub(super) fn add(&mut self, key: &str, value: &str) {
        let mut counts = value.split(',').map(count);
        let mut next = || counts.next().expect("a table has another position here");
        match (key, value) {
            ("communicator", _) => self.communicator = Some(next().at),
            ("element", name) => self.element = Some(Type::Fixed(Element::named(name))),
            ("type", _) => self.element = Some(Type::Field(next().at)),
            ("output", _) => self.output = Some(next().at),
            ("outputs", _) => (self.output, self.is_list) = (Some(next().at), true),
            ("run", _) => self.shape = Some(Shape::Run(next())),
            ("runs", _) => self.shape = Some(Shape::Runs(next())),
            ("layout", _) => self.shape = Some(Shape::Layout(next().at)),
            ("matrix", _) => {
                self.shape = Some(Shape::Matrix {
                    rows: next(),
                    columns: next(),
                    leading: next(),
                });
            }
            ("batches", _) => (self.batches, self.stride) = (Some(next()), counts.next()),
            ("root", _) => self.root = Some(next().at),
            ("reports", "memory") => self.reports = Some(Report::Memory),
            ("reports", "memory-v2") => self.reports = Some(Report::MemoryV2),
            ("reports", "ecc-total") => self.reports = Some(Report::EccTotal),
            ("reports", "ecc-details") => self.reports = Some(Report::EccDetails),
            ("reports", "ecc-counter") => self.reports = Some(Report::EccCounter),
            ("reports", "ecc-fields") => self.reports = Some(Report::EccFields),
            _ => panic!("a table has the unknown fact {key:?}"),
        }
    }
}
