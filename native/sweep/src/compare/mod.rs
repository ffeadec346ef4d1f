//! Judges a run's results as a person would, by what runs without faults have given.

mod any_order;
mod arrays;
mod bytes;
mod learn;
mod line;
mod noise;
mod text;

use std::io;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::evidence::{Part, Source};
use arrays::Arrays;
use bytes::Bytes;
use text::Text;

const TOO_LONG: &str = "is longer than the 256 MiB that are compared";

#[derive(Clone, Debug)]
pub struct Tolerance {
    /// How far numbers that are not whole may differ, relatively.
    pub rtol: f64,
    /// Lines to leave out.
    pub ignore: Vec<Regex>,
}

impl Default for Tolerance {
    fn default() -> Self {
        Tolerance {
            rtol: 1e-3,
            ignore: Vec::new(),
        }
    }
}

/// The first point at which a run's result is not a clean run's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    /// "standard output", or a file's name.
    pub result: String,
    pub line: Option<u64>,
    /// None if the run has added a line.
    pub expected: Option<String>,
    /// None if the run lacks the line. Without either, it has not written the file.
    pub got: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
enum Likeness {
    Same,
    Other(Difference),
    /// Why it cannot be told, after the result's name.
    Unknown(String),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Judgement {
    Same,
    Other(Difference),
    /// Nothing differs, but that shows nothing; why.
    Unchecked(String),
}

/// How much of a text can be compared.
#[derive(Clone, Copy, Default)]
struct Substance {
    numbers: u64,
    /// Numbers that vary between clean runs, and are not known as times or the like.
    varying: u64,
    /// Lines that say something without numbers.
    lines: u64,
}

enum Model {
    Text(Box<Text>),
    Bytes(Bytes),
    Arrays(Arrays),
    /// Only that it is written counts.
    Written,
}

/// The results that a run must give.
#[derive(Default)]
pub struct Expectation(Vec<(String, Source, Model)>);

impl Expectation {
    /// With `checked`, a check judges all but the files that the user has named.
    pub fn new(
        parts: &[Part],
        tolerance: &Tolerance,
        any_order: bool,
        checked: bool,
    ) -> Expectation {
        let model = |part: &Part| {
            let content = part.content.clone();
            let is_value = part.source == Source::Value;
            let model = match () {
                _ if checked && part.source != Source::Named => Model::Written,
                _ if part.source == Source::Arrays => {
                    Model::Arrays(Arrays::new(content, tolerance.rtol))
                }
                _ if content.binary => Model::Bytes(Bytes::new(content)),
                _ => Model::Text(Box::new(Text::new(
                    content,
                    tolerance.clone(),
                    is_value,
                    any_order,
                ))),
            };
            (part.name.clone(), part.source, model)
        };
        Expectation(parts.iter().map(model).collect())
    }

    /// Takes in another clean run, whose processes had these ids. Files that it has not written
    /// are no results, unless the user has named them.
    pub fn learn(&mut self, parts: &[Part], pids: &[u32]) -> io::Result<()> {
        let find = |name: &str| parts.iter().find(|part| part.name == name);
        (self.0).retain(|(name, source, _)| *source != Source::Found || find(name).is_some());
        for (name, _, model) in &mut self.0 {
            match (model, find(name)) {
                (Model::Text(text), Some(part)) => {
                    text.learn(&part.content, pids);
                    text.failure.take().map_or(Ok(()), Err)?;
                }
                (Model::Bytes(bytes), Some(part)) => bytes.learn(&part.content)?,
                (Model::Arrays(arrays), Some(part)) => arrays.learn(&part.content)?,
                _ => {}
            }
        }
        Ok(())
    }

    pub fn names(&self) -> Vec<String> {
        let own = (self.0.iter()).filter(|(_, source, _)| *source != Source::Arrays);
        own.map(|(name, ..)| name.clone()).collect()
    }

    pub fn has_files(&self) -> bool {
        self.0.iter().any(|(_, source, _)| source.is_file())
    }

    fn texts(&self) -> impl Iterator<Item = &Text> {
        self.0.iter().filter_map(|(_, _, model)| match model {
            Model::Text(text) => Some(&**text),
            _ => None,
        })
    }

    pub fn in_any_order(&self) -> bool {
        self.texts().any(|text| text.any_order)
    }

    /// How many numbers are left out because they vary.
    pub fn varying_numbers(&self) -> u64 {
        self.texts().map(|text| text.substance.varying).sum()
    }

    /// Why a run that does not differ has still not been shown to be right, if so.
    pub fn blindness(&self) -> Option<&'static str> {
        let sum = |part: fn(Substance) -> u64| self.texts().map(|t| part(t.substance)).sum::<u64>();
        let has_bytes = self.0.iter().any(|(.., model)| match model {
            Model::Bytes(bytes) => !bytes.hopeless,
            Model::Arrays(arrays) => arrays.has_substance(),
            _ => false,
        });
        match () {
            _ if has_bytes || sum(|it| it.numbers) > 0 => None,
            _ if sum(|it| it.varying) > 0 => Some("every number in the result varies by itself"),
            _ if sum(|it| it.lines) > 0 => None,
            _ if self.0.iter().any(|(_, source, _)| *source == Source::Value) => {
                Some("the value has nothing that can be compared")
            }
            _ if self.texts().all(|text| text.reference.bytes == 0) => {
                Some("the program prints nothing, and writes no text file")
            }
            _ => Some("the result has only times, or what varies by itself"),
        }
    }

    /// Files count only `with_files`, since runs side by side share them.
    pub fn judge(&self, parts: &[Part], with_files: bool) -> io::Result<Judgement> {
        let mut unknown = None;
        for (name, source, model) in &self.0 {
            let likeness = match (model, parts.iter().find(|part| part.name == *name)) {
                _ if source.is_file() && !with_files => continue,
                (_, None) => Likeness::Other(Difference::default()),
                (Model::Written, _) => Likeness::Same,
                (Model::Bytes(bytes), Some(part)) => bytes.compare(&part.content)?,
                (Model::Arrays(arrays), Some(part)) => arrays.compare(&part.content)?,
                (Model::Text(text), Some(part)) => {
                    let likeness = text.compare(&part.content);
                    text.failure.take().map_or(Ok(likeness), Err)?
                }
            };
            match likeness {
                Likeness::Same => {}
                Likeness::Other(difference) => {
                    let result = crate::text::printable(name);
                    return Ok(Judgement::Other(Difference {
                        result,
                        ..difference
                    }));
                }
                Likeness::Unknown(why) => unknown = unknown.or(Some(format!("{name} {why}"))),
            }
        }
        Ok(unknown.map_or(Judgement::Same, Judgement::Unchecked))
    }
}
