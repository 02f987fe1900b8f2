//! The tokens that the compiler saw, with the macros that clang's record says were in force.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::preprocessed::{Inclusion, Preprocessed};
use crate::frontend::model;
use crate::project::lexer::{self, Lexer};
use crate::project::macros::{Macros, Token, expand};
use crate::source::{FileId, Span};

/// The model's macros, but for CUDA's own keywords, which say more as they are.
fn model_macro(name: &str) -> Option<Span> {
    static MACROS: LazyLock<FxHashMap<&[u8], Span>> = LazyLock::new(|| {
        let tokens: Vec<_> = Lexer::new(model::PRELUDE.as_bytes()).collect();
        let lines = tokens.chunk_by(|_, next| !next.opens_line).filter(|line| line.len() > 2 && line[1].is("define"));
        let kept = ["__host__", "__device__", "__global__", "__shared__", "__constant__", "__launch_bounds__"];
        let span =
            |line: &[lexer::Token]| Span { file: model::FILE, start: line[2].start, end: line[line.len() - 1].end() };
        lines.filter(|line| !kept.iter().any(|name| line[2].is(name))).map(|line| (line[2].text, span(line))).collect()
    });
    MACROS.get(name.as_bytes()).copied()
}

struct Recorded<'r, 'a> {
    record: &'r Preprocessed<'a>,
    inclusion: Option<Inclusion>,
    time: u32,
}

impl<'a> Macros<'a> for Recorded<'_, 'a> {
    fn text(&self, file: FileId) -> &'a [u8] {
        self.record.text(file).as_bytes()
    }

    fn definition(&mut self, name: &Token) -> Option<Span> {
        // Only clang's record of the uses knows of `#undef`.
        let recorded = name.is_plain().then(|| self.record.use_at(name.at().file, self.inclusion, name.at().start));
        if let Some(Some(used)) = recorded {
            self.time = used.time;
        }
        let own = if matches!(recorded, Some(None)) { None } else { self.record.definition(&name.text, self.time) };
        own.or_else(|| model_macro(&name.text))
    }
}

/// Takes out each `[[attribute]]`, and each `_Pragma("...")`, which leaves a hint on the token after it.
/// A macro that no header defines goes the same way, if its name says that it is one.
fn without_pragmas(tokens: Vec<Token>) -> Vec<Token> {
    let (mut kept, mut hint) = (Vec::<Token>::with_capacity(tokens.len()), None);
    let mut tokens = tokens.into_iter().peekable();
    while let Some(mut token) = tokens.next() {
        if token.text == "_Pragma" {
            hint = hint.or(token.hint).or(Some(token.at().start));
            tokens.find(|token| token.text == ")");
        } else if token.text == "[" && tokens.next_if(|next| next.text == "[").is_some() {
            tokens.find(|token| token.text == "]");
            tokens.next();
        } else {
            if matches!(&*token.text, "for" | "while" | "do") {
                let has_count = matches!(&kept[..], [.., open, _, close] if open.text == "(" && close.text == ")");
                let name = kept.len().checked_sub(if has_count { 4 } else { 1 });
                if let Some(name) =
                    name.filter(|&at| ["UNROLL", "PRAGMA"].iter().any(|word| kept[at].text.contains(word)))
                {
                    hint = Some(kept[name].at().start);
                    kept.truncate(name);
                }
            }
            token.hint = hint.take().or(token.hint);
            kept.push(token);
        }
    }
    kept
}

/// The tokens that the compiler saw for a span. An `#include` line is the one token `#`.
pub fn tokens<'a>(record: &Preprocessed<'a>, span: Span, inclusion: Option<Inclusion>) -> Vec<Token<'a>> {
    let text = record.text(span.file);
    let skipped = record.skipped(span.file, inclusion);
    let is_active = |lexed: &lexer::Token| {
        skipped
            .get(skipped.partition_point(|range| range.end <= lexed.start))
            .is_none_or(|range| lexed.start < range.start)
    };
    let lexed: Vec<_> = Lexer::within(text.as_bytes(), span.range()).collect();
    let (mut written, mut hint) = (Vec::with_capacity(lexed.len()), None);
    for line in lexed.chunk_by(|_, next| !next.opens_line).filter(|line| is_active(&line[0])) {
        match line {
            [hash, name, ..] if hash.is("#") && name.is("include") => written.push(Token::of(span.file, hash)),
            [hash, name, word, ..] if hash.is("#") && name.is("pragma") && word.text.ends_with(b"unroll") => {
                hint = Some(hash.start);
            }
            [hash, ..] if hash.is("#") => hint = None,
            _ => written.extend(line.iter().map(|lexed| Token::of(span.file, lexed).with_hint(hint.take()))),
        }
    }
    without_pragmas(expand(Recorded { record, inclusion, time: 0 }, written))
}
