//! One call in a stack, as reports and events hold it.

use crate::names;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Language {
    #[default]
    Native,
    Java,
    Python,
}

/// One call in a stack. A native one has at most its function until it has been through
/// [`Symbols`](crate::Symbols).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Frame {
    /// The executable or library; in Java, the class; in Python, the file.
    pub module: String,
    /// An address inside the call instruction, as `addr2line` takes it; in Java, the index of the
    /// bytecode; in Python, 0.
    pub offset: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(default)]
    pub language: Language,
    /// Identifies the module's contents: its build id, or else a hash of its code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
    /// Other files and jars in which the process found this build, for when the module's own file
    /// is gone. Naming the frame takes them away, so no report has them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<PathBuf>,
    /// It was named on another machine, which has its module. Naming it again only takes this away.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_named: bool,
}

impl Frame {
    /// `train.c:31`, or else `libtrain.so+0x1f3`.
    pub fn location(&self) -> String {
        match (&self.file, self.line, self.language) {
            (Some(file), Some(line), _) => format!("{file}:{line}"),
            (_, _, Language::Native) => format!("{}+{:#x}", file_name(&self.module), self.offset),
            (file, _, _) => file.as_ref().unwrap_or(&self.module).clone(),
        }
    }

    /// The function without its return type, parameters, template arguments and whatever else a
    /// compiler adds; or else the module.
    pub fn short_name(&self) -> String {
        match (&self.function, self.language) {
            (None, _) => file_name(&self.module).to_owned(),
            (Some(function), Language::Native) => names::shorten(function),
            (Some(function), _) => function.clone(),
        }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let function = self.function.as_deref().unwrap_or("??");
        write!(f, "{function} at {}", self.location())
    }
}

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A name from a program's files, without the characters that a terminal obeys or XML refuses.
pub(crate) fn printable(name: &str) -> String {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    name.replace(is_unsafe, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_of_a_version_1_report_is_read_as_native() {
        let stored = r#"{"module":"/bin/train","offset":4660,"function":"main"}"#;
        let frame: Frame = serde_json::from_str(stored).unwrap();
        assert_eq!(frame.to_string(), "main at train+0x1234");
        assert_eq!(
            serde_json::to_string(&frame).unwrap(),
            stored.replace('}', r#","language":"native"}"#)
        );
    }

    #[test]
    fn a_java_method_keeps_its_name() {
        let frame = Frame {
            module: "a.Sort".into(),
            function: Some("a.Sort.<init>".into()),
            file: Some("Sort.java".into()),
            language: Language::Java,
            ..Frame::default()
        };
        assert_eq!(frame.short_name(), "a.Sort.<init>");
        assert_eq!(frame.location(), "Sort.java");
    }
}
