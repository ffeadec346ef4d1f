//! Turns what programs print into text that is safe to show.

/// Whether a terminal would obey the character, or XML refuse it.
pub fn is_unsafe(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{fffe}' | '\u{ffff}')
}

pub(crate) fn in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// `text` without colour codes, and with other control characters replaced.
pub fn printable(text: &str) -> String {
    console::strip_ansi_codes(text)
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace(is_unsafe, "\u{fffd}")
}

/// "1 run", "2 runs", "2 matches".
pub fn counted(n: impl TryInto<u64>, noun: &str) -> String {
    match n.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        n if noun.ends_with("ch") || noun.ends_with('s') => format!("{n} {noun}es"),
        n => format!("{n} {noun}s"),
    }
}

pub fn last_lines(text: &str, count: usize) -> &str {
    let text = text.trim_end();
    let cut = text.rmatch_indices('\n').nth(count - 1);
    cut.map_or(text, |(at, _)| &text[at + 1..])
}
