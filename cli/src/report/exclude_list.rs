//! gcc's option for leaving the throttled functions out of an instrumented build.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{self, Write};

use roctap_analysis::symbols::GccName;
use roctap_analysis::{Kind, Summary};

use crate::terminal::{counted, say, shell_word};

const OPTION: &str = "-finstrument-functions-exclude-function-list=";

const CLANG: &str = "clang has no such option: give these functions \
    __attribute__((no_instrument_function)), or build with -finstrument-functions-after-inlining";

/// Writes the option, or nothing if it would be empty, and says the rest on stderr.
///
/// A shell takes the output of `$(...)` as it is and parses what is pasted, so the option is quoted
/// only `for_terminal`.
pub fn write(out: &mut impl Write, summary: &Summary, for_terminal: bool) -> io::Result<()> {
    let mut entries = BTreeSet::new();
    let (mut others, mut nameless, mut turned_slow) = (Vec::new(), Vec::new(), Vec::new());
    for (callee, totals) in summary.functions.rows() {
        let (name, gcc) = (&*callee.name, callee.mangled.as_deref().and_then(GccName::of));
        let is_tiny = totals.total_ns / totals.calls.max(1) < totals.throttle_ns;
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
    for entry in &entries {
        let caught = others.iter().filter(|(whole, _)| whole.contains(entry));
        let caught: Vec<_> = caught.map(|&(_, name)| name).collect();
        mention(&format!("gcc matches parts of names, so `{entry}` also leaves out"), &caught);
    }
    mention("as its mean is not under tracer.throttle_ns, the list lacks", &turned_slow);
    mention("for want of a name that gcc knows, the list lacks", &nameless);
    if entries.is_empty() {
        say("there is no throttled function to list");
        return Ok(());
    }
    say(CLANG);
    let entries: Vec<_> = entries.iter().map(|entry| entry.replace(',', r"\,")).collect();
    let list = entries.join(",");
    let list = if for_terminal { shell_word(OsStr::new(&list)) } else { list.into() };
    out.write_all(&[OPTION.as_bytes(), &list, b"\n"].concat())
}

fn mention(words: &str, names: &[&str]) {
    const NAMED: usize = 3;
    let Some(named) = names.chunks(NAMED).next() else { return };
    match names.len() - named.len() {
        0 => say(format_args!("{words} {}", named.join("; "))),
        more => {
            let more = counted(more as u64, "other", "others");
            say(format_args!("{words} {}; and {more}", named.join("; ")));
        }
    }
}
