//! Finds what keeps a block shape from being proved and the rest of the tree may settle. To look there costs another
//! parse, so each suspect is first tried with a value made up.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::follow::{Follower, Host};
use super::value::{Ints, Value, is_dim3};
use crate::ir::{Callee, ExprKind, Function, FunctionId, Intrinsic, Launch, Node, Type, Unit, VarId};
use crate::sema::graph::CallGraph;
use crate::source::Span;
use crate::warp::WARP_SIZE;

/// Each by the place of its name.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Open {
    /// Functions with callers elsewhere that take a shape as a parameter.
    pub launchers: Vec<Span>,
    pub globals: Vec<Span>,
}

/// Whether a function shows the signs of lock-step code, where a fix needs the shape.
fn looks_lock_step(unit: &Unit, function: &Function) -> bool {
    let mut found = false;
    Node::Stmt(&function.body).walk_exprs(&mut |expr| {
        found |= match &expr.kind {
            ExprKind::Var(variable) => {
                unit[*variable].volatile && matches!(unit[expr.ty], Type::Pointer(_) | Type::Array { .. })
            }
            ExprKind::Cast { volatile, .. } => *volatile,
            ExprKind::Call(call) => {
                matches!(&call.callee, Callee::Builtin(name) if Intrinsic::named(name).is_some_and(|it| it.is_legacy()))
            }
            _ => false,
        };
    });
    found
}

fn made_up(unit: &Unit, parameter: VarId) -> Option<(VarId, Value)> {
    let ty = if let Type::Reference(to) = unit[unit[parameter].ty] { to } else { unit[parameter].ty };
    let value = match unit[ty] {
        Type::Int { .. } => Value::Int(Ints::one(WARP_SIZE as i64)),
        _ if is_dim3(unit, ty) => Value::Dims(vec![[WARP_SIZE as i64, 1, 1].map(Ints::one)]),
        _ => return None,
    };
    Some((parameter, value))
}

impl Open {
    /// `entries` were run with no argument known, which gave `launches` and read `globals`.
    pub(super) fn of(
        host: Host,
        graph: &CallGraph,
        entries: &[FunctionId],
        launches: &[Launch],
        globals: &FxHashSet<VarId>,
    ) -> Open {
        let (unit, mut open) = (host.unit, Open::default());
        if !launches.iter().any(|launch| launch.block.contains(&None)) {
            return open;
        }
        let matters = graph.leading_to(unit, |function| looks_lock_step(unit, function));
        let unproved = |launches: &[Launch]| {
            launches.iter().filter(|launch| matters[launch.kernel.0 as usize] && launch.block.contains(&None)).count()
        };
        let trial = |host: Host, entry: FunctionId, given: Vec<(VarId, Value)>| {
            let mut follower = Follower::new(host);
            follower.run(entry, given);
            unproved(&follower.launches)
        };
        let hopeful = Host { unwritten: &host.unwritten.union(globals).copied().collect(), ..host };
        for &entry in entries.iter().filter(|_| unproved(launches) > 0) {
            let before = trial(host, entry, Vec::new());
            let given: Vec<_> = unit[entry].params.iter().filter_map(|param| made_up(unit, *param)).collect();
            // No list of the callers of a virtual function is complete.
            let is_open = !host.provenances[entry.0 as usize].closed && !unit[entry].is_virtual;
            if before > 0 && is_open && !given.is_empty() && trial(host, entry, given) < before {
                open.launchers.push(unit[entry].key.span);
            }
            if before > 0
                && open.globals.is_empty()
                && !globals.is_empty()
                && trial(hopeful, entry, Vec::new()) < before
            {
                open.globals.extend(globals.iter().map(|global| unit[*global].loc.span));
            }
        }
        open
    }
}
