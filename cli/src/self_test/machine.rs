//! What a bug report needs to know of the machine. Nothing here names it, its user or a path.

use std::{env, fs};

use super::account::Account;
use crate::inspect::topology::Node;

/// These change what the runtimes do. Only their names are shown.
const VARIABLES: [&str; 12] = [
    "AMD_DIRECT_DISPATCH",
    "AMD_SERIALIZE_KERNEL",
    "CUDA_VISIBLE_DEVICES",
    "GPU_MAX_HW_QUEUES",
    "HIP_LAUNCH_BLOCKING",
    "HIP_VISIBLE_DEVICES",
    "HSA_ENABLE_INTERRUPT",
    "HSA_ENABLE_SDMA",
    "HSA_OVERRIDE_GFX_VERSION",
    "HSA_XNACK",
    "LD_PRELOAD",
    "ROCR_VISIBLE_DEVICES",
];

/// For the child, where the virtual GPU is in place too.
pub fn gpus() -> Vec<String> {
    let describe = |node: Node| {
        let get = |name| node.get(name);
        let (target, id, firmware) =
            (get("gfx_target_version"), get("device_id"), get("fw_version"));
        let units = get("simd_count").checked_div(get("simd_per_cu")).filter(|&units| units > 0)?;
        let name = format!("gfx{}{}{:x}", target / 10_000, target / 100 % 100, target % 100);
        Some(format!("{name} (device {id:#06x}, {units} CUs, firmware {firmware})"))
    };
    Node::all().filter_map(describe).collect()
}

/// For the child, once it has loaded HIP.
pub fn hsa_file() -> Option<String> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let mut files = maps.lines().filter_map(|line| line.rsplit('/').next());
    files.find(|file| file.starts_with("libhsa-runtime64")).map(String::from)
}

/// A name and a text for each line of the block.
pub fn describe(
    account: &Account,
    registers: bool,
    is_virtual: bool,
) -> Vec<(&'static str, String)> {
    let read = |path| fs::read_to_string(path).ok().map(|text| text.trim().to_owned());
    let or_unknown = |text: Option<String>| text.unwrap_or_else(|| "unknown".into());
    let system = read("/etc/os-release").and_then(|text| {
        let name = text.lines().find_map(|line| line.strip_prefix("PRETTY_NAME="))?;
        Some(name.trim_matches('"').into())
    });
    let kernel = or_unknown(read("/proc/sys/kernel/osrelease"));
    let driver = match read("/sys/module/amdgpu/version") {
        _ if is_virtual => "the virtual GPU".into(),
        Some(version) => format!("amdgpu {version}"),
        None => "the kernel's own amdgpu".into(),
    };
    let hip = account.hip_version.map(|number| {
        format!("{}.{}.{}", number / 10_000_000, number / 100_000 % 100, number % 100_000)
    });
    let route = if registers { "rocprofiler-register" } else { "the preload" };
    let gpus =
        account.gpus.chunk_by(PartialEq::eq).map(|same| format!("{} x {}", same.len(), same[0]));
    let set = VARIABLES.into_iter().filter(|name| env::var_os(name).is_some());
    let list = |items: Vec<String>| if items.is_empty() { "none".into() } else { items.join(", ") };
    vec![
        ("roctap", env!("CARGO_PKG_VERSION").into()),
        ("system", format!("{}, Linux {kernel}", or_unknown(system))),
        ("driver", driver),
        ("GPUs", list(gpus.collect())),
        ("HIP", format!("{}, through {route}", or_unknown(hip))),
        ("HSA", or_unknown(account.hsa_file.clone())),
        ("variables", list(set.map(String::from).collect())),
    ]
}

/// Cuts each path in a message down to its last name.
pub fn without_paths(message: &str) -> String {
    // A path may have spaces, so all between the first slash and the last has to go.
    match (message.split_once('/'), message.rsplit_once('/')) {
        (Some((before, _)), Some((_, after))) => {
            let before = before.trim_end_matches(|it| it != ' ');
            format!("{before}.../{after}")
        }
        _ => message.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_directory_is_left_in_a_message() {
        assert_eq!(without_paths("both ann/x y/a.so and /b/c.so: no"), "both .../c.so: no");
        assert_eq!(without_paths("gave up after 5 s"), "gave up after 5 s");
    }
}
