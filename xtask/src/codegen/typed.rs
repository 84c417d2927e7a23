//! The typed arguments of the safe plugin layer.

use anyhow::Result;

use super::data::Abi;

/// Each file's path from the root, and its text.
pub fn files(_abi: &Abi) -> Result<Vec<(String, String)>> {
    Ok(Vec::new())
}
