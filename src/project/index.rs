//! Who includes whom and who names what, over the whole tree.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::lexer::Key;
use super::optional::Reach;
use super::scan::{Scan, Signs};
use crate::source::FileId;

/// A file and an index into its items.
pub type ItemId = (FileId, usize);

#[derive(Clone, Debug, Default)]
pub struct Index {
    /// The macros that stand for the `<<<...>>>` of a launch.
    pub(super) configuring_macros: Vec<Key>,
    /// The definitions of each macro that expand to signs of CUDA.
    signed_macros: FxHashMap<Key, Vec<(FileId, Signs)>>,
    /// For every macro, the furthest that any of its definitions reaches, with the macros in it.
    reaches: FxHashMap<Key, Reach>,
    /// For each name of a function or macro, the macros whose bodies hold it.
    macros_naming: FxHashMap<Key, Vec<Key>>,
    /// For each name of a function or macro, the items that hold it, but for its own declarations.
    items_naming: FxHashMap<Key, Vec<ItemId>>,
}

impl Index {
    pub(super) fn of(scans: &BTreeMap<FileId, Scan>) -> Index {
        let mut index = Index::default();
        let defines = || scans.iter().flat_map(|(file, scan)| scan.defines.iter().map(move |define| (*file, define)));
        let mut found: FxHashSet<Key> = defines().filter(|(_, it)| it.configures).map(|(_, it)| it.name).collect();
        while !found.is_empty() {
            index.configuring_macros.extend(&found);
            let forwarding = defines().filter(|(_, it)| it.forwards_to.is_some_and(|name| found.contains(&name)));
            found = forwarding.map(|(_, it)| it.name).filter(|name| !index.configuring_macros.contains(name)).collect();
        }
        let macros: FxHashSet<Key> = defines().map(|(_, define)| define.name).collect();
        let functions = scans.values().flat_map(|scan| &scan.items).filter(|item| item.body.is_some());
        let known: FxHashSet<Key> = functions.map(|item| item.name).chain(macros.iter().copied()).collect();
        for (_, define) in defines() {
            for name in define.mentions.iter().filter(|name| known.contains(name)) {
                index.macros_naming.entry(*name).or_default().push(define.name);
            }
        }
        for (file, scan) in scans {
            for (at, item) in scan.items.iter().enumerate() {
                let is_use = |name: &&Key| **name != item.name || macros.contains(name);
                for name in item.mentions.iter().filter(|name| known.contains(name)).filter(is_use) {
                    index.items_naming.entry(*name).or_default().push((*file, at));
                }
            }
        }
        let mut pending: Vec<(Key, Reach)> = defines().map(|(_, define)| (define.name, define.reach)).collect();
        while let Some((name, reach)) = pending.pop() {
            if index.reaches.get(&name).is_none_or(|known| *known < reach) {
                index.reaches.insert(name, reach);
                pending.extend(index.macros_naming.get(&name).into_iter().flatten().map(|user| (*user, reach)));
            }
        }
        let mut by_name: FxHashMap<Key, Signs> = FxHashMap::default();
        let mut pending: Vec<(Key, Signs)> = defines().map(|(_, define)| (define.name, define.signs)).collect();
        while let Some((name, signs)) = pending.pop() {
            let before = by_name.get(&name).copied().unwrap_or_default();
            if before | signs != before {
                by_name.insert(name, before | signs);
                pending.extend(index.macros_naming.get(&name).into_iter().flatten().map(|user| (*user, signs)));
            }
        }
        for (file, define) in defines().filter(|(_, define)| by_name.contains_key(&define.name)) {
            let inner = define.mentions.iter().filter_map(|name| by_name.get(name));
            let signs = inner.fold(define.signs, |all, signs| all | *signs);
            index.signed_macros.entry(define.name).or_default().push((file, signs));
        }
        index
    }

    /// Takes in a new version of a file. Its macros are taken to expand as before.
    pub(super) fn replace(&mut self, file: FileId, old: &Scan, new: &Scan) {
        for name in old.items.iter().flat_map(|item| &item.mentions).collect::<FxHashSet<_>>() {
            self.items_naming.entry(*name).and_modify(|items| items.retain(|(other, _)| *other != file));
        }
        for (at, item) in new.items.iter().enumerate() {
            for name in item.mentions.iter().filter(|name| **name != item.name) {
                self.items_naming.entry(*name).and_modify(|items| items.push((file, at)));
            }
        }
    }

    /// Adds to each item the signs of the macros that it uses. `can_see` says whether the scanned file may see the
    /// macros of another.
    pub(super) fn complete(&self, scan: &mut Scan, mut can_see: impl FnMut(FileId) -> bool) {
        for item in &mut scan.items {
            for definitions in item.mentions.iter().filter_map(|name| self.signed_macros.get(name)) {
                for &(file, signs) in definitions {
                    if item.signs | signs != item.signs && can_see(file) {
                        item.signs |= signs;
                    }
                }
            }
        }
    }

    /// Whether a word says where a function runs, itself or in some build as a macro.
    pub(super) fn marks_device_code(&self, word: Key) -> bool {
        let mut definitions = self.signed_macros.get(&word).into_iter().flatten();
        [Key::of("__device__"), Key::of("__global__")].contains(&word)
            || definitions.any(|(_, signs)| signs.any(Signs::DEVICE | Signs::KERNEL))
    }

    /// No declaration is optional whose name or bounds a macro may change.
    pub(super) fn keep_macro_made(&self, scan: &mut Scan, bytes: &[u8]) {
        let mut is_misread = false;
        for item in &mut scan.items {
            let reach = item.head_mentions().iter().filter_map(|name| self.reaches.get(name)).max();
            let name = item.optional.as_ref().and_then(|optional| optional.name());
            let name = name.map(|name| Key::of(&bytes[name.start as usize..name.end as usize]));
            is_misread |= reach == Some(&Reach::Around);
            if reach > Some(&Reach::Within) || name.is_some_and(|name| self.reaches.contains_key(&name)) {
                item.optional = None;
            }
        }
        scan.items.iter_mut().filter(|_| is_misread).for_each(|item| item.optional = None);
    }

    /// The name, and the macros whose expansions hold it.
    pub fn aliases(&self, name: Key) -> Vec<Key> {
        let mut names = vec![name];
        let mut seen = FxHashSet::from_iter([name]);
        let mut next = 0;
        while let Some(name) = names.get(next) {
            names.extend(self.macros_naming.get(name).into_iter().flatten().filter(|user| seen.insert(**user)));
            next += 1;
        }
        names
    }

    /// The items that name a function or macro, themselves or through macros.
    pub fn users(&self, name: Key) -> impl Iterator<Item = ItemId> {
        self.aliases(name).into_iter().filter_map(|alias| self.items_naming.get(&alias)).flatten().copied()
    }
}
