//! `roctap doctor`: each finding on a set-up that has the fault, and on one that does not.
//!
//! The tests of a second SDK also cover what the host says of it in a real run.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::named_tools::{ABORTS, empty_library, text, tool};
use roctap_recording::Record;
use roctap_recording::read::{Event, ProcessFile, process_files};
use roctap_recording::samples::SamplerRecord;
use roctap_tests::{Place, counts, list, program, release, run};
use serde_json::Value;

const HOST: &str = "librocprofiler-sdk.so.1";
const PRELOAD: &str = "libroctap_preload.so";
const TRACER: &str = "libroctap_api_trace.so";

/// A program on the real HIP runtime.
fn app() -> PathBuf {
    program("device_count.c").rocm(&["amdhip64"]).compile().unwrap()
}

/// A program that needs these libraries, and calls none of them.
fn linking(libraries: &[&Path]) -> PathBuf {
    let build = program("lookups.c").flags(["-Wl,--no-as-needed,--allow-shlib-undefined"]);
    build.flags(libraries).compile().unwrap()
}

/// A program whose runtime is built with rocprofiler-register, as AMD's are.
fn registering_app() -> PathBuf {
    let register = empty_library("librocprofiler-register.so.0");
    let folder = register.parent().unwrap();
    // Another test may have made it.
    let _ = symlink(&register, folder.join("librocprofiler-register.so.0"));
    let search = format!("-Wl,--no-as-needed,-rpath,{}", folder.display());
    let runtime = program("small_runtime.c").shared().flags([search]).flags([&register]);
    linking(&[&runtime.compile().unwrap()])
}

fn other_sdk(soname: &str) -> PathBuf {
    program("other_sdk.c").shared().flags([format!("-Wl,-soname,{soname}")]).compile().unwrap()
}

fn doctor(place: &Place, options: &[&str], command: impl AsRef<OsStr>) -> Command {
    let mut doctor = place.roctap(&["doctor", "--json"]);
    doctor.args(options).arg("--").arg(command);
    doctor
}

struct Findings(Vec<Value>);

impl Findings {
    /// Also checks what holds of every answer.
    #[track_caller]
    fn of(command: &mut Command) -> Self {
        let finished = run(command);
        let json: Value = serde_json::from_str(&finished.stdout).expect(&finished.stderr);
        let all = json["findings"].as_array().unwrap().clone();
        let count = |level| all.iter().filter(|finding| finding["level"] == level).count();
        assert_eq!([&json["errors"], &json["warnings"]], [count("error"), count("warning")]);
        assert_eq!(finished.status.code(), Some((count("error") > 0).into()));
        for finding in &all {
            let is_problem = finding["level"] == "error" || finding["level"] == "warning";
            assert_eq!(finding["cure"].as_str().is_some_and(|it| !it.is_empty()), is_problem);
        }
        Self(all)
    }

    /// Asserts a finding, with all these words in its message and cure.
    #[track_caller]
    fn has(&self, check: &str, level: &str, words: &[&str]) -> &Self {
        let matches = |finding: &Value| {
            let text = ["message", "cure"].map(|it| finding[it].as_str().unwrap_or("")).join("; ");
            (&finding["check"], &finding["level"]) == (&check.into(), &level.into())
                && words.iter().all(|word| text.contains(word))
        };
        assert!(self.0.iter().any(matches), "no {level} with {words:?} in {:#?}", self.0);
        self
    }

    /// Asserts that a check ran, and found nothing to speak of.
    #[track_caller]
    fn passes(&self, check: &str) -> &Self {
        let mut findings = self.0.iter().filter(|finding| finding["check"] == check);
        assert!(findings.all(|finding| finding["level"] == "ok"), "{check} in {:#?}", self.0);
        self.has(check, "ok", &[])
    }
}

#[test]
fn a_sound_set_up_passes_every_check_and_leaves_nothing_behind() {
    let place = Place::new();
    let mut command = doctor(&place, &["--virtual-gpu", "-o", "new/run"], app());
    let found = Findings::of(command.env("TMPDIR", place.root()));
    let checks =
        "libraries settings program runtime sdk variables tools profilers output gpu self_test";
    checks.split(' ').for_each(|check| _ = found.passes(check));
    found.has("runtime", "ok", &["HIP in", "libamdhip64", "through the preload"]);
    found.has("gpu", "ok", &["2 GPUs"]).has(
        "self_test",
        "ok",
        &["roctxMarkA and hipGetDeviceCount"],
    );
    assert_eq!(fs::read_dir(place.root()).unwrap().count(), 0);
}

#[test]
fn with_no_command_an_installed_runtime_is_tried() {
    let place = Place::new();
    let mut command = place.roctap(&["doctor", "--json", "--virtual-gpu"]);
    let search = xtask::rocm_prefix().unwrap().join("lib");
    let found = Findings::of(command.env("LD_LIBRARY_PATH", &search));
    found.has("program", "note", &["-- CMD"]).has("runtime", "ok", &[text(&search)]);
    found.has("self_test", "ok", &["hipGetDeviceCount"]);
}

#[test]
fn the_text_gives_each_cure_and_the_status_counts_errors() {
    let finished = run(&mut Place::new().roctap(&["doctor", "--", "./\x1b"]));
    let lines = "ERROR    program    ./\\u{1b}: there is no such file\n                    Cure: check the path\n";
    assert!(finished.stdout.contains(lines), "{}", finished.stdout);
    assert_eq!((finished.status.code(), &*finished.stderr), (Some(1), "roctap: found 1 error\n"));
}

#[test]
fn a_library_of_ours_is_missing_damaged_or_does_not_record() {
    let place = Place::new();
    for name in ["roctap", HOST, PRELOAD] {
        fs::copy(release().join(name), place.path(name)).unwrap();
    }
    let examine = |options: &[&str]| {
        Findings::of(place.command(place.path("roctap"), &["doctor", "--json"]).args(options))
    };
    examine(&[]).has("libraries", "error", &["cannot find libroctap_api_trace.so", "cargo build"]);
    let tracer = fs::read(release().join(TRACER)).unwrap();
    fs::write(place.path(TRACER), &tracer[..9000]).unwrap();
    examine(&[]).has("libraries", "error", &[TRACER, "truncated"]);
    // Nothing but a real trial can tell this from the tracer.
    fs::copy(program("named_tool.c").shared().compile().unwrap(), place.path(TRACER)).unwrap();
    examine(&[]).passes("libraries").has("self_test", "error", &["roctxMarkA", "not recorded"]);
    let aborts = program("named_tool.c").shared().flags([ABORTS]);
    fs::copy(aborts.compile().unwrap(), place.path(TRACER)).unwrap();
    examine(&[]).has("self_test", "error", &["SIGABRT"]);
    fs::write(place.path(TRACER), tracer).unwrap();
    examine(&[]).passes("libraries").passes("self_test");
    examine(&["--virtual-gpu"]).has("libraries", "error", &["libroctap_virtual_gpu.so"]);
    let missing = ["libroctap_tracer.so", "cargo build"];
    examine(&["--profile", "functions"]).has("libraries", "error", &missing);
    let record = ["record", "--profile", "functions", "--", "true"];
    let refused = run(&mut place.command(place.path("roctap"), &record));
    assert_eq!(refused.status.code(), Some(125));
    assert!(missing.iter().all(|words| refused.stderr.contains(words)), "{}", refused.stderr);
}

#[test]
fn the_tracer_needs_instrumented_functions_or_regions_and_no_gpu() {
    let place = Place::new();
    let with_tracer = |app| Findings::of(&mut doctor(&place, &["--profile", "functions"], app));
    let build = program("listeners/instrumented.c").flags(["-finstrument-functions"]);
    let instrumented = build.compile().unwrap();
    let regions = program("regions/timemory.c").flags([release().join("libroctap_regions.so")]);
    let regions = regions.flags([format!("-Wl,-rpath,{}", release().display())]).compile().unwrap();
    for (app, words) in [(&instrumented, "-finstrument-functions"), (&regions, "has regions")] {
        let found = with_tracer(app.clone());
        found.has("functions", "ok", &[words]).passes("settings");
        assert!(found.0.iter().all(|finding| finding["cure"].is_null()), "{:#?}", found.0);
        let hint = [words, "--profile functions"];
        Findings::of(&mut doctor(&place, &[], app)).has("functions", "note", &hint);
    }
    with_tracer("sh".into()).has("functions", "warning", &["not built with", "rebuild it"]);
    with_tracer(app()).has("functions", "note", &["not built with"]);
    let own_hooks = build.flags(["-rdynamic", "-DOWN_HOOKS", "tests/programs/listeners/early.c"]);
    with_tracer(own_hooks.compile().unwrap()).has("functions", "warning", &["its own hooks"]);
    let mut bare = doctor(&place, &["--no-record"], instrumented);
    Findings::of(bare.env("ROCTAP_CONFIG", "functions")).has("functions", "error", &[PRELOAD]);
}

#[test]
fn the_sampler_needs_no_runtime_and_would_like_perf_events() {
    let (place, sampling) = (Place::new(), ["--profile", "sampling"]);
    let no_perf = program("sampling/no_perf.c").compile().unwrap();
    let refused = |options: &[&str]| {
        let mut command = place.command(&no_perf, &[]);
        command.arg(release().join("roctap")).args(["doctor", "--json"]);
        Findings::of(command.args(options).args(["--", "sh"]))
    };
    let words = ["perf events are refused", "timers", "perf_event_paranoid is", "container"];
    refused(&sampling).has("sampler", "warning", &words);
    refused(&[]).has("sampler", "note", &words);
    for plugins in ["plugins=sampler", "plugins=api-trace,tracer,sampler"] {
        let found = refused(&["--set", plugins, "--set", "sampler.perf_events=false"]);
        found.has("sampler", "note", &["is off"]);
        assert!(found.0.iter().all(|finding| finding["cure"].is_null()), "{:#?}", found.0);
    }
    let mut bare = doctor(&place, &["--no-record"], "sh");
    Findings::of(bare.env("ROCTAP_CONFIG", "sampling")).has("sampler", "warning", &[PRELOAD]);

    // Whatever this machine allows, the sampler finds the same.
    run(&mut place.record(&sampling, "sh".as_ref(), &["-c", "sleep 0.1"])).success();
    let mut is_allowed = None;
    for file in process_files(&place.path("run")).unwrap() {
        let file = ProcessFile::open(&file).unwrap();
        let mut note = |event: Event| {
            if let Event::Record(Record::Sampler(SamplerRecord::Sampling(it, _))) = event {
                is_allowed = Some(it.perf_error == 0);
            }
        };
        file.streams.iter().for_each(|stream| _ = file.read(stream, &mut note).unwrap());
    }
    let level = if is_allowed.unwrap() { "ok" } else { "warning" };
    Findings::of(&mut doctor(&place, &sampling, "sh")).has("sampler", level, &["perf events are"]);
}

#[test]
fn a_profile_is_bad_or_records_nothing() {
    let place = Place::new();
    fs::write(place.path("p.toml"), "\ndomians = [\"hip\"]\n").unwrap();
    let typo = ["p.toml:2", "domains"];
    Findings::of(&mut doctor(&place, &["--profile", "p.toml"], "sh"))
        .has("settings", "error", &typo);
    Findings::of(doctor(&place, &["--no-record"], "sh").env("ROCTAP_CONFIG", "p.toml"))
        .has("settings", "error", &typo);
    Findings::of(&mut doctor(&place, &["--no-record"], "sh")).has("tools", "error", &["no tool"]);
    // The self-test does not take the user's filters for a fault.
    fs::write(place.path("p.toml"), "domains = [\"kernels\"]\n").unwrap();
    let found = Findings::of(doctor(&place, &[], "sh").env("ROCTAP_CONFIG", "p.toml"));
    found.passes("settings").passes("tools").passes("self_test");
}

#[test]
fn every_mistake_in_the_settings_is_a_finding() {
    let place = Place::new();
    let text = "domians = 'hip'\nexclud = 'a'\ninclude = '^hipMaloc'\noutput = '{date}'";
    fs::write(place.path("p.toml"), text).unwrap();
    for options in [&[][..], &["--no-record"]] {
        Findings::of(doctor(&place, options, "sh").env("ROCTAP_CONFIG", "p.toml"))
            .has("settings", "error", &["p.toml:1"])
            .has("settings", "error", &["p.toml:2"])
            .has("settings", "error", &["p.toml:3", "leave no function"])
            .has("settings", "warning", &["p.toml:4"]);
    }
}

#[test]
fn valid_settings_may_leave_the_trace_empty() {
    let place = Place::new();
    let with = |setting| Findings::of(&mut doctor(&place, &["--set", setting], app()));
    with("api_trace.start_paused=true").has("settings", "warning", &["roctxProfilerResume"]);
    with("plugins=").has("settings", "warning", &["does not name api-trace"]);
    with("domains=roctx,rccl").has("settings", "warning", &["`domains` has nothing", "HIP"]);
    with("ranks=3").has("settings", "note", &["chosen by `ranks=3`"]);
    with("domains=copies").passes("settings");
}

#[test]
fn every_option_of_record_is_taken_and_nothing_is_removed() {
    let place = Place::new();
    run(&mut place.record(&[], "true".as_ref(), &[])).success();
    Findings::of(&mut doctor(&place, &["-o", "run", "--force"], "sh")).passes("output");
    run(&mut place.roctap(&["tools", "-o", "run", "--force"])).success();
    assert_eq!(fs::read_dir(place.path("run")).unwrap().count(), 1);
}

/// A program that would run as another user.
fn setuid_program(place: &Place) -> PathBuf {
    let copy = place.path("setuid");
    fs::copy(app(), &copy).unwrap();
    if chown(&copy, Some(65_534), None).is_ok() {
        fs::set_permissions(&copy, fs::Permissions::from_mode(0o4755)).unwrap();
        return copy;
    }
    let mut files = fs::read_dir("/usr/bin").unwrap().map(|entry| entry.unwrap().path());
    let is_setuid = |it: fs::Metadata| it.mode() & 0o4004 == 0o4004;
    files.find(|file| fs::metadata(file).is_ok_and(is_setuid)).expect("no setuid program to read")
}

#[test]
fn a_program_cannot_be_loaded_into_or_cannot_start() {
    let place = Place::new();
    let mut image = fs::read(app()).unwrap();
    image[18] = 183;
    fs::copy(app(), place.path("arm")).unwrap();
    fs::write(place.path("arm"), image).unwrap();
    let gone = empty_library("libgone.so");
    // It needs no static libc, which not every machine has.
    let unlinked =
        program("abort_at_load.c").flags(["-static", "-nostdlib", "-Wl,--defsym,abort=0,-e,0"]);
    for (command, words) in [
        (unlinked.compile().unwrap(), "statically linked"),
        (setuid_program(&place), "is setuid"),
        (place.path("arm"), "another architecture"),
        (linking(&[&gone]), "libgone.so is not found"),
        ("absent".into(), "not on PATH"),
    ] {
        Findings::of(&mut doctor(&place, &[], command))
            .has("program", "error", &[words])
            .passes("self_test");
    }
    // Its owner gains nothing, so the loader is not on its guard.
    fs::copy(app(), place.path("own")).unwrap();
    fs::set_permissions(place.path("own"), fs::Permissions::from_mode(0o4755)).unwrap();
    Findings::of(&mut doctor(&place, &[], "./own")).passes("program");
}

#[test]
fn a_program_links_no_runtime() {
    let found = Findings::of(&mut doctor(&Place::new(), &[], linking(&[])));
    found.has("runtime", "warning", &["links no HIP", "name the GPU program"]);
}

#[test]
fn a_runtime_without_register_needs_the_preload() {
    let (place, libdir) = (Place::new(), release());
    let mut command = doctor(&place, &["--no-record"], app());
    let found = Findings::of(command.env("ROCP_TOOL_LIBRARIES", libdir.join(TRACER)));
    found.has("runtime", "error", &["HIP in", "without rocprofiler-register", PRELOAD]);
    found.has("self_test", "error", &["hipGetDeviceCount", "not recorded"]);
    command.env("LD_PRELOAD", libdir.join(PRELOAD)).env("ROCTAP_QUIET", "1");
    Findings::of(&mut command).passes("runtime").passes("self_test");
    Findings::of(&mut doctor(&place, &["--no-record"], registering_app())).has(
        "runtime",
        "ok",
        &["through rocprofiler-register"],
    );
}

#[test]
fn a_variable_turns_register_off() {
    let place = Place::new();
    let examine =
        |options, app, name, value| Findings::of(doctor(&place, options, app).env(name, value));
    for (name, bad, level, good) in [
        ("ROCPROFILER_REGISTER_ENABLED", "Off", "error", "1"),
        ("ROCPROFILER_REGISTER_ENABLED", "", "error", "yes"),
        ("ROCPROFILER_REGISTER_FORCE_LOAD", "0", "error", "1"),
        ("ROCPROFILER_REGISTER_SECURE", "1", "warning", "false"),
    ] {
        examine(&[], registering_app(), name, bad).has("variables", level, &[name, "unset"]);
        examine(&[], registering_app(), name, good).passes("variables");
    }
    examine(&[], app(), "ROCPROFILER_REGISTER_ENABLED", "0").has(
        "variables",
        "note",
        &["do not use"],
    );
    let name = "HSA_TOOLS_DISABLE_REGISTER";
    examine(&["--no-record"], registering_app(), name, "1").has("variables", "error", &[name]);
    examine(&[], registering_app(), name, "1").passes("variables");
}

#[test]
fn a_tool_is_skipped_or_would_fail() {
    let place = Place::new();
    let lazy = tool("lazy", &["-Drocprofiler_start_context=rocprofiler_newer", "-Wl,-z,lazy"]);
    let mut command = doctor(&place, &["--tool", "./absent.so", "--tool", text(&lazy)], "sh");
    Findings::of(command.env("LD_PRELOAD", "libtypo.so"))
        .has("tools", "error", &["absent.so", "no such file"])
        .has("tools", "warning", &[text(&lazy), "rocprofiler_newer"])
        .has("tools", "warning", &["libtypo.so in LD_PRELOAD"]);
    // The self-test would die of it, if it loaded the user's tools.
    let good = program("named_tool.c").shared().flags([ABORTS]);
    Findings::of(&mut doctor(&place, &["--tool", text(&good.compile().unwrap())], "sh"))
        .passes("tools")
        .passes("self_test");
}

#[test]
fn another_profiler_is_attached() {
    let place = Place::new();
    fs::copy(tool("a", &[]), place.path("librocprofiler-sdk-tool.so")).unwrap();
    let mut command = doctor(&place, &[], "sh");
    command.env("ROCP_TOOL_LIBRARIES", "./librocprofiler-sdk-tool.so");
    Findings::of(command.env("HSA_TOOLS_LIB", "libroctracer64.so"))
        .has("profilers", "warning", &["rocprofv3"])
        .has("profilers", "warning", &["libroctracer64.so", "unset HSA_TOOLS_LIB"]);
    command.env("ROCP_TOOL_LIBRARIES", tool("a", &[])).env("HSA_TOOLS_LIB", "");
    Findings::of(&mut command).passes("profilers");
}

fn with_faults(mut command: Command, faults: &[(&str, &str)]) -> Findings {
    command.env("LD_PRELOAD", program("faults.c").shared().compile().unwrap());
    Findings::of(command.envs(faults.iter().copied()))
}

#[test]
fn the_driver_is_absent_or_closed_to_the_user() {
    let place = Place::new();
    for (path, errno, words) in [
        ("/dev/kfd", "2", ["there is no /dev/kfd", "amdgpu"]),
        ("/dev/kfd", "13", ["/dev/kfd cannot be opened: Permission denied", "group"]),
        ("/dev/dri/", "2", ["there is no /dev/dri/renderD128", "--device /dev/dri"]),
        ("/dev/dri/", "13", ["/dev/dri/renderD128 cannot be opened", "group"]),
        ("/sys/class/kfd/", "1", ["the driver lists no GPU", "dmesg"]),
    ] {
        let faults = [("FAULT_PATH", path), ("FAULT_ERRNO", errno)];
        with_faults(doctor(&place, &["--virtual-gpu"], "sh"), &faults)
            .has("gpu", "warning", &words)
            .has("gpu", "warning", &["--virtual-gpu"]);
    }
    let one_hidden = [("FAULT_PATH", "/dev/dri/renderD128"), ("FAULT_ERRNO", "2")];
    with_faults(doctor(&place, &["--virtual-gpu"], "sh"), &one_hidden).has("gpu", "ok", &["1 GPU"]);
}

#[test]
fn the_visible_gpus_are_those_that_the_real_runtime_finds() {
    let place = Place::new();
    for (settings, visible) in [
        ("ROCR_VISIBLE_DEVICES=", 0),
        ("ROCR_VISIBLE_DEVICES=2,0", 0),
        ("ROCR_VISIBLE_DEVICES=GPU-0", 0),
        ("ROCR_VISIBLE_DEVICES=gpu-0000000000001001", 1),
        ("ROCR_VISIBLE_DEVICES=1,1,0", 1),
        ("ROCR_VISIBLE_DEVICES=1 HIP_VISIBLE_DEVICES=1", 0),
        ("HIP_VISIBLE_DEVICES=", 0),
        ("HIP_VISIBLE_DEVICES=-1", 0),
        ("HIP_VISIBLE_DEVICES=1,7,0", 1),
        ("HIP_VISIBLE_DEVICES=GPU-0000000000001001", 1),
        ("HIP_VISIBLE_DEVICES=1,1,0 CUDA_VISIBLE_DEVICES=-1", 2),
        ("CUDA_VISIBLE_DEVICES=none", 0),
    ] {
        let variables = || settings.split(' ').map(|setting| setting.split_once('=').unwrap());
        let mut real = place.record(&["--virtual-gpu", "--force"], &app(), &[]);
        assert_eq!(run(real.envs(variables())).stdout, format!("{visible}\n"), "{settings}");
        // For the shell there is no runtime to ask, so this tests the rules.
        let found = Findings::of(doctor(&place, &["--virtual-gpu"], "sh").envs(variables()));
        let (name, _) = variables().next_back().unwrap();
        match visible {
            0 => found.has("gpu", "warning", &[name, "hides every GPU"]),
            1 => found.has("gpu", "note", &["1 of 2 GPUs", name]),
            _ => found.passes("gpu"),
        };
    }
}

#[test]
fn the_output_is_unwritable_full_or_taken() {
    let place = Place::new();
    let examine = |output| doctor(&place, &["-o", output], "sh");
    fs::write(place.path("file"), "").unwrap();
    for output in ["file", "file/run", "/proc/run"] {
        Findings::of(&mut examine(output)).has("output", "error", &[output, "cannot be written"]);
    }
    Findings::of(doctor(&place, &[], "sh").env("ROCTAP_OUTPUT", "/proc/{exe}")).has(
        "output",
        "error",
        &["/proc/sh"],
    );
    with_faults(examine("run"), &[("FAULT_FREE_BYTES", "8192")]).has(
        "output",
        "error",
        &["0 MiB free"],
    );
    with_faults(examine("run"), &[("FAULT_FREE_BYTES", "104857600")]).has(
        "output",
        "warning",
        &["100 MiB"],
    );
    with_faults(examine("run"), &[("FAULT_FREE_BYTES", "1073741824")]).passes("output");

    let mut limited = place.command("sh", &["-c", "ulimit -f 64; exec \"$0\" doctor --json"]);
    Findings::of(limited.arg(release().join("roctap"))).has("output", "error", &["ulimit -f"]);
    run(&mut place.record(&[], "true".as_ref(), &[])).success();
    Findings::of(&mut examine("run")).has("output", "warning", &["already holds", "--force"]);
}

/// Records the HIP program. Gives the lines on a second SDK, and whether its call was recorded.
fn record_beside(place: &Place, preload: &Path, args: &[&str]) -> (Vec<String>, bool) {
    let mut command = place.record(&["--virtual-gpu", "--force"], &app(), args);
    let finished = run(command.env("LD_PRELOAD", preload)).success();
    assert_eq!(finished.stdout, "2\n");
    let lines = finished.stderr.lines().filter(|line| line.contains("a second rocprofiler-sdk"));
    let is_recorded = counts(&place.report(), "api").contains(&("hipGetDeviceCount", 1));
    (lines.map(String::from).collect(), is_recorded)
}

#[test]
fn a_second_sdk_that_is_preloaded_first_takes_the_events() {
    let (place, ours) = (Place::new(), release().join(HOST));
    for other in [HOST, "librocprofiler-sdk-1a2b3c4d.so.1"].map(other_sdk) {
        Findings::of(doctor(&place, &[], app()).env("LD_PRELOAD", &other))
            .has("sdk", "error", &[text(&other), text(&ours), "out of LD_PRELOAD"])
            .has("self_test", "error", &["not recorded"]);
        let (lines, is_recorded) = record_beside(&place, &other, &[]);
        assert_eq!((lines.len(), is_recorded), (1, false));
        let words = [text(&other), text(&ours), "first in LD_PRELOAD"];
        assert!(words.iter().all(|word| lines[0].contains(word)), "{lines:?}");

        // A process with no runtime loses nothing.
        let mut shell = place.record(&["--force"], "true".as_ref(), &[]);
        assert!(!run(shell.env("LD_PRELOAD", &other)).success().stderr.contains("second"));
        // The cure works.
        let after = list(&[&ours, &other]);
        Findings::of(doctor(&place, &[], app()).env("LD_PRELOAD", &after))
            .has("sdk", "note", &[text(&other), "no harm"])
            .passes("self_test");
        assert_eq!(record_beside(&place, after.as_ref(), &[]), (vec![], true));
    }
}

#[test]
fn a_second_sdk_that_is_opened_later_is_mentioned_only_if_it_is_used() {
    let (place, other, ours) = (Place::new(), other_sdk(HOST), release().join(HOST));
    let record = |argument: String| record_beside(&place, "".as_ref(), &[&argument]);
    assert_eq!(record(text(&other).into()), (vec![], true));
    let (lines, is_recorded) = record(format!("+{}", other.display()));
    assert_eq!((lines.len(), is_recorded), (1, true));
    let words = [text(&other), text(&ours), "symbolic link"];
    assert!(words.iter().all(|word| lines[0].contains(word)), "{lines:?}");
    // Both cures work.
    symlink(&ours, place.path("link.so")).unwrap();
    assert_eq!(record("+./link.so".into()), (vec![], true));
    assert_eq!(record(format!("+{HOST}")), (vec![], true));
}

#[test]
fn a_second_sdk_on_a_run_path_loses_only_to_the_preload() {
    let place = Place::new();
    let other = place.path(HOST);
    fs::copy(other_sdk(HOST), &other).unwrap();
    let build = program("lookups.c").flags(["-Wl,--no-as-needed,-rpath,$ORIGIN"]).flags([&other]);
    build.compile_to(place.path("app")).unwrap();
    Findings::of(&mut doctor(&place, &["--no-record"], "./app")).has(
        "sdk",
        "error",
        &[text(&other), "linked by the program", "roctap record"],
    );
    Findings::of(&mut doctor(&place, &[], "./app")).passes("sdk");
}

#[test]
fn register_would_open_another_sdk_or_none() {
    let (place, other) = (Place::new(), other_sdk(HOST));
    let examine = |name, value: &Path| {
        Findings::of(doctor(&place, &["--no-record"], registering_app()).env(name, value))
    };
    let named = "ROCPROFILER_REGISTER_LIBRARY";
    symlink(&other, place.path("librocprofiler-sdk.so")).unwrap();
    examine("LD_LIBRARY_PATH", &place.root()).has("sdk", "error", &[text(&place.root()), named]);
    examine("LD_LIBRARY_PATH", &release()).passes("sdk");
    examine(named, &other).has("sdk", "error", &["would load", text(&other)]);
    examine(named, "libabsent.so".as_ref()).has("sdk", "error", &["would not find libabsent.so"]);
    examine(named, &release().join(HOST)).passes("sdk");
}

#[test]
fn a_wheel_beside_python_has_its_own_sdk_and_runtime() {
    let place = Place::new();
    run(&mut place.command("python3", &["-m", "venv", "--without-pip", "venv"])).success();
    let ask = ["-c", "import sysconfig; print(sysconfig.get_path('platlib'), end='')"];
    let site = run(&mut place.command(place.path("venv/bin/python"), &ask)).success().stdout;
    fs::write(place.path("train"), "#!/usr/bin/env python3\n").unwrap();
    fs::set_permissions(place.path("train"), fs::Permissions::from_mode(0o755)).unwrap();
    let examine = |options| {
        Findings::of(doctor(&place, options, "./train").env("PATH", place.path("venv/bin")))
    };
    examine(&[]).passes("sdk");

    let lib = Path::new(&site).join("_rocm_sdk_core/lib");
    fs::create_dir_all(&lib).unwrap();
    fs::copy(other_sdk(HOST), lib.join(HOST)).unwrap();
    symlink(xtask::rocm_prefix().unwrap().join("lib/libamdhip64.so.6"), lib.join("libamdhip64.so"))
        .unwrap();
    examine(&[])
        .has("sdk", "warning", &[text(&lib.join(HOST)), "symbolic link"])
        .has("runtime", "note", &["Python opens them"])
        .has("runtime", "ok", &[text(&lib.join("libamdhip64.so"))]);
    examine(&["--no-record"]).has("sdk", "error", &[text(&lib.join(HOST)), "roctap record"]);

    fs::remove_file(lib.join(HOST)).unwrap();
    symlink(release().join(HOST), lib.join(HOST)).unwrap();
    examine(&[]).passes("sdk");
}
