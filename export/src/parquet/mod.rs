//! A tree of Parquet files, `TABLE/rank=N/PART.parquet`. `docs/reference/parquet.md` has the schema.
//!
//! A *part* is what one rank recorded on one host. Its files depend on nothing else in the
//! recording, so each node can convert its own into a shared directory. A thread converts one part
//! at a time, and holds one row group of each table.

mod cell;
mod column;
mod events;
mod exchanges;
mod origin;
mod part;
mod remainder;
mod samples;
mod schema;
mod table;
mod totals;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, io};

use origin::Origin;
use part::Part;
use roctap_analysis::Recording;
use roctap_analysis::samples::{Samples, Selection};
use schema::Name;

use crate::{Error, output};

/// Writes into `directory`, creating it if need be and replacing the parts of the same ranks and
/// hosts. After a failure, each part is as it was or whole.
///
/// Returns the other partitions that are there, such as `rank=7`, which it leaves alone.
pub fn write(recording: &Recording, directory: &Path) -> Result<Vec<String>, Error> {
    output::create_directory(directory)?;
    part::write_empty_tables(directory)?;
    let (has_failed, is_imported) = (AtomicBool::new(false), recording.is_imported());
    let convert = |images: &Recording| match has_failed.load(Relaxed) {
        true => Ok(()),
        false => write_part(images, is_imported, directory),
    };
    let mut outcome = Ok(());
    recording.map_ranks(convert, |result| {
        if result.is_err() && !has_failed.swap(true, Relaxed) {
            outcome = result;
        }
    });
    outcome?;
    Ok(other_partitions(recording, directory)?)
}

fn write_part(images: &Recording, is_imported: bool, directory: &Path) -> Result<(), Error> {
    let Some(first) = images.processes().next() else { return Ok(()) };
    let mut part = Part::new(directory, first);
    let mut samples = Samples::new(images, Selection::default()).map_err(io::Error::other)?;
    for (position, image) in images.images().flatten().enumerate() {
        let origin = Origin::new(&image, position);
        totals::write(&mut part, &origin, &image);
        samples::write(&mut part, &origin, &image, &mut samples)?;
        if is_imported || image.tracer_owns_api() {
            remainder::write_with_events(&mut part, &origin, image)?;
        } else {
            image.visit(&mut events::Rows::new(&mut part, &origin, &image, None))?;
        }
    }
    Ok(part.finish()?)
}

fn other_partitions(recording: &Recording, directory: &Path) -> io::Result<Vec<String>> {
    let mut found = BTreeSet::new();
    for entry in fs::read_dir(directory.join(Name::Processes.schema().name))? {
        found.insert(entry?.file_name().to_string_lossy().into_owned());
    }
    for rank in recording.processes().map(|process| process.rank).chain([None]) {
        found.remove(&part::partition(rank));
    }
    Ok(found.into_iter().filter(|name| name.starts_with("rank=")).collect())
}
