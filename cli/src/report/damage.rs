//! Which files of a recording are damaged, and where.

use roctap_analysis::{Damaged, Summary};
use serde::Serialize;

use super::notes::MAX_FILES_NAMED;
use crate::terminal::counted;

pub fn notes(summary: &Summary) -> Vec<String> {
    let mut files = summary.processes.iter().filter_map(|entry| entry.damage.as_ref());
    let mut notes = Vec::from_iter(files.by_ref().take(MAX_FILES_NAMED).map(Damaged::to_string));
    if let others @ 1.. = files.count() as u64 {
        let count = counted(others, "more file is", "more files are");
        notes.push(format!("{count} damaged; `roctap report --json` lists them all"));
    }
    notes
}

#[derive(Serialize)]
pub struct Fields {
    file: String,
    places: Vec<Place>,
}

#[derive(Serialize)]
struct Place {
    begin: u64,
    end: u64,
    flaw: &'static str,
}

pub fn fields(Damaged { path, places }: &Damaged) -> Fields {
    let places =
        places.iter().map(|it| Place { begin: it.begin, end: it.end, flaw: it.flaw.code() });
    Fields { file: path.display().to_string(), places: places.collect() }
}
