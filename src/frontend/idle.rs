//! Spares the parse of a unit in which the preprocessor leaves no CUDA of its own.
//!
//! A portability layer marks most functions with a macro that is `__device__` in some builds and nothing in the others.
//! Hundreds of files then look like CUDA, and each includes the whole layer. Their directives alone settle it, and clang
//! reads those many times as fast as the code.

use rustc_hash::{FxHashMap, FxHashSet};

use super::bundle::Bundle;
use super::lower::Lowered;
use crate::ir::Unit;
use crate::project::changes::HOST_DEPTH;
use crate::project::index::ItemId;
use crate::project::lexer::Key;
use crate::project::outline::Item;
use crate::project::scan::{Scan, Signs};
use crate::project::{Flags, Job, Project};
use crate::source::{FileId, Span, covering};

/// A unit with less text is parsed about as fast as its directives.
const FEWEST_BYTES: usize = 200_000;

pub fn is_large(project: &Project, job: &Job) -> bool {
    project.bytes_of(project.closure(job.file)) >= FEWEST_BYTES
}

/// Whether only macros make the unit's own files look like CUDA.
pub fn may_be_idle(project: &Project, job: &Job) -> bool {
    let is_plain = |&file: &FileId| {
        let scan = project.scan(file);
        scan.sites.is_empty() && !scan.items.iter().any(|item| item.written_signs.any(Signs::CUDA))
    };
    job.owned.iter().all(is_plain)
}

/// What stands for a parse of the unit, if it is inert or has no device code and no launch. `skimmed` is of
/// `Bundle::of_directives`.
pub fn outcome(project: &Project, job: &Job, skimmed: &Lowered, is_inert: impl FnOnce() -> bool) -> Option<Lowered> {
    let active = Active::of(project, job, skimmed);
    let (own, callers) = (|| job.owned.iter().flat_map(|&file| active.items(file)), active.callers_of_cuda());
    if own().any(|(id, item)| active.signs(item).any(Signs::CUDA) || callers.contains(&id)) && !is_inert() {
        return None;
    }
    let mut host_functions = Vec::new();
    for (id, item) in own() {
        if item.body.is_some() && item.signs.any(Signs::CUDA) {
            host_functions.push(Span { file: id.0, start: item.at.start, end: item.at.end });
        }
    }
    let unit =
        Unit { main: job.file, inactive: active.skipped, supposed_macros: job.supposed.clone(), ..Unit::default() };
    Some(Lowered { unit, entered: skimmed.entered.clone(), host_functions, ..Lowered::default() })
}

/// The part of a unit's text that the preprocessor keeps.
struct Active<'p> {
    project: &'p Project,
    files: FxHashSet<FileId>,
    skipped: Vec<Span>,
    /// What the macros that are defined expand to, where that is anything.
    signs_of_macros: FxHashMap<Key, Signs>,
}

impl<'p> Active<'p> {
    fn of(project: &'p Project, job: &Job, skimmed: &Lowered) -> Self {
        let skipped = Bundle::places_in_files(project, &skimmed.unit.inactive);
        let files = FxHashSet::from_iter(skimmed.entered.iter().copied());
        let given = String::from_iter(job.flags.defines.iter().chain(&job.supposed).map(|it| Flags::directive(it)));
        let given = Scan::of(given.as_bytes());
        let mut defines = Vec::from_iter(&given.defines);
        for &file in &files {
            defines.extend(project.scan(file).defines.iter().filter(|it| !is_skipped(&skipped, file, it.at.start)));
        }
        let mut signs_of_macros = FxHashMap::<Key, Signs>::default();
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for define in &defines {
                let known = signs_of_macros.get(&define.name).copied().unwrap_or_default();
                let signs = with_macros(known | define.signs, &define.mentions, &signs_of_macros);
                if signs != known {
                    signs_of_macros.insert(define.name, signs);
                    has_grown = true;
                }
            }
        }
        Active { project, files, skipped, signs_of_macros }
    }

    fn holds(&self, id: ItemId) -> bool {
        let Item { at, name_at, .. } = self.project.item(id);
        self.files.contains(&id.0) && ![name_at.start, at.end - 1].iter().all(|&at| is_skipped(&self.skipped, id.0, at))
    }

    fn items(&self, file: FileId) -> impl Iterator<Item = (ItemId, &'p Item)> {
        let all = self.project.scan(file).items.iter().enumerate();
        all.map(move |(at, item)| ((file, at), item)).filter(|(id, _)| self.holds(*id))
    }

    fn signs(&self, item: &Item) -> Signs {
        match item.signs == item.written_signs {
            true => item.signs,
            false => with_macros(item.written_signs, &item.mentions, &self.signs_of_macros),
        }
    }

    /// The items that name a kernel or a function for the device alone, or that lead to a launch.
    fn callers_of_cuda(&self) -> FxHashSet<ItemId> {
        let (mut on_device, mut launchers) = (FxHashSet::default(), FxHashSet::default());
        for (_, item) in self.files.iter().flat_map(|&file| self.items(file)).filter(|(_, item)| item.is_function) {
            let signs = self.signs(item);
            if signs.any(Signs::KERNEL | Signs::DEVICE) && !signs.any(Signs::HOST) {
                on_device.insert(item.name);
            }
            launchers.extend(signs.any(Signs::LAUNCH).then_some(item.name));
        }
        let users = |names: FxHashSet<Key>| {
            let named = names.into_iter().filter(|name| *name != Key::of("operator"));
            named
                .flat_map(|name| self.project.index.users(name))
                .filter(|id| self.files.contains(&id.0) && self.holds(*id))
        };
        let mut callers = FxHashSet::default();
        for _ in 0..HOST_DEPTH {
            launchers =
                users(launchers).filter(|id| callers.insert(*id)).map(|id| self.project.item(id).name).collect();
        }
        callers.extend(users(on_device));
        callers
    }
}

fn is_skipped(skipped: &[Span], file: FileId, offset: u32) -> bool {
    covering(skipped, Span { file, start: offset, end: offset }).is_some()
}

fn with_macros(own: Signs, mentions: &[Key], macros: &FxHashMap<Key, Signs>) -> Signs {
    mentions.iter().filter_map(|name| macros.get(name)).fold(own, |all, signs| all | *signs)
}
