//! The analysis across ranks, on generated jobs whose true times are known.

mod clocks;
mod exports;
mod job;
mod page;
mod report;
#[path = "../running/mod.rs"]
mod running;
mod stragglers;
#[path = "../../../analysis/tests/synthetic/mod.rs"]
mod synthetic;
mod traffic;
