//! Folded stacks, for flame graphs: one `frame;frame;... count` line for each stack, root first.
//!
//! Lines are in the order of their bytes, and none has a count of zero. Memory grows with the
//! distinct stacks, whose text is made only as it is written.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use roctap_analysis::Recording;
use roctap_analysis::samples::{Limits, Profile, Samples, Tree, Weight};
use roctap_support::text::is_disruptive;

use crate::{Error, output};

/// Writes the samples' stacks to the file `path`. With `by_line`, frames have their file and line.
pub fn write(
    samples: &mut Samples,
    weight: &Weight,
    by_line: bool,
    path: &Path,
) -> Result<(), Error> {
    let mut folder = Folder::default();
    for group in Profile::of(samples, false, None)?.groups {
        let stacks = samples.stacks();
        for row in Tree::new(&group, stacks, by_line, weight).top_down(Limits::NONE) {
            folder.add(row.depth, &stacks.label(row.site), row.own.get(weight).unwrap_or(0));
        }
    }
    folder.write(path)
}

/// Writes the function tracer's trees in their place, weighted in nanoseconds of self time.
/// Kernels, copies and started ranges are no part of any thread's time, and are left out.
pub fn write_call_trees(recording: &Recording, path: &Path) -> Result<(), Error> {
    let mut folder = Folder::default();
    for tree in recording.images().flatten().flat_map(|image| image.trees) {
        for node in &tree.nodes {
            folder.add(node.depth as usize, &node.callee.name, node.thread_ns());
        }
    }
    folder.write(path)
}

/// Joins the stacks that have the same text.
#[derive(Default)]
struct Folder {
    nodes: Vec<Node>,
    roots: Vec<usize>,
    places: HashMap<(Option<usize>, Arc<str>), usize>,
    /// By the name as it was given.
    names: HashMap<String, Arc<str>>,
    /// The stack that was added last.
    path: Vec<usize>,
}

struct Node {
    name: Arc<str>,
    count: u64,
    callees: Vec<usize>,
}

impl Folder {
    /// Takes the rows of a tree, each before those below it.
    fn add(&mut self, depth: usize, name: &str, count: u64) {
        self.path.truncate(depth);
        let caller = self.path.last().copied();
        let name = self.names.entry(name.into()).or_insert_with(|| harmless(name).into()).clone();
        let place = *self.places.entry((caller, name.clone())).or_insert_with(|| {
            let place = self.nodes.len();
            self.nodes.push(Node { name, count: 0, callees: Vec::new() });
            caller.map_or(&mut self.roots, |caller| &mut self.nodes[caller].callees).push(place);
            place
        });
        self.nodes[place].count = self.nodes[place].count.saturating_add(count);
        self.path.push(place);
    }

    fn write(&self, path: &Path) -> Result<(), Error> {
        output::replace_file(path, |out| Ok(self.write_lines(BufWriter::new(out))?))
    }

    fn write_lines(&self, mut out: impl Write) -> io::Result<()> {
        let (mut line, mut waiting) = (String::new(), self.endings(&self.roots, 0));
        while let Some((ending, callees, at)) = waiting.pop() {
            line.replace_range(at.., &ending);
            match callees {
                Some(callees) => waiting.extend(self.endings(callees, line.len())),
                None => writeln!(out, "{line}")?,
            }
        }
        out.flush()
    }

    /// The ways for a line of `at` bytes to go on, last first: to its count, or to more frames.
    fn endings(&self, places: &[usize], at: usize) -> Vec<(String, Option<&[usize]>, usize)> {
        let mut endings = Vec::new();
        for Node { name, count, callees } in places.iter().map(|&place| &self.nodes[place]) {
            endings.extend((*count > 0).then(|| (format!("{name} {count}"), None, at)));
            endings.push((format!("{name};"), Some(&callees[..]), at));
        }
        endings.sort_by(|a, b| b.0.cmp(&a.0));
        endings
    }
}

/// The format has no escapes. Readers also trim lines, take some that start with `#` for comments,
/// and take a number before the count for the other count of a differential graph.
fn harmless(name: &str) -> String {
    let mend = |c: char| match c {
        ';' => ':',
        _ if is_disruptive(c) => '_',
        _ => c,
    };
    let name = name.trim();
    let start = if name.is_empty() || name.starts_with('#') { "_" } else { "" };
    let name: String = start.chars().chain(name.chars().map(mend)).collect();
    let is_number = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_digit())
            && word.replacen('.', "", 1).bytes().all(|byte| byte.is_ascii_digit())
    };
    match name.rsplit_once(' ') {
        Some((words, last)) if is_number(last) => format!("{words}_{last}"),
        _ => name,
    }
}
