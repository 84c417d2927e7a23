//! Says why two runs may differ for other reasons than the program.

use roctap_analysis::diff::{Diff, Section};

use super::Inputs;
use crate::terminal::counted;

/// One sentence for each reason.
pub fn explain(diff: &Diff, inputs: &Inputs) -> Vec<String> {
    let mut warnings = Vec::new();
    for (own, other) in [(0, 1), (1, 0)] {
        let (side, other_side) = (&diff.sides[own], &diff.sides[other]);
        let (it, that) = (&side.setting, &other_side.setting);
        let has_alone = |section| side.has(section) && !other_side.has(section);
        let domains = Vec::from_iter(it.domains.difference(&that.domains).map(String::as_str));
        let traits = [
            (
                it.is_simulated && !that.is_simulated,
                "ran on the virtual GPU, so the times are not comparable",
            ),
            (
                it.is_imported && !that.is_imported,
                "is another tool's trace, whose names and overhead may differ",
            ),
            (
                it.has_pauses && !that.has_pauses,
                "was paused for a while, so it may hold less of its run",
            ),
            (
                !domains.is_empty(),
                &format!("has calls in {}; record both with the same settings", domains.join(", ")),
            ),
            (has_alone(Section::Functions), "has traced functions, so those are not compared"),
            (has_alone(Section::Samples), "has samples, so those are not compared"),
            (has_alone(Section::Run), "has a known end, so the wall time is not compared"),
        ];
        let found = traits.into_iter().filter(|(holds, _)| *holds);
        warnings.extend(found.map(|(_, text)| format!("only {} {text}", inputs[own])));
        if it.failures > that.failures {
            let count = counted(it.failures, "process", "processes");
            warnings.push(format!("{count} of {} exited with an error", inputs[own]));
        }
    }
    let ([before, after], [earlier, later]) =
        (diff.sides.each_ref().map(|it| it.setting.ranks), inputs);
    if before != after {
        let before = counted(before, "rank", "ranks");
        warnings.push(format!(
            "{earlier} has {before} and {later} has {after}, and times are sums over all ranks"
        ));
    }
    if !diff.has_common_rows() {
        warnings.push(format!("{earlier} and {later} have no name in common"));
    }
    warnings
}
