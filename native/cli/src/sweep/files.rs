//! The files that a program writes. They are only ever read here.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::fs::{self, File, Metadata};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use super::preload::SCRIPTS;
use anyhow::{Context, Result};
use cufaultinj_sweep::Sweep;
use cufaultinj_sweep::content::{Content, Part, Source};
use nix::time::{ClockId, clock_gettime};
use regex::Regex;
use wildmatch::WildMatch;
use xxhash_rust::xxh3::xxh3_64;

use crate::failure::refused;

/// How many entries under the working directory are looked at, the nearest first.
const MAX_ENTRIES: usize = 200_000;
/// An input that is no larger is known by its contents, so that a fresh checkout is the same.
const HASHED_BYTES: u64 = 1 << 20;

/// Changes whenever the file is written: its time of change, inode and size.
type Stamp = ((i64, i64), u64, u64);
pub type Stamps = HashMap<PathBuf, Stamp>;

pub struct Files {
    named: Vec<PathBuf>,
    ignored: Vec<WildMatch>,
    /// The files that the latest of the first runs wrote.
    found: Option<BTreeMap<PathBuf, Written>>,
    /// The globs for the files that it has written under new names, such as `result-*.txt`.
    renamed: BTreeSet<String>,
    scripts: BTreeMap<String, u64>,
    writes_any: bool,
    too_many: bool,
    /// A named file that grows with each run.
    appended: Option<String>,
}

/// What a clean run has left in a file.
struct Written {
    source: Source,
    bytes: u64,
    hash: u64,
}

fn read_from(path: &Path, offset: u64) -> std::io::Result<Content> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    Content::keep(file)
}

fn stamp(file: &Metadata) -> Stamp {
    ((file.ctime(), file.ctime_nsec()), file.ino(), file.len())
}

/// Changes with a file that the program is made of.
pub fn mark(path: &str) -> Option<(String, u64)> {
    let file = fs::metadata(path)
        .ok()
        .filter(|it| it.is_file() && !path.starts_with("/proc/"))?;
    let bytes = match file.len() {
        ..=HASHED_BYTES => fs::read(path).ok()?,
        length => format!("{length} {:?}", file.modified().ok()).into_bytes(),
    };
    Some((path.to_owned(), xxh3_64(&bytes)))
}

/// Files get their times from a clock that moves in steps, so a write in the same step would not show.
fn wait_for_the_clock(stamps: &Stamps) {
    let Some((seconds, nanos)) = stamps.values().map(|stamp| stamp.0).max() else {
        return;
    };
    let step = if nanos == 0 {
        (seconds, 999_999_999)
    } else {
        (seconds, nanos)
    };
    let is_within =
        |now: nix::sys::time::TimeSpec| now.tv_sec() == seconds && (seconds, now.tv_nsec()) <= step;
    while clock_gettime(ClockId::CLOCK_REALTIME_COARSE).is_ok_and(is_within) {
        std::thread::sleep(Duration::from_micros(250));
    }
}

/// Reads files one after another, with only one of them open.
struct Joined<'a>(std::slice::Iter<'a, PathBuf>, Option<File>);

impl Read for Joined<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        loop {
            let length = self.1.as_mut().map_or(Ok(0), |file| file.read(buffer))?;
            match (length == 0 && !buffer.is_empty())
                .then(|| self.0.next())
                .flatten()
            {
                Some(path) => self.1 = Some(File::open(path)?),
                None => return Ok(length),
            }
        }
    }
}

/// The name with a star in place of each word that has a digit, as a time or a process id has.
fn glob_for(name: &str) -> String {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[[:alnum:]]*\d[[:alnum:]]*").expect("the pattern is valid"));
    WORD.replace_all(name, "*").into()
}

fn is_appended_to(path: &Path, earlier: &Written) -> bool {
    let start = || Content::keep(File::open(path)?.take(earlier.bytes));
    path.metadata().is_ok_and(|now| now.len() > earlier.bytes)
        && start().is_ok_and(|it| it.hash == earlier.hash)
}

fn is_ignored(globs: &[WildMatch], path: &Path) -> bool {
    let name = path.strip_prefix(".").unwrap_or(path).to_string_lossy();
    globs.iter().any(|glob| glob.matches(&name))
}

impl Files {
    pub fn new(named: &[PathBuf], ignored: &[String]) -> Result<Files> {
        if let Some(path) = named.iter().find(|path| path.exists() && !path.is_file()) {
            return Err(refused(format!("--output {} is not a plain file", path.display())).into());
        }
        let ignored = Vec::from_iter(
            ignored
                .iter()
                .map(|it| WildMatch::new(it.trim_start_matches("./"))),
        );
        Ok(Files {
            named: named
                .iter()
                .filter(|path| !is_ignored(&ignored, path))
                .cloned()
                .collect(),
            ignored,
            found: None,
            renamed: BTreeSet::new(),
            scripts: BTreeMap::new(),
            writes_any: false,
            too_many: false,
            appended: None,
        })
    }

    fn scan(&mut self) -> Stamps {
        let (mut stamps, mut seen) = (Stamps::new(), 0);
        let mut folders = VecDeque::from([PathBuf::from(".")]);
        // A link may lead to a data set, so what is really here comes first.
        let (mut linked, mut entered) = (VecDeque::new(), HashSet::new());
        while let Some(folder) = folders.pop_front().or_else(|| linked.pop_front()) {
            if seen >= MAX_ENTRIES {
                break;
            }
            let is_live = |it: PathBuf| {
                ["/proc", "/sys", "/dev"]
                    .iter()
                    .any(|root| it.starts_with(root) && !it.starts_with("/dev/shm"))
            };
            let is_cache = folder != Path::new(".") && folder.join("CACHEDIR.TAG").exists();
            if is_cache || folder.ends_with(".git") || folder.canonicalize().is_ok_and(is_live) {
                continue;
            }
            if !folder
                .metadata()
                .is_ok_and(|it| entered.insert((it.dev(), it.ino())))
            {
                continue;
            }
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
                seen += 1;
                let path = entry.path();
                match path.metadata() {
                    Ok(it) if it.is_dir() && path.is_symlink() => linked.push_back(path),
                    Ok(it) if it.is_dir() => folders.push_back(path),
                    Ok(it) if it.is_file() => {
                        stamps.insert(
                            path.strip_prefix(".").unwrap_or(&path).to_owned(),
                            stamp(&it),
                        );
                    }
                    _ => {}
                }
            }
        }
        self.too_many |= seen >= MAX_ENTRIES;
        stamps
    }

    /// Every file for the first run, and from then on those that may be results. If results get new
    /// names, that is still every file.
    fn stamps(&mut self) -> Stamps {
        let mut stamps = if self.found.is_none() || !self.renamed.is_empty() {
            self.scan()
        } else {
            Stamps::new()
        };
        let watched = self
            .named
            .iter()
            .chain(self.found.iter().flat_map(BTreeMap::keys));
        stamps
            .extend(watched.filter_map(|path| Some((path.clone(), stamp(&path.metadata().ok()?)))));
        stamps
    }

    pub fn before_run(&mut self) -> Stamps {
        let stamps = self.stamps();
        wait_for_the_clock(&stamps);
        stamps
    }

    /// The results that a run has written since `before`. The first runs show which files those are.
    pub fn written(&mut self, before: &Stamps, is_first: bool) -> Result<Vec<Part>> {
        let after = self.stamps();
        if self.found.is_none() {
            let is_script = |path: &&str| {
                let is_installed = path.starts_with('.') || path.contains("-packages/");
                // TMPDIR may lie here.
                let is_ours = path.contains("cufaultinj-")
                    && (SCRIPTS.iter()).any(|(name, _)| path.ends_with(name));
                !is_installed && !is_ours && (path.ends_with(".py") || path.ends_with(".sh"))
            };
            let paths = after.keys().filter_map(|path| path.to_str());
            self.scripts = paths.filter(is_script).filter_map(mark).collect();
        }
        let changed = after
            .into_iter()
            .filter(|(path, stamp)| before.get(path) != Some(stamp));
        let changed: BTreeMap<_, _> = changed.collect();
        self.writes_any |= !changed.is_empty();
        let (mut parts, mut found) = (Vec::new(), BTreeMap::new());
        let mut renamed = BTreeMap::<_, Vec<_>>::new();
        for path in changed
            .into_keys()
            .filter(|it| !is_ignored(&self.ignored, it))
        {
            let (name, is_named) = (
                path.to_string_lossy().into_owned(),
                self.named.contains(&path),
            );
            // Some other program's file may be gone by now, or not ours to read.
            if !is_named && File::open(&path).is_err() {
                continue;
            }
            let earlier = self.found.as_ref().and_then(|found| found.get(&path));
            let length = before.get(&path).map(|stamp| stamp.2);
            if earlier.is_none() && length.is_none() && !is_named && name.contains(char::is_numeric)
            {
                renamed
                    .entry(glob_for(&name))
                    .or_default()
                    .push(path.clone());
            }
            if earlier.is_none() && self.found.is_some() && !is_named {
                continue;
            }
            let whole = read_from(&path, 0).with_context(|| name.clone())?;
            let may_grow = is_first || earlier.is_some_and(|it| it.source != Source::Found);
            let added = match length.filter(|&it| it > 0 && may_grow) {
                Some(length) => read_from(&path, length).with_context(|| name.clone())?,
                None => whole.clone(),
            };
            let has_grown = is_first && earlier.is_some_and(|it| is_appended_to(&path, it));
            self.appended = self
                .appended
                .take()
                .or((has_grown && is_named).then(|| name.clone()));
            let sources = match earlier {
                _ if is_named => vec![Source::Named],
                // Only the second run shows whether the file is written anew, or grows.
                None => vec![Source::Found, Source::Logged],
                Some(it) if !is_first => vec![it.source],
                Some(_) if has_grown => vec![Source::Logged],
                Some(_) => vec![Source::Found],
            };
            let (source, bytes, hash) = (sources[0], whole.bytes, whole.hash);
            found.insert(
                path,
                Written {
                    source,
                    bytes,
                    hash,
                },
            );
            parts.extend(sources.into_iter().map(|source| Part {
                name: name.clone(),
                source,
                content: match source {
                    Source::Logged => added.clone(),
                    _ => whole.clone(),
                },
            }));
        }
        renamed.retain(|glob, _| self.found.is_none() || self.renamed.contains(glob));
        for (glob, paths) in &renamed {
            let content =
                Content::keep(Joined(paths.iter(), None)).with_context(|| glob.clone())?;
            let (name, source) = (glob.clone(), Source::Logged);
            parts.push(Part {
                name,
                source,
                content,
            });
        }
        if is_first {
            (self.found, self.renamed) = (Some(found), renamed.into_keys().collect());
        }
        Ok(parts)
    }

    /// The scripts under the working directory, any of which the program may import.
    pub fn scripts(&self) -> BTreeMap<String, u64> {
        self.scripts.clone()
    }

    /// Why a named file cannot be compared, if so.
    pub fn unfit_output(&self, parts: &[Part]) -> Option<String> {
        if let Some(name) = &self.appended {
            return Some(format!(
                "the program appends to the --output {name}; have the command remove it first"
            ));
        }
        let mut names = self.named.iter().map(|path| path.to_string_lossy());
        let missing = names.find(|name| !parts.iter().any(|part| part.name == *name))?;
        Some(format!(
            "the program does not write the --output {missing}, even with no fault"
        ))
    }

    pub fn account_for(&self, sweep: &mut Sweep, ended_clean: bool) {
        if self.too_many {
            sweep.note(format!(
                "Only the nearest {MAX_ENTRIES} files under the working directory were watched; \
                 name a result that lies deeper with --output."
            ));
        }
        if self.writes_any && !ended_clean {
            sweep.note(
                "The program's files are as a faulted run left them; run it again to mend them."
                    .into(),
            );
        }
    }
}
