//! Sets a program up to be recorded: the options of `record` and `env`, and what they lead to.

#[allow(unsafe_code)]
pub mod child;
pub mod directory;
mod environment;
pub mod libraries;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use directory::Directory;

#[derive(clap::Args)]
pub struct Options {
    /// Record into DIR [default: a new roctap-PROGRAM-SUFFIX here]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Also load this rocprofiler-sdk tool library; may be repeated
    #[arg(long = "tool", value_name = "LIB")]
    tools: Vec<PathBuf>,
    /// Run on a simulated GPU, where kernels take time but compute nothing
    #[arg(long)]
    virtual_gpu: bool,
    /// Replace the recording that DIR already holds
    #[arg(long)]
    force: bool,
}

/// An empty recording, and the variables that make a program write to it.
pub struct Setup {
    pub directory: Directory,
    pub variables: Vec<(&'static str, OsString)>,
}

impl Options {
    /// `program` only names the default directory.
    pub fn prepare(&self, program: &Path) -> Result<Setup> {
        // First, so that a bad option costs nobody an old recording.
        let mut variables = environment::for_libraries(&libraries::directory()?, self)?;
        let directory = match &self.output {
            Some(path) => Directory::claim(path, self.force)?,
            None => Directory::new_for(program)?,
        };
        variables.extend(environment::for_output(&directory.absolute, self));
        Ok(Setup { directory, variables })
    }
}
