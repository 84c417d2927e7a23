//! The critical path as JSON. Scripts rely on these fields: add to them, and never rename one.
//!
//! Each row is one line and is written as it is made, so a long path takes no memory here.

use std::io::{self, Write};

use roctap_analysis::critical::{Owner, Place, Ranked, Step, Work};
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::json;

use super::Shown;
use super::spread::Spread;
use crate::terminal::{Json, escape_json};

#[derive(Serialize)]
struct PlaceFields {
    #[serde(skip_serializing_if = "Option::is_none")]
    place: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thread: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gpu: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    queue: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rank: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pid: Option<u32>,
}

#[derive(Serialize)]
struct PlaceRow {
    #[serde(flatten)]
    place: PlaceFields,
    on_path_ns: u64,
}

#[derive(Serialize)]
struct NameRow<'a> {
    name: &'a str,
    kind: &'static str,
    on_path_ns: u64,
    slack_ns: u64,
    total_ns: u64,
    count: u64,
    predicted_on_path_ns: u64,
}

pub fn write(out: &mut impl Write, shown: Shown) -> io::Result<()> {
    let (answer, process) = (shown.answer, &shown.answer.process);
    let mut object = Object { out, separator: "{\n" };
    object.field("length_ns", answer.length_ns())?;
    object.field("predicted_length_ns", answer.predicted_length_ns)?;
    object.field("verdict", answer.verdict())?;
    object.field("partial", shown.is_partial())?;
    let caveats = answer.caveats.iter();
    let caveats =
        caveats.map(|it| json!({"code": it.code, "partial": it.is_partial, "text": it.text}));
    object.rows("caveats", caveats)?;
    object.field("simulated", process.simulated)?;
    let (pid, rank, host, program) = (process.pid, process.rank, &process.host, &process.program);
    object.field("process", json!({"pid": pid, "rank": rank, "host": host, "program": program}))?;
    object.field("other_pids", &answer.other_pids)?;
    object.field("begin_ns", answer.begin_ns)?;
    object.field("end_ns", answer.end_ns)?;
    let range = shown.instance().map(|it| json!({"name": it.name, "number": it.number}));
    object.field("range", range)?;
    let what_if = answer.what_if.iter().map(
        |it| json!({"name": it.what_if.name, "factor": it.what_if.factor, "events": it.events}),
    );
    object.rows("what_if", what_if)?;
    let kinds = [Work::Kernel, Work::Copy, Work::Cpu, Work::Gap];
    let has_mpi = answer.by_name.iter().any(|it| it.work == Work::Mpi);
    let kinds = kinds.into_iter().chain(has_mpi.then_some(Work::Mpi));
    let kinds = kinds.map(|it| json!({"kind": it.as_str(), "on_path_ns": answer.time_on(it)}));
    object.rows("by_kind", kinds)?;
    object.rows("by_name", answer.by_name.iter().map(name_row))?;
    let places = answer.by_place.iter();
    let places = places.map(|(it, ns)| PlaceRow { place: place_fields(it, true), on_path_ns: *ns });
    object.rows("by_place", places)?;
    let ranks = answer
        .members
        .iter()
        .map(|(it, ns)| json!({"rank": it.rank, "pid": it.pid, "host": it.host, "on_path_ns": ns}));
    object.rows("by_rank", ranks)?;
    instances(&mut object, shown)?;
    let mut steps = Steps::default();
    object.list("path", answer.path(), |out, step| steps.write(out, step))?;
    if shown.lists_events {
        let mut steps = Steps { is_full: true, ..Steps::default() };
        object.list("events", answer.events(), |out, step| steps.write(out, step))?;
    }
    object.out.write_all(b"\n}\n")
}

fn instances(object: &mut Object<impl Write>, Shown { answer, .. }: Shown) -> io::Result<()> {
    object.field("spread", Spread::measured(&answer.instances))?;
    object.field("predicted_spread", Spread::predicted(&answer.instances))?;
    let rows = answer.instances.iter().map(|it| {
        json!({
            "number": it.number,
            "name": it.name,
            "begin_ns": it.begin_ns,
            "length_ns": it.length_ns,
            "predicted_length_ns": it.predicted_length_ns,
        })
    });
    object.rows("instances", rows)?;
    let names = answer.over_instances.iter();
    let names =
        names.map(|(name, it, ns)| json!({"name": name, "kind": it.as_str(), "on_path_ns": ns}));
    object.rows("over_instances", names)
}

fn name_row(ranked: &Ranked) -> NameRow<'_> {
    let Ranked { on_path_ns, slack_ns, total_ns, count, predicted_on_path_ns, .. } = *ranked;
    let (name, kind) = (&ranked.name, ranked.work.as_str());
    NameRow { name, kind, on_path_ns, slack_ns, total_ns, count, predicted_on_path_ns }
}

fn place_fields(place: &Place, has_text: bool) -> PlaceFields {
    let text = has_text.then(|| place.to_string());
    let (thread, gpu, queue) = match *place {
        Place::Thread { id, .. } => (Some(id), None, None),
        Place::Queue { gpu, id } => (None, Some(gpu), Some(id)),
        Place::Copies { gpu } => (None, Some(gpu), None),
        Place::Of(Owner { rank, pid, .. }, ref own) => {
            return PlaceFields { place: text, rank, pid: Some(pid), ..place_fields(own, false) };
        }
    };
    PlaceFields { place: text, thread, gpu, queue, rank: None, pid: None }
}

/// Writes steps. Each name, with its kind, and each place is escaped once, and found again by its address.
#[derive(Default)]
struct Steps {
    /// Whether to add the slack and the place's text. On the path the one is 0 and the other is in
    /// `by_place`, and they would add a third to gigabytes.
    is_full: bool,
    openings: FxHashMap<*const str, Vec<u8>>,
    places: FxHashMap<*const Place, Vec<u8>>,
}

impl Steps {
    fn write(&mut self, out: &mut impl Write, step: Step) -> io::Result<()> {
        fn encoded(value: impl Serialize) -> Vec<u8> {
            let json = serde_json::to_string(&value);
            escape_json(&json.expect("text and integers are always valid JSON")).into()
        }
        let opening = self.openings.entry(step.name).or_insert_with(|| {
            let kind = step.work.as_str().as_bytes();
            [b"{\"name\":", &encoded(step.name)[..], b",\"kind\":\"", kind, b"\",\"begin_ns\":"]
                .concat()
        });
        out.write_all(opening)?;
        let mut digits = itoa::Buffer::new();
        out.write_all(digits.format(step.begin_ns).as_bytes())?;
        out.write_all(b",\"end_ns\":")?;
        out.write_all(digits.format(step.end_ns).as_bytes())?;
        match step.correlation_id {
            0 => out.write_all(b",\"correlation_id\":0")?,
            id => {
                out.write_all(b",\"correlation_id\":")?;
                out.write_all(digits.format(id).as_bytes())?;
            }
        }
        if self.is_full {
            out.write_all(b",\"slack_ns\":")?;
            out.write_all(digits.format(step.slack_ns).as_bytes())?;
        }
        out.write_all(b",")?;
        let place = self
            .places
            .entry(step.place)
            .or_insert_with(|| encoded(place_fields(step.place, self.is_full)));
        // Without its opening brace, the place's object ends this one.
        out.write_all(&place[1..])
    }
}

/// The outermost object. Its keys need no escaping.
struct Object<'a, W> {
    out: &'a mut W,
    separator: &'static str,
}

impl<W: Write> Object<'_, W> {
    fn key(&mut self, key: &str) -> io::Result<()> {
        write!(self.out, "{}  \"{key}\": ", std::mem::replace(&mut self.separator, ",\n"))
    }

    fn field(&mut self, key: &str, value: impl Serialize) -> io::Result<()> {
        self.key(key)?;
        Ok(serde_json::to_writer(Json(&mut *self.out), &value)?)
    }

    fn rows(&mut self, key: &str, rows: impl IntoIterator<Item: Serialize>) -> io::Result<()> {
        self.list(key, rows, |out, row| Ok(serde_json::to_writer(Json(out), &row)?))
    }

    fn list<Row>(
        &mut self,
        key: &str,
        rows: impl IntoIterator<Item = Row>,
        mut write: impl FnMut(&mut W, Row) -> io::Result<()>,
    ) -> io::Result<()> {
        self.key(key)?;
        let mut is_empty = true;
        for row in rows {
            self.out.write_all(if is_empty { b"[\n    " } else { b",\n    " })?;
            write(self.out, row)?;
            is_empty = false;
        }
        self.out.write_all(if is_empty { b"[]" } else { b"\n  ]" })
    }
}
