//! What bounds a run, and what a speed-up would buy.
//!
//! [`ask`] rebuilds each process's dependency graph from its [links](roctap_recording::links), finds
//! the path through it and replays it. `docs/reference/critical-model.md` has the rules.
//!
//! | Step | Modules |
//! | --- | --- |
//! | Read the image | `gather`, `linked`, `facts`, `sampled`, `activity` |
//! | Add the edges | `launches`, `sweep`, `streams`, `plans`, `locks`, `signals`, `queues`, `guesses` |
//! | Fit them to the times | `skew`, `settle` |
//! | Join a job's processes | `roster`, `transfers`, `joining`, `meetings` |
//! | Answer | `window`, `spread`, `path`, `replay`, `slack`, `findings` |
//!
//! Time grows as n log n and memory as n, in the events of the job. Nothing recurses, and no
//! input gives a cycle or a panic.

mod activity;
mod answer;
mod caveats;
mod choice;
mod factors;
mod facts;
mod findings;
mod gather;
mod graph;
mod guesses;
mod joining;
mod launches;
mod linked;
mod locks;
mod meetings;
mod model;
mod names;
mod order;
mod path;
mod place;
mod plans;
mod question;
mod queues;
mod replay;
mod roster;
mod sampled;
mod settle;
mod signals;
mod skew;
mod slack;
mod spread;
mod streams;
mod sweep;
mod threads;
mod transfers;
mod verdict;
mod walk;
mod window;

pub use answer::{Answer, Caveat, Instance, Ranked, Scaled, Step, Work};
pub use place::{Owner, Place};
pub use question::{MAX_FACTOR, Question, Unanswerable, WhatIf};
pub use roster::{Job, Roster};
pub use spread::MAX_OPEN_INSTANCES;

use std::mem::take;

use self::factors::Factors;
use self::findings::Findings;
use self::model::Model;
use self::path::Path;
use self::replay::Replay;
use self::window::Window;
use crate::beside::beside;
use crate::{Image, Recording};

/// Answers for the process or the job that the question picks.
pub fn ask(recording: &Recording, question: &Question) -> Result<Answer, Unanswerable> {
    recording.announce("finding the critical path", 2);
    let choice = choice::choose(recording, question)?;
    let mut answer = match &choice.job {
        Some(job) => ask_job(recording, job, question)?,
        None => ask_image(recording, &choice.image, question)?,
    };
    answer.other_pids = choice.pids.into_iter().filter(|&pid| pid != answer.process.pid).collect();
    answer.caveats.extend(caveats::of_files("unreadable", &choice.unreadable));
    answer.caveats.extend(caveats::of_files("damaged", &choice.damaged));
    Ok(answer)
}

/// Answers for one image of the recording, whatever process the question names.
pub fn ask_image(
    recording: &Recording,
    image: &Image,
    question: &Question,
) -> Result<Answer, Unanswerable> {
    answer(joining::alone(recording, image, question.prefix())?, question)
}

/// Answers for one job of the recording, likewise. If it has several processes, the times are
/// those of the [aligned clocks](crate::job::Clocks).
pub fn ask_job(
    recording: &Recording,
    job: &Job,
    question: &Question,
) -> Result<Answer, Unanswerable> {
    answer(joining::join(recording, job, question.prefix())?, question)
}

fn answer(mut model: Model, question: &Question) -> Result<Answer, Unanswerable> {
    let (ranges, mut caveats) = (take(&mut model.ranges), take(&mut model.caveats));
    let (factors, mut replay) = (Factors::new(&model, &question.what_if)?, Replay::new(&model));
    let (window, spread) = match &question.range {
        Some(range) => spread::measure(&model, &mut replay, &factors, ranges, range)?,
        None => (Window::of_run(&model).ok_or(Unanswerable::Empty)?, Default::default()),
    };
    let prediction = (!factors.0.is_empty()).then(|| replay.predict_path(&window, &factors));
    drop(replay);
    let graph = &model.graph;
    let (slacks_ns, (times, path)) = beside(
        || slack::of(graph, &window),
        || {
            let path = Path::of(&model, &window);
            (path.times(&model, window.span.clone()), path)
        },
    );
    caveats.extend(spread.caveats);
    caveats.extend(prediction.as_ref().and_then(|_| caveats::of_prediction(&model, &path)));

    let mut members: Vec<_> = model.members.iter().map(|it| (it.process.clone(), 0)).collect();
    for (place, ns) in &times.by_place {
        members[place.owner().map_or(0, |owner| owner.member)].1 += ns;
    }
    let leader = members.iter().rev().max_by_key(|it| it.1).ok_or(Unanswerable::Empty)?;

    let findings = Findings { model, span: window.span.clone(), path, slacks_ns };
    let sums = findings.sums(&times.by_name_ns);
    let scaled = question.what_if.iter().zip(&factors.0).map(|(what_if, matches)| {
        let counts = sums.iter().zip(&matches.names).filter(|it| *it.1).map(|it| it.0.count);
        Scaled { what_if: what_if.clone(), events: counts.sum() }
    });
    Ok(Answer {
        process: leader.0.clone(),
        members,
        other_pids: Vec::new(),
        begin_ns: window.span.start,
        end_ns: window.span.end,
        predicted_length_ns: prediction.as_ref().map_or(window.length_ns(), |it| it.0),
        what_if: scaled.collect(),
        by_name: findings.ranking(&sums, prediction.as_ref().map(|it| &it.1[..])),
        by_place: times.by_place,
        instances: spread.instances,
        chosen: spread.chosen,
        over_instances: spread.over_instances,
        caveats,
        findings,
    })
}
