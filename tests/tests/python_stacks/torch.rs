//! PyTorch's backward pass and its cache, with `torch.c` for its libraries.

use std::process::Command;

use cufaultinj_tests::{Outcome, json, root, standin_only};

use crate::sweeps::{SWEEP, each, runs};
use crate::{lines, on_script, pythons};

const ENGINE: &str = "libtorch_cpu.so";

/// In the script, which starts at line 3, `torch` is the library.
fn with_library(name: &str, args: &[&str], script: &str) -> Option<Outcome> {
    with_build(name, &[], args, script)
}

fn with_build(name: &str, options: &[&str], args: &[&str], script: &str) -> Option<Outcome> {
    let prelude = format!(
        "import ctypes, threading; from driver import allocate, context, cuda
torch = ctypes.CDLL('./{name}'); torch.grow.restype = ctypes.c_uint64"
    );
    let scenario = on_script(args, &pythons().pop()?, &format!("{prelude}\n{script}"))
        .file("torch.c", include_str!("torch.c"));
    let built = Command::new("cc")
        .args(["-shared", "-fPIC", "-pthread", "-o", name, "torch.c"])
        .args(options)
        .args([&format!("-Wl,-soname,{name}"), "-I"])
        .arg(root().join("tests/standin/include"))
        .arg(root().join("build/standin/lib/libcuda.so.1"))
        .current_dir(scenario.folder())
        .status();
    assert!(built.unwrap().success());
    Some(scenario.run())
}

#[test]
fn a_pass_has_the_line_that_waits_for_it() {
    standin_only!();
    let script =
        "assert torch.backward(context)\nprint('gradients:', bool(torch.backward(context)))";
    let Some(outcome) = with_library(ENGINE, &SWEEP, script) else {
        return;
    };
    let runs = runs(&outcome);
    assert_eq!(each(&runs, "verdict"), json!(["reported", "wrong"]));
    assert!(outcome.stdout.contains("in <module> (train.py:4)"));
}

#[test]
fn a_pass_keeps_its_line_when_the_engines_parameters_change() {
    standin_only!();
    let (changed, script) = (
        [r#"-DEXECUTE="7executeEbbb""#],
        "assert torch.backward(context)",
    );
    let Some(outcome) = with_build(ENGINE, &changed, &SWEEP, script) else {
        return;
    };
    assert!(runs(&outcome)[0]["stack"].to_string().contains("train.py"));
}

#[test]
fn a_sweep_does_not_pass_if_the_engines_function_is_gone() {
    standin_only!();
    let (renamed, script) = ([r#"-DEXECUTE="3runEv""#], "assert torch.backward(context)");
    let Some(outcome) = with_build(ENGINE, &renamed, &SWEEP, script) else {
        return;
    };
    let printed = outcome.expect_status(1).stdout;
    assert!(
        printed.contains("does not export torch::autograd::Engine::execute"),
        "{printed}"
    );
}

#[test]
fn a_pass_has_no_line_once_two_threads_have_begun_one() {
    standin_only!();
    let script = "torch.backward(context)
other = threading.Thread(target=lambda: torch.backward(context)); other.start(); other.join()
torch.backward(context)";
    let rule = r#"{"call": "@alloc"}"#;
    let args = ["run", "--rule", rule, "--events", "events.jsonl"];
    let Some(outcome) = with_library(ENGINE, &args, script) else {
        return;
    };
    let stacks = Vec::from_iter(outcome.expect_success().events().iter().map(lines));
    assert_eq!(json!(stacks), json!([["train.py:3"], [], []]));
}

#[test]
fn a_cache_that_clean_runs_keep_has_no_leak_at_any_line() {
    standin_only!();
    let script = "block = torch.grow() or exit(1)
allocate() and cuda.cuMemFree_v2(block); print('done')";
    let kept = format!("torch.grow() or exit(1)\n{script}");
    for (script, verdict) in [(script, "leaked"), (&kept, "recovered")] {
        let Some(outcome) = with_library("libc10_cuda.so", &SWEEP, script) else {
            return;
        };
        assert_eq!(runs(&outcome).last().unwrap()["verdict"], verdict);
    }
}
