//! What a rewrite rests on that the source does not prove.

use std::fmt::Display;

use super::builds::supposed_values;
use super::draft::Draft;
use super::exposed::is_unseen;
use super::inactive::steering_tests;
use super::lift::overtaken_store;
use super::syntax::Lexed;
use super::warp::WARP;
use crate::assumption::{Assumption, AssumptionId};
use crate::ir::{Expr, ExprKind, Intrinsic, Node, Operation, Role, Storage, Templating, Type};
use crate::sema::graph::reachable;
use crate::source::{Loc, Sources, Span};

pub fn assumptions(draft: &Draft) -> Vec<Assumption> {
    let (name, mut found) = (&draft.function.name, Vec::from_iter(draft.assumptions.iter().cloned()));
    let facts = draft.program.facts.functions.get(&draft.function.key);
    let suppositions = facts.iter().flat_map(|facts| &facts.suppositions);
    // What kernels of the tree call is taken to have no other callers. So it is never reached through dead code.
    let is_launched = facts.is_some_and(|facts| !facts.kernels.is_empty());
    let suppositions = suppositions.filter(|it| !is_launched || it.id != AssumptionId::Callers);
    let (whole_warps, others): (Vec<_>, Vec<_>) = suppositions.partition(|it| it.id == AssumptionId::WholeWarps);
    found.extend(others.into_iter().cloned());

    let has_partial_warps = draft.shapes().any(|shape| !shape.is_whole_warps());
    let leaves_them_out = !whole_warps.is_empty() && !has_partial_warps;
    let widest = draft.groups.widest_tile;
    if widest > 0 && !draft.has_whole_tiles(widest) || leaves_them_out && (widest > 0 || draft.needs_shapes) {
        let size = if leaves_them_out { WARP } else { widest };
        found.push(
            AssumptionId::WholeWarps.that(format!("each block that runs `{name}` has a multiple of {size} threads")),
        );
    }
    let tried: Vec<_> = draft.shapes().filter(|shape| !shape.proved).map(|shape| shape_text(shape.extents)).collect();
    if draft.rests_on_guess() && !tried.is_empty() && draft.needs_shapes {
        found
            .push(AssumptionId::BlockShape.that(format!("`{name}` runs in blocks shaped like {}", tried.join(" or "))));
    }
    let (sources, hidden) = (draft.program.input.sources, facts.and_then(|facts| facts.hidden_code));
    let moves_code = !draft.divergent.is_empty() || draft.has_idle_threads;
    let unknown = draft.function.first_undeclared.or_else(|| unknown_object(draft)).filter(|_| moves_code);
    found.extend(redefinition(draft).filter(|_| moves_code).map(|directive| {
        let directive = sources.quote(directive);
        AssumptionId::LostCode.that(format!("the code that moves past `{directive}` in `{name}` means the same there"))
    }));
    let unknown = unknown.or_else(|| unknown_operand(draft)).or_else(|| unknown_wrapper(draft));
    if let Some(code) = draft.function.hidden_code.or(hidden).or(unknown) {
        let (code, file) = (sources.quote(code), file_name(sources, code));
        let text = format!("`{code}` in {file}, which was not understood, is no more than it seems");
        found.push(AssumptionId::LostCode.that(text));
    } else if facts.is_none_or(|facts| facts.incomplete) {
        let text = format!("the code in or above `{name}` that was not followed does not change who gets to its sites");
        found.push(AssumptionId::LostCode.that(text));
    }
    if draft.program.copies(draft.function.key).iter().all(|(unit, _)| !unit.supposed_macros.is_empty()) {
        let supposed = supposed_values(draft.program.input.sources, draft.unit);
        found.extend(supposed.into_iter().map(|it| AssumptionId::BuildMacros.that(format!("the build defines {it}"))));
    }
    if draft.function.role == Role::Lambda && draft.shapes().next().is_none() {
        let file = file_name(sources, draft.function.span);
        let text = format!("whole warps call the lambda in {file} whose caller is not in sight");
        found.push(AssumptionId::UnseenCallers.that(text));
    }
    // Such a call matters only to a fix that changes who makes it.
    if moves_code {
        found.extend(draft.unseen_calls().cloned());
        let barrier = draft.program.barrier_in_other_builds(draft.function.key);
        found.extend(barrier.map(|it| {
            let (code, file) = (sources.quote(it), file_name(sources, it));
            AssumptionId::BuildMacros.that(format!("no build compiles the skipped `{code}` in {file} for `{name}`"))
        }));
    }
    found.extend(overtaken_store(draft).map(|memory| {
        let memory = &draft.unit[memory].name;
        let text =
            format!("in `{name}`, what the threads that skip a barrier then store to `{memory}` is not read behind it");
        AssumptionId::ProgramOrder.that(text)
    }));
    let (twins, key) = (&draft.program.builds.twins, draft.function.key);
    let callers = reachable([key], |key| draft.program.callers(key).map(|(_, caller)| caller));
    let steering = callers.iter().filter_map(|it| twins.steering.get(it)).filter(|_| moves_code || draft.names_lanes);
    found.extend(steering.chain(twins.entangled.get(&key).filter(|_| moves_code)).map(|name| one_definition(name)));
    if draft.names_lanes {
        let unchanged = |test| AssumptionId::BuildMacros.that(format!("no build changes the outcome of `{test}`"));
        found.extend(steering_tests(draft.program, draft.function.key).into_iter().map(unchanged));
    }
    if draft.groups.needs_header && draft.header().needs_newer_dialect {
        found.push(AssumptionId::Dialect.that("the build can use C++17, as cooperative_groups.h needs"));
    }
    found
}

pub fn one_definition(name: &str) -> Assumption {
    AssumptionId::BuildMacros.that(format!("no build takes another definition of `{name}`"))
}

fn file_name(sources: &Sources, code: Span) -> impl Display {
    sources.get(code.file).and_then(|file| file.path.file_name()).unwrap_or_default().display()
}

/// A directive inside the function that may give a name a second meaning.
fn redefinition(draft: &Draft) -> Option<Span> {
    let tokens = Vec::from_iter(draft.speller.sources.all_tokens(draft.function.body.loc.span));
    let is_defined_after =
        |name: &[u8], at: usize| tokens[at..].iter().any(|it| it.directive().take(2).eq([b"define", name]));
    let redefines = |&at: &usize| match Vec::from_iter(tokens[at].directive().take(2))[..] {
        [b"undef", name] => is_defined_after(name, at),
        [b"include", ..] => true,
        _ => false,
    };
    (0..tokens.len()).find(redefines).map(|at| tokens[at].span)
}

/// A local of a type that is not in sight, which may run code when it is made or ends.
fn unknown_object(draft: &Draft) -> Option<Span> {
    let (unit, function) = (draft.unit, draft.function);
    let locals = draft.effects.variables.keys().map(|var| &unit[*var]).filter(|it| it.storage == Storage::Local);
    let unknown = locals.filter(|it| matches!(unit[it.ty], Type::Unknown)).map(|it| it.loc.span);
    unknown.min().filter(|_| function.damaged && function.templating == Templating::Plain)
}

/// A call of an undeclared name with a site among its arguments. As a macro, it may keep lanes from that.
fn unknown_wrapper(draft: &Draft) -> Option<Span> {
    let mut found = None;
    Node::Stmt(&draft.function.body).walk_exprs(&mut |expr| {
        let ExprKind::Call(call) = &expr.kind else { return };
        let holds_site = || draft.done.iter().any(|site| call.args.iter().any(|it| it.loc.span.contains(site.span)));
        if draft.function.first_undeclared.is_some() && is_unseen(draft.unit, expr) && holds_site() {
            found = found.or(Some(call.name_loc.span));
        }
    });
    found
}

/// A shuffle of a value whose type is not in sight, which may be a class with an overload of its own.
fn unknown_operand(draft: &Draft) -> Option<Span> {
    let is_open = |loc: &&Loc| {
        let Some((_, call)) = draft.call_at(**loc) else { return false };
        let name = call.callee.name(draft.unit);
        let is_undeclared = draft.function.damaged && draft.function.templating == Templating::Plain;
        let is_unknown = |operand: &Expr| draft.types_of(operand).iter().any(|ty| matches!(ty, Type::Unknown));
        Intrinsic::named(name).is_some_and(|it| it.is_legacy() && matches!(it.operation, Operation::Shuffle(_)))
            && (is_undeclared || draft.unit.functions.iter().any(|own| own.name == *name))
            && call.args.first().is_some_and(is_unknown)
    };
    draft.done.iter().find(is_open).map(|loc| loc.span)
}

impl<'a> Draft<'a> {
    /// For each call with no body in sight that is given no shared memory, what must be assumed of it.
    pub fn unseen_calls(&self) -> impl Iterator<Item = &'a Assumption> + use<'a> {
        self.program.facts.functions.get(&self.function.key).into_iter().flat_map(|facts| &facts.unseen_calls)
    }
}

fn shape_text(extents: [u32; 3]) -> String {
    let used = extents.iter().rposition(|&extent| extent > 1).map_or(1, |last| last + 1);
    extents[..used].iter().map(u32::to_string).collect::<Vec<_>>().join("x")
}
