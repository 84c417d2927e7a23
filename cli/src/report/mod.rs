//! Presents a [`Summary`](roctap_analysis::Summary): as tables, as JSON, and in a few sentences.

mod grid;
pub mod json;
pub mod notes;
pub mod text;
