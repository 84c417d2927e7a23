//! The tarball of `cargo xtask dist`, moved, on this machine's glibc and on RHEL 8's.

use std::fs;
use std::path::Path;

use roctap_tests::{Place, run};
use xtask::dist::{self, NAME, Optimization, glibc};
use xtask::{process, setup};

use crate::from_sources;
use crate::installed::{Installed, names_in, portable};

const PREFIX: &str = "moved here";

#[test]
fn works_after_a_move_and_on_the_oldest_glibc() {
    let place = Place::new();
    from_sources(|sources, directory| {
        let file = dist::tarball(sources, directory, Optimization::None).unwrap();
        run(place.command("tar", &["-xf"]).arg(&file)).success();
        fs::remove_file(file).unwrap();
    });
    fs::rename(place.path(NAME), place.path(PREFIX)).unwrap();
    let (roctap, prefix) = (Installed::at(&place, PREFIX), place.path(PREFIX));
    assert_eq!(roctap.libdir(), prefix.join("lib"));
    roctap.assert_profiles();
    roctap.assert_builds_plugins(&prefix);
    assert_profiles_and_notices(&roctap, &prefix.join("share"));
    assert_man_pages_and_completions(&roctap, &prefix.join("share"));
    if let Some(roctap) = on_oldest_glibc(roctap) {
        roctap.assert_profiles();
        assert_makes_up_for_what_it_lacks(&roctap);
    }
    assert!(!place.path("home/.cache/roctap").exists());
}

/// The same in a root directory with no library but that glibc, its libgcc and ROCm's.
/// `None`, which is said, on a machine that forbids that.
fn on_oldest_glibc(Installed { place, words }: Installed) -> Option<Installed> {
    let (root, lib64) = (place.path("root"), place.path("root/lib64"));
    fs::create_dir(&root).unwrap();
    let mut cp = place.command("cp", &["-a"]);
    run(cp.arg(glibc::sysroot().unwrap().join("lib64")).arg(&root)).success();
    let libgcc = "libgcc_s.so.1";
    fs::copy(setup::oldest_system().unwrap().join("lib").join(libgcc), lib64.join(libgcc)).unwrap();
    let script = r#"
        for part in /dev /proc /sys "$ROCM_PATH" "$PWD"; do
            mkdir -p "root$part" && mount --no-mtab --rbind "$part" "root$part" || exit
        done
        exec unshare --root=root --wd="$PWD" "$@""#;
    let unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"];
    if !run(place.command(unshare[0], &unshare[1..3]).arg("true")).status.success() {
        process::progress("SKIPPED running on glibc 2.28: this machine forbids a mount namespace");
        return None;
    }
    Some(Installed { place, words: unshare.map(Into::into).into_iter().chain(words).collect() })
}

/// It has neither the waits on a chosen clock nor `_Fork`.
fn assert_makes_up_for_what_it_lacks(roctap: &Installed) {
    for (file, profile, printed) in [
        ("oldest_glibc.c", "default", "2.28\n"),
        ("oldest_glibc.c", "full", "2.28\n"),
        ("transparency/handlers.c", "full", "40 children\n"),
    ] {
        portable(file).compile_to(roctap.place.path("app")).unwrap();
        let record = format!("record --force -o run --profile {profile} -- ./app timer");
        assert_eq!(roctap.stdout(&record), printed);
        assert_eq!(roctap.json("report run")["processes"][0]["complete"], true);
    }
}

fn assert_profiles_and_notices(roctap: &Installed, share: &Path) {
    let profiles = share.join("roctap/profiles");
    assert_eq!(names_in(&profiles), names_in(&xtask::root().join("config/profiles")));
    let config = run(roctap.roctap("config --profile").arg(profiles.join("full.toml")));
    assert!(config.success().stdout.contains("\"critical-trace\""));

    let paper = |name| fs::read_to_string(share.join("doc/roctap").join(name)).unwrap();
    assert!(paper("LICENSE-MIT").contains("Permission is hereby granted"));
    assert!(paper("LICENSE-APACHE").contains("Apache License"));
    let notices = paper("THIRD-PARTY-NOTICES");
    // Those of the command and of the libraries are listed, with their texts, and not the tests'.
    let mentions =
        ["clap v", "regex-lite v", "proptest v"].map(|it| notices.contains(&format!("\n{it}")));
    assert_eq!(mentions, [true, true, false]);
}

fn assert_man_pages_and_completions(roctap: &Installed, share: &Path) {
    let read = |path: &str| fs::read_to_string(share.join(path)).expect(path);
    let bash = share.join("bash-completion/completions/roctap");
    let complete = |words: &[&str]| {
        let script = r#"source "$0"; COMP_WORDS=(roctap "$@") COMP_CWORD=$#
                        _roctap roctap "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}""#;
        run(roctap.place.command("bash", &["-c", script]).arg(&bash).args(words)).success().stdout
    };
    assert_eq!(complete(&["crit"]), "critical-path\n");
    assert_eq!(complete(&["record", "--virt"]), "--virtual-gpu\n");
    assert!(read("zsh/site-functions/_roctap").starts_with("#compdef roctap\n"));
    assert!(read("fish/vendor_completions.d/roctap.fish").contains(" -l virtual-gpu "));

    let commands = complete(&[""]);
    let commands = commands.split_whitespace().filter(|it| !it.starts_with('-') && *it != "help");
    let overview = read("man/man1/roctap.1").replace(r"\-", "-");
    for command in commands {
        assert!(overview.contains(&format!("roctap-{command}(1)")), "{command}");
        assert!(read(&format!("man/man1/roctap-{command}.1")).contains(".SH SYNOPSIS"));
    }
    let page = read("man/man1/roctap-record.1");
    assert!(
        page.contains(r"\-\-virtual\-gpu") && page.contains(".SH EXAMPLES\n.nf\nroctap record")
    );
}
