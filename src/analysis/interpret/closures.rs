//! Lambdas: what they capture where they are made, and what their variables mean where they are called.

use std::rc::Rc;

use super::Interpreter;
use super::calls::Arguments;
use super::value::{Closure, Value};
use crate::analysis::domain::Int;
use crate::ir::{Call, Capture, Expr, FunctionId, Type, VarId};
use crate::source::Loc;

impl<'u> Interpreter<'u> {
    pub(super) fn make_closure(&mut self, function: FunctionId, captures: &'u [Capture], loc: &'u Loc) -> Value {
        let (mut this, mut captured) = (self.frame().this.clone(), Vec::new());
        for capture in captures {
            let (var, value, source) = match capture {
                Capture::Reference(var) => {
                    captured.extend(self.store.bindings.get(var).map(|&slot| (*var, slot)));
                    continue;
                }
                Capture::Object => {
                    this = this.map(|object| {
                        let copy = self.load(&object, loc);
                        self.place_of(copy, object.ty)
                    });
                    continue;
                }
                Capture::Copy(var) => {
                    let Some(&original) = self.store.bindings.get(var) else { continue };
                    (*var, self.copy_of(*var, loc), *self.store.source(original))
                }
                Capture::Declared(var, value) => (*var, self.initial_value(value, self.unit[*var].ty), Some(value)),
            };
            let slot = self.store.allocate(self.flow.active, value);
            *self.store.source(slot) = source;
            captured.push((var, slot));
        }
        Value::Closure(Rc::new(Closure { function, this, captured }))
    }

    fn copy_of(&mut self, var: VarId, loc: &'u Loc) -> Value {
        let place = self.variable(var);
        // A load of an array gives its address.
        if matches!(self.unit[place.ty], Type::Array { .. }) { self.peek(&place) } else { self.load(&place, loc) }
    }

    /// `function` is the lambda itself, or an instance of a generic one.
    pub(super) fn call_closure(
        &mut self,
        expr: &'u Expr,
        call: &'u Call,
        function: FunctionId,
        closure: &Closure,
    ) -> Value {
        let (args, template_args) = self.operands(call, function);
        self.invoke_closure(expr, function, closure, args, template_args)
    }

    pub(super) fn invoke_closure(
        &mut self,
        expr: &'u Expr,
        function: FunctionId,
        closure: &Closure,
        args: Arguments<'u>,
        template_args: Vec<Option<Int>>,
    ) -> Value {
        let mut outer = Vec::new();
        for &(var, slot) in &closure.captured {
            outer.push((var, self.store.bindings.insert(var, slot)));
        }
        let this = self.object_for(function, closure.this.clone());
        let result = self.invoke(function, this, args, template_args, Some(&expr.loc));
        for (var, slot) in outer {
            self.store.bindings.extend(slot.map(|slot| (var, slot)));
        }
        result
    }
}
