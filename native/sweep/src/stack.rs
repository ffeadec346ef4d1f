//! A stack with its names, in which each frame is classified once.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use cufaultinj_core::catalogue;
use cufaultinj_stack::{Frame, Language, Symbols, file_name};
use serde::{Deserialize, Serialize};

use crate::known::{self, Owner};

/// Past those that tell places apart, native frames mostly repeat an interpreter's loop.
const MAX_NATIVE_FRAMES: usize = 48;
/// So many native frames make a place. A stack that has them all may have been cut.
pub(crate) const FRAMES_OF_A_PLACE: usize = 24;

/// Its clones share their memory, since one place may have 100,000 runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Stack {
    frames: Arc<[Frame]>,
    /// The owners of the frames that have called CUDA, which are the last ones.
    #[serde(skip)]
    owners: Arc<OnceLock<Vec<Owner>>>,
}

impl Deref for Stack {
    type Target = [Frame];

    fn deref(&self) -> &[Frame] {
        &self.frames
    }
}

impl From<Vec<Frame>> for Stack {
    fn from(frames: Vec<Frame>) -> Stack {
        let (frames, owners) = (frames.into(), Arc::default());
        Stack { frames, owners }
    }
}

pub fn is_native(frame: &Frame) -> bool {
    frame.language == Language::Native
}

impl Stack {
    /// Looks up the names of these frames.
    pub fn named(frames: &[Frame], symbols: &mut Symbols) -> Stack {
        let mut native = 0;
        let kept = frames.iter().filter(|frame| {
            native += usize::from(is_native(frame));
            !is_native(frame) || native <= MAX_NATIVE_FRAMES
        });
        symbols.name(&Vec::from_iter(kept.cloned())).into()
    }

    /// How many frames lie inside the CUDA runtime, whose entry point is the last of them.
    pub(crate) fn runtime_frames(&self) -> usize {
        let has = |frame: &Frame, part: &str| frame.function.iter().any(|it| it.contains(part));
        let is_entry = |it: &Frame| {
            is_native(it) && has(it, "cuda") && !catalogue::named(&it.short_name()).is_empty()
        };
        // For `<<<>>>`, nvcc makes a stub, and calls that from a function with the kernel's name.
        let is_launcher = |pair: &[Frame]| {
            let name = pair[1].short_name();
            let name = name.rsplit("::").next().unwrap_or_default();
            let spellings = [format!("{}{name}", name.len()), format!("_stub_{name}")];
            has(&pair[0], "__device_stub_") && spellings.iter().any(|it| has(&pair[0], it))
        };
        let launcher = self.windows(2).rposition(is_launcher).map(|stub| stub + 1);
        let entry = launcher.max(self.iter().rposition(is_entry));
        entry.map_or(0, |entry| entry + 1)
    }

    /// The frames that have called the runtime or the driver, nearest first, with their owners.
    pub(crate) fn callers(&self) -> impl Iterator<Item = (&Frame, Owner)> + Clone {
        let owners = self.owners.get_or_init(|| {
            let is_mixed = !self.iter().all(is_native);
            let owner = |frame: &Frame| match known::owner(frame) {
                // Such libraries may lie anywhere, so only a line shows that one is the user's.
                Owner::Program if is_mixed && frame.line.is_none() => Owner::Library,
                owner => owner,
            };
            self[self.runtime_frames()..].iter().map(owner).collect()
        });
        (self[self.len() - owners.len()..].iter()).zip(owners.iter().copied())
    }

    /// Whether both lie beneath one call of the runtime. Either may be cut at its far end.
    pub(crate) fn is_in_same_call(&self, other: &Stack) -> bool {
        self.runtime_frames() > 0 && self.callers().zip(other.callers()).all(|(a, b)| a == b)
    }

    /// The program's own nearest frame, or the next best.
    pub(crate) fn own(&self) -> Option<&Frame> {
        let best = self.callers().min_by_key(|(_, owner)| *owner);
        best.map(|(frame, _)| frame).or(self.first())
    }

    /// Whether the program's own code has called CUDA, with no library in between.
    pub(crate) fn is_called_by_program(&self) -> bool {
        let mut owners = self.callers().map(|it| it.1);
        owners.find(|it| *it != Owner::Plumbing) <= Some(Owner::Program)
    }

    /// "load_batch (train.c:31)". Without names the nearest frame may be a static runtime's, so
    /// the `place` must tell stacks apart.
    pub fn describe(&self, place: &str) -> String {
        match self.own().map(|frame| (frame, frame.short_name())) {
            Some((Frame { function: None, .. }, module)) => {
                format!("{module}, which has no names (place {place})")
            }
            Some((frame, name)) => format!("{name} ({})", file_name(&frame.location())),
            None => "an unknown place".to_owned(),
        }
    }

    /// Whether the real callers could not be read, so that many lines may share this stack. It then
    /// leads into an interpreter, or breaks off before the start of its thread.
    pub(crate) fn hides_callers(&self) -> bool {
        let is_whole = self.len() >= FRAMES_OF_A_PLACE || self.iter().any(known::starts_thread);
        self.iter().all(is_native) && (!is_whole || self.iter().any(known::interprets))
    }
}
