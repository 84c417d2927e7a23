//! `roctap config`.

use anyhow::Result;
use roctap_config::schema::{self, KEYS};
use roctap_config::{Kind, Origin, Raw, Settings, Value};
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::launch::Loading;
use crate::terminal::{escape, escape_json, print};

/// Origins line up in a column, which a longer value does not widen.
const MAX_ALIGNED: usize = 64;

/// Show the settings in force, and where each came from
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  roctap config --profile gpu
  roctap config --profile job.toml --set host.late_tools=false --json")]
pub struct Args {
    #[command(flatten)]
    loading: Loading,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    key: String,
    value: Json,
    variable: String,
    source: &'static str,
    origin: String,
    file: Option<String>,
    line: Option<usize>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let settings = self.loading.in_force()?;
        let own = KEYS.iter().map(|key| (key.name.to_owned(), Some(key.kind)));
        let theirs = settings.plugin_keys().into_iter().map(|key| (key, None));
        let rows: Vec<_> = own.chain(theirs).map(|(key, kind)| row(&settings, key, kind)).collect();
        let text = if self.json {
            escape_json(&format!("{:#}\n", json!({ "settings": rows })))
        } else {
            toml(&rows)
        };
        print(text)
    }
}

/// Only a plugin knows the kinds of its keys, so their values are shown as text.
fn row(settings: &Settings, key: String, kind: Option<Kind>) -> Row {
    let (raw, origin) = settings.raw(&key).unzip();
    let value = raw.and_then(|raw| {
        let untyped = if matches!(raw, Raw::Many(_)) { Kind::List } else { Kind::Text };
        raw.read(&key, kind.unwrap_or(untyped)).ok()
    });
    let value = match value {
        None => Json::Null,
        Some(Value::Switch(switch)) => switch.into(),
        Some(Value::Integer(integer)) => integer.into(),
        Some(Value::Number(number)) => number.into(),
        Some(Value::Nanoseconds(ns)) => format!("{ns}ns").into(),
        Some(Value::Bytes(bytes)) => bytes.into(),
        Some(Value::Text(text)) => text.to_string_lossy().into(),
        Some(list @ Value::List(_)) => list.texts().into(),
    };
    let origin = origin.unwrap_or(Origin::Default);
    let (source, place) = match &origin {
        Origin::Default => ("default", None),
        Origin::Profile { file, line } => ("profile", Some((file.clone(), *line))),
        Origin::Variable(_) => ("variable", None),
        Origin::Option(_) => ("option", None),
    };
    let (file, line) = place.unzip();
    Row {
        variable: schema::variable(&key),
        key,
        value,
        source,
        origin: origin.to_string(),
        file,
        line,
    }
}

/// A profile that gives the same values. JSON's strings, numbers and switches are TOML's too.
fn toml(rows: &[Row]) -> String {
    let assignment = |Row { key, value, .. }: &Row| match value {
        Json::Null => format!("# {key} is unset"),
        Json::Array(items) => {
            format!(
                "{key} = [{}]",
                items.iter().map(Json::to_string).collect::<Vec<_>>().join(", ")
            )
        }
        _ => format!("{key} = {value}"),
    };
    let lines: Vec<_> = rows.iter().map(|row| escape(&escape_json(&assignment(row)))).collect();
    let widths =
        lines.iter().map(|line| line.chars().count()).filter(|&width| width <= MAX_ALIGNED);
    let width = widths.max().unwrap_or_default();
    let line = |(line, row): (&String, &Row)| format!("{line:width$}  # {}\n", escape(&row.origin));
    lines.iter().zip(rows).map(line).collect()
}
