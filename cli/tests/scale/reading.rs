//! Many processes are read at once, with the result of reading them in turn.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use roctap_analysis::samples::{Profile, Samples, Selection, Weight};
use roctap_analysis::{Process, Recording, Summary};

use crate::job::{self, ranked};
use crate::running::Run;
use crate::synthetic::{image, process, thread};

fn open(run: &Run, threads: usize) -> Recording {
    Recording::open(&run.input()).unwrap().with_threads(threads)
}

#[test]
fn a_summary_does_not_depend_on_the_number_of_threads() {
    let run = Run::new();
    job::write(&run.input(), 60);
    fs::write(run.input().join("empty.roctap"), "").unwrap();
    let alone = Summary::of(&open(&run, 1));
    assert_eq!((alone.processes.len(), alone.unreadable.len()), (60, 1));
    let hot = alone.functions.rows().into_iter().find(|(callee, _)| callee.name == "hot");
    assert_eq!(hot.unwrap().1.calls, 10 * 42);
    for threads in [2, 3, 16] {
        assert!(format!("{:?}", Summary::of(&open(&run, threads))) == format!("{alone:?}"));
    }
}

#[test]
fn nor_do_the_samples_or_the_ids_of_their_stacks() {
    let run = Run::new();
    job::write(&run.input(), 60);
    let describe = |threads, per_thread| {
        let recording = open(&run, threads);
        let mut samples = Samples::new(&recording, Selection::default()).unwrap();
        let profile = Profile::of(&mut samples, per_thread, Some(4)).unwrap();
        assert_eq!((profile.threads, samples.counts().samples()), (20, 20 * 24));
        let (stacks, mut lines) = (samples.stacks(), Vec::new());
        for group in &profile.groups {
            lines.push(format!("{:?} {:?}", group.owner, group.total));
            for (&stack, weights) in BTreeMap::from_iter(&group.stacks) {
                let frames = stacks.frames(stack).into_iter().map(|it| (it, &stacks[it]));
                lines.push(format!("{stack:?} {weights:?} {:?}", Vec::from_iter(frames)));
            }
            for (place, bucket) in &group.buckets {
                let leaves = bucket.leaves(stacks, true, &Weight::Wall);
                lines.push(format!("{place} {:?} {leaves:?}", bucket.total));
            }
        }
        lines
    };
    for per_thread in [false, true] {
        assert_eq!(describe(1, per_thread), describe(5, per_thread));
    }
}

#[test]
fn only_the_trees_that_are_shown_are_kept() {
    let run = Run::new();
    job::write(&run.input(), 12);
    let (all, few) = (Summary::of(&open(&run, 3)), Summary::with_trees(&open(&run, 3), 2));
    let kept: Vec<_> = few.trees().map(|(_, tree)| !tree.nodes.is_empty()).collect();
    assert_eq!(kept, [true, true, false, false, false, false, false, false]);
    assert_eq!(format!("{:?}", few.functions), format!("{:?}", all.functions));
}

#[test]
fn each_rank_of_each_host_is_one_part() {
    let run = Run::new();
    let child = |rank, pid| Process { pid, ..ranked(rank) };
    let moved = Process { host: "spare".into(), ..ranked(0) };
    for process in [child(2, 7), child(0, 8), child(0, 9), moved, process(5), child(1, 6)] {
        image(&run.input(), process).finish();
    }
    fs::write(run.input().join("empty.roctap"), "").unwrap();
    let pids = |part: &Recording| Vec::from_iter(part.images().map(|it| it.unwrap().process.pid));
    let (mut recording, mut parts) = (open(&run, 3), Vec::new());
    recording.retain(|process| process.rank != Some(1));
    recording.map_ranks(pids, |part| parts.push(part));
    assert_eq!(parts, [&[5][..], &[8, 9], &[100], &[7]]);
}

#[test]
fn a_large_job_has_a_short_report_and_needs_few_descriptors() {
    let run = Run::new();
    for rank in 0..200 {
        let recorder = image(&run.input(), ranked(rank));
        thread(recorder, "main", |t| t.call("ncclBroadcast", 1, 10, 20));
        if rank != 150 {
            recorder.finish();
        }
        fs::write(run.input().join(format!("{rank}.roctap")), "").unwrap();
    }
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -n 40; exec \"$0\" report run", env!("CARGO_BIN_EXE_roctap")]);
    let text =
        String::from_utf8(limited.current_dir(run.path("")).output().unwrap().stdout).unwrap();
    assert_eq!(text, run.text(&[]));

    let table: Vec<_> = text.lines().take_while(|line| !line.is_empty()).collect();
    assert!(table[2].contains(" 150 ") && table[2].contains("incomplete"), "{text}");
    assert_eq!(table[2 + 32..], ["  and 168 more; --all or --json lists them"]);
    assert_eq!(text.matches("skipped a file").count(), 10);
    assert!(text.contains("190 more files were skipped") && text.lines().count() < 200, "{text}");
}
