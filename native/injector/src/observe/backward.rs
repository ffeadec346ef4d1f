//! Tells the stacks when a thread begins a backward pass of PyTorch.

use std::sync::Once;

use cufaultinj_hook::{Function, Library};
use cufaultinj_stack::Listing;
use cufaultinj_stack::python::backward;

use crate::thread;

/// `torch::autograd::Engine::execute`.
const EXECUTE: Function = Function {
    name: "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_",
    tag: 0,
    shared: false,
};

static TORCH: Library = Library {
    find: |image| backward::has_engine(image).then_some(Listing::Exported),
    handler: |_| {
        thread::with(|_| backward::begin());
        None
    },
};

/// Without the hook, a backward pass has native frames only. For holders of the engine's lock.
pub fn follow(is_needed: bool) {
    static HOOKED: Once = Once::new();
    if is_needed {
        // SAFETY: the handler leaves the call as it is.
        HOOKED.call_once(|| drop(unsafe { TORCH.hook(&[EXECUTE]) }));
    }
    TORCH.switch(|_| is_needed);
    if !is_needed {
        backward::forget();
    }
}
