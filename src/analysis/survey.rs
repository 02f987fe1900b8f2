//! What a function holds and calls, read off its text before any run.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;

use crate::builtins::{self, Builtin, Effect, Meaning};
use crate::ir::{
    Call, Callee, ExprKind, Function, FunctionId, Intrinsic, Members, Name, Node, Operation, Role, Space, Special,
    StmtKind, Storage, Type, UnaryOp, Unit, VarId, ptx,
};
use crate::sema::constant;
use crate::sema::graph::{CallGraph, reachable};
use crate::source::Loc;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Uses {
    pub site: bool,
    pub barrier: bool,
    /// Shared or volatile memory.
    pub warp_memory: bool,
    /// Anything through a pointer, a reference or a global.
    pub memory: bool,
    /// `threadIdx`, by axis.
    pub thread: [bool; 3],
    /// The block's index or size, or code that is out of sight.
    pub context: bool,
}

impl Uses {
    fn join(self, other: Uses) -> Uses {
        Uses {
            site: self.site || other.site,
            barrier: self.barrier || other.barrier,
            warp_memory: self.warp_memory || other.warp_memory,
            memory: self.memory || other.memory,
            thread: std::array::from_fn(|axis| self.thread[axis] || other.thread[axis]),
            context: self.context || other.context,
        }
    }

    pub fn synchronises(self) -> bool {
        self.site || self.warp_memory
    }
}

#[derive(Clone, Debug)]
pub struct Site {
    pub loc: Loc,
    pub name: Name,
    pub intrinsic: Intrinsic,
    pub in_ptx: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// Callees included.
    pub uses: Uses,
    pub sites: Vec<Site>,
    /// The ballots of a constant under a constant mask, which only ask who is there.
    pub roll_calls: Vec<Loc>,
    pub shared: Vec<VarId>,
    pub nodes: usize,
}

pub struct Survey {
    outlines: Vec<Outline>,
    pub graph: CallGraph,
    pub virtuals: Vec<FunctionId>,
    /// Named parameters that their function never mentions, as where its body is for another architecture.
    pub ignored: FxHashSet<VarId>,
    pointed_to: OnceCell<Vec<FunctionId>>,
}

impl std::ops::Index<FunctionId> for Survey {
    type Output = Outline;

    fn index(&self, function: FunctionId) -> &Outline {
        &self.outlines[function.0 as usize]
    }
}

impl Survey {
    pub fn of(unit: &Unit) -> Survey {
        let mut ignored = FxHashSet::default();
        let mut outlines = Vec::from_iter(unit.functions.iter().map(|function| outline(unit, function, &mut ignored)));
        let graph = CallGraph::of(unit);
        let mut pending = Vec::from_iter((0..outlines.len() as u32).map(FunctionId));
        while let Some(callee) = pending.pop() {
            for caller in graph.callers(callee) {
                let joined = outlines[caller.0 as usize].uses.join(outlines[callee.0 as usize].uses);
                if joined != std::mem::replace(&mut outlines[caller.0 as usize].uses, joined) {
                    pending.push(caller);
                }
            }
        }
        let virtuals = (0..outlines.len() as u32).map(FunctionId).filter(|&id| unit[id].is_virtual).collect();
        Survey { outlines, graph, virtuals, ignored, pointed_to: OnceCell::new() }
    }

    /// The functions with sites whose address is taken, or that no call names, as those in a table of pointers.
    pub fn pointed_to(&self, unit: &Unit) -> &[FunctionId] {
        self.pointed_to.get_or_init(|| {
            let (mut called, mut taken) = (Vec::new(), Vec::new());
            for function in &unit.functions {
                Node::Stmt(&function.body).walk_exprs(&mut |expr| {
                    let list = if matches!(expr.kind, ExprKind::Function(_)) { &mut taken } else { &mut called };
                    list.extend(expr.referenced().iter().copied().filter(|&id| self[id].uses.site));
                });
            }
            let is_target = |id: &FunctionId| {
                self[*id].uses.site
                    && unit[*id].space != Space::Kernel
                    && matches!(unit[*id].role, Role::Free | Role::StaticMethod)
                    && (taken.contains(id) || !called.contains(id))
            };
            (0..unit.functions.len() as u32).map(FunctionId).filter(is_target).collect()
        })
    }

    /// The function and all that it may call.
    pub fn closure(&self, root: FunctionId) -> Vec<FunctionId> {
        reachable([root], |function| self.graph.callees(function))
    }
}

fn intrinsic_of(unit: &Unit, call: &Call) -> Option<(Name, Intrinsic)> {
    Some((call.bodiless_name()?.clone(), unit.builtin(call)?.intrinsic()?))
}

fn is_roll_call(unit: &Unit, call: &Call) -> bool {
    let [mask, vote] = &call.args[..] else { return false };
    matches!(vote.bare().kind, ExprKind::Int(1))
        && intrinsic_of(unit, call).is_some_and(|(_, intrinsic)| intrinsic.operation == Operation::Ballot)
        && constant::fold(unit, mask).is_some()
}

fn outline(unit: &Unit, function: &Function, ignored: &mut FxHashSet<VarId>) -> Outline {
    ignored.extend(function.params.iter().filter(|&&param| !unit[param].name.is_empty()));
    let mut outline = Outline::default();
    let Outline { uses, sites, roll_calls, shared, nodes } = &mut outline;
    let is_indirect = |ty| !matches!(unit[ty], Type::Bool | Type::Int { .. } | Type::Float { .. });
    uses.memory = function.params.iter().any(|&param| is_indirect(unit[param].ty));
    // An error message that prints all of `threadIdx` says nothing of the block's shape.
    let mut printed = Vec::new();
    Node::Stmt(&function.body).walk(&mut |node| {
        *nodes += 1;
        match node {
            Node::Stmt(stmt) => match &stmt.kind {
                StmtKind::Asm(asm) => {
                    let instructions = ptx::instructions(&asm.text);
                    let site =
                        instructions.iter().filter_map(ptx::Instruction::site).max_by_key(|(_, site)| site.is_legacy());
                    sites.extend(site.map(|(name, intrinsic)| Site { loc: stmt.loc, name, intrinsic, in_ptx: true }));
                    uses.thread[0] |=
                        asm.text.contains("%lane") || asm.text.contains("%tid") || asm.text.contains("%warpid");
                    let is_pure = |stem| builtins::instruction(stem).is_some_and(|row| row.effect == Effect::None);
                    let has_effects =
                        instructions.iter().any(|it| it.stem().starts_with(char::is_alphabetic) && !is_pure(it.stem()));
                    uses.context |= asm.inputs.is_empty() || has_effects;
                }
                StmtKind::Lost(_) => uses.context = true,
                _ => {}
            },
            Node::Expr(expr) => match &expr.kind {
                &ExprKind::Var(var) => {
                    if unit[var].storage == Storage::Param {
                        ignored.remove(&var);
                    }
                    shared.extend((unit[var].storage == Storage::Shared && !shared.contains(&var)).then_some(var));
                    uses.warp_memory |= unit[var].storage == Storage::Shared || unit[var].volatile;
                    uses.memory |= matches!(unit[var].storage, Storage::Shared | Storage::Global);
                }
                ExprKind::Member { base, field, .. } if matches!(base.kind, ExprKind::Special(Special::ThreadIdx)) => {
                    uses.thread[axis(field)] |= !printed.contains(&std::ptr::from_ref(expr));
                }
                ExprKind::Member { field, .. } => {
                    uses.thread[0] |= super::guesses::meaning_of_variable(field).is_some()
                }
                ExprKind::Special(Special::WarpSize) => {}
                ExprKind::Special(_) | ExprKind::Lost { .. } => uses.context = true,
                ExprKind::This | ExprKind::Unary(UnaryOp::Deref, _) => uses.memory = true,
                ExprKind::Cast { volatile: true, .. } => uses.warp_memory = true,
                ExprKind::Lambda { .. }
                | ExprKind::Construct { constructor: Some(_), .. }
                | ExprKind::Function(Callee::Function(_)) => uses.memory = true,
                ExprKind::Call(call) => {
                    sites.extend(intrinsic_of(unit, call).map(|(name, intrinsic)| Site {
                        loc: expr.loc,
                        name,
                        intrinsic,
                        in_ptx: false,
                    }));
                    roll_calls.extend(is_roll_call(unit, call).then_some(expr.loc));
                    match &call.callee {
                        Callee::Function(_) => {}
                        Callee::Unresolved { name, .. } => {
                            uses.context = true;
                            uses.site |= Intrinsic::named(name).is_some()
                                || (call.object.is_some() && builtins::of_group(name).is_some_and(Builtin::is_site));
                        }
                        Callee::Builtin(_) => {
                            if unit.meaning(call) == Some(Meaning::Print) {
                                printed.extend(call.args.iter().map(|arg| std::ptr::from_ref(arg.bare())));
                            }
                            uses.thread[0] |= matches!(
                                unit.meaning(call),
                                Some(Meaning::Rank | Meaning::LaneIndex | Meaning::WarpIndex | Meaning::WarpGroupIndex)
                            );
                            uses.context |= unit
                                .builtin(call)
                                .is_some_and(|row| matches!(row.effect, Effect::Waits | Effect::Fence));
                            uses.warp_memory |= unit.meaning(call) == Some(Meaning::BlockFence);
                            uses.context |= call.args.is_empty();
                        }
                    }
                }
                _ => {}
            },
        }
    });
    uses.site |= !sites.is_empty();
    uses.barrier = sites.iter().any(|site| site.intrinsic.members == Members::Block);
    outline
}

pub fn axis(field: &str) -> usize {
    match field {
        "y" => 1,
        "z" => 2,
        _ => 0,
    }
}
