//! Says what is wrong with the settings, briefly: a job may have thousands of processes.

use std::collections::BTreeSet;

use roctap_config::schema::{DOMAINS, EXCLUDE, INCLUDE};
use roctap_config::{Origin, Problem};
use roctap_plugin_api::operations;
use roctap_support::{link_map, say};

use crate::sync::Shared;

/// Says what is wrong in one line, unless that line has been said.
pub fn say_problems(problems: &[Problem]) {
    const MAX_LISTED: usize = 4;
    static SAID: Shared<BTreeSet<String>> = Shared::new(BTreeSet::new());
    let mut parts: Vec<_> = problems.iter().take(MAX_LISTED).map(Problem::to_string).collect();
    if problems.len() > MAX_LISTED {
        parts.push(format!("And {} more", problems.len() - MAX_LISTED));
    }
    let line = parts.join(". ");
    if !line.is_empty() && SAID.with(|said| said.insert(line.clone())) {
        say!("{line}");
    }
}

/// What may be a mistake, as far as this process's own profile and variables go.
#[cold]
#[inline(never)]
pub fn doubts(all: &roctap_config::Settings) -> Vec<Problem> {
    let mut doubts = Vec::new();
    let is_given_here = |key| {
        let origin = all.origin(key);
        origin != Origin::Default && all.is_local(&origin)
    };
    if [&DOMAINS, &INCLUDE, &EXCLUDE].into_iter().any(is_given_here) {
        doubts = all.check_filter(operations::filtered());
    }
    let mut all = all.clone();
    link_map::for_each(|object| {
        if let Some(name) = object.plugin_name() {
            all.add_plugin_table(&name.to_string_lossy());
        }
    });
    let names = all.check_names(false).into_iter();
    doubts.extend(names.filter(|problem| problem.is_doubt && all.is_local(&problem.origin)));
    doubts
}

/// One line, however much is wrong.
pub fn complain(all: &roctap_config::Settings) {
    // The command has checked them, and could read the plugins' real names.
    let is_checked = all.is_inherited() && !all.has_own_profile();
    let names = if is_checked { Vec::new() } else { all.check_names(false) };
    let mut problems = all.problems.iter().chain(names.iter().filter(|it| !it.is_doubt));
    let Some(first) = problems.next() else { return };
    match problems.count() {
        0 => say!("{first} (this is ignored)"),
        more => say!("{first} (this is ignored, with {more} more that `roctap config` lists)"),
    }
}
