//! Turns the bytes of one profile into keys and values, each with its line.

use std::borrow::Cow;

use toml::de::{DeTable, DeValue};
use toml_parser::lexer::TokenKind;

use crate::problem::{Origin, Problem, quote};
use crate::schema::MAX_NESTING;
use crate::spare_stack;
use crate::value::Raw;

/// A key with its tables, and its value.
pub struct Assignment {
    pub key: String,
    pub raw: Result<Raw, String>,
    pub line: usize,
}

/// In the order of the file, which messages call `file`.
pub fn parse(file: &str, bytes: &[u8]) -> Result<Vec<Assignment>, Problem> {
    spare_stack::run(|| parse_here(file, bytes))
}

fn parse_here(file: &str, bytes: &[u8]) -> Result<Vec<Assignment>, Problem> {
    let problem =
        |line, message| Problem::new(&Origin::Profile { file: file.into(), line }, message);
    let text = decode(bytes)
        .map_err(|line| problem(line, "this is not UTF-8 text; save the file as UTF-8".into()))?;
    let ends: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let line_at = |offset| 1 + ends.partition_point(|&end| end < offset);
    if let Some(offset) = too_deep(&text) {
        let message = format!("this nests more than {MAX_NESTING} deep; use a [table] with keys");
        return Err(problem(line_at(offset), message));
    }
    let table = DeTable::parse(&text).map_err(|error| {
        let line = line_at(error.span().map_or(0, |span| span.start));
        let source = text.split('\n').nth(line - 1).unwrap_or_default();
        problem(line, explain(error.message(), source.strip_suffix('\r').unwrap_or(source)))
    })?;
    let mut assignments = Vec::new();
    flatten("", table.get_ref(), &line_at, &mut assignments);
    assignments.sort_unstable_by_key(|assignment| assignment.line);
    Ok(assignments)
}

/// One value in TOML's notation.
pub fn value(text: &str) -> Option<Raw> {
    let parse = || raw(DeValue::parse(text).ok()?.get_ref());
    too_deep(text).is_none().then(|| spare_stack::run(parse)).flatten()
}

/// UTF-8, or UTF-16 with its byte order mark. The error is the first line that is neither.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, usize> {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| match rest.as_chunks() {
        (pairs, []) => char::decode_utf16(pairs.iter().map(|&pair| unit(pair)))
            .collect::<Result<_, _>>()
            .map_err(|_| 1),
        _ => Err(1usize),
    };
    let text: Cow<str> = match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes)?,
        _ => str::from_utf8(bytes)
            .map_err(|error| bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count())?
            .trim_start_matches('\u{feff}')
            .into(),
    };
    match text.split_once('\0') {
        Some((before, _)) => Err(before.split('\n').count()),
        None => Ok(text),
    }
}

/// The parser's own limit is 80 keys within each of 80 brackets, and it recurses for each.
fn too_deep(text: &str) -> Option<usize> {
    let (mut closers, mut dots) = (Vec::new(), 0);
    for token in toml_parser::Source::new(text).lex() {
        match token.kind() {
            TokenKind::LeftSquareBracket => closers.push(TokenKind::RightSquareBracket),
            TokenKind::LeftCurlyBracket => closers.push(TokenKind::RightCurlyBracket),
            TokenKind::Dot => dots += 1,
            TokenKind::Equals | TokenKind::Comma | TokenKind::Newline => dots = 0,
            kind => _ = closers.pop_if(|closer| *closer == kind),
        }
        // The slack is for a path that lacks its quotes, which gets a better message later.
        if closers.len() > MAX_NESTING || dots > 2 * MAX_NESTING {
            return Some(token.span().start());
        }
    }
    None
}

/// Adds the usual cure to the parser's words.
fn explain(error: &str, line: &str) -> String {
    let cure = if line.contains('\r') {
        "end each line with LF or CR LF"
    } else if line.contains(['\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}']) {
        "use straight quotes"
    } else if line.contains(['\u{a0}', '\u{200b}', '\u{feff}']) {
        "remove the no-break space or invisible character"
    } else if error.contains("escape") {
        r"put text with backslashes in single quotes, as in '\d+'"
    } else if error.contains("duplicate") {
        "give each key and table once"
    } else {
        "write key = value, with text, durations and sizes in quotes"
    };
    format!("{error}, in {}; {cure}", quote(line.trim()))
}

fn flatten(
    prefix: &str,
    table: &DeTable,
    line_at: &dyn Fn(usize) -> usize,
    assignments: &mut Vec<Assignment>,
) {
    for (name, value) in table {
        let key = format!("{prefix}{}", name.get_ref());
        match value.get_ref() {
            // A key that is too long or deep is refused later, and must not multiply until then.
            DeValue::Table(inner) if crate::spelling::normalize(&key).is_ok() => {
                flatten(&(key + "."), inner, line_at, assignments);
            }
            other => {
                let raw = raw(other).ok_or_else(|| {
                    format!("`{key}` must be one value or a flat list of them, with no NUL")
                });
                assignments.push(Assignment { key, raw, line: line_at(name.span().start) });
            }
        }
    }
}

fn raw(value: &DeValue) -> Option<Raw> {
    let scalar = |value: &DeValue| {
        let text = match value {
            DeValue::String(text) if !text.contains('\0') => text.to_string(),
            DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.to_string(), |number| number.to_string()),
            DeValue::Float(number) => number.as_str().into(),
            DeValue::Boolean(switch) => switch.to_string(),
            DeValue::Datetime(time) => time.to_string(),
            _ => return None,
        };
        Some(text.into())
    };
    match value {
        DeValue::Array(items) => {
            items.iter().map(|item| scalar(item.get_ref())).collect::<Option<_>>().map(Raw::Many)
        }
        _ => scalar(value).map(Raw::One),
    }
}
