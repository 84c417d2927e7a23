//! What holds of every call tree, whether its counters make sense or not.

mod synthetic;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use roctap_analysis::trees::{Node, Role};
use roctap_analysis::{Recording, Summary};
use roctap_recording::tree::{SiteKind, TracingText};
use synthetic::process;
use synthetic::tree::{ALONE, At, Tree, traced_image};
use tempfile::tempdir;

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

fn runner() -> TestRunner {
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(4), None);
    TestRunner::new(Config { cases: 150, rng_seed, failure_persistence, ..Config::default() })
}

fn children_ns(nodes: &[Node], index: usize) -> u64 {
    let depth = nodes[index].depth;
    let below = nodes[index + 1..].iter().take_while(|node| node.depth > depth);
    let children = below.filter(|node| node.depth == depth + 1 && !node.is_detached);
    children.map(|node| node.totals.total_ns).sum()
}

#[test]
fn times_add_up_and_filters_lose_none() {
    let path =
        (any::<prop::sample::Index>(), 0..NAMES.len(), 0..5000u64, 0..3u64, 0..12u64, 0..90u64);
    let outcome = runner().run(&prop::collection::vec(path, 1..30), |paths| {
        let [whole, filtered] = ["^$", "c"].map(|pattern| {
            let directory = tempdir().unwrap();
            let mut tree = Tree::new(traced_image(directory.path(), process(100)));
            tree.settings(ALONE, &[(TracingText::Exclude, pattern)]);
            let mut made: Vec<At> = vec![tree.region(None, "main").timed(&[150_000])];
            for &(parent, name, ns, thousands, probes, probe_ns) in &paths {
                let at = tree.region(Some(*parent.get(&made)), NAMES[name]).timed(&[ns]);
                made.push(if thousands > 0 {
                    at.throttled(1000 * thousands, probes, probe_ns)
                } else {
                    at
                });
            }
            Summary::of(&Recording::open(directory.path()).unwrap())
        });
        for summary in [&whole, &filtered] {
            let nodes = &summary.processes[0].trees[0].nodes;
            for (index, Node { totals, .. }) in nodes.iter().enumerate() {
                prop_assert_eq!(totals.self_ns + children_ns(nodes, index), totals.total_ns);
                prop_assert!(totals.total_ns - totals.estimated_ns >= totals.ended.total_ns);
            }
            let rows = summary.functions.rows();
            prop_assert_eq!(
                rows.iter().map(|(_, row)| row.self_ns).sum::<u64>(),
                nodes[0].totals.total_ns
            );
            prop_assert!(rows.iter().all(|(_, row)| row.total_ns <= nodes[0].totals.total_ns));
        }
        let [whole, filtered] = [&whole, &filtered].map(|summary| {
            let rows = summary.functions.rows().into_iter();
            rows.map(|(callee, row)| (callee.name.clone(), row.calls, row.total_ns))
                .collect::<Vec<_>>()
        });
        prop_assert_eq!(Vec::from_iter(whole.into_iter().filter(|row| row.0 != "c")), filtered);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn any_counters_and_links_give_a_tree_in_order() {
    let word = || prop_oneof![0..4u64, any::<u64>(), Just(u64::MAX), Just(1 << 63)];
    let role =
        prop::sample::select(&[Role::Exact, Role::Folded, Role::FoldedRecursive, Role::Gathering]);
    let path = (0..3u32, 0..12u32, 0..9u32, role, prop::array::uniform10(word()));
    let outcome = runner().run(&prop::collection::vec(path, 1..24), |paths| {
        use SiteKind::*;
        let directory = tempdir().unwrap();
        let recorder = traced_image(directory.path(), process(100));
        let mut trees = [Tree::new(recorder), Tree::new(recorder)];
        for tree in &mut trees {
            tree.settings(ALONE, &[(TracingText::Exclude, "^0x")]);
            for kind in [Unknown, Function, Region, Range, Call, Kernel, Copy, StartedRange] {
                tree.site(kind, "name", 1);
            }
        }
        for (index, &(parent_tree, parent, site, role, words)) in paths.iter().enumerate() {
            let tree = &mut trees[index % 2];
            let at = tree.path_under(Some((parent_tree, parent)), site, role);
            let c = at.counters;
            let cells = [&c.skipped, &c.entered, &c.moment_ns, &c.timed.count, &c.timed.total];
            let more = [
                &c.continued,
                &c.shifted_ns,
                &c.sampled,
                &c.sampled_ns,
                &c.continued_skipped,
                &c.timed.max,
            ];
            cells.into_iter().chain(more).zip(words).for_each(|(cell, word)| cell.set(word));
            tree.measure(at, "cpu_time", &words[..2]);
        }
        let summary = Summary::of(&Recording::open(directory.path()).unwrap());
        for (_, tree) in summary.trees() {
            let mut deepest = 0;
            for Node { depth, totals, .. } in &tree.nodes {
                prop_assert!(*depth <= deepest && totals.estimated_ns <= totals.total_ns);
                prop_assert!(totals.ended.deviation_ns().is_finite());
                deepest = depth + 1;
            }
        }
        Ok(())
    });
    outcome.unwrap();
}
