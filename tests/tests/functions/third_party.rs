//! bzip2, traced by roctap and by uftrace: the same binary and input must give the same counts.

use std::collections::BTreeMap;
use std::fs;

use roctap_tests::{Place, counts, run};
use xtask::{Build, setup};

use crate::traced::trace;

#[test]
fn the_calls_of_bzip2_equal_those_that_uftrace_counts() {
    let (sources, uftrace) = (setup::bzip2_sources().unwrap(), setup::uftrace().unwrap());
    let library =
        ["blocksort", "huffman", "crctable", "randtable", "compress", "decompress", "bzlib"];
    let bzip2 = Build::new(sources.join("bzip2.c"))
        .flags(library.map(|name| sources.join(format!("{name}.c"))))
        .flags(["-O1", "-w", "-finstrument-functions", "-fPIE"])
        .compile()
        .unwrap();
    let place = Place::new();
    for (mode, input, least) in [("-z", "sample1.ref", 35), ("-d", "sample2.bz2", 20)] {
        let input = sources.join(input);
        let args = [mode, "--stdout", input.to_str().unwrap()];
        let options = ["record", "--no-libcall", "--no-event", "--no-sched"];
        let theirs = run(place.command(&uftrace, &options).arg(&bzip2).args(args)).success();
        let options = ["report", "--no-pager", "--no-event", "--output-fields=call"];
        let table = run(&mut place.command(&uftrace, &options)).success().stdout;
        let expected = by_name(table.lines().filter_map(row));
        assert!(expected.len() >= least, "{table}");
        fs::remove_dir_all(place.path("uftrace.data")).unwrap();

        for settings in [&[][..], &["tracer.throttle_count=0"]] {
            let traced = trace(settings, &bzip2, &args);
            assert_eq!(by_name(counts(&traced.report, "functions")), expected);
            assert!(traced.finished.stdout == theirs.stdout, "the output differs");
        }
    }
}

/// uftrace adds up static functions of one name, which roctap keeps apart.
fn by_name<'a>(rows: impl IntoIterator<Item = (&'a str, u64)>) -> BTreeMap<&'a str, u64> {
    let mut sums = BTreeMap::new();
    rows.into_iter().for_each(|(name, calls)| *sums.entry(name).or_default() += calls);
    sums
}

fn row(line: &str) -> Option<(&str, u64)> {
    let (calls, name) = line.trim().split_once(' ')?;
    Some((name.trim(), calls.parse().ok()?))
}
