//! Reads the calling thread's frames out of CPython.
//!
//! The GIL is never taken: a CUDA call is often made without it, under an allocator's lock. Nor is
//! it needed, since a thread's own frames stand still while it is in the call. The three functions
//! that are called here only read a variable.

use super::heap::Object;
use super::layout::Layout;
use super::{Call, code};
use crate::frame::printable;
use crate::{Image, MAX_FRAMES};
use std::ffi::{CStr, c_char, c_int};
use std::mem::transmute;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The least `owner` of a frame that only marks where the interpreter's loop was entered.
const OWNED_BY_LOOP: u8 = 3;
/// In 3.14 a reference has flags in these bits.
const TAGS: usize = 3;

/// A module that has Python in it.
pub struct Interpreter {
    /// It has nothing else, as a program that is linked with Python has.
    pub is_alone: bool,
    exports: Option<Exports>,
    /// Or else what the interpreter is.
    layout: OnceLock<Result<Layout, String>>,
}

struct Exports {
    version: unsafe extern "C" fn() -> *const c_char,
    is_initialized: unsafe extern "C" fn() -> c_int,
    own_thread: unsafe extern "C" fn() -> usize,
    runtime: usize,
}

impl Interpreter {
    /// `name` is the module's file's.
    pub fn within(image: &Image, name: &[u8]) -> Option<Interpreter> {
        let soname = image.soname().unwrap_or_default();
        let is_library = soname.starts_with("libpython") || soname.starts_with("libpypy");
        (is_library || image.path().is_none()).then_some(())?;
        let address = |name| image.export(name);
        address("PyEval_EvalFrameEx").or_else(|| address("PyPy_GetVersion"))?;
        #[expect(
            clippy::missing_transmute_annotations,
            reason = "the fields have the types"
        )]
        // SAFETY: the types are those of Python.h, in every version.
        let exports = || unsafe {
            Some(Exports {
                version: transmute(address("Py_GetVersion")?),
                is_initialized: transmute(address("Py_IsInitialized")?),
                own_thread: transmute(address("PyGILState_GetThisThreadState")?),
                runtime: address("_PyRuntime").unwrap_or(0),
            })
        };
        Some(Interpreter {
            is_alone: is_library || name.starts_with(b"python"),
            exports: exports(),
            layout: OnceLock::new(),
        })
    }

    /// The calling thread's calls, nearest first; none if they cannot be read, which is said once.
    ///
    /// # Safety
    /// The thread's stack passes through this module, which therefore is and stays loaded.
    pub unsafe fn calls(&self) -> Option<Vec<Call>> {
        let Some(exports) = &self.exports else {
            return give_up("this Python is not CPython");
        };
        let layout = self.layout.get_or_init(|| {
            // SAFETY: it gives a static text, at any time.
            let version = unsafe { CStr::from_ptr((exports.version)()) }.to_string_lossy();
            let name = printable(version.split(['(', '|']).next().unwrap_or_default().trim());
            // SAFETY: the offsets at the start of the runtime are constants of this module.
            let runtime = unsafe { Object::at(exports.runtime) };
            Layout::of(&version, runtime).ok_or(format!("this is Python {name}"))
        });
        let layout = match layout {
            Ok(layout) => layout,
            Err(what) => return give_up(what),
        };
        // SAFETY: any thread may call these at any time.
        let (is_running, thread) = unsafe {
            let is_running = || (exports.is_initialized)() != 0;
            (
                is_running,
                if is_running() {
                    (exports.own_thread)()
                } else {
                    0
                },
            )
        };
        if thread == 0 {
            return Some(Vec::new());
        }
        // As Python ends, it frees the states of daemon threads, but leaves their frames.
        // SAFETY: the thread's frames stand still until this function has returned.
        let start = innermost(unsafe { Object::at(thread) }, layout);
        if !is_running() {
            return Some(Vec::new());
        }
        (start.and_then(|start| walk(start, layout)))
            .or_else(|| give_up("this Python's frames are not laid out as usual"))
    }
}

#[cold]
fn give_up<T>(why: &str) -> Option<T> {
    static SAID: AtomicBool = AtomicBool::new(false);
    if !SAID.swap(true, Relaxed) {
        log::warn!(
            "stacks have native frames only: {why}. Python frames need CPython 3.10 to 3.14, with \
             the GIL"
        );
    }
    None
}

/// A thread's innermost frame, and before 3.13 the record of the loop that runs it.
fn innermost<'a>(thread: Object<'a>, layout: &Layout) -> Option<(Object<'a>, Object<'a>)> {
    let record = match layout.minor {
        ..=12 => thread.field(layout.innermost_loop)?,
        _ => Object::default(),
    };
    let holder = if matches!(layout.minor, 11 | 12) {
        record
    } else {
        thread
    };
    Some((holder.field(layout.innermost_frame)?, record))
}

fn walk<'a>(
    (mut frame, mut record): (Object<'a>, Object<'a>),
    layout: &Layout,
) -> Option<Vec<Call>> {
    const USUAL: usize = 96;
    let mut codes = Vec::with_capacity(USUAL);
    // Each frame's instruction, and an address in the native frame of the loop that runs it.
    let mut positions = Vec::<(usize, usize)>::with_capacity(USUAL);
    let mut anchored = 0;
    // Every other frame may be a mere mark.
    for _ in 0..2 * MAX_FRAMES {
        if frame.address() == 0 || codes.len() == MAX_FRAMES {
            break;
        }
        let [entry] = frame.array(layout.entry)?;
        let anchor = match layout.minor {
            12.. => (entry >= OWNED_BY_LOOP).then_some(frame),
            11 if entry == 0 => None,
            _ => {
                let outer = record.field(layout.outer_loop).unwrap_or_default();
                Some(std::mem::replace(&mut record, outer))
            }
        };
        if anchor != Some(frame) {
            let code = frame.tagged_field(layout.code, TAGS)?;
            let instruction = match layout.minor {
                10 => frame.int(layout.instruction)? as usize,
                _ => {
                    let first = code.address().wrapping_add(layout.bytecode);
                    frame.word(layout.instruction)?.wrapping_sub(first) / size_of::<u16>()
                }
            };
            codes.push(code);
            positions.push((instruction, usize::MAX));
        }
        if let Some(anchor) = anchor {
            positions[anchored..]
                .iter_mut()
                .for_each(|it| it.1 = anchor.address());
            anchored = positions.len();
        }
        frame = frame.field(layout.previous)?;
    }
    // One without a line has not started, or is one that the interpreter adds to a warm call.
    let mut calls = Vec::with_capacity(codes.len());
    for (code, (instruction, anchor)) in code::of_all(&codes, layout)?.into_iter().zip(positions) {
        calls.extend(
            code.lines
                .at(instruction)
                .map(|line| Call::new(code, line, anchor)),
        );
    }
    Some(calls)
}
