//! `roctap completions`.

use anyhow::Result;
use clap_complete::Shell;

use crate::terminal::print;

/// Print a shell's script for completing roctap's commands and options
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  roctap completions bash > ~/.local/share/bash-completion/completions/roctap
  roctap completions fish > ~/.config/fish/completions/roctap.fish")]
pub struct Args {
    /// The shell to write it for
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Args {
    pub fn run(self, mut roctap: clap::Command) -> Result<()> {
        // The generator panics if it cannot write, as to a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut roctap, "roctap", &mut script);
        print(script)
    }
}
