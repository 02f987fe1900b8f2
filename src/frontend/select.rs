//! Decides by names alone which function bodies of a unit are worth parsing. Most of a tree is host code.
//!
//! A wrong guess is not silent: the lowering says when device code calls a blank body, and the unit is parsed again.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::presence::Presence;
use crate::project::changes::HOST_DEPTH;
use crate::project::index::ItemId;
use crate::project::lexer::Key;
use crate::project::outline::Item;
use crate::project::scan::Signs;
use crate::project::{Job, Project};
use crate::source::FileId;

/// Host helpers up to this size, such as one that rounds up a grid, are followed for a launch's shape.
const SMALL_BODY: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Use {
    Blank,
    /// Parsed, and lowered if something reaches it.
    Kept,
    /// Lowered in any case.
    Root,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Side {
    Device,
    Host,
}

pub struct Selection<'p> {
    project: &'p Project,
    pub presence: Presence<'p>,
    usage: FxHashMap<ItemId, Use>,
    /// The host functions that launch, themselves or through others.
    launchers: FxHashSet<ItemId>,
    functions: FxHashMap<Key, SmallVec<[ItemId; 2]>>,
    needed: FxHashSet<(Key, Side)>,
    pending: Vec<(Key, Side)>,
}

fn is_small(item: &Item) -> bool {
    item.body.as_ref().is_some_and(|body| body.len() <= SMALL_BODY)
}

impl<'p> Selection<'p> {
    /// `wanted` are the functions that another unit needs of this one.
    pub fn of(
        project: &'p Project,
        job: &Job,
        files: &[FileId],
        presence: Presence<'p>,
        wanted: &BTreeSet<ItemId>,
        keep_more: bool,
    ) -> Self {
        let (usage, launchers, functions, needed, pending) = Default::default();
        let mut selection = Selection { project, presence, usage, launchers, functions, needed, pending };
        let items = || project.items_of(files);
        for (id, item) in items().filter(|(_, item)| item.body.is_some()) {
            selection.functions.entry(item.name).or_default().push(id);
        }
        let owned: FxHashSet<FileId> = job.owned.iter().copied().collect();
        let with = |signs: Signs| items().filter(move |(_, item)| item.signs.any(signs)).map(|(id, _)| id).collect();
        let in_unit: FxHashSet<FileId> = files.iter().copied().collect();
        selection.launchers = selection.with_callers(with(Signs::LAUNCH), &in_unit);
        let cooperating = selection.with_callers(with(Signs::SITE | Signs::SHARED), &owned);

        for (id, item) in items() {
            let on_device = item.signs.any(Signs::DEVICE_CODE);
            let matters = on_device || selection.launchers.contains(&id) || cooperating.contains(&id);
            if wanted.contains(&id) {
                selection.keep(id, Use::Root, if on_device { Side::Device } else { Side::Host });
            } else if matters && owned.contains(&id.0) && project.in_focus(id.0, item) {
                let only_launches = !on_device && selection.launchers.contains(&id);
                selection.keep(id, Use::Root, if only_launches { Side::Host } else { Side::Device });
            }
        }
        loop {
            if let Some(id) = selection.presence.next_added() {
                selection.admit(id, keep_more);
            } else if let Some((name, side)) = selection.pending.pop() {
                selection.provide(name, side);
            } else if !selection.presence.want_pasted() {
                return selection;
            }
        }
    }

    /// Settles the body of a declaration that clang is given.
    fn admit(&mut self, id: ItemId, keep_more: bool) {
        let item = self.project.item(id);
        let is_variable = item.body.is_none() && !item.is_function;
        if keep_more || item.signs.any(Signs::DEVICE_CODE) && (is_variable || item.implicit) {
            if self.usage.get(&id) != Some(&Use::Root) {
                self.keep(id, Use::Kept, Side::Device);
            }
        } else if item.body.is_some() && (!item.can_blank || item.implicit && is_small(item)) {
            self.keep_alone(id);
        }
        for side in [Side::Device, Side::Host] {
            if item.body.is_some() && self.needed.contains(&(item.name, side)) {
                self.provide_function(id, side);
            }
        }
    }

    /// Adds the unmarked functions in `files` that lead to these.
    fn with_callers(&self, mut items: FxHashSet<ItemId>, files: &FxHashSet<FileId>) -> FxHashSet<ItemId> {
        let mut names: FxHashSet<Key> = items.iter().map(|id| self.project.item(*id).name).collect();
        names.remove(&Key::of("operator"));
        for _ in 0..HOST_DEPTH {
            let users =
                names.iter().flat_map(|name| self.project.index.users(*name)).filter(|(file, _)| files.contains(file));
            let unmarked = users.filter(|id| {
                let item = self.project.item(*id);
                item.body.is_some() && !item.signs.any(Signs::DEVICE_CODE)
            });
            names = unmarked.filter(|id| items.insert(*id)).map(|id| self.project.item(id).name).collect();
        }
        items
    }

    fn need(&mut self, names: &[Key], side: Side) {
        self.pending.extend(names.iter().map(|name| (*name, side)).filter(|need| self.needed.insert(*need)));
    }

    fn keep(&mut self, id: ItemId, usage: Use, side: Side) {
        let known = self.usage.entry(id).or_insert(usage);
        *known = usage.max(*known);
        let item = self.project.item(id);
        self.presence.add(id);
        self.presence.want(&item.mentions);
        self.need(&item.mentions, side);
        if item.signs.any(Signs::LAUNCH) {
            self.need(&item.mentions, Side::Host);
        }
    }

    /// Without the bodies of what it calls.
    fn keep_alone(&mut self, id: ItemId) {
        self.usage.entry(id).or_insert(Use::Kept);
        self.presence.want(&self.project.item(id).mentions);
    }

    fn provide(&mut self, name: Key, side: Side) {
        for define in self.presence.macros.get(&name).cloned().unwrap_or_default() {
            self.need(&define.mentions, side);
        }
        for id in self.functions.get(&name).cloned().unwrap_or_default() {
            let item = self.project.item(id);
            // A dependent call may mean a method of a class that nothing names.
            let may_be_guessed = side == Side::Device && item.signs.any(Signs::DEVICE_CODE) && !item.implicit;
            if self.presence.has(id) || may_be_guessed {
                self.provide_function(id, side);
            }
        }
    }

    fn provide_function(&mut self, id: ItemId, side: Side) {
        let item = self.project.item(id);
        let is_marked = |id: &ItemId| self.project.item(*id).signs.any(Signs::DEVICE_CODE);
        match side {
            Side::Device if is_marked(&id) || !self.functions[&item.name].iter().any(is_marked) => {
                self.keep(id, Use::Kept, side);
            }
            Side::Device => {}
            Side::Host if item.signs.any(Signs::KERNEL) => self.keep(id, Use::Kept, Side::Device),
            // Its owner lowers any other launcher, but only a caller can tell a template's arguments.
            Side::Host if self.launchers.contains(&id) && item.is_template() => self.keep(id, Use::Kept, side),
            Side::Host if is_small(item) && !self.launchers.contains(&id) => self.keep_alone(id),
            Side::Host => {}
        }
    }

    /// Whether code that may run on the device holds the name.
    pub fn is_for_device(&self, name: Key) -> bool {
        self.needed.contains(&(name, Side::Device))
    }

    pub fn usage(&self, id: ItemId) -> Use {
        let item = self.project.item(id);
        match self.usage.get(&id) {
            _ if item.can_blank && self.project.excess(item).is_some() => Use::Blank,
            Some(usage) => *usage,
            None if item.can_blank => Use::Blank,
            None => Use::Kept,
        }
    }

    /// Whether every caller of a launcher is lowered with it, so that its parameters can take no other values.
    pub fn is_closed(&self, id: ItemId) -> bool {
        let item = self.project.item(id);
        let has_its_own = |file: FileId| {
            file != id.0
                && self.project.scan(file).items.iter().any(|other| other.name == item.name && other.body.is_some())
        };
        self.launchers.contains(&id)
            && !item.implicit
            && self.project.calling_namesakes(item.name).all(|other| self.usage.get(&other) == Some(&Use::Root))
            && self
                .project
                .index
                .users(item.name)
                .all(|user| self.usage.get(&user) == Some(&Use::Root) || has_its_own(user.0))
    }
}
