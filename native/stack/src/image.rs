//! The executable or a library, as it lies in memory.

use crate::copies;
use crate::elf::{self, Functions, Segment};
use libc::dl_phdr_info;
use object::elf::{
    DT_DEBUG, DT_GNU_HASH, DT_HASH, DT_NEEDED, DT_SONAME, DT_STRTAB, DT_SYMTAB, Dyn64, DynamicTag,
    FileHeader64, PF_R, PF_X, PT_DYNAMIC, PT_GNU_EH_FRAME, PT_LOAD, ProgramFlags, ProgramType,
};
use object::read::elf::{Dyn, GnuHashTable, HashTable, ProgramHeader};
use object::{NativeEndian as NE, StringTable, slice_from_all_bytes, slice_from_bytes};
use std::ffi::{CStr, OsStr};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::slice;

/// A module in memory. The loader cannot unload it while this exists.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    pub(crate) bias: usize,
    pub(crate) path: Option<&'a Path>,
    pub(crate) soname: Option<&'a str>,
    pub(crate) segments: &'a [Segment],
    pub(crate) unloads: u64,
}

/// Where the names of a module's functions are.
#[derive(Clone, Copy)]
pub enum Listing {
    Exported,
    /// In its file, or in a copy if that has been deleted. It has those that are not exported too.
    InFile,
}

impl<'a> Image<'a> {
    /// # Safety
    /// `info` must be the loader's record of a module that stays loaded for `'a`.
    pub(crate) unsafe fn new(info: &'a dl_phdr_info) -> Self {
        // SAFETY: the name is a C string, and both types of the array are ELF's program header.
        let (name, segments) = unsafe {
            let segments = slice::from_raw_parts(info.dlpi_phdr.cast(), info.dlpi_phnum.into());
            (CStr::from_ptr(info.dlpi_name).to_bytes(), segments)
        };
        let image = Image {
            bias: info.dlpi_addr as usize,
            path: (!name.is_empty()).then(|| Path::new(OsStr::from_bytes(name))),
            soname: None,
            segments,
            unloads: info.dlpi_subs,
        };
        let soname = image.dynamic(DT_SONAME).find_map(|at| image.string(at));
        Image { soname, ..image }
    }

    /// What the loader added to the file's addresses.
    pub fn bias(&self) -> usize {
        self.bias
    }

    /// How many libraries the process has unloaded.
    pub fn unloads(&self) -> u64 {
        self.unloads
    }

    /// As it was opened; None for the executable.
    pub fn path(&self) -> Option<&'a Path> {
        self.path
    }

    pub fn build(&self) -> String {
        elf::build(self.segments, |segment| self.contents(segment))
    }

    pub fn soname(&self) -> Option<&'a str> {
        self.soname
    }

    /// Gives `visit` the name, address and size of each function.
    pub fn each_function(&self, listing: Listing, mut visit: impl FnMut(&str, usize, usize)) {
        let open = || {
            let build = self.build();
            let own = copies::open(&[self.path()?.into()], &build);
            own.or_else(|| copies::open(&copies::known_to_this_process(&build), &build))
        };
        let file = matches!(listing, Listing::InFile).then(open).flatten();
        let functions = (file.as_ref()).map_or_else(|| self.exports(), |it| Functions::of(&it.1));
        for (name, offset, size) in functions.into_iter().flat_map(Functions::defined) {
            visit(name, self.bias().wrapping_add(offset), size);
        }
    }

    pub(crate) fn exports(&self) -> Option<Functions<'a>> {
        type Header = FileHeader64<NE>;
        let count = match self.table(DT_GNU_HASH) {
            Some(table) => GnuHashTable::<Header>::parse(NE, table)
                .ok()?
                .symbol_table_length(NE)?,
            None => HashTable::<Header>::parse(NE, self.table(DT_HASH)?)
                .ok()?
                .symbol_table_length(),
        };
        Some(Functions {
            symbols: slice_from_bytes(self.table(DT_SYMTAB)?, count as usize)
                .ok()?
                .0,
            strings: self.strings()?,
        })
    }

    /// The address of a symbol that it exports.
    pub fn export(&self, name: &str) -> Option<usize> {
        let offset = self.exports()?.offset_of(name)?;
        Some(self.bias.wrapping_add(offset as usize))
    }

    /// The sonames of the libraries that it links.
    pub fn needed(&self) -> impl Iterator<Item = &'a str> {
        self.dynamic(DT_NEEDED).filter_map(|at| self.string(at))
    }

    /// Its executable segments.
    pub fn code(&self) -> impl Iterator<Item = Range<usize>> {
        self.loaded(PF_X)
    }

    /// Where the loader keeps its state for debuggers. Only the executable knows that.
    pub(crate) fn debugger_record(&self) -> Option<usize> {
        self.dynamic(DT_DEBUG)
            .find(|&at| at != 0)
            .map(|at| at as usize)
    }

    pub fn has_code_at(&self, address: usize) -> bool {
        self.loaded_at(address, PF_X).is_some()
    }

    pub fn eh_frame_hdr(&self) -> Option<usize> {
        Some(self.range(self.segment(PT_GNU_EH_FRAME)?).start)
    }

    /// The bytes from `address` to the end of its segment.
    pub fn bytes_from(&self, address: usize) -> Option<&'a [u8]> {
        let end = self.loaded_at(address, PF_R)?.end;
        // SAFETY: inside a readable segment of a loaded module.
        Some(unsafe { slice::from_raw_parts(address as *const u8, end - address) })
    }

    fn string(&self, offset: u64) -> Option<&'a str> {
        str::from_utf8(self.strings()?.get(offset as u32).ok()?).ok()
    }

    fn strings(&self) -> Option<StringTable<'a>> {
        let bytes = self.table(DT_STRTAB)?;
        Some(StringTable::new(bytes, 0, bytes.len() as u64))
    }

    /// glibc adds the bias to the dynamic section's addresses, unless that section is read-only.
    fn table(&self, tag: DynamicTag) -> Option<&'a [u8]> {
        let address = self.dynamic(tag).next()? as usize;
        (self.bytes_from(address)).or_else(|| self.bytes_from(address.wrapping_add(self.bias())))
    }

    fn dynamic(&self, tag: DynamicTag) -> impl Iterator<Item = u64> {
        let bytes = self.segment(PT_DYNAMIC).and_then(|it| self.contents(it));
        let entries = bytes.and_then(|it| slice_from_all_bytes::<Dyn64<NE>>(it).ok());
        (entries.into_iter().flatten())
            .filter(move |entry| entry.d_tag(NE) == tag)
            .map(|entry| entry.d_val(NE))
    }

    fn contents(&self, segment: &Segment) -> Option<&'a [u8]> {
        let bytes = self.bytes_from(self.range(segment).start)?;
        bytes.get(..segment.p_filesz(NE) as usize)
    }

    fn segment(&self, kind: ProgramType) -> Option<&'a Segment> {
        self.segments.iter().find(|s| s.p_type(NE) == kind)
    }

    fn loaded_at(&self, address: usize, flag: ProgramFlags) -> Option<Range<usize>> {
        self.loaded(flag).find(|range| range.contains(&address))
    }

    fn loaded(&self, flag: ProgramFlags) -> impl Iterator<Item = Range<usize>> {
        (self.segments.iter())
            .filter(move |s| s.p_type(NE) == PT_LOAD && s.p_flags(NE).contains(flag))
            .map(|s| self.range(s))
    }

    fn range(&self, segment: &Segment) -> Range<usize> {
        let start = self.bias().wrapping_add(segment.p_vaddr(NE) as usize);
        start..start + segment.p_memsz(NE) as usize
    }
}
