//! Reads the files that people give us. Some editors start a file with a byte-order mark.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::Path;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The length of the mark that `text` starts with, or 0.
pub fn mark_length(text: &[u8]) -> usize {
    let mark = BYTE_ORDER_MARK.as_bytes();
    if text.starts_with(mark) {
        mark.len()
    } else {
        0
    }
}

/// The contents of a file or a pipe, without its mark.
pub fn open(path: &Path) -> io::Result<impl Read + use<>> {
    let (mut file, mut start) = (BufReader::new(File::open(path)?), Vec::new());
    file.by_ref()
        .take(BYTE_ORDER_MARK.len() as u64)
        .read_to_end(&mut start)?;
    start.drain(..mark_length(&start));
    Ok(Cursor::new(start).chain(file))
}
