//! Learns from a clean run or a control run what varies by itself: words, whole lines, numbers and their order.

use std::time::UNIX_EPOCH;

use rustc_hash::FxHashMap;

use super::any_order::unpaired;
use super::line::{Kind, Line, Token};
use super::text::{Column, MAX_ENTRIES, Text, Varies};
use crate::content::Content;

/// How often one kind of learning is tried before the text is given up.
const ROUNDS: usize = 6;
const MAX_PATTERNS: usize = 64;
/// How many unpaired lines one round looks at.
const SAMPLE: usize = 200;

impl Text {
    /// `pids` are those of the run that made `other`.
    pub(super) fn learn(&mut self, other: &Content, pids: &[u32]) {
        if other.hash == self.reference.hash || self.hopeless {
            return;
        }
        // Most often only numbers differ, which one pass shows.
        let before = self.columns.clone();
        if !self.any_order && self.learn_in_order(other, pids) {
            if self.columns == before {
                return;
            }
        } else {
            let left = self.leftovers(other);
            if !left.missing.is_empty() || !left.added.is_empty() {
                drop(left);
                self.hopeless = !(0..ROUNDS).any(|_| self.learn_shapes(other));
            }
            self.any_order = self.any_order || !self.learn_in_order(other, pids);
        }
        if self.any_order && !self.hopeless {
            self.hopeless = !(0..ROUNDS).any(|_| self.learn_in_any_order(other, pids));
        }
        self.hopeless |= self.columns.len() >= MAX_ENTRIES || self.optional.len() >= MAX_ENTRIES;
        self.survey();
    }

    /// Returns whether both texts now have the same shapes, as often.
    fn learn_shapes(&mut self, other: &Content) -> bool {
        let left = unpaired(
            [&mut self.lines(&self.reference), &mut self.lines(other)],
            |line| line.shape,
        );
        let before = (self.patterns.clone(), self.spans.len());
        for line in left.missing.iter().take(SAMPLE) {
            let patterns = left
                .added
                .iter()
                .take(SAMPLE)
                .filter_map(|it| pattern(line, it));
            let best = patterns.max_by_key(|pattern| pattern.iter().flatten().count());
            if let Some(best) = best.filter(|_| self.patterns.len() < MAX_PATTERNS) {
                self.add_pattern(best);
            } else if self.spans.len() < MAX_PATTERNS {
                let spans = left
                    .added
                    .iter()
                    .take(SAMPLE)
                    .filter_map(|it| span(line, it));
                let best = spans.max_by_key(|(start, end)| start.len() + end.len());
                self.spans
                    .extend(best.filter(|it| !self.spans.contains(it)));
            }
        }
        if self.patterns != before.0 || self.spans.len() != before.1 {
            return false;
        }
        let odd = left.missing.iter().chain(&left.added);
        self.optional
            .extend(odd.map(|line| (line.shape, format!("{:.80}", line.text))));
        !left.overflowed
    }

    /// Joins it with one that differs only in which words vary, as parts of a name may by chance.
    fn add_pattern(&mut self, new: Vec<Option<u64>>) {
        let fits = |old: &&mut Vec<Option<u64>>| {
            let pairs = || old.iter().zip(&new);
            old.len() == new.len()
                && pairs().all(|(a, b)| a == b || a.is_none() || b.is_none())
                && pairs().filter(|(a, b)| a.is_some() && a == b).count() * 2 >= new.len()
        };
        let is_known = self.patterns.contains(&new);
        match self.patterns.iter_mut().find(fits) {
            Some(old) => old.iter_mut().zip(new).for_each(|(a, b)| *a = a.and(b)),
            None if is_known => {}
            None => self.patterns.push(new),
        }
    }

    /// Learns nothing, and returns false, if the lines are others, or come in another order.
    fn learn_in_order(&mut self, other: &Content, pids: &[u32]) -> bool {
        let mut columns = self.columns.clone();
        // For each column that differs, a sum that is 0 if its numbers have only changed places.
        let mut sums = FxHashMap::<_, (u64, bool)>::default();
        let (mut ours, mut theirs) = (self.open(&self.reference), self.open(other));
        loop {
            ours.skip_common(&mut theirs);
            let next = [&mut ours, &mut theirs].map(|lines| self.counted(lines).next());
            let (expected, got) = match next {
                [Some(expected), Some(got)] if got.shape == expected.shape => (expected, got),
                [None, None] => break,
                _ => return false,
            };
            for (index, (a, b)) in expected.tokens.iter().zip(&got.tokens).enumerate() {
                if a.hash == b.hash || columns.len() >= MAX_ENTRIES {
                    continue;
                }
                let column = columns.entry((expected.shape, index)).or_default();
                let (sum, disagrees) = sums.entry((expected.shape, index)).or_default();
                *sum = sum.wrapping_add(a.hash).wrapping_sub(b.hash);
                match (a.value(), b.value()) {
                    (Some(x), Some(y)) if a.agrees(b, self.tolerance.rtol, 0.0) => {
                        column.jitter = column.jitter.max((x - y).abs());
                    }
                    _ => {
                        *disagrees = true;
                        column.vary(expected.number, b.value(), pids);
                    }
                }
            }
        }
        let in_order = !sums.values().any(|&(sum, disagrees)| sum == 0 && disagrees);
        if in_order {
            self.columns = columns;
        }
        in_order
    }

    /// Returns whether every line has found a partner.
    fn learn_in_any_order(&mut self, other: &Content, pids: &[u32]) -> bool {
        let left = self.leftovers(other);
        for expected in left.missing.iter().take(SAMPLE) {
            let Some(got) = self.nearest(expected, &left.added) else {
                continue;
            };
            for index in Vec::from_iter(self.disagreements(expected, got)) {
                let column = self.columns.entry((expected.shape, index)).or_default();
                column.vary(expected.number, got.tokens[index].value(), pids);
            }
        }
        left.missing.is_empty() && !left.overflowed
    }
}

impl Column {
    /// One line may hold something else than the others of its shape. Two speak for all.
    fn vary(&mut self, line: u64, value: Option<f64>, pids: &[u32]) {
        self.varies = match self.varies {
            Varies::Nowhere => Varies::InLine(line),
            Varies::InLine(same) if same == line => Varies::InLine(line),
            _ => Varies::Everywhere,
        };
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        self.is_noise |= value.is_some_and(|value| {
            let is_now = |per_second: &f64| (value / per_second - now).abs() < 86_400.0;
            pids.iter().any(|&pid| f64::from(pid) == value)
                || [1.0, 1e3, 1e6, 1e9].iter().any(is_now)
        });
    }
}

/// What two lines have in common, if they are one line with a few other words.
fn pattern(a: &Line, b: &Line) -> Option<Vec<Option<u64>>> {
    let pairs = a.tokens.iter().zip(&b.tokens);
    let common =
        pairs.map(|(a, b)| (a.shape == b.shape && a.kind != Kind::Wild).then_some(a.shape));
    let common: Vec<_> = common.collect();
    let fixed = common.iter().flatten().count();
    (a.tokens.len() == b.tokens.len() && fixed * 2 >= common.len()).then_some(common)
}

/// How two lines both start and end, if only a stretch in between differs, as `59s` and `1m 3s` do.
fn span(a: &Line, b: &Line) -> Option<(Vec<u64>, Vec<u64>)> {
    let same = |(a, b): (&Token, &Token)| (a.shape == b.shape).then_some(a.shape);
    let start = Vec::from_iter(a.tokens.iter().zip(&b.tokens).map_while(same));
    let shorter = a.tokens.len().min(b.tokens.len());
    let ends = a.tokens.iter().rev().zip(b.tokens.iter().rev());
    let room = shorter.checked_sub(start.len() + 1)?;
    let end = Vec::from_iter(ends.map_while(same).take(room));
    ((start.len() + end.len()) * 2 >= shorter).then_some((start, end))
}
