//! Whether a file can take `cooperative_groups.h`, and where the include goes.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use bstr::ByteSlice;

use super::syntax::{Lexed, Token, TokenKind, line_end, line_start};
use super::{Edit, Input};
use crate::source::{FileId, Span};

const HEADER: &str = "cooperative_groups.h";
const NAMESPACE: &str = "cooperative_groups";

pub struct Header {
    pub is_usable: bool,
    /// The build names a dialect that the header rejects, and the file does not include it yet.
    pub needs_newer_dialect: bool,
    pub namespace: String,
    pub edits: Vec<Edit>,
    pub type_traits: Option<Edit>,
}

type Directives = (bool, Vec<Vec<u8>>);

pub struct Headers<'a> {
    input: &'a Input<'a>,
    known: RefCell<BTreeMap<FileId, Rc<Header>>>,
}

/// The answers that take a search of the whole tree.
#[derive(Default)]
pub struct Includes {
    alias_is_free: OnceCell<bool>,
    /// By file name, the files that may include it.
    includers: OnceCell<BTreeMap<Vec<u8>, BTreeSet<FileId>>>,
    included_badly: RefCell<BTreeMap<FileId, bool>>,
    /// By file name: whether it defines a macro that may break the header, and the names that it includes.
    directives: RefCell<BTreeMap<Vec<u8>, Directives>>,
}

fn whole(file: FileId) -> Span {
    Span { file, start: 0, end: u32::MAX }
}

fn is_directive(token: &Token, name: &str) -> bool {
    token.directive().next() == Some(name.as_bytes())
}

/// Whether a macro of that name may break the header or one that it includes, as `T`, `size`, `min` and `__ldg` do.
fn may_break(name: &[u8]) -> bool {
    name == b"T" || !name.iter().any(u8::is_ascii_uppercase)
}

fn defines_breaking_macro(token: &Token) -> bool {
    is_directive(token, "define") && token.directive().nth(1).is_some_and(may_break)
}

/// The name of the file that a directive includes, without its folder.
fn included_name<'t>(token: &Token<'t>) -> Option<&'t [u8]> {
    quoted_name(token.text).filter(|_| is_directive(token, "include"))
}

fn quoted_name(text: &[u8]) -> Option<&[u8]> {
    let path = text.split(|byte| matches!(byte, b'"' | b'<' | b'>')).nth(1)?;
    path.rsplit(|byte| matches!(byte, b'/' | b'\\')).next()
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
        let top = match opening.get(guard) {
            Some(first) if is_directive(first, "include") => line_start(bytes, first.span.start),
            _ if guard > 0 => after_line(&opening[guard - 1]),
            _ => self.end_of_banner(file, tokens.first()),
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
        let adds_alias = is_unit && !is_included && self.alias_is_free();
        let include = format!("#include <{HEADER}>");
        let is_for_hosts_too =
            !is_unit && ["__CUDACC__", "__CUDA_ARCH__", "__NVCC__"].iter().any(|name| bytes.contains_str(name));
        let alias_line = format!("namespace cg = {NAMESPACE};");
        let is_blank_after = bytes[after_includes..].lines().next().is_none_or(|line| line.trim_ascii().is_empty());
        let edits = match (is_included, adds_alias) {
            (true, _) => Vec::new(),
            (_, true) if after_includes == top => vec![insertion(top, &[&include, "", &alias_line, ""])],
            (_, true) if is_blank_after => {
                vec![insertion(top, &[&include]), insertion(after_includes, &["", &alias_line])]
            }
            (_, true) => vec![insertion(top, &[&include]), insertion(after_includes, &["", &alias_line, ""])],
            _ if is_for_hosts_too => vec![insertion(top, &["#ifdef __CUDACC__", &include, "#endif"])],
            _ if after_includes == top && guard == 0 => vec![insertion(top, &[&include, ""])],
            _ => vec![insertion(top, &[&include])],
        };
        let has_bad_flag = self.input.command_line_macros.iter().any(|name| may_break(name.as_bytes()));
        Header {
            is_usable: is_included
                || !(has_bad_flag || self.follows_breaking_macro(file) || self.is_included_badly(file)),
            needs_newer_dialect: !is_included
                && self.input.dialect.is_some_and(|dialect| dialect == 11 || dialect == 14),
            namespace: alias.unwrap_or_else(|| if adds_alias { "cg" } else { NAMESPACE }.to_owned()),
            edits,
            type_traits: (!unconditional("<type_traits>")).then(|| insertion(top, &["#include <type_traits>"])),
        }
    }

    /// The start of the line after the file's opening comment, or of the file if that comment is about its first code.
    fn end_of_banner(&self, file: FileId, first: Option<&Token>) -> usize {
        let sources = self.input.sources;
        let before = Span { end: first.map_or(0, |token| token.span.start), ..whole(file) };
        let comments: Vec<_> = sources.all_tokens(before).map(|token| token.span).collect();
        let starts = comments.iter().skip(1).map(|span| span.start).chain([before.end]);
        let gaps = comments.iter().zip(starts).map(|(comment, next)| Span { start: comment.end, end: next, file });
        let mut blank = gaps.filter(|gap| sources.bytes(*gap).iter().filter(|&&byte| byte == b'\n').count() > 1);
        blank.next().map_or(0, |gap| gap.start as usize + line_start(sources.bytes(gap), gap.end - gap.start))
    }

    /// No file uses `cg` for anything else.
    fn alias_is_free(&self) -> bool {
        *self.input.includes.alias_is_free.get_or_init(|| {
            let in_word = |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
            let sources = self.input.sources;
            let mut suspects = sources.iter().filter(|(_, source)| {
                let bytes = &source.bytes;
                bytes.find_iter("cg").any(|at| !in_word(bytes.get(at + 2)) && !in_word(bytes.get(at.wrapping_sub(1))))
            });
            !self.input.command_line_macros.iter().any(|name| name == "cg")
                && suspects.all(|(file, _)| {
                    let tokens: Vec<_> = sources.all_tokens(whole(file)).collect();
                    !tokens.iter().any(|token| is_directive(token, "define") && token.directive().nth(1) == Some(b"cg"))
                        && tokens
                            .windows(3)
                            .all(|it| !it[0].is("cg") || it[1].is("::") || (it[1].is("=") && it[2].is(NAMESPACE)))
                })
        })
    }

    fn follows_breaking_macro(&self, file: FileId) -> bool {
        self.input.units.iter().any(|unit| {
            let place = unit.includes.iter().position(|include| include.file == Some(file));
            let earlier =
                unit.macros.iter().filter(|known| place.is_some_and(|place| known.includes_before as usize <= place));
            earlier.into_iter().any(|known| may_break(known.name.as_bytes()))
        })
    }

    /// Whether files of those names, or any that they include short of `stop`, define such a macro in any branch.
    fn any_defines_breaking_macro(&self, names: &[&[u8]], stop: &[u8]) -> bool {
        let sources = self.input.sources;
        let (mut pending, mut seen) =
            (Vec::from_iter(names.iter().map(|name| name.to_vec())), BTreeSet::from([stop.to_vec()]));
        while let Some(name) = pending.pop() {
            if !seen.insert(name.clone()) {
                continue;
            }
            let mut known = self.input.includes.directives.borrow_mut();
            let (breaks, includes) = known.entry(name.clone()).or_insert_with(|| {
                let is_named =
                    |path: &std::path::Path| path.file_name().is_some_and(|own| own.as_encoded_bytes() == name);
                let files = sources.iter().filter(|(_, source)| is_named(&source.path));
                let lines: Vec<_> = files
                    .flat_map(|(id, _)| sources.all_tokens(whole(id)))
                    .filter(|it| it.kind == TokenKind::Directive)
                    .collect();
                (
                    lines.iter().any(defines_breaking_macro),
                    lines.iter().filter_map(included_name).map(<[u8]>::to_vec).collect(),
                )
            });
            if *breaks {
                return true;
            }
            pending.extend(includes.iter().cloned());
        }
        false
    }

    fn possible_includers(&self, name: &[u8]) -> impl Iterator<Item = FileId> {
        const LONGEST_DIRECTIVE: usize = 4096;
        let includers = self.input.includes.includers.get_or_init(|| {
            let mut includers = BTreeMap::<_, BTreeSet<_>>::new();
            for (id, source) in self.input.sources.iter() {
                let tails = source.bytes.find_iter("include").map(|at| &source.bytes[at..]);
                for name in tails.filter_map(|tail| quoted_name(&tail[..tail.len().min(LONGEST_DIRECTIVE)])) {
                    includers.entry(name.to_vec()).or_default().insert(id);
                }
            }
            includers
        });
        includers.get(name).into_iter().flatten().copied()
    }

    fn is_included_badly(&self, file: FileId) -> bool {
        *self.input.includes.included_badly.borrow_mut().entry(file).or_insert_with(|| self.has_bad_includer(file))
    }

    /// Whether any file, parsed or not, reaches this one from inside braces or after a macro that breaks the header.
    fn has_bad_includer(&self, file: FileId) -> bool {
        let sources = self.input.sources;
        let (mut pending, mut seen) = (vec![file], BTreeSet::from([file]));
        while let Some(included) = pending.pop() {
            let Some(name) = sources.get(included).and_then(|source| source.path.file_name()) else { continue };
            let name = name.as_encoded_bytes();
            for includer in self.possible_includers(name).filter(|&includer| includer != included) {
                let (mut depth, mut is_broken, mut earlier) = (0, false, Vec::new());
                for token in sources.all_tokens(whole(includer)) {
                    depth += token.nesting();
                    is_broken |= defines_breaking_macro(&token);
                    let Some(other) = included_name(&token) else { continue };
                    earlier.extend((other != name).then_some(other));
                    if other == name {
                        if depth > 0 || is_broken || self.any_defines_breaking_macro(&earlier, name) {
                            return true;
                        }
                        pending.extend(seen.insert(includer).then_some(includer));
                    }
                }
            }
        }
        false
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
