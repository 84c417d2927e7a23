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
        let mut script = String::new();
        for (name, value) in self.options.prepare("env".as_ref())?.variables {
            script += &format!("export {name}={}\n", shell_word(&value));
        }
        print(script)
    }
}
