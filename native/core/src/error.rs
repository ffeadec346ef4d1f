//! The one error type that reaches users, through every interface.

use std::fmt;

use serde::Serialize;

/// The exit status for a refused config, or rules that cannot be armed (`EX_CONFIG`).
pub const EXIT_CONFIG: u8 = 78;

/// Why a request was refused. The text names the cause and what to do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", content = "message", rename_all = "camelCase")]
pub enum Error {
    /// The input is wrong wherever it is used.
    Invalid(String),
    /// The input is fine, but cannot work in this process now.
    State(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Invalid(message) | Self::State(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for Error {}

/// Users' text for a message: quoted, escaped and cut to a readable length.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The message for a name that is not among `valid`, with the nearest one that is.
pub(crate) fn unknown<'a>(what: &str, name: &str, valid: impl Iterator<Item = &'a str>) -> String {
    let typed = name.chars().take(80).collect::<String>().to_lowercase();
    let nearest = valid.min_by_key(|known| strsim::osa_distance(&typed, &known.to_lowercase()));
    let hint = nearest.map(|known| format!("; did you mean {}?", quoted(known)));
    format!(
        "unknown {what} {}{}",
        quoted(name),
        hint.unwrap_or_default()
    )
}
