//! The bytes of a result, kept in a fixed amount of memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Write};
use std::sync::Arc;

use tempfile::{NamedTempFile, TempPath};
use xxhash_rust::xxh3::Xxh3Default;

/// Larger contents go to a temporary file.
const IN_MEMORY: u64 = 16 << 10;
/// What follows is known only by its hash.
pub const KEPT_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug)]
enum Store {
    Memory(Arc<[u8]>),
    Disk(Arc<TempPath>),
}

#[derive(Clone, Debug)]
pub struct Content {
    pub bytes: u64,
    /// Of all the bytes, also those that are not kept.
    pub hash: u64,
    /// It has a NUL near its start.
    pub binary: bool,
    store: Store,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Output,
    /// A file that the run was seen to write.
    Found,
    /// What it has appended to a file, or written under a new name. That may be only a log.
    Logged,
    /// A file that the user has named.
    Named,
    /// What a body returned, as text.
    Value,
    /// The arrays of numbers in what it returned.
    Arrays,
}

impl Source {
    pub fn is_file(self) -> bool {
        self.is_found() || self == Source::Named
    }

    /// Whether it is a file that the user has not named.
    pub fn is_found(self) -> bool {
        matches!(self, Source::Found | Source::Logged)
    }
}

/// One of a run's results.
#[derive(Clone, Debug)]
pub struct Part {
    pub name: String,
    pub source: Source,
    pub content: Content,
}

struct Hashing<R> {
    reader: R,
    hash: Xxh3Default,
    bytes: u64,
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.hash.update(&buffer[..length]);
        self.bytes += length as u64;
        Ok(length)
    }
}

impl Content {
    /// Reads to the end, also when the disk is full, so that a writer is never held up.
    pub fn keep(reader: impl Read) -> io::Result<Content> {
        let hashing = Hashing {
            reader,
            hash: Xxh3Default::new(),
            bytes: 0,
        };
        let mut reader = BufReader::with_capacity(1 << 16, hashing);
        let mut start = Vec::new();
        (&mut reader).take(IN_MEMORY).read_to_end(&mut start)?;
        let binary = start.contains(&0);
        let store = match reader.fill_buf()? {
            [] => Ok(Store::Memory(start.into())),
            _ => NamedTempFile::with_prefix("cufaultinj-").and_then(|mut file| {
                file.write_all(&start)?;
                io::copy(&mut (&mut reader).take(KEPT_BYTES - IN_MEMORY), &mut file)?;
                Ok(Store::Disk(Arc::new(file.into_temp_path())))
            }),
        };
        io::copy(&mut reader, &mut io::sink())?;
        let Hashing { hash, bytes, .. } = reader.into_inner();
        Ok(Content {
            bytes,
            hash: hash.digest(),
            binary,
            store: store?,
        })
    }

    /// Whether its end is not kept.
    pub fn is_cut(&self) -> bool {
        self.bytes > KEPT_BYTES
    }

    pub fn open(&self) -> io::Result<Box<dyn BufRead + Send>> {
        Ok(match &self.store {
            Store::Memory(bytes) => Box::new(Cursor::new(Arc::clone(bytes))),
            Store::Disk(path) => Box::new(BufReader::with_capacity(1 << 16, File::open(&**path)?)),
        })
    }
}
