//! Profiles as they are saved, extended and mistyped, and their way to a child process.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use proptest::prelude::*;
use roctap_config::schema::*;
use roctap_config::template::Process;
use roctap_config::{Environment, Kind, Origin, Raw, SNAPSHOT_VARIABLE, Settings, Value};
use tempfile::TempDir;

struct Place(TempDir);

impl Place {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let place = Self(tempfile::tempdir().unwrap());
        for (name, bytes) in files {
            let path = place.0.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
        place
    }

    fn load(&self, profile: &str) -> Settings {
        let directory = self.0.path().canonicalize().unwrap();
        Settings::for_command(
            Environment { directory, ..environment(&[]) },
            Some(profile.as_ref()),
            &[],
        )
    }
}

fn environment(variables: &[(&str, &OsStr)]) -> Environment {
    let variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Environment { variables, directory: "/here".into(), unix_seconds: 86_400 + 61 }
}

fn problems(settings: &Settings) -> String {
    let all = [settings.problems.clone(), settings.check_names(true)].concat();
    all.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

fn path(settings: &Settings, key: &str) -> String {
    let process = Process { program: Path::new("/bin/app"), rank: None };
    settings.get(key, Kind::Path, &process).unwrap().unwrap().texts().concat()
}

#[test]
fn the_shipped_profiles_and_the_defaults_are_valid_and_agree() {
    let place = Place::with(&[]);
    PROFILES.iter().for_each(|(name, _)| assert_eq!(problems(&place.load(name)), ""));
    let (none, default) = (Settings::for_process(environment(&[])), place.load("default"));
    for key in KEYS {
        assert_eq!(none.value(key).is_some(), key.default.is_some(), "{}", key.name);
        assert_eq!(none.value(key), default.value(key));
    }
    assert_eq!(place.load("full").texts(&DOMAINS), DOMAIN_NAMES);
    assert_eq!(place.load("full").texts(&PLUGINS), BUNDLED_PLUGINS);
}

#[test]
fn a_profile_reads_the_same_however_it_is_saved() {
    let text = "# é\noutput = 'ü'\n\n[host]\nlate-tools = false\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide = |unit: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(unit).collect();
    let forms = [
        text.trim_end().into(),
        windows.clone().into(),
        wide(u16::to_le_bytes),
        wide(u16::to_be_bytes),
    ];
    for bytes in forms as [Vec<u8>; 4] {
        let settings = Place::with(&[("p", &bytes)]).load("p");
        assert_eq!((&*problems(&settings), &*settings.texts(&OUTPUT).concat()), ("", "ü"));
        assert!(!settings.is_on(&LATE_TOOLS));
        assert_eq!(settings.origin(&LATE_TOOLS).to_string(), "p:5");
    }
}

#[test]
fn the_names_of_profiles_plugins_and_domains_may_be_in_any_case() {
    let text = b"extends = 'HIP'\nplugins = ['API_Trace']\ndomains = ['ROCTx']";
    let settings = Place::with(&[("p", text)]).load("p");
    assert_eq!(problems(&settings), "");
    assert_eq!(settings.origin(&EXCLUDE).to_string(), "profile hip:5");
    assert!(roctap_config::plugin::bundled_file(&settings.plugins()[0]).is_some());
    assert!(settings.filter().unwrap().keeps("marker_core", "roctxMarkA"));
}

#[test]
fn each_mistake_names_its_line_and_its_cure() {
    let cases: [(&[u8], _, _); _] = [
        (b"\nExclude = 'a'", 2, "the nearest valid key is `exclude`"),
        (b"extend = 'gpu'", 1, "the nearest valid key is `extends`"),
        (b"output_dir = 'a'", 1, "the nearest valid key is `output`"),
        (b"late_tools = false", 1, "the nearest valid key is `host.late_tools`"),
        (b"[hots]\nlate_tools = false", 2, "the nearest valid key is `host.late_tools`"),
        (b"[host]\nexclude = 'a'", 2, "`exclude`, which goes above the first table"),
        (b"[output]\npath = 'a'", 2, "`output`, which goes above the first table"),
        (b"[filter]\nexclude = 'a'", 2, "or write `exclude`"),
        (b"domains = ['kernel']", 1, "the nearest is `kernels`"),
        (b"extends = 'tracer'", 1, "the profile that loads it is `functions`"),
        (b"extends = 'hip.'", 1, "the nearest profile is `hip`"),
        ("log\u{a0}= true".as_bytes(), 1, "remove the no-break space"),
        (b"# a\rlog = true", 1, "end each line with LF or CR LF"),
        (b"domains = []", 1, "nothing would be recorded"),
        (b"plugins = ['api-tracer']", 1, "the nearest is `api-trace`"),
        (b"include = '*Memcpy'", 1, "write .* for any text"),
        (b"exclude = ['']", 1, "matches everything"),
        (b"exclude = \"\\d\"", 1, "in single quotes"),
        (b"log = 'maybe'", 1, "write true or false"),
        (b"output = ['a']", 1, "cannot be a list"),
        (b"output = \"a\\u0000\"", 1, "no NUL"),
        (b"[[plugins]]\nname = 'a'", 1, "flat list"),
        (b"extends = ['hip', 'gpu']", 1, "takes one name or path"),
        (b"host.late_tools = 1\nhost.late-tools = 1", 2, "given twice"),
        (b"log = true\nlog = true", 2, "give each key and table once"),
        (b"\n\na.limit = 500ms", 3, "durations and sizes in quotes"),
        ("output = \u{201c}a\u{201d}".as_bytes(), 1, "use straight quotes"),
        (b"log = true\n# caf\xe9", 2, "save the file as UTF-8"),
        (b"l\0o\0g\0", 1, "save the file as UTF-8"),
    ];
    for (text, line, cure) in cases {
        let said = problems(&Place::with(&[("p", text)]).load("p"));
        let is_right = said.starts_with(&format!("p:{line}: ")) && said.contains(cure);
        assert!(is_right && !said.contains('\n'), "{}: {said}", text.escape_ascii());
    }
}

#[test]
fn variables_that_are_not_typos_pass_in_silence() {
    let said = |name| {
        let tool = ("ROCP_TOOL_LIBRARIES", "/lib/libhost-info.so.1".as_ref());
        problems(&Settings::for_process(environment(&[(name, "1".as_ref()), tool])))
    };
    for name in ["ROCTAP_ROOT", "ROCTAP_LIB", "ROCTAP_VERSION", "ROCTAP_HOST_INFO_X", "ROCTAP_"] {
        assert_eq!(said(name), "");
    }
    for (name, meant) in [
        ("ROCTAP_PROFILE", "ROCTAP_CONFIG"),
        ("ROCTAP_OUPTUT", "ROCTAP_OUTPUT"),
        ("ROCTAP_OUTPUT_DIR", "ROCTAP_OUTPUT"),
        ("ROCTAP_EXCLUDES", "ROCTAP_EXCLUDE"),
        ("ROCTAP_LATE_TOOLS", "ROCTAP_HOST_LATE_TOOLS"),
        ("ROCTAP_HOST_LATE", "ROCTAP_HOST_LATE_TOOLS"),
    ] {
        assert!(said(name).ends_with(&format!(" {meant}")), "{name}: {}", said(name));
    }
}

#[test]
fn extends_and_plugins_are_relative_to_the_file_that_names_them() {
    let place = Place::with(&[
        ("job/p.toml", b"extends = '../site/base.toml'\nexclude = ['a']\nx.one = 1"),
        ("site/base.toml", b"extends = 'hip'\nplugins = ['lib/x.so']\nx = { one = 0, two = 2 }"),
    ]);
    let settings = place.load("job/p.toml");
    assert_eq!(problems(&settings), "");
    assert_eq!(settings.texts(&EXCLUDE), ["a"]);
    assert_eq!(settings.origin(&DOMAINS).to_string(), "profile hip:4");
    assert_eq!(settings.origin(&PLUGINS).to_string(), "job/../site/base.toml:2");
    assert_eq!(settings.plugins(), [place.0.path().canonicalize().unwrap().join("site/lib/x.so")]);
    let values = ["x.one", "x.two"].map(|key| settings.raw(key).unwrap().0);
    assert_eq!(values, ["1", "2"].map(|text| Raw::One(text.into())));
}

#[test]
fn a_cycle_and_a_long_chain_are_refused() {
    let place = Place::with(&[("a", b"extends = './b'"), ("b", b"\nextends = 'link'")]);
    std::os::unix::fs::symlink("a", place.0.path().join("link")).unwrap();
    assert_eq!(
        problems(&place.load("a")),
        "./b:2: profiles extend each other (a, ./b, link); remove one `extends`"
    );
    fs::write(place.0.path().join("1"), "").unwrap();
    for n in 2..=MAX_PROFILES + 1 {
        fs::write(place.0.path().join(n.to_string()), format!("extends = '{}'", n - 1)).unwrap();
    }
    assert_eq!(problems(&place.load(&MAX_PROFILES.to_string())), "");
    assert!(problems(&place.load(&(MAX_PROFILES + 1).to_string())).contains("more than 8"));
}

#[test]
fn paths_are_filled_in_and_other_braces_stay() {
    let assignments = ["a.one={exe}-{rank}-{time}", "a.two=~/{{exe}}{}{exe{x}"].map(OsString::from);
    let settings =
        Settings::for_command(environment(&[("HOME", "/home".as_ref())]), None, &assignments);
    assert_eq!(path(&settings, "a.one"), "/here/app-0-19700102T000101Z");
    assert_eq!(path(&settings, "a.two"), "/home/{app}{}{exe{x}");
}

#[test]
fn a_child_follows_a_variable_or_profile_that_changed_after_the_command() {
    let place = Place::with(&[("new.toml", b"output = 'no'\nquiet = true\nlog = false")]);
    let mut settings =
        Settings::for_command(environment(&[]), Some("gpu".as_ref()), &["log=1".into()]);
    settings.settle_output("/{pid}".as_ref());
    let snapshot = settings.snapshot().unwrap();
    let child = |name, value: &str| {
        let inherited = [(SNAPSHOT_VARIABLE, &*snapshot), ("ROCTAP_OUTPUT", "/{pid}".as_ref())];
        let variables = [&inherited[..], &[(name, value.as_ref())]].concat();
        Settings::for_process(Environment {
            directory: place.0.path().into(),
            ..environment(&variables)
        })
    };
    let same = child("ROCTAP_ROOT", "a");
    assert_eq!((&*path(&same, "output"), same.asks_for_plugins()), ("/{pid}", false));
    assert_eq!(path(&child("ROCTAP_OUTPUT", "/{exe}"), "output"), "/app");

    let other = child("ROCTAP_CONFIG", "new.toml");
    assert_eq!((&*path(&other, "output"), other.asks_for_plugins()), ("/{pid}", true));
    assert!(other.is_on(&QUIET) && other.is_on(&LOG));
    assert_eq!(other.origin(&DOMAINS), Origin::Default);

    let cut = &snapshot.to_str().unwrap()[..snapshot.len() - 4];
    assert!(problems(&child(SNAPSHOT_VARIABLE, cut)).contains("damaged"));
}

#[test]
fn settings_too_large_for_a_variable_are_refused() {
    let assignment = format!("a.b={}", "x".repeat(MAX_SNAPSHOT_BYTES));
    let settings = Settings::for_command(environment(&[]), None, &[assignment.into()]);
    assert!(settings.snapshot().unwrap_err().contains("over 120 KiB"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(1000)
    })]

    #[test]
    fn any_bytes_reach_a_child(items in prop::collection::vec(prop::collection::vec(1u8.., 0..9), 0..4)) {
        let items: Vec<_> = items.into_iter().map(OsString::from_vec).collect();
        let origin = Origin::Profile { file: "a b:c,%.toml".into(), line: 3 };
        let mut settings = Settings::for_command(environment(&[]), None, &[]);
        settings.set("a.b", Raw::Many(items.clone()), origin.clone());
        let snapshot = settings.snapshot().unwrap();
        let child = Settings::for_process(environment(&[(SNAPSHOT_VARIABLE, &snapshot)]));
        let (raw, found) = child.raw("a.b").unwrap();
        prop_assert_eq!((raw.read("a.b", Kind::List), found), (Ok(Value::List(items)), origin));
    }

    #[test]
    fn whatever_a_profile_holds_the_own_keys_stay_valid(
        text in r#"((plugins|domains|exclude|log|host|extends|a|é|true|1)? ?[=.\[\]{},"'\n\r\\#] ?){0,14}"#,
    ) {
        let settings = Place::with(&[("p", text.as_bytes())]).load("p");
        prop_assert!(settings.filter().is_ok());
        prop_assert!(KEYS.iter().all(|key| settings.value(key).is_some() || key.default.is_none()));
        prop_assert!(problems(&settings).split_terminator('\n').all(|line| line.starts_with("p:")));
    }
}

#[test]
fn the_tracers_table_is_checked_and_its_patterns_are_not_taken_for_the_top_level_ones() {
    let with = |line: &str| {
        let text = format!("extends = 'functions'\n[tracer]\n{line}");
        let settings = Place::with(&[("p.toml", text.as_bytes())]).load("p.toml");
        assert_eq!(settings.check_placement(|_, _| false).len(), 0, "{line}");
        problems(&settings)
    };
    assert_eq!(with("include = 'a'\nexclude = 'b'\nthrottle_count = 0\nmin_duration = '1us'"), "");
    for (line, words) in [
        ("throttle_count = -1", "-1 is negative"),
        ("throttle_ns = -1e3", "-1000 is negative"),
        ("max_depth = -2", "-2 is negative"),
        ("measure = ['cpu_tme']", "the nearest is `cpu_time`"),
        ("exclude = ['(']", "not a usable regular expression"),
        ("inclde = 'a'", "the nearest valid key is `tracer.include`"),
        ("domains = 'hip'", "`domains`, which goes above the first table"),
    ] {
        assert!(with(line).contains("p.toml:3") && with(line).contains(words), "{}", with(line));
    }
}

#[test]
fn the_tracers_keys_are_doubted_once_if_it_is_not_loaded() {
    let said = |profile: &str, assignments: &[&str], variables: &[(&str, &OsStr)]| {
        let assignments: Vec<_> = assignments.iter().map(Into::into).collect();
        let profile = Some(profile.as_ref());
        let settings = Settings::for_command(environment(variables), profile, &assignments);
        assert!(settings.check_names(true).iter().all(|problem| problem.is_doubt));
        problems(&settings)
    };
    let keys = ["tracer.throttle_count=5", "tracer.max_depth=3"];
    assert_eq!(
        said("default", &keys, &[]),
        "--set: `tracer.throttle_count` has no effect, as the function tracer is not loaded; use \
         the profile `functions`, or add `tracer` to `plugins`"
    );
    let by_variable = said("hip", &[], &[("ROCTAP_TRACER_MAX_DEPTH", "3".as_ref())]);
    assert!(by_variable.starts_with("ROCTAP_TRACER_MAX_DEPTH: `tracer.max_depth` has no effect"));
    assert_eq!(said("functions", &keys, &[]) + &said("full", &keys, &[]), "");
    let listed = [("ROCP_TOOL_LIBRARIES", "/lib/libroctap_tracer.so".as_ref())];
    assert_eq!(said("default", &keys, &listed), "");
}

#[test]
fn the_samplers_keys_are_held_to_their_ranges() {
    let said = |assignment: &str| {
        let assignments = ["plugins=sampler".into(), format!("sampler.{assignment}").into()];
        problems(&Settings::for_command(environment(&[]), None, &assignments))
    };
    let good = "frequency_hz=0.1 frequency_hz=5_000 wall_frequency_hz=1e3 clock=WALL clock=both \
        delay_s=-0 delay_s=0.25 max_depth=1 max_depth=4096 series_hz=0 series_hz=1000 \
        measure=wall_time,cpu_time,peak_rss";
    good.split(' ').for_each(|assignment| assert_eq!(said(assignment), "", "{assignment}"));
    for (assignment, words) in [
        ("frequency_hz=0", "in `sampler.frequency_hz`, 0 is out of range; write from 0.1 to 5000"),
        ("frequency_hz=5000.5", "5000.5 is out of range"),
        ("frequency_hz=nan", "cannot be `nan`; write a number"),
        ("wall_frequency_hz=1e300", ", 1e300 is out of range"),
        ("clock=real", "there is no clock `real`; write `cpu`, `wall` or `both`"),
        ("delay_s=-0.5", "-0.5 is negative"),
        ("delay_s=inf", "cannot be `inf`; write a number"),
        ("max_depth=0", "0 is out of range; write from 1 to 4096"),
        ("max_depth=4097", "4097 is out of range"),
        ("series_hz=-1", "-1 is out of range; write from 0 to 1000"),
        ("frequency=1", "the nearest valid key is `sampler.frequency_hz`"),
    ] {
        assert!(said(assignment).contains(words), "{}", said(assignment));
    }
    let fewer = ["plugins=tracer".into()];
    assert_eq!(
        problems(&Settings::for_command(environment(&[]), Some("full".as_ref()), &fewer)),
        ""
    );
    let unloaded = Settings::for_command(environment(&[]), None, &["sampler.clock=wall".into()]);
    assert!(
        problems(&unloaded).contains("as the sampler is not loaded; use the profile `sampling`")
    );
}
