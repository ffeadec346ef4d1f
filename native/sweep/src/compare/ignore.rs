//! Writes the patterns with which a user can leave lines out.

use std::sync::LazyLock;

use regex::Regex;

use super::Setting;

/// A longer line is known by its start.
const MAX_CHARS: usize = 120;

/// Matches this line, also with other numbers and other spacing.
pub(super) fn ignoring(line: &str) -> Setting {
    static PIECE: LazyLock<Regex> = LazyLock::new(|| {
        crate::last_words::regex(r"(?<number>\s*[\w.+-]*\d[\w.+-]*)|(?<gap>\s+)|[\w.+-]+|.")
    });
    let mut pattern = String::from("^");
    for piece in PIECE.captures_iter(line) {
        if piece.get_match().start() > MAX_CHARS {
            return Setting::Ignore(pattern);
        }
        pattern += &match (piece.name("number"), piece.name("gap")) {
            (Some(it), _) if it.as_str().trim().parse::<f64>().is_ok() => r"\s*[-+.eE\d]+".into(),
            (Some(_), _) => r"\s*[-+.\w]*\d[-+.\w]*".into(),
            (_, Some(_)) if &piece[0] != " " => r"\s+".into(),
            _ => regex::escape(&piece[0]).replace(crate::text::is_unsafe, "."),
        };
    }
    Setting::Ignore(pattern + "$")
}
