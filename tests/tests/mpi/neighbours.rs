//! Programs with no MPI or an odd one, other profilers, and plugins.

use std::path::{Path, PathBuf};

use roctap_tests::{Mpi, Place, list, program, release, run};

use crate::{ECHO, recorded};

/// Runs `opener.c` with these modules, and gives what it printed: the same with roctap as without.
fn open(place: &Place, modules: &[&Path]) -> (String, String) {
    let app = program("mpi/opener.c").compile().unwrap();
    let plain = run(Mpi::singleton(place.command(&app, &[]).args(modules))).success();
    let recorded = run(Mpi::singleton(place.record(&[], &app, &[]).args(modules))).success();
    assert_eq!(recorded.stdout, plain.stdout);
    (recorded.stdout, recorded.stderr)
}

fn serial() -> PathBuf {
    program("mpi/serial.c").shared().compile().unwrap()
}

#[test]
fn a_program_with_no_mpi_finds_none() {
    let expected = "weak 0 0, next 0\nfound 0, error 1\nfound 0, error 1\n";
    assert_eq!(open(&Place::new(), &[]).0, expected);
}

#[test]
fn an_unknown_mpi_is_left_alone_and_named_once() {
    let place = Place::new();
    let (stdout, stderr) = open(&place, &[&serial()]);
    assert!(stdout.ends_with("serial start\nserial barrier 1.5\n"), "{stdout}");
    let complaint = format!("MPI calls are not recorded: {} has none", serial().display());
    assert_eq!(stderr.matches(&complaint).count(), 1, "{stderr}");
    assert!(recorded::ranks(&place).is_empty());
}

#[test]
fn a_local_mpi_is_recorded_beside_a_stand_in_that_keeps_its_own_callers() {
    for (mpi, has, is_first) in [(Mpi::OpenMpi, "lacks", true), (Mpi::Mpich, "has", false)] {
        let (place, real) = (Place::new(), mpi.program("mpi/module.c").shared().compile().unwrap());
        let modules: [&Path; 2] = if is_first { [&real, &serial()] } else { [&serial(), &real] };
        let (stdout, _) = open(&place, &modules);
        assert!(stdout.contains(&format!("{has} large counts")), "{stdout}");
        let lines = &recorded::ranks(&place)[&0].lines;
        assert_eq!((lines.len(), &*lines[1]), (3, "MPI_Barrier:coll 1 1 All 0 0 0"));
    }
}

#[test]
fn another_profiler_sees_each_call_too_before_us_or_after() {
    let app = Mpi::Mpich.program("mpi/alone.c").compile().unwrap();
    let other = Mpi::Mpich.program("mpi/profiler.c").shared().compile().unwrap();
    let ours = release().join("libroctap_preload.so");
    for order in [[&*other, &ours], [&ours, &other]] {
        let place = Place::new();
        let mut command = place.command(&app, &[]);
        command.env("LD_PRELOAD", list(&order)).env("ROCTAP_OUTPUT", "run");
        command.env("ROCP_TOOL_LIBRARIES", release().join("libroctap_api_trace.so"));
        assert_eq!(run(Mpi::singleton(&mut command)).success().stdout, "1 start and 1 barrier\n");
        recorded::ranks(&place)[&0].assert_lines(ECHO);
    }
}

#[test]
fn an_exception_passes_through_a_call_and_ends_it() {
    let (place, app) = (Place::new(), Mpi::OpenMpi.program("mpi/throwing.cpp").compile().unwrap());
    run(Mpi::singleton(&mut place.record(&[], &app, &[]))).success();
    let lines = &recorded::ranks(&place)[&0].lines;
    assert_eq!(lines[1..3], ["MPI_Send:", "MPI_Barrier:coll 1 1 All 0 0 0"]);
    assert_eq!(place.report()["open_calls"], serde_json::json!([]));
}

#[test]
fn mpi4py_is_recorded() {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("programs/mpi/objects.py");
    for mpi in Mpi::BOTH {
        let place = Place::new();
        let mut job = mpi.record_each(&place, 2, &[], "python3".as_ref());
        job.arg(&script).env("PYTHONPATH", xtask::setup::mpi4py().unwrap());
        job.env("MPI4PY_LIBMPI", mpi.prefix().join("lib/libmpi.so"));
        assert_eq!(run(&mut job).success().stdout, "hello\n");
        let ranks = recorded::ranks(&place);
        let has = |rank, end: &str| ranks[rank].lines.iter().filter(|it| it.ends_with(end)).count();
        // The pickle of the text has 20 bytes.
        assert_eq!([has(&1, ":send 1 0 5 20"), has(&0, "MPI_Mprobe:recv 1 1 5 20")], [1, 1]);
        assert_eq!([has(&0, ":coll 1 1 All 0 12 12"), has(&1, ":coll 1 1 All 0 12 12")], [1, 1]);
    }
}

#[test]
fn a_plugin_in_c_hears_calls_and_events() {
    let plugin = program("mpi/listener.c").shared().compile().unwrap();
    let (place, app) = (Place::new(), Mpi::Mpich.program("mpi/alone.c").compile().unwrap());
    let mut command = place.record(&["--tool", plugin.to_str().unwrap()], &app, &[]);
    let expected = "\
MPI_EVENT MPI_EVENT_START 1: id 1, 0 of 1
MPI_EVENT MPI_EVENT_COMMUNICATOR 1: id 1, 0 of 1
MPI_EVENT MPI_EVENT_COMMUNICATOR 1: id 2, 0 of 1
MPI_EVENT MPI_EVENT_COLLECTIVE 1: number 0, tag 0, bytes 0 0, all 0, message 0
MPI_API MPI_Init 1: 2 arguments, result 0
MPI_EVENT MPI_EVENT_RECEIVE 1: number 0, tag 1, bytes 0 8, all 0, message 0
MPI_API MPI_Irecv 1: 7 arguments, result 0
MPI_EVENT MPI_EVENT_SEND 1: number 0, tag 1, bytes 4 0, all 0, message 0
MPI_API MPI_Send 1: 6 arguments, result 0
MPI_EVENT MPI_EVENT_COMPLETE 1: number 0, tag 1, bytes 0 4, all 0, message 1
MPI_API MPI_Wait 1: 2 arguments, result 0
MPI_EVENT MPI_EVENT_COLLECTIVE 1: number 1, tag 0, bytes 0 0, all 1, message 0
MPI_API MPI_Barrier 1: 1 arguments, result 0
MPI_EVENT MPI_EVENT_COLLECTIVE 1: number 2, tag 0, bytes 0 0, all 0, message 0
MPI_API MPI_Finalize 1: 0 arguments, result 0
";
    assert_eq!(run(Mpi::singleton(&mut command)).success().stdout, expected);
    recorded::ranks(&place)[&0].assert_lines(ECHO);
}
