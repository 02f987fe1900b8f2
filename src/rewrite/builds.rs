//! Forgets what holds only in this build, or only if code that is not in sight leaves a variable alone.
//!
//! With `#define WIDTH 8`, the analysis finds that eight lanes agree on `threadIdx.x / WIDTH < rows`. A fix that used
//! a tile of eight would be wrong where `WIDTH` is 32, so such findings are forgotten and the fix takes exact masks.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;

use super::Input;
use super::doubts::{Doubt, doubts_in};
use super::exposed::{is_open, keeps_shared_pointer};
use super::inactive::{CHANGES, inactive_in};
use super::parted::forget_groups;
use super::syntax::{Lexed, Token};
use super::twins::{Twins, holds_barrier};
use crate::analysis::{Facts, Reach, Shape, SiteFacts};
use crate::assumption::AssumptionId;
use crate::ir::{self, Function, Members, Space, Unit};
use crate::project::changeable::{Change, Changeable};
use crate::sema::graph::reachable;
use crate::source::{Loc, Sources, Span};
use crate::warp::WARP_SIZE;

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
    pub twins: Twins,
    /// The functions whose own text means other code in them.
    pub altered: BTreeSet<Loc>,
}

pub fn in_every_build(input: &Input) -> Weakened {
    let files = input.project.closure_of(input.units.iter().map(|unit| unit.main).collect());
    let changeable = Changeable::of(input.project, &files);
    let (mut facts, mut changes, mut longer) = (None, BTreeMap::<Loc, Change>::new(), BTreeSet::new());
    let mut note = |key: Loc, change: Change| {
        let known = changes.entry(key).or_insert(change);
        *known = change.max(*known);
    };
    let (twins, mut readers) = (Twins::of(input, &changeable), BTreeSet::new());
    let (mut altered, mut weakened) = (BTreeSet::new(), BTreeSet::new());
    twins.ambiguous.iter().for_each(|(function, _)| note(*function, Change::Code));
    let all = Vec::from_iter(input.units.iter().map(|unit| doubts_in(input, &changeable, unit)));
    for (unit, doubts) in input.units.iter().zip(&all) {
        for (function, doubt) in &doubts.functions {
            altered.extend(doubt.name.filter(|(_, change)| *change == Change::Code).map(|_| function.key));
            let through_values = doubt.has_doubtful_values.then_some(Change::Number);
            doubt.name.map(|(_, change)| change).max(through_values).into_iter().for_each(|it| note(function.key, it));
            if doubt.has_doubtful_values || !doubt.parted.is_empty() {
                weakened.insert(function.key);
                weaken(facts.get_or_insert_with(|| input.facts.clone()), input.sources, function, doubt);
            }
        }
        unit.functions.iter().filter(|it| keeps_shared_pointer(unit, it)).for_each(|it| note(it.key, Change::Code));
        altered.extend(unit.functions.iter().filter(|it| changeable.has_twin(&it.name)).map(|it| it.key));
        let has_more_code = |it: &&Function| inactive_in(unit, it).any(|region| is_open(&changeable, input, region));
        for function in unit.functions.iter().filter(has_more_code) {
            longer.insert(function.key);
            if let Some(step) = skipped_step(input, &changeable, unit, function) {
                let clause = format!("no build compiles the skipped use of `{step}` in `{}`", function.name);
                let known = facts.get_or_insert_with(|| input.facts.clone()).functions.get_mut(&function.key);
                known.into_iter().for_each(|it| _ = it.suppositions.insert(AssumptionId::BuildMacros.that(&clause)));
            }
            readers.extend((function.space != Space::Kernel).then_some(function.key));
        }
    }
    if let Some(facts) = &mut facts {
        forget_groups(facts, &all);
        let sites = facts.sites.values_mut().filter(|site| weakened.contains(&site.function));
        sites.for_each(|site| site.reach = WARP_SIZE as u8);
        let hazards = facts.hazards.iter_mut().filter(|hazard| weakened.contains(&hazard.function));
        hazards.for_each(|hazard| hazard.reach = hazard.reach.max(Reach::WARP));
    }
    // The skipped code of a callee may read any slot.
    let callers = |key: Loc| input.facts.functions.get(&key).into_iter().flat_map(|it| &it.callers).map(|it| it.1);
    let above = reachable(readers.iter().flat_map(|key| callers(*key)), callers);
    above.into_iter().for_each(|key| note(key, Change::Code));
    // A function sees its own skipped code, and not what that of a caller makes of its results.
    for (key, function) in &input.facts.functions {
        if function.callers.iter().any(|(_, caller)| longer.contains(caller)) {
            note(*key, Change::Code);
        }
    }
    altered.extend(longer);
    Weakened { facts, builds: OtherBuilds { changes, change_types: changeable.has_types(), twins, altered } }
}

/// Memory on which a function's lanes race, and to which its skipped code stores with no barrier of its own.
fn skipped_step<'i>(input: &'i Input, changeable: &Changeable, unit: &Unit, function: &Function) -> Option<&'i str> {
    let stores_to = |memory: &&str| {
        inactive_in(unit, function).filter(|region| is_open(changeable, input, *region)).any(|region| {
            let tokens = Vec::from_iter(input.sources.tokens(region));
            let is_store = |statement: &[Token]| {
                let target = statement.iter().position(|token| token.is_any(CHANGES)).map(|end| &statement[..end]);
                target.is_some_and(|it| it.last().is_some_and(|last| last.is("]")) && it.iter().any(|it| it.is(memory)))
            };
            tokens.split(|token| token.is(";")).any(is_store) && !tokens.iter().any(holds_barrier)
        })
    };
    let own = input.facts.hazards.iter().filter(|it| it.function == function.key && it.witness.is_some());
    BTreeSet::from_iter(own.map(|it| &*it.memory)).into_iter().find(stores_to)
}

fn weaken(facts: &mut Facts, sources: &Sources, function: &Function, doubt: &Doubt) {
    let has_doubtful_steps = !doubt.steered.is_empty() || !doubt.shifted.is_empty();
    let is_unjudged = has_doubtful_steps && has_unreached_code(facts, function, doubt);
    let Some(known) = facts.functions.get_mut(&function.key) else { return };
    known.shapes.extend(doubt.is_reshaped.then_some(ANY_BLOCK));
    if let Some((name, _)) = doubt.name.filter(|_| is_unjudged) {
        let clause =
            format!("no other value of `{}` makes `{}` run more of its code", sources.quote(name), function.name);
        known.suppositions.insert(AssumptionId::BuildMacros.that(clause));
    }
}

/// Whether no thread got to a warp's intrinsic or to a store of lock-step code, or a step's lanes met only for want of
/// another distance. The analysis has then not judged it. A step that ends in a barrier of its own is not lock-step code.
fn has_unreached_code(facts: &Facts, function: &Function, doubt: &Doubt) -> bool {
    let regions = &doubt.steered;
    let has_hazard = |step: Span| {
        facts.hazards.iter().any(|it| step.contains(it.first.statement.span) && step.contains(it.second.statement.span))
    };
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
            let is_apart = doubt.shifted.iter().any(|step| loc.span.contains(*step) && !has_hazard(loc.span));
            found |= (is_unreached && is_among(regions) || is_apart) && !is_among(&fenced);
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
