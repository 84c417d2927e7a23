//! Input past a limit is refused, with the cause and the cure, in little memory and time.

use std::fs;
use std::path::Path;

use flate2::Compression;
use roctap_fuzz::{listing, seeds};
use serde_json::Value;
use tempfile::{TempDir, tempdir};

use crate::{commands, roctap, roctap_within};

pub const MIB: usize = 1 << 20;
const EVENT: &str = r#"{"traceEvents": [{"ph": "X", "name": "kept", "ts": 1, "dur": 1}, "#;
const TABLE: &str = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,\
    End_Timestamp\nHIP_RUNTIME_API,kept,1,1,1,10,20\n";

fn saved(bytes: impl AsRef<[u8]>) -> TempDir {
    let directory = tempdir().unwrap();
    fs::write(directory.path().join("run"), bytes).unwrap();
    directory
}

pub fn recorded(text: &str) -> TempDir {
    let directory = tempdir().unwrap();
    fs::create_dir(directory.path().join("run")).unwrap();
    listing::write(text.as_bytes(), &directory.path().join("run"));
    directory
}

/// `head`, and then 2 GiB of one byte.
fn bomb(head: &[u8], byte: u8) -> TempDir {
    let [head, filling] = [head, &[byte; MIB]].map(|it| seeds::gzip(it, Compression::best()));
    saved([head, filling.repeat(2048)].concat())
}

/// The report has the event `kept` unless it fails.
#[track_caller]
fn assert_report(directory: &TempDir, status: i32, note: &str) {
    let (found, stdout, stderr) = roctap(directory.path(), "report run");
    assert!(stderr.contains(note), "{stderr}");
    assert_eq!((found, stdout.contains("kept")), (status, status == 0), "{stdout}{stderr}");
}

#[test]
fn a_gzip_bomb_is_read_only_to_its_beginning() {
    let note = "over 250 times its size, so if it is a real trace, unpack it with gunzip first";
    assert_report(&bomb(EVENT.as_bytes(), b' '), 0, note);
    assert_report(&bomb(&seeds::rocpd(), 0), 1, note);
}

#[test]
fn endless_nesting_strings_and_lines_are_read_up_to_where_they_begin() {
    let cure = "What comes before is read. For the rest, mend it there";
    assert_report(&bomb(EVENT.as_bytes(), b'['), 0, &format!("deeper than 128 levels. {cure}"));
    assert_report(&bomb(TABLE.as_bytes(), b'x'), 0, &format!("longer than 1 MiB. {cure}"));
    let directory = saved(format!("{EVENT}\""));
    let file = fs::File::options().write(true).open(directory.path().join("run")).unwrap();
    file.set_len(1 << 32).unwrap();
    assert_report(&directory, 0, &format!("longer than 16 MiB. {cure}"));
}

fn database(sql: &str) -> TempDir {
    let directory = saved(seeds::rocpd());
    let connection = rusqlite::Connection::open(directory.path().join("run")).unwrap();
    connection.execute_batch(&format!("PRAGMA synchronous = OFF; {sql}")).unwrap();
    directory
}

#[test]
fn a_database_cannot_multiply_its_rows_or_names() {
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";
    let with_view = database(&format!(
        "DROP TABLE rocpd_kernel_dispatch_700; CREATE VIEW rocpd_kernel_dispatch_700 AS {endless}
         SELECT i AS start, i AS end FROM n ORDER BY i DESC"
    ));
    let note =
        "rocpd_kernel_dispatch: it is a view, which is never run; copy its rows into a table";
    let (status, stdout, stderr) = roctap(with_view.path(), "report run");
    assert!(status == 0 && stdout.contains("hipLaunchKernel") && stderr.contains(note), "{stderr}");

    let with_long_name = database(&format!(
        "INSERT INTO rocpd_string_700 VALUES (900, hex(zeroblob(50000)));
         INSERT INTO rocpd_event_700 SELECT 900, id, 0, 0, '' FROM rocpd_string_700
         WHERE string GLOB 'MARKER*' LIMIT 1;
         {endless} INSERT INTO rocpd_region_700 SELECT NULL, 1, i, i + 1, 900, 900 FROM n LIMIT 1000"
    ));
    assert_report(&with_long_name, 1, "its events' names take over 4 KiB each; shorten them");
}

fn bytes_below(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| bytes_below(&entry.unwrap().path())).sum(),
        Err(_) => fs::metadata(path).unwrap().len(),
    }
}

#[test]
fn a_tiny_recording_with_huge_numbers_stays_small() {
    let (word, long) = (u32::MAX - 1, u64::MAX - 1);
    let directory = recorded(&format!(
        "file 1 0 0 0 0 {word} 0 0 0 0 {word}:a
         head 40 {long}
         head 56 {long}
         head 48 {long}
         chunk 0 0 1:apit
         25 1 1 1 {word} {word} 0 + {word} 0 1
         2 1:MPI_API:MPI_Barrier
         1 0 1 {word} {word}
         > 1 0
         < {long}
         26 3 1 0 {long} 0 1 {long} 1 {word} {long} {long}
         9 {long} 1 1 7 51 {long} 0 {long} {word} {word} {word} 1 1 1
         chunk 1 0 1:crit
         22 9 0 0 0 0 4
         22 10 0 0 0 0 4 {word} 1
         22 11 0 0 0 0 4 {word} {word}
         22 3 0 1 0 {long} 32 {word} 4
         chunk 2 0 1:func
         11 2 0
         13 1 3 0 0:range
         13 {word} 2 0 0:region
         14 4 1 0 2 1 0 = {long} {long} {long} 1
         14 4 {word} {word} {word} {word} 0 = {long} {long} 0 {long}
         chunk 3 0 0:smpl
         18 1 1 {word}
         19 {word} 1 0
         20 {long} 3 0 {long} {long} {long} 0 + 0 0 {long}"
    ));
    for command in commands() {
        let (status, stdout, stderr) = roctap(directory.path(), &command);
        assert!(status == 0 && stdout.len() < MIB, "{command}: {stderr}");
    }
    // Nearly all of it is Perfetto's 2²⁰ packets for the run of samples.
    assert!(bytes_below(directory.path()) < 40 * MIB as u64, "{}", bytes_below(directory.path()));
}

#[test]
fn open_calls_do_not_each_keep_a_long_name() {
    let (name, entries) = ("x".repeat(100_000), "> 1 1\n".repeat(8000));
    let directory =
        recorded(&format!("file 1:a\nchunk 0 0 1:apit\n1 0 1 0\n2 1:D:{name}\n{entries}"));
    let report: Value =
        serde_json::from_str(&roctap(directory.path(), "report run --json").1).unwrap();
    let lengths = report["open_calls"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["name"].as_str().unwrap().len());
    assert!(lengths.eq([100_000; 100].into_iter().chain([1024; 7900])));
}

#[test]
fn a_lack_of_memory_is_explained() {
    // The names that are listed whole take 100 MB.
    let (name, entries) = ("x".repeat(500_000), "> 1 1\n".repeat(100));
    let directory =
        recorded(&format!("file 1:a\nchunk 0 0 1:apit\n1 0 1 0\n2 1:{name}:{name}\n{entries}"));
    let (code, _, stderr) = roctap_within(80 << 20, directory.path(), "report run");
    assert!(
        code == 1 && stderr.starts_with("roctap: out of memory; raise `ulimit -v`"),
        "{stderr}"
    );
}
