//! Writes the images of a job's ranks, and tests which of them an answer is about.

use roctap_analysis::critical::{Answer, Question};
use roctap_recording::job::{
    Communicator, Exchange, JobRecord, Library, Members, Message, Pattern, Share, Step,
};
use roctap_recording::links::Act;
use roctap_recording::{Process, Record};

use crate::script::*;

/// The ids and the keys of the communicators that every rank has.
pub const WORLD: u64 = 1;
pub const RCCL: u64 = 2;

/// Their threads start at time 0.
pub fn ranks<const N: usize>() -> [Script; N] {
    std::array::from_fn(|rank| Script::rank(rank as u32, N as u32))
}

pub fn run_all(scripts: impl IntoIterator<Item = Script>) -> Run {
    let directory = tempfile::tempdir().unwrap();
    scripts.into_iter().for_each(|mut script| script.save(directory.path()));
    Run(directory)
}

/// Each step's rank, name and length. A thread's own time is `cpu`.
pub fn crossing(answer: &Answer) -> String {
    let steps = answer.path().map(|it| {
        let name = if it.name == it.place.to_string() { "cpu" } else { it.name };
        let rank = it.place.owner().unwrap().rank.unwrap();
        format!("{rank}:{name} {}", (it.end_ns - it.begin_ns) / US)
    });
    steps.collect::<Vec<_>>().join(", ")
}

pub fn message(peer: u32) -> Message {
    Message { peer, tag: 0, bytes: 8 }
}

pub fn send(message: Message, request: u64) -> Step {
    Step::Send { communicator: WORLD, request, message }
}

pub fn receive(message: Message, request: u64) -> Step {
    Step::Receive { communicator: WORLD, request, message }
}

/// Its root is rank 1.
pub fn collective(communicator: u64, number: u64, pattern: Pattern, request: u64) -> Step {
    let share = Share { pattern, root: 1, sent_bytes: 8, received_bytes: 8 };
    Step::Collective { communicator, request, number, share }
}

impl Script {
    pub fn rank(rank: u32, size: u32) -> Self {
        let mut s = Self::new();
        (s.pid, s.thread) = (100 + rank, 100 + rank);
        s.process = Process { rank: Some(rank), ..Process::default() };
        s.join(Library::Mpi, WORLD, WORLD, &Vec::from_iter(0..size));
        s.join(Library::Rccl, RCCL, RCCL, &Vec::from_iter(0..size));
        s.at(0, Act::Arm { signal: 1 });
        s
    }

    pub fn join(&mut self, library: Library, id: u64, key: u64, members: &[u32]) -> &mut Self {
        let rank = members.iter().position(|&it| Some(it) == self.process.rank).unwrap() as u32;
        let size = members.len() as u32;
        let it = Communicator { id, library, key, rank, size, remote_size: 0 };
        self.write(Record::Job(JobRecord::Communicator(it, &Members::encode(members))))
    }

    /// A step of the last call's.
    pub fn step(&mut self, step: Step, (begin, end): Span) -> &mut Self {
        let (correlation_id, begin_ns, end_ns) = (self.correlation_id, ns(begin), ns(end));
        let exchange = Exchange { step, correlation_id, begin_ns, end_ns };
        self.write(Record::Job(JobRecord::Exchange(exchange)))
    }

    pub fn mpi(&mut self, name: &str, step: Step, span: Span) -> &mut Self {
        self.call(&format!("MPI_{name}"), span).step(step, span)
    }

    pub fn send(&mut self, peer: u32, span: Span) -> &mut Self {
        self.mpi("Send", send(message(peer), 0), span)
    }

    pub fn receive(&mut self, peer: u32, span: Span) -> &mut Self {
        self.mpi("Recv", receive(message(peer), 0), span)
    }

    pub fn complete(&mut self, request: u64, message: Option<Message>, span: Span) -> &mut Self {
        self.mpi("Wait", Step::Complete { request, message }, span)
    }

    pub fn barrier(&mut self, number: u64, span: Span) -> &mut Self {
        self.mpi("Barrier", collective(WORLD, number, Pattern::All, 0), span)
    }

    /// A kernel for which the thread waits.
    pub fn compute(&mut self, name: &str, span: Span) -> &mut Self {
        self.launch(span.0, A, name, span).sync(A, span)
    }

    pub fn exit(&mut self, time: u64) {
        self.at(time, Act::Exit);
    }
}

/// In the first step rank 1 is late, and in the second rank 0.
fn two_steps() -> [Script; 2] {
    let [mut a, mut b] = ranks();
    a.push("step", 0).compute("early", (0, 100)).barrier(0, (100, 310)).pop(310);
    b.push("step", 20).compute("first", (20, 300)).barrier(0, (300, 305)).pop(305);
    a.push("step", 310).compute("second", (320, 900)).barrier(1, (900, 905)).pop(905).exit(905);
    b.push("step", 305).compute("early", (305, 400)).barrier(1, (400, 910)).pop(910).exit(910);
    [a, b]
}

#[test]
fn the_answer_names_the_rank_that_has_most_of_the_path() {
    let answer = run_all(two_steps()).whole();
    let path = "1:cpu 20, 1:first 280, 0:MPI_Barrier 10, 0:step 10, 0:second 580, 1:MPI_Barrier 10";
    assert_eq!((&*crossing(&answer), caveats(&answer)), (path, vec![]));
    let members: Vec<_> = answer.members.iter().map(|(it, ns)| (it.pid, ns / US)).collect();
    assert_eq!(members, [(100, 600), (101, 310)]);
    assert_eq!((answer.process.pid, &answer.other_pids[..]), (100, &[101][..]));
    let verdict = "This run is bound by the GPU: kernels take 95% of the critical path, led by \
                   second at 64%. Rank 0 has 66% of the path.";
    assert_eq!(answer.verdict(), verdict);
    assert_eq!(answer.by_place[0].0.to_string(), "rank 0 GPU 0 queue 10");
    assert_eq!(slack(&answer, "early"), 200);
}

#[test]
fn a_range_runs_from_its_first_opening_to_its_last_close() {
    let run = run_all(two_steps());
    let answer = run.ask("step", &["second=0"]);
    let spans =
        answer.instances.iter().map(|it| (it.begin_ns, it.length_ns, it.predicted_length_ns));
    assert_eq!(Vec::from_iter(spans), [(ns(0), 310 * US, 310 * US), (ns(305), 605 * US, 105 * US)]);
    assert_eq!(crossing(&answer), "0:MPI_Barrier 5, 0:step 10, 0:second 580, 1:MPI_Barrier 10");
    assert_eq!(crossing(&run.ask("step#0", &[])), "1:cpu 20, 1:first 280, 0:MPI_Barrier 10");
}

#[test]
fn one_rank_alone_has_its_waits_as_time_in_its_calls() {
    let run = run_all(two_steps());
    let by_rank = Question { rank: Some(1), ..Question::default() };
    for question in [by_rank, Question { pid: Some(101), ..Question::default() }] {
        let answer = run.try_ask(&question).unwrap();
        let expected = "thread 101 20, first 280, MPI_Barrier 5, early 95, MPI_Barrier 510";
        assert_eq!((&*path(&answer), caveats(&answer)), (expected, vec!["ranks"]));
        assert!(answer.verdict().starts_with("This run is bound by communication: MPI calls take"));
    }
    let error = run.try_ask(&Question { rank: Some(2), ..Question::default() }).unwrap_err();
    assert_eq!(error.to_string(), "no rank 2 has any event; choose from 0, 1");
}

#[test]
fn ranks_that_were_not_recorded_are_named_and_the_rest_still_meet() {
    let [mut a, _, mut c] = ranks();
    a.barrier(0, (10, 510)).exit(600);
    c.compute("k", (0, 200)).barrier(0, (200, 505)).exit(505);
    let answer = run_all([a, c]).whole();
    assert_eq!(crossing(&answer), "2:k 200, 0:MPI_Barrier 310, 0:cpu 90");
    assert!(answer.caveats[0].text.starts_with("the path leaves out 1 of 3 ranks"));
}

#[test]
fn what_several_ranks_lack_is_said_once() {
    let mut all = ranks::<4>();
    for (rank, s) in all.iter_mut().enumerate() {
        s.barrier(0, (10, 20)).is_killed = rank > 0;
    }
    let answer = run_all(all).whole();
    assert_eq!(caveats(&answer), ["killed"]);
    assert!(answer.caveats[0].text.starts_with("rank 1, like 2 other processes: the process was"));
}

#[test]
fn two_launches_with_the_same_keys_stay_apart() {
    let [mut a, mut b] = ranks();
    a.compute("small", (0, 50)).barrier(0, (50, 60)).exit(60);
    b.barrier(0, (0, 60)).exit(60);
    for s in [&mut a, &mut b] {
        (s.pid, s.process.start_unix_ns) = (s.pid + 100, 1);
    }
    let answer = run_all([a, b].into_iter().chain(two_steps())).whole();
    assert_eq!(Vec::from_iter(answer.members.iter().map(|it| it.0.pid)), [100, 101]);
    assert_eq!((kernels(&answer), caveats(&answer)), (vec!["first", "second"], vec![]));
}

#[test]
fn a_rank_whose_clock_is_seconds_ahead_gives_the_same_path() {
    const AHEAD: u64 = 5_000_000;
    let [mut a, _] = ranks();
    let mut b = Script::new();
    (b.pid, b.thread, b.process) = (101, 101, Process { rank: Some(1), ..Process::default() });
    b.join(Library::Mpi, WORLD, WORLD, &[0, 1]).join(Library::Rccl, RCCL, RCCL, &[0, 1]);
    for (s, host, start) in [(&mut a, "a", 0), (&mut b, "b", AHEAD)] {
        (s.process.host, s.process.start_ns) = (host.into(), ns(start));
        s.process.start_unix_ns = 1 << 60;
    }
    a.barrier(0, (10, 11)).barrier(1, (20, 305)).compute("after", (305, 400)).exit(400);
    b.barrier(0, (AHEAD + 10, AHEAD + 11)).compute("slow", (AHEAD + 11, AHEAD + 300));
    b.barrier(1, (AHEAD + 300, AHEAD + 305)).exit(AHEAD + 305);
    let answer = run_all([a, b]).whole();
    assert_eq!((kernels(&answer), answer.length_ns()), (vec!["slow", "after"], 400 * US));
    assert_eq!(caveats(&answer), ["clocks"]);
}
