//! A cache of bounded size for all threads.

use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::Hash;

/// A full cache starts again. This many fill a table of 16,384 slots, under 1 MB.
pub const CACHE_ENTRIES: usize = 14_000;

/// For those who hold [`in_use`](crate::in_use). It is not locked while a value is learnt.
pub struct Memo<K, V>(RwLock<FxHashMap<K, V>>);

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub const fn new() -> Self {
        Memo(RwLock::new(FxHashMap::with_hasher(FxBuildHasher)))
    }

    pub fn get_all(&self, keys: impl Iterator<Item = K>) -> Vec<Option<V>> {
        let known = self.0.read();
        keys.map(|key| known.get(&key).cloned()).collect()
    }

    pub fn get_or_learn(&self, key: K, learn: impl FnOnce() -> V) -> V {
        if let Some(value) = self.0.read().get(&key) {
            return value.clone();
        }
        self.learn(key, learn())
    }

    pub fn learn(&self, key: K, value: V) -> V {
        let mut known = self.0.write();
        if known.len() >= CACHE_ENTRIES {
            known.clear();
        }
        known.insert(key, value.clone());
        value
    }
}

impl<K: Eq + Hash> Memo<K, bool> {
    /// Whether `test` holds for some item. Where the answers are known, this locks once.
    pub fn any<T>(&self, items: &[T], key: impl Fn(&T) -> K, test: impl Fn(&T) -> bool) -> bool {
        let mut items = items.iter();
        while items.len() > 0 {
            let known = self.0.read();
            let candidate = items.find(|item| known.get(&key(item)) != Some(&false));
            drop(known);
            if candidate.is_some_and(|item| self.get_or_learn(key(item), || test(item))) {
                return true;
            }
        }
        false
    }
}
