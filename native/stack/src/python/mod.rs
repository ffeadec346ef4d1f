//! The Python frames of a thread.

pub mod backward;
mod code;
mod heap;
mod interpreter;
mod layout;
mod lines;
mod origin;

pub(crate) use interpreter::Interpreter;
pub use origin::{Origin, in_package};

use crate::{Frame, Language, in_use, loaded, mix};
use code::Code;
use std::sync::{Arc, OnceLock};

/// Of the user's own, and as many of installed packages', whose layers would crowd those out.
const PLACE_FRAMES: usize = 12;

/// Whether the process had Python when this was first asked. After that it takes no lock.
pub(crate) fn is_loaded() -> bool {
    static LOADED: OnceLock<bool> = OnceLock::new();
    // SAFETY: only the executable and Python are read, and Python does not support being unloaded.
    let search =
        || unsafe { loaded::find_image_in_use(|it| Interpreter::within(it, b"")) }.is_some();
    *LOADED.get().unwrap_or_else(|| {
        let _in_use = in_use();
        LOADED.get_or_init(search)
    })
}

/// A line of a function. Its instruction is no part of it: that moves as the interpreter
/// specialises the code.
#[derive(Clone)]
pub(crate) struct Call {
    code: Arc<Code>,
    line: u32,
    /// An address in the native frame that runs it.
    pub anchor: usize,
    /// How many of the stack's native frames are nearer.
    pub depth: usize,
}

impl Call {
    fn new(code: Arc<Code>, line: u32, anchor: usize) -> Call {
        Call {
            code,
            line,
            anchor,
            depth: usize::MAX,
        }
    }

    pub fn key(&self) -> (u64, u32) {
        (self.code.id, self.line)
    }

    /// Its share of a place.
    pub fn hash(&self) -> u64 {
        mix(self.code.hash, self.line.into())
    }

    pub fn frame(&self) -> Frame {
        Frame {
            module: self.code.file.clone(),
            function: Some(self.code.function.clone()),
            file: Some(self.code.file.clone()),
            line: Some(self.line),
            language: Language::Python,
            ..Frame::default()
        }
    }

    /// `Net.forward` and `forward`; `net.py`, with any of its folders; and that before either name
    /// or the line, as in `net.py:26`.
    pub fn spellings(&self) -> Vec<String> {
        let Code { file, function, .. } = &*self.code;
        let names = [function, function.rsplit('.').next().unwrap_or(function)];
        let mut spellings = Vec::from(names.map(str::to_owned));
        for path in (file.match_indices('/').map(|(at, _)| &file[at + 1..])).chain([&**file]) {
            spellings.extend([path.to_owned(), format!("{path}:{}", self.line)]);
            spellings.extend(names.map(|name| format!("{path}:{name}")));
        }
        spellings
    }
}

/// The calls up to whatever runs the test or the script.
pub(crate) fn in_body(calls: &[Call]) -> impl Iterator<Item = &Call> {
    calls.iter().take_while(|call| !call.code.is_harness)
}

/// A line counts once, or each depth of a recursion or of nested modules would be another place.
pub(crate) fn in_place(calls: &[Call]) -> impl Iterator<Item = &Call> {
    let (mut taken, mut counts) = ([[0; PLACE_FRAMES]; 2], [0; 2]);
    in_body(calls).filter(move |call| {
        let kind = match call.code.origin {
            Origin::Own => 0,
            Origin::Installed => 1,
            Origin::Standard => return false,
        };
        let (taken, count) = (&mut taken[kind], &mut counts[kind]);
        let is_new = *count < PLACE_FRAMES && !taken[..*count].contains(&call.hash());
        if is_new {
            taken[*count] = call.hash();
            *count += 1;
        }
        is_new
    })
}
