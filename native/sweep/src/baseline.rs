//! Which findings an earlier report has too, and the names that outlast a rebuild.

use std::collections::{HashMap, HashSet};

use cufaultinj_stack::Frame;

use crate::ending::Ending;
use crate::report::{Report, Run, Target};
use crate::site::{self, Owner};
use crate::verdict::Verdict;
use crate::{cause, plan};

/// For each run, which of the places with the same `name` it has, from 1, and how many there are.
/// They are counted in the order of their source, which threads do not change.
pub fn number_alike(runs: &[Run], name: impl Fn(&Target) -> String) -> Vec<(String, usize, usize)> {
    let key = |run| -> (&String, &String) {
        let Run { target, .. }: &Run = run;
        (&target.call, &target.place)
    };
    let places: HashMap<_, _> = runs.iter().map(|run| (key(run), &run.target)).collect();
    let mut alike = HashMap::<_, Vec<_>>::new();
    for (key, target) in places {
        let order: Vec<_> = target
            .stack
            .iter()
            .map(|frame| (frame.line, frame.offset))
            .collect();
        alike.entry(name(target)).or_default().push((order, key));
    }
    let mut numbers = HashMap::new();
    for (name, mut places) in alike {
        places.sort();
        let numbered = places.iter().zip(1..);
        numbers.extend(
            numbered.map(|((_, key), number)| (*key, (name.clone(), number, places.len()))),
        );
    }
    runs.iter().map(|run| numbers[&key(run)].clone()).collect()
}

/// What stays of a stack when the program is edited and rebuilt. Code without a name is the same
/// only in the same build.
fn signature(stack: &[Frame], with_builds: bool) -> String {
    let part = |frame: &Frame| match site::owner(frame) {
        Owner::Plumbing => None,
        Owner::Unnamed => {
            let build = frame
                .build
                .as_deref()
                .filter(|_| with_builds)
                .unwrap_or_default();
            Some(format!("{build}+{:x}", frame.offset))
        }
        _ => Some(frame.short_name()),
    };
    Vec::from_iter(site::callers(stack).iter().filter_map(part)).join(" < ")
}

/// What was injected, and what came of it. Version 1 failed a wait once, with the same code.
fn finding(run: &Run, with_builds: bool) -> String {
    let Target {
        call, nth, burst, ..
    } = &run.target;
    let fault = run.target.code.as_ref().unwrap_or(&run.target.fault);
    let signal = run
        .ending
        .filter(|ending| matches!(ending, Ending::Signal(_)));
    let leaks = run.leaks.iter().filter(|_| with_builds);
    let mut leaks: Vec<_> = leaks
        .map(|it| (&it.gauge, signature(&it.stack, true)))
        .collect();
    leaks.sort();
    format!(
        "{:?}",
        (run.verdict, call, nth, burst, fault, signal, leaks)
    )
}

/// Marks the findings that are surely in the baseline: at the same place of the same build, or
/// else in the same position among the calls that have the same functions in their stacks.
pub fn mark_known(runs: &mut [Run], baseline: &Report) {
    // Version 1 knew no builds, so there the place alone must do.
    let with_builds = baseline.version > 1;
    let identities = |runs: &[Run]| -> Vec<Option<[String; 2]>> {
        let numbers = number_alike(runs, |target| {
            format!(
                "{} {:?} {}",
                target.call,
                target.kernel,
                signature(&target.stack, with_builds)
            )
        });
        let identity = |(run, number): (&Run, _)| {
            run.is_finding().then(|| {
                let builds = run.target.stack.iter().filter(|_| with_builds);
                let builds: Vec<_> = builds.map(|frame| (&frame.build, frame.line)).collect();
                let finding = finding(run, with_builds);
                [
                    format!("{finding} {} {builds:?}", run.target.place),
                    format!("{finding} {number:?}"),
                ]
            })
        };
        runs.iter().zip(numbers).map(identity).collect()
    };
    let known: HashSet<_> = identities(&baseline.runs)
        .into_iter()
        .flatten()
        .flatten()
        .collect();
    let identities = identities(runs);
    let at_driver = causes_at_driver(baseline);
    for (run, identity) in runs.iter_mut().zip(identities) {
        let has_moved = || {
            let cause = run.cause.clone().unwrap_or_default();
            is_at_pool(run) && at_driver.contains(&(run.verdict, cause))
        };
        run.known =
            identity.is_some_and(|both| both.iter().any(|it| known.contains(it)) || has_moved());
    }
}

/// Whether the run has failed a pool's allocation, or has leaked from a pool.
fn is_at_pool(run: &Run) -> bool {
    plan::is_pool(&run.target.call) || run.leaks.iter().any(|leak| plan::is_pool(&leak.call))
}

/// The verdicts and causes of a baseline that knew no pools. A bug that it found at the driver has
/// another call and stack when it is found at the pool, and keeps only these.
fn causes_at_driver(baseline: &Report) -> HashSet<(Verdict, String)> {
    let knows_pools = baseline.runs.iter().any(is_at_pool);
    let findings = (baseline.runs.iter()).filter(|run| run.is_finding() && !knows_pools);
    findings
        .map(|run| (run.verdict, cause::cause(run)))
        .collect()
}
