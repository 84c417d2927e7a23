//! The critical path for a person who asks what to speed up. The answer comes first, then the
//! evidence, and the notes last.

use std::cmp::Reverse;
use std::io::{self, Write};

use roctap_analysis::critical::{Answer, Ranked, Scaled, Work};

use super::spread::Spread;
use super::{Shown, path, share};
use crate::report::grid::{Page, optional, time, total};
use crate::report::notes::SIMULATED;
use crate::terminal::{Tone, counted, escape, shell_word};

const MAX_ON_PATH: usize = 20;
/// For each of the lesser tables.
const MAX_ROWS: usize = 10;

const KINDS: [(Work, &str); 5] = [
    (Work::Kernel, "kernels"),
    (Work::Copy, "copies"),
    (Work::Cpu, "CPU"),
    (Work::Mpi, "MPI"),
    (Work::Gap, "gaps"),
];

pub fn write(out: &mut impl Write, shown: Shown, shows_all: bool) -> io::Result<()> {
    let (answer, page) = (shown.answer, &mut Page::new(out, shows_all));
    if answer.process.simulated {
        page.banner(SIMULATED)?;
    }
    heading(page, shown)?;
    prediction(page, answer)?;
    ranking(page, answer)?;
    ranks(page, answer)?;
    let places = answer
        .by_place
        .iter()
        .map(|(place, ns)| [total(*ns, false), share(*ns, answer.length_ns()), place.to_string()]);
    page.table_of(MAX_ROWS, "By thread and queue", &["On path", "Share", "Where"], places)?;
    path::write(page, answer)?;
    if shown.lists_events {
        path::write_events(page, answer)?;
    }
    instances(page, shown)?;
    closing(page, shown)
}

fn heading(page: &mut Page, shown: Shown) -> io::Result<()> {
    let (answer, process) = (shown.answer, &shown.answer.process);
    writeln!(page.out, "{}\n", escape(&answer.verdict()))?;
    let mut line = |label: &str, text: &str| writeln!(page.out, "  {label:8} {}", escape(text));

    let program = Some(process.program_name()).filter(|name| !name.is_empty());
    let remarks = [program.map(String::from), process.rank.map(|rank| format!("rank {rank}"))];
    match remarks.into_iter().flatten().collect::<Vec<_>>().join(", ") {
        _ if answer.members.len() > 1 => {
            let of = program.map_or(String::new(), |program| format!(" ({program})"));
            line("Job", &format!("{} processes{of}", answer.members.len()))?
        }
        remarks if remarks.is_empty() => line("Process", &process.pid.to_string())?,
        remarks => line("Process", &format!("{} ({remarks})", process.pid))?,
    }
    let window = shown.instance().map_or("the whole run".into(), |instance| {
        let which = match (shown.range.and_then(|it| it.instance), answer.instances.len()) {
            (None, 1) => String::new(),
            (None, count) => format!(" (#{}, the slowest of {count})", instance.number),
            (Some(_), _) => format!(" (#{})", instance.number),
        };
        format!("the range `{}`{which}", instance.name)
    });
    line("Window", &window)?;
    let mut kinds = KINDS.map(|(work, name)| (answer.time_on(work), name));
    kinds.sort_by_key(|&(ns, _)| Reverse(ns));
    let kinds = kinds.iter().filter(|&&(ns, _)| ns > 0);
    let kinds = kinds.map(|&(ns, name)| format!(", {} {name}", share(ns, answer.length_ns())));
    line("Path", &format!("{}{}", time(answer.length_ns()), kinds.collect::<String>()))?;
    if shown.is_partial() {
        line("Partial", "some of the run is missing; see the notes below")?;
    }
    writeln!(page.out)
}

fn prediction(page: &mut Page, answer: &Answer) -> io::Result<()> {
    if answer.what_if.is_empty() {
        return Ok(());
    }
    let (now_ns, then_ns) = (answer.length_ns(), answer.predicted_length_ns);
    let difference_ns = now_ns.abs_diff(then_ns);
    let change = match difference_ns {
        0 => "no change".into(),
        ns => {
            let direction = if then_ns < now_ns { "less" } else { "more" };
            format!("{} ({}) {direction}", time(ns), share(ns, now_ns))
        }
    };
    let rows = answer.what_if.iter().map(|Scaled { what_if, events }| {
        [what_if.factor.to_string(), events.to_string(), what_if.name.clone()]
    });
    let title = format!("Predicted: {}, which is {change}", time(then_ns));
    page.table_of(usize::MAX, &title, &["Factor", "Events", "Name contains"], rows)?;

    let moved = |it: &Ranked| it.on_path_ns.abs_diff(it.predicted_on_path_ns);
    let mut changed: Vec<_> = answer.by_name.iter().filter(|it| moved(it) > 0).collect();
    changed.sort_by_key(|it| Reverse(moved(it)));
    let rows = changed.into_iter().map(|it| {
        let [now, then] = [it.on_path_ns, it.predicted_on_path_ns].map(on_path);
        [now, then, it.work.as_str().into(), it.name.clone()]
    });
    page.table_of(MAX_ROWS, "How the path would change", &["Now", "Then", "Kind", "Name"], rows)
}

fn on_path(ns: u64) -> String {
    if ns == 0 { "-".into() } else { total(ns, false) }
}

/// Two tables, so that a long path does not hide the large kernels that are not worth the work.
fn ranking(page: &mut Page, answer: &Answer) -> io::Result<()> {
    let rest = |it: &Ranked| {
        let [whole, slack] = [it.total_ns, it.slack_ns].map(|ns| total(ns, false));
        [whole, it.count.to_string(), slack, it.work.as_str().into(), it.name.clone()]
    };
    let headings = ["On path", "Share", "Total", "Count", "Slack", "Kind", "Name"];
    let rows = answer.by_name.iter().filter(|it| it.on_path_ns > 0).map(|it| {
        let first = [on_path(it.on_path_ns), share(it.on_path_ns, answer.length_ns())];
        [&first[..], &rest(it)].concat()
    });
    page.table_of(MAX_ON_PATH, "On the path: speed these up", &headings, rows)?;
    let rows = answer.by_name.iter().filter(|it| it.on_path_ns == 0 && it.work != Work::Gap);
    let rows = rows.map(rest);
    page.table_of(MAX_ROWS, "Off the path: speeding these up gains nothing", &headings[2..], rows)
}

fn ranks(page: &mut Page, answer: &Answer) -> io::Result<()> {
    let mut members: Vec<_> = answer.members.iter().filter(|_| answer.members.len() > 1).collect();
    members.sort_by_key(|it| Reverse(it.1));
    let rows = members.into_iter().map(|(process, ns)| {
        let rank = optional(process.rank);
        let (pid, host) = (process.pid.to_string(), process.host.clone());
        [on_path(*ns), share(*ns, answer.length_ns()), rank, pid, host]
    });
    page.table_of(MAX_ROWS, "By rank", &["On path", "Share", "Rank", "Process", "Host"], rows)
}

fn instances(page: &mut Page, shown: Shown) -> io::Result<()> {
    let Answer { instances, over_instances, what_if, .. } = shown.answer;
    if instances.len() < 2 {
        return Ok(());
    }
    let spreads = [
        ("measured", Spread::measured(instances)),
        ("predicted", Spread::predicted(instances).filter(|_| !what_if.is_empty())),
    ];
    let rows = spreads.into_iter().filter_map(|(name, spread)| {
        let Spread { min_ns, median_ns, mean_ns, p95_ns, max_ns, slowest } = spread?;
        let figures = [min_ns, median_ns, mean_ns, p95_ns, max_ns].map(|ns| total(ns, false));
        Some([&figures[..], &[format!("#{slowest}"), name.into()]].concat())
    });
    let title =
        format!("The {} ranges whose names start with `{}`", instances.len(), shown.prefix());
    page.table(&title, &["Min", "Median", "Mean", "95th", "Max", "Slowest", "Length"], rows)?;

    let sum_ns = over_instances.iter().map(|it| it.2).fold(0, u64::saturating_add);
    let rows = over_instances.iter().map(|(name, work, ns)| {
        [total(*ns, false), share(*ns, sum_ns), work.as_str().into(), name.clone()]
    });
    let headings = ["On path", "Share", "Kind", "Name"];
    page.table_of(MAX_ROWS, "On the paths of all of them", &headings, rows)?;
    if !page.shows_all {
        return Ok(());
    }
    page.whole_table("Each of them", &["Number", "Length", "Predicted", "Name"], || {
        instances.iter().map(|it| {
            let [now, then] = [it.length_ns, it.predicted_length_ns].map(|ns| total(ns, false));
            [format!("#{}", it.number), now, then, it.name.clone()]
        })
    })
}

fn closing(page: &mut Page, shown: Shown) -> io::Result<()> {
    let (answer, most) = (shown.answer, page.limit(MAX_ROWS));
    answer.caveats.iter().try_for_each(|it| page.remark(Tone::Warning, "Note", &it.text))?;
    let mut next = |text: &str| page.remark(Tone::Heading, "Next", text);
    if answer.members.len() > 1 {
        next("--rank or --pid shows one process alone, with its waits for the others")?;
    } else if !answer.other_pids.is_empty() {
        let pids: Vec<_> = answer.other_pids.iter().take(most).map(u32::to_string).collect();
        let more = if pids.len() < answer.other_pids.len() { " and more" } else { "" };
        let count = counted(answer.other_pids.len() as u64, "other process", "other processes");
        next(&format!("--pid shows {count}: {}{more}", pids.join(", ")))?;
    }
    let fastest = answer.instances.iter().min_by_key(|it| it.length_ns);
    if let Some(fastest) = fastest.filter(|it| it.length_ns < answer.length_ns()) {
        let word = shell_word(format!("{}#{}", shown.prefix(), fastest.number).as_ref());
        next(&format!("--range {word} shows the fastest instance"))?;
    }
    let is_a_thread = |it: &Ranked| answer.by_place.iter().any(|at| at.0.to_string() == it.name);
    if !shown.is_imported && answer.by_name.first().is_some_and(is_a_thread) {
        next("record with `--profile full`, whose samples name what a thread runs")?;
    }
    if answer.what_if.is_empty() {
        next("--what-if NAME=0.5 predicts what halving NAME would buy")?;
    }
    Ok(())
}
