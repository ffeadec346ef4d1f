//! Error codes by name and number.

use super::{Library, entries};

const CUDA: &str = include_str!("data/cuda_codes.txt");
const ERRNO: &str = include_str!("data/errno_codes.txt");

pub const ECC_UNCORRECTABLE: i32 = 214;
pub const NCCL_REMOTE_ERROR: Code = Code::Of(Library::NCCL, 6);
pub(super) const UNKNOWN: i32 = 999;

/// A failure that a call can be given. The runtime and the driver share their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    Cuda(i32),
    Of(Library, i32),
    /// For cuFile's transfers.
    Errno(i32),
    /// As a rule has written it. Its calls will tell whose it is.
    Number(i32),
}

impl Code {
    pub fn number(self) -> i32 {
        let (Code::Cuda(n) | Code::Of(_, n) | Code::Errno(n) | Code::Number(n)) = self;
        n
    }

    /// The library whose calls give it, unless that is CUDA.
    pub fn library(self) -> Option<Library> {
        match self {
            Code::Of(library, _) => Some(library),
            Code::Errno(_) => Some(Library::CUFILE),
            Code::Cuda(_) | Code::Number(_) => None,
        }
    }

    /// The runtime's name where it has one, else the driver's. Empty for an unknown number.
    pub fn name(self) -> &'static str {
        let found = ALL.iter().find(|(code, _)| *code == self);
        found.map_or("", |(_, name)| name)
    }

    /// Whether it asks the RAPIDS Accelerator to run a retry block again with the same input.
    pub fn is_retry(self) -> bool {
        matches!(self, Code::Of(Library::POOLS, 1001 | 1003))
    }

    /// Whether it asks the RAPIDS Accelerator to run a retry block again with its input split.
    pub fn is_split(self) -> bool {
        matches!(self, Code::Of(Library::POOLS, 1002 | 1004))
    }

    /// Whether a real context is dead once it has given this error: the uncorrectable errors of
    /// hardware, and those after which `cuda.h` says that the process must be started again.
    pub fn is_fatal(self) -> bool {
        matches!(
            self,
            Code::Cuda(214 | 220 | 226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911)
        )
    }
}

/// Every name of every code, the preferred name first.
static ALL: std::sync::LazyLock<Vec<(Code, &str)>> = std::sync::LazyLock::new(|| {
    let list = |text, kind: fn(i32) -> Code| {
        entries(text).flat_map(move |(number, name, others)| {
            let code = kind(number as i32);
            [name]
                .into_iter()
                .chain(others)
                .map(move |name| (code, name))
        })
    };
    let mut all = Vec::from_iter(list(CUDA, Code::Cuda).chain(list(ERRNO, Code::Errno)));
    for library in Library::all() {
        for &(number, names) in &library.table().codes {
            all.extend(
                names
                    .split(' ')
                    .map(|name| (Code::Of(library, number), name)),
            );
        }
    }
    all
});

pub fn by_name(name: &str) -> Option<Code> {
    let found = ALL.iter().find(|(_, known)| *known == name);
    found.map(|(code, _)| *code)
}

/// The error with this number in a library, or else in CUDA. An errno goes by name.
pub fn by_number(library: Option<Library>, number: i64) -> Option<Code> {
    let number = i32::try_from(number).ok()?;
    let code = library.map_or(Code::Cuda(number), |library| Code::Of(library, number));
    (!code.name().is_empty()).then_some(code)
}

pub fn names() -> impl Iterator<Item = &'static str> {
    ALL.iter().map(|(_, name)| *name)
}
