//! The other definitions that a function's macros, callees and classes have, and what a rewrite must heed of them.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;

use super::Input;
use super::syntax::{Lexed, Token, TokenKind, words};
use crate::ir::{Function, Intrinsic, Macro, Members, Name, Node, Stmt, StmtKind, Unit};
use crate::project::changeable::Changeable;
use crate::project::lexer::Key;
use crate::sema::graph::reachable;
use crate::source::{Loc, Sources, Span};

/// For each function, what only another build has.
#[derive(Default)]
pub struct Twins {
    /// A barrier in its skipped code, in its skipped twin, or in the twin of a macro that it uses.
    pub barriers: BTreeMap<Loc, Span>,
    /// A macro that then guards the code after it, or jumps.
    pub steering: BTreeMap<Loc, Name>,
    /// A macro that then names one of its locals, or the class of a local that then has other members.
    pub entangled: BTreeMap<Loc, Name>,
    /// The macros that stand for unlike texts where a header is included more than once.
    pub ambiguous: BTreeSet<(Loc, Name)>,
}

impl Twins {
    pub fn of(input: &Input, changeable: &Changeable) -> Self {
        let (mut twins, mut meanings) = (Twins::default(), BTreeMap::<_, BTreeSet<_>>::new());
        for unit in input.units {
            let tokens = unit.inactive.iter().flat_map(|region| input.sources.all_tokens(*region));
            let is_open = |token: &Token| changeable.conditions.is_open(token.span.file, token.span.start);
            let classes = BTreeSet::from_iter(unit.records.iter().map(|class| class.name.as_bytes()));
            let matters = |token: &Token| holds_barrier(token) || classes.contains(token.text);
            let skipped = Vec::from_iter(tokens.filter(matters).filter(is_open));
            for function in unit.functions.iter().filter(|it| input.facts.functions.contains_key(&it.key)) {
                let macros = macros_in(input.sources, unit, function.span);
                let definitions = macros.iter().flat_map(|known| {
                    skipped_definitions(input.sources, unit, known).filter(is_open).map(|twin| (&known.name, twin))
                });
                twins.add(input, unit, function, &Vec::from_iter(definitions), &skipped);
                for known in macros {
                    meanings
                        .entry((function.key, known.name.clone()))
                        .or_default()
                        .insert(input.sources.bytes(known.span));
                }
            }
        }
        twins.ambiguous = meanings.into_iter().filter(|(_, texts)| texts.len() > 1).map(|(used, _)| used).collect();
        twins
    }

    fn add(&mut self, input: &Input, unit: &Unit, function: &Function, macros: &[(&Name, Token)], skipped: &[Token]) {
        let barriers = Vec::from_iter(skipped.iter().filter(|it| holds_barrier(it)).map(|it| it.span));
        if !barriers.is_empty() {
            let items = skipped_twins(input.sources, unit, function).into_iter().filter_map(|name| {
                Some(Span { end: input.project.scan(name.file).item_at(name.start)?.at.end, ..name })
            });
            let mut places = macros.iter().map(|(_, twin)| twin.span).chain(items).chain([function.span]);
            let barrier = places.find_map(|place| barriers.iter().copied().find(|it| place.contains(*it)));
            self.barriers.extend(barrier.map(|barrier| (function.key, barrier)));
        }
        let steering = macros.iter().find(|(_, twin)| steers(twin));
        self.steering.extend(steering.map(|(name, _)| (function.key, (*name).clone())));

        let mut locals = Vec::new();
        Node::Stmt(&function.body).walk(&mut |node| {
            if let Node::Stmt(Stmt { kind: StmtKind::Decl(all), .. }) = node {
                locals.extend(all.iter().map(|it| &unit[it.var]));
            }
        });
        let names_local =
            |twin: &Token| free_words(twin).any(|word| locals.iter().any(|it| it.name.as_bytes() == word));
        let by_macro = macros.iter().find(|(_, twin)| names_local(twin)).map(|(name, _)| *name);
        let mut classes = locals.iter().filter_map(|it| Some(&unit.class_of(it.ty)?.name));
        let is_defined_by = |name: &Name, token: &Token| {
            let scan = input.project.scan(token.span.file);
            let before = input.sources.bytes(Span { start: token.span.start.saturating_sub(8), ..token.span });
            let is_member = scan.item_at(token.span.start).is_some_and(|item| {
                let class = item.within.map(|at| scan.items[at as usize].name);
                item.name_at.contains(&token.span.start) || item.implicit && class == Some(Key::of(&**name))
            });
            token.is(name)
                && (is_member || before.contains(&b'~') || words(before).any(|it| matches!(it, b"struct" | b"class")))
        };
        let by_class = || classes.find(|name| skipped.iter().any(|token| is_defined_by(name, token)));
        self.entangled.extend(by_macro.or_else(by_class).map(|name| (function.key, name.clone())));
    }
}

pub fn holds_barrier(token: &Token) -> bool {
    let is_barrier = |word: &[u8]| {
        str::from_utf8(word).ok().and_then(Intrinsic::named).is_some_and(|it| it.members == Members::Block)
    };
    is_barrier(token.text) || token.directive().any(is_barrier)
}

fn steers(definition: &Token) -> bool {
    let has = |any: &[&str]| definition.directive().any(|word| any.iter().any(|it| it.as_bytes() == word));
    let text = definition.text.trim_ascii_end();
    let is_unfinished = (text.ends_with(b")") || text.ends_with(b"else")) && !has(&["do"]);
    has(&["return", "break", "continue", "goto"]) || has(&["if", "for", "while"]) && is_unfinished
}

/// The words of a `#define` that are neither its name nor its parameters.
fn free_words<'t>(definition: &Token<'t>) -> impl Iterator<Item = &'t [u8]> {
    let name = definition.directive().nth(1).unwrap_or_default();
    let rest = definition.text.split_once_str(name).map_or(&[][..], |(_, rest)| rest);
    let (own, body) = rest.split_once_str(")").filter(|_| rest.starts_with(b"(")).unwrap_or((&[], rest));
    words(body).filter(move |word| words(own).all(|parameter| parameter != *word))
}

/// The macros that some code uses, and those that they use in turn.
pub fn macros_in<'u>(sources: &Sources, unit: &'u Unit, code: Span) -> Vec<&'u Macro> {
    let used = unit.macro_uses.iter().filter(|used| code.contains(used.span)).map(|used| used.definition as usize);
    let named_by = |at: usize| {
        let body = Vec::from_iter(words(sources.bytes(unit.macros[at].span)));
        (0..unit.macros.len()).filter(move |&other| body.contains(&unit.macros[other].name.as_bytes()))
    };
    reachable(used.filter(|&at| at < unit.macros.len()), named_by).into_iter().map(|at| &unit.macros[at]).collect()
}

pub fn skipped_definitions<'s>(
    sources: &'s Sources,
    unit: &'s Unit,
    known: &'s Macro,
) -> impl Iterator<Item = Token<'s>> {
    let skipped = unit.inactive.iter().filter(|region| region.file == known.span.file);
    let defines_it = |token: &Token| token.directive().take(2).eq([b"define", known.name.as_bytes()]);
    skipped.flat_map(|region| sources.all_tokens(*region)).filter(defines_it)
}

/// Whether another build gives the macro another body.
pub fn is_redefined(sources: &Sources, unit: &Unit, known: &Macro) -> bool {
    skipped_definitions(sources, unit, known).next().is_some()
}

/// The names in the definitions of a function that the preprocessor skipped.
pub fn skipped_twins(sources: &Sources, unit: &Unit, function: &Function) -> Vec<Span> {
    let mut twins = Vec::new();
    for region in unit.inactive.iter().filter(|region| !function.span.contains(**region)) {
        for name in sources.tokens(*region).filter(|token| token.kind == TokenKind::Word && token.is(&function.name)) {
            let parameters = sources.tokens_to_close(name.span, false);
            let Some(close) = parameters.last().filter(|_| parameters[1].is("(")) else { continue };
            let mut after = sources.tokens(Span { start: close.span.end, ..*region });
            let has_body = after.find(|token| !token.is_any(&["const", "noexcept"])).is_some_and(|token| token.is("{"));
            twins.extend(has_body.then_some(name.span));
        }
    }
    twins
}
