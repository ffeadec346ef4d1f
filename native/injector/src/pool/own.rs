//! A pool of the program's own, which asks before each allocation whether to fail it.

use std::ffi::CStr;
use std::sync::LazyLock;

use cufaultinj_core::catalogue::{FnId, pools};

use super::call::PoolCall;
use crate::{process, thread};

static OWN: LazyLock<FnId> = LazyLock::new(|| pools::id("pool:own"));

pub fn should_fail(name: Option<&CStr>, bytes: u64) -> bool {
    // The program may never start CUDA, so this call starts the library.
    process::start_with_pool();
    let answer = thread::with(|thread| {
        let call = PoolCall {
            pool: *OWN,
            bytes,
            device: None,
            stream: None,
            name,
            facts: &thread.facts,
        };
        let state = &thread.calls.pool;
        if state.is_inside() {
            return state.starving.is_some();
        }
        (call.decide(&mut thread.lane, &mut None)).is_some_and(|mut shot| call.commit(&mut shot))
    });
    answer == Some(true)
}
