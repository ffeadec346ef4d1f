//! One thread's calls in every language, and the place that they make.

use crate::memory::{StackMemory, keeping_errno};
use crate::module::Location;
use crate::site::Sites;
use crate::{Frame, MAX_FRAMES, arch, in_use, java, loaded, mix, python};
use cufaultinj_guest::with_large_stack;
use std::sync::Arc;

const PLACE_FRAMES: usize = 24;

/// The nearest 256 calls of a thread in each language. Its place and frames outlive their
/// libraries, classes and code objects.
#[derive(Clone)]
pub struct Stack {
    locations: [Location; MAX_FRAMES],
    len: usize,
    pub(crate) java: Vec<Arc<java::Call>>,
    pub(crate) python: Vec<python::Call>,
    /// The Python frames have been read, and stand for the interpreter's own.
    knows_python: bool,
    /// The thread works on PyTorch's backward passes.
    pub(crate) is_worker: bool,
    place: u64,
}

impl Stack {
    /// The calling thread's stack, without the frames in this library, and the leading ones in
    /// CUPTI and the driver. In native code, it allocates only for a return address that is new.
    #[inline(never)]
    pub fn capture() -> Stack {
        let mut stack = Stack {
            locations: [Location::default(); MAX_FRAMES],
            len: 0,
            java: Vec::new(),
            python: Vec::new(),
            knows_python: false,
            is_worker: false,
            place: 0,
        };
        let in_use = in_use();
        let generation = loaded::generation();
        java::search(generation);
        let mut sites = Sites::current(generation);
        let mut registers = arch::registers();
        let mut memory = StackMemory::above(registers.sp);
        let (mut met_python, mut python_passed, mut in_place) = (false, 0, 0);
        // Every step moves up the stack, so the walk ends also when it keeps no frame.
        while let Some(site) = sites.at(registers.pc) {
            let caller = site.step.and_then(|s| s.apply(&registers, &mut memory));
            if site.has_python && !std::mem::replace(&mut met_python, true) {
                stack.read_python(site.location);
            }
            while let Some(call) = stack.python.get_mut(python_passed)
                && caller.is_none_or(|caller| call.anchor < caller.sp)
            {
                call.depth = stack.len;
                python_passed += 1;
            }
            stack.is_worker |= site.is_worker;
            if !site.ours && (stack.len > 0 || !site.plumbing) {
                let is_hidden = site.is_interpreter && stack.knows_python;
                if in_place < PLACE_FRAMES && python_passed == 0 && !is_hidden {
                    stack.place = mix(stack.place, site.hash);
                    in_place += 1;
                }
                stack.locations[stack.len] = site.location;
                stack.len += 1;
            }
            match caller {
                Some(caller) if stack.len < MAX_FRAMES => registers = caller,
                _ => break,
            }
        }
        if stack.is_worker {
            python::backward::add_waiting(&mut stack.python);
        }
        drop((sites, in_use));
        stack.java = java::capture();
        let python = python::in_place(&stack.python).map(python::Call::hash);
        let java = java::in_place(&stack.java).map(|call| call.hash);
        stack.place = python.chain(java).fold(stack.place, mix);
        stack
    }

    /// `met` is a frame of the calling thread.
    #[inline(never)]
    fn read_python(&mut self, met: Location) {
        let interpreter = met.module().python.as_ref();
        // SAFETY: the stack passes through that module.
        let calls = interpreter.and_then(|it| keeping_errno(|| unsafe { it.calls() }));
        self.knows_python = calls.is_some();
        self.python = calls.unwrap_or_default();
    }

    /// A hash of the nearest 24 native frames that Python has called, or that the thread has, and
    /// of the nearest Python and Java frames. It is the same in every run of the same code.
    pub fn place(&self) -> u64 {
        self.place
    }

    /// The frames, nearest first, up to whatever runs a test or a script.
    pub fn frames(&self) -> Vec<Frame> {
        with_large_stack(|| self.name_frames())
    }

    fn name_frames(&self) -> Vec<Frame> {
        let _in_use = in_use();
        let mut passed = 0;
        let mut native_up_to = |depth: usize| {
            let end = depth.min(self.len);
            let is_shown = |at: &&Location| !(self.knows_python && at.module().is_interpreter());
            let locations = self.locations[std::mem::replace(&mut passed, end)..end].iter();
            keeping_errno(|| Vec::from_iter(locations.filter(is_shown).map(|at| at.frame())))
        };
        let mut frames = native_up_to(self.python.first().map_or(self.len, |call| call.depth));
        for call in python::in_body(&self.python) {
            frames.extend(native_up_to(call.depth));
            frames.push(call.frame());
        }
        frames.extend(java::in_body(&self.java).map(|call| call.frame.clone()));
        frames
    }

    pub(crate) fn locations(&self) -> &[Location] {
        &self.locations[..self.len]
    }
}

/// The Python and Java frames that are part of the calling thread's place, nearest first.
pub fn nearest_frames() -> Vec<Frame> {
    let mut frames = Vec::new();
    if python::is_loaded() {
        frames.extend(python::in_place(&Stack::capture().python).map(python::Call::frame));
    }
    frames.extend(java::place_frames());
    frames
}
