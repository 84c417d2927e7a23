//! Clock pairs and placement are recorded once for each image, whichever plugins run.

use std::fs;

use roctap_config::schema::PROFILES;
use roctap_recording::Record;
use roctap_recording::job::JobRecord;
use roctap_recording::read::{Event, ProcessFile, process_files};
use roctap_tests::{Place, run};

use crate::family;

#[derive(Default)]
pub struct Whereabouts {
    /// The CPUs and the variables of each record.
    pub placements: Vec<[String; 2]>,
    /// With the header's.
    pub pairs: Vec<(u64, u64)>,
}

/// Those of each file in `run`.
pub fn recorded(place: &Place) -> Vec<Whereabouts> {
    let read = |path| {
        let (file, mut found) = (ProcessFile::open(path).unwrap(), Whereabouts::default());
        found.pairs.push((file.process.start_ns, file.process.start_unix_ns));
        let mut note = |event: Event| match event {
            Event::Record(Record::Job(JobRecord::Placement { cpus, visible_gpus, .. })) => found
                .placements
                .push([cpus, visible_gpus].map(|it| str::from_utf8(it).unwrap().into())),
            Event::Record(Record::Job(JobRecord::Clocks { time_ns, unix_ns })) => {
                found.pairs.push((time_ns, unix_ns))
            }
            _ => {}
        };
        file.streams.iter().for_each(|stream| _ = file.read(stream, &mut note).unwrap());
        found
    };
    process_files(&place.path("run")).unwrap().iter().map(|path| read(path.as_path())).collect()
}

pub fn own_cpus() -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap().trim().into()
}

#[test]
fn every_profile_records_the_placement_at_each_change_and_a_last_clock_pair() {
    for (profile, _) in PROFILES {
        let place = Place::new();
        let mut record = place.record_with(profile, &[], &family(), &["moving", "0"]);
        record.env("HIP_VISIBLE_DEVICES", "").env("ROCR_VISIBLE_DEVICES", "2,3");
        let cpu = run(&mut record).success().stdout.trim().to_owned();
        let [Whereabouts { placements, pairs }] = &recorded(&place)[..] else {
            panic!("{profile}")
        };
        let gpus = "ROCR_VISIBLE_DEVICES=2,3 HIP_VISIBLE_DEVICES=";
        let mut expected = vec![[own_cpus(), gpus.into()], [cpu, gpus.into()]];
        expected.dedup();
        assert_eq!(placements, &expected);
        // Only a busy machine makes the run long enough for more.
        let seconds = (pairs.iter().max().unwrap().0 - pairs[0].0) / 1_000_000_000;
        assert!((2..=2 + seconds as usize).contains(&pairs.len()), "{pairs:?}");
    }
}

#[test]
fn a_killed_process_has_clock_pairs_from_along_the_way() {
    let place = Place::new();
    // A call on the quick path takes no pair, so a dozen come after one is due.
    run(&mut place.record(&["--profile", "full"], &family(), &["moving", "60000", "killed"]));
    let [Whereabouts { pairs, .. }] = &recorded(&place)[..] else { panic!("expected one file") };
    let [first, second, ..] = pairs[..] else { panic!("{pairs:?}") };
    let [own_ns, unix_ns] = [second.0 - first.0, second.1 - first.1];
    // NTP slews both clocks alike.
    assert!(own_ns >= 1_000_000_000 && own_ns.abs_diff(unix_ns) < 1_000_000, "{pairs:?}");
}
