//! Map: spells a site for its lanes, as a tile's member or as a `_sync` intrinsic.

use super::ptx::add_masks;
use super::{FULL_MASK, Lanes, Task, WARP};
use crate::analysis::{Shape, SiteFacts, Uniformity};
use crate::builtins::{Builtin, masked_form};
use crate::ir::{
    self, Call, Expr, ExprKind, Group, Members, Operation, Special, Stmt, StmtKind, Type, assigned, path_to, written,
};
use crate::rewrite::draft::Draft;
use crate::rewrite::parameter::pass_argument;
use crate::rewrite::syntax::{Arguments, CallEdit, Lexed, Patch, Precedence, Test, Text, text, words};
use crate::rewrite::{Attempt, Refusal};
use crate::source::Span;

pub fn mask_text<'a>(draft: &mut Draft<'a>, lanes: Lanes) -> Text<'a> {
    mask_at(draft, lanes, false)
}

/// `inline` is for a place that cannot see the function's variables.
fn mask_at<'a>(draft: &mut Draft<'a>, lanes: Lanes, inline: bool) -> Text<'a> {
    match lanes {
        Lanes::Tile(size) => draft.tile_mask(size, inline),
        Lanes::Mask(name) => text![name],
        Lanes::Partition(name) => {
            draft.groups.misused_partition = true;
            text![name]
        }
    }
}

pub fn ballot<'a>(draft: &mut Draft<'a>, lanes: Lanes, test: &Test<'a>) -> Text<'a> {
    let predicate = test.predicate(&draft.speller);
    if lanes == Lanes::Tile(WARP) && draft.can_use_tile(WARP) {
        return text![draft.tile(WARP, None, false), ".ballot(", predicate, ")"];
    }
    text!["__ballot_sync(", mask_text(draft, lanes), ", ", predicate, ")"]
}

pub fn sync<'a>(draft: &mut Draft<'a>, lanes: Lanes, inline: bool) -> Text<'a> {
    match lanes {
        Lanes::Tile(size) if draft.can_use_tile(size) => text![draft.tile(size, None, inline), ".sync()"],
        Lanes::Tile(WARP) => text!["__syncwarp()"],
        Lanes::Partition(name) => text![name, ".sync()"],
        _ => text!["__syncwarp(", mask_at(draft, lanes, inline), ")"],
    }
}

/// A new shuffle, by the name that a tile gives it.
pub fn shuffle<'a>(draft: &mut Draft<'a>, size: u8, name: &str, arguments: Text<'a>) -> Text<'a> {
    if draft.can_use_tile(size) {
        return text![draft.tile(size, None, false), ".", name, "(", arguments, ")"];
    }
    let width = if size < WARP { format!(", {size}") } else { String::new() };
    text![
        masked_form(name).map_or("", |(masked, _)| masked),
        "(",
        draft.tile_mask(size, false),
        ", ",
        arguments,
        width,
        ")"
    ]
}

/// Makes `block.sync()` of each `__syncthreads()` that was lifted.
pub fn spell_lifted_barriers(draft: &mut Draft) -> Attempt<()> {
    for loc in std::mem::take(&mut draft.lifted) {
        let is_raw = loc.in_macro.is_none() && draft.speller.sources.bytes(loc.span).starts_with(b"__syncthreads");
        if let Some((expr, _)) = draft.call_at(loc).filter(|_| is_raw && draft.has_plain_groups()) {
            map_site(draft, ir::Node::Expr(expr), Task::BlockSync, Lanes::Tile(WARP))?;
        }
    }
    Ok(())
}

pub fn map_site<'a>(draft: &mut Draft<'a>, part: ir::Node<'a>, task: Task, lanes: Lanes) -> Attempt<()> {
    let loc = crate::rewrite::loc_of(part);
    let control = draft.program.facts.control.get(&loc).copied().or(draft
        .program
        .facts
        .sites
        .get(&loc)
        .and_then(|it| it.control));
    draft.needs_shapes |=
        task != Task::BlockSync && control.is_none_or(|control| control.among_live < Uniformity::Block);
    draft.names_lanes |= task != Task::BlockSync;
    draft.done.insert(loc);
    let inline = draft.is_out_of_reach(loc);
    let (expr, call) = match part {
        ir::Node::Expr(expr @ Expr { kind: ExprKind::Call(call), .. }) => (expr, &**call),
        ir::Node::Stmt(stmt @ Stmt { kind: StmtKind::Asm(asm), .. }) => {
            draft.because("give the PTX instruction `.sync` and the lanes that run it");
            let mask =
                Some(lanes).filter(|lanes| *lanes != Lanes::Tile(WARP)).map(|lanes| mask_at(draft, lanes, inline));
            return add_masks(draft, stmt, asm, mask);
        }
        _ => return Err(Refusal::macro_in_the_way()),
    };
    let mut edit = CallEdit::default();
    match task {
        Task::Map { limit, .. } => {
            let site = draft.program.facts.sites.get(&loc).ok_or_else(Refusal::macro_in_the_way)?;
            let lanes = if let Lanes::Tile(size) = lanes { Lanes::Tile(size.min(limit)) } else { lanes };
            if limit < WARP && lanes != Lanes::Tile(limit) {
                return Err(Refusal::new(
                    "it is not clear which lanes the mask was meant to name",
                    "use a tile of the size that was meant",
                ));
            }
            edit = map_call(draft, (expr, call), site, lanes, inline)?;
        }
        Task::Narrow => {
            draft.because("leave the lanes that do not call out of the mask");
            edit.wraps.push((0, text![mask_at(draft, lanes, inline), " & ("], text![")"]));
        }
        Task::Members => return members(draft, expr, lanes, inline),
        Task::MaskArgument { index, .. } => {
            draft.because("name the lanes that call");
            let mask = mask_at(draft, lanes, inline);
            let Some(old) = call.args.get(index) else {
                let callee =
                    draft.program.callees(draft.unit, expr).first().copied().ok_or_else(Refusal::macro_in_the_way)?;
                return pass_argument(draft, (expr, call), (callee, Some(index)), edit, mask);
            };
            drop_mask(draft, old)?;
            (edit.dropped, edit.added) = (vec![index], vec![(index, mask)]);
        }
        Task::PassMask { .. } if lanes == Lanes::Tile(WARP) => return Ok(()),
        Task::PassMask { callee, .. } => {
            let mask = mask_at(draft, lanes, inline);
            return pass_argument(draft, (expr, call), (callee, None), edit, mask);
        }
        Task::BlockSync => {
            draft.because("spell the barrier as the block's sync");
            edit.name = Some(text![draft.block(inline), ".sync"]);
        }
    }
    Arguments::of(&draft.speller, expr, call)?.edit(&mut draft.speller, edit)
}

fn drop_mask<'a>(draft: &mut Draft<'a>, mask: &'a Expr) -> Attempt<()> {
    if path_to(mask, &|part| assigned(part).is_some()).is_some() {
        return Err(Refusal::new(
            "the mask that must be replaced also sets a variable",
            "set it in a statement of its own",
        ));
    }
    draft.dropped.push(mask);
    Ok(())
}

fn map_call<'a>(
    draft: &mut Draft<'a>,
    (expr, call): (&'a Expr, &'a Call),
    site: &SiteFacts,
    lanes: Lanes,
    inline: bool,
) -> Attempt<CallEdit<'a>> {
    let row = masked_form(&site.name);
    let mut edit = CallEdit::default();
    if site.intrinsic.members == Members::Group {
        return unwrap_tile(draft, (expr, call), row.ok_or_else(Refusal::macro_in_the_way)?, lanes, inline);
    }
    let first = first_operand(site, call);
    draft.because(if site.intrinsic.is_legacy() {
        "name the lanes that take part"
    } else {
        "name the lanes that call"
    });
    call.args[..first].iter().try_for_each(|mask| drop_mask(draft, mask))?;
    edit.dropped.extend(0..first);

    let arguments = Arguments::of(&draft.speller, expr, call)?;
    let Some(TileCall { size, spelled, member, width, promoted }) = tile_call(draft, (expr, call), site, lanes) else {
        edit.name = row.filter(|_| site.intrinsic.is_legacy()).map(|(masked, _)| text![masked]);
        edit.added.push((0, mask_at(draft, lanes, inline)));
        return Ok(edit);
    };
    edit.name = Some(text![draft.tile(size, spelled, inline), ".", member]);
    edit.dropped.extend(width);
    if let Some(operand) = promoted {
        let is_tight = Precedence::of(operand) == Precedence::Postfix && arguments.usage.is_none();
        edit.wraps.push(if is_tight { (first, text!["+"], Text::default()) } else { (first, text!["+("], text![")"]) });
    }
    Ok(edit)
}

/// A tile's member that does the same as an intrinsic.
pub struct TileCall<'a> {
    size: u8,
    /// The user's name for the size.
    spelled: Option<Span>,
    member: &'static str,
    /// The index of the argument that the size replaces.
    width: Option<usize>,
    /// The operand, if the intrinsic widens it.
    promoted: Option<&'a Expr>,
}

fn first_operand(site: &SiteFacts, call: &Call) -> usize {
    usize::from(site.intrinsic.members == Members::Mask && !call.args.is_empty())
}

pub fn tile_call<'a>(
    draft: &Draft<'a>,
    (expr, call): (&'a Expr, &'a Call),
    site: &SiteFacts,
    lanes: Lanes,
) -> Option<TileCall<'a>> {
    let (row, first, Lanes::Tile(together)) = (masked_form(&site.name)?.1, first_operand(site, call), lanes) else {
        return None;
    };
    let is_local = expr.loc.in_macro.is_none_or(|body| body.file == draft.function.span.file);
    let has_whole_block = site.control.is_some_and(|control| control.together == Uniformity::Block);
    if !is_local || draft.is_out_of_reach(expr.loc) && !has_whole_block {
        return None;
    }
    let arguments = Arguments::of(&draft.speller, expr, call).ok().filter(|it| !it.is_packed)?;
    let width = row.width_argument().map(|index| index + first).filter(|index| *index < call.args.len());
    let (size, spelled) =
        tile_for(draft, site, row, together, width.map(|at| (&call.args[at], arguments.argument(at))))?;
    let operand =
        call.args.get(first).filter(|_| matches!(site.intrinsic.operation, Operation::Shuffle(_) | Operation::Match));
    let promotes = operand.map_or(Some(false), |operand| needs_promotion(draft, operand))?;
    Some(TileCall { size, spelled, member: row.tile.as_deref()?, width, promoted: operand.filter(|_| promotes) })
}

/// The size of the tile whose member does the same as the intrinsic, and the user's name for that size.
fn tile_for(
    draft: &Draft,
    site: &SiteFacts,
    row: &Builtin,
    together: u8,
    width: Option<(&Expr, Span)>,
) -> Option<(u8, Option<Span>)> {
    let (segment, spelled) = match width.map(|(width, text)| (&written(width).kind, text, width.loc)) {
        None | Some((ExprKind::Special(Special::WarpSize), ..)) => (WARP, None),
        Some((&ExprKind::Int(width @ 2..), text, _)) if is_tile_size(width) && draft.is_global_constant(text) => {
            (width as u8, Some(text))
        }
        Some(_) => return None,
    };
    let size = segment.min(together);
    let is_exact = match site.intrinsic.operation {
        Operation::Shuffle(shuffle) => site.reach <= size || (size == segment && shuffle != ir::Shuffle::Xor),
        _ => !row.tile_needs_all || site.control.is_some_and(|control| control.together >= Uniformity::Lanes(size)),
    };
    let is_named =
        |text: &Span| size == segment && size < WARP && !draft.speller.sources.bytes(*text)[0].is_ascii_digit();
    (is_exact && draft.can_use_tile(size)).then(|| (size, spelled.filter(is_named)))
}

fn is_tile_size(width: i64) -> bool {
    width <= WARP.into() && width.count_ones() == 1
}

/// A tile takes its operand by reference, which device code cannot bind to a constant of the host.
fn names_constant(draft: &Draft, operand: &Expr) -> bool {
    let operand = written(operand);
    match &operand.kind {
        ExprKind::Conditional { then, otherwise, .. } => {
            names_constant(draft, then) || names_constant(draft, otherwise)
        }
        ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::Constant(_) => {
            words(draft.speller.sources.bytes(operand.loc.span)).next().is_some()
        }
        ExprKind::Var(var) => draft.unit[*var].storage == ir::Storage::Constant,
        _ => false,
    }
}

/// Whether the intrinsic widens or copies its operand, which a tile does not. `None` if it may convert it in another way.
fn needs_promotion(draft: &Draft, operand: &Expr) -> Option<bool> {
    // `+` makes an `int` of a narrow unsigned bit-field, where the intrinsic takes its declared type.
    let is_bit_field = draft.unit.bit_field_of(written(operand)).is_some();
    if is_bit_field && matches!(draft.unit[written(operand).ty], Type::Int { bytes: 4.., .. }) {
        return None;
    }
    let mut promote = names_constant(draft, operand);
    for ty in draft.types_of(operand) {
        promote |= match ty {
            Type::Int { bytes: 4.., .. } | Type::Float { bytes: 4.. } => false,
            Type::Int { .. } | Type::Bool => true,
            _ => return None,
        };
    }
    Some(promote)
}

/// `tile.shfl(v, i)` for part of a tile, which only the intrinsic can name.
fn unwrap_tile<'a>(
    draft: &mut Draft<'a>,
    (expr, call): (&'a Expr, &'a Call),
    (masked, row): (&'static str, &Builtin),
    lanes: Lanes,
    inline: bool,
) -> Attempt<CallEdit<'a>> {
    let tile = call.object.as_ref().filter(|tile| draft.effects.is_pure(tile) && expr.loc.in_macro.is_none());
    let tile = tile.ok_or_else(Refusal::macro_in_the_way)?;
    let is_plain_number = |operand| needs_promotion(draft, operand) == Some(false);
    if row.width_argument().is_some() && !call.args.first().is_some_and(is_plain_number) {
        return Err(Refusal::new(
            "part of the tile shuffles a type that only a whole tile can",
            "shuffle it outside the branch",
        ));
    }
    let span = Span { end: call.name_loc.span.end, ..expr.loc.span };
    draft.speller.patch(Patch { span, usage: None, text: text![masked] })?;
    draft.dropped.push(tile);
    draft.because("name the lanes that call");
    let mut added = vec![(0, mask_at(draft, lanes, inline))];
    if let Type::Group(Group::Tile(Some(size))) = draft.unit[tile.ty]
        && size < WARP.into()
    {
        match row.width_argument() {
            Some(_) => added.push((call.args.len(), text![size.to_string()])),
            None => added[0].1.push(text![" & ", draft.tile_mask(size as u8, inline)]),
        }
    }
    Ok(CallEdit { added, ..CallEdit::default() })
}

pub fn can_partition(draft: &Draft) -> bool {
    const FIRST_TOOLKIT: (u8, u8) = (11, 0);
    draft.program.input.oldest_toolkit >= FIRST_TOOLKIT && draft.can_assume_tile(WARP)
}

/// Replaces `__activemask()` or `coalesced_threads()`.
fn members<'a>(draft: &mut Draft<'a>, expr: &'a Expr, lanes: Lanes, inline: bool) -> Attempt<()> {
    draft.because("use the lanes that get here, not those that happen to run together");
    let control = draft.program.facts.sites.get(&expr.loc).and_then(|site| site.control);
    let none_left = control.is_some_and(|it| it.together.min(Uniformity::WARP) == it.among_live.min(Uniformity::WARP));
    let whole_warps = draft.shapes().all(Shape::is_whole_warps);
    let none_parted = control.is_some_and(|control| control.together == Uniformity::Block);
    let is_whole = none_left && whole_warps;
    let text = match (matches!(draft.unit[expr.ty], Type::Group(_)), lanes) {
        (true, Lanes::Partition(name)) => text![name],
        (true, Lanes::Tile(WARP)) if can_partition(draft) && (!inline || none_parted) => {
            text![draft.namespace(), "::binary_partition(", draft.tile(WARP, None, inline), ", true)"]
        }
        (true, _) => {
            return Err(Refusal::new(
                "the group that is meant is not one branch of a whole warp",
                "make it with `labeled_partition` before the branch",
            ));
        }
        (false, Lanes::Tile(WARP)) if is_whole => text![FULL_MASK],
        (false, Lanes::Mask(name)) if is_whole => text![name],
        (false, _) => text!["__ballot_sync(", mask_at(draft, lanes, inline), ", 1)"],
    };
    draft.needs_shapes = true;
    let usage = expr.loc.in_macro.map(|_| expr.loc.span);
    let span = expr.loc.in_macro.unwrap_or(expr.loc.span);
    if draft.speller.sources.tokens(span).next().is_none() {
        return Err(Refusal::macro_in_the_way());
    }
    draft.speller.patch(Patch { span, usage, text })
}
