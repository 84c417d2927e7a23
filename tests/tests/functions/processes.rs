//! One tree for each thread of each process image.

use crate::traced::{GCC, check_everywhere, trace};
use crate::tree::Node;

#[test]
fn each_thread_has_its_own_tree_with_its_destructors() {
    let workers =
        [1000, 2000, 3000].map(|calls| format!("worker\n  leaf x{calls}\nforget\n  leaf"));
    check_everywhere("plain.c", &["threads"], &format!("threads\n\n{}", workers.join("\n\n")));

    let traced = trace(&[], &GCC.compile("plain.c"), &["threads"]);
    let mut named = Vec::new();
    for thread in traced.threads().iter().filter(|thread| thread["thread"] != thread["pid"]) {
        let roots = Node::roots(thread);
        let worker = roots.iter().find(|root| root.row["name"] == "worker").unwrap();
        named.push(format!("{} {}", thread["thread_name"], worker.children[0].row["calls"]));
    }
    named.sort();
    assert_eq!(named, [1000, 2000, 3000].map(|calls| format!("\"worker {calls}\" {calls}")));
}

#[test]
fn threads_that_come_and_go_are_kept_apart_in_little_room() {
    let traced = trace(&[], &GCC.compile("plain.c"), &["many_threads"]);
    traced.assert_trees(&format!("many_threads{}", "\n\nworker\n  leaf x7".repeat(300)));
    assert!(traced.bytes() < 300 * (32 << 10), "{} bytes", traced.bytes());
}

#[test]
fn a_forked_child_continues_its_frames_and_counts_only_its_own_calls() {
    let expected = "
        forking
          region:region
            split
              leaf
            in_parent x5
          leaf

        forking x0 (continued)
          region:region x0 (continued)
            split x0 (continued)
            in_child x5
          leaf";
    check_everywhere("children.c", &["forking"], expected);
}

#[test]
fn a_fork_beside_a_busy_thread_copies_nothing_of_it() {
    let traced = trace(
        &["tracer.throttle_count=0"],
        &GCC.compile("children.c"),
        &["forking_beside_a_thread"],
    );
    let child = "\n\nforking_beside_a_thread x0 (continued)\n  split x0 (continued)\n  in_child";
    let parent = "forking_beside_a_thread\n  split x20\n    leaf x20";
    traced
        .assert_trees_of(|node| node["name"] != "churn", &(parent.to_owned() + &child.repeat(20)));
    assert_eq!((traced.get("churn", "calls"), traced.threads().len()), (1, 22));
}

#[test]
fn exec_leaves_the_old_image_open_and_starts_a_new_tree() {
    let expected = "
        execing (open)
          leaf
          replace (open)

        new_image
          leaf";
    trace(&[], &GCC.compile("children.c"), &["execing"]).assert_trees(expected);
}

/// Until it execs, the child is the parent's thread in all but its id.
#[test]
fn vfork_leaves_the_parents_tree_balanced() {
    let expected = "
        vforking
          spawn
            replace
            in_parent
          leaf

        new_image
          leaf";
    check_everywhere("children.c", &["vforking"], expected);
}
