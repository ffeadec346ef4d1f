//! What a finished scenario left behind.

use std::fs;
use std::path::Path;
use std::process::ExitStatus;

use serde_json::Value;
use tempfile::TempDir;

#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    /// What no step has read yet.
    pub stdout: String,
    pub stderr: String,
    pub(crate) folder: TempDir,
}

impl Outcome {
    /// The scenario's working folder, which lives as long as this does.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The events in `events.jsonl` of the working folder.
    pub fn events(&self) -> Vec<Value> {
        read_events(&self.folder().join("events.jsonl"))
    }

    /// The library's lines on standard error, without their prefix.
    pub fn messages(&self) -> Vec<&str> {
        let lines = self.stderr.lines();
        lines
            .filter_map(|it| it.strip_prefix("cufaultinj: "))
            .collect()
    }

    #[track_caller]
    pub fn expect_status(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{self:#?}");
        assert!(!self.stderr.contains("panicked"), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn expect_success(self) -> Self {
        self.expect_status(0)
    }

    #[track_caller]
    pub fn expect_stderr(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in {self:#?}");
        self
    }
}

/// Reads a JSON Lines file, every line of which must be whole.
#[track_caller]
pub fn read_events(path: &Path) -> Vec<Value> {
    let text = fs::read_to_string(path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{line}: {error}"));
    text.lines().map(parse).collect()
}
