//! The files of the Parquet export, and how several exports share a directory.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use roctap_analysis::{Process, Recording};

use crate::job::{self, ranked};
use crate::running::Run;
use crate::synthetic::{image, process, sample, thread};

/// Every file below a directory, hidden or not, with its contents.
fn files(directory: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            let below = files(&entry.path()).into_iter();
            found.extend(below.map(|(path, bytes)| (format!("{name}/{path}"), bytes)));
        } else {
            found.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    found
}

/// The files that have rows, without the ends of their names.
fn parts(directory: &Path) -> Vec<String> {
    let names = files(directory).into_keys().filter(|name| !name.ends_with("=-1/empty.parquet"));
    names.map(|name| name.rsplit_once('-').unwrap().0.into()).collect()
}

#[test]
fn a_rank_has_one_file_in_each_table_that_it_needs() {
    let run = Run::new();
    job::write(&run.input(), 1);
    for pid in 200..220 {
        sample(&run.input(), Process { pid, ..ranked(0) });
    }
    image(&run.input(), process(5)).finish();
    assert_eq!(
        parts(&run.export("parquet", &[]).0),
        [
            "calls/rank=0/part-node0",
            "copies/rank=0/part-node0",
            "kernels/rank=0/part-node0",
            "processes/rank=-1/part-node1",
            "processes/rank=0/part-node0",
            "ranges/rank=0/part-node0",
        ]
    );
}

#[test]
fn nodes_that_convert_at_once_write_what_one_export_would() {
    let run = Run::new();
    for node in 0..6 {
        let local = run.input().join(node.to_string());
        (2 * node..2 * node + 2).for_each(|rank| job::write_rank(&local, rank));
        // A launcher's helper has no rank, and rank 0 was restarted on each host in turn.
        for (pid, rank) in [(8, None), (9, Some(0))] {
            sample(&local, Process { pid, rank, ..ranked(2 * node) });
        }
    }
    let nodes = Vec::from_iter((0..6).map(|node| {
        let args = ["export", &format!("run/{node}"), "--format", "parquet", "-o", "shared"];
        run.command(&args).stderr(Stdio::null()).spawn().unwrap()
    }));
    nodes.into_iter().for_each(|mut node| assert!(node.wait().unwrap().success()));
    let shared = files(&run.path("shared"));
    assert_eq!(shared.keys().filter(|name| name.starts_with("processes/")).count(), 12 + 5 + 6 + 1);
    assert!(shared == files(&run.export("parquet", &[]).0));
}

#[test]
fn chosen_ranks_add_up_to_the_whole() {
    let run = Run::new();
    job::write(&run.input(), 6);
    sample(&run.input(), process(5));
    let (export, _) = run.export("parquet", &["--ranks", "1-5:2"]);
    let processes = parts(&export).into_iter().filter(|name| name.starts_with("processes"));
    let expected = [1, 3, 5].map(|rank| format!("processes/rank={rank}/part-node{}", rank / 2));
    assert_eq!(Vec::from_iter(processes), expected);
    assert!(!run.export("parquet", &["--ranks", "0,2,4"]).1.contains("another export"));
    let in_halves = files(&export);
    fs::remove_dir_all(&export).unwrap();
    assert!(in_halves == files(&run.export("parquet", &[]).0));
}

#[test]
fn the_files_do_not_depend_on_the_number_of_threads() {
    let run = Run::new();
    job::write(&run.input(), 24);
    let [alone, together] = [1, 5].map(|threads| {
        let recording = Recording::open(&run.input()).unwrap().with_threads(threads);
        let directory = run.path(&threads.to_string());
        roctap_export::parquet::write(&recording, &directory).unwrap();
        files(&directory)
    });
    assert!(alone.len() > 100 && alone == together);
}

#[test]
fn a_later_export_replaces_its_ranks_and_names_the_others() {
    let run = Run::new();
    job::write(&run.input(), 3);
    // Nor are its hosts' clocks said to be aligned, as another format's are.
    let said = run.export("parquet", &[]).1;
    assert!(!said.contains("another export") && !said.contains("clocks"), "{said}");
    fs::remove_dir_all(run.input()).unwrap();
    thread(image(&run.input(), ranked(0)), "main", |t| t.call("ncclSend", 1, 10, 20));
    let (export, said) = run.export("parquet", &[]);
    assert!(said.contains("also holds 2 ranks of another export, such as rank=1"), "{said}");
    let own = Vec::from_iter(parts(&export).into_iter().filter(|name| name.contains("=0/")));
    assert_eq!(own, ["calls/rank=0/part-node0", "processes/rank=0/part-node0"]);
}

#[test]
fn a_failure_leaves_the_earlier_export_and_no_draft() {
    let run = Run::new();
    job::write(&run.input(), 1);
    let before = files(&run.export("parquet", &[]).0);
    thread(image(&run.input(), ranked(0)), "main", |t| {
        (0..5000).for_each(|n| t.roctx("MarkA", n, 10 * n, &(n * n * n).to_string()));
    });
    let script = "trap '' XFSZ; ulimit -f 32; exec \"$0\" export run --format parquet -o parquet";
    let mut limited = Command::new("sh");
    limited.args(["-c", script, env!("CARGO_BIN_EXE_roctap")]).current_dir(run.path(""));
    let output = limited.output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(
        said.starts_with("roctap: cannot write parquet") && said.contains("too large"),
        "{said}"
    );
    assert!(output.status.code() == Some(1) && files(&run.path("parquet")) == before);
}

#[test]
fn what_cannot_be_done_is_refused() {
    let run = Run::new();
    job::write(&run.input(), 6);
    fs::write(run.path("file"), "kept").unwrap();
    for (options, reason) in [
        ("parquet -o file", "-o must name a directory"),
        ("parquet -o out --thread main", "choose in SQL"),
        ("parquet -o out --ranks 6-9", "has none of the ranks 6-9"),
        ("parquet -o out --ranks 3-1", "is not a rank or a rising range"),
        ("csv -o out --ranks 0", "--ranks needs `--format parquet`"),
    ] {
        let args = ["export", "run", "--format"].into_iter().chain(options.split(' '));
        let output = run.roctap(&Vec::from_iter(args));
        assert!(String::from_utf8_lossy(&output.stderr).contains(reason), "{output:?}");
        assert!(!output.status.success() && !run.path("out").exists());
    }
    assert_eq!(fs::read(run.path("file")).unwrap(), b"kept");
}
