//! Threads and a caught panic, and then a thread that overflows its stack.
//!
//! Rust gives a thread an alternate signal stack only if it has none, and the sampler's is there first.

use std::hint::black_box;
use std::{panic, thread};

fn recurse(depth: u64) -> u64 {
    if black_box(true) { black_box(recurse(depth + 1)) + 1 } else { depth }
}

fn main() {
    panic::set_hook(Box::new(|panic| eprintln!("{:?}", panic.payload_as_str())));
    let work = |seed: u64| (0..2_000_000).fold(seed, |sum, step| black_box(sum * 3 + step) % 1009);
    let threads = [1, 2, 3].map(|seed| thread::spawn(move || work(seed)));
    println!("{:?}", threads.map(|thread| thread.join().unwrap()));
    println!("{}", panic::catch_unwind(|| panic!("on purpose")).is_err());
    let _ = thread::Builder::new().name("deep".into()).spawn(|| recurse(0)).unwrap().join();
}
