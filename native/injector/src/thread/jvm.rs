//! The full name of a Java thread, which Linux cuts to 15 characters.
//!
//! It comes from the JVM's tool interface (JVMTI), which runs no Java code: the thread may have
//! an exception pending, or be inside a critical region.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::LazyLock;

use jni::strings::JNIStr;
use jni::sys::{JNI_OK, JNI_VERSION_1_6, JNIEnv, JavaVM, jint, jobject};

use crate::loader::Shared;

const JVMTI_VERSION_1_0: jint = 0x3001_0000;

#[repr(C)]
struct ThreadInfo {
    name: *mut c_char,
    priority: jint,
    is_daemon: u8,
    group: jobject,
    class_loader: jobject,
}

type Jvmti = *mut *const Functions;

/// The start of JVMTI's function table, whose positions the specification fixes.
#[repr(C)]
struct Functions {
    _1_to_8: [usize; 8],
    get_thread_info: unsafe extern "C" fn(Jvmti, jobject, *mut ThreadInfo) -> jint,
    _10_to_46: [usize; 37],
    deallocate: unsafe extern "C" fn(Jvmti, *mut c_char) -> jint,
}

struct Vm(*mut JavaVM);

// SAFETY: a JavaVM is for all threads.
unsafe impl Send for Vm {}
// SAFETY: as above.
unsafe impl Sync for Vm {}

impl Vm {
    fn find() -> Option<Self> {
        type Created = unsafe extern "C" fn(*mut *mut JavaVM, jint, *mut jint) -> jint;
        let (mut vm, mut count) = (ptr::null_mut(), 0);
        // SAFETY: the type is that of jni.h, and there is room for one VM.
        let status = unsafe {
            let created: Created = Shared::loaded("libjvm.so")?
                .function("JNI_GetCreatedJavaVMs")
                .ok()?;
            created(&mut vm, 1, &mut count)
        };
        (status == JNI_OK && count > 0).then_some(Self(vm))
    }

    /// `None` unless the calling thread is attached.
    fn interface(&self, version: jint) -> Option<*mut c_void> {
        let mut env = ptr::null_mut();
        // SAFETY: any thread may call GetEnv.
        (unsafe { ((**self.0).v1_2.GetEnv)(self.0, &mut env, version) } == JNI_OK).then_some(env)
    }
}

/// `None` if this is no Java thread.
pub(super) fn thread_name() -> Option<String> {
    static VM: LazyLock<Option<Vm>> = LazyLock::new(Vm::find);
    static TOOLS: LazyLock<Option<usize>> =
        LazyLock::new(|| Some(VM.as_ref()?.interface(JVMTI_VERSION_1_0)? as usize));
    let env = VM.as_ref()?.interface(JNI_VERSION_1_6)?.cast::<JNIEnv>();
    let tools = (*TOOLS)? as Jvmti;
    // SAFETY: the thread is attached, a null thread means the current one, and all that
    // GetThreadInfo hands over is released.
    unsafe {
        let mut info: ThreadInfo = std::mem::zeroed();
        if ((**tools).get_thread_info)(tools, ptr::null_mut(), &mut info) != 0 {
            return None;
        }
        let name = JNIStr::from_ptr(info.name).to_str().into_owned();
        ((**tools).deallocate)(tools, info.name);
        for object in [info.group, info.class_loader] {
            ((**env).v1_1.DeleteLocalRef)(env, object);
        }
        Some(name)
    }
}
