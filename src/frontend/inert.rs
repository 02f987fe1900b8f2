//! Tells the units whose device code knows nothing of other threads, such as the functors that are given to Thrust.
//!
//! The analysis starts only at kernels, and at functions that synchronise, share memory or name their thread. Where no
//! code that clang would be given does any of that, there is nothing to run.

use bstr::ByteSlice;
use rustc_hash::{FxHashMap, FxHashSet};

use super::select::{Selection, Use};
use crate::builtins::{self, Builtin, Effect, Meaning};
use crate::project::index::ItemId;
use crate::project::lexer::{Key, Lexer, Token};
use crate::project::scan::Signs;
use crate::project::{Job, Project};
use crate::source::FileId;

/// Whether the analysis takes a variable of this name for the number of a thread.
pub type NamesThread = fn(&str) -> bool;

/// The quick part of the test.
pub fn may_be_inert(project: &Project, job: &Job) -> bool {
    job.owned.iter().all(|&file| project.scan(file).sites.is_empty())
        && !project.items_of(&job.owned).any(|(_, item)| item.signs.any(Signs::OF_THREADS))
}

pub fn is_inert(project: &Project, files: &[FileId], selection: &Selection, names_thread: NamesThread) -> bool {
    let cause = cause_to_parse(project, files, selection, names_thread);
    cause.inspect(|word| log::debug!("`{}` may concern threads", word.as_bstr())).is_none()
}

/// A word in the unit, or the name of a function in it or linked to it.
fn cause_to_parse<'p>(
    project: &'p Project,
    files: &[FileId],
    selection: &Selection,
    names_thread: NamesThread,
) -> Option<&'p [u8]> {
    let name = |id: ItemId| project.text(id.0, &project.item(id).name_at);
    let is_given = |id: ItemId| selection.presence.has(id) && selection.usage(id) != Use::Blank;
    let items = project.items_of(files).filter(|(id, item)| is_given(*id) || selection.is_for_device(item.name));
    let items = Vec::from_iter(items);
    if let Some((id, _)) = items.iter().find(|(_, item)| item.signs.any(Signs::OF_THREADS)) {
        return Some(name(*id));
    }

    let functions = items.iter().filter(|(_, item)| item.body.is_some()).map(|(id, item)| (id.0, &item.at));
    let defines = files.iter().flat_map(|&file| project.scan(file).defines.iter().map(move |define| (file, define)));
    let macros = defines.filter(|(_, it)| selection.is_for_device(it.name)).map(|(file, define)| (file, &define.at));
    let mut words = Words { harmless: FxHashSet::default(), called: FxHashSet::default(), names_thread };
    if let Some(word) = functions.chain(macros).find_map(|(file, at)| words.read(project.text(file, at))) {
        return Some(word);
    }

    // Each with its class: the prototypes, and the functions that are called and declared nowhere.
    let class = |id: ItemId| project.item(id).class.as_ref().map(|class| project.text(id.0, class));
    let mut bodiless = FxHashMap::from_iter(words.called.into_iter().map(|name| (name, vec![None])));
    items.iter().for_each(|(_, item)| drop(bodiless.remove(&item.name)));
    for &(id, item) in items.iter().filter(|(_, item)| item.is_function && item.body.is_none()) {
        bodiless.entry(item.name).or_default().push(class(id));
    }
    let in_unit = FxHashSet::from_iter(files);
    for (key, classes) in bodiless {
        let fits =
            |id: &ItemId| classes.contains(&class(*id)) || classes.contains(&None) && !project.item(*id).implicit;
        let elsewhere = project.definitions(key).filter(|id| !in_unit.contains(&id.0)).filter(fits);
        let mut linked = elsewhere.filter(|id| project.may_run_on_device(*id) && project.is_exported(*id));
        if let Some(id) = linked.find(|id| project.may_lead_to(vec![*id], Signs::OF_THREADS)) {
            return Some(name(id));
        }
    }
    None
}

struct Words {
    harmless: FxHashSet<Key>,
    /// The names before a `(`, but for members.
    called: FxHashSet<Key>,
    names_thread: NamesThread,
}

impl Words {
    /// Gives the first that concerns threads.
    fn read<'t>(&mut self, text: &'t [u8]) -> Option<&'t [u8]> {
        let tokens: Vec<Token> = Lexer::new(text).collect();
        for (at, token) in tokens.iter().enumerate().filter(|(_, token)| token.is_word()) {
            let before = |back: usize| at.checked_sub(back).map_or(&b""[..], |at| tokens[at].text);
            // Thrust and the C++ library have functions with the names of collectives.
            if before(1) == b"::" && matches!(before(2), b"thrust" | b"std") {
                continue;
            }
            let key = Key::of(token.text);
            if tokens.get(at + 1).is_some_and(|next| next.is("(")) && !matches!(before(1), b"." | b"->") {
                self.called.insert(key);
            }
            if self.harmless.insert(key) && self.concerns_threads(str::from_utf8(token.text).unwrap_or_default()) {
                return Some(token.text);
            }
        }
        None
    }

    fn concerns_threads(&self, word: &str) -> bool {
        let rows = [builtins::function(word), builtins::of_group(word), builtins::of_collective(word)];
        rows.into_iter().flatten().any(concerns_threads)
            || matches!(word, "asm" | "__asm" | "__asm__")
            || (self.names_thread)(word)
    }
}

fn concerns_threads(row: &Builtin) -> bool {
    let places = [Meaning::Rank, Meaning::LaneIndex, Meaning::WarpIndex, Meaning::WarpGroupIndex, Meaning::Launch];
    row.is_site() || matches!(row.effect, Effect::Waits | Effect::Fence) || places.into_iter().any(|it| row.is(it))
}
