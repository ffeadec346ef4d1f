//! Keeps our own work out of the reports of the program's sanitizer.
//!
//! A sanitizer intercepts our calls of `malloc` and `memcpy`, but sees nothing else of our code.
//! ThreadSanitizer would therefore miss our locks and report races. LeakSanitizer cannot stop a
//! thread that a sweep traces, and would report all that such a thread holds.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::sync::OnceLock;

/// ThreadSanitizer's functions take the caller's file and line. LeakSanitizer's take no arguments,
/// and a C function ignores those beyond its own.
type Switch = unsafe extern "C" fn(*const c_char, c_int);

/// The functions that make a sanitizer ignore the calling thread, and heed it again.
const SWITCHES: [[&CStr; 2]; 2] = [
    [c"__lsan_disable", c"__lsan_enable"],
    [c"AnnotateIgnoreWritesBegin", c"AnnotateIgnoreWritesEnd"],
];

/// Set only in a program that has one of the two, which cannot be combined.
static FOUND: OnceLock<[Switch; 2]> = OnceLock::new();

/// Looks for a sanitizer in the process. This takes the loader's lock, so call it while loading.
pub fn find() {
    // SAFETY: the names are C strings, and the functions fit `Switch`. `dlerror` clears the message
    // of a failed search, which the program would otherwise find.
    let search = |name: &CStr| unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        libc::dlerror();
        transmute::<*mut c_void, Option<Switch>>(address)
    };
    // Other libraries define empty annotations under ThreadSanitizer's names.
    let has_races = search(c"__tsan_init").is_some();
    if let [Some(ignore), Some(heed)] = SWITCHES[usize::from(has_races)].map(search) {
        FOUND.get_or_init(|| [ignore, heed]);
    }
}

/// While this lives, a sanitizer ignores what the calling thread allocates, reads and writes.
pub struct Ignored(Option<&'static [Switch; 2]>);

impl Ignored {
    #[inline]
    pub fn begin() -> Self {
        Self(FOUND.get().inspect(|[ignore, _]| switch(*ignore)))
    }
}

impl Drop for Ignored {
    #[inline]
    fn drop(&mut self) {
        self.0.inspect(|[_, heed]| switch(*heed));
    }
}

#[cold]
fn switch(function: Switch) {
    // SAFETY: a sanitizer is never unloaded, and each call that ignores has one that heeds.
    unsafe { function(c"cufaultinj".as_ptr(), 0) }
}
