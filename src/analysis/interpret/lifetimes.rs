//! Destructors, which run where a scope or a full expression ends.

use super::Interpreter;
use super::flow::Flow;
use super::places::first_element;
use super::value::{Place, Value};
use crate::analysis::trace::Scope;
use crate::ir::{Expr, Role, Type, TypeId, VarId};
use crate::source::Loc;

/// How deep in an object its parts are destroyed. A pattern can hold itself.
const DEEPEST_PART: usize = 4;

struct Object<'u> {
    place: Place,
    /// Where it is made, which stands for the call of its destructor.
    loc: &'u Loc,
    makers: Flow,
    /// The jumps from here on leave its scope.
    first_jump: usize,
}

/// The living objects that have destructors, oldest first.
#[derive(Default)]
pub struct Lifetimes<'u> {
    named: Vec<Object<'u>>,
    temporaries: Vec<Object<'u>>,
}

impl<'u> Lifetimes<'u> {
    pub fn scope(&self) -> usize {
        self.named.len()
    }

    pub fn full_expression(&self) -> usize {
        self.temporaries.len()
    }

    fn take(&mut self, made_by: &Expr) -> Option<Object<'u>> {
        self.temporaries.pop_if(|last| std::ptr::eq(last.loc, &made_by.loc))
    }

    /// The expression makes another object in place, and so no temporary.
    pub fn elide(&mut self, initialiser: &Expr) {
        self.take(initialiser);
    }

    /// A temporary lives as long as the reference that it is bound to.
    pub fn extend(&mut self, initialiser: &Expr) {
        let temporary = self.take(initialiser);
        self.named.extend(temporary);
    }
}

impl<'u> Interpreter<'u> {
    fn has_destructor(&self, ty: TypeId) -> bool {
        self.unit.class_of(ty).is_some_and(|class| class.has_destructor)
    }

    fn object(&self, place: Place, loc: &'u Loc) -> Object<'u> {
        Object { place, loc, makers: self.flow, first_jump: self.jumps.len() }
    }

    /// Of a local or parameter that has just been bound.
    pub(super) fn start_lifetime(&mut self, var: VarId) {
        if self.has_destructor(self.unit[var].ty) {
            let place = self.variable(var);
            let object = self.object(place, &self.unit[var].loc);
            self.lifetimes.named.push(object);
        }
    }

    /// The result of a call or construction, which is a temporary if it is an object with a destructor.
    pub(super) fn temporary(&mut self, expr: &'u Expr, result: Value) -> Value {
        if !matches!(result, Value::Object(_)) || !self.has_destructor(expr.ty) {
            return result;
        }
        let place = self.place_of(result, expr.ty);
        let object = self.object(place.clone(), &expr.loc);
        self.lifetimes.temporaries.push(object);
        Value::Reference(place)
    }

    pub(super) fn end_full_expression(&mut self, first: usize) {
        while self.lifetimes.temporaries.len() > first
            && let Some(object) = self.lifetimes.temporaries.pop()
        {
            self.destroy(&object, object.makers);
        }
    }

    /// The threads that run to the end of a scope destroy its objects apart from those that jump out of it.
    pub(super) fn end_scope(&mut self, first: usize) {
        while self.lifetimes.named.len() > first
            && let Some(object) = self.lifetimes.named.pop()
        {
            let is_inside = self.algebra.implies(self.flow.active, object.makers.active) || self.flow.is_dead();
            let jumped = self.jumps.iter().skip(object.first_jump).map(|jump| jump.flow);
            for leavers in Vec::from_iter(jumped.chain([if is_inside { self.flow } else { object.makers }])) {
                self.destroy(&object, leavers);
            }
        }
    }

    fn destroy(&mut self, object: &Object<'u>, threads: Flow) {
        if threads.is_dead() {
            return;
        }
        let outer = (self.flow, self.position);
        // It is a statement of its own, and none that a rewrite can put a sync before.
        (self.flow, self.position) = (threads, self.trace.enter(Some(self.position), Scope::Statement(object.loc)));
        self.note_control(object.loc);
        self.run_destructors(object.place.clone(), object.loc, 0);
        (self.flow, self.position) = outer;
    }

    fn run_destructors(&mut self, place: Place, loc: &'u Loc, depth: usize) {
        let unit = self.unit;
        match unit[place.ty] {
            Type::Array { element, .. } => self.run_destructors(first_element(&place, element), loc, depth),
            Type::Record(class) if unit[class].has_destructor && depth < DEEPEST_PART => {
                for &method in unit[class].methods.iter().filter(|&&method| unit[method].role == Role::Destructor) {
                    self.invoke(method, Some(place.clone()), Default::default(), Vec::new(), Some(loc));
                }
                for field in unit[class].fields.iter().rev().filter(|_| !unit[class].is_union) {
                    let part = self.field_storage(place.clone(), &field.name);
                    self.run_destructors(part, loc, depth + 1);
                }
            }
            _ => {}
        }
    }
}
