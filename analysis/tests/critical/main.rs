//! The critical path of recordings whose every time is chosen, so that each answer is exact.

mod collectives;
mod damage;
mod graphs;
mod inferred;
mod job;
mod job_properties;
mod messages;
mod naming;
mod properties;
mod ranges;
mod reading;
mod script;
mod signals;
mod streams;
#[path = "../synthetic/mod.rs"]
mod synthetic;
mod threads;
