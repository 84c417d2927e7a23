//! Finds the parts of a demangled C++ or Rust name, in any text. What does not parse is no part.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

/// Bytes of the name.
pub type Span = Range<usize>;

const ANONYMOUS: &str = "(anonymous namespace)::";
const QUALIFIERS: [&str; 5] = ["const", "volatile", "unsigned", "signed", "long"];

/// A longer identifier, such as Tensile's, is a list of words with `_` between them.
const MAX_WORD: usize = 40;
/// A hash has no `_`.
const MAX_PIECE: usize = 16;

#[derive(Default)]
pub struct Syntax {
    pub return_types: Vec<Span>,
    /// The outermost lists, with their parentheses.
    pub parameters: Vec<Span>,
    /// What each pair of `<>` or `()` holds, and how many pairs are around that pair.
    pub insides: Vec<(Span, usize)>,
    /// Each with its `::`, and how many pairs are around it.
    pub namespaces: Vec<(Span, usize)>,
    /// Words and single other characters, which make up the whole name.
    pub tokens: Vec<Span>,
}

impl Syntax {
    pub fn of(name: &str) -> Self {
        let mut syntax = Self::default();
        let mut open: Vec<(usize, &str)> = Vec::new();
        for token in tokens(name) {
            let (before, text) = (&name[..token.start], &name[token.clone()]);
            let is_operator =
                ["operator", "operator<", "operator>"].iter().any(|it| before.ends_with(it));
            match text {
                ANONYMOUS => syntax.namespaces.push((token.clone(), open.len())),
                "(" => open.push((token.start, text)),
                "<" if !is_operator && !name[token.end..].starts_with([' ', '=']) => {
                    open.push((token.start, text));
                }
                ">" if is_operator || before.ends_with('-') => {}
                ">" | ")" => {
                    // A comparison among template arguments never closes.
                    while text == ")" && open.pop_if(|it| it.1 == "<").is_some() {}
                    if let Some((start, _)) = open.pop_if(|it| (it.1 == "<") == (text == ">")) {
                        syntax.close(name, start..token.end, open.len());
                    }
                }
                _ if is_word(text) && name[token.end..].starts_with("::") => {
                    // An operator or a closure is known only by its class or function.
                    let rest = &name[token.end + 2..];
                    if text != "const" && !rest.starts_with("operator") && !rest.starts_with('{') {
                        syntax.namespaces.push((token.start..token.end + 2, open.len()));
                    }
                }
                _ => {}
            }
            match text.len() > MAX_WORD {
                true => syntax.tokens.extend(pieces(text, token.start)),
                false => syntax.tokens.push(token),
            }
        }
        syntax
    }

    fn close(&mut self, name: &str, pair: Span, depth: usize) {
        let before = &name[..pair.start];
        let is_call = name[pair.start..].starts_with('(');
        if is_call && (before.is_empty() || before.ends_with(' ') || before.ends_with("operator")) {
            return;
        }
        if is_call && depth == 0 {
            // Only a template's name holds its return type.
            if self.parameters.is_empty() && (before.ends_with('>') || before.starts_with("void "))
            {
                self.return_types.extend(return_type(before));
            }
            self.parameters.push(pair.clone());
        }
        self.insides.push((pair.start + 1..pair.end - 1, depth));
    }
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(|it: char| it.is_alphanumeric() || it == '_')
}

fn tokens(name: &str) -> Vec<Span> {
    let mut tokens: Vec<Span> = Vec::new();
    for (start, text) in name.grapheme_indices(true) {
        match tokens.last_mut() {
            Some(last) if start < last.end => last.end = last.end.max(start + text.len()),
            Some(last) if is_word(text) && is_word(&name[last.clone()]) => last.end += text.len(),
            _ if name[start..].starts_with(ANONYMOUS) => {
                tokens.push(start..start + ANONYMOUS.len())
            }
            _ => tokens.push(start..start + text.len()),
        }
    }
    tokens
}

fn pieces(word: &str, offset: usize) -> Vec<Span> {
    let (mut pieces, mut is_open) = (Vec::<Span>::new(), false);
    for (start, text) in word.grapheme_indices(true) {
        match pieces.last_mut().filter(|last| is_open && text != "_" && last.len() < MAX_PIECE) {
            Some(last) => last.end += text.len(),
            None => pieces.push(offset + start..offset + start + text.len()),
        }
        is_open = text != "_";
    }
    pieces
}

/// `head` ends with a function's name. A caller's label may come before the type.
fn return_type(head: &str) -> Option<Span> {
    let (mut starts, mut depth) = (vec![0], 0usize);
    for (at, byte) in head.bytes().enumerate() {
        match byte {
            b'<' | b'(' => depth += 1,
            b'>' | b')' => depth = depth.saturating_sub(1),
            b' ' if depth == 0 => starts.push(at + 1),
            _ => {}
        }
    }
    let end = starts.pop()?;
    let (mut start, mut has_type) = (end, false);
    while let Some(earlier) = starts.pop() {
        let word = head[earlier..start].trim_end_matches([' ', '*', '&']);
        let is_qualifier = QUALIFIERS.contains(&word);
        if !word.starts_with(|it: char| it.is_alphabetic() || it == '_')
            || has_type && !is_qualifier
        {
            break;
        }
        (start, has_type) = (earlier, has_type || !["const", "volatile"].contains(&word));
    }
    has_type.then_some(start..end)
}
