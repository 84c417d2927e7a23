//! Chooses the processes that the timeline has room for.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::{Result, anyhow, ensure};
use roctap_analysis::critical::Answer;
use roctap_analysis::job::Job;
use roctap_analysis::summary::ProcessSummary;
use roctap_analysis::{Process, Summary};
use roctap_config::processes::Ranks;
use roctap_export::html::MAX_PROCESSES;

use crate::report::job::listed;

/// How many are chosen for each reason.
const EACH: usize = 3;
/// Of more than these, the one that leads the critical path is moved to the top.
const IN_SIGHT: usize = 4;

/// Those with events or, if a program only waited, with the sampler's series.
pub fn with_events(summary: &Summary) -> Vec<&ProcessSummary> {
    match Vec::from_iter(summary.processes.iter().filter(|entry| entry.has_events)) {
        none if none.is_empty() => {
            summary.sampled().filter(|it| !it.1.series.is_empty()).map(|it| it.0).collect()
        }
        some => some,
    }
}

/// Those of them that are in the user's list, if there is one.
pub fn candidates<'a>(summary: &'a Summary, list: Option<&str>) -> Result<Vec<&'a ProcessSummary>> {
    let mut all = with_events(summary);
    let Some(list) = list else { return Ok(all) };
    let ranks = Ranks::new(&[list.into()]).map_err(|why| anyhow!("--ranks: {why}"))?;
    all.retain(|entry| ranks.has(entry.process.rank.unwrap_or(0)));
    ensure!(
        !all.is_empty(),
        "none of the ranks {list} has events; `roctap report` lists those that do"
    );
    Ok(all)
}

/// The stragglers, those with most of the critical path, those that did not finish, the busiest, and
/// then others at even steps.
pub fn choose<'a>(
    all: &[&'a ProcessSummary],
    job: &Job,
    path: Option<&Answer>,
) -> Vec<&'a Process> {
    let late = job.straggler.iter().flat_map(|it| [it.rank].into_iter().chain(it.rivals.clone()));
    let late = late.take(EACH).filter_map(|rank| {
        let pid = job.rank(rank)?.pid;
        all.iter().position(|it| (it.process.rank, it.process.pid) == (Some(rank), pid))
    });
    let mut members = Vec::from_iter(path.iter().flat_map(|answer| &answer.members));
    members.sort_by_key(|member| Reverse(member.1));
    let on_path = members.into_iter().take(EACH);
    let on_path = on_path.filter_map(|member| all.iter().position(|it| it.process == member.0));
    let unfinished = (0..all.len()).filter(|&at| !all[at].complete).take(EACH);
    let busiest = (0..all.len()).rev().max_by_key(|&at| {
        let entry = all[at];
        (entry.kernels, entry.calls.saturating_add(entry.function_calls), entry.samples())
    });
    let mut chosen = BTreeSet::from_iter(late.chain(on_path).chain(unfinished).chain(busiest));

    let others = Vec::from_iter((0..all.len()).filter(|at| !chosen.contains(at)));
    let room = (MAX_PROCESSES - chosen.len()).min(others.len());
    chosen.extend((0..room).map(|step| others[step * others.len() / room]));
    let mut chosen = Vec::from_iter(chosen.into_iter().map(|at| &all[at].process));
    if let Some(answer) = path.filter(|_| chosen.len() > IN_SIGHT) {
        chosen.sort_by_key(|&process| *process != answer.process);
    }
    chosen
}

pub fn note(shown: &[&Process], summary: &Summary) -> Option<String> {
    let ranks = Vec::from_iter(BTreeSet::from_iter(shown.iter().filter_map(|it| it.rank)));
    let (count, all) = (shown.len(), with_events(summary).len());
    let others = match ranks.is_empty() {
        true => ". For another, give its file as the input".into(),
        false => format!(": ranks {}. `--ranks` chooses others", listed(&ranks)),
    };
    (count < all).then(|| {
        format!("the timeline shows {count} of {all} processes{others}. The tables cover them all")
    })
}
