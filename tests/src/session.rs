//! A running program, which a test may talk to line by line.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::{Outcome, Scenario};

const POLL: Duration = Duration::from_millis(5);

pub struct Session {
    child: Child,
    lines: Receiver<String>,
    deadline: Instant,
    /// Taken when the outcome takes over.
    folder: Option<TempDir>,
}

impl Session {
    pub(crate) fn start(scenario: Scenario) -> Self {
        let Scenario {
            mut command,
            folder,
            timeout,
        } = scenario;
        let stderr = File::create(folder.path().join("stderr.txt")).unwrap();
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(stderr);
        let spawned = command.process_group(0).spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = stdout.split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
        });
        let deadline = Instant::now() + timeout;
        Self {
            child,
            lines,
            deadline,
            folder: Some(folder),
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// A file in the working folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.as_ref().unwrap().path().join(name)
    }

    /// Standard error so far.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path("stderr.txt")).unwrap()).into_owned()
    }

    /// Sends a line. A program that has ended shows as a missing answer.
    pub fn send(&mut self, line: &str) {
        let stdin = self.child.stdin.as_mut().unwrap();
        let _ = stdin.write_all(format!("{line}\n").as_bytes());
    }

    /// The next line of standard output, or None at its end.
    #[track_caller]
    pub fn next_line(&mut self) -> Option<String> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        match self.lines.recv_timeout(left) {
            Ok(line) => Some(line),
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => panic!("the scenario is out of time"),
        }
    }

    /// Sends a line and reads the answer.
    #[track_caller]
    pub fn ask(&mut self, line: &str) -> String {
        self.send(line);
        match self.next_line() {
            Some(answer) => answer,
            None => panic!("{line:.200} ended the scenario: {:?}", self.child.wait()),
        }
    }

    /// Closes standard input and waits for the end.
    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        drop(self.child.stdin.take());
        let mut stdout = String::new();
        while let Some(line) = self.next_line() {
            stdout.extend([&line, "\n"]);
        }
        let status = loop {
            if let Some(status) = self.child.try_wait().unwrap() {
                break status;
            }
            assert!(Instant::now() < self.deadline, "the scenario does not exit");
            thread::sleep(POLL);
        };
        let stderr = self.stderr();
        Outcome {
            status,
            stdout,
            stderr,
            folder: self.folder.take().unwrap(),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.folder.is_none() {
            return;
        }
        if let Ok(None) = self.child.try_wait() {
            // SAFETY: signals only the process group of our own child, which is not reaped yet.
            unsafe { libc::killpg(self.pid() as i32, libc::SIGKILL) };
            let _ = self.child.wait();
        }
        if thread::panicking() {
            eprintln!("The scenario's standard error:\n{:.4000}", self.stderr());
        }
    }
}

/// Waits up to a minute for something that another process does.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        thread::sleep(POLL);
    }
}
