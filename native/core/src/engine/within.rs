//! The calls of libraries that a thread is inside.

use super::reach::Reach;
use crate::catalogue::FnId;

/// Deeper calls are counted, but hide nothing.
const DEPTH: usize = 8;

#[derive(Default)]
pub struct Within {
    depth: usize,
    calls: [Option<FnId>; DEPTH],
}

impl Within {
    #[inline]
    pub fn enter(&mut self, function: FnId) {
        if let Some(call) = self.calls.get_mut(self.depth) {
            *call = Some(function);
        }
        self.depth += 1;
    }

    #[inline]
    pub fn leave(&mut self) {
        self.depth -= 1;
    }

    #[inline]
    pub fn innermost(&self) -> Option<FnId> {
        *self.calls.get(self.depth.checked_sub(1)?)?
    }

    /// Whether a rule with this reach leaves alone what the thread calls now.
    #[inline(always)]
    pub(super) fn hides_from(&self, reach: &Reach) -> bool {
        let mut calls = self.calls.iter().take(self.depth).flatten();
        self.depth != 0 && calls.any(|&outer| !reach.sees_beneath(outer))
    }
}
