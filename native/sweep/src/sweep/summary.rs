//! The report so far, with its outcome and the reasons to doubt it.

use std::collections::HashSet;

use cufaultinj_core::catalogue::Library;

use super::Sweep;
use crate::baseline::mark_known;
use crate::compare::{Doubt, Setting};
use crate::ending::Ending;
use crate::plan::Aim;
use crate::render::words;
use crate::report::{HELD_ONCE, MAX_HELD_NOTES, Report, Run, Untried};
use crate::text::{counted, printable};
use crate::verdict::Verdict;

impl Sweep {
    pub(super) fn conclude(&self, aim: Aim) -> Option<Run> {
        let row = &self.rows[&aim];
        row.verdict()?;
        let target = self.plan.target(aim, &*self.options.reproduce);
        let mut run = row.conclude(target, |it| self.reason(it))?;
        // Nothing can absorb every burst or make every split, so those are not held to this.
        let judged = matches!(run.verdict, Verdict::Reported | Verdict::Recovered)
            && aim.burst == 1
            && !run.target.is_split();
        run.unexpected |=
            judged && (self.options.expect.as_ref()).is_some_and(|it| !it.contains(&run.verdict));
        run.test = self.selection.as_ref().map(|it| it.test.clone());
        let longer = (4.0 * self.timeout.unwrap_or_default()).ceil();
        run.advice = match (run.verdict, &self.options.rerun) {
            (Verdict::Hung, None) => {
                Some(format!("if it is only slow, give a timeout of {longer} s"))
            }
            (Verdict::Hung, Some(rerun)) => Some(format!(
                "if it is only slow: {}",
                rerun(&[Setting::Timeout(longer)])
            )),
            (Verdict::Wrong, Some(rerun))
                if !run.options.is_empty() && !run.options.contains(&Setting::TrustStatus) =>
            {
                Some(format!(
                    "if what differs is no result: {}",
                    rerun(&run.options)
                ))
            }
            _ => None,
        };
        Some(run)
    }

    /// Says why runs are `unchecked`, and gives the report the command that settles them all.
    fn unchecked(&self, report: &mut Report) -> Option<String> {
        let is_open = |run: &&Run| run.verdict == Verdict::Unchecked && !run.known;
        let runs = Vec::from_iter(report.runs.iter().filter(is_open));
        let mut text = format!(
            "{} could not be checked; {}.",
            counted(runs.len(), "run"),
            runs.first()?.reason
        );
        let deciding = self.rows.values().filter_map(|row| row.deciding());
        let doubts = Vec::from_iter(deciding.flat_map(|it| &it.doubts));
        if doubts
            .iter()
            .any(|it| matches!(it, Doubt::Blind(_) | Doubt::Unknown(..)))
        {
            text += &format!(" {}.", self.options.how_to_check);
        }
        if doubts.iter().any(|it| matches!(it, Doubt::Binary(_))) {
            text += " If that file is a result that must not change, name it with --output.";
        }
        let mut settings = Vec::new();
        for setting in runs.iter().flat_map(|run| &run.options) {
            settings.extend((!settings.contains(setting)).then(|| setting.clone()));
        }
        report.settle = self.options.rerun.as_ref().map(|rerun| rerun(&settings));
        let settle = report.settle.iter();
        text.extend(
            settle.map(|it| format!("\nIf the program is right, this settles them all:\n    {it}")),
        );
        Some(text)
    }

    /// Until [`step`](Self::step) has said that it is done, the sweep counts as cut short.
    pub fn report(&self) -> Report {
        let mut runs: Vec<_> = self
            .rows
            .keys()
            .filter_map(|&aim| self.conclude(aim))
            .chain(self.carried.iter().cloned())
            .collect();
        words::assign_causes(&mut runs);
        let baseline = self.options.baseline.as_deref();
        mark_known(&mut runs, &self.options.directory, baseline);
        let mut left: Vec<_> = self
            .rows
            .iter()
            .filter(|(_, row)| row.verdict().is_none())
            .collect();
        let has_all = self.has_plan && left.is_empty() && !runs.iter().any(|it| it.provisional);
        let has_all = has_all || !(self.is_paused || self.selection.is_some());
        left.dedup_by_key(|(aim, _)| aim.place);
        let left = left
            .iter()
            .map(|(aim, _)| self.plan.places[aim.place].untried("the sweep was cut short"));
        let carried = HashSet::<_>::from_iter(self.carried.iter().map(|it| &it.target.place));
        let is_untried = |it: &&Untried| {
            !carried.contains(&it.place) && !(self.plan.places.iter()).any(|own| own.id == it.place)
        };
        let mut report = Report {
            command: printable(&self.options.command),
            directory: printable(&self.options.directory),
            fingerprint: self.fingerprint.clone(),
            complete: has_all && !self.is_cut_short() && self.error.is_none(),
            error: self.error.as_deref().map(printable),
            comparison: self.judge.comparison(),
            results: self.judge.expectation.names(),
            places: self.plan.places.len() + carried.len(),
            calls: self.plan.calls(),
            planned: self.rows.len() + self.carried.len(),
            timeout_seconds: self.timeout.unwrap_or_default(),
            seconds: self.earlier_seconds + self.started.elapsed().as_secs_f64(),
            runs,
            untried: (left.chain(self.plan.cold.iter().filter(is_untried).cloned())).collect(),
            ..Report::blank()
        };
        let unchecked = self.unchecked(&mut report);
        let doubts = self.doubts(&report, unchecked);
        report.doubts = doubts.iter().map(|it| printable(it)).collect();
        let notes = [
            self.notes(),
            super::pools::outside_retry_blocks(&report.runs),
        ];
        report.notes = notes.iter().flatten().map(|it| printable(it)).collect();
        report.conclude();
        report
    }

    fn is_cut_short(&self) -> bool {
        !self.queue.is_idle() || self.stopped.is_some()
    }

    fn doubts(&self, report: &Report, unchecked: Option<String>) -> Vec<String> {
        if let Some(error) = &self.error {
            return self.doubts.iter().chain([error]).cloned().collect();
        }
        let mut doubts = Vec::new();
        if self.is_paused && self.selection.is_none() && report.runs.is_empty() {
            doubts.push(crate::join::NO_TIME.into());
        } else if self.is_cut_short() {
            let why = self
                .stopped
                .as_ref()
                .map(|why| format!("; {why}"))
                .unwrap_or_default();
            doubts.push(format!(
                "stopped after {} of {} runs{why}",
                report.runs.len(),
                report.planned
            ));
        }
        let with = |verdict| report.runs.iter().filter(move |run| run.verdict == verdict);
        if let Some(first) =
            with(Verdict::Unreached).find(|run| run.ending != Some(Ending::SUCCESS))
        {
            doubts.push(format!(
                "a run failed before its place, even alone; the first was {} ({}). Either an earlier \
                 run has left something behind, such as a lock file, or it fails now and then by itself",
                first.target.title(),
                first.reason
            ));
        }
        // How often a loop turns may vary, so a place counts as reached if its first call is.
        let single = |run: &&Run| {
            run.target.burst == 1
                && (run.target.nth == 1 || self.options.every_call || self.only.is_some())
        };
        let (unreached, all) = (
            with(Verdict::Unreached).filter(single).count(),
            report.runs.iter().filter(single).count(),
        );
        if unreached * 10 > all {
            doubts.push(format!(
                "{unreached} of {} were not reached again, so nothing was injected there. Make each \
                 run take the same path: fix its seed and its input, and empty its caches",
                counted(all, "place")
            ));
        }
        doubts.extend(unchecked);
        let mut places = self.plan.places.iter();
        if !self.options.every_call && self.only.is_none() && places.any(|it| it.hides_too_many()) {
            let why = "one place has too many calls to fail them all, and its callers' frames cannot \
                be read, so it may stand for many lines. Give a shorter run, or ask for every call";
            doubts.push(why.into());
        }
        doubts.extend(self.judge.cut_short.iter().map(|process| {
            format!(
                "{process} outlived the command even with no fault, and was cut short. Make the \
                 command wait for it, or give a longer time limit"
            )
        }));
        doubts.extend(self.doubts.iter().cloned());
        doubts
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        if !self.fingerprint.is_empty() && self.only.is_none() {
            let mut unmet = self.options.template.rule().libraries();
            // Every sweep asks for cuFile unless it is told otherwise.
            unmet.remove(&Library::CUFILE);
            let places = &self.plan.places;
            unmet.retain(|&it| !(places.iter()).any(|place| place.function.library == Some(it)));
            notes.extend(unmet.into_iter().map(|library| {
                let name = library.table().name;
                format!(
                    "No call of {name} was swept. If it is linked statically, it is out of reach."
                )
            }));
        }
        let noise = self.judge.expectation.noise().join("\n    ");
        notes.extend((!noise.is_empty()).then(|| format!("Left out as noise:\n    {noise}")));
        let held = (self.rows.iter()).filter_map(|(aim, row)| Some((aim, row.held_once()?)));
        notes.extend(held.take(MAX_HELD_NOTES).map(|(aim, leak)| {
            format!(
                "{HELD_ONCE}, {} left {}. That is a cache, or it takes a race.",
                self.plan.title(*aim),
                leak.title()
            )
        }));
        notes.extend(self.symbols.notes());
        notes
    }
}
