//! Chooses the translation units, and for each file the one that answers for it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};

use super::index::ItemId;
use super::kinds::is_main_file;
use super::lexer::Key;
use super::scan::Signs;
use super::{Flags, Job, Project, Request};
use crate::source::FileId;

/// How many files outside the chosen ones are parsed for their callers and launches. Callers in the others are
/// unaccounted for, which costs fixes their safety and nothing else.
const MOST_CONTEXT_FILES: usize = 24;

impl Project {
    fn reachable(&self, mut files: Vec<FileId>, edges: impl Fn(FileId) -> Vec<FileId>) -> Vec<FileId> {
        let mut seen = FxHashSet::from_iter(files.iter().copied());
        let mut next = 0;
        while let Some(&file) = files.get(next) {
            files.extend(edges(file).into_iter().filter(|file| seen.insert(*file)));
            next += 1;
        }
        files
    }

    /// The file and all that include it under any condition, nearest first.
    pub fn includers(&self, file: FileId) -> Vec<FileId> {
        self.reachable(vec![file], |file| self.direct_includers(file).to_vec())
    }

    pub fn direct_includers(&self, file: FileId) -> &[FileId] {
        self.graph.includers.get(&file).map_or(&[], Vec::as_slice)
    }

    /// The file and all that it includes under any condition.
    pub fn closure(&self, file: FileId) -> Vec<FileId> {
        self.closure_of(vec![file])
    }

    pub fn closure_of(&self, files: Vec<FileId>) -> Vec<FileId> {
        self.reachable(files, |file| self.included(file).iter().flatten().copied().collect())
    }

    /// The files in which code may see a declaration of a function that `file` defines.
    pub fn audience(&self, file: FileId, name: Key) -> FxHashSet<FileId> {
        let declares = |file: &FileId| self.scan(*file).items.iter().any(|item| item.name == name && item.is_function);
        let mut audience = FxHashSet::default();
        for header in self.closure(file).into_iter().filter(declares).chain(self.declarers_apart(file, name)) {
            audience.extend(self.includers(header));
        }
        // A header may count on what was included before it.
        let siblings = self.includers(file).into_iter().take(4).flat_map(|includer| self.closure(includer));
        audience.extend(siblings);
        audience
    }

    /// The items outside the chosen files that call or launch their functions, nearest first.
    fn context(&self) -> BTreeSet<ItemId> {
        let mut context = BTreeSet::new();
        if self.scans.keys().all(|file| self.chosen.contains(file) || self.scan(*file).items.is_empty()) {
            return context;
        }
        let cooperates = Signs::KERNEL | Signs::SITE | Signs::SHARED | Signs::THREAD | Signs::VOLATILE;
        let mut pending = VecDeque::new();
        for &file in &self.chosen {
            let items = self.scan(file).items.iter().enumerate();
            let seeds = items.filter(|(_, item)| item.signs.any(cooperates) && item.signs.any(Signs::DEVICE_CODE));
            // After a change, the headers that a unit includes are seen through that unit alone.
            let is_shared = self.spared.is_empty() || !self.direct_includers(file).is_empty();
            let seeds = seeds.map(|(at, _)| (file, at)).filter(|&id| is_shared || self.has_prototype_elsewhere(id));
            pending.extend(seeds.map(|id| (id, 0)));
        }
        let mut seen: FxHashSet<ItemId> = pending.iter().map(|(id, _)| *id).collect();
        let mut files = FxHashSet::default();
        while let Some((id, host_depth)) = pending.pop_front() {
            let item = self.item(id);
            let name = match &item.class {
                Some(class) if item.implicit => Key::of(self.text(id.0, class)),
                _ => item.name,
            };
            let users: Vec<ItemId> = self.index.users(name).filter(|user| !seen.contains(user)).collect();
            if item.body.is_none() || users.is_empty() {
                continue;
            }
            let audience = self.audience(id.0, name);
            for user in users.into_iter().filter(|(file, _)| audience.contains(file)) {
                let on_device = self.item(user).signs.any(Signs::DEVICE_CODE);
                let depth = if on_device { 0 } else { host_depth + 1 };
                let is_context = !self.chosen.contains(&user.0);
                let has_room = !is_context || files.contains(&user.0) || files.len() < MOST_CONTEXT_FILES;
                let matters = on_device || self.item(user).signs.any(Signs::LAUNCH) || user.0 == id.0;
                if has_room && matters && depth <= 2 && seen.insert(user) {
                    if is_context {
                        files.insert(user.0);
                        context.insert(user);
                    }
                    pending.push_back((user, depth));
                }
            }
        }
        context
    }

    pub fn holds_cuda(&self, file: FileId) -> bool {
        self.scan(file).holds_cuda()
    }

    /// The files whose code must be lowered, by path.
    pub fn wanted(&self) -> Vec<FileId> {
        let chosen = self.chosen.iter().copied().filter(|&file| self.holds_cuda(file) && !self.scan(file).wide);
        let mut files: Vec<FileId> = chosen.chain(self.focus.keys().copied()).collect();
        files.sort_by_key(|&file| self.path(file));
        files
    }

    /// The file through which a header is best parsed: a unit that there is anyway, or else the nearest CUDA file
    /// that includes it, the nearest other source, or the outermost header.
    pub(super) fn main_for(&self, header: FileId, mains: &BTreeMap<FileId, Vec<FileId>>) -> FileId {
        let includers = self.includers(header);
        let is_top = |file: &&FileId| !self.graph.includers.contains_key(file);
        let is_cuda = |file: &&FileId| self.path(**file).extension().is_some_and(|ending| ending == "cu");
        let tops = || includers.iter().filter(is_top);
        let known = includers.iter().find(|file| mains.contains_key(file));
        let source = || tops().find(is_cuda).or_else(|| tops().find(|file| is_main_file(self.path(**file))));
        known.or_else(source).or_else(|| tops().next()).copied().unwrap_or(header)
    }

    /// Whether a file with no CUDA of its own defines a macro that a header's device code uses, and so makes a variant.
    fn configures(&self, file: FileId, header: FileId) -> bool {
        let items = || self.scan(header).items.iter().filter(|item| item.signs.any(Signs::DEVICE_CODE));
        !self.holds_cuda(file) && self.scan(file).defines.iter().any(|it| items().any(|item| item.mentions(it.name)))
    }

    /// `more_roots` lie outside the chosen files.
    pub(super) fn plan(&mut self, request: &Request, more_roots: BTreeSet<ItemId>) {
        let mut focus: BTreeMap<FileId, FxHashSet<_>> = BTreeMap::new();
        for id in self.context().into_iter().chain(more_roots) {
            focus.entry(id.0).or_default().insert(self.item(id).name);
        }
        self.focus = focus.into();

        let mut commands: FxHashMap<FileId, BTreeSet<&Flags>> = FxHashMap::default();
        for (path, flags) in &request.commands {
            commands.entry(self.file_at(path).unwrap_or_default()).or_default().insert(flags);
        }
        let is_main = |file: &FileId| {
            commands.contains_key(file) || is_main_file(self.path(*file)) && !self.graph.includers.contains_key(file)
        };
        let (sources, headers): (Vec<FileId>, Vec<FileId>) = self.wanted().into_iter().partition(is_main);
        let mut mains: BTreeMap<FileId, Vec<FileId>> = sources.into_iter().map(|file| (file, vec![file])).collect();
        for header in headers {
            let variants =
                self.direct_includers(header).iter().filter(|file| is_main(file) && self.configures(**file, header));
            for main in variants.copied().chain([self.main_for(header, &mains)]).collect::<BTreeSet<_>>() {
                mains.entry(main).or_default().push(header);
            }
        }
        let mut jobs = Vec::new();
        for (file, owned) in mains {
            let none = Flags::default();
            for own in commands.remove(&file).unwrap_or_else(|| BTreeSet::from([&none])) {
                jobs.push(Job { file, flags: own.then(&request.flags), owned: owned.clone(), supposed: Vec::new() });
            }
        }
        jobs.sort_by(|a, b| (self.path(a.file), &a.flags).cmp(&(self.path(b.file), &b.flags)));
        self.jobs = jobs;
    }
}
