//! Sets a program up to be recorded: the options of `record` and `env`, and what they lead to.

#[allow(unsafe_code)]
pub mod child;
mod digest;
pub mod directory;
#[allow(unsafe_code)]
pub mod ending;
pub mod environment;
pub mod libraries;
pub mod occupancy;
pub mod outcome;
mod overhead;
pub mod removal;
pub mod review;
pub mod sharing;
#[allow(unsafe_code)]
mod signals;
#[allow(unsafe_code)]
mod witness;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};
use directory::{Directory, Request};
use roctap_config::schema::{OUTPUT, PROFILES};
use roctap_config::template::Process;
use roctap_config::{Environment, Kind, Origin, Raw, SNAPSHOT_VARIABLE, Settings, Value};
use roctap_recording::OUTPUT_VARIABLE;
use roctap_support::launch::{Launch, is_launcher};

use crate::terminal::say;

/// The variables to give a program, on top of those that it inherits.
pub type Variables = Vec<(&'static str, OsString)>;

// The options that choose what loads, and with which settings.
#[derive(clap::Args)]
pub struct Loading {
    #[arg(long, value_name = "NAME|FILE", help = profile_help())]
    profile: Option<OsString>,
    /// Give one setting, over the profile and the variables; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    assignments: Vec<OsString>,
    /// Also load this rocprofiler-sdk tool library; may be repeated
    #[arg(long = "tool", value_name = "LIB")]
    pub tools: Vec<PathBuf>,
    /// Run on a simulated GPU, where kernels take time but compute nothing
    #[arg(long)]
    pub virtual_gpu: bool,
}

fn profile_help() -> String {
    let names = Vec::from_iter(PROFILES.iter().map(|it| it.0)).join(", ");
    format!(
        "Take settings from a shipped profile ({names}) or a TOML file [default: $ROCTAP_CONFIG]"
    )
}

#[derive(clap::Args)]
pub struct Options {
    /// Record into DIR, which may hold {exe}, {pid}, {rank}, {host} and {time}
    /// [default: the setting `output`, or a new roctap-PROGRAM-SUFFIX here]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    loading: Loading,
    /// Replace the recording that DIR already holds
    #[arg(long)]
    pub force: bool,
}

/// What a program would be given, were it recorded.
pub struct Plan {
    pub settings: Settings,
    /// `LD_PRELOAD`, `ROCP_TOOL_LIBRARIES` and the settings. There is no output directory yet.
    pub variables: Variables,
}

/// An empty recording, and the variables that make a program write to it.
pub struct Setup {
    pub directory: Directory,
    pub settings: Settings,
    pub variables: Variables,
    /// Set if other ranks run the same command.
    pub launch: Option<Launch>,
}

impl Loading {
    /// The settings alone. With no option, they are those that an earlier `roctap env` or an
    /// enclosing `roctap record` put in force, if there is one.
    pub fn in_force(&self) -> Result<Settings> {
        let is_inherited = env::var_os(SNAPSHOT_VARIABLE).is_some();
        let mut settings = match self.profile.is_none() && self.assignments.is_empty() {
            true if is_inherited => Settings::for_process(Environment::current()),
            _ => self.load(None),
        };
        review::run(&mut settings, &self.tools)?;
        Ok(settings)
    }

    /// The settings that these options and `-o` give, as yet unreviewed.
    pub fn load(&self, output: Option<&Path>) -> Settings {
        let profile = self.profile.as_deref();
        let mut settings =
            Settings::for_command(Environment::current(), profile, &self.assignments);
        set_output(&mut settings, output);
        settings
    }

    /// Resolves reviewed settings, without creating anything.
    pub fn plan(&self, mut settings: Settings) -> Result<Plan> {
        let libdir = libraries::directory()?;
        let mut variables = environment::for_libraries(&libdir, self, &mut settings)?;
        variables.push(snapshot(&settings)?);
        Ok(Plan { settings, variables })
    }
}

/// Applies `-o`.
pub fn set_output(settings: &mut Settings, output: Option<&Path>) {
    if let Some(path) = output {
        settings.set(OUTPUT.name, Raw::One(path.into()), Origin::Option("-o".into()));
    }
}

impl Options {
    /// `program` is what `{exe}` stands for, and names the default directory.
    pub fn prepare(&self, program: &Path) -> Result<Setup> {
        self.prepare_in("".as_ref(), program, |_| {})
    }

    /// The same, with the default directory inside `parent`, and with settings that `adjust` changes.
    pub fn prepare_in(
        &self,
        parent: &Path,
        program: &Path,
        adjust: impl FnOnce(&mut Settings),
    ) -> Result<Setup> {
        let mut settings = self.loading.load(self.output.as_deref());
        adjust(&mut settings);
        // First, so that a bad option costs nobody an old recording.
        let mut problems = review::all(&mut settings, &self.loading.tools);
        let launch = Launch::current().filter(|it| it.size != Some(1) && !is_launcher(program));
        // Rank 0 has the same doubts.
        problems.retain(|it| !it.is_doubt || launch.as_ref().is_none_or(|launch| launch.rank == 0));
        review::enforce(&problems)?;
        let Plan { mut settings, mut variables } = self.loading.plan(settings)?;
        let directory = self.claim_directory(&settings, parent, program, launch.as_ref())?;
        settings.settle_output(&directory.absolute);
        variables.retain(|&(name, _)| name != SNAPSHOT_VARIABLE);
        variables.push((OUTPUT_VARIABLE, directory.absolute.clone().into()));
        if let Some(root) = environment::for_virtual_gpu(&directory.absolute, &self.loading) {
            directory.reserve_for_virtual_gpu()?;
            variables.push(root);
        }
        variables.push(snapshot(&settings)?);
        Ok(Setup { directory, settings, variables, launch })
    }

    /// Templates are filled in once, here, so that the whole process tree shares one directory.
    fn claim_directory(
        &self,
        settings: &Settings,
        parent: &Path,
        program: &Path,
        launch: Option<&Launch>,
    ) -> Result<Directory> {
        let (process, template) = (Process::of(program), settings.texts(&OUTPUT).concat());
        let is_private = template.contains("{rank}") || template.contains("{pid}");
        let (choice, shared_by) = (settings.choice_of_processes(), launch.filter(|_| !is_private));
        let request = Request { force: self.force, shared_by, choice: choice.as_deref() };
        let Some(Value::Text(path)) = settings.get(OUTPUT.name, Kind::Path, &process)? else {
            return Directory::new_for(parent, program, request);
        };
        if process.rank.is_none() && template.contains("{rank}") {
            say("{rank} is 0, as no launcher gave roctap a rank. Ranks that the program starts \
                 share this directory; for one each, have the launcher run roctap");
        }
        let (path, here) = (PathBuf::from(path), env::current_dir().unwrap_or_default());
        let shown = match path.strip_prefix(here) {
            Ok(relative) if !template.starts_with('/') && relative != "" => relative,
            _ => &path,
        };
        Directory::claim(shown, request)
    }
}

fn snapshot(settings: &Settings) -> Result<(&'static str, OsString)> {
    Ok((SNAPSHOT_VARIABLE, settings.snapshot().map_err(Error::msg)?))
}
