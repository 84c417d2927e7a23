//! From `roctap record` to a report or an export, with the API tracer.

mod api_trace;
mod choosing;
mod diff;
mod export;
mod findings;
mod formats;
mod function_exports;
mod manual;
mod profiles;
mod rocprofv3;
mod runs;
mod statuses;
#[path = "../../../analysis/tests/synthetic/mod.rs"]
mod synthetic;
mod terminal;
mod wrapping;
