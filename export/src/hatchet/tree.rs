//! The tree that is written. Callees of one caller with the same kind and name are one node.

use std::cmp::Reverse;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use roctap_analysis::Kind;
use rustc_hash::FxHashMap;

/// Python's JSON parser and Hatchet both recurse, within a limit of 1,000 frames. What is deeper
/// goes beside its caller, so that every name keeps its own time.
const MAX_DEPTH: u32 = 200;

/// Stands for the caller of those that have none, and is not written.
pub const TOP: Place = Place(0);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place(u32);

/// A kind and a name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Label(Kind, u32);

pub struct Metric {
    pub name: String,
    /// Whether its values are nanoseconds.
    pub is_time: bool,
}

struct Node {
    label: Label,
    caller: Place,
    depth: u32,
}

pub struct Tree {
    metrics: Vec<Metric>,
    names: Vec<Arc<str>>,
    name_ids: FxHashMap<Arc<str>, u32>,
    /// Each after its caller.
    nodes: Vec<Node>,
    places: FxHashMap<(Place, Label), Place>,
    /// Each node's own metrics in turn.
    own: Vec<u64>,
}

impl Tree {
    pub fn new(metrics: Vec<Metric>) -> Self {
        let nodes = vec![Node { label: Label(Kind::Function, 0), caller: TOP, depth: 0 }];
        let (names, name_ids, places) = Default::default();
        Self { own: vec![0; metrics.len()], metrics, names, name_ids, nodes, places }
    }

    pub fn label(&mut self, kind: Kind, name: &str) -> Label {
        let id = self.name_ids.get(name).copied().unwrap_or_else(|| {
            let (id, name) = (self.names.len() as u32, Arc::<str>::from(name));
            self.name_ids.insert(name.clone(), id);
            self.names.push(name);
            id
        });
        Label(kind, id)
    }

    pub fn callee(&mut self, mut caller: Place, label: Label) -> Place {
        if self.nodes[caller.0 as usize].depth == MAX_DEPTH {
            caller = self.nodes[caller.0 as usize].caller;
        }
        *self.places.entry((caller, label)).or_insert_with(|| {
            let depth = self.nodes[caller.0 as usize].depth + 1;
            self.nodes.push(Node { label, caller, depth });
            self.own.extend(self.metrics.iter().map(|_| 0));
            Place(self.nodes.len() as u32 - 1)
        })
    }

    /// Takes the rows of another tree, each before those below it. `path` leads to the last one.
    pub fn descend(
        &mut self,
        path: &mut Vec<Place>,
        depth: usize,
        kind: Kind,
        name: &str,
    ) -> Place {
        path.truncate(depth);
        let label = self.label(kind, name);
        *path.push_mut(self.callee(path.last().copied().unwrap_or(TOP), label))
    }

    pub fn add(&mut self, node: Place, metric: usize, value: u64) {
        let sum = &mut self.own[node.0 as usize * self.metrics.len() + metric];
        *sum = sum.saturating_add(value);
    }

    /// Callees come heaviest first.
    pub fn write(mut self, out: &mut dyn Write) -> io::Result<()> {
        // Hatchet fails on an empty list.
        if self.nodes.len() == 1 {
            self.descend(&mut Vec::new(), 0, Kind::Function, "(nothing was recorded)");
        }
        let (width, mut totals) = (self.metrics.len(), self.own.clone());
        let mut callees = vec![Vec::new(); self.nodes.len()];
        for (at, node) in self.nodes.iter().enumerate().skip(1).rev() {
            let caller = node.caller.0 as usize;
            callees[caller].push(at);
            for metric in 0..width {
                let sum =
                    totals[caller * width + metric].saturating_add(totals[at * width + metric]);
                totals[caller * width + metric] = sum;
            }
        }
        for list in &mut callees {
            list.sort_by_key(|&at| (Reverse(&totals[at * width..][..width]), at));
        }
        let mut out = BufWriter::new(out);
        self.write_list(&mut out, 0, &callees, &totals)?;
        writeln!(out)?;
        out.flush()
    }

    /// Recurses no deeper than [`MAX_DEPTH`].
    fn write_list(
        &self,
        out: &mut impl Write,
        caller: usize,
        callees: &[Vec<usize>],
        totals: &[u64],
    ) -> io::Result<()> {
        write!(out, "[")?;
        for (position, &at) in callees[caller].iter().enumerate() {
            let Label(kind, name) = self.nodes[at].label;
            let name = serde_json::to_string(&*self.names[name as usize])?;
            writeln!(out, "{}", if position > 0 { "," } else { "" })?;
            // Hatchet looks here for a name that is empty.
            let spare = if name == r#""""# { r#""name":"","# } else { "" };
            write!(
                out,
                r#"{{{spare}"frame":{{"name":{name},"type":"{}"}},"metrics":"#,
                kind.name()
            )?;
            self.write_metrics(out, at, totals)?;
            write!(out, r#","children":"#)?;
            self.write_list(out, at, callees, totals)?;
            write!(out, "}}")?;
        }
        write!(out, "]")
    }

    fn write_metrics(&self, out: &mut impl Write, node: usize, totals: &[u64]) -> io::Result<()> {
        const NS_PER_S: u64 = 1_000_000_000;
        let mut before = '{';
        for (at, Metric { name, is_time }) in (node * self.metrics.len()..).zip(&self.metrics) {
            for (suffix, value) in [("", self.own[at]), (" (inc)", totals[at])] {
                write!(out, "{}", std::mem::replace(&mut before, ','))?;
                serde_json::to_writer(&mut *out, &format_args!("{name}{suffix}"))?;
                match is_time {
                    true => write!(out, ":{}.{:09}", value / NS_PER_S, value % NS_PER_S)?,
                    false => write!(out, ":{value}")?,
                }
            }
        }
        write!(out, "}}")
    }
}
