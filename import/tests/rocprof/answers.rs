//! What the rest of roctap makes of an imported run.

use std::path::Path;

use roctap_analysis::critical::{self, Answer, Question, Work};
use roctap_analysis::samples::{Samples, Selection, Weight};

use crate::program::{A, Program, example};
use crate::seen::{import, of, scratch};
use crate::write::{self, FORMATS};

fn ask(path: &Path, what_if: &[&str]) -> Answer {
    let what_if = what_if.iter().map(|it| it.parse().unwrap()).collect();
    let question = Question { what_if, ..Question::default() };
    critical::ask(&roctap_import::open(path).unwrap(), &question).unwrap()
}

fn device_path(answer: &Answer) -> Vec<&str> {
    let steps = answer.path().filter(|step| matches!(step.work, Work::Kernel | Work::Copy));
    steps.map(|step| step.name).collect()
}

#[test]
fn each_format_gives_the_same_path_and_predictions() {
    for (format, write) in FORMATS {
        let directory = scratch();
        let path = write(&example(700), directory.path());
        let answer = ask(&path, &[]);
        let expected =
            ["MEMORY_COPY_HOST_TO_DEVICE", "void produce<int, 2>(int*, int)", "consume()"];
        assert_eq!((device_path(&answer), answer.length_ns()), (expected.into(), 900), "{format}");
        let predicted = |what_if| ask(&path, &[what_if]).predicted_length_ns;
        assert_eq!([predicted("produce=0.5"), predicted("side=0.5")], [815, 900], "{format}");
    }
}

#[test]
fn the_branches_of_a_graph_are_not_put_in_a_row() {
    let program = Program::new(1)
        .call("hipGraphLaunch", [0, 9], &[("graphExec", "0x90"), ("stream", A)])
        .kernel("root", 1, [10, 100_000])
        .kernel("short", 1, [100_010, 200_000])
        .kernel("long", 2, [100_020, 500_000])
        .kernel("join", 1, [500_010, 600_000])
        .call("hipStreamSynchronize", [20, 600_010], &[("stream", A)]);
    for (format, write) in FORMATS {
        let answer = ask(&write(&program, scratch().path()), &[]);
        assert_eq!(device_path(&answer), ["root", "long", "join"], "{format}");
        assert!(answer.caveats.iter().all(|it| !it.is_partial), "{format}: {:?}", answer.caveats);
    }
}

#[test]
fn our_own_tables_read_back_with_the_same_events() {
    for pids in [&[700][..], &[700, 701]] {
        let (input, output) = (scratch(), scratch());
        for &pid in pids {
            write::json(&example(pid).marker("=1+1, \"\"\n-", [901, 902]), input.path());
        }
        let recording = roctap_import::open(input.path()).unwrap();
        let mut samples = Samples::new(&recording, Selection::default()).unwrap();
        roctap_export::csv::write(
            &recording,
            &Default::default(),
            &mut samples,
            &Weight::Samples,
            false,
            output.path(),
        )
        .unwrap();
        let (before, after) = (of(&recording), import(output.path()));
        assert_eq!(before.events.len(), 19 * pids.len());
        assert_eq!((after.events, after.processes), (before.events, before.processes));
        // The tables have each kernel's stream, but not those of the waits.
        let codes = Vec::from_iter(after.notes.iter().map(|note| note.split(':').next().unwrap()));
        assert_eq!(codes, ["inferred_dependencies"; 3]);
    }
}
