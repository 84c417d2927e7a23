//! Nothing in the current directory is loaded unless a path names it.

use std::fs;
use std::os::unix::fs::symlink;

use roctap_tests::{Place, program, release, run};

use crate::{put, roctap};

const LOADED: &str = "the decoy was loaded";

/// The file names of the product's libraries.
fn libraries() -> Vec<String> {
    let names = fs::read_dir(release()).unwrap().map(|it| it.unwrap().file_name());
    let names = names.map(|name| name.into_string().unwrap());
    let is_library = |name: &String| name.ends_with(".so") || name.ends_with(".so.1");
    let found = Vec::from_iter(names.filter(is_library).filter(|name| name.starts_with("libroc")));
    assert!(found.len() >= 8, "{found:?}");
    found
}

/// It has a decoy under every name that something might look for.
fn strewn() -> Place {
    let (place, decoy) = (Place::new(), program("guards/decoy.c").shared().compile().unwrap());
    let others = "libsite.so api-trace sampler libgcc_s.so.1 libc.so.6 libamdhip64.so \
                  libamdhip64.so.6 libhsa-runtime64.so.1 librocprofiler-register.so.0";
    for name in libraries().iter().map(String::as_str).chain(others.split_whitespace()) {
        symlink(&decoy, place.path(name)).unwrap();
    }
    for name in ["default", "default.toml", "full", "full.toml", "roctap.toml", ".roctap.toml"] {
        put(&place, name, "plugins = ['./libsite.so']");
    }
    put(&place, "site/extending.toml", "extends = 'full'");
    put(&place, "site/bare.toml", "plugins = ['libsite.so', 'sampler']");
    place
}

#[test]
fn only_a_path_loads_a_library_or_a_profile_from_here() {
    let place = strewn();
    let loads = |words: &str, variables: &[(&str, &str)]| {
        let finished = run(roctap(&place, words).envs(variables.iter().copied())).success();
        finished.stdout.contains(LOADED)
    };
    for options in [
        "--virtual-gpu",
        "--profile full",
        "--profile site/extending.toml",
        "--profile site/bare.toml",
        "--tool libsite.so",
        "--set plugins=libsite.so,api-trace",
    ] {
        assert!(!loads(&format!("record {options} true"), &[]), "{options}");
    }
    for (name, value) in [
        ("ROCTAP_CONFIG", "full"),
        ("ROCTAP_CONFIG", ""),
        ("ROCTAP_PLUGINS", "libsite.so,sampler"),
        ("ROCP_TOOL_LIBRARIES", ":libsite.so::"),
        ("LD_PRELOAD", ": :"),
    ] {
        assert!(!loads("record true", &[(name, value)]), "{name}");
        // A process that is given the variable reads it for itself.
        assert!(
            !loads(&format!("record env {name}={} true", value.replace(' ', "")), &[]),
            "{name}"
        );
    }
    for options in ["--tool ./libsite.so", "--profile ./full", "--profile full.toml"] {
        assert!(loads(&format!("record {options} true"), &[]), "{options}");
    }
    let said = run(&mut roctap(&place, "record --tool libsite.so true")).stderr;
    assert!(said.contains("write ./libsite.so for the file in this directory"), "{said}");
    let findings = run(&mut roctap(&place, "doctor --virtual-gpu")).stdout;
    assert!(findings.contains("self_test") && !findings.contains("./lib"), "{findings}");
}

#[test]
fn the_search_path_that_a_space_calls_for_has_no_empty_entry() {
    let (place, prefix) = (strewn(), Place::new());
    let home = prefix.path("with space");
    fs::create_dir(&home).unwrap();
    fs::copy(release().join("roctap"), home.join("roctap")).unwrap();
    libraries().iter().for_each(|name| symlink(release().join(name), home.join(name)).unwrap());
    // Through a shell, since a child of another test may still have the copy open for writing.
    let script = r#"until "$0" --version >/dev/null 2>&1; do sleep 0.01; done
                    LD_LIBRARY_PATH= "$0" record printenv LD_LIBRARY_PATH"#;
    let shown = run(place.command("sh", &["-c", script]).arg(home.join("roctap"))).success().stdout;
    assert_eq!(shown, format!("{}\n", home.display()));
}

#[test]
fn no_run_path_leads_anywhere_but_beside_the_file() {
    let mut readelf = Place::new().command("readelf", &["--dynamic", "roctap"]);
    let listing = run(readelf.args(libraries()).current_dir(release())).success().stdout;
    let paths = Vec::from_iter(listing.lines().filter(|line| line.contains("PATH)")));
    assert!(!paths.is_empty() && paths.iter().all(|line| line.ends_with("[$ORIGIN]")), "{paths:?}");
}
