//! The Java frames of a thread, and its name.

mod role;
mod tools;

pub(crate) use tools::{Position, search};

use crate::frame::printable;
use crate::memo::Memo;
use crate::memory::keeping_errno;
use crate::{Frame, Language, MAX_FRAMES, in_use, mix, name_hash};
use role::Role;
use std::sync::Arc;
use tools::{Method, Thread};

/// Enough to get from a native method through its wrappers and an operator to whoever called
/// that. More would multiply each place by the ways in which a query plan pulls on the operator.
const PLACE_FRAMES: usize = 12;

/// The full name of the calling thread, which Linux cuts to 15 characters, if it is a Java thread.
pub fn thread_name() -> Option<String> {
    tools::search_once();
    Thread::current()?.name()
}

/// The calling thread's `JNIEnv`, if it is a Java thread.
pub fn jni_env() -> Option<*mut std::ffi::c_void> {
    tools::search_once();
    Some(Thread::current()?.jni.cast())
}

/// The Java frames that are part of the calling thread's place, nearest first.
pub(crate) fn place_frames() -> Vec<Frame> {
    tools::search_once();
    in_place(&capture())
        .map(|call| call.frame.clone())
        .collect()
}

/// A position in a method. It outlives its class.
pub(crate) struct Call {
    pub position: Position,
    pub frame: Frame,
    /// Its share of a place.
    pub hash: u64,
    role: Role,
}

impl Call {
    fn new(position: Position, method: Method) -> Call {
        // A signature has `/` between packages, and `.` before a hidden class's address.
        let class = method.class.trim_end_matches(';').chars().skip(1);
        let class: String = class
            .map(|c| match c {
                '/' => '.',
                '.' => '/',
                c => c,
            })
            .collect();
        let names = [&class, &method.name, &method.signature];
        let hashes = names.map(|name| name_hash(name.as_bytes()));
        Call {
            position,
            hash: hashes.into_iter().fold(position.bytecode as u64, mix),
            role: Role::of(&class, &method.name),
            frame: Frame {
                function: Some(printable(&format!("{class}.{}", method.name))),
                module: printable(&class),
                offset: position.bytecode.max(0) as u64,
                file: method.file.as_deref().map(printable),
                line: method.line,
                language: Language::Java,
                ..Frame::default()
            },
        }
    }

    /// `com.example.Sort.run`, also for a Scala object's `Sort$`; its class; `Sort.java:12`; its file.
    pub fn spellings(&self) -> Vec<String> {
        let frame = &self.frame;
        let function = frame.short_name();
        let names = [
            function.replace("$.", "."),
            function,
            frame.module.clone(),
            frame.location(),
        ];
        names.into_iter().chain(frame.file.clone()).collect()
    }
}

/// The calling thread's calls, nearest first, without the generated ones.
#[inline]
pub(crate) fn capture() -> Vec<Arc<Call>> {
    Thread::current().map_or_else(Vec::new, |thread| keeping_errno(|| walk(&thread)))
}

fn walk(thread: &Thread) -> Vec<Arc<Call>> {
    static CALLS: Memo<Position, Arc<Call>> = Memo::new();
    let positions = thread.stack(MAX_FRAMES);
    let known = {
        let _in_use = in_use();
        CALLS.get_all(positions.iter().copied())
    };
    let learn = |position: Position| {
        let call = Arc::new(Call::new(position, thread.method(position)?));
        let _in_use = in_use();
        Some(CALLS.get_or_learn(position, || call))
    };
    (known.into_iter().zip(positions))
        .filter_map(|(call, position)| call.or_else(|| learn(position)))
        .filter(|call| call.role != Role::Generated)
        .collect()
}

/// The calls up to whatever runs the test.
pub(crate) fn in_body(calls: &[Arc<Call>]) -> impl Iterator<Item = &Arc<Call>> {
    calls.iter().take_while(|call| call.role != Role::Harness)
}

pub(crate) fn in_place(calls: &[Arc<Call>]) -> impl Iterator<Item = &Arc<Call>> {
    let own = in_body(calls).filter(|call| call.role == Role::Program);
    own.take(PLACE_FRAMES)
}
