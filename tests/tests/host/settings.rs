//! Settings as a plugin and the host get them: from the command, and from a profile alone.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use roctap_tests::{Finished, Place, Running, counts, program, release, run};

fn probe(name: &str) -> PathBuf {
    program("settings_probe.c").shared().flags([format!("-DNAME=\"{name}\"")]).compile().unwrap()
}

/// A place with `sub/p.toml`, beside which is the probe.
fn with_profile(text: &str) -> Place {
    let place = Place::new();
    fs::create_dir(place.path("sub")).unwrap();
    fs::copy(probe("my-probe"), place.path("sub/one.so")).unwrap();
    fs::write(place.path("sub/p.toml"), text).unwrap();
    place
}

/// Runs a program with the preload and `ROCTAP_CONFIG`, and nothing else.
fn with_config_alone(place: &Place, profile: &str, program: &str, args: &[&str]) -> Command {
    let mut command = place.command(program, args);
    command.env("LD_PRELOAD", release().join("libroctap_preload.so")).env("ROCTAP_CONFIG", profile);
    command
}

const EVERY_TYPE: &str = r#"plugins = ["one.so"]
[my_probe]
switch = true
integer = -1_000
number = 0.5
duration = "500ms"
size = "64 MiB"
text = "a 'b', c"
list = ["x", "y,z"]
path = "{exe}-{rank}/{other}"
"#;

#[test]
fn a_plugin_reads_every_type_with_and_without_the_command() {
    let place = with_profile(EVERY_TYPE);
    let expected = format!(
        "my-probe 1000 switch=1 integer=-1000 number=0.5 duration=500000000 size=67108864 \
         text=a 'b', c list=<x><y,z> path={}/true-3/{{other}}\n",
        place.root().display()
    );
    for mut command in [
        place.roctap(&["record", "--profile", "sub/p.toml", "true"]),
        with_config_alone(&place, "sub/p.toml", "true", &[]),
    ] {
        assert_eq!(run(command.env("PMI_RANK", "3")).success().stdout, expected);
    }
}

#[test]
fn set_wins_over_a_variable_which_wins_over_the_profile() {
    let place =
        with_profile("plugins = ['one.so']\nmy_probe = { integer = 1, size = 1, text = 1 }");
    let mut record =
        place.roctap(&["record", "--set", "my-probe.text=3", "--set", "my_probe.list=a,b"]);
    record
        .args(["env", "env", "ROCTAP_MY_PROBE_TEXT=4", "true"])
        .env("ROCTAP_CONFIG", "sub/p.toml");
    record.env("ROCTAP_MY_PROBE_SIZE", "2").env("ROCTAP_MY_PROBE_TEXT", "2");
    // A variable that the program itself changes is newer than the command line.
    let line = |text| format!("my-probe 1000 integer=1 size=2 text={text} list=<a><b>\n");
    assert_eq!(run(&mut record).success().stdout, [line(3), line(3), line(4)].concat());
}

#[test]
fn a_plugins_mistakes_are_said_once_with_their_place() {
    let place = with_profile("plugins = ['one.so']\n[my_probe]\nduration = 5\n\nsiez = '1M'\n");
    let mut record = place.roctap(&["record", "--profile", "sub/p.toml", "true"]);
    let Finished { stdout, stderr, .. } = run(record.env("ROCTAP_MY_PROBE_TXT", "a")).success();
    assert_eq!(stdout, "my-probe 1000 unknown duration=invalid\n");
    assert_eq!(
        stderr.lines().filter(|line| line.contains("my_probe")).collect::<Vec<_>>(),
        [
            "roctap: sub/p.toml:5: there is no key `my_probe.siez`; the nearest valid key is \
             `my_probe.size`. ROCTAP_MY_PROBE_TXT: there is no key `my_probe.txt`; the nearest \
             valid key is `my_probe.text`",
            "roctap: sub/p.toml:3: `my_probe.duration` cannot be `5`; write a duration with its \
             unit, such as \"500ms\" or \"1h 30m\"",
        ]
    );
}

#[test]
fn a_process_says_what_no_command_has_checked() {
    let tracer = "plugins = ['api-trace', 'one.so']\noutput = 'run'\nquiet = true\n";
    for (text, words) in [
        ("include = '^hipMaloc'", &["`^hipMaloc` matches no function", "leave no function"][..]),
        ("[my_prob]\nsize = 1", &["the nearest is `my_probe`"]),
        (
            "[my_probe]\ndomains = 'hip'\nexclude = 'a'",
            &["domains`; it goes above", "exclude`; it"],
        ),
        ("[my_probe]\nsize = 1", &[]),
    ] {
        let place = with_profile(&[tracer, text].concat());
        let stderr =
            run(&mut with_config_alone(&place, "sub/p.toml", "true", &[])).success().stderr;
        assert_eq!(stderr.lines().count(), words.len().min(1), "{stderr}");
        assert!(words.iter().all(|word| stderr.contains(word)), "{stderr}");
    }

    // The command says it of the first, and the process of the second.
    let place = Place::new();
    let mut record = place.record(&[], "env".as_ref(), &["ROCTAP_EXCLUDE=second", "true"]);
    let stderr = run(record.env("ROCTAP_EXCLUDE", "first")).success().stderr;
    assert_eq!(["`first`", "`second`"].map(|word| stderr.matches(word).count()), [1, 1]);
}

#[test]
fn a_relative_path_starts_where_its_variable_or_profile_was_first_read() {
    let place = with_profile("plugins = ['one.so']\noutput = 'unused'\nmy_probe.path = 'c'");
    let script = "cd sub; export ROCTAP_PLUGINS=./one.so,api-trace; /bin/true
        ROCTAP_MY_PROBE_PATH=b ROCTAP_OUTPUT=rel /bin/true
        unset ROCTAP_MY_PROBE_PATH ROCTAP_PLUGINS; ROCTAP_CONFIG=p.toml /bin/true";
    let mut record = place.record(&[], "sh".as_ref(), &["-c", script]);
    let stdout = run(record.env("ROCTAP_MY_PROBE_PATH", "a")).success().stdout;
    let paths = stdout.lines().map(|line| PathBuf::from(line.split_once("path=").unwrap().1));
    assert_eq!(paths.collect::<Vec<_>>(), ["a", "sub/b", "sub/c"].map(|name| place.path(name)));
    assert!(place.path("sub/rel").is_dir() && !place.path("rel").exists());
}

#[test]
fn plugins_load_in_the_profiles_order_after_the_users_tools() {
    let place = with_profile("plugins = ['./lib/b.so', 'api-trace', 'one.so', 'libsoname.so']");
    fs::create_dir(place.path("sub/lib")).unwrap();
    for (name, file) in [("a", "a.so"), ("b", "sub/lib/b.so"), ("c", "sub/lib/libsoname.so")] {
        fs::copy(probe(name), place.path(file)).unwrap();
    }
    for mut command in [
        place.roctap(&["record", "--profile", "sub/p.toml", "true"]),
        with_config_alone(&place, "sub/p.toml", "true", &[]),
    ] {
        command.env("ROCP_TOOL_LIBRARIES", place.path("a.so"));
        let stdout = run(command.env("LD_LIBRARY_PATH", place.path("sub/lib"))).success().stdout;
        assert_eq!(stdout, "a 1000\nb 1001\nmy-probe 1003\nc 1004\n");
    }
}

#[test]
fn a_child_elsewhere_has_the_same_settings() {
    let place = with_profile("plugins = ['one.so']\nmy_probe = { text = 'a', path = 'b' }");
    let line = format!("my-probe 1000 text=a path={}\n", place.path("b").display());
    for shell in ["sh", "bash"] {
        let mut alone = with_config_alone(&place, "sub/p.toml", shell, &["-c", "cd /; exec true"]);
        assert_eq!(
            run(&mut alone).success().stdout,
            line.clone() + "my-probe 1000 text=a path=/b\n"
        );
    }

    // The command's children do not need the file, and their paths start where it was run.
    let script = "echo broken >sub/p.toml; cd /; exec true";
    let mut record = place.roctap(&["record", "sh", "-c", script]);
    let finished = run(record.env("ROCTAP_CONFIG", "sub/p.toml")).success();
    assert_eq!(finished.stdout, line.repeat(2));
    assert!(!finished.stderr.contains("p.toml"), "{}", finished.stderr);
}

#[test]
fn a_profile_alone_has_the_tracer_loaded_once() {
    let annotated = program("annotated.c").compile().unwrap();
    for is_listed in [false, true] {
        let place =
            with_profile("extends = 'markers'\noutput = '{exe}/{rank}-{pid}'\nquiet = true");
        let mut command =
            with_config_alone(&place, "sub/p.toml", annotated.to_str().unwrap(), &["five"]);
        if is_listed {
            fs::copy(
                release().join("libroctap_api_trace.so"),
                place.path("libroctap_api_trace.so"),
            )
            .unwrap();
            command.env("ROCP_TOOL_LIBRARIES", "./libroctap_api_trace.so");
        }
        let mut running = Running::start(command.env("SLURM_PROCID", "7"));
        let pid = running.child().id();
        assert_eq!(running.wait().success().stderr, "");
        fs::rename(place.path(&format!("annotated/7-{pid}")), place.path("run")).unwrap();
        assert_eq!(counts(&place.report(), "api"), [("roctxGetThreadId", 5)]);
    }
}

#[test]
fn a_profile_alone_wakes_rocprofiler_register_unless_the_user_forbids_it() {
    const FORCE_LOAD: &str = "ROCPROFILER_REGISTER_FORCE_LOAD";
    let place = Place::new();
    let shown = |profile| with_config_alone(&place, profile, "printenv", &[FORCE_LOAD]);
    assert_eq!(run(&mut shown("gpu")).stdout, "1\n");
    assert_eq!(run(shown("gpu").env(FORCE_LOAD, "0")).stdout, "0\n");
    assert_eq!(run(&mut shown("")).stdout, "");
}

#[test]
fn a_mistake_in_a_running_process_costs_only_its_own_key() {
    let place = with_profile("exclud = 'a'\noutput = 'run'\nquiet = true\n[hots]\nlate_tools = 0");
    let annotated = program("annotated.c").compile().unwrap();
    let mut command =
        with_config_alone(&place, "sub/p.toml", annotated.to_str().unwrap(), &["five"]);
    assert_eq!(
        run(&mut command).success().stderr,
        "roctap: sub/p.toml:1: there is no key `exclud`; the nearest valid key is `exclude` (this \
         is ignored, with 1 more that `roctap config` lists)\n"
    );
    assert_eq!(counts(&place.report(), "api"), [("roctxGetThreadId", 5)]);
}

#[test]
fn no_profile_harms_a_process_even_on_the_smallest_stack() {
    let place = Place::new();
    let nested =
        |open: &str, middle, close: &str, depth| open.repeat(depth) + middle + &close.repeat(depth);
    let pattern = |text: String| format!("exclude = '{text}'");
    let files = [
        ("arrays", format!("a = {}", nested("[", "", "]", 50_000)), "nests more than"),
        ("tables", format!("a = {}", nested("{a=", "1", "}", 20_000)), "nests more than"),
        ("unpaired", format!("a = {}", "[}".repeat(50_000)), "nests more than"),
        ("dots", "a.".repeat(50_000) + "a = 1", "nests more than"),
        (
            "deepest",
            format!("[a.a.a.a.a.a.a.a]\nb = {}", nested("{a.a.a.a.a.a.a.a=", "1", "}", 4)),
            "too long",
        ),
        ("huge", "#".repeat(10 << 20), "over 256 KiB"),
        ("many", (0..20_000).map(|n| format!("k{n} = 1\n")).collect(), "19999 more"),
        ("groups", pattern(nested("(", "a", ")", 99)), "regular expression"),
        ("repeats", pattern("a".to_owned() + &"{2}".repeat(5000)), "regular expression"),
        ("large", pattern("((a{1000}){1000}){1000}".into()), "regular expression"),
        ("cycle", "extends = 'cycle'".into(), "extend each other"),
        ("extends_pipe", "extends = 'pipe'".into(), "not a regular file"),
        // These two are valid, and as deep as a pattern can be.
        ("deep_groups", pattern(nested("(", "a", ")", 12)), ""),
        ("deep_choices", pattern(nested("(?:a|b", "c", ")", 6)), ""),
    ];
    files.iter().for_each(|(name, text, _)| fs::write(place.path(name), text).unwrap());
    run(&mut place.command("mkfifo", &["pipe"])).success();
    let others =
        [("pipe", "not a regular file"), (".", "not a regular file"), ("absent", "no profile")];

    let small_stack = program("small_stack.c").compile().unwrap();
    let host = release().join("librocprofiler-sdk.so.1");
    for (name, cause) in files.iter().map(|&(name, _, cause)| (name, cause)).chain(others) {
        let mut command = place.command(&small_stack, &[host.to_str().unwrap()]);
        let finished = run(command.env("ROCTAP_CONFIG", name).env("ROCTAP_QUIET", "1"));
        let lines = usize::from(!cause.is_empty());
        assert_eq!(
            (&*finished.stdout, finished.stderr.lines().count()),
            ("survived\n", lines),
            "{name}: {finished:?}"
        );
        assert!(finished.stderr.contains(cause) && finished.stderr.len() < 400, "{finished:?}");
    }
}
