//! Decides by names alone which declarations of a large unit clang is given. Most of what headers declare goes unused.
//!
//! A declaration stays unless it is `Optional` and nothing that stays holds its name. Namesakes therefore stay or go
//! together, and no lookup finds other than it would have.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::project::index::ItemId;
use crate::project::lexer::{Key, Lexer};
use crate::project::optional::WantedBy;
use crate::project::outline::Item;
use crate::project::scan::Define;
use crate::project::{Job, Project};
use crate::source::FileId;

/// What the language and the model's templates look up unasked.
const IMPLIED: &str = "begin end get tuple_size tuple_element initializer_list value type value_type iterator_traits \
    difference_type pointer reference iterator_category swap";

/// The names that must be wanted before a declaration is: its own, and that of the class which qualifies it.
type Conditions = [Option<Key>; 2];

pub struct Presence<'p> {
    project: &'p Project,
    pub macros: FxHashMap<Key, SmallVec<[&'p Define; 1]>>,
    /// The declarations that may be left out, even though their scope stays. `None` is for one that nothing wants.
    conditions: FxHashMap<ItemId, Option<Conditions>>,
    waiting: FxHashMap<Key, SmallVec<[ItemId; 2]>>,
    wanted: FxHashSet<Key>,
    pending: Vec<Key>,
    present: FxHashSet<ItemId>,
    /// Those that `next_added` has still to give.
    added: Vec<ItemId>,
    /// A macro that is in use joins tokens.
    pastes: bool,
}

impl<'p> Presence<'p> {
    /// Only the files in `thinned` lose declarations, and of the job's own only functions.
    pub fn of(project: &'p Project, job: &Job, files: &[FileId], thinned: &FxHashSet<FileId>) -> Self {
        let (macros, conditions, waiting, wanted, present) = Default::default();
        let (pending, added) = (Vec::new(), Vec::new());
        let mut all = Presence { project, macros, conditions, waiting, wanted, pending, present, added, pastes: false };
        let count = files.iter().map(|&file| project.scan(file).items.len()).sum();
        all.conditions.reserve(count);
        all.present.reserve(count);
        all.wanted.reserve(count);
        for define in files.iter().flat_map(|&file| &project.scan(file).defines) {
            all.macros.entry(define.name).or_default().push(define);
        }
        let heads = project.items_of(files).filter(|(_, item)| item.opens_class);
        let classes: FxHashSet<Key> = heads.map(|(_, item)| item.name).collect();
        for &file in files.iter().filter(|file| thinned.contains(file)) {
            let is_owned = job.owned.contains(&file);
            for (id, item) in project.items_of(&[file]).filter(|(_, item)| item.is_function || !is_owned) {
                all.note_conditions(id, item, &classes);
            }
        }
        for (id, _) in project.items_of(files).filter(|(_, item)| item.within.is_none()) {
            all.add_if_wanted(id);
        }
        for text in job.flags.defines.iter().chain(&job.supposed).map(String::as_str).chain([IMPLIED]) {
            all.want(&Vec::from_iter(Lexer::new(text.as_bytes()).map(|token| Key::of(token.text))));
        }
        all
    }

    fn note_conditions(&mut self, id: ItemId, item: &Item, classes: &FxHashSet<Key>) {
        let Some(optional) = &item.optional else { return };
        let key = |range| Key::of(self.project.text(id.0, range));
        let qualifier = item.class.as_ref().filter(|class| class.start >= item.at.start).map(key);
        let qualifier = qualifier.filter(|class| classes.contains(class));
        let conditions = match &optional.wanted_by {
            WantedBy::Name(name) => Some([Some(key(name)), qualifier]),
            WantedBy::Anyone => Some([None, qualifier]),
            WantedBy::Nobody => None,
        };
        for &name in conditions.iter().flatten().flatten() {
            self.waiting.entry(name).or_default().push(id);
        }
        self.conditions.insert(id, conditions);
    }

    pub fn has(&self, id: ItemId) -> bool {
        self.present.contains(&id)
    }

    pub fn want(&mut self, names: &[Key]) {
        if !self.conditions.is_empty() {
            self.pending.extend(names.iter().filter(|name| self.wanted.insert(**name)));
        }
    }

    /// With the classes round it.
    pub fn add(&mut self, id: ItemId) {
        if !self.present.insert(id) {
            return;
        }
        let item = self.project.item(id);
        self.added.push(id);
        self.want(item.head_mentions());
        if let Some(class) = item.within {
            self.add((id.0, class as usize));
        }
        if item.opens_class {
            let later = self.project.scan(id.0).items.iter().enumerate().skip(id.1 + 1);
            for (at, _) in later.take_while(|(_, member)| member.within >= Some(id.1 as u32)) {
                self.add_if_wanted((id.0, at));
            }
        }
    }

    fn add_if_wanted(&mut self, id: ItemId) {
        let has_scope = self.project.item(id).within.is_none_or(|class| self.has((id.0, class as usize)));
        let are_met = |names: &Conditions| names.iter().flatten().all(|name| self.wanted.contains(name));
        if has_scope && self.conditions.get(&id).is_none_or(|conditions| conditions.as_ref().is_some_and(are_met)) {
            self.add(id);
        }
    }

    /// Each declaration that stays, once.
    pub fn next_added(&mut self) -> Option<ItemId> {
        while let Some(name) = self.pending.pop() {
            for define in self.macros.get(&name).cloned().unwrap_or_default() {
                self.pastes |= define.pastes;
                self.want(&define.mentions);
            }
            for id in self.waiting.remove(&name).unwrap_or_default() {
                self.add_if_wanted(id);
            }
        }
        self.added.pop()
    }

    /// Wants the names that a macro could paste together from wanted words and numbers, and says if there are any.
    pub fn want_pasted(&mut self) -> bool {
        if !self.pastes {
            return false;
        }
        let mut pasted = Vec::new();
        for (&name, ids) in &self.waiting {
            let item = self.project.item(ids[0]);
            let own = item.optional.iter().filter_map(|it| it.name()).chain(&item.class);
            let mut texts = own.map(|range| self.project.text(ids[0].0, range));
            if texts.find(|text| Key::of(text) == name).is_some_and(|text| self.can_paste(text)) {
                pasted.push(name);
            }
        }
        // A macro's name may be pasted too.
        for (&name, defines) in self.macros.iter().filter(|(name, _)| !self.wanted.contains(name)) {
            pasted.extend(self.can_paste(&defines[0].spelled).then_some(name));
        }
        self.want(&pasted);
        !self.pending.is_empty()
    }

    fn can_paste(&self, name: &[u8]) -> bool {
        let mut reached = SmallVec::<[bool; 64]>::from_elem(false, name.len() + 1);
        reached[0] = true;
        for start in 0..name.len() {
            if reached[start] {
                for end in start + 1..=name.len() {
                    // A number may end in letters, as `2d` does.
                    reached[end] |= name[start].is_ascii_digit() || self.wanted.contains(&Key::of(&name[start..end]));
                }
            }
        }
        reached[name.len()]
    }
}
