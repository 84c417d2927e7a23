//! The three ABIs, and how a library shows which it has.

use std::ffi::{CStr, c_char};
use std::mem::transmute;

use roctap_support::link_map;

/// The values and layouts that an MPI's header would give.
pub struct Abi {
    /// A handle is an `int` or a pointer.
    pub handle_bytes: usize,
    /// At most [`MAX_STATUS_BYTES`].
    pub status_bytes: usize,
    /// The offset of a status's source, which its tag and its error follow.
    pub source_at: usize,
    /// `MPI_STATUS_IGNORE` and `MPI_STATUSES_IGNORE`.
    pub no_status: usize,
    pub in_place: usize,
    pub any_source: i32,
    pub any_tag: i32,
    pub no_process: i32,
    pub root: i32,
    pub error_in_status: i32,
    /// `MPI_CART`, `MPI_GRAPH` and `MPI_DIST_GRAPH`.
    pub topologies: [i32; 3],
    pub world: usize,
    pub alone: usize,
    pub no_communicator: usize,
    pub byte: usize,
    /// MPICH leaves whatever was there in the status of an `MPI_Isendrecv`.
    pub fills_every_status: bool,
    /// For `MPI_Init` and `MPI_Finalize`, the address of a `bool` that is false if it is a barrier.
    pub skips_barrier: [Option<usize>; 2],
}

pub const MAX_STATUS_BYTES: usize = 32;

/// That of MPI 5.
const STANDARD: Abi = Abi {
    handle_bytes: 8,
    status_bytes: 32,
    source_at: 0,
    no_status: 0,
    in_place: 1,
    any_source: -1,
    any_tag: -2,
    no_process: -3,
    root: -4,
    error_in_status: 19,
    topologies: [211, 212, 213],
    world: 0x101,
    alone: 0x102,
    no_communicator: 0x100,
    byte: 0x247,
    fills_every_status: false,
    skips_barrier: [None; 2],
};

const MPICH: Abi = Abi {
    handle_bytes: 4,
    status_bytes: 20,
    source_at: 8,
    no_status: 1,
    in_place: usize::MAX,
    any_source: -2,
    any_tag: -1,
    no_process: -1,
    root: -3,
    error_in_status: 17,
    topologies: [2, 1, 3],
    world: 0x4400_0000,
    alone: 0x4400_0001,
    no_communicator: 0x0400_0000,
    byte: 0x4c00_010d,
    fills_every_status: false,
    skips_barrier: [None; 2],
};

/// What the first line of the version has in the libraries that share MPICH's ABI.
const MPICH_FAMILY: [&str; 3] = ["MPICH", "MVAPICH", "Intel(R) MPI"];

impl Abi {
    /// That of the library whose symbols `own` gives. It need not have been started.
    pub fn of(own: impl Fn(&CStr) -> Option<usize>) -> Option<Self> {
        if own(c"ompi_mpi_comm_world").is_some() {
            return Self::of_open_mpi();
        }
        let (mut major, mut minor) = (0, 0);
        if let Some(address) = own(c"PMPI_Abi_get_version") {
            type Get = unsafe extern "C" fn(&mut i32, &mut i32) -> i32;
            // SAFETY: the standard gives it this type, and allows it at any time.
            unsafe { transmute::<usize, Get>(address)(&mut major, &mut minor) };
        }
        if major == 1 {
            return Some(STANDARD);
        }
        // A library that translates for another may repeat that one's version.
        own(c"MPIR_Dup_fn")?;
        let version = version(own(c"PMPI_Get_library_version")?);
        let line = version.lines().next()?;
        MPICH_FAMILY.iter().any(|name| line.contains(name)).then_some(MPICH)
    }

    /// Its handles are the addresses of objects, of which the program may hold the copies in use.
    fn of_open_mpi() -> Option<Self> {
        Some(Self {
            status_bytes: 24,
            any_tag: -1,
            no_process: -2,
            error_in_status: 18,
            topologies: [1, 2, 3],
            world: link_map::find(c"ompi_mpi_comm_world")?,
            alone: link_map::find(c"ompi_mpi_comm_self")?,
            no_communicator: link_map::find(c"ompi_mpi_comm_null")?,
            byte: link_map::find(c"ompi_mpi_byte")?,
            fills_every_status: true,
            skips_barrier: [c"ompi_async_mpi_init", c"ompi_async_mpi_finalize"].map(link_map::find),
            ..STANDARD
        })
    }
}

fn version(function: usize) -> String {
    // The longest `MPI_MAX_LIBRARY_VERSION_STRING` that is known is a quarter of this.
    let (mut text, mut length) = (vec![0u8; 32 << 10], 0);
    type Get = unsafe extern "C" fn(*mut c_char, &mut i32) -> i32;
    // SAFETY: the standard gives it this type, and allows it at any time.
    unsafe { transmute::<usize, Get>(function)(text.as_mut_ptr().cast(), &mut length) };
    CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into()
}
