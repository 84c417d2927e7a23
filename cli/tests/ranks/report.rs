//! The report sets ranks side by side.

use roctap_recording::job::{ANY, JobRecord};
use roctap_recording::{Process, Record};
use serde_json::json;

use crate::job::*;
use crate::running::Run;
use crate::synthetic::tree::{ALONE, traced_sample};
use crate::synthetic::{process, sample};

/// Four ranks on two hosts, whose dates are 2 s apart. Rank 2 has a slow kernel.
pub fn planted() -> Vec<Member> {
    let (a, b) =
        (Host::up_for(0, 100 * S), Host { unix_error_ns: 2 * S as i64, ..Host::up_for(1, 40 * S) });
    let (mut members, mut now_ns) = (world(&[a, a, b, b], 0), 20 * MS);
    for (rank, member) in members.iter_mut().enumerate() {
        let (cpus, gpus) =
            (["0-3", "4-7"][rank % 2].as_bytes(), ["", "HIP_VISIBLE_DEVICES=0,1"][rank / 2]);
        member.write(Record::Job(JobRecord::Placement {
            time_ns: 0,
            cpus,
            visible_gpus: gpus.as_bytes(),
        }));
        member.call("MPI_Init", [0, now_ns], &[]);
    }
    for number in 0..5 {
        let work_ns = |rank| if rank == 2 { 30 * MS } else { 10 * MS };
        for (rank, member) in (0..).zip(&mut members) {
            member.kernel("solve", [now_ns, now_ns + work_ns(rank)]);
            member.call("MPI_Irecv", [now_ns, now_ns], &[receive(WORLD, 7, ANY, 1 << 30)]);
            member.call(
                "MPI_Send",
                [now_ns, now_ns + MS],
                &[send(WORLD, 0, (rank + 1) % 4, 2_000_000)],
            );
            member.call(
                "MPI_Wait",
                [now_ns + 2 * MS; 2],
                &[complete(7, Some(((rank + 3) % 4, 2_000_000)))],
            );
        }
        now_ns = allreduce(&mut members, number, |rank| now_ns + work_ns(rank));
    }
    members[1].kernel("extra", [now_ns, now_ns + MS]);
    members
}

#[test]
fn the_text_has_each_figure() {
    let text = recorded(&planted()).text(&[]);
    assert!(text.contains(include_str!("planted.txt")), "{text}");
    assert!(text.contains("Finding: rank imbalance\n  Rank 2 delays the others by 100.00 ms.\n"));
}

#[test]
fn the_json_has_each_figure() {
    let report = recorded(&planted()).json(&[]);
    let job = &report["job"];
    let waits = json!({
        "delay_ns": 100 * MS, "collectives": 5, "last_arrivals": 5,
        "caused_in_collectives_ns": 100 * MS, "waited_in_collectives_ns": 0,
        "caused_in_messages_ns": 5 * MS, "waited_in_messages_ns": 5 * MS, "polled_ns": 0,
        "estimated": false,
    });
    let expected = json!({
        "rank": 2, "host": "node1", "pid": 102, "images": 1, "complete": true,
        "cpus": "0-3", "visible_gpus": "HIP_VISIBLE_DEVICES=0,1", "gpus": [0],
        "elapsed_ns": 170_050 * US, "compute_ns": 150 * MS, "gpu_ns": 150 * MS, "setup_ns": 20 * MS,
        "communication_ns": 5050 * US, "in_flight_ns": 10_050 * US, "exposed_ns": 50 * US,
        "under_kernels_ns": 10 * MS, "under_host_ns": 0, "overlap_percent": 1e6 / 10_050.0,
        "estimated": false, "sent_bytes": 10_040_000, "received_bytes": 10_040_000, "waits": waits,
    });
    assert_eq!(job["ranks"][2], expected);
    let spread =
        json!({"min": 50 * MS, "min_rank": 0, "mean": 75_250 * US, "max": 150 * MS, "max_rank": 2});
    assert_eq!(job["times"]["gpu_ns"], spread);
    let fields = [
        "name",
        "ranks",
        "calls/min",
        "calls/mean",
        "total_ns/min",
        "total_ns/min_rank",
        "total_ns/mean",
        "total_ns/max",
        "total_ns/max_rank",
    ];
    let expected =
        ["solve 4 5 5.0 50000000 0 75000000 150000000 2", "extra 1 0 0.25 0 0 250000 1000000 1"];
    assert_eq!(lines(&job["kernels"], &fields), expected);
    assert_eq!(
        (&job["straggler"]["rank"], &job["straggler"]["causes"]),
        (&json!(2), &json!([job["kernels"][0]]))
    );
    let fields = ["host", "ranks", "basis", "offset_ns", "correction_ns", "collectives"];
    let expected =
        ["node0 [0,1] reference 0 0 0", "node1 [2,3] collectives 60000000000 -2000000000 5"];
    assert_eq!(lines(&job["clocks"], &fields), expected);
    assert_eq!(job["clock_error_ns"], job["clocks"][1]["error_ns"]);
}

#[test]
fn a_ranks_images_count_together_and_missing_ranks_are_said() {
    let host = Host::up_for(0, 0);
    let mut members = one_host(8);
    allreduce(&mut members, 0, |_| 10 * MS);
    members.retain(|it| matches!(it.process.rank, Some(1 | 5)));
    members[0].kernel("k", [0, 5 * MS]);
    members[1].is_killed = true;
    let (mut wrapper, mut child, mut launcher) =
        (Member::new(5, host, 0), Member::new(1, host, MS), Member::new(9, host, 0));
    child.process.pid = 900;
    child.kernel("k", [8 * MS, 30 * MS]);
    wrapper.process.pid = 901;
    launcher.process = Process { rank: None, ..launcher.process };
    launcher.call("hipInit", [0, MS], &[]);
    members.extend([wrapper, child, launcher]);
    let run = recorded(&members);
    let job = &run.json(&[])["job"];
    let fields = ["rank", "pid", "images", "complete", "elapsed_ns", "gpu_ns"];
    assert_eq!(
        lines(&job["ranks"], &fields),
        ["1 101 2 true 30000000 27000000", "5 105 1 false 10000 0"]
    );
    let fields = ["name", "calls/max", "total_ns/min_rank", "total_ns/mean"];
    assert_eq!(lines(&job["kernels"], &fields), ["k 2 5 13500000"]);
    assert!(run.text(&[]).contains("Ranks (2 of at least 8 have events)"));
}

#[test]
fn a_rank_comes_from_a_communicator_if_no_launcher_gave_it() {
    let mut members = one_host(3);
    allreduce(&mut members, 0, |rank| if rank == 1 { S } else { 0 });
    members.iter_mut().for_each(|it| it.process.rank = None);
    assert_eq!(recorded(&members).json(&[])["job"]["straggler"]["rank"], 1);
}

#[test]
fn a_call_that_never_returned_names_its_rank() {
    let run = Run::new();
    sample(&run.input(), Process { rank: Some(6), ..process(100) });
    assert_eq!(lines(&run.json(&[])["open_calls"], &["rank", "name"]), ["6 hipDeviceSynchronize"]);
    assert!(run.text(&[]).contains("never returned\n  Pid  Rank"));
}

#[test]
fn functions_are_compared_across_ranks() {
    let run = Run::new();
    let ranked = |rank| Process { rank: Some(rank), ..process(100 + rank) };
    sample(&run.input(), ranked(0));
    traced_sample(&run.input(), ranked(1), ALONE, &[]);
    let report = run.json(&[]);
    let mut whole = report["functions"].as_array().unwrap().clone();
    whole.retain(|it| it["kind"] == "function" || it["kind"] == "region");
    let mut expected = lines(&whole.into(), &["name", "calls", "total_ns"]);
    let mut found = lines(&report["job"]["functions"], &["name", "calls/max", "total_ns/max"]);
    expected.sort();
    found.sort();
    assert!(found == expected && found.len() > 1, "{found:?} {expected:?}");
    let least = lines(&report["job"]["functions"], &["calls/min", "calls/min_rank", "ranks"]);
    assert!(least.iter().all(|it| it == "0 0 1"), "{least:?}");
}

#[test]
fn one_process_has_no_table_of_ranks() {
    let mut member = Member::new(0, Host::up_for(0, 0), 0);
    member.kernel("k", [0, MS]);
    let text = recorded(&[member]).text(&[]);
    let titles = text.lines().filter(|line| !line.is_empty() && !line.starts_with(' '));
    let gpu_use = "GPU use, from its first kernel or copy to its last";
    assert_eq!(Vec::from_iter(titles), ["Processes", "Kernels", "Kernel durations", gpu_use]);
}

#[test]
fn a_large_job_has_short_text_and_whole_json() {
    let hosts = (0..1024).map(|rank| Host {
        unix_error_ns: i64::from(rank / 8) * 10 * MS as i64,
        ..Host::up_for(rank / 8, u64::from(1 + rank / 8) * S)
    });
    let (mut members, mut now_ns) = (world(&Vec::from_iter(hosts), 0), 0);
    for number in 0..3 {
        for (rank, member) in (0..).zip(&mut members) {
            member.call("MPI_Send", [now_ns, now_ns + US], &[send(WORLD, 0, (rank + 1) % 1024, 8)]);
        }
        now_ns =
            allreduce(&mut members, number, |rank| now_ns + if rank == 777 { 9 * MS } else { MS });
    }
    let run = recorded(&members);
    let text = run.text(&[]);
    assert!(
        text.contains("Straggler: rank 777 on node97, which delays the others by 24.00 ms"),
        "{text}"
    );
    assert!(text.lines().count() < 145 && text.lines().all(|line| line.len() < 140), "{text}");
    let job = &run.json(&[])["job"];
    assert_eq!(
        ["ranks", "matrix", "clocks"].map(|it| job[it].as_array().unwrap().len()),
        [1024, 1024, 128]
    );
}
