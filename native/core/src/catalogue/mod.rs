//! What is known about each function of the CUDA driver, the CUDA runtime and the libraries.
//!
//! CUDA's names, ids, documented errors and what a dead context fails are lists in `data/`, and
//! everything else is a hand-written [`Row`]. A [`Library`] is one table there.

pub mod codes;
mod driver_rows;
mod errors;
pub mod extras;
mod id;
mod library;
mod names;
pub mod pools;
pub mod row;
mod runtime_rows;
mod table;
#[cfg(test)]
mod tests;

use codes::Code;
use extras::Report;
pub use id::{Api, FnId, FnSet};
pub use library::{Library, Table};
pub use names::{by_id, named};
pub use row::{Kind, MemoryRole, Row};
use row::{Size, Stream};

/// A kind of operation, whichever API it comes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Group {
    Alloc,
    HostAlloc,
    Map,
    Free,
    Launch,
    Copy,
    Memset,
    Sync,
    Create,
    Destroy,
    /// The work of one library.
    Of(Library),
}

impl Group {
    pub const POOL_ALLOC: Group = Group::Of(Library::POOLS);

    /// Those that a sweep takes unless it is told otherwise.
    pub const USUAL: [Group; 12] = [
        Group::Alloc,
        Group::HostAlloc,
        Group::POOL_ALLOC,
        Group::Map,
        Group::Free,
        Group::Launch,
        Group::Copy,
        Group::Memset,
        Group::Sync,
        Group::Create,
        Group::Destroy,
        Group::Of(Library::CUFILE),
    ];

    pub fn all() -> impl Iterator<Item = Group> + Clone {
        let others = Library::all().map(Group::Of);
        (Self::USUAL.into_iter()).chain(others.filter(|group| !Self::USUAL.contains(group)))
    }

    /// The name as rules spell it.
    pub fn name(self) -> &'static str {
        match self {
            Group::Alloc => "@alloc",
            Group::HostAlloc => "@hostAlloc",
            Group::Map => "@map",
            Group::Free => "@free",
            Group::Launch => "@launch",
            Group::Copy => "@copy",
            Group::Memset => "@memset",
            Group::Sync => "@sync",
            Group::Create => "@create",
            Group::Destroy => "@destroy",
            Group::Of(library) => library.table().group,
        }
    }
}

/// One entry point. Ids that no release uses have an empty name.
#[derive(Debug)]
pub struct Function {
    pub id: FnId,
    /// As users write it: `cudaMalloc`, `cuMemAlloc_v2`, `cudaMemcpyAsync_ptsz`.
    pub name: &'static str,
    /// None for the driver and the runtime.
    pub library: Option<Library>,
    pub group: Option<Group>,
    pub returns_status: bool,
    /// One of the runtime's own start-up, registration and look-up calls, which globs leave out.
    pub internal: bool,
    /// Fails once the device has a sticky error.
    pub needs_device: bool,
    /// A null stream means the calling thread's default stream, not the legacy one.
    pub per_thread: bool,
    /// Plausible codes, the most plausible first. Those that a library lacks are errno values, and
    /// those that the pools lack are CUDA's.
    pub errors: Vec<i32>,
    /// Where its parameters are.
    pub row: &'static Row,
}

impl Function {
    /// Its name without any suffix.
    pub fn stem(&self) -> &'static str {
        names::Spelling::new(self.name).stem
    }

    pub fn is_cuda(&self) -> bool {
        self.library.is_none()
    }

    #[inline]
    pub fn is_pool(&self) -> bool {
        self.library == Some(Library::POOLS)
    }

    /// Whether it asks the driver for device memory or pinned memory.
    pub fn allocates_from_driver(&self) -> bool {
        matches!(self.group, Some(Group::Alloc | Group::HostAlloc))
    }

    /// Whether it works on the thread's current device.
    pub fn is_on_device(&self) -> bool {
        self.library.is_none_or(|library| library.table().on_device)
    }

    /// Whether it is a product or a collective whose result the row can find.
    pub fn has_output(&self) -> bool {
        self.row
            .extras
            .is_some_and(|extras| extras.output.is_some())
    }

    /// The fault of ours that its answer must agree with.
    #[inline]
    pub fn reports(&self) -> Option<Report> {
        self.row.extras?.reports
    }

    pub fn has_bytes(&self) -> bool {
        !matches!(self.row.size, Size::None)
    }

    pub fn has_stream(&self) -> bool {
        !matches!(self.row.stream, Stream::None)
    }

    pub fn has_kernel(&self) -> bool {
        self.row.kernel.is_some()
    }

    pub fn has_path(&self) -> bool {
        self.row.path
    }

    /// Whether `corrupt` can apply.
    pub fn is_linear_copy(&self) -> bool {
        self.row.linear
    }

    /// Whether `short` can apply.
    pub fn is_transfer(&self) -> bool {
        self.row.linear && self.library == Some(Library::CUFILE)
    }

    /// Whether a failed call does nothing.
    pub fn no_effect(&self) -> bool {
        self.id.api() != Api::Runtime || self.group.is_some()
    }

    /// Whether it is one of the runtime's two getters of the last error.
    pub fn reads_last_error(&self) -> bool {
        matches!(self.name, "cudaGetLastError" | "cudaPeekAtLastError")
    }

    /// What the inventory must know of this driver call.
    pub fn memory(&self) -> Option<MemoryRole> {
        self.row.memory
    }

    /// Whether the function has a way to report `code`. Only transfers have one for errno.
    pub fn can_return(&self, code: Code) -> bool {
        match code {
            Code::Errno(_) => self.is_transfer(),
            code if self.is_pool() => self.codes().any(|own| own == code),
            code => self.returns_status && code.library() == self.library,
        }
    }

    /// [`Self::errors`] as codes.
    pub fn codes(&self) -> impl Iterator<Item = Code> {
        self.errors.iter().map(|&number| self.code(number))
    }

    /// What `number` means when this function gives it.
    pub fn code(&self, number: i32) -> Code {
        match self.library {
            None => Code::Cuda(number),
            library => codes::by_number(library, number.into()).unwrap_or(match self.is_pool() {
                true => Code::Cuda(number),
                false => Code::Errno(number),
            }),
        }
    }

    /// The error that this function most plausibly gives.
    pub fn default_code(&self) -> Code {
        self.codes().next().unwrap_or(Code::Cuda(codes::UNKNOWN))
    }
}

/// Every known function, in the order of its id.
pub fn functions() -> impl Iterator<Item = &'static Function> {
    table::FUNCTIONS.iter().filter(|f| !f.name.is_empty())
}

/// The lines of a list in `data/`: a number, its name, and its other names.
fn entries(
    list: &'static str,
) -> impl Iterator<Item = (u32, &'static str, std::str::Split<'static, char>)> {
    list.lines().filter_map(|line| {
        let mut words = line.split(' ');
        Some((words.next()?.parse().ok()?, words.next()?, words))
    })
}
