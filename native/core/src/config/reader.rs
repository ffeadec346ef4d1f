//! Reads JSON as people write it into serde types, and places every error at a line and column.
//!
//! Structs skip comment keys; maps keep every key. Numbers and Booleans may be in quotes.

use std::collections::HashSet;
use std::fmt;

use jsonc_parser::ast::{ObjectProp, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};

use super::MAX_BYTES;
use crate::catalogue;
use crate::error::{Error, quoted, unknown};

const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Parses `text`; `source` names it in errors.
pub(super) fn read<T: DeserializeOwned>(text: &str, source: &str) -> Result<T, Error> {
    if text.len() > MAX_BYTES {
        return Err(super::too_large(source));
    }
    let text = &text[crate::text_file::mark_length(text.as_bytes())..];
    let refuse = |offset: usize, message: &dyn fmt::Display| {
        let before = &text[..text.floor_char_boundary(offset)];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        Error::Invalid(format!("{source}:{line}:{column}: {message}"))
    };
    let root = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &SYNTAX)
        .map_err(|error| {
            let (at, what) = (error.range().start, error.kind());
            match text.get(at..).and_then(|rest| rest.lines().next()) {
                Some(rest) => refuse(at, &format_args!("{what}, at {}", quoted(rest))),
                None => refuse(at, what),
            }
        })?
        .value
        .ok_or_else(|| refuse(0, &"there is nothing here; expected a JSON object"))?;
    T::deserialize(Node(&root))
        .map_err(|problem| refuse(problem.offset.unwrap_or(root.start()), &problem))
}

pub(super) fn is_comment(key: &str) -> bool {
    (key.starts_with(['_', '$']) || key.contains("comment") || key.contains("Comment"))
        && catalogue::named(key).is_empty()
}

#[derive(Debug)]
struct Problem {
    message: String,
    offset: Option<usize>,
}

impl Problem {
    /// The innermost value places the problem, and lends it its key.
    fn at(mut self, offset: usize, key: Option<&str>) -> Self {
        if self.offset.is_none() {
            self.offset = Some(offset);
            if let Some(key) = key {
                self.message = format!("{}: {}", quoted(key), self.message);
            }
        }
        self
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

impl de::Error for Problem {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self {
            message: message.to_string(),
            offset: None,
        }
    }

    fn unknown_field(key: &str, valid: &'static [&'static str]) -> Self {
        Self::custom(unknown("key", key, valid.iter().copied()))
    }

    fn unknown_variant(name: &str, valid: &'static [&'static str]) -> Self {
        Self::custom(unknown("value", name, valid.iter().copied()))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom(format_args!("the key {key:?} is required"))
    }
}

#[derive(Clone, Copy)]
struct Node<'a>(&'a Value<'a>);

impl<'a> Node<'a> {
    /// The text of a string, number or Boolean.
    fn scalar(self) -> Option<&'a str> {
        match self.0 {
            Value::StringLit(text) => Some(&text.value),
            Value::NumberLit(number) => Some(number.value),
            Value::BooleanLit(flag) => Some(if flag.value { "true" } else { "false" }),
            _ => None,
        }
    }

    fn expected(self, what: &str) -> Problem {
        let found = match self.0 {
            Value::Object(_) => "an object".to_owned(),
            Value::Array(_) => "a list".to_owned(),
            _ => self.scalar().map_or("null".to_owned(), quoted),
        };
        de::Error::custom(format_args!("expected {what}, not {found}"))
    }

    fn float(self) -> Option<f64> {
        self.scalar()?
            .trim()
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
    }

    /// A whole number, also where it is written `3.0` or `1e6`.
    fn whole<T: TryFrom<i128>>(self) -> Option<T> {
        let exact = self.scalar()?.trim().parse().ok();
        let written_as_float = || self.float().filter(|f| f.fract() == 0.0).map(|f| f as i128);
        exact.or_else(written_as_float)?.try_into().ok()
    }

    fn object<'de, V: Visitor<'de>>(self, comments: bool, visitor: V) -> Result<V::Value, Problem> {
        let object = self
            .0
            .as_object()
            .ok_or_else(|| self.expected("an object"))?;
        visitor.visit_map(Entries {
            rest: object.properties.iter(),
            current: None,
            seen: HashSet::new(),
            comments,
        })
    }
}

macro_rules! scalars {
    ($($method:ident => $visit:ident, $what:literal, $read:expr;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            visitor.$visit($read(self).ok_or_else(|| self.expected($what))?)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Node<'_> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.0 {
            Value::Object(_) => self.deserialize_map(visitor),
            Value::Array(_) => self.deserialize_seq(visitor),
            Value::NullKeyword(_) => visitor.visit_unit(),
            _ => self.deserialize_str(visitor),
        }
    }

    scalars! {
        deserialize_str => visit_str, "text", Node::scalar;
        deserialize_string => visit_str, "text", Node::scalar;
        deserialize_f64 => visit_f64, "a number", Node::float;
        deserialize_i64 => visit_i64, "a whole number", Node::whole;
        deserialize_u64 => visit_u64, "a whole number, 0 or more", Node::whole;
        deserialize_u32 => visit_u32, "a whole number from 0 to 4294967295", Node::whole;
        deserialize_bool => visit_bool, "true or false",
            |node: Self| node.scalar()?.trim().to_lowercase().parse().ok();
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.0 {
            Value::NullKeyword(_) => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let list = self.0.as_array().ok_or_else(|| self.expected("a list"))?;
        visitor.visit_seq(Items(list.elements.iter()))
    }

    /// Each part of a tuple reads this same value.
    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        parts: usize,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        visitor.visit_seq(Items(std::iter::repeat_n(self.0, parts)))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.object(false, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.object(true, visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let name = self.scalar().ok_or_else(|| self.expected("a name"))?;
        visitor.visit_enum(name.into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 u8 u16 f32 char bytes byte_buf unit unit_struct newtype_struct
        tuple_struct identifier ignored_any
    }
}

struct Items<I>(I);

impl<'de, 'a, I: Iterator<Item = &'a Value<'a>>> de::SeqAccess<'de> for Items<I> {
    type Error = Problem;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Problem> {
        let read = |item| {
            seed.deserialize(Node(item))
                .map_err(|e| e.at(item.start(), None))
        };
        self.0.next().map(read).transpose()
    }
}

struct Entries<'a> {
    rest: std::slice::Iter<'a, ObjectProp<'a>>,
    current: Option<&'a ObjectProp<'a>>,
    seen: HashSet<&'a str>,
    /// Whether keys may be comments, which are skipped.
    comments: bool,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Problem;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Problem> {
        self.current = self
            .rest
            .find(|entry| !(self.comments && is_comment(entry.name.as_str())));
        let Some(entry) = self.current else {
            return Ok(None);
        };
        let name = entry.name.as_str();
        let key = if self.seen.insert(name) {
            seed.deserialize(name.into_deserializer())
        } else {
            Err(de::Error::custom(format_args!(
                "duplicate key {}",
                quoted(name)
            )))
        };
        key.map(Some)
            .map_err(|problem: Problem| problem.at(entry.start(), None))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Problem> {
        let entry = self.current.expect("serde reads a key before its value");
        seed.deserialize(Node(&entry.value))
            .map_err(|problem| problem.at(entry.value.start(), Some(entry.name.as_str())))
    }
}
