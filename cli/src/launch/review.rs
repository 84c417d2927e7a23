//! Refuses bad settings before a program starts, with the checks that only the command can make.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use object::{Object, ObjectSection, ObjectSymbol, ReadCache, ReadRef};
use roctap_config::filter::Patterns;
use roctap_config::schema::{DOMAINS, EXCLUDE, INCLUDE, PLUGINS};
use roctap_config::{Problem, Settings, TOOL_LIBRARIES, list_entries, plugin};
use roctap_plugin_api::operations::TABLES;

use crate::terminal::say;

const MAX_LISTED: usize = 20;

/// Says what is doubtful and all but the last of what is wrong, which is the error.
pub fn run(settings: &mut Settings, tools: &[PathBuf]) -> Result<()> {
    let knows_plugins = add_plugin_tables(settings, tools);
    let found = [settings.check_names(knows_plugins), missing_plugins(settings), filter(settings)];
    let all = settings.problems.iter().chain(found.iter().flatten());
    let (doubts, errors): (Vec<_>, Vec<_>) = all.partition(|problem| problem.is_doubt);
    doubts.iter().take(MAX_LISTED).for_each(|doubt| say(format_args!("warning: {doubt}")));
    let Some((last, others)) = errors.split_last() else { return Ok(()) };
    others.iter().take(MAX_LISTED).for_each(say);
    match others.len().saturating_sub(MAX_LISTED) {
        0 => bail!("{last}"),
        more => bail!("and {} more; check that this is the profile that you meant", more + 1),
    }
}

/// Gives `false` if a library could not be read, as one that the loader will search for cannot.
fn add_plugin_tables(settings: &mut Settings, tools: &[PathBuf]) -> bool {
    let plugins = settings.plugins();
    let variables = [TOOL_LIBRARIES, "LD_PRELOAD"].map(std::env::var_os);
    let inherited = variables.iter().flatten().flat_map(|list| list_entries(list));
    let theirs = plugins.iter().filter(|item| plugin::bundled_file(item).is_none());
    let given = tools.iter().map(|tool| tool.as_os_str()).chain(theirs.map(|item| &**item));
    let mut knows_all = true;
    for library in inherited.chain(given) {
        let name = plugin_name(library);
        knows_all &= name.is_some();
        settings.add_plugin_table(&name.unwrap_or_else(|| plugin::table_by_file_name(library)));
    }
    knows_all
}

/// The text of a library's `roctap_plugin_info`.
fn plugin_name(library: &OsStr) -> Option<String> {
    const MAX_BYTES: u64 = 256;
    let file = Path::new(library).is_file().then(|| File::open(library).ok())??;
    let data = ReadCache::new(file);
    let elf = object::read::elf::ElfFile64::<object::Endianness, _>::parse(&data).ok()?;
    let symbol = elf.dynamic_symbols().find(|symbol| symbol.name() == Ok("roctap_plugin_info"))?;
    let section = elf.section_by_index(symbol.section_index()?).ok()?;
    let within = symbol.address().checked_sub(section.address())?;
    let offset = section.file_range()?.0.checked_add(within)?;
    let bytes = data.read_bytes_at(offset, symbol.size().min(MAX_BYTES)).ok()?;
    Some(CStr::from_bytes_until_nul(bytes).ok()?.to_str().ok()?.into())
}

fn missing_plugins(settings: &Settings) -> Vec<Problem> {
    let paths = settings.plugins().into_iter().map(PathBuf::from);
    let problem = |path: PathBuf| {
        let message =
            format!("there is no plugin at {}; build it, or mend the path", path.display());
        Problem::new(&settings.origin(&PLUGINS), message)
    };
    paths.filter(|path| path.is_absolute() && !path.is_file()).map(problem).collect()
}

/// A pattern that matches nothing is only doubtful, as a newer runtime may have more functions.
fn filter(settings: &Settings) -> Vec<Problem> {
    let [domains, include, exclude] = [&DOMAINS, &INCLUDE, &EXCLUDE].map(|key| settings.texts(key));
    let Ok(filter) = settings.filter() else { return Vec::new() };
    let functions = || {
        TABLES.iter().flat_map(|table| {
            let names = table.operations().iter().filter_map(|op| op.name.to_str().ok());
            names.map(|name| (table.name, name))
        })
    };
    let mut problems = Vec::new();
    for (key, patterns) in [(&INCLUDE, &include), (&EXCLUDE, &exclude)] {
        for pattern in patterns {
            let Ok(one) = Patterns::new(std::slice::from_ref(pattern)) else { continue };
            if !functions().any(|(_, name)| one.matches(name) == Some(true)) {
                let message = format!(
                    "in `{}`, `{pattern}` matches no function; patterns are regular expressions \
                     for names such as hipMemcpyAsync, and not for kernels or ranges",
                    key.name
                );
                problems.push(Problem::doubt(&settings.origin(key), message));
            }
        }
    }
    let wants_calls = TABLES.iter().any(|table| filter.has_table(table.name));
    if wants_calls && !functions().any(|(table, name)| filter.keeps(table, name)) {
        let origin = settings.origin(if include.is_empty() { &EXCLUDE } else { &INCLUDE });
        let message = format!(
            "`include` and `exclude` leave no function of the domains {}; loosen them, or name \
             only kernels and copies in `domains`",
            domains.join(", ")
        );
        problems.push(Problem::new(&origin, message));
    }
    problems
}
