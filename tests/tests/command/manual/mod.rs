//! The manual is true: its commands run, its links resolve and its names exist.
//!
//! `CONTRIBUTING.md` describes the comments that mark a block.

mod commands;
mod names;
mod page;
mod shown;
