//! The rows of an image's samples and background series.

use roctap_analysis::samples::{FrameId, Function, Samples, Weights};
use roctap_analysis::{Image, Unreadable};

use super::cell::{Cell, row};
use super::origin::Origin;
use super::part::Part;
use super::schema::Name;
use crate::state_name;

pub fn write(
    part: &mut Part,
    origin: &Origin,
    image: &Image,
    samples: &mut Samples,
) -> Result<(), Unreadable> {
    samples.visit(image, |sample, stacks| {
        let named = |frame: FrameId| {
            let Function { name, module } = &stacks[stacks[frame].function];
            (&**name, module.as_ref().map(|it| it.path.to_string_lossy()).unwrap_or_default())
        };
        let stack = Vec::from_iter(stacks.frames(sample.stack).into_iter().map(named));
        let leaf = stacks.leaf(sample.stack);
        let ((name, module), leaf) = (named(leaf), &stacks[leaf]);
        let Weights { samples, cpu_ns, wall_ns, ref measurements } = sample.weights;
        let (thread, time_ns) = (sample.thread, origin.unix_ns(sample.time_ns));
        part.add(
            Name::Samples,
            &[
                row![origin.id, thread.id, &*thread.name, time_ns, state_name(sample.state)],
                row![samples, cpu_ns, wall_ns, name, &*module],
                row![leaf.file.as_deref(), leaf.line],
                &[Cell::Stack(&stack), Cell::Amounts(measurements)],
            ],
        );
    })?;
    image.visit_series(|series, time_ns, value| {
        let (time_ns, value) = (origin.unix_ns(time_ns), Cell::Real(value));
        let row = row![origin.id, series.name(), series.gpu, time_ns, value, series.unit()];
        part.add(Name::Series, &[row]);
    })
}
