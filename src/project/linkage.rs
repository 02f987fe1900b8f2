//! What a linker would join, as far as tokens tell: the definition that a prototype stands for, and its callers.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::index::ItemId;
use super::kinds::is_main_file;
use super::lexer::{Key, Lexer, Token, closing};
use super::outline::Item;
use super::scan::Signs;
use super::{Job, Project};
use crate::source::{FileId, Span};

/// Files by the names of functions, sorted. No fix changes a name, so overlays share it.
#[derive(Debug)]
pub(super) struct Symbols {
    defined: Vec<(Key, FileId)>,
    declared: Vec<(Key, FileId)>,
}

fn files_of(table: &[(Key, FileId)], name: Key) -> impl Iterator<Item = FileId> {
    let from = table.partition_point(|(key, _)| *key < name);
    table[from..].iter().take_while(move |(key, _)| *key == name).map(|(_, file)| *file)
}

impl Project {
    fn symbols(&self) -> &Symbols {
        self.graph.symbols.get_or_init(|| {
            let (mut defined, mut declared) = (Vec::new(), Vec::new());
            for &file in self.scans.keys() {
                let scan = self.scan(file);
                for item in scan.items.iter().filter(|item| item.is_function) {
                    if item.body.is_some() { &mut defined } else { &mut declared }.push((item.name, file));
                }
                declared.extend(scan.local_prototypes.iter().map(|name| (*name, file)));
            }
            for table in [&mut defined, &mut declared] {
                table.sort_unstable();
                table.dedup();
            }
            Symbols { defined, declared }
        })
    }

    /// Every function of that name that has a body.
    pub fn definitions(&self, name: Key) -> impl Iterator<Item = ItemId> {
        files_of(&self.symbols().defined, name).flat_map(move |file| {
            let items = self.scan(file).items.iter().enumerate();
            items.filter(move |(_, item)| item.name == name && item.body.is_some()).map(move |(at, _)| (file, at))
        })
    }

    /// Whether another unit can call a definition without including it.
    pub fn is_exported(&self, id: ItemId) -> bool {
        let item = self.item(id);
        let is_in_class = item.class.as_ref().is_some_and(|class| class.start < item.at.start);
        let is_private = |word: &[u8]| match word {
            b"static" | b"inline" | b"__inline__" | b"__forceinline__" => true,
            b"template" => !is_main_file(self.path(id.0)),
            _ => false,
        };
        let mut head = Lexer::new(self.text(id.0, &(item.at.start..item.name_at.start)));
        item.body.is_some() && !is_in_class && !head.any(|token| is_private(token.text))
    }

    /// A function that says `__device__` only in its body is a host function with a lambda.
    pub fn may_run_on_device(&self, id: ItemId) -> bool {
        let item = self.item(id);
        let is_marked = || item.head_mentions().iter().any(|word| self.index.marks_device_code(*word));
        item.signs.any(Signs::DEVICE_CODE) && (!item.signs.any(Signs::DEVICE) || is_marked())
    }

    /// Whether a header declares the name only for the host, and a host function that includes it defines the name.
    pub fn is_host_function(&self, name: Key, header: FileId) -> bool {
        let own = self.scan(header).items.iter().filter(|item| item.name == name && item.is_function);
        let mut prototypes = own.filter(|item| item.body.is_none()).peekable();
        if prototypes.peek().is_none() || prototypes.any(|item| item.signs.any(Signs::DEVICE_CODE)) {
            return false;
        }
        let includers = FxHashSet::from_iter(self.includers(header));
        let definitions = self.definitions(name).filter(|id| id.0 != header && self.is_exported(*id));
        let mut near = definitions.filter(|id| includers.contains(&id.0)).peekable();
        near.peek().is_some() && near.all(|id| !self.item(id).signs.any(Signs::DEVICE_CODE))
    }

    /// Whether a file that does not include a definition may call it.
    pub(super) fn has_prototype_elsewhere(&self, id: ItemId) -> bool {
        let name = self.item(id).name;
        // A qualifier of the definition may also be a namespace.
        let fits = |file: FileId, prototype: &Item| match (&prototype.class, &self.item(id).class) {
            (Some(class), Some(own)) => self.text(file, class) == self.text(id.0, own),
            (class, _) => class.is_none(),
        };
        let declares = |file: FileId| {
            let scan = self.scan(file);
            let mut prototypes = scan.items.iter().filter(|it| it.name == name && it.is_function && it.body.is_none());
            scan.local_prototypes.contains(&name) || prototypes.any(|prototype| fits(file, prototype))
        };
        files_of(&self.symbols().declared, name).any(|file| file != id.0 && declares(file)) && self.is_exported(id)
    }

    /// The definitions that `user` may mean by a prototype in `header`. A tree may hold several programs, so those that
    /// see the same header come first, and of them the nearest.
    pub fn definers(&self, name: Key, header: FileId, user: FileId, fits: impl Fn(ItemId) -> bool) -> Vec<ItemId> {
        let mut found: Vec<ItemId> = self.definitions(name).filter(|id| fits(*id) && self.is_exported(*id)).collect();
        if found.len() > 1 {
            let includers = FxHashSet::from_iter(self.includers(header));
            let rank = |(file, _): &ItemId| {
                let folders = |file| self.path(file).parent().into_iter().flatten();
                (includers.contains(file), folders(*file).zip(folders(user)).take_while(|(a, b)| a == b).count())
            };
            let best = found.iter().map(rank).max();
            found.retain(|id| Some(rank(id)) == best);
        }
        found
    }

    /// The tokens of a function's parameter list, from its `(` on.
    pub(super) fn parameters(&self, id: ItemId) -> Option<Vec<Token<'_>>> {
        let item = self.item(id);
        let head = item.name_at.end..item.body.as_ref().map_or(item.at.end, |body| body.start);
        let mut tokens: Vec<_> = Lexer::new(self.text(id.0, &head)).skip_while(|token| !token.is("(")).collect();
        tokens.truncate(tokens.first().and_then(|_| closing(&tokens, 0))?);
        Some(tokens)
    }

    /// Whether a file, with what it includes, has a body for each of its prototypes of a name.
    fn defines_its_prototypes(&self, file: FileId, name: Key) -> bool {
        let commas = |tokens: Vec<Token>| tokens.iter().filter(|token| token.is(",")).count();
        let form = |id: ItemId| (self.item(id).class.is_some(), self.parameters(id).map(commas));
        let seen = self.closure(file);
        let defined: Vec<_> = self.definitions(name).filter(|id| seen.contains(&id.0)).map(form).collect();
        let items = self.scan(file).items.iter().enumerate();
        let mut declared = items.filter(|(_, item)| item.name == name && item.is_function);
        !defined.is_empty() && declared.all(|(at, _)| defined.contains(&form((file, at))))
    }

    /// The files that declare an exported function of `file` for themselves, and not by a header of its own.
    pub(super) fn declarers_apart(&self, file: FileId, name: Key) -> Vec<FileId> {
        let mut others: Vec<FileId> = files_of(&self.symbols().declared, name).collect();
        if others.is_empty() || !self.definitions(name).any(|id| id.0 == file && self.is_exported(id)) {
            return Vec::new();
        }
        let own = FxHashSet::from_iter(self.closure_of(self.includers(file)));
        others.retain(|&other| {
            if own.contains(&other) {
                return self.scan(other).local_prototypes.contains(&name);
            }
            !self.defines_its_prototypes(other, name)
                && self.definers(name, other, other, |_| true).iter().any(|id| id.0 == file)
        });
        others
    }

    /// Whether the function whose name stands here has a prototype that is not among its unit's declarations.
    pub fn is_declared_apart(&self, name: Span) -> bool {
        let item = self.scan(name.file).item_at(name.start).filter(|item| item.name_at.start == name.start);
        item.is_some_and(|item| item.class.is_none() && !self.declarers_apart(name.file, item.name).is_empty())
    }

    /// The items that may mean the exported function at this place by its name, if they are all functions.
    pub fn callers_of(&self, name: Span) -> Option<BTreeSet<ItemId>> {
        let key = Key::of(self.sources.bytes(name));
        let is_here = |id: &ItemId| id.0 == name.file && self.item(*id).name_at.start == name.start;
        self.definitions(key).find(is_here).filter(|id| self.is_exported(*id))?;
        let is_alone = self.definitions(key).all(|id| id.0 == name.file);
        let audience = self.audience(name.file, key);
        let users = self
            .index
            .users(key)
            .chain(self.calling_namesakes(key))
            .filter(|(file, _)| is_alone || audience.contains(file));
        users.map(|id| self.item(id).body.as_ref().map(|_| id)).collect()
    }

    /// The functions of this name that hold it in their bodies too, which the index takes for no use.
    pub fn calling_namesakes(&self, name: Key) -> impl Iterator<Item = ItemId> {
        self.definitions(name).filter(|id| self.item(*id).names_itself)
    }

    /// Where an item uses a function's name, itself or through a macro.
    pub fn mentions_in(&self, id: ItemId, name: Key) -> impl Iterator<Item = Span> {
        let (file, item, aliases) = (id.0, self.item(id), self.index.aliases(name));
        let (at, own) = (&item.at, item.body.as_ref().filter(|_| item.name == name).map(|_| item.name_at.start));
        let bytes = self.sources.get(file).map_or(&[][..], |source| &source.bytes);
        let tokens = Lexer::within(bytes, at.start as usize..at.end as usize);
        let mentions = tokens.filter(move |token| Some(token.start) != own && aliases.contains(&Key::of(token.text)));
        mentions.map(move |token| Span { file, start: token.start, end: token.end() })
    }

    /// Whether these functions, or device functions that they name, show one of the signs.
    pub fn may_lead_to(&self, mut pending: Vec<ItemId>, signs: Signs) -> bool {
        let mut seen = FxHashSet::default();
        while let Some(id) = pending.pop() {
            let item = self.item(id);
            if item.signs.any(signs) {
                return true;
            }
            let names = item.mentions.iter().filter(|name| **name != item.name && seen.insert(**name));
            let named = names.flat_map(|name| self.definitions(*name));
            pending.extend(named.filter(|id| self.item(*id).signs.any(Signs::DEVICE)));
        }
        false
    }

    /// A job that shows a file as its own unit does, and answers for nothing.
    pub fn job_showing(&self, file: FileId, beside: &Job) -> Job {
        let owners = self.jobs.iter().filter(|job| job.owned.contains(&file));
        let (file, flags) = match owners.min_by_key(|job| job.flags != beside.flags) {
            Some(owner) => (owner.file, &owner.flags),
            None => (self.main_for(file, &Default::default()), &beside.flags),
        };
        Job { file, flags: flags.clone(), owned: Vec::new(), supposed: beside.supposed.clone() }
    }
}
