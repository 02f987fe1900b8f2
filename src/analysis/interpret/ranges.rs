//! The head of a range `for`.

use super::Interpreter;
use super::value::Value;
use crate::analysis::domain::{Freedom, Int};
use crate::ir::{Declarator, Expr, Loop, Stmt, StmtKind, Type};

/// The element, then the names of its parts.
fn declarators(looped: &Loop) -> &[Declarator] {
    match &looped.init {
        Some(Stmt { kind: StmtKind::Decl(declarators), .. }) => declarators,
        _ => &[],
    }
}

impl<'u> Interpreter<'u> {
    /// Runs what any loop runs once, before its first test.
    pub(super) fn start_loop(&mut self, looped: &'u Loop) {
        let (Some(iteration), Some(range)) = (&looped.iteration, &looped.cond) else {
            return looped.init.iter().for_each(|init| self.perform(init));
        };
        let whole = Value::Reference(self.place(range));
        self.bind(iteration.range, whole, Some(range));
        self.perform(&iteration.start);
    }

    /// Binds the element of a range whose iterator is in sight, for the threads that have one.
    pub(super) fn take_element(&mut self, looped: &'u Loop) {
        if let Some(iteration) = looped.iteration.as_ref().filter(|_| !self.flow.is_dead())
            && let [element, parts @ ..] = declarators(looped)
        {
            let value = self.initial_value(&iteration.element, self.unit[element.var].ty);
            self.bind(element.var, value, looped.cond.as_ref());
            parts.iter().for_each(|part| self.declare(part));
        }
    }

    /// Binds the element of any other range, and gives whether there is one.
    pub(super) fn next_element(&mut self, looped: &'u Loop, range: &'u Expr) -> Int {
        let index = self.algebra.uniform(Freedom::Fixed);
        let (element, more) = if matches!(self.unit[range.ty], Type::Array { .. }) {
            let first = self.pointee(range);
            (Value::Reference(self.advance(first, index)), index)
        } else {
            let whole = self.number(range);
            (Value::Int(self.blend(&[whole, index])), self.blend(&[index, whole]))
        };
        for declarator in declarators(looped) {
            let value = match (&element, &self.unit[self.unit[declarator.var].ty]) {
                (Value::Reference(_), Type::Reference(_)) => element.clone(),
                _ => self.dereferenced(element.clone(), &range.loc),
            };
            self.bind(declarator.var, value, Some(range));
        }
        let holds = self.algebra.truth(more);
        self.note_condition(range, holds);
        holds
    }
}
