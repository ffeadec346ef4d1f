//! The dynamic loader. Nothing that is opened here is ever closed.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, PathBuf};

use libloading::os::unix::{Library, RTLD_LAZY};
use parking_lot::Mutex;

pub struct Shared(Library);

fn describe(error: libloading::Error) -> String {
    error
        .source()
        .map_or_else(|| error.to_string(), ToString::to_string)
}

impl Shared {
    pub fn open(name: impl AsRef<OsStr>) -> Result<Self, String> {
        Self::with_flags(name.as_ref(), 0)
    }

    /// The first library in the process with this soname or path.
    pub fn loaded(soname: impl AsRef<OsStr>) -> Option<Self> {
        Self::with_flags(soname.as_ref(), libc::RTLD_NOLOAD).ok()
    }

    fn with_flags(name: &OsStr, flags: i32) -> Result<Self, String> {
        // SAFETY: these are NVIDIA's and the JVM's libraries, which are made to be loaded.
        let library = unsafe { Library::open(Some(name), RTLD_LAZY | libc::RTLD_NODELETE | flags) };
        library.map(Self).map_err(describe)
    }

    /// # Safety
    /// `F` must be the type of the function `name`.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, String> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        unsafe { self.0.get::<F>(name) }
            .map(|symbol| *symbol)
            .map_err(describe)
    }
}

/// Declares a struct of C functions that return a status, and its `load`.
macro_rules! functions {
    ($(#[$doc:meta])* $table:ident { $($name:ident($($argument:ty),*);)* }) => {
        $(#[$doc])*
        #[allow(non_snake_case)]
        pub struct $table {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> i32,)*
        }

        impl $table {
            fn load(library: &$crate::loader::Shared) -> Result<Self, String> {
                // SAFETY: each declaration follows NVIDIA's header.
                unsafe { Ok(Self { $($name: library.function(stringify!($name))?,)* }) }
            }
        }
    };
}
pub(crate) use functions;

/// The base address and the file of the library that holds `address`.
pub fn library_at(address: *const c_void) -> Option<(usize, PathBuf)> {
    // SAFETY: `dladdr` only looks the address up, and fills `info` when it succeeds.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0).then(|| {
            let file = OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes());
            (
                info.dli_fbase as usize,
                path::absolute(file).unwrap_or_else(|_| file.into()),
            )
        })
    }
}

/// The function `name` of the library that holds `address`, or of one that it links.
pub fn function_beside(address: usize, name: &'static str) -> Option<usize> {
    static FOUND: Mutex<BTreeMap<(usize, &str), usize>> = Mutex::new(BTreeMap::new());
    // Nothing waits for the lock, which a forked child may find taken.
    let known = FOUND
        .try_lock()
        .and_then(|it| it.get(&(address, name)).copied());
    known.or_else(|| {
        let library = Shared::loaded(library_at(address as _)?.1)?;
        // SAFETY: any function has an address.
        let found = unsafe { library.function::<usize>(name) }.ok()?;
        FOUND
            .try_lock()
            .map(|mut it| it.insert((address, name), found));
        Some(found)
    })
}

/// The base address and the file of this copy of the library.
pub fn this_library() -> (usize, PathBuf) {
    library_at(describe as *const c_void).unwrap_or_default()
}
