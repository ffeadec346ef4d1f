//! What an interceptor tells the engine about a call.

use std::rc::Rc;

use crate::catalogue::FnId;
use crate::{Name, Task};

/// The thread that makes a call.
pub trait Thread {
    fn name(&self) -> Rc<Name>;

    /// Its Linux id.
    fn id(&self) -> u32;

    /// The Spark task that it works for.
    fn task(&self) -> Option<Task> {
        None
    }
}

/// One intercepted call. The engine asks only for what a rule needs.
pub trait Call {
    fn function(&self) -> FnId;

    fn thread(&self) -> &impl Thread;

    fn bytes(&self) -> Option<u64>;

    /// The ordinal of the current device.
    fn device(&self) -> Option<u32> {
        None
    }

    fn kernel(&self) -> Option<Rc<Name>> {
        None
    }

    /// For a function that `corrupt` can reach: whether this call has a destination for it.
    fn is_corruptible(&self) -> bool {
        true
    }

    /// Whether its destination holds numbers of a type that has a NaN.
    fn writes_floats(&self) -> bool {
        false
    }

    /// Whether the call's stream is being captured into a graph.
    fn capturing(&self) -> bool {
        false
    }

    /// The file behind a cuFile handle.
    fn path(&self) -> Option<&str> {
        None
    }

    /// The name that a program's own pool has given itself.
    fn pool(&self) -> Option<String> {
        None
    }
}
