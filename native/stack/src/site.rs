//! What is known about each return address, remembered for all threads.

use crate::memo::CACHE_ENTRIES;
use crate::memory::keeping_errno;
use crate::module::Location;
use crate::step::Step;
use crate::{Image, loaded, mix};
use cufaultinj_guest::with_large_stack;
use parking_lot::{RwLock, RwLockReadGuard};
use rustc_hash::{FxBuildHasher, FxHashMap};

#[derive(Clone, Copy)]
pub struct Site {
    pub location: Location,
    /// The location's share of a place.
    pub hash: u64,
    pub ours: bool,
    pub plumbing: bool,
    pub has_python: bool,
    pub is_interpreter: bool,
    pub is_worker: bool,
    pub step: Option<Step>,
}

struct Cache {
    generation: u64,
    /// None for an address outside any module's code.
    sites: FxHashMap<usize, Option<Site>>,
}

static CACHE: RwLock<Cache> = RwLock::new(Cache {
    generation: 0,
    sites: FxHashMap::with_hasher(FxBuildHasher),
});

/// The cache, locked for one walk.
pub struct Sites(RwLockReadGuard<'static, Cache>);

impl Sites {
    pub fn current(generation: u64) -> Sites {
        let mut sites = Sites(CACHE.read());
        if sites.0.generation < generation {
            RwLockReadGuard::unlocked(&mut sites.0, || {
                let mut cache = CACHE.write();
                cache.generation = cache.generation.max(generation);
                cache.sites.clear();
            });
        }
        sites
    }

    #[inline]
    pub fn at(&mut self, return_address: usize) -> Option<Site> {
        match self.0.sites.get(&return_address) {
            Some(site) => *site,
            None => self.learn(return_address),
        }
    }

    #[cold]
    fn learn(&mut self, return_address: usize) -> Option<Site> {
        let generation = self.0.generation;
        RwLockReadGuard::unlocked(&mut self.0, || {
            let site =
                keeping_errno(|| with_large_stack(|| examine(return_address.wrapping_sub(1))));
            let mut cache = CACHE.write();
            if cache.sites.len() >= CACHE_ENTRIES {
                cache.sites.clear();
            }
            if cache.generation == generation {
                cache.sites.insert(return_address, site);
            }
            site
        })
    }
}

fn examine(address: usize) -> Option<Site> {
    let examine = |image: &Image| {
        let location = image
            .has_code_at(address)
            .then(|| Location::new(image, address))??;
        let module = location.module();
        Some(Site {
            location,
            hash: mix(module.hash, location.offset.into()),
            ours: module.ours,
            plumbing: module.plumbing,
            has_python: module.python.is_some(),
            is_interpreter: module.is_interpreter(),
            is_worker: module.worker.contains(&(location.offset as usize)),
            step: Step::at(image, address),
        })
    };
    // SAFETY: only the module with this return address is read, and the thread is inside it.
    unsafe { loaded::find_image_in_use(examine) }
}
