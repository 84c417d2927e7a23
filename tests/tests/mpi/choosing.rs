//! Settings, pauses, profiles and ranks. Most run one rank, with no launcher.

use std::path::PathBuf;

use roctap_tests::{Finished, Mpi, Place, counts, csv_rows, run};
use serde_json::Value;

use crate::{ECHO, recorded};

fn alone() -> PathBuf {
    Mpi::Mpich.program("mpi/alone.c").compile().unwrap()
}

fn record(settings: &[&str], args: &[&str]) -> (Place, Finished) {
    let place = Place::new();
    let finished = run(Mpi::singleton(&mut place.record_with("default", settings, &alone(), args)));
    (place, finished.success())
}

fn ranks_in(report: &Value) -> Vec<Option<u64>> {
    let mut ranks = Vec::from_iter(
        report["processes"].as_array().unwrap().iter().map(|it| it["rank"].as_u64()),
    );
    ranks.sort();
    ranks
}

#[test]
fn the_profiles_that_record_calls_record_mpi_once() {
    for profile in [
        "--profile=critical-path",
        "--profile=full",
        "--profile=functions",
        "plugins=critical-trace",
    ] {
        let (place, _) = record(&[profile], &[]);
        let names =
            ["Barrier", "Finalize", "Init", "Irecv", "Send", "Wait"].map(|it| format!("MPI_{it}"));
        let report = place.report();
        assert_eq!(counts(&report, "api"), Vec::from_iter(names.iter().map(|it| (&**it, 1))));
        assert_eq!(recorded::ranks(&place)[&0].exchanges.len(), 6, "{profile}");
    }
}

#[test]
fn a_filter_leaves_calls_out_and_keeps_their_steps() {
    let (place, finished) = record(&["exclude=^MPI_(Wait|Send)$"], &[]);
    assert!(!finished.stderr.contains("warning"), "{}", finished.stderr);
    recorded::ranks(&place)[&0].assert_lines(&ECHO.replace("MPI_Wait", "").replace("MPI_Send", ""));
}

#[test]
fn without_the_domain_only_the_rank_is_taken_and_with_the_switch_off_nothing() {
    for (setting, rank) in [("--profile=gpu", Some(0)), ("host.mpi=false", None)] {
        let (place, _) = record(&[setting], &[]);
        let report = place.report();
        assert_eq!((counts(&report, "api"), ranks_in(&report)), (vec![], vec![rank]));
        assert!(recorded::ranks(&place).is_empty());
    }
}

#[test]
fn a_pause_leaves_no_request_open_and_no_collective_uncounted() {
    recorded::ranks(&record(&[], &["paused"]).0)[&0].assert_lines(
        "MPI_Init:new 1 0 0;new 2 0 0;coll 1 0 Loose 0 0 0
         MPI_Irecv:+recv 1 0 1 4
         MPI_Comm_dup:coll 1 1 Loose 0 0 0;new 3 0 0
         :got 0 1 4
         :new 4 0 0
         MPI_Send:send 1 0 2 4
         MPI_Wait:
         MPI_Barrier:coll 3 1 All 0 0 0
         MPI_Finalize:coll 1 3 Loose 0 0 0",
    );
}

#[test]
fn a_call_allocates_nothing_and_keeps_errno() {
    let (place, recorded) = record(&[], &["steady"]);
    let plain = run(Mpi::singleton(&mut place.command(alone(), &["steady"]))).success();
    assert_eq!(recorded.stdout, plain.stdout);
    assert!(counts(&place.report(), "api").contains(&("MPI_Wait", 2000)));
}

#[test]
fn mpis_rank_replaces_a_wrong_variable() {
    let (place, app) = (Place::new(), Mpi::Mpich.program("mpi/sum.c").compile().unwrap());
    let mut job = Mpi::Mpich.record_each(&place, 2, &[], &app);
    assert_eq!(run(job.env("OMPI_COMM_WORLD_RANK", "7")).success().stdout, "1\n");
    assert_eq!(ranks_in(&place.report()), [Some(0), Some(1)]);
}

#[test]
fn a_worker_with_an_mpi_of_its_own_keeps_its_launchers_rank() {
    let place = Place::new();
    run(Mpi::singleton(place.record(&[], &alone(), &[]).env("RANK", "3"))).success();
    assert_eq!(ranks_in(&place.report()), [Some(3)]);
}

#[test]
fn two_launches_have_keys_of_their_own() {
    let app = Mpi::OpenMpi.program("mpi/sum.c").compile().unwrap();
    let [first, second] = [(); 2].map(|()| {
        let place = Place::new();
        run(&mut Mpi::OpenMpi.record_each(&place, 2, &[], &app)).success();
        recorded::ranks(&place)[&0].communicators[&1].0.key
    });
    assert_ne!(first, second);
}

#[test]
fn hip_calls_nest_in_mpis_and_both_are_exported() {
    let (place, app) = (Place::new(), Mpi::Mpich.program("mpi/nested.hip").compile().unwrap());
    run(Mpi::singleton(&mut place.record(&["--virtual-gpu"], &app, &[]))).success();
    let text = run(&mut place.roctap(&["report", "run"])).success().stdout;
    assert!(text.contains("MPI calls") && text.contains("MPI_Comm_dup"), "{text}");
    let csv = place.export("csv");
    let [mpi, hip] = ["mpi", "hip"].map(|it| csv_rows(&csv.join(format!("{it}_api_trace.csv"))));
    let names = Vec::from_iter(mpi.iter().map(|row| [&*row["Domain"], &*row["Function"]]));
    assert_eq!(names, ["MPI_Init", "MPI_Comm_dup", "MPI_Finalize"].map(|it| ["MPI_API", it]));
    let launch = hip.iter().find(|row| row["Function"] == "hipLaunchKernel").unwrap();
    let [outer, inner] = [&mpi[1], launch]
        .map(|row| ["Start_Timestamp", "End_Timestamp"].map(|it| row[it].parse::<u64>().unwrap()));
    assert!([outer[0], inner[0], inner[1], outer[1]].is_sorted());
    let kernels = csv_rows(&csv.join("kernel_trace.csv"));
    assert_eq!(
        Vec::from_iter(kernels.iter().map(|it| &it["Correlation_Id"])),
        [&launch["Correlation_Id"]]
    );
}
