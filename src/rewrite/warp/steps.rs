//! Cuts statements into steps: pieces of plain computation, each with the elements that it reads and writes.

use super::lanes_of;
use crate::analysis::Uniformity;
use crate::builtins::{self, Effect, Intrinsic, Meaning, Members, Operation};
use crate::ir::{
    self, BinaryOp, Callee, Expr, ExprKind, StmtKind, Storage, Type, UnaryOp, VarId, condition_of, operands, variable,
    variables, written,
};
use crate::rewrite::draft::Draft;
use crate::rewrite::syntax::{Kind, Lexed, Node, Precedence, Text, TokenKind, text};
use crate::sema::Effects;
use crate::sema::constant::fold;
use crate::warp::{LAST_LANE, WARP_SIZE};

/// What a reduction's operator may do, so that a lane whose result is never used can give it any values.
const COMPUTES: Effects =
    Effects::READS_REFERENT.union(Effects::READS_OBJECT).union(Effects::CALLS).union(Effects::DIVIDES);

/// A statement that the lanes of a tile start together.
#[derive(Default)]
pub struct Step<'a> {
    pub code: Text<'a>,
    /// In the order in which lock step makes them.
    pub accesses: Vec<Access<'a>>,
    /// Those of the loops round it.
    pub counters: Vec<Counter>,
    /// The tests round it, on which the whole block agrees.
    pub block_tests: Vec<&'a Expr>,
    /// The test of a step that is an `if` with no `else`.
    pub guard: Option<&'a Expr>,
    pub sets_variable: bool,
    /// By a whole number that a lane with another value than before could make 0.
    pub divides: bool,
    /// The lanes that take it together, if they are more than start the tail. That is so under `if (WIDTH > 16)`, which
    /// only the wide instances of a template pass.
    pub wider_tile: Option<u8>,
}

#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub expr: &'a Expr,
    /// For a write: the assignment.
    pub assignment: Option<&'a Expr>,
    /// The tests within the step that it is made under.
    pub tests: usize,
    /// A function takes it by reference.
    pub is_bound: bool,
}

#[derive(Clone, Copy)]
pub struct Counter {
    pub var: VarId,
    pub greatest: u32,
    pub descends: bool,
}

/// A `__syncwarp` or a block's fence, which between two steps in registers has nothing to order.
pub fn only_orders(node: &Node) -> bool {
    let Some(Expr { kind: ExprKind::Call(call), .. }) = node.expr() else { return false };
    let Callee::Builtin(name) = &call.callee else { return false };
    let warp_sync = Intrinsic { operation: Operation::Sync, members: Members::Mask };
    builtins::function(name).is_some_and(|row| row.is(Meaning::BlockFence) || row.intrinsic() == Some(warp_sync))
}

/// Whether a statement only holds steps, because a whole tile takes one way through it.
pub fn holds_steps(node: &Node) -> bool {
    match &node.kind {
        Kind::If(branch) => branch.agree == Uniformity::Block && branch.otherwise.is_none() && branch.init.is_none(),
        Kind::Loop(_) | Kind::Block(_) => true,
        _ => false,
    }
}

/// The steps that a statement consists of, if it is nothing else. One that only orders is none.
pub fn steps_of<'a>(draft: &Draft<'a>, node: &Node<'a>, tile: u8, counters: &[Counter]) -> Option<Vec<Step<'a>>> {
    if only_orders(node) {
        return Some(Vec::new());
    }
    if !holds_steps(node) {
        let guard = match &node.kind {
            Kind::If(branch) if branch.otherwise.is_none() => branch.test.exprs().first().copied(),
            _ => None,
        };
        let wider_tile = node.control.map(|control| lanes_of(control.together)).filter(|own| *own > tile);
        let mut step = Step { counters: counters.to_vec(), guard, wider_tile, ..Step::default() };
        return step.add_statement(draft, node, 0).then(|| vec![step]);
    }
    let mut counters = counters.to_vec();
    let is_plain = match &node.kind {
        Kind::Loop(looped) => {
            counters.push(counter_of(draft, looped.source)?);
            looped.agree >= Uniformity::Lanes(tile)
                && looped.source.cond.iter().all(|cond| draft.effects.is_harmless(cond))
        }
        Kind::If(branch) => branch.test.exprs().into_iter().all(|test| draft.effects.is_harmless(test)),
        _ => true,
    };
    let inner = node.bodies().flat_map(|body| &body.nodes).map(|inner| steps_of(draft, inner, tile, &counters));
    let mut steps: Vec<_> = inner.collect::<Option<Vec<_>>>().filter(|_| is_plain)?.into_iter().flatten().collect();
    if let Kind::If(branch) = &node.kind {
        steps.iter_mut().for_each(|step| step.block_tests.extend(branch.test.exprs()));
    }
    Some(steps)
}

impl<'a> Step<'a> {
    fn add_statement(&mut self, draft: &Draft<'a>, node: &Node<'a>, tests: usize) -> bool {
        let inner = |step: &mut Self, tests| {
            node.bodies().flat_map(|body| &body.nodes).all(|inner| step.add_statement(draft, inner, tests))
        };
        self.code.push(node.code());
        match &node.kind {
            Kind::Simple { stmt: Some(stmt), .. } => match &stmt.kind {
                StmtKind::Empty => true,
                StmtKind::Expr(expr) => self.add(draft, expr, tests),
                StmtKind::Decl(all) => all.iter().all(|declarator| {
                    let is_plain = draft.unit[declarator.var].storage == Storage::Local
                        && !draft.unit.is_reference(declarator.var);
                    self.sets_variable = true;
                    is_plain && declarator.init.iter().all(|init| self.add(draft, init, tests))
                }),
                _ => false,
            },
            Kind::If(branch) if branch.init.is_none() => {
                branch.test.exprs().into_iter().all(|test| self.add(draft, test, tests)) && inner(self, tests + 1)
            }
            Kind::Block(_) => inner(self, tests),
            // A macro that expands to nothing here, such as a barrier for the emulator.
            Kind::Directives { .. } => {
                draft.speller.sources.all_tokens(node.span).all(|token| token.kind == TokenKind::Word || token.is(";"))
            }
            _ => false,
        }
    }

    /// False if the expression may do more than compute with elements and local variables.
    fn add(&mut self, draft: &Draft<'a>, expr: &'a Expr, tests: usize) -> bool {
        let effects = &draft.effects;
        let is_local =
            |var: VarId| !draft.unit.is_reference(var) && effects.variables.get(&var).is_some_and(|it| !it.escapes);
        if let ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor)
        | ExprKind::Assign { op: Some(BinaryOp::Div | BinaryOp::Rem), value: divisor, .. } = &expr.kind
        {
            self.divides |= constant(draft, divisor).is_none() && !matches!(draft.unit[expr.ty], Type::Float { .. });
        }
        match &expr.kind {
            ExprKind::Index { .. } | ExprKind::Unary(UnaryOp::Deref, _) => {
                self.accesses.push(Access { expr, assignment: None, tests, is_bound: false });
                effects.is_pure(expr) && !effects.address_loads(expr)
            }
            ExprKind::Assign { target, value, .. } => {
                let is_plain = self.add(draft, value, tests) && self.add(draft, target, tests);
                match (&target.kind, self.accesses.last_mut()) {
                    (ExprKind::Var(var), _) => {
                        self.sets_variable = true;
                        is_plain && is_local(*var)
                    }
                    (_, Some(access)) if std::ptr::eq(access.expr, &**target) => {
                        access.assignment = Some(expr);
                        is_plain
                    }
                    _ => false,
                }
            }
            ExprKind::Call(call) => {
                let callees = draft.program.callees(draft.unit, expr);
                let of_callees: Effects =
                    callees.iter().map(|key| draft.program.summary(*key, call.args.len())).collect();
                let only_computes = match draft.unit.builtin(call) {
                    Some(row) => row.effect == Effect::None && !row.changes_arguments,
                    None => !callees.is_empty() && of_callees.is_within(COMPUTES),
                };
                self.divides |= of_callees.contains(Effects::DIVIDES);
                let binds = callees.iter().flat_map(|callee| draft.program.copies(*callee)).any(|(unit, function)| {
                    function.params.iter().any(|param| matches!(unit[unit[*param].ty], Type::Reference(_)))
                });
                let is_value = |arg: &Expr| !matches!(draft.unit[arg.ty], Type::Pointer(_) | Type::Array { .. });
                let is_plain = call.args.iter().all(|arg| is_value(arg) && self.add(draft, arg, tests));
                for access in &mut self.accesses {
                    access.is_bound |= binds && call.args.iter().any(|arg| std::ptr::eq(written(arg), access.expr));
                }
                is_plain
                    && only_computes
                    && call.object.iter().all(|object| effects.is_pure(object) || is_temporary(object))
                    && !draft.program.facts.sites.contains_key(&expr.loc)
            }
            ExprKind::Binary(..)
            | ExprKind::Cast { to_reference: false, .. }
            | ExprKind::Conditional { .. }
            | ExprKind::Unary(UnaryOp::Negate | UnaryOp::Not | UnaryOp::Complement, _) => operands(expr)
                .into_iter()
                .all(|operand| self.add(draft, operand, tests + usize::from(condition_of(expr, operand).is_some()))),
            ExprKind::Cast { .. } | ExprKind::Unary(UnaryOp::AddressOf, _) | ExprKind::Lambda { .. } => false,
            _ => effects.is_pure(expr) && !effects.loads(expr),
        }
    }
}

/// `Op()`
fn is_temporary(object: &Expr) -> bool {
    matches!(&written(object).kind, ExprKind::Construct { args, .. } if args.is_empty())
}

/// The counter of `for (int d = 16; ...; d /= 2)` or `for (int d = 1; d < 32; d *= 2)`.
fn counter_of(draft: &Draft, looped: &ir::Loop) -> Option<Counter> {
    let (var, start) = match &looped.init.as_ref()?.kind {
        StmtKind::Decl(all) if all.len() == 1 => (all[0].var, constant(draft, all[0].init.as_ref()?)?),
        StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. }) => {
            (variable(target)?, constant(draft, value)?)
        }
        _ => return None,
    };
    let ExprKind::Assign { op: Some(op), target, value } = &looped.step.as_ref()?.kind else { return None };
    let (greatest, descends) = match (op, constant(draft, value)?, &written(looped.cond.as_ref()?).kind) {
        (BinaryOp::Div, 2, _) | (BinaryOp::Shr, 1, _) => (start, true),
        (BinaryOp::Mul, 2, ExprKind::Binary(test, left, bound))
        | (BinaryOp::Shl, 1, ExprKind::Binary(test, left, bound))
            if start == 1 && variable(left) == Some(var) =>
        {
            let bound = constant(draft, bound)?
                .checked_sub([BinaryOp::Le, BinaryOp::Lt].iter().position(|it| it == test)? as u32)?;
            (1 << bound.checked_ilog2()?, false)
        }
        _ => return None,
    };
    let is_counter = variable(target) == Some(var) && draft.effects.is_kept(var, looped.body.loc.span);
    is_counter.then_some(Counter { var, greatest, descends })
}

pub fn constant(draft: &Draft, expr: &Expr) -> Option<u32> {
    fold(draft.unit, expr.bare())?.try_into().ok()
}

pub fn same(draft: &Draft, a: &Expr, b: &Expr) -> bool {
    let spelled = |expr| {
        draft.speller.spell(&text![(expr, Precedence::Comma)]).ok().map(|mut text| {
            text.retain(|byte| !byte.is_ascii_whitespace());
            text
        })
    };
    variables(a) == variables(b) && spelled(a).is_some_and(|text| Some(text) == spelled(b))
}

/// Only then is `i ^ d` the slot of lane `lane ^ d`.
pub fn is_thread_index<'a>(draft: &Draft<'a>, index: &'a Expr) -> bool {
    matches!(&draft.effects.source_of(index).kind, ExprKind::Member { base, field, .. }
        if matches!(base.kind, ExprKind::Special(ir::Special::ThreadIdx)) && &**field == "x" && draft.has_warps_in_rows())
}

/// It is `threadIdx.x` under one of those operations.
pub fn is_part_of_thread<'a>(draft: &Draft<'a>, expr: &'a Expr, forms: [(BinaryOp, u32); 2]) -> bool {
    matches!(&draft.effects.source_of(expr).kind, ExprKind::Binary(op, thread, by)
        if is_thread_index(draft, thread) && constant(draft, by).is_some_and(|by| forms.contains(&(*op, by))))
        && draft.shapes().all(|shape| shape.extents[1..] == [1, 1])
}

pub fn is_lane<'a>(draft: &Draft<'a>, expr: &'a Expr) -> bool {
    is_part_of_thread(draft, expr, [(BinaryOp::Rem, WARP_SIZE as u32), (BinaryOp::BitAnd, LAST_LANE as u32)])
}
