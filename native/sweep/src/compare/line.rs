//! Splits text into lines, and lines into words and numbers.

use std::io::{self, BufRead};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Tolerance;
use crate::known::SANITIZER_PREFIX;
use crate::text::in_word;

/// A longer line is read in pieces. Counting fields keeps the pieces of two runs in step where
/// their numbers differ in width.
const MAX_FIELDS: usize = 1000;
const MAX_BYTES: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Word,
    /// Punctuation.
    Mark,
    /// A word that varies between clean runs.
    Wild,
    /// `unit` is that of its last printed digit, and 0 for a whole number.
    Number {
        value: f64,
        unit: f64,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    /// Of its text.
    pub hash: u64,
    /// The same for all numbers with one suffix.
    pub shape: u64,
    /// Where it starts in the line.
    pub start: usize,
}

impl Token {
    fn new(kind: Kind, text: &str, start: usize) -> Token {
        let hash = xxh3_64(text.as_bytes());
        Token {
            kind,
            hash,
            shape: hash,
            start,
        }
    }

    pub fn wild(self) -> Token {
        Token::new(Kind::Wild, "\0wild", self.start)
    }

    pub fn value(&self) -> Option<f64> {
        match self.kind {
            Kind::Number { value, .. } => Some(value),
            _ => None,
        }
    }

    /// Whether two tokens of one shape agree. `slack` is what clean runs have shown to be chance.
    pub fn agrees(&self, other: &Token, rtol: f64, slack: f64) -> bool {
        match (self.kind, other.kind) {
            _ if self.hash == other.hash => true,
            (Kind::Number { value: a, unit: u }, Kind::Number { value: b, unit: v })
                if u > 0.0 || v > 0.0 =>
            {
                // A little over one unit, since decimal fractions are not exact.
                let allowed = (rtol * a.abs().max(b.abs())).max(u.min(v) * 1.001);
                (a - b).abs() <= allowed.max(slack)
            }
            _ => false,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Line {
    /// Counted from 1.
    pub number: u64,
    pub text: String,
    pub tokens: Vec<Token>,
    /// The same for lines that differ only in their numbers and spacing.
    pub shape: u64,
}

pub fn chain(hashes: impl Iterator<Item = u64>) -> u64 {
    hashes.fold(0, |all, hash| xxh3_64_with_seed(&hash.to_le_bytes(), all))
}

impl Line {
    pub fn new(number: u64, text: String, tokens: Vec<Token>) -> Line {
        Line {
            number,
            shape: chain(tokens.iter().map(|token| token.shape)),
            text,
            tokens,
        }
    }

    /// The memory that it takes.
    pub fn weight(&self) -> usize {
        size_of::<Line>() + self.text.len() + size_of_val(&self.tokens[..])
    }

    /// Keeps only as much as a report can show.
    pub fn shortened(self) -> Line {
        Line::new(self.number, format!("{:.300}", self.text), Vec::new())
    }

    /// The text with a star in place of each token for which `is_noise` holds.
    pub fn masked(&self, is_noise: impl Fn(usize) -> bool) -> String {
        let (mut text, mut end) = (self.text.clone(), self.text.len());
        for (index, Token { start, .. }) in self.tokens.iter().enumerate().rev() {
            if is_noise(index) {
                text.replace_range(*start..start + self.text[*start..end].trim_end().len(), "*");
            }
            end = *start;
        }
        text
    }
}

/// The lines that count: not blank, and not ignored. An error ends them, and goes to `failure`.
pub struct Lines<'a> {
    reader: Box<dyn BufRead + Send>,
    tolerance: &'a Tolerance,
    number: u64,
    /// A line that has been read, and not yet split.
    ahead: Option<(u64, String)>,
    failure: &'a std::cell::Cell<Option<io::Error>>,
}

impl<'a> Lines<'a> {
    pub fn new(
        reader: io::Result<Box<dyn BufRead + Send>>,
        tolerance: &'a Tolerance,
        failure: &'a std::cell::Cell<Option<io::Error>>,
    ) -> Self {
        let reader = reader.unwrap_or_else(|error| {
            failure.set(Some(error));
            Box::new(io::empty())
        });
        Lines {
            reader,
            tolerance,
            number: 1,
            ahead: None,
            failure,
        }
    }

    fn read_piece(&mut self) -> io::Result<Vec<u8>> {
        let (mut piece, mut fields, mut in_field) = (Vec::new(), 0, false);
        loop {
            let buffer = self.reader.fill_buf()?;
            let buffer = &buffer[..buffer.len().min(MAX_BYTES - piece.len())];
            let end = buffer.iter().position(|byte| {
                let was_in_field = std::mem::replace(&mut in_field, !b" ,\t".contains(byte));
                fields += usize::from(was_in_field && !in_field);
                if *byte == b'\r' {
                    fields = 0;
                }
                *byte == b'\n' || fields == MAX_FIELDS
            });
            let length = end.map_or(buffer.len(), |end| end + 1);
            piece.extend(&buffer[..length]);
            self.reader.consume(length);
            // As on a terminal, a progress bar leaves only its last state.
            if let Some(at) = piece.trim_ascii_end().iter().rposition(|&b| b == b'\r') {
                piece.drain(..=at);
            }
            if end.is_some() || length == 0 {
                return Ok(piece);
            }
        }
    }

    /// Passes over the lines that come next in both and are the same, without splitting them.
    /// Most of a run's result is a clean run's, letter for letter.
    pub fn skip_common(&mut self, other: &mut Lines) {
        loop {
            match (self.next_text(), other.next_text()) {
                (Some((_, ours)), Some((_, theirs))) if ours == theirs => {}
                unlike => return (self.ahead, other.ahead) = unlike,
            }
        }
    }

    /// With its number.
    fn next_text(&mut self) -> Option<(u64, String)> {
        if self.ahead.is_some() {
            return self.ahead.take();
        }
        loop {
            let piece = self.read_piece().map_err(|e| self.failure.set(Some(e)));
            let piece = piece.ok().filter(|piece| !piece.is_empty())?;
            let number = self.number;
            self.number += u64::from(piece.ends_with(b"\n"));
            // Bytes that are not UTF-8 must still tell two lines apart.
            let mut text = String::from_utf8(piece)
                .unwrap_or_else(|bad| bad.as_bytes().iter().copied().map(char::from).collect());
            if text.contains('\x1b') {
                text = console::strip_ansi_codes(&text).into_owned();
            }
            if text.contains('\x08') {
                for c in std::mem::take(&mut text).chars() {
                    if c == '\x08' {
                        text.pop();
                    } else {
                        text.push(c);
                    }
                }
            }
            text.truncate(text.trim_end().len());
            let is_sanitizers = text.split(' ').next() == Some(SANITIZER_PREFIX);
            let is_ignored = || self.tolerance.ignore.iter().any(|it| it.is_match(&text));
            if !text.is_empty() && !is_sanitizers && !is_ignored() {
                return Some((number, text));
            }
        }
    }
}

impl Iterator for Lines<'_> {
    type Item = Line;

    fn next(&mut self) -> Option<Line> {
        let (number, text) = self.next_text()?;
        let tokens = tokens(&text);
        Some(Line::new(number, text, tokens))
    }
}

fn tokens(text: &str) -> Vec<Token> {
    if !text.contains(in_word) {
        // A picture, in which spacing counts.
        return vec![Token::new(Kind::Mark, text, 0)];
    }
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some(c) = text[at..].chars().next() {
        // The parts of `v1.2.3` are words.
        let (before, rest) = (
            text[..at].strip_suffix('.').unwrap_or(&text[..at]),
            &text[at..],
        );
        let (kind, length) = match in_word(c) {
            true => (Kind::Word, rest.find(|c| !in_word(c)).unwrap_or(rest.len())),
            false => (Kind::Mark, c.len_utf8()),
        };
        let number = number(rest, at).filter(|_| !before.ends_with(in_word));
        let (token, length) = number.unwrap_or((Token::new(kind, &rest[..length], at), length));
        tokens.extend((!c.is_whitespace()).then_some(token));
        at += length;
    }
    tokens
}

/// The number that `text` starts with, and its length with any suffix such as `MB`.
fn number(text: &str, start: usize) -> Option<(Token, usize)> {
    let bytes = text.as_bytes();
    let digits = |from: usize| {
        bytes
            .iter()
            .skip(from)
            .take_while(|b| b.is_ascii_digit())
            .count()
    };
    let sign = |at: usize| usize::from(matches!(bytes.get(at), Some(b'-' | b'+')));
    let mut end = sign(0) + Some(digits(sign(0))).filter(|&whole| whole > 0)?;
    let (mut decimals, mut exponent) = (None, None);
    if bytes.get(end) == Some(&b'.') && digits(end + 1) > 0 {
        decimals = Some(digits(end + 1));
        end += 1 + digits(end + 1);
    }
    // Without a point or a sign, `12e4` is more likely hexadecimal.
    let power = end + 1 + sign(end + 1);
    if matches!(bytes.get(end), Some(b'e' | b'E'))
        && digits(power) > 0
        && (decimals.is_some() || power > end + 1)
    {
        exponent = Some(text[end + 1..power + digits(power)].parse::<i32>().ok()?);
        end = power + digits(power);
    }
    let suffix = text[end..]
        .split(|c| !in_word(c))
        .next()
        .unwrap_or_default();
    let is_version = bytes.get(end) == Some(&b'.') && digits(end + 1) > 0;
    if is_version || !suffix.chars().all(char::is_alphabetic) {
        return None;
    }
    let unit = match (decimals, exponent) {
        (None, None) => 0.0,
        _ => 10f64.powf(f64::from(exponent.unwrap_or(0)) - decimals.unwrap_or(0) as f64),
    };
    let value = text[..end].parse().ok().filter(|v: &f64| v.is_finite())?;
    // Minus zero is zero.
    let spelling = if value == 0.0 { "0" } else { &text[..end] };
    let token = Token {
        shape: xxh3_64_with_seed(suffix.as_bytes(), 1),
        ..Token::new(Kind::Number { value, unit }, spelling, start)
    };
    Some((token, end + suffix.len()))
}
