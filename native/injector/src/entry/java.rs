//! The way in from the jar: one native method, which takes and gives UTF-8 JSON.

use jni::EnvUnowned;
use jni::errors::ThrowRuntimeExAndDefault;
use jni::objects::{JByteArray, JClass};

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
