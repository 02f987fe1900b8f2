//! Who is running, and the steps by which the others were left behind.

use smallvec::SmallVec;

use super::Interpreter;
use crate::analysis::domain::{Active, Freedom, Int, Literal, Op, Taint};
use crate::analysis::exits::Departure;
use crate::analysis::{Control, Parting, Uniformity};
use crate::ir::{Expr, Name};
use crate::source::Loc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flow {
    pub active: Active,
    /// An index into `Interpreter::steps`.
    pub step: Option<usize>,
}

impl Flow {
    pub const EVERYONE: Flow = Flow { active: Active::EVERYONE, step: None };
    pub const NOBODY: Flow = Flow { active: Active::NOBODY, step: None };

    pub fn is_dead(self) -> bool {
        self.active == Active::NOBODY
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Cause<'u> {
    pub parting: Parting,
    pub cond: Option<&'u Expr>,
    /// Which way the condition went.
    pub taken: bool,
    pub jump: Option<&'u Loc>,
}

impl<'u> Cause<'u> {
    pub fn branch(cond: &'u Expr, taken: bool) -> Self {
        Cause { parting: Parting::Branch, cond: Some(cond), taken, jump: None }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Step<'u> {
    pub cause: Cause<'u>,
    pub before: Flow,
    pub after: Active,
    /// The widest group that this step does not part.
    pub cut: Uniformity,
    /// How many frames there were.
    pub depth: usize,
    control: Control,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit<'u> {
    Break,
    Continue,
    Return,
    Goto(&'u Name),
    /// PTX's `exit`, which leaves every function.
    Thread,
}

/// Threads that have jumped and not yet landed.
#[derive(Clone, Copy, Debug)]
pub struct Jump<'u> {
    pub exit: Exit<'u>,
    pub flow: Flow,
    pub loc: &'u Loc,
}

const UNPARTED: Control =
    Control { together: Uniformity::Block, among_live: Uniformity::Block, within_function: Uniformity::Block };

impl<'u> Interpreter<'u> {
    /// `cond` is a truth value.
    pub(super) fn narrowed(&mut self, before: Flow, cond: Int, cause: Cause<'u>) -> Flow {
        let after = self.algebra.narrow(before.active, cond);
        if after == before.active {
            return before;
        }
        if after == Active::NOBODY {
            return Flow::NOBODY;
        }
        let cut = self.algebra.cut(before.active, after);
        let so_far = self.control_of(before);
        let together = self.algebra.cut(Active::EVERYONE, after);
        let among_live = if cause.parting == Parting::Exit { so_far.among_live } else { so_far.among_live.min(cut) };
        let control = Control {
            together,
            among_live: among_live.max(together),
            within_function: so_far.within_function.min(cut).max(together),
        };
        if cause.parting == Parting::Exit && cut < Uniformity::Block {
            self.trace.departures.push(Departure { before: before.active, stayers: after });
        }
        self.steps.push(Step { cause, before, after, cut, depth: self.frames.len(), control });
        Flow { active: after, step: Some(self.steps.len() - 1) }
    }

    pub(super) fn control_of(&self, flow: Flow) -> Control {
        match flow.step.map(|step| &self.steps[step]) {
            None => UNPARTED,
            Some(step) if step.depth < self.frames.len() => {
                Control { within_function: Uniformity::Block, ..step.control }
            }
            Some(step) => step.control,
        }
    }

    /// From the innermost out.
    pub(super) fn steps_to(&self, flow: Flow) -> impl Iterator<Item = usize> {
        std::iter::successors(flow.step, |&step| self.steps[step].before.step)
    }

    /// The conditions on the way here that a witness may make false for the whole block: a test of data or of a flag,
    /// or what a `continue` stands under. A test of a size may be just what says that there is nothing to wait for.
    pub(super) fn options(&self) -> SmallVec<[Literal; 2]> {
        const MOST_STEPS: usize = 16;
        let (algebra, mut options) = (&self.algebra, SmallVec::new());
        for step in self.steps_to(self.flow).take(MOST_STEPS).map(|step| &self.steps[step]) {
            if step.cut < Uniformity::Block || !matches!(step.cause.parting, Parting::Branch | Parting::Jump) {
                continue;
            }
            let continues =
                self.jumps.iter().any(|jump| jump.exit == Exit::Continue && Some(jump.loc) == step.cause.jump);
            for literal in algebra.literals_beyond(step.after, step.before.active) {
                let traits = algebra.traits(literal.sym);
                let is_flag = traits.taint == Taint::NONE
                    && matches!(*algebra.op(literal.sym), Op::IsZero(flag)
                        if flag == flag.sym.into() && matches!(algebra.op(flag.sym), Op::Fresh | Op::Apply(..)));
                if traits.freedom == Freedom::Free && (continues || is_flag || traits.taint.has(Taint::DATA)) {
                    options.push(literal);
                }
            }
        }
        options
    }

    pub(super) fn note_control(&mut self, loc: &'u Loc) {
        let control = self.control_of(self.flow);
        let known = &mut self.control.entry(loc).or_insert((loc, control)).1;
        *known = known.meet(control);
    }

    /// Evaluates a condition to a truth value, which the caller notes as used if it is.
    pub(super) fn test(&mut self, cond: &'u Expr) -> Int {
        let temporaries = self.lifetimes.full_expression();
        let value = self.evaluate(cond);
        self.end_full_expression(temporaries);
        let truth = self.truth_of(&value);
        self.note_condition(cond, truth);
        self.check_membership_test(truth, &cond.loc);
        truth
    }

    pub(super) fn note_condition(&mut self, cond: &'u Expr, value: Int) {
        let uniformity = self.algebra.uniformity(value);
        let known = &mut self.conditions.entry(&cond.loc).or_insert((&cond.loc, uniformity)).1;
        *known = uniformity.min(*known);
    }

    pub(super) fn note_use(&mut self, value: Int) {
        if !value.is_known() {
            self.trace.uses.push((value, self.flow.active));
        }
    }

    pub(super) fn jump(&mut self, exit: Exit<'u>, loc: &'u Loc) {
        self.jumps.push(Jump { exit, flow: self.flow, loc });
        self.flow = Flow::NOBODY;
    }

    /// Runs an arm for the threads of `flow`. If all of them leave it the same way, that counts as one jump.
    pub(super) fn run_arm<T>(&mut self, flow: Flow, arm: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if flow.is_dead() {
            return None;
        }
        let first = self.jumps.len();
        self.flow = flow;
        let result = arm(self);
        if let Some(&last) = self.jumps[first..].last()
            && self.flow.is_dead()
            && self.jumps[first..].iter().all(|jump| jump.exit == last.exit)
        {
            self.jumps.truncate(first);
            self.jumps.push(Jump { flow, ..last });
        }
        Some(result)
    }

    /// Lands the jumps from `first` on that `lands` picks, and goes on with all of `entry` but those still in flight.
    pub(super) fn rejoin(&mut self, entry: Flow, first: usize, lands: impl Fn(Exit) -> bool) {
        self.flow = entry;
        if self.jumps.len() == first {
            return;
        }
        for jump in self.jumps.split_off(first) {
            if lands(jump.exit) {
                continue;
            }
            self.jumps.push(jump);
            if self.algebra.disjoint(jump.flow.active, self.flow.active) {
                continue;
            }
            let guards =
                self.steps_to(jump.flow).take_while(|&step| Some(step) > entry.step).map(|step| &self.steps[step]);
            let guard = guards.filter(|step| step.cause.parting == Parting::Branch).min_by_key(|step| step.cut);
            let cond = guard.and_then(|step| step.cause.cond);
            let leaves_kernel = jump.exit == Exit::Thread
                || jump.exit == Exit::Return && self.frames.len() == 1 && !self.root.is_library(self.unit);
            let parting = if leaves_kernel { Parting::Exit } else { Parting::Jump };
            let jumped = self.algebra.membership(jump.flow.active, self.flow.active);
            let stayed = self.algebra.not(jumped);
            self.flow = self.narrowed(self.flow, stayed, Cause { parting, cond, taken: false, jump: Some(jump.loc) });
        }
    }
}
