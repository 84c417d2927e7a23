//! What real GPUs and other releases of ROCr do, and the default virtual GPU with ROCr 6.3 does not.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use roctap_tests::device_log::{self, Kind, Work};
use roctap_tests::{Place, Row, csv_rows, program, run};

fn scenario(place: &Place, name: &str) -> Command {
    let runtime = program("hardware/runtime.c").shared().rocm(&[]).compile().unwrap();
    let queues = program("hardware/queues.c").flags([runtime]).rocm(&["hsa-runtime64"]);
    let kernel = program("hardware/kernel.hip").code_object().compile().unwrap();
    place.record(&["--virtual-gpu"], &queues.compile().unwrap(), &[name, kernel.to_str().unwrap()])
}

/// What a run printed, recorded and had the device do.
struct Outcome {
    stdout: String,
    /// What the host said, without the prefix.
    said: Vec<String>,
    calls: Vec<Row>,
    kernels: Vec<Row>,
    copies: Vec<Row>,
    log: Vec<Work>,
}

impl Outcome {
    #[track_caller]
    fn of(name: &str, variables: &[(&str, &str)]) -> Self {
        let place = Place::new();
        Self::of_command(&place, scenario(&place, name).envs(variables.iter().copied()))
    }

    #[track_caller]
    fn of_command(place: &Place, command: &mut Command) -> Self {
        let finished = run(command).success();
        let csv = place.export("csv");
        let rows =
            |name| Some(csv.join(name)).filter(|it| it.exists()).map_or(vec![], |it| csv_rows(&it));
        let lines = finished.stderr.lines().map(|line| line.replacen("roctap: ", "", 1));
        Self {
            stdout: finished.stdout,
            said: lines.take_while(|line| !line.starts_with("recorded ")).collect(),
            calls: rows("hsa_api_trace.csv"),
            kernels: rows("kernel_trace.csv"),
            copies: rows("memory_copy_trace.csv"),
            log: device_log::read(&place.path("device.log")),
        }
    }

    fn kernel_lengths_ns(&self) -> Vec<u64> {
        let mut lengths = Vec::from_iter(self.kernels.iter().map(span).map(|it| it[1] - it[0]));
        lengths.sort();
        lengths
    }

    /// For `kernel-and-copy`.
    #[track_caller]
    fn assert_exact(&self) {
        let kernel = self.log.iter().find(|work| work.is_visible_kernel()).unwrap();
        assert_eq!(
            Vec::from_iter(self.kernels.iter().map(span)),
            [[kernel.start_ns, kernel.end_ns]]
        );
        let copy = self.log.iter().rfind(|work| work.kind == Kind::Copy).unwrap();
        let [start_ns, end_ns] = span(&self.copies[0]);
        assert!(start_ns <= copy.start_ns && copy.end_ns <= end_ns, "{:?} {copy:?}", self.copies);
        assert_eq!((self.copies.len(), &*self.said), (1, &[][..]));
    }
}

fn span(row: &Row) -> [u64; 2] {
    ["Start_Timestamp", "End_Timestamp"].map(|column| row[column].parse().unwrap())
}

#[test]
fn a_kernel_that_overtakes_another_is_reported_while_that_still_runs() {
    let place = Place::new();
    let status = run(&mut scenario(&place, "overtake")).status;
    assert!(status.signal() == Some(libc::SIGKILL) || status.code() == Some(137), "{status}");
    let log = device_log::read(&place.path("device.log"));
    let started = Vec::from_iter(log.iter().filter(|work| work.is_visible_kernel()));
    assert_eq!(Vec::from_iter(started.iter().map(|it| it.duration_ns())), [3_600_000_000_000, 0]);
    let finished = csv_rows(&place.export("csv").join("kernel_trace.csv"));
    assert_eq!(Vec::from_iter(finished.iter().map(span)), [[started[1].start_ns; 2]]);
    assert_eq!(place.report()["open_kernels"].as_array().unwrap().len(), 2);
}

#[test]
fn a_signal_that_is_reused_on_another_queue_gives_the_times_of_its_last_kernel() {
    let lengths = Outcome::of("reuse", &[]).kernel_lengths_ns();
    assert_eq!(lengths, [[10_000; 100], [11_000; 100]].concat());
}

#[test]
fn packets_that_come_several_at_once_are_each_traced() {
    let outcome = Outcome::of("several", &[("LONGER_TABLE", "1")]);
    assert_eq!(outcome.kernel_lengths_ns(), [1000, 1000, 2000, 3000]);
}

#[test]
fn the_copies_of_one_engine_complete_in_their_order() {
    assert_eq!(Outcome::of("one-engine", &[]).copies.len(), 800);
}

#[test]
fn a_copy_among_many_that_wait_completes_though_no_wait_may_time_out() {
    let copies = Outcome::of("middle-first", &[]).copies;
    assert_eq!(copies.len(), 41);
}

#[test]
fn times_that_are_off_keep_their_length_and_move_to_where_they_can_be() {
    for error_ns in ["-3000000000", "30000000000000"] {
        let outcome = Outcome::of("kernel-and-copy", &[("VKFD_CLOCK_ERROR_NS", error_ns)]);
        assert_eq!((outcome.kernel_lengths_ns(), outcome.copies.len()), (vec![700_000], 1));
        let last =
            |name| span(outcome.calls.iter().rfind(|call| call["Function"] == name).unwrap());
        let moments = [
            &last("hsa_queue_add_write_index_relaxed")[..1],
            &span(&outcome.kernels[0]),
            &last("hsa_amd_memory_async_copy")[..1],
            &span(&outcome.copies[0]),
            &last("hsa_signal_wait_scacquire")[1..],
        ]
        .concat();
        assert!(moments.is_sorted(), "{error_ns}: {moments:?}");
        let [said] = &outcome.said[..] else { panic!("{:?}", outcome.said) };
        assert!(said.starts_with("the GPU's times are off by at least "), "{said}");
    }
}

#[test]
fn times_are_exact_where_the_kernel_has_coarse_timers() {
    Outcome::of("kernel-and-copy", &[("COARSE_CLOCK", "1")]).assert_exact();
}

#[test]
fn times_are_exact_in_a_time_namespace() {
    let place = Place::new();
    let record = scenario(&place, "kernel-and-copy");
    let mut command = place.command("unshare", &["-UrTf", "--boottime", "5000"]);
    command.arg(record.get_program()).args(record.get_args());
    Outcome::of_command(&place, command.env("VKFD_LOG", place.path("device.log"))).assert_exact();
}

#[test]
fn kernels_have_their_names_and_registers_where_the_host_cannot_read_the_device() {
    let large = Outcome::of("touch", &[("HSA_ALLOCATE_QUEUE_DEV_MEM", "1")]);
    let small = Outcome::of("touch", &[("VKFD_SMALL_BAR", "1")]);
    assert_eq!([&*large.stdout, &*small.stdout], ["memory 1, code 1\n", "memory 0, code 0\n"]);
    for outcome in [large, small] {
        outcome.assert_exact();
        let columns = ["Kernel_Name", "VGPR_Count", "SGPR_Count"];
        assert_eq!(columns.map(|column| &*outcome.kernels[0][column]), ["timed_step", "4", "16"]);
    }
}

#[test]
fn an_extended_packet_is_a_kernel_whose_grid_is_in_clusters() {
    let outcome = Outcome::of("clusters", &[]);
    assert_eq!(outcome.kernel_lengths_ns(), [30_000]);
    let grid = ["X", "Y", "Z"].map(|axis| &*outcome.kernels[0][&format!("Grid_Size_{axis}")]);
    assert_eq!(grid, ["640", "24", "14"]);
}

#[test]
fn the_queues_of_an_npu_are_left_alone() {
    assert_eq!(Outcome::of("npu", &[]).kernel_lengths_ns(), [1000]);
}

#[test]
fn compute_queues_that_are_made_from_descriptions_are_traced_and_keep_their_settings() {
    let outcome = Outcome::of("described", &[("LONGER_TABLE", "1")]);
    assert_eq!((outcome.kernel_lengths_ns(), &*outcome.said), (vec![1000, 4000], &[][..]));
    assert_eq!(outcome.stdout, "priority 2 for a queue of 128\nmask 0xf for a queue of 128\n");
}

#[test]
fn newer_ways_that_are_not_traced_are_named_and_keep_their_own_times() {
    let outcome = Outcome::of("unseen", &[("LONGER_TABLE", "1")]);
    assert_eq!([outcome.kernels.len(), outcome.copies.len()], [0, 2]);
    let expected = [
        "kernels are not traced on some queues, which come from hsa_amd_counted_queue_acquire",
        "copies through hsa_amd_memory_async_batch_copy are not traced",
    ];
    assert_eq!(outcome.said, expected);
}

#[test]
fn a_table_of_another_major_version_is_refused_and_the_program_runs() {
    for (major, cure) in [("1", "use ROCm 6.0 or later"), ("3", "use a newer roctap")] {
        let place = Place::new();
        let mut command = scenario(&place, "kernel-and-copy");
        let stderr = run(command.env("EXTENSIONS_MAJOR", major)).success().stderr;
        let expected = format!(
            "roctap: HSA calls, kernels and copies are not traced: the runtime's extension table \
             has version {major}, whose layout is not known; {cure}"
        );
        assert_eq!(stderr.lines().next(), Some(&*expected));
    }
}
