//! Whether a file can take `cooperative_groups.h`, and where the include goes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use bstr::ByteSlice;

use super::includers::{HEADER, NAMESPACE, is_directive, whole};
use super::syntax::{Lexed, Token, TokenKind, line_end, line_start};
use super::{Edit, Input};
use crate::ir::Include;
use crate::project::includes::{is_system, is_toolkit_library};
use crate::source::{FileId, Span};

const REDUCE_HEADER: &str = "cooperative_groups/reduce.h";

pub struct Header {
    pub is_usable: bool,
    /// The build names a dialect that the header rejects, and the file does not include it yet.
    pub needs_newer_dialect: bool,
    pub namespace: String,
    pub edits: Vec<Edit>,
    pub type_traits: Option<Edit>,
    pub can_reduce: bool,
    pub reduce: Option<Edit>,
}

pub struct Headers<'a> {
    input: &'a Input<'a>,
    known: RefCell<BTreeMap<FileId, Rc<Header>>>,
}

impl<'a> Headers<'a> {
    pub fn new(input: &'a Input<'a>) -> Self {
        Self { input, known: RefCell::default() }
    }

    pub fn of(&self, file: FileId) -> Rc<Header> {
        self.known.borrow_mut().entry(file).or_insert_with(|| Rc::new(self.survey(file))).clone()
    }

    fn survey(&self, file: FileId) -> Header {
        let sources = self.input.sources;
        let (path, bytes) = sources.get(file).map_or((None, &[][..]), |source| (Some(&source.path), &source.bytes));
        let tokens: Vec<_> = sources.all_tokens(whole(file)).filter(|token| token.kind != TokenKind::Comment).collect();
        let opening = &tokens[..tokens.iter().take_while(|token| token.kind == TokenKind::Directive).count()];
        let guard = guard_length(opening);
        let newline = line_end(bytes, 0);
        let insertion = |at: usize, lines: &[&str]| {
            let text: String = lines.iter().map(|line| format!("{line}{newline}")).collect();
            Edit { span: Span { file, start: at as u32, end: at as u32 }, text: text.into_bytes() }
        };
        let after_line = |token: &Token| {
            bytes[token.span.end as usize..].find_byte(b'\n').map_or(bytes.len(), |at| token.span.end as usize + at + 1)
        };
        let end_of_banner = self.end_of_banner(file, tokens.first());
        let top = match opening.get(guard) {
            _ if guard == 0 && end_of_banner > 0 => end_of_banner,
            Some(first) if is_directive(first, "include") => line_start(bytes, first.span.start),
            _ if guard > 0 => after_line(&opening[guard - 1]),
            _ => 0,
        }
        .max(if bytes.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 });
        let includes = opening[guard..].iter().take_while(|token| is_directive(token, "include"));
        let after_includes = includes.last().map_or(top, after_line);

        let unconditional = |name: &str| {
            let mut depth = 0;
            opening[guard..].iter().any(|token| {
                depth += token.conditional().unwrap_or(0);
                depth == 0 && is_directive(token, "include") && token.text.contains_str(name)
            })
        };
        // An include of our own making may stand under a test for nvcc.
        let for_nvcc = |pair: &[Token]| pair[0].text == b"#ifdef __CUDACC__" && pair[1].text.contains_str(HEADER);
        let is_included = unconditional(HEADER) || opening.windows(2).any(for_nvcc);
        let is_unit = path.is_some_and(|path| path.extension().is_some_and(|ending| ending == "cu"));
        let alias = file_alias(&tokens).filter(|_| is_included);
        // A header that is missing may have a `cg` of its own.
        let is_missing =
            |it: &Include| it.file.is_none() && !is_system(&it.spelled) && !is_toolkit_library(&it.spelled);
        let mut own_units = self.input.units.iter().filter(|unit| unit.main == file);
        let is_all_seen = own_units.all(|unit| !unit.includes.iter().any(is_missing));
        let adds_alias = is_unit && !is_included && is_all_seen && self.input.alias_is_free();
        let include = format!("#include <{HEADER}>");
        let is_for_hosts_too =
            !is_unit && ["__CUDACC__", "__CUDA_ARCH__", "__NVCC__"].iter().any(|name| bytes.contains_str(name));
        let alias_line = format!("namespace cg = {NAMESPACE};");
        let is_blank_after = bytes[after_includes..].lines().next().is_none_or(|line| line.trim_ascii().is_empty());
        let edits = match (is_included, adds_alias) {
            (true, _) => Vec::new(),
            (_, true) if is_blank_after => {
                vec![insertion(top, &[&include]), insertion(after_includes, &["", &alias_line])]
            }
            (_, true) => vec![insertion(top, &[&include]), insertion(after_includes, &["", &alias_line, ""])],
            _ if is_for_hosts_too => vec![insertion(top, &["#ifdef __CUDACC__", &include, "#endif"])],
            _ if after_includes == top && guard == 0 => vec![insertion(top, &[&include]), insertion(top, &[""])],
            _ => vec![insertion(top, &[&include])],
        };
        let own_include = opening.iter().find(|token| token.text.contains_str(HEADER));
        let reduce = insertion(own_include.map_or(top, after_line), &[&format!("#include <{REDUCE_HEADER}>")]);
        Header {
            is_usable: is_included || self.input.takes_header(file),
            can_reduce: !is_for_hosts_too && self.input.dialect.is_none_or(|dialect| dialect >= 17),
            reduce: (!unconditional(REDUCE_HEADER)).then_some(reduce),
            needs_newer_dialect: !is_included
                && self.input.dialect.is_some_and(|dialect| dialect == 11 || dialect == 14),
            namespace: alias.unwrap_or_else(|| if adds_alias { "cg" } else { NAMESPACE }.to_owned()),
            edits,
            type_traits: (!unconditional("<type_traits>")).then(|| insertion(top, &["#include <type_traits>"])),
        }
    }

    /// The start of the line after the file's opening comment, or of the file if that comment is about its first code.
    /// One that names a licence is about the file.
    fn end_of_banner(&self, file: FileId, first: Option<&Token>) -> usize {
        let sources = self.input.sources;
        let before = Span { end: first.map_or(0, |token| token.span.start), ..whole(file) };
        let comments: Vec<_> = sources.all_tokens(before).map(|token| token.span).collect();
        let starts = comments.iter().skip(1).map(|span| span.start).chain([before.end]);
        let gaps = comments.iter().zip(starts).map(|(comment, next)| Span { start: comment.end, end: next, file });
        let mut blank = gaps.filter(|gap| sources.bytes(*gap).iter().filter(|&&byte| byte == b'\n').count() > 1);
        let text = sources.bytes(before).to_ascii_lowercase();
        let is_legal = ["copyright", "licen", "spdx"].iter().any(|word| text.contains_str(word));
        let last_gap = comments.last().filter(|_| is_legal).map(|last| Span { start: last.end, ..before });
        let gap = blank.next().or(last_gap.filter(|gap| sources.bytes(*gap).contains(&b'\n')));
        gap.map_or(0, |gap| gap.start as usize + line_start(sources.bytes(gap), gap.end - gap.start))
    }
}

/// How many of the opening directives are `#pragma once` and an include guard.
fn guard_length(opening: &[Token]) -> usize {
    let pragmas = |from: usize| {
        opening[from..].iter().take_while(|token| token.directive().eq([&b"pragma"[..], b"once"])).count()
    };
    let start = pragmas(0);
    match &opening[start..] {
        [test, define, ..]
            if test.conditional() == Some(1)
                && is_directive(define, "define")
                && define.directive().count() == 2
                && test.directive().last() == define.directive().last()
                && define
                    .text
                    .split(u8::is_ascii_whitespace)
                    .filter(|word| !word.is_empty())
                    .nth(2)
                    .is_none_or(|word| word.starts_with(b"/")) =>
        {
            start + 2 + pragmas(start + 2)
        }
        _ => start,
    }
}

/// The alias of the namespace that a file declares at file scope, ahead of its first function.
fn file_alias(tokens: &[Token]) -> Option<String> {
    let before_braces = &tokens[..tokens.iter().position(|token| token.is("{")).unwrap_or(tokens.len())];
    let found = before_braces.windows(4).find(|it| it[0].is("namespace") && it[2].is("=") && it[3].is(NAMESPACE))?;
    Some(String::from_utf8_lossy(found[1].text).into())
}
