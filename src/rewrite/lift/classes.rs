//! The objects that idle threads may make, though they made none before.

use crate::ir::{self, Expr, ExprKind, Function, Name, Record, Role, Type, UnaryOp, Unit};
use crate::sema::{Effects, Sema};

/// Whether making one from that many arguments touches nothing but the object, as for a functor or a small vector.
pub fn is_made_quietly(sema: &Sema, class: &Record, arguments: usize) -> bool {
    let unit = sema.unit;
    class.trivial
        || constructors(unit, class, arguments).all(|constructor| only_sets_fields(sema, constructor))
            && parts(unit, class).all(|part| is_made_quietly(sema, part, 0))
            && (arguments == 0 || inherited(unit, class).all(|constructor| only_sets_fields(sema, constructor)))
}

/// Whether any thread may make an empty one, and a value be assigned to it later.
pub fn can_start_empty(sema: &Sema, class: &Record) -> bool {
    let unit = sema.unit;
    let mut assignments = methods(unit, class).filter(|method| &*method.name == "operator=");
    class.trivial
        || constructors(unit, class, 0).next().is_some()
            && is_made_quietly(sema, class, 0)
            && assignments.all(|assignment| only_sets_fields(sema, assignment) && only_copies(unit, class, assignment))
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

fn only_sets_fields(sema: &Sema, method: &Function) -> bool {
    let on_itself = Effects::READS_OBJECT | Effects::WRITES_OBJECT | Effects::INDEXES | Effects::LOOPS;
    sema.summary(method).is_within(on_itself | Effects::READS_REFERENT | Effects::CALLS)
}

/// Whether an `operator=` for its own class gives each field the other object's value, whatever that is.
fn only_copies(unit: &Unit, class: &Record, assignment: &Function) -> bool {
    let referent = |ty| if let Type::Reference(to) = unit[ty] { to } else { ty };
    let source = assignment.params.first().map(|it| referent(unit[*it].ty));
    if source
        .is_some_and(|ty| matches!(unit[ty], Type::Bool | Type::Int { .. } | Type::Float { .. } | Type::Pointer(_)))
    {
        return true;
    }
    fn field_in(place: &Expr) -> Option<&Name> {
        match &ir::written(place).kind {
            ExprKind::Member { field, .. } => Some(field),
            ExprKind::Index { base, .. } => field_in(base),
            _ => None,
        }
    }
    let (mut copied, mut is_plain) = (Vec::new(), true);
    ir::Node::Stmt(&assignment.body).walk(&mut |node| match node {
        ir::Node::Stmt(ir::Stmt { kind: ir::StmtKind::If { cond, .. }, .. }) => {
            is_plain &= ir::operands(cond).iter().any(|side| matches!(side.kind, ExprKind::This));
        }
        ir::Node::Expr(Expr { kind: ExprKind::Assign { op, target, value }, .. }) if field_in(target).is_some() => {
            is_plain &= op.is_none() && field_in(target) == field_in(value);
            copied.extend(field_in(target));
        }
        ir::Node::Expr(expr) => is_plain &= !matches!(expr.kind, ExprKind::Call(_)),
        ir::Node::Stmt(_) => {}
    });
    is_plain && class.fields.iter().all(|field| copied.contains(&&field.name))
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
