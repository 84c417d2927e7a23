//! The samples and the background series, for a person.

use std::io;

use roctap_analysis::samples::{
    Bucket, Counts, Group, Limits, Owner, Row, Spread, Timeline, Weight, Weights,
};

use super::Sampled;
use super::notes::percent;
use crate::report::grid::{Page, indented, quantity, time};
use crate::terminal::{counted, escape};

const MAX_THREADS: usize = 32;
const MAX_ROWS_OF_A_THREAD: usize = 20;
const MAX_TREE_ROWS: usize = 1000;
const MAX_LEADERS: usize = 3;

/// A tree leaves out what has less than one part in this many.
const LEAST_SHARE: u64 = 200;
const MAX_CALLERS: usize = 8;

/// The views that were asked for or, if none was, the flat table and the series.
pub fn write(page: &mut Page, sampled: &Sampled) -> io::Result<()> {
    let Sampled { views, top_down, profile, .. } = sampled;
    let is_flat = !top_down && !views.bottom_up && views.timeline.is_none();
    if sampled.summary.sum(|entry| entry.samples()) > 0 || !sampled.total.is_zero() {
        heading(page, sampled)?;
    }
    let weights = Weight::all(sampled.summary);
    for group in profile.groups.iter().take(page.limit(MAX_THREADS)) {
        let tables = Tables { sampled, group, weights: &weights };
        if is_flat {
            tables.flat(page)?;
        }
        if *top_down {
            tables.top_down(page)?;
        }
        if views.bottom_up {
            tables.bottom_up(page)?;
        }
        profile.timeline.iter().try_for_each(|timeline| tables.timeline(page, timeline))?;
    }
    if let more @ 1.. = profile.groups.len().saturating_sub(page.limit(MAX_THREADS)) as u64 {
        let more = counted(more, "more thread", "more threads");
        writeln!(page.out, "And {more}; --all or --json lists them\n")?;
    }
    if is_flat { series(page, sampled) } else { Ok(()) }
}

fn heading(page: &mut Page, sampled: &Sampled) -> io::Result<()> {
    let Sampled { total, profile, choice, .. } = sampled;
    let counts = sampled.samples.counts();
    let within = choice.range.as_ref().map_or(String::new(), |range| format!(" in {range}"));
    let (samples, threads) = (total.samples, profile.threads as u64);
    let mut lines = vec![
        format!(
            "{} of {}{within}, with {} of CPU time and {} of wall time",
            counted(samples, "sample", "samples"),
            counted(threads, "thread", "threads"),
            time(total.cpu_ns),
            time(total.wall_ns),
        ),
        format!(
            "  States:     {} in user code, {} in the kernel, {} blocked",
            counts.running().samples,
            counts.kernel,
            counts.blocked
        ),
        format!("  Rate:       {}", rate(sampled, &counts)),
    ];
    lines.extend(source(sampled, &counts).map(|source| format!("  Source:     {source}")));
    lines.push(format!(
        "  Truncated:  {} by sampler.max_depth, {} where a caller could not be found",
        counts.cut_by_depth, counts.cut_by_unwinding
    ));
    lines.iter().try_for_each(|line| writeln!(page.out, "{}", escape(line)))?;
    writeln!(page.out)
}

fn rate(sampled: &Sampled, counts: &Counts) -> String {
    let [asked, blocked] = sampled.frequencies_hz();
    let asked = asked.map(|hz| format!("{hz} Hz asked for"));
    let achieved = counts.running().hertz();
    let achieved = achieved.map(|hz| format!("{hz:.1} Hz achieved per second of user time"));
    let blocked = blocked.map(|hz| format!("for blocked threads {hz} Hz asked for"));
    let found = counts.blocked_hertz().map(|hz| format!("{hz:.1} Hz achieved"));
    let join = |parts: [Option<String>; 2]| Vec::from_iter(parts.into_iter().flatten()).join(", ");
    let both = [join([asked, achieved]), join([blocked, found])];
    Vec::from_iter(both.into_iter().filter(|part| !part.is_empty())).join("; ")
}

fn source(sampled: &Sampled, counts: &Counts) -> Option<String> {
    let why = match sampled.perf_error() {
        Some(error) => format!(
            "perf events were refused: {error}. For the full rate, set kernel.perf_event_paranoid \
             to 2 or less, and let the container call perf_event_open"
        ),
        None if counts.by_perf.samples > 0 => {
            "some threads could not have a perf event; check `ulimit -l` and `ulimit -i`".into()
        }
        None => "sampler.perf_events is off".into(),
    };
    match (counts.by_perf.samples, counts.by_timer.samples) {
        (0, 0) => None,
        (_, 0) => Some("perf events".into()),
        (0, _) => Some(format!("timers, as {why}")),
        (_, by_timer) => Some(format!("perf events and, for {by_timer}, timers, as {why}")),
    }
}

/// Those of one group.
struct Tables<'a> {
    sampled: &'a Sampled<'a>,
    group: &'a Group,
    /// One for each column, or pair of columns.
    weights: &'a [Weight],
}

impl Tables<'_> {
    fn flat(&self, page: &mut Page) -> io::Result<()> {
        let tree = self.sampled.tree(self.group);
        let lines = tree.flat().into_iter().map(|row| self.line(&row, &[&row.own, &row.total]));
        let (title, headings) =
            (self.title("Sampled functions"), self.headings(&["Self", "Total"]));
        match self.group.owner {
            Some(_) => page.table_of(MAX_ROWS_OF_A_THREAD, &title, &headings, lines),
            None => page.table(&title, &headings, lines),
        }
    }

    fn top_down(&self, page: &mut Page) -> io::Result<()> {
        let (tree, (limits, left_out)) = (self.sampled.tree(self.group), self.limits(page, None));
        let lines = tree.top_down(limits).map(|row| self.line(&row, &[&row.own, &row.total]));
        let title = self.title("Sampled stacks, top-down") + &left_out;
        page.table_of(MAX_TREE_ROWS, &title, &self.headings(&["Self", "Total"]), lines)
    }

    fn bottom_up(&self, page: &mut Page) -> io::Result<()> {
        let tree = self.sampled.tree(self.group);
        let (limits, left_out) = self.limits(page, Some(MAX_CALLERS));
        let lines = tree.bottom_up(limits).map(|row| self.line(&row, &[&row.total]));
        let title = self.title("Sampled stacks, bottom-up") + &left_out;
        page.table_of(MAX_TREE_ROWS, &title, &self.headings(&[""]), lines)
    }

    fn timeline(&self, page: &mut Page, timeline: &Timeline) -> io::Result<()> {
        let (empty, leaders) = (Bucket::default(), page.limit(MAX_LEADERS));
        let lines = (0..timeline.buckets).map(|place| {
            let bucket = self.group.buckets.get(&place).unwrap_or(&empty);
            let mut line = vec![quantity("ns", timeline.bucket_ns as f64 * place as f64)];
            line.extend(self.cells(&[&bucket.total]));
            line.push(self.leaders(bucket, leaders));
            line
        });
        let mut headings = self.headings(&[""]);
        headings.insert(0, "From".into());
        headings.splice(headings.len() - 2.., ["Leading functions".into()]);
        let title = self.title(&format!("Timeline in parts of {}", time(timeline.bucket_ns)));
        page.table_of(usize::MAX, &title, &headings, lines)
    }

    fn leaders(&self, bucket: &Bucket, count: usize) -> String {
        let Sampled { samples, choice, weight, .. } = self.sampled;
        let whole = bucket.total.get(weight).unwrap_or(0);
        let leaves = bucket.leaves(samples.stacks(), choice.lines, weight).into_iter().take(count);
        let shown = leaves.filter_map(|(site, own)| {
            let own = own.get(weight).filter(|&own| own > 0)?;
            Some(format!("{} {}", percent(own, whole), samples.stacks().label(&site)))
        });
        shown.reduce(|all, next| format!("{all}, {next}")).unwrap_or("-".into())
    }

    /// What a tree leaves out, and the same in words.
    fn limits(&self, page: &Page, max_depth: Option<usize>) -> (Limits, String) {
        if page.shows_all {
            return (Limits::NONE, String::new());
        }
        let min_weight = self.sampled.whole(self.group).div_ceil(LEAST_SHARE);
        let beyond = max_depth.map_or(String::new(), |depth| format!(" or beyond {depth} callers"));
        let words = format!(" (--all adds what is under {}{beyond})", percent(1, LEAST_SHARE));
        (Limits { min_weight, max_depth: max_depth.unwrap_or(usize::MAX) }, words)
    }

    fn title(&self, view: &str) -> String {
        let by = match &self.sampled.weight {
            Weight::Cpu | Weight::Wall => format!("{} time", noun(&self.sampled.weight)),
            weight => weight.name().into(),
        };
        let Some(Owner { process, thread }) = &self.group.owner else {
            return format!("{view}, by {by}");
        };
        let rank = process.rank.map_or(String::new(), |rank| format!(", rank {rank}"));
        let (id, name, pid) = (thread.id, &thread.name, process.pid);
        format!("{view}, by {by}, of thread {id} ({name}) of process {pid}{rank}")
    }

    /// `sides` has a word for each column of one weight, or is one empty word.
    fn headings(&self, sides: &[&str]) -> Vec<String> {
        let share = sides.iter().map(|&side| if side.is_empty() { "Percent" } else { side }.into());
        let amounts = self.weights.iter().flat_map(|weight| {
            sides.iter().map(move |&side| match (side, weight) {
                ("", Weight::Samples) => "Samples".into(),
                ("", Weight::Wall) => "Wall".into(),
                _ => format!("{side} {}", noun(weight)).trim_start().into(),
            })
        });
        share.chain(amounts).chain(["Module", "Name"].map(String::from)).collect()
    }

    fn line(&self, row: &Row, sides: &[&Weights]) -> Vec<String> {
        let stacks = self.sampled.samples.stacks();
        let module = stacks[row.site.function].module.as_ref().and_then(|it| it.path.file_name());
        let module = module.map_or("-".into(), |name| name.display().to_string());
        let mut line = self.cells(sides);
        line.extend([module, indented(row.depth, &stacks.label(row.site))]);
        line
    }

    fn cells(&self, sides: &[&Weights]) -> Vec<String> {
        let (weight, whole) = (&self.sampled.weight, self.sampled.whole(self.group));
        let share = |side: &&Weights| side.get(weight).map(|part| percent(part, whole));
        let amounts = self.weights.iter().flat_map(|weight| {
            sides.iter().map(|side| Some(quantity(weight.unit(), side.get(weight)? as f64)))
        });
        sides.iter().map(share).chain(amounts).map(|cell| cell.unwrap_or("-".into())).collect()
    }
}

fn noun(weight: &Weight) -> &str {
    if *weight == Weight::Cpu { "CPU" } else { weight.name() }
}

/// A launcher's shells have series and nothing else, and are left out unless they are all there is.
fn series(page: &mut Page, Sampled { summary, .. }: &Sampled) -> io::Result<()> {
    let shows_idle = page.shows_all || !summary.has_events();
    let shown = summary.sampled().filter(|(entry, _)| entry.has_events || shows_idle);
    let lines = shown.flat_map(|(entry, overview)| {
        overview.series.iter().map(|(series, &Spread { readings, min, mean, max })| {
            let [min, mean, max] = [min, mean, max].map(|value| quantity(series.unit(), value));
            [
                entry.process.pid.to_string(),
                readings.to_string(),
                min,
                mean,
                max,
                series.to_string(),
            ]
        })
    });
    let title = "Background series, over the whole run";
    page.table(title, &["Pid", "Readings", "Min", "Mean", "Max", "Name"], lines)
}
