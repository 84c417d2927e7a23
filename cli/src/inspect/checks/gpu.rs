//! Whether the program would find a GPU. Without one, its calls are traced but it runs no kernel.

use super::Findings;
use crate::inspect::environment::Environment;
use crate::inspect::probe::{Closed, KFD, Seen};
use crate::terminal::counted;

const ROCR_VISIBLE: &str = "ROCR_VISIBLE_DEVICES";
/// HIP reads the first of these that is set.
const HIP_VISIBLE: [&str; 2] = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];

pub fn check(found: &mut Findings, seen: &Seen, environment: &Environment) {
    // A container is often given only some of the GPUs.
    if seen.gpus.is_empty() {
        return no_gpu(found, seen.closed.first());
    }
    let mut gpus = seen.gpus.clone();
    let mut filters = Vec::new();
    let set = |name: &'static str| Some((name, environment.text(name)?));
    for (name, value) in
        [set(ROCR_VISIBLE), HIP_VISIBLE.into_iter().find_map(set)].into_iter().flatten()
    {
        let left = select(&gpus, &value, name == ROCR_VISIBLE);
        if left.is_empty() && !matches!(seen.hip_devices, Some(Ok(1..))) {
            return found.warning(
                format!("{name}={value:?} hides every GPU, so no kernel will run"),
                format!("unset it, or list GPUs from 0 to {}", gpus.len() - 1),
            );
        }
        if left.len() < gpus.len() {
            filters.push(format!("{name}={value}"));
        }
        gpus = left;
    }
    let all = counted(seen.gpus.len() as u64, "GPU", "GPUs");
    let visible = seen.hip_devices.clone().and_then(Result::ok).unwrap_or(gpus.len() as u32);
    match (visible, &filters[..]) {
        (0, _) => found.warning(
            format!("the driver has {all}, but the HIP runtime finds none"),
            "check that this ROCm release supports them; AMD_LOG_LEVEL=3 makes HIP say why",
        ),
        (_, []) => found.ok(format!("{all} can be used")),
        _ => found.note(format!("{visible} of {all} can be used, as {}", filters.join(" and "))),
    }
}

fn no_gpu(found: &mut Findings, closed: Option<&Closed>) {
    let (cause, cure) = match closed {
        None => ("the driver lists no GPU".into(), "look for amdgpu in the output of dmesg"),
        Some(Closed { path, is_absent: true, .. }) if path == KFD => (
            format!("there is no {KFD}"),
            "load the amdgpu driver, or start the container with --device /dev/kfd --device /dev/dri",
        ),
        Some(Closed { path, is_absent: true, .. }) => {
            (format!("there is no {path}"), "start the container with --device /dev/dri")
        }
        Some(Closed { path, error, .. }) => (
            format!("{path} cannot be opened: {error}"),
            "join the group that owns it (usually render or video) and log in again, or ask the \
             scheduler for a GPU",
        ),
    };
    found.warning(
        format!("{cause}, so no kernel will run"),
        format!("{cure}. To try roctap without a GPU, add --virtual-gpu"),
    );
}

/// The GPUs that a list of positions and `GPU-` ids leaves. It ends at its first bad entry.
///
/// ROCr is the laxer about spaces and case, but also stops at a repeat.
fn select(gpus: &[u64], list: &str, is_rocr: bool) -> Vec<u64> {
    let mut chosen = Vec::new();
    for entry in list.split(',') {
        let entry =
            if is_rocr { &entry.trim().to_lowercase().replace("gpu-", "GPU-") } else { entry };
        let position = match entry.strip_prefix("GPU-") {
            Some(id) => {
                let mut named =
                    (0..gpus.len()).filter(|&at| format!("{:016x}", gpus[at]).starts_with(id));
                named.next().filter(|_| !is_rocr || named.next().is_none())
            }
            None => entry.parse().ok().filter(|&position| position < gpus.len()),
        };
        match position {
            Some(position) if !chosen.contains(&position) => chosen.push(position),
            Some(_) if !is_rocr => {}
            _ => break,
        }
    }
    chosen.into_iter().map(|position| gpus[position]).collect()
}
