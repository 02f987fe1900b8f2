//! Loops: exact trips first, which give witnesses, then one general trip that stands for all the rest.
//!
//! In the general trip a variable that grew by a fixed step is `last + step * k`, and any other that changed is a new
//! symbol. The trip is repeated until those guesses hold. That ends, since a guess can only go from a step to a symbol,
//! and a symbol's partition can only get finer.

use super::Interpreter;
use super::flow::{Cause, Exit, Flow};
use super::store::{Slot, Watch};
use super::value::{Place, Target, Value};
use crate::analysis::domain::{ANY, Active, Freedom, Input, Int, Op, Sym, Taint, Traits};
use crate::analysis::trace::{Action, Scope};
use crate::analysis::{Parting, Uniformity};
use crate::ir::{BinaryOp, ExprKind, Loop, LoopForm, VarId};

/// Statements that the exact trips may take, in a loop with sites or shared memory and in any other.
const UNROLLED_STEPS: usize = 1000;
const UNROLLED_PLAIN_STEPS: usize = 40;
const MOST_TRIPS: usize = 66;
/// From this repetition of the general trip on, a guess that fails is given up altogether.
const PATIENCE: usize = 3;

struct Guess {
    slot: Slot,
    /// At the end of the exact trips.
    last: Value,
    general: Value,
    step: Option<Int>,
}

impl<'u> Interpreter<'u> {
    pub(super) fn execute_loop(&mut self, looped: &'u Loop) {
        self.start_loop(looped);
        let (entry, first_jump, watched) = (self.flow, self.jumps.len(), self.store.watched_below);
        let (started, interest) = (self.work(), self.interest);
        let mut uncertain_trips = 0;
        for trips in 1.. {
            let (watch, newest, before) = (self.store.watch(), self.algebra.next_sym(), self.flow.active);
            let (before_trip, trip_start) = (self.interest, self.trace.accesses.len());
            self.trip(looped);
            self.note_spin(trip_start, before);
            if self.flow.is_dead() || self.exhausted() {
                break;
            }
            uncertain_trips += usize::from(
                looped.form == LoopForm::Range && looped.iteration.is_none()
                    || !self.algebra.literals_beyond(self.flow.active, before).is_empty(),
            );
            // Two exact trips show a hazard between one trip and the next.
            let (least_trips, budget) = match self.interest != interest {
                _ if self.is_coarse() => (1, 0),
                true => (2, UNROLLED_STEPS),
                false => (1, UNROLLED_PLAIN_STEPS),
            };
            if uncertain_trips >= least_trips
                || trips >= MOST_TRIPS
                || (trips >= least_trips && self.work() - started > budget)
            {
                let (exact, before_general) = (self.interest - before_trip, self.interest);
                let first_access = self.trace.accesses.len();
                let general = self.generalise(looped, entry, watch, newest);
                self.trace.repeats.extend(Some(first_access..self.trace.accesses.len()).filter(|it| !it.is_empty()));
                // What only later trips do must be seen twice as well.
                if self.interest - before_general > exact && !self.flow.is_dead() {
                    self.trip(looped);
                }
                if self.interest != interest && uncertain_trips > 0 {
                    self.finish_halving(looped, general);
                }
                break;
            }
        }
        self.store.watched_below = watched;
        self.rejoin(entry, first_jump, |exit| exit == Exit::Break);
    }

    /// A loop that goes on until an atomic gives one certain value waits for another thread, as a lock does. One that
    /// compares the result with what it read before only retries an update.
    fn note_spin(&mut self, trip_start: usize, before: Active) {
        let algebra = &self.algebra;
        let is_loaded = |atom: &&Sym| algebra.traits(**atom).taint.has(Taint::DATA);
        let awaits_value = |sym: Sym| {
            algebra.traits(sym).taint.has(Taint::ATOMIC)
                && algebra.atoms(sym).is_some_and(|atoms| atoms.iter().filter(is_loaded).count() == 1)
        };
        if algebra.literals_beyond(self.flow.active, before).iter().any(|literal| awaits_value(literal.sym)) {
            for access in &mut self.trace.accesses[trip_start..] {
                access.polls |= access.action == Action::Atomic(false) && !algebra.is_varying_data(access.address.sym);
            }
        }
    }

    fn trip(&mut self, looped: &'u Loop) {
        let outer = self.position;
        self.position = self.trace.enter(Some(outer), Scope::Trip);
        self.executed += 1;
        if looped.form != LoopForm::DoWhile {
            self.test_loop(looped);
        }
        let (entered, first_jump) = (self.flow, self.jumps.len());
        self.execute(&looped.body);
        if self.jumps[first_jump..].iter().any(|jump| jump.exit == Exit::Continue) {
            self.rejoin(entered, first_jump, |exit| exit == Exit::Continue);
        }
        let step = looped.step.as_ref().or(looped.iteration.as_ref().map(|iteration| &iteration.advance));
        if let Some(step) = step.filter(|_| !self.flow.is_dead()) {
            self.note_control(&step.loc);
            let temporaries = self.lifetimes.full_expression();
            self.evaluate(step);
            self.end_full_expression(temporaries);
        }
        if looped.form == LoopForm::DoWhile {
            self.test_loop(looped);
        }
        self.position = outer;
    }

    fn test_loop(&mut self, looped: &'u Loop) {
        let Some(cond) = looped.cond.as_ref().filter(|_| !self.flow.is_dead()) else { return };
        self.note_control(&cond.loc);
        let holds = if let Some(iteration) = &looped.iteration {
            self.test(&iteration.more)
        } else if looped.form == LoopForm::Range {
            self.next_element(looped, cond)
        } else {
            let outer = std::mem::replace(&mut self.polling, true);
            let holds = self.test(cond);
            self.polling = outer;
            holds
        };
        self.note_use(holds);
        self.note_loop_test(holds);
        self.flow = self.narrowed(self.flow, holds, Cause { parting: Parting::LoopEnd, ..Cause::branch(cond, true) });
        self.take_element(looped);
    }

    /// Gives the threads that start the general trip.
    fn generalise(&mut self, looped: &'u Loop, entry: Flow, last_trip: Watch, newest: Sym) -> Flow {
        let traits = Traits { taint: Taint::TRIP, range: (0, i64::MAX), ..Traits::uniform(Freedom::Free) };
        let count = self.algebra.new_input(Input::Trips, traits);
        let mut start = self.flow;
        let mut widened = Vec::new();
        let mut guesses = Vec::new();
        for (slot, layers) in self.store.changed_since(last_trip) {
            let (previous, last) = (self.read_layers(&layers, start.active), self.read_slot(slot));
            let step = self.difference(&last, &previous).filter(|&step| self.is_invariant(step, newest));
            let general = match step {
                Some(step) => self.stepped(&last, step, count),
                None => self.widen(&last, &previous, &mut widened, false),
            };
            guesses.push(Guess { slot, last, general, step });
        }
        let (first_jump, checkpoint, defects) = (self.jumps.len(), self.trace.checkpoint(), self.facts.defects.len());
        let interest = self.interest;
        for round in 0.. {
            (self.flow, self.interest) = (start, interest);
            guesses.iter().for_each(|guess| self.write_slot(guess.slot, guess.general.clone()));
            let watch = self.store.watch();
            self.trip(looped);
            if self.flow.is_dead() || self.exhausted() {
                break;
            }
            let mut holds = true;
            for (slot, layers) in self.store.changed_since(watch) {
                let at = guesses.iter().position(|guess| guess.slot == slot).unwrap_or_else(|| {
                    let last = self.read_layers(&layers, start.active);
                    guesses.push(Guess { slot, general: last.clone(), last, step: None });
                    guesses.len() - 1
                });
                holds &= self.confirm(&mut guesses[at], &mut widened, round >= PATIENCE);
            }
            // Threads that only later trips part must be missing from the start of the general one.
            let cut = self.algebra.cut(start.active, self.flow.active);
            if let Uniformity::Lanes(width) = cut
                && cut < self.algebra.cut(entry.active, start.active)
                && round < PATIENCE
            {
                let partition = self.algebra.tables.tiles(width.into());
                let stayed = self.algebra.fresh(Traits { partition, ..Traits::uniform(Freedom::Opaque) });
                let stayed = self.algebra.truth(stayed);
                start = self.narrowed(
                    start,
                    stayed,
                    Cause { parting: Parting::LoopEnd, cond: looped.cond.as_ref(), taken: true, jump: None },
                );
                holds = false;
            }
            if holds {
                break;
            }
            if round > 4 * PATIENCE {
                self.mark_incomplete();
                break;
            }
            self.jumps.truncate(first_jump);
            self.trace.rewind(checkpoint);
            self.facts.defects.truncate(defects);
            self.checked.clear();
        }
        start
    }

    /// Whether the guess held for the trip just made. If not, it is weakened.
    fn confirm(&mut self, guess: &mut Guess, widened: &mut Vec<Sym>, give_up: bool) -> bool {
        let next = self.read_slot(guess.slot);
        if guess.step.is_some() {
            if self.difference(&next, &guess.general) == guess.step {
                return true;
            }
            guess.step = None;
            guess.general = self.widen(&guess.last, &next, widened, give_up);
            return false;
        }
        let general = self.widen(&guess.general, &next, widened, give_up);
        std::mem::replace(&mut guess.general, general) == guess.general
    }

    fn difference(&mut self, later: &Value, earlier: &Value) -> Option<Int> {
        match (later, earlier) {
            (&Value::Int(a), &Value::Int(b)) if b != Int::UNSET => Some(self.algebra.subtract(a, b)),
            (
                Value::Pointer(Place { target: Target::Memory { region, address: a, .. }, .. }),
                Value::Pointer(Place { target: Target::Memory { region: other, address: b, .. }, .. }),
            ) if region == other => Some(self.algebra.subtract(*a, *b)),
            _ => None,
        }
    }

    /// Whether the step looks as if every trip would compute it alike. `confirm` has the last word.
    fn is_invariant(&self, step: Int, newest: Sym) -> bool {
        self.algebra.terms(step.sym).iter().all(|&(term, factor)| {
            let is_plain = !self.algebra.traits(term).taint.has(Taint::DATA)
                && !matches!(self.algebra.op(term), Op::Fresh | Op::Select(..));
            term < newest && (factor > 0 || !self.algebra.varies(term))
                || term >= newest && is_plain && !self.algebra.varies(term)
        })
    }

    fn stepped(&mut self, value: &Value, step: Int, count: Int) -> Value {
        let (distance, start) = (self.algebra.multiply(step, count), self.scalar(value));
        let end = self.algebra.add(start, distance);
        match value {
            Value::Pointer(place @ Place { target: Target::Memory { region, .. }, .. }) => {
                Value::Pointer(Place { volatile: place.volatile, ..Place::memory(*region, end, place.ty) })
            }
            _ => Value::Int(end),
        }
    }

    /// A value that stands for both. It is `general` itself if that already does, through the symbols in `widened`.
    fn widen(&mut self, general: &Value, other: &Value, widened: &mut Vec<Sym>, give_up: bool) -> Value {
        // Each repetition would list other elements of such an array, and nested loops multiply the repetitions.
        let summarises = self.is_coarse() && (general.has_unknown_index() || other.has_unknown_index());
        let [general, other] =
            [general, other].map(|value| if summarises { self.without_elements(value) } else { value.clone() });
        self.zip(&general, &other, &mut |this, a, b| {
            this.note_use(a);
            this.note_use(b);
            let own =
                this.algebra.terms(a.sym).into_iter().find(|&(term, factor)| factor == 1 && widened.contains(&term));
            let kept = match own {
                Some((term, _)) => this.algebra.subtract(a, term.into()),
                None => this.algebra.common_part(a, b),
            };
            let rests = [this.algebra.subtract(a, kept), this.algebra.subtract(b, kept)];
            let mut traits = Traits { range: ANY, garbage: None, ..this.algebra.derived(&rests) };
            if let Some((term, _)) = own {
                let assumed = this.algebra.traits(term);
                if assumed.partition == traits.partition && assumed.taint == traits.taint {
                    return a;
                }
            }
            // What the code computes takes only some values, so witnesses come from the exact trips and from data.
            if !traits.taint.has(Taint::DATA) {
                traits.freedom = Freedom::Opaque;
            }
            if give_up {
                traits = Traits { partition: this.algebra.tables.tiles(1), freedom: Freedom::Opaque, ..traits };
            }
            let symbol = this.algebra.fresh(traits);
            widened.push(symbol.sym);
            this.algebra.add(kept, symbol)
        })
    }

    /// A counter that halves from an unknown start down to 0 ends with 2 and 1. Those trips give witnesses.
    fn finish_halving(&mut self, looped: &'u Loop, start: Flow) {
        let Some(&slot) = halving_counter(looped).and_then(|counter| self.store.bindings.get(&counter)) else { return };
        self.flow = start;
        let counter = self.read_slot(slot);
        if matches!(counter, Value::Int(int) if self.algebra.uniformity(int) == Uniformity::Block) {
            self.write_slot(slot, Value::Int(Int::of(2)));
            (0..2).for_each(|_| self.trip(looped));
        }
    }
}

fn halving_counter(looped: &Loop) -> Option<VarId> {
    let counter = looped.halved()?;
    let tested = match &looped.cond.as_ref()?.bare().kind {
        ExprKind::Binary(op, tested, bound) => match (op, &bound.bare().kind) {
            (BinaryOp::Gt | BinaryOp::Ne, ExprKind::Int(0)) | (BinaryOp::Ge, ExprKind::Int(1)) => &tested.bare().kind,
            _ => return None,
        },
        tested => tested,
    };
    matches!(tested, ExprKind::Var(var) if *var == counter).then_some(counter)
}
