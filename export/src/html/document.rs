//! Puts the page together: its markup, styles and scripts, and the scene as data.
//!
//! Users' text is only ever in the JSON, which has no `<`, and the scripts only ever show it as text.
//! The page's policy lets nothing else run, and nothing load.

use std::io::{self, BufWriter, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use roctap_analysis::Process;
use roctap_support::text::{escape, is_disruptive};
use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter};
use sha2::{Digest, Sha256};

use super::flame::Graph;
use super::lanes::Spot;
use super::names::{NameId, Names};
use super::scene::Scene;
use super::{Content, Plot, Table};

/// The events get what the rest leaves of this, and no less than their least.
const MAX_DATA_BYTES: usize = 24_000_000;
const LEAST_EVENT_BYTES: usize = 1_000_000;

macro_rules! files {
    ($($name:literal),*) => { concat!($(include_str!(concat!("page/", $name))),*) };
}

const BODY: &str = files!("body.html");
const STYLES: &str = files!("theme.css", "layout.css", "timeline.css", "tables.css");
/// Each after those that it imports.
const MODULES: &str = files!(
    "data.js",
    "dom.js",
    "format.js",
    "colors.js",
    "canvas.js",
    "tooltip.js",
    "search.js",
    "view.js",
    "summary.js",
    "tracks.js",
    "rows.js",
    "path.js",
    "axis.js",
    "details.js",
    "gestures.js",
    "timeline.js",
    "plots.js",
    "flame.js",
    "tables.js",
    "main.js"
);

#[derive(Serialize)]
struct Data<'a> {
    #[serde(flatten)]
    content: &'a Content,
    version: &'a str,
    names: &'a Names,
    tables: &'a [Table<NameId>],
    graphs: &'a [Graph],
    plots: &'a [Plot],
    length_ns: u64,
    processes: Vec<String>,
    tracks: Vec<Track<'a>>,
}

#[derive(Serialize)]
struct Track<'a> {
    name: &'a str,
    process: Option<usize>,
    is_gpu: bool,
    rows: usize,
}

pub fn write(mut scene: Scene, out: &mut dyn Write) -> io::Result<()> {
    scene.finish();
    let lines = scene.content.plots.iter_mut().flat_map(|plot| &mut plot.lines);
    let mut times = Vec::from_iter(lines.flat_map(|line| &mut line.points).map(|it| &mut it.0));
    let ends = scene.lanes.span().into_iter().flat_map(|span| [span.start, span.end]);
    let all = Vec::from_iter(ends.chain(times.iter().map(|time_ns| **time_ns)));
    let [origin_ns, end_ns] = [all.iter().min(), all.iter().max()].map(|ns| *ns.unwrap_or(&0));
    times.iter_mut().for_each(|time_ns| **time_ns -= origin_ns);

    let json = json(&scene, end_ns - origin_ns)?;
    let room = (MAX_DATA_BYTES.saturating_sub(json.len()) / 4 * 3).max(LEAST_EVENT_BYTES);
    let events = BASE64.encode(scene.lanes.encode(origin_ns, room));
    let script = without_imports(MODULES);
    let [script_hash, style_hash] = [&script, STYLES].map(|it| BASE64.encode(Sha256::digest(it)));

    let mut out = BufWriter::new(out);
    write!(
        out,
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'sha256-{script_hash}'; style-src 'sha256-{style_hash}'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>roctap report</title>
<style>{STYLES}</style>
{BODY}<script type="application/json" id="report">"#
    )?;
    out.write_all(&json)?;
    writeln!(out, "</script>\n<script type=\"text/plain\" id=\"events\">{events}</script>")?;
    writeln!(out, "<script type=\"module\">{script}</script>\n</html>")?;
    out.flush()
}

fn json(scene: &Scene, length_ns: u64) -> io::Result<Vec<u8>> {
    let Scene { content, tables, names, lanes, processes, graphs, .. } = scene;
    let tracks = lanes.tracks().map(|(process, spot, track)| Track {
        name: &track.name,
        process,
        is_gpu: matches!(spot, Spot::Queue { .. } | Spot::Copies { .. }),
        rows: track.rows().count(),
    });
    let data = Data {
        content,
        version: env!("CARGO_PKG_VERSION"),
        names,
        tables,
        graphs,
        plots: &content.plots,
        length_ns,
        processes: processes.iter().map(heading).collect(),
        tracks: tracks.collect(),
    };
    let mut json = Vec::new();
    data.serialize(&mut serde_json::Serializer::with_formatter(&mut json, Inert))?;
    Ok(json)
}

fn heading(process @ Process { pid, host, rank, .. }: &Process) -> String {
    let rank = rank.map_or(String::new(), |rank| format!("Rank {rank} · "));
    let host = if host.is_empty() { String::new() } else { format!(" on {host}") };
    format!("{rank}{} · pid {pid}{host}", process.program_name())
}

/// Makes one module of many, whose names at the top level must all differ.
fn without_imports(modules: &str) -> String {
    let mut is_import = false;
    let is_kept = |line: &&str| {
        let is_kept = !is_import && !line.starts_with("import ");
        is_import = !is_kept && !line.ends_with(";\n");
        is_kept
    };
    modules.split_inclusive('\n').filter(is_kept).collect()
}

/// Keeps `<` out of the JSON, and has the page spell out what a terminal's report spells out.
struct Inert;

impl Formatter for Inert {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if !text.contains(|c| c == '<' || is_disruptive(c)) {
            return out.write_all(text.as_bytes());
        }
        // A fragment has no backslash of its own.
        out.write_all(escape(text).replace('\\', r"\\").replace('<', r"\u003c").as_bytes())
    }

    fn write_char_escape<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        it: CharEscape,
    ) -> io::Result<()> {
        let control = match it {
            CharEscape::Backspace => 8,
            CharEscape::Tab => b'\t',
            CharEscape::LineFeed => b'\n',
            CharEscape::FormFeed => 12,
            CharEscape::CarriageReturn => b'\r',
            CharEscape::AsciiControl(control) => control,
            printable => return CompactFormatter.write_char_escape(out, printable),
        };
        self.write_string_fragment(out, &char::from(control).to_string())
    }
}
