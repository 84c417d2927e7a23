//! `roctap report --html`: what is in the page, and what Chromium makes of it.

use std::fs::{self, File};

use roctap_recording::memory::MemoryAct;
use roctap_recording::offline::{Stream, write_file};
use roctap_recording::samples::Quantity;
use roctap_recording::tree::SiteKind;
use roctap_recording::{Process, Record};
use serde_json::{Value, json};
use xtask::{browser, process::capture};

use crate::running::Run;
use crate::scenario::{Script, training};
use crate::synthetic::samples::CPU_CLOCK;
use crate::synthetic::tree::{ALONE, Tree, traced_image};
use crate::synthetic::{self, GPU, process};

/// The `@` becomes a byte that is not UTF-8.
const MARKUP: &str = "</script><img src=x onerror=alert(1)><!--<script>\"'\\&amp;\u{2028}\n\x1b@";

fn hostile() -> Run {
    let process = Process { program: MARKUP.into(), host: MARKUP.into(), ..process(100) };
    let (run, mut script) = (Run::new(), Script::new(process, MARKUP, true));
    let long = format!("void blas::gemm<{}int>(float*, int)", "Tile<float, 128>, ".repeat(30));
    script.range(MARKUP, |it| {
        it.launch(MARKUP, 1, 1100, 5000);
        it.launch(&long, 1, 6100, 1000);
        it.synchronize(7100);
    });
    script.finish(&run);
    let file = run.input().join("100.roctap");
    let mut bytes = fs::read(&file).unwrap();
    for at in 1..bytes.len() {
        if bytes[at - 1..=at] == *b"\x1b@" {
            bytes[at] = 0xff;
        }
    }
    fs::write(file, bytes).unwrap();
    run
}

fn killed() -> Run {
    let run = Run::new();
    synthetic::sample(&run.input(), process(100));
    run
}

fn sampled() -> Run {
    Run::sampled(CPU_CLOCK, "", |it| {
        it.thread(100, "app").run(1..=10, "main load").run(11..=40, "main solve step");
        for (time_ms, watts, percent) in [(10, 100, 10), (20, 300, 54), (30, 200, 36)] {
            it.reading(Quantity::GpuPower, 0, time_ms, watts * 1_000_000);
            it.reading(Quantity::GpuBusy, 0, time_ms, percent);
        }
    })
}

/// So many short calls, and then a long one.
fn calls(count: u64) -> Run {
    let (run, mut stream) = (Run::new(), Stream::new(100, *b"apit"));
    stream.write(&Record::Operation { id: 0, name: b"HIP_RUNTIME_API:hipGetDevice" });
    stream.write(&Record::Operation { id: 1, name: b"HIP_RUNTIME_API:hipDeviceSynchronize" });
    for number in 1..=count + 1 {
        let (operation, length_ns) = if number > count { (1, 10_000_000) } else { (0, 30) };
        stream.enter(operation, number, 1, 100 * number);
        stream.exit(1, 100 * number + length_ns);
    }
    fs::create_dir(run.input()).unwrap();
    let file = File::create(run.input().join("100.roctap")).unwrap();
    write_file(file, &process(100), Some(100 * count + 20_000_000), 0, &[stream]).unwrap();
    run
}

/// Each step allocates a megabyte more than the last, and frees it.
fn wasteful() -> Run {
    let (run, mut script) = (Run::new(), Script::new(process(100), "main", true));
    for step in 1..=200 {
        script.memory("hipMalloc", MemoryAct::Allocate { agent_id: GPU }, step << 20);
        script.launch("scale", 1, script.now + 100, 2000);
        script.synchronize(script.now + 2000);
        script.memory("hipFree", MemoryAct::Free, 0);
    }
    script.finish(&run);
    run
}

fn empty() -> Run {
    let run = Run::new();
    synthetic::image(&run.input(), process(100)).finish();
    run
}

/// Each box as its depth, name and weight.
fn boxes(page: &Value, title: &str) -> Vec<String> {
    let graph = page["graphs"].as_array().unwrap().iter().find(|it| it["title"] == title).unwrap();
    let name = |id: &Value| page["names"]["whole"][id.as_u64().unwrap() as usize].as_str().unwrap();
    let line = |it: &Value| format!("{} {} {}", it[0], name(&it[1]), it[3]);
    graph["boxes"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_reader_can_use_every_kind_of_page_in_chromium() {
    let pages = tempfile::tempdir().unwrap();
    let runs = [
        ("training", training(true)),
        ("hostile", hostile()),
        ("killed", killed()),
        ("sampled", sampled()),
        ("wasteful", wasteful()),
        ("dense", calls(710_000)),
        ("empty", empty()),
    ];
    for (name, run) in &runs {
        run.page(&[]);
        fs::copy(run.path("run.html"), pages.path().join(format!("{name}.html"))).unwrap();
    }
    let used = capture(browser::script("reports.cjs").unwrap().arg(pages.path()));
    let used = used.unwrap_or_else(|error| panic!("{error:#}"));
    assert_eq!(Vec::from_iter(used.lines()), runs.map(|it| it.0));
}

#[test]
fn the_tables_have_the_figures_of_the_json() {
    let run = training(true);
    let (page, report) = (run.page(&[]).0, run.json(&[]));
    for (title, list) in [("Kernels", "kernels"), ("API calls", "api")] {
        let table = page["tables"].as_array().unwrap().iter().find(|it| it["title"] == title);
        let name = |id: &Value| &page["names"]["whole"][id.as_u64().unwrap() as usize];
        let rows = table.unwrap()["rows"].as_array().unwrap().iter();
        let wanted = report[list].as_array().unwrap().iter();
        assert_eq!(
            Vec::from_iter(rows.map(|it| json!([name(&it[0]), it[1], it[2]]))),
            Vec::from_iter(wanted.map(|it| json!([it["name"], it["calls"], it["total_ns"]]))),
        );
    }
}

#[test]
fn calls_nest_in_ranges_and_kernels_go_under_their_launchers() {
    let page = killed().page(&[]).0;
    let launched = [
        "1 step 1150",
        "2 hipGraphLaunch 600",
        "3 scale(float*, int) 600",
        "2 hipMemcpyAsync 500",
        "3 MEMORY_COPY_HOST_TO_DEVICE 500",
        "2 hipMemsetAsync 50",
        "3 __amd_rocclr_fillBufferAligned 50",
    ];
    assert_eq!(boxes(&page, "GPU time by launcher"), launched);
    let step = ["1 step 1000", "2 hipMemcpyAsync 100", "3 hsa_signal_create 20"];
    assert_eq!(boxes(&page, "Ranges and calls")[..4], [&["1 forever 1209"][..], &step].concat());
    assert_eq!(boxes(&page, "Started ranges"), [r#"1 =load, "a"\n\u{1b}[2J 1050"#]);
}

#[test]
fn the_tracers_trees_give_the_flame_graphs_with_their_throttled_calls() {
    let run = Run::new();
    let recorder = traced_image(&run.input(), process(100));
    let mut tree = Tree::new(recorder);
    tree.settings(ALONE, &[]);
    let outer = tree.region(None, "outer").timed(&[9000]);
    tree.region(Some(outer), "tiny").timed(&[10, 10]).throttled(98, 0, 0);
    synthetic::thread(recorder, "main", |it| it.symbol(0, "gemm"));
    tree.named(Some(outer), SiteKind::Kernel, "gemm").timed(&[70_000]);
    recorder.finish();
    let page = run.page(&[]).0;
    assert_eq!(boxes(&page, "Functions"), ["1 outer 9000", "2 tiny 1000"]);
    assert_eq!(boxes(&page, "GPU time by launcher"), ["1 outer 70000", "2 gemm 70000"]);
    assert!(page["timeline_notes"][0].as_str().unwrap().contains("throttled"), "{page}");
}

#[test]
fn an_inferred_path_and_an_empty_recording_are_called_so() {
    let page = training(false).page(&[]).0;
    assert_eq!(page["tracks"][0]["name"], "Critical path");
    assert!(page["timeline_notes"].to_string().contains("inferred"), "{}", page["timeline_notes"]);
    let said = empty().page(&[]).1;
    assert!(said.contains("has no events") && said.contains("made no HIP"), "{said}");
}

#[test]
fn the_page_goes_where_it_is_told_and_never_over_its_input() {
    let run = calls(1);
    assert!(run.page(&[]).1.ends_with("wrote run.html; open it in a browser\n"));
    let piped = run.roctap(&["report", "run", "--html", "-o", "/dev/stdout"]).stdout;
    assert_eq!(piped, fs::read(run.path("run.html")).unwrap());

    fs::copy(run.path("run/100.roctap"), run.path("copy")).unwrap();
    for (options, reason) in [
        ("run --html -o run/100.roctap", "a recording's own file"),
        ("copy --html -o ./copy", "is the input"),
        ("run --html -o absent/page", "cannot write absent/page"),
        ("run --html --json", "cannot be used with"),
        ("run -o page", "--html"),
    ] {
        let output = run.roctap(&Vec::from_iter(["report"].into_iter().chain(options.split(' '))));
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(reason), "{options}: {said}");
    }
    assert_eq!(fs::read(run.path("copy")).unwrap(), fs::read(run.path("run/100.roctap")).unwrap());
}
