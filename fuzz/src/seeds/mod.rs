//! Small, good inputs that between them use all of each format.

mod recordings;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use flate2::Compression;
use flate2::write::GzEncoder;
pub use recordings::listings;
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::{FILE_BREAK, PAGE_BREAK, PAGE_BYTES, listing, program, write};

/// That of the [`libraries`].
pub const BUILD_ID: [u8; 4] = [1, 2, 3, 4];

const LIBRARY: &str = r#"
    extern int other(int), optional(int) __attribute__((weak));
    const char roctap_plugin_info[] = "seed";
    __thread int last;
    static inline int twice(int n) { return other(n) + other(n + 1); }
    static __attribute__((noinline)) int hidden(int n) { return last = twice(n) * 3; }
    int step(int n) { return hidden(n) + (optional ? optional(n) : 0); }
    int rocprofiler_configure(int n) { return step(n) + twice(n); }
"#;

/// The process files of the [`listings`], with page breaks for their padding.
pub fn files() -> Vec<Vec<u8>> {
    let squeezed = |page: &[u8]| {
        let used = page.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        [&page[..used], &[PAGE_BREAK; 2]].concat()
    };
    let files = listings().into_iter().flat_map(|it| listing::assemble(&it));
    files.map(|file| file.chunks(PAGE_BYTES).flat_map(squeezed).collect()).collect()
}

/// A step of PyTorch, with one event on each line.
pub fn kineto() -> Vec<u8> {
    let event = |category, name, tid, ts: u32, dur: u32, args: Value| json!({"ph": "X", "cat": category, "name": name, "pid": 40, "tid": tid, "ts": ts, "dur": dur, "args": args});
    let call =
        |name, id, ts, dur| event("cuda_runtime", name, 40, ts, dur, json!({"correlation": id}));
    let work = |category, name, id, stream, ts, dur| {
        let args = json!({"correlation": id, "device": 0, "stream": stream, "bytes": 64, "grid": [2, 1, 1], "block": [64, 1, 1]});
        event(category, name, stream, ts, dur, args)
    };
    let stated = json!({"correlation": 2, "device": 0, "stream": 8, "wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": 7});
    let events = [
        event("user_annotation", "step", 40, 100, 900, json!({})),
        event("cpu_op", "autograd::engine::evaluate_function: A", 41, 200, 50, json!({})),
        call("cudaLaunchKernel", 1, 110, 5),
        work("kernel", "gemm", 1, 7, 120, 300),
        call("cudaEventRecord", 7, 120, 1),
        call("cudaStreamWaitEvent", 2, 130, 2),
        event("cuda_sync", "Stream Wait Event", 8, 130, 1, stated),
        call("cudaGraphLaunch", 3, 140, 5),
        work("kernel", "reduce", 3, 8, 425, 100),
        work("kernel", "scale", 3, 9, 530, 10),
        call("cudaMemcpyAsync", 4, 300, 260),
        work("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", 4, 8, 545, 9),
        call("cudaStreamSynchronize", 5, 570, 9),
        call("cudaDeviceSynchronize", 6, 600, 9),
        json!({"ph": "B", "name": "load", "pid": 40, "tid": 40, "ts": 700.5}),
        json!({"ph": "E", "pid": 40, "tid": 40, "ts": 800}),
        json!({"ph": "M", "name": "thread_name", "pid": 40, "tid": 40, "args": {"name": "main"}}),
    ];
    let events = events.map(|event| event.to_string()).join(",\n");
    let head = r#""baseTimeNanoseconds": 1700000000000000000, "distributedInfo": {"rank": 1},
        "deviceProperties": [{"id": 0, "name": "gfx\u00e9"}]"#;
    format!("{{{head}, \"traceEvents\": [\n{events}\n]}}\n").into()
}

/// JSON, the same as UTF-16 in two members that are only stored, and a database.
pub fn gzipped() -> Vec<Vec<u8>> {
    let text = format!("\u{feff}{}", String::from_utf8(kineto()).unwrap());
    let wide = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let members = wide.chunks(wide.len() / 2 + 1).flat_map(|it| gzip(it, Compression::none()));
    let packed = |bytes: Vec<u8>| gzip(&bytes, Compression::best());
    vec![packed(kineto()), members.collect(), packed(rocpd())]
}

/// One member.
pub fn gzip(bytes: &[u8], level: Compression) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// All the tables of a run, with breaks between them.
pub fn rocprof_csv() -> Vec<u8> {
    let directory = tempdir().unwrap();
    write::csv(&program::example(700), directory.path());
    let mut paths = Vec::from_iter(fs::read_dir(&directory).unwrap().map(|it| it.unwrap().path()));
    paths.sort();
    Vec::from_iter(paths.iter().map(|path| fs::read(path).unwrap())).join(&FILE_BREAK)
}

/// The same run as JSON.
pub fn rocprof_json() -> Vec<u8> {
    made(|directory| write::json(&program::example(700), directory))
}

/// The same run as a database, with the smallest pages.
pub fn rocpd() -> Vec<u8> {
    made(|directory| {
        let path = write::rocpd(&program::example(700), directory);
        let sql = "PRAGMA synchronous = OFF; PRAGMA page_size = 512; VACUUM";
        rusqlite::Connection::open(&path).unwrap().execute_batch(sql).unwrap();
        path
    })
}

/// A call chain.
pub fn omnitrace() -> Vec<u8> {
    include_bytes!("../../../import/tests/traces/call_chain.json").into()
}

/// One library three times: with DWARF 5, with compressed DWARF 4 and the older hash table, and
/// stripped.
pub fn libraries() -> Vec<Vec<u8>> {
    const OPTIONS: [&str; 3] = [
        "-gdwarf-5 -Wl,--hash-style=gnu",
        "-gdwarf-4 -gz=zlib -Wl,--hash-style=sysv",
        "-s -Wl,--hash-style=both",
    ];
    static BUILT: LazyLock<[Vec<u8>; 3]> = LazyLock::new(|| OPTIONS.map(library));
    BUILT.to_vec()
}

fn library(options: &str) -> Vec<u8> {
    let id = BUILD_ID.map(|byte| format!("{byte:02x}")).concat();
    made(|directory| {
        fs::write(directory.join("seed.c"), LIBRARY).unwrap();
        let mut cc = Command::new("cc");
        cc.current_dir(directory).args(["-O2", "-shared", "-fPIC", "-nostdlib", "seed.c"]);
        cc.args(options.split(' ')).arg(format!("-fdebug-prefix-map={}=.", directory.display()));
        cc.arg(format!(
            "-Wl,--build-id=0x{id},-z,noseparate-code,-z,norelro,-z,max-page-size=4096"
        ));
        assert!(cc.args(["-Wl,--no-as-needed", "-lc"]).status().unwrap().success());
        directory.join("a.out")
    })
}

fn made(make: impl FnOnce(&Path) -> PathBuf) -> Vec<u8> {
    fs::read(make(tempdir().unwrap().path())).unwrap()
}
