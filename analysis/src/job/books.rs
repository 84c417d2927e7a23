//! What is counted of one image, whichever library it communicates through.

use roctap_recording::job::{Communicator, Library, Message, Step};

use super::attendance::{Attendance, Sampler};
use super::cover::Cover;
use super::ranks::Times;
use super::traffic::{Peer, Traffic};
use crate::Membership;

// The kinds of spans.
pub(super) const COMPUTING: usize = 0;
pub(super) const COMMUNICATING: usize = 1;
pub(super) const IN_FLIGHT: usize = 2;
/// `MPI_Init` and `MPI_Finalize`, which are neither.
pub(super) const SETTING_UP: usize = 3;

pub(super) struct Books<'a> {
    pub membership: &'a Membership,
    pub traffic: Traffic,
    pub cover: Cover<4>,
    /// An attendance of RCCL's brings the dispatch ids of its kernels.
    pub sampler: Sampler<Vec<u64>>,
}

impl<'a> Books<'a> {
    pub fn communicator(&self, id: u64) -> Option<&'a Communicator> {
        self.membership.communicators.get(&id).map(|it| &it.0)
    }

    pub fn peer(&self, communicator: u64, message: &Message) -> Option<Peer> {
        let (on, peer) =
            (self.communicator(communicator)?, self.membership.peer(communicator, message.peer)?);
        Some(if on.library == Library::Rccl { Peer::Rccl(on.key, peer) } else { Peer::Mpi(peer) })
    }

    pub fn attendance(&self, step: &Step) -> Option<Attendance> {
        let Step::Collective { communicator, number, share, .. } = step else { return None };
        Attendance::new(self.communicator(*communicator)?, *number, share)
    }

    /// What depends on the rank's other images is left at zero.
    pub fn times(&mut self) -> Times {
        let (is_estimated, any_of) = (self.cover.is_estimated(), self.cover.lengths());
        let gpu_ns = any_of(&[COMPUTING]);
        let busy_ns = any_of(&[COMPUTING, COMMUNICATING]);
        let in_flight_ns = any_of(&[COMMUNICATING, IN_FLIGHT]);
        let exposed_ns = busy_ns - gpu_ns;
        let under_host_ns = any_of(&[COMPUTING, COMMUNICATING, IN_FLIGHT]) - busy_ns;
        Times {
            gpu_ns,
            communication_ns: any_of(&[COMMUNICATING]),
            setup_ns: any_of(&[COMPUTING, COMMUNICATING, SETTING_UP]) - busy_ns,
            in_flight_ns,
            exposed_ns,
            under_kernels_ns: in_flight_ns.saturating_sub(exposed_ns.saturating_add(under_host_ns)),
            under_host_ns,
            is_estimated,
            ..Times::default()
        }
    }
}
