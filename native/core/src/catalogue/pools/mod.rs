//! The memory pools of `data/pools.txt`. To rules, each pool is one function of [`Library::POOLS`].

mod line;

use std::sync::LazyLock;

use cufaultinj_stack::{Frame, Image, find_image};
use wildmatch::WildMatch;

pub use self::line::{Failure, Helper, Line, Role, Step, Value};
use super::{FnId, Library};

pub(super) const TEXT: &str = include_str!("../data/pools.txt");

/// The functions of one pool in one kind of build.
pub struct PoolRow {
    pub pool: FnId,
    module: WildMatch,
    /// A module has the pool only if it exports this function.
    pub marker: Option<&'static str>,
    pub lines: Vec<Line>,
}

#[derive(Default)]
struct Pools {
    rows: Vec<PoolRow>,
    caches: Vec<WildMatch>,
    workspaces: Vec<WildMatch>,
}

static POOLS: LazyLock<Pools> = LazyLock::new(|| {
    let (mut pools, mut pool, mut is_host) = (Pools::default(), None, false);
    for text in TEXT.lines() {
        let (key, rest) = text.trim_start().split_once(' ').unwrap_or_default();
        let mut words = rest.split(' ');
        match (key, pools.rows.last_mut()) {
            ("call", _) => pool = words.next().map(id),
            ("cache", _) => pools.caches.push(WildMatch::new(rest)),
            ("workspace", _) => pools.workspaces.push(WildMatch::new(rest)),
            ("in", _) => {
                is_host = words.clone().any(|word| word == "host");
                pools.rows.push(PoolRow {
                    pool: pool.expect("a row stands under a pool"),
                    module: WildMatch::new(words.next().unwrap_or_default()),
                    marker: words.find_map(|word| word.strip_prefix("with=")),
                    lines: Vec::new(),
                });
            }
            (_, Some(row)) if text.starts_with(' ') => {
                row.lines.push(Line::read(row.pool, is_host, key, rest));
            }
            _ => {}
        }
    }
    pools
});

/// Every pool, in the order of the table.
pub fn all() -> impl Iterator<Item = FnId> {
    Library::POOLS.table().calls.iter().map(|call| call.0)
}

/// The pool with this name, which must be in the table.
pub fn id(name: &str) -> FnId {
    let mut calls = Library::POOLS.table().calls.iter();
    let found = calls.find(|call| call.1 == name);
    found.expect("the table has this pool").0
}

/// A bit that stands for this pool in a set of pools.
pub fn bit(pool: FnId) -> u64 {
    1 << (pool.index() - Library::POOLS.table().calls[0].0.index())
}

/// The pools whose bits are set.
pub fn with_bits(bits: u64) -> impl Iterator<Item = FnId> {
    all().filter(move |&pool| bits & bit(pool) != 0)
}

/// The rows for a module with this path or soname.
pub fn rows_of(image: &Image) -> Vec<&'static PoolRow> {
    let path = image.path().map(|path| path.to_string_lossy().into_owned());
    let names = [path, image.soname().map(|soname| format!("/{soname}"))];
    let fits = |row: &&PoolRow| names.iter().flatten().any(|name| row.module.matches(name));
    POOLS.rows.iter().filter(fits).collect()
}

/// Whether this process has loaded a module that may have a pool.
pub fn is_any_loaded() -> bool {
    find_image(|image| rows_of(image).pop()).is_some()
}

/// Which of the modules that keep the driver's objects for later use is in this stack, if any is.
pub fn cache_in(stack: &[Frame]) -> Option<usize> {
    let is_in_stack = |cache: &WildMatch| stack.iter().any(|frame| cache.matches(&frame.module));
    POOLS.caches.iter().position(is_in_stack)
}

/// Whether this stack, with its names, allocates a workspace that a framework keeps.
pub fn is_workspace(stack: &[Frame]) -> bool {
    let mut names = stack.iter().filter_map(|frame| frame.function.as_deref());
    names.any(|name| POOLS.workspaces.iter().any(|glob| glob.matches(name)))
}

/// Why a pool cannot be failed, for the start of a message.
pub fn out_of_reach(pool: &str) -> String {
    format!(
        "{pool} is loaded and out of reach: its library is stripped of the symbols that cufaultinj \
         needs, or is a release that cufaultinj does not know"
    )
}

#[test]
fn each_row_can_allocate_and_free() {
    for row in &POOLS.rows {
        let has = |role| row.lines.iter().any(|line| line.role == role);
        assert!(has(Role::Allocate) || has(Role::Begin), "{:?}", row.pool);
        assert!(has(Role::Free), "{:?}", row.pool);
        let throws = row.lines.iter().any(|line| line.failure == Failure::Throw);
        assert_eq!(throws, has(Role::Uses(Helper::Error)), "{:?}", row.pool);
    }
    assert_eq!(with_bits(u64::MAX).count(), all().count());
}
