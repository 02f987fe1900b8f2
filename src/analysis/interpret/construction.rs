//! Making objects, with a constructor or part by part.

use super::Interpreter;
use super::value::{Key, Place, Value};
use crate::analysis::domain::Int;
use crate::ir::{Expr, ExprKind, FunctionId, Name, Role, Templating, Type, TypeId};
use crate::source::Loc;

impl<'u> Interpreter<'u> {
    pub(super) fn construct(
        &mut self,
        whole: TypeId,
        constructor: Option<FunctionId>,
        args: &'u [Expr],
        loc: &'u Loc,
    ) -> Value {
        let unit = self.unit;
        let record = match unit[whole] {
            Type::Record(record) => Some(&unit[record]),
            Type::Collective(group) => {
                let storage = args.first().map(|arg| self.place(arg));
                storage.iter().for_each(|storage| self.forget(storage));
                let storage = storage.filter(|storage| self.is_shared(storage));
                return Value::Collective(self.party_of(group), storage.map(Into::into));
            }
            _ => None,
        };
        let mut declared = record
            .iter()
            .flat_map(|record| &record.methods)
            .copied()
            .filter(|&method| unit[method].role == Role::Constructor);
        if let Some(constructor) = constructor.or_else(|| {
            declared.find(|&method| unit[method].templating == Templating::Pattern && self.accepts(method, args))
        }) {
            let object = self.empty_object(whole, Int::UNSET);
            let this = self.place_of(object, whole);
            self.run_constructor(constructor, this.clone(), args, loc);
            return self.peek(&this);
        }
        let mut object = self.empty_object(whole, Int::ZERO);
        for (at, (field, arg)) in unit.initialised_fields(whole, args).into_iter().enumerate() {
            let (key, ty) = match (field, &unit[whole]) {
                (Some(field), _) => (Key::Field(field.name.clone()), field.ty),
                _ if let ExprKind::Designated { field, .. } = &args[at].kind => {
                    (Key::Field(field.clone()), TypeId::UNKNOWN)
                }
                (None, &Type::Array { element, .. }) => (Key::Index(Int::of(at as i64)), element),
                _ if args.len() == 1 => return self.initial_value(arg, whole),
                _ => (Key::Index(Int::of(at as i64)), TypeId::UNKNOWN),
            };
            let part = self.initial_value(arg, ty);
            object = self.with_part(object, &[key], part);
        }
        self.typed(object, whole)
    }

    fn run_constructor(&mut self, constructor: FunctionId, this: Place, args: &'u [Expr], loc: &'u Loc) {
        self.note_control(loc);
        let args = self.arguments(constructor, args);
        self.invoke(constructor, Some(this), args, Vec::new(), Some(loc));
    }

    pub(super) fn initialise_member(&mut self, field: Option<&'u Name>, value: &'u Expr) {
        match (self.frame().this.clone(), field, &value.kind) {
            (Some(this), Some(field), _) => {
                let place = self.field_storage(this, field);
                let initial = self.initial_value(value, place.ty);
                self.assign(&place, initial, &value.loc);
            }
            (Some(this), None, ExprKind::Construct { constructor: Some(base), args }) => {
                self.run_constructor(*base, this, args, &value.loc)
            }
            _ => drop(self.evaluate(value)),
        }
    }
}
