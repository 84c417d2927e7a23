//! `cargo xtask lint`: the static checks, for every language in the repository.
//!
//! Files are found by their extension, or by `#!` if they have none, so a new one is covered
//! without being listed. Every check runs, whether or not an earlier one failed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::workspace::{cargo, root};
use crate::{audit, flow, process, setup};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Language {
    C,
    Cpp,
    Css,
    Fortran,
    Go,
    Hip,
    Java,
    JavaScript,
    Python,
    Shell,
}

const CPPCHECK: &[&str] = &[
    "--quiet",
    "--error-exitcode=1",
    "--enable=warning,performance,portability",
    "--inline-suppr",
    "--library=posix",
    "--library=gnu",
    "-Itests/programs",
    // A header's own conditions are tried when it is checked, and not again for each user of it.
    "--config-exclude=plugin-api/include",
    // Its preprocessor knows no `push_macro`, and loses its way in deeply nested variadic macros.
    "--suppress=preprocessorErrorDirective:*/plugin-api/tests/tool.c",
    "--suppress=syntaxError:*/tests/programs/all_operations.c",
];

/// HIP goes to clang's analyzer, as cppcheck cannot parse a kernel launch.
const CLANG_ANALYZER: &[&str] = &[
    "--analyze",
    "--analyzer-output",
    "text",
    "-Xclang",
    "-analyzer-werror",
    "--offload-host-only",
    "-nogpuinc",
    "-nogpulib",
];

const GFORTRAN: &[&str] =
    &["-fsyntax-only", "-std=f2018", "-pedantic", "-Wall", "-Wextra", "-Werror"];

const JAVAC: &[&str] = &["-J-XX:TieredStopAtLevel=1", "-Xlint:all", "-Werror"];

const BIOME: &[&str] = &["ci", "--error-on-warnings", "--indent-style=space"];

/// The types are in JSDoc comments, so that the scripts ship as they are.
const TSC: &[&str] =
    &["--noEmit", "--allowJs", "--checkJs", "--strict", "--skipLibCheck", "--target", "es2022"];

const PUBLIC_HEADERS: &str = "-Iplugin-api/include";
const INCLUDES: &[&str] = &[PUBLIC_HEADERS, "-Itests/programs"];

/// A language, a program from [`setup::linters`], and the arguments that precede the files.
const LINTERS: &[(Language, &str, &[&[&str]])] = &[
    (Language::C, "cppcheck", &[CPPCHECK, &["--language=c"]]),
    (Language::Cpp, "cppcheck", &[CPPCHECK, &["--language=c++"]]),
    (Language::JavaScript, "biome", &[BIOME]),
    (Language::Css, "biome", &[BIOME]),
    (Language::Python, "ruff", &[&["format", "--check", "--no-cache"]]),
    (Language::Python, "ruff", &[&["check", "--no-cache"]]),
    (Language::Python, "mypy", &[&["--strict", "--cache-dir=target/mypy"]]),
    (Language::Shell, "shellcheck", &[]),
];

/// Runs all static checks.
pub fn run() -> Result<()> {
    let mut outcomes = vec![
        process::run_echoed(cargo().args(["fmt", "--all", "--check"])),
        process::run_echoed(
            cargo().args(["clippy", "--workspace", "--all-targets"]).args(["--", "-D", "warnings"]),
        ),
        audit::policy(),
        flow::check(),
    ];
    let mut files = Vec::new();
    find_sources(root(), &mut files)?;
    files.sort_by(|a, b| a.1.cmp(&b.1));
    let written_in = |language| files.iter().filter(move |f| f.0 == language).map(|f| &f.1);
    for with_amd in [false, true] {
        outcomes.push(check_hip(written_in(Language::Hip), with_amd));
    }
    for with_mpi in [false, true] {
        outcomes.push(check_fortran(written_in(Language::Fortran), with_mpi));
    }
    outcomes.push(check_java(written_in(Language::Java)));
    outcomes.push(check_go(written_in(Language::Go)));
    let mut tsc = Command::new(setup::node()?);
    let shipped =
        written_in(Language::JavaScript).filter(|it| !it.starts_with(root().join("tests")));
    outcomes.push(process::run_echoed(tsc.arg(setup::typescript()?).args(TSC).args(shipped)));
    for &(language, program, args) in LINTERS {
        let path = setup::linters()?.join(program);
        let linter_of = |files: &[&PathBuf]| {
            let mut linter = Command::new(&path);
            linter.current_dir(root()).args(args.concat()).args(files);
            linter
        };
        let sources = Vec::from_iter(written_in(language));
        if program == "cppcheck" {
            // Given several files it takes them for one program, and mixes up their functions.
            process::progress(&format!("\n$ cppcheck on each of {} files", sources.len()));
            outcomes.extend(sources.chunks(1).map(|one| {
                // Parsing the public headers again for each test program would take a minute.
                let is_test = one[0].starts_with(root().join("tests"));
                let mut linter = linter_of(one);
                // Its 1,600 generated lines would be checked again for each condition in the headers.
                linter.args(one[0].ends_with("tests/layout.c").then_some("--max-configs=1"));
                process::run(linter.args((!is_test).then_some(PUBLIC_HEADERS)))
            }));
            continue;
        }
        let mut linter = linter_of(&sources);
        if program == "mypy" {
            linter.env("PYTHONPATH", setup::rattler()?);
        }
        outcomes.push(process::run_echoed(&mut linter));
    }
    let failures: Vec<_> =
        outcomes.into_iter().filter_map(Result::err).map(|e| format!("{e:#}")).collect();
    ensure!(failures.is_empty(), "static checks failed:\n{}", failures.join("\n"));
    Ok(())
}

/// Takes the files that include AMD's headers, or the rest. Our own headers use those where they
/// can find them, and they clash with `hip_min.h`.
fn check_hip<'a>(files: impl Iterator<Item = &'a PathBuf>, with_amd: bool) -> Result<()> {
    let mut clang = Command::new(setup::rocm_prefix()?.join("bin/clang-19"));
    if with_amd {
        clang.args(["-D__HIP_PLATFORM_AMD__", "-isystem"]).arg(setup::hip_headers()?);
        clang.arg("-idirafter").arg(setup::rocm_prefix()?.join("include"));
    }
    clang.arg("-isystem").arg(setup::mpich()?.join("include"));
    let files = files.filter(|it| has_any(it, &["#include <hip/", "#include <hsa/"]) == with_amd);
    process::run_echoed(clang.current_dir(root()).args(CLANG_ANALYZER).args(INCLUDES).args(files))
}

/// Takes the files that use MPI, or the rest.
fn check_fortran<'a>(files: impl Iterator<Item = &'a PathBuf>, with_mpi: bool) -> Result<()> {
    let (mut gfortran, modules) = (Command::new(setup::gfortran()?), tempfile::tempdir()?);
    gfortran.current_dir(root()).args(GFORTRAN).arg("-J").arg(modules.path());
    if with_mpi {
        // `mpif.h` has common blocks, and constants that nobody uses.
        gfortran.args(["-std=f2008", "-Wno-unused-parameter", "-I"]);
        gfortran.arg(setup::openmpi()?.join("include"));
    }
    process::run_echoed(gfortran.args(files.filter(|it| has_any(it, &["use mpi"]) == with_mpi)))
}

fn has_any(file: &Path, texts: &[&str]) -> bool {
    fs::read_to_string(file).is_ok_and(|source| texts.iter().any(|text| source.contains(text)))
}

fn check_java<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let (mut javac, classes) = (Command::new(setup::javac()?), tempfile::tempdir()?);
    javac.current_dir(root()).args(JAVAC).arg("-d").arg(classes.path());
    process::run_echoed(javac.args(files))
}

/// Go's compiler refuses most of what a linter would find, and `go vet` takes longer than the tests.
fn check_go<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let mut gofmt = Command::new(setup::go()?.with_file_name("gofmt"));
    let changes = process::capture(gofmt.args(["-s", "-d"]).args(files))?;
    ensure!(changes.is_empty(), "`gofmt -s` would change:\n{changes}");
    Ok(())
}

/// Walks the tree, rather than asking git, so that a source archive can be checked too.
fn find_sources(dir: &Path, found: &mut Vec<(Language, PathBuf)>) -> Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type()?);
        if kind.is_file() {
            found.extend(language(&path).map(|language| (language, path)));
        } else if kind.is_dir() && !is_foreign(&path) {
            find_sources(&path, found)?;
        }
    }
    Ok(())
}

/// Whether a directory holds build output, a virtual environment or history.
pub(crate) fn is_foreign(dir: &Path) -> bool {
    [".git", "target", "node_modules"].iter().any(|name| dir.ends_with(name))
        || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|marker| dir.join(marker).exists())
}

fn language(file: &Path) -> Option<Language> {
    let Some(extension) = file.extension() else {
        return script_language(fs::read_to_string(file).ok()?.lines().next()?);
    };
    match extension.to_str()? {
        "c" => Some(Language::C),
        // Every header is meant to be valid C++, and some are not C.
        "cpp" | "h" | "hpp" => Some(Language::Cpp),
        "css" => Some(Language::Css),
        "f90" => Some(Language::Fortran),
        "go" => Some(Language::Go),
        "hip" => Some(Language::Hip),
        "java" => Some(Language::Java),
        "js" | "cjs" | "mjs" => Some(Language::JavaScript),
        "py" => Some(Language::Python),
        "sh" => Some(Language::Shell),
        _ => None,
    }
}

fn script_language(first_line: &str) -> Option<Language> {
    first_line.strip_prefix("#!")?.split(['/', ' ']).find_map(|word| match word {
        "sh" | "bash" => Some(Language::Shell),
        "python3" => Some(Language::Python),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_are_found_by_extension_or_interpreter() {
        let temp = tempfile::tempdir().unwrap();
        for (name, text) in [
            (".ci/run", "#!/usr/bin/env bash\n"),
            ("LICENSE", "sh\n"),
            ("a/b/kernel.hip", ""),
            ("target/generated.c", ""),
        ] {
            let file = temp.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        let mut found = Vec::new();
        find_sources(temp.path(), &mut found).unwrap();
        found.sort_by(|a, b| a.1.cmp(&b.1));
        let at = |name| temp.path().join(name);
        assert_eq!(
            found,
            [(Language::Shell, at(".ci/run")), (Language::Hip, at("a/b/kernel.hip"))]
        );
    }
}
