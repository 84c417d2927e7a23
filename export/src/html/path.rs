//! The critical path: its steps on a track of their own, and its way through the other tracks.

use roctap_analysis::critical::{Answer, Place, Work};
use roctap_analysis::job::Clocks;
use rustc_hash::FxHashMap;

use super::lanes::{Band, Item, Kind, Spot, TrackId};
use super::scene::{Scene, track_name};

pub fn draw(scene: &mut Scene, answer: &Answer, clocks: &Clocks) {
    let clock = answer.alignment(clocks);
    let own_track = scene.lanes.track(None, Spot::Path, || track_name(Spot::Path, ""));
    // By address, as hashing a long name for each step would be slow.
    let mut names = FxHashMap::<*const str, _>::default();
    let mut tracks = FxHashMap::<*const Place, _>::default();
    // Where the path has been without a break.
    let mut stay = None::<(TrackId, Item)>;
    for step in answer.path() {
        let name = *names.entry(step.name).or_insert_with(|| scene.names.id(step.name));
        let (begin_ns, end_ns) = (clock.apply(step.begin_ns), clock.apply(step.end_ns));
        let item = Item::event(kind_of(step.work), name, begin_ns, end_ns);
        scene.lanes.add(own_track, Band::Work, 0, item);

        let track =
            *tracks.entry(step.place).or_insert_with(|| track_of(scene, answer, step.place));
        let track = track.filter(|_| step.work != Work::Gap);
        if let Some((left, item)) = stay.take_if(|stay| Some(stay.0) != track) {
            scene.lanes.add(Some(left), Band::Path, 0, item);
        }
        let Some(track) = track else { continue };
        let since_ns = stay.map_or(begin_ns, |stay| stay.1.begin_ns);
        stay = Some((track, Item::event(Kind::Cpu, 0, since_ns, end_ns)));
        if !step.work.is_on_cpu() {
            scene.lanes.mark_critical(track, name, end_ns);
        }
    }
    stay.into_iter().for_each(|(track, item)| scene.lanes.add(Some(track), Band::Path, 0, item));
}

/// `None` if its process is not on the timeline.
fn track_of(scene: &mut Scene, answer: &Answer, place: &Place) -> Option<TrackId> {
    let (member, place) = match place {
        Place::Of(owner, place) => (owner.member, &**place),
        place => (0, place),
    };
    let process = scene.position_of(&answer.members[member].0)?;
    let (spot, name) = match *place {
        Place::Thread { id, ref name } => (Spot::Thread(id), &**name),
        Place::Queue { gpu, id } => (Spot::Queue { gpu, id }, ""),
        Place::Copies { gpu } => (Spot::Copies { gpu }, ""),
        Place::Of(..) => return None,
    };
    scene.lanes.track(Some(process), spot, || track_name(spot, name))
}

fn kind_of(work: Work) -> Kind {
    match work {
        Work::Kernel => Kind::Kernel,
        Work::Copy => Kind::Copy,
        Work::Cpu => Kind::Cpu,
        Work::Gap => Kind::Gap,
        Work::Mpi => Kind::Communication,
    }
}
