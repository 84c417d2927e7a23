//! The virtual GPU under the real ROCr and HIP runtimes, and under programs that ignore it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use roctap_tests::device_log::{self, Kind, Work};
use roctap_tests::{Running, release, run};
use tempfile::TempDir;
use xtask::{Build, prototype};

const NODES: &str = "/sys/class/kfd/kfd/topology/nodes";

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| release().join("libroctap_virtual_gpu.so"));

/// A directory for one test's sysfs tree and log.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn root(&self) -> PathBuf {
        self.0.path().join("not yet/made")
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env("LD_PRELOAD", &*LIBRARY);
        command.env("VKFD_ROOT", self.root()).env("VKFD_LOG", "device.log");
        command
    }

    fn log(&self) -> Vec<Work> {
        device_log::read(&self.0.path().join("device.log"))
    }
}

fn program(file: &str, libraries: &[&str]) -> PathBuf {
    roctap_tests::program(file).rocm(libraries).compile().unwrap()
}

fn calls() -> PathBuf {
    program("calls.cpp", &["amdhip64", "hiprtc"])
}

fn edges() -> PathBuf {
    program("vkfd_edges.c", &["hsa-runtime64"])
}

/// Runs a command that must succeed with nothing on stderr, and returns its stdout.
#[track_caller]
fn stdout_of(command: &mut Command) -> String {
    let finished = run(command).success();
    assert_eq!(finished.stderr, "");
    finished.stdout
}

fn count<K: Ord>(keys: impl Iterator<Item = K>) -> Vec<(K, usize)> {
    let mut counts = BTreeMap::new();
    keys.for_each(|key| *counts.entry(key).or_insert(0) += 1);
    counts.into_iter().collect()
}

fn check_workload(log: &[Work]) {
    let own = log.iter().filter(|work| work.name.starts_with("_Z"));
    assert_eq!(
        count(own.map(|work| (&*work.name, work.duration_ns()))),
        [
            (("_Z10timed_sidej.kd", 10_000_000), 2),
            (("_Z11timed_earlyj.kd", 4_000_000), 2),
            (("_Z12timed_finishj.kd", 5_000_000), 2),
            (("_Z13timed_consumej.kd", 30_000_000), 2),
            (("_Z13timed_producej.kd", 20_000_000), 2),
            (("_Z7warm_upv.kd", 7_000), 2),
        ]
    );
    let runs_of = |name| log.iter().filter(move |work| work.name.contains(name));
    for (first, then) in
        [("produce", "side"), ("produce", "consume"), ("early", "consume"), ("consume", "finish")]
    {
        for (first, then) in runs_of(first).zip(runs_of(then)) {
            assert!(first.end_ns <= then.start_ns, "{then:?} did not wait for {first:?}");
        }
    }
}

#[test]
fn hsa_sees_two_gpus_that_fill_copy_and_wait() {
    let machine = Machine::new();
    let stdout = stdout_of(&mut machine.command(program("hsa_smoke.c", &["hsa-runtime64"])));
    assert_eq!(stdout.matches("GPU agent: gfx90a\n").count(), 2);
    assert!(stdout.ends_with("barrier-OR ok\n"), "{stdout}");
    let log = machine.log();
    let work: Vec<_> = log.iter().map(|work| (work.kind, work.gpu, &*work.name)).collect();
    assert_eq!(work, [(Kind::Kernel, 1, "rocr_fill"), (Kind::Copy, 1, "sdma")]);
}

#[test]
fn the_workload_has_exact_durations_and_does_what_it_does_on_the_prototype() {
    let workload = program("workload.hip", &[]);
    for sdma in ["1", "0"] {
        let (ours, theirs) = (Machine::new(), Machine::new());
        let stdout = stdout_of(ours.command(&workload).env("HSA_ENABLE_SDMA", sdma));
        assert!(stdout.ends_with("workload ok\n"), "{stdout}");
        check_workload(&ours.log());
        assert_eq!(ours.log().iter().any(|work| work.kind == Kind::Copy), sdma == "1");

        prototype::write_sysfs(&theirs.root(), 2).unwrap();
        let mut command = theirs.command(&workload);
        command.env("HSA_ENABLE_SDMA", sdma).env("LD_PRELOAD", prototype::library().unwrap());
        stdout_of(&mut command);
        let kernels = |machine: &Machine| {
            let kernels = machine.log().into_iter().filter(|work| work.kind == Kind::Kernel);
            count(kernels.map(|work| (work.gpu, work.duration_ns(), work.name)))
        };
        assert_eq!(kernels(&ours), kernels(&theirs));
    }
}

#[test]
fn eighty_thousand_kernels_run_once_each_and_in_order() {
    let machine = Machine::new();
    assert_eq!(stdout_of(&mut machine.command(program("stress.hip", &[]))), "stress ok\n");
    let log = machine.log();
    let ticks = log.iter().filter(|work| work.name == "_Z4tickv.kd");
    let per_gpu = count(ticks.map(|work| (work.gpu, work.duration_ns())));
    assert_eq!(per_gpu, [((0, 1000), 40_000), ((1, 1000), 40_000)]);
    let mut busy_until = BTreeMap::new();
    for work in &log {
        let previous_end = busy_until.insert(work.queue, work.end_ns).unwrap_or(0);
        assert!(previous_end <= work.start_ns, "{work:?} overlaps its predecessor");
    }
}

#[test]
fn assorted_hip_calls_succeed_until_memory_runs_out() {
    let stdout = stdout_of(&mut Machine::new().command(calls()));
    let lines = stdout.lines().filter(|line| !line.ends_with(" hipSuccess"));
    assert_eq!(
        lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect::<Vec<_>>(),
        [
            "hipMalloc(&p, 64ul << 30) hipErrorOutOfMemory",
            "version 60342134, devices 2, free 8190/8192 MiB, host func ran 1, peer data ok",
        ]
    );
}

#[test]
fn a_kernel_compiled_at_run_time_is_named_and_timed() {
    let machine = Machine::new();
    stdout_of(machine.command(calls()).arg("rtc"));
    let kernels = machine.log().into_iter().filter(Work::is_visible_kernel);
    let kernels: Vec<_> = kernels.map(|work| (work.duration_ns(), work.name)).collect();
    assert_eq!(kernels, [(1_234_000, "timed_rtc.kd".into())]);
}

#[test]
fn rectangle_copies_move_the_right_bytes_and_no_others() {
    for sdma in ["1", "0"] {
        let machine = Machine::new();
        let stdout = stdout_of(machine.command(calls()).arg("2d").env("HSA_ENABLE_SDMA", sdma));
        assert_eq!(stdout, "256 x 64 at 0: ok\n36 x 5 at 4: ok\n37 x 9 at 3: ok\n");
    }
}

#[test]
fn a_bad_packet_reaches_the_runtime_as_a_fault() {
    let stray = run(Machine::new().command(edges()).arg("stray-signal")).success();
    assert_eq!(stray.stdout, "fault at 0x5008\n");
    assert_eq!(stray.stderr, "vkfd: queue 1 of GPU 1 faulted: address 0x5008 is not mapped\n");
    let unknown = run(Machine::new().command(edges()).arg("agent-dispatch")).success();
    assert_eq!(
        unknown.stderr,
        "vkfd: queue 1 of GPU 1 faulted: AQL packet type 4 is not emulated\n"
    );
}

#[test]
fn queue_threads_block_every_signal_that_can_be_blocked() {
    let stdout = stdout_of(Machine::new().command(edges()).arg("signals"));
    assert_eq!(stdout, "caller blocks SIGINT: 0\nSigBlk:\tfffffffe7ffbfeff\n");
}

#[test]
fn a_forked_child_must_reopen_the_device() {
    let stdout = stdout_of(Machine::new().command(edges()).arg("fork"));
    assert_eq!(stdout, "inherited refused 1, reopened 1.14\n");
}

#[test]
fn a_thread_with_its_own_descriptors_may_reuse_the_devices_number() {
    assert_eq!(stdout_of(Machine::new().command(edges()).arg("own-table")), "plain, busy 0\n");
}

#[test]
fn an_injected_event_reaches_only_a_descriptor_that_asked_for_it() {
    assert_eq!(stdout_of(Machine::new().command(edges()).arg("events")), "one line\n");
}

#[test]
fn processes_that_start_together_share_one_whole_topology() {
    let machine = Machine::new();
    let start = |gpus: u32| {
        Running::start(machine.command("ls").arg(NODES).env("VKFD_GPUS", gpus.to_string()))
    };
    let racers: Vec<_> = (1..=8).map(start).collect();
    let listings = count(racers.into_iter().map(|racer| racer.wait().success().stdout));
    assert_eq!(listings.len(), 1, "{listings:?}");
    let left = fs::read_dir(machine.root()).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(left.collect::<Vec<_>>(), ["sys"]);
}

#[test]
fn the_number_of_gpus_can_be_chosen() {
    let smoke = program("hsa_smoke.c", &["hsa-runtime64"]);
    for gpus in [1, 8] {
        let stdout = stdout_of(Machine::new().command(&smoke).env("VKFD_GPUS", gpus.to_string()));
        assert_eq!(stdout.matches("GPU agent").count(), gpus);
    }
}

#[test]
fn a_bad_setting_is_explained_once_and_leaves_no_device() {
    let smoke = program("hsa_smoke.c", &["hsa-runtime64"]);
    for (name, value, why) in [
        ("VKFD_GPUS", "9", r#"VKFD_GPUS is "9"; set it to a number from 1 to 8"#),
        (
            "VKFD_ROOT",
            "/dev/null",
            "cannot write \"/dev/null/sys\": Not a directory (os error 20); \
             set VKFD_ROOT to an empty directory that you can write",
        ),
    ] {
        let finished = run(Machine::new().command(&smoke).env(name, value));
        assert_eq!(finished.stderr, format!("vkfd: no virtual GPU: {why}\n"));
        assert_eq!(finished.stdout, "FAIL hsa_init(): 0x1008\n");
    }
}

#[test]
fn the_drivers_version_can_be_chosen() {
    let with =
        |minor| run(Machine::new().command(edges()).arg("fork").env("VKFD_MINOR_VERSION", minor));
    assert_eq!(with("15").success().stdout, "inherited refused 1, reopened 1.15\n");
    let why = r#"vkfd: VKFD_MINOR_VERSION is "1.15"; set it to a whole number, such as 15"#;
    assert_eq!(with("1.15").stderr.lines().next(), Some(why));
}

#[test]
fn without_a_root_the_library_is_inert() {
    let look = |command: &mut Command| {
        let finished = run(command.args(["-c", &format!("ls {NODES}; true < /dev/kfd")]));
        (finished.status, finished.stdout, finished.stderr)
    };
    let inert = look(Machine::new().command("sh").env_remove("VKFD_ROOT"));
    assert_eq!(inert, look(&mut Command::new("sh")));
    assert_ne!(inert, look(&mut Machine::new().command("sh")));
}

#[test]
fn unrelated_calls_pass_through_to_the_next_library_untouched() {
    let next = Build::new("tests/programs/vkfd_next.c").shared().compile().unwrap();
    let bystander = Build::new("tests/programs/vkfd_bystander.c").flags([next]).compile().unwrap();
    let machine = Machine::new();
    let expected = "early 1, mapped 1, found 1, mode 641\n\
                    errno kept 1, refused 1, missing 1\n\
                    opens 3, mmaps 1, ioctls 1, allocations 0\n\
                    no dlerror 1, cancelled 1\n";
    assert_eq!(stdout_of(machine.command(&bystander).env_remove("LD_PRELOAD")), expected);
    assert_eq!(stdout_of(&mut machine.command(&bystander)), expected);
    assert!(!machine.root().exists());
}

/// Runs itself again on the virtual GPU, where it does the reading.
#[test]
fn rust_code_sees_the_redirected_sysfs() {
    if env::var_os("READ_SYSFS").is_none() {
        let machine = Machine::new();
        let mut again = machine.command(env::current_exe().unwrap());
        again
            .env("READ_SYSFS", "1")
            .args(["--exact", "virtual_gpu::rust_code_sees_the_redirected_sysfs"]);
        assert!(stdout_of(&mut again).contains(" 1 passed"));
        return;
    }
    assert!(fs::metadata(NODES).unwrap().is_dir());
    let nodes = fs::read_dir(NODES).unwrap().map(|entry| entry.unwrap().path());
    let mut ids: Vec<_> = nodes.map(|n| fs::read_to_string(n.join("gpu_id")).unwrap()).collect();
    ids.sort();
    assert_eq!(ids, ["0\n", "1000\n", "1001\n"]);
}
