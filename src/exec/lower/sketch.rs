//! Objects of a class that a template or a missing header hides.
//!
//! Such an object is run as one number, which stands for each of its fields, and what it points to is a global array.
//! Both versions of a kernel get the same sketch, so their agreement still says much. A difference may be the sketch's.

use super::variables::digest;
use super::{Lowering, Outcome, Value};
use crate::exec::layout::{Kind, Ty};
use crate::exec::number::mix;
use crate::exec::program::{Global, global_region};
use crate::ir::{Expr, ExprKind, Name};

impl<'u> Lowering<'u> {
    /// Whether a value that is used as an object is the stand-in for one.
    pub(super) fn sketches(&mut self, value: Value) -> bool {
        let is_number = matches!(self.kind(value.ty), Kind::Number(_));
        self.program.is_sketch |= is_number;
        is_number
    }

    /// An expression that is used as a pointer.
    pub(super) fn pointer(&mut self, expr: &'u Expr) -> Outcome<Value> {
        let value = self.expr(expr)?;
        let name = match &expr.bare().kind {
            ExprKind::Member { field, .. } => field,
            ExprKind::Var(variable) => &self.unit[*variable].name,
            _ => return Ok(value),
        };
        Ok(if self.is_open(expr.ty) && self.sketches(value) { self.hidden_array(name, value.ty) } else { value })
    }

    fn hidden_array(&mut self, name: &Name, element: Ty) -> Value {
        let ty = self.intern(Kind::Array { element, length: 0 });
        let global =
            Global { name: name.clone(), region: global_region(mix(digest(name), u64::MAX)), ty, initial: None };
        let array = Value::at(ty, self.constant(global.address()));
        if !self.program.globals.iter().any(|known| known.region == global.region) {
            self.program.globals.push(global);
        }
        array
    }

    /// An object that is made of several values.
    pub(super) fn sketch_of(&mut self, ty: Ty, args: &'u [Expr]) -> Outcome<Value> {
        let values = args.iter().map(|arg| self.loaded(arg)).collect::<Outcome<Vec<_>>>()?;
        self.program.is_sketch = true;
        self.fixed_function("{}", &values, ty, false)
    }
}
