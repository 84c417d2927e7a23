//! A damaged file gives what can be read, and says where the damage is.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use rusqlite::Connection;

use crate::formats::seeded;
use crate::program::{A, Program, example};
use crate::seen::{self, Seen, import, refusal, scratch};
use crate::write::{self, API_HEADER, FORMATS};

fn edit(path: &Path, change: impl FnOnce(String) -> String) {
    fs::write(path, change(fs::read_to_string(path).unwrap())).unwrap();
}

fn damage_notes(seen: &Seen) -> Vec<&str> {
    seen.notes.iter().map(String::as_str).filter(|note| !note.starts_with("inferred")).collect()
}

fn run_sql(path: &Path, sql: &str) {
    Connection::open(path).unwrap().execute_batch(sql).unwrap();
}

#[test]
fn a_table_may_be_cut_off_anywhere_in_its_last_row() {
    let directory = scratch();
    write::csv(&example(700), directory.path());
    let path = directory.path().join("700_hip_api_trace.csv");
    let text = fs::read_to_string(&path).unwrap();
    let last_row = text.trim_end().rfind('\n').unwrap() + 1;
    for length in last_row + 2..text.len() - 1 {
        fs::write(&path, &text[..length]).unwrap();
        let seen = import(&path);
        assert_eq!((seen.totals[0].0, &seen.processes[..]), (11, &[(700, false)][..]), "{length}");
        let note = "cut_off: 700_hip_api_trace.csv is cut off at line 11. What comes before is read. \
            For the rest, copy it again or let its writer finish";
        assert_eq!(damage_notes(&seen), [note]);
    }
}

#[test]
fn bad_rows_cost_only_themselves() {
    let good = "\"HIP_RUNTIME_API\",\"hipInit\",1,1,1,10,20\n";
    let bad_rows = [
        ("\"HIP_RUNTIME_API\",\"hipIn", "a quote is not closed"),
        ("HIP_RUNTIME_API,hipInit,1,1,1,10", "it ends before its End_Timestamp"),
        ("Total,,2,2,2,20,40", "its Function is empty"),
        ("HIP_RUNTIME_API,hipInit,1,1,1,,20", "its Start_Timestamp is empty"),
        ("HIP_RUNTIME_API,hipInit,1,1,1,10,2", "it ends at 2, before its start 10"),
        ("HIP_RUNTIME_API,hipInit,1,1,1,10,20,30", "it has 8 cells, and the header has 7"),
        (
            "HIP_RUNTIME_API,hipInit,1,\x1b[2J,1,10,20",
            "its Thread_Id `\\u{1b}[2J` is not a whole number",
        ),
        ("HIP_RUNTIME_API,hipInit,1,4294967296,1,10,20", "its Thread_Id `4294967296` is too large"),
    ];
    let directory = scratch();
    let path = directory.path().join("t.csv");
    for (row, fault) in bad_rows {
        fs::write(&path, format!("{API_HEADER}\n{good}{row}\n{good}{row}\n{good}")).unwrap();
        let seen = import(&path);
        assert_eq!(seen.totals[0], (3, 30), "{row}");
        let note = format!(
            "malformed: t.csv has 2 rows that are left out. The first is at line 3: {fault}"
        );
        assert_eq!(seen.notes, [note]);
    }
    fs::write(&path, format!("{API_HEADER}\n{good}{}\n{good}", "x".repeat(2 << 20))).unwrap();
    let note = "malformed: t.csv is malformed at line 3: the line is longer than 1 MiB. What comes \
        before is read. For the rest, mend it there";
    assert_eq!(import(&path).notes, [note]);
}

#[test]
fn a_table_without_its_times_or_names_is_skipped() {
    for column in ["End_Timestamp", "Kernel_Name"] {
        let directory = scratch();
        let path = write::csv(&example(700), directory.path());
        edit(&path, |text| text.replace(column, "Other"));
        let seen = import(&path);
        assert_eq!(seen.totals.map(|it| it.0), [12, 2, 0, 1]);
        let note = format!("skipped_file: skipped 700_kernel_trace.csv: it has no column {column}");
        assert_eq!(damage_notes(&seen), [note]);
    }
}

#[test]
fn json_is_read_up_to_the_cut() {
    let directory = scratch();
    let path = write::json(&example(700), directory.path());
    let cut = fs::read_to_string(&path).unwrap().find("\"marker_api\":[{\"correlation_id").unwrap();
    edit(&path, |text| text[..cut].into());
    let seen = import(&path);
    assert_eq!(
        (seen.totals.map(|it| it.0), &seen.processes[..]),
        ([11, 0, 3, 0], &[(700, false)][..])
    );
    let place =
        format!("cut_off: 700_results.json is cut off at line 1, column {} (byte {cut})", cut + 1);
    assert!(seen.notes[0].starts_with(&place), "{:?}", seen.notes);
}

#[test]
fn a_bad_record_is_named_by_its_list() {
    let directory = scratch();
    let path = write::json(&example(700), directory.path());
    edit(&path, |text| text.replace("1550151853000401", "\"soon\""));
    let seen = import(&path);
    assert_eq!(seen.totals.map(|it| it.0), [12, 2, 2, 1]);
    let note = "malformed: 700_results.json has a row that is left out, at kernel_dispatch[1]: its \
        `end_timestamp` is missing, or not a whole number";
    assert_eq!(seen.notes, [note]);
}

#[test]
fn a_bad_row_is_named_by_its_table() {
    let directory = scratch();
    let path = write::rocpd(&example(700), directory.path());
    run_sql(&path, "UPDATE rocpd_kernel_dispatch_700 SET start = 'soon' WHERE id = 2");
    let seen = import(&path);
    assert_eq!(
        (seen.totals.map(|it| it.0), &seen.processes[..]),
        ([12, 2, 2, 1], &[(700, false)][..])
    );
    let note = "malformed: out_results.db has a row that is left out, at row 2 of \
        rocpd_kernel_dispatch: its `start` is missing, or not a whole number";
    assert_eq!(seen.notes, [note]);
}

#[test]
fn a_database_is_read_up_to_the_cut() {
    let launch = |program: Program, time| program.launch(A, [time, time + 1]);
    let directory = scratch();
    let path = write::rocpd(&(0..2000).step_by(2).fold(Program::new(3), launch), directory.path());
    let whole = import(&path);
    let bytes = fs::read(&path).unwrap();
    let cut = bytes.len() / 2 + 100;
    fs::write(&path, &bytes[..cut]).unwrap();
    let seen = import(&path);
    let rows = seen.events.len();
    assert!(rows > 0 && whole.events.starts_with(&seen.events), "{:?}", seen.events.last());
    assert_eq!(seen.processes, [(3, false)]);
    assert!(
        seen.notes[0].starts_with(&format!("cut_off: out_results.db is cut off at byte {cut}."))
    );
    let place = format!("at row {} of rocpd_region: ", rows + 1);
    assert!(seen.notes.iter().any(|note| note.contains(&place)), "{:?}", seen.notes);
    assert!(seen.notes[1].contains("is read only up to row "), "{:?}", seen.notes);
}

#[test]
fn an_endless_view_is_never_run() {
    let directory = scratch();
    let path = write::rocpd(&example(700), directory.path());
    run_sql(
        &path,
        "DROP TABLE rocpd_memory_copy_700; CREATE VIEW rocpd_memory_copy_700 AS
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i AS start, i AS end FROM n",
    );
    assert_eq!(import(&path).totals.map(|it| it.0), [12, 2, 3, 0]);
}

#[test]
fn a_join_that_multiplies_is_stopped() {
    let directory = scratch();
    let path = directory.path().join("t.db");
    run_sql(
        &path,
        "CREATE TABLE rocpd_string (id, string); CREATE TABLE rocpd_timestamp (id, value);
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 900)
         INSERT INTO rocpd_timestamp SELECT 1, NULL FROM n;
         CREATE TABLE rocpd_region AS SELECT id AS start_id, id AS end_id FROM rocpd_timestamp",
    );
    let expected = "of rocpd_region: it takes far more work than its size explains";
    assert!(refusal(&path).contains(expected), "{}", refusal(&path));
}

#[test]
fn a_file_with_no_events_says_why() {
    for (format, write) in FORMATS {
        let message = refusal(&write(&Program::new(1), scratch().path()));
        assert!(message.contains("options such as --runtime-trace"), "{format}: {message}");
    }
    let directory = scratch();
    let path = directory.path().join("other.db");
    run_sql(&path, "CREATE TABLE rocpd_string (id, string); CREATE TABLE rocpd_api (id)");
    assert!(
        refusal(&path).contains("has none of rocprofv3's tables of events"),
        "{}",
        refusal(&path)
    );
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn no_damage_makes_more_events_than_rows(
        format in 0..3usize,
        changes in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..12),
        kept in any::<Option<prop::sample::Index>>(),
    ) {
        let directory = scratch();
        let path = FORMATS[format].1(&example(700), directory.path());
        let mut bytes = fs::read(&path).unwrap();
        // Most of a small database is zeros.
        let used: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at] != 0).collect();
        changes.iter().for_each(|(at, byte)| bytes[*at.get(&used)] = *byte);
        bytes.truncate(kept.map_or(usize::MAX, |kept| kept.index(bytes.len())));
        fs::write(&path, bytes).unwrap();
        if let Ok(recording) = roctap_import::open(&path) {
            prop_assert!(seen::of(&recording).events.len() <= example(700).events.len());
        }
    }
}
