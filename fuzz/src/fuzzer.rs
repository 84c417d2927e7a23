//! libFuzzer's way into the target that `ROCTAP_FUZZ_TARGET` names. One program serves them all, so
//! that there is one to link.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs, process};

use roctap_fuzz::{EXTREMES, TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let wanted = env::var("ROCTAP_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == wanted).unwrap_or_else(|| {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        process::exit((!wanted.is_empty()).into())
    })
});

/// Fills `corpus/` and writes `dictionary` in `ROCTAP_FUZZ_HOME`, before libFuzzer looks for them.
fn sow() {
    let target = *TARGET;
    let Some(home) = env::var_os("ROCTAP_FUZZ_HOME").map(PathBuf::from) else { return };
    fs::create_dir_all(home.join("corpus")).unwrap();
    for (number, seed) in (target.seeds)().into_iter().enumerate() {
        fs::write(home.join(format!("corpus/seed-{number}")), seed).unwrap();
    }
    fs::write(home.join("dictionary"), EXTREMES.map(|it| format!("\"{it}\"\n")).concat()).unwrap();
}

libfuzzer_sys::fuzz_target!(init: sow(), |input: &[u8]| {
    (TARGET.run)(input);
});
