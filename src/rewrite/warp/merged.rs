//! What has become of the accesses that a shuffle, a register or an atomic has replaced, for the hazards between them.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Hazard, Side};
use crate::source::{Loc, Span};

#[derive(Default)]
pub struct Merged {
    /// For each access, its index into `runs`.
    members: FxHashMap<Loc, usize>,
    runs: Vec<Run>,
    gone: FxHashSet<Loc>,
    apart: FxHashSet<(Loc, Loc)>,
}

/// Accesses that need no sync among themselves.
struct Run {
    /// The expressions that its first read and its last write now spell.
    ends: [Loc; 2],
    /// A loop outside this makes one run follow another, and the two may need a sync.
    span: Span,
}

impl Merged {
    pub fn add(&mut self, accesses: impl IntoIterator<Item = Loc>, ends: [Loc; 2], span: Span) {
        self.members.extend(accesses.into_iter().map(|access| (access, self.runs.len())));
        self.runs.push(Run { ends, span });
    }

    /// The access no longer touches memory.
    pub fn remove(&mut self, access: Loc) {
        self.gone.insert(access);
    }

    pub fn is_gone(&self, access: Loc) -> bool {
        self.gone.contains(&access)
    }

    /// The two can no longer collide.
    pub fn keep_apart(&mut self, a: Loc, b: Loc) {
        self.apart.extend([(a, b), (b, a)]);
    }

    pub fn settles(&self, hazard: &Hazard) -> bool {
        let (first, second) = (hazard.first.expr, hazard.second.expr);
        let is_inside = |run: usize| hazard.carried_by.is_none_or(|looped| self.runs[run].span.contains(looped.span));
        self.gone.contains(&first)
            || self.gone.contains(&second)
            || self.apart.contains(&(first, second))
            || self.members.get(&first).is_some_and(|run| self.members.get(&second) == Some(run) && is_inside(*run))
    }

    /// The access, and whether it is a write, that a sync must follow or precede for one side of a hazard.
    pub fn stand_in(&self, side: &Side, is_earlier: bool) -> (Loc, bool) {
        match self.members.get(&side.expr) {
            Some(&run) => (self.runs[run].ends[usize::from(is_earlier)], is_earlier),
            None => (side.expr, side.write),
        }
    }
}
