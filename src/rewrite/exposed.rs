//! The variables and results that code which the analysis did not follow may set to anything.

use super::Input;
use super::inactive::{changed_in, inactive_in};
use super::syntax::Lexed;
use super::taint::{Holders, addressed, test_of};
use crate::ir::{
    Callee, Expr, ExprKind, Function, FunctionId, Node, Stmt, StmtKind, Storage, Templating, Type, UnaryOp, Unit,
    VarId, variable, variables,
};
use crate::project::changeable::Changeable;
use crate::sema::holders;
use crate::source::Span;

pub fn exposed_in(input: &Input, changeable: &Changeable, unit: &Unit) -> Holders {
    let mut exposed = Holders::default();
    let functions = unit.functions.iter().zip((0..).map(FunctionId));
    for (function, id) in functions.filter(|(it, _)| input.facts.functions.contains_key(&it.key)) {
        let open = Vec::from_iter(inactive_in(unit, function).filter(|region| is_open(changeable, input, *region)));
        exposed.variables.extend(exposed_variables(input, &open, unit, function));
        let mut skipped = open.iter().flat_map(|region| input.sources.tokens(*region));
        exposed.results.extend(skipped.any(|token| token.is("return")).then_some(id));
        let fields = function.owner.iter().flat_map(|class| &unit[*class].fields).map(|field| &field.name);
        let changed = Vec::from_iter(open.iter().flat_map(|region| changed_in(input.sources, *region)));
        exposed.fields.extend(fields.filter(|field| changed.iter().any(|(name, _)| name.is(field))).cloned());
    }
    exposed
}

/// Whether a function puts a pointer to shared memory in an aggregate. The analysis then misses reads through it.
pub fn keeps_shared_pointer(unit: &Unit, function: &Function) -> bool {
    let leads_to_shared = |value: &Expr| {
        let is_shared = |var: &VarId| unit[*var].storage == Storage::Shared || unit[*var].volatile;
        matches!(unit[value.ty], Type::Pointer(_) | Type::Array { .. }) && variables(value).iter().any(is_shared)
    };
    let mut found = false;
    Node::Stmt(&function.body).walk_exprs(&mut |expr| match &expr.kind {
        ExprKind::Construct { constructor: None, args } => found |= args.iter().any(leads_to_shared),
        ExprKind::Assign { target, value, .. } => found |= variable(target).is_none() && leads_to_shared(value),
        _ => {}
    });
    found
}

/// Whether another build for the target compiles some of a region that this one skips.
pub fn is_open(changeable: &Changeable, input: &Input, region: Span) -> bool {
    let first = input.sources.tokens(region).next();
    first.is_some_and(|token| changeable.conditions.is_open(region.file, token.span.start))
}

pub fn is_unseen(unit: &Unit, expr: &Expr) -> bool {
    let ExprKind::Call(call) = &expr.kind else { return false };
    matches!(&call.callee, Callee::Unresolved { candidates, .. } if candidates.is_empty())
        && unit.builtin(call).is_none()
}

fn exposed_variables(input: &Input, open: &[Span], unit: &Unit, function: &Function) -> Vec<VarId> {
    let is_instance = |it: &Function| it.key == function.key && it.templating == Templating::Instance;
    let is_bare_pattern = function.templating == Templating::Pattern && !unit.functions.iter().any(is_instance);
    let is_of_any_class = |var: &VarId| is_bare_pattern && matches!(unit[unit[*var].ty], Type::Unknown);
    let (mut exposed, mut pointed_to, mut unset, mut all) =
        (Vec::new(), Vec::new(), Vec::new(), function.params.clone());
    let mut has_unseen_call = false;
    Node::Stmt(&function.body).walk(&mut |node| {
        // A class may ask which thread it is in when it is made, or when it is taken for a truth value.
        exposed
            .extend(test_of(node).and_then(variable).filter(|it| is_of_any_class(it) && function.params.contains(it)));
        match node {
            Node::Stmt(Stmt { kind: StmtKind::Decl(declarators), .. }) => {
                all.extend(declarators.iter().map(|it| it.var));
                unset
                    .extend(declarators.iter().filter(|it| it.init.is_none()).map(|it| it.var).filter(is_of_any_class));
            }
            Node::Stmt(_) => {}
            Node::Expr(expr) => match &expr.kind {
                ExprKind::Member { base, .. } => exposed.extend(variable(base).filter(|it| unset.contains(it))),
                ExprKind::Unary(UnaryOp::AddressOf, place) => pointed_to.extend(holders(unit, place)),
                // The analysis loses track of a pointer that is kept in an aggregate.
                ExprKind::Construct { constructor: None, .. } => exposed.extend(addressed(unit, expr)),
                ExprKind::Assign { target, value, .. } if variable(target).is_none() => {
                    let is_pointer = matches!(unit[target.ty], Type::Pointer(_));
                    exposed.extend(addressed(unit, value).into_iter().filter(|_| is_pointer));
                }
                ExprKind::Call(call) if is_unseen(unit, expr) => {
                    has_unseen_call = true;
                    exposed.extend(call.args.iter().flat_map(|arg| holders(unit, arg)));
                }
                _ => {}
            },
        }
    });
    exposed.extend(pointed_to.into_iter().filter(|_| has_unseen_call));
    exposed.retain(|var| !unit[*var].is_const && matches!(unit[*var].storage, Storage::Local | Storage::Param));
    let changed = Vec::from_iter(open.iter().flat_map(|region| changed_in(input.sources, *region)));
    let is_changed = |var: &VarId| {
        changed.iter().any(|(name, is_sure)| name.is(&unit[*var].name) && (*is_sure || !unit[*var].is_const))
    };
    exposed.extend(all.into_iter().filter(is_changed));
    exposed
}
