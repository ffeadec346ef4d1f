//! Reads what runtimes and sanitizers print as a process fails.

use std::sync::LazyLock;

use cufaultinj_stack::file_name;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::known;
use crate::text::printable;

pub(crate) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// What is known about a crash.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Death {
    pub signal: Option<u8>,
    /// The failed check or the class of the programming error, and its source line.
    pub check: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The message of the exception that has aborted the process.
    pub what: Option<String>,
}

impl Death {
    pub(crate) fn of(signal: u8, output: &str) -> Death {
        static PATTERNS: LazyLock<[Regex; 2]> =
            LazyLock::new(|| [known::FAILED_CHECK, known::ABORT_MESSAGE].map(regex));
        let is_abort = |_: &Captures| i32::from(signal) == libc::SIGABRT;
        let last = |it: &Regex| it.captures_iter(output).last().filter(is_abort);
        let [check, what] = PATTERNS.each_ref().map(last);
        Death {
            signal: Some(signal),
            what: what.map(|it| it["what"].to_owned()),
            ..check.map_or_else(Death::default, |it| Death::at(&it, "check"))
        }
    }

    fn at(found: &Captures, check: &str) -> Death {
        Death {
            check: Some(found[check].trim().to_owned()),
            file: found.name("file").map(|it| file_name(it.as_str()).into()),
            line: found.name("line").and_then(|it| it.as_str().parse().ok()),
            ..Death::default()
        }
    }
}

/// The last exception that is printed in this text: its class, and its line if that is given.
pub(crate) fn printed_exception(text: &str) -> Option<(String, Death)> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| known::PRINTED_EXCEPTION.map(regex));
    let found = (PATTERNS.iter()).find_map(|it| it.captures_iter(text).last())?;
    Some((found["class"].to_owned(), Death::at(&found, "class")))
}

/// Whether the text shows that its last exception follows from another.
pub(crate) fn prints_excuse(text: &str) -> bool {
    static EXCUSE: LazyLock<Regex> = LazyLock::new(|| regex(known::PRINTED_EXCUSE));
    EXCUSE.is_match(text)
}

/// The lines of `printed` with which a sanitizer begins an error report, or sums it up.
pub fn sanitizer_reports(printed: &str) -> impl Iterator<Item = String> {
    static REPORT: LazyLock<Regex> = LazyLock::new(|| regex(known::SANITIZER_REPORT));
    (REPORT.find_iter(printed)).map(|it| printable(&format!("{:.300}", it.as_str())))
}

/// What stays of such a line from run to run. Of its numbers, that is only the source line's.
pub fn sanitizer_key(report: &str) -> String {
    static NUMBERS: LazyLock<Regex> = LazyLock::new(|| regex(r"(:\d+)|0x[0-9a-f]+|\d+"));
    NUMBERS.replace_all(report, "$1").into()
}
