//! Launches of executable graphs.

use roctap_recording::links::{Act, NodeWork};

use crate::script::*;

const GRAPH: u64 = 99;

/// An empty name is a node with no work, and `copy` a copy.
fn define(s: &mut Script, time: u64, nodes: &[&str], edges: &[(u32, u32)]) {
    s.at(time, Act::NewGraph { graph: GRAPH });
    for (node, &name) in (0..).zip(nodes) {
        let (work, symbol) = match name {
            "" => (NodeWork::Other, String::new()),
            "copy" => (NodeWork::Copy, String::new()),
            "?" => (NodeWork::Kernel, String::new()),
            _ => (NodeWork::Kernel, format!("{name}.kd")),
        };
        s.link_with(Act::GraphNode { graph: GRAPH, node, work }, (time, time), &symbol);
    }
    for &(from, to) in edges {
        s.at(time, Act::GraphEdge { graph: GRAPH, from, to });
    }
}

fn launch(s: &mut Script, time: u64) -> &mut Script {
    s.does("hipGraphLaunch", Act::LaunchGraph { stream: A, graph: GRAPH }, (time, time))
}

#[test]
fn nodes_wait_for_their_edges_and_the_graph_for_its_stream() {
    let mut s = Script::new();
    let edges = [(0, 1), (0, 2), (1, 3), (2, 3), (3, 4), (4, 5)];
    define(&mut s, 0, &["top", "left", "right", "", "copy", "?"], &edges);
    s.launch(0, A, "before", (0, 100));
    launch(&mut s, 1).kernel("top", 1, (100, 200)).kernel("left", 2, (200, 250));
    s.kernel("right", 3, (200, 400)).copy((400, 450)).kernel("bottom", 4, (450, 500));
    let run = s.launch(2, A, "after", (500, 600)).run();
    let answer = run.whole();
    assert_eq!(kernels(&answer), ["before", "top", "right", "bottom", "after"]);
    assert_eq!((slack(&answer, "left"), caveats(&answer)), (150, vec![]));
    assert_eq!([run.predict(&["right=0"]), run.predict(&["COPY=0"])], [450, 550]);
}

#[test]
fn nodes_with_one_kernel_are_matched_in_the_order_of_queueing() {
    let mut s = Script::new();
    define(&mut s, 0, &["same", "x", "same", "y"], &[(0, 1), (2, 3)]);
    launch(&mut s, 0).kernel("same", 1, (5, 300)).kernel("same", 2, (0, 100));
    let run = s.kernel("x", 3, (300, 310)).kernel("y", 4, (100, 120)).run();
    assert_eq!((slack(&run.whole(), "y"), caveats(&run.whole())), (190, vec![]));
}

#[test]
fn a_kernel_on_two_branches_is_matched_whether_they_are_queued_depth_first_or_breadth_first() {
    let left = [("b", 1, (10, 20)), ("c", 1, (20, 30)), ("b", 1, (30, 40))];
    let right = [("b", 2, (10, 300)), ("d", 2, (300, 400))];
    for order in [
        [left[0], left[1], left[2], right[0], right[1]],
        [left[0], right[0], left[1], right[1], left[2]],
    ] {
        let mut s = Script::new();
        let edges = [(0, 1), (1, 2), (2, 3), (0, 4), (4, 5), (3, 6), (5, 6)];
        define(&mut s, 0, &["a", "b", "c", "b", "b", "d", "a"], &edges);
        launch(&mut s, 0).kernel("a", 1, (0, 10));
        order.into_iter().for_each(|(name, queue, span)| _ = s.kernel(name, queue, span));
        let answer = s.kernel("a", 1, (400, 410)).run().whole();
        assert_eq!((kernels(&answer), caveats(&answer)), (vec!["a", "b", "d", "a"], vec![]));
        assert_eq!(slack(&answer, "c"), 360);
    }
}

#[test]
fn a_launch_uses_the_graph_as_it_was_then() {
    let mut s = Script::new();
    define(&mut s, 0, &["a", "b"], &[(0, 1)]);
    launch(&mut s, 0).kernel("a", 1, (0, 100)).kernel("b", 2, (100, 200));
    define(&mut s, 1, &["c", "d"], &[(1, 0)]);
    launch(&mut s, 2).kernel("d", 3, (200, 300)).kernel("c", 4, (300, 400));
    assert_eq!(kernels(&s.run().whole()), ["a", "b", "d", "c"]);
}

#[test]
fn work_of_an_unknown_or_cyclic_graph_keeps_to_its_stream_and_queue_and_is_reported() {
    for is_defined in [false, true] {
        let mut s = Script::new();
        if is_defined {
            define(&mut s, 0, &["a", "b"], &[(0, 1), (1, 0)]);
        }
        s.launch(0, A, "before", (0, 100));
        launch(&mut s, 1).kernel("a", 1, (100, 200)).kernel("b", 1, (200, 300));
        let answer = s.sync(A, (2, 301)).run().whole();
        assert_eq!((kernels(&answer), caveats(&answer)), (vec!["before", "a", "b"], vec!["graph"]));
    }
}
