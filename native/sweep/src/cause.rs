//! Gives the findings of one bug the same cause.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use cufaultinj_core::catalogue;
use cufaultinj_stack::{Frame, file_name};
use regex::Regex;

use crate::known::{Owner, owner};
use crate::report::Run;
use crate::stack::{Stack, is_native};
use crate::verdict::Verdict;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A call has failed in the function.
    #[default]
    Failure,
    /// This check or programming error has ended the run.
    Check(String),
    /// The function has made the objects that leaked.
    Leak,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cause {
    pub verdict: Verdict,
    pub signal: Option<u8>,
    pub kind: Kind,
    pub function: String,
    /// Where the function's name alone would not tell it from others. It may have its folders.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The library's function beneath it, which may be the one that has lost the error.
    pub library: Option<String>,
    /// Code without names is the same only in the same build.
    pub build: Option<String>,
}

fn is_allocator(frame: &Frame) -> bool {
    frame.short_name().to_lowercase().contains("alloc")
}

/// The program's own frames, nearest first, without those that only pass on an allocation.
fn askers(stack: &Stack) -> Vec<&Frame> {
    let own = stack.callers().map(|it| it.1).min();
    let frames = stack.callers().filter(|it| Some(it.1) == own);
    let mut frames = Vec::from_iter(frames.map(|it| it.0).filter(|it| !is_allocator(it)));
    frames.dedup_by_key(|frame| (&frame.module, &frame.function));
    frames
}

/// The nearest function of an installed package, if the program's only frame above it is that of a
/// test or of `main`.
fn dependency(stack: &Stack) -> Option<&Frame> {
    let mut frames = stack.callers().filter(|it| it.1 == Owner::Package);
    let frame = frames.find(|it| !is_allocator(it.0))?.0;
    let has_program = stack.callers().any(|it| it.1 < Owner::Package);
    (has_program && askers(stack).len() == 1).then_some(frame)
}

/// The line of the code under test from which a run's call has come.
pub fn tested_frame(run: &Run) -> Option<&Frame> {
    let file = run.test.iter().flat_map(|it| it.split("::").next());
    let file = file.map(file_name).next();
    let callers = run.target.stack.callers();
    let tested =
        callers.filter(|it| it.1 <= Owner::Package && file != Some(file_name(&it.0.module)));
    (tested.min_by_key(|it| it.1).map(|it| it.0)).or(run.target.stack.own())
}

/// The frames that are enough to title a run that is no finding, and to clear its callers of blame.
pub fn telling_frames(run: &Run) -> Vec<Frame> {
    let stack = &run.target.stack;
    let mut kept = askers(stack);
    kept.truncate(3);
    kept.extend(
        [stack.own(), dependency(stack), tested_frame(run)]
            .into_iter()
            .flatten(),
    );
    let is_kept = |frame: &&Frame| kept.iter().any(|it| std::ptr::eq(*it, *frame));
    stack.iter().filter(is_kept).cloned().collect()
}

/// The line of an installed package that has made an object, if the package's function then came
/// to the failed call without having returned.
fn within_dependency<'a>(made: &'a Stack, failed: &Stack) -> Option<&'a Frame> {
    fn outermost_first(stack: &Stack) -> impl Iterator<Item = (&Frame, Owner)> {
        let lines = stack.callers().filter(|it| it.1 <= Owner::Package);
        Vec::from_iter(lines).into_iter().rev()
    }
    let mut pairs = outermost_first(made).zip(outermost_first(failed));
    let ((ours, owner), (theirs, _)) = pairs.find(|(a, b)| a != b)?;
    let is_one_function = (&ours.module, &ours.function) == (&theirs.module, &theirs.function);
    (owner == Owner::Package && is_one_function).then_some(ours)
}

/// The nearest frame that has a name and is more than plumbing or an allocator.
fn nearest(stack: &Stack) -> Option<&Frame> {
    let mut named = stack.callers().filter(|it| it.1 <= Owner::Library);
    named.find(|it| !is_allocator(it.0)).map(|it| it.0)
}

/// Whether both were reached within one call into native code, or are all native.
fn in_one_call(a: &Stack, b: &Stack) -> bool {
    let is_call = |it: &(&Frame, Owner)| !is_native(it.0) && it.1 < Owner::Library;
    a.callers().filter(is_call).eq(b.callers().filter(is_call))
}

impl Cause {
    fn at(stack: &Stack, place: &str, frame: Option<&Frame>, with_line: bool) -> Cause {
        // Each process may unpack a library under a new number.
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| crate::last_words::regex(r"\d{6,}\.so"));
        let frame = frame.or(stack.own());
        let Some(frame) = frame.filter(|it| it.function.is_some()) else {
            return Cause {
                function: NUMBER.replace(&stack.describe(place), ".so").into(),
                build: frame.and_then(|it| it.build.clone()),
                ..Cause::default()
            };
        };
        let (function, file) = (frame.short_name(), frame.file.as_ref());
        // A script's top level does many things, and many files have a function of one name.
        let with_line = with_line || function.ends_with('>');
        let with_file = with_line || file == Some(&frame.module);
        Cause {
            function,
            file: file.filter(|_| with_file).cloned(),
            line: frame.line.filter(|_| with_line),
            ..Cause::default()
        }
    }
}

/// What all runs together show of the functions in which calls fail, by the functions' names.
#[derive(Default)]
pub struct Blame {
    /// Their callers, other than a test or `main`.
    callers: HashMap<String, HashSet<String>>,
    /// For each of their callers, whether a failure beneath it has led to a finding.
    findings: HashMap<String, HashMap<String, bool>>,
    /// The places that have leaked when the first call from a place failed, each after that place.
    first_leaks: HashSet<(String, String)>,
}

impl Blame {
    pub fn new<'a>(runs: impl Iterator<Item = &'a Run>) -> Blame {
        let mut blame = Blame::default();
        let mut seen = HashSet::new();
        let mut is_new = |run: &Run| seen.insert((run.target.stack.as_ptr(), run.is_finding()));
        let runs = runs.filter(|run| run.is_finding() || run.verdict >= Verdict::Reported);
        for run in runs {
            for leak in run.leaks.iter().filter(|_| run.target.nth == 1) {
                (blame.first_leaks).insert((run.target.place.clone(), leak.place.clone()));
            }
            if !is_new(run) {
                continue;
            }
            let mut askers = askers(&run.target.stack);
            askers.splice(..0, dependency(&run.target.stack));
            if let [function, caller, ref rest @ ..] = askers[..] {
                let (function, caller) = (function.short_name(), caller.short_name());
                let callers = blame.callers.entry(function.clone()).or_default();
                callers.extend((!rest.is_empty()).then(|| caller.clone()));
                let findings = blame.findings.entry(function).or_default();
                *findings.entry(caller).or_default() |= run.is_finding();
            }
        }
        blame
    }

    /// The function of an installed package whose failure has led to a finding in each of several
    /// tests. This says nothing of a leak, since each test may have dropped what it was given.
    fn failing_dependency<'a>(&self, stack: &'a Stack) -> Option<&'a Frame> {
        dependency(stack).filter(|it| {
            let callers = self.findings.get(&it.short_name());
            callers.is_some_and(|it| it.len() > 1 && it.values().all(|found| *found))
        })
    }

    /// The function that has asked, or its caller if it is a helper. Whoever `aborts` has seen the
    /// error, so then only a caller that handles the failure well clears a function.
    fn asker<'a>(&self, stack: &'a Stack, aborts: bool) -> Option<&'a Frame> {
        let askers = askers(stack);
        let name = askers.first()?.short_name();
        let is_shared = self.callers.get(&name).is_some_and(|it| it.len() > 1);
        let mut findings = self.findings.get(&name).into_iter().flatten();
        match findings.any(|(_, found)| !found) || (is_shared && !aborts) {
            true => askers.get(1).or(askers.first()).copied(),
            false if aborts => stack.own(),
            false => askers.first().copied(),
        }
    }

    /// The cause as the failed call gives it, without regard to what has leaked.
    pub fn failure(&self, run: &Run) -> Cause {
        let (stack, death) = (&run.target.stack, run.death.clone().unwrap_or_default());
        let aborts = death.signal == Some(libc::SIGABRT as u8);
        let beneath = nearest(stack).filter(|it| is_native(it));
        let beneath = beneath.filter(|_| stack.own().is_some_and(|it| !is_native(it)));
        // Only native code dies of a signal, whichever test has called it. But a script can abort,
        // so an installed library is blamed for that only if it has left a message.
        let has_died = |it: &&Frame| !aborts || death.what.is_some() || owner(it) == Owner::Program;
        let dead = beneath.filter(|_| death.signal.is_some()).filter(has_died);
        let frame = (dead.or(self.failing_dependency(stack))).or(self.asker(stack, aborts));
        let mut cause = Cause::at(stack, &run.target.place, frame, false);
        let allocates = (catalogue::named(&run.target.call).iter()).any(|it| allocates(it.info()));
        if let (Some(check), Some(_)) = (death.check, death.line) {
            cause = Cause::default();
            (cause.kind, cause.file, cause.line) = (Kind::Check(check), death.file, death.line);
        } else if run.verdict == Verdict::Wrong && !allocates {
            cause.library = beneath.map(Frame::short_name);
        }
        (cause.verdict, cause.signal) = (run.verdict, death.signal);
        cause
    }

    pub fn cause(&self, run: &Run) -> Cause {
        let leak = run.leaks.first().filter(|_| run.verdict == Verdict::Leaked);
        let Some(leak) = leak.filter(|it| it.gauge.is_none() && !it.stack.is_empty()) else {
            return self.failure(run);
        };
        // A library that makes and loses an object within one call has never handed it over.
        let is_mixed = !leak.stack.iter().all(is_native);
        let maker = nearest(&leak.stack);
        let maker = maker.filter(|_| is_mixed && in_one_call(&leak.stack, &run.target.stack));
        let maker = maker.or(within_dependency(&leak.stack, &run.target.stack));
        // In a loop, the object may be one that an earlier call has handed over.
        let places = (run.target.place.clone(), leak.place.clone());
        let maker = maker.filter(|_| self.first_leaks.contains(&places));
        let holder = maker.or(self.asker(&leak.stack, false));
        Cause {
            verdict: run.verdict,
            kind: Kind::Leak,
            ..Cause::at(&leak.stack, &leak.place, holder, true)
        }
    }
}

pub fn allocates(function: &catalogue::Function) -> bool {
    function.allocates_from_driver() || function.is_pool()
}
