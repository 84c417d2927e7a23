//! What a rank asks of the file system, which a job multiplies by thousands.
//! `docs/reference/scale.md` has the figures.

use std::fs;
use std::path::Path;

use roctap_tests::{Place, run};

use crate::family;

/// The size of each file below a directory.
fn sizes(directory: &Path) -> Vec<u64> {
    let of = |entry: fs::DirEntry| match entry.metadata().unwrap() {
        found if found.is_dir() => sizes(&entry.path()),
        found => vec![found.len()],
    };
    fs::read_dir(directory).unwrap().map(Result::unwrap).flat_map(of).collect()
}

#[test]
fn a_rank_leaves_one_small_file_and_its_seat_under_every_profile() {
    const MOST_BYTES: u64 = 128 << 10;
    let profiles = fs::read_dir(xtask::root().join("config/profiles")).unwrap();
    let profiles = Vec::from_iter(profiles.map(|entry| entry.unwrap().path()));
    assert!(profiles.len() >= 8);
    for profile in profiles {
        let (place, name) = (Place::new(), profile.file_stem().unwrap().to_str().unwrap());
        for rank in ["0", "1", "2"] {
            let mut record = place.record(&["--profile", name], &family(), &["work", "1"]);
            run(record.env("PMI_RANK", rank).env("PMI_SIZE", "3")).success();
        }
        let (seats, files): (Vec<_>, Vec<_>) =
            sizes(&place.path("run")).into_iter().partition(|&bytes| bytes == 0);
        assert_eq!((seats.len(), files.len()), (3, 3), "{name}");
        assert!(files.iter().all(|&bytes| bytes <= MOST_BYTES), "{name}: {files:?}");
    }
}
