//! A token in its file, and what the tokens round it say.

use std::ops::Range;

use bstr::ByteSlice;

use crate::project::lexer::{Kind, Lexer, Token, closing, opening};
use crate::project::outline::Item;
use crate::project::scan::{Define, Scan, Signs};
use crate::rewrite::Edit;
use crate::source::{FileId, Span};

pub struct File<'a> {
    pub id: FileId,
    pub bytes: &'a [u8],
    pub scan: &'a Scan,
    /// The tokens outside directives.
    pub code: Vec<Token<'a>>,
    pub directives: Vec<Vec<Token<'a>>>,
}

/// A token of the code or of one directive. No search leads from one into another.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub file: &'a File<'a>,
    pub tokens: &'a [Token<'a>],
    pub at: usize,
}

/// Words after which an expression or a statement starts, so that they are neither a type nor a callee.
pub fn leads_expression(word: &[u8]) -> bool {
    const WORDS: &str = "return else do case goto throw new delete sizeof if while for switch define using namespace";
    WORDS.split(' ').any(|known| known.as_bytes() == word)
}

pub fn words(tokens: &[Token]) -> String {
    let texts: Vec<_> = tokens.iter().map(|token| token.text.to_str_lossy()).collect();
    texts.concat()
}

pub fn has_word(tokens: &[Token], word: &str) -> bool {
    tokens.iter().any(|token| token.is(word))
}

impl<'a> File<'a> {
    pub fn new(id: FileId, bytes: &'a [u8], scan: &'a Scan) -> Self {
        let mut file = File { id, bytes, scan, code: Vec::new(), directives: Vec::new() };
        let mut in_directive = false;
        for token in Lexer::new(bytes) {
            if token.opens_line {
                in_directive = token.opens_directive();
                file.directives.extend(in_directive.then(Vec::new));
            }
            match file.directives.last_mut() {
                Some(directive) if in_directive => directive.push(token),
                _ => file.code.push(token),
            }
        }
        file
    }

    /// Every word of the code, the macros and the conditions.
    pub fn words(&'a self) -> Vec<Place<'a>> {
        let mut places = Vec::new();
        for tokens in self.directives.iter().chain([&self.code]) {
            if matches!(&tokens[..], [hash, name, ..] if hash.is("#") && !matches!(name.text, b"define" | b"if" | b"elif"))
            {
                continue;
            }
            let indices = (0..tokens.len()).filter(|&at| tokens[at].is_word());
            places.extend(indices.map(|at| Place { file: self, tokens, at }));
        }
        places
    }

    /// The first token of the code from an offset on.
    pub fn code_at(&'a self, offset: u32) -> Place<'a> {
        Place { file: self, tokens: &self.code, at: self.code.partition_point(|token| token.start < offset) }
    }

    pub fn code_in(&self, range: &Range<u32>) -> &[Token<'a>] {
        let index = |offset| self.code.partition_point(|token| token.start < offset);
        &self.code[index(range.start)..index(range.end)]
    }

    /// The arms of `#if` that hold an offset, as indices of the scan's branches.
    pub fn arms_at(&self, offset: u32) -> Vec<usize> {
        let branches = &self.scan.branches;
        (0..branches.len()).filter(|&arm| (branches[arm].directive.end..=branches[arm].end).contains(&offset)).collect()
    }

    /// Whether a declaration at the global scope may start here. The headers undo an `extern "C"` round them.
    pub fn is_between_declarations(&self, offset: u32) -> bool {
        let before = self.code_in(&(0..offset));
        let mut is_scope = Vec::new();
        for (at, token) in before.iter().enumerate() {
            match token.text {
                b"{" => is_scope.push(at < 2 || !before[at - 2].is("extern")),
                b"}" => drop(is_scope.pop()),
                _ => {}
            }
        }
        !is_scope.contains(&true) && before.last().is_none_or(|last| matches!(last.text, b";" | b"}" | b"{"))
    }

    pub fn line_end(&self) -> &'static str {
        match self.bytes.find_byteset(b"\r\n").map(|at| &self.bytes[at..]) {
            Some([b'\r', b'\n', ..]) => "\r\n",
            Some([b'\r', ..]) => "\r",
            _ => "\n",
        }
    }

    pub fn line_start(&self, offset: u32) -> u32 {
        let first = if self.bytes.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
        self.bytes[..offset as usize].rfind_byteset(b"\r\n").map_or(first, |at| at as u32 + 1)
    }

    /// The start of the next line, if only blanks and whole comments stand between `offset` and it.
    pub fn next_line(&self, offset: u32) -> Option<u32> {
        let rest = &self.bytes[offset as usize..];
        let length = rest.find_byteset(b"\r\n")?;
        let tail = &rest[..length];
        let leaves_comment_open = tail.rfind("/*") > tail.rfind("*/") || tail.trim_end().ends_with(b"\\");
        if leaves_comment_open || Lexer::new(tail).next().is_some() {
            return None;
        }
        Some(offset + length as u32 + if rest[length..].starts_with(b"\r\n") { 2 } else { 1 })
    }

    pub fn replace(&self, range: Range<u32>, text: impl Into<Vec<u8>>) -> Edit {
        Edit { span: Span { file: self.id, start: range.start, end: range.end }, text: text.into() }
    }

    pub fn insert(&self, offset: u32, text: impl Into<Vec<u8>>) -> Edit {
        self.replace(offset..offset, text)
    }
}

impl<'a> Place<'a> {
    pub fn to(self, at: usize) -> Place<'a> {
        Place { at, ..self }
    }

    pub fn token(self) -> Token<'a> {
        self.tokens[self.at]
    }

    pub fn text(self) -> &'a [u8] {
        self.token().text
    }

    pub fn start(self) -> u32 {
        self.token().start
    }

    pub fn span(self) -> Span {
        Span { file: self.file.id, start: self.start(), end: self.token().end() }
    }

    pub fn renamed(self, name: impl Into<Vec<u8>>) -> Edit {
        self.file.replace(self.start()..self.token().end(), name)
    }

    /// The text of the token that is `distance` away, or nothing.
    pub fn peek(self, distance: isize) -> &'a [u8] {
        self.at.checked_add_signed(distance).and_then(|at| self.tokens.get(at)).map_or(&[], |token| token.text)
    }

    pub fn is_member(self) -> bool {
        matches!(self.peek(-1), b"." | b"->")
    }

    /// The namespace or class that is written before it.
    pub fn qualifier(self) -> Option<&'a [u8]> {
        let scope = self.tokens.get(self.at.checked_sub(2)?)?;
        let is_scope = scope.is_word() && !leads_expression(scope.text) || scope.is(">");
        (self.peek(-1) == b"::" && is_scope).then_some(scope.text)
    }

    pub fn in_directive(self) -> bool {
        self.tokens[0].opens_directive()
    }

    pub fn define(self) -> Option<&'a Define> {
        self.file.scan.define_at(self.start())
    }

    pub fn item(self) -> Option<&'a Item> {
        self.file.scan.item_at(self.start()).filter(|_| !self.in_directive())
    }

    pub fn in_body(self) -> bool {
        self.item().and_then(|item| item.body.as_ref()).is_some_and(|body| body.contains(&self.start()))
    }

    /// The indices of the declaration, function or directive that holds it.
    pub fn extent(self) -> Range<usize> {
        match self.item() {
            Some(item) => self.file.code_at(item.at.start).at..self.file.code_at(item.at.end).at,
            None if self.in_directive() => 0..self.tokens.len(),
            None => self.at..self.at + 1,
        }
    }

    /// Whether it may run on the device: in a function that says so, itself or by a macro, or in a macro.
    pub fn may_be_device_code(self) -> bool {
        self.define().is_some() || self.item().is_some_and(|item| item.signs.any(Signs::DEVICE | Signs::KERNEL))
    }

    /// The tokens before the name of the function that holds it.
    pub fn function_head(self) -> &'a [Token<'a>] {
        self.item().map_or(&[], |item| self.file.code_in(&(item.at.start..item.name_at.start)))
    }

    /// The index of the `)` of the call that this name opens.
    pub fn call_end(self) -> Option<usize> {
        (self.peek(1) == b"(").then(|| closing(self.tokens, self.at + 1))?
    }

    /// The token indices of each argument of the call that this name opens.
    pub fn arguments(self) -> Option<Vec<Range<usize>>> {
        let end = self.call_end()?;
        let (mut arguments, mut start) = (Vec::new(), self.at + 2);
        let mut at = start;
        while at < end {
            match self.tokens[at].text {
                b"(" | b"[" | b"{" => at = closing(self.tokens, at)?,
                b"," => {
                    arguments.push(start..at);
                    start = at + 1;
                }
                _ => at = self.to(at).template_end().unwrap_or(at),
            }
            at += 1;
        }
        arguments.extend((start < end).then_some(start..end));
        Some(arguments)
    }

    /// The index of the `>` of `name<float, 2>`. There is none in `name < limit && a > b`.
    pub fn template_end(self) -> Option<usize> {
        const LONGEST: usize = 64;
        if !self.token().is_word() || self.peek(1) != b"<" {
            return None;
        }
        let (mut angles, mut brackets) = (0, 0);
        for (at, token) in self.tokens.iter().enumerate().skip(self.at + 1).take(LONGEST) {
            match token.text {
                b"(" => brackets += 1,
                b")" if brackets > 0 => brackets -= 1,
                _ if brackets > 0 => {}
                b"<" => angles += 1,
                b">" if angles == 1 => return Some(at),
                b">" => angles -= 1,
                b"," | b"::" | b"##" | b"*" => {}
                _ if token.kind == Kind::Punct => return None,
                _ => {}
            }
        }
        None
    }

    /// The first token of the postfix expression that ends here: `all` for `all[i].get()->name`.
    pub fn chain_start(self) -> Option<Place<'a>> {
        let mut place = self;
        loop {
            let is_bracket = matches!(place.text(), b")" | b"]" | b">");
            if is_bracket {
                place = place.to(opening(self.tokens, place.at)?);
            } else if !place.token().is_word() {
                return None;
            }
            let Some(before) = place.at.checked_sub(1).map(|at| place.to(at)) else { return Some(place) };
            let is_named = before.token().is_word() && !leads_expression(before.text()) && !before.names_macro();
            let is_applied = match before.text() {
                b"]" => true,
                b")" => place.text() == b"[",
                b">" => opening(self.tokens, before.at)
                    .is_some_and(|open| open > 0 && self.to(open - 1).template_end() == Some(before.at)),
                _ => is_named,
            };
            place = match before.text() {
                _ if is_bracket && is_applied => before,
                b"." | b"->" | b"##" if !is_bracket => place.to(place.at.checked_sub(2)?),
                b"::" if place.qualifier().is_some() => place.to(place.at - 2),
                b"::" => return Some(before),
                _ => return Some(place),
            };
        }
    }

    /// Whether it is the name that a `#define` defines.
    pub fn names_macro(self) -> bool {
        self.at == 2 && self.define().is_some()
    }

    /// The last name of the postfix expression that ends here: `all` for `all[i]`, and `props` for `(*props)`.
    pub fn chain_name(self) -> Option<Place<'a>> {
        let mut place = self;
        while matches!(place.text(), b")" | b"]") {
            let open = place.to(opening(self.tokens, place.at)?);
            let is_grouping = open.text() == b"(" && place.chain_start()?.at == open.at;
            place = place.to(if is_grouping { place.at } else { open.at }.checked_sub(1)?);
        }
        place.token().is_word().then_some(place)
    }

    /// The first token of its statement.
    pub fn statement_start(self) -> Place<'a> {
        let first = self.extent().start;
        let last_end = (first..self.at).rfind(|&at| matches!(self.tokens[at].text, b";" | b"{" | b"}"));
        self.to(last_end.map_or(first, |at| at + 1))
    }

    /// The index of the `;` that ends its statement, or of the end of the macro.
    pub fn statement_end(self) -> usize {
        let end = self.extent().end;
        (self.at..end).find(|&at| self.tokens[at].is(";")).unwrap_or(end)
    }

    /// The innermost bracket of a kind that is open here, within its declaration or macro.
    pub fn open_bracket(self, opener: &str, closer: &str) -> Option<Place<'a>> {
        let mut depth = 0;
        for at in (self.extent().start..self.at).rev() {
            depth += i32::from(self.tokens[at].is(closer)) - i32::from(self.tokens[at].is(opener));
            if depth < 0 {
                return Some(self.to(at));
            }
        }
        None
    }

    /// Whether the block that holds this place also holds a later one.
    pub fn block_reaches(self, later: Place) -> bool {
        let end = self.open_bracket("{", "}").and_then(|open| closing(self.tokens, open.at));
        self.at < later.at && end.is_none_or(|end| later.at < end)
    }

    /// Whether the member that is named here, or a part of it, is assigned.
    pub fn is_written(self) -> bool {
        let mut last = self;
        loop {
            last = match last.peek(1) {
                b"[" => last.to(closing(self.tokens, last.at + 1).unwrap_or(self.tokens.len())),
                b"." => last.to(last.at + 2),
                b"==" | b"!=" | b"<=" | b">=" => return false,
                next => {
                    let before = self.chain_start().map_or(&[][..], |start| start.peek(-1));
                    return next.ends_with(b"=") || [next, before].iter().any(|it| matches!(*it, b"++" | b"--"));
                }
            };
        }
    }
}
