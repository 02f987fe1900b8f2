//! Macros that expand to more tokens than any parse can take, found without expanding them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::lexer::{Key, Lexer, Token, closing};
use super::scan::Scan;
use crate::source::{FileId, Sources, Span};

/// The tokens that the macros of one declaration may make.
pub const MOST_TOKENS: usize = 2_000_000;
const DEEPEST_MACRO: usize = 200;

struct Sizes<'a> {
    sources: &'a Sources,
    definitions: FxHashMap<Key, Vec<Span>>,
    /// By name, and by whether a `(` follows it.
    known: FxHashMap<(Key, bool), usize>,
}

/// The names that are too large under each of their definitions in the tree.
pub(super) fn find(sources: &Sources, scans: &BTreeMap<FileId, Scan>) -> Vec<Key> {
    let mut definitions = FxHashMap::<_, Vec<_>>::default();
    let defines = || scans.iter().flat_map(|(&file, scan)| scan.defines.iter().map(move |define| (file, define)));
    for (file, define) in defines() {
        definitions.entry(define.name).or_default().push(Span { file, start: define.at.start, end: define.at.end });
    }
    let nests = defines().filter(|(_, define)| define.mentions.iter().any(|name| definitions.contains_key(name)));
    let mut names: Vec<Key> = nests.map(|(_, define)| define.name).collect();
    let mut sizes = Sizes { sources, definitions, known: FxHashMap::default() };
    names.retain(|&name| sizes.of_use(name, true, 0) > MOST_TOKENS);
    names
}

impl Sizes<'_> {
    /// No more than a use of the name makes.
    fn of_use(&mut self, name: Key, is_called: bool, depth: usize) -> usize {
        if let Some(&size) = self.known.get(&(name, is_called)) {
            return size;
        }
        let Some(definitions) = self.definitions.get(&name).filter(|_| depth < DEEPEST_MACRO).cloned() else {
            return 1;
        };
        // A macro is not expanded within itself.
        self.known.insert((name, is_called), 1);
        let size = definitions.into_iter().map(|span| self.of_definition(span, is_called, depth)).min().unwrap_or(1);
        self.known.insert((name, is_called), size);
        size
    }

    fn of_definition(&mut self, span: Span, is_called: bool, depth: usize) -> usize {
        let tokens: Vec<Token> = Lexer::new(self.sources.bytes(span)).collect();
        let takes_arguments = matches!(&tokens[..], [name, open, ..] if open.is("(") && open.start == name.end());
        if takes_arguments && !is_called {
            return 1;
        }
        let head = if takes_arguments { closing(&tokens, 1).unwrap_or(tokens.len()) } else { 0 };
        let (mut size, mut at) = (0_usize, head + 1);
        while let Some(token) = tokens.get(at) {
            let next = |text: &str| tokens.get(at + 1).is_some_and(|next| next.is(text));
            let is_parameter = tokens.iter().take(head).skip(1).any(|parameter| parameter.text == token.text);
            let is_pasted = next("##") || tokens[at - 1].is("##");
            let is_name = token.is_word() && !is_parameter && !is_pasted;
            size =
                size.saturating_add(if is_name { self.of_use(Key::of(token.text), next("("), depth + 1) } else { 1 });
            // Arguments count for nothing, since a macro may discard them.
            let opens_arguments = next("(") && (token.is_word() || token.is(")"));
            at = if opens_arguments { closing(&tokens, at + 1).unwrap_or(tokens.len()) } else { at + 1 };
        }
        size
    }
}
