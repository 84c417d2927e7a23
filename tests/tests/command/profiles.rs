//! Profiles, `--set` and templates on the command line, and `roctap config`.

use std::fs;
use std::process::Command;

use roctap_recording::read::process_files;
use roctap_tests::{Finished, Place, Running, counts, program, release, run};
use serde_json::{Value, json};

/// The value and the origin of a key.
#[track_caller]
fn shown(command: &mut Command, key: &str) -> (Value, String) {
    let all: Value = serde_json::from_str(&run(command.arg("--json")).success().stdout).unwrap();
    let row = all["settings"].as_array().unwrap().iter().find(|row| row["key"] == key).unwrap();
    (row["value"].clone(), row["origin"].as_str().unwrap().into())
}

/// What `record` says as it refuses to start, having made nothing.
#[track_caller]
fn refusal(place: &Place, options: &[&str], variables: &[(&str, &str)]) -> String {
    let mut record = place.record(options, "echo".as_ref(), &["started"]);
    let Finished { status, stdout, stderr } = run(record.envs(variables.iter().copied()));
    assert_eq!((status.code(), &*stdout), (Some(125), ""), "{stderr}");
    assert!(!place.path("run").exists());
    stderr
}

#[test]
fn config_shows_each_value_with_its_origin() {
    let place = Place::new();
    fs::write(place.path("p.toml"), "extends = 'hip'\n\nquiet = true\nlog = true\n").unwrap();
    let config = || {
        let mut command = place.roctap(&["config", "--profile", "p.toml", "--tool", "libalarm.so"]);
        command.args(["--set", "host.late_tools=off", "--set", "alarm.limit=\"5 ms\""]);
        command.envs([
            ("ROCTAP_LOG", "0"),
            ("ROCTAP_HOST_LATE_TOOLS", "1"),
            ("ROCTAP_ALARM_TOP", "3"),
        ]);
        command
    };
    let Finished { stdout, stderr, .. } = run(&mut config()).success();
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        stderr.starts_with("roctap: warning: --tool: libalarm.so would be skipped"),
        "{stderr}"
    );
    assert_eq!(stderr.lines().count(), 1, "{stderr}");
    assert_eq!(
        stdout.lines().map(words).collect::<Vec<_>>(),
        [
            r#"plugins = ["api-trace"] # profile default:3"#,
            "# output is unset # default",
            r#"domains = ["hip", "roctx", "rccl", "mpi", "kernels", "copies"] # profile hip:4"#,
            "include = [] # default",
            r#"exclude = ["^__hip"] # profile hip:5"#,
            "ranks = [] # default",
            "quiet = true # p.toml:3",
            "log = false # ROCTAP_LOG",
            "processes.include = [] # default",
            "processes.exclude = [] # default",
            "host.late_tools = false # --set",
            "host.mpi = true # default",
            "api_trace.start_paused = false # default",
            "api_trace.launch_stacks = false # default",
            "window.delay_s = 0.0 # default",
            "window.duration_s = 0.0 # default",
            "# window.range is unset # default",
            "# window.ctl is unset # default",
            "window.poll_s = 0.0 # default",
            "flight_recorder.megabytes = 0 # default",
            "frameworks.kokkos = true # default",
            "frameworks.openmp = true # default",
            "tracer.throttle_count = 10000 # default",
            "tracer.throttle_ns = 10000 # default",
            "tracer.measure = [] # default",
            "tracer.summary_only = false # default",
            "tracer.include = [] # default",
            "tracer.exclude = [] # default",
            "tracer.max_depth = 0 # default",
            r#"tracer.min_duration = "0ns" # default"#,
            "sampler.frequency_hz = 300.0 # default",
            "sampler.wall_frequency_hz = 100.0 # default",
            r#"sampler.clock = "cpu" # default"#,
            "sampler.delay_s = 0.0 # default",
            "sampler.max_depth = 128 # default",
            "sampler.measure = [] # default",
            "sampler.series_hz = 10.0 # default",
            "sampler.perf_events = true # default",
            "sampler.keep_suffixes = false # default",
            r#"alarm.limit = "5 ms" # --set"#,
            r#"alarm.top = "3" # ROCTAP_ALARM_TOP"#,
        ]
    );

    let all: Value = serde_json::from_str(&run(config().arg("--json")).success().stdout).unwrap();
    assert_eq!(
        *all["settings"].as_array().unwrap().iter().find(|row| row["key"] == "quiet").unwrap(),
        json!({"key": "quiet", "value": true, "variable": "ROCTAP_QUIET", "source": "profile",
               "origin": "p.toml:3", "file": "p.toml", "line": 3})
    );

    // The text is itself a profile.
    fs::write(place.path("saved.toml"), stdout).unwrap();
    for row in all["settings"].as_array().unwrap() {
        let mut again = place.roctap(&["config", "--profile", "saved.toml"]);
        assert_eq!(shown(&mut again, row["key"].as_str().unwrap()).0, row["value"]);
    }
}

#[test]
fn typos_stop_the_program_from_starting() {
    let place = Place::new();
    fs::write(
        place.path("p.toml"),
        "exclud = ['a']\n[host]\nlate_tool = 1\n[api_trac]\nstart_paused = 1",
    )
    .unwrap();
    let options = ["--profile", "p.toml", "--set", "hots.late_tools=0"];
    assert_eq!(
        refusal(&place, &options, &[("ROCTAP_DOMAIN", "hip"), ("ROCTAP_ROOT", "/opt")]),
        "roctap: p.toml:1: there is no key `exclud`; the nearest valid key is `exclude`\n\
         roctap: p.toml:3: there is no key `host.late_tool`; the nearest valid key is `host.late_tools`\n\
         roctap: p.toml:5: there is no key `api_trac.start_paused`; the nearest valid key is \
         `api_trace.start_paused`\n\
         roctap: --set: there is no key `hots.late_tools`; the nearest valid key is `host.late_tools`\n\
         roctap: ROCTAP_DOMAIN: there is no such variable; the nearest valid one is ROCTAP_DOMAINS\n"
    );
    for (option, value, cause) in [
        ("--profile", "ful", "the nearest profile is `full`"),
        ("--profile", "p", "write `p.toml`"),
        ("--set", "plugins=./absent.so", "there is no plugin at"),
        ("--set", "plugins=./p.toml", "p.toml would be skipped"),
        ("--set", "include=^cuda", "leave no function"),
        ("--set", "exclude=.", "leave no function"),
    ] {
        let stderr = refusal(&place, &[option, value], &[]);
        assert!(stderr.contains(cause), "{stderr}");
    }
    for subcommand in ["env", "config"] {
        let finished = run(&mut place.roctap(&[subcommand, "--profile", "p.toml"]));
        assert_eq!((finished.status.code(), &*finished.stdout), (Some(1), ""));
    }
}

#[test]
fn a_table_belongs_to_the_plugin_that_has_its_name() {
    let place = Place::new();
    program("settings_probe.c")
        .shared()
        .flags(["-DNAME=\"hosts\""])
        .compile_to(place.path("other.so"))
        .unwrap();
    let said = |options: &[&str]| run(place.roctap(&["config"]).args(options)).success().stderr;
    assert_eq!(said(&["--tool", "./other.so", "--set", "hosts.text=a"]), "");
    let mut record =
        place.roctap(&["record", "--tool", "./other.so", "--set", "hosts.text=a", "true"]);
    let Finished { stdout, stderr, .. } = run(&mut record).success();
    assert_eq!((&*stdout, stderr.contains("hosts")), ("hosts 1000 text=a\n", false), "{stderr}");
    let stderr = refusal(&place, &["--tool", "./other.so", "--set", "hostss.text=a"], &[]);
    assert!(stderr.ends_with("the nearest is `hosts`\n"), "{stderr}");
    assert!(refusal(&place, &["--set", "alarm.limit=1"], &[]).contains("the table `alarm`"));

    // A library that the loader will find may have any name, and a profile may be shared.
    fs::write(place.path("p.toml"), "[alarm]\nlimit = 1").unwrap();
    assert!(
        said(&["--tool", "libx.so", "--set", "alarm.limit=1"])
            .starts_with("roctap: warning: --set")
    );
    assert!(said(&["--profile", "p.toml"]).starts_with("roctap: warning: p.toml:2"));
    assert!(said(&["--set", "exclude=gemm"]).contains("`gemm` matches no function"));
}

#[test]
fn record_fills_in_templates_once_for_all_its_children() {
    let place = Place::new();
    let here = place.path("in {pid}");
    fs::create_dir(&here).unwrap();
    let mut record =
        place.roctap(&["record", "--set", "output={x}/{exe}.{rank}.{pid}.{host}/{time}"]);
    record.args(["sh", "-c", "cd /; RANK=9 printenv ROCTAP_OUTPUT; exec true"]);
    let mut running = Running::start(record.current_dir(&here).env("RANK", "2"));
    let pid = running.child().id();
    let stdout = running.wait().success().stdout;

    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let (directory, time) = stdout.trim_end().rsplit_once('/').unwrap();
    assert_eq!(directory, format!("{}/{{x}}/sh.2.{pid}.{}", here.display(), host.trim()));
    assert_eq!(time.replace(char::is_numeric, "0"), "00000000T000000Z");
    assert_eq!(process_files(stdout.trim_end().as_ref()).unwrap().len(), 3);
    assert_eq!(fs::read_dir(place.root()).unwrap().count(), 1);
}

#[test]
fn each_rank_can_have_a_directory_and_the_option_wins() {
    let place = Place::new();
    let record = |output: &str, rank: &str| {
        let mut command = place.roctap(&["record", "-o", output, "--set", "output=unused", "true"]);
        run(command.env("OMPI_COMM_WORLD_RANK", rank).env("ROCTAP_OUTPUT", "unused"))
    };
    for rank in ["0", "1"] {
        record("run/{rank}", rank).success();
        assert_eq!(process_files(&place.path("run").join(rank)).unwrap().len(), 1);
    }
    assert!(!place.path("unused").exists());
    assert!(record("run/0", "1").stderr.contains("already holds a recording"));
    assert!(record("{rank}", "").success().stderr.starts_with("roctap: {rank} is 0"));
    assert!(record("{rnak}", "0").success().stderr.contains("the template is `{rank}`"));
}

#[test]
fn env_puts_settings_in_force_but_not_for_a_later_record() {
    let place = Place::new();
    let after_env = |words: &[&str]| {
        let script = "eval \"$(\"$0\" env -o run --profile gpu)\"; exec \"$0\" \"$@\"";
        let _ = fs::remove_dir_all(place.path("run"));
        let mut command = place.command("sh", &["-c", script]);
        command.arg(release().join("roctap")).args(words).env("ROCTAP_QUIET", "1");
        command
    };
    let gpu = (json!(["kernels", "copies"]), "profile gpu:4".into());
    assert_eq!(shown(&mut after_env(&["config"]), "domains"), gpu);

    // It must not take over, and with `--force` remove, the recording that `env` set up.
    let mut record = after_env(&["record", "--force", "printenv", "ROCTAP_OUTPUT"]);
    assert!(run(&mut record).success().stdout.contains("/roctap-printenv-"));
}

#[test]
fn a_later_record_drops_only_the_earlier_profiles_plugins() {
    let place = Place::new();
    let script =
        "eval \"$(\"$0\" env -o run --virtual-gpu --tool a.so --set plugins=libb.so,libd.so,api-trace)\"
        ROCP_TOOL_LIBRARIES=$ROCP_TOOL_LIBRARIES:later.so \"$0\" record --set plugins=libc1.so \\
        printenv ROCP_TOOL_LIBRARIES LD_PRELOAD";
    let mut command = place.command("sh", &["-c", script]);
    command.arg(release().join("roctap")).env("ROCP_TOOL_LIBRARIES", "own.so:libb.so");
    let lib = release();
    assert_eq!(
        run(&mut command).success().stdout,
        format!(
            "own.so:libb.so:a.so:later.so:libc1.so\n\
             {0}/libroctap_virtual_gpu.so:{0}/libroctap_preload.so:{0}/librocprofiler-sdk.so.1\n",
            lib.display()
        )
    );
}

#[test]
fn the_recordings_in_subdirectories_are_read_as_one() {
    let (place, annotated) = (Place::new(), program("annotated.c").compile().unwrap());
    for output in ["run/0", "run/a/b/1", "run/a/b/c/too-deep"] {
        run(place.roctap(&["record", "-o", output]).arg(&annotated).arg("five")).success();
    }
    std::os::unix::fs::symlink("0", place.path("run/latest")).unwrap();
    assert_eq!(counts(&place.report(), "api"), [("roctxGetThreadId", 10)]);
    let export = ["export", "run", "--format", "perfetto", "-o", "trace"];
    let stderr = run(&mut place.roctap(&export)).success().stderr;
    assert_eq!(stderr, "roctap: reading the 2 recordings under run as one\n");

    // A directory's own recording is never mixed with others.
    let stderr = run(&mut place.record(&[], &annotated, &["five"])).success().stderr;
    assert!(stderr.contains("recorded 5 calls"), "{stderr}");
    assert_eq!(counts(&place.report(), "api"), [("roctxGetThreadId", 5)]);
}

#[test]
fn what_would_pass_unnoticed_gets_a_warning_before_the_start() {
    let place = Place::new();
    let probe = program("settings_probe.c").shared().flags(["-DNAME=\"quiet-one\""]);
    probe.compile_to(place.path("one.so")).unwrap();
    for (text, warning) in [
        ("output = '$SCRATCH/run'", "`$SCRATCH` stays as it is"),
        ("output = '${HOME}/run'", "`${HOME}` stays as it is"),
        ("output = 'run-{jobid}'", "`{jobid}` stays as it is; the templates are {exe}, {pid}"),
        ("plugins = ['libsizs.so']", "libsizs.so would be skipped: the loader finds no"),
        ("plugins = ['one.so']\n[quiet_one]\ndomains = 'hip'", "it goes above the first table"),
        // This library holds the word, so the key may be its own.
        ("plugins = ['one.so']\n[quiet_one]\nquiet = true", ""),
        ("output = 'a$/{rank}'", ""),
    ] {
        fs::write(place.path("p.toml"), text).unwrap();
        let stderr = run(&mut place.roctap(&["config", "--profile", "p.toml"])).success().stderr;
        assert_eq!(stderr.lines().count(), usize::from(!warning.is_empty()), "{text}: {stderr}");
        assert!(stderr.contains(warning), "{stderr}");
    }
}

#[test]
fn a_bad_value_in_a_variable_older_than_profiles_only_warns() {
    for name in ["ROCTAP_LOG", "ROCTAP_QUIET", "ROCTAP_HOST_LATE_TOOLS"] {
        let place = Place::new();
        let stderr = run(place.record(&[], "true".as_ref(), &[]).env(name, "2")).success().stderr;
        assert!(stderr.starts_with(&format!("roctap: warning: {name}: ")), "{stderr}");
        assert_eq!(stderr.matches(name).count(), 1, "{stderr}");
    }
}

#[test]
fn the_command_reads_a_profile_from_a_pipe() {
    let place = Place::new();
    let script = "echo 'output = \"piped\"' | \"$0\" record --profile /dev/stdin true";
    run(place.command("sh", &["-c", script]).arg(release().join("roctap"))).success();
    assert_eq!(process_files(&place.path("piped")).unwrap().len(), 1);
}
