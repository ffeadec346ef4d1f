//! What a process leaves in a folder for the one that started it: its events, and notes of its
//! rules. Both are written as things happen, so they are whole however the process ends.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::count::{Setting, failure_for};
use crate::job::Part;
use crate::journal::KEPT;
use crate::{Count, Event, RuleSpec, events_file, loss};

/// A line of [`Part::Notes`].
#[derive(Serialize, Deserialize)]
pub enum Note {
    /// When a rule is set, when it is removed, and at exit.
    Rule(Setting),
    /// A memory limit was set, or GPUs were hidden.
    Limit,
    CudaStarted,
    /// The process ran its exit handlers.
    Exit,
}

/// The lines of one of a process's files that stand and are whole.
///
/// A process that was killed may have left one unfinished; its fault had not acted yet.
pub fn lines<T: DeserializeOwned>(
    folder: &Path,
    part: Part,
    number: usize,
) -> impl Iterator<Item = T> {
    let path = part.path(folder, number);
    let opened = File::open(&path).and_then(events_file::standing);
    let lose = move |error: std::io::Error| {
        if error.kind() != ErrorKind::NotFound {
            loss::Marker::new(folder).mark(&format!("cannot read {}: {error}", path.display()));
        }
    };
    let lines = opened.map_err(&lose).into_iter().flatten();
    let lines = lines.map_while(move |line| line.map_err(&lose).ok());
    lines.filter_map(|line| serde_json::from_slice(&line.text).ok())
}

/// One process, together with the children that it forked.
#[derive(Default)]
pub struct Record {
    /// In the order they were set in. Without `exited`, `matched` may be too low.
    pub settings: Vec<Setting>,
    pub limited: bool,
    pub cuda_started: bool,
    /// Whether it ran its exit handlers.
    pub exited: bool,
}

impl Record {
    pub fn read(folder: &Path, number: usize) -> Self {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Brief {
            rule: String,
            rule_id: u64,
            n: u64,
        }
        let (mut record, mut settings) = (Self::default(), BTreeMap::<_, Setting>::new());
        for note in lines(folder, Part::Notes, number) {
            match note {
                Note::Rule(mut setting) => {
                    let count = &mut setting.count;
                    let key = (count.id, count.name.clone());
                    let before = settings.get(&key).map_or(0, |it| it.count.matched);
                    (count.matched, count.injected) = (count.matched.max(before), 0);
                    settings.insert(key, setting);
                }
                Note::Limit => record.limited = true,
                Note::CudaStarted => record.cuda_started = true,
                Note::Exit => record.exited = true,
            }
        }
        for Brief { rule, rule_id, n } in lines(folder, Part::Events, number) {
            let setting = settings.entry((rule_id, rule)).or_insert_with_key(|key| {
                let mut unnoted = Setting::default();
                (unnoted.count.id, unnoted.count.name) = key.clone();
                unnoted
            });
            setting.count.injected += 1;
            setting.count.matched = setting.count.matched.max(n);
        }
        record.settings = settings.into_values().collect();
        // A library may have come since the last note.
        let is_stale = |setting: &&mut Setting| setting.count.active && !record.exited;
        (record.settings.iter_mut().filter(is_stale)).for_each(|setting| setting.absent.clear());
        record
    }

    /// The injections that stand.
    pub fn injected(&self) -> u64 {
        self.settings.iter().map(|it| it.count.injected).sum()
    }
}

/// The rules of several processes together. A rule has fired if it has in any of them.
#[derive(Default)]
pub struct Summary {
    pub settings: Vec<Setting>,
    /// The same rule in another process has the same name and text, and as many such before it.
    positions: HashMap<(String, u64, usize), usize>,
    pub limited: bool,
    pub cuda_started: bool,
}

impl Summary {
    pub fn add(&mut self, record: Record) {
        self.limited |= record.limited;
        self.cuda_started |= record.cuda_started;
        let mut earlier = HashMap::<_, usize>::new();
        for mut setting in record.settings {
            setting.is_anothers = false;
            let (name, text) = (setting.count.name.clone(), setting.text);
            let turn = earlier.entry((name.clone(), text)).or_default();
            *turn += 1;
            let next = self.settings.len();
            let position = *self.positions.entry((name, text, *turn)).or_insert(next);
            match self.settings.get_mut(position) {
                Some(all) => all.add(setting),
                None => self.settings.push(setting),
            }
        }
    }

    /// After the processes: adds those of these rules that none of them came to set.
    pub fn expect(&mut self, rules: &[RuleSpec]) {
        let mut known = HashSet::<_>::from_iter(self.positions.keys().map(|key| Some(&key.0)));
        // The last of a name replaces the others.
        let unset = rules
            .iter()
            .rev()
            .filter(|it| known.insert(it.name.as_ref()));
        let unset = Vec::from_iter(unset.map(|rule| {
            let mut setting = Setting::of(rule);
            let names = Vec::from_iter(rule.libraries().iter().map(|it| it.table().name));
            if !names.is_empty() {
                let names = names.join(" or ");
                let hint = format!(
                    ": {names} was never loaded or called, or is linked statically and so out of reach"
                );
                setting.hint = hint.into();
            }
            setting
        }));
        self.settings.extend(unset.into_iter().rev());
    }
}

/// What a test learns of a child process.
#[derive(Serialize)]
pub struct Child {
    counts: Vec<Count>,
    /// The latest.
    events: VecDeque<Event>,
    /// Why the test fails.
    failure: Option<String>,
}

impl Child {
    /// The folder is the one that the child gave to [`Engine::record_as_child`](crate::Engine).
    pub fn read(folder: &Path) -> Self {
        let mut events = VecDeque::new();
        for event in lines(folder, Part::Events, 0) {
            if events.len() == KEPT {
                events.pop_front();
            }
            events.push_back(event);
        }
        let settings = Record::read(folder, 0).settings;
        let idle = Vec::from_iter(settings.iter().filter_map(Setting::never_fired));
        Self {
            counts: settings.into_iter().map(|it| it.count).collect(),
            events,
            failure: (loss::read(folder).map(|lost| lost + ".")).or(failure_for(&idle)),
        }
    }
}
