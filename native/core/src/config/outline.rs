//! Tells what a JSON text is meant to be, also if it is cut off or has mistakes.

use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ScannerOptions};

use super::reader::is_comment;

/// The value with which a text starts.
pub struct Outline {
    /// Its keys, if it is an object.
    keys: Vec<String>,
    pub(super) is_list: bool,
}

impl Outline {
    pub fn of(text: &str) -> Self {
        let text = &text[crate::text_file::mark_length(text.as_bytes())..];
        let mut scanner = Scanner::new(text, &ScannerOptions::default());
        let (mut keys, mut depth, mut last) = (Vec::new(), 0, None);
        while let Ok(Some(token)) = scanner.scan() {
            match token {
                Token::CommentLine(_) | Token::CommentBlock(_) => {}
                Token::OpenBrace => depth += 1,
                _ if depth == 0 => break,
                Token::CloseBrace if depth == 1 => break,
                Token::CloseBrace => depth -= 1,
                Token::String(text) => last = Some(text.into_owned()),
                Token::Word(word) => last = Some(word.to_owned()),
                Token::Colon if depth == 1 => keys.extend(last.take()),
                _ => {}
            }
        }
        keys.retain(|key| !is_comment(key));
        let is_list = depth == 0 && scanner.token() == Some(Token::OpenBracket);
        Self { keys, is_list }
    }

    fn has(&self, key: &str) -> bool {
        self.keys.iter().any(|own| own == key)
    }

    /// Whether at least half of the keys are a config's.
    pub fn is_config(&self) -> bool {
        let schema = std::cell::LazyCell::new(super::schema);
        let is_known = |key: &&String| schema["properties"].get(key).is_some();
        let known = self.keys.iter().filter(is_known).count();
        known > 0 && 2 * known >= self.keys.len()
    }

    pub fn is_event(&self) -> bool {
        ["rule", "n", "call"].iter().all(|key| self.has(key))
    }

    pub(super) fn is_rule(&self) -> bool {
        self.has("call") && !self.has("rules") && !self.is_event()
    }
}
