//! Dense ids for the functions of all APIs, and sets of them.

use std::fmt;
use std::ops::{BitOrAssign, SubAssign};

use super::{Function, library, table};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Api {
    Driver,
    Runtime,
    /// Any of the libraries. Their ids are ours, and differ between releases.
    Library,
}

impl Api {
    /// The API's first dense id, and how many it has.
    #[inline]
    const fn span(self) -> (u16, u16) {
        match self {
            Api::Driver => (0, 960),
            Api::Runtime => (960, 624),
            Api::Library => (1584, library::FUNCTIONS as u16),
        }
    }
}

/// An index that a callback id turns into without a table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FnId(u16);

impl FnId {
    pub const COUNT: usize = (Api::Library.span().0 + Api::Library.span().1) as usize;

    #[inline]
    pub const fn of(api: Api, cbid: u32) -> Option<FnId> {
        let (first, count) = api.span();
        if cbid < count as u32 {
            Some(FnId(first + cbid as u16))
        } else {
            None
        }
    }

    /// Panics unless `index` is below [`Self::COUNT`].
    pub const fn from_index(index: usize) -> FnId {
        assert!(index < Self::COUNT);
        FnId(index as u16)
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub const fn api(self) -> Api {
        if self.0 < Api::Runtime.span().0 {
            Api::Driver
        } else if self.0 < Api::Library.span().0 {
            Api::Runtime
        } else {
            Api::Library
        }
    }

    #[inline]
    pub const fn cbid(self) -> u32 {
        (self.0 - self.api().span().0) as u32
    }

    #[inline]
    pub fn info(self) -> &'static Function {
        &table::FUNCTIONS[self.index()]
    }
}

impl fmt::Debug for FnId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}#{}", self.info().name, self.cbid())
    }
}

/// A set of functions, one bit each.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct FnSet([u64; FnId::COUNT.div_ceil(64)]);

impl Default for FnSet {
    fn default() -> Self {
        Self([0; FnId::COUNT.div_ceil(64)])
    }
}

impl FnSet {
    pub fn insert(&mut self, id: FnId) {
        self.0[id.index() / 64] |= 1 << (id.index() % 64);
    }

    pub fn remove(&mut self, id: FnId) {
        self.0[id.index() / 64] &= !(1 << (id.index() % 64));
    }

    #[inline]
    pub fn contains(&self, id: FnId) -> bool {
        self.0[id.index() / 64] & (1 << (id.index() % 64)) != 0
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The members in order, at a cost that follows their number.
    pub fn iter(&self) -> impl Iterator<Item = FnId> + Clone + '_ {
        self.0.iter().enumerate().flat_map(|(at, &word)| {
            let mut rest = word;
            std::iter::from_fn(move || {
                let bit = rest.trailing_zeros() as usize;
                rest &= rest.checked_sub(1)?;
                Some(FnId::from_index(at * 64 + bit))
            })
        })
    }
}

impl Extend<FnId> for FnSet {
    fn extend<I: IntoIterator<Item = FnId>>(&mut self, ids: I) {
        ids.into_iter().for_each(|id| self.insert(id));
    }
}

impl FromIterator<FnId> for FnSet {
    fn from_iter<I: IntoIterator<Item = FnId>>(ids: I) -> FnSet {
        let mut set = FnSet::default();
        set.extend(ids);
        set
    }
}

impl BitOrAssign<&FnSet> for FnSet {
    fn bitor_assign(&mut self, other: &FnSet) {
        self.0.iter_mut().zip(other.0).for_each(|(a, b)| *a |= b);
    }
}

impl SubAssign<&FnSet> for FnSet {
    fn sub_assign(&mut self, other: &FnSet) {
        self.0.iter_mut().zip(other.0).for_each(|(a, b)| *a &= !b);
    }
}

impl fmt::Debug for FnSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
