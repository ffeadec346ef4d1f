//! Where events go: the latest in memory, each to the events files, and a line to the log.

use std::collections::VecDeque;
use std::io;
use std::path::{self, Path};
use std::process;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cufaultinj_guest::Appender;
use serde::Serialize;

use crate::{Error, Event};

/// How many of the latest events are kept in memory.
pub(crate) const KEPT: usize = 1000;
const LINES_PER_SECOND: u32 = 20;

/// The config's `eventsPath`.
pub(crate) struct EventsFile {
    /// The absolute path, in which `%p` stands for the process id.
    template: String,
    file: Appender,
    pid: u32,
}

impl EventsFile {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let open = || {
            let mut events = Self::of(path::absolute(path)?.to_string_lossy().into_owned());
            events.file.open()?;
            Ok(events)
        };
        open().map_err(|error: io::Error| {
            Error::State(format!(
                "cannot write the eventsPath {}: {error}; name a file in a writable folder",
                path.display()
            ))
        })
    }

    fn of(template: String) -> Self {
        let pid = process::id();
        Self {
            file: Appender::new(template.replace("%p", &pid.to_string()).into()),
            template,
            pid,
        }
    }

    /// A forked child may have one of its own.
    fn file(&mut self) -> &mut Appender {
        if self.pid != process::id() {
            *self = Self::of(self.template.clone());
        }
        &mut self.file
    }
}

/// Writes to every file, even if one fails.
fn write<'a>(
    files: impl Iterator<Item = &'a mut Appender>,
    what: &str,
    values: impl IntoIterator<Item = impl Serialize>,
) -> io::Result<()> {
    let mut files = files.peekable();
    if files.peek().is_none() {
        return Ok(());
    }
    let line = |value| serde_json::to_string(&value).expect("records have only string keys");
    let lines = Vec::from_iter(values.into_iter().map(line)).join("\n");
    let mut written = Ok(());
    for file in files.filter(|_| !lines.is_empty()) {
        if let Err(error) = file.append(&lines) {
            let path = file.path().display();
            written = Err(io::Error::other(format!(
                "cannot write {what} to {path}: {error}"
            )));
        }
    }
    written
}

#[derive(Default)]
pub(crate) struct Journal {
    latest: VecDeque<Arc<Event>>,
    pub file: Option<EventsFile>,
    /// The command line's and the test kit's own copies of the events...
    pub copies: Vec<Appender>,
    /// ...and their notes.
    pub notes: Vec<Appender>,
    /// What events say of the process, under the command line.
    pub process: Option<String>,
    pub early: Vec<String>,
    /// How many children it has forked since it got that name.
    pub forks: u64,
    /// The process is ending.
    pub closed: bool,
    second: Option<(Instant, u32)>,
    unlogged: u64,
}

impl Journal {
    pub fn record(&mut self, event: &Arc<Event>) -> io::Result<()> {
        let written = self.write(event);
        if self.latest.len() == KEPT {
            self.latest.pop_front();
        }
        self.latest.push_back(Arc::clone(event));
        written
    }

    /// Takes back an event whose fault did not take effect after all.
    pub fn retract(&mut self, mut event: Event) -> io::Result<()> {
        if let Some(position) = self.latest.iter().rposition(|kept| **kept == event) {
            self.latest.remove(position);
        }
        event.retracted = true;
        self.write(&event)
    }

    fn write(&mut self, event: &Event) -> io::Result<()> {
        let own = self.file.iter_mut().map(EventsFile::file);
        write(own.chain(&mut self.copies), "events", [event])
    }

    pub fn note(&mut self, notes: impl IntoIterator<Item = impl Serialize>) -> io::Result<()> {
        write(self.notes.iter_mut(), "counts", notes)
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

    /// Names a forked child after its parent, as in `0/2` for the second that process 0 has forked.
    pub fn forked(&mut self) {
        let forks = std::mem::take(&mut self.forks);
        self.process = self
            .process
            .take()
            .map(|parent| format!("{parent}/{forks}"));
    }

    pub fn latest(&self) -> Vec<Event> {
        self.latest.iter().map(|it| Event::clone(it)).collect()
    }

    pub fn clear(&mut self) {
        self.latest.clear();
    }
}
