//! Two named pipes between a planner and the child that makes its runs, with a line of JSON for
//! each message.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, mpsc};

use cufaultinj_core::Error;
use cufaultinj_core::engine::lock;
use cufaultinj_guest::tree::Tree;
use cufaultinj_guest::without_signals;
use cufaultinj_sweep::Trial;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::stat::Mode;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::runner::Ran;
use crate::{observe, thread};

const ORDERS: &str = "orders";
const ANSWERS: &str = "answers";
/// How long the parent waits for an answer before its caller gets a turn.
const WAIT_MILLIS: u8 = 20;

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Tells a child that serves many sweeps which is next, in its caller's own terms.
    Errand(Value),
    Run(Box<Trial>),
    /// Ends the sweep, and between two of them the child.
    End,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    /// The child has come to the sweep.
    Ready,
    /// Sent at once, since a process often dies of a real GPU exception.
    Exception(i32),
    Ran(Box<Ran>),
}

pub fn broken(error: impl std::fmt::Display) -> Error {
    Error::State(format!("the link with a sweep's child is broken: {error}"))
}

fn send(mut pipe: &File, message: &impl Serialize) -> Result<(), Error> {
    let line = serde_json::to_string(message).map_err(broken)? + "\n";
    without_signals(|| pipe.write_all(line.as_bytes())).map_err(broken)
}

/// Never waits for the other end.
fn open(path: &Path, write: bool) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(write);
    options.custom_flags(libc::O_NONBLOCK).open(path)
}

/// The parent's end.
pub struct ToChild {
    orders: File,
    answers: BufReader<File>,
    line: Vec<u8>,
}

impl ToChild {
    pub fn create(folder: &Path) -> io::Result<ToChild> {
        let make = |name| {
            // An earlier child may have had this folder.
            let _ = fs::remove_file(folder.join(name));
            nix::unistd::mkfifo(&folder.join(name), Mode::S_IRUSR | Mode::S_IWUSR)?;
            open(&folder.join(name), true)
        };
        Ok(ToChild {
            orders: make(ORDERS)?,
            answers: BufReader::with_capacity(1 << 16, make(ANSWERS)?),
            line: Vec::new(),
        })
    }

    pub fn send(&self, order: &Order) -> Result<(), Error> {
        send(&self.orders, order)
    }

    /// The next answer, unless the child stays silent for a moment.
    pub fn receive(&mut self) -> Result<Option<Answer>, Error> {
        while let Err(error) = self.answers.read_until(b'\n', &mut self.line) {
            if error.kind() != ErrorKind::WouldBlock {
                return Err(broken(error));
            }
            let pipe = PollFd::new(self.answers.get_ref().as_fd(), PollFlags::POLLIN);
            if poll(&mut [pipe], WAIT_MILLIS) == Ok(0) {
                return Ok(None);
            }
        }
        serde_json::from_slice(&std::mem::take(&mut self.line)).map_err(broken)
    }
}

/// The child's end.
pub struct ToParent {
    pub folder: PathBuf,
    orders: Mutex<mpsc::Receiver<String>>,
    answers: Mutex<File>,
}

static PARENT: OnceLock<ToParent> = OnceLock::new();

/// Opens the child's end. Once the parent's closes, the child goes, with all that it has started.
pub fn adopt(folder: PathBuf, variable: String) -> Result<(), Error> {
    let pipe = open(&folder.join(ORDERS), false).map_err(broken)?;
    fcntl(&pipe, FcntlArg::F_SETFL(OFlag::empty())).map_err(broken)?;
    let answers = open(&folder.join(ANSWERS), true).map_err(broken)?;
    fcntl(&answers, FcntlArg::F_SETFL(OFlag::empty())).map_err(broken)?;
    // A crash is an expected verdict here, and its core would land in the user's folder.
    nix::sys::resource::setrlimit(nix::sys::resource::Resource::RLIMIT_CORE, 0, 0)
        .map_err(broken)?;
    let (sender, orders) = mpsc::channel();
    let doomed = folder.clone();
    let listen = move || {
        let lines = BufReader::new(pipe).lines().map_while(Result::ok);
        lines.for_each(|line| drop(sender.send(line)));
        let _ = fs::remove_dir_all(doomed);
        let (root, variable) = (Some(std::process::id()), Some(&*variable));
        Tree { root, variable }.end();
        // SAFETY: a plain system call.
        unsafe { libc::raise(libc::SIGKILL) };
    };
    thread::spawn("cufaultinj-link", listen).map_err(broken)?;
    PARENT.get_or_init(|| ToParent {
        folder,
        orders: orders.into(),
        answers: answers.into(),
    });
    observe::on_exception(|code| drop(parent().and_then(|it| it.send(&Answer::Exception(code)))));
    Ok(())
}

pub fn parent() -> Result<&'static ToParent, Error> {
    PARENT.get().ok_or_else(|| broken("this is no such child"))
}

impl ToParent {
    pub fn send(&self, answer: &Answer) -> Result<(), Error> {
        send(&lock(&self.answers), answer)
    }

    pub fn receive(&self) -> Result<Order, Error> {
        let line = lock(&self.orders).recv().map_err(broken)?;
        serde_json::from_str(&line).map_err(broken)
    }
}
