//! Programs that the loader puts no library into. They run as ever, and the user is told why nothing is recorded.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};

use roctap_tests::{Place, release, run};

use crate::compared::Case;

const NOBODY: Option<u32> = Some(65_534);

/// A program with that bit of its mode, which belongs to another. Only root can make one.
fn privileged(place: &Place, bit: u32, of_system: &str) -> PathBuf {
    let copy = place.path("privileged");
    // A file that this process had open for writing could be held so by another test's child.
    run(place.command("cp", &["/bin/echo"]).arg(&copy)).success();
    if chown(&copy, NOBODY, NOBODY).is_err() {
        return of_system.into();
    }
    fs::set_permissions(&copy, Permissions::from_mode(bit | 0o755)).unwrap();
    copy
}

/// Checks `program`, and a script that it interprets. It must take `--help`.
#[track_caller]
fn is_explained(place: &Place, program: &Path, why: &str) {
    let (script, why) = (place.path("script"), format!("{} {why}", program.display()));
    let write = "echo \"#!$0 --help\" > script && chmod +x script";
    run(place.command("sh", &["-c", write]).arg(program)).success();
    for command in [program, &script] {
        let said = Case::new(command, &["--help"]).compare(0, "--help").said;
        assert!(said[0].starts_with(&format!("roctap: warning: {why}")), "{said:?}");
    }
    let diagnosis = run(place.roctap(&["doctor", "--"]).arg(&script)).stdout;
    let words = diagnosis.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains(&why), "{diagnosis}");
}

#[test]
fn a_static_program() {
    is_explained(&Place::new(), "/sbin/ldconfig".as_ref(), "is statically linked");
}

#[test]
fn a_setuid_or_setgid_program() {
    for (bit, of_system, why) in
        [(0o4000, "/usr/bin/mount", "is setuid"), (0o2000, "/usr/bin/chage", "is setgid")]
    {
        let place = Place::new();
        is_explained(&place, &privileged(&place, bit, of_system), why);
    }
}

#[test]
fn a_program_with_file_capabilities() {
    let place = Place::new();
    // Revision 2 of the attribute, with `CAP_WAKE_ALARM` permitted.
    let grant = "import os, shutil, struct; shutil.copy('/bin/echo', 'capable'); \
        os.setxattr('capable', 'security.capability', struct.pack('5I', 2 << 24, 0, 0, 8, 0))";
    run(&mut place.command("unshare", &["--map-root-user", "python3", "-c", grant])).success();
    // Root gains nothing by them.
    let mut record = place.command("unshare", &["--map-user=1000", "--map-group=1000"]);
    record.arg(release().join("roctap")).args(["record", "--", "./capable", "ran"]);
    let finished = run(&mut record).success();
    assert_eq!(finished.stdout, "ran\n");
    assert!(finished.stderr.starts_with("roctap: warning: ./capable has file capabilities"));
}

#[test]
fn the_loader_itself_and_a_setuid_bit_that_has_no_effect_are_no_barriers() {
    let place = Place::new();
    let mut unprivileged = place.command("setpriv", &["--no-new-privs"]);
    unprivileged.arg(release().join("roctap")).args(["record", "-o", "run", "--"]);
    unprivileged.arg(privileged(&place, 0o4000, "/usr/bin/mount")).arg("--help");
    let loader = Path::new("/lib64/ld-linux-x86-64.so.2");
    for mut command in [unprivileged, place.record(&["--force"], loader, &["/bin/true"])] {
        let stderr = run(&mut command).success().stderr;
        assert!(!stderr.contains("warning"), "{stderr}");
        assert_eq!(place.report()["processes"].as_array().unwrap().len(), 1);
    }
}
