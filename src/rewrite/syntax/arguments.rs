//! Edits a call through its brackets and commas, which leaves the arguments free for edits of their own.

use super::{Lexed, Patch, Speller, Text, TokenKind, text};
use crate::ir::{Call, Expr};
use crate::rewrite::{Attempt, Refusal};
use crate::source::Span;

pub struct Arguments {
    /// With a leading `::`.
    name: Span,
    /// The text before, between and after the arguments, from `(` to `)`.
    gaps: Vec<Span>,
    /// The macro use, if the call is written in a macro's body.
    pub usage: Option<Span>,
    /// `__VA_ARGS__` spells some of them, so that only the text before the first can be edited.
    pub is_packed: bool,
}

#[derive(Default)]
pub struct CallEdit<'a> {
    pub name: Option<Text<'a>>,
    /// Text before and after an argument.
    pub wraps: Vec<(usize, Text<'a>, Text<'a>)>,
    pub dropped: Vec<usize>,
    /// New arguments, by the index of the old one that they go before.
    pub added: Vec<(usize, Text<'a>)>,
}

impl Arguments {
    pub fn of(speller: &Speller, expr: &Expr, call: &Call) -> Attempt<Self> {
        Self::find(speller, expr, call).ok_or_else(Refusal::macro_in_the_way)
    }

    fn find(speller: &Speller, expr: &Expr, call: &Call) -> Option<Self> {
        // After `#define SHFL __shfl`, the macro gives only the name.
        let is_aliased = call.name_loc.in_macro.is_some() && call.name_loc.span.end < expr.loc.span.end;
        let body = expr.loc.in_macro.filter(|_| !is_aliased);
        let usage = body.map(|_| expr.loc.span);
        let mut name = if usage.is_some() { call.name_loc.in_macro? } else { call.name_loc.span };
        let whole = body.unwrap_or(expr.loc.span);
        let tokens: Vec<_> = if whole.start < whole.end {
            speller.sources.tokens(whole).collect()
        } else {
            speller.sources.tokens_to_close(name, false)
        };
        let mut depth = 0;
        let open = tokens.iter().rposition(|token| {
            depth += token.nesting();
            depth == 0
        })?;
        if !tokens[open].is("(") || open == 0 {
            return None;
        }
        if tokens[open - 1].is(")") && tokens[0].is("(") && tokens[1].span == name {
            name = Span { start: tokens[0].span.start, ..tokens[open - 1].span };
        }
        if tokens[0].is("::") && tokens[1].span == name {
            name.start = tokens[0].span.start;
        }
        let in_argument = |at: Span| call.args.iter().any(|arg| arg.loc.in_macro.unwrap_or(arg.loc.span).contains(at));
        let mut delimiters = Vec::new();
        for (index, token) in tokens.iter().enumerate().skip(open) {
            depth += token.nesting();
            if index == open || depth == 0 || (depth == 1 && token.is(",") && !in_argument(token.span)) {
                delimiters.push(index);
            }
        }
        let last = tokens.len() - 1;
        let gap = |&index: &usize| Span {
            start: if index == open { tokens[open].span.start } else { tokens[index - 1].span.end },
            end: if index == last { tokens[last].span.end } else { tokens[index + 1].span.start },
            ..name
        };
        let gaps: Vec<_> = if open + 1 == last {
            vec![Span { end: tokens[last].span.end, ..tokens[open].span }]
        } else {
            delimiters.iter().map(gap).collect()
        };
        let has_directive =
            gaps.iter().any(|gap| speller.sources.all_tokens(*gap).any(|t| t.kind == TokenKind::Directive));
        let is_packed = tokens.iter().any(|token| token.is("__VA_ARGS__"));
        let is_spelled = is_packed || gaps.len() == call.args.len() + 1;
        (is_spelled && !has_directive).then_some(Self { name, gaps, usage, is_packed })
    }

    /// The text of an argument, with its brackets.
    pub fn argument(&self, index: usize) -> Span {
        Span { start: self.gaps[index].end, end: self.gaps[index + 1].start, ..self.name }
    }

    pub fn edit<'a>(&self, speller: &mut Speller<'a>, edit: CallEdit<'a>) -> Attempt<()> {
        let usage = self.usage;
        if self.is_packed
            && !(edit.wraps.is_empty() && edit.dropped.is_empty() && edit.added.iter().all(|it| it.0 == 0))
        {
            return Err(Refusal::macro_in_the_way());
        }
        if let Some(text) = edit.name {
            speller.patch(Patch { span: self.name, usage, text })?;
        }
        let count = self.gaps.len() - 1;
        let kept: Vec<_> = (0..count).filter(|index| !edit.dropped.contains(index)).map(Some).collect();
        let bounds: Vec<_> = [None].into_iter().chain(kept).chain([None]).collect();
        for pair in bounds.windows(2) {
            let (left, right) = (pair[0], pair[1]);
            let (first, last) = (left.map_or(0, |left| left + 1), right.unwrap_or(count));
            let wrap = |side: Option<usize>| edit.wraps.iter().find(|wrap| Some(wrap.0) == side);
            let added: Vec<_> = edit.added.iter().filter(|new| (first..=last).contains(&new.0)).collect();
            if first == last && added.is_empty() && wrap(left).is_none() && wrap(right).is_none() {
                continue;
            }
            let bytes = |index: usize| text![speller.sources.bytes(self.gaps[index])];
            let added = Text::join(added.into_iter().map(|new| new.1.clone()), ", ");
            let comma = if added.is_empty() { "" } else { ", " };
            let between = match (left, right) {
                (None, None) => text!["(", added, ")"],
                (Some(_), None) => text![comma, added, bytes(last)],
                (_, Some(_)) => text![bytes(first), added, comma],
            };
            let after_left = wrap(left).map(|wrap| wrap.2.clone()).unwrap_or_default();
            let before_right = wrap(right).map(|wrap| wrap.1.clone()).unwrap_or_default();
            let span = Span { end: self.gaps[last].end, ..self.gaps[first] };
            speller.patch(Patch { span, usage, text: text![after_left, between, before_right] })?;
        }
        Ok(())
    }
}
