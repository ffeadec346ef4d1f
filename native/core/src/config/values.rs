//! Values that have more than one spelling: sizes, error codes and log levels.

use std::fmt;
use std::str::FromStr;

use log::LevelFilter;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::catalogue::codes::{self, Code};
use crate::error::{quoted, unknown};

/// Reads a `T` from a JSON number or string alike.
struct Spelled<T>(&'static str, std::marker::PhantomData<T>);

impl<T: FromStr<Err = String>> de::Visitor<'_> for Spelled<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.trim().parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

macro_rules! spelled {
    ($($kind:ty: $what:literal),*) => {$(
        impl<'de> Deserialize<'de> for $kind {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                input.deserialize_any(Spelled($what, std::marker::PhantomData))
            }
        }
    )*};
}

spelled!(Size: "a size", Code: "an error code", LogLevel: "a log level");

/// A number of bytes. `KiB` and a bare `k` are 1024, as in Spark and the JVM; `kB` is 1000.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Rounding would make one byte of a share such as 0.8.
        if text.parse::<f64>().is_ok_and(|bytes| bytes.fract() > 0.0) {
            return Err(format!("{} is not a whole number of bytes", quoted(text)));
        }
        let units = parse_size::Config::new();
        let units = if text.ends_with(['b', 'B']) {
            units
        } else {
            units.with_binary()
        };
        let refuse = |_| format!("{} is not a size, such as 4096 or \"64MiB\"", quoted(text));
        units.parse_size(text).map(Self).map_err(refuse)
    }
}

/// Tools that keep every number as a float write `2.0`.
fn whole(text: &str) -> Result<i64, std::num::ParseIntError> {
    text.strip_suffix(".0").unwrap_or(text).parse()
}

impl FromStr for Code {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text, whole(text)) {
            ("cudaSuccess" | "CUDA_SUCCESS", _) | (_, Ok(0)) => {
                Err(format!("{text} means success, which is no fault"))
            }
            (_, Ok(number)) => (number.try_into().map(Code::Number))
                .map_err(|_| format!("unknown code {number}: no error has it")),
            _ => codes::by_name(text).ok_or_else(|| unknown("code", text, codes::names())),
        }
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        match *self {
            Code::Number(number) => output.serialize_i32(number),
            code => output.serialize_str(code.name()),
        }
    }
}

/// One of the seven levels of NVIDIA's tool.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LogLevel(usize);

impl LogLevel {
    pub(super) const LEVELS: [(&str, LevelFilter); 7] = [
        ("trace", LevelFilter::Trace),
        ("debug", LevelFilter::Debug),
        ("info", LevelFilter::Info),
        ("warn", LevelFilter::Warn),
        ("error", LevelFilter::Error),
        ("critical", LevelFilter::Error),
        ("off", LevelFilter::Off),
    ];

    pub fn filter(self) -> LevelFilter {
        Self::LEVELS[self.0].1
    }
}

impl Default for LogLevel {
    fn default() -> Self {
        Self(2)
    }
}

impl FromStr for LogLevel {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let names = Self::LEVELS.map(|(name, _)| name);
        let lower = text.to_lowercase();
        let name = match lower.as_str() {
            "warning" => "warn",
            "err" => "error",
            name => name,
        };
        match (whole(text), names.iter().position(|&known| known == name)) {
            (Ok(level @ 0..=6), _) => Ok(Self(level as usize)),
            (Ok(_), _) => Err(format!("expected 0 (trace) to 6 (off), not {text}")),
            (_, Some(level)) => Ok(Self(level)),
            _ => Err(unknown("log level", text, names.into_iter())),
        }
    }
}

impl Serialize for LogLevel {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(Self::LEVELS[self.0].0)
    }
}
