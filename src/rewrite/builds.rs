//! Macros that say how lanes are grouped, and that another build may define otherwise.
//!
//! With `#define WIDTH 8`, the analysis finds that eight lanes agree on `threadIdx.x / WIDTH < rows`. A fix that used
//! a tile of eight would be wrong where `WIDTH` is 32, so such findings are forgotten and the fix takes exact masks.

use std::collections::BTreeMap;

use super::Input;
use super::syntax::{Lexed, Token, TokenKind, words};
use crate::analysis::{Control, Facts, Reach, Uniformity};
use crate::assumption::AssumptionId;
use crate::ir::{self, Function, Macro, Unit};
use crate::sema::graph::reachable;
use crate::source::{Loc, Sources, Span};
use crate::warp::WARP_SIZE;

/// The macros that some code uses, and those that they use in turn.
pub fn macros_in<'u>(sources: &Sources, unit: &'u Unit, code: Span) -> Vec<&'u Macro> {
    let used = unit.macro_uses.iter().filter(|used| code.contains(used.span)).map(|used| used.definition as usize);
    let named_by = |at: usize| {
        let body = Vec::from_iter(words(sources.bytes(unit.macros[at].span)));
        (0..unit.macros.len()).filter(move |&other| body.contains(&unit.macros[other].name.as_bytes()))
    };
    reachable(used.filter(|&at| at < unit.macros.len()), named_by).into_iter().map(|at| &unit.macros[at]).collect()
}

/// The facts that hold whatever those macros are, or `None` if no function has one.
pub fn in_every_build(input: &Input) -> Option<Facts> {
    let mut affected = BTreeMap::new();
    for unit in input.units {
        let changeable = changeable_widths(input.sources, unit);
        for function in unit.functions.iter().filter(|_| !changeable.is_empty()) {
            let used = macros_in(input.sources, unit, function.span);
            if let Some(width) = used.into_iter().find(|known| changeable.contains(&known.span)) {
                affected.insert(function.key, (function, width));
            }
        }
    }
    let mut facts = (!affected.is_empty()).then(|| input.facts.clone())?;
    for (function, width) in affected.into_values() {
        forget_groups(&mut facts, function);
        if has_unreached_code(&facts, function) {
            let clause = format!("no other value of `{}` makes `{}` run more of its code", width.name, function.name);
            let known = facts.functions.get_mut(&function.key);
            known.into_iter().for_each(|it| it.suppositions.extend([AssumptionId::BuildMacros.that(&clause)]));
        }
    }
    Some(facts)
}

/// The definitions that are a size of a tile, and that `-D` or a skipped `#define` can replace.
fn changeable_widths(sources: &Sources, unit: &Unit) -> Vec<Span> {
    let mut found = Vec::new();
    for known in &unit.macros {
        let Some(width) = width_in(sources.bytes(known.span)) else { continue };
        let name = known.name.as_bytes();
        let has_twin =
            skipped_definitions(sources, unit, known).any(|twin| width_in(twin.text).is_some_and(|it| it != width));
        let nearby = Span { start: known.span.start.saturating_sub(256), ..known.span };
        // A default of a whole warp stands for the hardware's width, which no build changes.
        let is_default =
            width < WARP_SIZE && sources.all_tokens(nearby).any(|token| token.directive().eq([b"ifndef", name]));
        found.extend((has_twin || is_default).then_some(known.span));
    }
    found
}

fn skipped_definitions<'s>(sources: &'s Sources, unit: &'s Unit, known: &'s Macro) -> impl Iterator<Item = Token<'s>> {
    let skipped = unit.inactive.iter().filter(|region| region.file == known.span.file);
    let defines_it = |token: &Token| token.directive().take(2).eq([b"define", known.name.as_bytes()]);
    skipped.flat_map(|region| sources.all_tokens(*region)).filter(defines_it)
}

/// Whether another build gives the macro another body.
pub fn is_redefined(sources: &Sources, unit: &Unit, known: &Macro) -> bool {
    skipped_definitions(sources, unit, known).next().is_some()
}

/// The number that ends a definition, if a tile can have that size.
fn width_in(definition: &[u8]) -> Option<usize> {
    let text = str::from_utf8(definition).ok()?.trim_end_matches([')', 'u', 'U']);
    let (head, number) = text.rsplit_once([' ', '\t', '('])?;
    let is_whole_body =
        head.trim_start_matches(['#', ' ']).trim_start_matches("define").split_whitespace().count() == 1;
    number
        .parse()
        .ok()
        .filter(|width: &usize| is_whole_body && (2..=WARP_SIZE).contains(width) && width.is_power_of_two())
}

fn forget_groups(facts: &mut Facts, function: &Function) {
    let is_inside = |loc: &Loc| function.span.contains(loc.span);
    let weaken = |uniformity: &mut Uniformity| {
        if *uniformity < Uniformity::Block {
            *uniformity = Uniformity::THREAD;
        }
    };
    let weaken_control = |control: &mut Control| {
        [&mut control.together, &mut control.among_live, &mut control.within_function].into_iter().for_each(weaken)
    };
    facts.control.iter_mut().filter(|(loc, _)| is_inside(loc)).for_each(|(_, control)| weaken_control(control));
    facts.conditions.iter_mut().filter(|(loc, _)| is_inside(loc)).for_each(|(_, agreement)| weaken(agreement));
    facts.borrows.iter_mut().filter(|(loc, _)| is_inside(loc)).for_each(|(_, borrow)| borrow.crosses = u8::MAX);
    for site in facts.sites.values_mut().filter(|site| site.function == function.key) {
        site.control.iter_mut().for_each(weaken_control);
        site.reach = WARP_SIZE as u8;
    }
    for hazard in facts.hazards.iter_mut().filter(|hazard| hazard.function == function.key) {
        hazard.reach = hazard.reach.max(Reach::WARP);
    }
}

/// Whether no thread got to some store, in which the analysis can then have seen no hazard.
fn has_unreached_code(facts: &Facts, function: &Function) -> bool {
    let mut found = false;
    ir::Node::Stmt(&function.body).walk(&mut |node| {
        if let ir::Node::Stmt(ir::Stmt { kind: ir::StmtKind::Expr(expr), loc }) = node {
            found |= ir::assigned(expr).is_some() && !facts.control.contains_key(loc);
        }
    });
    found && facts.hazards.iter().any(|hazard| hazard.function == function.key)
}

/// The names in the definitions of a function that the preprocessor skipped.
pub fn skipped_twins(sources: &Sources, unit: &Unit, function: &Function) -> Vec<Span> {
    let mut twins = Vec::new();
    for region in unit.inactive.iter().filter(|region| !function.span.contains(**region)) {
        for name in sources.tokens(*region).filter(|token| token.kind == TokenKind::Word && token.is(&function.name)) {
            let parameters = sources.tokens_to_close(name.span, false);
            let Some(close) = parameters.last().filter(|_| parameters[1].is("(")) else { continue };
            let mut after = sources.tokens(Span { start: close.span.end, ..*region });
            let has_body = after.find(|token| !token.is_any(&["const", "noexcept"])).is_some_and(|token| token.is("{"));
            twins.extend(has_body.then_some(name.span));
        }
    }
    twins
}
