//! The executable and its libraries: as the loader has them now, and as stacks remember them.

use crate::mix;
use libc::{Elf64_Phdr, PF_R, PF_X, PT_GNU_EH_FRAME, PT_LOAD, c_int, c_void, dl_phdr_info};
use parking_lot::RwLock;
use std::ffi::{CStr, OsStr};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// How the names of the libraries between an application's call and our callback start.
const PLUMBING: [&str; 3] = ["libcufaultinj", "libcupti.so", "libcuda.so"];

/// Every module that a stack has passed through. Entries stay, since stacks refer to them.
static SEEN: RwLock<Vec<&'static Module>> = RwLock::new(Vec::new());

#[derive(PartialEq)]
pub struct Module {
    pub path: PathBuf,
    /// What the loader added to the file's addresses.
    pub bias: usize,
    /// Tells a library from a rebuilt one that was loaded in its place.
    layout: u64,
    pub name_hash: u64,
    pub plumbing: bool,
}

/// An instruction in a module.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Location {
    module: u32,
    pub offset: u32,
}

impl Location {
    pub fn module(self) -> &'static Module {
        SEEN.read()[self.module as usize]
    }
}

/// A module in memory. The loader cannot unload it while this exists.
pub struct Image<'a>(&'a dl_phdr_info);

impl<'a> Image<'a> {
    pub fn has_code_at(&self, address: usize) -> bool {
        self.segment(address, PF_X).is_some()
    }

    pub fn eh_frame_hdr(&self) -> Option<usize> {
        let header = self
            .headers()
            .iter()
            .find(|h| h.p_type == PT_GNU_EH_FRAME)?;
        Some(self.range(header).start)
    }

    /// The bytes from `address` to the end of its segment.
    pub fn bytes_from(&self, address: usize) -> Option<&'a [u8]> {
        let end = self.segment(address, PF_R)?.end;
        // SAFETY: inside a readable segment of a loaded module.
        Some(unsafe { std::slice::from_raw_parts(address as *const u8, end - address) })
    }

    /// Names `address`, which is in this module, in a way that outlives it.
    pub fn locate(&self, address: usize) -> Option<Location> {
        let module = self.describe();
        let offset = address.wrapping_sub(module.bias).try_into().ok()?;
        let mut seen = SEEN.write();
        let index = seen.iter().position(|m| **m == module).unwrap_or_else(|| {
            seen.push(Box::leak(Box::new(module)));
            seen.len() - 1
        });
        Some(Location {
            module: index as u32,
            offset,
        })
    }

    fn describe(&self) -> Module {
        // SAFETY: the loader's name for a module is a C string, empty for the executable.
        let name = Path::new(OsStr::from_bytes(
            unsafe { CStr::from_ptr(self.0.dlpi_name) }.to_bytes(),
        ));
        let is_library = !name.as_os_str().is_empty();
        let path = if is_library {
            std::path::absolute(name)
        } else {
            std::env::current_exe()
        };
        let path = path.unwrap_or_else(|_| name.to_owned());
        let file_name = path.file_name().unwrap_or_default().as_bytes();
        let is_ours = self.has_code_at(generation as *const () as usize);
        Module {
            bias: self.0.dlpi_addr as usize,
            layout: self
                .headers()
                .iter()
                .fold(0, |hash, h| mix(hash, h.p_memsz)),
            name_hash: name_hash(file_name),
            plumbing: is_library
                && (is_ours || PLUMBING.iter().any(|p| file_name.starts_with(p.as_bytes()))),
            path,
        }
    }

    fn segment(&self, address: usize, flag: u32) -> Option<Range<usize>> {
        let loaded = self
            .headers()
            .iter()
            .filter(|h| h.p_type == PT_LOAD && h.p_flags & flag != 0);
        loaded
            .map(|h| self.range(h))
            .find(|range| range.contains(&address))
    }

    fn range(&self, header: &Elf64_Phdr) -> Range<usize> {
        let start = self.0.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
        start..start + header.p_memsz as usize
    }

    fn headers(&self) -> &'a [Elf64_Phdr] {
        // SAFETY: the loader's own array and its length.
        unsafe { std::slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) }
    }
}

/// Leaves out long numbers: Java programs extract their libraries under names such as
/// `cudf8106317593.so`, new in each run.
fn name_hash(file_name: &[u8]) -> u64 {
    file_name
        .chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit())
        .filter(|run| run.len() < 6)
        .flatten()
        .fold(0, |hash, &byte| mix(hash, byte.into()))
}

/// A number that grows whenever a library is loaded or unloaded.
pub fn generation() -> u64 {
    find_image(|image| Some(image.0.dlpi_adds + image.0.dlpi_subs)).unwrap_or(0)
}

/// The first answer that `visit` gives for a loaded module.
pub fn find_image<T>(mut visit: impl FnMut(&Image) -> Option<T>) -> Option<T> {
    type Visitor<'a> = &'a mut dyn FnMut(&Image) -> bool;
    unsafe extern "C" fn each(info: *mut dl_phdr_info, _: usize, visitor: *mut c_void) -> c_int {
        // SAFETY: the loader's record, and the visitor passed below.
        unsafe { (*visitor.cast::<Visitor>())(&Image(&*info)).into() }
    }
    let mut answer = None;
    let mut visitor: Visitor = &mut |image| {
        answer = visit(image);
        answer.is_some()
    };
    // SAFETY: `each` runs only during this call.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visitor).cast()) };
    answer
}

#[cfg(test)]
mod tests {
    use super::name_hash;

    #[test]
    fn temporary_names_hash_alike_and_versions_do_not() {
        assert_eq!(
            name_hash(b"cudf8106317593.so"),
            name_hash(b"cudf55512345678901.so")
        );
        assert_ne!(name_hash(b"libplugin1.so"), name_hash(b"libplugin2.so"));
    }
}
