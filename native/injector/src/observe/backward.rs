//! Tells the stacks when a thread begins a backward pass of PyTorch.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Once, OnceLock};

use cufaultinj_core::engine::Plan;
use cufaultinj_hook::{Found, Search};
use cufaultinj_stack::python::backward;
use cufaultinj_stack::{Image, Listing};

use crate::{engine, gaps, thread};

/// How the linked name of `Engine::execute` starts. Its parameters differ between releases.
const EXECUTE: &str = "_ZN5torch8autograd6Engine7executeE";

static TORCH: Search = Search {
    find,
    refused: |_, error| note_problem(error),
    hooked: |_, _| {},
    is_on: |_| IS_ON.load(Relaxed),
    handler: |_| {
        thread::with(|_| backward::begin());
        None
    },
};

static IS_ON: AtomicBool = AtomicBool::new(false);
/// Says why backward passes have no Python frames, if they have none.
static PROBLEM: OnceLock<String> = OnceLock::new();
/// The sweep under way has been told.
static IS_REPORTED: AtomicBool = AtomicBool::new(false);

fn find(image: &Image) -> Vec<Vec<Found>> {
    let mut batches = Vec::new();
    if !backward::has_engine(image) {
        return batches;
    }
    let (name, tag) = ("torch::autograd::Engine::execute", 0);
    image.each_function(Listing::Exported, |linked, address, size| {
        if linked.starts_with(EXECUTE) {
            batches.push(vec![Found {
                name,
                tag,
                address,
                size,
            }]);
        }
    });
    if batches.is_empty() {
        note_problem(format_args!("this PyTorch does not export {name}"));
    } else if backward::worker(image).is_none() {
        note_problem("this PyTorch does not export torch::autograd::Engine::thread_init");
    }
    batches
}

fn note_problem(why: impl std::fmt::Display) {
    let problem = PROBLEM.get_or_init(|| {
        format!(
            "backward passes have no Python frames, so their places cannot be told apart: {why}. \
             Use a release of cufaultinj that knows this PyTorch"
        )
    });
    match engine().plan() {
        plan if plan.has_sites() => tell_sweep(&plan),
        _ => log::warn!("{problem}"),
    }
}

fn tell_sweep(plan: &Plan) {
    if !plan.has_sites() {
        IS_REPORTED.store(false, Relaxed);
    } else if let Some(problem) = PROBLEM.get()
        && !IS_REPORTED.swap(true, Relaxed)
    {
        gaps::report(problem.clone());
    }
}

/// Watches for passes while `plan` watches any call. For holders of the engine's lock.
pub fn follow(plan: &Plan) {
    static HOOKED: Once = Once::new();
    let is_needed = !plan.watched().is_empty();
    if is_needed {
        // SAFETY: the handler leaves the call as it is.
        HOOKED.call_once(|| _ = unsafe { TORCH.run() }.map_err(note_problem));
    }
    tell_sweep(plan);
    if IS_ON.swap(is_needed, Relaxed) != is_needed {
        TORCH.switch();
    }
    if !is_needed {
        backward::forget();
    }
}
