//! What roctap makes is its owner's alone, whatever the umask.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use roctap_tests::{Place, list, release, run};

use crate::{as_rank, put, roctap, tree};

fn run_unmasked(command: &mut Command) {
    let unmask = || {
        // SAFETY: it only sets a number.
        unsafe { libc::umask(0) };
        Ok(())
    };
    // SAFETY: the closure makes one system call.
    run(unsafe { command.pre_exec(unmask) }).success();
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o777
}

/// What is inside the virtual GPU's `sys` has the modes of the real files, behind that private folder.
#[track_caller]
fn assert_private(directory: &Path, least_entries: usize) {
    let is_device_file = |path: &PathBuf| path.ancestors().skip(1).any(|it| it.ends_with("sys"));
    let entries = Vec::from_iter(tree(directory).into_iter().filter(|it| !is_device_file(it)));
    assert!(entries.len() >= least_entries, "{entries:?}");
    assert_eq!(Vec::from_iter(entries.iter().filter(|it| mode(it) & 0o077 != 0)), [""; 0]);
}

#[test]
fn a_job_and_its_merged_copy_are_private() {
    let place = Place::new();
    let record = "record -o above/run --profile full --virtual-gpu --set ranks=0 -- sh -c";
    let mut record = as_rank(roctap(&place, record));
    run_unmasked(record.arg("exec 3</dev/kfd").env("VKFD_LOG", "device.log"));
    run(&mut roctap(&place, "ctl above/run stop"));
    for name in ["control", ".roctap-job/choice", "virtual-gpu/sys", "virtual-gpu/usage"] {
        assert!(place.path("above/run").join(name).exists(), "{name}");
    }
    assert_private(&place.root(), 13);

    put(&place, "above/run/perf-1.map", "1 1 f\n");
    for file in tree(&place.path("above/run")).iter().filter(|it| it.is_file()) {
        fs::set_permissions(file, Permissions::from_mode(0o666)).unwrap();
    }
    run_unmasked(&mut roctap(&place, "merge above/run -o merged/all/run"));
    assert_private(&place.path("merged"), 4);
}

#[test]
fn the_libraries_alone_make_private_directories() {
    let place = Place::new();
    let preloads =
        ["libroctap_virtual_gpu.so", "libroctap_preload.so"].map(|it| release().join(it));
    let mut command = place.command("sh", &["-c", "exec 3</dev/kfd"]);
    command
        .env("LD_PRELOAD", list(&[&preloads[0], &preloads[1]]))
        .env("VKFD_ROOT", place.path("a/gpu"));
    run_unmasked(command.env("ROCTAP_CONFIG", "full").env("ROCTAP_OUTPUT", "b/run"));
    assert_private(&place.root(), 8);
}

#[test]
fn an_export_follows_the_umask_but_is_no_more_open_than_the_one_it_replaces() {
    let place = Place::new();
    run(&mut roctap(&place, "record -o run true")).success();
    for format in ["perfetto", "csv", "parquet"] {
        let export = format!("export run --format {format} -o {format}/out");
        fs::create_dir(place.path(format)).unwrap();
        run_unmasked(&mut roctap(&place, &export));
        let is_rewritten = |path: &PathBuf| path.is_file() && !path.ends_with("empty.parquet");
        let file = tree(&place.path(format)).into_iter().find(is_rewritten).unwrap();
        assert_eq!(mode(&file), 0o666, "{format}");
        fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
        run_unmasked(&mut roctap(&place, &export));
        assert_eq!(mode(&file), 0o640, "{format}");
    }
}
