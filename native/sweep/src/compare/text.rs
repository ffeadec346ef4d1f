//! What clean runs have shown of one text, and whether another run's agrees.

use std::cell::Cell;
use std::io;

use rustc_hash::FxHashMap;

use super::line::{Kind, Line, Lines, Token};
use super::{Difference, Likeness, Setting, Substance, Tolerance, ignore::ignoring};
use crate::content::Content;

/// The most shapes and columns that are remembered, whatever the size of the text.
pub(super) const MAX_ENTRIES: usize = 100_000;
/// The most added lines that are looked at one by one.
const MAX_ADDED: usize = 10_000;

/// The numbers at one position in the lines of one shape.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Column {
    pub varies: Varies,
    /// It holds process ids or the time of day.
    pub is_noise: bool,
    /// The most by which clean runs differ while they agree.
    pub jitter: f64,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Varies {
    #[default]
    Nowhere,
    InLine(u64),
    Everywhere,
}

pub(super) struct Text {
    pub reference: Content,
    pub tolerance: Tolerance,
    /// A value is all data: a line that a run adds to it is no warning.
    pub is_value: bool,
    pub any_order: bool,
    /// Lines with words that vary: each token's shape, or none where any will do.
    pub patterns: Vec<Vec<Option<u64>>>,
    /// Lines with a stretch that varies in length: the shapes before it, and from the end back.
    pub spans: Vec<(Vec<u64>, Vec<u64>)>,
    /// The shapes of lines that come more or less often, each with an example.
    pub optional: FxHashMap<u64, String>,
    pub columns: FxHashMap<(u64, usize), Column>,
    /// Clean runs differ in more ways than can be remembered.
    pub hopeless: bool,
    pub substance: Substance,
    /// An example of each of the first kinds of lines that have noise.
    pub noise: Vec<String>,
    pub failure: Cell<Option<io::Error>>,
}

impl Text {
    pub fn new(reference: Content, tolerance: Tolerance, is_value: bool, any_order: bool) -> Text {
        let mut text = Text {
            reference,
            tolerance,
            is_value,
            any_order,
            patterns: Vec::new(),
            spans: Vec::new(),
            optional: FxHashMap::default(),
            columns: FxHashMap::default(),
            hopeless: false,
            substance: Substance::default(),
            noise: Vec::new(),
            failure: Cell::new(None),
        };
        text.survey();
        text
    }

    pub fn lines(&self, content: &Content) -> impl Iterator<Item = Line> {
        self.counted(self.open(content))
    }

    pub fn open(&self, content: &Content) -> Lines<'_> {
        Lines::new(content.open(), &self.tolerance, &self.failure)
    }

    /// Applies what has been learnt of words and lines that vary.
    pub fn counted(&self, lines: impl Iterator<Item = Line>) -> impl Iterator<Item = Line> {
        let lines = lines.map(|mut line| {
            // A value is not rounded for print, so its last digit counts like any other.
            for token in line.tokens.iter_mut().filter(|_| self.is_value) {
                if let Kind::Number { unit, .. } = &mut token.kind {
                    *unit = unit.min(f64::MIN_POSITIVE);
                }
            }
            self.with_wild_words(line)
        });
        lines.filter(|line| !self.optional.contains_key(&line.shape))
    }

    fn with_wild_words(&self, mut line: Line) -> Line {
        let shapes = || line.tokens.iter().map(|token| &token.shape);
        let encloses = |(start, end): &&(Vec<u64>, Vec<u64>)| {
            start.len() + end.len() < line.tokens.len()
                && shapes().take(start.len()).eq(start)
                && shapes().rev().take(end.len()).eq(end)
        };
        if let Some((start, end)) = self.spans.iter().find(encloses) {
            let (wild, end) = (
                line.tokens[start.len()].wild(),
                line.tokens.len() - end.len(),
            );
            line.tokens.splice(start.len()..end, [wild]);
            line = Line::new(line.number, line.text, line.tokens);
        }
        let fits = |pattern: &&Vec<Option<u64>>| {
            let mut pairs = pattern.iter().zip(&line.tokens);
            pattern.len() == line.tokens.len()
                && pairs.all(|(shape, token)| shape.is_none_or(|shape| shape == token.shape))
        };
        let Some(pattern) = self.patterns.iter().find(fits) else {
            return line;
        };
        let wild = line
            .tokens
            .iter_mut()
            .zip(pattern)
            .filter(|(_, shape)| shape.is_none());
        wild.for_each(|(token, _)| *token = token.wild());
        Line::new(line.number, line.text, line.tokens)
    }

    pub fn column(&self, line: &Line, index: usize) -> Column {
        self.columns
            .get(&(line.shape, index))
            .copied()
            .unwrap_or_default()
    }

    /// Whether the token at `index` of a line of the reference is left out.
    pub fn varies(&self, line: &Line, index: usize) -> bool {
        match self.column(line, index).varies {
            Varies::Nowhere => false,
            Varies::InLine(number) => self.any_order || number == line.number,
            Varies::Everywhere => true,
        }
    }

    /// The positions at which two lines of one shape disagree.
    pub fn disagreements(&self, expected: &Line, got: &Line) -> impl Iterator<Item = usize> {
        let pairs = expected.tokens.iter().zip(&got.tokens).enumerate();
        let disagree = move |&(index, (a, b)): &(usize, (&Token, &Token))| {
            a.hash != b.hash && !self.varies(expected, index) && {
                // A few runs do not show the widest that chance can go.
                let slack = 8.0 * self.column(expected, index).jitter;
                !a.agrees(b, self.tolerance.rtol, slack)
            }
        };
        pairs.filter(disagree).map(|(index, _)| index)
    }

    /// Finds out how much there is to compare, and what is left out.
    pub fn survey(&mut self) {
        let (mut substance, mut noise) = (Substance::default(), FxHashMap::default());
        // Beside a number that varies, a whole one may only count the lines. For each such column:
        // its latest value, and by how much that has grown.
        let mut counters = FxHashMap::<_, (f64, Option<f64>)>::default();
        for line in self.lines(&self.reference) {
            let is_noise = |at: usize| line.tokens[at].kind == Kind::Wild || self.varies(&line, at);
            let numbers = line.tokens.iter().enumerate();
            let numbers = numbers.filter_map(|(at, token)| Some((at, token.value()?)));
            let numbers = numbers.filter(|it| !self.column(&line, it.0).is_noise);
            let varying = numbers.clone().filter(|it| is_noise(it.0)).count();
            substance.varying += varying as u64;
            for (at, value) in numbers.filter(|it| !is_noise(it.0)) {
                let before = counters.get(&(line.shape, at)).copied();
                let step = before.map(|(last, _)| value - last);
                let is_round = step.is_none_or(|it| it.abs() <= 1.0 || it % 5.0 == 0.0);
                let is_regular = is_round && before.is_none_or(|it| it.1.is_none() || it.1 == step);
                if varying == 0 || value.fract() != 0.0 || !is_regular {
                    substance.numbers += 1;
                } else if counters.len() < MAX_ENTRIES {
                    counters.insert((line.shape, at), (value, step));
                }
            }
            if !(0..line.tokens.len()).any(is_noise) {
                substance.lines += 1;
            } else if noise.len() < MAX_ENTRIES {
                noise
                    .entry(line.shape)
                    .or_insert_with(|| (line.number, line.masked(is_noise)));
            }
        }
        // In a line that comes only once, a counter would be at its start.
        let single = counters
            .values()
            .filter(|it| it.1.is_none() && it.0.abs() > 1.0);
        substance.numbers += single.count() as u64;
        let optional = self
            .optional
            .values()
            .map(|it| (u64::MAX, format!("{it} (the whole line)")));
        let mut noise = Vec::from_iter(noise.into_values().chain(optional));
        noise.sort();
        (self.substance, self.noise) = (substance, noise.into_iter().map(|it| it.1).collect());
    }

    /// The settings that leave out every line in which a run differs, if those are few.
    pub fn settings_for(&self, got: &Content) -> Vec<Setting> {
        let left = self.leftovers(got);
        let lines = left.missing.iter().chain(&left.added);
        super::distinct(lines.take(MAX_ADDED).map(|line| ignoring(&line.text)))
    }

    /// What to make of a run that has every line of the result, and these besides.
    pub fn with_added(&self, added: Vec<Line>) -> Likeness {
        match added.first() {
            None => Likeness::Same,
            Some(line) if self.is_value => self.difference(None, Some(line)),
            _ if added.len() > MAX_ADDED => Likeness::Unknown("has very many more lines".into()),
            _ => Likeness::Added(added.into_iter().map(|line| line.text).collect()),
        }
    }

    pub fn compare(&self, got: &Content) -> Likeness {
        if self.hopeless {
            return Likeness::Unknown("differs too much between runs without faults".into());
        }
        let is_cut = self.reference.is_cut();
        let likeness = match () {
            _ if got.hash == self.reference.hash => return Likeness::Same,
            _ if self.any_order => self.compare_in_any_order(got),
            _ => self.compare_in_order(got),
        };
        // Where the two are cut, lines are lost or broken.
        let at_the_cut = |difference: &Difference| {
            let last = || self.lines(&self.reference).last().map(|line| line.number);
            got.is_cut()
                && (self.any_order || difference.got.is_none() || difference.line >= last())
        };
        match likeness {
            Likeness::Other(difference) if !(is_cut && at_the_cut(&difference)) => {
                Likeness::Other(difference)
            }
            _ if is_cut || got.is_cut() => Likeness::Unknown(super::TOO_LONG.into()),
            other => other,
        }
    }

    fn compare_in_order(&self, content: &Content) -> Likeness {
        let (mut ours, mut theirs) = (self.open(&self.reference), self.open(content));
        // If a line is missing in the end, the first one that had other numbers is to blame.
        let (mut added, mut changed) = (Vec::new(), None);
        loop {
            ours.skip_common(&mut theirs);
            let (mut lines, start) = (self.counted(&mut theirs), added.len());
            let Some(expected) = self.counted(&mut ours).next() else {
                added.extend(lines.take(MAX_ADDED + 1).map(Line::shortened));
                return self.with_added(added);
            };
            loop {
                let Some(got) = lines.next() else {
                    return changed.unwrap_or(self.difference(Some(&expected), added.get(start)));
                };
                if got.shape == expected.shape {
                    if self.disagreements(&expected, &got).next().is_none() {
                        break;
                    }
                    changed.get_or_insert_with(|| self.difference(Some(&expected), Some(&got)));
                }
                added.extend((added.len() <= MAX_ADDED).then(|| got.shortened()));
            }
        }
    }

    pub fn difference(&self, expected: Option<&Line>, got: Option<&Line>) -> Likeness {
        const SHOWN: usize = 160;
        let first = expected
            .zip(got)
            .filter(|(a, b)| a.shape == b.shape)
            .and_then(|(a, b)| self.disagreements(a, b).next());
        let show = |line: &Line| {
            let at = first.map_or(0, |index| line.tokens[index].start);
            let hidden = line.text[..at].chars().count().saturating_sub(SHOWN / 2);
            let hidden = if line.text.len() > SHOWN { hidden } else { 0 };
            let mut rest = line.text.chars().skip(hidden);
            let shown: String = rest.by_ref().take(SHOWN).collect();
            let dots = |is_cut| if is_cut { "…" } else { "" };
            let (before, after) = (dots(hidden > 0), dots(rest.next().is_some()));
            crate::text::printable(&format!("{before}{shown}{after}"))
        };
        Likeness::Other(Difference {
            result: String::new(),
            line: expected.or(got).map(|line| line.number),
            expected: expected.map(show),
            got: got.map(show),
        })
    }
}
