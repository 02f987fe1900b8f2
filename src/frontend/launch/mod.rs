//! Finds the launches of a unit, and their shapes and constant arguments, by following the code that makes them.

mod checks;
mod evaluate;
mod factors;
mod follow;
mod open;
mod provenance;
mod record;
mod value;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use self::follow::{Follower, Host};
pub use self::open::Open;
pub use self::provenance::Provenance;
pub use self::value::is_dim3;
use crate::ir::{
    Call, Callee, Expr, ExprKind, Function, FunctionId, Launch, Name, Node, RecordId, Space, TypeId, Unit, VarId,
};
use crate::sema::Sema;
use crate::sema::graph::CallGraph;
use crate::source::{Loc, Span};

/// A launch is a call of the model by this name. Its arguments are the grid, the block, the kernel and the kernel's own.
pub const LAUNCH: &str = "<<<>>>";

/// Joins the two halves into which a launch was patched.
pub fn node(configuration: Expr, kernel_call: Expr) -> ExprKind {
    match (configuration.kind, kernel_call.kind) {
        (ExprKind::Call(shape), ExprKind::Call(call)) if shape.args.len() >= 2 => {
            let Call { callee, name_loc, object, args, template_args, notation } = *call;
            let kernel =
                object.unwrap_or(Expr { loc: name_loc, ty: TypeId::UNKNOWN, kind: ExprKind::Function(callee) });
            let args = shape.args.into_iter().take(2).chain([kernel]).chain(args).collect();
            ExprKind::Call(Box::new(Call {
                callee: Callee::Builtin(LAUNCH.into()),
                name_loc,
                object: None,
                args,
                template_args,
                notation,
            }))
        }
        (_, other) => other,
    }
}

pub fn is_launch(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Call(call) if matches!(&call.callee, Callee::Builtin(name) if &**name == LAUNCH))
}

fn names_kernel(unit: &Unit, function: &Function) -> bool {
    let mut found = false;
    Node::Stmt(&function.body).walk_exprs(&mut |expr| {
        let may_be_one =
            matches!(&expr.kind, ExprKind::Function(Callee::Unresolved { candidates, .. }) if candidates.is_empty());
        found |= is_launch(expr)
            || may_be_one
            || expr.referenced().iter().any(|target| unit[*target].space == Space::Kernel);
    });
    found
}

/// Fills `unit.launches`. Gives what left their shapes open, and the kernels that are launched with no body in sight.
pub fn find(
    unit: &mut Unit,
    provenances: &[Provenance],
    fixed_fields: &FxHashMap<(RecordId, Name), i64>,
    unwritten: &BTreeSet<Span>,
    loose_names: &[(Name, Span)],
) -> (Open, Vec<(Name, Loc)>) {
    let (graph, sema) = (CallGraph::of(unit), Sema::new(unit));
    let launching = graph.leading_to(unit, |function| names_kernel(unit, function));
    let variables = unit.variables.iter().zip((0..).map(VarId));
    let unwritten = variables.filter(|(it, _)| unwritten.contains(&it.loc.span)).map(|(_, id)| id).collect();
    let host = Host { unit, sema: &sema, provenances, launching: &launching, fixed_fields, unwritten: &unwritten };
    let (mut follower, mut entries) = (Follower::new(host), Vec::new());
    let roots = || (0..provenances.len()).filter(|&at| provenances[at].root && launching[at]);
    let lost: FxHashSet<&Name> = loose_names.iter().map(|(name, _)| name).collect();
    let has_unseen_callers = |at: usize| !provenances[at].closed || lost.contains(&unit.functions[at].name);
    let called = (0..provenances.len() as u32).map(FunctionId).filter(|&id| graph.callers(id).next().is_some());
    let called_keys: FxHashSet<_> = called.map(|id| unit[id].key).collect();
    for at in roots().filter(|&at| has_unseen_callers(at) || !called_keys.contains(&unit.functions[at].key)) {
        entries.push(FunctionId(at as u32));
        follower.enter(FunctionId(at as u32));
    }
    for at in roots() {
        if !follower.has_entered(unit.functions[at].key) {
            follower.enter(FunctionId(at as u32));
        }
    }
    let Follower { mut launches, unseen, globals, .. } = follower;
    let open = Open::of(host, &graph, &entries, &launches, &globals);
    let mut seen = FxHashSet::default();
    let identity = |launch: &Launch| {
        (
            launch.span,
            launch.kernel,
            launch.template_args.clone(),
            launch.block,
            launch.grid,
            launch.block_hint,
            (launch.args.clone(), launch.factors.clone()),
        )
    };
    launches.retain(|launch| seen.insert(identity(launch)));
    for launch in &launches {
        unit.functions[launch.kernel.0 as usize].space = Space::Kernel;
    }
    unit.launches = launches;
    (open, unseen)
}
