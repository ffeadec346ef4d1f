//! Numbers a rule's matches exactly, without making threads wait for one counter.
//!
//! Which numbers fire is known beforehand. So once a rule has had many matches, the numbers that do
//! not fire are lent to the threads in shares. A number that fires is given out only after every
//! share has been called in and used up.

use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use super::lock;
use super::trigger::Trigger;

/// So many matches are counted on one counter, which spares most rules the shares' memory.
const FIRST: u64 = 256;
const SHARES: usize = 16;
/// How far to look ahead.
const HORIZON: u64 = 4096;

/// Held to lend, to call in and to add up, and across `fork`.
pub(super) static LENDING: Mutex<()> = Mutex::new(());

/// Keeps a counter off the cache line of what other threads use.
#[derive(Default)]
#[repr(align(64))]
struct Alone<T>(T);

/// Which share a thread draws on.
#[derive(Clone, Copy)]
pub(super) struct ShareId(usize);

impl ShareId {
    pub fn next() -> Self {
        static TAKEN: AtomicUsize = AtomicUsize::new(0);
        Self(TAKEN.fetch_add(1, Relaxed))
    }
}

#[derive(Default)]
pub(super) struct Matches {
    /// Means nothing above `FIRST`.
    first: Alone<AtomicU64>,
    later: OnceLock<Box<Later>>,
    /// Those that Spark's executors have reported.
    pub elsewhere: AtomicU64,
}

#[derive(Default)]
struct Later {
    /// Each is used up at 0 or less.
    shares: [Alone<AtomicI64>; SHARES],
    /// The seed under which the shares do not fire.
    seed: Alone<AtomicU64>,
    /// The last number that has been given out or lent.
    given: AtomicU64,
    /// None fires from there up to this one.
    quiet_to: AtomicU64,
}

impl Matches {
    /// Counts a match. Gives its number if it may fire, or if the number `is_needed`.
    #[inline(always)]
    pub fn count(
        &self,
        share_id: ShareId,
        trigger: &Trigger,
        seed: u64,
        is_needed: bool,
    ) -> Option<u64> {
        match self.later.get() {
            Some(later) => {
                if !is_needed
                    && later.seed.0.load(Relaxed) == seed
                    && later.shares[share_id.0 % SHARES].0.fetch_sub(1, Relaxed) > 0
                {
                    return None;
                }
            }
            None => {
                if let n @ ..=FIRST = self.first.0.fetch_add(1, Relaxed) + 1 {
                    return Some(n);
                }
            }
        }
        self.count_and_lend(share_id, trigger, seed, is_needed)
    }

    #[cold]
    fn count_and_lend(
        &self,
        share_id: ShareId,
        trigger: &Trigger,
        seed: u64,
        is_needed: bool,
    ) -> Option<u64> {
        let _lending = lock(&LENDING);
        let later = self.later.get_or_init(|| {
            Box::new(Later {
                given: FIRST.into(),
                ..Later::default()
            })
        });
        let (mut given, mut quiet_to) = (later.given.load(Relaxed), later.quiet_to.load(Relaxed));
        let is_reseeded = later.seed.0.load(Relaxed) != seed;
        quiet_to = quiet_to.max(given);
        while !is_reseeded && quiet_to < given + HORIZON && !trigger.fires(seed, quiet_to + 1) {
            quiet_to += 1;
        }
        let is_exact = is_needed || is_reseeded || quiet_to == given;
        if is_exact {
            given -= later.shares.iter().map(take_back).sum::<u64>();
        }
        let n = given + 1;
        given = n;
        if is_reseeded {
            later.seed.0.store(seed, Relaxed);
            quiet_to = 0;
        } else if !is_needed {
            let share = &later.shares[share_id.0 % SHARES];
            let lent = quiet_to.saturating_sub(n) / 4;
            given = given + lent - share.0.swap(lent as i64, Relaxed).max(0) as u64;
        }
        later.given.store(given, Relaxed);
        later.quiet_to.store(quiet_to, Relaxed);
        is_exact.then_some(n)
    }

    pub fn total(&self) -> u64 {
        let here = match self.later.get() {
            None => self.first.0.load(Relaxed).min(FIRST),
            Some(later) => {
                let _lending = lock(&LENDING);
                let unused = |share: &Alone<AtomicI64>| share.0.load(Relaxed).max(0) as u64;
                later.given.load(Relaxed) - later.shares.iter().map(unused).sum::<u64>()
            }
        };
        here + self.elsewhere.load(Relaxed)
    }
}

fn take_back(share: &Alone<AtomicI64>) -> u64 {
    share.0.swap(0, Relaxed).max(0) as u64
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const CALLS: u64 = 300_000;

    fn triggers() -> [Trigger; 5] {
        [
            json!({"call": "@alloc", "skip": 200_007, "every": 9973}),
            json!({"call": "@alloc", "percent": 0.01}),
            json!({"call": "@alloc", "percent": 30}),
            json!({"call": "@alloc", "matches": [FIRST, FIRST + 1, 100_000, CALLS]}),
            json!({"call": "@alloc", "every": 1}),
        ]
        .map(|rule| Trigger::new(&serde_json::from_value(rule).unwrap()))
    }

    #[test]
    fn the_nth_call_gets_the_nth_number_whichever_thread_makes_it() {
        for trigger in triggers() {
            let matches = Matches::default();
            for n in 1..=CALLS {
                let (share_id, seed) = (ShareId((n * n / 1000 % 37) as usize), n / 130_011);
                let is_needed = n % 50_021 == 0;
                match matches.count(share_id, &trigger, seed, is_needed) {
                    Some(number) => assert_eq!(number, n),
                    None => assert!(!is_needed && !trigger.fires(seed, n), "{n}"),
                }
                assert_eq!(matches.total(), n);
            }
        }
    }

    #[test]
    fn threads_that_race_fire_each_number_once() {
        for trigger in triggers() {
            let matches = Matches::default();
            let work = || {
                let share_id = ShareId::next();
                let numbers =
                    (0..CALLS / 20).filter_map(|_| matches.count(share_id, &trigger, 1, false));
                Vec::from_iter(numbers.filter(|&n| trigger.fires(1, n)))
            };
            let mut fired = std::thread::scope(|scope| {
                let threads = Vec::from_iter((0..20).map(|_| scope.spawn(work)));
                Vec::from_iter(threads.into_iter().flat_map(|it| it.join().unwrap()))
            });
            fired.sort_unstable();
            let due = Vec::from_iter((1..=CALLS).filter(|&n| trigger.fires(1, n)));
            assert!(!due.is_empty() && fired == due);
            assert_eq!(matches.total(), CALLS);
        }
    }
}
