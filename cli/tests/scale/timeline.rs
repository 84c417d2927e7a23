//! A long timeline is exported a part at a time, with the result of sorting it whole.

use serde_json::json;
use xtask::perfetto::{PROBLEMS, query_all};

use crate::running::Run;
use crate::synthetic::{image, process, thread};

#[test]
fn kernels_that_several_threads_report_share_one_track_and_keep_their_arrows() {
    const KERNELS: u64 = 10_000;
    let run = Run::new();
    let (recorder, mut launches) = (image(&run.input(), process(100)), Vec::new());
    thread(recorder, "main", |t| {
        for id in 1..=KERNELS {
            let depth = t.enter("hipLaunchKernel", id, 100 * id);
            launches.push(t.launch(id, 1, id, 100 * id + 1));
            t.exit(depth, 100 * id + 2);
        }
    });
    // The last one never finishes.
    launches.pop();
    for remainders in [0..1, 1..8, 8..10] {
        thread(recorder, "reporter", |t| {
            for &launch in launches.iter().filter(|it| remainders.contains(&(it.dispatch_id % 10)))
            {
                t.finish(launch, launch.time_ns + 10, launch.time_ns + 90);
            }
        });
    }
    let found = "select b.category, count(*) arrows, count(distinct b.track_id) tracks \
        from flow join slice a on slice_out = a.id join slice b on slice_in = b.id \
        where b.ts - a.ts in (1, 11) group by 1 order by 1";
    let [found, problems] = query_all(&run.export("perfetto", &[]).0, [found, PROBLEMS]).unwrap();
    let row = |category, arrows| json!({"category": category, "arrows": arrows, "tracks": 1});
    assert_eq!(
        (found, problems),
        (vec![row("kernel", KERNELS - 1), row("open_kernel", 1)], vec![])
    );
}
