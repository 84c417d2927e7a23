//! Hands API tables to the host for runtimes that were built without rocprofiler-register.
//!
//! `exports` defines each HIP, ROCTx and RCCL function as a jump through a table, which `binding`
//! fills and registers at the first call. `loader` steers lookups to those definitions. HSA offers
//! its own table to any library that asks, in `hsa`.
//!
//! It also passes what the program itself does to `listeners`: calls of instrumented functions in
//! `hooks`, `longjmp` in `jumps`, new threads in `threads`, calls that other threads would upset in
//! `alone`, and named regions in `regions`. `waits` tells which threads wait for which.
//! `frameworks` makes regions of what Kokkos and OpenMP report, and `mpi` follows MPI.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod absent;
mod alone;
mod bare_fork;
mod binding;
mod ending;
mod exec;
mod exports;
mod frameworks;
mod hooks;
mod host;
mod hsa;
mod interrupted;
mod jumps;
mod listeners;
mod loader;
mod mpi;
mod originals;
mod process;
mod reaping;
#[path = "../../regions/src/api/mod.rs"]
mod regions;
mod roctx;
mod threads;
mod waits;
mod wrap;

#[global_allocator]
static ALLOCATOR: roctap_support::MallocWithReserve = roctap_support::MallocWithReserve;
