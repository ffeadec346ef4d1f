//! Sets up one run of a program.

use std::env;
use std::ffi::OsStr;
use std::fmt::Display;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Outcome, Session, command, library, program};

/// A program that will run in a fresh working folder.
pub struct Scenario {
    pub(crate) command: Command,
    pub(crate) folder: TempDir,
    pub(crate) timeout: Duration,
}

impl Scenario {
    /// Runs `tests/scenarios/NAME.c`, under the command in `CUFAULTINJ_TEST_WRAPPER` if any.
    pub fn new(name: &str) -> Self {
        let wrapper = env::var("CUFAULTINJ_TEST_WRAPPER").unwrap_or_default();
        let mut words: Vec<_> = wrapper.split_whitespace().map(PathBuf::from).collect();
        words.push(program(name));
        Self::of(&words[0]).args(&words[1..])
    }

    /// Runs any program.
    pub fn of(program: impl AsRef<OsStr>) -> Self {
        let folder = TempDir::with_prefix("cufaultinj-test-").unwrap();
        let mut command = command(program);
        command.current_dir(folder.path());
        let timeout = Duration::from_secs(120);
        Self {
            command,
            folder,
            timeout,
        }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    /// For the whole run. The default is two minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sets a resource limit, such as `libc::RLIMIT_CPU`.
    pub fn limit(mut self, resource: libc::__rlimit_resource_t, value: u64) -> Self {
        let limit = libc::rlimit {
            rlim_cur: value,
            rlim_max: value,
        };
        // SAFETY: setrlimit is a plain system call, which may be made between fork and exec.
        unsafe {
            self.command
                .pre_exec(move || match libc::setrlimit(resource, &limit) {
                    0 => Ok(()),
                    _ => Err(std::io::Error::last_os_error()),
                })
        };
        self
    }

    /// Writes a file into the working folder.
    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::write(self.folder().join(name), content).unwrap();
        self
    }

    /// Has the driver load the library.
    pub fn injected(self) -> Self {
        self.env("CUDA_INJECTION64_PATH", library())
    }

    /// Injects, with this text or JSON value as `faults.json`.
    pub fn config(self, config: impl Display) -> Self {
        let scenario = self.injected().file("faults.json", config.to_string());
        scenario.env("FAULT_INJECTOR_CONFIG_PATH", "faults.json")
    }

    /// Injects this list of rules, with events going to `events.jsonl`.
    pub fn rules(self, rules: Value) -> Self {
        self.config(json!({"eventsPath": "events.jsonl", "rules": rules}))
    }

    pub fn start(self) -> Session {
        Session::start(self)
    }

    #[track_caller]
    pub fn run(self) -> Outcome {
        self.start().wait()
    }
}
