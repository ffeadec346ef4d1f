//! From what a user writes to the entry points that it means.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::{Api, FnId, FnSet, Library, entries};

const LISTS: [(Api, &str); 2] = [
    (Api::Driver, include_str!("data/driver_calls.txt")),
    (Api::Runtime, include_str!("data/runtime_calls.txt")),
];

/// CUPTI's name for a function, taken apart: `cudaStreamGetCaptureInfo_v2_ptsz_v11030`.
#[derive(Clone, Copy)]
pub(super) struct Spelling {
    /// All of it.
    pub full: &'static str,
    /// Without the release that brought it: `cudaStreamGetCaptureInfo_v2_ptsz`.
    pub name: &'static str,
    /// Without the per-thread suffix too: `cudaStreamGetCaptureInfo_v2`.
    pub plain: &'static str,
    /// Without any suffix: `cudaStreamGetCaptureInfo`.
    pub stem: &'static str,
}

impl Spelling {
    pub fn new(full: &'static str) -> Spelling {
        let name = without_version(full, 4..=5);
        let plain = name.trim_end_matches("_ptsz").trim_end_matches("_ptds");
        // cuBLAS has forms with 64-bit counts.
        let stem = without_version(plain.strip_suffix("_64").unwrap_or(plain), 1..=1);
        Spelling {
            full,
            name,
            plain,
            stem,
        }
    }

    /// `_v11030`, or nothing.
    pub fn release(&self) -> &'static str {
        &self.full[self.name.len()..]
    }

    /// The stem that all forms of one function share. CUDA 13 launches through a renamed one.
    fn family(&self) -> &'static str {
        match self.stem {
            "__cudaLaunchKernel" => "cudaLaunchKernel",
            stem => stem,
        }
    }
}

fn without_version(name: &str, digits: std::ops::RangeInclusive<usize>) -> &str {
    match name.rsplit_once("_v") {
        Some((head, tail)) if digits.contains(&tail.len()) && tail.parse::<u32>().is_ok() => head,
        _ => name,
    }
}

/// Each known id of CUDA with its current spelling and its former ones.
pub(super) fn spellings() -> impl Iterator<Item = (FnId, Spelling, impl Iterator<Item = Spelling>)>
{
    LISTS.into_iter().flat_map(|(api, list)| {
        entries(list).map(move |(cbid, name, former)| {
            let id = FnId::of(api, cbid).expect("the API's span holds every listed id");
            (id, Spelling::new(name), former.map(Spelling::new))
        })
    })
}

/// Every way to write a name, with the ids that it stands for.
static BY_NAME: LazyLock<HashMap<&str, Vec<FnId>>> = LazyLock::new(|| {
    let mut map = HashMap::<_, Vec<FnId>>::with_capacity(2 * FnId::COUNT);
    let mut add = |id, s: Spelling| {
        for key in [s.full, s.name, s.plain, s.stem, s.family()].chunk_by(|a, b| a == b) {
            let ids = map.entry(key[0]).or_default();
            if ids.last() != Some(&id) {
                ids.push(id);
            }
        }
    };
    for (id, current, former) in spellings() {
        former
            .chain([current])
            .for_each(|spelling| add(id, spelling));
    }
    for &(id, name, _) in Library::all().flat_map(|library| &library.table().calls) {
        add(id, Spelling::new(name));
    }
    map
});

/// `id`, and the later entry points that took its place.
fn with_successors(id: FnId) -> impl Iterator<Item = FnId> {
    let function = id.info();
    let family = BY_NAME.get(Spelling::new(function.name).family());
    let forms = family.into_iter().flatten().copied();
    forms.filter(move |&other| other >= id && other.info().per_thread == function.per_thread)
}

/// The functions that `name` covers: none if it is unknown.
pub fn named(name: &str) -> FnSet {
    let ids = BY_NAME.get(name).into_iter().flatten();
    ids.flat_map(|&id| with_successors(id)).collect()
}

/// The functions that a CUPTI callback id covers: none if it is unknown.
pub fn by_id(api: Api, cbid: u32) -> FnSet {
    let id = FnId::of(api, cbid);
    id.into_iter().flat_map(with_successors).collect()
}
