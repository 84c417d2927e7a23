//! `roctap merge`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use roctap_analysis::progress;

use crate::merge::{Destination, Outcome, Sources};
use crate::terminal::{counted, say, shell_word};

/// Join recordings, such as those on the local disks of a job's nodes, into one
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  roctap merge node1 node2 -o run\n  \
                        srun --ntasks-per-node=1 roctap merge /tmp/run -o /shared/run")]
pub struct Args {
    /// A recording's directory, a directory of those, or one process file. It is only read
    #[arg(value_name = "DIR", required = true)]
    sources: Vec<PathBuf>,
    /// Copy into this directory, beside any recording that is there already
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let Sources { process_files, maps } = Sources::find(&self.sources, &self.output)?;
        let mut destination = Destination::open(&self.output)?;
        let (mut outcomes, mut failures) = (Vec::new(), 0);
        let mut fail = |error| {
            say(format_args!("{error:#}"));
            failures += 1;
        };
        progress::begin("merging", || progress::bytes_of(&process_files));
        for file in &process_files {
            destination.add(file).map_or_else(&mut fail, |outcome| outcomes.push(outcome));
        }
        maps.iter().filter_map(|map| destination.add_map(map).err()).for_each(&mut fail);
        let [unfinished, damaged] = destination.finish()?;

        let count = |wanted| outcomes.iter().filter(|&&it| it == wanted).count() as u64;
        let shown = self.output.display();
        let added = counted(count(Outcome::Added), "process image", "process images");
        let mut summary = format!("added {added} to {shown}");
        for (count, what) in [
            (count(Outcome::Replaced), "replaced by a more complete copy"),
            (count(Outcome::Known), "there already"),
            (unfinished, "incomplete: killed, or still running"),
            (damaged, "damaged, as the report will show"),
        ] {
            summary.extend((count > 0).then(|| format!("; {count} {what}")));
        }
        say(summary);
        ensure!(
            failures == 0,
            "{} not merged; keep the sources, mend the cause and run the same command again",
            counted(failures, "file was", "files were")
        );
        let word = shell_word(self.output.as_os_str());
        say(format_args!("next: roctap report {word}"));
        Ok(())
    }
}
