//! What a launcher's variables say of this process.
//!
//! A process inherits the variables of every launcher above it, and the innermost one counts.

use std::ffi::OsStr;
use std::path::Path;

/// A process's place among those that one launcher started together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// Counts from 0.
    pub rank: u32,
    /// How many ranks there are, if the launcher says.
    pub size: Option<u32>,
    /// The same for all of them. Some launchers give too little for it to differ between runs.
    pub id: String,
}

struct Launcher {
    /// Without this, the rank's variable is another launcher's.
    sign: Option<&'static str>,
    rank: &'static str,
    sizes: &'static [&'static str],
    ids: &'static [&'static str],
}

const SLURM_RANK: &str = "SLURM_PROCID";

/// From the innermost outwards: torchrun is started by the others, and they all run inside Slurm.
const LAUNCHERS: [Launcher; 6] = [
    Launcher {
        sign: Some("TORCHELASTIC_RUN_ID"),
        rank: "RANK",
        sizes: &["WORLD_SIZE"],
        ids: &["TORCHELASTIC_RUN_ID", "MASTER_PORT"],
    },
    Launcher {
        sign: None,
        rank: "OMPI_COMM_WORLD_RANK",
        sizes: &["OMPI_COMM_WORLD_SIZE"],
        ids: &["PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"],
    },
    Launcher { sign: None, rank: "PMI_RANK", sizes: &["PMI_SIZE"], ids: &["PMI_JOBID"] },
    Launcher { sign: None, rank: "PMIX_RANK", sizes: &[], ids: &["PMIX_NAMESPACE"] },
    Launcher { sign: None, rank: "RANK", sizes: &["WORLD_SIZE"], ids: &["MASTER_PORT"] },
    Launcher {
        sign: None,
        rank: SLURM_RANK,
        sizes: &["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"],
        ids: &["SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"],
    },
];

impl Launch {
    /// That of this process, if it has a rank.
    pub fn current() -> Option<Self> {
        Self::of(|name| std::env::var(name).ok())
    }

    fn of(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        /// Slurm numbers a batch script and `salloc`'s shell from here.
        const SPECIAL_STEPS: u32 = 0xffff_fff0;
        let number = |name: &str| variable(name)?.parse::<u32>().ok();
        let (launcher, rank) = LAUNCHERS.iter().find_map(|launcher| {
            let rank = number(launcher.rank).filter(|&rank| rank != u32::MAX)?;
            launcher.sign.is_none_or(|sign| variable(sign).is_some()).then_some((launcher, rank))
        })?;
        // Slurm gives rank 0 to the script that only starts the ranks.
        let is_script = || match number("SLURM_STEP_ID") {
            Some(step) => step >= SPECIAL_STEPS,
            None => rank == 0 && variable("ENVIRONMENT").is_some_and(|it| it == "BATCH"),
        };
        if launcher.rank == SLURM_RANK && is_script() {
            return None;
        }
        let size = launcher.sizes.iter().find_map(|name| number(name)).filter(|&size| size > rank);
        let ids = launcher.ids.iter().chain(launcher.sizes);
        let ids: Vec<_> = ids.map(|name| variable(name).unwrap_or_default()).collect();
        Some(Self { rank, size, id: format!("{}={}", launcher.rank, ids.join(",")) })
    }
}

/// The rank that a launcher gave this process.
pub fn rank() -> Option<u32> {
    Launch::current().map(|launch| launch.rank)
}

/// Whether this executable only starts ranks. Any rank in its variables is an outer launcher's.
pub fn is_launcher(program: &Path) -> bool {
    const NAMES: [&str; 10] = [
        "mpirun",
        "mpiexec",
        "orterun",
        "orted",
        "prte",
        "prterun",
        "prted",
        "hydra_pmi_proxy",
        "hydra_bstrap_proxy",
        "srun",
    ];
    // As in `mpiexec.hydra` and `mpirun.openmpi`.
    program.file_stem().and_then(OsStr::to_str).is_some_and(|stem| NAMES.contains(&stem))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(variables: &str) -> Option<Launch> {
        let mut pairs: Vec<_> = variables.split(' ').filter_map(|it| it.split_once('=')).collect();
        pairs.reverse();
        Launch::of(|name| pairs.iter().find(|it| it.0 == name).map(|it| it.1.into()))
    }

    #[test]
    fn the_innermost_launcher_gives_the_rank_and_the_size() {
        let batch = "ENVIRONMENT=BATCH SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=8";
        let step = &*format!("{batch} SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2");
        let torchrun = "TORCHELASTIC_RUN_ID=none RANK=5 WORLD_SIZE=16";
        let open_mpi = "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 PMIX_RANK=3";
        for (variables, expected) in [
            (&[batch][..], None),
            (&[batch, "SLURM_STEP_ID=4294967290"], None),
            (&[step], Some((1, Some(2)))),
            (&[step, "SLURM_PROCID=0"], Some((0, Some(2)))),
            (&["SLURM_PROCID=0"], Some((0, None))),
            (&[batch, open_mpi], Some((3, Some(4)))),
            (&[step, "PMI_RANK=6 PMI_SIZE=7"], Some((6, Some(7)))),
            (&[step, torchrun], Some((5, Some(16)))),
            (&[step, "PMIX_RANK=1 PMI_RANK=1", torchrun], Some((5, Some(16)))),
            (&[open_mpi, torchrun], Some((5, Some(16)))),
            (&["RANK=0", open_mpi], Some((3, Some(4)))),
            (&["PMI_RANK=x PMIX_RANK=4294967295 RANK=2 WORLD_SIZE=2"], Some((2, None))),
        ] {
            let found = launch(&variables.join(" ")).map(|it| (it.rank, it.size));
            assert_eq!(found, expected, "{variables:?}");
        }
    }

    #[test]
    fn ranks_share_an_id_that_other_steps_lack() {
        let id = |rest| launch(&format!("SLURM_JOB_ID=7 SLURM_STEP_ID=0 {rest}")).unwrap().id;
        assert_eq!(id("SLURM_PROCID=0"), id("SLURM_PROCID=1"));
        assert_ne!(id("SLURM_PROCID=0"), id("SLURM_PROCID=0 SLURM_STEP_ID=1"));
    }
}
