//! Whether a rule's nth match fires: a pure function of the seed, the rule and n.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::RuleSpec;
use crate::hash::stable_hash;

pub(super) struct Trigger {
    skip: u64,
    every: u64,
    /// A draw fires below this; `None` stands for 100 percent.
    threshold: Option<u64>,
    matches: Option<Vec<u64>>,
    salt: u64,
}

impl Trigger {
    pub fn new(spec: &RuleSpec) -> Self {
        // The made-up part of a name differs from one setting to the next; the pattern must not.
        let stem = spec.name.as_deref().and_then(|name| name.split('#').next());
        // Two rules that drew alike would fire together, and the later one would always lose.
        let effect = (spec.fault, spec.code, spec.millis, spec.bits, spec.bytes);
        Self {
            skip: spec.skip,
            every: spec.every.unwrap_or(1),
            threshold: spec
                .percent
                .map(|percent| (percent / 100.0 * u64::MAX as f64) as u64),
            matches: spec.matches.clone(),
            salt: stable_hash(&(stem, &spec.call, effect, spec.when)),
        }
    }

    /// The random number that belongs to the nth match.
    #[inline]
    pub fn draw(&self, seed: u64, n: u64) -> u64 {
        xxh3_64_with_seed(&n.to_le_bytes(), seed ^ self.salt)
    }

    #[inline(always)]
    pub fn fires(&self, seed: u64, n: u64) -> bool {
        n > self.skip
            && (self.every == 1 || (n - self.skip).is_multiple_of(self.every))
            && self
                .threshold
                .is_none_or(|threshold| self.draw(seed, n) < threshold)
            && self
                .matches
                .as_ref()
                .is_none_or(|matches| matches.binary_search(&n).is_ok())
    }
}
