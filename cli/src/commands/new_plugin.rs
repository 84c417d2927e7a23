//! `roctap new-plugin`.
//!
//! A project carries its own copy of the crate or the headers, so it builds offline and needs
//! nothing of this installation. The templates are a working plugin named `my-plugin`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use roctap_config::plugin::bundled_file;
use roctap_config::schema::{KEYS, table_of};
use roctap_embedded::{API_CRATE, API_HEADERS, API_LICENCES, C_TEMPLATE, RUST_TEMPLATE};

use crate::terminal::{say, shell_word};

const MAX_NAME_BYTES: usize = 64;

/// Rust's keywords, and the names that Cargo, the standard library or the project itself need.
const TAKEN_IN_RUST: &str = "abstract as async await become box break const continue crate do dyn \
    else enum extern false final fn for gen if impl in let loop macro match mod move mut override \
    priv pub ref return self static struct super trait true try type typeof unsafe unsized use \
    virtual where while yield alloc core proc_macro std test roctap_plugin_api";

/// Start a plugin project
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  roctap new-plugin big-allocations
  roctap new-plugin tools/alarm --lang c")]
pub struct Args {
    /// The directory to create; its last part names the plugin
    #[arg(value_name = "NAME")]
    directory: PathBuf,
    /// The language to write it in
    #[arg(long, value_enum, default_value = "rust", ignore_case = true)]
    lang: Language,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Language {
    Rust,
    C,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let Self { directory, lang } = self;
        let name = directory.file_name().unwrap_or(directory.as_os_str()).to_string_lossy();
        check_name(&name, lang)?;
        create(&directory, &files(&name, lang))?;
        // A leading `-` or a CDPATH would mislead `cd`.
        let word = shell_word(Path::new(".").join(&directory).as_os_str());
        let test = if lang == Language::Rust { "cargo test" } else { "make test" };
        say(format_args!("created the plugin {name}; its README.md says how to load it"));
        say(format_args!("next: cd {word} && {test}"));
        Ok(())
    }
}

fn check_name(name: &str, language: Language) -> Result<()> {
    let is_allowed = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_');
    ensure!(
        name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(is_allowed)
            && name.len() <= MAX_NAME_BYTES,
        "`{name}` cannot name a plugin; start with a lower-case letter, and use up to \
         {MAX_NAME_BYTES} of a-z, 0-9, - and _, as in slow-kernels"
    );
    let table = name.replace('-', "_");
    ensure!(
        KEYS.iter().all(|key| table_of(key.name).unwrap_or(key.name) != table)
            && bundled_file(name.as_ref()).is_none(),
        "`{name}` is taken by roctap's own settings; choose another name, such as my-{name}"
    );
    ensure!(
        language != Language::Rust || TAKEN_IN_RUST.split(' ').all(|taken| taken != table),
        "`{name}` is reserved in a Rust project; choose another name, such as {name}-plugin"
    );
    Ok(())
}

/// Each file's path in the project, and its text.
fn files(name: &str, language: Language) -> Vec<(PathBuf, String)> {
    let (templates, vendor, vendored) = match language {
        Language::Rust => (RUST_TEMPLATE, "vendor/roctap-plugin-api", API_CRATE),
        Language::C => (C_TEMPLATE, "vendor", API_HEADERS),
    };
    let own = templates.iter().map(|(path, text)| {
        // Templates avoid the names that would mean something to Cargo and git where they are kept.
        let path = path.trim_end_matches(".in").replace("gitignore", ".gitignore");
        (Path::new(&path).iter().skip(1).collect(), fill(text, name))
    });
    let copies = vendored.iter().chain(API_LICENCES);
    own.chain(copies.map(|&(path, text)| (Path::new(vendor).join(path), text.into()))).collect()
}

fn fill(template: &str, name: &str) -> String {
    let template = template
        .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
        .replace("@RUST_VERSION@", env!("CARGO_PKG_RUST_VERSION"));
    // In one pass, since the name may itself hold a placeholder.
    let table = name.replace('-', "_");
    let pieces = template.split("my-plugin").map(|piece| piece.replace("my_plugin", &table));
    pieces.collect::<Vec<_>>().join(name)
}

/// Writes the whole project into a new directory, or nothing.
fn create(directory: &Path, files: &[(PathBuf, String)]) -> Result<()> {
    let (shown, make_parent) =
        (directory.display(), |path: &Path| fs::create_dir_all(path.parent().unwrap_or(path)));
    let cannot = || format!("cannot create {shown}");
    roctap_support::private::check_path(directory).with_context(cannot)?;
    make_parent(directory).with_context(cannot)?;
    match fs::create_dir(directory) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{shown} already exists; choose another name, or move it away")
        }
        created => created.with_context(cannot)?,
    }
    let write = |(path, text): &(PathBuf, String)| -> io::Result<()> {
        let path = directory.join(path);
        make_parent(&path).and_then(|()| fs::write(&path, text))
    };
    let written = files.iter().try_for_each(write);
    written.inspect_err(|_| _ = fs::remove_dir_all(directory)).with_context(cannot)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_holds_a_placeholder_is_left_whole() {
        assert_eq!(fill("my-plugin my_plugin", "my_plugin-2"), "my_plugin-2 my_plugin_2");
        assert_eq!(fill("my-plugin my_plugin", "my-plugin-2"), "my-plugin-2 my_plugin_2");
    }

    #[test]
    fn a_failure_half_way_leaves_nothing() {
        let place = tempfile::tempdir().unwrap();
        let files = ["file", "file/below"].map(|path| (path.into(), String::new()));
        create(&place.path().join("project"), &files).unwrap_err();
        assert_eq!(place.path().read_dir().unwrap().count(), 0);
    }
}
