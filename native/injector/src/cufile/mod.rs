//! The cuFile interceptor. Hooks send it the calls that the plan watches.
//!
//! An interceptor gets libcufile's function and its tag, followed by the program's arguments. It calls that
//! function outside `thread::with`, so that CUDA rules still see the CUDA calls made inside.

mod batch;
mod call;
mod descriptors;
mod fault;
mod setup;
mod transfer;

use std::ffi::c_void;
use std::sync::LazyLock;

use cufaultinj_core::Error;
use cufaultinj_core::catalogue::{FnId, Library};
use cufaultinj_core::engine::Plan;
use cufaultinj_hook::{self as hook, Call, Function};
use cufaultinj_stack::{Image, Listing};

use crate::hooks::{self, Hooked, helper};

const REGISTER: &str = "cuFileHandleRegister";
/// Rules cannot name these.
const OTHERS: [(&str, *const c_void); 3] = [
    ("cuFileHandleDeregister", setup::forget as _),
    ("cuFileBatchIOGetStatus", batch::poll as _),
    ("cuFileBatchIODestroy", batch::destroy as _),
];

/// A rule may come after a file's registration, and a batch's faulted entry outlast its rule.
fn helpers() -> Vec<Function> {
    let register = doors().filter(|door| door.name == REGISTER);
    let others = OTHERS.iter().zip(FnId::COUNT..);
    (register.chain(others.map(|(&(name, _), tag)| helper(name, tag)))).collect()
}

pub fn doors() -> impl Iterator<Item = Function> {
    hooks::doors(Library::CUFILE)
}

pub static CUFILE: Hooked = Hooked::new(
    "cuFile",
    |id| id.info().library == Some(Library::CUFILE),
    hook::Library {
        find,
        handler: intercept,
    },
    LazyLock::new(helpers),
);

/// cuDF's JNI library has a copy inside, and is unpacked under a name with random digits.
fn find(image: &Image) -> Option<Listing> {
    let listing = match image.soname().and_then(Library::with_soname) {
        Some(Library::CUFILE) => Listing::Exported,
        _ if image.path()?.file_name()?.to_str()?.contains("cufilejni") => Listing::InFile,
        _ => return None,
    };
    Library::CUFILE.note_found();
    Some(listing)
}

fn interceptor(name: &str) -> Option<*const c_void> {
    Some(match name {
        "cuFileDriverOpen" => setup::open as _,
        REGISTER => setup::file as _,
        "cuFileBufRegister" => setup::buffer as _,
        "cuFileStreamRegister" => setup::stream as _,
        "cuFileRead" => transfer::plain::<false> as _,
        "cuFileWrite" => transfer::plain::<true> as _,
        "cuFileReadv" => transfer::vector::<false> as _,
        "cuFileWritev" => transfer::vector::<true> as _,
        "cuFileReadAsync" => transfer::queued::<false> as _,
        "cuFileWriteAsync" => transfer::queued::<true> as _,
        "cuFileBatchIOSetUp" => setup::batch as _,
        "cuFileBatchIOSubmit" => batch::submit as _,
        _ => return None,
    })
}

fn intercept(call: &Call) -> Option<u64> {
    type Interceptor =
        unsafe extern "C-unwind" fn(usize, usize, u64, u64, u64, u64, u64, u64, u64) -> u64;
    let interceptor = match call.tag().checked_sub(FnId::COUNT) {
        Some(other) => OTHERS[other].1,
        None => {
            let function = FnId::from_index(call.tag()).info();
            // Its doors are the calls that set things up.
            if !function.is_transfer() {
                hooks::note_first_use();
            }
            interceptor(function.name)?
        }
    };
    // SAFETY: each interceptor takes its function, its tag and up to seven arguments of a word or
    // less, and ignores any more.
    unsafe {
        let interceptor = std::mem::transmute::<*const _, Interceptor>(interceptor);
        let [a, b, c, d, e, f, g] = call.words().cast::<[u64; 7]>().read();
        Some(interceptor(
            call.original(),
            call.tag(),
            a,
            b,
            c,
            d,
            e,
            f,
            g,
        ))
    }
}

/// Intercepts the calls that `plan` watches, or says why they cannot be reached.
pub fn arm(plan: &Plan) -> Result<(), Error> {
    CUFILE.arm(plan)?;
    let is_named =
        |id: FnId| id.info().library == Some(Library::CUFILE) && plan.slot(id).has_rules();
    if plan.watched().iter().any(is_named) {
        CUFILE.say_if_late("its first calls, and the paths of the files registered by then");
    }
    Ok(())
}

/// Holds the tables, for a `fork`.
pub fn freeze() -> impl Sized {
    (batch::freeze(), descriptors::descriptors())
}

#[test]
fn each_function_of_the_table_has_an_interceptor() {
    let all = cufaultinj_core::catalogue::functions();
    for f in all.filter(|f| f.library == Some(Library::CUFILE)) {
        assert!(interceptor(f.name).is_some(), "{}", f.name);
        assert_ne!(doors().any(|door| door.name == f.name), f.is_transfer());
    }
}
