//! Finds the code whose values may be other than the analysis saw: in another build, by code that is not in sight, or
//! where it took a dividend not to be negative or a float not to be a NaN.

use bstr::ByteSlice;
use rustc_hash::FxHashSet;

use super::Input;
use super::exposed::exposed_in;
use super::taint::{Holders, Taint, Through, reach_of, test_of};
use crate::analysis::Uniformity;
use crate::builtins::Effect;
use crate::ir::{
    BinaryOp, Expr, ExprKind, Function, Node, Space, Special, Stmt, StmtKind, Storage, Templating, Type, UnaryOp, Unit,
    VarId, Variable, variable, variables,
};
use crate::project::changeable::{Change, Changeable};
use crate::source::{Loc, Sources, Span};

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
    /// The code under a test on which threads may part in other ways than the analysis saw.
    pub parted: Vec<Span>,
    /// The stores to a shared array that also read it at an index that only such a value sets apart from theirs.
    pub shifted: Vec<Span>,
}

#[derive(Default)]
pub struct Doubts<'u> {
    /// Of the functions that were run, those in which anything is in doubt.
    pub functions: Vec<(&'u Function, Doubt)>,
    /// Each test that may tell threads apart, with the code that it steers.
    pub uneven: Vec<(Loc, Span)>,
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

fn may_be_negative(unit: &Unit, expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Int(value) => *value < 0,
        ExprKind::Unary(UnaryOp::Negate | UnaryOp::Complement | UnaryOp::PreDecrement | UnaryOp::PostDecrement, _)
        | ExprKind::Binary(BinaryOp::Sub, ..)
        | ExprKind::Assign { op: Some(BinaryOp::Sub), .. } => true,
        ExprKind::Index { .. } | ExprKind::Member { .. } | ExprKind::Unary(UnaryOp::Deref, _) => is_signed(unit, expr),
        _ => false,
    }
}

fn signed_dividend<'e>(unit: &Unit, expr: &'e Expr) -> Option<&'e Expr> {
    match &expr.kind {
        ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, dividend, _)
        | ExprKind::Assign { op: Some(BinaryOp::Div | BinaryOp::Rem), target: dividend, .. } => {
            is_signed(unit, expr).then_some(dividend)
        }
        _ => None,
    }
}

/// Whether an expression joins `<` and `>=` on floats, which the analysis takes for opposites.
fn rules_out_nan(unit: &Unit, expr: &Expr) -> bool {
    let (mut strict, mut loose) = (false, false);
    if let ExprKind::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::BitAnd | BinaryOp::BitOr, ..) = expr.kind {
        Node::Expr(expr).walk_exprs(&mut |part| match &part.kind {
            ExprKind::Binary(op, left, _) if matches!(unit[left.ty], Type::Float { .. }) => {
                strict |= matches!(op, BinaryOp::Lt | BinaryOp::Gt);
                loose |= matches!(op, BinaryOp::Le | BinaryOp::Ge);
            }
            _ => {}
        });
    }
    strict && loose
}

fn is_signed(unit: &Unit, expr: &Expr) -> bool {
    matches!(unit[expr.ty], Type::Int { signed: true, .. })
}

/// The places in a unit's device code and launches that spell a changeable name, in order.
struct Uses(Vec<(Span, Change)>);

/// The kernel's name in a launch, with its template arguments.
fn callee_in(sources: &Sources, launch: Span) -> Span {
    let length = sources.bytes(launch).find("<<").map_or(launch.end - launch.start, |it| it as u32);
    Span { end: launch.start + length, ..launch }
}

impl Uses {
    fn of(changeable: &Changeable, sources: &Sources, unit: &Unit) -> Self {
        let mut texts = FxHashSet::from_iter(unit.launches.iter().map(|it| it.span));
        texts.extend(unit.variables.iter().filter_map(|it| Some(it.default.as_ref()?.loc.span)));
        // A local, or a vector's part, may be called as something else in the tree is.
        let is_local = |it: &&Variable| matches!(it.storage, Storage::Local | Storage::Param);
        let end_of = |loc: Loc| loc.in_macro.is_none().then_some((loc.span.file, loc.span.end));
        let mut locals = FxHashSet::from_iter(unit.variables.iter().filter(is_local).filter_map(|it| end_of(it.loc)));
        let mut fields = FxHashSet::default();
        for function in &unit.functions {
            texts.insert(function.span);
            Node::Stmt(&function.body).walk_exprs(&mut |expr| {
                match expr.kind {
                    ExprKind::Var(var) if is_local(&&unit[var]) => locals.extend(end_of(expr.loc)),
                    ExprKind::Member { ref field, .. } if matches!(&**field, "x" | "y" | "z" | "w") => {
                        fields.extend(end_of(expr.loc))
                    }
                    _ => {}
                }
                // A field's own initialiser stands in its class.
                texts.extend((!function.span.contains(expr.loc.span)).then_some(expr.loc.span));
            });
        }
        let mut uses = Vec::from_iter(texts.into_iter().flat_map(|text| changeable.uses_in(text)));
        uses.retain(|(word, _)| !locals.contains(&(word.file, word.end)));
        uses.iter_mut().filter(|(word, _)| fields.contains(&(word.file, word.end))).for_each(|it| it.1 = Change::Type);
        for callee in
            unit.launches.iter().filter(|it| is_template(&unit[it.kernel])).map(|it| callee_in(sources, it.span))
        {
            uses.extend(changeable.uses_behind(callee).into_iter().map(|(_, change)| (callee, change)));
        }
        uses.sort_unstable();
        Uses(uses)
    }

    fn within(&self, code: Span) -> impl Iterator<Item = (Span, Change)> {
        let from = self.0.partition_point(|(used, _)| *used < Span { end: 0, ..code });
        self.0[from..].iter().copied().take_while(move |(used, _)| code.contains(*used))
    }

    fn spells(&self, code: Span, least: Change) -> bool {
        self.within(code).any(|(_, change)| change >= least)
    }

    /// The one that means most among the template arguments of a kernel's launches.
    fn given_to(&self, sources: &Sources, unit: &Unit, kernel: Loc) -> Option<(Span, Change)> {
        let launches = unit.launches.iter().filter(|it| unit[it.kernel].key == kernel && is_template(&unit[it.kernel]));
        launches.flat_map(|it| self.within(callee_in(sources, it.span))).max_by_key(|(_, change)| *change)
    }

    /// Whether a template may get one of the names for an argument.
    fn reach_a_template(&self, sources: &Sources, unit: &Unit, run: &[&Function]) -> bool {
        let mut found = run.iter().any(|it| self.given_to(sources, unit, it.key).is_some());
        for function in run {
            let head = Span { end: function.key.span.start, ..function.span };
            found |= is_template(function) && self.spells(head, Change::Number);
            Node::Stmt(&function.body).walk(&mut |node| {
                let names_template = match node {
                    Node::Expr(expr) => expr.referenced().iter().any(|id| is_template(&unit[*id])),
                    Node::Stmt(Stmt { kind: StmtKind::Decl(all), .. }) => {
                        all.is_empty() || all.iter().any(|it| unit.class_of(unit[it.var].ty).is_some())
                    }
                    Node::Stmt(_) => false,
                };
                found |= names_template && self.spells(node.loc().span, Change::Number);
            });
        }
        found
    }
}

/// The parameters of kernels of which the analysis knew something from host code that uses a changeable number.
fn add_launched_values(changeable: &Changeable, unit: &Unit, held: &mut Holders) {
    for launch in unit.launches.iter().filter(|launch| changeable.is_used_by_host(launch.span.file)) {
        for (at, param) in unit[launch.kernel].params.iter().enumerate() {
            let has_factor = launch.factors.get(at).is_some_and(|it| it.constant > 1 || it.checked > 1);
            held.variables.extend((has_factor || launch.args.get(at).is_some_and(Option::is_some)).then_some(*param));
        }
    }
}

pub fn doubts_in<'u>(input: &Input, changeable: &Changeable, unit: &'u Unit) -> Doubts<'u> {
    let run = Vec::from_iter(unit.functions.iter().filter(|it| input.facts.functions.contains_key(&it.key)));
    let (uses, exposed) = (Uses::of(changeable, input.sources, unit), exposed_in(input, changeable, unit));
    let launches = unit.launches.iter().filter(|launch| changeable.changes_block(launch.span));
    let reshaped = FxHashSet::from_iter(launches.map(|launch| &unit[launch.kernel].name));

    let mut is_inexact = false;
    for function in &run {
        Node::Stmt(&function.body)
            .walk_exprs(&mut |expr| is_inexact |= signed_dividend(unit, expr).is_some() || rules_out_nan(unit, expr));
    }
    let mut held = exposed.clone();
    add_launched_values(changeable, unit, &mut held);
    if uses.0.is_empty() && held.count() == 0 && reshaped.is_empty() && !is_inexact {
        return Doubts::default();
    }

    // An instance has a number where its template names a parameter.
    let is_given = uses.reach_a_template(input.sources, unit, &run);
    let given = FxHashSet::from_iter(run.iter().flat_map(|it| &it.template_values).map(|(name, _)| name.as_bytes()));
    let is_parameter = |expr: &Expr| match expr.kind {
        ExprKind::Var(var) => unit[var].storage == Storage::TemplateParam,
        ExprKind::Constant(_) => true,
        ExprKind::Int(_) if input.sources.get(expr.loc.span.file).is_some() => {
            let text = input.sources.bytes(expr.loc.span);
            given.contains(text) || text.contains_str("::") || text.starts_with(b"sizeof")
        }
        _ => false,
    };
    let may_change = |expr: &Expr| uses.spells(expr.loc.span, Change::Number) || is_given && is_parameter(expr);
    let doubtful = Taint::of(unit, held, &may_change, Through::ValuesAndTests);

    let is_root = |it: &&&Function| input.facts.functions[&it.key].callers.is_empty();
    let mut held = exposed;
    held.variables.extend(run.iter().filter(is_root).filter(|it| it.space != Space::Kernel).flat_map(|it| &it.params));
    for function in &run {
        Node::Stmt(&function.body).walk(&mut |node| {
            if let Node::Stmt(Stmt { kind: StmtKind::Asm(asm), .. }) = node {
                held.variables.extend(asm.outputs.iter().flat_map(variables));
            }
        });
    }
    let may_vary = |expr: &Expr| uses.spells(expr.loc.span, Change::Code) || tells_threads_apart(unit, expr);
    let varying = Taint::of(unit, held, &may_vary, Through::ValuesAndTests);

    // `(t + 32 * k) / 32` rounds towards 0, so a warp agrees on it only if `k` is not negative.
    let inputs = run.iter().filter(is_root).flat_map(|it| &it.params).copied();
    let variables = inputs.filter(|it| matches!(unit[unit[*it].ty], Type::Int { signed: true, .. })).collect();
    let is_negative = |expr: &Expr| may_be_negative(unit, expr);
    let negative = Taint::of(unit, Holders { variables, ..Holders::default() }, &is_negative, Through::Values);
    let rounds = |expr: &Expr| {
        signed_dividend(unit, expr).is_some_and(|it| negative.reaches(it) && varying.reaches(it))
            || rules_out_nan(unit, expr)
    };
    let rounded = Taint::of(unit, Holders::default(), &rounds, Through::Values);

    let mut doubts = Doubts::default();
    for function in run.iter().copied() {
        let facts = &input.facts.functions[&function.key];
        // The analysis has tried other shapes wherever it saw that a build may change one.
        let is_reshaped =
            facts.kernels.iter().any(|it| reshaped.contains(it)) && facts.shapes.iter().all(|it| it.proved);
        let names = uses.within(function.body.loc.span).chain(uses.given_to(input.sources, unit, function.key));
        let name = names.min_by_key(|(_, change)| std::cmp::Reverse(*change));
        let mut doubt = Doubt { name, has_doubtful_values: is_reshaped, is_reshaped, ..Doubt::default() };
        Node::Stmt(&function.body).walk(&mut |node| {
            doubt.has_doubtful_values |= matches!(node, Node::Expr(expr) if doubtful.holds(expr));
            if let Node::Expr(expr) = node {
                doubt.shifted.extend(is_shifted(unit, expr, &doubtful).then_some(expr.loc.span));
            }
            let Some(test) = test_of(node) else { return };
            let (reach, is_doubtful) = (reach_of(function, node), is_reshaped || doubtful.reaches(test));
            let agreement = input.facts.conditions.get(&test.loc);
            let parts_now = agreement.is_some_and(|it| *it < Uniformity::Block);
            let is_rounded = agreement.is_some_and(|it| *it > Uniformity::THREAD) && rounded.reaches(test);
            doubt.steered.extend(is_doubtful.then_some(reach));
            if parts_now || varying.reaches(test) {
                doubts.uneven.push((test.loc, reach));
                doubt.parted.extend((is_doubtful || is_rounded).then_some(reach));
            }
        });
        if doubt.has_doubtful_values || doubt.name.is_some() || !doubt.parted.is_empty() {
            doubts.functions.push((function, doubt));
        }
    }
    doubts
}

fn is_shifted(unit: &Unit, store: &Expr, doubtful: &Taint) -> bool {
    let ExprKind::Assign { target, value, .. } = &store.kind else { return false };
    let ExprKind::Index { base: array, index: own } = &target.kind else { return false };
    let is_shared = |it: &VarId| unit[*it].storage == Storage::Shared || unit[*it].volatile;
    let Some(array) = variable(array).filter(is_shared) else { return false };
    let mut found = false;
    Node::Expr(value).walk_exprs(&mut |read| {
        if let ExprKind::Index { base, index } = &read.kind {
            found |= variable(base) == Some(array) && doubtful.reaches(index) && !doubtful.reaches(own);
        }
    });
    found
}

fn is_template(function: &Function) -> bool {
    function.templating != Templating::Plain
}
