//! One call of the CUDA driver, the runtime or a library on top, whichever way it was intercepted.

use std::ffi::CStr;
use std::rc::Rc;

use cufaultinj_core::catalogue::extras::Element;
use cufaultinj_core::catalogue::{Api, FnId};
use cufaultinj_core::engine::Thread;
use cufaultinj_core::{Call, Name};

use crate::driver::{Handle, driver};
use crate::params::Params;
use crate::thread::Facts;

pub struct CudaCall<'a> {
    pub params: Params<'a>,
    pub facts: &'a Facts,
    /// The mangled name of a launch's kernel, if the interceptor has it.
    pub symbol: Option<&'a CStr>,
}

impl CudaCall<'_> {
    /// The thread's current context, or 0.
    pub fn context(&self) -> Handle {
        driver().map_or(0, |driver| driver.context())
    }

    /// Whether the driver is bound to refuse the call for want of a context. `cudaMallocAsync` and
    /// its kin find out so that the thread has none, and then make the call again.
    #[inline]
    pub fn lacks_context(&self) -> bool {
        self.params.uses_default_stream() && self.context() == 0
    }
}

impl Call for CudaCall<'_> {
    #[inline]
    fn function(&self) -> FnId {
        self.params.function()
    }

    fn thread(&self) -> &impl Thread {
        self.facts
    }

    #[inline]
    fn bytes(&self) -> Option<u64> {
        self.params.bytes()
    }

    fn device(&self) -> Option<u32> {
        let function = self.function();
        if !function.info().is_on_device() {
            return None;
        }
        if self.context() != 0 {
            return driver().ok()?.device().ok();
        }
        // The runtime's default device, which a call on a stream may never make current.
        (function.api() != Api::Driver || function.info().has_stream()).then_some(0)
    }

    fn kernel(&self) -> Option<Rc<Name>> {
        let (handle, mut names) = (self.params.kernel()?, self.facts.kernels.borrow_mut());
        match self.function().api() {
            Api::Driver => names.of_handle(handle),
            _ => self.symbol.map(|mangled| names.get(mangled)),
        }
    }

    fn is_corruptible(&self) -> bool {
        if self.function().info().has_output() {
            return self.params.output().is_some();
        }
        !self.params.is_plane() || !self.params.destinations().is_empty()
    }

    fn writes_floats(&self) -> bool {
        (self.params.output()).is_some_and(|it| !matches!(it.element, Element::Integer { .. }))
    }

    fn capturing(&self) -> bool {
        let stream = self.params.stream();
        stream.is_some_and(|stream| driver().is_ok_and(|driver| driver.is_capturing(stream)))
    }
}
