//! Each thread's call tree, for a person.

use std::cmp::Reverse;
use std::io;

use roctap_analysis::Summary;
use roctap_analysis::summary::ProcessSummary;
use roctap_analysis::trees::{CallTree, Node, Role};

use super::functions::{self, Names};
use super::grid::{Page, indented};
use crate::terminal::counted;

pub const MAX_TREES: usize = 32;
const MAX_NODES: usize = 200;

const NO_TREE: &str = "There is no call tree. `roctap record` records them with `--profile functions` \
    or `--profile sampling`.";

const FOLDED: &str = "A folded call lies beyond the limits of the tracer's tree. What it called is \
    at the end of the tree, under \"called by\", for all folded calls of that function together.";

const CONTINUED: &str = "A continued call outlived its caller, or began before a fork. Calls, Mean, Min \
    and Max count it whole, on the row where it began; Total and Self have only the time that it spent \
    on each row.";

pub fn write(page: &mut Page, summary: &Summary) -> io::Result<()> {
    let rows = summary.functions.rows();
    let names = Names::new(&rows);
    let trees = || summary.trees();
    for (entry, tree) in trees().take(page.limit(MAX_TREES)) {
        write_tree(page, &title(entry, tree), &tree.nodes, &names)?;
    }
    match trees().count() {
        0 if !summary.has_sampler() => writeln!(page.out, "{NO_TREE}")?,
        count if count > page.limit(MAX_TREES) => {
            let more = counted((count - MAX_TREES) as u64, "more thread", "more threads");
            writeln!(page.out, "And {more}; --all or --json lists them\n")?;
        }
        _ => {}
    }
    let shown = page.limit(MAX_TREES);
    let nodes = || trees().take(shown).flat_map(|(_, tree)| &tree.nodes);
    if nodes().any(|node| node.totals.continued > 0) {
        writeln!(page.out, "{CONTINUED}\n")?;
    }
    if nodes().any(|node| node.role != Role::Exact) {
        writeln!(page.out, "{FOLDED}\n")?;
    }
    functions::explain_throttling(page, &rows)
}

fn title(entry: &ProcessSummary, tree: &CallTree) -> String {
    let rank = entry.process.rank.map_or(String::new(), |rank| format!(", rank {rank}"));
    let (pid, CallTree { thread, thread_name, .. }) = (entry.process.pid, tree);
    let thread = match thread {
        0 => "Other threads".into(),
        _ => format!("Thread {thread} ({thread_name})"),
    };
    format!("{thread} of process {pid}{rank}: {}", entry.title())
}

fn write_tree(page: &mut Page, title: &str, nodes: &[Node], names: &Names) -> io::Result<()> {
    let measurements = functions::measurement_names(nodes.iter().map(|node| &node.totals));
    let headings = functions::HEADINGS.into_iter().chain(measurements.iter().copied());
    let lines = longest_first(nodes, page.limit(MAX_NODES)).into_iter().map(|node| {
        let mut line = Vec::from(functions::cells(&node.callee, &node.totals));
        line.extend(measurements.iter().map(|name| match node.totals.measured(name) {
            Some(measured) => functions::measured_total(&node.totals, measured),
            None => "-".into(),
        }));
        line.push(label(node, &names.of(&node.callee)));
        line
    });
    page.table_of(MAX_NODES, title, &headings.chain(["Name"]).collect::<Vec<_>>(), lines)
}

fn label(node: &Node, name: &str) -> String {
    match node.role {
        Role::Exact => indented(node.depth as usize, name),
        Role::Folded | Role::FoldedRecursive => indented(node.depth as usize, name) + " (folded)",
        Role::Gathering => format!("called by {name}"),
    }
}

/// The `count` longest nodes in the tree's order, and then the rest. A node counts as long as
/// anything below it, since a kernel may outlast the calls that launched it.
fn longest_first(nodes: &[Node], count: usize) -> Vec<&Node> {
    let mut weights = vec![0; nodes.len()];
    // The greatest weight at each depth, among the siblings seen so far.
    let mut heaviest: Vec<u64> = Vec::new();
    for (index, node) in nodes.iter().enumerate().rev() {
        let depth = node.depth as usize;
        weights[index] = node.totals.total_ns.max(heaviest.get(depth + 1).copied().unwrap_or(0));
        heaviest.resize(depth + 1, 0);
        heaviest[depth] = heaviest[depth].max(weights[index]);
    }
    let mut order: Vec<_> = (0..nodes.len()).collect();
    order.sort_by_key(|&index| Reverse(weights[index]));
    order[..count.min(nodes.len())].sort_unstable();
    order.into_iter().map(|index| &nodes[index]).collect()
}
