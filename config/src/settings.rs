//! The values in force, layer upon layer.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::filter::Filter;
use crate::plugin::Start;
use crate::problem::{Origin, Problem, quote};
use crate::profile::{self, Reference};
use crate::schema::{self, DOMAINS, EXCLUDE, INCLUDE, KEYS, Key, OUTPUT, PLUGINS, VARIABLE_PREFIX};
use crate::snapshot::{Snapshot, added_entries, digest};
use crate::template::{self, Process};
use crate::value::{Kind, Raw, Value};
use crate::{PROFILE_VARIABLE, SNAPSHOT_VARIABLE, TOOL_LIBRARIES};
use crate::{document, list_entries, plugin, spelling};

/// The keys whose variables never stop a job: scripts older than profiles may hold any value.
const FORGIVING: [&str; 3] = [schema::LOG.name, schema::LATE_TOOLS.name, schema::QUIET.name];

/// What settings are loaded from, besides files.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// Those that do not concern roctap may be left out.
    pub variables: BTreeMap<String, OsString>,
    /// Where relative paths start.
    pub directory: PathBuf,
    /// What `{time}` stands for.
    pub unix_seconds: u64,
}

impl Environment {
    /// That of this process, now.
    pub fn current() -> Self {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            let name = name.into_string().ok()?;
            let is_wanted =
                name.starts_with(VARIABLE_PREFIX) || [TOOL_LIBRARIES, "HOME"].contains(&&*name);
            is_wanted.then_some((name, value))
        });
        Self {
            variables: inserted(variables),
            directory: std::env::current_dir().unwrap_or_default(),
            unix_seconds: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
        }
    }
}

/// Collecting into a tree sorts first, with 4 KiB of a stack that may be small.
pub(crate) fn inserted<T, C: Default + Extend<T>>(items: impl IntoIterator<Item = T>) -> C {
    let mut tree = C::default();
    tree.extend(items);
    tree
}

/// Every value that has been given. Those of roctap's own keys are known to be valid.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// What the profile and the command line gave. It is all that children need to be told.
    state: Snapshot,
    /// The `ROCTAP_*` variables that are in force. They win over `state`.
    pub(crate) variables: BTreeMap<String, OsString>,
    /// The tables that the libraries named so far probably have.
    pub(crate) plugin_tables: BTreeSet<String>,
    /// This process's directory. That of `state` is the command's.
    here: PathBuf,
    home: Option<PathBuf>,
    has_own_profile: bool,
    is_inherited: bool,
    /// What is wrong with the rest, in the order of the layers.
    pub problems: Vec<Problem>,
}

impl Settings {
    /// For the command, with its `--profile` and each `--set`. What an earlier `roctap env` left
    /// in the environment is ignored.
    pub fn for_command(
        environment: Environment,
        profile: Option<&OsStr>,
        assignments: &[OsString],
    ) -> Self {
        let earlier = environment.variables.get(SNAPSHOT_VARIABLE);
        let left = earlier.map(|text| added_entries(text, TOOL_LIBRARIES)).unwrap_or_default();
        let mut settings = Self::new(environment, &left);
        if let Some(earlier) = settings.take_snapshot()
            && let Some((Raw::Settled(path), _)) = earlier.entries.get(OUTPUT.name)
        {
            let name = schema::variable(OUTPUT.name);
            settings.variables.retain(|known, value| *known != name || value != path.as_os_str());
        }
        settings.problems.clear();
        let variable = settings.shadow(PROFILE_VARIABLE);
        match (profile, &variable) {
            (Some(name), _) => settings.add_profile(name, Origin::Option("--profile".into())),
            (_, Some(name)) => {
                settings.add_profile(name, Origin::Variable(PROFILE_VARIABLE.into()))
            }
            _ => {}
        }
        assignments.iter().for_each(|assignment| settings.add_assignment(assignment));
        settings.check_variables();
        settings
    }

    /// For a profiled process. It has what the command resolved, if the command started it, and a
    /// variable counts only if it has changed since.
    pub fn for_process(environment: Environment) -> Self {
        let mut settings = Self::new(environment, &[]);
        if let Some(state) = settings.take_snapshot() {
            settings.is_inherited = true;
            settings.variables.retain(|name, value| state.shadowed.get(name) != Some(value));
            settings.state = state;
        }
        if let Some(name) = settings.variables.remove(PROFILE_VARIABLE) {
            let mut kept = std::mem::take(&mut settings.state.entries);
            kept.retain(|_, (raw, origin)| {
                matches!(raw, Raw::Settled(_)) || !matches!(origin, Origin::Profile { .. })
            });
            settings.add_profile(&name, Origin::Variable(PROFILE_VARIABLE.into()));
            settings.state.entries.extend(kept);
        }
        settings.check_variables();
        settings
    }

    /// The value of a key as it was given, or its default.
    pub fn raw(&self, key: &str) -> Option<(Raw, Origin)> {
        let name = schema::variable(key);
        match (self.variables.get(&name), self.state.entries.get(key)) {
            (Some(text), _) => Some((Raw::One(text.clone()), Origin::Variable(name))),
            (_, Some(entry)) => Some(entry.clone()),
            _ => Some((Raw::One(schema::find(key)?.default?.into()), Origin::Default)),
        }
    }

    /// Reads any key. A path is made absolute, with its templates filled in for `process`.
    pub fn get(&self, key: &str, kind: Kind, process: &Process) -> Result<Option<Value>, Problem> {
        let key = &key.replace('-', "_");
        let Some((raw, origin)) = self.raw(key) else { return Ok(None) };
        match raw.read(key, kind).map_err(|message| Problem::new(&origin, message))? {
            Value::Text(template) if kind == Kind::Path && !matches!(raw, Raw::Settled(_)) => {
                let path = template::fill(&template, process, self.state.unix_seconds);
                let path = template::from_home(&path, self.home.as_deref());
                let start = if self.is_local(&origin) { &self.here } else { &self.state.directory };
                Ok(Some(Value::Text(start.join(path).into())))
            }
            value => Ok(Some(value)),
        }
    }

    /// The value of one of roctap's own keys. A path is as it was written.
    pub fn value(&self, key: &Key) -> Option<Value> {
        self.raw(key.name)?.0.read(key.name, key.kind).ok()
    }

    /// Where a key's value comes from.
    pub fn origin(&self, key: &Key) -> Origin {
        self.raw(key.name).map_or(Origin::Default, |(_, origin)| origin)
    }

    /// Whether a switch is on.
    pub fn is_on(&self, key: &Key) -> bool {
        self.value(key) == Some(Value::Switch(true))
    }

    /// The items of a list.
    pub fn texts(&self, key: &Key) -> Vec<String> {
        self.value(key).map(|value| value.texts()).unwrap_or_default()
    }

    /// The items of `plugins`, with any path made absolute.
    pub fn plugins(&self) -> Vec<OsString> {
        let Some(Value::List(items)) = self.value(&PLUGINS) else { return Vec::new() };
        let locate = |item: &OsString| match self.origin(&PLUGINS) {
            Origin::Variable(_) => {
                plugin::locate(item, Start::Here(&self.here), self.home.as_deref())
            }
            _ => item.clone(),
        };
        items.iter().map(locate).collect()
    }

    /// What `domains`, `include` and `exclude` leave.
    pub fn filter(&self) -> Result<Filter, String> {
        Filter::new(&self.texts(&DOMAINS), &self.texts(&INCLUDE), &self.texts(&EXCLUDE))
    }

    /// Whether the command resolved settings for this process.
    pub fn is_inherited(&self) -> bool {
        self.is_inherited
    }

    /// Whether a value was given to this process, and not to a command that started it. Then no
    /// command has checked it, and a path starts at this process's directory.
    pub fn is_local(&self, origin: &Origin) -> bool {
        let is_new = |name, value: &OsString| self.state.seen.get(name) != Some(&digest(value));
        match origin {
            Origin::Variable(name) => self.variables.get(name).is_some_and(|it| is_new(name, it)),
            Origin::Profile { .. } => self.has_own_profile,
            Origin::Option(_) | Origin::Default => !self.is_inherited,
        }
    }

    /// Whether a profile was read here, and not by the command that started this process.
    pub fn has_own_profile(&self) -> bool {
        self.has_own_profile
    }

    /// Whether this process was itself given a profile or a list of plugins. Those that the
    /// command resolved are in `ROCP_TOOL_LIBRARIES` already.
    pub fn asks_for_plugins(&self) -> bool {
        self.has_own_profile || self.variables.contains_key(&schema::variable(PLUGINS.name))
    }

    /// Notes that a plugin with this table is loaded.
    pub fn add_plugin_table(&mut self, table: &str) {
        self.plugin_tables.insert(table.replace('-', "_"));
    }

    /// Gives a key a value that wins over every layer, as an option of the command does.
    pub fn set(&mut self, key: &str, raw: Raw, origin: Origin) {
        let directory = self.here.clone();
        if let Some(key) = self.add(key, raw, origin, Start::Here(&directory)) {
            self.shadow(&schema::variable(&key));
        }
    }

    /// Fixes the output directory. Children are to get the same path in its variable.
    pub fn settle_output(&mut self, directory: &Path) {
        self.set(OUTPUT.name, Raw::Settled(directory.into()), self.origin(&OUTPUT));
        self.state.shadowed.insert(schema::variable(OUTPUT.name), directory.into());
    }

    /// Notes an entry that the command puts in a variable, so that a later command can drop it.
    pub fn note_added(&mut self, variable: &str, entry: &OsStr) {
        self.state.added.push((variable.into(), entry.into()));
    }

    /// The value of [`SNAPSHOT_VARIABLE`] that gives these settings to a child, whatever then
    /// becomes of the profile's files and wherever the child runs.
    pub fn snapshot(&self) -> Result<OsString, String> {
        let mut settled = self.clone();
        if let origin @ Origin::Variable(_) = self.origin(&PLUGINS) {
            settled.set(PLUGINS.name, Raw::Many(self.plugins()), origin);
        }
        let seen = settled.variables.iter().map(|(name, value)| (name.clone(), digest(value)));
        settled.state.seen = seen.collect();
        settled.state.encode()
    }

    /// The keys that a profile or the command line gave, roctap's own included.
    pub(crate) fn given(&self) -> impl Iterator<Item = (&str, &Origin)> {
        self.state.entries.iter().map(|(key, (_, origin))| (&**key, origin))
    }

    /// The tools in `dropped` will not be loaded.
    fn new(environment: Environment, dropped: &[OsString]) -> Self {
        let Environment { mut variables, directory: here, unix_seconds } = environment;
        let is_blank = |value: &OsString| value.as_encoded_bytes().trim_ascii().is_empty();
        variables.retain(|_, value| !is_blank(value));
        let home = variables.remove("HOME").map(PathBuf::from);
        let tools = variables.remove(TOOL_LIBRARIES).unwrap_or_default();
        let tools = list_entries(&tools).filter(|tool| !dropped.iter().any(|it| it == tool));
        let plugin_tables = inserted(tools.map(plugin::table_by_file_name));
        variables.retain(|name, _| name.starts_with(VARIABLE_PREFIX));
        let state = Snapshot { directory: here.clone(), unix_seconds, ..Snapshot::default() };
        Self { state, variables, plugin_tables, here, home, ..Self::default() }
    }

    fn take_snapshot(&mut self) -> Option<Snapshot> {
        let snapshot = Snapshot::decode(&self.variables.remove(SNAPSHOT_VARIABLE)?);
        if snapshot.is_none() {
            let message = "it is damaged; pass it on just as `roctap env` prints it".into();
            self.problems.push(Problem::new(&Origin::Variable(SNAPSHOT_VARIABLE.into()), message));
        }
        snapshot
    }

    /// Takes a variable out of force, here and in children that inherit it.
    fn shadow(&mut self, name: &str) -> Option<OsString> {
        let value = self.variables.remove(name)?;
        self.state.shadowed.insert(name.into(), value.clone());
        Some(value)
    }

    fn add_profile(&mut self, name: &OsStr, origin: Origin) {
        self.has_own_profile = true;
        let first = Reference { name, may_be_pipe: matches!(origin, Origin::Option(_)), origin };
        let here = self.here.clone();
        let chain = profile::chain(first, &here, self.home.as_deref(), &mut self.problems);
        for profile in chain.into_iter().rev() {
            let beside = profile.path.as_deref().and_then(Path::parent);
            let start = beside.map_or(Start::Here(&here), Start::Beside);
            let mut seen = BTreeSet::new();
            for document::Assignment { key, raw, line } in profile.assignments {
                let origin = Origin::Profile { file: profile.file.clone(), line };
                let key =
                    spelling::normalize(&key).and_then(|key| match seen.insert(key.clone()) {
                        true => Ok(key),
                        false => Err(format!("`{key}` is given twice; remove one")),
                    });
                match key.and_then(|key| Ok((key, raw?))) {
                    Ok((key, raw)) => _ = self.add(&key, raw, origin, start),
                    Err(message) => self.problems.push(Problem::new(&origin, message)),
                }
            }
        }
    }

    fn add_assignment(&mut self, assignment: &OsStr) {
        let origin = Origin::Option("--set".into());
        let mut parts = assignment.as_bytes().splitn(2, |&byte| byte == b'=');
        let (Some(key), Some(text)) = (parts.next(), parts.next()) else {
            let message =
                format!("{} has no value; write KEY=VALUE", quote(&assignment.to_string_lossy()));
            return self.problems.push(Problem::new(&origin, message));
        };
        // Quotes that the shell left are TOML's.
        let text = OsStr::from_bytes(text.trim_ascii());
        let quoted = text.to_str().filter(|text| text.starts_with(['"', '\'']));
        let raw = quoted.and_then(document::value).unwrap_or_else(|| Raw::One(text.into()));
        self.set(String::from_utf8_lossy(key).trim(), raw, origin);
    }

    /// Gives the key in its usual spelling, or `None` if the value is refused.
    fn add(&mut self, key: &str, raw: Raw, origin: Origin, start: Start) -> Option<String> {
        let checked = spelling::normalize(key).and_then(|key| {
            let raw = match spelling::own_key(&key)? {
                Some(own) => self.check(own, raw, start)?,
                None => raw,
            };
            Ok((key, raw))
        });
        match checked {
            Ok((key, raw)) => {
                self.state.entries.insert(key.clone(), (raw, origin));
                Some(key)
            }
            Err(message) => {
                self.problems.push(Problem::new(&origin, message));
                None
            }
        }
    }

    fn check(&mut self, key: &Key, mut raw: Raw, start: Start) -> Result<Raw, String> {
        let mut value = raw.read(key.name, key.kind)?;
        if let (true, Value::List(items)) = (key.name == PLUGINS.name, &mut value) {
            for item in items.iter_mut() {
                *item = plugin::locate(item, start, self.home.as_deref());
                self.plugin_tables.insert(plugin::table_by_file_name(item));
            }
            raw = Raw::Many(items.clone());
        }
        (key.check)(&value.texts()).map_err(|why| format!("in `{}`, {why}", key.name))?;
        Ok(raw)
    }

    fn check_variables(&mut self) {
        for key in KEYS {
            let name = schema::variable(key.name);
            let Some(text) = self.variables.get(&name).cloned() else { continue };
            if let Err(message) = self.check(key, Raw::One(text), Start::Here(&self.here.clone())) {
                self.shadow(&name);
                let problem = Problem::new(&Origin::Variable(name), message);
                self.problems.push(Problem { is_doubt: FORGIVING.contains(&key.name), ..problem });
            }
        }
    }
}
