//! The run's side of a sweep: it arms a trial's rule, and gathers what the run did.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::Instant;

use cufaultinj_core::Error;
use cufaultinj_core::engine::SweepRule;
use cufaultinj_core::observe::{Observe, Seen};
use cufaultinj_sweep::content::{Content, Part, Source};
use cufaultinj_sweep::ending::Ending;
use cufaultinj_sweep::evidence::{Process, SEED};
use cufaultinj_sweep::thrown::Thrown;
use cufaultinj_sweep::{Evidence, Trial};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::{engine, executors, observe};

/// What the caller has seen of one run.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Returned {
    thrown: Thrown,
    /// The body's value as text, if it has one; empty if it cannot be compared.
    value: Option<String>,
    /// A file with the value's arrays, which stays as it is until the next run.
    arrays: Option<PathBuf>,
    /// Each gauge before the run and after it.
    gauges: BTreeMap<String, (i64, i64)>,
    /// For the report.
    pub note: Option<String>,
    /// Why this body cannot be swept.
    pub refusal: Option<String>,
}

/// All that is known of one run where it was made.
#[derive(Default, Serialize, Deserialize)]
pub struct Ran {
    pub returned: Returned,
    pub seconds: f64,
    pub injected: u64,
    pub on_spark: bool,
    pub processes: Vec<Process>,
}

impl Ran {
    pub fn evidence(self) -> Evidence {
        let Returned {
            thrown,
            value,
            arrays,
            gauges,
            ..
        } = self.returned;
        let part = |name: &str, source, content| Part {
            name: name.into(),
            source,
            content,
        };
        let value = value.map(|text| {
            Ok(part(
                "the value",
                Source::Value,
                Content::keep(text.as_bytes())?,
            ))
        });
        let arrays = arrays.map(|path| {
            Ok(part(
                "the array data",
                Source::Arrays,
                Content::keep(File::open(path)?)?,
            ))
        });
        let kept: Vec<io::Result<Part>> = value.into_iter().chain(arrays).collect();
        let growth =
            |(name, (before, after)): (_, (i64, i64))| (name, after.saturating_sub(before));
        let all = thrown.raised.iter().chain(&thrown.in_threads);
        let texts = Vec::from_iter(all.map(|it| it.text.trim_end()));
        Evidence {
            ending: Some(Ending::Status((!thrown.raised.is_empty()).into())),
            output: super::files::shown(&texts.join("\n")),
            thrown,
            seconds: self.seconds,
            processes: self.processes,
            injected: self.injected,
            in_tasks: self.on_spark,
            lost: (kept.iter().find_map(|kept| kept.as_ref().err())).map(|error| {
                format!("a value was lost: {error}. Set TMPDIR to a folder with room")
            }),
            results: kept.into_iter().flatten().collect(),
            gauges: gauges.into_iter().map(growth).collect(),
            ..Evidence::default()
        }
    }
}

/// Whether it is one of the first clean runs, from which the plan is made.
pub fn is_learning(trial: &Trial) -> bool {
    trial.observe.rule.is_some()
}

/// What each process that works for the body has observed since the last time.
pub fn observed(wants_stack: impl Fn(u32, &Seen) -> bool) -> Result<Vec<Process>, Error> {
    let pid = std::process::id();
    let own = Process {
        pid,
        root: true,
        observed: observe::take(|seen| wants_stack(pid, seen))?,
        ..Process::default()
    };
    Ok([vec![own], executors::observed(wants_stack)].concat())
}

pub fn start(what: &Observe) -> Result<(), Error> {
    executors::watch(Some(what));
    // Before any fault no last error has to be hidden, so the body's profiler may have CUPTI.
    let started = match what.rule {
        Some(_) => observe::start_one_run(what),
        None => observe::start(what),
    };
    started.inspect_err(|_| executors::watch(None))
}

pub fn stop() -> Result<(), Error> {
    executors::watch(None);
    observe::stop()
}

/// A process, a function and a place.
type Site = (u32, String, u64);

fn site(pid: u32, seen: &Seen) -> Site {
    (pid, seen.call.clone(), seen.place)
}

fn lost_with_contexts() -> Option<u64> {
    Some(engine().plan().inventory()?.lost_with_contexts())
}

struct Run {
    trial: Trial,
    started: Instant,
    /// How long it took, once it only waits for Spark to clean up.
    seconds: Option<f64>,
    rules_before: u64,
    lost_before: Option<u64>,
    rule: Option<SweepRule>,
    /// Between `arm` and `disarm`.
    is_armed: bool,
    /// What has been taken before its end: troubles, and the places of a run that is learnt from.
    so_far: Vec<Process>,
}

impl Run {
    fn seconds(&self) -> f64 {
        (self.seconds).unwrap_or_else(|| self.started.elapsed().as_secs_f64())
    }
}

pub struct Runner {
    /// Whether what is being observed is for learning.
    observing: Option<bool>,
    /// The objects and bytes that each site held after the last run.
    held: FxHashMap<Site, (u64, u64)>,
    /// The functions and places that gained objects in the last run that was learnt from.
    keeps: FxHashSet<(String, u64)>,
    run: Option<Run>,
}

impl Runner {
    pub fn new() -> Result<Runner, Error> {
        if let Some(rule) = engine().rules().first() {
            return Err(Error::State(format!(
                "a sweep cannot start while the rule {:?} is in force: no run would be without \
                 faults. Remove the rule, or make it the sweep's template",
                rule.name.as_deref().unwrap_or_default()
            )));
        }
        observe::forget_sites();
        Ok(Runner {
            observing: None,
            held: FxHashMap::default(),
            keeps: FxHashSet::default(),
            run: None,
        })
    }

    /// Comes before the run's set-up, whose objects are the run's too.
    pub fn begin(&mut self, trial: Trial) -> Result<(), Error> {
        // Starting afresh forgets earlier objects, whose spilling would cancel out this run's leak.
        if self.observing != Some(is_learning(&trial)) || engine().spills() {
            start(&trial.observe)?;
            self.observing = Some(is_learning(&trial));
            // What the collector has freed in an earlier sweep still counts at its site.
            self.growth(false)?;
        }
        executors::await_successors();
        self.run = Some(Run {
            trial,
            started: Instant::now(),
            seconds: None,
            rules_before: engine().rules_set(),
            lost_before: lost_with_contexts(),
            rule: None,
            is_armed: false,
            so_far: Vec::new(),
        });
        Ok(())
    }

    pub fn is_overdue(&self) -> bool {
        self.run
            .as_ref()
            .is_some_and(|run| (run.trial.timeout).is_some_and(|limit| run.seconds() > limit))
    }

    pub fn arm(&mut self) -> Result<(), Error> {
        let Some(run) = &mut self.run else {
            return Ok(());
        };
        if is_learning(&run.trial) {
            // The set-up's calls are no places.
            observed(|_, _| false)?;
        }
        if let Some(rule) = run.trial.rule.take() {
            run.rule = Some(engine().set_sweep_rule(rule, SEED)?);
            run.rules_before += 1;
        }
        run.is_armed = true;
        Ok(())
    }

    pub fn disarm(&mut self) -> Result<(), Error> {
        let Some(run) = self.run.as_mut().filter(|run| run.is_armed) else {
            return Ok(());
        };
        run.is_armed = false;
        if is_learning(&run.trial) {
            run.so_far = observed(|_, _| true)?;
        }
        if let Some(rule) = &run.rule {
            engine().remove_sweep_rule(rule)?;
            observe::next_run();
            executors::next_run();
        }
        Ok(())
    }

    /// Whether a run with a fault holds memory from a place where clean runs hold none. Has the
    /// executors collect their garbage first, if asked to.
    pub fn holds_more(&mut self, collect: bool) -> Result<bool, Error> {
        if let Some(run) = &mut self.run {
            run.seconds = Some(run.seconds());
        }
        if collect {
            executors::collect_garbage();
        }
        let has_fault = |run: &&mut Run| run.rule.as_ref().is_some_and(|it| it.injected() > 0);
        let Some(run) = self.run.as_mut().filter(has_fault) else {
            return Ok(false);
        };
        let mut holds_more = false;
        for mut process in observed(|_, _| false)? {
            let sites = std::mem::take(&mut process.observed.sites);
            holds_more |= !process.is_cold()
                && sites.iter().any(|seen| {
                    let before = self.held.get(&site(process.pid, seen));
                    seen.live_bytes > before.map_or(0, |held| held.1)
                        && !self.keeps.contains(&(seen.call.clone(), seen.place))
                });
            run.so_far.push(process);
        }
        Ok(holds_more)
    }

    /// Ends the run that is under way, if one is.
    pub fn finish(&mut self, mut returned: Returned) -> Result<Option<Ran>, Error> {
        self.disarm()?;
        let Some(run) = self.run.take() else {
            return Ok(None);
        };
        let seconds = run.seconds();
        if engine().rules_set() != run.rules_before {
            returned.refusal = Some(
                "the body sets rules of its own, so no run is without faults. Take them out, or \
                 make one the sweep's template"
                    .into(),
            );
        }
        let mut processes = self.growth(run.rule.is_some())?;
        for process in &mut processes {
            // A reset of the device takes what has leaked, too.
            if lost_with_contexts() != run.lost_before {
                process.given_back.clear();
            }
        }
        if is_learning(&run.trial) {
            let grown = processes.iter().flat_map(|it| &it.observed.sites);
            self.keeps = grown.map(|seen| (seen.call.clone(), seen.place)).collect();
        }
        returned.note = returned.note.or(executors::end_run());
        if let Err(why) = engine().check_executors() {
            returned.refusal = Some(why.to_string());
        }
        let last_hit = engine().last_hit().filter(|_| engine().drives_cluster());
        // Read last, since an executor's report may take an injection back.
        let injected = run.rule.as_ref().map_or(0, SweepRule::injected);
        for process in &mut processes {
            let id = process.executor.as_ref().map(|it| &it.id);
            process.hit = injected > 0 && id == last_hit.as_ref();
            for body in run.so_far.iter().filter(|it| it.pid == process.pid) {
                process.observed.shortage |= body.observed.shortage;
                process.observed.served = body.observed.served;
                process.observed.exception = body.observed.exception.or(process.observed.exception);
                let places = body.observed.sites.iter().map(|seen| Seen {
                    live: 0,
                    live_bytes: 0,
                    ..seen.clone()
                });
                process.observed.sites.extend(places);
            }
        }
        Ok(Some(Ran {
            returned,
            seconds,
            injected,
            on_spark: run.seconds.is_some(),
            processes,
        }))
    }

    /// The sites that hold more objects than after the last run, with what they have gained, and
    /// those that hold fewer.
    fn growth(&mut self, with_stacks: bool) -> Result<Vec<Process>, Error> {
        let before = std::mem::take(&mut self.held);
        let held = |pid, seen: &Seen| before.get(&site(pid, seen)).copied().unwrap_or_default();
        let has_grown = |pid, seen: &Seen| seen.live > 0 && seen.live > held(pid, seen).0;
        let mut processes = observed(|pid, seen| with_stacks && has_grown(pid, seen))?;
        for process in &mut processes {
            let pid = process.pid;
            process.observed.sites.retain_mut(|seen| {
                if seen.live == 0 {
                    return false;
                }
                (self.held).insert(site(pid, seen), (seen.live, seen.live_bytes));
                let (objects, bytes) = held(pid, seen);
                seen.live = seen.live.saturating_sub(objects);
                seen.live_bytes = seen.live_bytes.saturating_sub(bytes);
                seen.calls = 0;
                seen.live > 0
            });
            for (site, (objects, _)) in before.iter().filter(|(site, _)| site.0 == pid) {
                let fewer = objects.saturating_sub(self.held.get(site).map_or(0, |now| now.0));
                (process.given_back).extend((fewer > 0).then(|| (site.1.clone(), site.2, fewer)));
            }
        }
        Ok(processes)
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        let stop = |()| self.observing.map_or(Ok(()), |_| stop());
        let rule = (self.run.as_ref()).and_then(|run| run.rule.as_ref().filter(|_| run.is_armed));
        let removed = rule.map_or(Ok(()), |rule| engine().remove_sweep_rule(rule));
        if let Err(error) = removed.and_then(stop) {
            log::error!("{error}");
        }
    }
}
