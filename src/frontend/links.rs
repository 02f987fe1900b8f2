//! Looks in the rest of the tree for what a unit lacks: the definitions behind its prototypes, the callers of its
//! launchers, and the writes to its globals.

use std::collections::{BTreeMap, BTreeSet};

use super::bundle::Context;
use super::lower::{Import, Lowered};
use crate::project::index::ItemId;
use crate::project::lexer::Key;
use crate::project::{Job, Project};

/// How many other units are linked to one.
const MOST_LINKED: usize = 24;

#[derive(Debug, Default)]
pub struct Links {
    /// The other units, each with the functions that are wanted of it.
    pub units: BTreeMap<Job, BTreeSet<ItemId>>,
    pub context: Context,
}

/// The device functions that a prototype may stand for.
pub fn definers(project: &Project, import: &Import) -> Vec<ItemId> {
    let name = if import.name.starts_with("operator") { "operator" } else { &import.name };
    let fits = |id: ItemId| {
        let item = project.item(id);
        let qualifier = item.class.as_ref().map(|class| project.text(id.0, class));
        project.may_run_on_device(id) && import.class.as_ref().is_none_or(|own| qualifier == Some(own.as_bytes()))
    };
    let found = project.definers(Key::of(name), import.declared_in, import.used_at.span.file, fits);
    if found.is_empty() || project.is_host_function(Key::of(name), import.declared_in) { Vec::new() } else { found }
}

impl Links {
    /// Takes all the functions or none, and says whether any is new.
    fn add(&mut self, project: &Project, job: &Job, functions: impl IntoIterator<Item = ItemId>) -> bool {
        let wanted: Vec<_> = functions.into_iter().map(|id| (project.job_showing(id.0, job), id)).collect();
        let units = BTreeSet::from_iter(wanted.iter().map(|(unit, _)| unit).chain(self.units.keys()));
        units.len() <= MOST_LINKED
            && wanted.into_iter().filter(|(unit, id)| self.units.entry(unit.clone()).or_default().insert(*id)).count()
                > 0
    }

    /// Whether another parse would see more.
    pub fn learn(&mut self, project: &Project, job: &Job, lowered: &Lowered) -> bool {
        let (mut learnt, mut asked) = (false, BTreeSet::new());
        for import in lowered.imports.iter().filter(|import| import.symbol.is_some()) {
            if asked.insert((&import.name, &import.class, import.declared_in)) {
                learnt |= self.add(project, job, definers(project, import));
            }
        }
        for &launcher in &lowered.open.launchers {
            let Some(callers) = project.callers_of(launcher) else { continue };
            let name = Key::of(project.sources.bytes(launcher));
            let mentions = callers.iter().flat_map(|id| project.mentions_in(*id, name)).collect();
            learnt |= self.add(project, job, callers.into_iter().filter(|(file, _)| !job.owned.contains(file)));
            self.context.mentions.insert(launcher, mentions);
        }
        for &global in lowered.open.globals.iter().filter(|global| project.sources.get(global.file).is_some()) {
            learnt |= project.is_never_written(global) && self.context.unwritten.insert(global);
        }
        learnt
    }
}
