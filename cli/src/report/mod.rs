//! Presents a [`Summary`](roctap_analysis::Summary): as tables, as trees, as JSON, as a compiler's
//! option, and in a few sentences.

pub mod choice;
mod coverage;
pub mod damage;
pub mod devices;
mod endings;
pub mod exclude_list;
pub mod findings;
mod fit;
mod functions;
pub mod grid;
pub mod html;
pub mod job;
pub mod json;
pub mod kernels;
pub mod notes;
pub mod samples;
pub mod text;
pub mod tree;
