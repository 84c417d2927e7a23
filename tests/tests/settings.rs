//! Settings as a plugin and the host get them: from the command, and from a profile alone.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use roctap_tests::{Finished, Place, program, release, run};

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
             `my_probe.size`",
            "roctap: ROCTAP_MY_PROBE_TXT: there is no key `my_probe.txt`; the nearest valid key is \
             `my_probe.text`",
            "roctap: sub/p.toml:3: `my_probe.duration` cannot be `5`; write a duration with its \
             unit, such as \"500ms\" or \"1h 30m\"",
        ]
    );
}
