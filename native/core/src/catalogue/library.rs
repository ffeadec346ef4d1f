//! The libraries beside CUDA. Each is one table in `data/libraries`, whose README gives the format.

use std::fmt;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::extras::Element;
use super::{Api, FnId};

const TEXTS: &[&str] = &[
    include_str!("data/libraries/cufile.txt"),
    include_str!("data/libraries/nccl.txt"),
    include_str!("data/libraries/cublas.txt"),
    include_str!("data/libraries/cudnn.txt"),
    include_str!("data/libraries/nvml.txt"),
    super::pools::TEXT,
];

/// How many functions they have together.
pub(super) const FUNCTIONS: usize = {
    let (mut count, mut index) = (0, 0);
    while index < TEXTS.len() {
        let mut rest = TEXTS[index].as_bytes();
        while let [_, after @ ..] = rest {
            count += matches!(rest, [b'\n', b'c', b'a', b'l', b'l', b' ', ..]) as usize;
            rest = after;
        }
        index += 1;
    }
    count
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Library(u8);

/// What a table says of its library as a whole.
#[derive(Default)]
pub struct Table {
    pub name: &'static str,
    pub prefix: &'static str,
    pub group: &'static str,
    sonames: &'static str,
    /// Its calls work on the thread's current device.
    pub on_device: bool,
    /// The names of its own functions that tell of a handle, a communicator and a matrix.
    pub stream_of: &'static str,
    pub rank_of: &'static str,
    pub ranks_of: &'static str,
    pub layout_of: &'static str,
    types: Vec<(i32, Element)>,
    /// Each number with its names.
    pub(super) codes: Vec<(i32, &'static str)>,
    /// Each function with its name and its facts, for those who cannot wait for the catalogue.
    pub calls: Vec<(FnId, &'static str, &'static str)>,
    is_sought: AtomicBool,
    is_found: AtomicBool,
}

static TABLES: LazyLock<Vec<Table>> = LazyLock::new(|| {
    let mut ids = (0..).map_while(|number| FnId::of(Api::Library, number));
    Vec::from_iter(TEXTS.iter().map(|text| Table::read(text, &mut ids)))
});

fn split(line: &str, separator: char) -> (&str, &str) {
    line.split_once(separator).unwrap_or((line, ""))
}

impl Table {
    fn read(text: &'static str, ids: &mut impl Iterator<Item = FnId>) -> Self {
        let number = |word: &str| word.parse().expect("a table has a number here");
        let mut table = Table::default();
        for (key, value) in text.lines().map(|line| split(line, ' ')) {
            let (first, rest) = split(value, ' ');
            match key {
                "call" => (table.calls).extend(ids.next().map(|id| (id, first, rest))),
                "code" => table.codes.push((number(first), rest)),
                "name" => table.name = value,
                "prefix" => table.prefix = value,
                "group" => table.group = value,
                "sonames" => table.sonames = value,
                "on-device" => table.on_device = true,
                "stream-of" => table.stream_of = value,
                "rank-of" => table.rank_of = value,
                "ranks-of" => table.ranks_of = value,
                "layout-of" => table.layout_of = value,
                "types" => {
                    let pairs = value.split(' ').map(|pair| split(pair, '='));
                    let types = pairs.map(|(at, name)| (number(at), Element::named(name)));
                    table.types = types.collect();
                }
                "" | "#" | "headers" | "status" | "codes" | "first-code" | "for" => {}
                // `pools` reads these, and the lines that are indented.
                "cache" | "workspace" => {}
                _ => panic!("a table has the unknown line {key:?}"),
            }
        }
        table
    }

    /// What the library's own number for a type means.
    pub fn element(&self, number: i32) -> Option<Element> {
        let found = self.types.iter().find(|(known, _)| *known == number);
        found.map(|&(_, element)| element)
    }

    /// The functions with which a program can begin to use it. This reads no row.
    pub fn doors(&self) -> impl Iterator<Item = (FnId, &'static str)> {
        let doors = (self.calls.iter()).filter(|(_, _, facts)| facts.contains("door"));
        doors.map(|&(id, name, _)| (id, name))
    }
}

impl Library {
    /// It has interceptors of its own, and reports errno values too.
    pub const CUFILE: Library = Library(0);
    /// Its faults outlast their calls.
    pub const NCCL: Library = Library(1);
    /// The memory pools inside a process. Each of its functions stands for one pool.
    pub const POOLS: Library = Library(TEXTS.len() as u8 - 1);

    pub fn all() -> impl Iterator<Item = Library> + Clone {
        (0..TEXTS.len() as u8).map(Library)
    }

    pub fn with_soname(soname: &str) -> Option<Library> {
        let starts = |start| soname.starts_with(start);
        Self::all().find(|library| library.table().sonames.split_terminator(' ').any(starts))
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }

    #[inline]
    pub fn table(self) -> &'static Table {
        &TABLES[self.index()]
    }

    /// Whether it has been sought in this process, and never found.
    pub fn is_absent(self) -> bool {
        self.table().is_sought.load(Relaxed) && !self.table().is_found.load(Relaxed)
    }

    pub fn note_sought(self) {
        self.table().is_sought.store(true, Relaxed);
    }

    pub fn note_found(self) {
        self.table().is_found.store(true, Relaxed);
    }
}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.table().name)
    }
}
