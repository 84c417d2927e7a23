//! What the what-ifs multiply each piece of time by.

use roctap_config::spelling::nearest;

use super::activity::Piece;
use super::model::Model;
use super::{Unanswerable, WhatIf, Work};

/// How many names are compared with one that matches none.
const MAX_COMPARED: usize = 10_000;
const MAX_COMPARED_BYTES: usize = 200;

/// The names and the scopes that one what-if applies to, by their ids.
#[derive(Debug)]
pub(super) struct Matches {
    pub names: Vec<bool>,
    scopes: Vec<bool>,
    factor: f64,
}

#[derive(Debug)]
pub(super) struct Factors(pub Vec<Matches>);

impl Factors {
    pub fn new(model: &Model, what_if: &[WhatIf]) -> Result<Self, Unanswerable> {
        what_if.iter().map(|it| Matches::new(model, it)).collect::<Result<_, _>>().map(Self)
    }

    /// A function or a range is scaled with all that runs inside it, and once however deep it is.
    pub fn scale(&self, piece: &Piece) -> u64 {
        let applies = |it: &&Matches| {
            it.names[piece.name as usize] || it.scopes.get(piece.scope as usize) == Some(&true)
        };
        let length_ns = piece.end_ns - piece.begin_ns;
        let factor = self.0.iter().filter(applies).map(|it| it.factor).reduce(|a, b| a * b);
        let factor = factor.filter(|&factor| factor != 1.0);
        factor.map_or(length_ns, |factor| (length_ns as f64 * factor).round() as u64)
    }
}

impl Matches {
    fn new(model: &Model, WhatIf { name: wanted, factor }: &WhatIf) -> Result<Self, Unanswerable> {
        // A gap's name is ours, and must not be caught by a word that is meant for the program's.
        let matches = |(name, work): (&str, Work)| match work {
            Work::Gap => name == wanted,
            _ => name.contains(wanted.as_str()),
        };
        let mut names: Vec<_> = model.names.iter().map(matches).collect();
        for thread in &model.threads {
            // The same goes for a thread's, which holds the program's name.
            let name = thread.activity.name;
            names[name as usize] &= wanted.starts_with("thread ");
        }
        if !names.contains(&true) {
            let all = model.names.iter().map(|(name, _)| name).take(MAX_COMPARED);
            let short = all.map(|name| &name[..name.floor_char_boundary(MAX_COMPARED_BYTES)]);
            let nearest = nearest(wanted, short).map(String::from);
            return Err(Unanswerable::WhatIf { wanted: wanted.clone(), nearest });
        }
        let mut scopes = Vec::with_capacity(model.scopes.all.len());
        for scope in &model.scopes.all {
            let is_within = scope.within.iter().any(|&it| scopes.get(it as usize) == Some(&true));
            scopes.push(is_within || names[scope.name as usize]);
        }
        Ok(Self { names, scopes, factor: *factor })
    }
}
