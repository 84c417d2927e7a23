//! Holds the manifests to the table of folders in the architecture page, and that to the one-way flow.
//!
//! A row names exactly the folders that its crates depend on, and only folders above it. What only
//! a crate's tests use does not count.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::workspace::{metadata, root};

const PAGE: &str = "docs/architecture.md";

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    manifest_path: PathBuf,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    /// Only a crate of ours has one.
    path: Option<PathBuf>,
    kind: Option<String>,
}

struct Row<'a> {
    folder: &'a str,
    depends_on: BTreeSet<&'a str>,
}

/// Fails with each disagreement.
pub fn check() -> Result<()> {
    let Metadata { packages } = metadata()?;
    let faults = faults(&fs::read_to_string(root().join(PAGE))?, &packages);
    ensure!(faults.is_empty(), "in {PAGE}:\n{}", faults.join("\n"));
    Ok(())
}

fn row(line: &str) -> Option<Row<'_>> {
    let (folder, rest) = line.strip_prefix("| `")?.split_once("/` |")?;
    let (_, names) = rest.strip_suffix('|')?.rsplit_once('|')?;
    let depends_on = names.split([',', ' ']).filter(|name| !name.is_empty()).collect();
    Some(Row { folder, depends_on })
}

fn faults(page: &str, packages: &[Package]) -> Vec<String> {
    let rows = Vec::from_iter(page.lines().filter_map(row));
    let row_of = |path: &Path| rows.iter().position(|it| path.starts_with(root().join(it.folder)));
    let (mut faults, mut edges) = (Vec::new(), vec![BTreeSet::new(); rows.len()]);
    for Package { manifest_path, dependencies } in packages {
        let Some(user) = row_of(manifest_path) else {
            let manifest = manifest_path.strip_prefix(root()).unwrap_or(manifest_path);
            faults.push(format!("{} has no row; add one", manifest.display()));
            continue;
        };
        let built = dependencies.iter().filter(|it| it.kind.as_deref() != Some("dev"));
        edges[user].extend(built.filter_map(|it| row_of(it.path.as_deref()?)));
    }
    for (position, (Row { folder, depends_on }, used)) in rows.iter().zip(edges).enumerate() {
        for later in used.range(position + 1..).map(|&at| rows[at].folder) {
            faults.push(format!("{folder} depends on {later}, which is below it; turn that round"));
        }
        let names = Vec::from_iter(used.iter().map(|&at| rows[at].folder));
        if *depends_on != BTreeSet::from_iter(names.iter().copied()) {
            faults.push(format!("{folder} depends on [{}]; say so in its row", names.join(", ")));
        }
    }
    faults
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `support` has the edges given, and `host` depends on it.
    fn faults_of(rows: &[(&str, &str)], edges: &[(&str, Option<&str>)]) -> Vec<String> {
        let package = |folder: &str, edges: &[(&str, Option<&str>)]| {
            let edge = |&(to, kind): &(&str, Option<&str>)| Dependency {
                path: Some(root().join(to)),
                kind: kind.map(String::from),
            };
            let manifest_path = root().join(folder).join("Cargo.toml");
            Package { manifest_path, dependencies: edges.iter().map(edge).collect() }
        };
        let lines = rows.iter().map(|(folder, names)| format!("| `{folder}/` | A job | {names} |"));
        let packages = [package("support", edges), package("host", &[("support", None)])];
        faults(&Vec::from_iter(lines).join("\n"), &packages)
    }

    #[test]
    fn a_row_must_name_exactly_what_its_manifest_does() {
        assert!(faults_of(&[("support", ""), ("host", "support")], &[]).is_empty());
        for names in ["", "support, config"] {
            assert_eq!(
                faults_of(&[("support", ""), ("host", names)], &[]),
                ["host depends on [support]; say so in its row"]
            );
        }
        assert_eq!(faults_of(&[("support", "")], &[]), ["host/Cargo.toml has no row; add one"]);
    }

    #[test]
    fn only_tests_may_depend_on_a_later_row() {
        for kind in [None, Some("build")] {
            assert_eq!(
                faults_of(&[("support", "host"), ("host", "support")], &[("host", kind)]),
                ["support depends on host, which is below it; turn that round"]
            );
        }
        let rows = [("support", ""), ("host", "support")];
        assert!(faults_of(&rows, &[("host", Some("dev"))]).is_empty());
    }
}
