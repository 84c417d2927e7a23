//! The CSV files of one process, named and chosen as rocprofv3 itself leaves them.

use std::io;
use std::path::{Path, PathBuf};

use roctap_analysis::job::Clocks;
use roctap_analysis::{Catalog, Recording};

use super::files::{Drafted, FileSet, Tables};
use super::sheet::Sheet;
use crate::{Error, images_with_events, output};

const AGENTS: &str = "agent_info.csv";

/// Those of rocprofv3's columns that a recording has.
const AGENT_COLUMNS: &[&str] = &["Node_Id", "Logical_Node_Id", "Agent_Type", "Name"];

/// Writes all the images into one set of files, on their own clock. A file with no rows is left out.
///
/// `path_of` says where the file of a name such as `kernel_trace.csv` goes, all in one directory.
/// Returns the paths.
pub fn write_prefixed(
    recording: &Recording,
    tables: Tables,
    path_of: impl Fn(&str) -> PathBuf,
) -> Result<Vec<PathBuf>, Error> {
    let drafts = output::drafts_in(path_of(AGENTS).parent().unwrap_or(Path::new(".")))?;
    let draft = |name: &str| drafts.path().join(name);
    let (mut files, mut agents) = (FileSet::create(&draft, tables)?, None);
    for image in images_with_events(recording) {
        files.add(&image, &Clocks::default().alignment(&image.process))?;
        if tables.traces && !image.catalog.agents().is_empty() {
            write_agents(&image.catalog, &draft(AGENTS))?;
            agents = Some(Drafted { name: AGENTS.into(), has_rows: true });
        }
    }
    let kept = files.finish()?.into_iter().chain(agents).filter(|file| file.has_rows);
    let publish = |Drafted { name, .. }| {
        let path = path_of(&name);
        output::publish(&draft(&name), &path)?;
        Ok(path)
    };
    kept.map(publish).collect()
}

fn write_agents(catalog: &Catalog, path: &Path) -> io::Result<()> {
    let mut sheet = Sheet::create(path, AGENT_COLUMNS)?;
    for (agent, name) in catalog.agents() {
        let kind = if agent.is_gpu { "GPU" } else { "CPU" };
        sheet.integers([agent.node; 2]).text(kind).text(name).end_row();
    }
    sheet.finish()
}
