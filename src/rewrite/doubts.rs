//! Finds the code whose values may be other than the analysis saw: in another build, or by code that is not in sight.

use rustc_hash::FxHashSet;

use super::Input;
use super::inactive::{changed_in, inactive_in};
use super::syntax::Lexed;
use super::taint::Taint;
use crate::analysis::Uniformity;
use crate::builtins::Effect;
use crate::ir::{
    Callee, Expr, ExprKind, Function, Node, Space, Special, Stmt, StmtKind, Storage, Templating, Type, UnaryOp, Unit,
    VarId, condition_of, operands, variable,
};
use crate::project::changeable::{Change, Changeable};
use crate::sema::holders;
use crate::source::Span;

/// What is in doubt in one function.
#[derive(Default)]
pub struct Doubt {
    /// The first of its names that mean most by another build's definition.
    pub name: Option<(Span, Change)>,
    pub has_doubtful_values: bool,
    /// Another build launches it with another block.
    pub is_reshaped: bool,
    /// The code under a test of such a value.
    pub steered: Vec<Span>,
    /// Of that, what threads may part on.
    pub parted: Vec<Span>,
}

/// The test that a statement or an operator makes.
fn test_of(node: Node<'_>) -> Option<&Expr> {
    match node {
        Node::Stmt(Stmt { kind: StmtKind::If { cond, .. } | StmtKind::Switch { value: cond, .. }, .. }) => Some(cond),
        Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) => looped.cond.as_ref(),
        Node::Stmt(_) => None,
        Node::Expr(expr) => operands(expr).last().and_then(|last| Some(condition_of(expr, last)?.0)),
    }
}

/// A jump out of the code takes the test's reach to the function's end.
fn reach_of(function: &Function, code: Node) -> Span {
    let is_loop = matches!(code, Node::Stmt(Stmt { kind: StmtKind::Loop(_), .. }));
    let (mut leaves, mut breaks) = (false, false);
    code.walk(&mut |node| match node {
        Node::Stmt(Stmt { kind: StmtKind::Return(_) | StmtKind::Goto(_), .. }) => leaves = true,
        Node::Stmt(Stmt { kind: StmtKind::Break | StmtKind::Continue, .. }) => breaks |= !is_loop,
        _ => {}
    });
    match code.loc().span {
        _ if breaks => function.span,
        span if leaves => Span { end: function.span.end, ..span },
        span => span,
    }
}

/// The variables that code which was not analysed may set to anything.
fn exposed_variables(input: &Input, changeable: &Changeable, unit: &Unit, function: &Function) -> Vec<VarId> {
    let is_instance = |it: &Function| it.key == function.key && it.templating == Templating::Instance;
    let is_bare_pattern = function.templating == Templating::Pattern && !unit.functions.iter().any(is_instance);
    let is_of_any_class = |var: &VarId| is_bare_pattern && matches!(unit[unit[*var].ty], Type::Unknown);
    let (mut exposed, mut addressed, mut unset, mut all) =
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
                ExprKind::Unary(UnaryOp::AddressOf, place) => addressed.extend(holders(unit, place)),
                ExprKind::Call(call) if is_unseen(unit, expr) => {
                    has_unseen_call = true;
                    exposed.extend(call.args.iter().flat_map(|arg| holders(unit, arg)));
                }
                _ => {}
            },
        }
    });
    exposed.extend(addressed.into_iter().filter(|_| has_unseen_call));
    exposed.retain(|var| !unit[*var].is_const && matches!(unit[*var].storage, Storage::Local | Storage::Param));
    for region in inactive_in(unit, function).filter(|region| is_open(changeable, input, *region)) {
        let changed = Vec::from_iter(changed_in(input.sources, region));
        let is_changed = |var: &&VarId| {
            changed.iter().any(|(name, is_sure)| name.is(&unit[**var].name) && (*is_sure || !unit[**var].is_const))
        };
        exposed.extend(all.iter().filter(is_changed));
    }
    exposed
}

/// Whether another build for the target compiles some of a region that this one skips.
pub fn is_open(changeable: &Changeable, input: &Input, region: Span) -> bool {
    let first = input.sources.tokens(region).next();
    first.is_some_and(|token| changeable.conditions.is_open(region.file, token.span.start))
}

fn is_unseen(unit: &Unit, expr: &Expr) -> bool {
    let ExprKind::Call(call) = &expr.kind else { return false };
    matches!(&call.callee, Callee::Unresolved { candidates, .. } if candidates.is_empty())
        && unit.builtin(call).is_none()
}

fn tells_threads_apart(unit: &Unit, expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Special(Special::ThreadIdx) | ExprKind::Lost { .. } => true,
        ExprKind::Call(call) if call.callee.targets().is_empty() => {
            unit.builtin(call).is_none_or(|row| row.effect != Effect::None || call.args.is_empty())
        }
        _ => false,
    }
}

/// For each function of the unit that was run, if anything in it is in doubt.
pub fn doubts_in<'u>(input: &Input, changeable: &Changeable, unit: &'u Unit) -> Vec<(&'u Function, Doubt)> {
    let run = Vec::from_iter(unit.functions.iter().filter(|it| input.facts.functions.contains_key(&it.key)));
    let texts =
        FxHashSet::from_iter(run.iter().map(|it| it.body.loc.span).chain(unit.launches.iter().map(|it| it.span)));
    let mut uses = Vec::from_iter(texts.into_iter().flat_map(|text| changeable.uses_in(text)));
    uses.sort_unstable();
    let mut exposed = FxHashSet::from_iter(run.iter().flat_map(|it| exposed_variables(input, changeable, unit, it)));
    let launches = unit.launches.iter().filter(|launch| changeable.changes_block(launch.span));
    let reshaped = FxHashSet::from_iter(launches.map(|launch| &unit[launch.kernel].name));
    if uses.is_empty() && exposed.is_empty() && reshaped.is_empty() {
        return Vec::new();
    }
    let uses_in = |code: Span| {
        let from = uses.partition_point(|(used, _)| *used < Span { end: 0, ..code });
        uses[from..].iter().copied().take_while(move |(used, _)| code.contains(*used))
    };
    let spells = |expr: &Expr, least: Change| uses_in(expr.loc.span).any(|(_, change)| change >= least);

    // An instance has a number where its template names a parameter.
    let mut is_given =
        unit.launches.iter().any(|it| uses_in(it.span).next().is_some() && is_template(&unit[it.kernel]));
    for function in &run {
        Node::Stmt(&function.body).walk_exprs(&mut |expr| {
            is_given |= expr.referenced().iter().any(|id| is_template(&unit[*id])) && spells(expr, Change::Number);
        });
    }
    let given = FxHashSet::from_iter(run.iter().flat_map(|it| &it.template_values).map(|(name, _)| name.as_bytes()));
    let is_parameter = |expr: &Expr| match expr.kind {
        ExprKind::Var(var) => unit[var].storage == Storage::TemplateParam,
        ExprKind::Int(_) => {
            input.sources.get(expr.loc.span.file).is_some() && given.contains(input.sources.bytes(expr.loc.span))
        }
        _ => false,
    };
    let may_change = |expr: &Expr| spells(expr, Change::Number) || is_given && is_parameter(expr);
    let doubtful = Taint::of(unit, exposed.clone(), &may_change);

    let is_library = |it: &&&Function| it.space != Space::Kernel && input.facts.functions[&it.key].callers.is_empty();
    exposed.extend(run.iter().filter(is_library).flat_map(|function| &function.params));
    let may_vary = |expr: &Expr| spells(expr, Change::Code) || tells_threads_apart(unit, expr);
    let varying = Taint::of(unit, exposed, &may_vary);

    let doubt_in = |function: &'u Function| {
        let facts = &input.facts.functions[&function.key];
        // The analysis has tried other shapes wherever it saw that a build may change one.
        let is_reshaped =
            facts.kernels.iter().any(|it| reshaped.contains(it)) && facts.shapes.iter().all(|it| it.proved);
        let name = uses_in(function.body.loc.span).min_by_key(|(_, change)| std::cmp::Reverse(*change));
        let mut doubt = Doubt { name, has_doubtful_values: is_reshaped, is_reshaped, ..Doubt::default() };
        Node::Stmt(&function.body).walk(&mut |node| {
            doubt.has_doubtful_values |= matches!(node, Node::Expr(expr) if doubtful.holds(expr));
            let Some(test) = test_of(node).filter(|test| is_reshaped || doubtful.reaches(test)) else { return };
            let parts_now = input.facts.conditions.get(&test.loc).is_some_and(|it| *it < Uniformity::Block);
            doubt.steered.push(reach_of(function, node));
            doubt.parted.extend((parts_now || varying.reaches(test)).then(|| reach_of(function, node)));
        });
        (doubt.has_doubtful_values || doubt.name.is_some()).then_some((function, doubt))
    };
    run.iter().copied().filter_map(doubt_in).collect()
}

fn is_template(function: &Function) -> bool {
    !function.template_values.is_empty() || function.template_params.iter().any(Option::is_some)
}
