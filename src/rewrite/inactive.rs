//! What the code that the preprocessor skipped would do to a rewrite, in a build that compiles it.

use std::collections::BTreeSet;

use super::program::Program;
use super::syntax::{Lexed, Token, TokenKind};
use crate::builtins;
use crate::ir::{Function, Unit};
use crate::project::scan::is_predefined;
use crate::sema::graph::post_order;
use crate::source::{Loc, Sources, Span};

pub const CHANGES: &[&str] = &["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--"];

pub fn inactive_in(unit: &Unit, function: &Function) -> impl Iterator<Item = Span> {
    unit.inactive.iter().copied().filter(|region| function.span.contains(*region))
}

/// The directives, in a function and in its callers, that skip code which would change who gets to later statements.
/// Those that test the compiler or the platform are left out, since no build for the target sways them.
pub fn steering_tests(program: &Program, key: Loc) -> BTreeSet<String> {
    let sources = program.input.sources;
    let callers = post_order([key], |key| program.callers(key).map(|(_, caller)| caller));
    let copies = callers.into_iter().filter_map(|key| program.copies(key).first().copied());
    let test_of = |(function, region): (&Function, Span)| {
        let mut open = Vec::new();
        for token in sources.all_tokens(Span { end: region.end, ..function.span }) {
            match token.conditional() {
                Some(1) if token.span.start <= region.start => open.push(token),
                Some(-1) if token.span.start < region.start => drop(open.pop()),
                _ => {}
            }
        }
        let test = open.pop()?;
        let is_open = test.directive().nth(1).is_some() && !test.directive().any(is_predefined);
        is_open.then(|| String::from_utf8_lossy(test.text.trim_ascii()).into_owned())
    };
    let regions = copies.flat_map(|(unit, function)| inactive_in(unit, function).map(move |region| (function, region)));
    regions.filter(|(function, region)| steers(sources, function, *region)).filter_map(test_of).collect()
}

/// Whether the code guards the statement after it, or jumps past it.
fn steers(sources: &Sources, function: &Function, region: Span) -> bool {
    let tokens: Vec<_> = sources.tokens(region).collect();
    let has = |words: &[&str]| tokens.iter().any(|token| token.is_any(words));
    let is_unfinished = tokens.last().is_some_and(|last| last.is_any(&[")", "else"]))
        || tokens.iter().map(Token::nesting).sum::<i32>() > 0;
    let leaves_loop = has(&["break", "continue"]) && !has(&["for", "while", "switch"]);
    let is_last = sources.tokens(Span { start: region.end, ..function.span }).all(|token| token.is("}"));
    has(&["if", "for", "while"]) && (is_unfinished || leaves_loop || has(&["return", "goto"]) && !is_last)
}

/// The names that skipped code may change. Each comes with whether it surely does, and is not just handed to a call.
pub fn changed_in(sources: &Sources, region: Span) -> impl Iterator<Item = (Token<'_>, bool)> {
    let (tokens, mut calls): (Vec<_>, Vec<bool>) = (sources.tokens(region).collect(), Vec::new());
    let mut own = Vec::<(&[u8], usize)>::new();
    (0..tokens.len()).filter_map(move |at| {
        let (token, before) = (tokens[at], tokens[..at].last());
        own.extend(inner_scope_end(&tokens, at).map(|end| (token.text, end)));
        if own.iter().any(|&(name, end)| name == token.text && at <= end) {
            return None;
        }
        let mut after = tokens[at + 1..].iter();
        if token.is("(") {
            let name = before.filter(|it| it.kind == TokenKind::Word && !it.is_any(&["if", "for", "while", "sizeof"]));
            let row = name.map(|name| str::from_utf8(name.text).ok().and_then(builtins::function));
            calls.push(row.is_some_and(|row| row.is_none_or(|row| row.changes_arguments)));
        } else if token.is(")") {
            calls.pop();
        }
        let mut next = after.next();
        while next.is_some_and(|next| next.is(".")) {
            next = after.nth(1);
        }
        let is_sure = next.is_some_and(|it| it.is_any(CHANGES)) || before.is_some_and(|it| it.is_any(&["++", "--"]));
        let is_argument = calls.last() == Some(&true)
            && before.is_some_and(|it| it.is_any(&["(", ","]))
            && next.is_some_and(|it| it.is_any(&[")", ","]));
        let may_be = is_sure || is_argument || before.is_some_and(|it| it.is("&"));
        (token.kind == TokenKind::Word && may_be).then_some((token, is_sure))
    })
}

/// Where the scope ends, if the token is a name that is declared in the head of a `for` or in braces among `tokens`.
fn inner_scope_end(tokens: &[Token], at: usize) -> Option<usize> {
    let [.., before, ty] = &tokens[..at] else { return None };
    let is_type = ty.kind == TokenKind::Word && !ty.is_any(&["return", "else", "do"]);
    if !is_type || tokens[at].kind != TokenKind::Word || !tokens.get(at + 1)?.is("=") || before.is(".") {
        return None;
    }
    let depths = |from: usize| {
        (from..tokens.len()).scan(0, |depth, at| {
            *depth += tokens[at].nesting();
            Some((at, *depth))
        })
    };
    let (close, _) = depths(at).find(|(_, depth)| *depth < 0)?;
    let ends_body = |&(at, depth): &(usize, i32)| depth <= 0 && tokens[at].is_any(&[";", "}"]);
    if tokens[close].is(")") { depths(close + 1).find(ends_body).map(|(end, _)| end) } else { Some(close) }
}

/// The names that skipped code seems to declare outside any braces of its own.
pub fn declared_in(sources: &Sources, region: Span) -> impl Iterator<Item = &[u8]> {
    let (tokens, mut depth): (Vec<_>, i32) = (sources.tokens(region).collect(), 0);
    (0..tokens.len()).filter_map(move |at| {
        depth += tokens[at].nesting();
        let [ty, name, next, ..] = tokens[at..] else { return None };
        let is_type = ty.kind == TokenKind::Word && !ty.is_any(&["return", "else", "goto", "do"]) || ty.is("*");
        let is_dereference = ty.is("*") && tokens[..at].last().is_none_or(|before| before.kind != TokenKind::Word);
        let is_product =
            tokens[..at].iter().rev().take_while(|token| !token.is(";")).any(|token| token.text.ends_with(b"="));
        let declares = depth == 0 && is_type && !is_dereference && !is_product && next.is_any(&["=", ";", ",", "["]);
        (declares && name.kind == TokenKind::Word).then_some(name.text)
    })
}
