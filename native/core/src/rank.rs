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
        let size = match variable {
            "RANK" => "WORLD_SIZE".into(),
            "SLURM_PROCID" => "SLURM_NTASKS".into(),
            _ => variable.replace("RANK", "SIZE"),
        };
        rank != own && number_in(&size).is_some_and(|size| rank < size)
    })
}

fn number_in(variable: &str) -> Option<u32> {
    std::env::var(variable).ok()?.parse().ok()
}
