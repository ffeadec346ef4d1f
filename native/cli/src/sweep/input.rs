//! Gives every run the sweep's own standard input.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use cufaultinj_core::engine::lock;
use cufaultinj_sweep::Sweep;
use nix::poll::{PollFd, PollFlags, poll};

/// A pipe may never end, as under CI. After this long a silence, runs are told that it has.
const SILENCE: Duration = Duration::from_secs(5);
const MAX_BYTES: u64 = 4 << 30;

pub enum Input {
    /// A terminal or the like.
    Nothing,
    /// From this offset on.
    File(u64),
    Pipe(Arc<Mutex<Spool>>),
}

/// What has come through the pipe. It is read only as fast as the fastest run reads.
pub struct Spool {
    source: File,
    copy: File,
    length: u64,
    /// How long runs have waited since the last bytes came.
    silence: Duration,
    end: Option<End>,
}

enum End {
    Closed,
    Silent,
    Lost(String),
}

/// Whether each is readable or closed; a pipe's writing end counts once its reader has gone.
fn ready<const N: usize>(files: [std::os::fd::BorrowedFd; N], millis: u16) -> [bool; N] {
    let mut polled = files.map(|file| PollFd::new(file, PollFlags::POLLIN));
    let _ = poll(&mut polled, millis);
    polled.map(|file| file.any().unwrap_or(true))
}

impl Input {
    pub fn open() -> io::Result<Input> {
        let mut source = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let kind = source.metadata()?.file_type();
        Ok(match () {
            _ if kind.is_file() => Input::File(source.stream_position()?),
            _ if kind.is_fifo() || kind.is_socket() => Input::Pipe(Arc::new(Mutex::new(Spool {
                source,
                copy: tempfile::tempfile()?,
                length: 0,
                silence: Duration::ZERO,
                end: None,
            }))),
            _ => Input::Nothing,
        })
    }

    pub fn for_run(&self) -> io::Result<OwnedFd> {
        Ok(match self {
            Input::Nothing => File::open("/dev/null")?.into(),
            Input::File(offset) => {
                // Opened anew, for a position of its own.
                let mut file = File::open("/proc/self/fd/0")?;
                file.seek(SeekFrom::Start(*offset))?;
                file.into()
            }
            Input::Pipe(spool) => {
                let spool = Arc::clone(spool);
                fed(move |run| feed(&spool, run))?
            }
        })
    }

    pub fn account_for(&self, sweep: &mut Sweep) {
        let Input::Pipe(spool) = self else { return };
        let spool = &mut *lock(spool);
        let mut goes_on = || {
            ready([spool.source.as_fd()], 0)[0] && spool.source.read(&mut [0]).is_ok_and(|n| n > 0)
        };
        let advice = "Save it to a file first, and give the sweep that";
        match &spool.end {
            Some(End::Lost(why)) => sweep.doubt(format!("standard input was cut short: {why}. {advice}")),
            Some(End::Silent) if goes_on() => {
                sweep.doubt(format!("standard input went on after runs had been given its end. {advice}"));
            }
            Some(End::Silent) => sweep.note(format!(
                "Standard input was open but silent for {SILENCE:?}, so runs got its first {} bytes.",
                spool.length
            )),
            _ => {}
        }
    }
}

/// A pipe that a thread of its own fills. A reader that has had enough is no error.
pub fn fed(
    fill: impl FnOnce(PipeWriter) -> io::Result<()> + Send + 'static,
) -> io::Result<OwnedFd> {
    let (reader, writer) = io::pipe()?;
    std::thread::Builder::new().spawn(|| fill(writer))?;
    Ok(reader.into())
}

fn feed(spool: &Mutex<Spool>, mut run: PipeWriter) -> io::Result<()> {
    let (mut buffer, mut offset) = (vec![0; 1 << 16], 0);
    loop {
        let mut spool = lock(spool);
        let length = match spool.copy.read_at(&mut buffer, offset)? {
            0 if spool.end.is_some() || !spool.wait_for_more(&run, &mut buffer) => return Ok(()),
            length => length,
        };
        drop(spool);
        run.write_all(&buffer[..length])?;
        offset += length as u64;
    }
}

impl Spool {
    /// Returns whether the run is still there.
    fn wait_for_more(&mut self, run: &PipeWriter, buffer: &mut [u8]) -> bool {
        let started = Instant::now();
        let [has_more, run_is_gone] = ready([self.source.as_fd(), run.as_fd()], 50);
        self.silence += started.elapsed();
        let mut copy = || {
            let length = self.source.read(buffer)?;
            self.copy.write_all(&buffer[..length]).map(|()| length)
        };
        self.end = match has_more.then(&mut copy) {
            None => (self.silence > SILENCE).then_some(End::Silent),
            Some(Ok(0)) => Some(End::Closed),
            Some(Ok(length)) => {
                (self.length, self.silence) = (self.length + length as u64, Duration::ZERO);
                (self.length > MAX_BYTES).then(|| End::Lost("it is longer than 4 GiB".into()))
            }
            Some(Err(error)) => Some(End::Lost(error.to_string())),
        };
        !run_is_gone
    }
}
