//! Tells the declarations that matter only to code which names them. Whatever has an unusual form is not one.

use std::ops::Range;

use super::lexer::{Token, closing};

/// A declaration that a unit can do without.
#[derive(Clone, Debug)]
pub struct Optional {
    pub wanted_by: WantedBy,
    /// For a class, past its members.
    pub end: u32,
}

impl Optional {
    pub fn name(&self) -> Option<&Range<u32>> {
        if let WantedBy::Name(name) = &self.wanted_by { Some(name) } else { None }
    }
}

#[derive(Clone, Debug)]
pub enum WantedBy {
    /// Code that holds the one name that it declares.
    Name(Range<u32>),
    /// Any code, if the class that it belongs to is there: it is an operator.
    Anyone,
    /// It declares nothing.
    Nobody,
}

/// A declaration's tokens after its `template<...>`, up to its body if it has one.
pub(super) struct Declaration<'a> {
    pub tokens: &'a [Token<'a>],
    /// A function's name and the `)` of its parameters.
    pub function: Option<(usize, usize)>,
    pub has_body: bool,
    pub in_class: bool,
}

/// Words that tie a declaration to more than its name, or with which the outline may have cut it wrongly.
fn is_unusual(token: &Token) -> bool {
    matches!(token.text, b"virtual" | b"override" | b"namespace" | b"enum" | b"try" | b"catch" | b"asm" | b"__asm__")
}

impl Declaration<'_> {
    fn named(&self, at: usize) -> Option<WantedBy> {
        let name = self.tokens.get(at).filter(|name| name.is_word())?;
        Some(WantedBy::Name(name.start..name.end()))
    }

    /// The tokens that are in no brackets, round or angled. An opening `(`, `[` or `{` is one of them.
    fn outer(&self) -> Vec<usize> {
        let (mut outer, mut angles, mut at) = (Vec::new(), 0, 0);
        while let Some(token) = self.tokens.get(at) {
            match token.text {
                b"<" if at > 0 && self.tokens[at - 1].is_word() && !self.tokens[at - 1].is("operator") => angles += 1,
                b">" if angles > 0 => angles -= 1,
                _ if angles == 0 => outer.push(at),
                _ => {}
            }
            if matches!(token.text, b"(" | b"[" | b"{") {
                at = closing(self.tokens, at).unwrap_or(self.tokens.len());
            }
            at += 1;
        }
        outer
    }

    pub fn wanted_by(&self) -> Option<WantedBy> {
        let (first, last) = (self.tokens.first()?, self.tokens.last()?);
        if !self.has_body && !last.is(";") || self.tokens.iter().any(is_unusual) {
            return None;
        }
        if first.is("static_assert") {
            return Some(WantedBy::Nobody);
        }
        let outer = self.outer();
        let is_attribute = |at: usize| self.tokens[at].is("[") && self.tokens.get(at + 1).is_some_and(|it| it.is("["));
        let ends_name = |&at: &usize| matches!(self.tokens[at].text, b"=" | b";" | b"[" | b"{" | b"," | b"}" | b":");
        let end = outer.iter().copied().filter(|&at| !is_attribute(at)).find(ends_name);
        match self.function {
            Some((name, close)) if end.is_none_or(|end| name < end) => self.of_function(name, close, &outer),
            _ => self.of_other(end?, &outer),
        }
    }

    fn of_function(&self, name: usize, close: usize, outer: &[usize]) -> Option<WantedBy> {
        let is = |at: usize, texts: &[&str]| self.tokens.get(at).is_some_and(|it| texts.iter().any(|text| it.is(text)));
        let ends_declarator = |&at: &usize| is(at, &[":", "->", "=", ";", "requires"]);
        let mut after = outer.iter().copied().filter(|&at| at > close).take_while(|at| !ends_declarator(at));
        let is_qualifier = |at: usize| {
            is(at, &["const", "volatile", "&", "&&", "noexcept"]) || is(at, &["("]) && is(at - 1, &["noexcept"])
        };
        let is_pointer = is(name + 1, &["("]) && is(name + 2, &["*", "&"]);
        let is_call = name == 0 && !self.has_body && !self.in_class;
        if !outer.contains(&name) || !after.all(is_qualifier) || is_pointer || is_call || self.says("typedef") {
            return None;
        }
        if is(name, &["operator"]) { Some(WantedBy::Anyone) } else { self.named(name) }
    }

    /// A variable, an alias or a class with no members. `end` follows its name.
    fn of_other(&self, end: usize, outer: &[usize]) -> Option<WantedBy> {
        let count = |text: &str| outer.iter().filter(|&&at| self.tokens[at].is(text)).count();
        let has_one_name = count(",") == 0 && count("=") <= 1 && count(";") == 1 && !self.has_body;
        let is_plain = outer.iter().take_while(|&&at| at < end).all(|&at| !self.tokens[at].is("("));
        let is_field = self.in_class && !["static", "typedef", "using", "friend"].iter().any(|word| self.says(word));
        let is_ended = matches!(self.tokens[end].text, b"=" | b";" | b"[");
        if end < 2 || !has_one_name || !is_plain || !is_ended || is_field || self.says("operator") {
            return None;
        }
        self.named(end - 1)
    }

    fn says(&self, word: &str) -> bool {
        self.tokens.iter().any(|token| token.is(word))
    }
}

/// What a macro's body may do to the declarations round its use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// It stays within one.
    Within,
    /// It may end one and start another, or open a namespace.
    Across,
    /// It opens a class or a function, so what follows is not what it seems.
    Around,
}

impl Reach {
    pub(super) fn of(body: &[Token]) -> Reach {
        let count = |text: &str| body.iter().filter(|token| token.is(text)).count();
        if count("{") > count("}") + count("namespace") + count("extern") {
            Reach::Around
        } else if body.iter().any(|it| matches!(it.text, b";" | b"{" | b"}" | b"virtual" | b"override" | b"typedef")) {
            Reach::Across
        } else {
            Reach::Within
        }
    }
}
