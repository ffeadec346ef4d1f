//! Judges a run's results by what runs without faults have given.

mod any_order;
mod arrays;
mod bytes;
mod ignore;
mod learn;
mod line;
mod text;

use std::io;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::content::{Part, Source};
use crate::text::printable;
use arrays::Arrays;
use bytes::Bytes;
use text::Text;

const TOO_LONG: &str = "is longer than the 256 MiB that are compared";
/// The most lines of one kind that a report shows.
const SHOWN: usize = 8;
/// A report gives no more settings than this for one result.
const MAX_SETTINGS: usize = 20;

#[derive(Clone, Debug)]
pub struct Tolerance {
    /// How far numbers that are not whole may differ, relatively.
    pub rtol: f64,
    /// Lines to leave out.
    pub ignore: Vec<Regex>,
    /// The functions whose objects may stay.
    pub ignored_leaks: Vec<String>,
}

impl Default for Tolerance {
    fn default() -> Self {
        Tolerance {
            rtol: 1e-3,
            ignore: Vec::new(),
            ignored_leaks: Vec::new(),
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
    /// It has every line of the result, and these besides.
    Added(Vec<String>),
    /// Why it cannot be told, after the result's name.
    Unknown(String),
}

/// Something that a user can tell a sweep, to settle a doubt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Setting {
    Ignore(String),
    IgnoreFile(String),
    IgnoreLeak(String),
    Timeout(f64),
    /// The program checks itself, so its status decides.
    TrustStatus,
}

/// Why the evidence does not decide. The first field is the name of a result.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    /// The run adds these lines, which do not name the injected error.
    Added(String, Vec<String>),
    Binary(String),
    /// The result cannot be compared, for this reason.
    Unknown(String, String),
    /// There is nothing to compare, for this reason.
    Blind(&'static str),
    NoControl,
    /// The run holds this object, which may be a cache.
    Kept(String),
}

impl Doubt {
    pub(crate) fn lines(&self) -> &[String] {
        match self {
            Doubt::Added(_, lines) => &lines[..lines.len().min(SHOWN)],
            _ => &[],
        }
    }
}

/// What a run's results show. It is empty if they are a clean run's.
#[derive(Debug, Default, PartialEq)]
pub struct Judgement {
    pub difference: Option<Difference>,
    pub doubts: Vec<Doubt>,
    /// The settings under which they would pass.
    pub settings: Vec<Setting>,
}

/// Each of the settings once. There are none if they are too many to be of use.
fn distinct(settings: impl Iterator<Item = Setting>) -> Vec<Setting> {
    let mut distinct = Vec::new();
    for setting in settings {
        distinct.extend((!distinct.contains(&setting)).then_some(setting));
        if distinct.len() > MAX_SETTINGS {
            return Vec::new();
        }
    }
    distinct
}

/// How much of a text can be compared.
#[derive(Clone, Copy, Default)]
struct Substance {
    numbers: u64,
    /// Numbers that vary between clean runs, other than process ids and the time of day.
    varying: u64,
    /// Lines without noise.
    lines: u64,
}

enum Model {
    Text(Box<Text>),
    Bytes(Bytes),
    Arrays(Arrays),
    /// Only that it is written counts.
    Written,
}

/// The results that a run must give, and the files that only some runs without faults write.
#[derive(Default)]
pub struct Expectation(Vec<(String, Source, Model)>, Vec<String>);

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
        Expectation(parts.iter().map(model).collect(), Vec::new())
    }

    /// Takes in another clean run, whose processes had these ids. Files that it has not written
    /// are no results, unless the user has named them.
    pub fn learn(&mut self, parts: &[Part], pids: &[u32]) -> io::Result<()> {
        let find = |name: &str| parts.iter().find(|part| part.name == name);
        let is_odd = |it: &mut (String, Source, _)| it.1.is_found() && find(&it.0).is_none();
        (self.1).extend(self.0.extract_if(.., is_odd).map(|it| it.0));
        for (name, source, model) in &mut self.0 {
            match (
                model,
                parts
                    .iter()
                    .find(|it| (&it.name, it.source) == (name, *source)),
            ) {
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
        own.map(|(name, ..)| printable(name)).collect()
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

    /// What is left out because it varies by itself, for a reader.
    pub fn noise(&self) -> Vec<String> {
        let mut all = Vec::from_iter(self.1.iter().map(|name| format!("the file {name}")));
        for (name, _, model) in &self.0 {
            match model {
                Model::Text(it) => {
                    all.extend(it.noise.iter().map(|it| format!("{name}: {it:.120}")))
                }
                Model::Bytes(it) if !it.varying.is_empty() => {
                    all.push(format!("{name}: {} bytes", it.varying.len()));
                }
                _ => {}
            }
        }
        let more = all.drain(SHOWN.min(all.len())..).count();
        all.extend((more > 0).then(|| format!("and {more} more")));
        all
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
                Some("the program prints nothing, and writes no file")
            }
            _ => Some("the result has only what varies by itself"),
        }
    }

    /// Files count only `with_files`, since runs side by side share them. An added line is
    /// harmless if it `names_error`.
    pub fn judge(
        &self,
        parts: &[Part],
        with_files: bool,
        names_error: &dyn Fn(&str) -> bool,
    ) -> io::Result<Judgement> {
        let mut judgement = Judgement::default();
        for (name, source, model) in &self.0 {
            let (part, mut settings) = (parts.iter().find(|part| part.name == *name), Vec::new());
            let likeness = match (model, part) {
                _ if source.is_file() && !with_files => continue,
                (_, None) => Likeness::Other(Difference::default()),
                (Model::Written, _) => continue,
                (Model::Bytes(bytes), Some(part)) => bytes.compare(&part.content)?,
                (Model::Arrays(arrays), Some(part)) => arrays.compare(&part.content)?,
                (Model::Text(text), Some(part)) => {
                    let likeness = text.compare(&part.content);
                    if matches!(likeness, Likeness::Other(_))
                        && !text.is_value
                        && part.content.bytes < 1 << 20
                    {
                        settings = text.settings_for(&part.content);
                    }
                    text.failure.take().map_or(Ok(likeness), Err)?
                }
            };
            let is_binary = matches!(model, Model::Bytes(_)) && part.is_some();
            let result = printable(name);
            match likeness {
                Likeness::Same => continue,
                Likeness::Other(_) if is_binary && source.is_found() => {
                    judgement.doubts.push(Doubt::Binary(result));
                }
                Likeness::Other(_) if *source == Source::Logged => {
                    settings.clear();
                    judgement.doubts.push(Doubt::Unknown(
                        result,
                        "differs, and may be only a log".into(),
                    ));
                }
                Likeness::Other(it) => {
                    _ = judgement
                        .difference
                        .get_or_insert(Difference { result, ..it })
                }
                Likeness::Unknown(why) => judgement.doubts.push(Doubt::Unknown(result, why)),
                Likeness::Added(mut lines) => {
                    lines.retain(|line| !names_error(line));
                    if lines.is_empty() {
                        continue;
                    }
                    settings = distinct(lines.iter().map(|line| ignore::ignoring(line)));
                    let shown = lines.iter().map(|it| printable(&format!("{it:.200}")));
                    judgement.doubts.push(Doubt::Added(result, shown.collect()));
                }
            }
            settings.extend(settings.is_empty().then(|| match source.is_file() {
                true => Setting::IgnoreFile(name.clone()),
                false => Setting::TrustStatus,
            }));
            judgement.settings.extend(settings);
        }
        Ok(judgement)
    }
}
