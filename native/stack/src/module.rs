//! The executable and its libraries, as stacks remember them.

use crate::elf::{self, Functions};
use crate::image::Image;
use crate::memo::Memo;
use crate::names::demangle;
use crate::python::{Interpreter, backward};
use crate::{Frame, copies, loaded, mix, name_hash};
use memmap2::Mmap;
use parking_lot::RwLock;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use xxhash_rust::xxh3::xxh3_64;

/// How the names of the libraries between an application's call and our callback start.
const PLUMBING: [&str; 3] = ["libcufaultinj", "libcupti.so", "libcuda.so"];

/// Every module that a stack has passed through. Entries stay, since stacks refer to them.
static SEEN: RwLock<Vec<&'static Module>> = RwLock::new(Vec::new());

pub struct Module {
    pub path: PathBuf,
    pub soname: Option<String>,
    build: String,
    bias: usize,
    /// [`Image::unloads`] when it was last seen. While that stays, nothing can take its place.
    unloads: AtomicU64,
    /// It is the executable, or its file name is its soname. Any other name may be new in each
    /// run, or be another library's too.
    has_own_name: bool,
    /// Its share of a place.
    pub hash: u64,
    /// A hook leaves a frame here only for some calls, which must not make another place.
    pub ours: bool,
    pub plumbing: bool,
    pub python: Option<Interpreter>,
    /// The code that runs a thread of PyTorch's backward passes.
    pub worker: Range<usize>,
    copies: OnceLock<Vec<PathBuf>>,
    /// One of those, once its own file is gone.
    copy: OnceLock<Option<Mmap>>,
}

impl Module {
    fn new(image: &Image) -> Module {
        let path = image
            .path()
            .map_or_else(std::env::current_exe, std::path::absolute);
        let path = path.unwrap_or_default();
        let file_name = path.file_name().unwrap_or_default().as_bytes();
        let (soname, build) = (image.soname(), image.build());
        let names = [file_name, soname.unwrap_or_default().as_bytes()];
        let is_library = image.path().is_some();
        let is_plumbing = |name: &&[u8]| PLUMBING.iter().any(|p| name.starts_with(p.as_bytes()));
        let is_ours = image.has_code_at(mix as *const () as usize);
        let has_own_name = !is_library || names[0] == names[1];
        Module {
            has_own_name,
            hash: match has_own_name {
                true => name_hash(file_name),
                false => xxh3_64(build.as_bytes()),
            },
            ours: is_library && is_ours,
            plumbing: is_library && names.iter().any(is_plumbing),
            python: Interpreter::within(image, file_name),
            worker: backward::worker(image).unwrap_or_default(),
            soname: soname.map(str::to_owned),
            build,
            bias: image.bias(),
            unloads: image.unloads().into(),
            copies: OnceLock::new(),
            copy: OnceLock::new(),
            path,
        }
    }

    /// Whether its frames are an interpreter's own, which change as the bytecode warms up.
    pub fn is_interpreter(&self) -> bool {
        self.python.as_ref().is_some_and(|python| python.is_alone)
    }

    fn is(&self, image: &Image) -> bool {
        if self.bias != image.bias() {
            return false;
        }
        let same = self.unloads.load(Relaxed) == image.unloads() || {
            let now = Module::new(image);
            (&now.path, &now.build) == (&self.path, &self.build)
        };
        if same {
            self.unloads.store(image.unloads(), Relaxed);
        }
        same
    }

    fn copies(&self) -> &[PathBuf] {
        self.copies.get_or_init(|| {
            let found = copies::known_to_this_process(&self.build).into_iter();
            // JSON holds only Unicode.
            found
                .filter(|copy| *copy != self.path && copy.to_str().is_some())
                .collect()
        })
    }
}

/// An instruction in a module. Its methods are for those who hold [`in_use`](crate::in_use).
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Location {
    module: u32,
    pub offset: u32,
}

impl Location {
    /// Names `address`, which is in `image`, in a way that outlives it.
    pub fn new(image: &Image, address: usize) -> Option<Location> {
        let offset = address.wrapping_sub(image.bias()).try_into().ok()?;
        let mut seen = SEEN.write();
        let index = seen.iter().position(|m| m.is(image)).unwrap_or_else(|| {
            seen.push(Box::leak(Box::new(Module::new(image))));
            seen.len() - 1
        });
        Some(Location {
            module: index as u32,
            offset,
        })
    }

    pub fn module(self) -> &'static Module {
        SEEN.read()[self.module as usize]
    }

    /// With all that only this process knows: the file may be gone when the frame is named.
    pub fn frame(self) -> Frame {
        static FUNCTIONS: Memo<Location, Option<String>> = Memo::new();
        let module = self.module();
        let function = || {
            // Only a file that is likely to go is worth reading now.
            let names = match module.has_own_name {
                true => self.exported(),
                false => self.functions(false),
            };
            names.iter().max().map(|name| demangle(name))
        };
        Frame {
            module: module.path.to_string_lossy().into_owned(),
            offset: self.offset.into(),
            function: FUNCTIONS.get_or_learn(self, function),
            build: Some(module.build.clone()),
            copies: module.copies().to_vec(),
            ..Frame::default()
        }
    }

    /// The linked names of its function. Only with `may_unpack` is a deleted file sought.
    pub fn functions(self, may_unpack: bool) -> Vec<String> {
        let module = self.module();
        let listed = |file: &Mmap| Some(Functions::of(file)?.at(self.offset.into()));
        let own = elf::open(&module.path).and_then(|file| copies::of_build(file, &module.build));
        if let Some(names) = own.and_then(|(_, file)| listed(&file)) {
            return names;
        }
        let exported = self.exported();
        if !exported.is_empty() || !may_unpack {
            return exported;
        }
        let open = || Some(copies::open(module.copies(), &module.build)?.1);
        let copy = module.copy.get_or_init(open).as_ref();
        copy.and_then(listed).unwrap_or_default()
    }

    fn exported(self) -> Vec<String> {
        let module = self.module();
        let exports = |image: &Image| Some(image.exports()?.at(self.offset.into()));
        // SAFETY: only this module is read, and a stack is named by the call that has taken it.
        let names = unsafe { loaded::find_image_in_use(|it| module.is(it).then(|| exports(it))?) };
        names.unwrap_or_default()
    }
}
