//! A kernel's registers, memory and occupancy, against what clang and HIP say of it.

use std::collections::BTreeMap;
use std::process::Command;

use roctap_analysis::kernel::{Occupancy, Registers};
use roctap_tests::{Place, program, run};
use serde_json::{Value, json};

/// clang's figures for each kernel of `hungry.hip`, by the first word of their labels.
fn compilers_account(architecture: &str) -> BTreeMap<String, BTreeMap<String, u32>> {
    let mut clang = Command::new(xtask::setup::rocm_prefix().unwrap().join("bin/clang-19"));
    clang.args(["-O2", "-nogpuinc", "-nogpulib", "--offload-device-only", "-S", "-o", "-"]);
    clang.args(["-Rpass-analysis=kernel-resource-usage", "-fno-caret-diagnostics"]);
    clang.arg(format!("--offload-arch={architecture}"));
    let remarks =
        run(clang.current_dir(xtask::root()).args(["-x", "hip", "tests/programs/hungry.h"]));
    let (mut kernels, mut name) = (BTreeMap::<_, BTreeMap<_, _>>::new(), String::new());
    for line in remarks.success().stderr.lines() {
        let Some((_, remark)) = line.split_once("remark: ") else { continue };
        let (label, rest) = remark.trim().split_once(": ").unwrap();
        let [label, value] = [label, rest].map(|it| it.split(' ').next().unwrap().to_owned());
        if label == "Function" {
            name = value;
        } else if let Ok(number) = value.parse() {
            kernels.entry(name.clone()).or_default().entry(label).or_insert(number);
        }
    }
    assert_eq!(kernels.len(), 12);
    kernels
}

fn workgroup_size(name: &str) -> u32 {
    name.rsplit('_').next().unwrap().parse().unwrap()
}

#[test]
fn occupancy_is_the_compilers_on_each_kind_of_gpu() {
    for gpu in ["gfx908", "gfx90a", "gfx942", "gfx1010", "gfx1030", "gfx1100", "gfx1102", "gfx1201"]
    {
        for (name, said) in compilers_account(gpu) {
            let accumulation = said.get("AGPRs").copied().unwrap_or(0);
            let registers =
                Registers { vector: said["VGPRs"], accumulation, scalar: said["SGPRs"] };
            let size = workgroup_size(&name);
            let ours = Occupancy::of(gpu, registers, said["LDS"], size).unwrap();
            // clang speaks of the fullest SIMD, and lets registers hold a part of a workgroup.
            let step = size.div_ceil(ours.wave_size).div_ceil(4);
            let expected = said["Occupancy"] / step * step;
            assert_eq!(ours.waves.div_ceil(4), expected, "{name} on {gpu}: {ours:?} {said:?}");
        }
    }
}

#[test]
fn a_report_agrees_with_the_compiler_and_the_runtime() {
    let (place, hungry) = (Place::new(), program("hungry.hip").compile().unwrap());
    let printed = run(&mut place.record(&["--virtual-gpu"], &hungry, &[])).success().stdout;
    let (report, account) = (place.report(), compilers_account("gfx90a"));
    let find = |list: &Value, key: &str, wanted: Value| {
        let found = list.as_array().unwrap().iter().find(|it| it[key] == wanted);
        found.unwrap_or_else(|| panic!("no {key} is {wanted} in {list:#}")).clone()
    };
    assert_eq!(printed.lines().count(), 2 * account.len());
    for line in printed.lines() {
        let [name, dynamic, fitting] = line.split(' ').collect::<Vec<_>>()[..] else { panic!() };
        let ([dynamic, fitting], said) =
            ([dynamic, fitting].map(|it| it.parse::<u32>().unwrap()), &account[name]);
        let kernel = find(&report["kernels"], "name", name.into());
        let shape = find(&kernel["shapes"], "lds_bytes", (said["LDS"] + dynamic).into());
        // The hardware hands registers out in blocks.
        let (size, vgprs) = (workgroup_size(name), said["VGPRs"].max(1).next_multiple_of(4));
        let expected = json!({
            "calls": 1, "grid": [3 * size, 2, 1], "workgroup": [size, 1, 1], "architecture": "gfx90a",
            "vgprs": vgprs, "agprs": (vgprs + said["AGPRs"]).next_multiple_of(8) - vgprs,
            "sgprs": said["SGPRs"].max(1).next_multiple_of(16), "scratch_bytes": said["ScratchSize"],
        });
        for (key, value) in expected.as_object().unwrap() {
            assert_eq!(&shape[key], value, "{key} of {line}");
        }
        assert_eq!(shape["occupancy"]["workgroups_per_cu"], fitting, "{line}");
    }
    assert!(account["scratch_64"]["ScratchSize"] >= 400);
}
