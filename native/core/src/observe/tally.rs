//! The numbers that change while a process runs. They may lie in a mapped file, so each is a word
//! that starts as zero.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::UNIX_EPOCH;

use super::{Observed, Seen};
use crate::catalogue::pools;

/// The counters of one site.
#[derive(Default)]
#[repr(C)]
pub struct SiteTally {
    /// When it was first reached, in microseconds since 1970.
    reached: AtomicU64,
    calls: AtomicU64,
    live: AtomicU64,
    live_bytes: AtomicU64,
}

impl SiteTally {
    #[inline]
    pub fn reach(&self) {
        if self.reached.load(Relaxed) == 0 {
            // Sites are put in order by this, and several may be reached within one microsecond.
            static LATEST: AtomicU64 = AtomicU64::new(0);
            let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
            LATEST.fetch_max(now, Relaxed);
            self.reached.store(LATEST.fetch_add(1, Relaxed), Relaxed);
        }
    }

    #[inline]
    pub fn count(&self) {
        self.calls.fetch_add(1, Relaxed);
    }

    pub(crate) fn hold(&self, bytes: u64) {
        self.live.fetch_add(1, Relaxed);
        self.live_bytes.fetch_add(bytes, Relaxed);
    }

    pub(crate) fn let_go(&self, bytes: u64) {
        self.live.fetch_sub(1, Relaxed);
        self.live_bytes.fetch_sub(bytes, Relaxed);
    }

    pub(super) fn from_words(words: [u64; 4]) -> Self {
        let [reached, calls, live, live_bytes] = words.map(AtomicU64::new);
        Self {
            reached,
            calls,
            live,
            live_bytes,
        }
    }

    /// `site` with these numbers and no stack, unless nothing has come here and nothing is held.
    /// Calls then count from zero again.
    pub fn take(&self, site: &Seen) -> Option<Seen> {
        let (calls, live) = (take(&self.calls), self.live.load(Relaxed));
        let reached = take(&self.reached);
        (reached | calls | live != 0).then(|| Seen {
            call: site.call.clone(),
            kernel: site.kernel.clone(),
            place: site.place,
            stack: Vec::new(),
            time: reached as f64 / 1e6,
            calls,
            live,
            live_bytes: self.live_bytes.load(Relaxed),
        })
    }
}

/// What a process as a whole has met: failures that the driver has reported of its own accord, and
/// allocations that a rule cannot get at.
#[derive(Default)]
#[repr(C)]
pub struct Troubles {
    exception: AtomicU64,
    shortage: AtomicU64,
    served: AtomicU64,
    /// The pools that cannot be hooked, by [`pools::bit`].
    out_of_reach: AtomicU64,
    ends_with_reset: AtomicU64,
}

impl Troubles {
    pub fn exception(&self, code: i32) {
        let _ = (self.exception).compare_exchange(0, code as u64, Relaxed, Relaxed);
    }

    pub fn shortage(&self) {
        self.shortage.store(1, Relaxed);
    }

    pub fn ends_with_reset(&self, holds: bool) {
        self.ends_with_reset.store(holds.into(), Relaxed);
    }

    pub fn served(&self) {
        self.served.fetch_add(1, Relaxed);
    }

    pub fn out_of_reach(&self, pools: u64) {
        self.out_of_reach.fetch_or(pools, Relaxed);
    }

    pub(super) fn from_words(words: [u64; 5]) -> Self {
        let [exception, shortage, served, out_of_reach, ends_with_reset] =
            words.map(AtomicU64::new);
        Self {
            exception,
            shortage,
            served,
            out_of_reach,
            ends_with_reset,
        }
    }

    /// What has happened since the last time, with no sites.
    pub fn take(&self) -> Observed {
        Observed {
            exception: Some(take(&self.exception) as i32).filter(|&code| code != 0),
            shortage: take(&self.shortage) != 0,
            ends_with_reset: take(&self.ends_with_reset) != 0,
            served: take(&self.served),
            out_of_reach: pools::with_bits(self.out_of_reach.load(Relaxed))
                .map(|pool| pool.info().name.to_owned())
                .collect(),
            ..Observed::default()
        }
    }
}

fn take(word: &AtomicU64) -> u64 {
    word.swap(0, Relaxed)
}
