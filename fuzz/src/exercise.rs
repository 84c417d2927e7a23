//! Does with a recording all that `report`, `critical-path` and `export` do, short of printing.

use std::hint::black_box;
use std::path::Path;

use roctap_analysis::critical::{self, Question, WhatIf};
use roctap_analysis::samples::{Limits, Profile, RangeName, Samples, Selection, Tree, Weight};
use roctap_analysis::{Recording, Summary};
use roctap_export::perfetto::{self, CriticalPaths};
use roctap_export::{
    Error, call_chain, chrome, csv, firefox, folded, hatchet, html, parquet, pprof, rocpd,
};

/// How many ways there are to choose. Exports take most of the time, so an input gets only some.
pub const CHOICES: usize = 8;

/// Gives the number of events. The exports go to `scratch`.
pub fn all(recording: Recording, scratch: &Path, choice: usize) -> u64 {
    let (recording, choice) = (recording.with_threads(1), choice % CHOICES);
    let summary = Summary::of(&recording);
    job(&summary);
    let range = (choice % 2 == 1).then(|| "step".parse::<RangeName>().unwrap());
    path(&recording, range.clone(), choice & 2 != 0);
    let selection = Selection { range: range.clone(), ..Selection::default() };
    let samples = Samples::new(&recording, selection);
    let samples = samples.or_else(|_| Samples::new(&recording, Selection::default()));
    let mut samples = samples.expect("nothing is chosen that could be missing");
    let weights = Weight::all(&summary);
    let weight = weights.get(choice % weights.len().max(1)).unwrap_or(&Weight::Samples);
    profile(&mut samples, weight, choice & 4 != 0);

    let (out, clocks) = (&scratch.join("out"), &summary.job.clocks);
    let written = match choice {
        // A run of samples is a packet for each, up to a million.
        0 | 1 if summary.sum(|it| it.samples()) > 10_000 => Ok(()),
        0 | 1 => {
            let paths = CriticalPaths { of_all: true, range };
            perfetto::write(&recording, clocks, &mut samples, true, paths, out).map(drop)
        }
        2 => csv::write(&recording, clocks, &mut samples, weight, true, out).map(drop),
        3 => call_chain::write(&recording, clocks, out)
            .and_then(|()| chrome::write(&recording, clocks, out)),
        4 => parquet::write(&recording, out)
            .map(drop)
            .and_then(|()| page(&recording, &summary, &mut samples, weight, &scratch.join("page"))),
        5 => folded::write_call_trees(&recording, out)
            .and_then(|()| hatchet::write_calls(&recording, out)),
        6 if summary.sampled().next().is_none() => rocpd::write(&recording, clocks, out),
        _ if summary.sampled().next().is_none() => Ok(()),
        6 => firefox::write(&mut samples, &summary, weight, true, out),
        _ => folded::write(&mut samples, weight, false, out)
            .and_then(|()| hatchet::write_samples(&mut samples, &summary, weight, true, out))
            .and_then(|()| pprof::write(&mut samples, &summary, weight, out)),
    };
    assert!(matches!(written, Ok(()) | Err(Error::Range(_))), "{written:?}");
    let counts = [
        summary.sum(|it| it.calls),
        summary.sum(|it| it.function_calls),
        summary.sum(|it| it.kernels),
        summary.sum(|it| it.samples()),
    ];
    counts.into_iter().fold(0, u64::saturating_add)
}

fn page<'r>(
    recording: &'r Recording,
    summary: &Summary,
    samples: &mut Samples<'r>,
    weight: &Weight,
    out: &Path,
) -> Result<(), Error> {
    let (shown, clocks) = (&Vec::from_iter(recording.processes()), &summary.job.clocks);
    let (path, profile) =
        (critical::ask(recording, &Question::default()).ok(), Profile::of(samples, false, None)?);
    let sampled = profile.groups.first().map(|group| (samples, group, weight));
    let sources = html::Sources { recording, clocks, shown, path: path.as_ref(), sampled };
    html::write(html::Content::default(), sources, out)
}

fn job(Summary { job, functions, processes, .. }: &Summary) {
    black_box((functions.rows(), job.polls_much(), job.times().overlap_percent()));
    job.ranks.iter().for_each(|rank| _ = black_box(job.causes(rank)));
    processes.iter().flat_map(|it| &it.damage).for_each(|it| _ = black_box(it.to_string()));
}

fn path(recording: &Recording, range: Option<RangeName>, predicts: bool) {
    let what_if = Vec::from_iter(predicts.then(|| WhatIf { name: "e".into(), factor: 2.5 }));
    match critical::ask(recording, &Question { range, what_if, ..Question::default() }) {
        Ok(it) => _ = black_box((it.verdict(), it.path().count(), it.events().count())),
        Err(error) => _ = black_box(error.to_string()),
    }
}

fn profile(samples: &mut Samples, weight: &Weight, per_thread: bool) {
    let profile = Profile::of(samples, per_thread, Some(20)).expect("the files are still there");
    for group in &profile.groups {
        let tree = Tree::new(group, samples.stacks(), true, weight);
        black_box((tree.flat(), tree.top_down(Limits::NONE).count()));
        black_box(tree.bottom_up(Limits::NONE).count());
        for bucket in group.buckets.values() {
            black_box(bucket.leaves(samples.stacks(), true, weight));
        }
    }
}
