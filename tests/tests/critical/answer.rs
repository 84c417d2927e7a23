//! Asks `roctap critical-path`, and checks what must hold of every answer.

use std::collections::BTreeMap;

use roctap_tests::{Place, run};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct Answer {
    pub length_ns: u64,
    pub predicted_length_ns: u64,
    pub begin_ns: u64,
    pub end_ns: u64,
    pub verdict: String,
    pub partial: bool,
    pub caveats: Vec<Caveat>,
    pub instances: Vec<Instance>,
    pub path: Vec<Step>,
    pub events: Vec<Step>,
    pub by_name: Vec<Ranked>,
    pub by_rank: Vec<Member>,
    by_place: Vec<Cost>,
}

#[derive(Debug, Deserialize)]
pub struct Member {
    pub rank: Option<u32>,
    pub pid: u32,
    pub on_path_ns: u64,
}

#[derive(Debug, Deserialize)]
pub struct Caveat {
    pub code: String,
    pub text: String,
}

#[derive(Debug, Deserialize)]
pub struct Instance {
    pub begin_ns: u64,
    pub length_ns: u64,
}

#[derive(Debug, Deserialize)]
pub struct Step {
    pub name: String,
    pub kind: String,
    pub begin_ns: u64,
    pub end_ns: u64,
    pub correlation_id: u64,
    /// The path's steps give none.
    pub slack_ns: Option<u64>,
    pub rank: Option<u32>,
    pub thread: Option<u32>,
    pub gpu: Option<u32>,
    queue: Option<u64>,
}

#[derive(Debug, Deserialize)]
pub struct Ranked {
    pub name: String,
    pub kind: String,
    pub on_path_ns: u64,
    pub slack_ns: u64,
    pub total_ns: u64,
}

#[derive(Debug, Deserialize)]
struct Cost {
    rank: Option<u32>,
    thread: Option<u32>,
    gpu: Option<u32>,
    queue: Option<u64>,
    on_path_ns: u64,
}

impl Step {
    pub fn is_on_gpu(&self) -> bool {
        matches!(&*self.kind, "kernel" | "copy")
    }

    pub fn span(&self) -> (u64, u64) {
        (self.begin_ns, self.end_ns)
    }

    pub fn duration_ns(&self) -> u64 {
        self.end_ns - self.begin_ns
    }
}

impl Answer {
    #[track_caller]
    pub fn of(place: &Place, input: &str, options: &[&str]) -> Self {
        let mut command = place.roctap(&["critical-path", input, "--json", "--events"]);
        let json = run(command.args(options)).success().stdout;
        let answer: Self = serde_json::from_str(&json).unwrap();
        answer.assert_sound();
        if !options.contains(&"--what-if") {
            assert_eq!(answer.predicted_length_ns, answer.length_ns);
        }
        answer
    }

    /// Each instant of the window is assigned once, and the tables say the same as the path.
    #[track_caller]
    fn assert_sound(&self) {
        let mut reached_ns = self.begin_ns;
        let (mut by_name, mut by_place) = (BTreeMap::new(), BTreeMap::new());
        for step in &self.path {
            assert!(step.begin_ns == reached_ns && step.end_ns > reached_ns, "{step:?}");
            assert!(step.is_on_gpu() || matches!(&*step.kind, "cpu" | "mpi" | "gap"), "{step:?}");
            assert!(step.slack_ns.is_none() && !step.name.is_empty(), "{step:?}");
            reached_ns = step.end_ns;
            *by_name.entry((&step.name, &step.kind)).or_default() += step.duration_ns();
            *by_place.entry((step.rank, step.thread, step.gpu, step.queue)).or_default() +=
                step.duration_ns();
        }
        assert_eq!((reached_ns, self.length_ns), (self.end_ns, self.end_ns - self.begin_ns));

        let on_path = self.by_name.iter().filter(|row| row.on_path_ns > 0);
        let ranked = on_path.clone().map(|row| ((&row.name, &row.kind), row.on_path_ns));
        assert_eq!(BTreeMap::from_iter(ranked), by_name);
        let costs = self
            .by_place
            .iter()
            .map(|row| ((row.rank, row.thread, row.gpu, row.queue), row.on_path_ns));
        assert_eq!(BTreeMap::from_iter(costs), by_place);
        assert!(self.by_name.is_sorted_by(|a, b| a.on_path_ns >= b.on_path_ns));
        for row in on_path {
            assert!(row.slack_ns == 0 && row.on_path_ns <= row.total_ns, "{row:?}");
        }
        assert!(!self.verdict.is_empty());
    }

    /// Nothing is missing, and nothing is guessed.
    #[track_caller]
    pub fn assert_certain(self) -> Self {
        assert!(!self.partial && self.caveats.is_empty(), "{:?}", self.caveats);
        self
    }

    pub fn gpu_path(&self) -> impl Iterator<Item = &Step> {
        self.path.iter().filter(|step| step.is_on_gpu())
    }

    /// The kernels and copies on the path, with no `timed_` and no parameters.
    pub fn gpu_names(&self) -> Vec<&str> {
        let names = self.gpu_path().map(|step| step.name.trim_start_matches("timed_"));
        names.map(|name| name.split('(').next().unwrap()).collect()
    }

    /// The one row whose name has `part` in it.
    #[track_caller]
    pub fn row(&self, part: &str) -> &Ranked {
        match Vec::from_iter(self.by_name.iter().filter(|row| row.name.contains(part)))[..] {
            [row] => row,
            _ => panic!("not one name has `{part}`: {:#?}", self.by_name),
        }
    }

    pub fn saved_ns(&self) -> i64 {
        self.length_ns as i64 - self.predicted_length_ns as i64
    }
}
