//! `roctap man-pages`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, iter};

use anyhow::{Context, Result};
use clap::builder::Resettable;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use roctap_support::private;

/// Write a man page for roctap and for each of its commands
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  roctap man-pages ~/.local/share/man/man1")]
pub struct Args {
    /// Where to put them; it is made if need be, and older pages are replaced
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

impl Args {
    pub fn run(self, roctap: clap::Command) -> Result<()> {
        let mut roctap = roctap.disable_help_subcommand(true);
        roctap.build();
        private::check_path(&self.directory)
            .and_then(|()| fs::create_dir_all(&self.directory))
            .and_then(|()| write_pages(&roctap, &self.directory))
            .with_context(|| format!("cannot write man pages to {}", self.directory.display()))
    }
}

fn write_pages(command: &clap::Command, directory: &Path) -> io::Result<()> {
    // clap_mangen would run the lines of the examples together.
    let bare = command.clone().after_help(Resettable::Reset).after_long_help(Resettable::Reset);
    let man = Man::new(bare).source(concat!("roctap ", env!("CARGO_PKG_VERSION")));
    let mut page = Vec::new();
    man.render(&mut page)?;
    if let Some(text) = command.get_after_long_help().or(command.get_after_help()) {
        sections(&text.to_string()).to_writer(&mut page)?;
    }

    // A link that has the page's name is replaced, and not written through.
    let file = directory.join(man.get_filename());
    let _ = fs::remove_file(&file);
    fs::File::create_new(file)?.write_all(&page)?;
    let mut shown = command.get_subcommands().filter(|it| !it.is_hide_set());
    shown.try_for_each(|subcommand| write_pages(subcommand, directory))
}

/// What follows the options in `--help`, line for line, with a section for each of its headings.
fn sections(text: &str) -> Roff {
    fn heading(line: &str) -> Option<&str> {
        line.strip_suffix(':').filter(|_| !line.starts_with(' '))
    }
    let untitled = text.lines().next().and_then(heading).is_none().then_some("Notes:");
    let mut roff = Roff::new();
    for line in untitled.into_iter().chain(text.lines()) {
        match heading(line) {
            Some(title) => roff.control("SH", iter::once(&*title.to_uppercase())).control("nf", []),
            None => roff.text([roman(line.strip_prefix("  ").unwrap_or(line))]),
        };
    }
    roff
}
