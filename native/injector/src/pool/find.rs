//! Finds the functions of the table's rows in a loaded module.

use cufaultinj_core::catalogue::FnId;
use cufaultinj_core::catalogue::pools::{self, Helper, Line, PoolRow, Role};
use cufaultinj_hook::{self as hook, Found};
use cufaultinj_stack::{Image, Listing};

use super::runtimes;
use crate::observe;

/// A line of the table, for one loaded copy of its pool. A hook's tag is the address of one.
pub struct Bound {
    pub line: &'static Line,
    /// The addresses of the row's functions that are called and not hooked, by [`Helper`].
    helpers: [usize; 4],
}

impl Bound {
    #[inline]
    pub fn helper(&self, helper: Helper) -> usize {
        self.helpers[helper as usize]
    }

    #[inline]
    pub fn of(tag: usize) -> &'static Bound {
        // SAFETY: every tag comes from `bind`, which has leaked what it points to.
        unsafe { &*(tag as *const Bound) }
    }
}

/// The address and size of each function that one line matches.
type Matches = Vec<(usize, usize)>;

/// Gives one batch for each pool of this module that is within reach.
pub fn in_module(image: &Image) -> Vec<Vec<Found>> {
    runtimes::note(image);
    let mut rows = pools::rows_of(image);
    rows.retain(|row| (row.marker).is_none_or(|name| image.export(name).is_some()));
    if rows.is_empty() {
        return Vec::new();
    }
    let empty = |row: &&PoolRow| vec![Matches::new(); row.lines.len()];
    let mut matches = Vec::from_iter(rows.iter().map(empty));
    image.each_function(Listing::InFile, |name, address, size| {
        for (row, matches) in rows.iter().zip(&mut matches) {
            for (line, found) in row.lines.iter().zip(matches) {
                // One function may have several names.
                if line.has_symbol(name) && !found.iter().any(|it| it.0 == address) {
                    found.push((address, size));
                }
            }
        }
    });
    let rows = Vec::from_iter(rows.into_iter().zip(matches));
    let first_complete = |rows: &[(&'static PoolRow, Vec<Matches>)]| {
        let mut why = String::new();
        for (row, matches) in rows {
            match bind(row, matches) {
                Ok(batch) => {
                    log::debug!(
                        "{} has {} functions to hook",
                        row.pool.info().name,
                        batch.len()
                    );
                    return Some(batch);
                }
                Err(missing) => why = format!("no function matches {missing}"),
            }
        }
        give_up(rows[0].0.pool, &why);
        None
    };
    let by_pool = rows.chunk_by(|a, b| a.0.pool == b.0.pool);
    by_pool.filter_map(first_complete).collect()
}

/// Gives the functions to hook, or the name of one that is missing.
fn bind(row: &'static PoolRow, matches: &[Matches]) -> Result<Vec<Found>, String> {
    let mut helpers = [0; 4];
    for (line, found) in row.lines.iter().zip(matches) {
        let &(address, _) = found.first().ok_or_else(|| line.glob())?;
        if let Role::Uses(helper) = line.role {
            helpers[helper as usize] = address;
        }
    }
    let mut batch = Vec::new();
    for (line, found) in row.lines.iter().zip(matches) {
        if !matches!(line.role, Role::Uses(_)) {
            let tag = Box::into_raw(Box::new(Bound { line, helpers })) as usize;
            batch.extend(found.iter().map(|&(address, size)| Found {
                name: "one of its functions",
                tag,
                address,
                size,
            }));
        }
    }
    Ok(batch)
}

pub fn refused(tag: usize, error: &hook::Error) {
    give_up(Bound::of(tag).line.pool, &error.to_string());
}

fn give_up(pool: FnId, why: &str) {
    log::warn!("{} ({why})", pools::out_of_reach(pool.info().name));
    observe::note_out_of_reach(pool);
}
