//! Hashes: one that is the same in every run and release, and one for device addresses.

use std::hash::{BuildHasher, Hasher};

use rustc_hash::FxBuildHasher;
use serde::Serialize;

/// For names and seeds.
pub(crate) fn stable_hash(value: &impl Serialize) -> u64 {
    let json = serde_json::to_vec(value).expect("our types have only string keys");
    xxhash_rust::xxh3::xxh3_64(&json)
}

/// Keeps neighbouring device addresses in neighbouring buckets. They come and go together, and a
/// table of a million would otherwise miss the cache for each of them.
#[derive(Default)]
pub(crate) struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes
            .iter()
            .fold(self.0, |all, &byte| all << 8 | u64::from(byte));
    }

    fn write_u64(&mut self, address: u64) {
        self.0 = address;
    }

    /// Allocations are aligned to 256 bytes. The table takes its bucket from the low bits, and
    /// tells a bucket's neighbours apart by the top seven.
    fn finish(&self) -> u64 {
        let (block, position) = (self.0 >> 14, self.0 >> 8 & 63);
        let start = FxBuildHasher.hash_one(block);
        start.wrapping_add(position | position << 57)
    }
}
