//! What the libraries that enter a program define, and what they need.

use std::collections::BTreeSet;
use std::fs;

use roctap_plugin_api::operations::{self, Table};
use roctap_tests::{Place, release, run};

use crate::compared::script;

const HOST: &str = "librocprofiler-sdk.so.1";
const PRELOAD: &str = "libroctap_preload.so";
const REGIONS: &str = "libroctap_regions.so";
const PLUGINS: [&str; 4] = [
    "libroctap_api_trace.so",
    "libroctap_critical_trace.so",
    "libroctap_sampler.so",
    "libroctap_tracer.so",
];

fn inspect(tool: &str, options: &[&str], library: &str) -> String {
    run(Place::new().command(tool, options).arg(release().join(library))).success().stdout
}

#[track_caller]
fn assert_exports(library: &str, expected: impl IntoIterator<Item = String>) {
    let listing = inspect("nm", &["-D", "--defined-only", "--format=just-symbols"], library);
    let (found, expected): (BTreeSet<_>, _) =
        (listing.lines().map(String::from).collect(), BTreeSet::from_iter(expected));
    let [extra, missing] = [&found - &expected, &expected - &found];
    assert!(extra.is_empty() && missing.is_empty(), "{library} has {extra:?}, lacks {missing:?}");
}

/// The names in a section of `exports.txt`.
fn listed(section: &str) -> Vec<String> {
    let text = fs::read_to_string(script("exports.txt")).unwrap();
    let body = text.split("\n[").find_map(|part| part.strip_prefix(&format!("{section}]\n")));
    body.unwrap().split_whitespace().map(String::from).collect()
}

/// The host's are checked against the ABI's data, in `compatibility.rs`.
#[test]
fn each_exports_exactly_what_it_is_meant_to() {
    macro_rules! names {
        ($($name:ident)*) => { [$(stringify!($name)),*] };
    }
    let mpi = roctap_plugin_api::with_mpi_functions!(names);
    let mpi = mpi.iter().flat_map(|name| [name.to_string(), format!("P{name}")]);
    let is_interposed = |table: &&Table| !table.name.to_lowercase().starts_with("hsa");
    let calls = operations::TABLES.iter().filter(is_interposed).flat_map(Table::operations);
    let calls = calls.map(|operation| operation.symbol.to_str().unwrap().into());
    assert_exports(PRELOAD, calls.chain(mpi).chain(listed("preload")).chain(listed("regions")));
    assert_exports(REGIONS, listed("regions"));
    PLUGINS.into_iter().for_each(|plugin| assert_exports(plugin, listed("plugins")));
}

#[test]
fn none_needs_more_than_glibc_libgcc_and_the_host_or_an_executable_stack() {
    // Before 2.34, glibc is several libraries.
    let allowed = "ld-linux-x86-64 libc libdl libm libpthread librt libutil libgcc_s";
    for library in [HOST, PRELOAD, REGIONS].into_iter().chain(PLUGINS) {
        let tables = inspect("readelf", &["--dynamic", "--segments", "--wide"], library);
        let needed = tables.lines().filter(|line| line.contains("(NEEDED)"));
        let mut needed: Vec<_> =
            needed.map(|line| line.split(['[', ']']).nth(1).unwrap()).collect();
        assert!(needed.contains(&"libc.so.6"), "{tables}");
        needed
            .retain(|file| !allowed.split(' ').any(|name| file.starts_with(&format!("{name}.so"))));
        assert_eq!(needed, if library == PRELOAD { &[HOST][..] } else { &[] }, "{library}");
        let stack = tables.lines().find(|line| line.contains("GNU_STACK")).unwrap();
        assert!(stack.contains(" RW "), "{library}: {stack}");
        // A symbol that is bound at its first use would enter the loader from a signal handler.
        assert!(tables.contains("BIND_NOW") && !tables.contains("TEXTREL"), "{library}: {tables}");
    }
}
