//! The report across the ranks of real jobs.

use roctap_tests::{Mpi, Place, program, rccl, run};
use serde_json::{Value, json};

const S: i64 = 1_000_000_000;

/// Runs four ranks, of which rank 3 starts with these words before it.
fn report(mpi: Mpi, options: &[&str], before_rank_3: &str) -> Value {
    let (place, app) =
        (Place::new(), mpi.program("mpi/uneven.c").flags(["-rdynamic"]).compile().unwrap());
    let script = format!(
        r#"[ "$OMPI_COMM_WORLD_RANK$PMI_RANK" = 3 ] && exec {before_rank_3} "$0"; exec "$0""#
    );
    run(mpi.record_all(&place, 4, options, "sh".as_ref()).args(["-c", &script]).arg(app)).success();
    place.report()
}

fn route(from: u32, to: u32, library: &str, bytes: u32) -> Value {
    json!({"from": from, "to": to, "library": library, "messages": 1, "bytes": bytes})
}

fn transfers(report: &Value, name: &str) -> Value {
    let row = report["communication"].as_array().unwrap().iter().find(|it| it["name"] == name);
    let row = row.unwrap_or_else(|| panic!("{}", report["communication"]));
    assert!(row["gb_per_s"].as_f64().unwrap() > 0.0);
    json!([row["transfers"], row["sent_bytes"], row["received_bytes"]])
}

#[test]
fn a_rank_whose_clock_is_shifted_by_seconds_is_put_back() {
    // MPICH's ranks cannot share memory across user namespaces.
    for (date_error_s, basis) in [(0, "clock_pairs"), (30, "collectives")] {
        let shift =
            format!("env DATE_ERROR_S={date_error_s} unshare --map-root-user --time --boottime 7");
        let report = report(Mpi::OpenMpi, &[], &shift);
        let (job, clock) = (&report["job"], &report["job"]["clocks"][1]);
        assert_eq!((&clock["ranks"], &clock["basis"]), (&json!([3]), &json!(basis)), "{job:#}");
        let [offset_ns, error_ns] = ["offset_ns", "error_ns"].map(|it| clock[it].as_i64().unwrap());
        assert!((offset_ns + 7 * S).abs() <= error_ns && error_ns < 3 * S, "{clock:#}");
        assert_eq!(job["straggler"]["rank"], 2, "{job:#}");
        let finding = &report["findings"][0];
        assert_eq!((&finding["code"], &finding["rank"]), (&json!("rank_imbalance"), &json!(2)));
        assert_eq!(job["matrix"], json!([route(0, 2, "mpi", 80), route(1, 3, "mpi", 88)]));
        assert_eq!(transfers(&report, "MPI_Allreduce"), json!([16, 12_800, 12_800]));
        assert_eq!(transfers(&report, "MPI_Irecv"), json!([2, 0, 168]));
    }
}

#[test]
fn the_function_tracer_has_the_same_figures() {
    let report = report(Mpi::Mpich, &["--profile=functions"], "");
    let job = &report["job"];
    assert_eq!((&job["straggler"]["rank"], &job["clocks"]), (&json!(2), &json!([])), "{job:#}");
    assert!(job["times"]["setup_ns"]["min"].as_u64().unwrap() > 0);
    assert!(job["ranks"][1]["cpus"].as_str().unwrap().starts_with(char::is_numeric));
    assert_eq!(transfers(&report, "collectives")[1], 12_800);
}

#[test]
fn rccls_ranks_need_no_launcher() {
    let (place, app) = (Place::new(), rccl::link(program("rccl/ranks.hip")).compile().unwrap());
    run(&mut place.record(&["--virtual-gpu"], &app, &["groups"])).success();
    let report = place.report();
    let expected = [(0, 1, 20), (0, 2, 3), (1, 2, 20), (2, 0, 20)];
    assert_eq!(
        report["job"]["matrix"],
        json!(expected.map(|(from, to, bytes)| route(from, to, "rccl", bytes)))
    );
    assert_eq!(transfers(&report, "ncclAllReduce+ncclRecv+ncclSend"), json!([3, 81, 81]));
    let gpus = report["job"]["ranks"].as_array().unwrap().iter().map(|it| it["gpus"].clone());
    assert_eq!(Value::from_iter(gpus), json!([[0], [1], [0]]));
}
