//! Fills in the keys of `-d` and `-o`, such as `%pid%`, `{rank}`, `%h` and `%env{NAME}%`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use roctap_recording::Process;

/// Each with its letter, if it has one.
const KEYS: [(&str, Option<char>); 9] = [
    ("hostname", Some('h')),
    ("pid", Some('p')),
    ("job", Some('j')),
    ("rank", Some('r')),
    ("size", Some('s')),
    ("ppid", None),
    ("nid", None),
    ("tag", None),
    ("cwd", None),
];

/// These stay as they are written.
const UNKNOWN_KEYS: &str =
    "argv argt args arg0 arg1 arg2 arg3 arg4 pgid psid psize launch_date launch_time";

/// What is around the name of a variable.
const VARIABLES: [(&str, &str); 5] =
    [("%env{", "}%"), ("%ENV{", "}%"), ("$env{", "}"), ("$ENV{", "}"), ("%q{", "}")];

enum Piece {
    Text(OsString),
    Key(&'static str),
    /// Its value, which may differ between ranks.
    Variable(String),
}

#[derive(Default)]
pub struct Template {
    pieces: Vec<Piece>,
    /// Those of rocprofv3's keys in it that are not filled in.
    pub unknown_keys: Vec<&'static str>,
}

impl Template {
    pub fn new(path: &Path) -> Self {
        let (mut template, mut rest) = (Self::default(), path.as_os_str().as_bytes());
        while !rest.is_empty() {
            let (piece, length) = template.next_piece(rest);
            match (template.pieces.last_mut(), piece) {
                (Some(Piece::Text(text)), Piece::Text(more)) => text.push(more),
                (_, piece) => template.pieces.push(piece),
            }
            rest = &rest[length..];
        }
        template
    }

    fn next_piece(&mut self, rest: &[u8]) -> (Piece, usize) {
        let starts = |text: String| rest.starts_with(text.as_bytes());
        let is_named = |key: &&str| starts(format!("%{key}%")) || starts(format!("{{{key}}}"));
        let text = |length| (Piece::Text(OsStr::from_bytes(&rest[..length]).into()), length);
        if let Some(key) = UNKNOWN_KEYS.split(' ').find(is_named) {
            self.unknown_keys.push(key);
            return text(key.len() + 2);
        }
        let letter = || KEYS.iter().find(|it| it.1.is_some_and(|it| starts(format!("%{it}"))));
        match KEYS.iter().map(|it| it.0).find(is_named) {
            Some(key @ "cwd") => {
                (Piece::Text(env::current_dir().unwrap_or_default().into()), key.len() + 2)
            }
            Some(key) => (Piece::Key(key), key.len() + 2),
            None => {
                variable(rest).or_else(|| Some((Piece::Key(letter()?.0), 2))).unwrap_or(text(1))
            }
        }
    }

    /// The directory that it is in for every process.
    pub fn fixed_directory(&self) -> PathBuf {
        let Some(Piece::Text(text)) = self.pieces.first() else { return PathBuf::new() };
        let end = text.as_bytes().iter().rposition(|&byte| byte == b'/').map_or(0, |at| at + 1);
        OsStr::from_bytes(&text.as_bytes()[..end]).into()
    }

    /// Whether it may be different for each rank.
    pub fn tells_ranks_apart(&self) -> bool {
        let is_own =
            |it: &Piece| matches!(it, Piece::Key("pid" | "rank" | "nid") | Piece::Variable(_));
        self.pieces.iter().any(is_own)
    }

    pub fn fill(&self, process: &Process) -> OsString {
        let value = |key| match key {
            "hostname" => process.host.clone(),
            "pid" => process.pid.to_string(),
            "ppid" => process.parent_pid.to_string(),
            "rank" => process.rank.unwrap_or(0).to_string(),
            "size" => process.rank_count.unwrap_or(1).to_string(),
            "nid" => process.rank.unwrap_or(process.pid).to_string(),
            "job" => env::var("SLURM_JOB_ID").unwrap_or("0".into()),
            _ => process.program_name().into(),
        };
        let fill = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Key(key) => one_word(&value(*key)).into(),
            Piece::Variable(value) => one_word(value).into(),
        };
        self.pieces.iter().map(fill).collect()
    }
}

fn variable(rest: &[u8]) -> Option<(Piece, usize)> {
    VARIABLES.iter().find_map(|(before, after)| {
        let inside = rest.strip_prefix(before.as_bytes())?;
        let length =
            inside.iter().take_while(|&&it| it.is_ascii_alphanumeric() || it == b'_').count();
        inside[length..].starts_with(after.as_bytes()).then_some(())?;
        let value = env::var_os(OsStr::from_bytes(&inside[..length])).unwrap_or_default();
        Some((Piece::Variable(value.to_string_lossy().into()), before.len() + length + after.len()))
    })
}

/// A value never adds a level to the path.
fn one_word(value: &str) -> String {
    const BREAKS: [char; 3] = ['/', ' ', '\t'];
    match value.trim_start_matches(BREAKS) {
        ".." => "__".into(),
        value => value.replace(BREAKS, "_"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(3),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn every_process_stays_in_the_fixed_directory_at_one_depth(
            path in "(%|/|é|p|x|[{}]|%h|%pid%|%tag%|[{]rank[}]|%q[{]HOME[}]){0,12}",
            host in "[./ a]{0,4}",
        ) {
            let template = Template::new(path.as_ref());
            let filled = template.fill(&Process { host, ..Process::default() });
            let (filled, fixed) = (filled.to_str().unwrap(), template.fixed_directory());
            prop_assert!(filled.starts_with(fixed.to_str().unwrap()));
            prop_assert_eq!(filled.matches('/').count(), path.matches('/').count());
        }
    }

    #[test]
    fn keys_are_filled_in_however_they_are_spelled() {
        let (host, program) = ("a/b".into(), "/opt/app".into());
        let process = Process { host, program, pid: 7, rank: Some(3), ..Process::default() };
        for (path, filled, fixed) in [
            ("out/%hostname%/%pid%", "out/a_b/7", "out/"),
            ("/x/y/r%r-%p_{rank}of%size%/%tag%", "/x/y/r3-7_3of1/app", "/x/y/"),
            ("%nid%%ppid%/50%/{x}", "30/50%/{x}", ""),
            ("a/b/%pgid%", "a/b/%pgid%", "a/b/"),
            ("é/%env{CARGO_PKG_NAME}%-$ENV{NOT_SET}-%q{CARGO_PKG_NAME}", "é/roctap--roctap", "é/"),
        ] {
            let template = Template::new(path.as_ref());
            assert_eq!(template.fill(&process), filled);
            assert_eq!(template.fixed_directory().as_os_str(), fixed);
        }
    }
}
