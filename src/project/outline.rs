//! Cuts a file into its declarations at namespace and class level, by brackets alone.

use std::ops::Range;

use super::lexer::{Key, Token, closing, is_shouted, opening};
use super::optional::{Declaration, Optional, WantedBy};
use super::scan::{Signs, mentions};

/// Statements and expressions that are nested deeper than this are not analysed.
pub const DEEPEST: usize = 1000;

/// A declaration, a function definition, or the head of a class or namespace.
#[derive(Clone, Debug)]
pub struct Item {
    pub at: Range<u32>,
    /// The function's or class's name, and otherwise the last one declared. Every operator is `operator`.
    pub name: Key,
    pub name_at: Range<u32>,
    /// The other names that it may declare, such as enumerators.
    pub also_declares: Box<[Key]>,
    /// It has a parameter list, or is the use of a macro.
    pub is_function: bool,
    /// A function's braces and all between them.
    pub body: Option<Range<u32>>,
    /// The class that it stands in, or that qualifies its name.
    pub class: Option<Range<u32>>,
    /// It is the head of a class, whose members follow it.
    pub opens_class: bool,
    /// It starts with the `}` of a class.
    pub closes_class: bool,
    /// The head of the class that it stands in, as an index into the file's items.
    pub within: Option<u32>,
    pub optional: Option<Optional>,
    /// Nothing but a call depends on the body, and blanking it leaves the braces balanced.
    pub can_blank: bool,
    /// Its brackets or statements are nested past `DEEPEST`.
    pub too_deep: bool,
    /// An operator, constructor or destructor, which code can call without naming it.
    pub implicit: bool,
    /// Its body holds its own name.
    pub names_itself: bool,
    /// With those of the macros that it uses, once the project is indexed.
    pub signs: Signs,
    /// Those of its own tokens.
    pub written_signs: Signs,
    /// Sorted.
    pub mentions: Box<[Key]>,
    /// Those before the body, if there is one.
    before_body: Box<[Key]>,
}

impl Item {
    pub fn head_mentions(&self) -> &[Key] {
        if self.body.is_some() { &self.before_body } else { &self.mentions }
    }

    pub fn mentions(&self, name: Key) -> bool {
        self.mentions.binary_search(&name).is_ok()
    }

    /// Host code that launches, and holds no device code.
    pub fn only_launches(&self) -> bool {
        self.signs.any(Signs::LAUNCH) && !self.signs.any(Signs::DEVICE_CODE)
    }

    pub fn is_template(&self) -> bool {
        self.mentions(Key::of("template"))
    }
}

/// What has been seen of the declaration in hand, as token indexes.
#[derive(Default)]
struct Head {
    start: usize,
    /// The function's name and the `)` of its parameters.
    function: Option<(usize, usize)>,
    class_key: Option<usize>,
    closes_class: bool,
    namespace: bool,
    is_enum: bool,
    assigned: bool,
    /// After the `:` of base classes or member initialisers, or after `->` or `requires`.
    in_tail: bool,
    declared: Vec<usize>,
}

/// An open class or namespace.
#[derive(Clone, Copy, Default)]
struct Scope {
    /// A class's name as a token index, and its head as an item index.
    name: Option<usize>,
    head: Option<u32>,
}

struct Outliner<'a> {
    tokens: &'a [Token<'a>],
    uneven: &'a [u32],
    directives: &'a [Range<u32>],
    items: Vec<Item>,
    head: Head,
    scopes: Vec<Scope>,
    /// The last item may have ended too early, and then the next is the rest of it.
    is_cut_short: bool,
    is_balanced: bool,
}

fn is_keyword_before_parenthesis(word: &[u8]) -> bool {
    matches!(
        word,
        b"__launch_bounds__"
            | b"__attribute__"
            | b"__declspec"
            | b"__align__"
            | b"alignas"
            | b"noexcept"
            | b"throw"
            | b"decltype"
            | b"sizeof"
            | b"static_assert"
            | b"__cluster_dims__"
            | b"__maxnreg__"
            | b"_Pragma"
            | b"asm"
            | b"if"
            | b"for"
            | b"while"
            | b"switch"
            | b"void"
            | b"int"
            | b"constexpr"
            | b"explicit"
    )
}

/// The greatest depth of brackets and of statements that hang on one another, as those of an `else if` chain do.
fn nesting(tokens: &[Token]) -> usize {
    let (mut outer, mut depth, mut deepest) = (vec![0], 0, 0);
    for (at, token) in tokens.iter().enumerate() {
        match token.text {
            b"if" | b"for" | b"while" | b"switch" => depth += 1,
            b"(" | b"[" | b"{" => {
                outer.push(depth + 1);
                depth += 1;
            }
            b")" | b"]" | b"}" if outer.len() > 1 => depth = outer.pop().unwrap_or(1) - 1,
            _ => {}
        }
        if matches!(token.text, b";" | b"}") && !tokens.get(at + 1).is_some_and(|next| next.is("else")) {
            depth = outer[outer.len() - 1];
        }
        deepest = deepest.max(depth);
    }
    deepest
}

impl Outliner<'_> {
    fn skip_brackets(&self, open: usize) -> usize {
        closing(self.tokens, open).unwrap_or(self.tokens.len() - 1)
    }

    fn skip_template_parameters(&self, open: usize) -> usize {
        let (mut at, mut depth) = (open, 0);
        while let Some(token) = self.tokens.get(at) {
            match token.text {
                b"<" => depth += 1,
                b">" if depth == 1 => return at,
                b">" => depth -= 1,
                b"(" => at = self.skip_brackets(at),
                b";" | b"{" if !self.tokens.get(at + 1).is_some_and(|next| next.is("}")) => return at - 1,
                _ => {}
            }
            at += 1;
        }
        self.tokens.len() - 1
    }

    /// The name before `at`, behind any template arguments.
    fn name_before(&self, at: usize) -> Option<usize> {
        let mut name = at.checked_sub(1)?;
        if self.tokens[name].is(">") {
            name = opening(self.tokens, name)?.checked_sub(1)?;
        }
        (name >= self.head.start && self.tokens[name].is_word()).then_some(name)
    }

    fn parenthesis(&mut self, open: usize) -> usize {
        let close = self.skip_brackets(open);
        if self.head.assigned || self.head.in_tail {
            return close;
        }
        if self.tokens.get(close + 1).is_some_and(|next| matches!(next.text, b"(" | b"[")) {
            self.head.declared.push(close - 1);
        }
        if let Some(name) =
            self.name_before(open).filter(|&name| !is_keyword_before_parenthesis(self.tokens[name].text))
        {
            let trails = self.head.function.is_some_and(|(earlier, end)| {
                // In `f<n.size()>(x)` the earlier parenthesis comes after the name.
                let between = self.tokens.get(end + 1..name);
                !is_shouted(self.tokens[earlier].text)
                    && between.is_some_and(|between| between.iter().all(|token| token.is("const")))
            });
            if !(trails && is_shouted(self.tokens[name].text)) {
                self.head.function = Some((name, close));
            }
        }
        close
    }

    fn operator(&mut self, name: usize) -> usize {
        let ahead = (name + 2..self.tokens.len()).take(32).take_while(|&at| !self.tokens[at].is(";"));
        let Some(open) = ahead.into_iter().find(|&at| self.tokens[at].is("(")) else { return name };
        let close = self.skip_brackets(open);
        self.head.function = Some((name, close));
        close
    }

    fn opens_class(&self) -> bool {
        let Some(key) = self.head.class_key else { return false };
        self.head.function.is_none_or(|(name, close)| {
            let next = &self.tokens[close + 1];
            name < key
                || name == key + 1
                || next.is_word() && !matches!(next.text, b"const" | b"noexcept" | b"override")
        })
    }

    fn class_name(&self, brace: usize) -> Option<usize> {
        let key = self.head.class_key?;
        let head = (key + 1..brace).take_while(|&at| !matches!(self.tokens[at].text, b":" | b"<"));
        head.filter(|&at| self.tokens[at].is_word() && !self.tokens[at].is("final")).last()
    }

    fn brace(&mut self, open: usize) -> usize {
        let before = open.checked_sub(1).map(|at| &self.tokens[at]);
        let is_linkage = open >= 2 && self.tokens[open - 2].is("extern");
        if self.head.namespace || is_linkage || !self.head.is_enum && !self.head.assigned && self.opens_class() {
            let is_class = !self.head.namespace && !is_linkage;
            let name = self.class_name(open).filter(|_| is_class);
            let is_optional = self.head.function.take().is_none()
                && self.is_whole(self.head.start, open)
                && !self.tokens[self.head.start..open].iter().any(|token| token.is("{"));
            self.head.declared.extend(name.or(self.name_before(open)));
            let (count, follows_clean_end) = (self.items.len(), !self.is_cut_short);
            self.finish(open, None);
            let head = self.items.get_mut(count).filter(|_| is_class).map(|head| {
                let wanted_by = WantedBy::Name(head.name_at.clone());
                let is_optional = is_optional && follows_clean_end && name.is_some();
                (head.opens_class, head.optional) = (true, is_optional.then_some(Optional { wanted_by, end: 0 }));
                count as u32
            });
            self.scopes.push(Scope { name, head });
            return open;
        }
        let close = self.skip_brackets(open);
        let initialises = self.head.in_tail
            && before.is_some_and(|token| token.is_word() || token.is(">"))
            && self.tokens.get(close + 1).is_some_and(|next| matches!(next.text, b"," | b"{"));
        if self.head.is_enum && !before.is_some_and(|token| token.is(")")) {
            self.head.declared.extend((self.head.start..close).filter(|&at| self.tokens[at].is_word()));
        } else if self.head.function.is_some() && !self.head.assigned && !initialises {
            self.finish(close, Some(open));
        } else {
            self.head.declared.extend(self.name_before(open));
        }
        close
    }

    fn is_even(&self, range: &Range<u32>) -> bool {
        let next = self.uneven.get(self.uneven.partition_point(|&offset| offset < range.start));
        next.is_none_or(|&next| next > range.end)
    }

    /// Whether the tokens from `first` up to `end` are the same in every configuration, and close no scope.
    fn is_whole(&self, first: usize, end: usize) -> bool {
        let next = self.directives.get(self.directives.partition_point(|it| it.start < self.tokens[first].start));
        next.is_none_or(|directive| directive.start > self.tokens[end].start) && !self.tokens[first].is("}")
    }

    fn close_scope(&mut self, close: usize) {
        let scope = self.scopes.pop();
        self.is_balanced &= scope.is_some();
        let Some(head) = scope.and_then(|scope| scope.head).map(|head| head as usize) else { return };
        self.head.closes_class = true;
        let end = self.tokens.get(close + 1).filter(|next| next.is(";")).map(Token::end);
        match end.filter(|&end| self.is_even(&(self.items[head].at.start..end))) {
            Some(end) => self.items[head].optional.iter_mut().for_each(|optional| optional.end = end),
            // It may be a function that was taken for a class.
            None => self.items[head..].iter_mut().for_each(|item| item.optional = None),
        }
    }

    /// For a declaration that is no class. `end` is its `;`, or the `{` of its body.
    fn wanted_by(&mut self, head: &Head, end: usize, has_body: bool) -> Option<WantedBy> {
        let mut start = head.start;
        while start + 1 < end && self.tokens[start].is("template") && self.tokens[start + 1].is("<") {
            start = self.skip_template_parameters(start + 1) + 1;
        }
        let tokens = self.tokens.get(start..end + usize::from(!has_body)).unwrap_or_default();
        // The braces of a `requires` expression look like a body.
        let is_cut_short = has_body && tokens.iter().filter(|token| token.is("requires")).count() > 1;
        if std::mem::replace(&mut self.is_cut_short, is_cut_short) || is_cut_short || !self.is_whole(head.start, end) {
            return None;
        }
        let function = head.function.and_then(|(name, close)| name.checked_sub(start).zip(close.checked_sub(start)));
        let in_class = self.scopes.last().is_some_and(|scope| scope.head.is_some());
        Declaration { tokens, function, has_body, in_class }.wanted_by()
    }

    /// Ends the declaration with the token `last`.
    fn finish(&mut self, last: usize, body: Option<usize>) {
        let head = std::mem::replace(&mut self.head, Head { start: last + 1, ..Head::default() });
        let Some(tokens) = self.tokens.get(head.start..=last).filter(|tokens| tokens.len() > 1) else { return };
        let wanted_by = self.wanted_by(&head, body.unwrap_or(last), body.is_some());
        let range = |at: usize| self.tokens[at].start..self.tokens[at].end();
        let name = head.function.map(|(name, _)| name).or(head.declared.last().copied()).unwrap_or(head.start);
        let qualifier = (name >= 2 && self.tokens[name - 1].is("::")).then(|| {
            let end = name - 2;
            if self.tokens[end].is(">") { opening(self.tokens, end).unwrap_or(end).saturating_sub(1) } else { end }
        });
        let scope = self.scopes.last().copied().unwrap_or_default();
        let class = qualifier.or(scope.name);
        let at = tokens[0].start..self.tokens[last].end();
        let signature = &self.tokens[head.start..body.unwrap_or(head.start)];
        let even = self.is_even(&at) && (body.is_none() || self.tokens[last].is("}"));
        let shapes_type = |token: &Token| {
            matches!(token.text, b"auto" | b"constexpr" | b"consteval")
                || token.text.windows(9).any(|part| part == b"CONSTEXPR")
        };
        let (name_text, signs) = (self.tokens[name].text, Signs::of(tokens));
        self.items.push(Item {
            name: Key::of(name_text),
            name_at: range(name),
            also_declares: head
                .declared
                .iter()
                .filter(|&&at| at != name)
                .map(|&at| Key::of(self.tokens[at].text))
                .collect(),
            is_function: head.function.is_some(),
            body: body.map(|open| self.tokens[open].start..at.end),
            class: class.map(range),
            opens_class: false,
            closes_class: head.closes_class,
            within: scope.head,
            optional: wanted_by.filter(|_| even).map(|wanted_by| Optional { wanted_by, end: at.end }),
            can_blank: body.is_some() && even && !signature.iter().any(shapes_type),
            implicit: name_text == b"operator"
                || class.is_some_and(|class| self.tokens[class].text == name_text)
                || name > 0 && self.tokens[name - 1].is("~"),
            names_itself: body.is_some_and(|open| self.tokens[open..last].iter().any(|token| token.text == name_text)),
            too_deep: body.is_some() && tokens.len() > DEEPEST && nesting(tokens) > DEEPEST,
            signs,
            written_signs: signs,
            mentions: mentions(tokens),
            before_body: mentions(signature),
            at,
        });
    }

    /// Handles the token at `at`, and gives the last one that it took.
    fn step(&mut self, at: usize) -> usize {
        let token = self.tokens[at];
        let declares = !self.head.assigned && matches!(token.text, b";" | b"," | b"=" | b"[");
        if declares && at > self.head.start && self.tokens[at - 1].is_word() {
            self.head.declared.push(at - 1);
        }
        match token.text {
            b"(" => return self.parenthesis(at),
            b"{" => return self.brace(at),
            b"[" => return self.skip_brackets(at),
            b"operator" if !self.head.assigned && !self.head.in_tail => return self.operator(at),
            b"template" if self.tokens.get(at + 1).is_some_and(|next| next.is("<")) => {
                return self.skip_template_parameters(at + 1);
            }
            b";" => self.finish(at, None),
            b"}" => {
                self.finish(at, None);
                self.close_scope(at);
                // The names after a class's closing brace are declarators.
                self.head.start = at;
            }
            b":" if at > 0 && matches!(self.tokens[at - 1].text, b"public" | b"private" | b"protected") => {
                self.finish(at, None);
            }
            b":" | b"->" => self.head.in_tail = true,
            b"requires" => self.head.in_tail |= self.head.function.is_some(),
            b"=" => self.head.assigned = true,
            b"," => self.head.assigned = false,
            b"namespace" => self.head.namespace = true,
            b"enum" => self.head.is_enum = true,
            b"class" | b"struct" | b"union" if !self.head.in_tail => self.head.class_key = Some(at),
            _ => {}
        }
        at
    }
}

/// `uneven` holds the sorted offsets across which no body may be blanked.
pub(super) fn items(tokens: &[Token], uneven: &[u32], directives: &[Range<u32>]) -> Vec<Item> {
    let (items, head, scopes) = Default::default();
    let mut outliner =
        Outliner { tokens, uneven, directives, items, head, scopes, is_cut_short: false, is_balanced: true };
    let mut at = 0;
    while at < tokens.len() {
        at = outliner.step(at).max(at) + 1;
    }
    if let Some(last) = tokens.len().checked_sub(1) {
        outliner.finish(last, None);
    }
    if !outliner.is_balanced || !outliner.scopes.is_empty() {
        outliner.items.iter_mut().for_each(|item| item.optional = None);
    }
    outliner.items.shrink_to_fit();
    outliner.items
}
