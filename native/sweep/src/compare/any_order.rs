//! Compares lines that may come in any order, in memory that grows only with their differences.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::Likeness;
use super::line::{Line, chain};
use super::text::Text;
use crate::content::Content;

const BUCKETS: usize = 1 << 14;
/// The most bytes of lines that are held at once.
pub(super) const MAX_WEIGHT: usize = 32 << 20;
/// How far from its place in sorted order a line's partner is looked for.
const REACH: usize = 256;

/// The lines of the reference and of another text that have no partner.
#[derive(Default)]
pub(super) struct Leftovers {
    pub missing: Vec<Line>,
    pub added: Vec<Line>,
    /// There are more than could be held.
    pub overflowed: bool,
}

/// Pairs off the lines of two texts that have the same key.
pub(super) fn unpaired(
    mut sides: [&mut dyn Iterator<Item = Line>; 2],
    key: impl Fn(&Line) -> u64,
) -> Leftovers {
    let mut waiting = FxHashMap::<u64, (usize, Vec<Line>)>::default();
    let (mut weight, mut more) = (0, true);
    while more && weight < MAX_WEIGHT {
        more = false;
        for (side, lines) in sides.iter_mut().enumerate() {
            let Some(line) = lines.next() else { continue };
            more = true;
            let key = key(&line);
            let (owner, held) = waiting.entry(key).or_insert((side, Vec::new()));
            if *owner == side {
                weight += line.weight();
                held.push(line);
            } else {
                weight -= held.pop().map_or(0, |partner| partner.weight());
                if held.is_empty() {
                    waiting.remove(&key);
                }
            }
        }
    }
    let mut left = [Vec::new(), Vec::new()];
    (waiting.into_values()).for_each(|(side, lines)| left[side].extend(lines));
    left.iter_mut()
        .for_each(|lines| lines.sort_by_key(|line| line.number));
    let [missing, added] = left;
    Leftovers {
        missing,
        added,
        overflowed: more,
    }
}

impl Text {
    fn compared<'a>(&'a self, line: &'a Line) -> impl Iterator<Item = &'a super::line::Token> {
        let counts =
            |&(index, _): &(usize, _)| self.columns.is_empty() || !self.varies(line, index);
        line.tokens
            .iter()
            .enumerate()
            .filter(counts)
            .map(|(_, token)| token)
    }

    pub(super) fn leftovers(&self, other: &Content) -> Leftovers {
        let key = |line: &Line| {
            let hashes = self.compared(line).map(|token| token.hash);
            chain(hashes.chain([line.shape]))
        };
        // Equal lines cancel out, so only the buckets with a difference need a second look.
        let mut sums = vec![0u64; BUCKETS];
        for (content, sign) in [(&self.reference, 1), (other, u64::MAX)] {
            for key in self.lines(content).map(|line| key(&line)) {
                let sum = &mut sums[key as usize % BUCKETS];
                *sum = sum.wrapping_add(key.wrapping_mul(sign));
            }
        }
        if sums.iter().all(|&sum| sum == 0) {
            return Leftovers::default();
        }
        let in_doubt = |line: &Line| sums[key(line) as usize % BUCKETS] != 0;
        let doubtful = |content| self.lines(content).filter(in_doubt);
        let mut left = unpaired([&mut doubtful(&self.reference), &mut doubtful(other)], key);

        // What is left may still agree within the tolerance.
        for lines in [&mut left.missing, &mut left.added] {
            lines.sort_by(|a, b| {
                let values = |line| self.compared(line).filter_map(|token| token.value());
                let by_value = || {
                    values(a)
                        .partial_cmp(values(b))
                        .expect("numbers are finite")
                };
                a.shape.cmp(&b.shape).then_with(by_value)
            });
        }
        let mut candidates = FxHashMap::<u64, VecDeque<Line>>::default();
        for line in left.added.drain(..) {
            candidates.entry(line.shape).or_default().push_back(line);
        }
        left.missing.retain(|expected| {
            let alike = candidates.entry(expected.shape).or_default();
            let agrees = |got: &Line| self.disagreements(expected, got).next().is_none();
            let partner = alike.iter().take(REACH).position(agrees);
            partner.and_then(|at| alike.remove(at)).is_none()
        });
        left.added.extend(candidates.into_values().flatten());
        left.missing.sort_by_key(|line| line.number);
        left.added.sort_by_key(|line| line.number);
        left
    }

    /// The added line that is most like `expected`.
    pub(super) fn nearest<'a>(&self, expected: &Line, added: &'a [Line]) -> Option<&'a Line> {
        let alike = added.iter().filter(|got| got.shape == expected.shape);
        alike.min_by_key(|got| self.disagreements(expected, got).count())
    }

    pub(super) fn compare_in_any_order(&self, content: &Content) -> Likeness {
        let left = self.leftovers(content);
        match left.missing.first() {
            _ if left.overflowed
                && self.lines(&self.reference).count() <= self.lines(content).count() =>
            {
                Likeness::Unknown("has too many lines that differ in order and in numbers".into())
            }
            Some(expected) => self.difference(Some(expected), self.nearest(expected, &left.added)),
            None => self.with_added(left.added),
        }
    }
}
