//! Works out which tools the host would find, by following its steps on a [`Process`].
//!
//! The rules are those of `host/src/tools`, and `tests/tests/host/tools.rs` holds the two together.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use roctap_config::TOOL_LIBRARIES;

use super::Fault;
use super::elf::Image;
use super::process::{Process, is_path};

pub const CONFIGURE: &str = "rocprofiler_configure";
const PLUGIN_MARK: &str = "roctap_plugin_info";
const FIRST_PLUGIN_PRIORITY: u32 = 1000;

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    ToolLibraries,
    Profile,
    GlobalSymbol,
    LinkMap,
}

impl Route {
    /// As `ROCTAP_LOG` calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::ToolLibraries => TOOL_LIBRARIES,
            Self::Profile => "the profile",
            Self::GlobalSymbol => "a global symbol",
            Self::LinkMap => "the link map",
        }
    }
}

/// A path or soname that the host is told to load.
#[derive(Clone)]
pub struct Entry {
    pub name: OsString,
    pub route: Route,
}

impl Entry {
    /// Whether it names that file, in whatever directory.
    pub fn is(&self, file: &str) -> bool {
        Path::new(&self.name).ends_with(file)
    }
}

pub struct Tool {
    /// The position in the process of the object that holds its configure function.
    pub object: usize,
    pub route: Route,
    pub priority: u32,
    pub is_plugin: bool,
    /// The entry of the list that leads to it.
    pub entry: Option<Entry>,
}

#[derive(Default)]
pub struct Discovery {
    /// In priority order.
    pub tools: Vec<Tool>,
    /// Entries that the host refuses.
    pub refused: Vec<(Entry, Fault)>,
    /// Entries that lead to the same tool as an earlier one, which is given too.
    pub repeats: Vec<(Entry, OsString)>,
}

/// What has become of an entry: the object with its configure function, or why there is none.
type Outcome = Result<usize, Fault>;

impl Discovery {
    /// Leaves the tools' libraries in `process`. `host` is the position of our host.
    pub fn run(process: &mut Process, host: usize, entries: &[Entry]) -> Self {
        let mut found = Self::default();
        let mut outcomes: Vec<Option<Outcome>> = entries.iter().map(|_| None).collect();
        let phases: &[bool] = if process.has_preload() { &[true, false] } else { &[false] };
        for &only_plugins in phases {
            let mut candidates = Vec::new();
            for (entry, outcome) in entries.iter().zip(&mut outcomes) {
                if outcome.is_none() {
                    *outcome = open_entry(process, host, &entry.name, only_plugins).transpose();
                }
                if let Some(Ok(object)) = *outcome {
                    candidates.push((object, entry.route, Some(entry.clone())));
                }
            }
            let defines = |&at: &usize| process.objects[at].image.defines(CONFIGURE);
            // `RTLD_DEFAULT`, and `RTLD_NEXT` from the host.
            let global = [0, host + 1].map(|first| (first..process.global).find(defines));
            let loaded = (0..process.objects.len()).filter(defines);
            candidates
                .extend(global.into_iter().flatten().map(|at| (at, Route::GlobalSymbol, None)));
            candidates.extend(loaded.map(|at| (at, Route::LinkMap, None)));
            for (object, route, entry) in candidates {
                let is_plugin = process.objects[object].image.defines(PLUGIN_MARK);
                let is_new = found.tools.iter().all(|tool| tool.object != object);
                if is_new && (is_plugin || !only_plugins) {
                    let peers = found.tools.iter().filter(|tool| tool.is_plugin == is_plugin);
                    let priority = peers.count() as u32 + FIRST_PLUGIN_PRIORITY * is_plugin as u32;
                    found.tools.push(Tool { object, route, priority, is_plugin, entry });
                }
            }
        }
        found.tools.sort_by_key(|tool| tool.priority);

        let mut seen: Vec<(usize, &OsString)> = Vec::new();
        for (entry, outcome) in entries.iter().zip(outcomes.into_iter().flatten()) {
            match outcome {
                Ok(object) => match seen.iter().find(|first| first.0 == object) {
                    Some(first) => found.repeats.push((entry.clone(), first.1.clone())),
                    None => seen.push((object, &entry.name)),
                },
                Err(_) if found.refused.iter().any(|known| known.0.name == entry.name) => {}
                Err(fault) => found.refused.push((entry.clone(), fault)),
            }
        }
        found
    }
}

/// Gives `None` if the entry's turn has not come.
fn open_entry(
    process: &mut Process,
    host: usize,
    entry: &OsStr,
    only_plugins: bool,
) -> Result<Option<usize>, Fault> {
    let read = |file: &Path| {
        Image::read(file).map_err(|flaw| Fault::new(flaw.cause(), flaw.cure("the tool's .so file")))
    };
    let opened = match process.position(entry) {
        Some(loaded) => loaded,
        None if is_path(entry) => {
            let image = read(entry.as_ref())?;
            if only_plugins && !image.defines(PLUGIN_MARK) {
                return Ok(None);
            }
            process.open(entry, image)?
        }
        None => {
            let file = process.search(entry, &process.objects[host].image)?;
            process.open(entry, read(&file)?)?
        }
    };
    let mut scope = process.scope(opened).into_iter();
    match scope.find(|&at| process.objects[at].image.defines(CONFIGURE)) {
        None => {
            Err(Fault::new(format!("it does not export {CONFIGURE}"), "define that with C linkage"))
        }
        found => Ok(found),
    }
}
