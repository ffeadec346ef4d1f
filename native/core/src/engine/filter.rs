//! The conditions that a call must meet to count as a match.

use std::cell::LazyCell;

use cufaultinj_stack::{Caller, Stack};

use super::{Call, Thread};
use crate::name::Glob;
use crate::{Fault, RuleSpec, Task};

/// The native stack, walked at most once for a call however many rules ask.
pub(super) type LazyStack = LazyCell<Stack>;

pub(super) enum Filter {
    Task(Box<TaskKeys>),
    ThreadId(u32),
    MinBytes(u64),
    MaxBytes(u64),
    Device(u32),
    Kernel(Glob),
    Thread(Glob),
    Path(Glob),
    Corruptible,
    Floats,
    Capturing(bool),
    Caller(Box<Caller>),
    Place(u64),
}

/// One filter, since finding a thread's task may mean asking the JVM.
#[derive(Default, PartialEq)]
pub(super) struct TaskKeys {
    stage: Option<u64>,
    stage_attempt: Option<u64>,
    partition: Option<u64>,
    attempt: Option<u64>,
}

impl TaskKeys {
    fn of(spec: &RuleSpec) -> Option<Self> {
        let keys = Self {
            stage: spec.stage,
            // Spark counts attempts anew when it runs a stage again, and a fault can make it do so.
            stage_attempt: spec.stage_attempt.or(spec.attempt.and(Some(0))),
            partition: spec.partition,
            attempt: spec.attempt,
        };
        (keys != Self::default()).then_some(keys)
    }

    fn hold(&self, task: &Task) -> bool {
        self.stage.is_none_or(|n| n == task.stage)
            && (self.stage_attempt).is_none_or(|n| Some(n) == task.stage_attempt)
            && self.partition.is_none_or(|n| n == task.partition)
            && self.attempt.is_none_or(|n| n == task.attempt)
    }
}

impl Filter {
    /// The rule's filters, the cheapest first, with those that its fault implies.
    pub fn of(spec: &RuleSpec) -> Vec<Self> {
        let outside_capture = matches!(spec.fault, Fault::Stall | Fault::Corrupt).then_some(false);
        let filters = [
            TaskKeys::of(spec).map(Box::new).map(Self::Task),
            spec.thread_id.map(Self::ThreadId),
            spec.least_bytes().map(Self::MinBytes),
            spec.max_bytes.map(|size| Self::MaxBytes(size.0)),
            spec.device.map(Self::Device),
            spec.kernel.as_deref().map(Glob::new).map(Self::Kernel),
            spec.thread.as_deref().map(Glob::new).map(Self::Thread),
            spec.path.as_deref().map(Glob::new).map(Self::Path),
            (spec.fault == Fault::Corrupt).then_some(Self::Corruptible),
            spec.value.map(|_| Self::Floats),
            spec.capturing.or(outside_capture).map(Self::Capturing),
            spec.caller
                .as_deref()
                .map(|glob| Self::Caller(Box::new(Caller::new(glob)))),
            spec.place_hash().map(Self::Place),
        ];
        filters.into_iter().flatten().collect()
    }

    #[inline(always)]
    pub fn holds(&self, call: &impl Call, stack: &LazyStack) -> bool {
        match self {
            Self::Task(keys) => call.thread().task().is_some_and(|task| keys.hold(&task)),
            Self::ThreadId(id) => call.thread().id() == *id,
            Self::MinBytes(least) => call.bytes().is_some_and(|bytes| bytes >= *least),
            Self::MaxBytes(most) => call.bytes().is_some_and(|bytes| bytes <= *most),
            Self::Device(device) => call.device() == Some(*device),
            Self::Kernel(glob) => call.kernel().is_some_and(|name| name.matches(glob)),
            Self::Thread(glob) => call.thread().name().matches(glob),
            Self::Path(glob) => call.path().is_some_and(|path| glob.matches(path)),
            Self::Corruptible => call.is_corruptible(),
            Self::Floats => call.writes_floats(),
            Self::Capturing(capturing) => call.capturing() == *capturing,
            Self::Caller(caller) => caller.matches(stack),
            Self::Place(place) => stack.place() == *place,
        }
    }
}
