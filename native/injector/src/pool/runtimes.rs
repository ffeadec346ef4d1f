//! The functions of C++'s runtime and of CPython that some pools need.
//!
//! They are noted as their modules are searched. `dlsym` cannot be called while a library is being
//! loaded, or inside a hooked call.

use std::ffi::{CStr, c_char};
use std::mem::transmute;
use std::sync::OnceLock;

use cufaultinj_stack::Image;

/// An object whose first word points to its vtable.
type Exception = *mut *const usize;

#[repr(C)]
pub struct Cxx {
    allocate: unsafe extern "C" fn(usize) -> Exception,
    throw: unsafe extern "C-unwind" fn(Exception, usize, usize) -> !,
}

#[repr(C)]
pub struct Python {
    get: unsafe extern "C" fn(usize, *const c_char) -> usize,
    as_pointer: unsafe extern "C" fn(usize) -> u64,
    release: unsafe extern "C" fn(usize),
    clear_error: unsafe extern "C" fn(),
}

pub static CXX: OnceLock<Cxx> = OnceLock::new();
pub static PYTHON: OnceLock<Python> = OnceLock::new();

/// Notes the functions, if this module is one of the runtimes.
pub fn note(image: &Image) {
    let is_named = |start| image.soname().is_some_and(|name| name.starts_with(start));
    if is_named("libstdc++")
        && let Some(found) = exported(image, ["__cxa_allocate_exception", "__cxa_throw"])
    {
        // SAFETY: the struct has these functions in this order.
        CXX.get_or_init(|| unsafe { transmute::<[usize; 2], Cxx>(found) });
    }
    let names = [
        "PyObject_GetAttrString",
        "PyLong_AsVoidPtr",
        "Py_DecRef",
        "PyErr_Clear",
    ];
    if (image.path().is_none() || is_named("libpython"))
        && let Some(found) = exported(image, names)
    {
        // SAFETY: as above.
        PYTHON.get_or_init(|| unsafe { transmute::<[usize; 4], Python>(found) });
    }
}

/// The addresses of these functions, if the module exports them all.
fn exported<const N: usize>(image: &Image, names: [&str; N]) -> Option<[usize; N]> {
    let addresses = names.map(|name| image.export(name).unwrap_or(0));
    (!addresses.contains(&0)).then_some(addresses)
}

impl Cxx {
    /// Throws the exception that this constructor makes from a message.
    ///
    /// # Safety
    /// It must be the constructor of a small `std::exception`, and take a C string.
    pub unsafe fn throw(&self, constructor: usize, message: &CStr) -> ! {
        /// More than a pointer to a vtable and a string need.
        const ROOM: usize = 256;
        type Construct = unsafe extern "C-unwind" fn(Exception, *const c_char);
        // SAFETY: the Itanium C++ ABI puts a class's type just before the first entry of its
        // vtable, and that entry is the destructor of a `std::exception`.
        unsafe {
            let exception = (self.allocate)(ROOM);
            transmute::<usize, Construct>(constructor)(exception, message.as_ptr());
            let vtable = exception.read();
            (self.throw)(exception, vtable.sub(1).read(), vtable.read())
        }
    }
}

impl Python {
    /// Gives `object.ptr`, or 0 if it has none.
    ///
    /// # Safety
    /// The object must be alive, and the thread must hold the GIL.
    pub unsafe fn ptr_of(&self, object: usize) -> u64 {
        // SAFETY: as the caller promises. The attribute is an integer.
        unsafe {
            let attribute = (self.get)(object, c"ptr".as_ptr());
            if attribute == 0 {
                (self.clear_error)();
                return 0;
            }
            let address = (self.as_pointer)(attribute);
            (self.release)(attribute);
            address
        }
    }
}
