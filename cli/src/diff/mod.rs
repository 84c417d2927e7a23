//! Presents what changed between two runs: as tables, as JSON, and as a gate's verdict.

pub mod json;
pub mod text;
pub mod verdict;
pub mod warnings;

/// What the user called the earlier run and the later one.
pub type Inputs = [String; 2];
