//! Reads an events file.
//!
//! An injection whose fault did not take effect is followed by its own line again, with
//! `"retracted": true`.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::iter;

use serde::{Deserialize, Serialize};

use crate::hash::stable_hash;
use crate::text_file::mark_length;

/// Far more than any event needs.
const MAX_LINE: u64 = 64 << 20;

/// A line that is not blank. It need not be an event, or even JSON.
pub struct Line {
    /// Counted from 1.
    pub number: u64,
    /// With its end, unless it is a last line that was cut off.
    pub text: Vec<u8>,
}

/// What tells an injection from every other.
#[derive(Serialize, Deserialize)]
struct Key {
    time: String,
    pid: u32,
    rule: String,
    n: u64,
    #[serde(default, skip_serializing)]
    retracted: bool,
}

impl Line {
    fn key(&self) -> Option<Key> {
        serde_json::from_slice(&self.text).ok()
    }

    fn retraction(&self) -> Option<Key> {
        memchr::memmem::find(&self.text, b"\"retracted\"")?;
        self.key().filter(|key| key.retracted)
    }
}

/// Each line of the file, less the retractions and the events that they take back.
///
/// It reads the file twice, and holds one line and a hash of each retraction.
pub fn standing(mut file: impl Read + Seek) -> io::Result<impl Iterator<Item = io::Result<Line>>> {
    // The lines to leave out, by their key: two for each retraction.
    let mut void = HashMap::<u64, u32>::new();
    for line in lines(&mut file) {
        if let Some(key) = line?.retraction() {
            *void.entry(stable_hash(&key)).or_default() += 2;
        }
    }
    // What a live process appends from here on has not been searched for retractions.
    let length = file.stream_position()?;
    file.rewind()?;
    let mut is_void = move |line: &Line| {
        let key = (!void.is_empty()).then(|| line.key())??;
        let left = void.get_mut(&stable_hash(&key))?;
        *left = left.checked_sub(1)?;
        Some(())
    };
    Ok(lines(file.take(length))
        .filter(move |line| line.as_ref().ok().and_then(&mut is_void).is_none()))
}

fn lines(file: impl Read) -> impl Iterator<Item = io::Result<Line>> {
    let (mut reader, mut number) = (BufReader::new(file), 0);
    let all = iter::from_fn(move || {
        let mut text = Vec::new();
        number += 1;
        let read = reader.by_ref().take(MAX_LINE).read_until(b'\n', &mut text);
        // Files that were joined may each have had one.
        text.drain(..mark_length(&text));
        match read {
            Ok(0) => None,
            Ok(length) if length as u64 == MAX_LINE => Some(Err(io::Error::other(format!(
                "line {number} is too long to be an event"
            )))),
            read => Some(read.map(|_| Line { number, text })),
        }
    });
    all.filter(|line| !matches!(line, Ok(line) if line.text.trim_ascii().is_empty()))
}
