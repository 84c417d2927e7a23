//! The rows of the Parquet export, as DuckDB reads them.

use roctap_recording::job::JobRecord;
use roctap_recording::samples::{Quantity, Sample, State};
use roctap_recording::{Kernel, Launch, Process, Record};
use xtask::queries::Engine::{self, DuckDb};

use crate::ask;
use crate::job::{self, BOOT_NS, ranked};
use crate::running::Run;
use crate::synthetic::samples::{BOTH_CLOCKS, Sampler, run_of, running};
use crate::synthetic::{image, thread};

/// Each column of a table but those that differ from run to run.
fn all_of(table: &str, rest: &str) -> String {
    format!("SELECT * EXCLUDE (process, thread, rank) FROM {table} {rest}")
}

#[test]
fn each_event_is_one_row_and_an_open_one_counts_nothing() {
    let run = Run::new();
    job::write(&run.input(), 1);
    let queries = ["calls", "kernels", "copies", "ranges"]
        .map(|table| all_of(table, "WHERE name NOT LIKE 'roctx%' ORDER BY start_ns"));
    let [calls, kernels, copies, ranges] = ask(DuckDb, &run, queries.each_ref().map(|it| &**it));
    assert_eq!(
        calls,
        [
            r#""ncclAllReduce" 1 1060 7 102 "RCCL_API" 0"#,
            r#""hipMemcpyAsync" 1 1100 100 2 "HIP_RUNTIME_API" 0"#,
            r#""hsa_signal_create" 1 1110 20 3 "HSA_CORE_API" 1"#,
            r#""hipGraphLaunch" 1 1300 40 4 "HIP_RUNTIME_API" 0"#,
            r#""hipMemsetAsync" 1 1400 10 5 "HIP_RUNTIME_API" 0"#,
            r#""hipLaunchKernel" 1 2200 30 8 "HIP_RUNTIME_API" 0"#,
            r#""hipDeviceSynchronize" 0 2300 null 9 "HIP_RUNTIME_API" 0"#,
        ]
    );
    assert_eq!(
        kernels,
        [
            r#""scale(float*, int)" 1 1400 200 4 0 1 1 1024 6 9 64 2 3 512 32"#,
            r#""scale(float*, int)" 1 1500 400 4 0 1 2 1024 6 9 64 2 3 512 32"#,
            r#""scale(float*, int)" 0 2210 null 8 0 1 4 null null null null null null null null"#,
        ]
    );
    assert_eq!(
        copies,
        [
            r#""MEMORY_COPY_HOST_TO_DEVICE" 1 1150 500 2 4096 null 0"#,
            r#""__amd_rocclr_fillBufferAligned" 1 1900 50 5 null null 0"#,
        ]
    );
    assert_eq!(
        ranges,
        [
            r#""step" 1 1001 1000 1 "pushed""#,
            r#""=load, \"a\"\n\u001b[2J" 1 1050 1050 101 "started""#,
            r#""ready" 1 1070 0 103 "mark""#,
            r#""forever" 0 1091 null 105 "pushed""#,
        ]
    );
}

#[test]
fn what_no_timeline_has_is_in_rows_with_no_time() {
    let run = Run::new();
    job::write(&run.input(), 4);
    let events = "(FROM calls UNION ALL BY NAME FROM kernels UNION ALL BY NAME FROM copies \
                  UNION ALL BY NAME FROM ranges)";
    let [untimed, frames, functions] = ask(
        DuckDb,
        &run,
        [
            &format!(
                "SELECT rank, name, count, duration_ns, bytes FROM {events} WHERE start_ns IS NULL ORDER BY ALL"
            ),
            &all_of("frames", "WHERE rank = 1 ORDER BY start_ns"),
            "SELECT name, kind, calls, timed_calls, open_calls, total_ns, self_ns, estimated_ns, min_ns, \
         throttled, measurements['cpu_time'] FROM functions WHERE rank = 1 AND name IN ('step', 'hipEventQuery', 'main')",
        ],
    );
    // Rank 1 has a timeline without its throttled calls, and rank 2 has none.
    assert_eq!(
        untimed,
        [
            r#"1 "hipEventQuery" 110 2200 null"#,
            r#"2 "MEMORY_COPY_HOST_TO_DEVICE" 1 50 4096"#,
            r#"2 "hipEventQuery" 110 2200 null"#,
            r#"2 "hipLaunchKernel" 1 500 null"#,
            r#"2 "late" 1 600 null"#,
            r#"2 "scale(float*, int)" 1 6000 null"#,
            r#"2 "step" 1 4000 null"#,
        ]
    );
    assert_eq!(
        frames,
        [r#""main" 0 1000 null null "region""#, r#""=load\u001b[2J" 1 7000 300 null "region""#]
    );
    assert_eq!(
        functions,
        [
            r#""main" "region" 1 1 1 8000 3300 0 null false null"#,
            r#""step" "range" 1 1 0 4000 1300 0 4000 false 3000"#,
            r#""hipEventQuery" "api" 110 10 0 2200 2200 2000 20 true 150"#,
        ]
    );
}

#[test]
fn samples_have_their_stacks_and_measurements() {
    let run = Run::new();
    let mut sampler = Sampler::new(&run.input(), ranked(0), BOTH_CLOCKS, "page_faults");
    let mut measured = running(1);
    measured.measurements[0] = Some(9);
    sampler.thread(100, "main").sample(measured, "main solve");
    sampler.sample(run_of(State::Blocked, 5, 80), "main load futex");
    sampler.reading(Quantity::GpuPower, 1, 5, 250_500_000);
    sampler.finish();
    let [samples, series] = ask(
        DuckDb,
        &run,
        [
            "SELECT thread, thread_name, time_ns, state, samples, cpu_ns, wall_ns, name, parse_filename(module), \
         array_to_string([it.name FOR it IN stack], ' '), measurements['page_faults'] FROM samples",
            "SELECT name, gpu, time_ns, value, unit FROM series",
        ],
    );
    assert_eq!(
        samples,
        [
            r#"100 "main" 1000000 "running" 1 1000000 1000000 "solve" "app" "main solve" 9"#,
            r#"100 "main" 80000000 "blocked" 5 0 50000000 "futex" "libc.so.6" "main load futex" null"#,
        ]
    );
    assert_eq!(series, [r#""gpu_power" 1 5000000 250.5 "watts""#]);
}

#[test]
fn exchanges_have_their_communicators_and_hosts_share_the_time_of_day() {
    let run = Run::new();
    job::ring(&run.input());
    let zero_ns = BOOT_NS + 10_000_000_000;
    let [exchanges, processes] = ask(
        DuckDb,
        &run,
        [
            &format!(
                "SELECT * EXCLUDE (process, thread, rank) REPLACE (start_ns - {zero_ns} AS start_ns) \
             FROM exchanges WHERE rank = 0 AND correlation_id < 10"
            ),
            &format!(
                "SELECT rank, host, pid, start_ns - {zero_ns}, start_boot_ns, complete FROM processes ORDER BY rank"
            ),
        ],
    );
    assert_eq!(
        exchanges,
        [
            r#""receive" 110 5 1 77 "mpi" -2 3 4 null null null null null null null null"#,
            r#""send" 120 5 2 null "mpi" -2 3 4 2 1 5 64 null null null null"#,
            r#""complete" 130 5 3 77 null null null null 0 null 5 null 64 null null null"#,
            r#""send" 140 5 4 null "rccl" -3 1 4 0 null 5 1000 null null null null"#,
            r#""collective" 150 450 5 null "mpi" -2 3 4 null null null 8 8 0 "all" null"#,
        ]
    );
    assert_eq!(
        processes,
        [
            r#"0 "node0" 100 0 10000000000 true"#,
            r#"1 "node0" 101 0 10000000000 true"#,
            r#"2 "node1" 100 3000000000 9000000000 true"#,
            r#"3 "node1" 101 3000000000 9000000000 true"#,
        ]
    );
}

#[test]
fn times_follow_a_clocks_drift_and_durations_do_not() {
    let run = Run::new();
    let process = Process { start_ns: 1000, start_unix_ns: BOOT_NS, ..ranked(0) };
    thread(image(&run.input(), process), "main", |t| {
        t.call("ncclSend", 1, 5_000_001_000, 9_000_001_000);
        let (time_ns, unix_ns) = (10_000_001_000, BOOT_NS + 10_000_100_000);
        t.write(Record::Job(JobRecord::Clocks { time_ns, unix_ns }));
    });
    let [calls] =
        ask(DuckDb, &run, [&format!("SELECT start_ns - {BOOT_NS}, duration_ns FROM calls")]);
    assert_eq!(calls, ["5000050000 4000000000"]);
}

pub fn odd_values_survive(engine: Engine) {
    let run = Run::new();
    let host = "../a b/é=%*".into();
    let process = Process { host, ..ranked(u32::MAX - 1) };
    thread(image(&run.input(), process), "main", |t| {
        t.write(Record::Kernel(
            Kernel { id: 1, ..Kernel::default() },
            b"a\xff\0';--\xf0\x9f\x98\x80",
        ));
        for (id, start_ns, end_ns) in
            [(u64::MAX, 0, u64::MAX), (1 << 63, u64::MAX, u64::MAX), (u64::MAX >> 1, 1, 1)]
        {
            let launch = Launch { queue_id: id, ..t.launch(id, 1, id, 0) };
            t.finish(launch, start_ns, end_ns);
        }
    });
    let [kernels, names] = ask(
        engine,
        &run,
        [
            "SELECT start_ns, duration_ns, correlation_id, queue FROM kernels ORDER BY start_ns",
            "SELECT DISTINCT kernels.rank, host, name FROM kernels JOIN processes USING (process)",
        ],
    );
    let (least, most) = (i64::MIN, i64::MAX);
    assert_eq!(
        kernels,
        [
            format!("0 {most} -1 -1"),
            format!("1 0 {most} {most}"),
            format!("{most} 0 {least} {least}")
        ]
    );
    assert_eq!(names, ["4294967294 \"../a b/é=%*\" \"a\u{fffd}\\u0000';--😀\""]);
}

/// Returns the run, whose calls and samples each take several row groups.
pub fn long_tables_are_whole(engine: Engine) -> Run {
    const CALLS: u64 = 200_000;
    const SAMPLES: u64 = 10_000;
    let run = Run::new();
    thread(image(&run.input(), ranked(0)), "main", |t| {
        (0..CALLS).for_each(|n| {
            t.call(["ncclSend", "ncclRecv"][n as usize % 2], n, 10 * n, 10 * n + n % 2)
        });
    });
    let mut sampler = Sampler::new(&run.input(), ranked(1), BOTH_CLOCKS, "");
    sampler.thread(101, "main");
    for n in 0..SAMPLES {
        let stack = format!("main {}load", "step ".repeat(70 + n as usize % 31));
        sampler.sample(Sample { wall_ns: 70 + n % 31, ..running(n) }, &stack);
    }
    let [calls, samples] = ask(
        engine,
        &run,
        [
            "SELECT count(DISTINCT correlation_id) FROM calls \
         WHERE start_ns = 10 * correlation_id AND (name = 'ncclRecv') = (duration_ns = 1)",
            "SELECT count(*) AS whole FROM (SELECT time_ns, wall_ns, explode(stack) AS frame FROM samples) \
         GROUP BY time_ns, wall_ns HAVING count(*) = wall_ns + 2 AND count(DISTINCT frame) = 3",
        ],
    );
    assert_eq!((calls, samples.len() as u64), (vec![CALLS.to_string()], SAMPLES));
    run
}

#[test]
fn names_stay_text_and_numbers_stay_signed() {
    odd_values_survive(DuckDb);
}

#[test]
fn a_long_table_is_written_a_row_group_at_a_time() {
    let run = long_tables_are_whole(DuckDb);
    let groups = "SELECT num_row_groups FROM parquet_file_metadata(getvariable('roctap_export') || \
                  '/*/*/part-*') WHERE num_rows > 1";
    let groups = DuckDb.run(&run.path("parquet"), &[groups.into()]).unwrap();
    assert_eq!(Vec::from_iter(groups[0].iter().map(|it| &it["num_row_groups"])), [2, 2]);
}
