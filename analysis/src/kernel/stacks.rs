//! Counts an image's launches by kernel and stack, and names those stacks as samples are named.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use roctap_recording::Record;
use roctap_recording::launch_stacks::{API_TRACE_TAG, LaunchStack};
use roctap_recording::samples::{CodeFrame, Cut, Sample};

use super::Share;
use super::sites::{Launches, StackFrame};
use crate::first_pass::Timelines;
use crate::samples::{FrameId, Naming, PROFILER, Stacks, is_system};
use crate::symbols::Module;
use crate::{Image, Launch, Recording, Unreadable, Visitor};

/// By the kernel's name and the stack.
pub(super) type Found = BTreeMap<(String, Vec<Arc<StackFrame>>), Launches>;

#[derive(Default)]
struct Recorded {
    modules: HashMap<u32, Arc<Module>>,
    stacks: HashMap<u32, (Cut, Vec<CodeFrame>)>,
    /// By stack and kernel.
    launches: BTreeMap<(u32, u64), Launches>,
    /// The stacks of the dispatches that may never have finished.
    unfinished: HashMap<u64, u32>,
}

/// The summary has told of any file that cannot be read.
pub(super) fn read(recording: &Recording) -> Found {
    let mut found = Found::new();
    let images = recording.images_with(Timelines::Needed).flatten();
    for image in images.filter(|image| image.catalog.has_launch_stacks) {
        let Ok(recorded) = Recorded::of(&image) else { continue };
        let (mut stacks, mut named) = (Stacks::default(), HashMap::new());
        let mut naming = Naming::new(recording, &image, &recorded.modules, false, &mut stacks);
        for (&(id, kernel_id), &launches) in &recorded.launches {
            let kernel = image.catalog.kernel(kernel_id);
            if let Some((cut, frames)) = recorded.stacks.get(&id).filter(|_| !kernel.is_copy()) {
                let stack = naming.stack(frames, &Sample { cut: *cut, ..Sample::default() });
                let frames = naming.stacks.frames(stack).into_iter().filter_map(|id| {
                    named.entry(id).or_insert_with(|| shown(id, naming.stacks)).clone()
                });
                let key = (kernel.name().into(), frames.collect());
                found.entry(key).or_default().add(launches);
            }
        }
    }
    found
}

/// Every stack ends in the profiler, which is no news.
fn shown(id: FrameId, stacks: &Stacks) -> Option<Arc<StackFrame>> {
    let frame = &stacks[id];
    Some(Arc::new(StackFrame {
        function: Some(stacks.name(id).clone()).filter(|name| &**name != PROFILER)?,
        file: frame.file.clone(),
        line: frame.line,
        module: frame.module.as_ref().map(|module| module.path.clone()),
        is_inlined: frame.is_inlined,
        // Generated code has an address and no file.
        is_system: frame.module.as_deref().map_or(frame.offset == 0, is_system),
    }))
}

impl Recorded {
    fn of(image: &Image) -> Result<Self, Unreadable> {
        let mut recorded = Self::default();
        image.visit_records(API_TRACE_TAG, |record| recorded.add(record, image))?;
        if !recorded.unfinished.is_empty() {
            image.visit_work(&mut recorded)?;
        }
        Ok(recorded)
    }

    fn add(&mut self, record: Record, image: &Image) {
        match record {
            Record::Module(module) => _ = self.modules.insert(module.id, Arc::new(module.into())),
            Record::LaunchStack(LaunchStack::Defined { id, cut, frames }) => {
                self.stacks.insert(id, (cut, frames.decode()));
            }
            Record::LaunchStack(LaunchStack::Queued { id, dispatch_id }) => {
                self.unfinished.extend(
                    (!image.catalog.finished.has(dispatch_id)).then_some((dispatch_id, id)),
                );
            }
            Record::LaunchStack(LaunchStack::Finished { id, kernel_id, duration_ns }) => {
                let launches = self.launches.entry((id, kernel_id)).or_default();
                launches.finished.add(Share { calls: 1, total_ns: duration_ns });
            }
            _ => {}
        }
    }
}

impl Visitor for Recorded {
    fn open_kernel(&mut self, launch: &Launch) {
        if let Some(id) = self.unfinished.remove(&launch.dispatch_id) {
            self.launches.entry((id, launch.kernel_id)).or_default().open += 1;
        }
    }
}
