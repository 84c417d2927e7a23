//! Call trees as text that does not depend on timing, and what must hold of any report's numbers.
//!
//! A line is `KIND:name xCALLS (open) (continued)`, indented by its depth. A function has no kind,
//! one call is not shown, and siblings are sorted.

use std::collections::BTreeMap;

use serde_json::Value;

#[track_caller]
pub fn number(row: &Value, field: &str) -> u64 {
    row[field].as_u64().unwrap_or_else(|| panic!("no number `{field}` in {row}"))
}

#[derive(Clone)]
pub struct Node<'a> {
    pub row: &'a Value,
    pub children: Vec<Node<'a>>,
}

impl<'a> Node<'a> {
    /// The roots of one entry of `call_trees`.
    pub fn roots(tree: &'a Value) -> Vec<Self> {
        let mut rows = tree["nodes"].as_array().unwrap().as_slice();
        let roots = Self::take(&mut rows, 0);
        assert!(rows.is_empty(), "a depth is skipped at {}", rows[0]);
        roots
    }

    fn take(rows: &mut &'a [Value], depth: u64) -> Vec<Self> {
        let mut nodes = Vec::new();
        while let Some((row, rest)) = rows.split_first()
            && number(row, "depth") == depth
        {
            *rows = rest;
            nodes.push(Self { row, children: Self::take(rows, depth + 1) });
        }
        nodes
    }

    fn text(&self, indent: usize, keep: &dyn Fn(&Value) -> bool) -> String {
        let row = self.row;
        let mut line = " ".repeat(indent);
        if row["kind"] != "function" {
            line += &format!("{}:", row["kind"].as_str().unwrap());
        }
        line += row["name"].as_str().unwrap();
        if row["calls"] != 1 {
            line += &format!(" x{}", row["calls"]);
        }
        if number(row, "open_calls") > 0 {
            line += " (open)";
        }
        if row["continued"] == true || row["continued"].as_u64() > Some(0) {
            line += " (continued)";
        }
        line + "\n" + &text(&self.children, indent + 2, keep)
    }

    /// Returns whether any time in this subtree is an estimate.
    fn check_times(&self) -> bool {
        let estimates = self.children.iter().filter(|child| child.check_times()).count();
        let is_estimate = estimates > 0 || self.row["timed_calls"] != self.row["calls"];
        let inside = self.children.iter().filter(|child| !runs_on_gpu(child.row));
        let inside: u64 = inside.map(|child| number(child.row, "total_ns")).sum();
        if !is_estimate {
            let (own, total) = (number(self.row, "self_ns"), number(self.row, "total_ns"));
            assert_eq!(own + inside, total, "self and callees are not the total of {}", self.row);
        }
        is_estimate
    }
}

fn runs_on_gpu(row: &Value) -> bool {
    row["kind"] == "kernel" || row["kind"] == "copy"
}

/// Leaves out the nodes that `keep` refuses, with all that is under them.
pub fn text(nodes: &[Node], indent: usize, keep: &dyn Fn(&Value) -> bool) -> String {
    let kept = nodes.iter().filter(|node| keep(node.row));
    let mut texts: Vec<_> = kept.map(|node| node.text(indent, keep)).collect();
    texts.sort();
    texts.concat()
}

/// Brings an expected text into the same form: one tree for each paragraph, in sorted order.
pub fn normalize(expected: &str) -> Vec<String> {
    fn sorted(lines: &mut &[&str], margin: usize, indent: usize) -> String {
        let mut texts = Vec::new();
        while let Some((line, rest)) = lines.split_first()
            && line.len() - line.trim_start().len() == margin + indent
        {
            *lines = rest;
            texts.push(format!("{}\n{}", &line[margin..], sorted(lines, margin, indent + 2)));
        }
        texts.sort();
        texts.concat()
    }
    let tree = |paragraph: &str| {
        let all: Vec<_> = paragraph.lines().filter(|line| !line.trim().is_empty()).collect();
        let mut lines = &all[..];
        let text = sorted(&mut lines, all[0].len() - all[0].trim_start().len(), 0);
        assert!(lines.is_empty(), "the expected text is badly indented at {:?}", lines[0]);
        text
    };
    let mut trees: Vec<_> = expected.split("\n\n").map(tree).collect();
    trees.sort();
    trees
}

/// The flat table must be the sum of the trees, and the times of each must add up.
pub fn check(report: &Value) {
    let (flat, trees) = (report["functions"].as_array(), report["call_trees"].as_array());
    let nodes = || trees.unwrap().iter().flat_map(|tree| tree["nodes"].as_array().unwrap());
    for row in flat.unwrap().iter().chain(nodes()) {
        let at = |field| number(row, field);
        assert!(at("open_calls") <= at("timed_calls") && at("timed_calls") <= at("calls"), "{row}");
        assert!(at("self_ns").max(at("estimated_ns")) <= at("total_ns"), "{row}");
        if at("timed_calls") > at("open_calls") {
            assert!((at("min_ns")..=at("max_ns")).contains(&at("mean_ns")), "{row}");
        }
    }
    let sums = |rows: &mut dyn Iterator<Item = &Value>| {
        let mut sums = BTreeMap::<_, u64>::new();
        for row in rows.filter(|row| !runs_on_gpu(row)) {
            *sums.entry(row["name"].to_string()).or_default() += number(row, "calls");
        }
        sums
    };
    assert_eq!(sums(&mut flat.unwrap().iter()), sums(&mut nodes()), "the table against the trees");
}

/// Where no node is left out or folded, each one's time is its own and its callees'.
pub fn check_times(roots: &[Node]) {
    for root in roots {
        root.check_times();
    }
}
