//! What the library keeps for each thread, and the guard around all that it does there.

mod calls;
mod cancel;
mod destructors;
mod kernels;
mod name;
mod pool;
mod spark;

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::{CString, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{io, mem, ptr};

use cufaultinj_core::engine::{self, Lane};
use cufaultinj_core::{Name, Task};
use cufaultinj_guest::sanitizers::Ignored;

pub use self::calls::{Calls, Hit, RuntimeCall};
pub use self::cancel::NoCancel;
use self::kernels::KernelNames;
use self::name::ThreadName;
pub use self::pool::{Allocation, PoolState};
pub use self::spark::find_spark;

pub struct Thread {
    pub lane: Lane,
    pub calls: Calls,
    pub facts: Facts,
    errno: *mut i32,
}

/// What has been looked up for filters and events.
#[derive(Default)]
pub struct Facts {
    id: OnceCell<u32>,
    name: RefCell<ThreadName>,
    /// On a task's own thread, which so need not ask for every call.
    task: Option<Task>,
    pub kernels: RefCell<KernelNames>,
}

impl engine::Thread for Facts {
    fn id(&self) -> u32 {
        // SAFETY: this system call has no arguments and cannot fail.
        *self
            .id
            .get_or_init(|| unsafe { libc::syscall(libc::SYS_gettid) } as u32)
    }

    fn name(&self) -> Rc<Name> {
        self.name.borrow_mut().get()
    }

    fn task(&self) -> Option<Task> {
        self.task.or_else(spark::task)
    }
}

impl Facts {
    /// A Spark task starts or ends on this thread, and Spark has renamed it.
    pub fn set_task(&mut self, running: bool) {
        self.task = running.then(spark::task).flatten();
        self.name.take();
    }
}

/// How many live threads have been inside the library.
static THREADS: AtomicUsize = AtomicUsize::new(0);

/// Whether the calling thread is the only one that the library knows of.
pub fn is_alone() -> bool {
    THREADS.load(SeqCst) == 1
}

/// Stands in the slot while the thread is inside the library.
const BUSY: *mut Thread = ptr::dangling_mut();

thread_local! {
    // A bare pointer has no destructor, so it still works in `atexit` and in dying threads.
    static SLOT: Cell<*mut Thread> = const { Cell::new(ptr::null_mut()) };
}

/// Runs `work` as a guest: it keeps `errno`, lets no panic out and hides from sanitizers. Returns
/// `None` after a panic, and at once if the thread is inside the library already, so that our own
/// calls meet no rule.
#[inline(always)]
pub fn with<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    // One look-up: each costs a call to the loader.
    // SAFETY: a slot without a destructor lasts as long as its thread.
    let slot = unsafe { &*SLOT.with(ptr::from_ref) };
    let mut thread = slot.replace(BUSY);
    if thread == BUSY {
        return None;
    }
    let _ignored = Ignored::begin();
    if thread.is_null() {
        thread = catch_unwind(create)
            .inspect_err(|_| slot.set(ptr::null_mut()))
            .ok()?;
    }
    // SAFETY: `errno` is this thread's own, and BUSY keeps a second reference from being made.
    unsafe {
        let errno = (*thread).errno;
        let saved = *errno;
        let result = catch_unwind(AssertUnwindSafe(|| work(&mut *thread)));
        *errno = saved;
        slot.set(thread);
        result.ok()
    }
}

/// Starts a thread that takes none of the program's signals. It is not one of std's, since the
/// first of those takes the loader's lock to look up a function.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    type Start = (CString, Box<dyn FnOnce() + Send>);
    extern "C" fn run(start: *mut c_void) -> *mut c_void {
        with(|_| {
            // SAFETY: this is the box made below. Linux copies the name.
            let (name, work) = *unsafe { Box::from_raw(start.cast::<Start>()) };
            // SAFETY: as above.
            unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
            work();
        });
        ptr::null_mut()
    }
    let start = Box::into_raw(Box::<Start>::new((CString::new(name)?, Box::new(work))));
    // SAFETY: the sets are valid, and the calling thread's mask is put back. The box goes to `run`,
    // or back to us if there is no thread.
    unsafe {
        let (mut all, mut before, mut thread) = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let error = libc::pthread_create(&mut thread, ptr::null(), run, start.cast());
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        if error != 0 {
            drop(Box::from_raw(start));
            return Err(io::Error::from_raw_os_error(error));
        }
        libc::pthread_detach(thread);
    }
    Ok(())
}

#[cold]
fn create() -> *mut Thread {
    // SAFETY: `errno` is this thread's own, and lasts as long.
    let (errno, saved) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    THREADS.fetch_add(1, SeqCst);
    let lane = Lane::new(crate::engine());
    let thread = Box::new(Thread {
        lane,
        calls: Calls::default(),
        facts: Facts::default(),
        errno,
    });
    let thread = Box::into_raw(thread);
    // SAFETY: `destroy` takes this box. If a later destructor calls CUDA, there is a new one.
    unsafe { destructors::register(destroy, thread.cast()) };
    // SAFETY: `errno` is this thread's own.
    unsafe { *errno = saved };
    thread
}

unsafe extern "C" fn destroy(thread: *mut c_void) {
    SLOT.set(BUSY);
    // SAFETY: this is the box from `create`, and the slot no longer points to it.
    let thread = unsafe { Box::from_raw(thread.cast::<Thread>()) };
    let _ = catch_unwind(AssertUnwindSafe(|| drop(thread)));
    THREADS.fetch_sub(1, SeqCst);
    SLOT.set(ptr::null_mut());
}
