//! The numbers of each record.

use super::{Communicator, Exchange, JobRecord, Library, Message, Pattern, Share, Step};
use crate::ending::Sighting;
use crate::format::{Long, kind, parse_body};
use crate::record::Malformed;

impl Message {
    fn to_numbers(self) -> [u64; 3] {
        // A wildcard then takes one byte.
        [self.peer.wrapping_add(1).into(), self.tag.wrapping_add(1).into(), self.bytes]
    }

    fn from_numbers([peer, tag, bytes]: [u64; 3]) -> Self {
        Self { peer: (peer as u32).wrapping_sub(1), tag: (tag as u32).wrapping_sub(1), bytes }
    }
}

impl Exchange {
    fn encode<'a>(&self) -> Long<'a> {
        let Self { correlation_id: id, begin_ns, .. } = *self;
        let ns = self.end_ns.saturating_sub(begin_ns);
        let with_message = |step, request, second, message: Option<Message>| {
            let [peer, tag, bytes] = message.map_or([0; 3], Message::to_numbers);
            Long::new(
                kind::EXCHANGE,
                [step, id, begin_ns, ns, request, second, peer, tag, bytes],
                &[],
            )
        };
        match self.step {
            Step::Send { communicator, request, message } => {
                with_message(1, request, communicator, Some(message))
            }
            Step::Receive { communicator, request, message } => {
                with_message(2, request, communicator, Some(message))
            }
            Step::Collective { communicator: on, request, number, share } => {
                let Share { pattern, root, sent_bytes: sent, received_bytes: taken } = share;
                let (pattern, root) = (pattern as u64, root.into());
                let numbers =
                    [3, id, begin_ns, ns, request, on, number, pattern, root, sent, taken];
                Long::new(kind::EXCHANGE, numbers, &[])
            }
            Step::Complete { request, message } => {
                with_message(4, request, message.is_some().into(), message)
            }
            Step::Carry { dispatch_id } => {
                Long::new(kind::EXCHANGE, [5, id, begin_ns, ns, dispatch_id], &[])
            }
        }
    }

    fn from_numbers(numbers: [u64; 11]) -> Option<Self> {
        let [step, correlation_id, begin_ns, ns, request, communicator, a, b, c, d, e] = numbers;
        let message = Message::from_numbers([a, b, c]);
        let step = match step {
            1 => Step::Send { communicator, request, message },
            2 => Step::Receive { communicator, request, message },
            3 => {
                use Pattern::*;
                let known = [All, FromRoot, ToRoot, Prefix].into_iter().find(|&it| it as u64 == b);
                let (pattern, root) = (known.unwrap_or(Loose), c as u32);
                let share = Share { pattern, root, sent_bytes: d, received_bytes: e };
                Step::Collective { communicator, request, number: a, share }
            }
            4 => Step::Complete { request, message: (communicator != 0).then_some(message) },
            5 => Step::Carry { dispatch_id: request },
            _ => return None,
        };
        Some(Self { step, correlation_id, begin_ns, end_ns: begin_ns.saturating_add(ns) })
    }
}

impl<'a> JobRecord<'a> {
    pub(crate) fn encode(&self) -> Long<'a> {
        match *self {
            Self::Communicator(it, members) => {
                let [rank, size, remote] = [it.rank, it.size, it.remote_size].map(u64::from);
                let numbers = [it.id, it.library as u64, it.key, rank, size, remote];
                Long::new(kind::COMMUNICATOR, numbers, members)
            }
            Self::Exchange(exchange) => exchange.encode(),
            Self::Clocks { time_ns, unix_ns } => Long::new(kind::CLOCKS, [time_ns, unix_ns], &[]),
            Self::Placement { time_ns, cpus, visible_gpus } => {
                Long::joining(kind::PLACEMENT, [time_ns, cpus.len() as u64], [cpus, visible_gpus])
            }
            Self::Child { pid, sighting: Sighting { ending, time_ns } } => {
                Long::new(kind::CHILD, [pid.into(), ending.to_word(), time_ns], &[])
            }
        }
    }

    /// `Ok(None)` is a step or a library from a later release.
    pub(crate) fn decode(kind: u8, body: &'a [u8]) -> Result<Option<Self>, Malformed> {
        let (numbers, text) = parse_body::<11>(body).ok_or(Malformed)?;
        let [first, second, key, rank, size, remote_size, ..] = numbers;
        Ok(match kind {
            kind::COMMUNICATOR => {
                let [rank, size, remote_size] = [rank, size, remote_size].map(|it| it as u32);
                let found =
                    [Library::Mpi, Library::Rccl].into_iter().find(|&it| it as u64 == second);
                let of =
                    |library| Communicator { id: first, library, key, rank, size, remote_size };
                found.map(|library| Self::Communicator(of(library), text))
            }
            kind::EXCHANGE => Exchange::from_numbers(numbers).map(Self::Exchange),
            kind::CLOCKS => Some(Self::Clocks { time_ns: first, unix_ns: second }),
            kind::CHILD => Sighting::from_words([second, key])
                .map(|sighting| Self::Child { pid: first as u32, sighting }),
            _ => {
                let (cpus, visible_gpus) =
                    text.split_at_checked(second as usize).ok_or(Malformed)?;
                Some(Self::Placement { time_ns: first, cpus, visible_gpus })
            }
        })
    }
}
