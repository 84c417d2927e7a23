//! Finds out what a command would load, without running it.
//!
//! An [`Inspection`] reads files and asks the dynamic loader, and runs no code of the program or
//! of a tool. `roctap tools` prints it as a [`ToolList`], and `roctap doctor` runs [`checks`] on it.

pub mod checks;
mod discovery;
mod elf;
mod environment;
mod loader;
pub mod probe;
mod process;
mod program;
#[allow(unsafe_code)]
mod system;
mod tool_list;
pub mod topology;
mod wheels;

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use discovery::{Discovery, Entry, Route};
use elf::Image;
use environment::Environment;
use process::{Object, Process};
use program::Program;
pub use program::{barrier_of, check_runnable};
use roctap_config::{Problem, Settings, plugin};
pub use tool_list::ToolList;

use crate::launch::libraries::{HOST, PRELOAD};
use crate::launch::{self, Loading, review};

/// Something that is wrong, and what to do about it.
#[derive(Clone, Debug)]
pub struct Fault {
    pub cause: String,
    pub cure: String,
}

impl Fault {
    fn new(cause: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { cause: cause.into(), cure: cure.into() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}; {}", self.cause, self.cure)
    }
}

impl std::error::Error for Fault {}

// What `tools` and `doctor` are asked about.
#[derive(clap::Args)]
pub struct Subject {
    /// The directory that `record` would be given
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// As for `record`, but nothing is removed
    #[arg(long, conflicts_with = "no_record")]
    force: bool,
    #[command(flatten)]
    loading: Loading,
    /// Describe CMD as this shell would run it, without `roctap record`
    #[arg(long, conflicts_with = "Loading")]
    no_record: bool,
    /// The program, which is read and not run
    #[arg(trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

/// What the command would be started with.
pub struct Plan {
    environment: Environment,
    settings: Settings,
    /// What the host is told to load, in order.
    entries: Vec<Entry>,
}

impl Subject {
    /// The settings, and what is wrong with them.
    fn settings(&self) -> (Settings, Vec<Problem>) {
        let mut settings = if self.no_record {
            let mut settings = Settings::for_process(roctap_config::Environment::current());
            launch::set_output(&mut settings, self.output.as_deref());
            settings
        } else {
            self.loading.load(self.output.as_deref())
        };
        let problems = review::find(&mut settings, &self.loading.tools);
        (settings, problems)
    }

    /// Fails where `record` would refuse the settings.
    pub fn plan(&self, libdir: &Path) -> anyhow::Result<Plan> {
        let (settings, problems) = self.settings();
        if !self.no_record {
            review::enforce(&problems)?;
        }
        self.plan_with(settings, libdir)
    }

    fn plan_with(&self, settings: Settings, libdir: &Path) -> anyhow::Result<Plan> {
        let mut environment = Environment::default();
        let settings = if self.no_record {
            settings
        } else {
            let launch::Plan { settings, variables } = self.loading.plan(settings)?;
            variables.into_iter().for_each(|(name, value)| environment.set(name, value));
            environment.has_virtual_gpu = self.loading.virtual_gpu;
            settings
        };
        let listed = environment.tools();
        let entry = |route| move |name| Entry { name, route };
        let mut entries: Vec<_> = listed.iter().cloned().map(entry(Route::ToolLibraries)).collect();
        // `record` has put the profile's plugins in the list. Without it, the host adds them.
        if self.no_record && settings.asks_for_plugins() {
            let library = |item: OsString| match plugin::bundled_file(&item) {
                Some(file) if listed.iter().any(|it| Path::new(it).ends_with(&file)) => None,
                Some(file) => Some(libdir.join(file).into()),
                None => Some(item),
            };
            entries.extend(
                settings.plugins().into_iter().filter_map(library).map(entry(Route::Profile)),
            );
        }
        Ok(Plan { environment, settings, entries })
    }

    /// Gives `None` if no command was named.
    pub fn program(&self) -> Result<Option<Program>, Fault> {
        let find = |name: &OsString| Program::find(name, &Environment::default());
        self.command.first().map(find).transpose()
    }
}

/// The libraries that the host would skip in a program with none of its own, and why. It is empty
/// if that cannot be found out.
pub fn refused(libraries: Vec<OsString>) -> Vec<(OsString, Fault)> {
    let entries: Vec<_> =
        libraries.into_iter().map(|name| Entry { name, route: Route::Profile }).collect();
    let libdir = launch::libraries::directory().ok().filter(|_| !entries.is_empty());
    let plan = Plan { environment: Environment::default(), settings: Settings::default(), entries };
    let inspection = libdir.and_then(|libdir| Inspection::new(&libdir, plan, None).ok());
    let refused = inspection.into_iter().flat_map(|it| it.discovery.refused);
    refused.map(|(entry, fault)| (entry.name, fault)).collect()
}

/// A process as it would be once the host has found its tools.
pub struct Inspection {
    libdir: PathBuf,
    environment: Environment,
    entries: Vec<Entry>,
    /// Without one, the roctap binary stands for any program that has no tool of its own.
    program: Option<Program>,
    process: Process,
    /// The position of our host in the process. It is past the global objects if nothing loads it
    /// at the start, and then only rocprofiler-register could.
    host: usize,
    discovery: Discovery,
}

impl Inspection {
    /// `program` has no [barrier](Program::barrier).
    pub fn new(libdir: &Path, plan: Plan, program: Option<Program>) -> Result<Self, Fault> {
        let Plan { environment, entries, .. } = plan;
        let read = |path: &Path| {
            let fault = |flaw: elf::Flaw| {
                Fault::new(format!("{}: {}", path.display(), flaw.cause()), flaw.cure("a library"))
            };
            Image::read(path).map_err(fault)
        };
        let image = match &program {
            Some(program) => program.image.clone(),
            None => read(&std::env::current_exe().unwrap_or_default())?,
        };
        let mut process = Process::start(&image, &environment).map_err(|error| {
            let cause = format!("{}: {error:#}", image.path.display());
            Fault::new(cause, "check it with ldd, and check LD_PRELOAD")
        })?;
        let host = match process.objects.iter().position(|object| object.is_roctap_host()) {
            Some(position) => position,
            None => process.open(HOST.as_ref(), read(&libdir.join(HOST))?)?,
        };
        let discovery = Discovery::run(&mut process, host, &entries);
        Ok(Self { libdir: libdir.into(), environment, entries, program, process, host, discovery })
    }

    /// Whether the host is told to load a library with this file name.
    fn lists(&self, file: &str) -> bool {
        self.entries.iter().any(|entry| entry.is(file))
    }

    /// The cure for whatever the preload's absence causes.
    fn how_to_preload(&self) -> String {
        let preload = self.libdir.join(PRELOAD);
        format!("use `roctap record`, or add {} to LD_PRELOAD", preload.display())
    }

    fn our_host(&self) -> &Object {
        &self.process.objects[self.host]
    }

    fn starts_with_host(&self) -> bool {
        self.host < self.process.global
    }

    /// Another SDK that is loaded before ours, and so gets the runtimes' tables.
    fn rival_ahead(&self) -> Option<&Object> {
        let mut ahead = self.process.at_start().iter().take(self.host);
        ahead.find(|object| object.is_sdk()).map(|object| &**object)
    }

    /// The entry of `LD_PRELOAD` that is, or needs, the object at this position.
    fn preloaded_by(&self, position: usize) -> Option<OsString> {
        let mut entries = self.environment.preloads();
        entries.sort_by_key(|entry| self.process.position(entry) != Some(position));
        entries.into_iter().find(|entry| self.process.brings(entry, position))
    }
}
