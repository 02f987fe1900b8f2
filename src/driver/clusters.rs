//! Splits the units into clusters that can be judged and rewritten apart, so that only one is unpacked at a time.
//!
//! Units belong together if they have *linking code* in common: a function that takes part in a finding, or a function or
//! a file's macros that a fix edits. Code that is merely used by several units joins none of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::bystanders::Bystanders;
use super::units::{Analyzed, View};
use crate::analysis::{self, Facts};
use crate::assumption::AssumptionId;
use crate::frontend::ParsedUnit;
use crate::ir::{Name, Unit};
use crate::project::Project;
use crate::rewrite::Edit;
use crate::source::{FileId, Sources, Span};

pub struct Clusters {
    /// In the order of their first units. Units with nothing to report and no linking code are in none.
    pub all: Vec<Cluster>,
    /// How many units hold each piece of code.
    holders: FxHashMap<Span, usize>,
    /// The functions that are named in code that no unit covers, each with such a file.
    unaccounted: BTreeMap<Name, FileId>,
}

#[derive(Default)]
pub struct Cluster {
    /// In the order of the views, on which the merged facts depend.
    units: Vec<Arc<ParsedUnit<Analyzed>>>,
}

fn macros_of(file: FileId) -> Span {
    Span { file, start: 0, end: u32::MAX }
}

/// What can be linking code.
fn pieces(unit: &ParsedUnit<Analyzed>) -> impl Iterator<Item = Span> {
    unit.result.functions.iter().map(|(span, _)| *span).chain(unit.files.iter().copied().map(macros_of))
}

impl Clusters {
    /// `edited` is the linking code that planning has shown so far.
    pub fn of(views: &[View], edited: &BTreeSet<Span>) -> Clusters {
        let units: Vec<_> = views.iter().flat_map(|view| &view.units).collect();
        let linking = units.iter().flat_map(|unit| &unit.result.troubled).chain(edited);
        let mut joined: FxHashMap<Span, Vec<usize>> = linking.map(|&code| (code, Vec::new())).collect();
        let mut holders = FxHashMap::default();
        for (at, unit) in units.iter().enumerate() {
            for piece in pieces(unit) {
                *holders.entry(piece).or_default() += 1;
                joined.entry(piece).and_modify(|units| units.push(at));
            }
        }
        let (mut all, mut placed) = (Vec::new(), FxHashSet::default());
        for seed in (0..units.len()).filter(|&at| !units[at].result.troubled.is_empty()) {
            let (mut members, mut pending) = (Vec::new(), vec![seed]);
            while let Some(at) = pending.pop() {
                if placed.insert(at) {
                    members.push(at);
                    pending.extend(pieces(units[at]).filter_map(|piece| joined.remove(&piece)).flatten());
                }
            }
            members.sort_unstable();
            all.push(Cluster { units: members.into_iter().map(|at| units[at].clone()).collect() });
        }
        all.retain(|cluster| !cluster.units.is_empty());
        let unaccounted = views.iter().flat_map(|view| &view.ledger.unaccounted);
        Clusters { all, holders, unaccounted: unaccounted.map(|(name, span)| (name.clone(), span.file)).collect() }
    }

    /// What holds in all the cluster's units, with the doubts that the ledgers cast.
    pub fn facts(&self, cluster: &Cluster, sources: &Sources) -> Facts {
        let mut facts = analysis::merge(&Vec::from_iter(cluster.units.iter().map(|unit| &unit.result.facts)));
        let mut callees = BTreeMap::<_, Vec<_>>::new();
        let mut doubted = Vec::new();
        for (&key, function) in &facts.functions {
            for &(_, caller) in &function.callers {
                callees.entry(caller).or_default().push(key);
            }
            if let Some(&file) = self.unaccounted.get(&function.name) {
                let file = sources.get(file).and_then(|file| file.path.file_name()).unwrap_or_default().display();
                let name = &function.name;
                let clause = format!("the code in {file} that was not analysed uses `{name}` as the rest does");
                doubted.push((key, AssumptionId::UnseenCallers.that(clause)));
            }
        }
        while let Some((key, supposition)) = doubted.pop() {
            if facts.functions.get_mut(&key).is_some_and(|it| it.suppositions.insert(supposition.clone())) {
                doubted.extend(callees.get(&key).into_iter().flatten().map(|&callee| (callee, supposition.clone())));
            }
        }
        facts
    }

    /// What a plan needs: the facts, and the IR of the units that have something to report.
    pub fn unpack(&self, cluster: &Cluster, sources: &Sources) -> (Facts, Vec<Unit>) {
        let mut facts = self.facts(cluster, sources);
        let troubled = cluster.units.iter().flat_map(|unit| &unit.result.troubled).copied().collect();
        let bystanders = Bystanders::of(&facts, &troubled);
        bystanders.drop_facts(&mut facts);
        let mut units = Vec::new();
        for mut unit in cluster.troubled_units().map(|unit| unit.ir.unpack()) {
            bystanders.drop_bodies(&mut unit);
            units.push(unit);
        }
        (facts, units)
    }

    /// The code that the cluster's edits change and other units hold too. A fix of it must be right for those as well.
    pub fn missing_links<'a>(
        &self,
        cluster: &Cluster,
        edits: impl Iterator<Item = &'a Edit>,
        project: &Project,
    ) -> BTreeSet<Span> {
        let mut own = BTreeMap::<Span, usize>::new();
        cluster.units.iter().flat_map(|unit| pieces(unit)).for_each(|piece| *own.entry(piece).or_default() += 1);
        own.retain(|piece, count| *count < self.holders[piece]);
        let mut missing = BTreeSet::new();
        for &Edit { span, .. } in edits {
            let in_macro = project.scan(span.file).define_at(span.start).is_some();
            let before = own.range(Span { start: 0, end: 0, ..span }..=Span { end: u32::MAX, ..span });
            let around = before.map(|(piece, _)| *piece).filter(|piece| piece.contains(span));
            missing.extend(around.filter(|piece| in_macro || *piece != macros_of(span.file)));
        }
        missing
    }
}

impl Cluster {
    fn troubled_units(&self) -> impl Iterator<Item = &Analyzed> {
        self.units.iter().map(|unit| &unit.result).filter(|unit| !unit.troubled.is_empty())
    }
}
