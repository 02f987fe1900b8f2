//! Lvalues that are one of two places, as `c ? a : b` is. A slot stands for the choice, and passes writes on to both.

use super::Interpreter;
use super::flow::Cause;
use super::places::is_lvalue;
use super::store::Slot;
use super::value::{Key, Place, Target, Value};
use crate::analysis::Parting;
use crate::analysis::domain::Int;
use crate::ir::{Expr, ExprKind, Node, Type, TypeId};
use crate::source::Loc;

#[derive(Clone)]
pub struct Alias {
    cond: Int,
    /// Where the condition holds, and where it does not.
    arms: [Place; 2],
}

pub fn is_lvalue_choice(expr: &Expr) -> bool {
    let ExprKind::Conditional { then, otherwise, .. } = &expr.kind else { return false };
    [then, otherwise].into_iter().all(|arm| is_lvalue(arm) || is_lvalue_choice(arm))
}

impl<'u> Interpreter<'u> {
    pub(super) fn chosen_place(
        &mut self,
        expr: &'u Expr,
        cond: &'u Expr,
        then: &'u Expr,
        otherwise: &'u Expr,
    ) -> Place {
        let arm = |arm: &'u Expr| {
            move |this: &mut Self| {
                let place = this.place(arm);
                (this.load(&place, &arm.loc), place)
            }
        };
        match self.branch(Node::Expr(expr), cond, arm(then), arm(otherwise)) {
            (cond, Some((a, first)), Some((b, second))) => {
                let value = self.choose(cond, &a, &b);
                if matches!(self.unit[first.ty], Type::Array { .. }) {
                    return self.place_of(value, TypeId::UNKNOWN);
                }
                self.alias(Alias { cond, arms: [first, second] }, value)
            }
            (_, a, b) => a.or(b).map_or_else(|| self.place_of(Value::UNSET, expr.ty), |(_, place)| place),
        }
    }

    /// A choice between pointers or references to two whole locals.
    pub(super) fn either_local(&mut self, cond: Int, then: &Value, otherwise: &Value) -> Option<Value> {
        let ((Value::Pointer(a), Value::Pointer(b)) | (Value::Reference(a), Value::Reference(b))) = (then, otherwise)
        else {
            return None;
        };
        let is_whole = |place: &Place| matches!(&place.target, Target::Local { path, .. } if path.is_empty());
        let place = (is_whole(a) && is_whole(b) && a.target != b.target)
            .then(|| self.alias(Alias { cond, arms: [a.clone(), b.clone()] }, Value::UNSET))?;
        Some(if matches!(then, Value::Pointer(_)) { Value::Pointer(place) } else { Value::Reference(place) })
    }

    fn alias(&mut self, alias: Alias, value: Value) -> Place {
        let (slot, ty) = (self.store.allocate(self.flow.active, value), alias.arms[0].ty);
        self.aliases.insert(slot, alias);
        Place::local(slot, ty)
    }

    /// A choice of locals sees later writes to them. One of memory keeps what was loaded.
    pub(super) fn read_through(&mut self, slot: Slot) -> Value {
        let is_local = |arm: &Place| matches!(arm.target, Target::Local { .. });
        match self.aliases.get(&slot).filter(|alias| alias.arms.iter().all(is_local)).cloned() {
            Some(Alias { cond, arms }) => {
                let [a, b] = arms.map(|arm| self.peek(&arm));
                self.choose(cond, &a, &b)
            }
            None => self.read_slot(slot),
        }
    }

    pub(super) fn write_to_arms(&mut self, place: &Place, value: &Value, loc: &'u Loc) {
        let Target::Local { slot, path } = &place.target else { return };
        let Some(Alias { cond, arms }) = self.aliases.get(slot).cloned() else { return };
        let (entry, conds) = (self.flow, [cond, self.algebra.not(cond)]);
        for ((arm, cond), taken) in arms.into_iter().zip(conds).zip([true, false]) {
            self.flow = self.narrowed(entry, cond, Cause { parting: Parting::Branch, cond: None, taken, jump: None });
            let part = path.iter().fold(arm, |whole, key| match key {
                Key::Field(name) => self.field_storage(whole, name),
                &Key::Index(at) => self.advance(whole, at),
            });
            self.assign(&part, value.clone(), loc);
        }
        self.flow = entry;
    }
}
