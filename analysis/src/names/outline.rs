//! Hides the parts of one name, the least useful first, but never the words that it must keep.

use unicode_segmentation::UnicodeSegmentation;

use super::syntax::{Span, Syntax, is_word};
use super::width;

/// All that is nested deeper goes in one step, which bounds the work.
const MAX_DEPTH: usize = 8;

/// The words that tell a name apart are not worth having without this much of the rest.
const MIN_CHARACTERS: usize = 6;

/// What becomes of a byte.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Shown,
    Dropped,
    /// One `…` stands for a run of hidden bytes that has any of these.
    Elided,
    Kept,
}

pub struct Outline<'a> {
    name: &'a str,
    syntax: Syntax,
    kept: Vec<Span>,
}

impl<'a> Outline<'a> {
    pub fn new(name: &'a str) -> Self {
        Self { name, syntax: Syntax::of(name), kept: Vec::new() }
    }

    pub fn fit(&self, columns: usize) -> String {
        let with = |kept, least| self.fit_keeping(kept, least, columns);
        with(&self.kept, MIN_CHARACTERS).or_else(|| with(&[], 0)).unwrap_or_default()
    }

    fn fit_keeping(&self, kept: &[Span], least: usize, columns: usize) -> Option<String> {
        let mut fates = vec![Fate::Shown; self.name.len()];
        kept.iter().for_each(|span| fates[span.clone()].fill(Fate::Kept));
        let fitting = |fates: &[Fate]| Some(self.render(fates)).filter(|it| width(it) <= columns);
        for (spans, fate) in self.steps() {
            for span in spans {
                let has_kept = fates[span.clone()].contains(&Fate::Kept);
                match (fate, has_kept) {
                    (Fate::Dropped, true) if self.syntax.parameters.contains(&span) => {
                        hide(&mut fates[span.start + 1..span.end - 1], Fate::Elided);
                    }
                    (Fate::Dropped, true) => {}
                    _ => hide(&mut fates[span], fate),
                }
            }
            if let Some(text) = fitting(&fates) {
                return Some(text);
            }
        }
        // The start says more than the end, unless it is a path.
        let tail_thirds = if self.name.starts_with('/') { 2 } else { 1 };
        let characters = self.name.grapheme_indices(true).map(|(at, _)| at);
        let shown = Vec::from_iter(characters.filter(|&at| fates[at] == Fate::Shown));
        let cut = |count: usize| {
            let (mut fates, tail) = (fates.clone(), count * tail_thirds / 3);
            let end = shown.get(shown.len() - tail).copied().unwrap_or(self.name.len());
            hide(&mut fates[shown[count - tail]..end], Fate::Elided);
            fitting(&fates)
        };
        let counts = Vec::from_iter(least..shown.len().min(columns));
        cut(*counts[..counts.partition_point(|&count| cut(count).is_some())].last()?)
    }

    /// In the order in which they are given up. The first is none, as the name may fit.
    fn steps(&self) -> Vec<(Vec<Span>, Fate)> {
        let Syntax { return_types, parameters, insides, namespaces, .. } = &self.syntax;
        let collapse = |level| {
            let wanted = insides.iter().filter(|(span, depth)| *depth == level && span.len() > 1);
            // Parameters that have gone leave no mark.
            let is_gone = |span: &Span| {
                let outer = parameters.partition_point(|it| it.end <= span.start);
                let mut around = parameters.get(outer).into_iter().chain(return_types);
                around.any(|it| it.contains(&span.start))
            };
            (wanted.map(|it| it.0.clone()).filter(|it| !is_gone(it)).collect(), Fate::Elided)
        };
        let (outer, inner): (Vec<_>, Vec<_>) = namespaces.iter().partition(|it| it.1 == 0);
        let dropped =
            |all: &[&(Span, usize)]| (all.iter().map(|it| it.0.clone()).collect(), Fate::Dropped);
        let mut steps = vec![
            (Vec::new(), Fate::Shown),
            (return_types.clone(), Fate::Dropped),
            (parameters.clone(), Fate::Dropped),
        ];
        steps.extend((1..=MAX_DEPTH).rev().map(collapse));
        // The last of the outer ones may be a class.
        let (far, near) = outer.split_at(outer.len().saturating_sub(1));
        steps.extend([dropped(&inner), collapse(0), dropped(far), dropped(near)]);
        steps
    }

    fn render(&self, fates: &[Fate]) -> String {
        let is_hidden = |fate: &Fate| matches!(fate, Fate::Dropped | Fate::Elided);
        let (mut text, mut at) = (String::new(), 0);
        for run in fates.chunk_by(|a, b| is_hidden(a) == is_hidden(b)) {
            if !is_hidden(&run[0]) {
                text += &self.name[at..at + run.len()];
            } else if run.contains(&Fate::Elided) {
                text.push('…');
            }
            at += run.len();
        }
        text
    }

    /// Its words without the namespaces or, if `are_all`, all of its tokens.
    fn tokens(&self, are_all: bool) -> Vec<Span> {
        let namespaces = &self.syntax.namespaces;
        let is_wanted = |token: &&Span| {
            let next = namespaces.get(namespaces.partition_point(|it| it.0.end <= token.start));
            let is_namespace = next.is_some_and(|it| it.0.contains(&token.start));
            are_all || is_word(&self.name[(*token).clone()]) && !is_namespace
        };
        self.syntax.tokens.iter().filter(is_wanted).cloned().collect()
    }
}

fn hide(fates: &mut [Fate], fate: Fate) {
    fates.iter_mut().for_each(|it| *it = fate.max(*it));
}

/// Has each name keep what it has at the first place where they are not all the same.
pub fn keep_first_difference(group: &mut [Outline]) {
    for are_all in [false, true] {
        let tokens = Vec::from_iter(group.iter().map(|it| it.tokens(are_all)));
        let text = |of: usize, at: usize| Some(&group[of].name[tokens[of].get(at)?.clone()]);
        let differs = |&at: &usize| (1..group.len()).any(|other| text(other, at) != text(0, at));
        if let Some(at) = (0..=tokens[0].len()).find(differs) {
            for (outline, tokens) in group.iter_mut().zip(&tokens) {
                outline.kept.extend(tokens.get(at).cloned());
            }
            return;
        }
    }
}
