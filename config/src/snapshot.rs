//! What the command resolved, as the text of one variable.
//!
//! A file could change or vanish during a long job, and a launcher on another node might not see
//! it. The text is records between colons, of fields between commas. Every other character that
//! a shell or `ssh` might alter is written `%XX`, so paths need not be UTF-8.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use crate::problem::Origin;
use crate::schema::MAX_SNAPSHOT_BYTES;
use crate::value::Raw;

/// The last record, by which a text that was cut short is told.
const END: &str = "end";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub entries: BTreeMap<String, (Raw, Origin)>,
    /// Variables that the entries outrank, for as long as they have these values.
    pub shadowed: BTreeMap<String, OsString>,
    /// The [`digest`] of each other variable that the command saw.
    pub seen: BTreeMap<String, String>,
    /// What the command put in variables that are also the user's, by the variable's name.
    pub added: Vec<(String, OsString)>,
    pub directory: PathBuf,
    pub unix_seconds: u64,
}

impl Snapshot {
    pub fn encode(&self) -> Result<OsString, String> {
        let mut text = String::new();
        let mut record = |fields: &[&OsStr]| {
            text += &fields.iter().map(|field| escape(field)).collect::<Vec<_>>().join(",");
            text.push(':');
        };
        record(&["at".as_ref(), self.directory.as_ref(), self.unix_seconds.to_string().as_ref()]);
        for (name, value) in &self.shadowed {
            record(&["over".as_ref(), name.as_ref(), value]);
        }
        for (name, digest) in &self.seen {
            record(&["seen", name, digest].map(OsStr::new));
        }
        for (name, entry) in &self.added {
            record(&["added".as_ref(), name.as_ref(), entry]);
        }
        for (key, (raw, origin)) in &self.entries {
            let (source, place) = match origin {
                Origin::Default => ("default".into(), ""),
                Origin::Variable(name) => ("variable".into(), &**name),
                Origin::Option(name) => ("option".into(), &**name),
                Origin::Profile { file, line } => (line.to_string(), &**file),
            };
            let (shape, items) = match raw {
                Raw::One(text) => ("one", vec![text.as_os_str()]),
                Raw::Settled(path) => ("path", vec![path.as_os_str()]),
                Raw::Many(items) => ("many", items.iter().map(OsString::as_os_str).collect()),
            };
            record(&[&[shape, key, place, &source].map(OsStr::new)[..], &items].concat());
        }
        text += END;
        if text.len() > MAX_SNAPSHOT_BYTES {
            return Err(format!(
                "the settings take over {} KiB, which is too much to pass to a program; shorten \
                 them, or give a plugin the path of a file",
                MAX_SNAPSHOT_BYTES >> 10
            ));
        }
        Ok(text.into())
    }

    /// Records of a kind that a later release adds are skipped.
    pub fn decode(text: &OsStr) -> Option<Self> {
        let mut snapshot = Self::default();
        for record in text.to_str()?.strip_suffix(END)?.strip_suffix(':')?.split(':') {
            let fields: Vec<_> = record.split(',').map(unescape).collect::<Option<_>>()?;
            let word = |index: usize| fields.get(index)?.to_str();
            let raw = match word(0)? {
                "at" => {
                    snapshot.unix_seconds = word(2)?.parse().ok()?;
                    snapshot.directory = fields.get(1)?.into();
                    continue;
                }
                "over" => {
                    snapshot.shadowed.insert(word(1)?.into(), fields.get(2)?.clone());
                    continue;
                }
                "seen" => {
                    snapshot.seen.insert(word(1)?.into(), word(2)?.into());
                    continue;
                }
                "added" => {
                    snapshot.added.push((word(1)?.into(), fields.get(2)?.clone()));
                    continue;
                }
                "one" => Raw::One(fields.get(4)?.clone()),
                "path" => Raw::Settled(fields.get(4)?.into()),
                "many" => Raw::Many(fields.get(4..)?.into()),
                _ => continue,
            };
            let place = word(2)?.into();
            let origin = match word(3)? {
                "default" => Origin::Default,
                "variable" => Origin::Variable(place),
                "option" => Origin::Option(place),
                line => Origin::Profile { file: place, line: line.parse().ok()? },
            };
            snapshot.entries.insert(word(1)?.into(), (raw, origin));
        }
        Some(snapshot)
    }
}

/// The entries that the command which wrote `snapshot` added to a variable.
pub fn added_entries(snapshot: &OsStr, variable: &str) -> Vec<OsString> {
    let added = Snapshot::decode(snapshot).unwrap_or_default().added.into_iter();
    added.filter(|(name, _)| name == variable).map(|(_, entry)| entry).collect()
}

/// FNV-1a, which every release computes alike. The value itself may be long or confidential.
pub fn digest(value: &OsStr) -> String {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:x}", value.as_bytes().iter().fold(0xcbf2_9ce4_8422_2325, step))
}

fn escape(field: &OsStr) -> String {
    let one = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) {
        true => char::from(byte).into(),
        false => format!("%{byte:02X}"),
    };
    field.as_bytes().iter().map(one).collect::<Vec<String>>().concat()
}

fn unescape(field: &str) -> Option<OsString> {
    let mut pieces = field.split('%');
    let mut bytes = Vec::from(pieces.next()?);
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok().filter(|&byte| byte != 0)?);
        bytes.extend(rest.bytes());
    }
    Some(OsString::from_vec(bytes))
}
