//! Finds the device functions that are named where no unit shows what for, and so may have callers that the IR lacks.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::ledger::Accounts;
use super::suppose;
use crate::ir::Name;
use crate::project::conditions::Conditions;
use crate::project::lexer::{Key, Token};
use crate::project::outline::Item;
use crate::project::scan::Signs;
use crate::source::{FileId, Span};

impl Accounts<'_> {
    /// Each such function, with one of the places.
    pub fn unaccounted(&self) -> Vec<(Name, Span)> {
        let mut defined: BTreeMap<&Name, BTreeSet<FileId>> = BTreeMap::new();
        let mut loose: FxHashMap<&Name, Vec<Span>> = FxHashMap::default();
        for (_, coverage) in &self.units {
            for (name, file) in &coverage.functions {
                defined.entry(name).or_default().insert(*file);
            }
            coverage.loose_names.iter().for_each(|(name, span)| loose.entry(name).or_default().push(*span));
        }
        let place = |(name, files): (&Name, BTreeSet<FileId>)| {
            let span = loose.get(name).map(|spans| spans[0]).or_else(|| self.stray_mention(name, &files));
            let span = span.or_else(|| self.project.unread_launch(Key::of(&**name)))?;
            Some((name.clone(), span))
        };
        defined.into_iter().filter_map(place).collect()
    }

    fn stray_mention(&self, name: &Name, files: &BTreeSet<FileId>) -> Option<Span> {
        let (project, key) = (self.project, Key::of(&**name));
        let mut audience: Option<FxHashSet<FileId>> = None;
        project.index.users(key).find_map(|id| {
            let (file, item) = (id.0, project.item(id));
            let whole = Span { file, start: item.at.start, end: item.at.end };
            let branches = &project.scan(file).branches;
            let has_branch = branches
                .get(branches.partition_point(|branch| branch.directive.start < whole.start))
                .is_some_and(|branch| branch.directive.start < whole.end);
            // Host code cannot call device code, and does not launch without saying so.
            let may_call = item.signs.any(Signs::CUDA) && item.body.is_some()
                || !item.is_function && item.body.is_none() && item.name != key && !item.also_declares.contains(&key);
            let is_lowered = self.is_lowered(whole);
            if !may_call || is_lowered && !has_branch {
                return None;
            }
            let audience =
                audience.get_or_insert_with(|| files.iter().flat_map(|file| project.audience(*file, key)).collect());
            audience.contains(&file).then(|| project.mentions_in(id, key))?.find(|span| {
                let is_unseen = match self.active_in(*span).next() {
                    Some(_) => !is_lowered,
                    None => self.some_build_keeps(item, *span),
                };
                is_unseen && self.may_mean(*span, key, audience)
            })
        })
    }

    /// For a place that every unit skips.
    fn some_build_keeps(&self, item: &Item, span: Span) -> bool {
        let (project, Some(skipped)) = (self.project, self.skipped_region(span)) else { return true };
        // The host's pass of the compiler may see a launch that the device's does not.
        let tests_pass = suppose::tests(project, span, skipped, |test| test.iter().any(|it| it.is("__CUDA_ARCH__")));
        let is_read_as_host = item.only_launches() && item.body.as_ref().is_some_and(|it| it.contains(&skipped.start));
        if item.signs.any(Signs::LAUNCH) && tests_pass && !is_read_as_host {
            return true;
        }
        let is_open = |test: &[Token]| !Conditions::of(project, &project.closure(span.file)).is_settled(test);
        !suppose::tests_target(project, span, skipped) && suppose::tests(project, span, skipped, is_open)
    }

    /// Whether a word is that name, or a macro that holds it. A macro counts only if some file of the name's audience
    /// has it beside the word.
    fn may_mean(&self, word: Span, name: Key, audience: &FxHashSet<FileId>) -> bool {
        let (project, written) = (self.project, Key::of(self.project.sources.bytes(word)));
        if written == name {
            return true;
        }
        let beside =
            project.closure_of(project.includers(word.file).into_iter().filter(|it| audience.contains(it)).collect());
        let defines = Vec::from_iter(beside.into_iter().flat_map(|file| &project.scan(file).defines));
        let (mut pending, mut seen) = (vec![written], FxHashSet::default());
        while let Some(key) = pending.pop() {
            let held = defines.iter().filter(|define| define.name == key).flat_map(|define| &define.mentions);
            pending.extend(held.filter(|inner| seen.insert(**inner)));
        }
        seen.contains(&name)
    }
}
