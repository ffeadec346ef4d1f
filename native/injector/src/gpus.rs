//! `excludedGpus`: narrows `CUDA_VISIBLE_DEVICES` before the driver reads it.

use std::env;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use cufaultinj_core::Error;
use parking_lot::Mutex;

use crate::driver::{self, driver, fetch};
use crate::loader::{Shared, functions};

const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";
/// Tells child processes which positions their inherited view lacks already.
const EXCLUDED: &str = "CUFAULTINJ_EXCLUDED_GPUS";

/// The ordinals that Spark has handed to this executor's tasks and plugins.
pub static ASSIGNED: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// How far `cuInit` is, where it has called us.
static STAGE: AtomicU8 = AtomicU8::new(0);
const STARTING: u8 = 1;
const STARTED: u8 = 2;

/// Runs `start` just before or inside `cuInit`, the last moment at which the view can change.
pub fn during_cu_init<T>(start: impl FnOnce() -> T) -> T {
    STAGE.store(STARTING, Relaxed);
    let result = start();
    STAGE.store(STARTED, Relaxed);
    result
}

fn cuda_has_started() -> bool {
    const NOT_INITIALIZED: i32 = 3;
    match STAGE.load(Relaxed) {
        STARTING => false,
        STARTED => true,
        _ => driver().is_ok_and(|driver| {
            // SAFETY: `fetch` passes a valid pointer.
            fetch(|count| unsafe { (driver.cuDeviceGetCount)(count) }) != Err(NOT_INITIALIZED)
        }),
    }
}

pub fn exclude(positions: &[u32]) -> Result<(), Error> {
    /// The view that positions refer to, should they change before CUDA starts.
    static ORIGINAL: OnceLock<Vec<String>> = OnceLock::new();
    let marker = positions
        .iter()
        .map(u32::to_string)
        .collect::<Vec<_>>()
        .join(",");
    let inherited = env::var(EXCLUDED).unwrap_or_default();
    if marker == inherited {
        return Ok(());
    }
    if cuda_has_started() {
        return Err(Error::State(
            "\"excludedGpus\" cannot change after CUDA has started; set it in the config that the \
             process starts with"
                .into(),
        ));
    }
    let view = match ORIGINAL.get() {
        Some(view) => view,
        // What a parent has hidden cannot be brought back.
        None if positions.is_empty() => return Ok(()),
        None => visible().map(|view| ORIGINAL.get_or_init(|| view))?,
    };
    if let Some(missing) = positions
        .iter()
        .find(|&&position| position as usize >= view.len())
    {
        return Err(Error::State(format!(
            "\"excludedGpus\" has the position {missing}, but {} GPUs are visible, counted from 0",
            view.len()
        )));
    }
    let kept = view
        .iter()
        .zip(0..)
        .filter(|(_, position)| !positions.contains(position));
    let kept: Vec<_> = kept.map(|(gpu, _)| gpu.as_str()).collect();
    // An assigned GPU may go missing, but its ordinal must not come to mean another, or none.
    let is_renumbered = |&&ordinal: &&u32| {
        positions.iter().any(|&position| position <= ordinal)
            && ((ordinal as usize) < kept.len() || !positions.contains(&ordinal))
    };
    if let Some(ordinal) = ASSIGNED.lock().iter().find(is_renumbered) {
        return Err(Error::State(format!(
            "\"excludedGpus\" would renumber the GPUs after Spark has assigned number {ordinal} to \
             this executor; leave the GPU out of Spark's discovery script instead, or break it with \
             a \"sticky\" rule that names its \"device\""
        )));
    }
    // SAFETY: the environment is the driver's only input for this. glibc's `setenv` can race with
    // a `getenv` in another thread; we call it at start-up only, as launchers do.
    unsafe {
        env::set_var(VISIBLE, kept.join(","));
        env::set_var(EXCLUDED, marker);
    }
    Ok(())
}

/// The GPUs that CUDA would show, as `CUDA_VISIBLE_DEVICES` names them.
fn visible() -> Result<Vec<String>, Error> {
    let Ok(list) = env::var(VISIBLE) else {
        return Ok((0..count_gpus()?)
            .map(|ordinal| ordinal.to_string())
            .collect());
    };
    // CUDA stops at the first entry that names no GPU.
    let gpus = count_gpus().unwrap_or(usize::MAX);
    let is_gpu = |entry: &&str| match entry.parse::<usize>() {
        Ok(ordinal) => ordinal < gpus,
        Err(_) => entry.starts_with("GPU-") || entry.starts_with("MIG-"),
    };
    Ok(list
        .split(',')
        .map(str::trim)
        .take_while(is_gpu)
        .map(str::to_owned)
        .collect())
}

functions! {
    Nvml {
        nvmlInit_v2();
        nvmlDeviceGetCount_v2(*mut u32);
        nvmlDeviceGetHandleByIndex_v2(u32, *mut usize);
        nvmlShutdown();
    }
}

/// Asks NVML, since asking CUDA would start it. NVML also lists GPUs that we may not open.
fn count_gpus() -> Result<usize, Error> {
    let count = |nvml: Nvml| {
        // SAFETY: `fetch` passes valid pointers, and NVML counts its initialisations.
        unsafe {
            driver::check((nvml.nvmlInit_v2)())?;
            let is_ours = |&index: &u32| {
                fetch(|out| (nvml.nvmlDeviceGetHandleByIndex_v2)(index, out)).is_ok()
            };
            let count = fetch(|out| (nvml.nvmlDeviceGetCount_v2)(out));
            let count = count.map(|all| (0..all).filter(is_ours).count());
            (nvml.nvmlShutdown)();
            count
        }
    };
    Shared::open("libnvidia-ml.so.1")
        .and_then(|library| Nvml::load(&library))
        .and_then(|nvml| count(nvml).map_err(|status| format!("NVML status {status}")))
        .map_err(|cause| {
            Error::State(format!(
                "cannot count the GPUs for \"excludedGpus\" ({cause}); list them in {VISIBLE}"
            ))
        })
}
