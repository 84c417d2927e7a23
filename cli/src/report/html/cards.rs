//! The head of the page: what ran, and the leading figures.

use std::collections::BTreeSet;
use std::path::Path;

use roctap_analysis::Summary;
use roctap_analysis::critical::Answer;
use roctap_export::html::{Card, Unit};

use super::ranks;
use crate::report::devices;
use crate::report::grid::{percent_of, time};
use crate::terminal::counted;

/// The program that did most, as a launcher's script does little.
pub fn title(summary: &Summary, input: &Path) -> String {
    let busiest = summary.processes.iter().max_by_key(|it| (it.kernels, it.calls, it.samples()));
    let program = busiest.map(|it| it.process.program_name());
    program.filter(|it| !it.is_empty()).map_or(input.display().to_string(), String::from)
}

pub fn facts(summary: &Summary, input: &Path) -> Vec<String> {
    let processes = ranks::with_events(summary);
    let hosts = BTreeSet::from_iter(processes.iter().map(|it| &it.process.host));
    let mut facts = vec![input.display().to_string()];
    facts.extend(summary.is_imported.then(|| "imported".into()));
    facts.push(match summary.job.ranks.len() as u64 {
        ranks @ 2.. => counted(ranks, "rank", "ranks"),
        _ => counted(processes.len() as u64, "process", "processes"),
    });
    facts.extend(match hosts.len() {
        2.. => Some(format!("{} hosts", hosts.len())),
        _ => hosts.into_iter().find(|host| !host.is_empty()).cloned(),
    });
    facts
}

pub fn all(summary: &Summary, path: Option<&Answer>) -> Vec<Card> {
    let mut cards = Vec::new();
    let mut add = |label: &str, value: f64, unit, detail| {
        cards.extend((value > 0.0).then(|| Card { label: label.into(), value, unit, detail }));
    };
    if let Some(path) = path {
        let percent = percent_of(path.time_on_gpu(), path.length_ns());
        add(
            "Critical path",
            path.length_ns() as f64,
            Unit::Ns,
            format!("{percent:.1}% on the GPU"),
        );
    } else {
        let longest_ns = ranks::with_events(summary).iter().map(|it| it.diagnosis.elapsed_ns).max();
        add("Elapsed", longest_ns.unwrap_or(0) as f64, Unit::Ns, "in the longest process".into());
    }
    let detail = match devices::uses(summary).count() {
        1 => "from first work to last".into(),
        gpus => format!("the mean of {gpus} GPUs"),
    };
    add("GPU busy", devices::mean_percent(summary), Unit::Percent, detail);
    if let Some((entry, memory)) = devices::memories(summary).first() {
        add(
            "Peak GPU memory",
            memory.peak_bytes as f64,
            Unit::Bytes,
            devices::place(&entry.process, memory.gpu),
        );
    }
    for (label, table) in [("Kernels", &summary.kernels), ("Copies and memsets", &summary.copies)] {
        let total = table.total();
        add(label, total.calls as f64, Unit::Count, format!("{} in all", time(total.total_ns)));
    }
    let functions = |count: usize| format!("of {}", counted(count as u64, "function", "functions"));
    let (calls, traced) = (summary.sum(|it| it.calls), summary.sum(|it| it.function_calls));
    add("API calls", calls as f64, Unit::Count, functions(summary.api.iter().count()));
    add("Traced calls", traced as f64, Unit::Count, functions(summary.functions.rows().len()));
    let threads = summary.sampled().flat_map(|it| it.1.threads.values());
    let threads = threads.filter(|thread| !thread.is_own && thread.samples > 0).count() as u64;
    let (samples, lost) = (summary.sum(|it| it.samples()), summary.sum(|it| it.lost_events));
    add(
        "Samples",
        samples as f64,
        Unit::Count,
        format!("of {}", counted(threads, "thread", "threads")),
    );
    add("Lost events", lost as f64, Unit::Count, "see the notes".into());
    cards
}
