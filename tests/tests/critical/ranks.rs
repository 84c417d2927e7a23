//! Four ranks of real MPI on four virtual GPUs, of which rank 2 is slow.

use roctap_tests::{Mpi, Place, rccl, run};
use serde_json::{Value, json};
use xtask::perfetto;

use crate::answer::{Answer, Step};

const PLANTED_NS: u64 = 100_000_000;

/// `wrapper` comes before the slow rank's command.
fn record(mpi: Mpi, profile: &str, reducer: &str, wrapper: &str) -> Place {
    let (place, app) =
        (Place::new(), rccl::link(mpi.program("critical/job.hip")).compile().unwrap());
    let script =
        format!(r#"[ "$OMPI_COMM_WORLD_RANK$PMI_RANK" = 2 ] && exec {wrapper} "$@"; exec "$@""#);
    let options = ["--virtual-gpu", "--profile", profile];
    let mut command = mpi.record_all(&place, 4, &options, "sh".as_ref());
    run(command.args(["-c", &script, "sh"]).arg(app).arg(reducer).env("VKFD_GPUS", "4")).success();
    place
}

/// The rank, the GPU and the length of each planted kernel on the path.
fn planted(answer: &Answer) -> Vec<(Option<u32>, Option<u32>, u64)> {
    let is_planted = |step: &&Step| step.name.starts_with("timed_planted");
    answer.gpu_path().filter(is_planted).map(|it| (it.rank, it.gpu, it.duration_ns())).collect()
}

#[track_caller]
fn assert_blames_rank_2(place: &Place) -> Answer {
    let answer = Answer::of(place, "run", &[]);
    let kernels = planted(&answer);
    assert_eq!(Vec::from_iter(kernels.iter().map(|it| (it.0, it.1))), [(Some(2), Some(2)); 3]);
    assert_eq!(Vec::from_iter(answer.by_rank.iter().map(|it| it.rank)), [0, 1, 2, 3].map(Some));
    assert!(answer.by_rank[2].on_path_ns >= kernels.iter().map(|it| it.2).sum(), "{answer:?}");
    assert!(!answer.partial, "{:?}", answer.caveats);
    answer
}

#[test]
fn the_slow_rank_and_its_kernel_are_on_the_path() {
    for mpi in Mpi::BOTH {
        let place = record(mpi, "critical-path", "mpi", "");
        let whole = assert_blames_rank_2(&place).assert_certain();
        assert_eq!(planted(&whole), [(Some(2), Some(2), PLANTED_NS); 3]);
        let halved = Answer::of(&place, "run", &["--what-if", "planted=0.5"]);
        assert!((1..=3 * PLANTED_NS as i64 / 2).contains(&halved.saved_ns()), "{halved:?}");

        let steps = Answer::of(&place, "run", &["--range", "step"]);
        assert_eq!((steps.instances.len(), planted(&steps).len()), (3, 1));
        // Alone, another rank only seems to be slow in MPI.
        let alone = Answer::of(&place, "run", &["--rank", "0"]);
        let calls = alone.by_name.iter().filter(|it| it.kind == "mpi");
        assert!(planted(&alone).is_empty() && calls.map(|it| it.on_path_ns).sum::<u64>() > 0);
    }
}

#[test]
fn a_wait_in_a_probe_leads_to_the_slow_rank_under_either_tracer() {
    for profile in ["default", "critical-path"] {
        let place = record(Mpi::OpenMpi, profile, "probes", "");
        assert_blames_rank_2(&place);
        // The report blames the probes' time on a peer or counts it as polling, but never drops it.
        let waits = &place.report()["job"]["ranks"][0]["waits"];
        let ns = ["waited_in_messages_ns", "polled_ns"].map(|it| waits[it].as_u64().unwrap());
        assert!(ns[0] + ns[1] > PLANTED_NS, "{waits}");
    }
}

#[test]
fn the_path_passes_through_rccls_kernels_and_is_drawn_across_the_ranks() {
    let place = record(Mpi::OpenMpi, "critical-path", "rccl", "");
    let answer = assert_blames_rank_2(&place).assert_certain();
    // The stand-in's kernel takes 100 µs once all have started.
    let reducing = answer.row("ncclDevKernel");
    assert!(reducing.on_path_ns > 0 && reducing.total_ns < 9 * PLANTED_NS / 2, "{reducing:?}");

    let sql = "select p.pid as pid, sum(s.dur) as ns from slice s \
               join process_track t on s.track_id = t.id join process p using (upid) \
               where t.name = 'Critical path' group by p.pid order by p.pid";
    let mut expected = Vec::from_iter(answer.by_rank.iter().filter(|it| it.on_path_ns > 0));
    expected.sort_by_key(|it| it.pid);
    let expected = expected.iter().map(|it| json!({"pid": it.pid, "ns": it.on_path_ns}));
    assert_eq!(
        perfetto::query(&place.export("perfetto"), sql).unwrap(),
        Vec::<Value>::from_iter(expected)
    );
}

#[test]
fn a_slow_rank_whose_clock_is_shifted_is_found_with_the_default_profile() {
    let shift = "unshare --map-root-user --time --boottime 7000";
    let place = record(Mpi::OpenMpi, "default", "mpi", shift);
    let answer = assert_blames_rank_2(&place);
    assert!(answer.length_ns < 7000 * 1_000_000_000);
    let codes = Vec::from_iter(answer.caveats.iter().map(|it| &*it.code));
    assert_eq!(codes, ["inferred", "clocks"]);

    let text = run(&mut place.roctap(&["critical-path", "run"])).success().stdout;
    for part in ["  Job      4 processes (job)\n", "By rank\n", "rank 2 GPU 2 queue"] {
        assert!(text.contains(part), "{text}");
    }
}
