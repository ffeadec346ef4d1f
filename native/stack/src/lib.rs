//! Native, Java and Python stacks, cheap enough to take on every CUDA call.
//!
//! The unwind tables are read once for each return address and reduced to a few offsets; after
//! that a frame costs one hash look-up and two loads. A walk ends at the first frame outside any
//! library, such as a JVM's compiled code, which has no tables and no stable address. The JVM
//! itself then gives the Java frames. A walk that meets CPython reads the thread's frames from it.

mod arch;
mod caller;
mod copies;
mod elf;
mod frame;
mod image;
pub mod java;
pub mod loaded;
mod memo;
mod memory;
mod module;
mod names;
pub mod python;
mod site;
mod stack;
mod step;
mod symbols;

pub use caller::Caller;
pub use frame::{Frame, Language, file_name};
pub use image::{Image, Listing};
pub use loaded::find_image;
pub use memory::{keeping_errno, kernel_can_read};
pub use names::spellings;
pub use stack::{Stack, nearest_frames};
pub use symbols::Symbols;

use std::sync::{PoisonError, RwLock};

/// PyTorch's autograd under Python takes about a hundred.
const MAX_FRAMES: usize = 256;

/// Shared by all who hold a cache's lock, which a forked child must not find taken.
/// No thread takes it twice.
static IN_USE: RwLock<()> = RwLock::new(());

fn in_use() -> impl Sized {
    IN_USE.read().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps every other thread from walking or matching a stack while the guard lives, for `fork`.
pub fn freeze() -> impl Sized {
    IN_USE.write().unwrap_or_else(PoisonError::into_inner)
}

/// SplitMix64's finaliser. Places are kept in reports, so they cannot use a library's hash, which
/// may change between versions.
fn mix(state: u64, value: u64) -> u64 {
    let mut z = (state ^ value).wrapping_add(0x9e37_79b9_7f4a_7c15);
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// Leaves out long numbers, which are new in each run, as in a Scala shell's `$line81063175.$read`.
fn name_hash(name: &[u8]) -> u64 {
    name.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit())
        .filter(|run| run.len() < 6)
        .flatten()
        .fold(0, |hash, &byte| mix(hash, byte.into()))
}

#[test]
fn temporary_names_hash_alike_and_versions_do_not() {
    assert_eq!(name_hash(b"run8106317593"), name_hash(b"run55512345678901"));
    assert_ne!(name_hash(b"libplugin1.so"), name_hash(b"libplugin2.so"));
}
