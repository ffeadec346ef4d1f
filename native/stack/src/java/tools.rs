//! The JVM's tool interface (JVMTI), which runs no Java code: the thread may have an exception
//! pending, or be inside a critical region.
//!
//! Any of its functions may wait for the garbage collector, or for ever once the JVM exits, so no
//! lock is held across one.

use crate::{Image, in_use, loaded};
use jni::strings::JNIStr;
use jni::sys::{JNI_OK, JNI_VERSION_1_6, JNIEnv, JavaVM, jint, jobject};
use std::ffi::{c_char, c_void};
use std::ptr::{self, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

const JVMTI_VERSION_1_0: jint = 0x3001_0000;
/// `can_get_source_file_name` and `can_get_line_numbers`, which a running JVM still grants.
const CAPABILITIES: [u32; 4] = [1 << 11 | 1 << 12, 0, 0, 0];

/// A method, and the index of a bytecode in it or -1. HotSpot never gives a method's id to
/// another, even after its class is unloaded.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Position {
    method: usize,
    pub bytecode: i64,
}

pub struct Method {
    /// `Lcom/example/Sort;`
    pub class: String,
    pub name: String,
    pub signature: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

#[repr(C)]
struct ThreadInfo {
    name: Text,
    priority: jint,
    is_daemon: u8,
    group: jobject,
    class_loader: jobject,
}

#[repr(C)]
struct Line {
    start: i64,
    number: u32,
}

type Text = *mut c_char;
type Jvmti = *mut *const Functions;

/// JVMTI's function table, whose positions the specification fixes.
#[repr(C)]
struct Functions {
    _1_to_8: [usize; 8],
    thread_info: unsafe extern "C" fn(Jvmti, jobject, *mut ThreadInfo) -> jint,
    _10_to_46: [usize; 37],
    deallocate: unsafe extern "C" fn(Jvmti, *mut c_void) -> jint,
    class_signature: unsafe extern "C" fn(Jvmti, jobject, *mut Text, *mut Text) -> jint,
    _49: usize,
    source_file_name: unsafe extern "C" fn(Jvmti, jobject, *mut Text) -> jint,
    _51_to_63: [usize; 13],
    method_name: unsafe extern "C" fn(Jvmti, usize, *mut Text, *mut Text, *mut Text) -> jint,
    declaring_class: unsafe extern "C" fn(Jvmti, usize, *mut jobject) -> jint,
    _66_to_69: [usize; 4],
    line_table: unsafe extern "C" fn(Jvmti, usize, *mut jint, *mut *mut Line) -> jint,
    _71_to_103: [usize; 33],
    stack_trace: unsafe extern "C" fn(Jvmti, jobject, jint, jint, *mut Position, *mut jint) -> jint,
    _105_to_141: [usize; 37],
    add_capabilities: unsafe extern "C" fn(Jvmti, *const [u32; 4]) -> jint,
}

/// The address of `JNI_GetCreatedJavaVMs`, once a JVM's library has been seen.
static CREATED_VMS: AtomicUsize = AtomicUsize::new(0);
/// The loader's generation at the last search for it.
static SEARCHED: AtomicU64 = AtomicU64::new(0);
static TOOLS: AtomicPtr<*const Functions> = AtomicPtr::new(null_mut());

/// Looks for a JVM, if libraries have been loaded since the last time. For holders of [`in_use`].
#[inline]
pub fn search(generation: u64) {
    if SEARCHED.load(Acquire) != generation && CREATED_VMS.load(Relaxed) == 0 {
        let entry = |image: &Image| {
            image.soname().filter(|&name| name == "libjvm.so")?;
            image.export("JNI_GetCreatedJavaVMs")
        };
        // SAFETY: only a JVM is read, which is never unloaded.
        let found = unsafe { loaded::find_image_in_use(entry) };
        CREATED_VMS.fetch_max(found.unwrap_or(0), Relaxed);
        SEARCHED.store(generation, Release);
    }
}

/// [`search`] for those who take no stack, and so must take no lock after the first time.
pub fn search_once() {
    if SEARCHED.load(Acquire) == 0 {
        let _in_use = in_use();
        search(loaded::generation());
    }
}

/// The calling thread, which is a Java thread.
pub struct Thread {
    pub jni: *mut JNIEnv,
    tools: Jvmti,
}

impl Thread {
    #[inline]
    pub fn current() -> Option<Thread> {
        match CREATED_VMS.load(Relaxed) {
            0 => None,
            entry => Thread::attached(entry),
        }
    }

    fn attached(entry: usize) -> Option<Thread> {
        type Created = unsafe extern "C" fn(*mut *mut JavaVM, jint, *mut jint) -> jint;
        let (mut vm, mut count) = (null_mut(), 0);
        // SAFETY: the type is that of jni.h, a JVM is never unloaded, there is room for one VM,
        // and any thread may call GetEnv.
        unsafe {
            let created = std::mem::transmute::<usize, Created>(entry);
            (created(&mut vm, 1, &mut count) == JNI_OK && count > 0).then_some(())?;
            let interface = |version| {
                let mut env = null_mut();
                (((**vm).v1_2.GetEnv)(vm, &mut env, version) == JNI_OK).then_some(env)
            };
            let jni = interface(JNI_VERSION_1_6)?.cast();
            let mut tools = TOOLS.load(Acquire);
            if tools.is_null() {
                tools = interface(JVMTI_VERSION_1_0)?.cast();
                ((**tools).add_capabilities)(tools, &CAPABILITIES);
                TOOLS.store(tools, Release);
            }
            Some(Thread { jni, tools })
        }
    }

    pub fn name(&self) -> Option<String> {
        // SAFETY: a null thread means the current one, and all that is handed over is released.
        unsafe {
            let mut info: ThreadInfo = std::mem::zeroed();
            ok((self.functions().thread_info)(
                self.tools,
                null_mut(),
                &mut info,
            ))?;
            self.release(info.group);
            self.release(info.class_loader);
            self.take(info.name)
        }
    }

    /// The nearest `most` calls, also those that the compiler inlined.
    pub fn stack(&self, most: usize) -> Vec<Position> {
        let (mut stack, mut count) = (Vec::with_capacity(most), 0);
        let (trace, room) = (self.functions().stack_trace, stack.as_mut_ptr());
        // SAFETY: there is room for `most`, and the JVM says how many it wrote.
        unsafe {
            if trace(self.tools, null_mut(), 0, most as jint, room, &mut count) == 0 {
                stack.set_len(count as usize);
            }
        }
        stack
    }

    /// For a position in this thread's stack, whose class therefore stays loaded.
    pub fn method(&self, at: Position) -> Option<Method> {
        let (functions, tools) = (self.functions(), self.tools);
        let [mut class, mut file, mut name, mut signature] = [null_mut(); 4];
        let mut object = null_mut();
        // SAFETY: the method is valid. A call that fails leaves its texts null, and the rest are
        // released.
        unsafe {
            ok((functions.declaring_class)(tools, at.method, &mut object))?;
            (functions.class_signature)(tools, object, &mut class, null_mut());
            (functions.source_file_name)(tools, object, &mut file);
            self.release(object);
            (functions.method_name)(tools, at.method, &mut name, &mut signature, null_mut());
            let [class, file, name, signature] =
                [class, file, name, signature].map(|t| self.take(t));
            Some(Method {
                class: class?,
                name: name?,
                signature: signature?,
                file,
                line: self.line(at),
            })
        }
    }

    fn line(&self, at: Position) -> Option<u32> {
        let (mut count, mut table) = (0, null_mut());
        // SAFETY: the table has `count` entries, and is released after its last use.
        unsafe {
            ok((self.functions().line_table)(
                self.tools, at.method, &mut count, &mut table,
            ))?;
            let lines = ptr::slice_from_raw_parts(table, count as usize).as_ref()?;
            let started = lines.iter().filter(|line| line.start <= at.bytecode);
            let number = started
                .max_by_key(|line| line.start)
                .map(|line| line.number);
            (self.functions().deallocate)(self.tools, table.cast());
            number
        }
    }

    fn functions(&self) -> &Functions {
        // SAFETY: the environment is never disposed of.
        unsafe { &**self.tools }
    }

    /// # Safety
    /// `text` is null, or JVMTI has handed it over.
    unsafe fn take(&self, text: Text) -> Option<String> {
        // SAFETY: such a text is in Java's UTF-8, and ours to release.
        (!text.is_null()).then(|| unsafe {
            let copy = JNIStr::from_ptr(text).to_str().into_owned();
            (self.functions().deallocate)(self.tools, text.cast());
            copy
        })
    }

    /// # Safety
    /// `object` is null, or a local reference that is not used again.
    unsafe fn release(&self, object: jobject) {
        // SAFETY: the environment is this thread's.
        unsafe { ((**self.jni).v1_1.DeleteLocalRef)(self.jni, object) }
    }
}

fn ok(status: jint) -> Option<()> {
    (status == 0).then_some(())
}
