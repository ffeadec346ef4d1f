//! Finds the loaded modules without the loader's lock.
//!
//! The program holds that lock for as long as a callback of `dl_iterate_phdr` runs, and such a
//! callback may wait for the thread that is in our hook. So we keep a copy of the loader's list,
//! which [`update`] renews whenever the loader changes the original.

use crate::elf::Segment;
use crate::image::Image;
use arc_swap::ArcSwapOption;
use libc::{c_int, c_void, dl_phdr_info};
use std::iter::successors;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;

/// What can be asked of a module without reading its memory.
struct Entry {
    bias: usize,
    path: Option<PathBuf>,
    soname: Option<String>,
    segments: Vec<Segment>,
}

struct List {
    entries: Vec<Arc<Entry>>,
    unloads: u64,
}

/// None in a process that does not call [`update`], such as the command line's.
static LIST: ArcSwapOption<List> = ArcSwapOption::const_empty();
/// The [`generation`] of that list, or 0.
static GENERATION: AtomicU64 = AtomicU64::new(0);
/// The loader is about to unmap some of the listed modules, and has not said which.
static IS_UNLOADING: AtomicBool = AtomicBool::new(false);
/// How many searches the loader must wait for before it unmaps a module.
static SEARCHES: AtomicUsize = AtomicUsize::new(0);

/// glibc's `struct r_debug`, from link.h.
#[repr(C)]
struct DebuggerRecord {
    _version: c_int,
    first: *const LinkMap,
    notice: usize,
    state: c_int,
}

/// The public start of glibc's `struct link_map`.
#[repr(C)]
struct LinkMap {
    bias: usize,
    _name_and_dynamic_section: [usize; 2],
    next: *const LinkMap,
}

const RT_DELETE: c_int = 2;

fn debugger_record() -> Option<DebuggerRecord> {
    static ADDRESS: OnceLock<Option<usize>> = OnceLock::new();
    let find = || each_of_the_loaders(|executable, _| Some(executable.debugger_record()))?;
    let address = (*ADDRESS.get_or_init(find))?;
    // SAFETY: the loader has put this address into the executable, and the record is static.
    Some(unsafe { (address as *const DebuggerRecord).read_volatile() })
}

/// The empty function that the loader calls before and after each change to its list.
pub fn notice() -> Option<usize> {
    debugger_record().map(|record| record.notice)
}

/// Brings the copy of the loader's list up to date. False if modules are about to be unmapped.
///
/// # Safety
/// From the first call on, it must be called at each of the loader's calls of its [`notice`], and
/// never while another thread is in the loader.
pub unsafe fn update() -> bool {
    static GUARD_FORKS: Once = Once::new();
    extern "C" fn in_child() {
        SEARCHES.store(0, SeqCst);
    }
    // SAFETY: code that the loader calls is never unloaded.
    GUARD_FORKS.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });

    let record = debugger_record();
    if record.as_ref().is_some_and(|it| it.state == RT_DELETE) {
        IS_UNLOADING.store(true, SeqCst);
        while SEARCHES.load(SeqCst) != 0 {
            std::thread::sleep(Duration::from_micros(100));
        }
        return false;
    }
    // SAFETY: no other thread changes the loader's list now.
    let module = |at: *const LinkMap| unsafe { at.as_ref() };
    let modules = successors(record.and_then(|it| module(it.first)), |it| module(it.next));
    let list = LIST.load_full();
    let known = list.as_ref().map_or(&[][..], |list| &list.entries);
    // A `dlopen` that adds nothing does not take the list's lock, so we must not either.
    if !modules.map(|it| it.bias).eq(known.iter().map(|it| it.bias)) {
        copy(known);
    }
    IS_UNLOADING.store(false, SeqCst);
    true
}

fn copy(earlier: &[Arc<Entry>]) {
    // The loader keeps its modules in order, and adds new ones at the end.
    let mut earlier = earlier.iter();
    let (mut entries, mut unloads, mut generation) = (Vec::new(), 0, 0);
    each_of_the_loaders(|image, changes| {
        let known = earlier.find(|entry| entry.bias == image.bias).cloned();
        entries.push(known.unwrap_or_else(|| Entry::of(image).into()));
        (unloads, generation) = (image.unloads, changes);
        None::<()>
    });
    LIST.store(Some(List { entries, unloads }.into()));
    GENERATION.store(generation, Release);
}

impl Entry {
    fn of(image: &Image) -> Entry {
        Entry {
            bias: image.bias,
            path: image.path.map(Into::into),
            soname: image.soname.map(Into::into),
            segments: image.segments.into(),
        }
    }

    fn image(&self, list: &List) -> Image<'_> {
        Image {
            bias: self.bias,
            path: self.path.as_deref(),
            soname: self.soname.as_deref(),
            segments: &self.segments,
            unloads: list.unloads,
        }
    }
}

/// A number that grows whenever a library is loaded or unloaded.
#[inline]
pub fn generation() -> u64 {
    match GENERATION.load(Acquire) {
        0 => each_of_the_loaders(|_, changes| Some(changes)).unwrap_or(0),
        known => known,
    }
}

/// Keeps the loader from unmapping any module while it lives.
struct Search;

impl Search {
    /// None if the loader has already begun to.
    fn begin() -> Option<Search> {
        let is_stable = || (!IS_UNLOADING.load(SeqCst)).then_some(());
        is_stable()?;
        SEARCHES.fetch_add(1, SeqCst);
        let search = Search;
        is_stable().map(|()| search)
    }
}

impl Drop for Search {
    fn drop(&mut self) {
        SEARCHES.fetch_sub(1, SeqCst);
    }
}

/// The first answer that `visit` gives for a loaded module.
///
/// It waits for the loader only while another thread's `dlclose` unmaps a library.
pub fn find_image<T>(mut visit: impl FnMut(&Image) -> Option<T>) -> Option<T> {
    match Search::begin() {
        // SAFETY: no module is unmapped during the search.
        Some(_search) => unsafe { find_image_in_use(visit) },
        None => each_of_the_loaders(|image, _| visit(image)),
    }
}

/// As [`find_image`], but it never waits.
///
/// # Safety
/// `visit` may ask any module for its path, soname, bias and addresses. It may ask for more only
/// of one that cannot be unloaded meanwhile, such as one that the thread's stack passes through.
pub unsafe fn find_image_in_use<T>(mut visit: impl FnMut(&Image) -> Option<T>) -> Option<T> {
    let Some(list) = LIST.load_full() else {
        return each_of_the_loaders(|image, _| visit(image));
    };
    list.entries.iter().find_map(|it| visit(&it.image(&list)))
}

/// Searches the loader's own list, under its lock. `visit` also gets the [`generation`].
fn each_of_the_loaders<T>(mut visit: impl FnMut(&Image, u64) -> Option<T>) -> Option<T> {
    type Visitor<'a> = &'a mut dyn FnMut(&dl_phdr_info) -> ControlFlow<()>;
    unsafe extern "C" fn each(info: *mut dl_phdr_info, _: usize, visitor: *mut c_void) -> c_int {
        // SAFETY: the loader's record, and the visitor passed below.
        unsafe { (*visitor.cast::<Visitor>())(&*info).is_break().into() }
    }
    let mut answer = Ok(None);
    let mut visitor: Visitor = &mut |info| {
        let changes = info.dlpi_adds + info.dlpi_subs;
        // SAFETY: the loader unloads nothing during its callback.
        let ask = || visit(&unsafe { Image::new(info) }, changes);
        // A panic must not unwind into the loader, so it goes on once the loader has returned.
        answer = catch_unwind(AssertUnwindSafe(ask));
        match answer {
            Ok(None) => ControlFlow::Continue(()),
            _ => ControlFlow::Break(()),
        }
    };
    // SAFETY: `each` runs only during this call.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visitor).cast()) };
    answer.unwrap_or_else(|panic| resume_unwind(panic))
}

#[test]
fn a_panic_in_a_search_reaches_its_caller_and_frees_the_loader() {
    let panic = catch_unwind(|| find_image::<()>(|_| panic!("in a search"))).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"in a search"));
    let other = std::thread::spawn(|| find_image(|image| Some(image.path().is_none())));
    assert_eq!(other.join().unwrap(), Some(true));
}
