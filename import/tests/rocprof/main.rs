//! rocprofv3's formats: files written here from their description, and public ones.

mod answers;
mod csv;
mod damage;
mod formats;
mod links;
mod program;
mod public;
mod seen;
mod write;
