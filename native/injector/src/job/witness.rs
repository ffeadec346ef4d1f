//! An idle thread for a sweep to trace. Its end tells the sweep how this process ended, which a
//! shell or a launcher in between would hide.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use cufaultinj_core::engine::Thread as _;
use cufaultinj_guest::witness::{WITNESS_PIPE, WITNESS_THREAD, witness_seen};

use super::Member;

const PATIENCE: Duration = Duration::from_secs(10);

/// Once in each process: a forked child has none of its parent's threads.
pub(super) fn offer(member: &Member) {
    static OFFERED_IN: AtomicU32 = AtomicU32::new(0);
    let pid = std::process::id();
    if member.job.witnessed
        && OFFERED_IN.swap(pid, Relaxed) != pid
        && let Err(error) = start(&member.folder)
    {
        crate::engine().lose(format_args!("cannot show how a process ends: {error}"));
    }
}

fn start(folder: &Path) -> io::Result<()> {
    let (sender, receiver) = mpsc::channel();
    crate::thread::spawn(WITNESS_THREAD, move || {
        let _ = sender.send(crate::thread::Facts::default().id().cast_signed());
        while !is_last_thread() {
            thread::sleep(Duration::from_millis(250));
        }
    })?;
    let id = receiver.recv().map_err(io::Error::other)?;
    // Open for reading too, so that this cannot block or raise SIGPIPE.
    let mut options = File::options();
    let mut pipe = (options.read(true).write(true)).open(folder.join(WITNESS_PIPE))?;
    pipe.write_all([id.to_ne_bytes(), std::process::id().to_ne_bytes()].as_flattened())?;
    let started = Instant::now();
    while !witness_seen(folder, id).exists() {
        if started.elapsed() > PATIENCE {
            return Err(io::ErrorKind::TimedOut.into());
        }
        thread::sleep(Duration::from_micros(20));
    }
    Ok(())
}

/// A process whose `main` has called `pthread_exit` ends with its last thread, which must not be
/// ours. This opens no file, since that would change the numbers that the program's get.
fn is_last_thread() -> bool {
    // The folder has a link for each thread, the ended first one too, and two of its own.
    let threads = Path::new("/proc/self/task").metadata();
    threads.is_ok_and(|it| it.nlink() == 4) && std::fs::read_link("/proc/self/exe").is_err()
}

/// A program may end without ever waiting for a kernel that our fault has led astray.
pub(super) fn look_for_exception_at_exit() {
    const NOT_READY: i32 = 600;
    /// The legacy default stream, which waits for most others, and this thread's.
    const STREAMS: [usize; 2] = [1, 2];
    extern "C" fn look() {
        crate::thread::with(|_| {
            let (driver, started) = (crate::driver::driver().ok()?, Instant::now());
            for default_stream in STREAMS {
                // SAFETY: these handles are always valid.
                let query = || unsafe { (driver.cuStreamQuery)(default_stream) };
                while query() == NOT_READY && started.elapsed() < Duration::from_secs(1) {
                    thread::sleep(Duration::from_micros(200));
                }
                crate::observe::note_failure(query());
            }
            Some(())
        });
    }
    // SAFETY: the handler is never unloaded. CUDA has started, so it runs before CUDA's own.
    unsafe { libc::atexit(look) };
}
