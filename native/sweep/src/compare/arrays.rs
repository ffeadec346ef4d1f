//! Compares arrays of numbers, whose rounding errors go by the array's scale and not by each
//! element's. Each array is a line of JSON, and then its elements in the machine's byte order.

use std::io::{self, BufRead, Read};

use serde::Deserialize;

use super::{Difference, Likeness};
use crate::content::Content;

/// How far one element's error may be above the mean that is allowed. Also how far that mean may
/// be above what clean runs have shown, since a few do not show the widest that chance can go.
const SPREAD: f64 = 8.0;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Element {
    F4,
    F8,
    I1,
    I2,
    I4,
    I8,
    U1,
    U2,
    U4,
    U8,
}

#[derive(PartialEq, Deserialize)]
struct Header {
    name: String,
    /// As the program calls it.
    dtype: String,
    shape: Vec<u64>,
    element: Element,
    /// Of a narrower type that the elements came from.
    epsilon: f64,
}

struct Array {
    header: Header,
    bytes: Vec<u8>,
}

/// The most that may differ, or that does: on average, and in one element.
#[derive(Clone, Copy, Default)]
struct Errors {
    mean: f64,
    worst: f64,
    worst_at: usize,
}

impl Element {
    fn width(self) -> usize {
        match self {
            Self::I1 | Self::U1 => 1,
            Self::I2 | Self::U2 => 2,
            Self::F4 | Self::I4 | Self::U4 => 4,
            Self::F8 | Self::I8 | Self::U8 => 8,
        }
    }

    fn float(self, bytes: &[u8]) -> Option<f64> {
        match self {
            Self::F4 => bytes
                .try_into()
                .ok()
                .map(|it| f32::from_ne_bytes(it).into()),
            Self::F8 => bytes.try_into().ok().map(f64::from_ne_bytes),
            _ => None,
        }
    }

    fn show(self, bytes: &[u8]) -> String {
        let whole = (bytes.iter().rev()).fold(0, |all, &byte| all << 8 | i128::from(byte));
        let spare = 128 - 8 * bytes.len();
        match (self, self.float(bytes)) {
            (Self::F4, Some(number)) => format!("{:?}", number as f32),
            (_, Some(number)) => format!("{number:?}"),
            (Self::I1 | Self::I2 | Self::I4 | Self::I8, _) => (whole << spare >> spare).to_string(),
            _ => whole.to_string(),
        }
    }
}

impl Array {
    /// None at the end, and where the content is cut.
    fn read(reader: &mut dyn BufRead) -> io::Result<Option<Array>> {
        let mut line = Vec::new();
        reader.read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            return Ok(None);
        }
        let header: Header = serde_json::from_slice(&line)?;
        let width = header.element.width() as u64;
        let length = (header.shape.iter()).fold(width, |all, &side| all.saturating_mul(side));
        let mut bytes = Vec::new();
        reader.take(length).read_to_end(&mut bytes)?;
        Ok(Some(Array { header, bytes }))
    }

    fn elements(&self) -> std::slice::ChunksExact<'_, u8> {
        self.bytes.chunks_exact(self.header.element.width())
    }

    /// About the median size of the elements that are not 0. A mean would go by a mask's -1e9.
    fn scale(&self) -> f64 {
        let mut by_exponent = [0usize; 2048];
        let numbers = self
            .elements()
            .filter_map(|it| self.header.element.float(it));
        for number in numbers.filter(|number| number.is_normal()) {
            by_exponent[(number.abs().to_bits() >> 52) as usize] += 1;
        }
        let (half, mut below) = (by_exponent.iter().sum::<usize>().div_ceil(2), 0);
        let median = by_exponent.iter().position(|count| {
            below += count;
            below >= half
        });
        1.5 * f64::from_bits((median.unwrap_or(0) as u64) << 52)
    }

    /// Each is relative to its element, or to the scale if that is larger.
    fn errors(&self, got: &Array) -> Errors {
        let mut errors = Errors::default();
        if self.bytes == got.bytes {
            return errors;
        }
        let (element, scale, mut squares) = (self.header.element, self.scale(), 0.0);
        for (at, (a, b)) in self.elements().zip(got.elements()).enumerate() {
            let error = match (element.float(a), element.float(b)) {
                (Some(a), Some(b)) if a == b || (a.is_nan() && b.is_nan()) => 0.0,
                (Some(a), Some(b)) if a.is_finite() && b.is_finite() => {
                    (a - b).abs() / a.abs().max(b.abs()).max(scale)
                }
                _ if a == b => 0.0,
                _ => f64::INFINITY,
            };
            squares += error * error;
            if error > errors.worst {
                (errors.worst, errors.worst_at) = (error, at);
            }
        }
        errors.mean = (squares / self.elements().len().max(1) as f64).sqrt();
        errors
    }

    /// "value.weights[3, 0] = 0.25"
    fn show_element(&self, at: usize) -> String {
        let (Header { name, shape, .. }, mut rest) = (&self.header, at as u64);
        let mut indices = Vec::new();
        for side in shape.iter().rev() {
            indices.insert(0, rest % side);
            rest /= side;
        }
        let indices = (!indices.is_empty()).then(|| format!("{indices:?}"));
        let number = (self.header.element).show(self.elements().nth(at).unwrap_or_default());
        format!("{name}{} = {number}", indices.unwrap_or_default())
    }

    fn show_kind(&self) -> String {
        let it = &self.header;
        format!("{}: {} of shape {:?}", it.name, it.dtype, it.shape)
    }
}

impl Errors {
    fn are_within(self, rtol: f64, chance: Errors) -> bool {
        self.mean <= rtol.max(SPREAD * chance.mean) && self.worst <= SPREAD * rtol.max(chance.worst)
    }
}

pub(super) struct Arrays {
    reference: Content,
    rtol: f64,
    /// For each array, the most by which clean runs differ while they agree; none if they do not.
    chance: Vec<Option<Errors>>,
    /// The name of one that varies by itself.
    varying: Option<String>,
    /// Clean runs give other arrays, or other shapes.
    hopeless: bool,
}

impl Arrays {
    pub fn new(reference: Content, rtol: f64) -> Arrays {
        Arrays {
            reference,
            rtol,
            chance: Vec::new(),
            varying: None,
            hopeless: false,
        }
    }

    pub fn has_substance(&self) -> bool {
        self.reference.bytes > 0
    }

    fn rtol_for(&self, array: &Array) -> f64 {
        match self.rtol {
            0.0 => 0.0,
            rtol => rtol.max(array.header.epsilon),
        }
    }

    /// The arrays of both, side by side.
    fn pairs(
        &self,
        other: &Content,
    ) -> io::Result<impl Iterator<Item = io::Result<[Option<Array>; 2]>> + use<>> {
        let (mut ours, mut theirs) = (self.reference.open()?, other.open()?);
        let mut next = move || Ok([Array::read(&mut ours)?, Array::read(&mut theirs)?]);
        Ok(std::iter::from_fn(move || {
            Some(next()).filter(|pair| !matches!(pair, Ok([None, None])))
        }))
    }

    pub fn learn(&mut self, other: &Content) -> io::Result<()> {
        if other.hash == self.reference.hash {
            return Ok(());
        }
        for (at, pair) in self.pairs(other)?.enumerate() {
            let (ours, theirs) = match pair? {
                [Some(ours), Some(theirs)] if ours.header == theirs.header => (ours, theirs),
                _ => {
                    self.hopeless = true;
                    break;
                }
            };
            let errors = ours.errors(&theirs);
            let agrees = errors.are_within(self.rtol_for(&ours), Errors::default());
            if self.chance.len() == at {
                self.chance.push(Some(Errors::default()));
            }
            self.chance[at] = self.chance[at].filter(|_| agrees).map(|before| Errors {
                mean: before.mean.max(errors.mean),
                worst: before.worst.max(errors.worst),
                ..before
            });
            if !agrees {
                self.varying.get_or_insert(ours.header.name);
            }
        }
        Ok(())
    }

    pub fn compare(&self, got: &Content) -> io::Result<Likeness> {
        let differs = |sides: [Option<String>; 2]| {
            let [expected, got] = sides.map(|it| it.map(|it| crate::text::printable(&it)));
            Ok(Likeness::Other(Difference {
                expected,
                got,
                ..Difference::default()
            }))
        };
        if self.hopeless {
            let why = "has arrays of other shapes in each run without faults";
            return Ok(Likeness::Unknown(why.into()));
        }
        let is_same = got.hash == self.reference.hash;
        for (at, pair) in self.pairs(got)?.enumerate().take_while(|_| !is_same) {
            match pair? {
                [Some(ours), Some(theirs)] if ours.header == theirs.header => {
                    let chance = (self.chance.get(at).copied()).unwrap_or(Some(Errors::default()));
                    let errors = ours.errors(&theirs);
                    if chance.is_some_and(|it| !errors.are_within(self.rtol_for(&ours), it)) {
                        let show = |it: Array| Some(it.show_element(errors.worst_at));
                        return differs([ours, theirs].map(show));
                    }
                }
                pair => return differs(pair.map(|it| it.map(|it| it.show_kind()))),
            }
        }
        Ok(match &self.varying {
            Some(name) => Likeness::Unknown(crate::text::printable(&format!(
                "has an array that differs between runs without faults, {name:.200}"
            ))),
            None if got.is_cut() && !is_same => Likeness::Unknown(super::TOO_LONG.into()),
            None => Likeness::Same,
        })
    }
}
