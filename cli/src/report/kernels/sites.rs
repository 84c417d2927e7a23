//! The lines that launched the kernels.

use std::cmp::Reverse;
use std::io;
use std::path::Path;

use roctap_analysis::Summary;
use roctap_analysis::kernel::{LaunchSite, Launches, Share, StackFrame};

use super::MAX_KERNELS;
use crate::report::grid::{Page, duration, indented};

/// Of each kernel, unless all are asked for.
const MAX_SITES: usize = 5;

/// Kernels that never finished come first, as they may be why the program was killed. Then it is by time.
pub fn by_kernel(summary: &Summary) -> Vec<(&str, Launches, &[LaunchSite])> {
    let totals = summary.launch_sites.by_kernel.iter().map(|(name, sites)| {
        let finished = summary.kernel_details.get(name).map(|it| it.rest([])).unwrap_or_default();
        let open = sites.iter().map(|site| site.launches.open).fold(0, u64::saturating_add);
        (&**name, Launches { finished, open }, &sites[..])
    });
    let mut all = Vec::from_iter(totals);
    all.sort_by_key(|(_, it, _)| Reverse((it.open > 0, it.finished.total_ns)));
    all
}

pub fn write(page: &mut Page, summary: &Summary) -> io::Result<()> {
    let all = by_kernel(summary);
    let has_open = all.iter().any(|(_, launches, _)| launches.open > 0);
    let row = |Launches { finished: Share { calls, total_ns }, open }, name| {
        let mut row = vec![calls.to_string(), duration(total_ns as f64), name];
        row.splice(2..2, has_open.then(|| open.to_string()));
        row
    };
    let mut rows = Vec::new();
    for &(name, launches, sites) in all.iter().take(page.limit(MAX_KERNELS)) {
        rows.push(row(launches, name.into()));
        let (shown, others) = sites.split_at(page.limit(MAX_SITES).min(sites.len()));
        rows.extend(shown.iter().map(|it| row(it.launches, indented(1, &label(it)))));
        let listed = shown.iter().map(|site| site.launches.finished);
        let rest = Launches {
            finished: summary
                .kernel_details
                .get(name)
                .map(|it| it.rest(listed))
                .unwrap_or_default(),
            open: others.iter().map(|site| site.launches.open).fold(0, u64::saturating_add),
        };
        rows.extend((rest != Launches::default()).then(|| row(rest, indented(1, "others"))));
    }
    let mut headings = vec!["Calls", "Total", "Kernel, and where it was launched"];
    headings.splice(2..2, has_open.then_some("Open"));
    page.table(&super::title(page, "Launch sites", all.len()), &headings, rows)
}

/// Such as `grid.hip:12 in solve()`.
pub fn label(site: &LaunchSite) -> String {
    let Some(StackFrame { function, file, line, module, .. }) = &site.frame else {
        return "none of the program's code is in the stack".into();
    };
    let last = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
    match (file, line, module) {
        (Some(file), Some(line), _) => format!("{}:{line} in {function}", last(Path::new(&**file))),
        (_, _, Some(module)) if !function.starts_with(&last(module)) => {
            format!("{function} in {}", last(module))
        }
        _ => function.to_string(),
    }
}
