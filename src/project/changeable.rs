//! The names that mean something else in another build: defaults for `-D`, twins in two arms of an `#if` or in two
//! headers that one chooses between, what has a part under `#if`, and the constants and macros that are made from those.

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
    /// A class of another size.
    Layout,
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
        true if TYPES.iter().any(|word| item.mentions(Key::of(word))) => Change::Type,
        // A class brings its constants and its code.
        true => Change::Code,
        false if item.opens_class => Change::Code,
        false => Change::Number,
    }
}

/// What a constant expression can name.
fn is_constant(item: &Item) -> bool {
    !item.is_function && item.body.is_none() || item.mentions(Key::of("constexpr")) && !item.signs.any(Signs::CUDA)
}

fn names_of(item: &Item) -> impl Iterator<Item = Key> {
    // The scan takes the last word of `template <int>` for a name too.
    let is_type = |name: &Key| TYPES.iter().any(|word| Key::of(word) == *name);
    let is_scope = item.mentions(Key::of("namespace")) && !item.is_function && item.also_declares.is_empty();
    item.also_declares.iter().copied().chain([item.name]).filter(move |name| !is_type(name) && !is_scope)
}

impl<'p> Changeable<'p> {
    pub fn of(project: &'p Project, files: &[FileId]) -> Self {
        let mut all = Changeable { project, conditions: Conditions::of(project, files), names: FxHashMap::default() };
        for &file in files {
            all.add_twins(file);
            all.add_partly_skipped(file);
        }
        all.add_chosen_headers(files);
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

    fn add(&mut self, name: Key, change: Change) -> bool {
        let is_more = self.names.get(&name).is_none_or(|known| *known < change);
        self.names.extend(is_more.then_some((name, change)));
        is_more
    }

    /// Enumerations, tables and `constexpr` functions with parts under `#if`, and classes with such fields.
    fn add_partly_skipped(&mut self, file: FileId) {
        let scan = self.project.scan(file);
        for arm in &scan.branches {
            let next = scan.items.get(scan.items.partition_point(|item| item.at.end <= arm.directive.end));
            let Some(item) = next.filter(|item| is_constant(item)) else { continue };
            let class =
                item.within.filter(|_| item.at.start < arm.end && !item.is_function).map(|at| &scan.items[at as usize]);
            let is_cut = item.at.start < arm.directive.start;
            if (is_cut || class.is_some()) && self.conditions.is_open(file, arm.directive.end.min(arm.end - 1)) {
                names_of(item)
                    .filter(|_| is_cut)
                    .for_each(|name| _ = self.add(name, kind_of_item(item).min(Change::Number)));
                class.into_iter().for_each(|class| _ = self.add(class.name, Change::Layout));
            }
        }
    }

    /// What two headers define differently, if `#if` decides on the inclusion of both.
    fn add_chosen_headers(&mut self, files: &[FileId]) {
        let project = self.project;
        let lines = files.iter().flat_map(|&file| {
            project.scan(file).includes.iter().zip(project.included(file)).map(move |(line, to)| (file, line, *to))
        });
        let chosen = lines.filter_map(|(file, line, to)| to.filter(|_| self.conditions.is_open(file, line.at.start)));
        let mut first = FxHashMap::<Key, (FileId, &[u8])>::default();
        for file in project.closure_of(chosen.collect()) {
            let (scan, text) = (project.scan(file), |at| project.text(file, at));
            let macros = scan.defines.iter().map(|it| (it.name, text(&it.at), kind_of_macro(text(&it.at), it)));
            let is_signature = |item: &Item| item.is_function && item.body.is_none();
            let items = scan.items.iter().filter(|it| it.within.is_none() && !it.implicit && !is_signature(it));
            let items = items.flat_map(|it| names_of(it).map(move |name| (name, text(&it.at), kind_of_item(it))));
            for (name, text, kind) in macros.chain(items) {
                let (home, known) = *first.entry(name).or_insert((file, text));
                if home != file && known != text {
                    self.add(name, kind);
                }
            }
        }
    }

    /// Whether anything was added. What a function makes of a name shows in its body.
    fn add_dependents(&mut self, files: &[FileId]) -> bool {
        let mut grew = false;
        for scan in files.iter().map(|&file| self.project.scan(file)) {
            let constants = scan.items.iter().filter(|item| is_constant(item));
            let constants = constants.flat_map(|item| names_of(item).map(move |name| (name, &item.mentions)));
            for (name, mentions) in scan.defines.iter().map(|it| (it.name, &it.mentions)).chain(constants) {
                let theirs = mentions.iter().filter_map(|inner| self.names.get(inner)).max().copied();
                let is_measured = mentions.contains(&Key::of("sizeof"));
                grew |= theirs.is_some_and(|it| self.add(name, if is_measured { it.max(Change::Number) } else { it }));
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

    /// Where some code spells them, in order. The size of a type is a number.
    pub fn uses_in(&self, code: Span) -> Vec<(Span, Change)> {
        let (mut uses, mut is_measured) = (Vec::new(), false);
        for token in self.tokens(code).take_while(|_| !self.names.is_empty()) {
            is_measured = token.is("sizeof") || is_measured && !token.is(")");
            let Some(&change) = self.names.get(&Key::of(token.text)).filter(|_| token.is_word()) else { continue };
            let word = Span { start: token.start, end: token.end(), ..code };
            if (is_measured || change > Change::Layout) && !self.is_type_parameter(word) {
                uses.push((word, if is_measured { change.max(Change::Number) } else { change }));
            }
        }
        uses
    }

    /// The same, in the statements of its function that set the locals which some code names.
    pub fn uses_behind(&self, code: Span) -> Vec<(Span, Change)> {
        let Some(item) = self.project.scan(code.file).item_at(code.start) else { return Vec::new() };
        let before = Vec::from_iter(self.tokens(Span { start: item.at.start, end: code.start, ..code }));
        let (mut named, mut uses) = (Vec::from_iter(self.tokens(code).map(|word| word.text)), Vec::new());
        for statement in before.rsplit(|token| token.is(";")) {
            let sets_one = |pair: &[Token]| pair[0].is_word() && pair[1].is("=") && named.contains(&pair[0].text);
            if let Some(at) = statement.windows(2).position(sets_one) {
                let end = statement[statement.len() - 1].end();
                uses.extend(self.uses_in(Span { start: statement[at + 1].start, end, ..code }));
                named.extend(statement[at..].iter().map(|word| word.text));
            }
        }
        uses
    }

    pub fn has_twin(&self, function: &str) -> bool {
        self.names.get(&Key::of(function)) == Some(&Change::Code)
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
        let mut uses = self.uses_in(Span { start: item.at.start, ..launch });
        uses.retain(|(_, change)| *change >= Change::Number);
        let is_changeable = |word: &Token| uses.iter().any(|(used, _)| used.start == word.start);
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
