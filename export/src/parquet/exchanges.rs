//! The rows of MPI's and RCCL's steps, each with what is known of its communicator.

use roctap_analysis::Membership;
use roctap_analysis::job::{ANY, Exchange, Library, Message, Pattern, Step};

use super::cell::{id, row};
use super::origin::Origin;
use super::part::Part;
use super::schema::Name;

/// The columns that only some steps have.
#[derive(Default)]
struct Details {
    request: u64,
    communicator: Option<u64>,
    peer: Option<u32>,
    tag: Option<u32>,
    sent_bytes: Option<u64>,
    received_bytes: Option<u64>,
    number: Option<u64>,
    pattern: Option<&'static str>,
    dispatch_id: Option<u64>,
}

pub fn write(part: &mut Part, origin: &Origin, known: &Membership, thread: u32, it: &Exchange) {
    let (step, details) = details(it.step, known);
    let Details { peer, tag, sent_bytes, received_bytes, number, pattern, .. } = details;
    let own = details.communicator.and_then(|id| known.communicators.get(&id)).map(|it| it.0);
    let of_mpi = own.filter(|own| own.library == Library::Mpi);
    let peer_rank = of_mpi.zip(peer).and_then(|(own, peer)| known.peer(own.id, peer));
    let library = own.map(|_| if of_mpi.is_some() { "mpi" } else { "rccl" });
    let (start_ns, duration_ns) =
        (origin.unix_ns(it.begin_ns), it.end_ns.saturating_sub(it.begin_ns));
    let request = (details.request != 0).then_some(id(details.request));
    part.add(
        Name::Exchanges,
        &[
            row![origin.id, thread, step, start_ns, duration_ns, id(it.correlation_id), request],
            row![library, own.map(|it| id(it.key)), own.map(|it| it.rank), own.map(|it| it.size)],
            row![peer, peer_rank, tag, sent_bytes, received_bytes, number, pattern],
            row![details.dispatch_id.map(id)],
        ],
    );
}

fn details(step: Step, known: &Membership) -> (&'static str, Details) {
    let of = |message: Option<Message>, communicator, request| {
        let [peer, tag] = [message.map(|it| it.peer), message.map(|it| it.tag)]
            .map(|number| number.filter(|&number| number != ANY));
        Details { request, communicator, peer, tag, ..Details::default() }
    };
    match step {
        Step::Send { communicator, request, message } => {
            let sent_bytes = Some(message.bytes);
            ("send", Details { sent_bytes, ..of(Some(message), Some(communicator), request) })
        }
        Step::Receive { communicator, request, message } => {
            // A posted MPI receive has only the size of its buffer. Its completion has what came.
            let is_known = request == 0 || known.is_rccls(communicator);
            let received_bytes = is_known.then_some(message.bytes);
            (
                "receive",
                Details { received_bytes, ..of(Some(message), Some(communicator), request) },
            )
        }
        Step::Complete { request, message } => {
            let received_bytes = message.map(|message| message.bytes);
            ("complete", Details { received_bytes, ..of(message, None, request) })
        }
        Step::Collective { communicator, request, number, share } => {
            let has_root = matches!(share.pattern, Pattern::FromRoot | Pattern::ToRoot);
            let details = Details {
                peer: Some(share.root).filter(|&root| has_root && root != ANY),
                sent_bytes: Some(share.sent_bytes),
                received_bytes: Some(share.received_bytes),
                number: Some(number),
                pattern: Some(pattern_name(share.pattern)),
                ..of(None, Some(communicator), request)
            };
            ("collective", details)
        }
        Step::Carry { dispatch_id } => {
            ("carry", Details { dispatch_id: Some(dispatch_id), ..Details::default() })
        }
    }
}

fn pattern_name(pattern: Pattern) -> &'static str {
    match pattern {
        Pattern::Loose => "loose",
        Pattern::All => "all",
        Pattern::FromRoot => "from_root",
        Pattern::ToRoot => "to_root",
        Pattern::Prefix => "prefix",
    }
}
