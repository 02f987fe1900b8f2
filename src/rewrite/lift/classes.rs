//! The objects that spare threads may make, though they made none before.

use crate::ir::{
    self, BinaryOp, Expr, ExprKind, Function, Record, Role, Storage, Type, UnaryOp, Unit, assigned, variables,
};
use crate::rewrite::effects::Effects;

/// Whether making one from that many arguments touches nothing but the object, as for a functor or a small vector.
pub fn is_made_quietly(unit: &Unit, class: &Record, arguments: usize) -> bool {
    class.trivial
        || constructors(unit, class, arguments).all(|constructor| only_sets_fields(unit, constructor))
            && parts(unit, class).all(|part| is_made_quietly(unit, part, 0))
            && (arguments == 0 || inherited(unit, class).all(|constructor| only_sets_fields(unit, constructor)))
}

/// Whether any thread may make an empty one, and a value be assigned to it later.
pub fn can_start_empty(unit: &Unit, class: &Record) -> bool {
    let mut assignments = methods(unit, class).filter(|method| &*method.name == "operator=");
    class.trivial
        || constructors(unit, class, 0).next().is_some()
            && is_made_quietly(unit, class, 0)
            && assignments.all(|assignment| only_sets_fields(unit, assignment))
            && !methods(unit, class).any(|method| method.role == Role::Constructor && points_into_itself(unit, method))
}

fn methods<'u>(unit: &'u Unit, class: &'u Record) -> impl Iterator<Item = &'u Function> {
    class.methods.iter().map(|id| &unit[*id])
}

/// Those that take that many arguments. Its base classes' are among them.
fn constructors<'u>(unit: &'u Unit, class: &'u Record, count: usize) -> impl Iterator<Item = &'u Function> {
    methods(unit, class).filter(move |function| {
        let left_out = function.params.get(count..);
        function.role == Role::Constructor && left_out.is_some_and(|it| it.iter().all(|it| unit[*it].default.is_some()))
    })
}

/// The default constructors of its base classes.
fn inherited<'u>(unit: &'u Unit, class: &'u Record) -> impl Iterator<Item = &'u Function> {
    constructors(unit, class, 0).filter(|it| it.owner.is_some_and(|owner| !std::ptr::eq(&unit[owner], class)))
}

/// The classes of its fields.
fn parts<'u>(unit: &'u Unit, class: &'u Record) -> impl Iterator<Item = &'u Record> {
    class.fields.iter().filter_map(|field| unit.class_of(field.ty))
}

fn only_sets_fields(unit: &Unit, method: &Function) -> bool {
    let (effects, mut is_quiet) = (Effects::of(unit, method), !method.damaged);
    let is_own = |lvalue: &Expr| variables(lvalue).iter().all(|var| unit[*var].storage == Storage::Local);
    ir::Node::Stmt(&method.body).walk_exprs(&mut |expr| {
        is_quiet &= match &expr.kind {
            ExprKind::Call(_) => effects.is_pure(expr),
            ExprKind::Construct { constructor: Some(part), .. } => {
                unit[*part].key != method.key && only_sets_fields(unit, &unit[*part])
            }
            ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, ..) => !effects.may_trap(expr),
            ExprKind::Index { base, .. } => matches!(unit[base.ty], Type::Array { .. }) && is_own(base),
            ExprKind::Unary(UnaryOp::Deref, base) | ExprKind::Member { base, arrow: true, .. } => {
                matches!(base.kind, ExprKind::This)
            }
            _ => assigned(expr).is_none_or(is_own),
        };
    });
    is_quiet
}

/// A copy of such an object would point into the original.
fn points_into_itself(unit: &Unit, constructor: &Function) -> bool {
    let (mut arrays, mut elements, mut takes_address) = (0, 0, false);
    let is_array = |expr: &Expr| matches!(unit[expr.ty], Type::Array { .. });
    ir::Node::Stmt(&constructor.body).walk_exprs(&mut |expr| {
        arrays += usize::from(is_array(expr) && !matches!(expr.kind, ExprKind::Construct { .. }));
        elements += usize::from(matches!(&expr.kind, ExprKind::Index { base, .. } if is_array(base)));
        takes_address |= matches!(expr.kind, ExprKind::Unary(UnaryOp::AddressOf, _));
    });
    takes_address || arrays > elements
}
