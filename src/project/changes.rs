//! Narrows a project to what some changed files can affect.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::index::ItemId;
use super::scan::Signs;
use super::{Project, Request, kinds};
use crate::source::FileId;

/// How many calls above a launch its shape can come from.
pub const HOST_DEPTH: usize = 3;

impl Project {
    /// Chooses the files that include a changed one or call into it. What they reach in the others is analysed with them.
    pub(super) fn narrow(&mut self, changed: &[PathBuf], request: &Request) {
        // Nothing says any more who included a source that is gone.
        if changed.iter().any(|path| kinds::is_source(path) && !path.exists()) {
            return;
        }
        let is_changed = |path: &Path| changed.iter().any(|changed| path.starts_with(changed));
        let files = BTreeSet::from_iter(self.sources.iter().filter(|(_, it)| is_changed(&it.path)).map(|(id, _)| id));
        let mut affected = self.includers_of(&files);
        affected.extend(self.callers_by_prototype(&affected));
        let mut more_roots = self.left_to(&affected);
        more_roots.extend(self.launchers_called_from(&affected));

        self.unread = self.unread.iter().filter(|unread| files.contains(&unread.span.file)).cloned().collect();
        self.hip.retain(|file| files.contains(file));
        (self.chosen, self.spared) = self.chosen.iter().partition(|file| affected.contains(file));
        more_roots.retain(|(file, _)| self.spared.contains(file));
        self.count_sites();
        self.plan(request, more_roots);
    }

    fn item_ids(&self, file: FileId) -> impl Iterator<Item = ItemId> + use<> {
        (0..self.scan(file).items.len()).map(move |at| (file, at))
    }

    /// The files and all that include them: by a line, by a flag, or perhaps through a macro that spells the name.
    fn includers_of(&self, files: &BTreeSet<FileId>) -> BTreeSet<FileId> {
        let mut all = BTreeSet::from_iter(files.iter().flat_map(|&file| self.includers(file)));
        let names = BTreeSet::from_iter(files.iter().filter_map(|&file| self.path(file).file_name()));
        let is_name = |word: &[u8]| names.contains(OsStr::from_bytes(word));
        for (&file, scanned) in &self.scans {
            let texts = scanned.scan.defines.iter().map(|define| self.text(file, &define.at));
            if texts.flat_map(|text| text.split(|byte| b"\"<>/ ".contains(byte))).any(is_name) {
                all.extend(self.includers(file));
            }
        }
        for job in &self.jobs {
            if job.flags.pre_includes.iter().filter_map(|path| self.file_at(path)).any(|file| all.contains(&file)) {
                all.insert(job.file);
            }
        }
        all
    }

    fn callers_by_prototype(&self, files: &BTreeSet<FileId>) -> BTreeSet<FileId> {
        let mut callers = BTreeSet::new();
        for id in files.iter().flat_map(|&file| self.item_ids(file)) {
            let item = self.item(id);
            if item.signs.any(Signs::DEVICE) && !item.implicit && self.has_prototype_elsewhere(id) {
                let audience = self.audience(id.0, item.name);
                callers.extend(self.index.users(item.name).map(|(user, _)| user).filter(|it| audience.contains(it)));
            }
        }
        callers
    }

    /// What nothing calls in the headers that the units of these files answer for. Their macros can change it.
    fn left_to(&self, files: &BTreeSet<FileId>) -> BTreeSet<ItemId> {
        let owned = self.jobs.iter().filter(|job| files.contains(&job.file)).flat_map(|job| &job.owned);
        let is_unused = |id: &ItemId| self.index.users(self.item(*id).name).next().is_none();
        let items = owned.flat_map(|&file| self.item_ids(file));
        items.filter(|&id| self.item(id).signs.any(Signs::CUDA)).filter(is_unused).collect()
    }

    /// The host code of each file with a launch to which these files may pass a shape.
    fn launchers_called_from(&self, files: &BTreeSet<FileId>) -> BTreeSet<ItemId> {
        let mut host_code = BTreeSet::new();
        for &file in self.chosen.difference(files) {
            // A template is lowered in the unit of its caller.
            let launches = |id: &ItemId| self.item(*id).signs.any(Signs::LAUNCH) && !self.item(*id).is_template();
            if self.item_ids(file).filter(launches).any(|launcher| self.is_called_from(launcher, files)) {
                host_code.extend(self.item_ids(file).filter(|&id| !self.item(id).signs.any(Signs::DEVICE_CODE)));
            }
        }
        host_code
    }

    fn is_called_from(&self, function: ItemId, files: &BTreeSet<FileId>) -> bool {
        let (mut callees, mut seen) = (vec![function], FxHashSet::default());
        for _ in 0..HOST_DEPTH {
            let mut callers = Vec::new();
            for callee in callees.into_iter().filter(|&id| self.item(id).body.is_some() && !self.item(id).implicit) {
                let name = self.item(callee).name;
                let audience = match self.has_prototype_elsewhere(callee) {
                    true => self.audience(callee.0, name),
                    false => FxHashSet::from_iter(self.includers(callee.0)),
                };
                let users = self.index.users(name).chain(self.calling_namesakes(name));
                callers.extend(users.filter(|user| audience.contains(&user.0) && seen.insert(*user)));
            }
            if callers.iter().any(|(file, _)| files.contains(file)) {
                return true;
            }
            callees = callers;
        }
        false
    }
}
