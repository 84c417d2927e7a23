//! The links that the critical trace records, on the real runtimes and the real glibc.

mod alone;
mod awkward;
mod hip;
mod hsa;
mod threads;
mod traced;
