//! Refuses bad settings before a program starts, with the checks that only the command can make.

use std::ffi::{CStr, OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, ReadCache, ReadRef};
use roctap_config::schema::PLUGINS;
use roctap_config::{Origin, Problem, Settings, TOOL_LIBRARIES, plugin};
use roctap_plugin_api::operations;

use super::Setup;
use super::environment::{self, LD_PRELOAD};
use crate::inspect;
use crate::terminal::say;

const MAX_LISTED: usize = 20;

/// [Enforces](enforce) all that can be found out without the program.
pub fn run(settings: &mut Settings, tools: &[PathBuf]) -> Result<()> {
    enforce(&all(settings, tools))
}

/// What [`find`] gives, and the libraries that cannot be loaded.
pub fn all(settings: &mut Settings, tools: &[PathBuf]) -> Vec<Problem> {
    [find(settings, tools), unloadable_tools(tools), unloadable_plugins(settings)].concat()
}

/// What is wrong or doubtful, whatever the program.
pub fn find(settings: &mut Settings, tools: &[PathBuf]) -> Vec<Problem> {
    let (mut knows_plugins, mut tables) = (true, Vec::new());
    for library in libraries(settings, tools) {
        let name = plugin_name(&library);
        knows_plugins &= name.is_some();
        let table = name.unwrap_or_else(|| plugin::table_by_file_name(&library)).replace('-', "_");
        settings.add_plugin_table(&table);
        tables.push((table, library));
    }
    let may_read = |table: &str, key: &str| {
        tables.iter().any(|(its, library)| its == table && has_text(library, key) == Some(true))
    };
    [
        settings.problems.clone(),
        settings.check_names(knows_plugins),
        settings.check_placement(may_read),
        missing_plugins(settings),
        settings.check_filter(operations::filtered()),
    ]
    .concat()
}

/// Warns of a program that nothing can be loaded into, before a long run rather than after it.
pub fn warn_of_barrier(program: &Path, setup: &Setup) {
    if setup.launch.as_ref().is_none_or(|launch| launch.rank == 0)
        && let Some(barrier) = inspect::barrier_of(program.as_os_str())
    {
        say(format_args!("warning: {barrier}"));
    }
}

/// Says what is doubtful and all but the last of what is wrong, which is the error.
pub fn enforce(problems: &[Problem]) -> Result<()> {
    let (doubts, errors): (Vec<_>, Vec<_>) = problems.iter().partition(|problem| problem.is_doubt);
    doubts.iter().take(MAX_LISTED).for_each(|doubt| say(format_args!("warning: {doubt}")));
    let Some((last, others)) = errors.split_last() else { return Ok(()) };
    others.iter().take(MAX_LISTED).for_each(say);
    match others.len().saturating_sub(MAX_LISTED) {
        0 => bail!("{last}"),
        more => bail!("and {} more; check that this is the profile that you meant", more + 1),
    }
}

/// Those that would be loaded, besides the bundled plugins.
fn libraries(settings: &Settings, tools: &[PathBuf]) -> Vec<OsString> {
    let listed = match settings.is_inherited() {
        true => environment::entries,
        false => environment::users_entries,
    };
    let inherited = [TOOL_LIBRARIES, LD_PRELOAD].into_iter().flat_map(listed);
    inherited.chain(tools.iter().map(OsString::from)).chain(unbundled(settings)).collect()
}

fn unbundled(settings: &Settings) -> impl Iterator<Item = OsString> {
    settings.plugins().into_iter().filter(|item| plugin::bundled_file(item).is_none())
}

fn open(library: &OsStr) -> Option<ReadCache<File>> {
    let is_path = library.as_encoded_bytes().contains(&b'/');
    (is_path && Path::new(library).is_file()).then(|| File::open(library).ok())?.map(ReadCache::new)
}

/// Whether a library's constants hold `word`, as they must if it has a key of that name.
fn has_text(library: &OsStr, word: &str) -> Option<bool> {
    const MAX_BYTES: u64 = 64 << 20;
    let data = open(library)?;
    let elf = ElfFile64::<Endianness, _>::parse(&data).ok()?;
    let constants = elf.section_by_name(".rodata").filter(|it| it.size() <= MAX_BYTES)?;
    Some(constants.data().ok()?.windows(word.len()).any(|text| text == word.as_bytes()))
}

/// The text of a library's `roctap_plugin_info`.
fn plugin_name(library: &OsStr) -> Option<String> {
    const MAX_BYTES: u64 = 256;
    let data = open(library)?;
    let elf = ElfFile64::<Endianness, _>::parse(&data).ok()?;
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

fn unloadable_tools(tools: &[PathBuf]) -> Vec<Problem> {
    let entries = tools.iter().filter_map(|tool| environment::tool_entry(tool).ok());
    let doubt = |(entry, fault): (OsString, _)| {
        let message = format!("{} would be skipped: {fault}", entry.display());
        Problem::doubt(&Origin::Option("--tool".into()), message)
    };
    inspect::refused(entries.map(OsString::from).collect()).into_iter().map(doubt).collect()
}

/// A file that is no library is refused. Any other fault is only doubtful, as the job may have
/// another search path, and the program may bring what a plugin needs.
fn unloadable_plugins(settings: &Settings) -> Vec<Problem> {
    let is_missing = |item: &Path| item.is_absolute() && !item.is_file();
    let items = unbundled(settings).filter(|item| !is_missing(item.as_ref())).collect();
    let problem = |(item, fault): (OsString, _)| {
        let message = format!("in `plugins`, {} would be skipped: {fault}", item.display());
        let is_elf =
            || open(&item).is_some_and(|it| ElfFile64::<Endianness, _>::parse(&it).is_ok());
        let is_doubt = !Path::new(&item).is_absolute() || is_elf();
        Problem { is_doubt, ..Problem::new(&settings.origin(&PLUGINS), message) }
    };
    inspect::refused(items).into_iter().map(problem).collect()
}
