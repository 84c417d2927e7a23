//! What earlier releases made, or were given, still works. `tests/frozen/README.md` has the rules.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use roctap_recording::read::process_files;
use roctap_tests::{Finished, Mpi, Place, release, run};
use serde_json::{Map, Value};

use crate::readers::{FORMATS, texts};
use crate::roctap;

/// Sentences for people, which may be worded anew.
const PROSE: [&str; 3] = ["notes", "text", "verdict"];

fn frozen(name: &str) -> PathBuf {
    xtask::root().join("tests/frozen").join(name)
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// Where `new` has lost or changed something of `old`. It may have more fields.
fn changes(old: &Value, new: Option<&Value>, at: &str) -> Vec<String> {
    match (old, new) {
        (Value::Object(old), Some(Value::Object(new))) => {
            let field = |(key, old): (&String, &Value)| match new.get(key) {
                Some(_) if PROSE.contains(&&**key) => Vec::new(),
                new => changes(old, new, &format!("{at}/{key}")),
            };
            old.iter().flat_map(field).collect()
        }
        (Value::Array(old), Some(Value::Array(new))) if old.len() == new.len() => {
            let item =
                |index: usize| changes(&old[index], new.get(index), &format!("{at}/{index}"));
            (0..old.len()).flat_map(item).collect()
        }
        _ if Some(old) == new => Vec::new(),
        _ => {
            vec![format!("{at} was {old}, and is {}", new.map_or("gone".into(), Value::to_string))]
        }
    }
}

#[test]
fn the_comparison_allows_only_new_fields_and_new_words() {
    let old = json(r#"{"a": [{"b": 1}], "notes": ["x"]}"#);
    let count = |new| changes(&old, Some(&json(new)), "").len();
    assert_eq!(count(r#"{"a": [{"b": 1, "c": 2}], "notes": []}"#), 0);
    assert_eq!(count(r#"{"a": [{"b": 2}]}"#), 2);
    assert_eq!(count(r#"{"a": [{"b": 1}, {"b": 1}], "notes": ["x"]}"#), 1);
}

fn assert_recording_reads(version: u8) {
    let place = Place::new();
    run(place.command("tar", &["-xzf"]).arg(frozen(&format!("recording-{version}.tar.gz"))))
        .success();
    for file in process_files(&place.path("run")).unwrap() {
        assert_eq!(fs::read(file).unwrap()[8], version);
    }
    let printed = |words: &str| {
        run(roctap(&place, words).env("ROCTAP_DEBUG_DIRS", place.path("debug"))).success().stdout
    };
    for (file, words) in [
        ("report.json", "report run --json"),
        ("critical-path.json", "critical-path run --json --what-if stencil=0.5"),
    ] {
        let old = json(&fs::read_to_string(place.path(file)).unwrap());
        assert_eq!(changes(&old, Some(&json(&printed(words))), file), [""; 0]);
    }
    for format in FORMATS {
        printed(&format!("export run --format {format} -o {format}"));
        let found = texts(format, &place.path(format));
        let name = if format == "rocpd" { "stencil" } else { "relax" };
        assert!(found.iter().any(|text| text.contains(name)), "{format} lacks {name}");
    }
}

#[test]
fn a_recording_of_version_1_gives_the_same_answers_and_every_export() {
    assert_recording_reads(1);
}

#[test]
fn a_recording_of_version_2_gives_the_same_answers_and_every_export() {
    assert_recording_reads(2);
}

#[test]
fn a_profile_with_every_key_gives_the_same_values() {
    let mut config = roctap(&Place::new(), "config --json --profile profile-1.toml");
    let Finished { stdout, stderr, .. } = run(config.current_dir(frozen(""))).success();
    let keyed = |row: &Value| (row["key"].as_str().unwrap().into(), row.clone());
    let by_key =
        |text: &str| Map::from_iter(json(text)["settings"].as_array().unwrap().iter().map(keyed));
    let old = by_key(&fs::read_to_string(frozen("profile-1.json")).unwrap());
    assert_eq!(changes(&old.into(), Some(&by_key(&stdout).into()), ""), [""; 0]);
    assert_eq!(stderr, "");
}

#[test]
fn a_tool_built_against_the_first_headers_hears_the_same() {
    let place = Place::new();
    // Not through `Build`, which would put today's headers on the search path.
    let mut gcc = place.command("gcc", &["-shared", "-fPIC", "-o", "libtool.so"]);
    run(gcc.arg(frozen("tool-1/tool.c"))).success();
    fs::copy(frozen("tool-1/tool.toml"), place.path("tool.toml")).unwrap();
    let program = Mpi::Mpich.program("../frozen/tool-1/program.hip");
    let program = program.flags(["-Xarch_host", "-finstrument-functions"]).compile().unwrap();
    let mut record = place.record(&["--virtual-gpu", "--profile", "tool.toml"], &program, &[]);
    let heard = run(Mpi::singleton(&mut record)).success().stdout;
    assert_eq!(heard, fs::read_to_string(frozen("tool-1/expected.txt")).unwrap());
}

#[test]
fn every_library_still_exports_what_programs_may_have_linked() {
    let list = fs::read_to_string(frozen("symbols-1.txt")).unwrap();
    for section in list.split("\n\n") {
        let (library, symbols) = section.split_once(":\n").unwrap();
        let mut nm = Place::new().command("nm", &["-D", "--defined-only", "--format=just-symbols"]);
        let listing = run(nm.current_dir(release()).arg(library)).success().stdout;
        let exported = BTreeSet::from_iter(listing.lines());
        let gone = symbols.split_whitespace().filter(|symbol| !exported.contains(symbol));
        assert_eq!(Vec::from_iter(gone), [""; 0], "{library}");
    }
}
