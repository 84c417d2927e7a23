//! Says in sentences who the straggler is, and how well the clocks agree.

use std::io;

use roctap_analysis::Kind;
use roctap_analysis::job::{Basis, Clocks, Job, Rank};

use super::listed;
use crate::report::grid::{Page, time};
use crate::terminal::{counted, escape};

const MAX_NAMED: usize = 16;

pub fn write(page: &mut Page, job: &Job) -> io::Result<()> {
    let Some((straggler, rank)) =
        job.straggler.as_ref().and_then(|it| Some((it, job.rank(it.rank)?)))
    else {
        writeln!(page.out, "Straggler: {}.", why_none(job))?;
        return write_last_seen(page, job);
    };
    let delay = if rank.waits.is_estimated { "about " } else { "" }.to_owned()
        + &time(rank.waits.delay_ns());
    let host = escape(&rank.host);
    writeln!(
        page.out,
        "Straggler: rank {} on {host}, which delays the others by {delay}.",
        rank.rank
    )?;
    evidence(job, rank).iter().try_for_each(|line| writeln!(page.out, "  {}.", escape(line)))?;
    if !straggler.rivals.is_empty() {
        let rivals = some_of(page, &straggler.rivals);
        writeln!(page.out, "  Other ranks with at least half that delay: {rivals}.")?;
    }
    write_last_seen(page, job)
}

fn why_none(job: &Job) -> &'static str {
    if job.ranks.iter().any(|it| it.ends_in_mpi) {
        "none in the calls that returned"
    } else if !job.ranks.iter().any(Rank::has_met_others) {
        "not known, as the ranks have no recorded collective or MPI message in common"
    } else if job.polls_much() {
        "not known, as ranks poll with probes or tests, and it does not show for whom"
    } else {
        "none. No rank delays the others by 5% of the elapsed time"
    }
}

/// In a job that hung, the ranks outside MPI are the ones to look at.
fn write_last_seen(page: &mut Page, job: &Job) -> io::Result<()> {
    let outside = Vec::from_iter(job.ranks.iter().filter(|it| !it.ends_in_mpi).map(|it| it.rank));
    let inside = counted((job.ranks.len() - outside.len()) as u64, "rank was", "ranks were");
    if outside.is_empty() {
        writeln!(page.out, "  Every rank was last seen inside an MPI call.")?;
    } else if outside.len() < job.ranks.len() {
        let outside = some_of(page, &outside);
        writeln!(page.out, "  {inside} last seen inside an MPI call. Not in one: {outside}.")?;
    }
    writeln!(page.out)
}

/// The first few, in the order of their numbers.
fn some_of(page: &Page, ranks: &[u32]) -> String {
    let mut shown = Vec::from_iter(ranks.iter().copied().take(page.limit(MAX_NAMED)));
    shown.sort_unstable();
    match ranks.len() - shown.len() {
        0 => listed(&shown),
        more => format!("{} and {more} more", listed(&shown)),
    }
}

pub fn evidence(job: &Job, rank: &Rank) -> Vec<String> {
    let (waits, mut lines) = (&rank.waits, Vec::new());
    if waits.last_arrivals > 0 {
        lines.push(format!(
            "It was the last to enter {} of {}. The others waited {} each for it, and it waited {}",
            waits.last_arrivals,
            match waits.is_estimated {
                true => counted(waits.collectives, "sampled collective", "sampled collectives"),
                false => counted(waits.collectives, "collective", "collectives"),
            },
            time(waits.caused_in_collectives_ns),
            time(waits.waited_in_collectives_ns),
        ));
    }
    if waits.caused_in_messages_ns > waits.waited_in_messages_ns {
        lines.push(format!(
            "Its peers spent {} on messages with it, and it spent {} on messages",
            time(waits.caused_in_messages_ns),
            time(waits.waited_in_messages_ns),
        ));
    }
    lines.extend(job.causes(rank).into_iter().map(|(name, it)| {
        format!(
            "It spent {}, and the others {} on average, in the {} {}",
            time(it.total_ns.max),
            time(it.total_ns.mean_of_others().round() as u64),
            if name.kind == Kind::Api { "call" } else { name.kind.name() },
            name.name,
        )
    }));
    lines
}

pub fn error(clocks: &Clocks) -> String {
    let is_contradicted = clocks.several().iter().any(|it| it.basis == Basis::Contradiction);
    match clocks.error_ns() {
        Some(ns) => format!("aligned to within {}", time(ns)),
        None if is_contradicted => {
            "the error is not known, as collectives contradict each other".into()
        }
        None => "the error is not known, as no collectives tie some of them to the first".into(),
    }
}

/// What to say of a timeline that has times from several clocks.
pub fn alignment(clocks: &Clocks) -> Option<String> {
    let all = clocks.several();
    let reference = all.iter().find(|it| it.basis == Basis::Reference)?;
    Some(format!(
        "times from {} clocks are put on that of {}: {}",
        all.len(),
        reference.host,
        error(clocks)
    ))
}
