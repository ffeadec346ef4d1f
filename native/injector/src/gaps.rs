//! Reports that faults cannot reach all that was asked for, where no request is there to refuse.
//!
//! A command or a sweep that is told of such a gap does not pass. This takes no lock, since it may
//! run under the loader's.

use std::path::Path;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use cufaultinj_core::catalogue::{FnId, Library, functions};
use cufaultinj_core::engine::Plan;
use cufaultinj_core::job::FOLDER_VARIABLE;
use cufaultinj_core::loss;
use cufaultinj_guest::say;
use cufaultinj_hook as hook;

use crate::instance::ENGINE;
use crate::process;

/// The latest gap since this process began to be observed.
static LATEST: ArcSwapOption<String> = ArcSwapOption::const_empty();

/// `gap` says what is missed, why, and what to do.
pub fn report(gap: String) {
    say(&gap);
    if let Some(folder) = std::env::var_os(FOLDER_VARIABLE) {
        // A folder that cannot be written loses the process's records too, which is reported.
        let _ = loss::note_gap(Path::new(&folder), &gap);
    }
    LATEST.store(Some(gap.into()));
}

/// For a sweep inside this process.
pub fn latest() -> Option<String> {
    LATEST.load_full().map(Arc::unwrap_or_clone)
}

/// Forgets the gaps of a sweep that has ended. The next one may not need those calls.
pub fn settle(plan: &Plan) {
    if !plan.has_sites() {
        LATEST.store(None);
    }
}

/// Reports hooks that could not be put in, if a rule or a sweep needs the calls of one of
/// `libraries`. There, None stands for the driver and for any other library without a table.
pub fn report_unhooked(error: &hook::Error, libraries: &[Option<Library>]) {
    let plan = ENGINE.get().map(|engine| engine.plan());
    let is_needed = |library: &Option<Library>| match (library, &plan) {
        (Some(library), _) if process::awaits(*library) => true,
        (_, None) => false,
        (None, Some(plan)) => !plan.foreseen().is_empty(),
        (Some(_), Some(plan)) => plan.foreseen().iter().any(|id: FnId| {
            id.info().library == *library && (plan.slot(id).has_rules() || plan.slot(id).observed)
        }),
    };
    if libraries.iter().any(is_needed) {
        report(format!("a library is out of reach: {error}"));
    }
}

/// The same for a library that the loader has just mapped.
pub fn report_unhooked_at_load(error: &hook::Error) {
    let library = match error {
        hook::Error::Unfit { function, .. } => functions().find(|it| it.name == function),
        _ => None,
    };
    report_unhooked(error, &[library.and_then(|function| function.library)]);
}
