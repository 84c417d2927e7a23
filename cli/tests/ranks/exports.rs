//! Timelines of several hosts are on one clock.

use std::fs;

use roctap_recording::Process;
use roctap_recording::job::{ANY, Library};
use serde_json::Value;
use xtask::perfetto::{PROBLEMS, query_all};

use crate::job::*;
use crate::report::planted;
use crate::running::Run;
use crate::synthetic::samples::{CPU_CLOCK, Sampler};

/// When the planted job's first all-reduce ends, on the first host's clock.
const FIRST_EXIT_NS: u64 = 100 * S + 50_010 * US;

#[test]
fn perfetto_lines_up_hosts_and_keeps_their_ids_apart() {
    let mut members = planted();
    // Each id of the second host is one of the first, and one process has another's thread's.
    let (host, start_ns) = (members[2].host, 200 * MS);
    for (pid, twin) in [(100, 0), (101, 1), (100_100, 0)] {
        let mut member = Member::new(twin, host, start_ns);
        member.join(Library::Mpi, 2, &[7, twin, 9]);
        (member.process.pid, member.process.rank) = (pid, Some(4 + members.len() as u32));
        member.call("MPI_Irecv", [start_ns; 2], &[receive(2, 3, ANY, 99), receive(2, 4, ANY, 99)]);
        let ends = [complete(3, Some((2, 5))), complete(4, Some((0, 6)))];
        member.on_thread(2).call("MPI_Waitall", [start_ns; 2], &ends);
        members.push(member);
    }
    members[0].on_thread(2).call("hipInit", [0, 1], &[]);
    let run = recorded(&members);
    let (trace, said) = run.export("perfetto", &[]);
    assert!(
        said.contains("times from 2 clocks are put on that of node0: aligned to within 20."),
        "{said}"
    );

    let calls = "slice s join thread_track t on t.id = s.track_id join thread using (utid) join process p using (upid)";
    let processes = format!(
        "select printf('%d %s: %d', pid, p.name, count(*)) line from {calls} group by upid order by pid"
    );
    let exits = format!(
        "select printf('%d', min(ts + dur)) line from {calls} where s.name = 'MPI_Allreduce' group by upid"
    );
    let kernels = "select printf('%d of %d', count(distinct ts), count(*)) line from slice where name = 'solve'";
    let argument = |name| format!("extract_arg(s.arg_set_id, 'debug.{name}')");
    let arguments = format!(
        "select distinct printf('%s|%s|%s|%s|%s', s.name, {}) line from {calls} where pid in (103, 100100) order by line",
        ["sent_bytes", "to", "received_bytes", "from"].map(argument).join(", "),
    );
    let results = query_all(&trace, [PROBLEMS, &processes, &exits, kernels, &arguments]).unwrap();
    assert!(results[0].is_empty(), "{:?}", results[0]);
    let [_, processes, exits, kernels, arguments] =
        results.map(|rows| lines(&rows.into(), &["line"]));
    let expected = [
        "100 app (rank 0, on node0): 22",
        "101 app (rank 1, on node0): 21",
        "102 app (rank 2, on node1): 21",
        "103 app (rank 3, on node1): 21",
        "100100 app (rank 10, on node1): 2",
        "4194304 app (rank 8, pid 100 on node1): 2",
        "4194305 app (rank 9, pid 101 on node1): 2",
    ];
    assert_eq!(processes, expected);
    assert_eq!((exits, kernels), (vec![FIRST_EXIT_NS.to_string(); 4], vec!["5 of 20".into()]));
    let expected = [
        "MPI_Allreduce|8000||8000|",
        "MPI_Init||||",
        "MPI_Irecv||||",
        "MPI_Send|2000000|0||",
        "MPI_Waitall|||11|7,9",
        "MPI_Wait|||2000000|2",
    ];
    assert_eq!(arguments, expected);
}

#[test]
fn csv_and_call_chains_have_the_same_times() {
    let run = recorded(&planted());
    let kernels =
        fs::read_to_string(run.export("csv", &[]).0.join("102_kernel_trace.csv")).unwrap();
    assert!(
        kernels.contains(&format!(",{FIRST_EXIT_NS},{},", FIRST_EXIT_NS + 30 * MS)),
        "{kernels}"
    );

    let chain: Value =
        serde_json::from_slice(&fs::read(run.export("call-chain", &[]).0).unwrap()).unwrap();
    let entries = lines(&chain["omnitrace"]["call_chain"]["call_chain"], &["name", "end_ns"]);
    assert_eq!(
        entries.iter().filter(|it| **it == format!("MPI_Allreduce {FIRST_EXIT_NS}")).count(),
        4
    );
}

#[test]
fn the_firefox_profiler_gets_hosts_by_name_and_in_step() {
    let run = Run::new();
    for (rank, uptime_ms) in [(0, 1000), (1, 8000)] {
        let process = Member::new(rank, Host::up_for(rank, uptime_ms * MS), 0).process;
        let mut sampler =
            Sampler::new(&run.input(), Process { pid: 100, ..process }, CPU_CLOCK, "");
        sampler.thread(100, "main").run([uptime_ms + 50], "main").finish();
    }
    let profile: Value =
        serde_json::from_slice(&fs::read(run.export("firefox", &[]).0).unwrap()).unwrap();
    let expected = ["100 app (rank 0) on node0 [50.0]", "100.1 app (rank 1) on node1 [50.0]"];
    assert_eq!(lines(&profile["threads"], &["pid", "processName", "samples/timeDeltas"]), expected);
}
