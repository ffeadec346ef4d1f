//! `--preload`: a Python process, the server, that imports modules once and forks for each run.
//!
//! It is the user's own command under a supervisor, held by `server.py` before the program begins.
//! For a run it forks twice, and the first fork becomes the supervisor of the second.

mod advice;
mod python;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, IoSlice, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::process::{Child, Command};
use std::{env, iter};

use anyhow::{Context, Result, ensure};
use cufaultinj_core::job::{Job, NUMBERS_FILE, STDERR_PIPE};
use cufaultinj_sweep::text::last_lines;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{self, AddressFamily, ControlMessage, MsgFlags, SockFlag, SockType};

use super::options::Args;
use super::stop::Stop;
use crate::failure::refused;
use crate::job::Folder;
use crate::output::say;
use crate::supervise::{self, Outcome};
pub use advice::{advice, is_most};

/// The server and what it imports, under the names by which Python finds them.
pub const SCRIPTS: [(&str, &str); 2] = [
    ("sitecustomize.py", include_str!("server.py")),
    (
        "_cufaultinj_forks.py",
        include_str!("../../../../../python/cufaultinj/_forks.py"),
    ),
];
const SETTINGS_VARIABLE: &str = "CUFAULTINJ_PRELOAD";
/// The imports get this many seconds more than a `--timeout`, which is meant for runs without them.
const IMPORT_SECONDS: f64 = 60.0;

pub struct Server {
    socket: File,
    supervisor: Child,
    folder: Folder,
}

impl Server {
    /// Returns when the imports are made. `input` is like a run's, since Python looks at its kind.
    pub fn start(args: &Args, input: OwnedFd, stop: &Stop) -> Result<Server> {
        let refuse = |why: String| refused(format!("--preload cannot work: {why}"));
        if let Some(why) = python::unfit(&args.command)? {
            return Err(refuse(why).into());
        }
        say(format!("importing {}", args.preload.join(", ")));
        let (mut said, to_said) = io::pipe()?;
        let streams = [input, File::create("/dev/null")?.into(), to_said.into()];
        let server = Server::spawn(args, streams, stop)?;

        let limit = (args.shared().timeout)
            .and_then(|it| PollTimeout::try_from((1e3 * (it + IMPORT_SECONDS)) as u64).ok());
        let mut socket = [PollFd::new(server.socket.as_fd(), PollFlags::POLLIN)];
        let is_late = poll(&mut socket, limit) == Ok(0);
        if is_late {
            stop.now();
        }
        let mut answer = vec![0; 1 << 16];
        let length = (&server.socket).read(&mut answer)?;
        stop.check()?;
        let why = match &answer[..length] {
            _ if is_late => format!("the imports take {IMPORT_SECONDS} s more than --timeout"),
            b"ready" => return Ok(server),
            b"" => {
                let mut outcome = Vec::new();
                said.read_to_end(&mut outcome)?;
                server.last_words(&Outcome::read(&outcome)?)
            }
            why => String::from_utf8_lossy(why).into_owned(),
        };
        Err(refuse(why).into())
    }

    fn spawn(args: &Args, streams: [OwnedFd; 3], stop: &Stop) -> Result<Server> {
        let folder = Folder::create(&Job::default())?;
        for (name, text) in SCRIPTS {
            fs::write(folder.path().join(name), text).context("cannot write in TMPDIR")?;
        }
        let (family, kind) = (AddressFamily::Unix, SockType::SeqPacket);
        let (ours, theirs) = socket::socketpair(family, kind, None, SockFlag::SOCK_CLOEXEC)?;
        fcntl(&theirs, FcntlArg::F_SETFD(FdFlag::empty()))?;

        let mut supervisor = supervise::command(&folder, None);
        folder.attach(&mut supervisor)?;
        super::sanitizers::set_options(&mut supervisor, folder.path());
        let inherited = env::var_os("PYTHONPATH").filter(|it| !it.is_empty());
        let path =
            iter::once(folder.path().into()).chain(inherited.iter().flat_map(env::split_paths));
        let path = env::join_paths(path).context("set TMPDIR to a folder without a colon")?;
        let (descriptor, modules) = (theirs.as_raw_fd(), args.preload.join(","));
        let settings = format!("{descriptor},{NUMBERS_FILE},{modules}");
        supervisor
            .env("PYTHONPATH", path)
            .env(SETTINGS_VARIABLE, settings);
        Ok(Server {
            socket: ours.into(),
            supervisor: stop.spawn(supervisor, &args.command, streams)?,
            folder,
        })
    }

    /// Why the command has ended without an answer.
    fn last_words(&self, outcome: &Outcome) -> String {
        let ending = outcome
            .ending
            .map_or("was stopped".into(), |it| it.to_string());
        let (when, output) = match fs::read(self.folder.path().join(STDERR_PIPE)) {
            Ok(printed) => (
                "during the imports",
                String::from_utf8_lossy(&printed).into_owned(),
            ),
            Err(_) => (
                "without starting a Python of 3.10 or later that follows PYTHONPATH",
                outcome.output.clone(),
            ),
        };
        let words = format!(
            "the command {ending} {when}\n{:.4000}",
            last_lines(&output, 10)
        );
        words.trim_end().to_owned()
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    /// Inside the server's, which its supervisor removes last if the sweep is killed.
    pub fn folder_for(&self, job: &Job) -> Result<Folder> {
        Folder::create_in(self.folder.path(), job)
    }

    /// Has a run forked for `supervisor`, which gets these standard streams.
    pub fn fork(
        &self,
        folder: &Folder,
        supervisor: &Command,
        streams: [OwnedFd; 3],
        stop: &Stop,
    ) -> Result<()> {
        let myself = OsString::from(format!("/proc/{}/exe", self.supervisor.id()));
        let words = [folder.path().as_os_str(), &myself]
            .into_iter()
            .chain(supervisor.get_args());
        let request = Vec::from_iter(words).join(OsStr::new("\0"));
        let files = streams.iter().map(AsRawFd::as_raw_fd);
        let files = Vec::from_iter(files.chain([stop.pipe.as_raw_fd()]));
        socket::sendmsg::<()>(
            self.socket.as_raw_fd(),
            &[IoSlice::new(request.as_bytes())],
            &[ControlMessage::ScmRights(&files)],
            MsgFlags::empty(),
            None,
        )?;
        Ok(())
    }

    /// Fails if a run, whose supervisor has `said` this, cannot be judged.
    pub fn check(&self, said: &[u8]) -> Result<()> {
        ensure!(
            !said.is_empty(),
            "the process that holds the imports has ended"
        );
        ensure!(
            self.folder.processes().is_empty(),
            "a process has used CUDA out of the runs' reach, with an environment that a module \
             had kept from its import. Leave that module out of --preload"
        );
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = socket::shutdown(self.socket.as_raw_fd(), socket::Shutdown::Both);
        let _ = self.supervisor.wait();
    }
}
