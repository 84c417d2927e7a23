//! `roctap env`.

use anyhow::Result;

use crate::launch::Options;
use crate::terminal::{print, shell_word};

/// Print the `export` lines that record every program a shell then runs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  eval \"$(roctap env -o run)\"; srun ./app
  roctap env --profile sampling -o /scratch/run > record.sh")]
pub struct Args {
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let mut script = Vec::new();
        for (name, value) in self.options.prepare("env".as_ref())?.variables {
            script.extend([b"export ", name.as_bytes(), b"=", &shell_word(&value), b"\n"].concat());
        }
        print(script)
    }
}
