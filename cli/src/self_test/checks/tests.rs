//! Each check meets the fault that it is there for.

use roctap_analysis::{Range, RangeKind};

use super::*;
use crate::self_test::account::Thread;

const MS: u64 = 1_000_000;

/// Call number N is at N ms, and its work runs from 10 N ms for 5 ms. The wait ends at 50 ms.
fn sound() -> (Account, Trace) {
    let (mut trace, mut calls) = (Trace::default(), Vec::new());
    for (number, name) in (1..).zip([FILL, FILL, COPY, WAIT]) {
        let start_ns = number * MS;
        let end_ns = if name == WAIT { 50 * MS } else { start_ns + 1 };
        calls.push(Made { name: name.into(), gpu: 0, before_ns: start_ns, after_ns: end_ns });
        let call = Recorded { name: name.into(), correlation_id: number, start_ns, end_ns };
        trace.calls.entry(7).or_default().push(call);
        let kind = match name {
            FILL => Kind::Kernel { name: "__amd_rocclr_fillBuffer".into(), agent_id: 2 },
            COPY => Kind::Copy { bytes: BYTES as u64 },
            _ => continue,
        };
        let (start_ns, end_ns) = (10 * start_ns, 10 * start_ns + 5 * MS);
        trace.work.insert(number, vec![Work { thread: 7, start_ns, end_ns, kind }]);
    }
    let name = ROUND.to_string_lossy().into();
    let range = Range { kind: RangeKind::Pushed, name, thread: 7, correlation_id: 9, start_ns: 0 };
    trace.ranges.push((range, Some(51 * MS)));
    let threads = vec![Thread { id: 7, calls, elapsed_ms: vec![16.0] }];
    (Account { threads, ..Account::default() }, trace)
}

fn failed_after(spoil: fn(&mut Account, &mut Trace)) -> String {
    let (mut account, mut trace) = sound();
    spoil(&mut account, &mut trace);
    let Ok(pairing) = Pairing::new(&account, &trace) else { return "calls".into() };
    let failed = OF_WORK.into_iter().filter(|(_, check)| check(&pairing).is_err());
    Vec::from_iter(failed.map(|(name, _)| name)).join(" ")
}

fn work(trace: &mut Trace, number: u64) -> &mut Work {
    &mut trace.work.get_mut(&number).unwrap()[0]
}

fn kernel(name: &str, agent_id: u64) -> Kind {
    Kind::Kernel { name: name.into(), agent_id }
}

#[test]
fn each_fault_fails_its_own_check() {
    assert_eq!(failed_after(|_, _| {}), "");
    assert_eq!(failed_after(|_, it| work(it, 3).kind = kernel("copyBuffer", 2)), "");
    assert_eq!(failed_after(|it, _| _ = it.threads[0].calls.pop()), "calls");
    assert_eq!(failed_after(|it, _| it.threads[0].calls[0].name = COPY.into()), "calls");
    assert_eq!(failed_after(|it, _| it.threads[0].calls[0].before_ns += MS), "calls");
    assert_eq!(failed_after(|_, it| it.ranges[0].1 = None), "ranges");
    assert_eq!(failed_after(|_, it| work(it, 1).kind = kernel("unknown kernel", 2)), "kernels");
    assert_eq!(failed_after(|_, it| work(it, 1).kind = kernel("fill", 3)), "kernels");
    assert_eq!(failed_after(|_, it| work(it, 3).kind = Kind::Copy { bytes: 1 }), "copies");
    assert_eq!(failed_after(|_, it| work(it, 2).thread = 8), "joins");
    assert_eq!(failed_after(|_, it| work(it, 1).end_ns = 21 * MS), "order");
    assert_eq!(failed_after(|_, it| work(it, 3).end_ns = 51 * MS), "windows");
    assert_eq!(failed_after(|_, it| work(it, 1).start_ns = 0), "windows events");
    assert_eq!(failed_after(|it, _| it.threads[0].elapsed_ms[0] = 14.0), "events");
    assert_eq!(failed_after(|it, _| it.threads[0].elapsed_ms[0] = 40.0), "events");
}
