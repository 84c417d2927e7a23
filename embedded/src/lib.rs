//! The files that the `roctap` command carries inside it.
//!
//! It always has what `roctap new-plugin` writes. When `cargo install` has built it, it also has the
//! libraries, which it unpacks to the user's cache.

#![forbid(unsafe_code)]

mod cache;

use std::env;
use std::path::PathBuf;

pub use cache::Need;

include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// Files, each with its path and its text.
pub type Texts = &'static [(&'static str, &'static str)];

/// The project of a plugin in Rust, under `rust/`.
pub static RUST_TEMPLATE: Texts = RUST_PROJECT;
/// The project of a plugin in C, under `c/`.
pub static C_TEMPLATE: Texts = C_PROJECT;
/// The sources of `roctap-plugin-api`.
pub static API_CRATE: Texts = CRATE;
/// The C headers, under `include/`.
pub static API_HEADERS: Texts = HEADERS;
/// The licences of those two.
pub static API_LICENCES: Texts = LICENCES;

/// The directory with the libraries, which is first filled if need be. `None` if none are carried.
pub fn unpacked_libraries(need: Need) -> Option<anyhow::Result<PathBuf>> {
    let name = format!("{}-{DIGEST}", env!("CARGO_PKG_VERSION"));
    let unpack = || cache::unpack(&cache::home(|name| env::var_os(name))?, &name, LIBDIR, need);
    (!LIBDIR.is_empty()).then(unpack)
}
