//! Calls of the driver and of the library, made as a program would.

use std::ffi::{CStr, CString, c_char};

use anyhow::{Result, bail, ensure};
use cufaultinj_core::catalogue::codes;
use libloading::os::unix::Library;
use serde_json::{Value, json};

/// Calls a driver function, given the type of each argument, and gives its status.
macro_rules! cu {
    ($driver:expr, $name:ident($($value:expr => $kind:ty),*)) => {{
        let name = stringify!($name).as_bytes();
        // SAFETY: each use spells out the signature in cuda.h, and passes pointers to live values.
        unsafe {
            let function = $driver.get::<unsafe extern "C" fn($($kind),*) -> i32>(name)?;
            $crate::doctor::calls::Status(stringify!($name), function($($value),*))
        }
    }};
}
pub(super) use cu;

/// A driver function's name, and what it returned.
#[must_use]
pub struct Status(pub &'static str, pub i32);

impl Status {
    pub fn is(self, expected: i32) -> Result<()> {
        let Status(function, got) = self;
        let name = |number: i32| match codes::by_number(None, number.into()) {
            Some(code) => format!("{number} ({})", code.name()),
            None => number.to_string(),
        };
        ensure!(
            got == expected,
            "{function} returned {}, not {}",
            name(got),
            name(expected)
        );
        Ok(())
    }
}

/// The library's C interface.
pub struct Injector(pub Library);

impl Injector {
    pub fn ask(&self, request: Value) -> Result<Value> {
        let request = CString::new(request.to_string())?;
        // SAFETY: these are the signatures in cufaultinj.h, and the reply is read before it is freed.
        let mut reply: Value = unsafe {
            type Call = unsafe extern "C" fn(*const c_char) -> *mut c_char;
            let text = self.0.get::<Call>(b"cufaultinj_call")?(request.as_ptr());
            let reply = serde_json::from_slice(CStr::from_ptr(text).to_bytes());
            self.0
                .get::<unsafe extern "C" fn(*mut c_char)>(b"cufaultinj_free")?(text);
            reply?
        };
        match reply["error"]["message"].as_str() {
            Some(message) => bail!("{message}"),
            None => Ok(reply["ok"].take()),
        }
    }

    /// Runs `work` with one rule in force.
    pub fn with_rule<T>(&self, rule: Value, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.ask(json!({"op": "setRule", "rule": rule.to_string()}))?;
        let result = work();
        self.ask(json!({"op": "clearRules"}))?;
        result
    }
}
