//! What is known of each rank, which may have run as several images.

use std::collections::BTreeSet;

use super::cover::length;
use super::straggler::Waits;
use super::tally::{Part, sets_up};
use super::traffic::Transfers;
use crate::statistics::grow;
use crate::summary::ProcessSummary;
use crate::{Placement, Summary};

/// The images with events that carry one rank.
#[derive(Clone, Debug, Default)]
pub struct Rank {
    /// Its number.
    pub rank: u32,
    /// Where its main image ran: the one that made most transfers, or else most kernels and calls.
    pub host: String,
    /// That image's process.
    pub pid: u32,
    /// That image's CPU binding and visible GPUs.
    pub placement: Option<Placement>,
    /// How many images it has.
    pub images: u32,
    /// Whether all of them ended in good order.
    pub complete: bool,
    /// Whether one of them was last seen inside an MPI call.
    pub ends_in_mpi: bool,
    /// The GPUs that its kernels and copies used, among those that it saw.
    pub gpus: BTreeSet<u32>,
    /// Where its time went.
    pub times: Times,
    /// All its transfers together.
    pub transfers: Transfers,
    /// How long it waited for others, and they for it.
    pub waits: Waits,
    /// What makes an image the main one.
    importance: (u64, u64, u64),
    /// When each image was active, in Unix time.
    spans: Vec<(u64, u64)>,
}

/// Where a rank's time went. What overlaps within an image counts once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    /// From its first event to its last.
    pub elapsed_ns: u64,
    /// That less `setup_ns` and `exposed_ns`.
    pub compute_ns: u64,
    /// While a kernel ran, other than RCCL's and those that copy.
    pub gpu_ns: u64,
    /// In `MPI_Init` and `MPI_Finalize`.
    pub setup_ns: u64,
    /// In other MPI calls, or while a kernel of RCCL's ran.
    pub communication_ns: u64,
    /// That, or while a request of MPI's was under way. It is the sum of the next three.
    pub in_flight_ns: u64,
    /// Communication with no other kernel running.
    pub exposed_ns: u64,
    /// In flight while another kernel ran.
    pub under_kernels_ns: u64,
    /// In flight while none did, and the program was not in MPI.
    pub under_host_ns: u64,
    /// Whether they come from a sample of the time.
    pub is_estimated: bool,
}

impl Times {
    pub(super) fn merge(&mut self, other: &Self) {
        grow(&mut self.elapsed_ns, other.elapsed_ns);
        grow(&mut self.compute_ns, other.compute_ns);
        grow(&mut self.gpu_ns, other.gpu_ns);
        grow(&mut self.setup_ns, other.setup_ns);
        grow(&mut self.communication_ns, other.communication_ns);
        grow(&mut self.in_flight_ns, other.in_flight_ns);
        grow(&mut self.exposed_ns, other.exposed_ns);
        grow(&mut self.under_kernels_ns, other.under_kernels_ns);
        grow(&mut self.under_host_ns, other.under_host_ns);
        self.is_estimated |= other.is_estimated;
    }

    /// The function tracer's timelines are not read, or do not exist. What they would have shown
    /// is taken from the totals of the same `image`.
    pub(super) fn complete_from(&mut self, image: &Summary, entry: &ProcessSummary) {
        let (mut setup_ns, mut mpi_ns) = (0, 0);
        for ((_, name), row) in image.api.rows().into_iter().filter(|it| it.0.0 == "MPI_API") {
            grow(if sets_up(name) { &mut setup_ns } else { &mut mpi_ns }, row.total_ns);
        }
        if self.setup_ns == 0 {
            self.setup_ns = setup_ns;
        }
        let gpu_ns = image.kernels.total().total_ns;
        if entry.is_summary_only && self.gpu_ns == 0 && self.communication_ns == 0 {
            (self.gpu_ns, self.communication_ns, self.exposed_ns) = (gpu_ns, mpi_ns, mpi_ns);
            self.is_estimated = gpu_ns > 0 || mpi_ns > 0;
        }
    }

    /// The share of the time in flight that overlapped compute, if there was any.
    pub fn overlap_percent(&self) -> Option<f64> {
        let hidden_ns = self.under_kernels_ns as f64 + self.under_host_ns as f64;
        (self.in_flight_ns > 0).then(|| 100.0 * hidden_ns / self.in_flight_ns as f64)
    }
}

impl Rank {
    pub(super) fn new(rank: u32) -> Self {
        Self { rank, complete: true, ..Self::default() }
    }

    /// Whether it has a recorded collective or message in common with another.
    pub fn has_met_others(&self) -> bool {
        self.waits.collectives > 0 || self.waits.caused_in_messages_ns > 0
    }

    pub(super) fn add(&mut self, part: &Part, entry: &ProcessSummary) {
        let (process, mut transfers) = (&entry.process, Transfers::default());
        part.traffic.rows.iter().for_each(|(_, row)| transfers.merge(row));
        let importance =
            (transfers.count, entry.kernels, entry.calls.saturating_add(entry.function_calls));
        if self.images == 0 || importance > self.importance {
            (self.host, self.pid) = (process.host.clone(), process.pid);
            (self.placement, self.importance) = (part.placement.clone(), importance);
        }
        self.images += 1;
        self.complete &= entry.complete;
        grow(&mut self.waits.polled_ns, part.polled_ns);
        self.gpus.extend(&part.gpus);
        self.times.merge(&part.times);
        self.transfers.merge(&transfers);
        let as_is = process.start_unix_ns == 0;
        self.spans.push(if as_is {
            part.active_ns
        } else {
            (process.unix_ns(part.active_ns.0), process.unix_ns(part.active_ns.1))
        });
    }

    pub(super) fn finish(&mut self) {
        let times = &mut self.times;
        times.elapsed_ns = length(std::mem::take(&mut self.spans));
        times.compute_ns =
            times.elapsed_ns.saturating_sub(times.setup_ns).saturating_sub(times.exposed_ns);
    }
}
