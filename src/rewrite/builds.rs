//! Forgets what holds only in this build, or only if code that is not in sight leaves a variable alone.
//!
//! With `#define WIDTH 8`, the analysis finds that eight lanes agree on `threadIdx.x / WIDTH < rows`. A fix that used
//! a tile of eight would be wrong where `WIDTH` is 32, so such findings are forgotten and the fix takes exact masks.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;

use super::Input;
use super::doubts::{Doubt, doubts_in};
use super::exposed::is_open;
use super::inactive::inactive_in;
use super::syntax::{Lexed, Token, TokenKind, words};
use crate::analysis::{Control, Facts, Reach, Shape, SiteFacts, Uniformity};
use crate::assumption::AssumptionId;
use crate::ir::{self, Function, Intrinsic, Macro, Members, Unit};
use crate::project::changeable::{Change, Changeable};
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

/// Stands for any block: its rows part warps, and it ends in part of one.
const ANY_BLOCK: Shape = Shape { extents: [45, 22, 1], proved: false };

pub struct Weakened {
    /// `None` if all of them hold in every build.
    pub facts: Option<Facts>,
    pub builds: OtherBuilds,
}

pub struct OtherBuilds {
    /// What they may change in each function.
    pub changes: BTreeMap<Loc, Change>,
    /// They may give a name another type, and so any value that is made from it.
    pub change_types: bool,
    /// For each function in which they have a barrier that this one lacks, one of those.
    pub barriers: BTreeMap<Loc, Span>,
}

pub fn in_every_build(input: &Input) -> Weakened {
    let files = input.project.closure_of(input.units.iter().map(|unit| unit.main).collect());
    let changeable = Changeable::of(input.project, &files);
    let (mut facts, mut changes, mut longer) = (None, BTreeMap::<Loc, Change>::new(), BTreeSet::new());
    let mut note = |key: Loc, change: Change| {
        let known = changes.entry(key).or_insert(change);
        *known = change.max(*known);
    };
    let mut barriers = BTreeMap::new();
    for unit in input.units {
        let doubts = doubts_in(input, &changeable, unit);
        for (function, doubt) in &doubts.functions {
            let through_values = doubt.has_doubtful_values.then_some(Change::Number);
            doubt.name.map(|(_, change)| change).max(through_values).into_iter().for_each(|it| note(function.key, it));
            if doubt.has_doubtful_values || !doubt.parted.is_empty() {
                let facts = facts.get_or_insert_with(|| input.facts.clone());
                forget_groups(facts, function.key, &doubt.parted, &doubts.uneven);
                weaken(facts, input.sources, function, doubt);
            }
        }
        barriers.extend(skipped_barriers(input, &changeable, unit));
        let has_more_code = |it: &&Function| inactive_in(unit, it).any(|region| is_open(&changeable, input, region));
        longer.extend(unit.functions.iter().filter(has_more_code).map(|function| function.key));
    }
    // A function sees its own skipped code, and not what that of a caller makes of its results.
    for (key, function) in &input.facts.functions {
        if function.callers.iter().any(|(_, caller)| longer.contains(caller)) {
            note(*key, Change::Code);
        }
    }
    Weakened { facts, builds: OtherBuilds { changes, change_types: changeable.has_types(), barriers } }
}

/// A barrier is a function's if it is in its skipped code, in its skipped twin, or in the twin of a macro that it uses.
fn skipped_barriers(input: &Input, changeable: &Changeable, unit: &Unit) -> Vec<(Loc, Span)> {
    let sources = input.sources;
    let is_barrier = |word: &[u8]| {
        str::from_utf8(word).ok().and_then(Intrinsic::named).is_some_and(|it| it.members == Members::Block)
    };
    let tokens = unit.inactive.iter().flat_map(|region| sources.all_tokens(*region));
    let is_open = |token: &Token| changeable.conditions.is_open(token.span.file, token.span.start);
    let holds_one = |token: &Token| is_barrier(token.text) || token.directive().any(is_barrier);
    let skipped = Vec::from_iter(tokens.filter(holds_one).filter(is_open).map(|token| token.span));
    let barrier_of = |function: &Function| {
        let macros = macros_in(sources, unit, function.span).into_iter();
        let twins = macros.flat_map(|known| skipped_definitions(sources, unit, known)).map(|token| token.span);
        let items = skipped_twins(sources, unit, function).into_iter().filter_map(|name| {
            let item = input.project.scan(name.file).item_at(name.start)?;
            Some(Span { end: item.at.end, ..name })
        });
        let mut places = twins.chain(items).chain([function.span]);
        Some((function.key, places.find_map(|place| skipped.iter().copied().find(|it| place.contains(*it)))?))
    };
    unit.functions.iter().filter(|_| !skipped.is_empty()).filter_map(barrier_of).collect()
}

fn weaken(facts: &mut Facts, sources: &Sources, function: &Function, doubt: &Doubt) {
    for hazard in facts.hazards.iter_mut().filter(|hazard| hazard.function == function.key) {
        hazard.reach = hazard.reach.max(Reach::WARP);
    }
    let is_unjudged = has_unreached_code(facts, function, &doubt.steered);
    let Some(known) = facts.functions.get_mut(&function.key) else { return };
    known.shapes.extend(doubt.is_reshaped.then_some(ANY_BLOCK));
    if let Some((name, _)) = doubt.name.filter(|_| is_unjudged) {
        let clause =
            format!("no other value of `{}` makes `{}` run more of its code", sources.quote(name), function.name);
        known.suppositions.insert(AssumptionId::BuildMacros.that(clause));
    }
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

/// In those parts of a function, and in all that they call.
fn forget_groups(facts: &mut Facts, function: Loc, regions: &[Span], uneven: &[(Loc, Span)]) {
    let in_region = |loc: &Loc| regions.iter().any(|region| region.contains(loc.span));
    let callees = |caller: Loc| {
        let is_due = move |(call, from): &(Loc, Loc)| *from == caller && (caller != function || in_region(call));
        facts.functions.iter().filter(move |(_, callee)| callee.callers.iter().any(is_due)).map(|(key, _)| *key)
    };
    let mut called = reachable([function], callees);
    called.retain(|key| *key != function);
    let called = Vec::from_iter(called.iter().map(|key| facts.functions[key].span));
    let weaken = |uniformity: &mut Uniformity| *uniformity = Uniformity::THREAD;
    let is_affected = |loc: &Loc| in_region(loc) || called.iter().any(|callee| callee.contains(loc.span));
    let uneven = Vec::from_iter(uneven.iter().filter(|(test, _)| is_affected(test)));
    let weaken_control = |loc: &Loc, control: &mut Control| {
        if uneven.iter().any(|(_, reach)| reach.contains(loc.span)) {
            weaken(&mut control.within_function);
        }
        if is_affected(loc) {
            weaken(&mut control.together);
            weaken(&mut control.among_live);
        }
    };
    facts.control.iter_mut().for_each(|(loc, control)| weaken_control(loc, control));
    let is_uneven = |loc: &Loc| uneven.iter().any(|(test, _)| test.span.contains(loc.span));
    facts.conditions.iter_mut().filter(|(loc, _)| is_uneven(loc)).for_each(|(_, agreement)| weaken(agreement));
    for (loc, site) in &mut facts.sites {
        site.control.iter_mut().for_each(|control| weaken_control(loc, control));
        if site.function == function {
            site.reach = WARP_SIZE as u8;
        }
    }
}

/// Whether no thread got to a warp's intrinsic, or to a store of lock-step code, which the analysis has then not
/// judged. A step that ends in a barrier of its own is not lock-step code.
fn has_unreached_code(facts: &Facts, function: &Function, regions: &[Span]) -> bool {
    let is_barrier = |stmt: &&ir::Stmt| match &stmt.kind {
        ir::StmtKind::Expr(call) => facts.sites.get(&call.loc).is_some_and(|it| it.intrinsic.members == Members::Block),
        _ => false,
    };
    let (mut found, mut fenced) = (false, Vec::new());
    ir::Node::Stmt(&function.body).walk(&mut |node| match node {
        ir::Node::Stmt(ir::Stmt { kind: ir::StmtKind::Block(all), .. }) => {
            fenced.extend(all.windows(2).filter(|pair| is_barrier(&&pair[1])).map(|pair| pair[0].loc.span));
        }
        ir::Node::Stmt(ir::Stmt { kind: ir::StmtKind::Expr(expr), loc }) => {
            let is_among = |spans: &[Span]| spans.iter().any(|span| span.contains(loc.span));
            let is_unreached = ir::assigned(expr).is_some() && !facts.control.contains_key(loc);
            found |= is_unreached && is_among(regions) && !is_among(&fenced);
        }
        _ => {}
    });
    let is_unreached = |(loc, site): (&Loc, &SiteFacts)| {
        site.control.is_none() && site.intrinsic.is_legacy() && regions.iter().any(|region| region.contains(loc.span))
    };
    found && facts.hazards.iter().any(|hazard| hazard.function == function.key) || facts.sites.iter().any(is_unreached)
}

/// The macros that were supposed to bring a unit's code into view, and whose values may matter to it. If one is only
/// tested, every build that compiles the code has it.
pub fn supposed_values<'u>(sources: &Sources, unit: &'u Unit) -> Vec<&'u str> {
    let spans = unit.functions.iter().map(|it| it.span).chain(unit.macros.iter().map(|it| it.span));
    let spans = spans.chain(unit.variables.iter().filter_map(|it| Some(it.default.as_ref()?.loc.span)));
    let code = spans.filter(|span| sources.get(span.file).is_some());
    let is_used = |name: &&str| {
        let mut near = code.clone().filter(|span| sources.bytes(*span).contains_str(name));
        name.contains('=') || near.any(|span| sources.tokens(span).any(|token| token.is(name)))
    };
    unit.supposed_macros.iter().map(String::as_str).filter(is_used).collect()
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
