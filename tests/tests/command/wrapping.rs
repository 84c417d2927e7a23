//! `roctap record`, `env` and `libdir` as a wrapper: what passes through, and what is refused.

use std::fs;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use roctap_recording::read::process_files;
use roctap_tests::{Finished, Place, Running, release, run, start_on_terminal};
use xtask::Build;

const HOST: &str = "librocprofiler-sdk.so.1";
const PRELOAD: &str = "libroctap_preload.so";
const API_TRACE: &str = "libroctap_api_trace.so";
const VIRTUAL_GPU: &str = "libroctap_virtual_gpu.so";

/// Names each signal it gets, and exits with 7 on `SIGTERM`.
const SIGNAL_ECHO: &str = "for s in HUP INT QUIT USR1 USR2; do trap \"echo $s\" $s; done; \
    trap 'echo TERM; exit 7' TERM; echo ready; while :; do sleep 0.01; done";

/// What these tests do in a working directory.
trait Wrapping {
    fn record_script(&self, script: &str) -> Command;
    fn install(&self, prefix: &str, libraries: &[&str]) -> PathBuf;
}

impl Wrapping for Place {
    fn record_script(&self, script: &str) -> Command {
        self.roctap(&["record", "--", "sh", "-c", script])
    }

    /// Installs the binary under `prefix/bin` and these libraries under `prefix/lib`.
    fn install(&self, prefix: &str, libraries: &[&str]) -> PathBuf {
        let [bin, lib] = ["bin", "lib"].map(|name| self.path(prefix).join(name));
        [&bin, &lib].iter().for_each(|directory| fs::create_dir_all(directory).unwrap());
        // Copied by another process: a test that forks while this one writes would keep it busy.
        run(Command::new("cp").arg(release().join("roctap")).arg(&bin)).success();
        libraries.iter().for_each(|name| symlink(release().join(name), lib.join(name)).unwrap());
        bin.join("roctap")
    }
}

#[track_caller]
fn assert_fails(command: &mut Command, status: i32, cause: &str) {
    let Finished { status: found, stdout, stderr } = run(command);
    assert_eq!((found.code(), &*stdout, stderr.lines().count()), (Some(status), "", 1), "{stderr}");
    assert!(stderr.contains(cause), "{stderr}");
}

fn signal(running: &mut Running, signal: i32) {
    // SAFETY: no memory is involved, and the child has not been reaped.
    assert_eq!(unsafe { libc::kill(running.child().id() as i32, signal) }, 0);
}

#[test]
fn stdio_arguments_and_status_pass_through() {
    let place = Place::new();
    let mut record = place.record_script("cat; printf '[%s]' \"$@\"; echo oops >&2; exit 42");
    let mut running = Running::start(record.args(["sh", "-o", "a b", ""]).stdin(Stdio::piped()));
    running.child().stdin.as_mut().unwrap().write_all(b"input\n").unwrap();
    let Finished { status, stdout, stderr } = running.wait();
    assert_eq!((status.code(), &*stdout), (Some(42), "input\n[-o][a b][]"));
    assert!(stderr.starts_with("oops\nroctap: "), "{stderr}");
}

#[test]
fn roctap_dies_as_the_program_did_without_a_core() {
    let place = Place::new();
    for signal in [libc::SIGSEGV, libc::SIGKILL, libc::SIGPIPE, libc::SIGTERM] {
        let record = place.record_script(&format!("ulimit -c 0; kill -{signal} $$"));
        let script = "ulimit -c $(ulimit -Hc); exec \"$@\"";
        let mut with_cores = place.command("sh", &["-c", script, "sh"]);
        let status = run(with_cores.arg(record.get_program()).args(record.get_args())).status;
        assert_eq!((status.signal(), status.core_dumped()), (Some(signal), false));
    }
}

#[test]
fn signal_mask_and_dispositions_pass_through() {
    let place = Place::new();
    let roctap = release().join("roctap");
    // Not `grep`, which handles some signals itself.
    let show = ["cat", "/proc/self/status"];
    let state = |settings: &[&str], wrapper: &[&str]| {
        let mut command = place.command("env", &[settings, wrapper, &show].concat());
        let stdout = run(&mut command).success().stdout;
        let wanted = |line: &&str| line.starts_with("SigBlk") || line.starts_with("SigIgn");
        stdout.lines().filter(wanted).collect::<Vec<_>>().join(" ")
    };
    let unusual = ["--ignore-signal=PIPE,CHLD,HUP", "--block-signal=USR1,ALRM"];
    assert_ne!(state(&[], &[]), state(&unusual, &[]));
    for settings in [&[][..], &unusual] {
        let recorded = state(settings, &[roctap.to_str().unwrap(), "record", "--"]);
        assert_eq!(recorded, state(settings, &[]));
    }
}

#[test]
fn signals_sent_to_roctap_reach_the_program_once() {
    let place = Place::new();
    let mut running = Running::start(&mut place.record_script(SIGNAL_ECHO));
    running.wait_for_stdout("ready");
    for (number, name) in [
        (libc::SIGHUP, "HUP"),
        (libc::SIGINT, "INT"),
        (libc::SIGQUIT, "QUIT"),
        (libc::SIGUSR1, "USR1"),
        (libc::SIGUSR2, "USR2"),
        (libc::SIGTERM, "TERM"),
    ] {
        signal(&mut running, number);
        running.wait_for_stdout(name);
    }
    let Finished { status, stdout, .. } = running.wait();
    assert_eq!((status.code(), &*stdout), (Some(7), "ready\nHUP\nINT\nQUIT\nUSR1\nUSR2\nTERM\n"));
}

#[test]
fn ctrl_c_is_not_repeated_and_a_hang_up_is_passed_on() {
    let place = Place::new();
    let (mut running, mut keyboard) = start_on_terminal(&mut place.record_script(SIGNAL_ECHO));
    running.wait_for_stdout("ready");
    // Held back until the program has had its own, with which a repeat could otherwise merge.
    signal(&mut running, libc::SIGSTOP);
    keyboard.write_all(b"\x03").unwrap();
    running.wait_for_stdout("INT");
    signal(&mut running, libc::SIGCONT);
    signal(&mut running, libc::SIGUSR1);
    running.wait_for_stdout("USR1");

    drop(keyboard);
    running.wait_for_stdout("HUP");
    signal(&mut running, libc::SIGTERM);
    assert_eq!(running.wait().stdout, "ready\nINT\nUSR1\nHUP\nTERM\n");
}

#[test]
fn the_program_does_not_outlive_a_killed_roctap() {
    let place = Place::new();
    // `cat` runs until its input is closed, which is after the check.
    let mut record = place.record_script("echo ready; exec cat");
    let mut running = Running::start(record.stdin(Stdio::piped()));
    let input = running.child().stdin.take().unwrap();
    running.wait_for_stdout("ready");
    signal(&mut running, libc::SIGKILL);
    running.wait();
    let mut unread = libc::pollfd { fd: input.as_raw_fd(), events: 0, revents: 0 };
    // SAFETY: `unread` is one valid entry. The limit only catches a hang.
    unsafe { libc::poll(&mut unread, 1, 60_000) };
    assert_eq!(unread.revents, libc::POLLERR);
}

#[test]
fn a_program_that_cannot_run_gets_the_shells_status_and_no_directory() {
    let place = Place::new();
    fs::write(place.path("data"), "").unwrap();
    assert_fails(&mut place.roctap(&["record", "--", "./absent"]), 127, "cannot run ./absent");
    assert_fails(&mut place.roctap(&["record", "--", "./data"]), 126, "Permission denied");
    assert_eq!(fs::read_dir(place.path("")).unwrap().count(), 1);
}

#[test]
fn record_and_env_keep_the_users_entries() {
    let place = Place::new();
    fs::write(place.path("here.so"), "").unwrap();
    let options = ["-o", "it's $here", "--virtual-gpu", "--force"];
    let tools = ["--tool", "./here.so", "--tool", "./sub/t.so", "--tool", "b.so", "--tool", "c.so"];
    let show = "printenv LD_PRELOAD ROCP_TOOL_LIBRARIES ROCTAP_OUTPUT VKFD_ROOT";
    let output_of = |args: &[&[&str]], root: &str| {
        let mut command = place.roctap(&args.concat());
        command.env("LD_PRELOAD", "libm.so.6 libdl.so.2::libm.so.6").env("VKFD_ROOT", root);
        run(command.env("ROCP_TOOL_LIBRARIES", ":a.so:b.so")).success().stdout
    };
    let (lib, here) = (release(), place.root());
    let (lib, here) = (lib.display(), here.display());
    let expected = |root: &str| {
        format!(
            "libm.so.6:libdl.so.2:{lib}/{VIRTUAL_GPU}:{lib}/{PRELOAD}:{lib}/{HOST}\n\
             a.so:b.so:{here}/here.so:{here}/sub/t.so:c.so:{lib}/{API_TRACE}\n\
             {here}/it's $here\n{root}\n"
        )
    };

    let (own_root, default_root) =
        (format!("{here}/own"), format!("{here}/it's $here/virtual-gpu"));
    let record: [&[&str]; 4] = [&["record"], &options, &tools, &["--", "sh", "-c", show]];
    assert_eq!(output_of(&record, ""), expected(&default_root));
    assert_eq!(output_of(&record, &own_root), expected(&own_root));

    let exports = output_of(&[&["env"], &options, &tools], "");
    assert_eq!(exports.lines().filter(|line| line.starts_with("export ")).count(), 6, "{exports}");
    let evaluated = run(&mut place.command("sh", &["-c", &format!("{exports}{show}")]));
    assert_eq!(evaluated.success().stdout, expected(&default_root));
}

#[test]
fn each_run_gets_a_new_private_directory() {
    let place = Place::new();
    let [first, second] = [(); 2].map(|()| {
        let mut record = place.roctap(&["record", "/usr/bin/printenv", "ROCTAP_OUTPUT"]);
        PathBuf::from(run(&mut record).success().stdout.trim_end())
    });
    assert_ne!(first, second);
    assert!(first.to_str().unwrap().starts_with(place.path("roctap-printenv-").to_str().unwrap()));
    assert_eq!(fs::metadata(&first).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_recording_is_replaced_only_by_force_and_only_its_own_files() {
    let place = Place::new();
    let ours = ["old.roctap", "virtual-gpu/sys/devices/virtual/kfd/file"];
    let theirs = ["notes.txt", "virtual-gpu/notes.txt", "sub/other.roctap"];
    let at = |name| place.path("run").join(name);
    for file in ours.iter().chain(&theirs).map(at) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "").unwrap();
    }
    let record = |options: &[&str]| place.roctap(&[&["record"], options, &["--", "true"]].concat());
    assert_fails(&mut record(&["-o", "run"]), 125, "add --force");
    assert_fails(&mut place.roctap(&["env", "-o", "run"]), 1, "add --force");
    assert_fails(&mut record(&["-o", "run", "--force", "--tool", "a:b"]), 125, "split at colons");
    assert_fails(&mut record(&["-o", "run/notes.txt", "--force"]), 125, "is not a directory");
    assert!(ours.iter().map(at).all(|file| file.exists()));

    run(&mut record(&["-o", "run", "--force"])).success();
    assert!(!ours.iter().map(at).any(|file| file.exists()));
    assert!(theirs.iter().map(at).all(|file| file.exists()));
}

#[test]
fn force_spares_a_recording_that_is_still_written() {
    let place = Place::new();
    let script = "echo ready; while [ ! -e stop ]; do sleep 0.01; done";
    let mut first = Running::start(&mut place.record(&[], "sh".as_ref(), &["-c", script]));
    first.wait_for_stdout("ready");
    let files = process_files(&place.path("run")).unwrap();
    for options in [&[][..], &["--force"]] {
        let Finished { stderr, .. } = run(&mut place.record(options, "true".as_ref(), &[]));
        assert!(stderr.contains("is still writing") && !stderr.contains("--force"), "{stderr}");
    }
    assert!(files.iter().all(|file| file.exists()));
    fs::write(place.path("stop"), "").unwrap();
    first.wait().success();
    run(&mut place.record(&["--force"], "true".as_ref(), &[])).success();

    // The second `env` is itself being recorded there.
    let twice =
        "for i in 1 2; do lines=$(\"$0\" env -o run --force) || exit; eval \"$lines\"; done";
    run(place.command("sh", &["-c", twice]).arg(release().join("roctap"))).success();
}

#[test]
fn libdir_is_beside_the_binary_or_in_its_prefix() {
    let place = Place::new();
    let libdir = |binary: &Path| run(&mut place.command(binary, &["libdir"])).success().stdout;
    assert_eq!(libdir(&release().join("roctap")), format!("{}\n", release().display()));

    symlink(place.install("prefix", &[HOST, PRELOAD, API_TRACE]), place.path("link")).unwrap();
    assert_eq!(libdir(&place.path("link")), format!("{}\n", place.path("prefix/lib").display()));
    let mut simulate = place.command(place.path("link"), &["record", "--virtual-gpu", "true"]);
    assert_fails(&mut simulate, 125, &format!("cannot find {VIRTUAL_GPU}"));

    let partial = place.install("partial", &[HOST, API_TRACE]);
    assert_fails(
        &mut place.command(&partial, &["libdir"]),
        1,
        &format!("cannot find {PRELOAD} in"),
    );
}

#[test]
fn a_prefix_may_hold_a_space_but_not_a_colon() {
    let place = Place::new();
    let record = |prefix| {
        let binary = place.install(prefix, &[HOST, PRELOAD, API_TRACE]);
        place.command(&binary, &["record", "-o", "run", "--", "printenv", "LD_LIBRARY_PATH"])
    };
    assert_fails(&mut record("a:b"), 125, "no colon");

    let stdout = run(record("a b").env("LD_LIBRARY_PATH", "/theirs")).success().stdout;
    assert_eq!(stdout, format!("{}:/theirs\n", place.path("a b/lib").display()));
    assert_eq!(process_files(&place.path("run")).unwrap().len(), 1);
}

#[test]
fn record_says_what_it_traced_or_why_nothing() {
    let place = Place::new();
    let said = |name: &str, source: &str, flags: &[&str]| {
        let file = place.path(name).with_extension("c");
        fs::write(&file, source).unwrap();
        let program = Build::new(file).flags(flags).compile_to(place.path(name)).unwrap();
        let finished = run(place.roctap(&["record", "-o", &format!("{name} run")]).arg(program));
        assert_eq!(finished.status.code(), Some(3), "{finished:?}");
        finished.messages()
    };
    let idle = "int main(void) { return 3; }";
    let stderr = said("static", idle, &["-static"]);
    let (warning, outcome) = stderr.split_once('\n').unwrap();
    assert!(warning.contains("static is statically linked"), "{stderr}");
    assert!(outcome.starts_with("roctap: nothing was traced: no process loaded"), "{stderr}");
    assert_eq!(
        said("idle", idle, &[]),
        "roctap: nothing was traced: the program made no HIP, HSA, ROCTx or RCCL call. \
         For its own functions and regions, record with `--profile functions`; \
         `--profile sampling` needs no instrumentation. \
         `roctap doctor -- CMD` looks for other causes\n"
    );
    let marks = "__attribute__((weak)) void roctxMarkA(const char *);\n\
                 int main(void) { roctxMarkA(\"a\"); roctxMarkA(\"b\"); return 3; }";
    assert_eq!(
        said("marks", marks, &["-fPIE", "-pie"]),
        "roctap: recorded 2 calls, 0 kernels and 0 copies from 1 process in 'marks run'\n\
         roctap: next: roctap report 'marks run'\n"
    );
}
