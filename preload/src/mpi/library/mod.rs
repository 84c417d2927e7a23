//! The process's MPI, and the local questions that it is asked.

mod abi;
mod questions;

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use roctap_support::{link_map, say};

pub use abi::{Abi, MAX_STATUS_BYTES};
pub use questions::Degrees;
use questions::Functions;

use super::lookups::Definition;

/// An MPI whose ABI is known.
pub struct Library {
    pub abi: Abi,
    pub code: Range<usize>,
    /// If so, a call from its code may be the program's.
    pub has_fortran: bool,
    functions: Functions,
}

static LIBRARY: OnceLock<Library> = OnceLock::new();

impl Library {
    /// The first that any caller has led to. Says so once if this caller's is of no known kind.
    pub fn get(caller: usize) -> Option<&'static Self> {
        LIBRARY.get().or_else(|| {
            // Other profilers define `PMPI_Init` too, and serial stand-ins no such name at all.
            let names = [c"PMPI_Comm_rank", c"MPI_Init", c"MPI_Init_thread"];
            let address = names.iter().find_map(|name| Definition::of(name, caller))?.address;
            let Some(found) = Self::at(address) else { return complain(address) };
            Some(LIBRARY.get_or_init(|| found))
        })
    }

    /// An address inside it, if there is one yet.
    pub fn address() -> Option<usize> {
        LIBRARY.get().map(|library| library.code.start)
    }

    fn at(address: usize) -> Option<Self> {
        let own = |name: &_| link_map::in_object_at(address, |object| object.symbol(name));
        Some(Self {
            functions: Functions::find(own)?,
            abi: Abi::of(own)?,
            code: link_map::in_object_at(address, |object| Some(object.span()))?,
            has_fortran: own(c"pmpi_init_").is_some(),
        })
    }
}

fn complain<T>(address: usize) -> Option<T> {
    static SAID: AtomicBool = AtomicBool::new(false);
    if !SAID.swap(true, Relaxed) {
        let path = link_map::in_object_at(address, |object| Some(object.path.to_owned()))?;
        say!(
            "MPI calls are not recorded: {} has none of the ABIs of OpenMPI, MPICH and MPI 5; \
             set ROCTAP_HOST_MPI=false to silence this",
            path.to_string_lossy()
        );
    }
    None
}
