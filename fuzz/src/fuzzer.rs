//! libFuzzer's way into the target that `ROCTAP_FUZZ_TARGET` names. One program serves them all, so
//! that there is one to link.

#![no_main]

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs, process};

use roctap_fuzz::{EXTREMES, TARGETS, Target, put_number};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let wanted = env::var("ROCTAP_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == wanted).unwrap_or_else(|| {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        process::exit((!wanted.is_empty()).into())
    })
});

/// Puts the seeds in `ROCTAP_FUZZ_CORPUS`, before libFuzzer reads that.
fn sow() {
    let target = *TARGET;
    let Some(corpus) = env::var_os("ROCTAP_FUZZ_CORPUS").map(PathBuf::from) else { return };
    fs::create_dir_all(&corpus).unwrap();
    for (number, seed) in (target.seeds)().into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: sow(), |input: &[u8]| {
    (TARGET.run)(input);
});

// Every other change is a number at an edge, or a small one that may be something else's id.
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, room: usize, seed: u32| {
    let random =
        |use_of: u8| BuildHasherDefault::<DefaultHasher>::new().hash_one((seed, use_of)) as usize;
    let number = match random(0) % 6 {
        0 | 1 => EXTREMES[random(1) % EXTREMES.len()],
        2 => random(1) as u64 % 12,
        _ => return libfuzzer_sys::fuzzer_mutate(data, size, room),
    };
    let mut input = data[..size].to_vec();
    put_number(&mut input, random(2), number, 1 << (random(3) % 4));
    input.truncate(room);
    data[..input.len()].copy_from_slice(&input);
    input.len()
});
