//! `roctap doctor --self-test`.

use std::fs;
use std::process::Command;

use roctap_tests::{Finished, Place, run};

fn self_test(place: &Place, options: &[&str]) -> Command {
    let mut command = place.roctap(&["doctor", "--self-test"]);
    command.args(options).env("TMPDIR", place.root());
    command.env("ROCM_PATH", xtask::rocm_prefix().unwrap());
    command
}

/// The checks that have this mark.
fn marked<'a>(block: &'a str, mark: &str) -> Vec<&'a str> {
    block.lines().filter_map(|line| line.strip_prefix(mark)?.split_whitespace().next()).collect()
}

#[test]
fn every_check_passes_whatever_the_users_settings_and_nothing_private_is_shown() {
    let place = Place::new();
    let mut command = self_test(&place, &["--virtual-gpu"]);
    command.envs([("VKFD_SMALL_BAR", "1"), ("ROCTAP_DOMAINS", "roctx"), ("HSA_XNACK", "0-secret")]);
    let Finished { stdout, stderr, .. } = run(&mut command).success();
    assert_eq!(
        marked(&stdout, "ok ").join(" "),
        "workload messages recording calls ranges kernels copies joins order windows events \
         samples path kill"
    );
    for part in [
        "roctap self-test: passed\n",
        " 2 x gfx90a (device 0x740f, 8 CUs, firmware 78)\n",
        " HIP        6.3.",
        " libhsa-runtime64.so.1.",
        " variables  HSA_XNACK\n",
        " 480 memsets, ",
        " 48 by a copy engine ",
    ] {
        assert!(stdout.contains(part), "no {part:?} in\n{stdout}");
    }
    assert!(!stdout.contains("secret") && !stdout.contains(place.root().to_str().unwrap()));
    assert_eq!((&*stderr, fs::read_dir(place.root()).unwrap().count()), ("", 0));
}

/// Without direct dispatch, HIP queues its work from another thread than the caller's.
#[test]
fn checks_fail_when_work_loses_its_call_and_the_gpus_clock_is_off() {
    let place = Place::new();
    let mut command = self_test(&place, &["--virtual-gpu"]);
    command.envs([("AMD_DIRECT_DISPATCH", "0"), ("VKFD_CLOCK_ERROR_NS", "-3000000000")]);
    let Finished { status, stdout, stderr } = run(command.env("VKFD_GPUS", "1"));
    assert!(stdout.starts_with("roctap self-test: FAILED\n"), "{stdout}{stderr}");
    let failed = "messages kernels copies joins order windows events kill";
    assert_eq!(marked(&stdout, "FAIL ").join(" "), failed, "{stdout}");
    assert!(stdout.contains(" 0 of 240 memsets have exactly one kernel\n"), "{stdout}");
    assert!(
        stderr.ends_with("8 checks failed; please paste the self-test's block into a bug report\n")
    );
    assert_eq!(status.code(), Some(1));
}

#[test]
fn with_no_gpu_it_says_why_and_prints_no_block() {
    let place = Place::new();
    let finished = run(self_test(&place, &["--virtual-gpu"]).env("ROCR_VISIBLE_DEVICES", ""));
    let why = "roctap: the self-test cannot run: ROCR_VISIBLE_DEVICES=\"\" hides every GPU, so no \
               kernel will run; unset it, or list GPUs from 0 to 1\n";
    assert_eq!((finished.status.code(), &*finished.stdout, &*finished.stderr), (Some(1), "", why));
}
