//! What MPI is asked. Each is local, and goes straight to the library's `PMPI_` function.
//!
//! An invalid handle would end the job, so each must be one that a call has just used or made.

use std::ffi::CStr;
use std::mem::transmute;

use super::Library;

macro_rules! functions {
    ($($field:ident $($name:literal)|+;)*) => {
        pub struct Functions { $($field: usize),* }

        impl Functions {
            pub fn find(own: impl Fn(&CStr) -> Option<usize>) -> Option<Self> {
                Some(Self { $($field: None$(.or_else(|| own($name)))+?),* })
            }
        }
    };
}

functions! {
    is_started c"PMPI_Initialized";
    error_class c"PMPI_Error_class";
    type_size c"PMPI_Type_size_x" | c"PMPI_Type_size_c";
    elements c"PMPI_Get_elements_x" | c"PMPI_Get_elements_c";
    is_cancelled c"PMPI_Test_cancelled";
    rank c"PMPI_Comm_rank";
    size c"PMPI_Comm_size";
    is_inter c"PMPI_Comm_test_inter";
    remote_size c"PMPI_Comm_remote_size";
    group c"PMPI_Comm_group";
    remote_group c"PMPI_Comm_remote_group";
    translate c"PMPI_Group_translate_ranks";
    free_group c"PMPI_Group_free";
    topology c"PMPI_Topo_test";
    dimensions c"PMPI_Cartdim_get";
    shift c"PMPI_Cart_shift";
    graph_degree c"PMPI_Graph_neighbors_count";
    degrees c"PMPI_Dist_graph_neighbors_count";
}

/// How many blocks the buffers of a neighbourhood collective have.
#[derive(Clone, Copy)]
pub struct Degrees {
    pub sources: usize,
    pub destinations: usize,
    /// If so, a block may be for `MPI_PROC_NULL`.
    pub is_grid: bool,
}

/// Calls a function that takes these words, and then a place for each of its answers.
///
/// # Safety
/// It does, and the words are valid for it.
unsafe fn ask<const N: usize>(function: usize, words: &[usize]) -> Option<[usize; N]> {
    type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize) -> i32;
    let (mut answers, mut all) = ([0; N], [0; 5]);
    let places = answers.iter_mut().map(|answer| &raw mut *answer as usize);
    all.iter_mut().zip(words.iter().copied().chain(places)).for_each(|(to, word)| *to = word);
    let [a, b, c, d, e] = all;
    // SAFETY: the caller vouches for it. An answer that is an `int` fills the low half of its word.
    (unsafe { transmute::<usize, Function>(function)(a, b, c, d, e) } == 0).then_some(answers)
}

impl Library {
    fn one(&self, function: usize, words: &[usize]) -> Option<usize> {
        // SAFETY: this module names each function with its own words, whose handles are valid.
        unsafe { ask(function, words) }.map(|[answer]| answer)
    }

    pub fn is_started(&self) -> bool {
        self.one(self.functions.is_started, &[]).is_some_and(|flag| flag != 0)
    }

    /// Whether a call's error leaves each request's own in its status.
    pub fn is_in_statuses(&self, error: i32) -> bool {
        let class = self.one(self.functions.error_class, &[error as usize]);
        class == Some(self.abi.error_in_status as usize)
    }

    /// With a count of zero, the type is not looked at.
    pub fn bytes(&self, count: u64, datatype: usize) -> u64 {
        let size = (count != 0).then(|| self.one(self.functions.type_size, &[datatype])).flatten();
        count.saturating_mul(size.map_or(0, |size| (size as i64).max(0) as u64))
    }

    /// The size of the message that a status describes, unless its receive was cancelled.
    pub fn received_bytes(&self, status: usize) -> Option<u64> {
        self.one(self.functions.is_cancelled, &[status]).filter(|&flag| flag == 0)?;
        Some((self.one(self.functions.elements, &[status, self.abi.byte])? as i64).max(0) as u64)
    }

    /// This process's rank, and the sizes of its own side and of any other.
    pub fn shape(&self, communicator: usize) -> Option<[u32; 3]> {
        let (of, get) = (&self.functions, |it| Some(self.one(it, &[communicator])? as u32));
        let remote_size = if get(of.is_inter)? != 0 { get(of.remote_size)? } else { 0 };
        Some([get(of.rank)?, get(of.size)?, remote_size])
    }

    /// The world ranks of one side's members. That of one from another launch is negative.
    pub fn members(&self, communicator: usize, is_remote: bool, size: u32) -> Option<Vec<i32>> {
        let of = &self.functions;
        let group =
            self.one(if is_remote { of.remote_group } else { of.group }, &[communicator])?;
        let world = self.one(of.group, &[self.abi.world])?;
        let (ranks, mut members) = (Vec::from_iter(0..size as i32), vec![0; size as usize]);
        let words = [group, ranks.len(), ranks.as_ptr() as _, world, members.as_mut_ptr() as _];
        // SAFETY: both arrays have that length, and the groups are ours to free.
        unsafe {
            let outcome = ask::<0>(of.translate, &words);
            for mut group in [group, world] {
                ask::<0>(of.free_group, &[&raw mut group as usize]);
            }
            outcome.map(|_| members)
        }
    }

    pub fn degrees(&self, communicator: usize, rank: u32) -> Option<Degrees> {
        let of = &self.functions;
        let topology = self.one(of.topology, &[communicator])? as i32;
        let kind = self.abi.topologies.iter().position(|&it| it == topology)?;
        let [sources, destinations, _] = match kind {
            0 => [2 * self.one(of.dimensions, &[communicator])?; 3],
            1 => [self.one(of.graph_degree, &[communicator, rank as usize])?; 3],
            // SAFETY: the communicator has this topology.
            _ => unsafe { ask(of.degrees, &[communicator]) }?,
        };
        Some(Degrees { sources, destinations, is_grid: kind == 0 })
    }

    /// Whether a grid has a process for this block of a neighbourhood collective.
    pub fn has_neighbour(&self, grid: usize, block: usize) -> bool {
        // SAFETY: the grid has two blocks for each dimension.
        let ranks = unsafe { ask::<2>(self.functions.shift, &[grid, block / 2, 1]) };
        ranks.is_some_and(|ranks| ranks[block % 2] as i32 != self.abi.no_process)
    }
}
