//! The ways to name calls: a function, a callback id, a glob or a group.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use wildmatch::WildMatch;

use crate::catalogue::{self, Api, FnId, FnSet, Group, Library, Table};
use crate::error::{quoted, unknown};

/// The prefixes that hold a pattern to one API, as in `runtime:214` and `driver:*`.
pub(super) const RUNTIME: &str = "runtime:";
pub(super) const DRIVER: &str = "driver:";

/// One entry of `call` or `except`.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern {
    text: String,
    functions: Arc<FnSet>,
}

impl Pattern {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Every function that the pattern covers.
    pub fn functions(&self) -> &FnSet {
        &self.functions
    }

    /// Whose functions those are, unless they are CUDA's.
    pub fn library(&self) -> Option<Library> {
        self.functions.iter().next()?.info().library
    }

    /// Where a rule on this pattern listens. A group's runtime calls all come to the driver.
    pub(super) fn targets(&self) -> FnSet {
        let is_group = self.text.starts_with('@');
        let listens = |id: &FnId| !is_group || id.api() != Api::Runtime;
        self.functions.iter().filter(listens).collect()
    }
}

fn group(name: &str) -> Result<FnSet, String> {
    let group = Group::all().find(|group| group.name() == name);
    let names = Group::all().map(|group| group.name());
    let group = group.ok_or_else(|| unknown("group", name, names))?;
    Ok(catalogue::functions()
        .filter(|f| f.group == Some(group))
        .map(|f| f.id)
        .collect())
}

/// Only a glob that starts with a library's prefix reaches it.
fn glob(text: &str) -> FnSet {
    let glob = WildMatch::new(text);
    let library = Library::all().find(|library| text.starts_with(library.table().prefix));
    let prefix = text.split(['*', '?']).next().unwrap_or_default();
    let mut found = FnSet::default();
    for function in catalogue::functions().filter(|function| function.library == library) {
        // A library may have only the later forms: `cublasSgemm` is `cublasSgemm_v2`.
        let by_stem = || library.is_some() && glob.matches(function.stem());
        if function.name.starts_with(prefix) && (glob.matches(function.name) || by_stem()) {
            found.insert(function.id);
            if !text.ends_with('*') || function.group.is_some() {
                found |= &catalogue::named(function.name);
            }
        }
    }
    found.iter().filter(|id| !id.info().internal).collect()
}

fn resolve(text: &str) -> Result<FnSet, String> {
    let (api, name) = match (text.strip_prefix(RUNTIME), text.strip_prefix(DRIVER)) {
        (Some(name), _) => (Some(Api::Runtime), name),
        (_, Some(name)) => (Some(Api::Driver), name),
        _ => (None, text),
    };
    let found = if let Ok(id) = name.parse() {
        let hint =
            || format!("write the callback id {id} as \"{RUNTIME}{id}\" or \"{DRIVER}{id}\"");
        catalogue::by_id(api.ok_or_else(hint)?, id)
    } else if name.starts_with('@') {
        group(name)?
    } else if name.contains(['*', '?']) {
        glob(name)
    } else {
        let names = catalogue::functions().map(|function| function.name);
        let groups = Group::all().map(|group| group.name());
        Some(catalogue::named(name))
            .filter(|found| !found.is_empty())
            .ok_or_else(|| unknown("function", name, names.chain(groups)))?
    };
    let found: FnSet = found
        .iter()
        .filter(|id| api.is_none_or(|api| id.api() == api))
        .collect();
    if found.is_empty() {
        let glob = WildMatch::new(text);
        let beyond = catalogue::functions().find(|function| glob.matches(function.name));
        let hint = match beyond.and_then(|function| function.library) {
            Some(library) => {
                let Table { name, prefix, .. } = library.table();
                format!("to reach {name}'s, a glob must start with {prefix:?}")
            }
            None => "`cufaultinj calls` lists them".into(),
        };
        return Err(format!("{} matches no function; {hint}", quoted(text)));
    }
    Ok(found)
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        Ok(Self {
            text: text.to_owned(),
            functions: Arc::new(resolve(text)?),
        })
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.text.fmt(f)
    }
}

impl Serialize for Pattern {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(&self.text)
    }
}

/// The functions at which a rule with this `call` would match.
pub fn select<S: AsRef<str>>(patterns: &[S]) -> Result<FnSet, String> {
    patterns.iter().try_fold(FnSet::default(), |mut all, text| {
        all |= &text.as_ref().parse::<Pattern>()?.targets();
        Ok(all)
    })
}

/// Reads one pattern, or a list of them.
pub(super) fn one_or_many<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Pattern>, D::Error> {
    struct Patterns;

    impl<'de> de::Visitor<'de> for Patterns {
        type Value = Vec<Pattern>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a function, a glob, a group, or a list of these")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
            Ok(vec![text.parse().map_err(E::custom)?])
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
            Vec::deserialize(de::value::SeqAccessDeserializer::new(list))
        }
    }

    input.deserialize_any(Patterns)
}
