//! The time of a call in clock reads, on one thread and on two, and the slowest calls.

use anyhow::{Context, Result, bail};

use super::driver::{Driver, Outcome, Round, Timing, Tool};
use crate::bench::measures::median;
use crate::bench::{Table, tail};

const CALLS_PER_ROUND: u64 = 500_000;
const MOST_ON_TWO_THREADS: f64 = 1.15;

pub const TAIL_CALLS: u64 = 5_000_000;
pub const TAIL_RUNS: usize = 5;

pub fn time_calls(table: &mut Table, driver: &Driver, scale: u64) -> Result<()> {
    let (calls, rounds) = (CALLS_PER_ROUND * scale, if scale == 1 { 41 } else { 9 });
    println!("Rounds of {calls} calls");
    for (tool, most) in [
        (Tool::Callback, 1.0),
        (Tool::FourCallbacks, 2.0),
        (Tool::Buffer, 2.0),
        (Tool::Recorded, 2.2),
    ] {
        let outcome = on_two_cores(|| driver.run(tool, "time", &[calls, rounds]))?;
        let targets = Some([most, MOST_ON_TWO_THREADS]);
        show(table, tool.name(), &outcome.rounds, |round| round.call, targets);
        if tool == Tool::Recorded {
            let name = "Recorded, two functions in turn";
            show(table, name, &outcome.rounds, |round| round.mixed, targets);
            table.row(tool.name(), outcome.call_bytes(), "bytes a call, over both", Some(16.0));
            table.row("Clock read", median(&outcome.rounds, |it| it.clock.alone_ns), "ns", None);
        }
    }
    Ok(())
}

pub fn time_tails(table: &mut Table, driver: &Driver, scale: u64) -> Result<()> {
    println!("The slowest of {} calls", TAIL_CALLS * scale);
    // With no tool a call is quicker, and it takes more to meet as much of the machine's noise.
    for (tool, more) in
        [(Tool::None, 4), (Tool::Callback, 1), (Tool::Buffer, 1), (Tool::Recorded, 1)]
    {
        let run =
            |_| driver.run(tool, "tail", &[TAIL_CALLS * scale * more])?.tail.context("no tail");
        tail::show(table, tool.name(), &(0..TAIL_RUNS).map(run).collect::<Result<Vec<_>>>()?);
    }
    Ok(())
}

/// Whether two threads had two whole cores. A hypervisor may give them the halves of one.
fn had_two_cores(round: &&Round) -> bool {
    round.control.both_ns / round.control.alone_ns < 1.1
}

/// Runs again, a few times at most, until half a run's worth of rounds have had two cores.
pub fn on_two_cores(run: impl Fn() -> Result<Outcome>) -> Result<Outcome> {
    let mut all = run()?;
    let enough = all.rounds.len().div_ceil(2);
    for _ in 0..5 {
        if all.rounds.iter().filter(had_two_cores).count() >= enough {
            return Ok(all);
        }
        all.rounds.extend(run()?.rounds);
    }
    bail!("even plain arithmetic slows down on two threads; run again when two cores are free")
}

/// The targets are for the cost in clock reads, and for two threads against one.
pub fn show(
    table: &mut Table,
    name: &str,
    rounds: &[Round],
    of: fn(&Round) -> Timing,
    targets: Option<[f64; 2]>,
) {
    let cost = median(rounds, |round| of(round).alone_ns / round.clock.alone_ns);
    table.row(name, cost, "clock reads", targets.map(|it| it[0]));
    let scaling = |both: fn(Timing) -> f64| {
        median(rounds.iter().filter(had_two_cores), |round| both(of(round)) / of(round).alone_ns)
    };
    table.row(name, scaling(|it| it.both_ns), "times, on two threads", targets.map(|it| it[1]));
    // Two busy threads leave no core for a helper thread, whose turns are in the figure above.
    table.row(name, scaling(|it| it.both_cpu_ns), "times, in their own CPU time", None);
}
