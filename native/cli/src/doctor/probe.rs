//! The child of `cufaultinj doctor`: finds each part, and prints one `Check` a line.

use std::ffi::{CStr, c_void};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use anyhow::{Context, Result, anyhow, ensure};
use libloading::os::unix::{Library, RTLD_NOW};
use serde_json::json;

use super::calls::{Injector, cu};
use super::{Check, faults};

const TIME_LIMIT_SECONDS: u32 = 120;

#[derive(clap::Args)]
pub struct Args {
    library: PathBuf,
    #[arg(long)]
    exception: bool,
}

/// Prints a check, and gives what it found.
fn step<T>(name: &str, result: Result<(T, String)>) -> Option<T> {
    let (found, result) = match result {
        Ok((found, detail)) => (Some(found), Ok(detail)),
        Err(error) => (None, Err(error)),
    };
    println!("{}", json!(Check::of(name, result)));
    found
}

pub fn main(args: &Args) -> Result<u8> {
    nix::unistd::alarm::set(TIME_LIMIT_SECONDS);
    let driver = step("driver", load_driver());
    let injector = step("library", load_library(&args.library));
    if let (Some(driver), Some(injector)) = (&driver, &injector)
        && step("hooks", prove_hooks(driver, injector)).is_some()
        && step("GPU", start_gpu(driver)).is_some()
    {
        step("CUPTI", Ok(((), find_cupti(injector))));
        let last = args.exception.then_some(faults::EXCEPTION);
        for (name, prove) in faults::PROOFS.into_iter().chain(last) {
            step(
                name,
                prove(driver, injector).map(|detail| ((), detail.into())),
            );
        }
    }
    // Neither may be unloaded while the other can still call it.
    std::mem::forget((driver, injector));
    Ok(0)
}

fn open(name: impl AsRef<Path>, flags: i32) -> Result<Library, libloading::Error> {
    // SAFETY: this process exists to load these libraries, and their initialisers need nothing.
    unsafe { Library::open(Some(name.as_ref()), RTLD_NOW | libc::RTLD_NODELETE | flags) }
}

fn load_driver() -> Result<(Library, String)> {
    let driver = open("libcuda.so.1", 0).map_err(|_| {
        anyhow!(
            "libcuda.so.1 cannot be loaded. Install NVIDIA's driver; in a container, pass the GPU \
             in (docker run --gpus all); if it is installed, add its folder to LD_LIBRARY_PATH"
        )
    })?;
    let mut version = 0;
    cu!(driver, cuDriverGetVersion(&mut version => *mut i32)).is(0)?;
    let detail = format!("for CUDA {}.{}", version / 1000, version % 1000 / 10);
    Ok((driver, detail))
}

fn start_gpu(driver: &Library) -> Result<((), String)> {
    let started = cu!(driver, cuInit(0 => u32)).is(0);
    started.context("no usable GPU; see what nvidia-smi says, and check CUDA_VISIBLE_DEVICES")?;
    let (mut count, mut device, mut context) = (0, 0, null_mut());
    let mut name = [0u8; 256];
    cu!(driver, cuDeviceGetCount(&mut count => *mut i32)).is(0)?;
    cu!(driver, cuDeviceGet(&mut device => *mut i32, 0 => i32)).is(0)?;
    cu!(driver, cuDeviceGetName(name.as_mut_ptr() => *mut u8, 255 => i32, device => i32)).is(0)?;
    cu!(driver, cuDevicePrimaryCtxRetain(&mut context => *mut *mut c_void, device => i32)).is(0)?;
    cu!(driver, cuCtxSetCurrent(context => *mut c_void)).is(0)?;
    let name = CStr::from_bytes_until_nul(&name)?.to_string_lossy();
    Ok(((), format!("{name} ({count} visible)")))
}

fn load_library(path: &Path) -> Result<(Injector, String)> {
    let was_preloaded = open(path, libc::RTLD_NOLOAD).is_ok();
    let injector = Injector(open(path, 0).with_context(|| path.display().to_string())?);
    ensure!(was_preloaded, "the loader did not take it from LD_PRELOAD");
    let status = injector.ask(json!({"op": "status"}))?;
    let (version, ours) = (&status["version"], env!("CARGO_PKG_VERSION"));
    let path = path.display();
    ensure!(
        version == ours,
        "{path} is version {version}, not {ours}; install both together"
    );
    Ok((injector, format!("{path}, version {ours}")))
}

/// Needs no GPU.
fn prove_hooks(driver: &Library, injector: &Injector) -> Result<((), String)> {
    let version = || anyhow::Ok(cu!(driver, cuDriverGetVersion(&mut 0 => *mut i32)));
    let everything = json!({"call": "driver:*", "percent": 0});
    injector.with_rule(everything, || version()?.is(0))?;
    let failing = json!({"call": "cuDriverGetVersion", "code": 999});
    injector.with_rule(failing, || version()?.is(999))?;
    version()?.is(0)?;
    Ok((
        (),
        "the driver's functions can be hooked, and failed".into(),
    ))
}

/// Most rules do without it.
fn find_cupti(injector: &Injector) -> String {
    let idle = json!({"call": "cudaMalloc", "percent": 0});
    match injector.with_rule(idle, || injector.ask(json!({"op": "status"}))) {
        Ok(status) => {
            let (path, version) = (&status["cupti"]["path"], &status["cupti"]["version"]);
            format!("{}, version {version}", path.as_str().unwrap_or_default())
        }
        Err(error) => format!("not usable, so rules cannot name runtime functions: {error}"),
    }
}
