//! Gives findings that look like one bug the same cause.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use cufaultinj_core::catalogue;
use cufaultinj_stack::{Frame, file_name};
use regex::Regex;

use crate::report::Run;
use crate::verdict::Verdict;
use crate::{plan, site};

/// A wrapper such as `device_alloc` only passes errors on.
fn wraps(frame: &Frame) -> bool {
    frame.short_name().to_lowercase().contains("alloc")
}

/// The frame that asked for the memory.
fn asking(stack: &[Frame]) -> Option<&Frame> {
    let asking = site::nearest(stack.iter().filter(|frame| !wraps(frame)));
    let asking = asking.filter(|frame| site::owner(frame) <= site::Owner::Library);
    asking.or_else(|| site::nearest(stack.iter()))
}

/// The source line of the assertion or check that its last words name.
fn failed_check(run: &Run) -> Option<String> {
    static CHECK: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"([\w./+-]+\.\w+:\d+)\W.*(?:Assertion .* failed|Check failed)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let found = CHECK.captures_iter(&run.output).last()?;
    Some(file_name(&found[1]).to_owned())
}

/// The Java program's own nearest frame, which an exception or an object comes back to.
fn in_java(stack: &[Frame]) -> Option<&Frame> {
    (stack.iter()).find(|frame| site::owner(frame) == site::Owner::JavaProgram)
}

/// The same in Python, unless the user's own native code is nearer.
fn in_python(stack: &[Frame]) -> Option<&Frame> {
    let own = stack.get(site::own_index(stack));
    let own = own.filter(|frame| site::is_python(frame))?;
    let is_alike =
        |frame: &&Frame| site::is_python(frame) && site::owner(frame) == site::owner(own);
    (stack.iter().filter(is_alike).find(|frame| !wraps(frame))).or(Some(own))
}

/// Whether this line of Python stands in a block that may catch an exception, or cannot be read.
fn may_catch(frame: &Frame) -> bool {
    // A script may have come through a pipe or from /dev/stdin, where a read would wait.
    let file = Some(Path::new(&frame.module)).filter(|path| path.is_file());
    let read = |path| cufaultinj_core::text_file::open(path).and_then(std::io::read_to_string);
    let (Some(Ok(source)), Some(line)) = (file.map(read), frame.line) else {
        return true;
    };
    let mut depth = usize::MAX;
    for text in Vec::from_iter(source.lines().take(line as usize))
        .iter()
        .rev()
    {
        let code = text.trim_start();
        if code.is_empty() || code.starts_with('#') || text.len() - code.len() >= depth {
            continue;
        }
        depth = text.len() - code.len();
        if code.starts_with("try:") || code.starts_with("with ") && code.contains("suppress(") {
            return true;
        }
    }
    false
}

/// The native library that has dropped a failed call's error, where the Python above it has no
/// handler. Frameworks raise for a failed allocation, under many layers of their own.
fn dropping<'a>(call: &str, stack: &'a [Frame]) -> Option<&'a Frame> {
    let own = site::owner(in_python(stack)?);
    let library = asking(&stack[..stack.iter().position(site::is_python)?]);
    let library = library.filter(|frame| site::owner(frame) <= site::Owner::Library)?;
    let allocates = (catalogue::named(call).iter()).any(|id| plan::is_allocation(id.info()));
    let mut theirs = (stack.iter()).filter(|it| site::is_python(it) && site::owner(it) <= own);
    (!allocates && !theirs.any(may_catch)).then_some(library)
}

/// Whether both were reached within one call from the program's Java or Python, or with neither.
fn in_one_call(a: &[Frame], b: &[Frame]) -> bool {
    let calls = |it: &&Frame| site::is_python(it) || site::owner(it) == site::Owner::JavaProgram;
    a.iter().filter(calls).eq(b.iter().filter(calls))
}

/// Without an offset, which differs in each instance of a template, and without the number in the
/// name of a library that each process unpacks anew.
fn location(frame: &Frame) -> String {
    static NUMBERS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\d{6,}(\.so)|\+0x\w+$").expect("the pattern is valid"));
    NUMBERS
        .replace_all(file_name(&frame.location()), "$1")
        .into()
}

pub fn cause<'a>(run: &'a Run) -> String {
    let stack = site::callers(&run.target.stack);
    let function = |frame: Option<&Frame>| match frame.filter(|it| it.function.is_some()) {
        // Many files have a `forward`, and a script's top level does many things.
        Some(frame) if site::is_python(frame) => match frame.short_name() {
            name if name.ends_with("<module>") || name.ends_with("<lambda>") => location(frame),
            name => format!("{name} ({})", file_name(&frame.module)),
        },
        Some(frame) => frame.short_name(),
        None => site::describe(stack, &run.target.place),
    };
    let signal = run
        .reason
        .split("died of ")
        .nth(1)
        .and_then(|it| it.split(';').next());
    let asker = || {
        (dropping(&run.target.call, stack).or_else(|| in_python(stack))).or_else(|| asking(stack))
    };
    let catcher = || function(in_java(stack).or_else(asker));
    let holder = |made: &'a [Frame]| {
        let returned = in_java(made).or_else(|| in_python(made));
        let returned = returned.filter(|_| !in_one_call(made, stack));
        returned.or_else(|| asking(site::callers(made)))
    };
    match (run.verdict, signal, run.leaks.first()) {
        (Verdict::Leaked, _, Some(leak)) => match (&leak.gauge, holder(&leak.stack)) {
            (None, Some(frame)) if frame.function.is_none() => {
                format!("a leak from {}", site::describe(&leak.stack, &leak.place))
            }
            (None, Some(frame)) => {
                format!("a leak from {} ({})", frame.short_name(), location(frame))
            }
            (_, Some(_)) => format!("a leak from {}", site::describe(&leak.stack, &leak.place)),
            _ => format!("a leak after a failure in {}", catcher()),
        },
        (Verdict::Reported, ..) => format!("reported after a failure in {}", catcher()),
        // Whoever aborts has seen the error, and that is the nearest caller or a check of its own.
        (Verdict::Crashed, Some("SIGABRT"), _) => match failed_check(run) {
            Some(line) => format!("SIGABRT at the check in {line}"),
            None => format!(
                "SIGABRT after a failure in {}",
                function(in_python(stack).or_else(|| site::nearest(stack.iter())))
            ),
        },
        (Verdict::Crashed, Some(signal), _) => {
            format!("{signal} after a failure in {}", function(asking(stack)))
        }
        (verdict, ..) => format!("{verdict} after a failure in {}", function(asker())),
    }
}

pub fn assign(runs: &mut [Run]) {
    // Runs at one place mostly end alike, and there may be 100,000 of them.
    let mut known = HashMap::new();
    for run in runs.iter_mut().filter(|run| run.is_finding()) {
        let key = (run.target.stack.as_ptr(), run.verdict, run.reason.clone());
        run.cause = Some(known.entry(key).or_insert_with(|| cause(run)).clone());
    }
}

#[test]
fn a_leak_has_one_cause_in_every_process() {
    let frame = |module: &str| Frame {
        module: module.into(),
        offset: 0x1234567,
        ..Frame::default()
    };
    for module in ["/tmp/cudf2934743714303784068.so", "/tmp/cudf124378651.so"] {
        assert_eq!(location(&frame(module)), "cudf.so");
    }
}
