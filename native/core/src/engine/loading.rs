//! Puts a config in force, and follows its file if it is `dynamic`.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use super::cluster::Role;
use super::plan::Settings;
use super::rule::Rule;
use super::tally::Origin;
use super::{Engine, State, lock};
use crate::config::nvidia;
use crate::journal::EventsFile;
use crate::{Config, Error, RuleSpec};

/// Polling sees every way of saving, on every file system. A change is read once it has stood
/// for one period, so that a file is seldom caught half-written.
const POLL: Duration = Duration::from_millis(20);
/// The first and the longest pause before a config that could not be armed is tried again. They
/// grow, since each try may hold up the program's calls for a second.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];

/// What is known of the config in force.
#[derive(Default)]
pub(super) struct Loaded {
    /// How many configs have been loaded by name. A watcher ends when this moves on.
    loads: u64,
    /// A `dynamic` config, and its signature when it was last read.
    watched: Option<(PathBuf, Option<[i64; 7]>)>,
    /// Whether the memory limit is the file's, and so goes when the file drops it.
    pub set_the_limit: bool,
}

impl Loaded {
    pub fn is_any(&self) -> bool {
        self.loads > 0
    }
}

/// Changes with every save: in place, by rename or by a swapped link.
fn signature(path: &Path) -> Option<[i64; 7]> {
    let m = fs::metadata(path).ok()?;
    let [device, inode, size] = [m.dev(), m.ino(), m.size()].map(u64::cast_signed);
    Some([
        device,
        inode,
        size,
        m.mtime(),
        m.mtime_nsec(),
        m.ctime(),
        m.ctime_nsec(),
    ])
}

fn cannot_watch(path: &Path, error: io::Error) -> Error {
    Error::State(format!("cannot watch {}: {error}", path.display()))
}

impl Engine {
    /// Replaces the rules that came from a file, and no others.
    pub fn load_config(&'static self, path: &Path) -> Result<(), Error> {
        let loaded = signature(path);
        let config = Config::read(path)?;
        let watched = config.dynamic.then(|| path::absolute(path)).transpose();
        let watched = watched.map_err(|error| cannot_watch(path, error))?;
        let mut state = lock(&self.state);
        self.apply_locked(&mut state, config)?;
        state.loaded.loads += 1;
        state.loaded.watched = watched.map(|path| (path, loaded));
        self.start_watcher(&state)
    }

    pub(super) fn start_watcher(&'static self, state: &State) -> Result<(), Error> {
        let Some((path, loaded)) = &state.loaded.watched else {
            return Ok(());
        };
        let (own, loads, loaded) = (path.clone(), state.loaded.loads, *loaded);
        let work = Box::new(move || self.watch(own, loads, loaded));
        (self.host.spawn("cufaultinj-watch", work)).map_err(|error| cannot_watch(path, error))
    }

    /// As `load_config`, for a config that is in no file.
    pub fn apply_config(&self, config: Config) -> Result<(), Error> {
        self.apply_locked(
            &mut lock(&self.state),
            config.canonical().map_err(Error::Invalid)?,
        )
    }

    fn watch(&self, path: PathBuf, loads: u64, mut loaded: Option<[i64; 7]>) {
        let mut seen = loaded;
        // When this save was last refused, and how long to wait from then.
        let mut refused: Option<(Instant, Duration)> = None;
        while lock(&self.state).loaded.loads == loads {
            thread::sleep(POLL);
            let before = std::mem::replace(&mut seen, signature(&path));
            refused.take_if(|_| seen != before);
            let waits = refused.is_some_and(|(at, pause)| at.elapsed() < pause);
            if seen != before || seen == loaded || waits {
                continue;
            }
            let config = Config::read(&path);
            let mut state = lock(&self.state);
            if state.loaded.loads != loads {
                return;
            }
            match config.and_then(|config| self.apply_locked(&mut state, config)) {
                Ok(()) => log::info!("reloaded {}", path.display()),
                Err(Error::State(why)) => {
                    if refused.is_none() {
                        log::error!("keeping the last good rules, and will try again: {why}");
                    }
                    let pause = refused.map_or(PAUSES[0], |(_, pause)| PAUSES[1].min(2 * pause));
                    refused = Some((Instant::now(), pause));
                    continue;
                }
                Err(error) => log::error!("keeping the last good rules: {error}"),
            }
            loaded = seen;
            state.loaded.watched = Some((path.clone(), loaded));
        }
    }

    fn apply_locked(&self, state: &mut State, config: Config) -> Result<(), Error> {
        let events = config
            .events_path
            .as_ref()
            .map(|path| EventsFile::open(path.as_ref()));
        let events = events.transpose()?;
        let limit = config.memory_limit.map(|size| size.0);
        // In place before the rules are, so that their first injection goes to the new file.
        let earlier = std::mem::replace(&mut lock(&self.journal).file, events);
        let mut hidden_before = None;
        let restarted = self.update_locked(state, |settings, state| {
            let restarted = replace_file_rules(config.rules, settings, state)?;
            if settings.excluded_gpus != config.excluded_gpus && settings.role != Role::Driver {
                self.host.exclude_gpus(&config.excluded_gpus)?;
                hidden_before = Some(settings.excluded_gpus.clone());
            }
            settings.configured_limit = limit;
            settings.excluded_gpus = config.excluded_gpus;
            settings.seed = config.seed.unwrap_or(settings.seed);
            settings.log_level = config.log_level.unwrap_or_default();
            if limit.is_some() || state.loaded.set_the_limit {
                settings.memory_limit = limit;
            }
            Ok(restarted)
        });
        let restarted = restarted.inspect_err(|_| {
            lock(&self.journal).file = earlier;
            if let Some(positions) = hidden_before {
                let _ = self.host.exclude_gpus(&positions);
            }
        })?;
        restarted
            .iter()
            .for_each(|rule| rule.tally.reserved.store(0, Relaxed));
        state.loaded.set_the_limit = limit.is_some();
        Ok(())
    }
}

/// The file's rules go first. Returns the unchanged ones whose budget starts again.
fn replace_file_rules(
    specs: Vec<RuleSpec>,
    settings: &mut Settings,
    state: &mut State,
) -> Result<Vec<Arc<Rule>>, Error> {
    let before = std::mem::take(&mut settings.rules);
    let by_name: HashMap<_, _> = before.iter().map(|rule| (rule.name(), rule)).collect();
    let mut restarted = Vec::new();
    for spec in specs {
        match by_name.get(spec.name.as_deref().unwrap_or_default()) {
            Some(&old) if old.origin != Origin::File => {
                log::warn!(
                    "rule {:?} was set through an API, so the file's is left out",
                    old.name()
                );
            }
            Some(&old) if *old.spec == spec => {
                restarted.extend(nvidia::is_entry(old.name()).then(|| Arc::clone(old)));
                settings.rules.push(Arc::clone(old));
            }
            _ => settings
                .rules
                .push(state.compile(spec, Origin::File, &settings.role)?),
        }
    }
    settings.rules.extend(
        before
            .iter()
            .filter(|rule| rule.origin != Origin::File)
            .cloned(),
    );
    Ok(restarted)
}
