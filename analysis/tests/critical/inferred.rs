//! Traces that state no dependency.

use crate::script::*;

#[test]
fn queues_names_and_times_give_the_path_and_the_answer_says_so() {
    let mut s = Script::without_links();
    s.call("hipLaunchKernel", (0, 5)).kernel("produce", 1, (10, 2000));
    s.call("hipLaunchKernel", (5, 10)).kernel("side", 1, (2002, 3000));
    s.call("hipLaunchKernel", (10, 15)).kernel("early", 2, (20, 400));
    s.call("hipLaunchKernel", (15, 20)).kernel("consume", 2, (2005, 5000));
    s.call("hipStreamSynchronize", (20, 5010)).call("hipMemcpy", (5010, 5200)).copy((5050, 5190));
    let run = s.run();
    assert_eq!(
        path(&run.whole()),
        "hipLaunchKernel 5, launch latency 5, produce 1990, queueing 5, consume 2995, wake-up 10, \
         blocking copy 40, MEMORY_COPY_HOST_TO_DEVICE 140, wake-up 10"
    );
    assert_eq!(caveats(&run.whole()), ["inferred"]);
}

#[test]
fn a_device_sync_waits_for_every_queue() {
    let mut s = Script::without_links();
    s.call("cudaLaunchKernel", (0, 0)).kernel("long", 1, (0, 500));
    s.call("cudaLaunchKernel", (0, 0)).kernel("short", 2, (0, 300));
    assert_eq!(s.call("cudaDeviceSynchronize", (1, 510)).run().predict(&["long=0"]), 310);
}

#[test]
fn threads_with_no_links_are_apart_and_the_answer_says_so() {
    let answer = Script::without_links().call("a", (0, 10)).on(2).call("b", (5, 30)).run().whole();
    assert_eq!(
        (path(&answer), caveats(&answer)),
        ("untraced wait 5, b 25".into(), vec!["unlinked"])
    );
}

#[test]
fn kernels_alone_are_ordered_by_their_queues() {
    let mut s = Script::without_links();
    let answer = s
        .kernel("a", 1, (0, 100))
        .kernel("b", 1, (105, 200))
        .kernel("c", 1, (300, 310))
        .run()
        .whole();
    assert_eq!(path(&answer), "a 100, queueing 5, b 95, untraced wait 100, c 10");
    assert_eq!(caveats(&answer), ["inferred", "unlaunched"]);
}
