//! For each function, the positions of its rules, in order.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::reach::Reach;
use crate::catalogue::FnId;

#[derive(Default)]
pub(super) struct Index {
    /// Each distinct reach, with the position of its first rule, in that order.
    pub reaches: Vec<(Arc<Reach>, u16)>,
    pub positions: Vec<u16>,
}

impl Index {
    /// Indexes rules by their reach and position. Also gives each function's part of `positions`;
    /// functions that have the same rules share one.
    pub fn new<'a>(rules: impl Iterator<Item = (&'a Arc<Reach>, u16)>) -> (Self, Vec<Range<u32>>) {
        let (mut reaches, mut numbers) = (Vec::new(), FxHashMap::default());
        let mut number = |reach: &Arc<Reach>, position| {
            *numbers.entry(Arc::as_ptr(reach)).or_insert_with(|| {
                reaches.push((Arc::clone(reach), position));
                reaches.len() - 1
            })
        };
        let rules: Vec<_> = rules.map(|(reach, at)| (number(reach, at), at)).collect();
        let leaders = leaders(reaches.iter().map(|(reach, _)| &**reach));
        let led = |(reach, _): &(Arc<Reach>, u16)| -> Vec<usize> {
            let functions = reach.calls.iter().map(FnId::index);
            functions
                .filter(|&function| leaders[function] == function)
                .collect()
        };
        let led: Vec<_> = reaches.iter().map(led).collect();

        let mut lists = vec![Vec::new(); FnId::COUNT];
        for (reach, position) in rules {
            led[reach]
                .iter()
                .for_each(|&leader| lists[leader].push(position));
        }
        let mut positions = Vec::new();
        let append = |list: &Vec<u16>| {
            let start = positions.len() as u32;
            positions.extend(list);
            start..positions.len() as u32
        };
        let parts: Vec<_> = lists.iter().map(append).collect();
        let parts = leaders
            .iter()
            .map(|&leader| parts[leader].clone())
            .collect();
        (Self { reaches, positions }, parts)
    }
}

/// For each function, the first that is in exactly the same reaches.
fn leaders<'a>(reaches: impl Iterator<Item = &'a Reach>) -> Vec<usize> {
    // Each reach splits every class of functions into those inside it and the rest.
    let (mut classes, mut count) = (vec![0; FnId::COUNT], 0);
    let mut inside = FxHashMap::default();
    for reach in reaches {
        inside.clear();
        for function in reach.calls.iter().map(FnId::index) {
            classes[function] = *inside.entry(classes[function]).or_insert_with(|| {
                count += 1;
                count
            });
        }
    }
    let mut first = vec![None; count + 1];
    let leader = |(function, class): (usize, usize)| *first[class].get_or_insert(function);
    classes.into_iter().enumerate().map(leader).collect()
}
