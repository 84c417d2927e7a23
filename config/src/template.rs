//! Fills in the `{names}` of a path. Other braces are left as they are.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// What may stand between braces.
pub const NAMES: [&str; 5] = ["exe", "pid", "rank", "host", "time"];

/// The end of the year 9999, past which a date cannot be written.
const MAX_UNIX_SECONDS: u64 = 253_402_300_799;

/// Who a path is for.
pub struct Process<'a> {
    /// Its file name is `{exe}`.
    pub program: &'a Path,
    /// Without one, `{rank}` is 0.
    pub rank: Option<u32>,
}

impl<'a> Process<'a> {
    /// With the rank that a launcher gave the calling process.
    pub fn of(program: &'a Path) -> Self {
        Self { program, rank: roctap_support::launch::rank() }
    }
}

/// The other names describe the calling process, and `unix_seconds` is `{time}`.
pub(crate) fn fill(template: &OsStr, process: &Process, unix_seconds: u64) -> PathBuf {
    let value = |name| -> OsString {
        match name {
            "exe" => process.program.file_name().unwrap_or_default().into(),
            "pid" => std::process::id().to_string().into(),
            "rank" => process.rank.unwrap_or(0).to_string().into(),
            "host" => {
                let name = std::fs::read_to_string("/proc/sys/kernel/hostname");
                name.as_deref().unwrap_or("localhost").trim().replace('/', "_").into()
            }
            _ => {
                let since = Duration::from_secs(unix_seconds.min(MAX_UNIX_SECONDS));
                let time = humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + since);
                time.to_string().replace(['-', ':'], "").into()
            }
        }
    };
    let mut pieces = template.as_bytes().split(|&byte| byte == b'{');
    let mut path = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let after = |name: &str| piece.strip_prefix(name.as_bytes())?.strip_prefix(b"}");
        match NAMES.iter().find_map(|&name| Some((name, after(name)?))) {
            Some((name, rest)) => path.extend(value(name).as_bytes().iter().chain(rest)),
            None => path.extend(b"{".iter().chain(piece)),
        }
    }
    OsString::from_vec(path).into()
}

/// The words that stand between braces.
pub(crate) fn names_in(template: &str) -> impl Iterator<Item = &str> {
    template.split('{').skip(1).filter_map(|piece| Some(piece.split_once('}')?.0))
}

/// The first `$NAME` or `${NAME}`.
pub(crate) fn variable_in(template: &str) -> Option<&str> {
    template.match_indices('$').find_map(|(at, _)| {
        let name = &template[at + 1..];
        let length = match name.starts_with('{') {
            true => name.find('}')? + 1,
            false => name.bytes().take_while(|&b| b.is_ascii_alphanumeric() || b == b'_').count(),
        };
        (length > 0).then(|| &template[at..=at + length])
    })
}

/// No shell has seen a path in a profile, so `~/` is replaced here.
pub(crate) fn from_home(path: &Path, home: Option<&Path>) -> PathBuf {
    match (path.as_os_str().as_bytes().strip_prefix(b"~/"), home) {
        (Some(rest), Some(home)) => home.join(OsStr::from_bytes(rest)),
        _ => path.into(),
    }
}
