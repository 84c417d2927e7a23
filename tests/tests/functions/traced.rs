//! Builds an instrumented program, records it and reads the report.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use roctap_tests::{Finished, Place, program, run};
use serde_json::Value;
use xtask::{Build, perfetto};

use crate::tree::{self, Node, number};

pub const MS: u64 = 1_000_000;

/// Throttles whatever has had 100 calls, however busy the machine is.
pub const THROTTLE_ALL: [&str; 2] = ["tracer.throttle_count=100", "tracer.throttle_ns=60000000000"];

#[derive(Clone, Copy, Debug)]
pub struct Toolchain {
    pub is_clang: bool,
    pub level: &'static str,
}

pub const GCC: Toolchain = Toolchain { is_clang: false, level: "-O2" };
pub const TOOLCHAINS: [Toolchain; 4] = [
    GCC,
    Toolchain { is_clang: false, level: "-O0" },
    Toolchain { is_clang: true, level: "-O2" },
    Toolchain { is_clang: true, level: "-O0" },
];

impl Toolchain {
    /// Starts building a file of `tests/programs/functions`.
    pub fn build(self, file: &str) -> Build {
        let build = program(&format!("functions/{file}"));
        // Device code has no hooks to call.
        let host_only = file.ends_with(".hip").then_some("-Xarch_host");
        let build = build.flags([self.level]).flags(host_only).flags(["-finstrument-functions"]);
        if self.is_clang { build.clang() } else { build }
    }

    /// Also names the toolchain in the output of a test that fails.
    pub fn compile(self, file: &str) -> PathBuf {
        println!("{file} with {self:?}");
        self.build(file).compile().unwrap()
    }
}

/// [`Place::record_with`], for the profile `functions`.
pub fn record(place: &Place, settings: &[&str], program: &Path, args: &[&str]) -> Command {
    place.record_with("functions", settings, program, args)
}

/// Records a program that must succeed.
#[track_caller]
pub fn trace(settings: &[&str], program: &Path, args: &[&str]) -> Traced {
    let place = Place::new();
    let finished = run(&mut record(&place, settings, program, args)).success();
    Traced::read(place, finished)
}

/// One scenario must give the same trees with every toolchain, whether or not all is throttled.
#[track_caller]
pub fn check_everywhere(file: &str, args: &[&str], expected: &str) {
    for toolchain in TOOLCHAINS {
        let program = toolchain.compile(file);
        trace(&[], &program, args).assert_trees(expected);
        trace(&["tracer.throttle_count=1", THROTTLE_ALL[1]], &program, args).assert_trees(expected);
    }
}

pub struct Traced {
    pub place: Place,
    pub finished: Finished,
    pub report: Value,
}

impl Traced {
    #[track_caller]
    pub fn read(place: Place, finished: Finished) -> Self {
        print!("{}", finished.stderr);
        let report = place.report();
        tree::check(&report);
        for process in report["processes"].as_array().unwrap() {
            assert_eq!(process["lost_events"], 0, "{process}");
        }
        Self { place, finished, report }
    }

    /// The entries of `call_trees`.
    pub fn threads(&self) -> &[Value] {
        self.report["call_trees"].as_array().unwrap()
    }

    /// The text of each thread's tree, sorted, without the subtrees that `keep` refuses.
    pub fn trees_of(&self, keep: impl Fn(&Value) -> bool) -> Vec<String> {
        let texts = self.threads().iter().map(|thread| tree::text(&Node::roots(thread), 0, &keep));
        let mut texts: Vec<_> = texts.filter(|text| !text.is_empty()).collect();
        texts.sort();
        texts
    }

    /// `expected` has a paragraph for each thread. Its order and its margin do not matter.
    #[track_caller]
    pub fn assert_trees(&self, expected: &str) -> &Self {
        self.assert_trees_of(|_| true, expected);
        self.threads().iter().for_each(|thread| tree::check_times(&Node::roots(thread)));
        self
    }

    #[track_caller]
    pub fn assert_trees_of(&self, keep: impl Fn(&Value) -> bool, expected: &str) {
        let (found, expected) =
            (self.trees_of(keep).join("\n"), tree::normalize(expected).join("\n"));
        assert!(found == expected, "\n--- found\n{found}--- expected\n{expected}");
    }

    /// A row of the flat table.
    #[track_caller]
    pub fn function(&self, name: &str) -> &Value {
        let rows = self.report["functions"].as_array().unwrap();
        let named: Vec<_> = rows.iter().filter(|row| row["name"] == name).collect();
        assert_eq!(named.len(), 1, "rows of {name} in\n{}", self.trees_of(|_| true).join("\n"));
        named[0]
    }

    /// A number in the flat table.
    #[track_caller]
    pub fn get(&self, name: &str, field: &str) -> u64 {
        number(self.function(name), field)
    }

    /// Asks Perfetto about the timeline.
    pub fn query<const N: usize>(&self, queries: [&str; N]) -> [Vec<Value>; N] {
        perfetto::query_all(&self.place.export("perfetto"), queries).unwrap()
    }

    /// The timeline as `caller>callee xSLICES`, sorted, for the names that match an SQL condition.
    #[track_caller]
    pub fn timeline(&self, condition: &str) -> Vec<String> {
        let edges = format!(
            "select ifnull(p.name, '') || '>' || s.name || ' x' || count(*) as edge \
             from (select * from slice where ({condition}) and category is not 'sample' \
                 and category is not 'critical_path') s \
             left join slice p on s.parent_id = p.id \
             group by p.name, s.name order by edge"
        );
        let [edges, problems] = self.query([&edges, perfetto::PROBLEMS]);
        assert_eq!(problems, [] as [Value; 0]);
        edges.iter().map(|row| row["edge"].as_str().unwrap().to_owned()).collect()
    }

    /// The size of the recording.
    pub fn bytes(&self) -> u64 {
        let files = fs::read_dir(self.place.path("run")).unwrap();
        files.map(|file| file.unwrap().metadata().unwrap().len()).sum()
    }
}
