//! Builds programs against a real MPI, and launches them on this machine alone.

use std::path::{Path, PathBuf};
use std::process::Command;

use xtask::{Build, setup};

use crate::{Place, program, release};

/// An implementation of MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Mpi {
    OpenMpi,
    Mpich,
    /// MPICH's library for the standard ABI of MPI 5. It has no Fortran.
    Standard,
}

impl Mpi {
    /// The two that have an ABI of their own.
    pub const BOTH: [Self; 2] = [Self::OpenMpi, Self::Mpich];

    /// Where it is installed.
    pub fn prefix(self) -> PathBuf {
        if self == Self::OpenMpi { setup::openmpi() } else { setup::mpich() }.unwrap()
    }

    /// Starts building a C, C++, HIP or Fortran file of `tests/programs` against it.
    pub fn program(self, file: &str) -> Build {
        self.link(program(file), file.ends_with(".f90"))
    }

    /// Adds its headers and libraries to a build.
    pub fn link(self, build: Build, is_fortran: bool) -> Build {
        let prefix = self.prefix().display().to_string();
        let own: &[&str] = match (self, is_fortran) {
            (Self::OpenMpi, true) => {
                &["-lmpi_usempif08", "-lmpi_usempi_ignore_tkr", "-lmpi_mpifh", "-lmpi"]
            }
            (Self::Mpich, true) => &["-lmpifort", "-lmpi"],
            (Self::Standard, _) => &["-DMPI_ABI", "-lmpi_abi"],
            (_, false) => &["-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX", "-lmpi"],
        };
        let include = if is_fortran { "-I" } else { "-isystem" };
        let places = [
            format!("{include}{prefix}/include"),
            format!("-L{prefix}/lib"),
            format!("-Wl,-rpath,{prefix}/lib"),
        ];
        build.flags(places).flags(own)
    }

    /// `mpirun` and its options, for any number of ranks that share the cores and talk through
    /// shared memory. The ranks' command follows. It inherits the launcher's variables.
    pub fn launcher(self, ranks: u32) -> Vec<String> {
        let options = match self {
            Self::OpenMpi => {
                "--allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 \
                 --mca btl self,sm --mca mpi_yield_when_idle 1"
            }
            Self::Mpich | Self::Standard => {
                "-launcher fork -hosts 127.0.0.1 -iface lo -genv UCX_TLS self,sm \
                 -genv MPIR_CVAR_CH4_PROGRESS_THROTTLE 1 \
                 -genv MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT 8"
            }
        };
        let mut words = vec![self.prefix().join("bin/mpirun").display().to_string()];
        words.extend(options.split_whitespace().map(String::from));
        words.extend(["-np".into(), ranks.to_string()]);
        words
    }

    /// Keeps a program that starts either library with no launcher off the network.
    pub fn singleton(command: &mut Command) -> &mut Command {
        command.envs([("UCX_TLS", "self,sm"), ("OMPI_MCA_pml", "ob1"), ("OMPI_MCA_btl", "self")])
    }

    /// The launcher as a command that runs in `place`. The ranks' command is to be added.
    pub fn mpirun(self, place: &Place, ranks: u32) -> Command {
        let words = self.launcher(ranks);
        let mut command = place.command(&words[0], &[]);
        command.args(&words[1..]);
        command
    }

    /// `mpirun -np RANKS roctap record -o run OPTIONS -- PROGRAM`. Its arguments may be added.
    pub fn record_each(self, place: &Place, ranks: u32, options: &[&str], app: &Path) -> Command {
        let mut command = self.mpirun(place, ranks);
        command.arg(release().join("roctap")).args(["record", "-o", "run"]);
        command.args(options).arg("--").arg(app);
        command
    }

    /// `roctap record -o run OPTIONS -- mpirun -np RANKS PROGRAM`. Its arguments may be added.
    pub fn record_all(self, place: &Place, ranks: u32, options: &[&str], app: &Path) -> Command {
        let mut command = place.roctap(&["record", "-o", "run"]);
        command.args(options).arg("--").args(self.launcher(ranks)).arg(app);
        command
    }
}
