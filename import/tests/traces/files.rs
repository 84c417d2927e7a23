//! Files as people save them, directories of them, and what is refused.

use std::fs;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use roctap_import::FORMATS;

use crate::seen::{events, is_complete, notes, open, try_open};
use crate::torch::step;

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn of_rank(rank: u32) -> String {
    step().text().replacen('{', &format!(r#"{{"distributedInfo": {{"rank": {rank}}}, "#), 1)
}

#[test]
fn packing_and_encoding_change_nothing() {
    for text in [&step().text(), crate::call_chain::FIXTURE] {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let little: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let members = text.as_bytes().chunks(700).flat_map(gzip).collect();
        let trailing_commas = text.replace('}', ",}").replace("{,", "{").into();
        let plain = open(text);
        for bytes in
            [gzip(text), members, gzip(&little), little, big, marked.into(), trailing_commas]
        {
            let saved = open(bytes);
            assert_eq!((events(&saved), notes(&saved)), (events(&plain), notes(&plain)));
            assert!(is_complete(&saved));
        }
    }
}

#[test]
fn a_directory_of_ranks_is_one_job() {
    let directory = tempfile::tempdir().unwrap();
    let put = |name: &str, bytes: &[u8]| fs::write(directory.path().join(name), bytes).unwrap();
    fs::create_dir(directory.path().join("node")).unwrap();
    put("a.csv", of_rank(2).as_bytes());
    put("b", of_rank(0).as_bytes());
    put("b.gz", &gzip(of_rank(0)));
    put("node/c.json.gz", &gzip(of_rank(1)));
    put("config.json", br#"{"rate": 0.1}"#);
    put("log", b"[rank0] started");
    put("young.json", br#"{"schemaVersion": 1, "#);

    let recording = roctap_import::open(directory.path()).unwrap();
    let ranks: Vec<_> = recording.images().map(|image| image.unwrap().process.rank).collect();
    assert_eq!(ranks, [0, 1, 2].map(Some));
    let skipped: Vec<_> =
        notes(&recording).into_iter().filter(|it| it.starts_with("skip")).collect();
    assert_eq!(
        skipped,
        [
            "skipped_file: skipped young.json: it is cut off at line 1, column 22 (byte 21)",
            "skipped_file: skipped b.gz: another file has the same events",
        ]
    );
}

#[test]
fn a_job_may_have_hundreds_of_ranks_and_has_few_notes() {
    let directory = tempfile::tempdir().unwrap();
    for rank in 0..200 {
        let text = of_rank(rank);
        fs::write(directory.path().join(rank.to_string()), &text[..text.len() - 2]).unwrap();
    }
    let recording = roctap_import::open(directory.path()).unwrap();
    assert_eq!(events(&recording).len(), 200 * 13);
    let notes = notes(&recording);
    assert!(notes[10].ends_with("autograd thread and back (200)"), "{notes:?}");
    assert_eq!(notes[11..], ["more_notes: more notes like these are left out: 190"]);
}

#[test]
fn a_refusal_names_its_cause_and_the_formats() {
    let cases: [(&[u8], &str); 8] = [
        (b"", "This file is empty"),
        (b"```json\n{\"traceEvents\": []}", "This file starts with ````json`"),
        (b"\x1b[2J", "This file starts with `\\u{1b}[2J`"),
        (b"PK\x03\x04", "unpack it first"),
        (br#"{"nodes": [{"ph": "X"}]}"#, "This file is JSON with no `traceEvents`"),
        (br#"{"traceEvents": []}"#, "no event could be read"),
        (br#"{"traceEvents": [{"ph"#, "is cut off at line 1, column 22 (byte 21)"),
        (
            br#"{"a": 1 "traceEvents": []}"#,
            "malformed at line 1, column 9 (byte 8): expected `,` or `}`",
        ),
    ];
    for (bytes, cause) in cases {
        let message = try_open(bytes).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains(FORMATS), "{message}");
    }
}
