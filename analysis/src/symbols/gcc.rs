//! What gcc's `-finstrument-functions-exclude-function-list` can be told of a function.
//!
//! gcc leaves out each function whose name, as gcc prints it, contains an entry. That name has its
//! scopes and no parameters. gcc spells template arguments, lambdas and some types in its own way
//! and leaves out defaults, so only what follows the last of those can be known from a symbol.

use cpp_demangle::DemangleOptions;

use super::demangle;

/// Longest first, so that the first match is the whole operator.
const OPERATORS: [&str; 41] = [
    "<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++",
    "--", "->", "+=", "-=", "*=", "/=", "%=", "^=", "&=", "|=", "\"\"", "<", ">", "+", "-", "*",
    "/", "%", "^", "&", "|", "~", "!", "=", ",", " ",
];

/// Symbols abbreviate these, which gcc prints as the templates that they are.
const ABBREVIATED: [&str; 4] = ["string", "istream", "ostream", "iostream"];

/// A function's name as gcc prints it, as far as its symbol tells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GccName {
    /// Close to the whole of it. An entry that this contains leaves the function out.
    pub whole: String,
    /// A part of it that is certain. It has no space, so that it stays one word in a shell.
    pub entry: String,
}

/// What lies between two `::`.
struct Part<'a> {
    /// An identifier or an operator. A lambda or a type with no name has none.
    name: &'a str,
    /// Template arguments, parameters and qualifiers.
    rest: &'a str,
}

impl GccName {
    /// `None` for Rust, and for a symbol that has nothing of the name in it.
    pub fn of(symbol: &str) -> Option<Self> {
        let (stem, _) = demangle::split(symbol);
        if stem == "MAIN__" || demangle::rust(symbol).is_some() {
            return None;
        }
        let name = if stem.starts_with("_Z") {
            let options = DemangleOptions::new().no_params().no_return_type();
            let name = demangle::cpp(stem, &options).or_else(|| demangle::template_name(stem))?;
            Self::of_cpp(&name, stem.starts_with("_ZZ"))?
        } else if let Some(name) = demangle::fortran(stem) {
            let procedure = name.rsplit("::").next()?;
            Self { whole: procedure.into(), entry: procedure.into() }
        } else {
            // gfortran adds the underscore, and a C name still contains the rest.
            Self { whole: stem.into(), entry: stem.strip_suffix('_').unwrap_or(stem).into() }
        };
        // An assembler's symbol may hold anything, and the entry is meant for a command line.
        if !stem.starts_with("_Z") && !name.entry.chars().all(|c| is_identifier(c) || c == '.') {
            return None;
        }
        let is_odd = |c: char| c.is_whitespace() || c.is_control() || c == '\\';
        (!name.entry.is_empty() && !name.entry.contains(is_odd)).then_some(name)
    }

    /// A function inside another has that one's parameters in its scope, which `name` may lack.
    fn of_cpp(name: &str, is_local: bool) -> Option<Self> {
        let mut name = name.replace("(anonymous namespace)", "{anonymous}");
        while let Some((before, rest)) = name.split_once("[abi:") {
            name = [before, rest.split_once(']')?.1].concat();
        }
        let parts = split(&name);
        let (own, scopes) = parts.split_last()?;
        let mut entry = match own.name.split_once(' ') {
            Some(_) if scopes.is_empty() => own.rest.split(|c: char| !c.is_alphabetic()).next()?,
            Some((keyword, _)) => keyword,
            None => own.name,
        }
        .to_owned();
        if own.rest.starts_with('<') && own.name.ends_with(is_identifier) {
            entry.push('<');
        }
        let in_std = scopes.len() == 2 && scopes[0].name == "std";
        for scope in scopes.iter().rev().take(if is_local { 1 } else { usize::MAX }) {
            let is_plain = scope.rest.is_empty() && !(in_std && ABBREVIATED.contains(&scope.name));
            entry = format!("{}::{entry}", if is_plain { scope.name } else { ">" });
            if !is_plain {
                break;
            }
        }
        let spelled = parts.iter().map(|Part { name, rest }| match *name {
            "" => "<lambda>".into(),
            _ => [*name, rest].concat(),
        });
        Some(Self { whole: spelled.collect::<Vec<_>>().join("::"), entry })
    }
}

fn is_identifier(c: char) -> bool {
    c.is_alphanumeric() || "_$~".contains(c)
}

fn split(mut text: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    loop {
        let operator = text.strip_prefix("operator").and_then(|rest| {
            let symbol = OPERATORS.iter().find(|symbol| rest.starts_with(**symbol))?;
            Some("operator".len() + symbol.len())
        });
        let anonymous = text.starts_with("{anonymous}").then_some("{anonymous}".len());
        let length = operator.or(anonymous).or_else(|| text.find(|c| !is_identifier(c)));
        let (name, rest) = text.split_at(length.unwrap_or(text.len()));
        // The type of a conversion may have scopes of its own.
        let Some(end) = next_scope(rest).filter(|_| !name.ends_with(' ')) else {
            parts.push(Part { name, rest });
            return parts;
        };
        parts.push(Part { name, rest: &rest[..end] });
        text = &rest[end + "::".len()..];
    }
}

/// The first `::` outside any brackets.
fn next_scope(text: &str) -> Option<usize> {
    let mut depth = 0usize;
    for (at, c) in text.char_indices() {
        match c {
            '<' | '(' | '{' => depth += 1,
            '>' | ')' | '}' => depth = depth.saturating_sub(1),
            ':' if depth == 0 && text[at..].starts_with("::") => return Some(at),
            _ => {}
        }
    }
    None
}
