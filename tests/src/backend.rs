//! Where the programs are, and which driver they get.

use std::env;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

/// Whether the tests run on a GPU and not on the stand-in.
pub fn on_gpu() -> bool {
    match env::var("CUFAULTINJ_TEST_BACKEND").as_deref() {
        Ok("gpu") => true,
        Ok("standin") | Err(_) => false,
        Ok(other) => panic!("CUFAULTINJ_TEST_BACKEND is {other:?}: use \"gpu\" or \"standin\""),
    }
}

/// The GPU bundle that `$ROOT` names, if the tests run from one.
fn bundle() -> Option<PathBuf> {
    let root = PathBuf::from(env::var_os("ROOT")?);
    root.join("testbin").is_dir().then_some(root)
}

/// The top of the GPU bundle or of the checkout.
pub fn root() -> PathBuf {
    let checkout = || Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    bundle().unwrap_or_else(|| checkout().to_owned())
}

fn built(path: PathBuf) -> PathBuf {
    let target = if on_gpu() { "gpu-scenarios" } else { "standin" };
    assert!(path.exists(), "no {path:?}: run `make native {target}`");
    path
}

/// A file of the product, such as `cufaultinj`.
pub fn product(file: &str) -> PathBuf {
    let folder = bundle().map_or_else(|| root().join("target/release"), |it| it.join("dist"));
    built(folder.join(file))
}

/// The library under test.
pub fn library() -> PathBuf {
    product("libcufaultinj.so")
}

fn programs() -> PathBuf {
    let default = if on_gpu() { "gpu" } else { "standin" };
    env::var_os("CUFAULTINJ_TEST_PROGRAMS")
        .map_or_else(|| root().join("build").join(default), PathBuf::from)
}

/// `tests/scenarios/NAME.c`, as built for this back end.
pub fn program(name: &str) -> PathBuf {
    built(programs().join("bin").join(name))
}

/// A library built for this back end, such as `libcaller.so`.
pub fn scenario_library(file: &str) -> PathBuf {
    built(programs().join("lib").join(file))
}

/// A command that gets this back end's driver, and no injector yet.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_remove("CUDA_INJECTION64_PATH");
    command.env_remove("FAULT_INJECTOR_CONFIG_PATH");
    let mut folders = vec![programs().join("lib")];
    if on_gpu() {
        folders.extend(
            env::var_os("LD_LIBRARY_PATH")
                .iter()
                .flat_map(env::split_paths),
        );
    } else {
        command.env_remove("CUDA_VISIBLE_DEVICES");
        // A toolkit on this machine must not supply its CUPTI to the stand-in.
        command.env("CUFAULTINJ_CUPTI_PATH", scenario_library("libcupti.so.13"));
    }
    command.env("LD_LIBRARY_PATH", env::join_paths(folders).unwrap());
    command
}

/// Names the running test as skipped, past the test runner's capture of its output.
pub fn report_skipped(needs: &str) {
    let test = thread::current();
    let line = format!("SKIPPED: {} (needs {needs})\n", test.name().unwrap_or("?"));
    io::stderr().write_all(line.as_bytes()).unwrap();
}
