//! `roctap record` in the place of rocprofv3: its flags, and the files that a script then looks for.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use roctap_tests::readers::{duckdb_csv, sqlite};
use roctap_tests::{Finished, Place, Running, counts, csv_rows, program, run};
use serde_json::Value;
use xtask::perfetto::query;

use crate::formats::{STATISTICS, reported_work, totals};

fn record(place: &Place, flags: &str) -> Command {
    let mut command = place.roctap(&["record"]);
    command.args(flags.split(' ')).arg("--");
    command
}

#[track_caller]
fn record_workload(flags: &str) -> Place {
    let (place, workload) = (Place::new(), program("workload.hip").compile().unwrap());
    let done = run(record(&place, &format!("--virtual-gpu {flags}")).arg(workload)).success();
    assert!(done.stdout.ends_with("workload ok\n") && !done.stderr.contains("warning"), "{done:?}");
    place
}

/// With `work N`, it makes N marks and prints its id.
fn family() -> PathBuf {
    program("jobs/family.c").compile().unwrap()
}

fn pid(done: &Finished) -> &str {
    done.stdout.split(' ').next().unwrap()
}

/// The files at any depth, other than the recordings'.
fn files(directory: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if !entry.path().is_dir() {
            found.push(name);
        } else if !name.starts_with("roctap-") && name != "run" {
            found.extend(files(&entry.path()).iter().map(|file| format!("{name}/{file}")));
        }
    }
    found.sort();
    found
}

fn report(place: &Place, input: &str) -> Value {
    let printed = run(&mut place.roctap(&["report", input, "--json"])).success().stdout;
    serde_json::from_str(&printed).unwrap()
}

fn column(file: &Path, name: &str) -> String {
    let cells = BTreeSet::from_iter(csv_rows(file).into_iter().map(|row| row[name].clone()));
    Vec::from_iter(cells).join(" ")
}

#[test]
fn a_script_finds_its_files_with_only_the_domains_that_it_asked_for() {
    let flags = "--kernel-trace --memory-copy-trace true --hsa-trace false --stats \
        --output-format CSV pftrace rocpd -d out -o app";
    let place = record_workload(flags);
    let expected = "agent_info.csv domain_stats.csv kernel_stats.csv kernel_trace.csv \
        memory_copy_stats.csv memory_copy_trace.csv results.db results.pftrace";
    assert_eq!(files(&place.root()).join(" ").replace("out/app_", ""), expected);

    let report = report(&place, "out");
    assert_eq!([counts(&report, "api"), counts(&report, "ranges")], [[], []]);
    let file = |name: &str| place.path(&format!("out/app_{name}"));
    let work = reported_work(&report);
    let found = ["kernel_stats.csv", "memory_copy_stats.csv"].map(|it| duckdb_csv(&file(it)));
    assert_eq!(found.map(|rows| totals(&rows, STATISTICS)), work);
    assert_eq!(column(&file("domain_stats.csv"), "Name"), "KERNEL_DISPATCH MEMORY_COPY");
    assert_eq!(column(&file("agent_info.csv"), "Agent_Type"), "CPU GPU");

    let kernels: u64 = work[0].values().map(|[calls, _]| calls).sum();
    assert_eq!(csv_rows(&file("kernel_trace.csv")).len() as u64, kernels);
    let [in_database] = sqlite(&file("results.db"), ["select count(*) n from kernels"]);
    let counting = "select count(*) n from slice where category = 'kernel'";
    let in_timeline = query(&file("results.pftrace"), counting).unwrap();
    assert_eq!([&in_database[0]["n"], &in_timeline[0]["n"]], [kernels; 2]);
    assert_eq!(
        counts(&self::report(&place, "out/app_kernel_trace.csv"), "kernels"),
        counts(&report, "kernels")
    );
}

#[test]
fn without_d_the_recording_is_in_o_and_the_files_start_with_it() {
    let place = record_workload("-r -f csv -o run");
    let expected = "agent_info.csv hip_api_trace.csv kernel_trace.csv marker_api_trace.csv \
        memory_copy_trace.csv";
    assert_eq!(files(&place.root()).join(" ").replace("run_", ""), expected);
    assert_eq!(column(&place.path("run_hip_api_trace.csv"), "Domain"), "HIP_RUNTIME_API");
    assert_eq!(counts(&place.report(), "ranges"), [("graph", 1), ("streams", 1)]);
}

#[test]
fn the_files_have_the_chosen_kernels_by_the_chosen_names_and_the_recording_has_all() {
    let chosen = "--kernel-include-regex ^timed_(p|s|e) --kernel-exclude-regex side$";
    let place = record_workload(&format!("--kernel-trace -T {chosen} -f csv,rocpd,pftrace -o run"));
    let expected = "timed_early timed_produce";
    assert_eq!(column(&place.path("run_kernel_trace.csv"), "Kernel_Name"), expected);
    let names = |rows: &str| format!("select name, count(*) n from {rows} group by 1 order by 1");
    let [in_database] = sqlite(&place.path("run_results.db"), [&names("kernels")]);
    let in_timeline = query(&place.path("run_results.pftrace"), &names("slice")).unwrap();
    let twice = expected.split(' ').map(|name| serde_json::json!({"name": name, "n": 2}));
    assert_eq!(in_database, Vec::from_iter(twice));
    assert_eq!(in_timeline, in_database);
    assert_eq!(counts(&place.report(), "kernels").len(), 6);

    let place = record_workload("--kernel-trace -M --kernel-include-regex warm -f csv -o run");
    assert_eq!(column(&place.path("run_kernel_trace.csv"), "Kernel_Name"), "_Z7warm_upv.kd");
}

#[test]
fn under_the_critical_trace_work_has_its_stream() {
    let place = record_workload("--profile critical-path --kernel-trace -T -f csv rocpd -o run");
    let first = "select name, stream_id, stream from kernels where name like 'timed%' \
        order by dispatch_id limit 5";
    let [in_database] = sqlite(&place.path("run_results.db"), [first]);
    let mut rows = csv_rows(&place.path("run_kernel_trace.csv"));
    rows.retain(|row| row["Kernel_Name"].starts_with("timed"));
    rows.sort_by_key(|row| row["Dispatch_Id"].parse::<u64>().unwrap());
    let expected = [("produce", 1), ("side", 1), ("early", 2), ("consume", 2), ("finish", 1)];
    for (at, (name, id)) in expected.into_iter().enumerate() {
        let (name, stream) = (format!("timed_{name}"), format!("Stream {id}"));
        assert_eq!(
            in_database[at],
            serde_json::json!({"name": name, "stream_id": id, "stream": stream})
        );
        assert_eq!(rows[at]["Stream_Id"], id.to_string());
    }
}

#[test]
fn the_usual_file_is_a_database_named_for_the_host_and_the_process_and_a_script_can_run_again() {
    let (place, host) = (Place::new(), fs::read_to_string("/proc/sys/kernel/hostname").unwrap());
    let work =
        |flags, marks| run(record(&place, flags).arg(family()).args(["work", marks])).success();
    let first = work("--marker-trace", "1");
    let usual = format!("{}/{}_results.db", host.trim(), pid(&first));
    assert!(first.stderr.contains(&usual), "{first:?}");
    for marks in ["2", "3"] {
        work("--marker-trace -f csv -d a/%tag%/b -o r%rank%", marks);
    }
    let tag = family().file_name().unwrap().to_str().unwrap().to_owned();
    let named = format!("a/{tag}/b/r0_marker_api_trace.csv");
    let found = BTreeSet::from_iter(files(&place.root()));
    assert_eq!(
        Vec::from_iter(found.iter().filter(|it| !it.contains("agent"))).len(),
        2,
        "{found:?}"
    );
    assert!(found.is_superset(&[usual, named.clone()].into()), "{found:?}");
    assert_eq!(csv_rows(&place.path(&named)).len(), 3);
    assert_eq!(counts(&report(&place, "a"), "ranges"), [("work", 5)]);
}

/// Starts four ranks at once. Rank N makes N + 1 marks in a child that calls itself another rank.
/// Gives the marks in each file.
fn launch(flags: impl Fn(u32) -> String) -> (Vec<(String, usize)>, String) {
    let place = Place::new();
    let start = |rank: u32| {
        let mut record = record(&place, &format!("--marker-trace -f csv {}", flags(rank)));
        record.args(["sh", "-c", "PMI_RANK=$((3 - PMI_RANK)) \"$@\"; exit $?", "sh"]).arg(family());
        record.args(["work", &(rank + 1).to_string()]).stdin(Stdio::null());
        Running::start(record.env("PMI_RANK", rank.to_string()).env("PMI_SIZE", "4"))
    };
    let ranks = Vec::from_iter((0..4).map(start));
    let said = ranks.into_iter().map(|rank| rank.wait().success().stderr).collect();
    let marks = files(&place.root()).into_iter().filter_map(|file| {
        let prefix = file.strip_suffix("_marker_api_trace.csv")?;
        Some((prefix.into(), csv_rows(&place.path(&file)).len()))
    });
    (marks.collect(), said)
}

#[test]
fn each_rank_converts_its_own_processes_and_none_overwrites_another() {
    let each = |name: fn(usize) -> String| Vec::from_iter((0..4).map(|at| (name(at), at + 1)));
    let (mut found, said) = launch(|_| "-d out -o r%rank%".into());
    found.reverse();
    assert_eq!(found, each(|rank| format!("out/r{}", 3 - rank)));
    assert_eq!(said.matches("rocprofv3's formats").count(), 1, "{said}");
    let (found, _) = launch(|rank| format!("-d out{rank} -o app"));
    assert_eq!(found, each(|rank| format!("out{rank}/app")));

    for flags in ["-d out -o app", "-d out -o app --set output=roctap-{rank}"] {
        let (found, said) = launch(|_| flags.into());
        assert_eq!(BTreeSet::from_iter(found.iter().map(|it| it.1)), [1, 2, 3, 4].into());
        assert_eq!((found.len(), found.iter().filter(|it| it.0 == "out/app").count()), (4, 1));
        assert!(said.contains("out/app is the prefix of several processes"), "{said}");
    }
}

#[test]
fn a_failed_conversion_costs_neither_the_status_nor_the_output_nor_the_recording() {
    let place = Place::new();
    fs::create_dir_all(place.path("out/app_results.db")).unwrap();
    let mut record = record(&place, "--marker-trace -f rocpd csv -d out -o app");
    let script = "\"$0\" work 2 > /dev/null; echo theirs; exit 7";
    let done = run(record.args(["sh", "-c", script]).arg(family()));
    assert_eq!((done.status.code(), &*done.stdout), (Some(7), "theirs\n"));
    assert!(done.stderr.contains("cannot write out/app_results.db: Is a directory"), "{done:?}");
    assert_eq!(csv_rows(&place.path("out/app_marker_api_trace.csv")).len(), 2);
    assert_eq!(counts(&report(&place, "out"), "ranges"), [("work", 2)]);
}

#[test]
fn what_cannot_be_honoured_is_named() {
    let place = Place::new();
    let ignored = "--scratch-memory-trace -S --kernel-rename -u msec -f otf2 json -P 1:1:0 \
        --att false --kernel-iteration-range [1-2] -d out/%launch_date%";
    let done = run(record(&place, ignored).args(["echo", "ran"])).success();
    let warnings = done.stderr.lines().filter_map(|line| {
        Some(line.strip_prefix("roctap: warning: ")?.split_once(" cannot be honoured: ")?.0)
    });
    let expected = [
        "--scratch-memory-trace",
        "--kernel-rename",
        "--kernel-iteration-range",
        "--summary (-S)",
        "--summary-units (-u)",
        "--output-format json",
        "--output-format otf2",
        "--collection-period with repeats or several periods",
        "the key %launch_date%",
    ];
    assert_eq!((Vec::from_iter(warnings), &*done.stdout), (expected.into(), "ran\n"));

    let place = Place::new();
    for (line, status, said) in [
        ("--pmc SQ_WAVES GRBM_COUNT -- echo ran", 125, "--pmc cannot be honoured: roctap"),
        ("--pmc SQ_WAVES echo ran", 125, "--pmc cannot be honoured"),
        ("-i in.txt --att -- echo ran", 125, "--att cannot be honoured"),
        ("-i in.txt --att -- echo ran", 125, "--input (-i) cannot be honoured"),
        ("--pc-sampling-unit time -- echo ran", 125, "--pc-sampling-unit cannot be honoured"),
        ("-L", 125, "--list-avail (-L) cannot be honoured"),
        ("--att false", 125, "there is no program"),
        ("--kernel-include-regex ( -- echo ran", 125, "--kernel-include-regex: "),
        ("--hip-trace echo ran", 2, "put `--` before it"),
        ("--output-format csv echo ran", 2, "put `--` before it"),
    ] {
        let done = run(place.roctap(&["record"]).args(line.split(' ')));
        assert_eq!((done.status.code(), &*done.stdout), (Some(status), ""), "{line}");
        assert!(done.stderr.contains(said), "{line}: {done:?}");
    }
    assert_eq!(fs::read_dir(place.root()).unwrap().count(), 0);
}
