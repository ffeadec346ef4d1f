//! What a report keeps of a child's output.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use cufaultinj_sweep::text::printable;

use super::files::OUTPUT_BYTES;

/// Enough to hold all of a runtime's last words.
const READ_BYTES: u64 = 1 << 16;

/// The end of what has been printed into this file from that offset on.
pub fn end_of(path: &Path, offset: u64) -> String {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|mut file| {
        let last = file.metadata()?.len().saturating_sub(READ_BYTES);
        file.seek(SeekFrom::Start(last.max(offset)))?;
        file.take(READ_BYTES).read_to_end(&mut bytes)
    });
    let text = String::from_utf8_lossy(&bytes);
    let text = &text[..noise(&text).unwrap_or(text.len())];
    let start = text.ceil_char_boundary(text.len().saturating_sub(OUTPUT_BYTES));
    printable(text[start..].trim_end())
}

/// Where a crash's report stops being about the body. A JVM goes on to name a log, which is deleted
/// with the folder; Python to the test runner's frames, and then to all of its modules.
fn noise(text: &str) -> Option<usize> {
    let python = text.rfind("Fatal Python error").and_then(|start| {
        let ends = [
            "/_pytest/",
            "/unittest/",
            "/cufaultinj/_",
            "Extension modules:",
        ];
        let end = ends.iter().filter_map(|it| text[start..].find(it)).min()?;
        text[..start + end].rfind('\n')
    });
    let java = ["\n# No core dump", "\n# Core dump will"].map(|it| text.find(it));
    python.or(java[0]).or(java[1])
}
