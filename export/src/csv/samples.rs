//! The flat table of one image's samples, and its background series.

use std::path::Path;

use roctap_analysis::Image;
use roctap_analysis::job::Alignment;
use roctap_analysis::samples::{Group, Samples, Tree, Weight};

use super::sheet::Sheet;
use crate::Error;

pub const FUNCTIONS: &str = "sample_stats.csv";
pub const SERIES: &str = "series.csv";

const SERIES_COLUMNS: &[&str] = &["Name", "Gpu", "Process_Id", "Timestamp", "Value", "Unit"];

/// Rows are in the order of their self `weight`.
pub fn write_functions(
    image: &Image,
    samples: &mut Samples,
    weight: &Weight,
    by_line: bool,
    path: &Path,
) -> Result<(), Error> {
    let mut group = Group::default();
    samples.visit(image, |sample, _| group.add(sample))?;
    let usual = [(Weight::Samples, "Samples"), (Weight::Cpu, "CpuNs"), (Weight::Wall, "WallNs")];
    let mut weights = Vec::from(usual.map(|(weight, noun)| (weight, noun.to_owned())));
    let taken = image.sampler.iter().flat_map(|overview| overview.taken());
    weights.extend(taken.map(|name| (Weight::Measurement(name.clone()), format!("_{name}"))));
    let pairs = weights.iter().map(|(_, noun)| [format!("Self{noun}"), format!("Total{noun}")]);
    let pairs: Vec<_> = pairs.flatten().collect();
    let columns =
        ["Name", "Module", "File", "Line"].into_iter().chain(pairs.iter().map(|it| &**it));

    let (mut sheet, stacks) = (Sheet::create(path, &Vec::from_iter(columns))?, samples.stacks());
    for row in Tree::new(&group, stacks, by_line, weight).flat() {
        let function = &stacks[row.site.function];
        let module = function.module.as_ref().map(|module| module.path.to_string_lossy());
        sheet.text(&function.name).text(&module.unwrap_or_default());
        sheet.text(row.site.file.as_deref().unwrap_or_default()).optional(row.site.line);
        for (weight, _) in &weights {
            sheet.optional(row.own.get(weight)).optional(row.total.get(weight));
        }
        sheet.end_row();
    }
    Ok(sheet.finish()?)
}

pub fn write_series(image: &Image, clock: &Alignment, path: &Path) -> Result<(), Error> {
    let mut sheet = Sheet::create(path, SERIES_COLUMNS)?;
    image.visit_series(|series, time_ns, value| {
        sheet
            .text(series.name())
            .optional(series.gpu)
            .integers([image.process.pid.into(), clock.apply(time_ns)]);
        sheet.real(value, if value.fract() == 0.0 { 0 } else { 3 }).text(series.unit()).end_row();
    })?;
    Ok(sheet.finish()?)
}
