//! The names that mean something else in another build: defaults for `-D`, twins in two arms of an `#if`, and the
//! constants and macros that are made from those.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Project;
use super::conditions::Conditions;
use super::lexer::{Key, Lexer, Token, closing};
use super::outline::Item;
use super::patches::opens_launch;
use super::scan::{Define, Signs};
use crate::source::{FileId, Span};

const TYPES: [&[u8]; 9] = [b"float", b"double", b"int", b"long", b"short", b"char", b"unsigned", b"bool", b"void"];

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Type,
    /// The same for all threads.
    Number,
    Code,
}

pub struct Changeable<'p> {
    project: &'p Project,
    pub conditions: Conditions<'p>,
    names: FxHashMap<Key, Change>,
}

fn kind_of_macro(text: &[u8], define: &Define) -> Change {
    let tokens = Vec::from_iter(Lexer::new(text));
    let calls = tokens.windows(2).skip(1).any(|pair| pair[0].is_word() && pair[1].is("("));
    let has_parameters = tokens.get(1).is_some_and(|open| open.is("(") && open.start == tokens[0].end());
    match tokens.last().map(|last| last.text) {
        _ if calls || has_parameters || define.signs.any(Signs::CUDA) || tokens.len() == 1 => Change::Code,
        Some(last) if TYPES.contains(&last) => Change::Type,
        _ => Change::Number,
    }
}

fn kind_of_item(item: &Item) -> Change {
    match item.mentions(Key::of("typedef")) || item.mentions(Key::of("using")) {
        _ if item.body.is_some() => Change::Code,
        true => Change::Type,
        false => Change::Number,
    }
}

fn names_of(item: &Item) -> impl Iterator<Item = Key> {
    // The scan takes the last word of `template <int>` for a name too.
    let is_type = |name: &Key| TYPES.iter().any(|word| Key::of(word) == *name);
    item.also_declares.iter().copied().chain([item.name]).filter(move |name| !is_type(name))
}

impl<'p> Changeable<'p> {
    pub fn of(project: &'p Project, files: &[FileId]) -> Self {
        let mut all = Changeable { project, conditions: Conditions::of(project, files), names: FxHashMap::default() };
        files.iter().for_each(|&file| all.add_twins(file));
        while !all.names.is_empty() && all.add_dependents(files) {}
        all
    }

    fn add_twins(&mut self, file: FileId) {
        let (project, scan) = (self.project, self.project.scan(file));
        let mut by_name = BTreeMap::<Key, Vec<(&Range<u32>, Change)>>::new();
        for define in scan.defines.iter().filter(|_| !scan.branches.is_empty()) {
            let kind = kind_of_macro(project.text(file, &define.at), define);
            by_name.entry(define.name).or_default().push((&define.at, kind));
            if project.is_default(file, define) && self.conditions.is_open(file, define.at.start) {
                self.names.insert(define.name, kind);
            }
        }
        let defining = scan.items.iter().filter(|item| item.body.is_some() || !item.is_function);
        for item in defining.filter(|_| !scan.branches.is_empty()) {
            names_of(item).for_each(|name| by_name.entry(name).or_default().push((&item.at, kind_of_item(item))));
        }
        for (name, twins) in by_name.into_iter().filter(|(_, twins)| twins.len() > 1) {
            let arm = |at: &Range<u32>| project.arms_round(file, at.start).last().map(|arm| arm.directive.start);
            let (first, _) = twins[0];
            let differs =
                |at: &Range<u32>| arm(at) != arm(first) && project.text(file, at) != project.text(file, first);
            if twins.iter().any(|(at, _)| differs(at))
                && twins.iter().any(|it| self.conditions.is_open(file, it.0.start))
            {
                self.names.extend(twins.iter().map(|(_, kind)| (name, *kind)).max());
            }
        }
    }

    /// Whether anything was added. What a function makes of a name shows in its body.
    fn add_dependents(&mut self, files: &[FileId]) -> bool {
        let mut grew = false;
        for scan in files.iter().map(|&file| self.project.scan(file)) {
            let constants = scan.items.iter().filter(|item| !item.is_function && item.body.is_none());
            let constants = constants.flat_map(|item| names_of(item).map(move |name| (name, &item.mentions)));
            for (name, mentions) in scan.defines.iter().map(|it| (it.name, &it.mentions)).chain(constants) {
                let theirs = mentions.iter().filter_map(|inner| self.names.get(inner)).max().copied();
                if let Some(theirs) = theirs.filter(|theirs| self.names.get(&name).is_none_or(|own| own < theirs)) {
                    self.names.insert(name, theirs);
                    grew = true;
                }
            }
        }
        grew
    }

    pub fn has_types(&self) -> bool {
        self.names.values().any(|change| *change == Change::Type)
    }

    /// Whether a host function of the file names one that is no type.
    pub fn is_used_by_host(&self, file: FileId) -> bool {
        let is_host = |item: &&Item| item.is_function && (item.only_launches() || !item.signs.any(Signs::CUDA));
        let mut named = self.project.scan(file).items.iter().filter(is_host).flat_map(|item| &item.mentions);
        named.any(|name| self.names.get(name).is_some_and(|change| *change >= Change::Number))
    }

    fn tokens(&self, code: Span) -> Lexer<'p> {
        let bytes = self.project.sources.get(code.file).map_or(&[][..], |source| &source.bytes);
        Lexer::within(bytes, (code.start as usize).min(bytes.len())..(code.end as usize).min(bytes.len()))
    }

    /// Where some code spells them, in order.
    pub fn uses_in(&self, code: Span) -> Vec<(Span, Change)> {
        let words = self.tokens(code).take_while(|_| !self.names.is_empty()).filter(Token::is_word);
        let at = |word: &Token| Span { start: word.start, end: word.end(), ..code };
        let uses = words.filter_map(|word| Some((at(&word), *self.names.get(&Key::of(word.text))?)));
        uses.filter(|(word, _)| !self.is_type_parameter(*word)).collect()
    }

    /// Whether a word names a parameter of the template that it is in, and so not what is declared outside.
    fn is_type_parameter(&self, word: Span) -> bool {
        let Some(item) = self.project.scan(word.file).item_at(word.start) else { return false };
        let head = Vec::from_iter(self.tokens(Span { start: item.at.start, end: item.name_at.start, ..word }));
        head.windows(3).any(|part| {
            (part[0].is("typename") || part[0].is("class"))
                && part[1].text == self.project.sources.bytes(word)
                && matches!(part[2].text, b"," | b">" | b"=")
        })
    }

    /// Whether the block of a launch is made from one of them, or in code that only some builds have.
    pub fn changes_block(&self, launch: Span) -> bool {
        let (file, Some(item)) = (launch.file, self.project.scan(launch.file).item_at(launch.start)) else {
            return false;
        };
        let tokens = Vec::from_iter(self.tokens(Span { start: item.at.start, ..launch }));
        let Some(open) = (0..tokens.len()).rfind(|&at| opens_launch(&tokens, at)) else { return false };
        let (mut commas, mut at) = (Vec::new(), open);
        while at < tokens.len() && !tokens[at..].iter().take(3).all(|token| token.is(">")) {
            commas.extend(tokens[at].is(",").then_some(at));
            at = if tokens[at].is("(") { closing(&tokens, at).unwrap_or(at) } else { at } + 1;
        }
        let Some(&first) = commas.first() else { return false };
        let block = &tokens[first..commas.get(1).copied().unwrap_or(at)];
        let is_changeable = |word: &Token| self.names.get(&Key::of(word.text)).is_some_and(|it| *it >= Change::Number);
        let is_set = |pair: &[Token]| {
            let is_own = pair[0].is_word() && block.iter().any(|word| word.text == pair[0].text);
            is_own && matches!(pair[1].text, b"=" | b"(" | b"." | b"{" | b"*=" | b"/=")
        };
        let sets_block = |statement: &&[Token]| {
            let target = statement.iter().position(|token| token.is("=")).map_or(statement.len(), |equals| equals + 1);
            statement[..target].windows(2).any(is_set)
        };
        let is_optional = |statement: &[Token]| {
            let last = statement[statement.len() - 1].start;
            let mut arms = self.project.arms_round(file, last);
            arms.any(|arm| arm.end < launch.start) && self.conditions.is_open(file, last)
        };
        let mut setters = tokens[..open].split(|token| token.is(";")).filter(sets_block);
        block.iter().any(is_changeable) || setters.any(|it| it.iter().any(is_changeable) || is_optional(it))
    }
}
