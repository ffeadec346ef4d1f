//! Room for stubs, within a jump of their functions. A process may have only a few small gaps there.

use std::io;
use std::ops::Range;

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_EXEC, PROT_READ};

use crate::maps::{self, Mapping};
use crate::{Error, arch};

/// The most that is taken of one gap.
const LARGEST: usize = 64 << 10;

pub const NO_ROOM: &str = "there is no free memory within a jump of it";

/// What is unused of the memory that has been mapped for stubs.
pub struct Rooms(Vec<Range<usize>>);

impl Rooms {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Where a stub of up to `arch::STUB` bytes can go, if anywhere.
    pub fn near(&mut self, function: usize) -> Result<Option<&mut Range<usize>>, Error> {
        let fits = |room: &Range<usize>| room.len() >= arch::STUB && in_reach(room, function);
        if !self.0.iter().any(fits) {
            let gaps = gaps(&maps::read()?, function);
            (self.0).extend(gaps.into_iter().find_map(map).transpose()?);
        }
        Ok(self.0.iter_mut().find(|room| fits(room)))
    }
}

fn in_reach(room: &Range<usize>, function: usize) -> bool {
    function.abs_diff(room.start) < arch::REACH
}

/// The near end of each gap, nearest first. The heap keeps its room to grow.
fn gaps(mappings: &[Mapping], function: usize) -> Vec<Range<usize>> {
    let mappings = (mappings.iter()).map(|it| (it.range.start, it.range.end, it.is_heap));
    // Linux keeps the lowest addresses from being mapped.
    let mappings = Vec::from_iter([(0, LARGEST, false)].into_iter().chain(mappings));
    let near_end = |pair: &[(usize, usize, bool)]| {
        let ((_, start, after_heap), (end, ..)) = (pair[0], pair[1]);
        let size = end.saturating_sub(start).min(LARGEST);
        match end <= function {
            true => Some(end - size..end),
            false => (!after_heap).then_some(start..start + size),
        }
    };
    let mut gaps = Vec::from_iter(mappings.windows(2).filter_map(near_end));
    gaps.retain(|gap| !gap.is_empty() && in_reach(gap, function));
    gaps.sort_by_key(|gap| function.abs_diff(gap.start));
    gaps
}

/// `None` if another thread has taken the gap.
fn map(gap: Range<usize>) -> Option<Result<Range<usize>, Error>> {
    let (access, kind) = (PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS);
    // SAFETY: without MAP_FIXED nothing is replaced, and only the new mapping is given back.
    unsafe {
        match libc::mmap(gap.start as _, gap.len(), access, kind, -1, 0) {
            MAP_FAILED => Some(Err(Error::Forbidden(io::Error::last_os_error()))),
            mapped if mapped.addr() == gap.start => Some(Ok(gap)),
            elsewhere => {
                libc::munmap(elsewhere, gap.len());
                None
            }
        }
    }
}

#[test]
fn the_smallest_gaps_are_found_and_far_ones_are_not() {
    let maps = "7f0000000000-7f0200000000 ---p\n7f0200001000-7f0200200000 r-xp /lib.so\n\
        7f0200200000-7f0200300000 rw-p [heap]\n7f0200400000-7f0200500000 rw-p\n\
        7f0200600000-7f0400000000 ---p\n7f0500000000-7f0500001000 rw-p";
    assert_eq!(
        gaps(&maps::parse(maps), 0x7f02_0010_0000),
        [
            0x7f02_0000_0000..0x7f02_0000_1000,
            0x7f02_0050_0000..0x7f02_0051_0000
        ]
    );
}
