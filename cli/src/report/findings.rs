//! Puts findings into words: what is wrong, what shows it, and what to try.

use std::io;

use roctap_analysis::findings::{self, Evidence, Fault, Finding};
use roctap_analysis::{Process, Summary, names};
use serde::{Serialize, Serializer};

use super::grid::{Page, time};
use super::job;
use crate::terminal::{Tone, counted, escape};

const NAME_COLUMNS: usize = 60;

/// One finding. It is also an item of the JSON's `findings`.
#[derive(Serialize)]
pub struct Advice {
    pub code: &'static str,
    pub title: &'static str,
    /// Sentences, which hold users' names unescaped.
    #[serde(serialize_with = "as_paragraph")]
    pub evidence: Vec<String>,
    pub suggestion: &'static str,
    pub cost_ns: u64,
    /// Of the kernels, calls, copies or late arrivals that the evidence counts.
    count: u64,
    pid: Option<u32>,
    rank: Option<u32>,
    other_processes: u64,
}

fn as_paragraph<S: Serializer>(sentences: &[String], out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(&sentences.join(" "))
}

/// The costliest first.
pub fn all(summary: &Summary) -> Vec<Advice> {
    findings::of(summary).iter().map(|finding| advice(summary, finding)).collect()
}

pub fn write(page: &mut Page, summary: &Summary) -> io::Result<()> {
    for Advice { title, evidence, suggestion, .. } in all(summary) {
        page.remark(Tone::Warning, "Finding", title)?;
        for sentence in evidence {
            writeln!(page.out, "{}", page.screen.wrap("  ", &escape(&sentence)))?;
        }
        writeln!(page.out, "{}\n", page.screen.wrap("  ", &format!("Suggestion: {suggestion}")))?;
    }
    Ok(())
}

fn advice(summary: &Summary, finding: &Finding) -> Advice {
    let Finding { fault, process, others } = finding;
    let (title, suggestion) = remedy(&fault.evidence);
    let (count, mut evidence) = evidence(summary, fault, *process);
    let is_one_of_several = summary.sum(|entry| entry.has_events.into()) > 1;
    if let Some(process) = process.filter(|_| is_one_of_several) {
        let whose =
            process.rank.map_or(format!("process {}", process.pid), |it| format!("rank {it}"));
        evidence.push(match *others {
            0 => format!("This is in {whose}."),
            _ => format!(
                "This is in {whose}, and {} it too.",
                counted(*others, "other has", "others have")
            ),
        });
    }
    let rank = match fault.evidence {
        Evidence::Straggler { rank } | Evidence::UnevenWork { rank, .. } => Some(rank),
        _ => process.and_then(|it| it.rank),
    };
    Advice {
        code: fault.evidence.code(),
        title,
        evidence,
        suggestion,
        cost_ns: fault.cost_ns,
        count,
        pid: process.map(|it| it.pid),
        rank,
        other_processes: *others,
    }
}

fn remedy(evidence: &Evidence) -> (&'static str, &'static str) {
    match evidence {
        Evidence::LaunchBound { .. } => (
            "launch-bound stretches",
            "Fuse these kernels, give each more work, or capture the loop in a HIP graph.",
        ),
        Evidence::NeedlessSync { .. } => (
            "needless synchronisation",
            "A stream runs its work in order, so wait only where the host reads a result. Order \
             streams with hipStreamWaitEvent.",
        ),
        Evidence::PageableCopies { .. } => (
            "pageable copies",
            "Allocate these host buffers with hipHostMalloc, or pin them once with hipHostRegister. \
             Only then can hipMemcpyAsync overlap other work.",
        ),
        Evidence::AllocationInLoop { .. } => (
            "allocation in a hot loop",
            "Allocate once, before the loop, or use a pool, as hipMallocAsync and hipFreeAsync do.",
        ),
        Evidence::Straggler { .. } | Evidence::UnevenWork { .. } => (
            "rank imbalance",
            "Share the work more evenly, or check this rank's GPU, CPU binding and node.",
        ),
    }
}

fn evidence(summary: &Summary, fault: &Fault, process: Option<&Process>) -> (u64, Vec<String>) {
    let cost = time(fault.cost_ns);
    match fault.evidence {
        Evidence::LaunchBound { gpu, stretches, kernels, busy_ns, longest_ns, ref commonest } => {
            let (mean, length) =
                (time(busy_ns / kernels.max(1)), time(longest_ns.1 - longest_ns.0));
            let since = time(longest_ns.0.saturating_sub(process.map_or(0, |it| it.start_ns)));
            let stretches = counted(stretches, "stretch", "stretches");
            let mut sentences = vec![
                format!(
                    "GPU {gpu} idled for {cost} between {kernels} kernels of {mean} on average."
                ),
                format!(
                    "Of {stretches}, the longest began {since} into the run and lasted {length}."
                ),
            ];
            let commonest = commonest.iter().map(|name| names::shorten(name, NAME_COLUMNS));
            sentences
                .extend(commonest.map(|name| format!("The commonest short kernel is {name}.")));
            (kernels, sentences)
        }
        Evidence::NeedlessSync { ref function, before_launch, repeated, all } => {
            let kinds = [
                (before_launch, "had only another launch after them"),
                (repeated, "came straight after a wait for the whole device"),
            ];
            let kinds =
                kinds.into_iter().filter(|it| it.0 > 0).map(|(n, what)| format!("{n} {what}"));
            let sentences = vec![
                format!("Of {all} waits for the GPU, {}.", Vec::from_iter(kinds).join(" and ")),
                format!("Most were {function}, and they cost about {cost}."),
            ];
            (before_launch + repeated, sentences)
        }
        Evidence::PageableCopies { copies, all, bytes } => {
            let (size, all) = (job::bytes(bytes), counted(all, "copy", "copies"));
            (
                copies,
                vec![format!(
                    "{copies} of {all} moved {size} of pageable host memory in about {cost}."
                )],
            )
        }
        Evidence::AllocationInLoop { ref function, reallocations: count } => {
            let sentences = vec![
                format!(
                    "{count} allocations, most by {function}, replaced memory that had been freed."
                ),
                format!("They and the frees, which wait for the GPU, took {cost}."),
            ];
            (count, sentences)
        }
        Evidence::Straggler { rank } => {
            let own = summary.job.rank(rank);
            let mut sentences = vec![format!("Rank {rank} delays the others by {cost}.")];
            let more = own.into_iter().flat_map(|own| job::evidence(&summary.job, own));
            sentences.extend(more.map(|sentence| sentence + "."));
            (own.map_or(0, |it| it.waits.last_arrivals), sentences)
        }
        Evidence::UnevenWork { rank, gpu_ns, others_gpu_ns } => {
            let (own, others) = (time(gpu_ns), time(others_gpu_ns));
            (
                0,
                vec![format!(
                    "Rank {rank} ran kernels for {own}, and the others for {others} on average."
                )],
            )
        }
    }
}
