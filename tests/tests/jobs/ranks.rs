//! The ranks of one launch give one recording, whether roctap is inside the launcher or around it.

use std::fs;
use std::process::{Command, Stdio};

use roctap_recording::read::process_files;
use roctap_tests::{Finished, Mpi, Place, Running, release, run};

use crate::{busy, family, number, programs};

/// The rank and the calls of each process that made any.
fn calls(place: &Place) -> Vec<[i64; 2]> {
    busy(&place.report(), ["rank", "calls"])
}

fn each(ranks: i64, calls: i64) -> Vec<[i64; 2]> {
    (0..ranks).map(|rank| [rank, calls]).collect()
}

/// Starts `roctap record` for all ranks at once, under a launcher that gives no id.
fn launch(place: &Place, ranks: u32, options: &[&str], calls: &str) -> Vec<Finished> {
    let start = |rank: u32| {
        let mut record = place.roctap(&[&["record"], options, &["--"]].concat());
        record.arg(family()).args(["work", calls]).stdin(Stdio::null());
        Running::start(record.env("PMI_RANK", rank.to_string()).env("PMI_SIZE", ranks.to_string()))
    };
    let running: Vec<_> = (0..ranks).map(start).collect();
    running.into_iter().map(Running::wait).collect()
}

/// What the ranks say between them, all having ended with `status`.
#[track_caller]
fn words(ranks: Vec<Finished>, status: i32) -> String {
    assert!(ranks.iter().all(|rank| rank.status.code() == Some(status)), "{ranks:#?}");
    ranks.into_iter().map(|rank| rank.stderr).collect()
}

fn said_by_roctap(command: &mut Command) -> Vec<String> {
    let stderr = run(command).success().messages();
    stderr.lines().filter_map(|line| Some(line.strip_prefix("roctap: ")?.into())).collect()
}

#[test]
fn a_real_launcher_may_run_roctap_for_each_rank() {
    for mpi in Mpi::BOTH {
        let place = Place::new();
        let record = |options: &[&str], calls| {
            let mut command = mpi.record_each(&place, 4, options, &family());
            command.args(["work", calls]);
            command
        };
        assert_eq!(
            said_by_roctap(&mut record(&[], "1")),
            [
                "rank 0 recorded 1 call, 0 kernels and 0 copies from 1 process in run, which all ranks share",
                "next: roctap report run"
            ]
        );
        assert_eq!(calls(&place), each(4, 1));

        let again = run(&mut record(&[], "2"));
        assert!(!again.status.success() && again.stderr.contains("add --force"), "{again:?}");
        assert_eq!(calls(&place), each(4, 1));

        let said = said_by_roctap(&mut record(&["--force", "--set", "ranks=1,3"], "3"));
        assert!(said.len() == 2 && said[0].starts_with("rank 1 recorded 3 calls"), "{said:?}");
        assert_eq!(calls(&place), [[1, 3], [3, 3]]);
    }
}

#[test]
fn roctap_may_run_a_real_launcher_whose_daemons_are_left_out() {
    let app = family();
    let name = app.file_name().unwrap().to_str().unwrap();
    for mpi in Mpi::BOTH {
        let place = Place::new();
        let mut record = mpi.record_all(&place, 4, &["--profile", "full"], &app);
        // As in a batch script.
        record.args(["work", "2"]).envs([("ENVIRONMENT", "BATCH"), ("SLURM_PROCID", "0")]);
        let said = said_by_roctap(&mut record);
        assert!(
            said[0].ends_with("8 calls, 0 kernels and 0 copies from 4 processes in run"),
            "{said:?}"
        );
        assert_eq!((calls(&place), programs(&place.report())), (each(4, 2), vec![name; 4]));

        let options = ["--force", "--set", "processes.include=^(prte|mpiexec)"];
        run(mpi.record_all(&place, 2, &options, &app).args(["work", "2"]).env("SLURM_PROCID", "1"))
            .success();
        let report = place.report();
        let launchers = report["processes"].as_array().unwrap();
        assert!(
            !launchers.is_empty() && launchers.iter().all(|it| it["rank"].is_null()),
            "{report}"
        );
    }
}

#[test]
fn ranks_that_race_make_one_recording_and_never_mix_it_with_an_older_one() {
    let place = Place::new();
    let said = words(launch(&place, 16, &["-o", "run", "--tool", "absent.so"], "1"), 0);
    assert_eq!([said.matches("warning").count(), said.matches("next:").count()], [1, 1], "{said}");
    assert_eq!(calls(&place), each(16, 1));
    for ranks in [16, 17, 2] {
        let said = words(launch(&place, ranks, &["-o", "run"], "2"), 125);
        assert_eq!(said.matches("add --force").count(), ranks as usize, "{said}");
    }
    assert_eq!(calls(&place), each(16, 1));
    for (ranks, count) in [(16, 3), (16, 4), (5, 5)] {
        words(launch(&place, ranks, &["-o", "run", "--force"], &count.to_string()), 0);
        assert_eq!(calls(&place), each(ranks.into(), count));
    }

    // A run with no ranks replaces theirs, and is protected from them.
    run(&mut place.record(&["--force"], &family(), &["work", "6"])).success();
    words(launch(&place, 5, &["-o", "run"], "7"), 125);
    assert_eq!(calls(&place), [[-1, 6]]);
    assert_eq!(fs::read_dir(place.path("run")).unwrap().count(), 1);
}

#[test]
fn a_rank_may_start_after_another_has_ended_but_not_join_another_step() {
    let place = Place::new();
    let record = |step, rank, options: &[&str]| {
        let mut record = place.record(options, &family(), &["work", "1"]);
        run(record.envs([("SLURM_JOB_ID", "7"), ("SLURM_STEP_ID", step), ("SLURM_PROCID", rank)]))
    };
    record("0", "1", &["--force"]).success();
    record("0", "0", &["--force"]).success();
    assert_eq!(record("1", "2", &[]).status.code(), Some(125));
    assert_eq!(calls(&place), each(2, 1));
}

#[test]
fn a_child_keeps_its_rank_though_the_environment_was_cleared() {
    let place = Place::new();
    run(place.record(&[], &family(), &["forgetful"]).env("RANK", "3")).success();
    assert_eq!(calls(&place), [[3, 2]]);
}

#[test]
fn with_no_directory_given_each_run_has_one_for_all_its_ranks() {
    let place = Place::new();
    let said = ["1", "2"].map(|calls| words(launch(&place, 6, &[], calls), 0));
    assert_eq!(fs::read_dir(place.root()).unwrap().count(), 2);
    for (said, count) in said.iter().zip(1..) {
        let directory = said.trim_end().rsplit(' ').next().unwrap();
        assert!(directory.starts_with("roctap-job-"), "{said}");
        fs::rename(place.path(directory), place.path("run")).unwrap();
        assert_eq!(calls(&place), each(6, count));
        fs::remove_dir_all(place.path("run")).unwrap();
    }
}

#[test]
fn only_the_first_rank_gives_the_summary() {
    for output in ["run", "run/{rank}"] {
        let said = words(launch(&Place::new(), 3, &["-o", output], "1"), 0);
        assert_eq!(said.matches("overhead:").count(), 1, "{said}");
    }
}

#[test]
fn ranks_that_are_all_left_out_say_so_once() {
    for output in ["run", "run/{rank}"] {
        let place = Place::new();
        let said = words(launch(&place, 3, &["-o", output, "--set", "ranks=3-5"], "1"), 0);
        assert_eq!(said.matches("`ranks=3-5` chose no process").count(), 1, "{said}");
        assert!(process_files(&place.path("run")).unwrap().is_empty());
        assert!(place.report().to_string().contains("`ranks=3-5` chose no process"));
    }
}

#[test]
fn a_ranks_wrapper_and_helpers_are_no_ranks_of_their_own() {
    let place = Place::new();
    let wrapper = "for i in 1 2 3; do /bin/true; done; \"$0\" work 1; \"$0\" work 5; :";
    let mut record = Mpi::Mpich.record_all(&place, 2, &[], "sh".as_ref());
    run(record.args(["-c", wrapper]).arg(family())).success();
    let report = place.report();
    let ranks = report["job"]["ranks"].as_array().unwrap().iter();
    let mains = busy(&report, ["calls", "rank", "pid"]);
    assert_eq!(
        ranks.map(|it| [5, number(&it["rank"]), number(&it["pid"])]).collect::<Vec<_>>(),
        mains[2..]
    );
    let text = run(&mut place.roctap(&["report", "run"])).success().stdout;
    assert!(text.contains("(and 8 more with no call)") && !text.contains("true"), "{text}");
}

#[test]
fn torchruns_workers_have_its_ranks_and_not_their_nodes() {
    let place = Place::new();
    let agent = "for worker in 0 1; do TORCHELASTIC_RUN_ID=none WORLD_SIZE=4 \
        RANK=$((2 * PMIX_RANK + worker)) \"$0\" work 1; done";
    let mut mpirun = Mpi::OpenMpi.mpirun(&place, 2);
    mpirun.arg(release().join("roctap")).args(["record", "-o", "run", "--set", "ranks=1-3"]);
    run(mpirun.args(["sh", "-c", agent]).arg(family())).success();
    assert_eq!(calls(&place), each(4, 1)[1..]);
}

#[test]
fn record_says_when_ranks_did_not_get_its_variables() {
    let place = Place::new();
    let script = "export OMPI_COMM_WORLD_SIZE=2; OMPI_COMM_WORLD_RANK=0 \"$0\" work 1";
    let said = said_by_roctap(place.record(&[], "sh".as_ref(), &["-c", script]).arg(family()));
    assert!(said[1].starts_with("only 1 of the 2 ranks recorded here"), "{said:?}");
}
