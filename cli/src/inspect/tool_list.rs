//! What `roctap tools` prints. The fields are its JSON: see `docs/reference/troubleshooting.md`.

use std::ffi::OsString;
use std::io::{self, Write};

use roctap_config::TOOL_LIBRARIES;
use serde::Serialize;

use super::Inspection;
use super::discovery::{Entry, Route, Tool};
use super::environment::LD_PRELOAD;
use super::program::Program;
use crate::launch::environment::users_entries;
use crate::report::grid::Page;
use crate::terminal::{Tone, escape};

const FORCE_CONFIGURE: &str = "rocprofiler_force_configure";

/// Who brings a library into the process.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    Environment,
    Record,
    Program,
}

impl Source {
    /// `theirs` are the entries that the variable has in the user's own environment.
    fn of(entry: &OsString, theirs: Vec<OsString>) -> Self {
        if theirs.contains(entry) { Self::Environment } else { Self::Record }
    }

    fn of_listed(entry: &Entry) -> Self {
        match entry.route {
            Route::Profile => Self::Environment,
            _ => Self::of(&entry.name, users_entries(TOOL_LIBRARIES)),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Environment => "your environment",
            Self::Record => "roctap record",
            Self::Program => "the program",
        }
    }
}

#[derive(Serialize)]
struct Row {
    priority: u32,
    library: String,
    route: Route,
    plugin: bool,
    source: Source,
    entry: Option<String>,
}

#[derive(Serialize)]
struct Skipped {
    entry: String,
    source: Source,
    reason: String,
}

#[derive(Default, Serialize)]
pub struct ToolList {
    program: Option<String>,
    host: Option<String>,
    tools: Vec<Row>,
    skipped: Vec<Skipped>,
    may_force: Vec<String>,
    notes: Vec<String>,
}

impl ToolList {
    /// The list of a program, if nothing can be loaded into it.
    pub fn barred(program: &Program) -> Option<Self> {
        let notes = vec![format!("{}.", program.barrier()?)];
        Some(Self { program: Some(program.path.display().to_string()), notes, ..Self::default() })
    }

    pub fn of(inspection: &Inspection) -> Self {
        let Inspection { discovery, process, program, .. } = inspection;
        let refused = discovery.refused.iter().map(|(entry, fault)| (entry, fault.to_string()));
        let repeats = discovery.repeats.iter().map(|(entry, first)| {
            (entry, format!("it is the same tool as {}, and counts once", first.display()))
        });
        let skipped = refused.chain(repeats).map(|(entry, reason)| Skipped {
            entry: entry.name.display().to_string(),
            source: Source::of_listed(entry),
            reason,
        });
        let forcers = process.objects.iter().filter(|it| it.image.imports(FORCE_CONFIGURE));
        Self {
            program: program.as_ref().map(|program| program.path.display().to_string()),
            host: Some(inspection.our_host().path().to_string()),
            tools: discovery.tools.iter().map(|tool| row(inspection, tool)).collect(),
            skipped: skipped.collect(),
            may_force: forcers.map(|object| object.path().to_string()).collect(),
            notes: notes(inspection),
        }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let page = &mut Page::new(out, false);
        for (label, path) in [("Program", &self.program), ("Host", &self.host)] {
            path.iter().try_for_each(|path| page.remark(Tone::Plain, label, path))?;
        }
        writeln!(
            page.out,
            "{}",
            if self.tools.is_empty() { "\nNo tool would load.\n" } else { "" }
        )?;
        let rows = self.tools.iter().map(|Row { priority, library, route, source, .. }| {
            [priority.to_string(), route.name().into(), source.name().into(), library.clone()]
        });
        page.table_of(usize::MAX, "Tools", &["Priority", "Route", "From", "Library"], rows)?;
        let mut lines = Vec::new();
        let mut section = |title: &str, items: Vec<String>| {
            if !items.is_empty() {
                lines.extend((!lines.is_empty()).then(String::new));
                lines.push(title.into());
                lines.extend(items.iter().map(|item| format!("  {item}")));
            }
        };
        let skipped = |Skipped { entry, source, reason }: &_| {
            format!("{entry} (from {}): {reason}", source.name())
        };
        section("Skipped", self.skipped.iter().map(skipped).collect());
        section(
            &format!("May add a tool with {FORCE_CONFIGURE}, ahead of those numbered from 0"),
            self.may_force.clone(),
        );
        section("Notes", self.notes.clone());
        lines.iter().try_for_each(|line| writeln!(out, "{}", escape(line)))
    }
}

fn row(inspection: &Inspection, tool: &Tool) -> Row {
    let Inspection { process, entries, .. } = inspection;
    let listed = tool.entry.clone().or_else(|| {
        let brings = |entry: &&Entry| process.brings(&entry.name, tool.object);
        entries.iter().find(brings).filter(|_| tool.object >= process.global).cloned()
    });
    let (source, entry) = match (listed, inspection.preloaded_by(tool.object)) {
        (Some(entry), _) => (Source::of_listed(&entry), Some(entry.name)),
        (_, Some(entry)) => (Source::of(&entry, users_entries(LD_PRELOAD)), Some(entry)),
        _ => (Source::Program, None),
    };
    Row {
        priority: tool.priority,
        library: process.objects[tool.object].path().to_string(),
        route: tool.route,
        plugin: tool.is_plugin,
        source,
        entry: entry.map(|entry| entry.display().to_string()),
    }
}

fn notes(inspection: &Inspection) -> Vec<String> {
    let unmet = inspection.process.unmet.iter();
    let mut notes: Vec<_> =
        unmet.map(|why| format!("The program would not start: {why}.")).collect();
    if let Some(rival) = inspection.rival_ahead() {
        notes.push(format!(
            "Another rocprofiler-sdk, {}, is loaded before this host, and would load tools by its \
             own rules. `roctap doctor` has the cure.",
            rival.path()
        ));
    } else if !inspection.starts_with_host() {
        notes.push(
            "Nothing loads this host at the start. The list holds only if the runtime has \
             rocprofiler-register, and that finds this host. `roctap doctor` checks both."
                .into(),
        );
    }
    if inspection.program.is_none() {
        notes.push("Add `-- CMD` to see the tools in a program and its libraries too.".into());
    }
    notes.push(format!(
        "Only a run shows which tools decline, and those that come through dlopen, \
         {FORCE_CONFIGURE} or a child process. ROCTAP_LOG=1 lists them."
    ));
    notes
}
