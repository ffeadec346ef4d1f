//! The ways in without the program's help: `CUDA_INJECTION64_PATH` and `LD_PRELOAD`.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cufaultinj_core::job::INJECTION_VARIABLE;
use cufaultinj_guest::{sanitizers, with_large_stack};

use super::FIRST_COPY;
use crate::loader::this_library;
use crate::process;

/// The driver calls this from inside `cuInit`, and ignores the result.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> i32 {
    if let Some(first) = &*FIRST_COPY {
        return (first.initialize)();
    }
    process::start_with_cuda();
    1
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

extern "C" fn at_load() {
    cufaultinj_guest::note_standard_error();
    let prepare = || {
        if FIRST_COPY.is_none() {
            sanitizers::find();
            let is_preloaded = is_preloaded();
            if is_preloaded {
                make_way_for_nsight();
            }
            process::at_load(is_preloaded);
        }
    };
    let _ = std::panic::catch_unwind(|| with_large_stack(prepare));
}

/// Nsight Compute will not start while the driver's way in is taken. Its program gets us preloaded.
fn make_way_for_nsight() {
    let is_ours = |path: &OsStr| Path::new(path).file_name() == this_library().1.file_name();
    if env::var_os(INJECTION_VARIABLE).is_some_and(|path| is_ours(&path))
        && env::current_exe()
            .is_ok_and(|program| ["ncu", "nsys"].iter().any(|it| program.ends_with(it)))
    {
        // SAFETY: the program has not begun, so it has no other thread.
        unsafe { env::remove_var(INJECTION_VARIABLE) };
    }
}

fn is_preloaded() -> bool {
    let (own, list) = (
        this_library().1,
        env::var_os("LD_PRELOAD").unwrap_or_default(),
    );
    let is_own = |entry: &[u8]| Path::new(OsStr::from_bytes(entry)).file_name() == own.file_name();
    (list.as_bytes().split(|byte| b" :".contains(byte))).any(is_own)
}
