//! gcc's option for leaving the throttled functions out of an instrumented build.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{self, Write};

use roctap_analysis::symbols::GccName;
use roctap_analysis::{Kind, Summary};

use super::functions;
use crate::terminal::{counted, say, shell_word};

const OPTION: &str = "-finstrument-functions-exclude-function-list=";

const CLANG: &str = "clang has no such option: give these functions \
    __attribute__((no_instrument_function)), or build with -finstrument-functions-after-inlining";

/// Unless all are asked for, further entries that match other functions are only counted.
const MAX_WIDE_ENTRIES: usize = 5;
const MAX_NAMES: usize = 3;
const MAX_NAME_CHARS: usize = 60;

/// Writes the option, or nothing if it would be empty, and says the rest on stderr.
///
/// A shell takes the output of `$(...)` as it is and parses what is pasted, so the option is quoted
/// only `for_terminal`.
pub fn write(
    out: &mut impl Write,
    summary: &Summary,
    for_terminal: bool,
    shows_all: bool,
) -> io::Result<()> {
    let mut entries = BTreeSet::new();
    let (mut others, mut nameless, mut turned_slow) = (Vec::new(), Vec::new(), Vec::new());
    for (callee, totals) in summary.functions.rows() {
        let (name, gcc) = (&*callee.name, callee.mangled.as_deref().and_then(GccName::of));
        let is_tiny =
            !totals.turned_slow && totals.total_ns / totals.calls.max(1) < totals.throttle_ns;
        match gcc {
            Some(gcc) if totals.throttled && is_tiny => drop(entries.insert(gcc.entry)),
            Some(gcc) => {
                turned_slow.extend(totals.throttled.then_some(name));
                others.push((gcc.whole, name));
            }
            None if totals.throttled && callee.kind == Kind::Function => nameless.push(name),
            None => {}
        }
    }
    let mention = |words: &str, names: &[&str]| mention(words, names, shows_all);
    let mut wide = entries.iter().filter_map(|entry| {
        let caught = others.iter().filter(|(whole, _)| whole.contains(entry));
        let caught: Vec<_> = caught.map(|&(_, name)| name).collect();
        (!caught.is_empty()).then_some((entry, caught))
    });
    for (entry, caught) in wide.by_ref().take(if shows_all { usize::MAX } else { MAX_WIDE_ENTRIES })
    {
        mention(&format!("gcc matches parts of names, so `{entry}` also leaves out"), &caught);
    }
    if let more @ 1.. = wide.count() {
        let more = counted(more as u64, "more entry matches", "more entries match");
        say(format_args!("{more} other functions too; --all names them"));
    }
    mention("as its mean was not always under tracer.throttle_ns, the list lacks", &turned_slow);
    mention("for want of a name that gcc knows, the list lacks", &nameless);
    for (kind, cure) in functions::cures(&summary.functions.rows()) {
        if kind != Kind::Function {
            say(format_args!("the list is only for functions; {cure}"));
        }
    }
    if entries.is_empty() {
        say("there is no throttled function to list");
        return Ok(());
    }
    say(CLANG);
    let entries: Vec<_> = entries.iter().map(|entry| entry.replace(',', r"\,")).collect();
    let list = entries.join(",");
    let list = if for_terminal { shell_word(OsStr::new(&list)) } else { list };
    writeln!(out, "{OPTION}{list}")
}

fn mention(words: &str, names: &[&str], shows_all: bool) {
    let named: Vec<_> = match shows_all {
        true => names.iter().map(|&name| name.into()).collect(),
        false => names.iter().take(MAX_NAMES).map(|name| shortened(name)).collect(),
    };
    match names.len() - named.len() {
        _ if names.is_empty() => {}
        0 => say(format_args!("{words} {}", named.join("; "))),
        more => {
            let more = counted(more as u64, "other", "others");
            say(format_args!("{words} {}; and {more}", named.join("; ")));
        }
    }
}

/// A long name loses its template arguments, and then its end.
fn shortened(name: &str) -> String {
    if name.chars().count() <= MAX_NAME_CHARS {
        return name.into();
    }
    let (mut short, mut depth) = (String::new(), 0u32);
    for character in name.chars() {
        let is_operator = || short.trim_end_matches('<').ends_with("operator");
        let opens = character == '<' && (depth > 0 || !is_operator());
        depth = depth.saturating_sub((character == '>').into());
        short.extend((depth == 0).then_some(character));
        depth += u32::from(opens);
    }
    match short.char_indices().nth(MAX_NAME_CHARS) {
        Some((end, _)) => format!("{}...", &short[..end]),
        None => short,
    }
}
