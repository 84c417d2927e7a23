//! Names stay text, in the terminal and in every export.

use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use roctap_tests::{Place, release, run};
use serde_json::Value;

use crate::named::{NAMED, name};
use crate::readers::{strings, texts};

/// What a name but the thread's looks like on a terminal, after its first character.
fn shown(kind: &str) -> String {
    let start = r#"<b>&"',;$(x)\\u{1b}[2J\u{7}\u{9b}\u{202e}\u{200f}\u{7f}�"#;
    format!("{start}{}_{kind}", if kind == "program" { "" } else { r"\r\n" })
}

fn lossy(kind: &str) -> String {
    name(kind).to_string_lossy().into()
}

fn is_disruptive(c: char) -> bool {
    c.is_control() || ['\u{202e}', '\u{200f}'].contains(&c)
}

#[track_caller]
fn assert_harmless(text: &str) {
    assert_eq!(text.lines().find(|line| line.contains(is_disruptive)), None);
    assert!(!text.contains("\r\n"), "{text:?}");
}

/// Its stdout and its stderr, which must be UTF-8 and harmless.
#[track_caller]
fn printed(mut command: Command) -> [String; 2] {
    let output = command.output().unwrap();
    let both = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    both.iter().for_each(|text| assert_harmless(text));
    both
}

#[test]
fn text_for_people_spells_out_what_would_act_on_a_terminal() {
    let shows = |words: &str, text: &str, kinds: &str| {
        for kind in kinds.split(' ') {
            assert!(text.contains(&shown(kind)), "{words} lacks {kind}:\n{text}");
        }
    };
    NAMED.said.iter().for_each(|text| assert_harmless(text));
    assert!(NAMED.said[0].contains(r#"\'"$(printf '\033')"'[2J"#), "{}", NAMED.said[0]);
    shows("ctl", &NAMED.said[1], "host program");
    for (words, kinds) in [
        ("report RUN --all", "program range mark region kernel function"),
        ("report RUN --tree --all", "range region kernel function"),
        ("report RUN --bottom-up --per-thread --lines --timeline", "function"),
        ("critical-path RUN --all --events", "program function"),
        ("merge RUN -o RUN", "recording"),
        ("record -o RUN true", "recording"),
        ("doctor -o RUN --tool APP -- APP", "recording program"),
        ("tools --tool APP -- APP", "program"),
        ("config --profile APP", "program"),
        ("report APP", "program"),
        ("report RUN RUN", "recording"),
    ] {
        shows(words, &printed(NAMED.command(words)).concat(), kinds);
    }
}

#[test]
fn json_is_harmless_on_a_terminal_and_gives_the_names_back() {
    let has = |words: &str, json: &str, kinds: &str| {
        let found = strings(&serde_json::from_str(json).unwrap());
        for kind in kinds.split(' ') {
            assert!(
                found.iter().any(|it| it.contains(&lossy(kind))),
                "{words} lacks {kind}:\n{json}"
            );
        }
    };
    has("ctl", &NAMED.said[2], "host program");
    for (words, kinds) in [
        ("report RUN --json", "program host thread range mark region kernel function"),
        ("critical-path RUN --json --events", "program thread kernel function"),
        ("doctor --json -- APP", "program"),
        ("tools --json --tool APP -- APP", "program"),
    ] {
        has(words, &printed(NAMED.command(words))[0], kinds);
    }
}

#[test]
fn every_export_gives_the_names_back_to_its_own_reader() {
    for (format, kinds) in [
        ("perfetto", "program thread range mark region kernel function"),
        ("csv", "range mark region kernel function program"),
        ("chrome", "program thread range mark region kernel function"),
        ("rocpd", "host program thread range mark kernel"),
        ("hatchet", "function"),
        ("folded", "function"),
        ("pprof", "host program thread function"),
        ("firefox", "program thread range mark region function"),
        ("call-chain", "range region kernel function"),
        ("parquet", "host program range mark region kernel function"),
    ] {
        let found = texts(format, &NAMED.directory.join(format));
        for kind in kinds.split(' ') {
            let expected = match format {
                "csv" if kind != "program" => format!("'{}", lossy(kind)),
                "folded" => {
                    lossy(kind).replace(is_disruptive, "_").replace(';', ":").replace(' ', "_")
                }
                _ => lossy(kind),
            };
            assert!(found.iter().any(|it| it.contains(&expected)), "{format} lacks {kind}");
        }
        if format == "csv" {
            assert_eq!(found.iter().find(|cell| cell.starts_with(['=', '+', '-', '@'])), None);
        }
    }
}

#[test]
fn the_exclude_list_leaves_out_a_symbol_that_is_no_identifier() {
    let (named, place) = (&*NAMED, Place::new());
    let mut record = named.command("record --virtual-gpu --profile functions -o");
    record.arg(place.path("run")).args(["--set", "tracer.throttle_count=1"]);
    record.args(["--set", "tracer.throttle_ns=1000000000000"]);
    run(record.arg(named.directory.join(name("program"))).args(["a", "b", "c", "d"])).success();
    let [list, said] = printed(place.roctap(&["report", "run", "--exclude-list"]));
    assert!(!list.contains("$(x)") && said.contains(&shown("function")), "{list}{said}");
}

#[test]
fn a_shell_gets_every_byte_back_from_env_and_a_profile_every_character_from_config() {
    let place = Place::new();
    let mut env = place.roctap(&["env", "-o"]);
    env.arg(name("recording"));
    let script = printed(env)[0].clone() + r#"printf %s "$ROCTAP_OUTPUT""#;
    let output = place.command("sh", &["-c", &script]).output().unwrap();
    assert_eq!(output.stdout, place.root().join(name("recording")).as_os_str().as_bytes());

    let mut config = place.command(release().join("roctap"), &["config"]);
    config.env("ROCTAP_WINDOW_RANGE", lossy("range"));
    std::fs::write(place.path("p.toml"), &printed(config)[0]).unwrap();
    let [json, _] = printed(place.roctap(&["config", "--profile", "p.toml", "--json"]));
    assert!(strings(&serde_json::from_str::<Value>(&json).unwrap()).contains(&lossy("range")));
}

#[test]
fn the_libraries_spell_names_out_too() {
    let place = Place::new();
    let mut command = place.command("true", &[]);
    command.env("LD_PRELOAD", release().join("libroctap_preload.so"));
    command.env("ROCP_TOOL_LIBRARIES", place.root().join(name("tool")));
    assert!(printed(command)[1].contains(&shown("tool")));
}
