//! Finds libraries and their functions. Only [`Shared::open`] takes the loader's lock, which the
//! program holds while a library's constructor runs, so a hooked call may use all the rest.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::ffi::{OsStr, c_void};
use std::mem::transmute_copy;
use std::path::{self, PathBuf};

use cufaultinj_stack::Image;
use cufaultinj_stack::loaded::{find_image_in_use, generation};
use libloading::os::unix::{Library, RTLD_LAZY};
use parking_lot::Mutex;

/// A library that is in use, by an address in its code.
pub struct Shared(usize);

/// Asks about the library that has code at `address`, which the caller is using.
fn with_library_at<T>(address: usize, ask: impl Fn(&Image) -> Option<T>) -> Option<T> {
    // SAFETY: only that library is read, and the program does not unload a library in use.
    unsafe { find_image_in_use(|image| image.has_code_at(address).then(|| ask(image))?) }
}

impl Shared {
    /// Loads a library for good, and waits until its constructors have run.
    pub fn open(name: impl AsRef<OsStr>) -> Result<Self, String> {
        let describe = |error: libloading::Error| {
            (error.source()).map_or_else(|| error.to_string(), ToString::to_string)
        };
        // SAFETY: these are NVIDIA's libraries, which are made to be loaded. A handle points to a
        // `link_map`, which begins with the library's bias.
        let bias = unsafe {
            let library = Library::open(Some(name.as_ref()), RTLD_LAZY | libc::RTLD_NODELETE);
            *library.map_err(describe)?.into_raw().cast::<usize>()
        };
        Self::find(|image| image.bias() == bias).ok_or_else(|| "it has no code".into())
    }

    /// The first library in the process with this soname.
    pub fn loaded(soname: impl AsRef<str>) -> Option<Self> {
        Self::find(|image| image.soname() == Some(soname.as_ref()))
    }

    fn find(is_it: impl Fn(&Image) -> bool) -> Option<Self> {
        let code = |image: &Image| is_it(image).then(|| image.code().next())?;
        // SAFETY: no library's memory is read.
        unsafe { find_image_in_use(code) }.map(|code| Self(code.start))
    }

    /// # Safety
    /// `F` must be the type of the function `name`.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, String> {
        let address = self.search(name, &mut Vec::new());
        let address = address.ok_or_else(|| format!("undefined symbol: {name}"))?;
        // SAFETY: the caller vouches for the type.
        Ok(unsafe { transmute_copy(&address) })
    }

    /// Looks in this library, and then in those that it links and that are not in `searched`.
    fn search(&self, name: &str, searched: &mut Vec<String>) -> Option<usize> {
        with_library_at(self.0, |image| image.export(name)).or_else(|| {
            let needed = |image: &Image| Some(Vec::from_iter(image.needed().map(String::from)));
            let mut needed = with_library_at(self.0, needed)?;
            needed.retain(|soname| !searched.contains(soname));
            searched.extend_from_slice(&needed);
            (needed.iter()).find_map(|soname| Self::loaded(soname)?.search(name, searched))
        })
    }
}

/// Declares a struct of C functions that return a status, and its `load`.
macro_rules! functions {
    ($(#[$doc:meta])* $table:ident { $($name:ident($($argument:ty),*);)* }) => {
        $(#[$doc])*
        #[allow(non_snake_case)]
        #[allow(unpredictable_function_pointer_comparisons)]
        #[derive(PartialEq)]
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

/// The base address and the file of the library that has code at `address`.
pub fn library_at(address: *const c_void) -> Option<(usize, PathBuf)> {
    with_library_at(address.addr(), |image| {
        let file = image.path()?;
        Some((
            image.bias(),
            path::absolute(file).unwrap_or_else(|_| file.into()),
        ))
    })
}

/// The function `name` of the library that holds `address`, or of one that it links.
pub fn function_beside(address: usize, name: &'static str) -> Option<usize> {
    /// The loader's generation in which a function was found, and its address.
    type Found = (u64, usize);
    static FOUND: Mutex<BTreeMap<(usize, &str), Found>> = Mutex::new(BTreeMap::new());
    let (key, now) = ((address, name), generation());
    // Nothing waits for the lock, which a forked child may find taken.
    let known = FOUND.try_lock().and_then(|it| it.get(&key).copied());
    let known = known.and_then(|(then, found)| (then == now).then_some(found));
    known.or_else(|| {
        let found = Shared(address).search(name, &mut Vec::new())?;
        FOUND.try_lock().map(|mut it| it.insert(key, (now, found)));
        Some(found)
    })
}

/// The base address and the file of this copy of the library.
pub fn this_library() -> (usize, PathBuf) {
    library_at(this_library as *const c_void).unwrap_or_default()
}
