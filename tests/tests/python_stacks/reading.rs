//! What events and `caller` see of an interpreter.

use std::path::Path;

use cufaultinj_tests::{Outcome, Value, json, standin_only};

use crate::{built, lines, list, on_script, pythons};

/// Fails each allocation that one of these globs fits.
fn run(python: &Path, script: &str, callers: &[&str]) -> Outcome {
    let rule = |it| json!({"name": it, "call": "cuMemAlloc_v2", "caller": it}).to_string();
    let rules = Vec::from_iter(callers.iter().map(rule));
    let mut args = vec!["run", "--events", "events.jsonl"];
    args.extend(rules.iter().flat_map(|rule| ["--rule", rule]));
    on_script(&args, python, script).run()
}

#[test]
fn frames_are_those_that_python_itself_gives() {
    for python in pythons() {
        let outcome = run(&python, include_str!("shapes.py"), &["*"]).expect_success();
        let expected = Vec::from_iter(outcome.stdout.lines());
        let events = outcome.events();
        assert!(events.len() > 300 && events.len() == expected.len());
        for (event, expected) in events.iter().zip(expected) {
            let frames = list(&event["stack"]).iter();
            let frames = frames.map(|it| json!([it["file"], it["function"], it["line"]]));
            let expected: Value = serde_json::from_str(expected).unwrap();
            assert_eq!(Value::from_iter(frames), expected, "{python:?}");
        }
    }
}

#[test]
fn a_caller_is_a_line_a_function_or_a_file() {
    let script = "from driver import allocate
class Net:
    def forward(self): return allocate()
def step(): return allocate()
def load(): return allocate()
def other(): return allocate()
exec(compile('allocate()', '/src/models/net.py', 'exec'))
allocate()
allocate()
Net().forward(), step(), load(), other()";
    let callers = [
        "models/net.py",
        "train.py:9",
        "train.py:*forward",
        "train.py:step",
        "load",
    ];
    for python in pythons() {
        let events = run(&python, script, &callers).expect_success().events();
        let hits = Vec::from_iter(events.iter().map(|it| json!([it["rule"], lines(it)[1]])));
        let at = [
            "net.py:1",
            "train.py:9",
            "train.py:3",
            "train.py:4",
            "train.py:5",
        ];
        let expected = Vec::from_iter(callers.iter().zip(at).map(|hit| json!(hit)));
        assert_eq!(hits, expected, "{python:?}");
    }
}

#[test]
fn a_deep_recursion_keeps_its_nearest_frames() {
    let script = "import sys; from driver import allocate
def recurse(depth): return recurse(depth - 1) if depth else allocate()
sys.setrecursionlimit(10000); assert not recurse(5000)";
    for python in pythons() {
        let events = run(&python, script, &["recurse"]).expect_success().events();
        assert_eq!(lines(&events[0]), ["driver.py:16", "train.py:2"]);
    }
}

#[test]
fn a_forked_child_has_its_frames() {
    let script = "import os
def work():
    from driver import allocate
    os._exit(allocate() != 0)
os.fork() or work()
assert os.wait()[1] == 0";
    for python in pythons() {
        let events = run(&python, script, &["work"]).expect_success().events();
        assert_eq!(lines(&events[0])[1..], ["train.py:4", "train.py:5"]);
    }
}

#[test]
fn python_may_end_while_threads_and_destructors_call_cuda() {
    standin_only!();
    let script = "import ctypes, os, sys, threading; from driver import allocate, context, cuda
def work():
    cuda.cuCtxSetCurrent(context)
    while True: allocate(); started.set()
class Last:
    def __del__(_, call=cuda.cuMemAlloc_v2, to=ctypes.byref(ctypes.c_uint64()), write=os.write):
        write(1, b'%d' % call(to, 16))
sys.last, started = Last(), threading.Event()
for _ in range(4): threading.Thread(target=work, daemon=True).start()
started.wait()";
    for python in pythons() {
        let outcome = run(&python, script, &["work"]).expect_success();
        assert_eq!(outcome.stdout.trim(), "0", "{python:?}");
        assert!(!outcome.stderr.contains("native frames"), "{outcome:#?}");
    }
}

#[test]
fn a_bad_pointer_gives_native_frames_and_says_so_once() {
    // It spoils the link from its own frame to the next, for the time of each call.
    let script = "import ctypes, gc, sys; from driver import allocate
gc.disable()
word = ctypes.c_size_t.from_address
def spoil(value):
    link = word(id(sys._getframe()) + 24)
    if sys.version_info >= (3, 11): link = word(link.value + (48 if sys.version_info < (3, 12) else 8))
    good, link.value = link.value, value
    failed = allocate() == 0
    link.value = good
    assert failed
junk = ctypes.create_string_buffer(b'\\1' * 400)
for value in 8, 1 << 46, 2 ** 64 - 8, ctypes.addressof(junk): spoil(value)
allocate()";
    for python in pythons() {
        let outcome = run(&python, script, &["libffi*"]).expect_success();
        let said = outcome.stderr.matches("native frames only").count();
        let counts = Vec::from_iter(outcome.events().iter().map(|it| lines(it).len()));
        assert_eq!((said, counts), (1, vec![0, 0, 0, 0, 2]), "{python:?}");
    }
}

#[test]
fn another_interpreter_gives_native_frames_and_says_so_once() {
    standin_only!();
    let script = "from driver import allocate\nassert not allocate() and not allocate()";
    for python in built("unreadable-pythons", &["3.9", "3.14t"]) {
        let outcome = run(&python, script, &["libffi*"]).expect_success();
        let said = outcome
            .stderr
            .matches("native frames only: this is Python 3.");
        assert_eq!(said.count(), 1, "{outcome:#?}");
        assert_eq!(lines(&outcome.events()[1]), [""; 0]);
    }
}
