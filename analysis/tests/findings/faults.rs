//! Each rule on a program that has its fault, and on those that come close.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use roctap_analysis::CopyDirection::{self, DeviceToHost, HostToDevice, Unknown};
use roctap_analysis::findings::{self, Evidence, Fault, GpuUse};
use roctap_analysis::memory::MemoryAct;

use crate::synthetic::{CPU, GPU, Thread};
use crate::{Script, note, summary_of};

const US: u64 = 1000;
const MIB: u64 = 1 << 20;

/// A thread with a clock, and one queue.
struct Program<'a> {
    thread: &'a mut Thread,
    now_ns: u64,
    idle_from_ns: u64,
    id: u64,
}

impl Program<'_> {
    fn call(&mut self, function: &str, ns: u64) {
        self.id += 1;
        self.thread.call(function, self.id, self.now_ns, self.now_ns + ns);
        self.now_ns += ns;
    }

    /// The call takes 10 µs.
    fn launch(&mut self, kernel_ns: u64) {
        self.call("hipLaunchKernel", 10 * US);
        let launch = self.thread.launch(self.id, 1, self.id, self.now_ns);
        let start_ns = self.now_ns.max(self.idle_from_ns);
        self.idle_from_ns = start_ns + kernel_ns;
        self.thread.finish(launch, start_ns, self.idle_from_ns);
    }

    fn wait(&mut self, function: &str) {
        self.call(function, self.idle_from_ns.saturating_sub(self.now_ns) + US);
    }

    fn note(&mut self, act: MemoryAct, address: u64, bytes: u64) {
        self.now_ns += 1;
        note(self.thread, act, self.now_ns, address, bytes);
    }

    /// A mebibyte, in 100 µs once the queue is empty.
    fn copy(&mut self, address: u64, source: u64, direction: CopyDirection) {
        let duration_ns = self.idle_from_ns.saturating_sub(self.now_ns) + 100 * US;
        self.call("hipMemcpy", duration_ns);
        self.note(MemoryAct::Transfer { source, direction, duration_ns }, address, MIB);
    }
}

fn faults(script: impl FnOnce(&mut Program) + Send) -> Vec<Fault> {
    let run =
        |thread: &mut Thread| script(&mut Program { thread, now_ns: 0, idle_from_ns: 0, id: 0 });
    findings::of(&summary_of([Box::new(run) as Script])).into_iter().map(|it| it.fault).collect()
}

fn repeated(times: u32, step: impl Fn(&mut Program) + Sync) -> Vec<Fault> {
    faults(|program| (0..times).for_each(|_| step(program)))
}

#[test]
fn a_gpu_that_waits_for_launches_is_launch_bound() {
    let span_ns = (10 * US, 10_000 * US + 2 * US);
    let evidence = Evidence::LaunchBound {
        gpu: 0,
        stretches: 1,
        kernels: 1000,
        busy_ns: 2000 * US,
        longest_ns: span_ns,
        commonest: Some("tiny".into()),
    };
    assert_eq!(repeated(1000, |p| p.launch(2 * US)), [Fault { cost_ns: 7992 * US, evidence }]);
}

#[test]
fn busy_sparse_few_or_cheap_launches_are_not_launch_bound() {
    assert_eq!(repeated(1000, |p| p.launch(9 * US)), []);
    assert_eq!(repeated(99, |p| p.launch(2 * US)), []);
    let sparse = |p: &mut Program| {
        p.launch(2 * US);
        p.now_ns += 1000 * US;
    };
    assert_eq!(repeated(1000, sparse), []);
    let then_long = |p: &mut Program| {
        (0..1000).for_each(|_| p.launch(2 * US));
        p.launch(1_000_000 * US);
    };
    assert_eq!(faults(then_long), []);
}

#[test]
fn a_wait_with_only_a_launch_after_it_is_needless() {
    let found = repeated(20, |p| {
        p.launch(200 * US);
        p.wait("hipDeviceSynchronize");
        p.call("hipGetLastError", US);
        p.wait("hipDeviceSynchronize");
    });
    let function = "hipDeviceSynchronize".into();
    let evidence = Evidence::NeedlessSync { function, before_launch: 19, repeated: 20, all: 40 };
    assert_eq!(found, [Fault { cost_ns: 19 * 12 * US + 20 * US, evidence }]);
}

#[test]
fn a_wait_for_a_result_a_message_or_a_time_is_needed() {
    for after in ["hipMemcpyDtoH", "MPI_API:MPI_Send", "hipEventElapsedTime"] {
        let step = |p: &mut Program| {
            p.launch(200 * US);
            p.wait("hipStreamSynchronize");
            p.call(after, US);
        };
        assert_eq!(repeated(100, step), [], "{after}");
    }
    let read_back = |p: &mut Program| {
        p.launch(200 * US);
        p.call("hipMemcpyAsync", US);
        p.wait("hipStreamSynchronize");
    };
    assert_eq!(repeated(100, read_back), []);
}

#[test]
fn cheap_waits_count_only_as_a_habit() {
    let count = |launches_in_step| {
        let found = repeated(100, |p| {
            (0..launches_in_step).for_each(|_| p.launch(10_000 * US));
            p.wait("hipStreamSynchronize");
        });
        found.len()
    };
    assert_eq!([count(1), count(3)], [1, 0]);
}

const DEVICE: u64 = 1 << 40;
const PINNED: u64 = 2 << 40;
const PLAIN: u64 = 3 << 40;

fn allocate_both(p: &mut Program) {
    p.note(MemoryAct::Allocate { agent_id: GPU }, DEVICE, 4 * MIB);
    p.note(MemoryAct::Allocate { agent_id: CPU }, PINNED, 4 * MIB);
}

#[test]
fn a_copy_is_pageable_unless_its_memory_is_pinned_at_the_time() {
    let found = faults(|p| {
        allocate_both(p);
        p.copy(DEVICE, PINNED + MIB, HostToDevice);
        p.copy(PINNED, DEVICE, Unknown);
        p.copy(PLAIN, PLAIN + MIB, Unknown);
        p.copy(DEVICE, PLAIN, HostToDevice);
        p.note(MemoryAct::Register, PLAIN, MIB);
        p.copy(PLAIN, DEVICE, DeviceToHost);
        p.note(MemoryAct::Free, PLAIN, 0);
        p.copy(PLAIN, DEVICE, DeviceToHost);
        p.copy(DEVICE, PINNED + 4 * MIB, Unknown);
    });
    let evidence = Evidence::PageableCopies { copies: 3, all: 7, bytes: 3 * MIB };
    assert_eq!(found, [Fault { cost_ns: 300 * US, evidence }]);
}

#[test]
fn a_copy_is_not_blamed_for_its_wait_or_on_partial_knowledge() {
    let after = |before: fn(&mut Program), direction| {
        let found = faults(|p| {
            allocate_both(p);
            before(p);
            p.copy(PLAIN, DEVICE, direction);
        });
        found.len()
    };
    assert_eq!(after(|p| p.launch(1000 * US), Unknown), 1);
    assert_eq!(after(|p| p.launch(1_000_000 * US), DeviceToHost), 0);
    assert_eq!(after(|p| p.note(MemoryAct::Gap, 0, 0), DeviceToHost), 0);
    assert_eq!(after(|p| p.call("hipMemMap", US), Unknown), 0);
}

#[test]
fn allocations_that_follow_frees_are_in_a_loop() {
    let step = |allocate: &'static str, free: &'static str| {
        move |p: &mut Program| {
            p.call(allocate, 50 * US);
            p.launch(200 * US);
            p.wait(free);
        }
    };
    let evidence = Evidence::AllocationInLoop { function: "hipMalloc".into(), reallocations: 29 };
    assert_eq!(
        repeated(30, step("hipMalloc", "hipFree")),
        [Fault { cost_ns: 28 * 251 * US, evidence }]
    );
    assert_eq!(repeated(20, step("hipMalloc", "hipFree")), []);
    assert_eq!(repeated(30, step("hipMallocAsync", "hipFreeAsync")), []);
    let once = |p: &mut Program| {
        (0..100).for_each(|_| p.call("hipMalloc", 50 * US));
        p.launch(200 * US);
        (0..100).for_each(|_| p.wait("hipFree"));
    };
    assert_eq!(faults(once), []);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn work_that_overlaps_is_busy_once(spans in prop::collection::vec((0..300u64, 1..40u64), 1..30), scale in 0..40u32) {
        let run = |t: &mut Thread| {
            for (id, &(begin, length)) in (1..).zip(&spans) {
                let (begin_ns, end_ns) = (begin << scale, (begin + length) << scale);
                if id % 3 == 0 {
                    t.copy(id, begin_ns, end_ns);
                } else {
                    let launch = t.launch(id, 1, id, 0);
                    t.finish(launch, begin_ns, end_ns);
                }
            }
        };
        let busy = Vec::from_iter((0..340).filter(|at| spans.iter().any(|it| (it.0..it.0 + it.1).contains(at))));
        let (busy_ns, span_ns) = ((busy.len() as u64) << scale, (busy[busy.len() - 1] + 1 - busy[0]) << scale);
        let summary = summary_of([Box::new(run) as Script]);
        prop_assert_eq!(&summary.processes[0].diagnosis.gpus, &[GpuUse { gpu: 0, busy_ns, span_ns, is_estimated: false }]);
    }
}
