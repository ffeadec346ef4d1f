//! Where events go: the latest in memory, each to the events files, and a line to the log.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::path::{self, Path};
use std::process;
use std::time::{Duration, Instant};

use crate::{Error, Event};

/// How many of the latest events are kept in memory.
const KEPT: usize = 1000;
const LINES_PER_SECOND: u32 = 20;

/// A JSON Lines file that any number of processes may append to.
pub(crate) struct EventsFile {
    /// The absolute path, in which `%p` stands for the process id.
    template: String,
    file: File,
    pid: u32,
    /// Whether the last write failed, perhaps in the middle of a line.
    failed: bool,
}

impl EventsFile {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let open = || {
            let template = path::absolute(path)?.to_string_lossy().into_owned();
            Ok(Self {
                file: Self::append_to(&template)?,
                template,
                pid: process::id(),
                failed: false,
            })
        };
        open().map_err(|error: io::Error| {
            Error::State(format!(
                "cannot write the eventsPath {}: {error}; name a file in a writable folder",
                path.display()
            ))
        })
    }

    fn append_to(template: &str) -> io::Result<File> {
        File::options()
            .create(true)
            .append(true)
            .open(template.replace("%p", &process::id().to_string()))
    }

    /// One `write` of the whole line, so that lines from several processes do not mix.
    fn append(&mut self, line: &str, pid: u32) -> io::Result<()> {
        if self.pid != pid {
            (self.file, self.pid) = (Self::append_to(&self.template)?, pid);
        }
        self.file
            .write_all(format!("{}{line}\n", if self.failed { "\n" } else { "" }).as_bytes())
    }

    fn write(&mut self, line: &str, pid: u32) {
        let result = self.append(line, pid);
        if let (Err(error), false) = (&result, self.failed) {
            log::error!(
                "cannot write an event to {}: {error}; faults go on, but the file will lack them",
                self.template
            );
        }
        self.failed = result.is_err();
    }
}

#[derive(Default)]
pub(crate) struct Journal {
    latest: VecDeque<Event>,
    /// The config's `eventsPath`.
    pub file: Option<EventsFile>,
    /// The command line's and the test kit's own copies.
    pub tee: Vec<EventsFile>,
    /// The process is ending.
    pub closed: bool,
    second: Option<(Instant, u32)>,
    unlogged: u64,
}

impl Journal {
    pub fn record(&mut self, event: Event) {
        if self.file.is_some() || !self.tee.is_empty() {
            let line = serde_json::to_string(&event).expect("events have only string keys");
            let pid = process::id();
            self.file
                .iter_mut()
                .chain(&mut self.tee)
                .for_each(|file| file.write(&line, pid));
        }
        self.log(&event);
        if self.latest.len() == KEPT {
            self.latest.pop_front();
        }
        self.latest.push_back(event);
    }

    /// Logs a line, unless too many came this second.
    pub fn log(&mut self, line: &dyn std::fmt::Display) {
        if !log::log_enabled!(log::Level::Info) {
            return;
        }
        if self
            .second
            .take_if(|(start, _)| start.elapsed() >= Duration::from_secs(1))
            .is_some()
        {
            self.log_the_rest();
        }
        let (_, lines) = self.second.get_or_insert_with(|| (Instant::now(), 0));
        if *lines < LINES_PER_SECOND {
            *lines += 1;
            log::info!("{line}");
        } else {
            self.unlogged += 1;
        }
    }

    pub fn log_the_rest(&mut self) {
        match std::mem::take(&mut self.unlogged) {
            0 => {}
            count => log::info!("{count} more faults came too fast to log"),
        }
    }

    /// Forgets the latest event of a rule, whose fault did not take effect after all.
    pub fn retract(&mut self, rule: &str) {
        if let Some(last) = self.latest.iter().rposition(|event| event.rule == rule) {
            self.latest.remove(last);
        }
    }

    pub fn latest(&self) -> Vec<Event> {
        self.latest.iter().cloned().collect()
    }

    pub fn clear(&mut self) {
        self.latest.clear();
    }
}
