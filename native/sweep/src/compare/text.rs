//! What clean runs have shown of one text, and whether another run's agrees.

use std::cell::Cell;
use std::io;

use rustc_hash::{FxHashMap, FxHashSet};

use super::line::{Kind, Line, Lines};
use super::{Difference, Likeness, Substance, Tolerance};
use crate::content::Content;

/// The most shapes and columns that are remembered, whatever the size of the text.
pub(super) const MAX_ENTRIES: usize = 100_000;

/// Words before a number that only says which line this is.
const COUNTERS: [&str; 8] = [
    "step",
    "epoch",
    "iter",
    "iteration",
    "batch",
    "round",
    "trial",
    "rank",
];
/// Words before a number that says who prints.
const PRINTERS: [&str; 3] = ["thread", "worker", "rank"];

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
    /// A value is all data: it has no noise, and no warnings.
    pub is_value: bool,
    pub any_order: bool,
    /// Lines with words that vary: each token's shape, or none where any will do.
    pub patterns: Vec<Vec<Option<u64>>>,
    /// The shapes of lines that come more or less often.
    pub optional: FxHashSet<u64>,
    pub columns: FxHashMap<(u64, usize), Column>,
    /// Clean runs differ in more ways than can be remembered.
    pub hopeless: bool,
    pub substance: Substance,
    /// The shapes of the lines of the result.
    shapes: FxHashSet<u64>,
    /// Those of them that say which thread prints them. Threads take turns as they like.
    by_threads: FxHashSet<u64>,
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
            optional: FxHashSet::default(),
            columns: FxHashMap::default(),
            hopeless: false,
            substance: Substance::default(),
            shapes: FxHashSet::default(),
            by_threads: FxHashSet::default(),
            failure: Cell::new(None),
        };
        text.survey();
        text
    }

    pub fn lines(&self, content: &Content) -> impl Iterator<Item = Line> {
        self.counted(self.open(content))
    }

    pub fn open(&self, content: &Content) -> Lines<'_> {
        Lines::new(
            content.open(),
            &self.tolerance,
            !self.is_value,
            &self.failure,
        )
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
        lines.filter(|line| !self.optional.contains(&line.shape))
    }

    fn with_wild_words(&self, mut line: Line) -> Line {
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
            Varies::InLine(number) => {
                self.any_order || number == line.number || !self.by_threads.is_empty()
            }
            Varies::Everywhere => true,
        }
    }

    /// The positions at which two lines of one shape disagree.
    pub fn disagreements(&self, expected: &Line, got: &Line) -> impl Iterator<Item = usize> {
        let pairs = expected.tokens.iter().zip(&got.tokens).enumerate();
        let disagree =
            move |&(index, (a, b)): &(usize, (&super::line::Token, &super::line::Token))| {
                a.hash != b.hash && !self.varies(expected, index) && {
                    // A few runs do not show the widest that chance can go.
                    let slack = 8.0 * self.column(expected, index).jitter;
                    !a.agrees(b, self.tolerance.rtol, slack)
                }
            };
        pairs.filter(disagree).map(|(index, _)| index)
    }

    /// Finds out which shapes the result has, and how much there is to compare.
    pub fn survey(&mut self) {
        let (mut shapes, mut substance) = (FxHashSet::default(), Substance::default());
        let mut by_threads = FxHashSet::default();
        for line in self.lines(&self.reference) {
            if line.has_substance() && shapes.len() < MAX_ENTRIES {
                shapes.insert(line.shape);
            }
            let all = 0..line.tokens.len();
            let numbers = || {
                all.clone()
                    .filter(|&index| line.tokens[index].value().is_some())
            };
            let numbers = || numbers().filter(|&index| !self.column(&line, index).is_noise);
            let varying = numbers().filter(|&index| self.varies(&line, index)).count();
            let counts = |&index: &usize| {
                !self.varies(&line, index) && (varying == 0 || !is_counter(&line, index))
            };
            substance.numbers += numbers().filter(counts).count() as u64;
            substance.varying += varying as u64;
            let is_picture = matches!(line.tokens[..], [only] if only.kind == Kind::Mark);
            let has_number = line.tokens.iter().any(|token| token.value().is_some());
            substance.lines += u64::from(is_picture || (line.has_substance() && !has_number));
            let names_printer = |index| PRINTERS.contains(&&*line.word_before(index));
            if line.number < 1000 && !self.is_value && numbers().take(4).any(names_printer) {
                by_threads.insert(line.shape);
            }
        }
        self.by_threads = by_threads;
        (self.shapes, self.substance) = (shapes, substance);
    }

    /// Whether it is wrong for a run to add this line.
    pub fn is_of_result(&self, line: &Line) -> bool {
        self.is_value || self.shapes.contains(&line.shape)
    }

    pub fn compare(&self, got: &Content) -> Likeness {
        if self.hopeless {
            return Likeness::Unknown("differs too much between runs without faults".into());
        }
        let is_cut = self.reference.is_cut();
        let likeness = match () {
            _ if got.hash == self.reference.hash => return Likeness::Same,
            _ if self.any_order => self.compare_in_any_order(got),
            _ if self.by_threads.is_empty() => self.compare_in_order(got),
            _ => match self.compare_in_order(got) {
                Likeness::Same => self.compare_in_any_order(got),
                other => other,
            },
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
        let has_a_turn = |line: &Line| !self.by_threads.contains(&line.shape);
        let (mut ours, mut theirs) = (self.open(&self.reference), self.open(content));
        loop {
            ours.skip_common(&mut theirs);
            let mut lines = self.counted(&mut theirs).filter(has_a_turn);
            let Some(expected) = self.counted(&mut ours).find(has_a_turn) else {
                return match lines.find(|line| self.is_of_result(line)) {
                    Some(line) => self.difference(None, Some(&line)),
                    None => Likeness::Same,
                };
            };
            // The first line that was taken for an added one.
            let mut added: Option<Line> = None;
            let got = loop {
                match lines.next() {
                    Some(line) if line.shape == expected.shape => break Some(line),
                    Some(line) => {
                        if let Some(whole) =
                            added.as_ref().and_then(|it| rejoin(&expected, it, &line))
                        {
                            break Some(whole);
                        } else if self.is_of_result(&line) {
                            break added.or(Some(line));
                        }
                        added.get_or_insert(line);
                    }
                    None => break added,
                }
            };
            let agrees = |got: &Line| {
                got.shape == expected.shape && self.disagreements(&expected, got).next().is_none()
            };
            if !got.as_ref().is_some_and(agrees) {
                return self.difference(Some(&expected), got.as_ref());
            }
        }
    }

    pub fn difference(&self, expected: Option<&Line>, got: Option<&Line>) -> Likeness {
        const SHOWN: usize = 160;
        let first = expected
            .zip(got)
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

/// As the 3 and the 10 of "step 3/10", or the first column of a table.
fn is_counter(line: &Line, index: usize) -> bool {
    let is_slash = |at: usize| {
        line.tokens
            .get(at)
            .is_some_and(|t| line.text[t.start..].starts_with('/'))
    };
    matches!(line.tokens[index].kind, Kind::Number { unit: 0.0, .. })
        && (index == 0
            || is_slash(index - 1)
            || is_slash(index + 1)
            || COUNTERS.contains(&&*line.word_before(index)))
}

/// The expected line, if a warning has broken it: "Loading... WARNING" and then "done".
fn rejoin(expected: &Line, start: &Line, end: &Line) -> Option<Line> {
    let length = expected.tokens.len().checked_sub(end.tokens.len())?;
    let cut = start.tokens.get(length)?.start;
    let moved = end.tokens.iter().map(|token| super::line::Token {
        start: token.start + cut,
        ..*token
    });
    let tokens = start.tokens[..length]
        .iter()
        .copied()
        .chain(moved)
        .collect();
    let whole = Line::new(
        start.number,
        format!("{}{}", &start.text[..cut], end.text),
        tokens,
    );
    (whole.shape == expected.shape).then_some(whole)
}
