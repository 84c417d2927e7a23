//! One sentence on what bounds a window.

use super::{Answer, Work};

/// Longer names are cut, as templates run to pages.
const MAX_NAME_CHARS: usize = 80;

pub(super) fn of(answer: &Answer) -> String {
    let subject = if answer.instances.is_empty() { "This run" } else { "This range" };
    let kinds = [Work::Gap, Work::Mpi, Work::Cpu, Work::Copy, Work::Kernel];
    let most = kinds.into_iter().max_by_key(|&work| answer.time_on(work));
    let Some(first) = answer.by_name.iter().find(|it| Some(it.work) == most && it.on_path_ns > 0)
    else {
        return format!("{subject} takes no time.");
    };
    let share = |ns: u64| match 100.0 * ns as f64 / answer.length_ns() as f64 {
        ..1.0 => "under 1%".into(),
        percent => format!("{percent:.0}%"),
    };
    let (all, own) = (share(answer.time_on(first.work)), share(first.on_path_ns));
    let name = match first.name.char_indices().nth(MAX_NAME_CHARS) {
        Some((cut, _)) => format!("{}…", &first.name[..cut]),
        None => first.name.clone(),
    };
    let (bound, what) = match first.work {
        Work::Kernel => ("the GPU", "kernels take"),
        Work::Copy => ("copies", "they take"),
        Work::Cpu => ("the CPU", "its work takes"),
        Work::Gap => ("latency", "gaps take"),
        Work::Mpi => ("communication", "MPI calls take"),
    };
    let leader =
        answer.members.iter().find(|it| answer.members.len() > 1 && it.0 == answer.process);
    let leader = leader.map_or(String::new(), |(process, ns)| match process.rank {
        Some(rank) => format!(" Rank {rank} has {} of the path.", share(*ns)),
        None => format!(" Process {} has {} of the path.", process.pid, share(*ns)),
    });
    format!(
        "{subject} is bound by {bound}: {what} {all} of the critical path, led by {name} at \
         {own}.{leader}"
    )
}
