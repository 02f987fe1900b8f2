//! Writes out a macro's use, for a change that only this use needs.
//!
//! The macros inside it stay as they are, but for those on the way to a changed token.

use super::{Speller, Text, text};
use crate::ir::Macro;
use crate::project::macros::{Definition, Macros, Token, expand};
use crate::rewrite::twins::macros_in;
use crate::rewrite::{Attempt, Refusal};
use crate::source::{FileId, Sources, Span};

struct Opened<'a> {
    sources: &'a Sources,
    usage: Span,
    macros: Vec<&'a Macro>,
}

impl<'a> Macros<'a> for Opened<'a> {
    fn text(&self, file: FileId) -> &'a [u8] {
        self.sources.get(file).map_or(&[], |source| &source.bytes)
    }

    fn definition(&mut self, name: &Token) -> Option<Span> {
        let is_argument = self.usage.contains(name.spelled()) && name.spelled().start > self.usage.start;
        self.macros.iter().find(|known| *known.name == name.text && !is_argument).map(|known| known.span)
    }
}

impl<'a> Speller<'a> {
    fn file(&self, span: Span) -> &'a [u8] {
        self.sources.get(span.file).map_or(&[], |source| &source.bytes)
    }

    pub fn definition(&self, known: &Macro) -> Definition<'a> {
        Definition::read(self.file(known.span), known.span)
    }

    /// The macro of a use, and those inside it that lead to one of the use's patches.
    pub fn opened_macros(&self, usage: Span) -> Vec<&'a Macro> {
        let mut all = macros_in(self.sources, self.unit, usage);
        let is_patched = |known: &mut &Macro| !self.patches_in(known.span, Some(usage)).is_empty();
        let mut opened = Vec::from_iter(all.extract_if(.., is_patched));
        while let Some(at) = all.iter().position(|outer| opened.iter().any(|inner| self.names(outer, inner))) {
            opened.push(all.remove(at));
        }
        opened.extend(all.into_iter().find(|known| self.uses.get(&usage) == Some(&known.span)));
        opened
    }

    fn names(&self, outer: &Macro, inner: &Macro) -> bool {
        self.definition(outer).body.iter().any(|token| token.text == *inner.name)
    }

    /// What a whole use expands to, with its patches made.
    pub fn expanded_use(&self, usage: Span) -> Attempt<Text<'a>> {
        let body = *self.uses.get(&usage).ok_or_else(Refusal::macro_in_the_way)?;
        Ok(text![&self.spell(&self.expansion(body, usage)?)?[..]])
    }

    /// What a stretch of the body of a use's macro expands to.
    pub(super) fn expansion(&self, stretch: Span, usage: Span) -> Attempt<Text<'a>> {
        let macros = self.opened_macros(usage);
        let is_operator = |token: &Token| token.text.starts_with('#') && stretch.contains(token.at());
        let hides_text = |known: &&Macro| {
            let is_inner = !known.span.contains(stretch);
            self.definition(known)
                .body
                .iter()
                .any(|token| is_operator(token) || is_inner && token.text.starts_with('#'))
        };
        if !self.uses.contains_key(&usage) || macros.iter().any(hides_text) {
            return Err(Refusal::macro_in_the_way());
        }
        let mut tokens = expand(Opened { sources: self.sources, usage, macros }, Token::all(self.file(usage), usage));
        tokens.retain(|token| token.path.get(1).is_some_and(|at| stretch.contains(*at)));
        self.level(&tokens, 1, usage)
    }

    /// `tokens` have the same path down to `depth`, where they are in one macro's body or one argument.
    fn level(&self, tokens: &[Token], depth: usize, usage: Span) -> Attempt<Text<'a>> {
        let at = |token: &Token| token.path[depth];
        let (Some(first), Some(last)) = (tokens.first(), tokens.last()) else { return Ok(text![]) };
        let whole = Span { end: at(last).end, ..at(first) };
        if usage.contains(whole) {
            return Ok(text![whole]);
        }
        let around = Span { start: whole.start.saturating_sub(1), end: whole.end + 1, ..whole };
        let (patches, mut text, mut done) = (self.patches_in(around, Some(usage)), Text::default(), whole.start);
        for run in tokens.chunk_by(|a, b| at(a) == at(b)) {
            let (span, is_written_here) = (at(&run[0]), run[0].path.len() == depth + 1);
            if span.end <= done {
                continue;
            }
            let covers = |patch: &Span| {
                patch.start >= done && patch.start < span.end && (is_written_here || patch.start <= span.start)
            };
            let patch = patches.iter().map(|(patch, _)| *patch).find(covers);
            let start = patch.map_or(span.start, |patch| patch.start.min(span.start)).max(done);
            text.push(if start > done { " " } else { "" });
            done = patch.map_or(span.end, |patch| patch.end.max(span.end));
            if is_written_here || patch.is_some() {
                let mut patched = Vec::new();
                self.write_source(Span { start, end: done, ..span }, Some(usage), &mut patched)?;
                text.push(&patched[..]);
            } else {
                text.push(self.level(run, depth + 1, usage)?);
            }
        }
        Ok(text)
    }
}
