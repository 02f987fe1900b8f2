//! The tokens of one declaration after macro expansion, and the shapes that brackets and keywords give them.
//!
//! They supply what libclang's cursors lack: exact places, the roles of a loop's parts, dependent names, inline PTX,
//! and the code that an error dropped.

mod cache;
mod expand;
pub mod preprocessed;

use std::ops::Range;

pub use self::cache::Texts;
use self::preprocessed::{Inclusion, Preprocessed, is_built_in};
use crate::project::lexer::Kind;
pub use crate::project::macros::Token;
use crate::project::macros::join;
pub use crate::project::outline::DEEPEST;
use crate::source::{Loc, Span};

/// Indexes of tokens.
pub type Run = Range<usize>;

/// A name such as `a::b<T>::template c<1>`.
#[derive(Clone, Debug)]
pub struct QualifiedName {
    pub run: Run,
    /// `b`
    pub qualifier: Option<usize>,
    /// `c`
    pub name: usize,
    /// `1`
    pub arguments: Option<Run>,
}

pub struct Text<'a> {
    pub tokens: Vec<Token<'a>>,
    pub span: Span,
    /// For a bracket, the index of its partner. For any other token and a bracket with no partner, its own.
    partners: Vec<u32>,
}

impl<'a> Text<'a> {
    pub fn new(record: &Preprocessed<'a>, span: Span, inclusion: Option<Inclusion>) -> Self {
        let tokens = expand::tokens(record, span, inclusion);
        let mut partners: Vec<u32> = (0..tokens.len() as u32).collect();
        let mut open: Vec<(usize, &str)> = Vec::new();
        for (at, token) in tokens.iter().enumerate() {
            match &*token.text {
                "(" => open.push((at, ")")),
                "[" => open.push((at, "]")),
                "{" => open.push((at, "}")),
                closer @ (")" | "]" | "}") => {
                    if let Some(back) = open.iter().rev().take(8).position(|(_, wanted)| *wanted == closer) {
                        let depth = open.len() - 1 - back;
                        partners.swap(at, open[depth].0);
                        open.truncate(depth);
                    }
                }
                _ => {}
            }
        }
        Text { tokens, span, partners }
    }

    /// Empty outside the text.
    pub fn get(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", |token| &token.text)
    }

    pub fn is(&self, at: usize, text: &str) -> bool {
        self.get(at) == text
    }

    pub fn kind(&self, at: usize) -> Option<Kind> {
        self.tokens.get(at).map(|token| token.kind)
    }

    pub fn is_word(&self, at: usize) -> bool {
        self.kind(at) == Some(Kind::Word)
    }

    pub fn partner(&self, at: usize) -> usize {
        self.partners.get(at).map_or(at, |&partner| partner as usize)
    }

    /// The index after the token, or after the whole group that it opens.
    pub fn after(&self, at: usize) -> usize {
        self.partner(at).max(at) + 1
    }

    /// What lies between the bracket at `open` and its partner, if it is that bracket.
    pub fn inside(&self, open: usize, bracket: &str) -> Option<Run> {
        (self.is(open, bracket) && self.partner(open) > open).then(|| open + 1..self.partner(open))
    }

    /// The tokens of a run that are in none of its brackets. An opening bracket is one of them.
    pub fn outer(&self, run: Run) -> impl Iterator<Item = usize> {
        let end = run.end.min(self.tokens.len());
        std::iter::successors(Some(run.start), |&at| Some(self.after(at))).take_while(move |&at| at < end)
    }

    pub fn find(&self, run: Run, text: &str) -> Option<usize> {
        self.outer(run).find(|&at| self.is(at, text))
    }

    /// The start of a run, as much as tells it from others.
    pub fn spell(&self, run: Run) -> String {
        const MOST_TOKENS: usize = 64;
        self.spell_whole(run.start..run.end.min(run.start + MOST_TOKENS))
    }

    /// The run's tokens with no spaces but between words.
    pub fn spell_whole(&self, run: Run) -> String {
        let space = |at: usize| if at > run.start && self.is_word(at) && self.is_word(at - 1) { " " } else { "" };
        run.clone().flat_map(|at| [space(at), self.get(at)]).collect()
    }

    pub fn loc(&self, run: Run) -> Loc {
        let (Some(first), Some(last)) = (self.tokens.get(run.start), self.tokens.get(run.end.max(run.start + 1) - 1))
        else {
            return Loc { span: Span { start: self.span.end, ..self.span }, in_macro: None };
        };
        if first.is_plain() && last.is_plain() {
            return Loc { span: Span { end: last.at().end, ..first.at() }, in_macro: None };
        }
        let path = join(&first.path, &last.path);
        let span = *path.iter().rfind(|step| path[0].contains(**step)).unwrap_or(&path[0]);
        Loc { span, in_macro: path.last().copied().filter(|&inner| inner != span && !is_built_in(inner.file)) }
    }

    /// As `loc`, with the hint before a loop.
    pub fn statement_loc(&self, run: Run) -> Loc {
        let mut loc = self.loc(run.clone());
        if let Some(first) = self.tokens.get(run.start).filter(|first| first.is_plain()) {
            loc.span.start = first.hint.unwrap_or(loc.span.start);
        }
        loc
    }

    /// The index after the `>` that would close template arguments opened at `open`.
    pub fn after_angles(&self, open: usize) -> Option<usize> {
        self.after_angles_with_defaults(open).filter(|&end| self.find(open..end, "=").is_none())
    }

    /// The same for template parameters.
    pub fn after_angles_with_defaults(&self, open: usize) -> Option<usize> {
        const FURTHEST: usize = 256;
        let mut depth = 0;
        for at in self.outer(open..usize::MAX).take(if self.is(open, "<") { FURTHEST } else { 0 }) {
            match self.get(at) {
                "<" if at == open || self.is_word(at - 1) => depth += 1,
                ">" if depth == 1 => return Some(at + 1),
                ">" => depth -= 1,
                ";" | ")" | "]" | "}" => return None,
                _ => {}
            }
        }
        None
    }

    /// Reads the name at `start`. `takes_arguments` is asked about a `<...>` that no `::` follows, with the index of
    /// the name before it and the index after it.
    pub fn name(&self, start: usize, takes_arguments: impl Fn(usize, usize) -> bool) -> Option<QualifiedName> {
        let (mut at, mut qualifier) = (start + usize::from(self.is(start, "::")), None);
        loop {
            let is_template = self.is(at, "template");
            at += usize::from(is_template) + usize::from(self.is(at, "~"));
            if !self.is_word(at) {
                return None;
            }
            let angles = self
                .after_angles(at + 1)
                .filter(|&end| is_template || self.is(end, "::") && self.is_word(end + 1) || takes_arguments(at, end));
            let end = angles.unwrap_or(at + 1);
            if !self.is(end, "::") || self.is(end + 1, "*") {
                return Some(QualifiedName {
                    run: start..end,
                    qualifier,
                    name: at,
                    arguments: angles.map(|end| at + 2..end - 1),
                });
            }
            (qualifier, at) = (Some(at), end + 1);
        }
    }

    /// Cuts a list at its commas, but for those in brackets or in template arguments.
    pub fn split(&self, run: Run, takes_arguments: impl Fn(usize, usize) -> bool) -> Vec<Run> {
        let (mut parts, mut start, mut at) = (Vec::new(), run.start, run.start);
        while at < run.end {
            if self.is(at, ",") {
                parts.push(start..at);
                start = at + 1;
            }
            at = self
                .name(at, |name, end| end <= run.end && takes_arguments(name, end))
                .map_or(self.after(at), |name| name.run.end);
        }
        parts.extend((start < run.end).then_some(start..run.end));
        parts
    }

    /// What stands in the parentheses of an `if`, loop or `switch`.
    pub fn header(&self, keyword: usize) -> Option<Run> {
        self.inside(keyword + 1 + usize::from(self.is(keyword + 1, "constexpr")), "(")
    }

    /// The index after the `:` of the label at `start`.
    pub fn after_label(&self, start: usize) -> Option<usize> {
        if !self.is(start, "case") {
            return (self.is_word(start) && self.is(start + 1, ":")).then_some(start + 2);
        }
        let mut open = 1;
        let colon = self.outer(start..usize::MAX).find(|&at| {
            open += i32::from(self.is(at, "?")) - i32::from(self.is(at, ":"));
            open == 0
        });
        colon.map(|at| at + 1)
    }

    /// The index after the statement that starts at `start`.
    pub fn after_statement(&self, start: usize) -> usize {
        // The keywords that earlier ones still wait for.
        let mut waiting = Vec::new();
        let mut at = start;
        'statement: loop {
            at = match (self.get(at), self.header(at)) {
                (keyword @ ("if" | "for" | "while" | "switch"), Some(header)) => {
                    waiting.extend((keyword == "if").then_some("else"));
                    header.end + 1
                }
                ("do", _) => {
                    waiting.push("while");
                    at + 1
                }
                _ => match self.after_label(at) {
                    Some(body) => body,
                    None => {
                        at = self.after_simple_statement(at);
                        while let Some(keyword) = waiting.pop() {
                            if self.is(at, keyword) && keyword == "else" {
                                at += 1;
                                continue 'statement;
                            } else if self.is(at, keyword) {
                                at = self.after_simple_statement(at + 1);
                            }
                        }
                        return at;
                    }
                },
            };
        }
    }

    fn after_simple_statement(&self, start: usize) -> usize {
        if matches!(self.get(start), "{" | "#") {
            return self.after(start);
        }
        if self.is(start, "try") {
            let mut end = self.after(start + 1);
            while self.is(end, "catch") {
                end = self.after(self.after(end + 1));
            }
            return end;
        }
        // An unknown macro needs no `;`, so a keyword or a block after one starts the next statement.
        let starts_another = |at: usize| match self.get(at) {
            "if" | "for" | "while" | "do" | "switch" | "return" | "else" | "#" => at > start,
            "{" => self.is_word(start) && self.is(start + 1, "(") && at == self.after(start + 1),
            _ => self.is(at, "}"),
        };
        let end = self.outer(start..usize::MAX).find(|&at| self.is(at, ";") || starts_another(at));
        end.map_or(self.tokens.len().max(start), |at| at + usize::from(self.is(at, ";")))
    }
}
