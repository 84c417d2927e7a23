//! Finds the keys, tables, variables and templates that nothing has a use for.
//!
//! Only a plugin knows its keys, so a table or variable that is not roctap's is a mistake for
//! certain only if no loaded plugin has it and it is a slip away from one that exists.

use std::collections::{BTreeMap, BTreeSet};

use crate::problem::{Origin, Problem, quote};
use crate::profile::EXTENDS;
use crate::schema::{self, KEYS, Key, VARIABLE_PREFIX, table_of};
use crate::settings::inserted;
use crate::spelling::{distance, is_slip, last_part, nearest, unknown_key};
use crate::value::{Kind, Raw};
use crate::{PROFILE_VARIABLE, Settings, template};

impl Settings {
    /// Finds the tables, variables and templates that nothing seems to have a use for.
    ///
    /// With `knows_plugins`, the table of each plugin has been added by its real name.
    pub fn check_names(&self, knows_plugins: bool) -> Vec<Problem> {
        let mut strays = BTreeMap::new();
        for (key, origin) in self.given() {
            if let Some(table) = table_of(key).filter(|&table| !self.has_table(table)) {
                strays.entry(table).or_insert((key, origin));
            }
        }
        let tables = strays
            .iter()
            .map(|(table, (key, origin))| self.stray_table(table, key, origin, knows_plugins));
        let variables = self.variables.keys().filter_map(|name| self.stray_variable(name));
        tables
            .chain(self.keys_for_absent("tracer", "the function tracer", "functions"))
            .chain(self.keys_for_absent("sampler", "the sampler", "sampling"))
            .chain(variables)
            .chain(self.stray_templates())
            .collect()
    }

    /// The keys of a plugin's table that are not among `names`.
    pub fn check_table(&self, table: &str, names: &[&str]) -> Vec<Problem> {
        let table = table.replace('-', "_");
        let valid: Vec<_> =
            names.iter().map(|name| format!("{table}.{}", name.replace('-', "_"))).collect();
        let unknown = |(key, origin): (String, Origin)| {
            let is_variable = matches!(origin, Origin::Variable(_));
            let is_same = |known: &String| {
                *known == key || is_variable && schema::variable(known) == schema::variable(&key)
            };
            let cure = match nearest(&key, valid.iter().map(|key| &**key)) {
                _ if valid.iter().any(is_same) => return None,
                _ if misplaced(&key, &origin).is_some() => "it goes above the first table".into(),
                Some(meant) => format!("the nearest valid key is `{meant}`"),
                None => "that plugin has no settings".into(),
            };
            Some(Problem::new(&origin, format!("there is no key `{key}`; {cure}")))
        };
        self.keys_of(&table).filter_map(unknown).collect()
    }

    /// The keys of roctap's that a profile has in a plugin's table. `may_read` is given a table and
    /// a name, and says whether that plugin may have such a key of its own.
    pub fn check_placement(&self, may_read: impl Fn(&str, &str) -> bool) -> Vec<Problem> {
        let doubt = |(key, origin)| {
            let (table, name) = (table_of(key)?, misplaced(key, origin)?);
            let message = format!(
                "`{name}` is in the table `{table}`, where roctap ignores it; it goes above the \
                 first table"
            );
            (self.plugin_tables.contains(table) && !may_read(table, name))
                .then(|| Problem::doubt(origin, message))
        };
        self.given().filter_map(doubt).collect()
    }

    /// Every key that has a value and is not roctap's own, as far as they can be told. A variable
    /// does not show where its table's name ends, so it counts only if that table is known.
    pub fn plugin_keys(&self) -> BTreeSet<String> {
        let keys = self.known_tables().flat_map(|table| self.keys_of(table)).map(|(key, _)| key);
        keys.filter(|key| schema::find(key).is_none()).collect()
    }

    fn known_tables(&self) -> impl Iterator<Item = &str> {
        let given = self.given().filter_map(|(key, _)| table_of(key));
        let listed = self.plugin_tables.iter().map(|table| &**table);
        inserted::<_, BTreeSet<_>>(given.chain(listed)).into_iter()
    }

    fn has_table(&self, table: &str) -> bool {
        schema::tables().any(|own| own == table) || self.plugin_tables.contains(table)
    }

    fn keys_of<'a>(&'a self, table: &'a str) -> impl Iterator<Item = (String, Origin)> {
        let given = self.given().filter(move |(key, _)| table_of(key) == Some(table));
        let prefix = schema::variable(table) + "_";
        let variables = self.variables.keys().filter_map(move |name| {
            let key = format!("{table}.{}", name.strip_prefix(&prefix)?.to_ascii_lowercase());
            // `ROCTAP_SLOW_KERNELS_LIMIT` is not for `slow` if there is also a `slow_kernels`.
            let is_longer = |other: &str| other.len() > table.len() && is_variable_of(name, other);
            let is_anothers = is_own_variable(name) || self.known_tables().any(is_longer);
            (!is_anothers).then(|| (key, Origin::Variable(name.clone())))
        });
        given.map(|(key, origin)| (key.to_owned(), origin.clone())).chain(variables)
    }

    fn stray_table(&self, table: &str, key: &str, origin: &Origin, knows_plugins: bool) -> Problem {
        let cause = format!("neither roctap nor a listed plugin has the table `{table}`");
        let own = schema::tables().chain(KEYS.iter().map(|key| key.name));
        let plugins = self.plugin_tables.iter().map(|name| &**name);
        if own.into_iter().any(|own| is_slip(table, own)) {
            Problem::new(origin, unknown_key(key))
        } else if let Some(meant) = nearest(table, plugins.filter(|name| is_slip(table, name))) {
            let problem = Problem::new(origin, format!("{cause}; the nearest is `{meant}`"));
            Problem { is_doubt: !knows_plugins, ..problem }
        } else {
            // A profile may be shared by runs that load different plugins, but an option is not.
            let own = KEYS.iter().find(|own| last_part(own.name) == last_part(key));
            let hint = own.map(|own| format!(", or write `{}`", own.name)).unwrap_or_default();
            let message = format!("{cause}; name its plugin in `plugins` or with --tool{hint}");
            let is_doubt = !(knows_plugins && matches!(origin, Origin::Option(_)));
            Problem { is_doubt, ..Problem::new(origin, message) }
        }
    }

    /// One doubt stands for all the keys of a bundled plugin that is not loaded.
    fn keys_for_absent(&self, plugin: &str, title: &str, profile: &str) -> Option<Problem> {
        let is_named =
            self.texts(&schema::PLUGINS).iter().any(|it| it.eq_ignore_ascii_case(plugin));
        if is_named || self.plugin_tables.contains(plugin) {
            return None;
        }
        let mut keys = KEYS.iter().filter(|key| table_of(key.name) == Some(plugin));
        // A shipped profile's keys are no mistake in a run that leaves one of its plugins out.
        let key = keys.find(|key| !self.origin(key).is_shipped())?;
        let message = format!(
            "`{}` has no effect, as {title} is not loaded; use the profile `{profile}`, or add \
             `{plugin}` to `plugins`",
            key.name
        );
        Some(Problem::doubt(&self.origin(key), message))
    }

    /// Environment modules set names such as `ROCTAP_ROOT`, which must pass in silence.
    fn stray_variable(&self, name: &str) -> Option<Problem> {
        let is_own_table = |table: &str| schema::tables().any(|own| own == table);
        let is_plugins = |table: &String| !is_own_table(table) && is_variable_of(name, table);
        if is_own_variable(name) || self.plugin_tables.iter().any(is_plugins) {
            return None;
        }
        let typed = &name[VARIABLE_PREFIX.len()..];
        let as_key = |key: &Key| key.name.replace('.', "_");
        let (meant, is_doubt) = if is_slip(typed, "profile") || is_slip(typed, "config") {
            (PROFILE_VARIABLE.into(), false)
        } else {
            let is_near = |key: &&Key| {
                is_slip(typed, &as_key(key))
                    || is_slip(typed, last_part(key.name))
                    || table_of(key.name).is_some_and(|table| is_variable_of(name, table))
            };
            let remoteness = |key: &&Key| {
                let is_cut_short = schema::variable(key.name).starts_with(name);
                (!(is_cut_short || is_slip(typed, &as_key(key))), distance(typed, &as_key(key)))
            };
            let near = KEYS.iter().filter(is_near).min_by_key(remoteness);
            let longer = || KEYS.iter().find(|key| is_variable_of(name, key.name));
            (schema::variable(near.or_else(longer)?.name), near.is_none())
        };
        let message = format!("there is no such variable; the nearest valid one is {meant}");
        Some(Problem { is_doubt, ..Problem::new(&Origin::Variable(name.into()), message) })
    }

    fn stray_templates(&self) -> Vec<Problem> {
        let mut doubts = Vec::new();
        for key in KEYS.iter().filter(|key| key.kind == Kind::Path) {
            let Some((Raw::One(path), origin)) = self.raw(key.name) else { continue };
            let path = path.to_string_lossy();
            let mut doubt = |text: &str, cure: &str| {
                let message = format!("{} stays as it is; {cure}", quote(text));
                doubts.push(Problem::doubt(&origin, message));
            };
            if let Some(variable) = template::variable_in(&path) {
                doubt(
                    variable,
                    "roctap expands no variable, so give the path to -o in double quotes",
                );
                continue;
            }
            for word in template::names_in(&path).filter(|word| !template::NAMES.contains(word)) {
                let is_near = |name: &&str| is_slip(word, name) || word.starts_with(name);
                let cure = match template::NAMES.into_iter().find(is_near) {
                    Some(meant) => format!("the template is `{{{meant}}}`"),
                    None => format!("the templates are {{{}}}", template::NAMES.join("}, {")),
                };
                doubt(&format!("{{{word}}}"), &cure);
            }
        }
        doubts
    }
}

/// The name of roctap's key, if `key` is what that becomes below a table's heading.
fn misplaced<'a>(key: &'a str, origin: &Origin) -> Option<&'a str> {
    let (_, name) = key.split_once('.').filter(|_| matches!(origin, Origin::Profile { .. }))?;
    let is_top_level = name == EXTENDS || schema::find(name).is_some();
    (is_top_level && schema::find(key).is_none()).then_some(name)
}

fn is_own_variable(name: &str) -> bool {
    KEYS.iter().any(|key| schema::variable(key.name) == name)
}

fn is_variable_of(name: &str, table: &str) -> bool {
    name.strip_prefix(&schema::variable(table)).is_some_and(|rest| rest.starts_with('_'))
}
