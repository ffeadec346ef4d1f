//! The ways in from the jar: one native method that takes and gives UTF-8 JSON, and a quick one for
//! a program's own pool.

use std::ffi::CStr;

use jni::EnvUnowned;
use jni::errors::ThrowRuntimeExAndDefault;
use jni::objects::{JByteArray, JClass};
use jni::sys::jlong;

#[unsafe(no_mangle)]
extern "system" fn Java_io_cufaultinj_internal_Native_call<'local>(
    mut env: EnvUnowned<'local>,
    _class: JClass<'local>,
    request: JByteArray<'local>,
) -> JByteArray<'local> {
    env.with_env(|env| -> jni::errors::Result<_> {
        let reply = super::dispatch(&env.convert_byte_array(&request)?);
        env.byte_array_from_slice(&reply)
    })
    .resolve::<ThrowRuntimeExAndDefault>()
}

/// The name is a C string that the jar keeps, since reading a Java string would cost more than all
/// the rest.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_io_cufaultinj_internal_Native_shouldFail(
    _env: EnvUnowned<'_>,
    _class: JClass<'_>,
    name: jlong,
    bytes: jlong,
) -> bool {
    // SAFETY: the name comes from `keepName`.
    super::should_fail(Some(unsafe { CStr::from_ptr(name as _) }), bytes as usize)
}

/// Gives the address of a copy of this UTF-8 text, which is never freed.
#[unsafe(no_mangle)]
extern "system" fn Java_io_cufaultinj_internal_Native_keepName<'local>(
    mut env: EnvUnowned<'local>,
    _class: JClass<'local>,
    name: JByteArray<'local>,
) -> jlong {
    env.with_env(|env| -> jni::errors::Result<_> {
        Ok(super::c::to_c(&env.convert_byte_array(&name)?) as jlong)
    })
    .resolve::<ThrowRuntimeExAndDefault>()
}
