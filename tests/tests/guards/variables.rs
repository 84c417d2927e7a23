//! Only the listed variables are recorded, and no argument.

use std::fs;
use std::path::Path;

use roctap_tests::run;

use crate::named::{LISTED, NAMED, SECRET, name};
use crate::readers::texts;
use crate::tree;

fn holds(path: &Path, text: &str) -> bool {
    let has = |bytes: &[u8]| bytes.windows(text.len()).any(|window| window == text.as_bytes());
    has(path.as_os_str().as_encoded_bytes()) || path.is_file() && has(&fs::read(path).unwrap())
}

#[test]
fn a_secret_is_in_no_byte_of_the_recording_or_of_an_export() {
    let files = tree(&NAMED.directory);
    assert_eq!(files.iter().find(|file| holds(file, SECRET)), None);
    let recording = NAMED.directory.join(name("recording"));
    assert!(tree(&recording).iter().any(|file| holds(file, LISTED)));
    // These two are compressed.
    for format in ["pprof", "parquet"] {
        assert!(!texts(format, &NAMED.directory.join(format)).concat().contains(SECRET));
    }
    for words in ["report RUN --json", "critical-path RUN --json", "doctor --json -- APP"] {
        let printed = run(&mut NAMED.command(words)).stdout;
        assert!(printed.starts_with('{') && !printed.contains(SECRET), "{words}");
    }
}
