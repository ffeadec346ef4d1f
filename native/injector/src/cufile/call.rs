//! One cuFile call, as the engine sees it.

use std::cell::OnceCell;
use std::os::fd::RawFd;

use cufaultinj_core::catalogue::FnId;
use cufaultinj_core::engine::Thread;
use cufaultinj_core::{Call, Shot};

use super::descriptors::descriptors;
use crate::driver::{Handle, driver};
use crate::observe;
use crate::thread::{self, Facts, NoCancel};

#[derive(Clone, Copy)]
pub enum File {
    None,
    Handle(usize),
    Descriptor(RawFd),
}

impl File {
    /// A path that leads to the open file, whatever has become of its name.
    pub fn link(self) -> Option<String> {
        let descriptor = match self {
            File::None => None,
            File::Handle(handle) => descriptors().get(&handle).copied(),
            File::Descriptor(descriptor) => Some(descriptor),
        };
        Some(format!("/proc/self/fd/{}", descriptor?))
    }

    fn path(self) -> Option<String> {
        let path = std::fs::read_link(self.link()?).ok()?;
        let path = path.to_string_lossy();
        Some(path.strip_suffix(" (deleted)").unwrap_or(&path).to_owned())
    }
}

/// What a call asks for.
#[derive(Clone, Copy)]
pub struct Request {
    pub function: FnId,
    pub file: File,
    pub bytes: Option<u64>,
    pub stream: Option<Handle>,
}

impl Request {
    pub fn new(tag: usize, file: File, bytes: Option<u64>) -> Self {
        Self {
            function: FnId::from_index(tag),
            file,
            bytes,
            stream: None,
        }
    }

    /// Counts the call. If a rule fires, and `may_fire`, `strike` gets its shot.
    #[inline]
    pub fn decide<T>(
        &self,
        may_fire: bool,
        strike: impl FnOnce(Shot, &FileCall) -> Option<T>,
    ) -> Option<T> {
        thread::with(|thread| {
            let call = FileCall::new(self, &thread.facts);
            if thread.lane.refresh().slot(self.function).observed
                && thread.lane.observes(&call, None)
            {
                observe::count(&call);
            }
            let shot = thread.lane.decide(&call, None, may_fire)?;
            let _whole = NoCancel::begin();
            strike(shot, &call)
        })?
    }

    /// Goes on with a fault, after the real call.
    pub fn resume<T>(&self, strike: impl FnOnce(&FileCall) -> Option<T>) -> Option<T> {
        let _whole = NoCancel::begin();
        thread::with(|thread| strike(&FileCall::new(self, &thread.facts)))?
    }
}

pub struct FileCall<'a> {
    pub request: &'a Request,
    facts: &'a Facts,
    path: OnceCell<Option<String>>,
}

impl<'a> FileCall<'a> {
    fn new(request: &'a Request, facts: &'a Facts) -> Self {
        Self {
            request,
            facts,
            path: OnceCell::new(),
        }
    }
}

impl Call for FileCall<'_> {
    fn function(&self) -> FnId {
        self.request.function
    }

    fn thread(&self) -> &impl Thread {
        self.facts
    }

    fn bytes(&self) -> Option<u64> {
        self.request.bytes
    }

    fn capturing(&self) -> bool {
        let capturing = |stream| driver().is_ok_and(|driver| driver.is_capturing(stream));
        self.request.stream.is_some_and(capturing)
    }

    fn path(&self) -> Option<&str> {
        self.path
            .get_or_init(|| self.request.file.path())
            .as_deref()
    }
}
