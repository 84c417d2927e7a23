//! How quickly `report` and the Perfetto export read a recording, beside uftrace. Every answer is checked.
//!
//! An event is a call, a kernel or a copy. Its begin and its end are two edges, which is what uftrace
//! calls events. A rate is over the CPU time of the whole process.

pub mod formats;
pub mod html;
mod input;
mod peer;
mod trace;
mod training;

use std::fs;

use anyhow::Result;
use input::{Input, Kind};
use peer::Uftrace;

use super::cost::Cost;
use super::measures::instructions;
use super::ranks::streams::Profile;
use super::{SCALES, Table};

const USUAL_EVENTS: u64 = 10_000_000;
/// As many as the trace processor loads in a few seconds.
const LOADED_EVENTS: u64 = 200_000;

const LEAST_REPORTED_MILLIONS: f64 = 20.0;
const LEAST_TIMES_UFTRACE: f64 = 5.0;
const LEAST_EXPORTED_MILLIONS: f64 = 5.0;
/// Buffers that are a little fuller, and a few words for each megabyte of the recording.
const FLAT_MB: f64 = 2.0;
/// The sample of collectives that aligns a job's clocks is full at about the larger size.
const SAMPLE_MB: f64 = 48.0;

pub fn run(table: &mut Table, is_small: bool) -> Result<()> {
    let usual = if is_small { LOADED_EVENTS } else { USUAL_EVENTS };
    let mut bench = Bench { table, has_targets: !is_small };
    for kind in [Kind::Training, Kind::Job(Profile::Default), Kind::Functions] {
        let small = Input::new(kind, LOADED_EVENTS)?;
        small.cost(&mut small.export()?, 1)?;
        trace::load(&small.trace(), &small.totals)?;
        let [less, more] = SCALES.map(|scale| bench.read(kind, usual * scale, scale == 1));
        let (name, growth) = (format!("Perfetto, {}", kind.name()), more? - less?);
        let most = FLAT_MB + if matches!(kind, Kind::Job(_)) { SAMPLE_MB } else { 0.0 };
        bench.table.row(&name, growth, "MB more at ten times", bench.target(most));
    }
    // Its export would find the critical path, which has a benchmark of its own.
    let linked = Kind::Job(Profile::CriticalPath);
    bench.report(&title(linked, usual), &Input::new(linked, usual)?, 5).map(drop)
}

pub fn count_instructions(table: &mut Table) -> Result<()> {
    // The difference leaves out start-up, and the making of each kernel's histogram.
    let [few, many] = [150_000, 250_000].map(|events| Input::new(Kind::Training, events));
    let (few, many) = (few?, many?);
    let events = (many.totals.events() - few.totals.events()) as f64;
    let report = instructions(&many.report()?)? - instructions(&few.report()?)?;
    many.check_report()?;
    table.row("Report", report / events, "instructions an event", Some(600.0));
    let export = instructions(&many.export()?)? - instructions(&few.export()?)?;
    trace::count(&many.trace(), &many.totals)?;
    table.row("Perfetto export", export / events, "instructions an event", Some(1850.0));
    Ok(())
}

struct Bench<'a> {
    table: &'a mut Table,
    /// Start-up is most of the time for a small input.
    has_targets: bool,
}

impl Bench<'_> {
    /// Gives the export's peak memory.
    fn read(&mut self, kind: Kind, events: u64, is_usual: bool) -> Result<f64> {
        let (title, input) = (title(kind, events), Input::new(kind, events)?);
        let (reports, exports) = if is_usual { (5, 3) } else { (1, 1) };
        let report_rate = self.report(&title, &input, reports)?;

        let (name, cost) =
            (format!("Perfetto, {title}"), input.cost(&mut input.export()?, exports)?);
        trace::count(&input.trace(), &input.totals)?;
        let export_rate =
            self.rates(&name, input.totals.events(), cost, Some(LEAST_EXPORTED_MILLIONS));
        self.bytes(&name, fs::metadata(input.trace())?.len(), input.totals.events());
        drop(input);

        if kind == Kind::Functions {
            let peer = Uftrace::record(events)?;
            let rate =
                self.rates(&format!("uftrace report, {title}"), peer.calls, peer.report(1)?, None);
            let least = self.target(LEAST_TIMES_UFTRACE);
            self.table.rate(
                &format!("Report, {title}"),
                report_rate / rate,
                "times uftrace's",
                least,
            );
            // At ten times the size it would write for minutes.
            if is_usual {
                let (peers, (cost, bytes)) = (format!("uftrace dump, {title}"), peer.dump()?);
                let rate = self.rates(&peers, peer.calls, cost, None);
                self.bytes(&peers, bytes, peer.calls);
                self.table.rate(&name, export_rate / rate, "times uftrace's", None);
            }
        }
        Ok(cost.peak_gb * 1e3)
    }

    fn report(&mut self, title: &str, input: &Input, runs: usize) -> Result<f64> {
        input.check_report()?;
        let (name, cost) = (format!("Report, {title}"), input.cost(&mut input.report()?, runs)?);
        Ok(self.rates(&name, input.totals.events(), cost, Some(LEAST_REPORTED_MILLIONS)))
    }

    /// Gives the millions of events a second.
    fn rates(&mut self, name: &str, events: u64, cost: Cost, least: Option<f64>) -> f64 {
        let cpu_seconds = cost.user_seconds + cost.system_seconds;
        let rate = events as f64 / 1e6 / cpu_seconds;
        let least = least.and_then(|least| self.target(least));
        self.table.rate(name, rate, "million events a CPU second", least);
        self.table.rate(name, 2.0 * rate, "million edges a CPU second", None);
        self.table.row(name, cost.system_seconds / cpu_seconds, "of that time in the kernel", None);
        self.table.row(name, cost.seconds, "s", None);
        self.table.row(name, cost.peak_gb * 1e3, "MB at its peak", None);
        rate
    }

    fn bytes(&mut self, name: &str, bytes: u64, events: u64) {
        self.table.row(name, bytes as f64 / events as f64, "bytes an event", None);
    }

    fn target(&self, value: f64) -> Option<f64> {
        self.has_targets.then_some(value)
    }
}

fn title(kind: Kind, events: u64) -> String {
    format!("{}, {} million", kind.name(), events as f64 / 1e6)
}
