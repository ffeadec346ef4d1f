//! Sets up the sanitizers that a program is built with, and reads what they report of a run.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use cufaultinj_core::engine::lock;
use cufaultinj_stack::{Frame, file_name};
use cufaultinj_sweep::Evidence;
use cufaultinj_sweep::last_words::sanitizer_reports;
use cufaultinj_sweep::text::{last_lines, printable};

use crate::ending::Ending;

/// A sanitizer adds a dot and the process's id to this name.
const LOG: &str = "sanitizer";
const LEAKS_BEGIN: &str = "ERROR: LeakSanitizer: detected memory leaks";
/// A report begins with what matters most.
const SHOWN_LINES: usize = 40;

/// Adds to the user's options for each sanitizer. A program without one ignores them all.
pub fn set_options(command: &mut Command, folder: &Path) {
    // A script or ctest may hide standard error, so reports go to files.
    let log = format!("log_path=\"{}\":log_exe_name=0", folder.join(LOG).display());
    for (variable, options) in [
        // With an exit code of 0, a leak leaves the program its own status and its output. That
        // code is AddressSanitizer's too, whose errors must still end the program badly.
        ("LSAN_OPTIONS", ":exitcode=0:abort_on_error=1"),
        // A forked child that gets the fault starts a thread of ours.
        ("TSAN_OPTIONS", ":die_after_fork=0"),
        ("UBSAN_OPTIONS", ""),
    ] {
        let mut all = std::env::var_os(variable).unwrap_or_default();
        all.push(format!(":{log}{options}"));
        command.env(variable, all);
    }
}

/// Turns the sanitizers' reports into evidence.
#[derive(Default)]
pub struct Reader {
    /// The most bytes from each function that a run without faults has leaked.
    usual: Mutex<BTreeMap<String, i64>>,
}

/// Host memory that one function has allocated and lost.
#[derive(Default)]
struct Leak {
    bytes: i64,
    report: String,
}

impl Reader {
    /// Adds what the run's processes have reported in its `own` folder, or in the `shared` one of
    /// the server that has forked it. Leaked memory becomes a gauge for each function that allocated
    /// it, so it counts only in a run that has finished.
    pub fn add(&self, run: &mut Evidence, is_clean: bool, own: &Path, shared: Option<&Path>) {
        let mut all = reports(own, |_| true);
        if let Some(shared) = shared {
            all.extend(reports(shared, |pid| {
                run.processes.iter().any(|it| it.pid == pid)
            }));
        }
        let mut leaks = BTreeMap::<_, Leak>::new();
        for (pid, report) in all {
            let (errors, leaked) = report.split_once(LEAKS_BEGIN).unwrap_or((&report, ""));
            let found = Vec::from_iter(sanitizer_reports(errors));
            if !found.is_empty() || leaked.is_empty() {
                show(run, errors);
            }
            run.sanitizer.extend(found);
            let has_failed = (run.processes.iter())
                .any(|it| it.pid == pid && it.ending.is_some_and(|it| it != Ending::SUCCESS));
            for paragraph in leaked.split("\n\n").filter(|_| !has_failed) {
                if let Some((function, bytes)) = leak(paragraph) {
                    let leak = leaks.entry(function).or_default();
                    leak.bytes += bytes;
                    leak.report += &format!("{paragraph}\n");
                }
            }
        }
        let mut usual = lock(&self.usual);
        for (function, leak) in leaks {
            let known = usual.get(&function).copied().unwrap_or(0);
            if is_clean {
                usual.insert(function, leak.bytes.max(known));
            } else if leak.bytes > known {
                (run.gauges).insert(format!("host bytes from {function}"), leak.bytes - known);
                show(run, &leak.report);
            }
        }
    }

    /// A remark for the report, if the program leaks without any fault.
    pub fn note(&self) -> Option<String> {
        let functions = Vec::from_iter(lock(&self.usual).keys().cloned()).join(", ");
        (!functions.is_empty()).then(|| {
            format!(
                "Runs without faults leak host memory from {functions}, so only more is a leak."
            )
        })
    }
}

/// Adds the start of a report to the run's output.
fn show(run: &mut Evidence, report: &str) {
    let start = Vec::from_iter(report.trim().lines().take(SHOWN_LINES)).join("\n");
    let both = format!(
        "{}\n{}",
        last_lines(&run.output, SHOWN_LINES),
        printable(&start)
    );
    run.output = both.trim().to_owned();
}

/// What each of the wanted processes has logged.
fn reports(folder: &Path, is_wanted: impl Fn(u32) -> bool) -> BTreeMap<u32, String> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let report = |file: fs::DirEntry| {
        let name = file.file_name().into_string().ok()?;
        let pid = name.strip_prefix(LOG)?.split('.').nth(1)?.parse().ok()?;
        let text = is_wanted(pid).then(|| fs::read(file.path()).ok())??;
        Some((pid, String::from_utf8_lossy(&text).into_owned()))
    };
    files.filter_map(report).collect()
}

/// The allocating function and the bytes in one paragraph of a report. None for a leak inside the
/// driver, which no program can mend.
fn leak(paragraph: &str) -> Option<(String, i64)> {
    let (_, rest) = paragraph.split_once("irect leak of ")?;
    let bytes = rest.split(' ').next()?.parse().ok()?;
    let is_allocator = |name: String| name.starts_with("std::") || name.starts_with("__gnu_cxx::");
    // The first frame is the sanitizer's own `malloc` or `operator new`.
    let mut callers = rest.lines().filter_map(frame).skip(1);
    match callers.find(|it| !is_allocator(it.short_name())) {
        Some(caller) if file_name(&caller.module).starts_with("libcuda.so") => None,
        Some(caller) => Some((printable(&caller.short_name()), bytes)),
        None => Some(("an unknown function".into(), bytes)),
    }
}

/// Reads `#1 0x5a in load(int) src/a.cpp:7:3`, or `#1 0x5a (/lib/liba.so+0x1f)`.
fn frame(line: &str) -> Option<Frame> {
    let line = line.trim().strip_prefix('#')?.split(" (BuildId: ").next()?;
    let (function, place) = line.splitn(3, ' ').nth(2)?.rsplit_once(' ')?;
    Some(Frame {
        module: place.trim_start_matches('(').split("+0x").next()?.into(),
        function: function.strip_prefix("in ").map(Into::into),
        ..Frame::default()
    })
}

#[test]
fn a_leak_is_named_after_the_programs_own_frame() {
    let from = |frame| {
        leak(&format!(
            "Indirect leak of 24 byte(s) in 2 object(s) allocated from:
    #0 0x7f in operator new(unsigned long) ../asan_new_delete.cpp:95
    #1 0x5a in std::allocator<int>::allocate(unsigned long) /usr/include/c++/12/allocator.h:137
    #2 0x5b {frame}
    #3 0x5c in main src/main.cpp:9"
        ))
    };
    let named = |name: &str| Some((name.to_owned(), 24));
    assert_eq!(
        from("in Cache::grow(int, int) src/cache.cpp:7:3"),
        named("Cache::grow")
    );
    assert_eq!(
        from("in run (/lib/librun.so+0x1f) (BuildId: 0a1b)"),
        named("run")
    );
    assert_eq!(from(" (/bin/train+0x2e)"), named("train"));
    assert_eq!(from(" (/lib/libcuda.so.1+0x9)"), None);
}
