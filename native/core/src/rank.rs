//! A process's rank, as its launcher gives it.

/// Where launchers put a process's rank. The innermost launcher comes first.
pub const VARIABLES: [&str; 6] = [
    "RANK",
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "MV2_COMM_WORLD_RANK",
    "SLURM_PROCID",
];

/// The variable that holds this process's rank, and the rank.
pub fn own() -> Option<(&'static str, u32)> {
    let is_set = |name: &&str| std::env::var_os(name).is_some();
    let variable = VARIABLES.into_iter().find(is_set)?;
    Some((variable, number_in(variable)?))
}

/// Whether `rank` is that of another process of this one's job.
pub(crate) fn is_anothers(rank: u32) -> bool {
    own().is_some_and(|(variable, own)| {
        rank != own && size(variable, "SLURM_NTASKS").is_some_and(|size| rank < size)
    })
}

/// The variable with this process's rank, if a launcher has started others beside it.
pub fn launcher_of_several() -> Option<&'static str> {
    // A batch script has a rank too, but only what `srun` starts has the size of a step.
    let (variable, _) = own()?;
    (size(variable, "SLURM_STEP_NUM_TASKS")? > 1).then_some(variable)
}

fn size(variable: &str, under_slurm: &str) -> Option<u32> {
    number_in(&match variable {
        "RANK" => "WORLD_SIZE".into(),
        "SLURM_PROCID" => under_slurm.into(),
        _ => variable.replace("RANK", "SIZE"),
    })
}

fn number_in(variable: &str) -> Option<u32> {
    std::env::var(variable).ok()?.parse().ok()
}
