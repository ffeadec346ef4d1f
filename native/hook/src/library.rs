//! Keeps the wanted functions hooked in every copy of a library, also in one that is loaded later.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cufaultinj_stack::{Image, Listing, find_image};

use crate::Error;
use crate::call::{Handler, Hook};
use crate::patch::{Target, install};
use crate::room::Rooms;
use crate::search::Searching;

/// A kind of library, with the handler of all its hooks.
pub struct Library {
    /// Where a module lists the functions, if it is a copy of the library.
    pub find: fn(&Image) -> Option<Listing>,
    pub handler: Handler,
}

#[derive(Clone, Copy)]
pub struct Function {
    pub name: &'static str,
    /// Tells the handler which of the library's functions was called.
    pub tag: usize,
    /// UCX may hook it after us. That copies only instructions that it knows, and no jump, so ours
    /// goes behind some that do nothing, where the function has room.
    pub shared: bool,
}

struct Followed {
    library: &'static Library,
    /// By name, each with whether it is switched on.
    wanted: BTreeMap<&'static str, (Function, bool)>,
    /// The hooks of each copy, by its address.
    copies: BTreeMap<usize, Vec<&'static Hook>>,
}

pub(crate) struct Hooks {
    followed: Vec<Followed>,
    pub searches: Vec<Searching>,
    pub rooms: Rooms,
}

/// The loader waits for this under its own lock, so its holder must not open or search libraries.
static HOOKS: Mutex<Hooks> = Mutex::new(Hooks {
    followed: Vec::new(),
    searches: Vec::new(),
    rooms: Rooms::new(),
});

pub(crate) fn hooks() -> MutexGuard<'static, Hooks> {
    HOOKS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes `fork` wait until every function is whole. It takes its lock after the handlers that are
/// registered later.
pub fn guard_forks() {
    struct Held(Cell<Option<MutexGuard<'static, Hooks>>>);
    // SAFETY: only the thread that holds the lock inside touches it.
    unsafe impl Sync for Held {}
    static HELD: Held = Held(Cell::new(None));
    extern "C" fn hold() {
        HELD.0.set(Some(hooks()));
    }
    extern "C" fn release() {
        drop(HELD.0.take());
    }
    // SAFETY: code that has put hooks in is never unloaded.
    unsafe { libc::pthread_atfork(Some(hold), Some(release), Some(release)) };
}

impl Library {
    /// Hooks those of `functions` that the library has, switched off. Gives the tags of all its
    /// hooks, or `None` if no copy is loaded.
    ///
    /// # Safety
    /// The functions must have the C calling convention, and suit the handler.
    pub unsafe fn hook(&'static self, functions: &[Function]) -> Result<Option<Vec<usize>>, Error> {
        let Hooks {
            followed, rooms, ..
        } = &mut *hooks();
        let index = followed.iter().position(|it| ptr::eq(it.library, self));
        let index = index.unwrap_or_else(|| {
            followed.push(Followed {
                library: self,
                wanted: BTreeMap::new(),
                copies: BTreeMap::new(),
            });
            followed.len() - 1
        });
        let followed = &mut followed[index];
        let before = followed.wanted.clone();
        for &function in functions {
            (followed.wanted.entry(function.name)).or_insert((function, false));
        }
        (followed.catch_up(rooms, true)).inspect_err(|_| followed.wanted = before)?;
        let tags = followed.copies.values().flatten().map(|hook| hook.tag);
        Ok((!followed.copies.is_empty()).then(|| tags.collect()))
    }

    /// Sends the functions with the tags for which `is_on` holds to the handler, and no others.
    pub fn switch(&'static self, is_on: impl Fn(usize) -> bool) {
        for followed in (hooks().followed.iter_mut()).filter(|it| ptr::eq(it.library, self)) {
            for (function, on) in followed.wanted.values_mut() {
                *on = is_on(function.tag);
            }
            for hook in followed.copies.values().flatten() {
                hook.switch(is_on(hook.tag));
            }
        }
    }
}

impl Followed {
    /// Hooks what is wanted. Unless `in_use`, only in new copies, which nothing can have called.
    fn catch_up(&mut self, rooms: &mut Rooms, in_use: bool) -> Result<(), Error> {
        let (mut loaded, mut result) = (Vec::new(), Ok(()));
        // No module is unloaded during this search.
        find_image(|image| {
            let listing = (self.library.find)(image)?;
            loaded.push(image.bias());
            if in_use || !self.copies.contains_key(&image.bias()) {
                let hooked = self.hook_copy(image, listing, rooms, in_use);
                result = std::mem::replace(&mut result, Ok(())).and(hooked);
            }
            None::<()>
        });
        self.copies.retain(|bias, _| loaded.contains(bias));
        result
    }

    fn hook_copy(
        &mut self,
        image: &Image,
        listing: Listing,
        rooms: &mut Rooms,
        in_use: bool,
    ) -> Result<(), Error> {
        let hooks = self.copies.entry(image.bias()).or_default();
        let mut targets = Vec::new();
        image.each_function(listing, |name, address, size| {
            if let Some(&(function, on)) = self.wanted.get(name)
                && !hooks.iter().any(|hook| hook.tag == function.tag)
            {
                targets.push(Target {
                    function,
                    handler: self.library.handler,
                    address,
                    size,
                    on,
                });
            }
        });
        // SAFETY: `Library::hook`'s caller has vouched for them.
        hooks.extend(unsafe { install(&targets, rooms, in_use) }?);
        Ok(())
    }
}

/// Hooks what is wanted of the libraries that the loader has just mapped, and gives what failed.
pub(crate) fn hook_new_libraries() -> Vec<Error> {
    let Hooks {
        followed,
        searches,
        rooms,
    } = &mut *hooks();
    let mut results = Vec::from_iter(followed.iter_mut().map(|it| it.catch_up(rooms, false)));
    results.extend(searches.iter_mut().map(|it| it.catch_up(rooms, false)));
    results.into_iter().filter_map(Result::err).collect()
}
