//! The critical path of real programs, from `roctap record` to `roctap critical-path --json`.
//!
//! No test relies on how long anything should take. What is expected is worked out from the
//! program's own structure and the times at which things did happen, so it is exact under any load.

mod answer;
mod graphs;
mod hsa;
mod kineto;
mod oracle;
mod random;
mod ranges;
mod ranks;
mod recorded;
mod solver;
mod threads;
mod workload;
