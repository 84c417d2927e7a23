//! Runs each page's commands as its reader would: in one shell, outside the checkout.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::{env, fs};

use roctap_tests::{Mpi, Place, release, run};
use serde_json::Value;
use xtask::{demo, setup};

use super::page::{Block, Page, files};
use super::shown;

/// The page that gives a reader with no GPU a virtual one, which the others take for granted.
const START: &str = "docs/getting-started.md";
/// The page whose `./app` is an MPI program.
const JOBS: &str = "docs/jobs.md";

macro_rules! pages {
    ($($test:ident $name:expr,)*) => {
        const PAGES: &[&str] = &[$($name),*];
        $(#[test]
        fn $test() {
            follow(&Page::read($name));
        })*
    };
}

pages! {
    readme "README.md",
    critical_path "docs/critical-path.md",
    formats "docs/formats.md",
    functions "docs/functions.md",
    getting_started START,
    jobs JOBS,
    migrating "docs/migrating.md",
    plugins "docs/plugins.md",
    sampling "docs/sampling.md",
    settings "docs/settings.md",
    tracing "docs/tracing.md",
}

#[test]
fn every_page_with_commands_has_a_test() {
    let mut pages = Page::all();
    pages.retain(|page| page.is_manual() && page.blocks.iter().any(is_run));
    assert_eq!(Vec::from_iter(pages.iter().map(|page| &page.name)), PAGES);
}

#[test]
fn few_blocks_are_not_run() {
    let mut left_out = Vec::new();
    for page in Page::all().iter().filter(|page| page.is_manual()) {
        for block in &page.blocks {
            let is_disguised = ["bash", "shell", "console", ""].contains(&&*block.language)
                || block.text.starts_with("$ ");
            assert!(!is_disguised, "{}: mark this as `sh`:\n{}", page.name, block.text);
            let reasons = block.marks("not run").into_iter();
            left_out.extend(reasons.map(|reason| format!("{}: {reason}", page.name)));
        }
    }
    let expected = [
        "README.md: installs, which has its own test",
        "README.md: works in the checkout, and is what runs this test",
        "docs/getting-started.md: works in the checkout, and the test builds the same program",
        "docs/install.md: installs, which has its own test",
        "docs/install.md: installs, which has its own test",
        "docs/jobs.md: needs Slurm and PyTorch",
        "docs/jobs.md: needs Slurm",
    ];
    assert_eq!(left_out, expected);
}

#[test]
#[should_panic = "no-such-recording"]
fn a_command_that_fails_in_the_middle_of_a_block_is_noticed() {
    follow(&Page::parse("wrong", "```sh\nroctap report no-such-recording | cat\ntrue\n```"));
}

#[test]
#[should_panic = "is empty"]
fn an_empty_recording_is_noticed() {
    follow(&Page::parse("idle", "```sh\nroctap record -o run -- true\n```"));
}

fn is_run(block: &Block) -> bool {
    block.language == "sh" && block.marks("not run").is_empty()
}

fn follow(page: &Page) {
    let (place, aside) = (Place::new(), Place::new());
    let app = match &*page.name {
        JOBS => Mpi::OpenMpi.link(demo::app(), false).flags(["-DWITH_MPI"]),
        _ => demo::app(),
    };
    fs::copy(app.compile().unwrap(), place.path("app")).unwrap();

    let mut shell = place.command("bash", &["-euo", "pipefail", "-c", &script(page)]);
    shell.arg(aside.root()).env("PATH", env::join_paths(path(&aside)).unwrap());
    shell.env("TMPDIR", aside.root()).env_remove("CARGO_TARGET_DIR").env_remove("COLUMNS");
    let finished = run(&mut shell);
    let output = |index: usize| fs::read_to_string(aside.path(&index.to_string())).ok();
    let last = (0..page.blocks.len()).rev().find_map(output).unwrap_or_default();
    assert!(finished.status.success(), "{}: {}{last}", page.name, finished.stderr);

    for (index, block) in page.blocks.iter().enumerate() {
        if block.language == "text" && block.follows_block {
            let real = output(index - 1).expect("output is shown of a block that is not run");
            if let Some(line) = shown::missing(&block.text, &real, &block.marks("varies")) {
                panic!("{} shows\n{line}\nbut the output is\n{real}", page.name);
            }
        }
    }
    assert_recorded(page, &place);
}

/// Each block's output goes to the file with its index, in the directory `$0`.
fn script(page: &Page) -> String {
    let mut start = Page::read(START).blocks.into_iter().map(|block| block.text);
    let mut script = start.find(|text| text.contains("VKFD_ROOT=")).unwrap();
    for (index, block) in page.blocks.iter().enumerate() {
        let text = &block.text;
        if let [file] = block.marks("file")[..] {
            writeln!(script, "cat > {file} <<'END OF FILE'\n{text}END OF FILE").unwrap();
        } else if is_run(block) {
            assert!(!text.contains(" && "), "{}: && would hide a failure in\n{text}", page.name);
            writeln!(script, "{{\n{text}}} > \"$0/{index}\" 2>&1").unwrap();
        }
    }
    script
}

/// roctap, the tools that the pages use, and an `mpirun` that stays on this machine.
fn path(aside: &Place) -> Vec<PathBuf> {
    let launcher = Mpi::OpenMpi.launcher(1);
    let words = launcher.iter().take_while(|word| *word != "-np").map(|word| format!("'{word}' "));
    let wrapper = format!("#!/bin/sh\nexec {}\"$@\"\n", String::from_iter(words));
    fs::write(aside.path("mpirun"), wrapper).unwrap();
    fs::set_permissions(aside.path("mpirun"), PermissionsExt::from_mode(0o755)).unwrap();

    let mut path = vec![aside.root(), release()];
    path.extend(env::split_paths(&env::var_os("PATH").unwrap()));
    let tools = [setup::duckdb(), setup::make(), setup::pkg_config()];
    path.extend(tools.map(|tool| tool.unwrap().with_file_name("")));
    path
}

/// Each `roctap record` of the page has left a recording, and every recording has events.
fn assert_recorded(page: &Page, place: &Place) {
    let images = files(&place.root(), "roctap");
    let recordings = BTreeSet::from_iter(images.iter().map(|file| file.parent().unwrap()));
    let blocks = page.blocks.iter().filter(|block| is_run(block));
    let expected: usize = blocks.map(|block| block.text.matches("roctap record ").count()).sum();
    assert!(recordings.len() >= expected, "{} left only {recordings:?}", page.name);
    for recording in recordings {
        let json = run(place.roctap(&["report", "--json"]).arg(recording)).success().stdout;
        let report: Value = serde_json::from_str(&json).unwrap();
        let has_events = report["processes"].as_array().unwrap().iter().any(|process| {
            let counts = ["calls", "function_calls", "kernels", "samples"];
            counts.iter().any(|count| process[count].as_u64().unwrap() > 0)
        });
        assert!(has_events, "{}: {} is empty", page.name, recording.display());
    }
}
