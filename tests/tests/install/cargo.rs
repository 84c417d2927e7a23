//! `cargo install`, after which the command has no libraries but those inside it.

use std::fs;
use std::path::Path;
use std::process::Command;

use roctap_tests::{Place, Running, run};
use xtask::dist::{self, NAME, Optimization};
use xtask::process::capture;

use crate::from_sources;
use crate::installed::{Installed, names_in};

/// Installs into `prefix` in the place.
fn cargo_install(place: &Place, directory: &Path) -> Command {
    let mut cargo = xtask::workspace::cargo();
    cargo.current_dir(place.root()).envs(Optimization::None.variables().unwrap());
    cargo.args(["install", "--locked", "--debug", "--root", "prefix", "--target-dir"]);
    cargo.arg(directory.join("build"));
    cargo
}

fn assert_works(roctap: &Installed) {
    roctap.assert_profiles();
    let libdir = roctap.libdir();
    assert_eq!(libdir.parent().unwrap(), roctap.place.path("home/.cache/roctap"));
    roctap.assert_builds_plugins(&libdir);
}

fn commit(sources: &Path) {
    for words in ["init --quiet", "add --all", "commit --quiet --message=Sources"] {
        let mut git = Command::new("git");
        // Nothing of the caller's may lead to another repository. The same files make the same commit.
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        for who in ["GIT_AUTHOR", "GIT_COMMITTER"] {
            let fields =
                [("NAME", "Test"), ("EMAIL", "test@invalid"), ("DATE", "1000000000 +0000")];
            git.envs(fields.map(|(field, value)| (format!("{who}_{field}"), value)));
        }
        capture(git.current_dir(sources).args(words.split(' '))).unwrap();
    }
}

/// Removes the clone and the checkout, in cargo's home, of the build that printed this.
fn remove_cargos_copies(log: &str) {
    let (_, rest) =
        log.split_once(concat!("Compiling roctap v", env!("CARGO_PKG_VERSION"), " (")).unwrap();
    // That is git/checkouts/REPOSITORY/COMMIT/cli.
    let checkout = Path::new(rest.split_once(")\n").unwrap().0).ancestors().nth(2).unwrap();
    let checkouts = checkout.parent().unwrap();
    assert!(checkouts.ends_with("git/checkouts"), "{log}");
    fs::remove_dir_all(checkouts.with_file_name("db").join(checkout.file_name().unwrap())).unwrap();
    fs::remove_dir_all(checkout).unwrap();
}

#[test]
fn from_a_git_url() {
    let place = Place::new();
    from_sources(|sources, directory| {
        commit(sources);
        // cargo takes its checkouts for unchanging, and would install what it has built from older sources.
        let mut clean = xtask::workspace::cargo();
        clean.current_dir(sources).args(["clean", "--workspace", "--target-dir"]);
        capture(clean.arg(directory.join("build"))).unwrap();
        let url = format!("file://{}", sources.display());
        let mut cargo = cargo_install(&place, directory);
        let output = cargo.args(["--color=never", "--git", &url, "roctap"]).output().unwrap();
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{log}");
        remove_cargos_copies(&log);
    });
    let roctap = Installed::at(&place, "prefix");
    assert_a_job_may_be_the_first_use(&roctap);
    assert_works(&roctap);
    assert_an_unfit_cache_is_explained(&roctap);
}

#[test]
fn from_the_crate() {
    let place = Place::new();
    from_sources(|sources, directory| {
        let file = dist::source_crate(sources, &place.root()).unwrap();
        // Nothing may be built from these either.
        fs::remove_dir_all(sources).and_then(|()| fs::create_dir(sources)).unwrap();
        run(place.command("tar", &["-xf"]).arg(file)).success();
        capture(cargo_install(&place, directory).args(["--path", NAME])).unwrap();
    });
    let lock = fs::read_to_string(place.path(NAME).join("Cargo.lock")).unwrap();
    let mut ours = lock.split("[[package]]").filter(|it| it.starts_with("\nname = \"roctap"));
    assert!(ours.clone().count() > 10 && ours.all(|it| !it.contains("source = ")), "{lock}");
    fs::remove_dir_all(place.path(NAME)).unwrap();
    assert_works(&Installed::at(&place, "prefix"));
}

fn assert_a_job_may_be_the_first_use(roctap: &Installed) {
    let start = |rank| Running::start(&mut roctap.roctap(&format!("record -o job/{rank} -- true")));
    for (rank, running) in Vec::from_iter((0..16).map(start)).into_iter().enumerate() {
        let stderr = running.wait().success().stderr;
        let report = roctap.json(&format!("report job/{rank}"));
        assert!(report["processes"][0]["complete"] == true, "{stderr}");
    }
    assert_eq!(names_in(&roctap.place.path("home/.cache/roctap")).len(), 1);
}

fn assert_an_unfit_cache_is_explained(roctap: &Installed) {
    let assert_refused = |command: &mut Command, cause: &str| {
        let refused = run(command);
        assert_eq!(refused.status.code(), Some(125), "{refused:?}");
        let is_explained = [cause, "set XDG_CACHE_HOME"].map(|it| refused.stderr.contains(it));
        assert_eq!(is_explained, [true; 2], "{refused:?}");
    };
    assert_refused(roctap.roctap("record -- true").env_remove("HOME"), "HOME is not set");
    run(roctap.roctap("report run").env_remove("HOME")).success();
    for (option, cause) in [("noexec", "noexec"), ("ro", "Read-only"), ("size=1m", "No space")] {
        let script = format!(
            r#"mount -o remount,{option} none "$PWD" && XDG_CACHE_HOME=$PWD exec "$1" record -- true"#
        );
        if let Some(mut shell) = roctap.place.on_small_disk("2m", &script) {
            assert_refused(shell.arg(&roctap.words[0]), cause);
        }
    }
}
