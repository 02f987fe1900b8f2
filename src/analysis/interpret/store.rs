//! Local variables. Each is a stack of values, with the set of threads that wrote each.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::Interpreter;
use super::value::{Key, Place, Value};
use crate::analysis::Uniformity;
use crate::analysis::domain::{Active, Int, Op};
use crate::ir::{Expr, VarId};

/// More are merged into one.
const MOST_LAYERS: usize = 6;
/// How many nested choices are looked through for a field that has not changed.
const MOST_CHOICES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(usize);

/// The first layer holds for every thread, as if all had run the declaration.
pub type Layers = SmallVec<[(Active, Value); 2]>;

struct Variable<'u> {
    layers: Layers,
    source: Option<&'u Expr>,
    /// The last watch that has its old value.
    logged: usize,
}

#[derive(Default)]
pub struct Store<'u> {
    variables: Vec<Variable<'u>>,
    pub bindings: FxHashMap<VarId, Slot>,
    journal: Vec<(Slot, Layers)>,
    watches: usize,
    /// Slots from here on were made inside the innermost loop, so no loop needs their old values.
    pub watched_below: usize,
}

#[derive(Clone, Copy)]
pub struct Watch {
    entries: usize,
    slots: usize,
}

impl<'u> Store<'u> {
    pub fn allocate(&mut self, active: Active, value: Value) -> Slot {
        self.variables.push(Variable { layers: smallvec![(active, value)], source: None, logged: 0 });
        Slot(self.variables.len() - 1)
    }

    /// The expression that last set it, for the chain of reasons.
    pub fn source(&mut self, slot: Slot) -> &mut Option<&'u Expr> {
        &mut self.variables[slot.0].source
    }

    /// What a reference refers to.
    pub fn referent(&self, slot: Slot) -> Option<&Place> {
        match &self.variables[slot.0].layers[..] {
            [(_, Value::Reference(place))] => Some(place),
            _ => None,
        }
    }

    pub fn watch(&mut self) -> Watch {
        if self.watched_below == 0 {
            self.journal.clear();
        }
        self.watches += 1;
        self.watched_below = self.variables.len();
        Watch { entries: self.journal.len(), slots: self.variables.len() }
    }

    /// The slots older than the watch that were written since, as they were then.
    pub fn changed_since(&self, watch: Watch) -> Vec<(Slot, Layers)> {
        let mut seen = rustc_hash::FxHashSet::default();
        self.journal[watch.entries..]
            .iter()
            .filter(|(slot, _)| slot.0 < watch.slots && seen.insert(*slot))
            .cloned()
            .collect()
    }
}

impl<'u> Interpreter<'u> {
    /// The expression that last set the variable, if its value differs between threads.
    pub(super) fn varying_source(&self, var: VarId) -> Option<&'u Expr> {
        let variable = &self.store.variables[self.store.bindings.get(&var)?.0];
        let varies = |value: &Value| !matches!(value, Value::Int(int) if int.without_sym().as_constant().is_some() && !self.algebra.varies(int.sym));
        variable.source.filter(|_| variable.layers.iter().any(|(_, value)| varies(value)))
    }

    pub(super) fn read_slot(&mut self, slot: Slot) -> Value {
        self.read_part(slot, &[])
    }

    /// Only that part is merged, since the whole may have hundreds.
    pub(super) fn read_part(&mut self, slot: Slot, path: &[Key]) -> Value {
        let layers = &self.store.variables[slot.0].layers;
        let whole = match &layers[..] {
            [(_, only)] => only.clone(),
            [.., (writers, top)] if self.algebra.implies(self.flow.active, *writers) => top.clone(),
            _ => return self.read_part_of_layers(&layers.clone(), path, self.flow.active),
        };
        self.part_at(whole, path)
    }

    /// The part in the newest layer that a reader may see and in which it is an object, or else in which it is set.
    pub(super) fn glance_at_part(&mut self, slot: Slot, path: &[Key]) -> Value {
        let mut seen = Value::UNSET;
        for at in (0..self.store.variables[slot.0].layers.len()).rev() {
            let (writers, whole) = self.store.variables[slot.0].layers[at].clone();
            let is_last = at == 0 || self.algebra.implies(self.flow.active, writers);
            if is_last || !self.algebra.disjoint(self.flow.active, writers) {
                match self.part_at(whole, path) {
                    object @ Value::Object(_) => return object,
                    part if seen == Value::UNSET => seen = part,
                    _ => {}
                }
            }
            if is_last {
                break;
            }
        }
        seen
    }

    pub(super) fn part_at(&mut self, whole: Value, path: &[Key]) -> Value {
        path.iter().fold(whole, |value, key| self.part(&value, key))
    }

    pub(super) fn read_layers(&mut self, layers: &[(Active, Value)], readers: Active) -> Value {
        self.read_part_of_layers(layers, &[], readers)
    }

    fn read_part_of_layers(&mut self, layers: &[(Active, Value)], path: &[Key], readers: Active) -> Value {
        let Some(((writers, top), below)) = layers.split_last() else { return Value::UNSET };
        if below.is_empty() || self.algebra.implies(readers, *writers) {
            return self.part_at(top.clone(), path);
        }
        if self.algebra.disjoint(readers, *writers) || self.fail_each_alternative(readers, *writers) {
            return self.read_part_of_layers(below, path, readers);
        }
        let wrote = self.algebra.membership(*writers, readers);
        let did_not = self.algebra.not(wrote);
        let others = self.algebra.narrow(readers, did_not);
        let newer = self.part_at(top.clone(), path);
        if others == Active::NOBODY {
            return newer;
        }
        let older = self.read_part_of_layers(below, path, others);
        match top {
            Value::Object(_) if self.algebra.uniformity(wrote) < Uniformity::Block => {
                self.choose_fields(wrote, *writers, &newer, &older)
            }
            _ => self.choose(wrote, &newer, &older),
        }
    }

    /// A layer holds a whole object. The fields that its writers left alone must not be chosen by who those were.
    fn choose_fields(&mut self, wrote: Int, writers: Active, newer: &Value, older: &Value) -> Value {
        self.zip(newer, older, &mut |this, new, old| match this.is_same_for(writers, old, new, MOST_CHOICES) {
            true => old,
            false => this.algebra.select(wrote, new, old),
        })
    }

    /// Whether each arm of the choices in `value` that those threads can take is `wanted`.
    fn is_same_for(&mut self, threads: Active, value: Int, wanted: Int, choices: usize) -> bool {
        let Some(&(term, factor)) = self.algebra.terms(value.sym).last().filter(|_| value != wanted && choices > 0)
        else {
            return value == wanted;
        };
        let &Op::Select(cond, then, otherwise) = self.algebra.op(term) else { return false };
        let (chosen, fails) = (self.algebra.scale(term.into(), factor), self.algebra.not(cond));
        let rest = self.algebra.subtract(value, chosen);
        [(then, fails), (otherwise, cond)].into_iter().all(|(arm, other)| {
            self.algebra.narrow(threads, other) == threads || {
                let arm = self.algebra.scale(arm, factor);
                let value = self.algebra.add(rest, arm);
                self.is_same_for(threads, value, wanted, choices - 1)
            }
        })
    }

    /// Those who get past `if (a || b) { x = 1; break; }` have `!a` and `!b`, and neither is the opposite of the test.
    fn fail_each_alternative(&mut self, readers: Active, writers: Active) -> bool {
        self.algebra.literals_beyond(writers, readers).into_iter().any(|literal| {
            !literal.holds && matches!(self.algebra.op(literal.sym), Op::Both(..)) && {
                let either = self.algebra.not(literal.sym.into());
                self.algebra.narrow(readers, either) == Active::NOBODY
            }
        })
    }

    pub(super) fn write_slot(&mut self, slot: Slot, value: Value) {
        let active = self.flow.active;
        if active == Active::NOBODY {
            return;
        }
        let variable = &mut self.store.variables[slot.0];
        if slot.0 < self.store.watched_below && variable.logged != self.store.watches {
            variable.logged = self.store.watches;
            self.store.journal.push((slot, variable.layers.clone()));
        }
        let declared = variable.layers[0].0;
        if self.algebra.implies(declared, active) {
            variable.layers.truncate(1);
            variable.layers[0].1 = value;
            return;
        }
        let mut layers = std::mem::take(&mut variable.layers);
        layers.retain(|(writers, _)| !self.algebra.implies(*writers, active));
        if layers.len() >= MOST_LAYERS {
            self.store.variables[slot.0].layers = layers.clone();
            layers = smallvec![(declared, self.read_layers(&layers, declared))];
        }
        layers.push((active, value));
        self.store.variables[slot.0].layers = layers;
    }
}
