//! The links that the critical trace records, on the real runtimes and the real glibc.

mod hip;
mod traced;
