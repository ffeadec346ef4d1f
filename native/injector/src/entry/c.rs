//! The functions of `cufaultinj.h`, where they are described. Text arguments are null or C strings.

use std::ffi::{CStr, c_char};

use cufaultinj_core::Error;
use serde_json::json;

use super::dispatch;
use crate::control;

/// From `malloc`, so that any copy of the library can free it.
pub(super) fn to_c(reply: &[u8]) -> *mut c_char {
    // SAFETY: `strndup` reads at most this length.
    unsafe { libc::strndup(reply.as_ptr().cast(), reply.len()) }
}

fn send(request: serde_json::Value) -> *mut c_char {
    to_c(&dispatch(request.to_string().as_bytes()))
}

/// Exports functions that take no argument.
macro_rules! plain {
    ($($function:ident => $op:literal;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $function() -> *mut c_char {
            send(json!({"op": $op}))
        }
    )*};
}

/// Exports functions that take one text.
macro_rules! with_text {
    ($($function:ident => $op:literal($key:literal);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function(text: *const c_char) -> *mut c_char {
            // SAFETY: the header asks for null or a C string.
            match (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str()).transpose() {
                Ok(text) => send(json!({"op": $op, $key: text})),
                Err(error) => {
                    let error = Error::Invalid(format!("the {} is not UTF-8 text: {error}", $key));
                    to_c(control::reply(Err(error)).as_bytes())
                }
            }
        }
    )*};
}

plain! {
    cufaultinj_clear_rules => "clearRules";
    cufaultinj_rules => "rules";
    cufaultinj_counts => "counts";
    cufaultinj_events => "events";
    cufaultinj_reset => "reset";
    cufaultinj_close_scope => "closeTest";
    cufaultinj_status => "status";
}

with_text! {
    cufaultinj_set_rule => "setRule"("rule");
    cufaultinj_remove_rule => "removeRule"("name");
    cufaultinj_load_config => "loadConfig"("path");
    cufaultinj_count => "count"("name");
    cufaultinj_open_scope => "openTest"("label");
    cufaultinj_set_label => "setLabel"("label");
    cufaultinj_set_memory_limit => "setMemoryLimit"("size");
}

#[unsafe(no_mangle)]
extern "C" fn cufaultinj_set_seed(seed: u64) -> *mut c_char {
    send(json!({"op": "setSeed", "seed": seed}))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cufaultinj_should_fail(pool: *const c_char, bytes: usize) -> i32 {
    // SAFETY: the header asks for null or a C string.
    let name = (!pool.is_null()).then(|| unsafe { CStr::from_ptr(pool) });
    super::should_fail(name, bytes).into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cufaultinj_call(request: *const c_char) -> *mut c_char {
    let request = if request.is_null() {
        c""
    } else {
        // SAFETY: the header asks for a C string.
        unsafe { CStr::from_ptr(request) }
    };
    to_c(&dispatch(request.to_bytes()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cufaultinj_free(reply: *mut c_char) {
    // SAFETY: the header asks for null or a reply, which comes from `malloc`.
    unsafe { libc::free(reply.cast()) };
}
