//! Globs on kernel and thread names, with remembered verdicts so that no call compares strings.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;
use wildmatch::WildMatch;

/// A pattern in which `*` and `?` are wild, and everything else is literal.
pub(crate) struct Glob {
    id: u64,
    pattern: WildMatch,
}

impl Glob {
    pub fn new(pattern: &str) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT.fetch_add(1, Ordering::Relaxed),
            pattern: WildMatch::new(pattern),
        }
    }

    pub fn matches(&self, text: &str) -> bool {
        self.pattern.matches(text)
    }
}

/// A name in each of its spellings, of which a glob may match any.
pub struct Name {
    spellings: Vec<String>,
    verdicts: RefCell<FxHashMap<u64, bool>>,
}

impl Name {
    const MAX_VERDICTS: usize = 1024;

    /// Events show the first spelling.
    pub fn new(spellings: Vec<String>) -> Self {
        Self {
            spellings,
            verdicts: RefCell::default(),
        }
    }

    pub fn text(&self) -> &str {
        self.spellings.first().map_or("", String::as_str)
    }

    pub(crate) fn matches(&self, glob: &Glob) -> bool {
        let mut verdicts = self.verdicts.borrow_mut();
        if let Some(&verdict) = verdicts.get(&glob.id) {
            return verdict;
        }
        let verdict = self.spellings.iter().any(|spelling| glob.matches(spelling));
        if verdicts.len() == Self::MAX_VERDICTS {
            verdicts.clear();
        }
        verdicts.insert(glob.id, verdict);
        verdict
    }
}
