//! The report so far, with its outcome and the reasons to doubt it.

use cufaultinj_core::catalogue::Library;

use super::Sweep;
use crate::ending::Ending;
use crate::plan::Aim;
use crate::report::{Report, Run, TOOL, VERSION};
use crate::text::{counted, printable};
use crate::verdict::Verdict;
use crate::{baseline, cause, site};

const MAX_HELD_NOTES: usize = 10;

impl Sweep {
    pub(super) fn conclude(&self, aim: Aim) -> Option<Run> {
        let row = &self.rows[&aim];
        row.verdict()?;
        let mut run = row.conclude(self.plan.target(aim, &*self.options.reproduce))?;
        // Nothing can absorb every burst or make every split, so those are not held to this.
        let judged = matches!(run.verdict, Verdict::Reported | Verdict::Recovered)
            && aim.burst == 1
            && !run.target.is_split();
        run.unexpected |=
            judged && (self.options.expect.as_ref()).is_some_and(|it| !it.contains(&run.verdict));
        Some(run)
    }

    /// Until [`step`](Self::step) has said that it is done, the sweep counts as cut short.
    pub fn report(&self) -> Report {
        let mut runs: Vec<_> = self
            .rows
            .keys()
            .filter_map(|&aim| self.conclude(aim))
            .collect();
        cause::assign(&mut runs);
        if let Some(baseline) = &self.options.baseline {
            baseline::mark_known(&mut runs, baseline);
        }
        let mut left: Vec<_> = self
            .rows
            .iter()
            .filter(|(_, row)| row.verdict().is_none())
            .collect();
        left.dedup_by_key(|(aim, _)| aim.place);
        let left = left
            .iter()
            .map(|(aim, _)| self.plan.places[aim.place].untried("the sweep was cut short"));
        let mut report = Report {
            version: VERSION,
            tool: TOOL.into(),
            command: printable(&self.options.command),
            directory: printable(&self.options.directory),
            fingerprint: self.fingerprint.clone(),
            complete: self.queue.is_idle() && self.stopped.is_none() && self.error.is_none(),
            error: self.error.as_deref().map(printable),
            comparison: self.judge.comparison(),
            results: Vec::from_iter(
                self.judge
                    .expectation
                    .names()
                    .iter()
                    .map(|it| printable(it)),
            ),
            places: self.plan.places.len(),
            calls: self.plan.calls(),
            planned: self.rows.len(),
            timeout_seconds: self.timeout.unwrap_or_default(),
            seconds: self.earlier_seconds + self.started.elapsed().as_secs_f64(),
            runs,
            untried: left.chain(self.plan.cold.iter().cloned()).collect(),
            ..Report::default()
        };
        report.doubts = self
            .doubts(&report)
            .iter()
            .map(|it| printable(it))
            .collect();
        let notes = [
            self.notes(),
            super::pools::outside_retry_blocks(&report.runs),
        ]
        .concat();
        report.notes = notes.iter().map(|it| printable(it)).collect();
        report.conclude();
        report
    }

    fn doubts(&self, report: &Report) -> Vec<String> {
        if let Some(error) = &self.error {
            return self.doubts.iter().chain([error]).cloned().collect();
        }
        let mut doubts = Vec::new();
        if !report.complete {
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
        let single = |run: &&Run| run.target.burst == 1;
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
        if let Some(first) = with(Verdict::Unchecked).next() {
            let why = first
                .reason
                .split_once(", but ")
                .map_or(&*first.reason, |(_, why)| why);
            let runs = counted(with(Verdict::Unchecked).count(), "run");
            doubts.push(format!(
                "{runs} could not be checked; {why}. {}",
                self.options.how_to_check
            ));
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
        let varying = self.judge.expectation.varying_numbers();
        if varying > 0 {
            let numbers = counted(varying, "number");
            notes.push(format!(
                "Left out of the result, as varying between clean runs: {numbers}."
            ));
        }
        let mut places = self.plan.places.iter();
        if !self.options.every_call
            && places.any(|it| it.calls > 1 && site::hides_python(&it.stack))
        {
            notes.push(
                "This Python's frames cannot be read, so lines that reach CUDA through the same \
                 native code are one place, and only its first call is failed. Use CPython 3.10 \
                 to 3.14 with the GIL, or --every-call."
                    .into(),
            );
        }
        let held = (self.rows.iter()).filter_map(|(aim, row)| Some((aim, row.held_once()?)));
        notes.extend(held.take(MAX_HELD_NOTES).map(|(aim, leak)| {
            format!(
                "Too seldom to count as a leak, {} left {}. That is a cache, or it takes a race.",
                self.plan.title(*aim),
                leak.title()
            )
        }));
        notes.extend(self.symbols.notes());
        notes
    }
}
