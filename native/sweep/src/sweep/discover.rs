//! The first clean runs: they give the plan, the standard to judge by, and how many fit at once.

use std::collections::{BTreeSet, HashMap};
use std::io;

use super::queue::Task;
use super::{Host, Sweep};
use crate::evidence::{EXECUTOR_START, Evidence};
use crate::judge::{self, Judge};
use crate::plan::Aim;
use crate::render::words;
use crate::report::{Report, VERSION};
use crate::row::{Again, Row};
use crate::text::counted;
use crate::thrown::Injected;

const MAX_RUNS: usize = 100_000;

impl Sweep {
    pub(super) fn discover(&mut self, run: Evidence) -> io::Result<()> {
        if let Some(how) = failure(&run) {
            let subject = if self.in_test() {
                "the test"
            } else {
                "the program"
            };
            let why = format!("{subject} fails without any fault ({how})\n{}", run.output);
            self.error = Some(why.trim_end().to_owned());
            return Ok(());
        }
        // The first is cold. Inside a test the next is often not yet warm, and runs are cheap.
        // A suite has very many tests, most of which the earlier ones have warmed up.
        let is_warm =
            self.selection.is_some() && self.first_runs.iter().any(|it| is_alike(it, &run));
        if !is_warm && self.first_runs.len() < if self.in_test() { 3 } else { 1 } {
            self.first_runs.push(run);
            self.queue.first(Task::Discover);
            return Ok(());
        }
        let earlier = std::mem::take(&mut self.first_runs);
        self.judge = Judge::new(&run, &self.options.tolerance, self.in_test());
        self.judge.allow.clone_from(&self.options.allow);
        for other in &earlier {
            self.judge.learn_ending(other);
            self.judge.learn_noise(other)?;
        }
        // What a test keeps as it warms up, it may still leak later.
        let warm = earlier
            .iter()
            .skip(2 * usize::from(self.in_test()))
            .chain([&run]);
        for clean in warm {
            (self.judge.holdings).learn(clean.processes.iter().map(|it| &it.observed));
        }
        self.clean_seconds = run.seconds;
        self.clean_results = run.results.iter().map(|it| it.content.hash).collect();
        let slowest = earlier
            .iter()
            .chain([&run])
            .map(|it| it.seconds)
            .fold(0.0, f64::max);
        let wait = self.options.template.rule().millis.unwrap_or(0) as f64 / 1000.0;
        let successor = f64::from(run.is_on_cluster()) * EXECUTOR_START.as_secs_f64();
        self.timeout
            .get_or_insert((10.0 + 5.0 * slowest + wait + successor).ceil());
        self.fingerprint = self.fingerprint(&run, &earlier[0]);
        self.plan.find_places(&run, &earlier, &mut self.symbols);
        if let Some(only) = &self.only {
            self.plan.places.retain(|place| place.id == only.place);
        }
        self.note_served(&run);
        if let Some((name, growth)) = run.grown().next() {
            self.error = Some(format!(
                "the gauge {name:?} grows by {growth} in a run without any fault"
            ));
        } else if self.needs_first_use() {
            self.queue.first(Task::FirstUse);
        } else {
            self.finish_planning();
        }
        Ok(())
    }

    pub(super) fn finish_planning(&mut self) {
        self.has_plan = true;
        let earlier = self.selection.as_mut().and_then(|it| it.earlier.take());
        if let Some(earlier) = earlier {
            self.take_over(*earlier);
        }
        self.error = self.why_not_to_sweep();
        if self.error.is_none() {
            self.plan_rows();
        }
    }

    fn calls_to_fail(&self, place: usize) -> impl Iterator<Item = u64> + use<> {
        let calls = self.plan.places[place].calls_to_fail(self.options.every_call);
        calls.take(if self.only.is_some() { 1 } else { usize::MAX })
    }

    fn why_not_to_sweep(&self) -> Option<String> {
        let places = 0..self.plan.places.len();
        let runs: usize = places.map(|it| self.calls_to_fail(it).count()).sum();
        if runs > MAX_RUNS {
            Some(format!(
                "{runs} runs are more than the limit of {MAX_RUNS}; name fewer calls"
            ))
        } else if let Some(only) = self.only.as_ref().filter(|_| runs == 0) {
            Some(format!(
                "nothing was injected: the run {only} has no place here. A place holds only for \
                 the code in which a sweep found it"
            ))
        } else if runs == 0 && self.carried.is_empty() {
            let calls = self.options.template.rule().call.iter();
            let cold = match self.plan.cold.len() {
                0 => String::new(),
                n => format!(
                    ". Only a cold run reached {}, so empty its caches",
                    counted(n, "place")
                ),
            };
            Some(format!(
                "nothing was injected: a warm run makes no call to {} that the fault and its filters fit{cold}",
                Vec::from_iter(calls.map(|call| call.as_str())).join(", ")
            ))
        } else {
            None
        }
    }

    /// Stands for all that verdicts depend on. What the program rewrites as it runs is no input.
    fn fingerprint(&self, warm: &Evidence, cold: &Evidence) -> String {
        let stays = |(name, mark): &(&String, &u64)| cold.inputs.get(*name) == Some(mark);
        let inputs: Vec<_> = warm.inputs.iter().filter(stays).collect();
        let it = &self.options;
        let tolerance = format!("{:?}", (&it.tolerance, &it.expect, &it.allow));
        let options = (it.template.rule(), it.every_call, tolerance, &it.settings);
        let all = serde_json::json!([it.command, options, inputs]).to_string();
        format!("{:016x}", xxhash_rust::xxh3::xxh3_64(all.as_bytes()))
    }

    pub(super) fn add_row(&mut self, aim: Aim) -> &mut Row {
        let row = Row {
            confirms_leaks: self.in_test(),
            ..Row::default()
        };
        self.rows.entry(aim).or_insert(row)
    }

    fn plan_rows(&mut self) {
        for place in 0..self.plan.places.len() {
            for nth in self.calls_to_fail(place) {
                let splits = self.plan.splits(place);
                let (nth, burst, split) = match &self.only {
                    Some(only) => (only.nth, only.burst, only.split && splits),
                    None => (nth, 1, false),
                };
                let aim = Aim {
                    place,
                    nth,
                    burst,
                    split,
                };
                self.add_row(aim);
                if splits && self.only.is_none() {
                    self.add_row(Aim { split: true, ..aim });
                }
            }
        }
        self.say(format!(
            "{} from {}: {}, of at most {} s each",
            counted(self.plan.calls(), "call"),
            counted(self.plan.places.len(), "place"),
            counted(self.rows.len(), "run"),
            self.timeout.unwrap_or_default()
        ));
        if let Some(why) = self.judge.blindness() {
            self.say(format!(
                "nothing can be compared: {why}. {}",
                self.options.how_to_check
            ));
        }
        if let Some(earlier) = self.options.earlier.take() {
            self.refusal = self
                .resume(earlier)
                .err()
                .map(|why| format!("cannot resume: {why}"));
            if self.refusal.is_some() {
                return;
            }
        }
        let wanted = self.selection.as_ref().and_then(|it| it.places.as_ref());
        let is_wanted =
            |aim: &Aim| wanted.is_none_or(|it| it.contains(&self.plan.places[aim.place].number));
        let aims = Vec::from_iter(self.rows.keys().copied().filter(is_wanted));
        let waiting = aims
            .iter()
            .filter(|aim| self.rows[aim].again() != Again::No);
        let waiting = Vec::from_iter(waiting.copied());
        waiting
            .iter()
            .for_each(|&aim| self.queue.last(Task::Fault(aim)));
        aims.into_iter().for_each(|aim| self.deepen(aim));
        if let Host::Processes { jobs } = self.options.host {
            self.try_crowd(jobs.min(waiting.len()));
        }
    }

    fn resume(&mut self, earlier: Report) -> Result<(), &'static str> {
        if earlier.version != VERSION {
            return Err("an earlier release has judged those runs, by other rules");
        }
        if earlier.fingerprint != self.fingerprint {
            return Err(
                "the command, the options, the program or one of its libraries has changed",
            );
        }
        self.say(format!(
            "resuming after {}",
            counted(earlier.runs.len(), "run")
        ));
        self.take_over(earlier);
        Ok(())
    }

    fn take_over(&mut self, earlier: Report) {
        self.earlier_seconds = earlier.seconds;
        let places = self.plan.places.iter().enumerate();
        let places: HashMap<_, _> = places
            .map(|(at, it)| ((it.function.name, it.id.clone()), at))
            .collect();
        for run in earlier.runs {
            let (nth, burst) = (run.target.nth, run.target.burst);
            if let Some(&place) = places.get(&(run.target.call.as_str(), run.target.place.clone()))
            {
                let split = run.target.is_split() && self.plan.splits(place);
                self.add_row(Aim {
                    place,
                    nth,
                    burst,
                    split,
                })
                .resume(run);
            } else if self.selection.is_some() {
                self.carried.push(run);
            }
        }
        self.done = self
            .rows
            .values()
            .filter(|row| row.verdict().is_some())
            .count();
    }

    /// A real shortage would end runs before their fault, or in its stead. So that many clean runs
    /// must pass side by side first.
    fn try_crowd(&mut self, jobs: usize) {
        (self.queue.jobs, self.crowd_failed) = (jobs, false);
        if jobs > 1 {
            (0..jobs).for_each(|_| self.queue.first(Task::Crowd));
        }
    }

    pub(super) fn record_crowd(&mut self, run: &Evidence) -> io::Result<()> {
        let attempt = self.judge.attempt(run, None, true, &mut self.symbols)?;
        self.crowd_failed |=
            !attempt.verdict.is_absorbed() || (run.starved() && !self.judge.starves);
        if self.crowd_failed && !self.queue.has_crowd() {
            let (jobs, fewer) = (self.queue.jobs, self.queue.jobs / 2);
            self.say(format!(
                "the program fails when {jobs} copies run at once, even without faults; using {fewer}"
            ));
            self.try_crowd(fewer);
        }
        Ok(())
    }
}

/// Whether both runs have made the same calls, and neither has kept anything.
fn is_alike(a: &Evidence, b: &Evidence) -> bool {
    let calls = |run: &Evidence| {
        let sites = run.processes.iter().flat_map(|it| &it.observed.sites);
        let calls = sites.map(|it| (it.live == 0).then_some((it.place, it.calls)));
        let calls: Option<BTreeSet<_>> = calls.collect();
        calls.filter(|_| run.grown().next().is_none())
    };
    calls(a).is_some_and(|it| Some(it) == calls(b))
}

/// How a run without faults has failed, if it has.
pub(super) fn failure(run: &Evidence) -> Option<String> {
    let ended = judge::ending(run, Injected(None), true);
    match &run.check {
        _ if !run.finished() || ended.exception_text.is_some() => {
            Some(format!("it {}", words::how_it_ended(&ended)))
        }
        Some(Err(how)) => Some(format!("status 0, but the check {how}")),
        _ => None,
    }
}
