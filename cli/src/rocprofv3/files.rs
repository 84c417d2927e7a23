//! Writes rocprofv3's files after a run: a set for each process that has events.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use roctap_analysis::job::Clocks;
use roctap_analysis::samples::{Samples, Selection};
use roctap_analysis::{KernelChoice, Process, Recording};
use roctap_export::csv::{self, Tables};
use roctap_export::perfetto::{self, CriticalPaths};
use roctap_export::rocpd;

use super::processes::{self, Found};
use super::template::Template;
use crate::launch::directory::JOB_FOLDER;
use crate::launch::{Setup, sharing};
use crate::terminal::{counted, say};

/// What is to be written.
pub struct Files {
    pub tables: Tables,
    pub database: bool,
    pub timeline: bool,
    pub kernels: Option<KernelChoice>,
}

/// Gives each process a prefix of its own. rocprofv3 would let the last overwrite the others.
pub struct Prefixes<'a> {
    pub setup: &'a Setup,
    pub template: Template,
    /// Whether other ranks may want the same one, and cannot be asked.
    pub is_contested: bool,
    pub taken: HashSet<OsString>,
}

impl Prefixes<'_> {
    fn take(&mut self, process: &Process) -> Result<OsString> {
        let (wanted, rank) = (self.template.fill(process), self.rank());
        let mut attempt = usize::from(self.is_contested && rank > 0);
        let prefix = loop {
            let prefix = match attempt {
                0 => wanted.clone(),
                1 => joined(&wanted, &process.pid.to_string()),
                _ => joined(&wanted, &format!("{}-{attempt}", process.pid)),
            };
            if self.claim(&prefix)? {
                break prefix;
            }
            attempt += 1;
        };
        // Of two ranks that want one prefix, one gets here.
        if attempt > 0 && rank < 2 && self.taken.len() <= 2 {
            let [wanted, prefix] = [&wanted, &prefix].map(|it| it.display());
            say(format_args!(
                "{wanted} is the prefix of several processes, so all but one add their ids, as in \
                 {prefix}; put %rank% or %pid% in -o to name them yourself"
            ));
        }
        Ok(prefix)
    }

    fn claim(&mut self, prefix: &OsStr) -> Result<bool> {
        let Setup { directory, launch, .. } = self.setup;
        if let Some(launch) = launch.as_ref().filter(|_| directory.is_shared)
            && !sharing::claim(&directory.path.join(JOB_FOLDER), launch, prefix)?
        {
            return Ok(false);
        }
        Ok(self.taken.insert(prefix.into()))
    }

    fn rank(&self) -> u32 {
        self.setup.launch.as_ref().map_or(0, |launch| launch.rank)
    }
}

impl Files {
    /// A failure is said, and the other files are still written.
    pub fn write(&self, mut prefixes: Prefixes, child: u32) {
        let (setup, mut written) = (prefixes.setup, Vec::new());
        let mut report = |result: Result<Vec<PathBuf>>| match result {
            Ok(paths) => written.extend(paths),
            Err(error) => say(format_args!(
                "{error:#}. The recording is kept, and `roctap export` can convert {}",
                setup.directory.path.display()
            )),
        };
        match processes::own(setup, child).context("cannot list the recording") {
            Ok(found) => {
                for process in found {
                    let done = self.write_set(process, &mut prefixes, &mut report);
                    report(done.map(|()| Vec::new()));
                }
            }
            Err(error) => report(Err(error)),
        }
        if let (Some(first), 0) = (written.first(), prefixes.rank()) {
            let count = counted(written.len() as u64, "file", "files");
            let which = if written.len() > 1 { " such as" } else { "" };
            say(format_args!("wrote {count} in rocprofv3's formats,{which} {}", first.display()));
            if self.kernels.is_some() {
                say("kernels are chosen and named only there; the recording has them all");
            }
        }
    }

    fn write_set(
        &self,
        (process, files): Found,
        prefixes: &mut Prefixes,
        report: &mut impl FnMut(Result<Vec<PathBuf>>),
    ) -> Result<()> {
        let mut recording = Recording::of(files)?;
        if !recording.images().flatten().any(|image| image.has_events()) {
            return Ok(());
        }
        if let Some(choice) = &self.kernels {
            recording = recording.with_kernels(choice);
        }
        let (prefix, clocks) = (prefixes.take(&process)?, &Clocks::default());
        let path_of = |name: &str| PathBuf::from(joined(&prefix, name));
        let failure = |name: &str| format!("cannot write {}", path_of(name).display());
        let directory = path::absolute(path_of(""))?.with_file_name("");
        super::create_directory(&directory)?;

        if self.tables.traces || self.tables.statistics {
            let written = csv::write_prefixed(&recording, self.tables, path_of);
            report(written.with_context(|| failure("*.csv")));
        }
        let mut one_file = |name: &str, write: &dyn Fn(&Path) -> Result<()>| {
            let path = path_of(name);
            report(write(&path).map(|()| vec![path]).with_context(|| failure(name)));
        };
        if self.database {
            one_file("results.db", &|path| Ok(rocpd::write(&recording, clocks, path)?));
        }
        if self.timeline {
            one_file("results.pftrace", &|path| {
                let mut samples = Samples::new(&recording, Selection::default())?;
                let paths = CriticalPaths { of_all: false, range: None };
                Ok(perfetto::write(&recording, clocks, &mut samples, false, paths, path)
                    .map(drop)?)
            });
        }
        Ok(())
    }
}

fn joined(prefix: &OsStr, name: &str) -> OsString {
    [prefix, name.as_ref()].join(OsStr::new("_"))
}
