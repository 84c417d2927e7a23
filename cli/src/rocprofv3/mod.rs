//! Lets `roctap record` stand in for rocprofv3 in a script: it takes the same flags, and leaves the
//! same files beside its own recording.
//!
//! Before the run the flags become settings. After it, each process's part of the recording is
//! converted. No failure there may change the exit status.

mod files;
mod flags;
mod kernels;
mod processes;
mod settings;
mod table;
mod template;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use files::{Files, Prefixes};
pub use flags::{Flags, REFUSED};
use roctap_export::csv::Tables;
use roctap_support::launch::Launch;
use roctap_support::private;
use settings::Implied;
use table::Fate;
use template::Template;

use crate::launch::environment::LD_PRELOAD;
use crate::launch::{Options, Setup};
use crate::terminal::say;

const USUAL_PREFIX: &str = "%hostname%/%pid%";

/// What the flags ask for.
pub struct Request {
    implied: Implied,
    files: Files,
    /// `-d`, or empty.
    directory: PathBuf,
    prefix: Option<PathBuf>,
    /// Whether `-o` names the recording. With no other prefix, that is the files' too.
    is_recording_named: bool,
    preloads: Vec<OsString>,
}

impl Flags {
    /// `None` if no flag was given. With `-d`, it takes `-o` out of `options`.
    pub fn request(&self, options: &mut Options) -> Result<Option<Request>> {
        if self.is_empty() {
            return Ok(None);
        }
        let mut warnings = self.review()?;
        let directory = self.word("output-directory").map(PathBuf::from);
        let short = options.output.take_if(|_| directory.is_some());
        let has = |format: &str| self.words("output-format").contains(&format.into());
        let request = Request {
            implied: Implied::by(self, &mut warnings)?,
            files: Files {
                tables: Tables { traces: has("csv"), statistics: self.is_on("stats") },
                database: has("rocpd") || self.words("output-format").is_empty(),
                timeline: has("pftrace"),
                kernels: kernels::choice(self)?,
            },
            directory: directory.unwrap_or_default(),
            prefix: self.word("output-file").map(PathBuf::from).or(short),
            is_recording_named: options.output.is_some(),
            preloads: self.words("preload").to_vec(),
        };
        for key in request.template(None).unknown_keys {
            let why = "it stays as it is written; have the shell put the value there";
            warnings.push(unhonoured(&format!("the key %{key}%"), why));
        }
        // Rank 0 has the same.
        if Launch::current().is_none_or(|launch| launch.rank == 0) {
            warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
        }
        Ok(Some(request))
    }

    /// Fails for the flags that are refused, and gives a warning for each that is ignored.
    fn review(&self) -> Result<Vec<String>> {
        let (mut warnings, mut refusals) = (Vec::new(), Vec::new());
        for flag in self.in_use() {
            let short = flag.short.map_or(String::new(), |short| format!(" (-{short})"));
            let name = format!("--{}{short}", flag.name);
            match flag.fate {
                Fate::Ignored(why) => warnings.push(unhonoured(&name, why)),
                Fate::Refused(why) => refusals.push(unhonoured(&name, why)),
                Fate::Shown(_) | Fate::Hidden => {}
            }
        }
        for (format, why) in [
            ("json", "ask for rocpd or csv, or use `roctap export --format chrome`"),
            ("otf2", "ask for pftrace or rocpd, or run rocprofv3"),
        ] {
            if self.words("output-format").contains(&format.into()) {
                warnings.push(unhonoured(&format!("--output-format {format}"), why));
            }
        }
        if let Some(index) = self.text("agent-index").filter(|index| index != "relative") {
            let why = "agents have their relative numbers, which agent_info.csv lists";
            warnings.push(unhonoured(&format!("--agent-index {index}"), why));
        }
        if self.is_on("kokkos-trace") && self.switch("kernel-rename").is_none() {
            let why = "Kokkos's labels are ranges, and kernels keep their names";
            warnings.push(unhonoured("the --kernel-rename that --kokkos-trace implies", why));
        }
        let Some(last) = refusals.pop() else { return Ok(warnings) };
        warnings.iter().chain(&refusals).for_each(say);
        bail!(last)
    }
}

impl Request {
    /// Unless the recording is named, it gets a new directory inside `-d`, so a script can run again.
    pub fn prepare(&self, options: &Options, program: &Path) -> Result<Setup> {
        let parent = Template::new(&self.directory.join("")).fixed_directory();
        create_directory(&parent)?;
        let mut setup = options.prepare_in(&parent, program, |it| self.implied.apply(it))?;
        for (_, list) in setup.variables.iter_mut().filter(|(name, _)| *name == LD_PRELOAD) {
            *list = [&self.preloads[..], std::slice::from_ref(list)].concat().join(OsStr::new(":"));
        }
        Ok(setup)
    }

    /// `child` is the id of the program, which has ended.
    pub fn write_files(&self, setup: &Setup, child: u32) {
        let recording = Some(setup.directory.path.components().as_path()).filter(|path| {
            self.is_recording_named && self.prefix.is_none() && path.file_name().is_some()
        });
        let template = self.template(recording);
        let is_contested =
            !setup.directory.is_shared && recording.is_none() && !template.tells_ranks_apart();
        let prefixes = Prefixes { setup, template, is_contested, taken: Default::default() };
        self.files.write(prefixes, child);
    }

    fn template(&self, recording: Option<&Path>) -> Template {
        let prefix = self.prefix.as_deref().or(recording).unwrap_or(USUAL_PREFIX.as_ref());
        Template::new(&self.directory.join(prefix))
    }
}

fn unhonoured(what: &str, why: &str) -> String {
    format!("{what} cannot be honoured: {why}")
}

/// Unlike a recording's, it has the usual permissions, as rocprofv3's would.
fn create_directory(path: &Path) -> Result<()> {
    let made = private::check_path(path).and_then(|()| fs::create_dir_all(path));
    made.with_context(|| format!("cannot create {} (choose another with -d)", path.display()))
}
