//! Hooks functions that have no fixed name or library, which their owner must find in each module.

use std::collections::BTreeMap;
use std::ptr;

use cufaultinj_stack::{Image, find_image};

use crate::call::{Handler, Hook};
use crate::library::{Hooks, hooks};
use crate::patch::{Target, install};
use crate::room::Rooms;
use crate::{Error, Function};

/// A function in a loaded module.
pub struct Found {
    /// What an error calls it.
    pub name: &'static str,
    pub tag: usize,
    pub address: usize,
    pub size: usize,
}

/// Its functions run under the loader's lock, so they must not open libraries.
pub struct Search {
    /// Gives the functions of one module, in batches. Each batch is hooked whole or not at all.
    pub find: fn(&Image) -> Vec<Vec<Found>>,
    /// Is told the first tag of a batch that could not be hooked, and why.
    pub refused: fn(usize, &Error),
    /// Whether the function with this tag is to go to the handler.
    pub is_on: fn(usize) -> bool,
    /// Is given each new hook with its tag.
    pub hooked: fn(usize, Switch),
    pub handler: Handler,
}

/// Switches one hook on without a lock, as may be done inside a hooked call. The hook stays on
/// until the next [`Search::switch`].
#[derive(Clone, Copy)]
pub struct Switch(&'static Hook);

impl Switch {
    pub fn turn_on(self) {
        self.0.switch(true);
    }
}

pub(crate) struct Searching {
    search: &'static Search,
    /// The hooks of each module that has been searched, by its address.
    modules: BTreeMap<usize, Vec<&'static Hook>>,
}

impl Search {
    /// Searches the modules that are new. Once [`follow_loader`](crate::follow_loader) is in force,
    /// later ones are searched as they are loaded. After an error, the next call tries again.
    ///
    /// # Safety
    /// What `find` gives must be functions with the C calling convention that suit the handler.
    pub unsafe fn run(&'static self) -> Result<(), Error> {
        let Hooks {
            searches, rooms, ..
        } = &mut *hooks();
        let index = searches.iter().position(|it| ptr::eq(it.search, self));
        let index = index.unwrap_or_else(|| {
            searches.push(Searching {
                search: self,
                modules: BTreeMap::new(),
            });
            searches.len() - 1
        });
        searches[index].catch_up(rooms, true)
    }

    /// Asks `is_on` again for each hook.
    pub fn switch(&'static self) {
        for searching in (hooks().searches.iter()).filter(|it| ptr::eq(it.search, self)) {
            for hook in searching.modules.values().flatten() {
                hook.switch((self.is_on)(hook.tag));
            }
        }
    }
}

impl Searching {
    /// `in_use` is whether the new modules may have been called already.
    pub(crate) fn catch_up(&mut self, rooms: &mut Rooms, in_use: bool) -> Result<(), Error> {
        let mut loaded = Vec::new();
        // No module is unloaded during this search.
        let error = find_image(|image| {
            loaded.push(image.bias());
            let is_new = !self.modules.contains_key(&image.bias());
            is_new.then(|| self.hook_module(image, rooms, in_use).err())?
        });
        if error.is_none() {
            self.modules.retain(|bias, _| loaded.contains(bias));
        }
        error.map_or(Ok(()), Err)
    }

    fn hook_module(&mut self, image: &Image, rooms: &mut Rooms, in_use: bool) -> Result<(), Error> {
        let (search, mut hooks) = (self.search, Vec::new());
        for batch in (search.find)(image) {
            let targets = Vec::from_iter(batch.iter().map(|found| Target {
                function: Function {
                    name: found.name,
                    tag: found.tag,
                    shared: false,
                },
                handler: search.handler,
                address: found.address,
                size: found.size,
                on: (search.is_on)(found.tag),
            }));
            // SAFETY: `Search::run`'s caller has vouched for them.
            match unsafe { install(&targets, rooms, in_use) } {
                Ok(installed) => hooks.extend(installed),
                // A busy thread may rest later. A module can be tried again only if it is untouched.
                Err(error @ Error::Thread { .. }) if hooks.is_empty() => return Err(error),
                Err(error) => (search.refused)(batch[0].tag, &error),
            }
        }
        (hooks.iter()).for_each(|hook| (search.hooked)(hook.tag, Switch(hook)));
        self.modules.insert(image.bias(), hooks);
        Ok(())
    }
}
