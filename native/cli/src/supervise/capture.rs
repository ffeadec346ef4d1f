//! Keeps a fixed amount about a program's output, however much it prints.

use std::collections::BTreeMap;

use cufaultinj_sweep::last_words::{sanitizer_key, sanitizer_reports};
use cufaultinj_sweep::text::{last_lines, printable};

const TAIL_BYTES: usize = 4096;
const TAIL_LINES: usize = 40;
const MAX_REPORTS: usize = 100;

#[derive(Default)]
pub struct Capture {
    tail: Vec<u8>,
    /// One of each kind of sanitizer's report, by its key.
    pub sanitizer: BTreeMap<String, String>,
}

impl Capture {
    pub fn keep(&mut self, bytes: &[u8]) {
        // A read may end in the middle of a line, so only whole lines are searched.
        let lines_end = |text: &[u8]| {
            text.iter()
                .rposition(|&b| b == b'\n')
                .map_or(0, |at| at + 1)
        };
        let searched = lines_end(&self.tail);
        self.tail.extend(bytes);
        let lines = String::from_utf8_lossy(&self.tail[searched..lines_end(&self.tail)]);
        for report in sanitizer_reports(&lines) {
            if self.sanitizer.len() < MAX_REPORTS {
                self.sanitizer
                    .entry(sanitizer_key(&report))
                    .or_insert(report);
            }
        }
        self.tail
            .drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }

    pub fn tail(&self) -> String {
        let text = printable(&String::from_utf8_lossy(&self.tail));
        last_lines(&text, TAIL_LINES).to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn captured(reads: &[&str]) -> Capture {
        let mut capture = Capture::default();
        reads.iter().for_each(|read| capture.keep(read.as_bytes()));
        capture
    }

    #[test]
    fn a_sanitizers_report_is_seen_however_reads_fall() {
        let (text, more) = (
            "one\n==7==ERROR: AddressSanitizer: SEGV\n",
            "x".repeat(1 << 20),
        );
        for cut in 0..text.len() {
            let (head, rest) = text.split_at(cut);
            let report = captured(&[head, rest, &more])
                .sanitizer
                .into_values()
                .next();
            assert!(
                report.is_some_and(|line| line.starts_with("==7==ERROR")),
                "{cut}"
            );
        }
        assert!(
            captured(&["CUDA: runtime error: no memory\n"])
                .sanitizer
                .is_empty()
        );
    }

    #[test]
    fn only_the_end_is_kept() {
        let tail = captured(&[&"x".repeat(1 << 20), "end\n"]).tail();
        assert!(tail.ends_with("xend") && tail.len() <= TAIL_BYTES);
    }
}
