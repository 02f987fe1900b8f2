//! Makes a local variable of a shared array in which, once its tail is shuffles, each thread touches only its own slot.

use super::steps::is_thread_index;
use super::volatile::{is_needless, is_settled};
use crate::analysis::Hazard;
use crate::ir::{self, Expr, ExprKind, Length, Space, Stmt, StmtKind, Storage, Type, VarId, variable};
use crate::rewrite::draft::Draft;
use crate::rewrite::syntax::{Lexed, Patch, Text, Token};
use crate::source::Span;

/// Takes out the hazards that this ends.
pub fn use_locals(draft: &mut Draft, hazards: &mut Vec<&Hazard>) {
    let StmtKind::Block(statements) = &draft.function.body.kind else { return };
    // A helper's array keeps its values from one call to the next.
    let is_kernel_of_one_row =
        draft.function.space == Space::Kernel && draft.shapes().all(|it| it.extents[1..] == [1, 1]);
    if !is_kernel_of_one_row || !is_settled(draft) {
        return;
    }
    for statement in statements {
        let Stmt { kind: StmtKind::Decl(all), loc } = statement else { continue };
        let ([only], None) = (&all[..], loc.in_macro) else { continue };
        let Some(own) = own_slots(draft, only.var) else { continue };
        let Some(cuts) = cuts(draft, only.var, loc.span, &own) else { continue };
        for span in cuts {
            draft.speller.repatch(Patch { span, usage: None, text: Text::default() });
        }
        hazards.retain(|hazard| hazard.memory != draft.unit[only.var].name);
        draft.because("keep in a local what no other thread reads any more");
    }
}

/// The accesses that are still in memory, if each is `array[threadIdx.x]` and the others have become shuffles.
fn own_slots<'a>(draft: &Draft<'a>, array: VarId) -> Option<Vec<&'a Expr>> {
    let (unit, declared) = (draft.unit, &draft.unit[array]);
    let Type::Array { element, length } = &unit[declared.ty] else { return None };
    let is_flat = !matches!(unit[*element], Type::Array { .. }) && !matches!(length, Length::Unknown);
    // Hazards know their memory by its name.
    let has_namesake =
        draft.effects.variables.keys().any(|other| *other != array && unit[*other].name == declared.name);
    if declared.storage != Storage::Shared || !is_flat || has_namesake || !is_needless(draft, array, None) {
        return None;
    }
    let (mut own, mut shuffled, mut others) = (Vec::new(), 0, 0);
    ir::Node::Stmt(&draft.function.body).walk_exprs(&mut |expr| match &expr.kind {
        ExprKind::Index { base, .. } if variable(base) != Some(array) => {}
        ExprKind::Index { .. } if draft.merged.is_gone(expr.loc) => shuffled += 1,
        ExprKind::Index { index, .. } if expr.loc.in_macro.is_none() && is_thread_index(draft, index) => own.push(expr),
        ExprKind::Index { .. } => others += 1,
        _ => {}
    });
    // `sizeof` and a macro that drops its argument name it too.
    let (sources, code) = (draft.speller.sources, draft.function.span);
    let names = sources.tokens(code).filter(|token| token.is(&declared.name)).count();
    let is_all_seen = names == 1 + own.len() + shuffled && !draft.macro_names(code, &declared.name);
    (shuffled > 0 && others == 0 && is_all_seen && is_in_loop(draft, own.first()?)).then_some(own)
}

/// A tail that runs once gains too little for the longer diff.
fn is_in_loop(draft: &Draft, access: &Expr) -> bool {
    let mut found = false;
    ir::Node::Stmt(&draft.function.body).walk(&mut |node| {
        found |= matches!(node, ir::Node::Stmt(Stmt { kind: StmtKind::Loop(_), loc }) if loc.span.contains(access.loc.span));
    });
    found
}

/// What goes: the qualifiers and the length of the declaration, and the index of each access.
fn cuts(draft: &Draft, array: VarId, declaration: Span, accesses: &[&Expr]) -> Option<Vec<Span>> {
    let sources = draft.speller.sources;
    let brackets = |tokens: &[Token]| match tokens {
        [name, open, .., close] if name.is(&draft.unit[array].name) && open.is("[") && close.is("]") => {
            Some(Span { start: name.span.end, ..close.span })
        }
        _ => None,
    };
    let tokens = Vec::from_iter(sources.tokens(declaration).filter(|token| !token.is(";")));
    let (head, declarator) = tokens.split_at(tokens.iter().position(|token| token.is(&draft.unit[array].name))?);
    let is_qualifier = |token: &Token| token.is_any(&["__shared__", "volatile", "static"]);
    if head.iter().any(|token| token.is("(")) || !head.iter().any(|token| token.is("__shared__")) {
        return None;
    }
    let qualifiers = tokens.windows(2).take(head.len()).filter(|pair| is_qualifier(&pair[0]));
    let mut cuts = Vec::from_iter(qualifiers.map(|pair| Span { end: pair[1].span.start, ..pair[0].span }));
    cuts.push(brackets(declarator)?);
    for access in accesses {
        cuts.push(brackets(&Vec::from_iter(sources.tokens(access.loc.span)))?);
    }
    Some(cuts)
}
